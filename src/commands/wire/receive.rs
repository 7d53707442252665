//! `weir receive`

use std::process::ExitCode;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use serde::Serialize;
use weir_linux::host::{Listener, Netlink};
use weir_sim::tester::{PauseCounts, Report, Tally};

use super::{Outcome, signals};
use crate::arguments::Receive;
use crate::print;

/// The longest sleep, so that the end is seen.
const NAP: Duration = Duration::from_millis(20);

#[derive(Serialize)]
struct Received {
    received_frames: u64,
    lost_frames: u64,
    /// Those that reached the interface, and that this program was too slow for.
    missed_frames: u64,
    #[serde(flatten)]
    report: Report,
}

pub(super) fn run(arguments: &Receive) -> Outcome {
    let link = Netlink::open()?.link(&arguments.interface)?;
    let (mut listener, is_stopped) = (Listener::for_all(&link)?, signals::flag()?);
    print::note(format_args!("ready: counting the frames that arrive on {}", link.name));

    let (mut tally, start, mut last_data) = (Tally::new(link.mac), Instant::now(), None);
    let has_all = |tally: &Tally| arguments.count.is_some_and(|all| tally.received_frames() >= all);
    let is_past = |since: Instant, limit: Option<_>| {
        limit.is_some_and(|limit| since.elapsed() >= Duration::from(limit))
    };
    let mut read = 0u32;
    while !(has_all(&tally)
        || is_stopped.load(Ordering::Relaxed)
        || is_past(start, arguments.duration))
    {
        if let Some(frame) = listener.receive()? {
            read = read.wrapping_add(1);
            if tally.add(frame) {
                last_data = Some(Instant::now());
            }
        } else if last_data.is_some_and(|at| is_past(at, arguments.idle)) {
            break;
        } else {
            listener.wait(NAP);
        }
    }
    // What has arrived counts, and what a flood brings from now on does not.
    let (taken, missed_frames) = listener.take_counts()?;
    for _ in 0..taken.wrapping_sub(read) {
        if let Some(frame) = listener.receive()? {
            tally.add(frame);
        }
    }

    let is_complete = arguments.count.is_none() || has_all(&tally);
    let (received_frames, report) = (tally.received_frames(), tally.report());
    let lost_frames = report.flows.iter().map(|flow| flow.lost_frames).fold(0, u64::saturating_add);
    let received =
        Received { received_frames, lost_frames, missed_frames: missed_frames.into(), report };
    if arguments.json {
        print::json(&received);
    } else {
        print::line(describe(&received));
    }
    Ok(if is_complete { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn describe(Received { received_frames, lost_frames, missed_frames, report }: &Received) -> String {
    let rows = report.flows.iter().map(|flow| {
        [
            format!("{} ({})", flow.from, flow.from_mac),
            flow.to.to_string(),
            flow.queue_pair.to_string(),
            flow.dscp.to_string(),
            flow.received_frames.to_string(),
            flow.lost_frames.to_string(),
            flow.reordered_frames.to_string(),
            flow.duplicate_frames.to_string(),
            flow.marked_frames.to_string(),
            flow.sender_pauses.map_or("-".into(), |pauses| pauses.to_string()),
        ]
    });
    let headings = [
        "From",
        "To",
        ">QP",
        ">DSCP",
        ">Received",
        ">Lost",
        ">Reordered",
        ">Duplicate",
        ">Marked",
        ">Sender's XOFFs",
    ];
    let totals = format!(
        "RoCE data frames: {received_frames} received, {lost_frames} lost, {} damaged; other \
         frames: {}",
        report.damaged_frames, report.other_frames
    );
    let missed = (*missed_frames > 0).then(|| {
        format!(
            "warning: this program was too slow for {missed_frames} frames that did arrive, so \
             the network lost fewer than it shows"
        )
    });
    let lines = [totals].into_iter().chain(report.pauses.iter().map(describe_pauses)).chain(missed);
    print::paragraphs([print::table(headings, rows), Vec::from_iter(lines).join("\n")])
}

pub(super) fn describe_pauses(counts: &PauseCounts) -> String {
    let PauseCounts { priority, xoff_received, xon_received } = counts;
    format!("heard {xoff_received} XOFF and {xon_received} XON for priority {priority}")
}
