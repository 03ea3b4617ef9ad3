// Putting into words what an action would do, or has done.

import { h } from "./dom.js";
import { capitalized, counted, dateTime, instant, number, rowCount, signed } from "./format.js";
import { figure, figures, grid, notice, numeric, warnings } from "./parts.js";
import { linkTo, tableQuery } from "./place.js";

const id = (text) => h("span", { class: "id" }, text);
const strong = (text) => h("strong", {}, text);

function tagged({ tag, snapshot }, { expires }) {
  const life = expires === undefined ? "and is kept until it is dropped." : `and may expire after ${instant(expires)}.`;
  return h("p", {}, "The tag ", strong(tag), " names ", id(snapshot), `, ${life}`);
}

function sentence({ action }, { branch, current, added, removed, method }) {
  const rows = (verb) => [`${verb} `, strong(counted(added, "row")), " and removes ", strong(counted(removed, "row"))];
  if (action === "revert") return ["A new commit on ", strong(branch), " ", rows("restores"), ". Later commits stay."];
  if (action !== "publish") return [strong(branch), " moves to ", id(current), ". No file is deleted."];
  const how = method === "rows" ? "a merge of rows" : method;
  return ["The changes come to ", strong(branch), ` by ${how}, which `, rows("adds"), "."];
}

function totals({ before, after, estimated }) {
  const net = after - before;
  return figures(
    figure("Rows before", rowCount({ rows: before, estimated })),
    figure("Change", net === 0 ? "0" : signed(net), net < 0 ? "removed" : net > 0 && "added"),
    figure("Rows after", rowCount({ rows: after, estimated })),
  );
}

function abandonedCommits({ abandoned, abandoned_count: count }) {
  const line = (commit) => [id(commit.id), commit.operation, dateTime(commit.time)];
  return [
    h("p", {}, "It abandons ", strong(counted(count, "commit")), ", which can be read until expiry:"),
    grid(["Snapshot", "Operation", numeric("Committed")], abandoned.map(line)),
    count > abandoned.length && h("p", { class: "muted" }, `and ${number(count - abandoned.length)} more`),
  ];
}

const moved = (order, report) => [
  h("p", {}, sentence(order, report)),
  report.rows && totals(report.rows),
  report.columns && h("p", {}, `The table's columns become ${report.columns.join(", ")}.`),
  report.abandoned_count > 0 && abandonedCommits(report),
];

// The steps of a publication start with a table and a method.
function published(_, { review, steps }) {
  if (!review)
    return grid(
      ["Table", "Published by"],
      steps.map((step) => step.slice(0, 2)),
    );
  const line = (entry) => {
    const place = entry.head && { ...tableQuery(entry), snapshot: entry.head, base: entry.base };
    const counts = [entry.inserted, entry.deleted, entry.updated, entry.on_main];
    return [
      place ? h("a", { href: linkTo(place), title: "See the rows" }, entry.text) : entry.text,
      entry.change,
      ...counts.map((count) => (count === undefined ? "" : number(count))),
    ];
  };
  const columns = ["Inserted", "Deleted", "Updated", "Commits on main since"].map(numeric);
  return grid(["Table or view", "Change", ...columns], review.map(line));
}

const stepped = (_, { steps }) => grid(["Table", "What happens"], steps, "prose");

function rewound(order, report) {
  const line = ({ time, who, description }) => [dateTime(time), who, description];
  return [
    stepped(order, report),
    h("p", {}, `It takes back what these operations did there${report.has_earlier ? ", and earlier ones" : ""}:`),
    grid(["Time", "Who", "Operation"], report.operations.map(line), "prose"),
  ];
}

const silenced = (_, { steps }) => steps.map(([, text]) => h("p", {}, "It silences: ", strong(capitalized(text))));

const KINDS = { tag: tagged, rewind: rewound, "publish-branch": published, acknowledge: silenced };

export const effectOf = (order, report) => [
  report.changes
    ? (KINDS[order.action] ?? (report.steps ? stepped : moved))(order, report)
    : notice("info", "There is nothing to do: this would change nothing."),
  warnings(report.warnings),
  report.footnote && h("p", { class: "muted" }, capitalized(report.footnote)),
];
