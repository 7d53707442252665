// The report of a run that has ended.

import { adviceItem, findingItems } from "#advice";
import { Counters, periodOf } from "#counters";
import { button, download, fill, html, panel, part, set, table, write } from "#dom";
import { count, percent, rate, time } from "#format";
import { outcome } from "#goal";
import { loadsTable } from "#loads";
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
function summary({ version, description, results }) {
  const verdict = results.interrupted ? "✕ Interrupted" : results.passed ? "✓ Passed" : "✕ Failed";
  const rows = results.checks.map((check) => [
    check.passed ? "✓ met" : "✕ not met",
    html("span", { title: check.expectation }, check.goal),
    ...outcome(check),
  ]);
  const about = `${time(results.duration_ns)} ${MODES[results.mode]}, with seed ${results.seed}, by Weir ${version}.`;
  return panel(
    verdict,
    { id: "summary", class: results.passed ? "met" : "unmet" },
    ...[description, about, ...results.remarks].map((text) => text && html("p", {}, text)),
    rows.length > 0 && table(["Verdict", "Result", "Found", "Expected"], rows),
  );
}

/** @type {(value: number | null, format: (value: number) => string) => string} */
const orDash = (value, format) => (value === null ? "–" : format(value));

/**
 * @param {RunReport} report
 * @param {Recording} recording
 */
function details({ setup, switch_yaml, findings, results }, recording) {
  const { jobs, reads, flows, drops, flow_count, finding_count, figures } = results;
  const advice = [
    ...findingItems(findings),
    ...setup.warnings.map((warning) => adviceItem("Warning", warning)),
  ];
  const flowRows = flows.map((flow) => [
    flow.name,
    flow.from,
    flow.to,
    rate(flow.goodput_bps),
    orDash(flow.completion_ns, time),
    count(flow.retransmitted_frames),
    count(flow.cnps),
  ]);
  const jobRows = jobs.map((job) => [
    job.name,
    orDash(job.time_ns, time),
    orDash(job.bus_bandwidth_bps, rate),
    orDash(job.waiting_share, percent),
  ]);
  const readRows = reads.map((reader) => [
    reader.name,
    count(reader.reads),
    ...[reader.p50_ns, reader.p99_ns, reader.max_ns].map((ns) => orDash(ns, time)),
  ]);
  const dropRows = drops.map((drop) => [
    drop.at,
    drop.class ?? "",
    count(drop.frames),
    drop.reason,
    drop.cause.replaceAll("`", ""),
  ]);
  return [
    panel(
      "Findings and warnings",
      { id: "advice" },
      advice.length ? html("ul", { class: "advice" }, ...advice) : html("p", {}, "None."),
      rest(findings.length, finding_count),
    ),
    jobs.length > 0 &&
      panel(
        "Jobs",
        { id: "jobs", tabindex: 0 },
        table(["Job", "Time", "Bus bandwidth", "Waiting"], jobRows),
      ),
    reads.length > 0 &&
      panel(
        "Reads",
        { id: "reads", tabindex: 0 },
        table(["Reads", "Answered", "p50", "p99", "Longest"], readRows),
      ),
    drops.length > 0 &&
      panel(
        "Drops",
        { id: "drops", tabindex: 0 },
        table(["At", "Class", "Frames", "Reason", "Cause"], dropRows),
      ),
    flows.length > 0 &&
      panel(
        "Flows",
        { id: "flows", tabindex: 0 },
        table(["Flow", "From", "To", "Goodput", "Completion", "Sent again", "CNPs"], flowRows),
        rest(flows.length, flow_count),
      ),
    figures.loads.length > 0 &&
      panel(
        "Links",
        { id: "links", tabindex: 0 },
        loadsTable(recording, [{ name: "Utilisation", figures }]),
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

/**
 * @param {string} packed
 * @returns {Promise<Sample[]>}
 */
function unpack(packed) {
  const file = new Blob([Uint8Array.from(atob(packed), (character) => character.charCodeAt(0))]);
  return new Response(file.stream().pipeThrough(new DecompressionStream("gzip"))).json();
}

/** @param {RunReport} report */
export async function showReport(report) {
  const [{ setup, results }, samples] = [report, await unpack(report.samples)];
  const [recording, picture, counters] = [
    new Recording(setup),
    new Picture(new AbortController().signal),
    new Counters(),
  ];
  recording.add(samples);
  const { figures } = results;
  /** @type {import("#counters").Run[]} */
  const runs = [{ kind: "whole", name: "Whole run", period: periodOf(figures), figures }];
  counters.show(runs);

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
    const scene = { recording, cursor, runs, measureFrom: figures.measure_from_ns };
    picture.show({ ...scene, range: [0, Math.max(1, recording.now)] }, true);
  };
  // It opens at the worst moment.
  const depths = samples.map(deepest);
  scrubber.valueAsNumber = depths.indexOf(Math.max(...depths));
  scrubber.addEventListener("input", show);

  write(part("title"), (document.title = `Report: ${setup.title}`));
  fill(part("transport"), html("span", {}, "Replay"), scrubber, clock);
  fill(
    part("tools"),
    button("YAML", () => download(`${setup.title}.yaml`, setup.yaml)),
    themeButton(),
  );
  const parts = [summary(report), counters.element, picture.element, ...details(report, recording)];
  fill(part("main"), ...parts).className = "report";
  show();
}
