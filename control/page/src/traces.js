// Chooses what the plots show: for each row, a few named lines.

import { bytes, percent, rate, roughly, timeUnit } from "#format";
import { keyOf } from "#recording";

/** @typedef {import("#recording").Recording} Recording */
/** @typedef {{ name: string, measure: (sample: Sample) => number }} Line */
/**
 * @typedef {object} Row
 * @property {string} title
 * @property {number} weight Its share of the height
 * @property {(value: number) => string} format
 * @property {Line[]} lines
 * @property {[label: string, at: number][]} [rules] Levels to draw across it
 * @property {boolean} [hasLanes] Each line has a strip of its own, from 0 to 1
 * @property {boolean} [isCount]
 * @property {boolean} [isRate]
 */

const MOST_QUEUES = 4;
const MOST_FLOWS = 6;
const MOST_LANES = 8;

/**
 * @param {Recording} recording
 * @param {Sample[]} samples Those in view
 * @param {number} span Of the time axis, in nanoseconds
 * @returns {Row[]}
 */
export function rowsOf(recording, samples, span) {
  const [unit, length] = timeUnit(Math.max(span, 1e6));
  /** @type {(name: string, key: keyof Counts) => Row} */
  const counted = (name, key) => ({
    title: `${name}/${unit}`,
    weight: 0.8,
    format: roughly,
    isCount: true,
    lines: [{ name, measure: (it) => (it.counts[key] * length) / (it.length_ns || 1) }],
  });
  const lanes = pauseLanes(recording, samples);
  const signals = [
    counted("CNPs", "cnps"),
    counted("Credits", "credit_updates"),
    counted("Trims", "trims"),
    counted("Grants", "grants"),
  ];
  const seen = signals.filter((row) => row.lines.some((line) => samples.some(line.measure)));
  const hasCredit = samples.at(-1)?.queues.some((it) => it.credit_bytes);
  return [
    depthRow(recording, samples),
    { title: "Flow rates", weight: 2.6, format: rate, lines: flowLines(samples), isRate: true },
    {
      title: hasCredit ? "No credit" : "Pauses",
      weight: Math.max(1, 0.5 * lanes.length),
      format: percent,
      lines: lanes,
      hasLanes: true,
    },
    counted("Marks", "ecn_marks"),
    ...(seen.length ? seen : signals.slice(0, 1)),
    counted("Drops", "drops"),
  ];
}

/**
 * @param {Recording} recording
 * @param {Sample[]} samples
 * @returns {Row}
 */
function depthRow(recording, samples) {
  const peakOf = (/** @type {QueueSample} */ it) => recording.peaks.get(keyOf(it))?.[1] ?? -1;
  const known = new Map(samples.flatMap((it) => it.queues).map((it) => [keyOf(it), it]));
  const fullest = [...known.values()]
    .filter((it) => peakOf(it) >= 0)
    .sort((a, b) => peakOf(b) - peakOf(a));
  const ecn = fullest[0]?.ecn_bytes;
  const queues = fullest.slice(0, MOST_QUEUES).sort((a, b) => keyOf(a).localeCompare(keyOf(b)));
  const lines = queues.map(({ place: [node, port, priority], ...queue }) => ({
    name: `${recording.nameOf(node)} → ${queue.port}${recording.hasClasses ? ` ${queue.class}` : ""}`,
    measure: (/** @type {Sample} */ sample) =>
      sample.queues.find(
        ({ place }) => place[0] === node && place[1] === port && place[2] === priority,
      )?.depth_bytes ?? 0,
  }));
  /** @type {Row["rules"]} */
  const rules = ecn
    ? [
        ["ECN min", ecn[0]],
        ["ECN max", ecn[1]],
      ]
    : [];
  return { title: "Queue depth", weight: 2.6, format: bytes, lines, rules };
}

/**
 * Each flow, or with many the mean of those that come from one entry of the lab.
 * @param {Sample[]} samples
 * @returns {Line[]}
 */
function flowLines(samples) {
  const sample = samples.at(-1);
  const names = Object.keys(sample?.flows ?? {}).filter((name) =>
    samples.some((it) => it.flows[name]),
  );
  /** @type {Map<string, string[]>} */
  const groups = new Map();
  for (const name of names) {
    const group = names.length > MOST_FLOWS ? name.replace(/ \S+>\S+$/, "") : name;
    groups.set(group, [...(groups.get(group) ?? []), name]);
  }
  const lines = [...groups].map(([group, members]) => ({
    name: (members.length > 1 ? `${group}, mean of ${members.length}` : group).replace(
      /(\S)>(\S+)$/,
      "$1→$2",
    ),
    measure: (/** @type {Sample} */ it) =>
      members.reduce((sum, name) => sum + (it.flows[name] ?? 0), 0) / members.length,
  }));
  return largest(lines, samples, MOST_FLOWS);
}

/**
 * @param {Recording} recording
 * @param {Sample[]} samples
 * @returns {Line[]}
 */
function pauseLanes(recording, samples) {
  const lines = recording.setup.links.map((_, index) => ({
    name: recording.linkName(index),
    measure: (/** @type {Sample} */ it) => Math.min(1, it.links[index]?.paused_share ?? 0),
  }));
  return largest(
    lines.filter((line) => samples.some(line.measure)),
    samples,
    MOST_LANES,
  );
}

/**
 * The `most` lines with the greatest sums, in their own order.
 * @param {Line[]} lines
 * @param {Sample[]} samples
 * @param {number} most
 */
function largest(lines, samples, most) {
  if (lines.length <= most) return lines;
  const sums = lines.map((line) => ({
    line,
    sum: samples.reduce((sum, it) => sum + line.measure(it), 0),
  }));
  const kept = new Set(
    sums
      .sort((a, b) => b.sum - a.sum)
      .slice(0, most)
      .map((it) => it.line),
  );
  return lines.filter((line) => kept.has(line));
}
