//! What the device or the kernel does to frames behind Weir's back: offloads and qdiscs.

use weir_linux::examine::{Interface, Offload, Offloads, Peer};

use super::shell::{at_peer, quote};
use super::{Finding, Level};

const MERGING: [(&str, &str); 2] = [("rx-lro", "LRO"), ("rx-gro-hw", "hardware GRO")];
const VLAN_STRIPPING: &str = "rx-vlan-hw-parse";
const VLAN_INSERTION: &str = "tx-vlan-hw-insert";

pub(super) fn judge(interface: &Interface) -> Vec<Finding> {
    let mut findings = offloads(interface);
    findings.extend(qdiscs(interface));
    match &interface.peer {
        Some(Ok(peer)) => {
            findings.push(peer_vlan(peer));
            findings.extend(peer_qdisc(peer));
        }
        Some(Err(why)) => findings.push(Level::Unknown.of(
            "peer",
            format!(
                "Weir cannot reach the other end, so VLAN tags from there are lost unless it has \
                 `ethtool -K PEER txvlan off`: {why}"
            ),
        )),
        None => {}
    }
    findings
}

fn if_on(offloads: &Offloads, name: &str) -> Option<Offload> {
    offloads.get(name).copied().filter(|offload| offload.is_on)
}

fn offloads(interface: &Interface) -> Vec<Finding> {
    let on = match &interface.offloads {
        Ok(on) => on,
        Err(why) => return vec![Level::Unknown.of("offloads", why)],
    };
    let mut findings = vec![match if_on(on, VLAN_STRIPPING) {
        None => Level::Ok.of("vlan", "stripping is off"),
        Some(stripping) if stripping.is_changeable => {
            Level::Ok.of("vlan", "Weir turns stripping off while it runs")
        }
        Some(_) => Level::Warning.of(
            "vlan",
            "stripping cannot be turned off, and hides tags from XDP; use untagged frames and DSCP",
        ),
    }];
    findings.extend(MERGING.iter().filter_map(|(offload, title)| {
        if if_on(on, offload)?.is_changeable {
            return Some(Level::Ok.of("offloads", format!("Weir turns {title} off while it runs")));
        }
        let message = format!(
            "{title} cannot be turned off, and merges TCP segments into frames that are too long"
        );
        Some(Level::Warning.of("offloads", message))
    }));
    if findings.len() == 1 {
        findings.push(Level::Ok.of("offloads", "no LRO or hardware GRO"));
    }
    findings
}

fn qdiscs(interface: &Interface) -> Vec<Finding> {
    let added = match &interface.qdiscs {
        Ok(added) if added.is_empty() => return vec![Level::Ok.of("qdisc", "none was added")],
        Ok(added) => added,
        Err(why) => return vec![Level::Unknown.of("qdisc", why)],
    };
    let name = quote(&interface.link.name);
    let judged = added.iter().map(|qdisc| {
        let (place, advice) = match qdisc.is_root {
            true => ("root".into(), "; set the port's `speed` instead"),
            false => (quote(&qdisc.kind), ""),
        };
        let message =
            format!("{} would do nothing, as a port's frames skip tc{advice}", qdisc.kind);
        Level::Warning.of("qdisc", message).fixed_by(format!("tc qdisc del dev {name} {place}"))
    });
    judged.collect()
}

fn peer_vlan(peer: &Peer) -> Finding {
    let name = &peer.name;
    match &peer.offloads {
        Err(why) => Level::Unknown.of("peer-vlan", why),
        Ok(all) if if_on(all, VLAN_INSERTION).is_some() => Level::Ok.of(
            "peer-vlan",
            format!("Weir turns the VLAN offload of its peer {name} off while it runs"),
        ),
        Ok(_) => Level::Ok.of("peer-vlan", format!("its peer {name} puts tags in the frame")),
    }
}

fn peer_qdisc(peer: &Peer) -> Option<Finding> {
    let root = match &peer.qdiscs {
        Ok(added) => added.iter().find(|qdisc| qdisc.is_root && qdisc.kind != "noqueue")?,
        Err(why) => return Some(Level::Unknown.of("peer-qdisc", why)),
    };
    let message = format!(
        "its peer {} has {}, so frames may queue and drop there, where Weir cannot count them",
        peer.name, root.kind
    );
    Some(Level::Warning.of("peer-qdisc", message).fixed_by(at_peer(
        peer,
        "tc qdisc del dev",
        "root",
    )))
}
