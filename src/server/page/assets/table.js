// One table: its heading, its three views, and keeping them fresh.

import { aboutView } from "./about.js";
import { get } from "./api.js";
import { fill, h, succession } from "./dom.js";
import { MINUTE, counted, instant, relative, rowCount, size } from "./format.js";
import { poll } from "./fresh.js";
import { healthView } from "./health.js";
import { historyView } from "./history.js";
import { bindKeys } from "./keys.js";
import { linked } from "./model.js";
import { button, choice, command, later, qualified } from "./parts.js";
import { amendPlace, fullName, tableText } from "./place.js";

const VIEWS = { history: historyView, health: healthView, about: aboutView };

function headline(table) {
  const parts = [
    `${rowCount(table)} ${table.rows === 1 ? "row" : "rows"}`,
    table.storage.length > 0 && size(table.storage[0].bytes),
    counted(table.snapshots.length, "snapshot"),
    `changed ${relative(table.updated)}`,
  ];
  return h("span", { title: instant(table.updated) }, parts.filter(Boolean).join(" · "));
}

/** For a table that cannot be loaded: the commands of its alerts. */
export const wayToCheck = (place, signal) =>
  later(signal, async () => {
    const table = (await get("tables", {}, signal)).find((one) => fullName(one) === tableText(place));
    return table?.alerts.map((alert) => command(alert.command));
  });

export async function tableView(view, server, place, signal) {
  const query = { namespace: place.namespace ?? "", table: place.table };
  const [figures, news] = [h("p", { class: "muted" }), h("div", { class: "news", role: "status" })];
  const body = h("div", { class: "body" });
  const nextBody = succession(signal);
  let shown = Object.hasOwn(VIEWS, place.view) ? place.view : "history";
  let refreshView, loaded;

  async function load(table) {
    const answer = await get("history", query, signal);
    loaded = Date.now();
    return linked(answer, table);
  }

  // What the views share. `state` outlasts a change of view, and a reload of `table`.
  const context = {
    server,
    query,
    name: tableText(query),
    table: await load(),
    news,
    state: { ...place, filter: "", axis: "time", branch: "main" },
    get: (route, more, until) => get(route, { ...query, ...more }, until),
    open(name, changes) {
      Object.assign(context.state, changes);
      shown = name;
      tabs.mark(name);
      amendPlace({ view: name === "history" ? undefined : name });
      draw();
    },
    async reload(changes) {
      try {
        await load(context.table);
      } catch (error) {
        return report(error);
      }
      Object.assign(context.state, changes);
      draw();
    },
    done(report, order) {
      const snapshot = report.current ?? order.snapshot;
      return context.reload(snapshot && { snapshot, base: undefined, filter: "" });
    },
  };

  function draw() {
    fill(figures, headline(context.table));
    fill(news);
    refreshView = VIEWS[shown](body, context, nextBody());
  }

  function report(error) {
    if (!signal.aborted) news.append(fill(failure, error.message));
  }

  // A view that cannot take a change in without moving only announces it. Time alone can raise an alert.
  async function check() {
    try {
      const changed = (await get("version", query, signal)).version !== context.table.version;
      if (refreshView && (changed || Date.now() - loaded > MINUTE))
        await load(context.table).then(() => refreshView?.());
      else if (changed && !again.isConnected) news.append(again);
      fill(figures, headline(context.table));
      failure.remove();
    } catch (error) {
      report(error);
    }
  }

  const failure = h("span", { class: "chip alarm" });
  const again = button("The table has changed. Load it again", () => context.reload(), { class: "primary small" });
  const tabs = choice("View", { history: "History", health: "Health", about: "About" }, shown, context.open);
  const title = h("h1", {}, qualified(context.table));
  document.title = `${context.name} · bergy`;
  fill(view, h("div", { class: "title" }, title, figures, h("span", { class: "spacer" }), news, tabs), body);
  draw();
  bindKeys(signal, {
    r: () => context.reload(),
    l: () => context.open("history"),
    h: () => context.open("health"),
    a: () => context.open("about"),
  });
  poll(signal, check);
}
