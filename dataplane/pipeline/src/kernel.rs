//! What the pipeline asks of a kernel that owns the switch's addresses, routes and neighbours.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use crate::router::{Gateway, Routes};
use crate::wire::ethernet::Mac;

/// Each call comes from the thread that forwards, so none may block.
pub trait Kernel: Send {
    /// Takes an untagged frame that arrived in `domain`. Returns whether there was room for it.
    fn deliver(&mut self, domain: u16, trap: Trap, frame: &[u8]) -> bool;
    /// Says that frames are being sent to this neighbour, so it is to be found and kept fresh.
    fn resolve(&mut self, domain: u16, address: IpAddr);
    /// Says that a domain may have gained its first link, or lost its last.
    fn links_changed(&mut self);
}

/// The kinds of traffic to and from the kernel. Each is policed apart, so that none can crowd out another.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Trap {
    /// BFD, OSPF and VRRP on the link itself.
    Hello,
    /// BGP on the link itself.
    Bgp,
    /// The same with a peer that is further away.
    Multihop,
    /// ARP and neighbour discovery that concern the switch.
    Neighbor,
    Dhcp,
    Unicast,
    Broadcast,
}

impl Trap {
    pub const COUNT: usize = Self::Broadcast as usize + 1;
}

/// Where one of the kernel's routes leads.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Target {
    /// To the kernel itself.
    Local,
    Blackhole,
    Unreachable,
    Paths(Arc<[Path]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Path {
    pub domain: u16,
    /// Without one, the destination is on the link.
    pub gateway: Option<IpAddr>,
    pub weight: u16,
}

/// The kernel's routes, ready for forwarding. Building one takes long, so it is done apart.
#[derive(Default)]
pub struct Fib(pub(crate) Routes);

impl Fib {
    /// `domains` have an interface. Of `addresses`, those of no such interface have domain 0. Of
    /// equal prefixes the last wins.
    pub fn new<'a>(
        routes: impl Iterator<Item = (IpNet, &'a Target)>,
        addresses: Vec<Gateway>,
        domains: impl Iterator<Item = u16>,
    ) -> Self {
        Self(Routes::of_kernel(routes, addresses, domains))
    }

    /// Makes these the router's too, each in its domain, as VRRP's virtual MAC is.
    pub fn with_macs(mut self, macs: Vec<(u16, Mac)>) -> Self {
        self.0.macs = macs;
        self
    }
}
