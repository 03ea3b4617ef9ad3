// A table's history as the views use it: the server's answer, with its snapshots linked to each other.

/** A snapshot and those of its ancestors that are left, newest first. */
export function* ancestry(snapshot) {
  for (; snapshot; snapshot = snapshot.before) yield snapshot;
}

function emptied(object = {}) {
  for (const key of Object.keys(object)) delete object[key];
  return object;
}

// A commit that replaced the table has no parent. `replaced` is then what readers saw before it.
function linkLosses(table) {
  const replace = (snapshot, old) => {
    if (snapshot && old && !snapshot.parent && old.place > snapshot.place)
      [snapshot.replaced, old.replacedBy] = [old, snapshot];
  };
  table.main_log.forEach(([, id], i) => replace(table.byId.get(id), table.byId.get(table.main_log[i - 1]?.[1])));
  for (const loss of table.losses) {
    const [snapshot, previous] = [loss.id, loss.previous].map((id) => table.byId.get(id));
    replace(snapshot, previous);
    if (!previous || previous.place > snapshot.place) snapshot.loss ??= loss; // a rollback is no fault of its target
  }
}

/** Takes `answer` into `table`. The snapshots that it had stay the same objects, since the views hold on to them. */
export function linked(answer, table = {}) {
  const renewed = (fresh, place) => Object.assign(emptied(table.byId?.get(fresh.id)), fresh, { place, refs: [] });
  const snapshots = answer.snapshots.map(renewed);
  Object.assign(emptied(table), answer, { snapshots, byId: new Map(snapshots.map((one) => [one.id, one])) });
  for (const snapshot of snapshots) snapshot.before = table.byId.get(snapshot.parent);
  linkLosses(table);
  table.refs.sort((a, b) => (b.name === "main") - (a.name === "main") || a.type.localeCompare(b.type));
  for (const ref of table.refs) table.byId.get(ref.id)?.refs.push(ref);
  table.branches = table.refs.filter((ref) => ref.type === "branch");
  table.head = table.byId.get(table.refs.find((ref) => ref.name === "main")?.id);

  for (const snapshot of ancestry(table.head)) {
    snapshot.onMain = true;
    const undone = table.byId.get(snapshot.reverts);
    if (undone && !snapshot.revertedBy) undone.revertedBy ??= snapshot;
    for (const other of ancestry(table.byId.get(snapshot.merges))) {
      if (other.merged) break;
      other.merged = true;
    }
  }
  return table;
}

export const branchesWith = (table, snapshot) =>
  table.branches.filter((branch) => [...ancestry(table.byId.get(branch.id))].includes(snapshot));

/** The snapshot that the commit's changes are told against, if it is left. */
export const predecessor = (snapshot) => snapshot.before ?? snapshot.replaced;

/** How many rows the commit gained or lost, if that is known. */
export function netChange(snapshot) {
  if (snapshot.operation === "replace") return 0;
  const before = predecessor(snapshot)?.rows ?? (snapshot.parent ? snapshot.loss?.before : 0);
  return before === undefined || snapshot.rows === undefined ? undefined : snapshot.rows - before;
}

/** The columns whose values can tell rows apart. */
export const keyColumns = (table) =>
  table.schemas[table.schema]
    .filter((field) => !field.nested && !["struct", "list", "map", "variant"].includes(field.type))
    .map((field) => field.name);

/** Whether the snapshot has every word in its id, operation, refs, status or writer. */
export function matches(snapshot, words) {
  const { id, operation, refs, status, writer, reverts, loss } = snapshot;
  const traits = [id, operation, ...refs.map((ref) => `${ref.type} ${ref.name}`), status, writer];
  snapshot.text ??= [...traits, reverts && "revert", loss && "loss"].join(" ").toLowerCase();
  return words.every((word) => snapshot.text.includes(word));
}
