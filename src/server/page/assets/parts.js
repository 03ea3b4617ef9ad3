// Small pieces that several views use.

import { fill, h } from "./dom.js";
import { capitalized, instant, number, relative, zoneOffset } from "./format.js";

export const button = (label, onclick, attributes) => h("button", { type: "button", onclick, ...attributes }, label);

export const empty = (...text) => h("p", { class: "empty" }, text);

export const section = (title, ...children) => h("section", {}, h("h3", {}, title), children);

/** `tone` is info, good, warning or bad. */
export const notice = (tone, ...children) =>
  h("div", { class: ["notice", tone], role: tone === "bad" ? "alert" : "status" }, children);

export const warnings = (texts) => texts.map((text) => notice("warning", h("p", {}, capitalized(text))));

let program = "bergy";
/** The start of a command for the server's catalog. */
export const setProgram = (text) => (program = text);

// The library sets a command off by two spaces, and leaves out the options that it would not need in its own folder.
const withCommands = (hint) =>
  hint.split(/ {2}(bergy .+?)(?: {2}|$)/).map((part, i) =>
    i % 2
      ? [
          " ",
          h(
            "code",
            {},
            part.replace(/^bergy(?! --)/, () => program),
          ),
          " ",
        ]
      : part,
  );

export const problem = (error, ...more) =>
  notice(
    "bad",
    h("p", { class: "message" }, error.message),
    error.hint ? h("p", { class: "hint" }, withCommands(error.hint)) : null,
    more,
  );

export const waiting = (text = "Loading") => h("p", { class: "waiting", role: "status" }, text);

/** Gives an element that shows what `make` resolves to: until then `text`, and if it fails, why. */
export function later(signal, make, text) {
  const element = h("div", { class: "stack" });
  const attempt = async () => {
    fill(element, waiting(text));
    try {
      fill(element, await make());
    } catch (error) {
      if (!signal.aborted) fill(element, problem(error, button("Try again", attempt)));
    }
  };
  attempt();
  return element;
}

/** Where the browser gives no access to the clipboard, as over plain HTTP, this selects the text instead. */
export function copyButton(source, what) {
  const copy = async () => {
    try {
      await navigator.clipboard.writeText(source.textContent);
      element.textContent = "Copied";
    } catch {
      getSelection().selectAllChildren(source);
      element.textContent = "Selected";
    }
    setTimeout(() => (element.textContent = "Copy"), 1500);
  };
  const element = button("Copy", copy, { class: "quiet small", "aria-label": `Copy ${what}` });
  return element;
}

export function command(text) {
  const code = h("code", {}, text);
  return h("div", { class: "command" }, code, copyButton(code, "the command"));
}

/** Pairs of a name and a value. A pair that is false is left out. */
export const facts = (pairs, kind) =>
  h(
    "dl",
    { class: ["facts", kind] },
    pairs.filter(Boolean).map(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]),
  );

export const figure = (label, value, tone) =>
  h("div", { class: ["figure", tone] }, h("span", {}, label), h("strong", {}, value));

export const figures = (...children) => h("div", { class: "figures" }, children);

export const when = (time) => [instant(time), h("span", { class: "muted" }, ` · ${relative(time)}`)];

export const refChip = ({ name, type }) =>
  h("span", { class: ["chip", name === "main" ? "main" : type], title: `${type} ${name}` }, name);

export const chips = (snapshot) => [
  snapshot.refs.map(refChip),
  snapshot.status && h("span", { class: "chip status" }, snapshot.status),
  snapshot.revertedBy && h("span", { class: "chip status" }, "reverted"),
  snapshot.reverts && h("span", { class: "chip status" }, "revert"),
];

/** "+12 −3". A zero is left out. */
export const change = (added, removed) => [
  added > 0 && h("span", { class: "added" }, `+${number(added)}`),
  added > 0 && removed > 0 && " ",
  removed > 0 && h("span", { class: "removed" }, `−${number(removed)}`),
];

export const qualified = ({ namespace, name }) => [h("span", { class: "muted" }, `${namespace.join(".")}.`), name];

/** The first few, with commas. */
export function listed(items, most = 4) {
  const shown = items.slice(0, most).map((item, i) => [i > 0 && ", ", item]);
  return [shown, items.length > most && ` and ${number(items.length - most)} more`];
}

export const option = (input, ...label) => h("label", { class: "option" }, input, h("span", {}, label));
export const field = (label, input) => h("label", { class: "field" }, label, input);

/** In the chosen zone. Its `time()` is undefined while it is not filled in. `step` is in seconds. */
export function timeInput(time, step = "60") {
  const input = h("input", { type: "datetime-local", step });
  if (time !== undefined) input.valueAsNumber = time + zoneOffset(time);
  input.time = () => (input.value ? input.valueAsNumber - zoneOffset(input.valueAsNumber) : undefined);
  return input;
}

function openable(open) {
  const onclick = () => getSelection().isCollapsed && open(); // or someone is copying a cell
  const onkeydown = (event) => {
    if (event.key !== "Enter") return;
    event.preventDefault(); // or it would press the dialog's first button
    open();
  };
  return { tabindex: 0, onclick, onkeydown };
}

/** A column is a name, or `{name, numeric, type}`. A row is its cells, or `{cells, kind, open}`. */
export function grid(columns, rows, kind) {
  const heading = (column) =>
    h("th", { class: column.numeric && "numeric", title: column.type, scope: "col" }, column.name ?? column);
  const cell = (content, i) => h("td", { class: columns[i].numeric && "numeric" }, content);
  const line = (row) => h("tr", { class: row.kind, ...(row.open && openable(row.open)) }, (row.cells ?? row).map(cell));
  const table = h("table", {}, h("thead", {}, h("tr", {}, columns.map(heading))), h("tbody", {}, rows.map(line)));
  return h("div", { class: ["grid", kind] }, table);
}

export const numeric = (name) => ({ name, numeric: true });

/** A cell of a table's row, in which null cannot be taken for the text "NULL". */
export const value = (text) => text ?? h("span", { class: "null" }, "NULL");

/** Buttons of which one is on. `choices` maps each value to its label. */
export function choice(label, choices, chosen, onchoose, kind = "segments") {
  const element = h("div", { class: kind, role: "group", "aria-label": label });
  element.mark = (on) => buttons.forEach(([key, one]) => one.setAttribute("aria-pressed", key === on));
  const buttons = Object.entries(choices).map(([key, text]) => [
    key,
    button(text, () => {
      element.mark(key);
      onchoose(key);
    }),
  ]);
  element.mark(chosen);
  return fill(
    element,
    buttons.map(([, one]) => one),
  );
}

/** Shows a modal dialog. It closes when the view changes, and removes itself when it closes. */
export function showDialog(title, ...children) {
  const open = new AbortController();
  const onclose = () => {
    open.abort();
    dialog.remove();
  };
  const dialog = h("dialog", { "aria-label": title, onclose }, h("h2", {}, title), children);
  for (const event of ["hashchange", "tokenrefused"])
    addEventListener(event, () => dialog.close(), { signal: open.signal });
  document.body.append(dialog);
  dialog.showModal();
  return dialog;
}

/** A dialog that is only read and closed. `make` gives its content, and is given a signal that ends with it. */
export function showSheet(title, make) {
  const open = new AbortController();
  const close = button("Close", () => dialog.close());
  const dialog = showDialog(title, make(open.signal), h("footer", {}, close));
  dialog.addEventListener("close", () => open.abort());
  return dialog;
}
