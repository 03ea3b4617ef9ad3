// The chart's arithmetic: its points, and the marks on its axes.

import { DAY, HOUR, MINUTE, SECOND, dateTime, zoneOffset } from "./format.js";
import { ancestry } from "./model.js";

// Spark clears main's log when it replaces a table.
const replacedSteps = (first) => [...ancestry(first?.replaced)].reverse().map((snapshot) => [snapshot.time, snapshot]);

/**
 * What readers of a branch saw, oldest first. Main has a log of that, in which a rollback is a step like any other.
 * `moved` marks the steps that were no commit, and `gain` is the change in rows from the point before.
 */
export function pointsOf(table, branch) {
  let steps = branch === "main" ? table.main_log.map(([time, id]) => [time, table.byId.get(id)]) : [];
  if (steps.length === 0) {
    const head = table.byId.get(table.refs.find((ref) => ref.name === branch)?.id);
    steps = [...ancestry(head)].reverse().map((snapshot) => [snapshot.time, snapshot]);
  }
  if (branch === "main") steps = [...replacedSteps(steps[0]?.[1]), ...steps];
  const losses = new Set(table.losses.map(({ previous, id }) => `${previous} ${id}`));
  const points = [];
  for (const [time, snapshot] of steps) {
    if (snapshot?.rows === undefined) continue;
    const last = points.at(-1) ?? { time, rows: snapshot.rows, snapshot: snapshot.before };
    const moved = snapshot.before !== last.snapshot;
    const sharp = branch === "main" && losses.has(`${last.snapshot?.id} ${snapshot.id}`);
    // The step from an estimate to a count is no change that a reader saw.
    const isUnsure =
      Boolean(snapshot.estimated) !== Boolean(last.snapshot?.estimated) || (!moved && snapshot.operation === "replace");
    const gain = isUnsure && !sharp ? 0 : snapshot.rows - last.rows;
    // Writers' clocks disagree, but the order is known.
    points.push({ time: Math.max(time, last.time), snapshot, rows: snapshot.rows, gain, moved, sharp });
  }
  return points;
}

function multiples(step, from, to, offset = 0) {
  const first = Math.ceil((from + offset) / step) * step - offset;
  return Array.from({ length: Math.max(0, Math.floor((to - first) / step) + 1) }, (_, i) => first + i * step);
}

/** Round numbers that enclose the range. They start at zero unless that would flatten the line. */
export function rowTicks(least, most) {
  const from = least === most || least < most / 2 ? 0 : least;
  const rough = Math.max(1, (most - from) / 4);
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find((factor) => factor * power >= rough);
  return multiples(step, Math.floor(from / step) * step, Math.max(step, Math.ceil(most / step) * step));
}

/** Short, but with enough digits to tell the ticks apart. */
export function rowLabels(ticks) {
  const digits = Math.ceil(Math.log10(ticks.at(-1) / (ticks[1] - ticks[0]))) + 1;
  const format = new Intl.NumberFormat("en-US", { notation: "compact", maximumSignificantDigits: digits });
  return ticks.map((tick) => format.format(tick));
}

const TIME_STEPS = [
  ...[1, 5, 15, 30].flatMap((count) => [count * SECOND, count * MINUTE]),
  ...[1, 3, 6, 12].map((count) => count * HOUR),
  ...[1, 2, 7, 14, 30, 90, 365].map((count) => count * DAY),
].sort((a, b) => a - b);

/** At most `count` round times, each with its label. */
export function timeTicks(from, to, count) {
  const step = TIME_STEPS.find((step) => (to - from) / step < count) ?? (to - from) / count;
  const times = multiples(step, from, to, zoneOffset(from));
  return (times.length ? times : [from]).map((time) => {
    const [date, clock] = dateTime(time).split(" ");
    return [time, step >= DAY || clock === "00:00:00" ? date : step >= MINUTE ? clock.slice(0, 5) : clock];
  });
}
