// The actions that need no snapshot. action.js says what an action has.

import { h } from "./dom.js";
import { HOUR, zoneName } from "./format.js";
import { field, timeInput } from "./parts.js";
import { fullName, tableQuery, tableText } from "./place.js";
import { alsoLater, noForm } from "./ways.js";

export const undoOperation = (lake, operation) => ({
  label: "Undo",
  subject: operation.id,
  purpose: `Take this back, and keep what came later: ${operation.description}`,
  form: noForm({ action: "undo", operation: operation.id }),
  instead: () => [rewind(lake, operation)],
});

export const undoJob = (label) => ({
  label: "Undo job",
  subject: label,
  purpose: "Take back every operation with this label, and keep the others",
  form: noForm({ action: "undo", label }),
});

/** The lake, its namespaces and its tables, each as a text and a query. */
function scopesOf(lake) {
  const scopes = new Map([["", ["The whole lake", {}]]]);
  for (const table of lake.tables.toSorted((a, b) => fullName(a).localeCompare(fullName(b)))) {
    const query = tableQuery(table);
    scopes.set(query.namespace, [`The namespace ${table.namespace.join(".")}`, { namespace: query.namespace }]);
    scopes.set(JSON.stringify(query), [fullName(table), query]);
  }
  return [...scopes.values()];
}

/** With an operation, to just before it, and of its table if it has one. */
export function rewind(lake, operation) {
  const form = () => {
    const scopes = scopesOf(lake);
    const only = operation?.tables.length === 1 && operation.tables[0];
    const scope = h(
      "select",
      {},
      h("option", { value: "" }, "Choose"), // the whole lake is never chosen for someone
      scopes.map(([text]) => h("option", { selected: text === only }, text)),
    );
    const time = timeInput(operation ? operation.time - 1 : Date.now() - HOUR, "0.001");
    const later = alsoLater("Also take back what is committed to these tables before I confirm");
    return {
      fields: [h("div", { class: "fields" }, field("What", scope), field(`To, in ${zoneName()}`, time)), later.element],
      query: () => scopes[scope.selectedIndex - 1][1],
      order: () => scope.value && time.time() !== undefined && { action: "rewind", time: time.time(), ...later.read() },
    };
  };
  const purpose = "Put it back as it was at a time, whoever has changed it since";
  return { label: "Rewind", subject: lake.server.catalog, purpose, form, drastic: true };
}

export function undrop(entry) {
  const form = () => {
    const name = h("input", { type: "text", value: entry.name, autocomplete: "off", spellcheck: "false" });
    const renamed = () => (name.value === entry.name ? undefined : name.value);
    return {
      fields: field("Under the name", name),
      order: () => name.value !== "" && { action: "undrop", type: entry.type, new_name: renamed() },
    };
  };
  const purpose = `Bring back the ${entry.type} that last had this name`;
  return { label: "Undrop", subject: fullName(entry), query: tableQuery(entry), purpose, form };
}

export const publishBranch = (branch) => ({
  label: "Publish",
  subject: `branch ${branch}`,
  purpose: "Bring its changes to main in all its tables at once, and drop it",
  form: noForm({ action: "publish-branch", branch }),
});

export const acknowledge = (query, alert) => ({
  label: "Acknowledge",
  subject: tableText(query),
  query,
  purpose: "Silence this alert for everyone. A new or worse problem is a new alert",
  form: noForm({ action: "acknowledge", alert: alert.key }),
});
