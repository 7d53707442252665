//! A port's keys, and the settings that they come to with its classes and its interface.

use indexmap::IndexMap;
use ipnet::IpNet;
use schemars::JsonSchema;
use serde::Deserialize;
use weir_pipeline::headroom::{Delays, standard_reaction};
use weir_pipeline::memory::Chunking;
use weir_pipeline::settings::{
    CREDIT_BLOCK, ClassSettings, LinkSettings, MAX_BUFFER, MTUS, PortSettings, VlanMode,
};
use weir_pipeline::units::{Bytes, Duration, PerPriority, Priorities, Priority, Rate};
use weir_pipeline::wire::ethernet;
use weir_quantity::{Cable, OrWord, Ranges, Text, Unlimited};

use super::class::ClassFile;
use super::file::PolicyName;
use super::memory::PortNeeds;
use super::{Clock, Interface, SwitchConfig, class, fabric, routing};
use crate::yaml::{Error, unknown_name};

/// Long enough for a process to lose its CPU on a busy machine.
const REAL_REACTION: Duration = Duration::from_millis(20);
const REAL_BURST: Duration = Duration::from_millis(1);
/// About what one core can send to a veth.
const MAX_FRAME_RATE: u32 = 500_000;

#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct PortFile {
    /// The interface, if it is not the port's name.
    pub(super) interface: Option<String>,
    /// What LLDP and `weir show ports` say of the port.
    pub(super) description: Option<String>,
    /// With `false`, the port is down.
    pub(super) enabled: Option<bool>,
    /// Stops the port from sending data, so that its queues fill.
    #[serde(default)]
    pub(super) hold: bool,
    /// Paces what the port sends, or `unlimited`. The default is its link's speed, or 1G.
    pub(super) speed: Option<OrWord<Text<Rate>, Unlimited>>,
    /// The link's own speed, where the interface tells none. It times pauses and sizes headroom.
    pub(super) link_speed: Option<Text<Rate>>,
    /// A length or a one-way delay, which sizes headroom. The default is 5m.
    #[serde(default)]
    pub(super) cable: Text<Cable>,
    /// The IP MTU. The default is the interface's.
    pub(super) mtu: Option<u32>,
    /// How long the peer may go on sending after XOFF, both sides' stalls included.
    pub(super) reaction: Option<Text<Duration>>,
    /// The most data in the TX ring, and the most catching up after a stall.
    pub(super) burst: Option<Text<Bytes>>,
    /// Frames a second, for sizing frame memory.
    pub(super) max_frame_rate: Option<u32>,
    /// The marking that sorts IP frames into classes.
    #[serde(default)]
    pub(super) trust: Trust,
    /// Without it, the port carries every VLAN unchanged.
    pub(super) vlan: Option<VlanFile>,
    /// Makes this a routed port.
    #[serde(default, alias = "address")]
    #[schemars(extend("x-aliases" = ["address"]))]
    pub(super) addresses: Vec<Text<IpNet>>,
    /// Makes this a routed port that needs no address, as for unnumbered BGP.
    pub(super) routed: Option<bool>,
    /// Says that this routed port leads to another Weir switch. A lab sets it.
    #[serde(default)]
    pub(super) fabric_link: bool,
    /// The only P_Keys with which RoCEv2 frames may come or go, without their membership bit.
    pub(super) partitions: Option<Vec<Text<Ranges<1, 0x7fff>>>>,
    /// The classes that a received PFC frame stops.
    #[serde(default)]
    pub(super) obey_pfc: ObeyPfc,
    /// Whether an 802.3x PAUSE stops the port.
    #[serde(default)]
    pub(super) obey_pause: bool,
    /// The length of its XOFF, in units of 512 bit times.
    pub(super) pause_quanta: Option<u16>,
    /// Completes checksums that the sender left to its device.
    pub(super) finish_checksums: Option<bool>,
    /// Whether this port advertises its settings by LLDP.
    pub(super) lldp: Option<bool>,
    /// This port's changes to the classes, which are laid over the switch's.
    pub(super) classes: Option<IndexMap<String, ClassFile>>,
}

impl PortFile {
    pub(super) fn is_routed(&self) -> bool {
        self.routed.unwrap_or(!self.addresses.is_empty())
    }
}

#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct VlanFile {
    /// The port's one VLAN, untagged.
    pub(super) access: Option<u16>,
    /// The tagged VLANs.
    pub(super) trunk: Option<Vec<Text<Ranges<1, 4094>>>>,
    /// A trunk's untagged VLAN.
    pub(super) native: Option<u16>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum Trust {
    #[default]
    Dscp,
    Pcp,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub(super) enum ObeyPfc {
    #[default]
    Lossless,
    All,
    None,
}

pub(super) struct Context<'a> {
    pub(super) config: &'a SwitchConfig,
    pub(super) clock: Clock,
    pub(super) chunking: Chunking,
}

impl Context<'_> {
    pub(super) fn port(
        &self,
        name: &str,
        port: &PortFile,
        interface: &Interface,
    ) -> Result<(PortSettings, PortNeeds), Error> {
        let SwitchConfig { tree, file } = self.config;
        self.check(name, port, interface)?;
        let (mut link, delays) = link(port, interface, self.clock);
        let (least_chunks, wanted_chunks) = self.reaction_chunks(port, interface, &delays);
        let mut needs = PortNeeds {
            queues: interface.queues,
            delays,
            wanted: PerPriority::default(),
            least: PerPriority::default(),
        };
        // Credits and keepalives need only keep up with what the port sends.
        let paced = Delays { speed: link.speed, ..delays };
        let cell = file.buffer.cell.0;

        let class_files = port.classes.as_ref().unwrap_or(&file.classes);
        let mut classes = PerPriority::<ClassSettings>::default();
        for (class_name, class) in class_files {
            let mut settings =
                class::settings(class_name, class, file.watchdog.0.map(|watchdog| watchdog.0));
            // ABM acts on a lossy class at its egress queue, so it must have a limit there.
            if file.buffer.policy == PolicyName::Abm && !class.lossless {
                settings.egress_limit.get_or_insert(settings.limit);
            }
            let place =
                if port.classes.is_some() { &["ports", name, "classes"][..] } else { &["classes"] };
            let credit = fabric::credit(class, &paced).map_err(|message| {
                tree.error(&[place, &[class_name, "credit"]].concat(), message)
            })?;
            let (priority, mut chunks) = (Priority::new(class.priority), [0; 2]);
            if let Some(credit) = credit {
                link.credits[priority] = credit;
                settings.has_credit = true;
                settings.reserved = fabric::reserved_for(credit, cell);
                // What the peer has credit for waits in the RX ring while the switch is stalled.
                chunks =
                    [least_chunks, wanted_chunks].map(|count| count.min(credit.0 / CREDIT_BLOCK.0));
            } else if class.lossless {
                let size = class.headroom.0.map(|size| size.0);
                settings.headroom = size.unwrap_or_else(|| delays.headroom(cell));
                let cells = size.map_or(0, |size| size.0.div_ceil(cell.0));
                chunks = [least_chunks, wanted_chunks].map(|count| count.max(cells));
            }
            [needs.least[priority], needs.wanted[priority]] = chunks;
            classes[priority] = settings;
        }

        let routed = port.is_routed().then(|| VlanMode::Routed {
            domain: routing::domain_of(file, name),
            priority_tags: port.trust == Trust::Pcp,
        });
        let vlan = port.vlan.as_ref().map(vlan_mode).transpose().map(|vlan| vlan.or(routed));
        let is_mirror = file.mirrors.values().any(|mirror| mirror.to == name);
        let vlan = vlan.map(|vlan| is_mirror.then(VlanMode::none).or(vlan));
        let table = class::table(class_files, port.trust);
        let priorities = class_files.values().map(|class| Priority::new(class.priority)).collect();
        let trims = !classes.select(|class| class.trims).is_empty();
        let lag = file.lag_of(name).map(|lag| &file.lags[lag]);
        let settings = PortSettings {
            name: name.into(),
            description: port.description.clone().filter(|text| !text.is_empty()),
            is_enabled: ![port.enabled, lag.and_then(|lag| lag.enabled)].contains(&Some(false)),
            is_held: port.hold || lag.is_some_and(|lag| lag.hold),
            is_mirror,
            link,
            mtu: port.mtu.unwrap_or(interface.mtu),
            vlan: vlan
                .map_err(|message| tree.error(&["ports", name, "vlan"], message))?
                .unwrap_or_default(),
            table,
            obey_pfc: match port.obey_pfc {
                ObeyPfc::Lossless => classes.select(ClassSettings::uses_pfc),
                ObeyPfc::All => Priorities::ALL,
                ObeyPfc::None => Priorities::NONE,
            },
            obey_pause: port.obey_pause,
            finish_checksums: port
                .finish_checksums
                .unwrap_or(interface.offloads_checksums && self.clock == Clock::Real),
            lldp: port.lldp.or(file.lldp).unwrap_or(true) && !is_mirror,
            is_fabric_link: port.fabric_link,
            keepalive: fabric::keepalive(self.config, self.clock, port, &paced)?,
            partitions: port.partitions.as_ref().map(|keys| Ranges::flatten(keys).collect()),
            trimming: trims
                .then(|| fabric::trimming(self.config, &table, priorities))
                .transpose()?,
            pause_delay: delays.total(),
            is_removed: false,
            priorities,
            classes,
        };
        Ok((settings, needs))
    }

    /// The chunks for what arrives in `reaction`: the fewest to run with, and what it should have.
    fn reaction_chunks(
        &self,
        port: &PortFile,
        interface: &Interface,
        delays: &Delays,
    ) -> (u64, u64) {
        let written = port.max_frame_rate.or(self.config.file.buffer.max_frame_rate);
        if self.clock == Clock::Lab {
            let chunks = delays.chunks(self.chunking, written);
            return (chunks, chunks);
        }
        let by_link = link_speed(port, interface).map_or(0, |_| delays.roce_frame_rate());
        let wanted = written.unwrap_or(by_link.max(MAX_FRAME_RATE));
        (
            delays.frames(written.or(Some(MAX_FRAME_RATE))),
            delays.chunks(self.chunking, Some(wanted)),
        )
    }

    fn check(&self, name: &str, port: &PortFile, interface: &Interface) -> Result<(), Error> {
        let SwitchConfig { tree, file } = self.config;
        let fail = |keys: &[&str], message: &str| {
            Err(tree.error(&[&["ports", name], keys].concat(), message))
        };
        let mtu = port.mtu.unwrap_or(interface.mtu);
        let own = (Some(mtu), port.description.as_ref(), port.vlan.as_ref());
        if let Some((key, message)) = problem_with(own, port.routed, &port.addresses) {
            return fail(&[key], &message);
        }
        if port.reaction.is_some_and(|time| time.0 > Duration::from_millis(10_000)) {
            return fail(&["reaction"], "the most is 10s");
        }
        if port.burst.is_some_and(|size| size.0 > MAX_BUFFER) {
            return fail(&["burst"], &format!("the most is {MAX_BUFFER}"));
        }
        // A refresh is due with three quarters left, and may wait behind a full frame.
        let fewest = (ethernet::max_frame(mtu).0 + 2 * 84).div_ceil(48);
        if port.pause_quanta.is_some_and(|quanta| u64::from(quanta) < fewest) {
            let message = format!(
                "at an MTU of {mtu}, a pause of under {fewest} quanta can run out before its \
                 refresh"
            );
            return fail(&["pause_quanta"], &message);
        }
        if port.fabric_link && !port.is_routed() {
            return fail(&["fabric_link"], "a fabric link is a routed port; give it `addresses`");
        }
        let Some(classes) = &port.classes else { return Ok(()) };
        for (class_name, class) in classes {
            let Some(general) = file.classes.get(class_name) else {
                let names = file.classes.keys().map(String::as_str);
                return fail(&["classes", class_name], &unknown_name("class", class_name, names));
            };
            if general.priority != class.priority {
                return fail(
                    &["classes", class_name, "priority"],
                    "a class has one priority on all ports",
                );
            }
        }
        if classes.len() < file.classes.len() {
            return fail(
                &["classes"],
                "a port cannot remove a class; set its `match: null` instead",
            );
        }
        class::check_set(classes, tree, &["ports", name, "classes"])
    }
}

/// The key and the fault, among those that a port and a LAG can both have.
pub(super) fn problem_with(
    (mtu, description, vlan): (Option<u32>, Option<&String>, Option<&VlanFile>),
    routed: Option<bool>,
    addresses: &[Text<IpNet>],
) -> Option<(&'static str, String)> {
    if let Some(mtu) = mtu.filter(|mtu| !MTUS.contains(mtu)) {
        return Some(("mtu", format!("an MTU is {} to {}, not {mtu}", MTUS.start(), MTUS.end())));
    }
    let (key, message) = if description.is_some_and(|text| text.len() > 255) {
        ("description", "LLDP carries at most 255 bytes")
    } else if description.is_some_and(|text| text.contains(char::is_control)) {
        ("description", "it is one line of text, with no control character")
    } else if routed == Some(false) && !addresses.is_empty() {
        ("routed", "a port that has `addresses` is routed")
    } else if vlan.is_some() && routed.unwrap_or(!addresses.is_empty()) {
        let message = "a routed port is in no VLAN; give the VLAN an address under `gateways`";
        (if addresses.is_empty() { "routed" } else { "addresses" }, message)
    } else {
        ("vlan", vlan_mode(vlan?).err()?)
    };
    Some((key, message.into()))
}

/// The speed of the link itself. A virtual one has none, and is as fast as its port.
pub(super) fn link_speed(port: &PortFile, interface: &Interface) -> Option<Rate> {
    interface.speed.or(port.link_speed.map(|speed| speed.0))
}

pub(super) fn link(port: &PortFile, interface: &Interface, clock: Clock) -> (LinkSettings, Delays) {
    let written = port.speed.and_then(|speed| speed.0).map(|speed| speed.0);
    let line_speed = link_speed(port, interface).or(written).unwrap_or(Rate::GIGABIT);
    let speed = written.map_or(line_speed, |speed| speed.min(line_speed));
    let max_frame = ethernet::max_frame(port.mtu.unwrap_or(interface.mtu));
    let (reaction, burst) = match clock {
        Clock::Real => (REAL_REACTION, speed.bytes_in(REAL_BURST).max(max_frame + max_frame)),
        Clock::Lab => (standard_reaction(line_speed), Bytes(0)),
    };
    let burst = port.burst.map_or(burst, |size| size.0);
    let reaction = port.reaction.map_or(reaction, |time| time.0);
    let framing = interface.framing;
    let link = LinkSettings {
        speed,
        paced: port.speed.is_none() || written.is_some(),
        framing,
        burst,
        pause_quanta: port.pause_quanta.unwrap_or(u16::MAX),
        ..LinkSettings::new(interface.mac, line_speed, port.mtu.unwrap_or(interface.mtu))
    };
    (link, Delays { speed: line_speed, cable: port.cable.0.0, reaction, burst, max_frame, framing })
}

fn vlan_mode(vlan: &VlanFile) -> Result<VlanMode, &'static str> {
    let untagged = match (vlan.access, &vlan.trunk, vlan.native) {
        (Some(access), None, None) => Some(access),
        (None, Some(_), native) => native,
        _ => return Err("write either `access`, or `trunk` with an optional `native`"),
    };
    if matches!(untagged, Some(0 | 4095..)) {
        return Err("a VLAN is 1 to 4094");
    }
    let tagged = Ranges::flatten(vlan.trunk.as_deref().unwrap_or_default()).collect();
    Ok(VlanMode::Member { untagged, tagged })
}
