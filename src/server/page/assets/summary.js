// A snapshot's summary, and what keeps it.

import { h } from "./dom.js";
import { capitalized, percent, rowCount, signed } from "./format.js";
import { netChange, predecessor } from "./model.js";
import { button, facts, figure, figures, later, notice, section, when } from "./parts.js";

function retention({ kept_because: reasons, expires }) {
  if (reasons.length === 0)
    return notice("warning", "Nothing keeps it: the next expiry removes it. A tag would keep it.");
  return facts([
    ["Kept by", reasons.map((reason) => h("div", {}, reason))],
    ["May expire", expires === undefined ? "Never, while that holds" : when(expires)],
  ]);
}

function changeFigure(snapshot) {
  const net = netChange(snapshot);
  if (net === undefined) return null;
  const before = snapshot.rows - net;
  const share = net !== 0 && before > 0 ? ` (${percent(Math.abs(net) / before)})` : "";
  return figure("Change", net === 0 ? "0" : signed(net) + share, net < 0 ? "removed" : net > 0 && "added");
}

export function summaryTab({ table, snapshot, ask, signal, choose }) {
  const link = (id) =>
    table.byId.has(id)
      ? button(id, () => choose(table.byId.get(id)), { class: "link id" })
      : [h("span", { class: "id" }, id), h("span", { class: "muted" }, " · expired")];
  const relations = [
    ["Parent", snapshot.parent],
    ["Replaces", snapshot.replaced?.id],
    ["Reverts", snapshot.reverts],
    ["Reverted by", snapshot.revertedBy?.id],
    ["Merges", snapshot.merges],
    ["Picked from", snapshot.picked_from],
  ];
  const notes = (snapshot.notes ?? []).filter((note) => !/^(reverts|merges|picked from|its parent) /.test(note));
  const recorded = async () => {
    const { summary, sequence_number, manifest_list } = await ask("summary", { snapshot: snapshot.id });
    return facts(
      [...Object.entries(summary), ["sequence-number", sequence_number], ["manifest-list", manifest_list]],
      "raw",
    );
  };
  return [
    figures(
      predecessor(snapshot) && figure("Rows before", rowCount(predecessor(snapshot))),
      changeFigure(snapshot),
      figure("Rows after", rowCount(snapshot)),
    ),
    snapshot.estimated &&
      h("p", { class: "muted" }, "This total is an estimate, because of delete files. Changes counts exactly."),
    facts([
      snapshot.writer && ["Written by", snapshot.writer],
      ...relations.map(([name, id]) => id && [name, link(id)]),
      ...notes.map((note) => ["Note", note.startsWith("main") ? note : capitalized(note)]),
    ]),
    section("Retention", retention(snapshot)),
    section("As the writer recorded it", later(signal, recorded)),
  ];
}
