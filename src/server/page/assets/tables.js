// The lines of the list of tables. The server puts those with alerts first.

import { alertLine, firstAlerts, standing } from "./alerts.js";
import { h } from "./dom.js";
import { duration, instant, number, relative, size } from "./format.js";
import { qualified } from "./parts.js";
import { fullName, linkTo, tableQuery } from "./place.js";

const cell = (content, title) => h("span", { class: "numeric", title }, content);

function line(table, lake) {
  const { rows, storage, last_write, usual_interval } = table;
  const query = tableQuery(table);
  const acknowledged = table.alerts.length - standing(table).length;
  const rhythm = usual_interval && h("small", {}, `usually every ${duration(usual_interval)}`);
  const look = (alert) =>
    alert.snapshot && h("a", { href: linkTo({ ...query, loss: alert.key }) }, "See what it removed");
  return h(
    "div",
    { class: "item" },
    h(
      "a",
      { class: "entry", href: linkTo(query) },
      h(
        "span",
        { class: "name" },
        qualified(table),
        acknowledged > 0 && h("span", { class: "chip status" }, "acknowledged"),
      ),
      cell(rows === undefined ? "?" : number(rows)),
      cell(storage.length > 0 && size(storage[0].bytes)),
      last_write === undefined ? cell() : cell([relative(last_write), rhythm], instant(last_write)),
    ),
    firstAlerts(table, (alert) => alertLine(lake, query, alert, look(alert))),
  );
}

export const tableList = {
  heading: () =>
    h(
      "div",
      { class: "entry heading" },
      h("span", {}, "Table"),
      ["Rows", "Size", "Last write"].map((text) => cell(text)),
    ),
  none: "There is no table yet. Create one with bergy load, or from another engine.",
  textOf: fullName,
  keyOf: (table) => JSON.stringify([table.namespace, table.name, standing(table).map((alert) => alert.key)]),
  line,
};
