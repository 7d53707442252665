//! A lab's results as tables.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use weir_pipeline::units::{Bytes, Rate};
use weir_runner::Mode;
use weir_runner::results::{FlowResult, Results, SwitchFinding};

use super::switch::{self, Row, nanos};
use super::{paragraphs, table};

/// The rows of a table, unless all are asked for.
const MOST_ROWS: usize = 17;
/// The lines of a failed command's output.
const LAST_LINES: usize = 10;

/// How the lab's clock ran beside the wall's.
pub(crate) fn pace(results: &Results, wall_time: std::time::Duration) -> String {
    let ratio = wall_time.as_nanos() as f64 / results.duration_ns.max(1) as f64;
    let (lab, wall) = (nanos(results.duration_ns), nanos(wall_time.as_nanos() as u64));
    let pace = match results.mode {
        Mode::Wire if ratio >= 1.0 => {
            format!(": the lab's clock ran {ratio:.0} times slower than the wall's")
        }
        _ => String::new(),
    };
    format!("{lab} of lab time and {} frame-hops took {wall}{pace}", results.totals.frame_hops)
}

/// The notes on the run, and why it did not pass.
pub(crate) fn faults(results: &Results) -> impl Iterator<Item = String> {
    let failed = results.expectations.iter().filter(|verdict| !verdict.passed);
    let failed = failed.map(|verdict| {
        format!(
            "FAILED {}: expected {}, actual {}",
            verdict.expectation, verdict.expected, verdict.actual
        )
    });
    let interrupted = results.interrupted.then(|| "interrupted: these results are partial".into());
    let notes = results.notes.iter().map(|note| format!("note: {note}"));
    notes
        .chain(failed)
        .chain(results.errors.iter().map(|error| format!("error: {error}")))
        .chain(interrupted)
}

pub(crate) fn report(results: &Results, shows_all: bool) -> String {
    let tables = Tables { results, most: if shows_all { usize::MAX } else { MOST_ROWS } };
    let place = match results.mode {
        Mode::Virtual => "in virtual time",
        Mode::Wire => "on the wire",
        Mode::RealTime | Mode::Standing => "in real time",
    };
    let measured = if results.measure_from_ns > 0 {
        format!(", rates from {}", nanos(results.measure_from_ns))
    } else {
        String::new()
    };
    let verdicts = results.expectations.iter().map(|verdict| {
        [
            if verdict.passed { "ok" } else { "FAILED" }.into(),
            verdict.expectation.clone(),
            verdict.actual.clone(),
        ]
    });
    paragraphs([
        format!(
            "{}: {} {place}{measured}, seed {}",
            results.lab,
            nanos(results.duration_ns),
            results.seed
        ),
        jobs(results),
        reads(results),
        tables.flows(),
        tables.slowdown(),
        dcqcn(results),
        tables.commands(),
        tables.links(),
        tables.hosts(),
        tables.queues(
            |(_, class)| {
                (
                    class.usage.shared_peak_bytes + class.usage.reserved_peak_bytes,
                    class.pause.pausing_ns,
                )
            },
            switch::is_receiving,
            switch::ingress,
        ),
        tables.queues(
            |(_, class)| (class.egress.depth_peak_bytes, class.pause.paused_ns),
            switch::is_sending,
            switch::egress,
        ),
        tables.drops(),
        totals(results),
        tables.findings(),
        table(["", "Expected", "Actual"], verdicts),
        faults(results).collect::<Vec<_>>().join("\n"),
    ])
}

fn percent(share: f64) -> String {
    format!("{:.1}%", share * 100.0)
}

fn or_dash<T>(value: Option<T>, show: impl FnOnce(T) -> String) -> String {
    value.map_or("-".into(), show)
}

fn jobs(results: &Results) -> String {
    let rate = |bps| or_dash(bps, |bps| format!("{} ({}/s)", Rate(bps), Bytes(bps / 8)));
    let rows = results.jobs.iter().map(|job| {
        [
            job.name.clone(),
            if job.groups > 1 {
                format!("{} x {}", job.groups, job.ranks)
            } else {
                job.ranks.to_string()
            },
            job.time_ns.map_or("unfinished".into(), nanos),
            rate(job.algorithm_bandwidth_bps),
            rate(job.bus_bandwidth_bps),
            or_dash(job.waiting_share, percent),
        ]
    });
    table(["Job", ">Ranks", ">Time", ">Algorithm bandwidth", ">Bus bandwidth", ">Waiting"], rows)
}

fn reads(results: &Results) -> String {
    let rows = results.reads.iter().map(|reads| {
        let [p50, p99, p999, max] = [reads.p50_ns, reads.p99_ns, reads.p999_ns, reads.max_ns]
            .map(|latency| or_dash(latency, nanos));
        [
            reads.name.clone(),
            reads.reads.to_string(),
            reads.unfinished_reads.to_string(),
            p50,
            p99,
            p999,
            max,
        ]
    });
    table(["Reads", ">Answered", ">Unanswered", ">Latency p50", ">p99", ">p99.9", ">Longest"], rows)
}

fn dcqcn(results: &Results) -> String {
    let rows = results.dcqcn.iter().map(|dcqcn| {
        [
            dcqcn.hosts.clone(),
            format!("{:.4}", dcqcn.g),
            nanos(dcqcn.cnp_interval_ns),
            nanos(dcqcn.increase_period_ns),
            format!("{} / {}", Rate(dcqcn.additive_increase_bps), Rate(dcqcn.hyper_increase_bps)),
        ]
    });
    table(["DCQCN on", ">g", ">CNP interval", ">Increase period", ">Additive / hyper step"], rows)
}

fn totals(results: &Results) -> String {
    let totals = &results.totals;
    let mut traffic = vec![format!("goodput {}", Rate(totals.goodput_bps))];
    traffic.extend(
        totals.fairness.filter(|_| totals.flows > 1).map(|index| format!("fairness {index:.3}")),
    );
    traffic.push(format!("{} of {} flows unfinished", totals.unfinished_flows, totals.flows));
    traffic.extend(
        totals.missing_frames.map(|frames| format!("{frames} frames missing at the hosts")),
    );
    traffic.push(format!("{} sent again", totals.retransmitted_frames));
    traffic
        .extend((totals.corrupt_frames > 0).then(|| format!("{} CORRUPT", totals.corrupt_frames)));
    let mut fabric = format!("{} drops, ", totals.drops);
    for (headline, count) in totals.headlines.entries() {
        if headline.is_usual || count > 0 {
            fabric += &format!("{count} {}, ", headline.words);
        }
    }
    if totals.cells > 0 {
        fabric += &format!("{} cells, ", totals.cells);
    }
    fabric += &format!("peak shared buffer {}", Bytes(totals.buffer_peak_bytes));
    let queueing = BTreeSet::from_iter(results.switches.iter().map(|switch| switch.queueing));
    if !queueing.is_empty() {
        fabric += &format!(", queueing {}", Vec::from_iter(queueing).join(" and "));
    }
    if totals.flows == 0 { fabric } else { format!("{}\n{fabric}", traffic.join(", ")) }
}

struct Tables<'a> {
    results: &'a Results,
    most: usize,
}

impl<'a> Tables<'a> {
    /// The table that `draw` makes of the items that weigh most, in their own order.
    fn heaviest<T, K: Ord>(
        &self,
        items: impl Iterator<Item = T>,
        weight: impl Fn(&T) -> K,
        draw: impl FnOnce(std::vec::IntoIter<T>) -> String,
    ) -> String {
        let mut items: Vec<_> = items.enumerate().collect();
        let hidden = items.len().saturating_sub(self.most);
        items.sort_by_key(|(_, item)| Reverse(weight(item)));
        items.truncate(self.most);
        items.sort_by_key(|(place, _)| *place);
        let table = draw(items.into_iter().map(|(_, item)| item).collect::<Vec<_>>().into_iter());
        if hidden == 0 {
            table
        } else {
            format!("{table}\n({hidden} less notable rows; --all shows them)")
        }
    }

    fn flows(&self) -> String {
        let row = |flow: &FlowResult| {
            [
                format!("{} {}>{}", flow.name, flow.from, flow.to),
                Rate(flow.goodput_bps).to_string(),
                percent(flow.utilisation),
                Bytes(flow.delivered_bytes).to_string(),
                flow.completion_ns.map_or(
                    match (flow.failed, flow.size_bytes) {
                        (true, _) => "failed".into(),
                        (false, Some(_)) => "unfinished".into(),
                        (false, None) => "-".into(),
                    },
                    nanos,
                ),
                or_dash(flow.slowdown, |slowdown| format!("{slowdown:.2}")),
                flow.retransmitted_frames.to_string(),
                flow.cnps.to_string(),
            ]
        };
        let headings = [
            "Flow",
            ">Goodput",
            ">Of the link",
            ">Delivered",
            ">Completed in",
            ">Slowdown",
            ">Sent again",
            ">CNPs",
        ];
        let weight = |flow: &&FlowResult| {
            (!flow.finished, flow.slowdown.map(f64::to_bits), Reverse(flow.goodput_bps))
        };
        self.heaviest(self.results.flows.iter(), weight, |flows| table(headings, flows.map(row)))
    }

    fn slowdown(&self) -> String {
        let bins =
            self.results.slowdown.iter().filter(|_| self.results.flows.len() > MOST_ROWS).map(
                |bin| {
                    let [p50, p95, p99] = [bin.p50, bin.p95, bin.p99]
                        .map(|slowdown| or_dash(slowdown, |slowdown| format!("{slowdown:.2}")));
                    [
                        bin.name.clone(),
                        bin.flows.to_string(),
                        bin.unfinished_flows.to_string(),
                        p50,
                        p95,
                        p99,
                    ]
                },
            );
        table(["Size", ">Flows", ">Unfinished", ">Slowdown p50", ">p95", ">p99"], bins)
    }

    fn commands(&self) -> String {
        let commands = &self.results.commands;
        let rows = commands.iter().map(|command| {
            [
                command.name.clone(),
                command.host.clone(),
                command.outcome.exit_status.map_or("stopped".into(), |status| status.to_string()),
            ]
        });
        let shown = commands.iter().filter(|command| {
            self.most == usize::MAX || command.outcome.exit_status.is_some_and(|status| status != 0)
        });
        let outputs =
            shown.filter(|command| !command.outcome.output.trim().is_empty()).map(|command| {
                let lines: Vec<_> = command
                    .outcome
                    .output
                    .lines()
                    .map(|line| format!("  | {}", line.replace(char::is_control, " ")))
                    .collect();
                let first = if self.most == usize::MAX {
                    0
                } else {
                    lines.len().saturating_sub(LAST_LINES)
                };
                format!(
                    "{} on {} printed:\n{}",
                    command.name,
                    command.host,
                    lines[first..].join("\n")
                )
            });
        paragraphs([table(["Command", "Host", ">Exit status"], rows)].into_iter().chain(outputs))
    }

    fn links(&self) -> String {
        let used =
            self.results.links.iter().filter(|link| {
                link.utilisation >= 0.02 || link.frames > 0 && self.most == usize::MAX
            });
        self.heaviest(
            used,
            |link| link.utilisation.to_bits(),
            |links| {
                let rows = links.map(|link| {
                    [
                        link.name.clone(),
                        Rate(link.speed_bps).to_string(),
                        percent(link.utilisation),
                        link.frames.to_string(),
                    ]
                });
                table(["Link", ">Speed", ">Utilisation", ">Frames"], rows)
            },
        )
    }

    /// Only the hosts that the switches' tables do not account for.
    fn hosts(&self) -> String {
        let notable =
            self.results.hosts.iter().filter(|host| host.xoff_sent + host.nic_overflow > 0);
        self.heaviest(
            notable,
            |host| host.xoff_sent + host.nic_overflow,
            |hosts| {
                let rows = hosts.map(|host| {
                    [
                        host.name.clone(),
                        host.xoff_sent.to_string(),
                        nanos(host.paused_ns),
                        host.nic_overflow.to_string(),
                    ]
                });
                table(["Host", ">XOFF sent", ">Paused", ">NIC overflow"], rows)
            },
        )
    }

    /// `weight` gives a queue's peak and its time paused.
    fn queues(
        &self,
        weight: fn(&Row) -> (u64, u64),
        is_used: fn(&Row) -> bool,
        draw: fn(std::vec::IntoIter<Row<'a>>) -> String,
    ) -> String {
        let rows = self.results.switches.iter().flat_map(|node| {
            switch::rows(&node.counters, |port| format!("{}:{}", node.name, port.name))
        });
        // A queue that only ever held an ACK or two says nothing.
        let is_notable =
            |row: &Row| weight(row) > (512, 0) || weight(row).1 > 0 || self.most == usize::MAX;
        self.heaviest(rows.filter(|row| is_used(row) && is_notable(row)), weight, draw)
    }

    fn findings(&self) -> String {
        let (all, mut seen) = (&self.results.findings, std::collections::HashSet::new());
        let shown =
            all.iter().filter(|found| self.most == usize::MAX || seen.insert(found.finding.kind));
        let texts = shown.map(|SwitchFinding { switch, finding }| {
            let others = all.iter().filter(|other| other.finding.kind == finding.kind).count() - 1;
            let also = if others == 0 || self.most == usize::MAX {
                String::new()
            } else {
                format!(" (and {others} more like it)")
            };
            super::finding(
                &format!("{switch}:{}", finding.port),
                finding.class.as_deref(),
                &(finding.message.clone() + &also),
                &finding.fix,
            )
        });
        // With several switches, one that was never congested is no news.
        let notes = self.results.switches.iter().filter(|_| self.results.switches.len() == 1);
        paragraphs(texts.chain(notes.map(|switch| switch.notes.join("\n"))))
    }

    fn drops(&self) -> String {
        self.heaviest(
            self.results.drops.iter(),
            |entry| entry.frames,
            |entries| {
                switch::drops(entries.map(|entry| {
                    [
                        entry.at.clone(),
                        entry.class.clone().unwrap_or_else(|| "-".into()),
                        entry.frames.to_string(),
                        entry.reason.name().into(),
                        entry.cause.into(),
                    ]
                }))
            },
        )
    }
}
