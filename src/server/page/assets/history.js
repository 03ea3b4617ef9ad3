// The main view: the chart, the log and the chosen snapshot, kept in step.

import { actionButton } from "./action.js";
import { remedyFor } from "./actions.js";
import { alertLine, firstAlerts, standing } from "./alerts.js";
import { chart } from "./chart.js";
import { detail } from "./detail.js";
import { fill, h, pause, succession } from "./dom.js";
import { steadyLines } from "./fresh.js";
import { bindKeys } from "./keys.js";
import { log } from "./log.js";
import { predecessor } from "./model.js";
import { button, empty, notice } from "./parts.js";
import { amendPlace } from "./place.js";

/** The state that shows the rows of an alert's loss. If one commit did not take them alone, that is a comparison. */
function stateShowing(table, alert) {
  const { id, previous } = table.losses.find((loss) => loss.id === alert.snapshot) ?? { id: alert.snapshot };
  const isAlone = !previous || previous === id || previous === predecessor(table.byId.get(id))?.id;
  return { snapshot: id, base: isAlone ? undefined : previous, tab: previous ? "changes" : "summary" };
}

/** Gives a function that takes in a change of the table, or nothing if it has to be drawn anew for that. */
export function historyView(body, context, signal) {
  const { table, state } = context;
  if (table.snapshots.length === 0) {
    fill(body, h("div", { class: "sheet" }, empty("Nothing has been written to this table yet.")));
    return undefined;
  }
  const losses = standing(table).filter((alert) => alert.snapshot);
  const asked = losses.find((alert) => alert.key === state.loss);
  if (losses.length > 0 && !state.snapshot) Object.assign(state, stateShowing(table, asked ?? losses[0]));
  state.loss = undefined;
  state.snapshot = table.refs.find((ref) => ref.name === state.snapshot)?.id ?? state.snapshot;
  const missing = [state.snapshot, state.base].filter((id) => id && !table.byId.has(id));
  const nextNote = succession(signal);

  // `base` is the snapshot that `chosen` is compared with, if any.
  const selection = {
    chosen: table.byId.get(state.snapshot) ?? table.head ?? table.snapshots[0],
    base: table.byId.get(state.base),
    choose: (snapshot) => update(snapshot, selection.base),
    /** Keeps the other end of the comparison, or begins one at the chosen snapshot. */
    extend: (snapshot) => update(snapshot, selection.base ?? selection.chosen),
    toggleComparing: () => update(selection.chosen, selection.base ? undefined : selection.chosen),
    only: (snapshot) => update(snapshot, undefined),
    noteInAddress() {
      const note = () =>
        amendPlace({ snapshot: state.snapshot, base: state.base, tab: state.tab, key: state.key, loss: undefined });
      pause(200, nextNote()).then(note, () => {}); // browsers refuse to change it at the pace of a held key
    },
  };

  const panes = [chart, log, detail].map((make) => make(context, selection, signal));
  const [chartPane, logPane, detailPane] = panes;

  function update(chosen, base) {
    Object.assign(selection, { chosen, base });
    Object.assign(state, { snapshot: chosen.id, base: base?.id });
    selection.noteInAddress();
    for (const pane of panes) pane.update();
  }

  // In a narrow window, the pane is below the list.
  const revealDetail = () => detailPane.element.scrollIntoView({ block: "nearest" });

  function inspect(alert) {
    const { snapshot, base, tab } = stateShowing(table, alert);
    state.tab = tab;
    update(table.byId.get(snapshot), table.byId.get(base));
    revealDetail();
  }

  function alertOf(alert) {
    const remedy = remedyFor(context, alert);
    const look = alert.snapshot && button("See what it removed", () => inspect(alert), { class: "small" });
    const line = alertLine(context, context.query, alert, remedy && [look, actionButton(context, remedy)]);
    if (look && !remedy) line.querySelector(".row").prepend(look);
    return line;
  }

  function drawAlerts(atOnce) {
    const keys = standing(table).map((alert) => `${alert.key} ${alert.command}`);
    showAlerts(
      firstAlerts(table, alertOf).map((line, i) => [keys[i], line]),
      atOnce,
    );
  }

  function nextLoss(step) {
    for (let at = selection.chosen.place + step; table.snapshots[at]; at += step) {
      if (table.snapshots[at].loss) return selection.choose(table.snapshots[at]);
    }
  }

  const alerts = h("div", { class: "alerts" });
  const left = h(
    "div",
    { class: "timeline" },
    missing.map((id) => notice("warning", `This table has no snapshot ${id}. It may have expired.`)),
    alerts,
    chartPane.element,
    logPane.element,
  );
  fill(body, h("div", { class: "history" }, left, detailPane.element));
  const showAlerts = steadyLines(alerts, context.news, left);
  drawAlerts(true);
  update(selection.chosen, selection.base);
  logPane.focus();
  if (asked) revealDetail();
  bindKeys(signal, {
    c: selection.toggleComparing,
    Escape: () => selection.base && selection.only(selection.chosen),
    d: () => nextLoss(1),
    D: () => nextLoss(-1),
  });
  return () => {
    drawAlerts(false);
    chartPane.refresh();
    logPane.refresh();
  };
}
