// Keyboard shortcuts, and the dialog that lists them.

import { h } from "./dom.js";
import { facts, section, showSheet } from "./parts.js";

const HELP = {
  "In a list": [
    ["j k", "Down and up; also the arrows"],
    ["Home End", "The first and the last"],
    ["/", "Filter"],
    ["d D", "The next loss, older or newer"],
    ["+ -", "Zoom the chart"],
  ],
  "On a snapshot": [
    ["1 2 3 4 5", "Summary, changes, rows, files, schema"],
    ["c", "Compare it with the next that you choose"],
    ["Esc", "Stop comparing"],
    ["t", "Tag"],
    ["b", "Roll back, or make current"],
    ["v", "Revert"],
    ["p", "Publish"],
  ],
  Anywhere: [
    ["g", "Go to the lake"],
    ["l h a", "A table's history, health, or facts about it"],
    ["r", "Look for news now"],
    ["?", "This list"],
  ],
};

/** Until the signal is aborted. Keys that are typed into a field, or with a dialog open, are left alone. */
export function bindKeys(signal, actions) {
  const listen = (event) => {
    if (event.ctrlKey || event.metaKey || event.altKey || !Object.hasOwn(actions, event.key)) return;
    if (event.target.matches("input, select, textarea") || document.querySelector("dialog[open]")) return;
    if (event.defaultPrevented || actions[event.key](event) === false) return;
    event.preventDefault();
  };
  addEventListener("keydown", listen, { signal });
}

export function showKeys() {
  const line = ([keys, meaning]) => [keys.split(" ").map((key) => h("kbd", {}, key)), meaning];
  showSheet("Keys", () => Object.entries(HELP).map(([title, lines]) => section(title, facts(lines.map(line), "keys"))));
}
