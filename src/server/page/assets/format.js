// Numbers and times as text.

export const SECOND = 1000;
export const MINUTE = 60 * SECOND;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const whole = new Intl.NumberFormat("en-US");

export const number = (value) => whole.format(value);
export const signed = (value) => (value < 0 ? "−" : "+") + number(Math.abs(value));
export const counted = (count, noun) => `${number(count)} ${noun}${count === 1 ? "" : "s"}`;
export const capitalized = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** The rows of a snapshot or a table. */
export const rowCount = ({ rows, estimated }) => (rows === undefined ? "?" : (estimated ? "≈" : "") + number(rows));

/** Says 0% and 100% only of none and of all. */
export function percent(share) {
  if (share > 0 && share < 0.001) return "<0.1%";
  if (share > 0 && share < 0.1) return `${(share * 100).toFixed(1)}%`;
  return `${share < 1 ? Math.min(99, Math.round(share * 100)) : Math.round(share * 100)}%`;
}

export function size(bytes) {
  const units = ["B", "kB", "MB", "GB", "TB", "PB", "EB"];
  let unit = 0;
  for (; bytes >= 1000; unit++) bytes /= 1000;
  return `${Number(bytes.toFixed(1))} ${units[unit]}`;
}

export const usesLocalTime = () => localStorage.getItem("bergy.zone") === "local";
export const useLocalTime = (local) => localStorage.setItem("bergy.zone", local ? "local" : "utc");
export const zoneOffset = (time) => (usesLocalTime() ? -new Date(time).getTimezoneOffset() * MINUTE : 0);

export function zoneName(time = Date.now()) {
  const offset = zoneOffset(time) || 0;
  return offset ? `UTC${offset < 0 ? "−" : "+"}${new Date(Math.abs(offset)).toISOString().slice(11, 16)}` : "UTC";
}

/** "2026-04-02 09:14:03", in the chosen zone. */
export function dateTime(time) {
  const date = new Date(time + zoneOffset(time));
  return Number.isNaN(date.getTime()) ? "beyond the calendar" : date.toISOString().slice(0, -5).replace("T", " ");
}

export const instant = (time) => `${dateTime(time)} ${zoneName(time)}`;

/** "3 hours". */
export function duration(span) {
  const units = [
    [2 * DAY, DAY, "day"],
    [2 * HOUR, HOUR, "hour"],
    [MINUTE, MINUTE, "minute"],
    [0, SECOND, "second"],
  ];
  const [, unit, noun] = units.find(([least]) => span >= least);
  return counted(Math.round(span / unit), noun);
}

/** "3 hours ago", or "in 4 days". */
export function relative(time) {
  const span = Math.abs(Date.now() - time);
  if (span < MINUTE) return "just now";
  return time < Date.now() ? `${duration(span)} ago` : `in ${duration(span)}`;
}
