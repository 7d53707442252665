//! A running switch's settings and counters as tables, for its start and its end.

use weir_pipeline::counters::{ClassSnapshot, PortSnapshot, Snapshot};

use crate::print::switch::{drops, egress, ingress, rows};
use crate::print::{paragraphs, table};

/// What a switch is about to run with.
pub(super) fn ports<'a>(
    settings: &weir_pipeline::settings::Settings,
    interfaces: impl Iterator<Item = &'a str>,
    modes: &[String],
) -> String {
    let rows = settings.ports.iter().zip(interfaces).zip(modes).map(|((port, interface), mode)| {
        let classes = port.priorities.map(|priority| (priority, &port.classes[priority]));
        let lossless = classes.filter(|(_, class)| class.lossless);
        let lossless = lossless.map(|(priority, class)| {
            let (what, size) = if class.has_credit {
                ("credit", port.link.credits[priority])
            } else {
                ("headroom", class.headroom)
            };
            format!("{} (priority {priority}, {what} {size})", class.name)
        });
        let speed = if port.link.paced { port.link.speed.to_string() } else { "unlimited".into() };
        let line = port.link.line_speed;
        let speed = if port.link.speed < line { format!("{speed} of {line}") } else { speed };
        [
            port.name.clone(),
            interface.into(),
            speed,
            port.mtu.to_string(),
            mode.clone(),
            lossless.collect::<Vec<_>>().join(", "),
        ]
    });
    table(["Port", "Interface", ">Speed", ">MTU", "Mode", "Lossless"], rows)
}

/// What a switch did, for the end of its run.
pub(super) fn summary(snapshot: &Snapshot) -> String {
    let name = |port: &PortSnapshot| port.name.clone();
    let totals = snapshot.ports.iter().map(|port| {
        let counters = &port.counters;
        let [a, b, c, d, e, f] = [
            counters.rx_frames,
            counters.tx_frames,
            counters.pfc_frames_received,
            counters.pfc_frames_sent,
            counters.pause_frames_received,
            port.drops().total(),
        ]
        .map(|n| n.to_string());
        [name(port), a, b, c, d, e, f]
    });
    let queued = snapshot.buffer.held_frames
        + snapshot.classes().map(|class| class.egress.queued_frames).sum::<u64>();
    paragraphs([
        table(
            ["Port", ">Frames in", ">Frames out", ">PFC in", ">PFC out", ">802.3x in", ">Drops"],
            totals,
        ),
        ingress(rows(snapshot, name)),
        egress(rows(snapshot, name)),
        drops(drop_rows(snapshot, name)),
        format!("{} frames dropped, {queued} still queued", snapshot.drops().total()),
    ])
}

fn drop_rows(
    snapshot: &Snapshot,
    name: impl Fn(&PortSnapshot) -> String,
) -> impl Iterator<Item = [String; 5]> {
    snapshot.drop_entries().map(move |(port, class, reason, frames)| {
        let class = class.map_or("-".into(), ClassSnapshot::label);
        [name(port), class, frames.to_string(), reason.name().into(), reason.help().into()]
    })
}
