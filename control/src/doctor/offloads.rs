//! What the device or the kernel does to frames behind Weir's back: offloads and qdiscs.

use weir_xdp::examine::{Interface, Peer, Toggle};

use super::shell::{at_peer, quote};
use super::{Finding, Level};

pub(super) const MERGING: [(&str, &str); 2] = [("rx-lro", "LRO"), ("rx-gro-hw", "hardware GRO")];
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
            format!("cannot check the other end, which needs `ethtool -K PEER txvlan off`: {why}"),
        )),
        None => {}
    }
    findings
}

fn offloads(interface: &Interface) -> Vec<Finding> {
    let on = match &interface.offloads {
        Ok(on) => on,
        Err(why) => return vec![Level::Unknown.of("offloads", why)],
    };
    let mut findings = vec![match on.get(VLAN_STRIPPING) {
        None => Level::Ok.of("vlan", "stripping is off"),
        Some(Toggle::Changeable) => Level::Ok.of("vlan", "Weir turns stripping off while it runs"),
        Some(Toggle::Fixed) => Level::Warning.of(
            "vlan",
            "stripping cannot be turned off, and hides tags from XDP; use untagged frames and DSCP",
        ),
    }];
    findings.extend(MERGING.iter().filter_map(|(offload, title)| {
        let harm = format!("{title} merges TCP segments, which a switch must pass on as they came");
        Some(match on.get(*offload)? {
            Toggle::Fixed => Level::Warning.of("offloads", harm + ", and cannot be turned off"),
            Toggle::Changeable => Level::Warning
                .of("offloads", harm)
                .fixed_by(format!("ethtool -K {} {offload} off", quote(&interface.name))),
        })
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
    let name = quote(&interface.name);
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
        Ok(on) if on.contains_key(VLAN_INSERTION) => Level::Warning
            .of(
                "peer-vlan",
                format!("its peer {name} offloads VLAN tags, which hides them from XDP"),
            )
            .fixed_by(at_peer(peer, "ethtool -K", "txvlan off")),
        Ok(_) => Level::Ok.of("peer-vlan", format!("its peer {name} puts tags in the frame")),
    }
}

fn peer_qdisc(peer: &Peer) -> Option<Finding> {
    let root = match &peer.qdiscs {
        Ok(added) => added.iter().find(|it| it.is_root && it.kind != "noqueue")?,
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
