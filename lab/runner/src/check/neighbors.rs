//! What the two ends of a link must agree on.

use std::collections::BTreeMap;

use weir_classifier::{PortTable, ROCE_UDP_PORT, classify, ether_type};
use weir_config::switch::check::derived::Port;
use weir_config::switch::check::{Concern, Warning, list_numbers, path_key, round_up};
use weir_config::switch::nic;
use weir_pipeline::settings::{PortSettings, Settings, StormAction};
use weir_pipeline::units::{Duration, Priority};
use weir_sim::setup::{NodeSettings, Setup};
use weir_sim::topology::{NodePort, Topology};

use super::on_switch;
use crate::plan::Background;

/// A switch's end of a link.
struct End<'a> {
    switch: &'a str,
    settings: &'a Settings,
    port: &'a PortSettings,
    derived: &'a Port,
}

impl<'a> End<'a> {
    fn new(
        topology: &'a Topology,
        setup: &'a Setup,
        background: &'a Background,
        end: NodePort,
    ) -> Option<Self> {
        let NodeSettings::Switch(settings) = &**setup.nodes.get(end.node)? else {
            return None;
        };
        let port = &settings.ports[end.port.index()];
        let derived = background.reviews.get(end.node)?.derived.port(&port.name)?;
        Some(Self { switch: topology.name(end.node), settings, port, derived })
    }

    fn warn(&self, warning: Warning) -> Warning {
        on_switch(self.switch, warning.at(&self.port.name))
    }

    fn port_key(&self, key: &str) -> String {
        format!("ports.{}.{key}", path_key(&self.port.name))
    }
}

pub(super) fn warnings(
    topology: &Topology,
    setup: &Setup,
    background: &Background,
) -> Vec<Warning> {
    let (mut warnings, mut leaves) = (Vec::new(), BTreeMap::new());
    for cable in topology.cables() {
        let Some(receiver) = End::new(topology, setup, background, topology.end(cable)) else {
            continue;
        };
        let start = topology.start(cable);
        warnings.extend(cable_understated(&receiver, setup.links[cable.link()].delay));
        if let Some(sender) = End::new(topology, setup, background, start) {
            warnings.extend(priorities(&sender, &receiver));
            for priority in receiver.port.classes.select(|class| class.lossless) {
                warnings.extend(lossy_opposite(&sender, priority));
                warnings.extend(pfc_opposite_credit(&sender, &receiver, priority));
                warnings.extend(watchdog_trips(&sender, &receiver, priority));
            }
        } else if let Some(host) = setup.nodes.get(start.node) {
            warnings.extend(deaf_host(topology.name(start.node), host, &receiver));
            leaves.insert(receiver.switch, receiver.settings.scheduled.is_some());
        }
    }
    warnings.extend(partly_scheduled(&leaves));
    warnings
}

/// `leaves` says of each switch with hosts whether it is scheduled.
fn partly_scheduled(leaves: &BTreeMap<&str, bool>) -> Option<Warning> {
    let first = |wanted| {
        leaves.iter().find(|(_, is_scheduled)| **is_scheduled == wanted).map(|(name, _)| *name)
    };
    let (scheduled, plain) = (first(true)?, first(false)?);
    let problem = format!(
        "{scheduled} is `scheduled`, and will wait for grants that this switch never gives"
    );
    Some(on_switch(
        plain,
        Warning::new(
            Concern::PartlyScheduled,
            problem,
            "set `scheduled` on every leaf, or on none",
        ),
    ))
}

fn cable_understated(end: &End, delay: Duration) -> Option<Warning> {
    let written = Duration(end.derived.cable_ps);
    (end.derived.headroom.is_some() && written < delay).then(|| {
        let problem =
            format!("the port sizes its headroom for {written} of cable, and its link has {delay}");
        let warning = Warning::new(
            Concern::CableUnderstated,
            problem,
            "leave the port's `cable` to the link",
        );
        end.warn(warning.setting(format!(
            "{}={}",
            end.port_key("cable"),
            Duration(round_up(delay.0))
        )))
    })
}

fn deaf_host(name: &str, host: &NodeSettings, uplink: &End) -> Option<Warning> {
    let obeys = match host {
        NodeSettings::Host(nics) => nics[0].obey_pfc,
        NodeSettings::Nic(settings) | NodeSettings::Switch(settings) => {
            !settings.ports[nic::WIRE.index()].obey_pfc.is_empty()
        }
    };
    (!obeys && uplink.derived.headroom.is_some()).then(|| {
        let problem =
            "the host ignores PFC, so its switch drops lossless frames once headroom is full";
        Warning::new(Concern::PfcIgnored, problem, "have it obey")
            .at(name)
            .setting(format!("hosts.{}.obey_pfc=true", path_key(name)))
    })
}

/// The priority that the classifier gives a RoCEv2 frame with these markings.
fn priority_of(table: &PortTable, dscp: u8, pcp: Option<Priority>) -> Priority {
    let mut frame = vec![0; 12];
    if let Some(pcp) = pcp {
        frame.extend(ether_type::VLAN.to_be_bytes().into_iter().chain([pcp.get() << 5, 0]));
    }
    frame.extend(ether_type::IPV4.to_be_bytes());
    let mut packet = [0; 40];
    (packet[0], packet[1], packet[9]) = (0x45, dscp << 2, etherparse::IpNumber::UDP.0);
    packet[22..24].copy_from_slice(&ROCE_UDP_PORT.to_be_bytes());
    frame.extend(packet);
    Priority::new(classify(&frame[..], table).ring)
}

/// A frame leaves in the priority that it was given on its way in, so those ports' maps count.
fn priorities(sender: &End, receiver: &End) -> Vec<Warning> {
    let mut tables = Vec::new();
    for port in sender.settings.ports.iter().filter(|port| port.name != sender.port.name) {
        if !tables.contains(&port.table) {
            tables.push(port.table);
        }
    }
    let mut moved = BTreeMap::<_, Vec<u16>>::new();
    for dscp in 0..64 {
        for table in &tables {
            let sent = priority_of(table, dscp, None);
            let tag = (sender.port.table.trust_pcp != 0).then_some(sent);
            let received = priority_of(&receiver.port.table, dscp, tag);
            let matters =
                sender.port.classes[sent].lossless || receiver.port.classes[received].lossless;
            if sent != received && matters {
                moved.entry((sent, received)).or_default().push(dscp.into());
            }
        }
    }
    let warn = |((sent, received), mut dscps): ((Priority, Priority), Vec<u16>)| {
        dscps.dedup();
        let class = &receiver.port.classes[received];
        let outcome = if class.lossless {
            "its pauses do not stop those frames, and headroom overflows"
        } else {
            "it drops those frames, and sends no pause"
        };
        let problem = format!(
            "the neighbour sends DSCP {} in priority {sent}, and this port puts it in priority \
             {received}; {outcome}",
            list_numbers(&dscps),
        );
        let fix = "give both switches the same `priority`, `match` and `trust`";
        receiver.warn(Warning::new(Concern::NeighborPriorities, problem, fix).in_class(&class.name))
    };
    moved.into_iter().map(warn).collect()
}

/// `end` faces a port on which `priority` is lossless.
fn lossy_opposite(end: &End, priority: Priority) -> Option<Warning> {
    let class = &end.port.classes[priority];
    (end.port.priorities.contains(priority) && !class.lossless).then(|| {
        let pauses =
            if end.port.obey_pfc.contains(priority) { "" } else { ", and ignores its pauses" };
        let problem = format!(
            "priority {priority} is lossy here and lossless on the neighbour; this port drops what \
             the neighbour sends{pauses}"
        );
        let key = format!("classes.{}.lossless", path_key(&class.name));
        let is_lossy_throughout =
            end.settings.ports.iter().all(|port| !port.classes[priority].lossless);
        let key = if is_lossy_throughout { key } else { end.port_key(&key) };
        let warning =
            Warning::new(Concern::NeighborLossless, problem, "make it lossless at both ends");
        end.warn(warning.in_class(&class.name).setting(format!("{key}=true")))
    })
}

fn pfc_opposite_credit(sender: &End, receiver: &End, priority: Priority) -> Option<Warning> {
    let class = &sender.port.classes[priority];
    (class.uses_pfc() && receiver.port.classes[priority].has_credit).then(|| {
        let problem = format!(
            "priority {priority} has PFC here and credits on the neighbour, which will wait for \
             credit for ever, and drop what overruns it"
        );
        let key = sender.port_key(&format!("classes.{}.credit", path_key(&class.name)));
        let warning = Warning::new(Concern::NeighborLossless, problem, "use credits at both ends");
        sender.warn(warning.in_class(&class.name).setting(format!("{key}=auto")))
    })
}

fn watchdog_trips(sender: &End, receiver: &End, priority: Priority) -> Option<Warning> {
    let class = &sender.port.classes[priority];
    let is_paused = sender.port.obey_pfc.contains(priority);
    let watchdog =
        class.watchdog.filter(|watchdog| is_paused && watchdog.action != StormAction::Alert)?;
    let opposite =
        receiver.derived.classes.iter().find(|other| other.priority == priority.get())?;
    let pause = Duration(opposite.longest_pause_ps?);
    (pause >= watchdog.detect).then(|| {
        let problem = format!(
            "the neighbour can pause this port for {pause} while its headroom drains, and the \
             watchdog takes {} for a storm",
            watchdog.detect
        );
        let longer = Duration(round_up(pause.0.saturating_mul(2)));
        let action = if watchdog.action == StormAction::Drop { "drop" } else { "forward" };
        // A class's own watchdog replaces the switch's whole, so the rest is repeated.
        let setting = format!(
            "{}={{detect: {longer}, restore: {}, action: {action}}}",
            sender.port_key(&format!("classes.{}.watchdog", path_key(&class.name))),
            watchdog.restore
        );
        let warning =
            Warning::new(Concern::WatchdogTrips, problem, format!("have it wait {longer}"));
        sender.warn(warning.in_class(&class.name).setting(setting))
    })
}
