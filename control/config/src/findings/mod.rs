//! Reads a switch's counters, and says in plain words what is happening.

mod bystanders;
mod class;
mod drops;
mod port;

use serde::Serialize;
use weir_pipeline::counters::{ClassSnapshot, Drops, PortSnapshot, Snapshot};
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Bytes, PortId};

/// Something that is wrong, or that an operator would not expect.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Finding {
    /// Stays the same from one release to the next.
    pub kind: &'static str,
    pub port: String,
    pub class: Option<String>,
    pub message: String,
    pub fix: String,
}

/// A finding that does not yet name its port and class.
struct UnplacedFinding {
    kind: &'static str,
    message: String,
    fix: String,
}

impl UnplacedFinding {
    fn at(self, port: &str, class: Option<&ClassSnapshot>) -> Finding {
        let Self { kind, message, fix } = self;
        Finding { kind, port: port.into(), class: class.map(ClassSnapshot::label), message, fix }
    }
}

/// `snapshot` must be of a switch with these settings.
pub fn find(settings: &Settings, snapshot: &Snapshot) -> Vec<Finding> {
    let mut findings = Vec::new();
    let ports = PortId::range(settings.ports.len()).zip(&settings.ports);
    for ((id, port), counted) in ports.zip(&snapshot.ports) {
        let mut add = |class: Option<&ClassSnapshot>, found: Vec<UnplacedFinding>| {
            findings.extend(found.into_iter().map(|finding| finding.at(&port.name, class)));
        };
        if !port.is_removed {
            add(None, port::findings(port, counted));
        }
        add(None, drops::findings(&counted.drops_by_reason, None));
        for class in &counted.classes {
            if !port.is_removed {
                let mut found = class::findings(port, class);
                if found
                    .iter()
                    .all(|finding| !matches!(finding.kind, "pause_storm" | "stuck_in_pause"))
                {
                    found.extend(bystanders::mostly_paused((id, port), class, snapshot));
                }
                add(Some(class), found);
            }
            add(Some(class), drops::findings(&class.drops_by_reason, Some(class)));
        }
    }
    findings
}

/// For frames that were lost outside any switch, at a place that `port` names.
pub fn of_drops(port: &str, drops: &Drops) -> Vec<Finding> {
    drops.iter().map(|dropped| drops::finding(dropped, None).at(port, None)).collect()
}

/// Why PFC has not fired, and why nothing has been marked, if that is so.
pub fn explain_silence(snapshot: &Snapshot) -> Vec<String> {
    let ports = snapshot.ports.iter();
    let all: Vec<_> =
        ports.flat_map(|port| port.classes.iter().map(move |class| (port, class))).collect();
    let is_silent =
        |count: fn(&ClassSnapshot) -> u64| all.iter().all(|(_, class)| count(class) == 0);
    if is_silent(|class| class.ingress.rx_frames) {
        return vec![
            "No data frame has reached the switch since its start or the last clear.".into(),
        ];
    }
    let pfc = is_silent(|class| class.pause.xoff_sent + class.pause.pausing_ns).then(|| {
        if is_silent(|class| class.pause.xoff_received + class.pause.paused_ns) {
            format!("PFC has not fired: {}.", why_no_pause(&all))
        } else {
            format!("This switch has been paused, and has sent no pause: {}.", why_no_pause(&all))
        }
    });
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
                "a frame is marked as it leaves, and none has left `{}` to {} while that queue \
                 was deep",
                class.name, port.name
            )
        }
        Some((port, class)) => format!(
            "the deepest queue that marks was {} (`{}` to {}), and the chance of a mark rises \
             from {} to {}",
            Bytes(class.egress.depth_peak_bytes),
            class.name,
            port.name,
            Bytes(class.egress.ecn_min_bytes),
            Bytes(class.egress.ecn_max_bytes)
        ),
    }
}
