// Quantities as people read them.

/**
 * @param {number} value
 * @param {string[]} units Each a thousand of the one before
 */
function scaled(value, units) {
  const rounded = Number(value.toPrecision(3));
  const step = Math.min(Math.floor(Math.log10(Math.max(rounded, 1)) / 3), units.length - 1);
  return `${Number((rounded / 1000 ** step).toPrecision(3))}${units[step]}`;
}

/** @param {number} value */
export const bytes = (value) => scaled(value, ["B", "KB", "MB", "GB", "TB"]);
/** @param {number} bps */
export const rate = (bps) => scaled(bps, [" b/s", " Kb/s", " Mb/s", " Gb/s", " Tb/s"]);
/** @param {number} ns */
export const time = (ns) => scaled(ns, [" ns", " µs", " ms", " s"]);
/** @param {number} value */
export const roughly = (value) => scaled(value, ["", "k", "M", "G"]);
/** @param {number} value */
export const count = (value) => (value < 1e6 ? value.toLocaleString("en") : roughly(value));
/** @param {number} share */
export const percent = (share) => `${Math.round(Math.min(share, 1) * 100)}%`;

/**
 * The unit in which to give times up to `ns`, and its length.
 * @param {number} ns
 * @returns {[string, number]}
 */
export function timeUnit(ns) {
  return ns < 1e6 ? ["µs", 1e3] : ns < 1e9 ? ["ms", 1e6] : ["s", 1e9];
}

/**
 * The least round number that is at least `value`.
 * @param {number} value Above zero
 */
export function roundUp(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * ([1, 1.5, 2, 3, 4, 5, 6, 8].find((factor) => factor * power >= value) ?? 10);
}

/**
 * @param {string} text
 * @param {number} most
 */
export function shortened(text, most) {
  const letters = [...text];
  return letters.length > most ? `${letters.slice(0, most - 1).join("")}…` : text;
}
