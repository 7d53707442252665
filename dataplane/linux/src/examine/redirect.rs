//! Whether XDP can redirect frames into an interface with none lost and none out of order.
//!
//! Only a veth qualifies: what it is given goes into one ring at its peer, whether from XDP or from a
//! socket, and the peer can count what comes out. A NIC has a queue of its own for XDP.

use rustix::thread::{CapabilitySet, capabilities};

use super::{Known, peer, release, version_in};
use crate::host::{Link, ethtool, features};

/// While any of these is on, a veth's other frames bypass the peer's ring
/// (`veth_skb_is_eligible_for_gro`).
const TSO: [&str; 4] = [
    "tx-tcp-segmentation",
    "tx-tcp6-segmentation",
    "tx-tcp-ecn-segmentation",
    "tx-tcp-mangleid-segmentation",
];
/// It gives a veth with no XDP program its ring.
pub(crate) const GRO: &str = "rx-gro";

/// Without `CAP_PERFMON`, the verifier also follows the paths that a processor might take by
/// mistake, and refuses the program for them.
pub fn verifies_cut_through() -> bool {
    let lenient = CapabilitySet::PERFMON | CapabilitySet::SYS_ADMIN;
    capabilities(None).is_ok_and(|sets| sets.effective.intersects(lenient))
}

/// What is against it, whatever its peer.
pub fn redirect_objection(link: &Link) -> Option<&'static str> {
    let offsets = std::fs::read_to_string("/proc/self/timens_offsets").unwrap_or_default();
    let is_shifted = offsets.split_whitespace().any(|word| word.parse().is_ok_and(|n: i64| n != 0));
    Some(match link {
        Link { is_veth: false, .. } => {
            "only a veth keeps XDP's frames in order with the others, and shows when it is full"
        }
        Link { queues: 2.., .. } => "it has several RX queues",
        _ if cfg!(not(target_arch = "x86_64")) => "it needs the order of memory that x86-64 has",
        _ if !verifies_cut_through() => "it needs CAP_PERFMON",
        _ if is_shifted => "in a time namespace, XDP has another clock",
        _ => return None,
    })
}

/// What is against its peer, whatever the offloads.
fn peer_objection(veth: &Link, peer: &Link, queues: u32) -> Option<&'static str> {
    Some(match peer {
        _ if version_in(&release()) < Some((6, 6)) => "counting at its peer needs Linux 6.6",
        Link { has_xdp: true, .. } => "its peer has an XDP program, whose frames cannot be counted",
        _ if queues > 1 => "its peer has several RX queues",
        _ if peer.mtu < veth.mtu => "its peer has a smaller MTU",
        _ => return None,
    })
}

/// Runs `work` on the peer, in its namespace, unless something is against that peer.
pub(crate) fn at_fit_peer<T: Send>(
    veth: &Link,
    work: impl FnOnce(&Link) -> Known<T> + Send,
) -> Known<T> {
    let visited = peer::visit(veth, |netlink, peer, _| {
        let queues = ethtool::channels(netlink, &peer.name).unwrap_or_default().rx_queues();
        Ok(peer_objection(veth, &peer, queues).map_or_else(|| work(&peer), |why| Err(why.into())))
    });
    visited.map_err(|cause| format!("its peer cannot be reached: {cause}"))?
}

/// Runs `watch` on the peer, in its namespace, if every frame reaches that through one ring.
pub fn watch_peer<T: Send>(veth: &Link, watch: impl FnOnce(&Link) -> Known<T> + Send) -> Known<T> {
    let has_any = |link: &Link, names: &[&str]| {
        let offloads = features::offloads(link.index).unwrap_or_default();
        names.iter().any(|name| offloads.get(*name).is_some_and(|offload| offload.is_on))
    };
    let has_tso = has_any(veth, &TSO);
    at_fit_peer(veth, |peer| match has_tso || !has_any(peer, &[GRO]) {
        true => Err("it needs GRO on at its peer, and its own TSO off".into()),
        false => watch(peer),
    })
}
