//! Reads a switch's counters, and says in plain words what is happening.

mod class;
mod port;

use serde::Serialize;
use weir_pipeline::counters::{ClassSnapshot, PortSnapshot, Snapshot};
use weir_pipeline::settings::Settings;
use weir_pipeline::units::Bytes;

/// Something that is wrong, or that an operator would not expect.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Finding {
    /// Stays the same from one release to the next.
    pub kind: &'static str,
    pub port: String,
    pub class: Option<String>,
    pub message: String,
    pub fix: String,
}

/// A finding before it is given its place.
struct Sign(&'static str, String, String);

/// `snapshot` must be of a switch with these settings.
pub fn find(settings: &Settings, snapshot: &Snapshot) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (port, counted) in settings.ports.iter().zip(&snapshot.ports) {
        let of_port = port::signs(port, counted)
            .into_iter()
            .filter(|_| !port.is_removed)
            .map(|sign| (None, sign));
        let of_classes = counted.classes.iter().flat_map(|class| {
            let signs = if port.is_removed {
                class::lossless_drops(class).collect()
            } else {
                class::signs(port, class)
            };
            signs.into_iter().map(|sign| (Some(class.label()), sign))
        });
        findings.extend(of_port.chain(of_classes).map(|(class, Sign(kind, message, fix))| {
            Finding { kind, port: port.name.clone(), class, message, fix }
        }));
    }
    findings
}

/// Why PFC has not fired, and why nothing has been marked, if that is so.
pub fn explain_silence(snapshot: &Snapshot) -> Vec<String> {
    let ports = snapshot.ports.iter().filter(|port| !port.removed);
    let all: Vec<_> =
        ports.flat_map(|port| port.classes.iter().map(move |class| (port, class))).collect();
    let is_silent =
        |count: fn(&ClassSnapshot) -> u64| all.iter().all(|(_, class)| count(class) == 0);
    if is_silent(|class| class.ingress.rx_frames) {
        return vec![
            "No data frame has reached the switch since its start, or the last clear or change."
                .into(),
        ];
    }
    let pfc = is_silent(|class| class.pause.xoff_sent)
        .then(|| format!("PFC has not fired: {}.", why_no_pause(&all)));
    let ecn = is_silent(|class| class.egress.ecn_marks)
        .then(|| format!("Nothing has been marked: {}.", why_no_mark(&all)));
    pfc.into_iter().chain(ecn).collect()
}

type Row<'a> = (&'a PortSnapshot, &'a ClassSnapshot);

fn why_no_pause(all: &[Row]) -> String {
    let lossless = all.iter().filter(|(_, class)| class.uses_pfc());
    let held =
        |class: &ClassSnapshot| class.usage.reserved_peak_bytes + class.usage.shared_peak_bytes;
    match lossless.max_by_key(|(_, class)| (held(class), class.ingress.rx_frames)) {
        None if all.iter().any(|(_, class)| class.lossless) => "credits stand in for it".into(),
        None => "no class is lossless".into(),
        Some((_, class)) if class.ingress.rx_frames == 0 => {
            "no frame has come in a lossless class".into()
        }
        Some((port, class)) => format!(
            "the most that a lossless class held was {} (`{}` from {}), and XOFF comes at {}",
            Bytes(held(class)),
            class.name,
            port.name,
            Bytes(class.usage.reserved_bytes + class.usage.limit_at_peak_bytes)
        ),
    }
}

fn why_no_mark(all: &[Row]) -> String {
    let marking = all.iter().filter(|(_, class)| class.ecn);
    match marking
        .max_by_key(|(_, class)| (class.egress.congested_not_ect, class.egress.depth_peak_bytes))
    {
        None => "`ecn` is off in every class".into(),
        Some((_, class)) if class.egress.congested_not_ect > 0 => {
            "the frames that met congestion were not ECN-capable".into()
        }
        Some((_, class)) if class.egress.depth_peak_bytes == 0 => {
            "no frame has been in a class that marks".into()
        }
        Some((port, class)) if class.egress.depth_peak_bytes > class.egress.ecn_max_bytes => {
            format!(
                "a frame is marked as it leaves, and none has left `{}` to {} while that queue was deep",
                class.name, port.name
            )
        }
        Some((port, class)) => format!(
            "the deepest queue that marks was {} (`{}` to {}), and the chance of a mark rises from {} to {}",
            Bytes(class.egress.depth_peak_bytes),
            class.name,
            port.name,
            Bytes(class.egress.ecn_min_bytes),
            Bytes(class.egress.ecn_max_bytes)
        ),
    }
}
