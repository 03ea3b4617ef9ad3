// The rows that a commit changed, or that differ between two snapshots.

import { fill, h } from "./dom.js";
import { counted, number, size } from "./format.js";
import { keyColumns, predecessor } from "./model.js";
import { button, command, empty, figure, figures, grid, later, notice, numeric, warnings } from "./parts.js";
import { changeLine, showRowHistory } from "./row.js";

function changedRows(subject, { columns, changes }) {
  const line = (change, at) => ({
    ...changeLine(change, at, changes),
    open: () => showRowHistory(subject, columns, change.cells),
  });
  return grid(["", ...columns], changes.map(line), "data");
}

function byPartition({ ask, signal }, query) {
  const load = async () => {
    const { total, partitions } = await ask("diff-by-partition", query);
    const line = (p) => [p.partition, ...[p.inserted, p.deleted, p.updated].map(number)];
    return [
      grid(["Partition", ...["Inserted", "Deleted", "Updated"].map(numeric)], partitions.map(line)),
      total > partitions.length && h("p", { class: "muted" }, `The most changed of ${counted(total, "partition")}.`),
    ];
  };
  const ontoggle = () => details.children.length === 1 && details.append(later(signal, load, "Counting"));
  const details = h("details", { ontoggle }, h("summary", {}, "By partition"));
  return details;
}

function keyChoice({ table, state }, onchange) {
  const fields = table.schemas[table.schema];
  const identifiers = fields.filter((field) => field.identifier).map((field) => field.name);
  const select = h(
    "select",
    { onchange: () => onchange(select.value || undefined) },
    h("option", { value: "" }, identifiers.join(", ") || "nothing"),
    keyColumns(table).map((name) => h("option", { value: name, selected: name === state.key }, name)),
  );
  return h("label", { class: "row muted" }, "Pair updates by", select);
}

/** Without `from`, against the snapshot's parent, or what it replaced. */
export function changesTab(subject, from) {
  const { table, state, snapshot, ask, signal } = subject;
  const element = h("div");
  if (!keyColumns(table).includes(state.key)) state.key = undefined;

  function setKey(key) {
    state.key = key;
    subject.noteInAddress();
    compare();
  }

  function result(diff) {
    if (diff.large) {
      const cost = `This comparison reads ${size(diff.bytes)} in ${counted(diff.files, "file")}.`;
      return notice(
        "info",
        h("p", {}, cost),
        button("Compare anyway", () => compare(true)),
      );
    }
    const total = diff.inserted + diff.deleted + diff.updated;
    if (total === 0) return [warnings(diff.warnings), empty("No row differs.")];
    const shown = diff.changes.length < total + diff.updated ? "The first 100 of each kind" : counted(total, "row");
    const older = from ?? predecessor(snapshot);
    return [
      warnings(diff.warnings),
      figures(
        figure("Inserted", number(diff.inserted), diff.inserted > 0 && "added"),
        figure("Deleted", number(diff.deleted), diff.deleted > 0 && "removed"),
        figure("Updated", number(diff.updated), diff.updated > 0 && "updated"),
      ),
      older &&
        table.layout.partitioning.length > 0 &&
        byPartition(subject, { from: older.id, to: snapshot.id, key: state.key }),
      h("p", { class: "muted" }, `${shown}. Choose one to see its history.`),
      changedRows(subject, diff),
    ];
  }

  function compare(large) {
    const load = async () => {
      const diff = await ask("diff", { from: (from ?? snapshot.replaced)?.id, to: snapshot.id, key: state.key, large });
      return [result(diff), diff.command && command(diff.command)];
    };
    fill(element, later(signal, load, "Comparing rows"));
  }

  compare();
  return [keyChoice(subject, setKey), element]; // the choice outlasts each result, and so keeps the focus
}
