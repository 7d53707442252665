//! Classes: their keys, their checks, their settings and the table that sorts frames into them.

use indexmap::IndexMap;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_classifier::PortTable;
use weir_pipeline::settings::{ClassSettings, MAX_BUFFER, Service, Watchdog};
use weir_pipeline::units::Bytes;
use weir_quantity::{Auto, Off, OrWord, Ranges, Text};

use super::check_name;
use super::fabric::{Discard, MultipathName};
use super::port::Trust;
use super::thresholds::{EcnFile, LimitFile, WatchdogFile};
use crate::yaml::{Error, Node};

/// The class that takes whatever no other matches.
pub const DEFAULT_CLASS: &str = "default";
pub(super) const DEFAULT_WEIGHT: u32 = 50;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct ClassFile {
    /// The 802.1p priority.
    #[schemars(range(max = 7))]
    pub(super) priority: u8,
    /// The markings that put a frame in this class, as alternatives.
    #[serde(default, rename = "match")]
    pub(super) matches: MatchFile,
    /// At its limit a lossless class sends XOFF, and a lossy one drops.
    #[serde(default)]
    pub(super) lossless: bool,
    /// Makes a lossless class use credits for this much room on each port, in place of PFC: a size,
    /// `auto` or `off`.
    #[serde(default)]
    pub(super) credit: OrWord<OrWord<Text<Bytes>, Auto>, Off>,
    /// How its frames are spread over equal next hops.
    #[serde(default)]
    pub(super) multipath: MultipathName,
    /// What becomes of a lossy frame that there is no room for.
    #[serde(default)]
    pub(super) discard: Discard,
    /// Space that each ingress port has to itself.
    #[serde(default)]
    pub(super) reserved: Text<Bytes>,
    /// A cap on each ingress port's use of the shared buffer.
    pub(super) limit: Option<LimitFile>,
    /// How far below the limit XON comes.
    pub(super) resume_offset: Option<Text<Bytes>>,
    /// Shared use at which XON comes, whatever the limit.
    #[serde(default)]
    pub(super) resume_floor: Text<Bytes>,
    /// Room on each ingress port for what arrives after XOFF, or `auto`.
    #[serde(default)]
    pub(super) headroom: OrWord<Text<Bytes>, Auto>,
    /// A cap on a lossy class's egress queue, or `off`.
    #[serde(default)]
    pub(super) egress_limit: OrWord<LimitFile, Off>,
    /// The marking curve, or `off`.
    #[serde(default)]
    pub(super) ecn: OrWord<EcnFile, Off>,
    /// Its DWRR share, by bytes on the line.
    pub(super) weight: Option<u32>,
    /// Whether it goes ahead of weighted classes, and of strict ones of lower priority.
    #[serde(default)]
    pub(super) strict: bool,
    /// What becomes of a frame to an unknown address.
    #[serde(default)]
    pub(super) unknown_unicast: UnknownUnicast,
    /// This class's own watchdog, or `off`.
    pub(super) watchdog: Option<OrWord<WatchdogFile, Off>>,
}

#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(super) struct MatchFile {
    /// DSCPs, 0 to 63.
    pub(super) dscp: Vec<Text<Ranges<0, 63>>>,
    /// VLAN priorities, 0 to 7.
    pub(super) pcp: Vec<Text<Ranges<0, 7>>>,
    /// Whether it takes RoCE frames that no marking claimed.
    pub(super) roce: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum UnknownUnicast {
    #[default]
    Flood,
    Drop,
}

/// Checks the classes that are written at `path` in `tree`.
pub(super) fn check_set(
    classes: &IndexMap<String, ClassFile>,
    tree: &Node,
    path: &[&str],
) -> Result<(), Error> {
    if !classes.contains_key(DEFAULT_CLASS) {
        return Err(
            tree.error(path, "the class `default` must stay: it takes what no other matches")
        );
    }
    for (index, (name, class)) in classes.iter().enumerate() {
        let fail = |keys: &[&str], message: &str| {
            Err(tree.error(&[path, &[name], keys].concat(), message))
        };
        if let Err(message) = check_name(name) {
            return fail(&[], &message);
        }
        if class.priority > 7 {
            return fail(&["priority"], "a priority is 0 to 7");
        }
        if let Some((other, _)) =
            classes[..index].iter().find(|(_, earlier)| earlier.priority == class.priority)
        {
            let message = format!(
                "the class `{other}` also has priority {}; choose another, remove that class \
                 with `{other}: null`, or start from `profile: none`",
                class.priority
            );
            return fail(&["priority"], &message);
        }
        match class.weight {
            Some(_) if class.strict => return fail(&["weight"], "a strict class has no weight"),
            Some(0 | 10_001..) => return fail(&["weight"], "a weight is 1 to 10000"),
            _ => {}
        }
        for (key, size) in [
            ("reserved", class.reserved),
            ("headroom", class.headroom.0.unwrap_or_default()),
            ("resume_offset", class.resume_offset.unwrap_or_default()),
        ] {
            if size.0 > MAX_BUFFER {
                return fail(&[key], &format!("the most is {MAX_BUFFER}"));
            }
        }
    }
    Ok(())
}

/// The class's settings, but for headroom and credit, which depend on the port.
pub(super) fn settings(name: &str, class: &ClassFile, watchdog: Option<Watchdog>) -> ClassSettings {
    let defaults = ClassSettings::default();
    let weight = Service::Weight(class.weight.unwrap_or(DEFAULT_WEIGHT));
    ClassSettings {
        name: name.into(),
        lossless: class.lossless,
        trims: class.discard == Discard::Trim && !class.lossless,
        multipath: class.multipath.into(),
        reserved: class.reserved.0,
        limit: class.limit.map_or(defaults.limit, |limit| limit.0),
        resume_offset: class.resume_offset.map_or(defaults.resume_offset, |size| size.0),
        resume_floor: class.resume_floor.0,
        egress_limit: class.egress_limit.0.map(|limit| limit.0),
        ecn: class.ecn.0.map(|ecn| ecn.0),
        service: if class.strict { Service::Strict } else { weight },
        flood_unknown: class.unknown_unicast == UnknownUnicast::Flood,
        watchdog: class.watchdog.map_or(watchdog, |own| own.0.map(|own| own.0)),
        ..defaults
    }
}

/// Where two classes claim the same marking, the higher priority has it.
pub(super) fn table(classes: &IndexMap<String, ClassFile>, trust: Trust) -> PortTable {
    let mut table = PortTable::new(classes.get(DEFAULT_CLASS).map_or(0, |class| class.priority));
    table.trust_pcp = (trust == Trust::Pcp).into();
    let mut rising: Vec<_> = classes.values().collect();
    rising.sort_by_key(|class| class.priority);
    for ClassFile { priority, matches, .. } in rising {
        for dscp in Ranges::flatten(&matches.dscp) {
            table.dscp[usize::from(dscp)] = *priority;
        }
        for pcp in Ranges::flatten(&matches.pcp) {
            table.pcp[usize::from(pcp)] = *priority;
        }
        if matches.roce {
            table.roce = *priority;
        }
    }
    table
}
