// How a table is doing: its alerts, what maintenance would do, its files, and where its storage goes.

import { alertLine } from "./alerts.js";
import { fill, h } from "./dom.js";
import { counted, duration, number, percent, size } from "./format.js";
import { command, empty, facts, figure, figures, grid, later, numeric, warnings, when } from "./parts.js";

const MEANINGS = {
  "live data": "what main reads now",
  history: "needed only by older snapshots",
  "grace period": "of expired snapshots, held a while",
  metadata: "manifests and metadata files",
  orphans: "nothing refers to them, or not yet",
};

const card = (title, ...children) => h("section", { class: "card panel stack" }, h("h2", {}, title), children);
const muted = (text) => h("p", { class: "muted" }, text);

/** Lines of a label, a bar and texts. */
function barChart(lines) {
  const greatest = Math.max(1, ...lines.map((line) => line.amount));
  const draw = ({ label, amount, texts, kind }) => {
    const width = amount > 0 ? `max(2px, ${(100 * amount) / greatest}%)` : "0";
    return h(
      "tr",
      {},
      h("th", { scope: "row" }, label),
      h("td", { class: "track" }, h("div", { class: kind, style: { width } })),
      texts.map((text) => h("td", { class: "numeric" }, text)),
    );
  };
  return h("table", { class: "bars" }, h("tbody", {}, lines.map(draw)));
}

function files({ data, size_steps: steps, by_size, manifests, position_deletes, deletion_vectors, equality_deletes }) {
  const bucket = (count, i) => ({
    label: i < steps.length ? `under ${size(steps[i])}` : `${size(steps.at(-1))} or more`,
    amount: count,
    texts: [number(count)],
  });
  const deletes = [
    ["Position deletes", position_deletes],
    ["Deletion vectors", deletion_vectors],
    ["Equality deletes", equality_deletes],
  ].filter(([, total]) => total.files > 0);
  const line = ([name, total]) => [name, number(total.files), number(total.records), size(total.bytes)];
  return [
    figures(
      figure("Data files", number(data.files)),
      figure("Average size", size(data.files ? Math.round(data.bytes / data.files) : 0)),
      figure("Manifests", number(manifests)),
    ),
    barChart(by_size.map(bucket)),
    deletes.length
      ? grid(["Deletes", ...["Files", "Records", "Size"].map(numeric)], deletes.map(line))
      : muted("Readers of main have no delete file to apply."),
  ];
}

function statusCard(context, { alerts, last_write, usual_interval, recoverable_since, check_command }) {
  return card(
    "Status",
    alerts.length ? alerts.map((alert) => alertLine(context, context.query, alert)) : h("p", {}, "It has no alert."),
    facts([
      last_write !== undefined && ["Last write", when(last_write)],
      usual_interval !== undefined && ["Usually", `every ${duration(usual_interval)}`],
      recoverable_since !== undefined && ["Recoverable to", when(recoverable_since)],
    ]),
    muted("To look for missing or damaged files:"),
    command(check_command),
  );
}

const upkeepCard = ({ due, maintain_command }) =>
  card(
    "What maintain would do",
    due.length
      ? grid(
          ["Step", "Reason"],
          due.map(({ step, reason }) => [step, reason]),
          "prose",
        )
      : h("p", {}, "Nothing is due."),
    command(maintain_command),
  );

function storage({ storage: uses, warnings: texts, orphans_command }) {
  const total = uses.reduce((sum, use) => sum + use.bytes, 0);
  const line = ({ use, files, bytes }) => ({
    label: [use, h("small", {}, MEANINGS[use] ?? "needed by it, and by nothing above")],
    amount: bytes,
    kind: use === "live data" ? null : "other",
    texts: [size(bytes), h("span", { class: "muted" }, counted(files, "file"))],
  });
  if (total === 0) return empty("The table takes no storage.");
  return [
    figures(figure("In all", size(total)), figure("Live data", percent(uses[0].bytes / total))),
    barChart(uses.map(line)),
    uses.at(-1).use === "orphans" &&
      uses.at(-1).files > 0 && [muted("To see the orphans that are old enough to go:"), command(orphans_command)],
    warnings(texts),
  ];
}

export function healthView(body, context, signal) {
  const uses = h("div", { class: "stack" });
  const examine = async () => {
    const status = await context.get("status", {}, signal);
    const isWhole = !status.alerts.some((alert) => alert.kind === "unreadable");
    fill(uses, isWhole && card("Where the storage goes", storage(status)));
    return [statusCard(context, status), isWhole && upkeepCard(status)];
  };
  const sizes = later(signal, () => context.get("file-sizes", {}, signal).then(files), "Reading manifests");
  const right = h("div", { class: "stack" }, card("The files of main", sizes), uses);
  fill(body, h("div", { class: "columns" }, later(signal, examine, "Reading every snapshot's manifests"), right));
}
