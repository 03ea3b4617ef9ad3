// A snapshot's files, and a sample of its rows.

import { fill, h } from "./dom.js";
import { counted, number, size } from "./format.js";
import { button, choice, empty, grid, later, numeric, value } from "./parts.js";
import { showRowHistory } from "./row.js";

const PAGE = 100; // as the server has it

export function rowsTab(subject) {
  const { snapshot, ask, signal } = subject;
  const load = async () => {
    const { columns, rows, is_all } = await ask("rows", { snapshot: snapshot.id });
    if (rows.length === 0) return empty("This snapshot has no rows.");
    const count = counted(rows.length, "row");
    return [
      h(
        "p",
        { class: "muted" },
        is_all ? `${count}, which is all.` : `${count} from the newest files.`,
        " Choose one to see its history.",
      ),
      grid(
        columns,
        rows.map((row) => ({ cells: row.map(value), open: () => showRowHistory(subject, columns, row) })),
        "data",
      ),
    ];
  };
  return later(signal, load, "Reading rows");
}

function fileGrid(files, changed) {
  const partitioned = files.some((file) => file.partition !== null);
  const line = (file) => ({
    kind: changed && (file.live ? "insert" : "delete"),
    cells: [
      ...(changed ? [file.live ? "added" : "removed"] : []),
      file.content,
      ...(partitioned ? [file.partition] : []),
      number(file.records),
      size(file.bytes),
      h("span", { class: "muted" }, file.path),
    ],
  });
  const columns = [
    changed && "Change",
    "Content",
    partitioned && "Partition",
    numeric("Records"),
    numeric("Size"),
    "Path",
  ];
  return grid(columns.filter(Boolean), files.map(line), "data files");
}

export function filesTab({ state, snapshot, ask, signal }) {
  const element = h("div");

  function show(offset) {
    const changed = state.files !== "all";
    const load = async () => {
      const { total, files } = await ask("files", { snapshot: snapshot.id, changed, offset });
      if (total === 0) return empty(changed ? "This commit added and removed no file." : "This snapshot has no files.");
      const range = total > PAGE ? `${number(offset + 1)} to ${number(offset + files.length)} of ` : "";
      const turn = (label, to) => button(label, () => show(to), { class: "small", disabled: to < 0 || to >= total });
      return [
        h(
          "div",
          { class: "row" },
          h("span", { class: "muted" }, range + counted(total, "file")),
          h("span", { class: "spacer" }),
          total > PAGE && [turn("Previous", offset - PAGE), turn("Next", offset + PAGE)],
        ),
        fileGrid(files, changed),
      ];
    };
    fill(element, later(signal, load, "Reading manifests"));
  }

  const which = choice(
    "Which files",
    { changed: "Changed by this commit", all: "All" },
    state.files ?? "changed",
    (files) => {
      state.files = files;
      show(0);
    },
  );
  show(0);
  return [h("div", { class: "row" }, which), element];
}
