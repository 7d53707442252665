// Each link's load over a run, the busiest first, so that a bottleneck stands out.

import { html, table } from "#dom";

/**
 * @param {import("#recording").Recording} recording
 * @param {{ name: string, figures?: Figures }[]} runs The first that has figures gives the order
 */
export function loadsTable(recording, runs) {
  const known = runs.filter((run) => run.figures);
  const loads = known.map((run) => new Map(run.figures?.loads));
  const bar = (/** @type {number} */ load) =>
    html("span", { class: "bar", style: `--load:${load}` }, `${(load * 100).toFixed(1)}%`);
  const links = new Set(loads.flatMap((all) => [...all.keys()]));
  const rows = [...links].map((link) => [
    recording.linkName(link),
    ...loads.map((all) => bar(all.get(link) ?? 0)),
  ]);
  return table(["Link", ...known.map((run) => run.name)], rows);
}
