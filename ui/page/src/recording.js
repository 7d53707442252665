// The recent past of a run, in bounded memory.

/** Over a minute of a lab's play. */
const MOST_SAMPLES = 2000;
/** In real time, a longer sample is a time in which nobody watched. */
const LONGEST_SAMPLE_NS = 3e9;

/** @param {QueueSample} queue */
export const keyOf = ({ place: [node, port, priority] }) => (node * 1024 + port) * 8 + priority;

/** @param {Sample} sample */
export const isUnwatched = (sample) => sample.length_ns > LONGEST_SAMPLE_NS;

/** @param {QueueSample} queue */
export const heldBy = (queue) => queue.held_bytes[0] + queue.held_bytes[1] + queue.held_bytes[2];

/** @param {Sample} sample */
export const totalRate = (sample) =>
  Object.values(sample.flows).reduce((sum, rate) => sum + rate, 0);

/** @param {Sample} sample */
export const deepest = (sample) => Math.max(0, ...sample.queues.map((queue) => queue.depth_bytes));

/**
 * The mean of `measure` over time.
 * @param {Sample[]} samples
 * @param {(sample: Sample) => number} measure
 */
export function mean(samples, measure) {
  const length = samples.reduce((sum, sample) => sum + sample.length_ns, 0);
  return (
    samples.reduce((sum, sample) => sum + measure(sample) * sample.length_ns, 0) / (length || 1)
  );
}

export class Recording {
  /** @type {Cursor} */
  cursor = { run: 0, revision: 0, samples: 0 };
  /** @type {Sample[]} */
  samples = [];
  /**
   * The most that each queue has held on its way in and out, or -1 if that way was never busy.
   * @type {Map<number, [number, number]>}
   */
  peaks = new Map();
  /**
   * The most that each flow has carried, once it has carried anything.
   * @type {Map<string, number>}
   */
  flows = new Map();
  /** The word for a stalled link, which depends on the fabric. */
  stall = "paused";

  /** @param {Setup} setup */
  constructor(setup) {
    this.setup = setup;
  }

  /** @param {Sample[]} samples */
  add(samples) {
    for (const queue of samples.flatMap((sample) => sample.queues)) {
      const [wayIn, wayOut] = this.peaks.get(keyOf(queue)) ?? [-1, -1];
      this.peaks.set(keyOf(queue), [
        queue.is_busy[0] ? Math.max(wayIn, heldBy(queue)) : wayIn,
        queue.is_busy[1] ? Math.max(wayOut, queue.depth_bytes) : wayOut,
      ]);
    }
    for (const [name, rate] of samples.flatMap((sample) => Object.entries(sample.flows))) {
      if (rate > 0) this.flows.set(name, Math.max(rate, this.flows.get(name) ?? 0));
    }
    const queues = samples.at(-1)?.queues ?? [];
    if (queues.length) {
      const words = [
        queues.some((queue) => queue.credit_bytes) && "no credit",
        queues.some((queue) => queue.xon_bytes !== null) && "paused",
      ];
      this.stall = words.filter(Boolean).join(" or ") || "paused";
    }
    this.samples.push(...samples);
  }

  /**
   * `earlier` with what is new, or a new recording if the run is another.
   * @param {Recording | undefined} earlier
   * @param {View} view
   */
  static after(earlier, view) {
    const isSameRun = earlier?.cursor.run === view.cursor.run;
    const setup = /** @type {Setup} */ (view.setup ?? earlier?.setup);
    const recording = isSameRun ? earlier : new Recording(setup);
    // Links are numbered afresh when a port comes or goes.
    if (setup.links.length !== recording.setup.links.length) recording.samples = [];
    recording.setup = setup;
    recording.cursor = view.cursor;
    recording.add(view.samples);
    recording.samples.splice(0, recording.samples.length - MOST_SAMPLES);
    return recording;
  }

  get now() {
    return this.samples.at(-1)?.at_ns ?? 0;
  }

  /** The start of the oldest sample that it has. */
  get start() {
    const [first] = this.samples;
    return first ? first.at_ns - first.length_ns : 0;
  }

  /** @param {number} node */
  nameOf(node) {
    return this.setup.nodes[node]?.name ?? "";
  }

  /** @param {number} index */
  linkName(index) {
    const link = this.setup.links[index];
    return link ? `${this.nameOf(link.from)} → ${this.nameOf(link.to)}` : "";
  }

  /** Whether more than one class has been busy, so that a queue's class is worth naming. */
  get hasClasses() {
    const busy = [...this.peaks].filter(([, peaks]) => Math.max(...peaks) >= 0);
    return new Set(busy.map(([key]) => key % 8)).size > 1;
  }
}
