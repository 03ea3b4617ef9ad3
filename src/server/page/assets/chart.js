// The chart of rows over time, and what the pointer does on it: point, choose, and drag to zoom.

import { fill, h, onResize, svg } from "./dom.js";
import { instant, rowCount } from "./format.js";
import { bindKeys } from "./keys.js";
import { button, change, choice, empty } from "./parts.js";
import { plot } from "./plot.js";
import { pointsOf } from "./series.js";

const LEAST_DRAG = 8; // pixels

function tooltip({ snapshot, time, gain, moved }) {
  return [
    h("strong", {}, `${rowCount(snapshot)} rows `, change(gain, -gain)),
    h("span", {}, `${moved ? "moved to another snapshot" : snapshot.operation} · ${instant(time)}`),
    h("span", { class: "id" }, snapshot.id),
  ];
}

export function chart({ table, state }, selection, signal) {
  const [shapes, marks, cursor] = [svg("g"), svg("g"), svg("g")];
  const tip = h("div", { class: "tip", hidden: true });
  const whole = button("Show all", () => showBranch(state.branch), { class: "quiet small" });
  let all, points, drawn, dragStart, isBehind;

  function showBranch(branch) {
    state.branch = branch;
    isBehind = false;
    all = pointsOf(table, branch);
    fill(frame, all.length ? [canvas, tip] : empty("No snapshot of this branch records its number of rows."));
    zoom(0, all.length);
  }

  // It keeps still while it is pointed at or zoomed, and catches up afterwards.
  function refresh() {
    isBehind = canvas.matches(":hover") || !whole.hidden;
    if (!isBehind) showBranch(state.branch);
  }

  function zoom(first, end) {
    points = all.slice(Math.max(0, first), end);
    whole.hidden = points.length === all.length;
    draw();
  }

  function zoomBy(factor) {
    const chosen = all.findLastIndex((point) => point.snapshot === selection.chosen);
    const count = Math.min(all.length, Math.max(4, Math.round(points.length * factor)));
    const first = Math.max(0, Math.min(all.length - count, (chosen < 0 ? all.length : chosen) - (count >> 1)));
    zoom(first, first + count);
  }

  function draw() {
    drawn = points.length && frame.clientWidth ? plot(points, state.axis, frame.clientWidth, frame.clientHeight) : null;
    fill(shapes, drawn?.shapes);
    update();
  }

  const marker = (at, kind) => [
    svg("path", { class: ["marker", kind], d: `M${drawn.xs[at]} ${drawn.top - 6}V${drawn.bottom}` }),
    svg("circle", { class: ["marker", kind], cx: drawn.xs[at], cy: drawn.y(points[at].rows), r: 4 }),
  ];

  function update() {
    const places = [selection.base, selection.chosen].map((s) => points.findLastIndex((point) => point.snapshot === s));
    fill(marks, drawn && places.map((at, i) => at >= 0 && marker(at, i ? "chosen" : "base")));
  }

  const xOf = (event) => event.clientX - frame.getBoundingClientRect().left;
  const dragged = (x) => (Math.abs(x - dragStart) >= LEAST_DRAG ? [x, dragStart].sort((a, b) => a - b) : null);

  function onpointermove(event) {
    const [at, range] = [drawn.pointAt(xOf(event)), dragged(xOf(event))];
    const brush = range && svg("rect", { class: "brush", x: range[0], width: range[1] - range[0], height: "100%" });
    fill(cursor, brush ?? marker(at, "hover"));
    fill(tip, tooltip(points[at])).hidden = Boolean(range);
    const x = drawn.xs[at];
    tip.style.left = `${x > frame.clientWidth / 2 ? x - tip.offsetWidth - 12 : x + 12}px`;
  }

  function onpointerdown(event) {
    if (event.button !== 0) return;
    dragStart = xOf(event);
    canvas.setPointerCapture(event.pointerId);
  }

  function onpointerup(event) {
    if (dragStart === undefined) return;
    const range = dragged(xOf(event));
    release();
    if (!range) {
      (event.shiftKey ? selection.extend : selection.choose)(points[drawn.pointAt(xOf(event))].snapshot);
      return;
    }
    const offset = all.indexOf(points[0]);
    const [first, last] = [drawn.xs.findIndex((x) => x >= range[0]), drawn.xs.findLastIndex((x) => x <= range[1])];
    if (first >= 0 && last >= first) zoom(offset + Math.max(0, first - 1), offset + last + 2);
  }

  function onpointerleave() {
    release();
    if (isBehind) refresh();
  }

  function release() {
    dragStart = undefined;
    tip.hidden = true;
    fill(cursor);
  }

  const pointer = { onpointermove, onpointerdown, onpointerup, onpointerleave };
  const canvas = svg("svg", { role: "img", "aria-label": "Rows over time", ...pointer }, shapes, marks, cursor);
  const frame = h("div", { class: "frame" });
  if (!table.branches.some(({ name }) => name === state.branch)) state.branch = table.branches[0]?.name ?? "main";
  const branches = h(
    "select",
    { "aria-label": "Branch of the chart", onchange: () => showBranch(branches.value) },
    table.branches.map(({ name }) => h("option", { value: name, selected: name === state.branch }, name)),
  );
  const axes = choice("Axis", { time: "By time", commit: "By commit" }, state.axis, (axis) => {
    state.axis = axis;
    draw();
  });
  const header = h(
    "header",
    {},
    h("h2", {}, table.branches.length > 1 ? "Rows on" : `Rows on ${state.branch}`),
    table.branches.length > 1 && branches,
    h("span", { class: "spacer" }),
    whole,
    axes,
  );
  showBranch(state.branch);
  onResize(frame, signal, draw);
  bindKeys(signal, { "+": () => zoomBy(1 / 3), "=": () => zoomBy(1 / 3), "-": () => zoomBy(3) });
  return { element: h("div", { class: "card chart" }, header, frame), update, refresh };
}
