//! A lab's results as tables.

use std::cmp::Reverse;

use weir_pipeline::units::{Bytes, Rate};
use weir_runner::Mode;
use weir_runner::results::{FlowResult, Results, SwitchFinding};

use super::switch::{
    Row, nanos, {self},
};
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
    let failed = failed.map(|it| {
        format!("FAILED {}: expected {}, actual {}", it.expectation, it.expected, it.actual)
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
    let verdicts = results.expectations.iter().map(|it| {
        [if it.passed { "ok" } else { "FAILED" }.into(), it.expectation.clone(), it.actual.clone()]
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
            |(_, it)| {
                (it.usage.shared_peak_bytes + it.usage.reserved_peak_bytes, it.pause.pausing_ns)
            },
            switch::is_receiving,
            switch::ingress,
        ),
        tables.queues(
            |(_, it)| (it.egress.depth_peak_bytes, it.pause.paused_ns),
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
    let rate = |bps| or_dash(bps, |it| format!("{} ({}/s)", Rate(it), Bytes(it / 8)));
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
    let rows = results.reads.iter().map(|it| {
        let [p50, p99, p999, max] =
            [it.p50_ns, it.p99_ns, it.p999_ns, it.max_ns].map(|it| or_dash(it, nanos));
        [
            it.name.clone(),
            it.reads.to_string(),
            it.unfinished_reads.to_string(),
            p50,
            p99,
            p999,
            max,
        ]
    });
    table(["Reads", ">Answered", ">Unanswered", ">Latency p50", ">p99", ">p99.9", ">Longest"], rows)
}

fn dcqcn(results: &Results) -> String {
    let rows = results.dcqcn.iter().map(|it| {
        [
            it.hosts.clone(),
            format!("{:.4}", it.g),
            nanos(it.cnp_interval_ns),
            nanos(it.increase_period_ns),
            format!("{} / {}", Rate(it.additive_increase_bps), Rate(it.hyper_increase_bps)),
        ]
    });
    table(["DCQCN on", ">g", ">CNP interval", ">Increase period", ">Additive / hyper step"], rows)
}

fn totals(results: &Results) -> String {
    let it = &results.totals;
    let mut traffic = vec![format!("goodput {}", Rate(it.goodput_bps))];
    traffic
        .extend(it.fairness.filter(|_| it.flows > 1).map(|index| format!("fairness {index:.3}")));
    traffic.push(format!("{} of {} flows unfinished", it.unfinished_flows, it.flows));
    traffic.extend(it.missing_frames.map(|frames| format!("{frames} frames missing at the hosts")));
    traffic.push(format!("{} sent again", it.retransmitted_frames));
    traffic.extend((it.corrupt_frames > 0).then(|| format!("{} CORRUPT", it.corrupt_frames)));
    let mut fabric = format!("{} drops, ", it.drops);
    for (headline, count) in it.headlines.entries() {
        if headline.is_usual || count > 0 {
            fabric += &format!("{count} {}, ", headline.words);
        }
    }
    if it.cells > 0 {
        fabric += &format!("{} cells, ", it.cells);
    }
    fabric += &format!("peak shared buffer {}", Bytes(it.buffer_peak_bytes));
    if it.flows == 0 { fabric } else { format!("{}\n{fabric}", traffic.join(", ")) }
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
                or_dash(flow.slowdown, |it| format!("{it:.2}")),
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
                    let [p50, p95, p99] =
                        [bin.p50, bin.p95, bin.p99].map(|it| or_dash(it, |it| format!("{it:.2}")));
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
        let rows = commands.iter().map(|it| {
            [
                it.name.clone(),
                it.host.clone(),
                it.outcome.exit_status.map_or("stopped".into(), |it| it.to_string()),
            ]
        });
        let shown = commands.iter().filter(|it| {
            self.most == usize::MAX || it.outcome.exit_status.is_some_and(|status| status != 0)
        });
        let outputs = shown.filter(|it| !it.outcome.output.trim().is_empty()).map(|it| {
            let lines: Vec<_> = it
                .outcome
                .output
                .lines()
                .map(|line| format!("  | {}", line.replace(char::is_control, " ")))
                .collect();
            let first =
                if self.most == usize::MAX { 0 } else { lines.len().saturating_sub(LAST_LINES) };
            format!("{} on {} printed:\n{}", it.name, it.host, lines[first..].join("\n"))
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
                let rows = links.map(|it| {
                    [
                        it.name.clone(),
                        Rate(it.speed_bps).to_string(),
                        percent(it.utilisation),
                        it.frames.to_string(),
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
                let rows = hosts.map(|it| {
                    [
                        it.name.clone(),
                        it.xoff_sent.to_string(),
                        nanos(it.paused_ns),
                        it.nic_overflow.to_string(),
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
        let rows =
            self.results.switches.iter().flat_map(|it| {
                switch::rows(&it.counters, |port| format!("{}:{}", it.name, port.name))
            });
        // A queue that only ever held an ACK or two says nothing.
        let is_notable =
            |row: &Row| weight(row) > (512, 0) || weight(row).1 > 0 || self.most == usize::MAX;
        self.heaviest(rows.filter(|row| is_used(row) && is_notable(row)), weight, draw)
    }

    fn findings(&self) -> String {
        let (all, mut seen) = (&self.results.findings, std::collections::HashSet::new());
        let shown = all.iter().filter(|it| self.most == usize::MAX || seen.insert(it.finding.kind));
        let texts = shown.map(|SwitchFinding { switch, finding: it }| {
            let others = all.iter().filter(|other| other.finding.kind == it.kind).count() - 1;
            let also = if others == 0 || self.most == usize::MAX {
                String::new()
            } else {
                format!(" (and {others} more like it)")
            };
            super::finding(
                &format!("{switch}:{}", it.port),
                it.class.as_deref(),
                &(it.message.clone() + &also),
                &it.fix,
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
                switch::drops(entries.map(|it| {
                    [
                        it.at.clone(),
                        or_dash(it.class.clone(), |it| it),
                        it.frames.to_string(),
                        it.reason.name().into(),
                        it.cause.into(),
                    ]
                }))
            },
        )
    }
}
