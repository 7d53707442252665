// Chooses what the plots show: for each row, a few named lines.

import { bytes, percent, rate, roughly, time, timeUnit } from "#format";
import { isUnwatched, keyOf } from "#recording";

/** @typedef {import("#recording").Recording} Recording */
/** @typedef {(number | null)[]} Values One for each sample, or null where it has none. */
/** @typedef {{ name: string, values: Values }} Line */
/**
 * @typedef {object} Row
 * @property {string} id
 * @property {string} title
 * @property {"level" | "rate" | "count" | "lanes"} kind Lanes each run from 0 to 1
 * @property {number} weight Its share of the height
 * @property {(value: number) => string} format
 * @property {Line[]} lines
 * @property {boolean} [hasKey]
 * @property {[min: number, max: number] | null} [ecn] Levels to draw across it
 */

const MOST_QUEUES = 4;
const MOST_FLOWS = 6;
const MOST_LANES = 6;
/** A sample holds only a few frames of each flow, so its rate is taken over this many. */
const SMOOTHING = 5;

/** @type {[name: string, key: keyof Counts][]} */
const SIGNALS = [
  ["CNPs", "cnps"],
  ["Credits", "credit_updates"],
  ["Trims", "trims"],
  ["Grants", "grants"],
];

/**
 * @param {Recording} recording
 * @param {Sample[]} samples Those in view
 * @param {number} span Of the time axis, in nanoseconds
 * @param {(id: string) => boolean} isWanted Whether to keep a row that is all zero
 * @returns {Row[]}
 */
export function rowsOf(recording, samples, span, isWanted = () => false) {
  const [unit, length] = timeUnit(Math.max(span, 1e6));
  /** @type {(name: string, key: keyof Counts) => Row} */
  const counted = (name, key) => ({
    id: key,
    title: `${name}/${unit}`,
    kind: "count",
    weight: 0.7,
    format: (value) => roughly(value * length),
    lines: [
      { name, values: samples.map((sample) => sample.counts[key] / (sample.length_ns || 1)) },
    ],
  });
  const seen = SIGNALS.filter(
    ([, key]) => isWanted(key) || samples.some((sample) => sample.counts[key]),
  );
  const [lanes, flows] = [stallLanes(recording, samples), flowLines(recording, samples)];
  const stall = { paused: "Pauses", "no credit": "No credit" }[recording.stall] ?? "Stopped";
  return [
    ...queueRows(recording, samples),
    {
      id: "flows",
      title: "Flow rates",
      kind: "rate",
      weight: 2.6,
      format: rate,
      lines: flows,
      hasKey: true,
    },
    {
      id: "stalls",
      title: stall,
      kind: "lanes",
      weight: 1,
      format: percent,
      lines: lanes,
      hasKey: true,
    },
    counted("Marks", "ecn_marks"),
    ...(seen.length ? seen : SIGNALS.slice(0, 1)).map(([name, key]) => counted(name, key)),
    counted("Drops", "drops"),
  ];
}

/**
 * The depth and the delay of the deepest queues.
 * @param {Recording} recording
 * @param {Sample[]} samples
 * @returns {Row[]}
 */
function queueRows(recording, samples) {
  const peakOf = (/** @type {QueueSample} */ queue) => recording.peaks.get(keyOf(queue))?.[1] ?? -1;
  const known = new Map(
    samples.flatMap((sample) => sample.queues).map((queue) => [keyOf(queue), queue]),
  );
  const fullest = [...known.values()]
    .filter((queue) => peakOf(queue) >= 0)
    .sort((a, b) => peakOf(b) - peakOf(a));
  const queues = fullest.slice(0, MOST_QUEUES).sort((a, b) => keyOf(a) - keyOf(b));
  const { hasClasses } = recording;
  /** @type {(read: (queue: QueueSample | undefined) => number | null) => Line[]} */
  const lines = (read) =>
    queues.map((queue) => ({
      name: `${recording.nameOf(queue.place[0])} → ${queue.port}${hasClasses ? ` ${queue.class}` : ""}`,
      values: samples.map((sample) =>
        read(sample.queues.find((other) => keyOf(other) === keyOf(queue))),
      ),
    }));
  const [depths, delays] = [
    lines((queue) => queue?.depth_bytes ?? 0),
    lines((queue) => queue?.delay_ns ?? null),
  ];
  const ecn = fullest[0]?.ecn_bytes;
  return [
    {
      id: "depth",
      title: "Queue depth",
      kind: "level",
      weight: 2.6,
      format: bytes,
      lines: depths,
      hasKey: true,
      ecn,
    },
    { id: "delay", title: "Their delay", kind: "level", weight: 1.2, format: time, lines: delays },
  ];
}

/**
 * Each flow that has ever run, or with many the mean of those that come from one entry of the lab.
 * @param {Recording} recording
 * @param {Sample[]} samples
 * @returns {Line[]}
 */
function flowLines({ flows }, samples) {
  const names = Object.keys(samples.at(-1)?.flows ?? {}).filter((name) => flows.has(name));
  const entryOf = (/** @type {string} */ name) =>
    names.length > MOST_FLOWS ? name.replace(/ \S+>\S+$/, "") : name;
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const name of names) groups.set(entryOf(name), [...(groups.get(entryOf(name)) ?? []), name]);
  /** @type {(members: string[], read: (name: string) => number | undefined) => number} */
  const meanOf = (members, read) =>
    members.reduce((sum, name) => sum + (read(name) ?? 0), 0) / members.length;
  const kept = largest(
    [...groups],
    ([, members]) => meanOf(members, (name) => flows.get(name)),
    MOST_FLOWS,
  );
  return kept.map(([group, members]) => ({
    name: (members.length > 1 ? `${group}, mean of ${members.length}` : group).replace(
      /(\S)>(\S+)$/,
      "$1→$2",
    ),
    values: smoothed(
      samples,
      samples.map((sample) => meanOf(members, (name) => sample.flows[name])),
    ),
  }));
}

/**
 * @param {Sample[]} samples
 * @param {number[]} values
 */
function smoothed(samples, values) {
  let first = 0;
  return samples.map((sample, index) => {
    const isAlone = isUnwatched(sample);
    const recent = values.slice(
      isAlone ? index : Math.max(first, index + 1 - SMOOTHING),
      index + 1,
    );
    if (isAlone) first = index + 1;
    return recent.reduce((sum, value) => sum + value, 0) / recent.length;
  });
}

/**
 * @param {Recording} recording
 * @param {Sample[]} samples
 * @returns {Line[]}
 */
function stallLanes(recording, samples) {
  const shares = (/** @type {number} */ link) =>
    samples.map((sample) => Math.min(1, sample.links[link]?.paused_share ?? 0));
  const total = (/** @type {number} */ link) => shares(link).reduce((sum, share) => sum + share, 0);
  const stalled = [...(samples.at(-1)?.links.keys() ?? [])].filter((link) =>
    samples.some((sample) => sample.links[link]?.paused_share),
  );
  return largest(stalled, total, MOST_LANES).map((link) => ({
    name: recording.linkName(link),
    values: shares(link),
  }));
}

/**
 * The `most` items of the greatest size, in their own order.
 * @template T
 * @param {T[]} items
 * @param {(item: T) => number} sizeOf
 * @param {number} most
 */
function largest(items, sizeOf, most) {
  const sized = items.map((item) => ({ item, size: sizeOf(item) })).sort((a, b) => b.size - a.size);
  const kept = new Set(sized.slice(0, most).map(({ item }) => item));
  return items.filter((item) => kept.has(item));
}
