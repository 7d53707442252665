//! Which frames a capture takes.

use weir_config::yaml::unknown_name;
use weir_pipeline::counters::DropReason;
use weir_pipeline::settings::Settings;
use weir_pipeline::tap::{Sighting, TapPoint};
use weir_pipeline::units::Priorities;
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::pause::MacControl;
use weir_quantity::parse_count;

/// Drops that happen in the kernel, where no tap sees the frame.
const KERNEL_DROPS: [DropReason; 5] = [
    DropReason::RxRingFull,
    DropReason::RxNoChunk,
    DropReason::RxNoSocket,
    DropReason::DeviceRx,
    DropReason::DeviceTx,
];

#[derive(Clone, Debug)]
pub struct CaptureFilter {
    /// Each port's pcapng interface ID, if the port is captured.
    pub(super) interfaces: Vec<Option<u32>>,
    /// Empty means every class.
    classes: Priorities,
    wants_in: bool,
    wants_out: bool,
    reasons: Vec<DropReason>,
    pub(super) snap_length: usize,
}

impl CaptureFilter {
    /// Reads a request's keys, each of which may come several times.
    pub fn new(keys: &[(String, String)], settings: &Settings) -> Result<Self, String> {
        let live = || settings.ports.iter().filter(|port| !port.is_removed);
        let classes = || {
            live().take(1).flat_map(|port| {
                port.priorities.map(|priority| (priority, &*port.classes[priority].name))
            })
        };
        let (mut ports, mut wants_drops) = (Vec::new(), false);
        let mut filter = Self {
            interfaces: Vec::new(),
            classes: Priorities::NONE,
            wants_in: false,
            wants_out: false,
            reasons: Vec::new(),
            snap_length: usize::MAX,
        };
        for (key, value) in keys {
            match (&**key, &**value) {
                ("port", name) if live().any(|port| port.name == name) => ports.push(name),
                ("port", name) => {
                    if let Some(lag) =
                        settings.lags.iter().find(|lag| lag.name == name && !lag.members.is_empty())
                    {
                        ports
                            .extend(lag.members.iter().map(|id| &*settings.ports[id.index()].name));
                        continue;
                    }
                    return Err(unknown_name("port", name, live().map(|port| &*port.name)));
                }
                ("class", name) => {
                    let class = classes().find(|(priority, class_name)| {
                        *class_name == name || priority.to_string() == name
                    });
                    filter.classes.set(
                        class
                            .ok_or_else(|| {
                                unknown_name("class", name, classes().map(|(_, known)| known))
                            })?
                            .0,
                        true,
                    );
                }
                ("direction", "in") => filter.wants_in = true,
                ("direction", "out") => filter.wants_out = true,
                ("direction", "drop") => wants_drops = true,
                ("direction", other) => {
                    return Err(unknown_name(
                        "direction",
                        other,
                        ["in", "out", "drop"].into_iter(),
                    ));
                }
                ("reason", name) if KERNEL_DROPS.iter().any(|reason| reason.name() == name) => {
                    return Err(format!(
                        "the kernel drops frames for `{name}`, where no capture sees them"
                    ));
                }
                ("reason", name) => {
                    let all = DropReason::ALL.iter().copied();
                    let reason = all.clone().find(|reason| reason.name() == name);
                    filter.reasons.push(reason.ok_or_else(|| {
                        unknown_name("drop reason", name, all.map(DropReason::name))
                    })?);
                }
                ("snap_length", length) => {
                    filter.snap_length = parse_count(length)?.max(1) as usize
                }
                _ => {
                    return Err(unknown_name(
                        "key",
                        key,
                        ["port", "class", "direction", "reason", "snap_length"].into_iter(),
                    ));
                }
            }
        }
        if wants_drops && filter.reasons.is_empty() {
            filter.reasons = DropReason::ALL.into();
        }
        if !filter.wants_in && !filter.wants_out && filter.reasons.is_empty() {
            (filter.wants_in, filter.wants_out) = (true, true);
        }
        let mut numbers = 0..;
        let chosen = settings
            .ports
            .iter()
            .map(|port| !port.is_removed && (ports.is_empty() || ports.contains(&&*port.name)));
        filter.interfaces =
            chosen.map(|is_chosen| is_chosen.then(|| numbers.next()).flatten()).collect();
        Ok(filter)
    }

    /// The frame's pcapng interface ID, if the filter matches.
    pub(super) fn choose(&self, sighting: Sighting, frame: &[u8]) -> Option<u32> {
        let is_wanted = match sighting.point {
            TapPoint::Received => self.wants_in,
            TapPoint::Sent => self.wants_out,
            TapPoint::Dropped(reason) => self.reasons.contains(&reason),
        };
        // A pause frame has no priority of its own, so it matches the classes that it pauses.
        let classes = || match (sighting.priority, MacControl::parse(frame, Mac::default())) {
            (Some(priority), _) => [priority].into_iter().collect(),
            (None, Some(MacControl::Pfc(pfc))) => pfc.enabled,
            (None, Some(MacControl::Pause { .. })) => Priorities::ALL,
            (None, None) => Priorities::NONE,
        };
        let is_chosen =
            is_wanted && (self.classes.is_empty() || !classes().and(self.classes).is_empty());
        *self.interfaces.get(sighting.port.index()).filter(|_| is_chosen)?
    }
}
