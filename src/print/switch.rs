//! A switch's counters as tables.

use weir_pipeline::counters::{ClassSnapshot, PortSnapshot, Snapshot};
use weir_pipeline::units::{Bytes, Duration};

use super::table;

/// One class on one port, with the name to show for the port.
pub(super) type Row<'a> = (String, &'a ClassSnapshot);

/// What a switch is about to run with.
#[cfg(feature = "wire")]
pub(crate) fn ports<'a>(
    settings: &weir_pipeline::settings::Settings,
    interfaces: impl Iterator<Item = &'a str>,
    modes: &[String],
) -> String {
    let rows = settings.ports.iter().zip(interfaces).zip(modes).map(|((port, interface), mode)| {
        let classes = port.priorities.map(|priority| (priority, &port.classes[priority]));
        let lossless = classes.filter(|(_, class)| class.lossless);
        let lossless = lossless.map(|(priority, it)| {
            let (what, size) = if it.has_credit {
                ("credit", port.link.credits[priority])
            } else {
                ("headroom", it.headroom)
            };
            format!("{} (priority {priority}, {what} {size})", it.name)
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
#[cfg(feature = "wire")]
pub(crate) fn summary(snapshot: &Snapshot) -> String {
    let name = |port: &PortSnapshot| port.name.clone();
    let totals = snapshot.ports.iter().map(|port| {
        let it = &port.counters;
        let [a, b, c, d, e, f] = [
            it.rx_frames,
            it.tx_frames,
            it.pfc_frames_received,
            it.pfc_frames_sent,
            it.pause_frames_received,
            port.drops().total(),
        ]
        .map(|n| n.to_string());
        [name(port), a, b, c, d, e, f]
    });
    let queued = snapshot.buffer.held_frames
        + snapshot.classes().map(|it| it.egress.queued_frames).sum::<u64>();
    super::paragraphs([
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

pub(super) fn rows(
    snapshot: &Snapshot,
    name: impl Fn(&PortSnapshot) -> String,
) -> impl Iterator<Item = Row<'_>> {
    snapshot.ports.iter().flat_map(move |port| std::iter::repeat(name(port)).zip(&port.classes))
}

pub(super) fn nanos(nanos: u64) -> String {
    Duration::from_nanos(nanos).to_string()
}

pub(super) fn is_receiving((_, class): &Row) -> bool {
    class.ingress.rx_frames > 0
}

pub(super) fn is_sending((_, class): &Row) -> bool {
    class.egress.depth_peak_bytes + class.pause.xoff_received > 0
}

/// Peak buffer use beside each threshold, for the classes that received something.
pub(super) fn ingress<'a>(rows: impl Iterator<Item = Row<'a>>) -> String {
    let beside = |peak, size| {
        if size == 0 && peak == 0 {
            "-".into()
        } else {
            format!("{} / {}", Bytes(peak), Bytes(size))
        }
    };
    let rows = rows.filter(is_receiving).map(|(port, class)| {
        let usage = &class.usage;
        [
            port,
            class.label(),
            class.ingress.rx_frames.to_string(),
            beside(usage.reserved_peak_bytes, usage.reserved_bytes),
            beside(usage.shared_peak_bytes, usage.limit_at_peak_bytes),
            beside(usage.headroom_peak_bytes, usage.headroom_bytes),
            class.pause.xoff_sent.to_string(),
            nanos(class.pause.pausing_ns),
        ]
    });
    table(
        [
            "Ingress",
            "Class",
            ">Frames",
            ">Reserved peak",
            ">Shared peak / limit",
            ">Headroom peak",
            ">XOFF",
            ">Pausing",
        ],
        rows,
    )
}

/// The queues that held or were paused, with their peaks beside the ECN thresholds.
pub(super) fn egress<'a>(rows: impl Iterator<Item = Row<'a>>) -> String {
    let rows = rows.filter(is_sending).map(|(port, class)| {
        let (min, max) = (Bytes(class.egress.ecn_min_bytes), Bytes(class.egress.ecn_max_bytes));
        [
            port,
            class.label(),
            class.egress.tx_frames.to_string(),
            Bytes(class.egress.depth_peak_bytes).to_string(),
            if class.ecn { format!("{min} / {max}") } else { "off".into() },
            class.egress.ecn_marks.to_string(),
            nanos(class.delay.delay_p99_ns),
            nanos(class.pause.paused_ns),
        ]
    });
    table(
        [
            "Egress",
            "Class",
            ">Frames",
            ">Peak depth",
            ">ECN min / max",
            ">Marked",
            ">Delay p99",
            ">Paused",
        ],
        rows,
    )
}

#[cfg(feature = "wire")]
fn drop_rows(
    snapshot: &Snapshot,
    name: impl Fn(&PortSnapshot) -> String,
) -> impl Iterator<Item = [String; 5]> {
    snapshot.drop_entries().map(move |(port, class, reason, frames)| {
        let class = class.map_or("-".into(), ClassSnapshot::label);
        [name(port), class, frames.to_string(), reason.name().into(), reason.help().into()]
    })
}

pub(super) fn drops(rows: impl Iterator<Item = [String; 5]>) -> String {
    table(["Dropped at", "Class", ">Frames", "Reason", "Cause"], rows)
}
