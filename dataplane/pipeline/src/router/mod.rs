//! IP routing's tables: gateways, routes and neighbours.
//!
//! A gateway address belongs to a domain: a VLAN, or a routed port, which is a domain of its own.

mod balancer;
mod neighbors;
mod recent;
mod routes;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

pub(crate) use balancer::Balancer;
pub use balancer::Multipath;
use ipnet::IpNet;
pub(crate) use neighbors::{Neighbors, Resolution};
pub(crate) use recent::{FlowKey, RecentFlows, Way};
pub(crate) use routes::{Hop, NextHop, Routes, flow_hash, mix};

use crate::units::Duration;
use crate::wire::ethernet::Mac;

/// The default of [`RoutingSettings::cpu_frame_rate`].
pub const CPU_FRAME_RATE: u32 = 10_000;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct RoutingSettings {
    pub control_plane: ControlPlane,
    /// The frames a second of each kind that one port may give to the kernel.
    pub cpu_frame_rate: u32,
    /// Each domain in which the switch routes, even if it has no address there.
    pub domains: Vec<u16>,
    /// The address to which hosts send what is to be routed.
    pub mac: Mac,
    /// With none, the switch only bridges.
    pub gateways: Vec<Gateway>,
    pub routes: Vec<Route>,
    pub neighbors: Vec<(IpAddr, Mac)>,
    /// Whether ECMP also hashes RoCE's destination QP.
    pub hash_queue_pair: bool,
    /// The pause in a flow after which `Multipath::Flowlet` may move it.
    pub flowlet_gap: Duration,
}

/// Who owns the switch's addresses, routes and neighbours. Until a kernel is attached, as in virtual
/// time, the switch does.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum ControlPlane {
    #[default]
    Builtin,
    Linux,
}

/// One of the switch's own addresses, with the subnet that it is on.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Gateway {
    pub domain: u16,
    pub address: IpNet,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Route {
    pub prefix: IpNet,
    /// Equal-cost next hops, each on a gateway's subnet.
    pub via: Arc<[IpAddr]>,
}

impl Route {
    /// Whether all that it leads to is among these prefixes.
    pub fn is_within(&self, prefixes: &BTreeSet<IpNet>) -> bool {
        let mut around = std::iter::successors(Some(self.prefix), IpNet::supernet);
        !prefixes.is_empty() && around.any(|prefix| prefixes.contains(&prefix))
    }
}

impl RoutingSettings {
    pub(crate) fn cpu_interval(&self) -> Duration {
        Duration(Duration::from_millis(1000).0 / u64::from(self.cpu_frame_rate.max(1)))
    }

    /// A route for each of `prefixes` that is only a part of what a default or summary route leads
    /// to. It has the same next hops, so that one of them can be withdrawn for that part alone.
    pub fn routes_for_parts<'a>(&self, prefixes: impl Iterator<Item = &'a IpNet>) -> Vec<Route> {
        let route_for = |prefix: &IpNet| {
            let around = self.routes.iter().filter(|route| route.prefix.contains(prefix));
            let nearest = around.max_by_key(|route| route.prefix.prefix_len())?;
            let length = nearest.prefix.prefix_len();
            let is_connected = self.gateways.iter().any(|gateway| {
                gateway.address.contains(prefix) && gateway.address.prefix_len() >= length
            });
            (nearest.prefix != *prefix && !is_connected)
                .then(|| Route { prefix: *prefix, via: Arc::clone(&nearest.via) })
        };
        prefixes.collect::<BTreeSet<_>>().into_iter().filter_map(route_for).collect()
    }

    /// The gateway with the narrowest subnet that has `address`.
    pub fn gateway_towards(&self, address: IpAddr) -> Option<&Gateway> {
        let on_link = self.gateways.iter().filter(|gateway| gateway.address.contains(&address));
        on_link.max_by_key(|gateway| gateway.address.prefix_len())
    }
}
