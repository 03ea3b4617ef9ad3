// A table's alerts, as `bergy status` raises them.

import { actionButton } from "./action.js";
import { h } from "./dom.js";
import { capitalized, counted } from "./format.js";
import { acknowledge } from "./lake-actions.js";
import { command } from "./parts.js";

const MOST_SHOWN = 3;

export const standing = (table) => table.alerts.filter((alert) => !alert.acknowledged);

/** What `line` makes of the worst of the alerts that stand, and how many are left out. */
export function firstAlerts(table, line) {
  const alerts = standing(table);
  const rest = alerts.length - MOST_SHOWN;
  return [
    ...alerts.slice(0, MOST_SHOWN).map(line),
    ...(rest > 0 ? [h("p", { class: "muted rest" }, `The table's Health has ${counted(rest, "more alert")}.`)] : []),
  ];
}

/** Without `controls` that deal with the alert, it shows the command that does. */
export function alertLine(host, query, alert, controls) {
  const tone = alert.acknowledged ? null : ["loss", "unreadable"].includes(alert.kind) ? "bad" : "warning";
  const silence = alert.acknowledged
    ? h("span", { class: "chip status" }, "acknowledged")
    : alert.kind !== "unreadable" && actionButton(host, acknowledge(query, alert), undefined, "quiet small");
  return h(
    "div",
    { class: ["notice", "row", "alarm", tone] },
    h("span", { class: "text" }, capitalized(alert.text)),
    h("span", { class: "row" }, controls, silence),
    !controls && command(alert.command),
  );
}
