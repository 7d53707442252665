//! A NIC for ordinary programs on real interfaces. `switch::nic` has its settings.

use ipnet::IpNet;
use weir_config::Failure;
use weir_config::switch::{Clock, Document, Interface, nic};
use weir_config::yaml::Node;
use weir_linux::claim::{Claim, stop_offloading};
use weir_linux::host::{self, Device, Namespace, Netlink, Privilege, VethEnd};
use weir_pipeline::settings::Settings;
use weir_pipeline::units::Bytes;
use weir_pipeline::wire::ethernet::Mac;
use weir_xdp::{Gate, Kernel};

use crate::daemon::{Daemon, Mode, Slot, examine_free};
use crate::preflight::{check_mtu, describe};

/// The host port's ifindex. The XDP program tells ports apart by ifindex, so it must differ from
/// the wire's, which is in another namespace.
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
pub fn connect_host(end: &VethEnd, namespace: &Namespace) -> Result<Device, weir_linux::Error> {
    let own = VethEnd {
        namespace,
        name: "host",
        index: HOST_PORT_INDEX,
        mac: Mac([2, 0, 2, 0, 0, 0]),
        mtu: end.mtu,
    };
    Namespace::connect(&own, end)?;
    end.namespace.enter(|| stop_offloading(&Netlink::open()?.link(end.name)?))?;
    namespace.enter(|| Claim::own(own.name))
}

/// Applies backpressure to the programs that send on `name`. If the kernel lacks the qdiscs, the
/// NIC runs without it and counts what overflows.
pub fn open_gate(namespace: Namespace, name: &str, settings: &Settings) -> Option<Gate> {
    let gate =
        Gate::open(namespace, name, &settings.ports[nic::HOST.index()], settings.buffer.cell);
    let warn = |cause: &_| {
        log::warn!(
            "programs will not wait for the NIC, so it may drop lossless frames: {cause}; the \
             kernel needs sch_htb, sch_tbf and, before 6.6, sch_ingress and cls_bpf"
        );
    };
    gate.inspect_err(warn).ok()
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
    let facts = examine_free(&[wire])?;
    Claim::check(&facts[0], force)?;
    let interface = Interface { queues: 1, ..describe(&facts[0].link) };
    let document = Document::new(nic::layers(&layers, port, interface.mac, queue)?)?;
    let mtu = document.config().resolve(Clock::Real, &[interface; 2])?.settings.ports
        [nic::WIRE.index()]
    .mtu;
    check_mtu(&facts[0].link, mtu, &Kernel::examine()?)?;
    let mut slots = Slot::claim(&facts, force)?;

    let end =
        VethEnd { namespace: &Namespace::current()?, name, index: 0, mac: interface.mac, mtu };
    slots.push(Slot::own(connect_host(&end, &Namespace::new()?)?));
    let mut daemon = Daemon::open(document, slots, Mode::Nic)?;
    if let Some(gate) = open_gate(Namespace::current()?, name, daemon.settings()) {
        daemon.put_behind(gate)?;
    }
    netlink.bring_up(name, addresses)?;
    Ok(daemon)
}
