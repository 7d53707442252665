// The report of a run that has ended.

import { adviceItem } from "#advice";
import { Counters, figuresOf } from "#counters";
import { button, download, fill, html, panel, part, set, table, write } from "#dom";
import { count, percent, rate, time } from "#format";
import { Picture } from "#picture";
import { Recording, deepest } from "#recording";
import { themeButton } from "#theme";

/** @type {Record<string, string>} */
const MODES = {
  virtual: "in virtual time",
  wire: "on real frames, by the lab's own clock",
  real_time: "on real frames, in real time",
};

/**
 * @param {number} shown
 * @param {number} all
 */
const rest = (shown, all) =>
  all > shown &&
  html("p", { class: "empty" }, `The first ${shown} of ${count(all)}; --json has them all.`);

/** @param {RunReport} report */
function summary({ version, results }) {
  const verdict = results.interrupted ? "✕ Interrupted" : results.passed ? "✓ Passed" : "✕ Failed";
  const rows = results.expectations.map((it) => [
    it.passed ? "✓ met" : "✕ not met",
    it.expectation,
    it.actual,
  ]);
  const about = `${time(results.duration_ns)} ${MODES[results.mode]}, with seed ${results.seed}, by Weir ${version}.`;
  return panel(
    verdict,
    { id: "summary", class: results.passed ? "met" : "unmet" },
    ...[about, ...results.remarks].map((it) => html("p", {}, it)),
    rows.length > 0 && table(["", "Expected", "Found"], rows),
  );
}

/** @type {(value: number | null, format: (value: number) => string) => string} */
const orDash = (value, format) => (value === null ? "–" : format(value));

/** @param {RunReport} report */
function details({ setup, switch_yaml, findings, results: { jobs, reads, flows, drops, totals } }) {
  const advice = [
    ...findings.map((it) => adviceItem("Finding", it)),
    ...setup.warnings.map((it) => adviceItem("Warning", it)),
  ];
  const flowRows = flows.map((it) => [
    it.name,
    it.from,
    it.to,
    rate(it.goodput_bps),
    orDash(it.completion_ns, time),
    count(it.retransmitted_frames),
    count(it.cnps),
  ]);
  const jobRows = jobs.map((it) => [
    it.name,
    orDash(it.time_ns, time),
    orDash(it.bus_bandwidth_bps, rate),
    orDash(it.waiting_share, percent),
  ]);
  const readRows = reads.map((it) => [
    it.name,
    count(it.reads),
    ...[it.p50_ns, it.p99_ns, it.max_ns].map((ns) => orDash(ns, time)),
  ]);
  const dropRows = drops.map((it) => [
    it.at,
    it.class ?? "",
    count(it.frames),
    it.reason,
    it.cause.replaceAll("`", ""),
  ]);
  return [
    panel(
      "Findings and warnings",
      { id: "advice" },
      advice.length ? html("ul", { class: "advice" }, ...advice) : html("p", {}, "None."),
      rest(findings.length, totals.findings),
    ),
    jobs.length > 0 &&
      panel("Jobs", {}, table(["Job", "Time", "Bus bandwidth", "Waiting"], jobRows)),
    reads.length > 0 &&
      panel("Reads", {}, table(["Reads", "Answered", "p50", "p99", "Longest"], readRows)),
    drops.length > 0 &&
      panel("Drops", {}, table(["At", "Class", "Frames", "Reason", "Cause"], dropRows)),
    flows.length > 0 &&
      panel(
        "Flows",
        {},
        table(["Flow", "From", "To", "Goodput", "Completion", "Sent again", "CNPs"], flowRows),
        rest(flows.length, totals.flows),
      ),
    panel(
      "Settings",
      { id: "settings" },
      html(
        "figure",
        {},
        html("figcaption", {}, "The lab as it ran, with its overrides"),
        html("pre", {}, setup.yaml),
      ),
      html(
        "figure",
        {},
        html("figcaption", {}, "Its switches, with the profile written out"),
        html("pre", {}, switch_yaml),
      ),
    ),
  ];
}

/** @param {RunReport} report */
export function showReport(report) {
  const { setup, samples, results } = report;
  const [recording, picture, counters] = [
    new Recording(setup),
    new Picture(new AbortController().signal),
    new Counters(),
  ];
  recording.add(samples);
  const figures = {
    ...figuresOf(samples, results.totals),
    depth: Math.max(0, ...samples.map(deepest)),
  };
  counters.show(figures, "Over the whole run");

  const clock = html("span", { class: "clock" });
  const scrubber = html("input", {
    type: "range",
    min: 0,
    max: samples.length - 1,
    "aria-label": "The moment that the network and the queues show",
  });
  const show = () => {
    const cursor = samples[scrubber.valueAsNumber]?.at_ns ?? 0;
    write(clock, time(cursor));
    set(scrubber, { "aria-valuetext": time(cursor) });
    picture.show({ recording, range: [0, Math.max(1, recording.now)], cursor }, true);
  };
  // It opens at the worst moment.
  scrubber.valueAsNumber = samples.findIndex((it) => deepest(it) === figures.depth);
  scrubber.addEventListener("input", show);

  write(part("title"), (document.title = `Report: ${setup.title}`));
  fill(part("transport"), html("span", {}, "Replay"), scrubber, clock);
  fill(
    part("tools"),
    button("YAML", () => download(`${setup.title}.yaml`, setup.yaml)),
    themeButton(),
  );
  const stage = html("div", { id: "stage" }, ...picture.elements, counters.element);
  fill(part("main"), summary(report), stage, ...details(report)).className = "report";
  show();
}
