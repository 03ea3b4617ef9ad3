// Keeping what is shown up to date, without moving what someone is reading.

import { fill, h, pause, succession } from "./dom.js";
import { SECOND } from "./format.js";
import { button, empty, problem, waiting } from "./parts.js";

const POLL_MILLIS = 5 * SECOND;
const REST_PER_WORK = 5;

/** Runs `check` again and again while the tab is in sight, and less often if it is slow. It must not throw. */
export async function poll(signal, check) {
  for (let took = 0; ;) {
    await pause(Math.max(POLL_MILLIS, REST_PER_WORK * took), signal).catch(() => {});
    if (signal.aborted) return;
    const start = performance.now();
    if (!document.hidden) await check();
    took = performance.now() - start;
  }
}

export function isBeingRead(element) {
  const selection = getSelection();
  return (
    element.matches(":hover, :has(:is(a, button):focus-visible)") ||
    element.getBoundingClientRect().top < 0 ||
    (!selection.isCollapsed && element.contains(selection.anchorNode))
  );
}

/** Makes `old` look like `next`. It keeps the nodes that it can, and so the focus and a click under way. */
function morph(old, next) {
  if (old.isEqualNode(next)) return old;
  const [mine, theirs] = [old, next].map((node) => [...node.childNodes]);
  if (mine.length !== theirs.length || !old.cloneNode().isEqualNode(next.cloneNode())) {
    old.replaceWith(next);
    return next;
  }
  mine.forEach((child, i) => morph(child, theirs[i]));
  return old;
}

/**
 * Lines that change in place, but come, go and change places only while nobody reads `region`. Until then, `news`
 * offers that. A line's key must change if its height or the meaning of its buttons does.
 */
export function steadyLines(element, news, region = element) {
  let shown = new Map();
  let latest;
  const offer = button("Show what is new", () => show(latest, true), { class: "primary small" });

  /** `lines` are pairs of a key and an element. */
  function show(lines, atOnce) {
    latest = lines;
    const keys = [...shown.keys()];
    const isSame = keys.length === lines.length && lines.every(([key], i) => key === keys[i]);
    for (const [key, line] of lines) {
      if (shown.has(key) && shown.get(key) !== line) shown.set(key, morph(shown.get(key), line));
    }
    const waits = !isSame && !atOnce && isBeingRead(region);
    if (!waits) offer.remove();
    else if (!offer.isConnected) news.append(offer);
    if (isSame || waits) return;
    shown = new Map(lines.map(([key, line]) => [key, shown.get(key) ?? line]));
    fill(element, [...shown.values()]);
  }
  return show;
}

/** A list that asks `load` for its content, now and from time to time. `linesOf` makes steady lines of that. */
export function liveList(element, news, signal, load, linesOf) {
  const show = steadyLines(element, news);
  const nextLoad = succession(signal);
  const failure = h("span", { class: "chip alarm" });
  let content, asked;

  async function refresh(atOnce) {
    const until = nextLoad();
    asked ||= atOnce; // a poll that overtakes this request inherits its haste
    try {
      content = await load(until);
      failure.remove();
      show(linesOf(content), asked);
    } catch (error) {
      if (until.aborted) return;
      const again = button("Try again", () => refresh(true));
      if (asked) show([[error, problem(error, again)]], true);
      else news.append(fill(failure, error.message));
    }
    asked = false;
  }

  show([["waiting", waiting()]], true);
  refresh(true).then(() => poll(signal, refresh));
  return { reload: () => refresh(true), redraw: () => content && show(linesOf(content), true) };
}

/** A steady line that only says something. */
export const remark = (text) => [text, empty(text)];
