// The snapshots as a list with a graph beside it. Only the lines in sight exist.

import { fill, h, onResize, svg } from "./dom.js";
import { counted, dateTime, number, zoneName } from "./format.js";
import { bindKeys } from "./keys.js";
import { layOut } from "./lanes.js";
import { matches, netChange } from "./model.js";
import { button, change, chips, empty } from "./parts.js";

const LINE = 32; // pixels; history.css says the same
const SPARE_LINES = 8;
const LANE = 14;
const MOST_LANES = 8;

const laneX = (lane) => 18 + Math.min(lane, MOST_LANES - 1) * LANE;
const colour = (snapshot, lane) =>
  snapshot.status ? "lane-none" : lane === 0 ? "lane-0" : `lane-${1 + ((lane - 1) % 3)}`;

/** The lines from `first` up to `end`. A filtered list has gaps, and so gets no edges. */
function graph(layout, shown, filtered, first, end) {
  const y = (place) => (place - first + 0.5) * LINE;
  const bend = (from, place, to) => `C${from} ${y(place + 0.5)} ${to} ${y(place + 0.5)} ${to} ${y(place + 1)}`;
  const edge = ({ from, to, lane, merge }) => {
    const [top, bottom] = [Math.max(from, first - 2), Math.min(to, end + 2)];
    const [a, b, c] = [layout.lanes[from], lane, layout.lanes[to]].map(laneX);
    const way = bottom - top === 1 ? bend(a, top, c) : `${bend(a, top, b)}V${y(bottom - 1)}${bend(b, bottom - 1, c)}`;
    const kind = [colour(shown[merge ? to : from], lane), merge && "merge"];
    return svg("path", { class: kind, d: `M${a} ${y(top)}${way}` });
  };
  const dot = (snapshot, i) => {
    const lane = layout.lanes[snapshot.place];
    const kind = [colour(snapshot, lane), snapshot.loss && "drop", snapshot.refs.length > 0 && "named"];
    return svg("circle", { class: kind, cx: laneX(lane), cy: y(first + i), r: snapshot.loss ? 5 : 4 });
  };
  return svg(
    "svg",
    { class: "graph", width: laneX(layout.width) + LANE, height: (end - first) * LINE, "aria-hidden": true },
    !filtered && layout.edges.filter(({ from, to }) => from < end && to >= first).map(edge),
    shown.slice(first, end).map(dot),
  );
}

// The summary's own counts include the rows that copy-on-write only carried over, so the list shows the balance.
function balance(snapshot) {
  const net = netChange(snapshot) ?? snapshot.added - snapshot.removed;
  return net === 0 ? h("span", { class: "muted" }, "0") : change(net, -net);
}

export function log({ table, state }, selection, signal) {
  const [sight, extent, count] = [h("div", { class: "sight" }), h("div"), h("span", { class: "muted" })];
  const newer = button("", () => (list.scrollTop = 0), { class: "primary small", hidden: true });
  let layout, indent, shown, drawn;
  let unseen = 0; // lines that have come in above the top

  function arrange() {
    layout = layOut(table.snapshots, table.byId);
    indent = { paddingLeft: `${laneX(layout.width - 1) + LANE + 2}px` };
    applyFilter();
  }

  // New lines come in above the top, so those in sight stay where they are.
  function refresh() {
    const [top, old] = [list.scrollTop, shown];
    arrange();
    const anchor = old.findIndex((snapshot, at) => at >= Math.floor(top / LINE) && table.byId.has(snapshot.id));
    const shift = anchor < 0 ? 0 : Math.max(0, shown.indexOf(old[anchor])) - anchor;
    extent.style.height = `${Math.max(shown.length * LINE, top + shift * LINE + list.clientHeight)}px`;
    list.scrollTop = top + shift * LINE;
    unseen += shift;
    draw();
  }

  function line(snapshot, at) {
    const attributes = {
      class: ["line", snapshot === selection.base && "base", snapshot.loss && "drop", snapshot.status && "aside"],
      id: `snapshot-${snapshot.id}`,
      style: indent,
      role: "option",
      "aria-selected": snapshot === selection.chosen,
      "aria-posinset": at + 1,
      "aria-setsize": shown.length,
      onclick: (event) => (event.shiftKey ? selection.extend(snapshot) : selection.choose(snapshot)),
    };
    return h(
      "div",
      attributes,
      h("span", { class: "id" }, snapshot.id),
      h("span", { class: "operation" }, snapshot.operation),
      h("span", { class: "marks" }, chips(snapshot)),
      h("span", { class: "numeric" }, balance(snapshot)),
      h("span", { class: "time" }, dateTime(snapshot.time)),
    );
  }

  function draw() {
    const top = Math.floor(list.scrollTop / LINE);
    const first = Math.max(0, top - SPARE_LINES);
    const end = Math.min(shown.length, top + Math.ceil(list.clientHeight / LINE) + SPARE_LINES);
    drawn = top;
    unseen = Math.max(0, Math.min(unseen, Math.round(list.scrollTop / LINE)));
    fill(newer, `${number(unseen)} newer`).hidden = unseen === 0;
    sight.style.top = `${first * LINE}px`;
    fill(
      sight,
      shown.slice(first, end).map((snapshot, i) => line(snapshot, first + i)),
      shown.length ? graph(layout, shown, shown !== table.snapshots, first, end) : empty("No snapshot matches."),
    );
  }

  function reveal() {
    const top = shown.indexOf(selection.chosen) * LINE;
    const [above, below] = [list.scrollTop - top, top + LINE - list.scrollTop - list.clientHeight];
    if (top < 0) return;
    if (Math.max(above, below) > LINE) list.scrollTop = top - (list.clientHeight - LINE) / 2;
    else if (above > 0) list.scrollTop -= above;
    else if (below > 0) list.scrollTop += below;
  }

  function applyFilter() {
    state.filter = filter.value;
    const words = filter.value.toLowerCase().split(/\s+/).filter(Boolean);
    shown = words.length ? table.snapshots.filter((snapshot) => matches(snapshot, words)) : table.snapshots;
    const all = counted(table.snapshots.length, "snapshot");
    fill(count, words.length ? `${number(shown.length)} of ${all}` : all);
    extent.style.height = `${shown.length * LINE}px`;
  }

  function update() {
    list.setAttribute("aria-activedescendant", `snapshot-${selection.chosen.id}`);
    reveal();
    draw();
  }

  const move = (step) => (event) => {
    const at = Math.max(0, Math.min(shown.length - 1, shown.indexOf(selection.chosen) + step()));
    if (shown[at]) (event.shiftKey ? selection.extend : selection.choose)(shown[at]);
  };
  // Elsewhere these keys scroll what has the focus.
  const inList = (action) => (event) => event.target.matches("body, .snapshots") && action(event);
  const page = () => Math.floor(list.clientHeight / LINE) - 1;
  const [down, up] = [move(() => 1), move(() => -1)];

  const list = h(
    "div",
    {
      class: "snapshots",
      role: "listbox",
      tabindex: 0,
      "aria-label": "Snapshots, newest first",
      onscroll: () => Math.floor(list.scrollTop / LINE) !== drawn && draw(),
    },
    extent,
    sight,
  );
  const filter = h("input", {
    type: "search",
    value: state.filter,
    placeholder: "Filter by id, operation, ref or writer",
    "aria-label": "Filter snapshots",
    oninput() {
      applyFilter();
      list.scrollTop = 0;
      update();
    },
    onkeydown(event) {
      if (!["Enter", "ArrowDown", "Escape"].includes(event.key)) return;
      event.preventDefault();
      if (event.key === "Escape") filter.value = "";
      applyFilter();
      list.focus();
      if (shown.length && !shown.includes(selection.chosen)) selection.choose(shown[0]);
      else update();
    },
  });
  arrange();
  onResize(list, signal, draw);
  bindKeys(signal, {
    j: down,
    k: up,
    ArrowDown: inList(down),
    ArrowUp: inList(up),
    PageDown: inList(move(page)),
    PageUp: inList(move(() => -page())),
    Home: inList(move(() => -Infinity)),
    End: inList(move(() => Infinity)),
    "/": () => filter.focus(),
  });

  const zone = h("span", { class: "muted" }, `times in ${zoneName()}`);
  const header = h("header", {}, filter, count, h("span", { class: "spacer" }), newer, zone);
  return { element: h("div", { class: "card log" }, header, list), update, refresh, focus: () => list.focus() };
}
