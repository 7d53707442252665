//! A NIC for ordinary programs on real interfaces. `switch::nic` has its settings.

use ipnet::IpNet;
use weir_pipeline::units::Bytes;
use weir_pipeline::wire::ethernet::Mac;
use weir_xdp::host::{self, Claim, Device, Namespace, Netlink, Privilege, VethEnd};

use crate::Failure;
use crate::daemon::{Daemon, Manner, Seat, describe};
use crate::switch::{Clock, Document, nic};
use crate::yaml::Node;

/// Well above the wire's, since one XDP program tells the two ports apart by index.
const HOST_PORT_INDEX: u32 = 2_000_000;

pub struct NicRequest<'a> {
    /// The interface that leads to the switch.
    pub wire: &'a str,
    /// The interface to make for programs.
    pub name: &'a str,
    pub addresses: &'a [IpNet],
    /// Documents whose profile and classes the NIC takes.
    pub layers: Vec<Node>,
    /// The wire port's own settings.
    pub port: Node,
    pub queue: Bytes,
    pub force: bool,
}

/// Makes the interface `end` for programs, and returns the NIC's side of it, in `namespace`.
pub fn connect_host(end: &VethEnd, namespace: &Namespace) -> Result<Device, weir_xdp::Error> {
    let own = VethEnd {
        namespace,
        name: "host",
        index: HOST_PORT_INDEX,
        mac: Mac([2, 0, 2, 0, 0, 0]),
        mtu: end.mtu,
    };
    Namespace::connect(&own, end)?;
    namespace.enter(|| Ok(Claim::new([own.name], false)?.keep().swap_remove(0)))
}

/// Starts the NIC. The new interface's other end is in a namespace that only this process holds,
/// so the interface goes with the process.
pub fn start(request: NicRequest) -> Result<Daemon, Failure> {
    let NicRequest { wire, name, addresses, layers, port, queue, force } = request;
    if !(1..=15).contains(&name.len())
        || name.contains(|c: char| "/:%".contains(c) || c.is_whitespace())
    {
        return Err(Failure::Input(format!(
            "`{name}` cannot be an interface's name: use up to 15 letters and digits"
        )));
    }
    nic::config(&layers, port.clone(), Mac::default(), queue)?;
    host::require(Privilege::Lab)?;
    host::raise_file_limit();
    let netlink = Netlink::open()?;
    if netlink.link(name).is_ok() {
        return Err(Failure::Input(format!(
            "there is an interface `{name}`; choose another --name"
        )));
    }
    let mut claim = crate::daemon::claim(&[wire], force)?;
    let interface = describe(&claim.devices()[0].link);
    let document = Document::new(nic::layers(&layers, port, interface.mac, queue)?)?;
    let mtu = document.config().resolve(Clock::Real, &[interface; 2])?.settings.ports
        [nic::WIRE.index()]
    .mtu;
    claim.set_mtu(0, mtu)?;

    let end =
        VethEnd { namespace: &Namespace::current()?, name, index: 0, mac: interface.mac, mtu };
    let host = Seat::new(connect_host(&end, &Namespace::new()?)?, None);
    let daemon = Daemon::open(document, Seat::of_each(claim).chain([host]).collect(), Manner::Nic)?;
    netlink.bring_up(name, addresses)?;
    Ok(daemon)
}
