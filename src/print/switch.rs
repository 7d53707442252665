//! A switch's counters as tables.

use weir_pipeline::counters::{ClassSnapshot, PortSnapshot, Snapshot};
use weir_pipeline::units::{Bytes, Duration};

use super::table;

/// One class on one port, with the name to show for the port.
pub(crate) type Row<'a> = (String, &'a ClassSnapshot);

pub(crate) fn rows(
    snapshot: &Snapshot,
    name: impl Fn(&PortSnapshot) -> String,
) -> impl Iterator<Item = Row<'_>> {
    snapshot.ports.iter().flat_map(move |port| std::iter::repeat(name(port)).zip(&port.classes))
}

pub(crate) fn nanos(nanos: u64) -> String {
    Duration::from_nanos(nanos).to_string()
}

pub(crate) fn is_receiving((_, class): &Row) -> bool {
    class.ingress.rx_frames > 0
}

pub(crate) fn is_sending((_, class): &Row) -> bool {
    class.egress.depth_peak_bytes + class.pause.xoff_received > 0
}

/// Peak buffer use beside each threshold, for the classes that received something.
pub(crate) fn ingress<'a>(rows: impl Iterator<Item = Row<'a>>) -> String {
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
pub(crate) fn egress<'a>(rows: impl Iterator<Item = Row<'a>>) -> String {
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

pub(crate) fn drops(rows: impl Iterator<Item = [String; 5]>) -> String {
    table(["Dropped at", "Class", ">Frames", "Reason", "Cause"], rows)
}
