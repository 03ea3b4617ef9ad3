// The pane of the chosen snapshot, or of the two that are compared.

import { showAction } from "./action.js";
import { actionsFor } from "./actions.js";
import { changesTab } from "./changes.js";
import { filesTab, rowsTab } from "./contents.js";
import { fill, h, pause, succession } from "./dom.js";
import { dateTime, rowCount } from "./format.js";
import { bindKeys } from "./keys.js";
import { button, chips, choice, copyButton, empty, when } from "./parts.js";
import { schemaChanges, schemaTab } from "./schema.js";
import { summaryTab } from "./summary.js";

const TABS = { summary: summaryTab, changes: changesTab, rows: rowsTab, files: filesTab, schema: schemaTab };
const LABELS = { summary: "Summary", changes: "Changes", rows: "Rows", files: "Files", schema: "Schema" };

// The server cannot take a request back, so none is sent for a snapshot that is only passed on the way.
const SETTLE_MILLIS = 120;

export function detail(context, selection, signal) {
  const { table, state } = context;
  const [header, content] = [h("header"), h("div", { class: "content stack", tabindex: 0 })];
  const nextContent = succession(signal);
  if (!Object.hasOwn(TABS, state.tab)) state.tab = "summary";

  function openTab(name) {
    state.tab = name;
    selection.only(selection.chosen);
  }

  // What a tab is given.
  function subject(snapshot) {
    const until = nextContent();
    const ask = (route, query) => pause(SETTLE_MILLIS, until).then(() => context.get(route, query, until));
    const { only: choose, noteInAddress } = selection;
    return { table, state, query: context.query, snapshot, ask, signal: until, choose, noteInAddress };
  }

  function showOne(snapshot) {
    const id = h("h2", { class: "id" }, snapshot.id);
    const actionButton = (action) =>
      button(`${action.label}…`, () => act(action), { title: `${action.purpose} (${action.key})` });
    fill(
      header,
      h("div", { class: "row" }, id, copyButton(id, "the id"), h("span", { class: "marks" }, chips(snapshot))),
      h("p", {}, h("strong", {}, snapshot.operation || "commit"), " · ", when(snapshot.time)),
      h(
        "div",
        { class: "row actions" },
        actionsFor(context, snapshot).map(actionButton),
        h("span", { class: "spacer" }),
        button("Compare…", selection.toggleComparing, { title: "Or hold shift and choose another snapshot (c)" }),
      ),
    );
    fill(content, TABS[state.tab](subject(snapshot)));
  }

  function showTwo(older, newer) {
    const side = (label, snapshot) =>
      h(
        "div",
        { class: "row side" },
        h("span", { class: "muted" }, label),
        h("span", { class: "id" }, snapshot.id),
        h("span", { class: "muted" }, `${dateTime(snapshot.time)} · ${rowCount(snapshot)} rows`),
        h("span", { class: "marks" }, chips(snapshot)),
      );
    const stop = button("Stop comparing", selection.toggleComparing, { title: "Esc" });
    const title = h("div", { class: "row" }, h("h2", {}, "Comparing"), h("span", { class: "spacer" }), stop);
    const about = subject(newer);
    fill(header, title, side("from", older), older !== newer && side("to", newer));
    if (older === newer) fill(content, empty("Now choose the other snapshot, in the list or on the chart."));
    else fill(content, schemaChanges(table, older, newer), changesTab(about, older));
  }

  function update() {
    const { chosen, base } = selection;
    tabs.hidden = Boolean(base);
    tabs.mark(state.tab);
    if (base) showTwo(...[base, chosen].sort((a, b) => b.place - a.place));
    else showOne(chosen);
    content.scrollTop = 0;
  }

  // By its key, since the table may have changed after the button was made.
  function act({ key }) {
    const action = !selection.base && actionsFor(context, selection.chosen).find((action) => action.key === key);
    if (action) showAction(context, action);
  }

  const tabs = choice("What to show", LABELS, state.tab, openTab, "tabs");
  const digits = Object.fromEntries(Object.keys(TABS).map((name, i) => [i + 1, () => openTab(name)]));
  bindKeys(signal, { ...digits, t: act, b: act, v: act, p: act });
  return { element: h("aside", { class: "card detail", "aria-label": "Snapshot" }, header, tabs, content), update };
}
