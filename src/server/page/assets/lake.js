// The first view: what the lake has, beside what was done to it.

import { get } from "./api.js";
import { fill, h, succession } from "./dom.js";
import { branchList, droppedList, viewList } from "./entries.js";
import { number } from "./format.js";
import { liveList, remark } from "./fresh.js";
import { bindKeys } from "./keys.js";
import { choice } from "./parts.js";
import { amendPlace } from "./place.js";
import { tableList } from "./tables.js";
import { timeline } from "./timeline.js";

const MOST_LINES = 500;
const LISTS = { tables: tableList, views: viewList, branches: branchList, dropped: droppedList };
const LABELS = { tables: "Tables", views: "Views", branches: "Branches", dropped: "Dropped" };

export function lakeView(view, server, place, signal) {
  const nextList = succession(signal);
  const [body, news] = [h("div"), h("span", { class: "news", role: "status" })];
  let list;

  // What the lists share. `tables` are the last that were listed.
  const lake = {
    server,
    tables: [],
    done: () => Promise.all([list.reload(), operations.reload()]),
  };

  function open(name) {
    const { heading, none, textOf, keyOf = textOf, line } = LISTS[name];
    const load = async (until) => {
      const items = await get(name, {}, until);
      if (name === "tables") learn(items);
      return items;
    };
    const linesOf = (items) => {
      const wanted = filter.value.trim().toLowerCase();
      const found = items.filter((item) => textOf(item).toLowerCase().includes(wanted));
      const lines = found.slice(0, MOST_LINES).map((item) => [keyOf(item), line(item, lake)]);
      if (found.length > lines.length)
        lines.push(remark(`${number(found.length - MOST_LINES)} more; filter to find them.`));
      return found.length > 0 ? lines : [remark(items.length > 0 ? "None has that in its name." : none)];
    };
    const element = h("nav", { "aria-label": LABELS[name] });
    amendPlace({ list: name === "tables" ? undefined : name });
    fill(news);
    fill(body, heading?.(), element);
    list = liveList(element, news, nextList(), load, linesOf);
  }

  function learn(tables) {
    const isFirst = lake.tables.length === 0;
    lake.tables = tables;
    if (isFirst) operations.redraw(); // its names become links
  }

  const focusAt = (choose) => () => {
    const lines = [...body.querySelectorAll(".entry:not(.heading)")].map(
      (line) => line.querySelector("button") ?? line,
    );
    lines[Math.max(0, choose(lines.indexOf(document.activeElement), lines.length))]?.focus();
  };
  const [down, up] = [focusAt((at) => at + 1), focusAt((at) => at - 1)];
  const filter = h("input", {
    type: "search",
    value: place.filter,
    placeholder: "Filter by name",
    "aria-label": "Filter by name",
    oninput() {
      amendPlace({ filter: filter.value });
      list.redraw();
    },
    onkeydown(event) {
      if (event.key === "Enter") body.querySelector("a.entry")?.click();
      if (event.key === "ArrowDown" || event.key === "Escape") down();
    },
  });

  const first = Object.hasOwn(LISTS, place.list) ? place.list : "tables";
  const operations = timeline(lake, place, signal);
  const left = h(
    "section",
    { class: "card listing", "aria-label": "What the lake has" },
    choice("What to list", LABELS, first, open, "tabs"),
    h("div", { class: "row tools" }, filter, h("span", { class: "spacer" }), news),
    body,
  );
  document.title = `${server.catalog} · bergy`;
  fill(view, h("div", { class: "lake" }, left, operations.element));
  open(first);
  if (first !== "tables") get("tables", {}, signal).then(learn, () => {}); // without them, names are only no links
  bindKeys(signal, {
    j: down,
    k: up,
    ArrowDown: down,
    ArrowUp: up,
    Home: focusAt(() => 0),
    End: focusAt((_, count) => count - 1),
    "/": () => filter.focus(),
    r: lake.done,
  });
}
