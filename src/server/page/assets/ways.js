// The fields that let a refused action go on. The library's hint names an option, and the dialog then offers it.
// A way has an `element`, and `read`, which gives its members of the order.

import { h } from "./dom.js";
import { field, option } from "./parts.js";

export const noForm = (order) => () => ({ fields: [], order: () => order });

function flag(member, label) {
  const box = h("input", { type: "checkbox" });
  return { element: option(box, label), read: () => ({ [member]: box.checked }) };
}

export const alsoLater = (label) => flag("also_later", label);

function conflict({ action }) {
  const choices = action.startsWith("publish")
    ? { target: "Keep those rows as main has them", source: "Give those rows the branch's values" }
    : { skip: "Skip those rows, and keep their later changes", overwrite: "Overwrite their later changes" };
  const radios = Object.keys(choices).map((value) => h("input", { type: "radio", name: "conflict", value }));
  return {
    element: radios.map((radio) => option(radio, choices[radio.value])),
    read: () => ({ on_conflict: radios.find((radio) => radio.checked)?.value }),
  };
}

function key(_, { columns }) {
  if (!columns) return null;
  const select = h(
    "select",
    {},
    h("option", { value: "" }, "nothing"),
    columns.map((name) => h("option", { value: name }, name)),
  );
  return {
    element: field("The column that identifies a row", select),
    read: () => ({ key: select.value || undefined }),
  };
}

/** What a hint must mention, and what makes the way from the order and the action. That may give none. */
export const WAYS = [
  [/on.conflict/, conflict],
  [/identifier/i, key],
  [/accept.data.loss/, () => flag("accept_data_loss", "Go on, although the result cannot be exact")],
  [/table.by.table/, () => flag("table_by_table", "Change one table at a time")],
  [/allow.rolled.back/, () => flag("allow_rolled_back", "Also bring back the commits that main was rolled back from")],
  [/by rows/, ({ action }) => action === "publish" && flag("by_rows", "Merge its changes by rows")],
];
