// A run that is kept to compare with. It is plain data, so that it outlives a reload.

import { html, table } from "#dom";
import { rowsOf } from "#traces";

/** @typedef {import("#traces").Line} Line */
/**
 * @typedef {object} Pin
 * @property {number[]} times The start of the first sample, and the end of each
 * @property {Record<string, Line[]>} rows
 * @property {boolean} hasEnded
 * @property {string[]} set
 * @property {Record<string, string>} controls
 * @property {Figures} [figures]
 */

/** In characters. A tab can store about five million. */
const MOST_STORED = 4e6;

/**
 * @param {string} key
 * @returns {Pin | undefined}
 */
export const storedPin = (key) =>
  JSON.parse(sessionStorage.getItem(`pin ${key}`) ?? "null") ?? undefined;

/**
 * Other labs' pins make way if it has no room.
 * @param {string} key
 * @param {Pin | undefined} pin
 */
export function storePin(key, pin) {
  const text = JSON.stringify(pin ?? null);
  let size = text.length;
  for (const [other, stored] of Object.entries(sessionStorage)) {
    if (other.startsWith("pin ") && (size += stored.length) > MOST_STORED)
      sessionStorage.removeItem(other);
  }
  sessionStorage.setItem(`pin ${key}`, text);
}

/** @param {Control} control */
const valueOf = ({ stops, at, is_enabled }) => (is_enabled && stops[at ?? -1]?.label) || "–";

/**
 * @param {import("#recording").Recording} recording
 * @param {boolean} hasEnded
 * @param {Figures} [figures]
 * @returns {Pin}
 */
export function pinOf(recording, hasEnded, figures) {
  const { samples, setup } = recording;
  const short = (/** @type {Line} */ { name, values }) => ({
    name,
    values: values.map((value) => value && Number(value.toPrecision(4))),
  });
  const rows = rowsOf(recording, samples, 1).map((row) => [row.id, row.lines.map(short)]);
  return {
    times: [recording.start, ...samples.map((sample) => sample.at_ns)],
    rows: Object.fromEntries(rows),
    hasEnded,
    set: setup.set,
    controls: Object.fromEntries(setup.controls.map((control) => [control.key, valueOf(control)])),
    figures,
  };
}

/**
 * How far to shift a pinned run in time: not at all, unless the plots' range has moved off it.
 * @param {Pin} pin
 * @param {[number, number]} range
 */
export function shiftOf({ times, hasEnded }, [from, to]) {
  const [first = 0, last = 0] = [times[0], times.at(-1)];
  if (from < first) return from - first;
  return hasEnded ? 0 : Math.max(0, Math.min(to - last, from - first));
}

/**
 * @param {Pin} pin
 * @param {Control[]} controls As they are now
 */
export function describe(pin, controls) {
  const rows = controls.map((control) => [
    control.label,
    pin.controls[control.key] ?? "–",
    valueOf(control),
  ]);
  const moved = rows.filter((row) => row[1] !== row[2]);
  const about = html("p", { class: "empty" }, "The pinned run is grey in the plots.");
  return [about, moved.length > 0 && table(["Control", "Pinned", "Now"], moved)];
}
