//! Builds a lab in the kernel: a namespace for each node, a veth pair for each link, and XDP and
//! AF_XDP on every end. Nothing has a name outside this process, so labs cannot collide.

use std::collections::BTreeMap;

use weir_classifier::PortTable;
use weir_config::Failure;
use weir_daemon::daemon::xdp_mode;
use weir_daemon::nic::{connect_host, open_gate};
use weir_daemon::preflight::examine_all;
use weir_linux::claim::{Claim, stop_offloading};
use weir_linux::host::{self, Device, Namespace, Netlink, Privilege, User, VethEnd};
use weir_pipeline::memory::MemoryPlan;
use weir_pipeline::units::Bytes;
use weir_sim::setup::NodeSettings;
use weir_sim::topology::{Addresses, CableId, Role};
use weir_xdp::{Dataplane, Gate, Options, PortManager};

use crate::plan::Lab;

const MAX_LINKS: usize = 1024;
const MAX_MEMORY: Bytes = Bytes(8_000_000_000);
/// Well above the machine's own, since one XDP program tells a switch's ports apart by index.
const FIRST_INDEX: u32 = 1_000_000;
/// What programs call their host's interface.
const HOST_INTERFACE: &str = "eth0";

/// Dropping the last of these parts removes the lab.
pub(super) struct Testbed {
    /// One for each of [`Lab::driven_nodes`].
    pub(super) dataplanes: Vec<Dataplane>,
    pub(super) port_managers: PortManagers,
    /// The network namespace of each host that runs programs, and for the TAPs of each switch that
    /// has `control_plane: linux`.
    pub(super) kernels: BTreeMap<usize, Namespace>,
    /// For each host with a NIC, what holds its programs back while its NIC's queues are full.
    pub(super) gates: BTreeMap<usize, Gate>,
    /// Whom the lab's commands run as, if not as this process.
    pub(super) user: Option<User>,
    /// The machine's own interfaces. Last, so that they are released after the dataplanes.
    pub(super) claims: Vec<Claim>,
}

impl Testbed {
    pub(super) fn build(lab: &Lab) -> Result<Self, Failure> {
        let (topology, setup) = (lab.topology(), &lab.stages[0].setup);
        let plans: Vec<_> = lab.driven_nodes().map(|node| lab.memory_for(node)).collect();
        check_size(setup.links.len(), &plans)?;
        host::require(Privilege::Lab)?;
        host::raise_file_limit();

        let outside = topology.nodes.values().filter_map(|vertex| match &vertex.role {
            Role::Outside { interface } => Some((interface.as_str(), vertex.cables[0].link())),
            _ => None,
        });
        let facts = examine_all(outside.clone().map(|(name, _)| name))?;
        let mut claims = Claim::all(&facts, lab.takes_busy_interfaces)?;
        for (claim, (_, link)) in claims.iter_mut().zip(outside) {
            claim.set_mtu(setup.links[link].mtu)?;
        }
        let mut testbed = Self {
            dataplanes: Vec::new(),
            port_managers: PortManagers(Vec::new()),
            kernels: BTreeMap::new(),
            gates: BTreeMap::new(),
            user: User::of_sudo().filter(|_| !lab.runs_as_root && !lab.traffic.commands.is_empty()),
            claims,
        };

        let namespace = |node| match lab.fixed.raw_hosts.contains(&node) {
            true => testbed.new_kernel(),
            false => Namespace::new(),
        };
        let namespaces = (0..setup.nodes.len()).map(namespace).collect::<Result<Vec<_>, _>>()?;
        connect_links(lab, &namespaces)?;
        for &host in &lab.fixed.raw_hosts {
            namespaces[host].enter(bring_up_raw)?;
            testbed.kernels.insert(host, namespaces[host].try_clone()?);
        }
        for switch in setup.linux_switches() {
            let kernel = testbed.new_kernel()?;
            kernel.enter(|| Netlink::open()?.bring_up("lo", &[]))?;
            testbed.kernels.insert(switch, kernel);
        }
        for (node, plan) in lab.driven_nodes().zip(&plans) {
            let devices = testbed.devices(lab, node, &namespaces[node])?;
            let tables: Vec<PortTable> = match &*setup.nodes[node] {
                NodeSettings::Switch(settings) | NodeSettings::Nic(settings) => {
                    settings.ports.iter().map(|port| port.table).collect()
                }
                NodeSettings::Host(nics) => nics.iter().map(|nic| nic.table).collect(),
            };
            let options = Options {
                cut_through: false,
                xdp: xdp_mode(lab.backgrounds[0].resources[node].xdp),
                ..Options::default()
            };
            let (dataplane, port_manager) = PortManager::start(&devices, plan, &tables, options)?;
            testbed.dataplanes.push(dataplane);
            testbed.port_managers.0.push(port_manager);
        }
        Ok(testbed)
    }

    /// A network namespace for programs.
    fn new_kernel(&self) -> Result<Namespace, weir_linux::Error> {
        if self.user.is_some() { Namespace::for_a_user() } else { Namespace::new() }
    }

    /// A node's interfaces, in port order.
    fn devices(
        &mut self,
        lab: &Lab,
        node: usize,
        namespace: &Namespace,
    ) -> Result<Vec<Device>, Failure> {
        let (topology, setup) = (lab.topology(), &lab.stages[0].setup);
        let own = |name: &str| namespace.enter(|| Claim::own(name));
        let device =
            |&cable: &CableId| match topology.end(cable).node.checked_sub(setup.nodes.len()) {
                Some(outside) => Ok(self.claims[outside].device().clone()),
                None => own(&interface_name(cable)),
            };
        let mut devices =
            topology.nodes[node].cables.iter().map(device).collect::<Result<Vec<_>, _>>()?;
        if lab.fixed.program_hosts.contains(&node) {
            let kernel = self.new_kernel()?;
            let link = &devices[0].link;
            let end = VethEnd {
                namespace: &kernel,
                name: HOST_INTERFACE,
                index: 0,
                mac: Addresses::mac(node),
                mtu: link.mtu,
            };
            devices.push(connect_host(&end, namespace)?);
            kernel.enter(|| address_host(&lab.fixed.layout.addresses, node))?;
            if let NodeSettings::Nic(settings) = &*setup.nodes[node]
                && let Some(gate) = open_gate(kernel.try_clone()?, HOST_INTERFACE, settings)
            {
                self.gates.insert(node, gate);
            }
            self.kernels.insert(node, kernel);
        }
        Ok(devices)
    }
}

fn interface_name(cable: CableId) -> String {
    format!("cable{}", cable.0)
}

fn connect_links(lab: &Lab, namespaces: &[Namespace]) -> Result<(), weir_linux::Error> {
    let topology = lab.topology();
    for (cable, link) in topology.cables().step_by(2).zip(&lab.stages[0].setup.links) {
        let names = [cable, cable.reverse()].map(|cable| (cable, interface_name(cable)));
        let ends = names.each_ref().map(|(cable, name)| {
            let node = topology.start(*cable).node;
            let (name, index, mac) = match lab.fixed.raw_hosts.contains(&node) {
                true => (HOST_INTERFACE, 0, Addresses::mac(node)),
                false => (name.as_str(), FIRST_INDEX + cable.0, Addresses::port_mac(*cable)),
            };
            Some(VethEnd { namespace: namespaces.get(node)?, name, index, mac, mtu: link.mtu })
        });
        if let [Some(near), Some(far)] = &ends {
            Namespace::connect(near, far)?;
        }
    }
    Ok(())
}

/// With no address and no IPv6, the kernel sends nothing of its own and answers nothing.
fn bring_up_raw() -> Result<(), weir_linux::Error> {
    Netlink::open()?.bring_up("lo", &[])?;
    stop_offloading(&Claim::own(HOST_INTERFACE)?.link)
}

fn address_host(addresses: &Addresses, host: usize) -> Result<(), weir_linux::Error> {
    let (netlink, families) = (Netlink::open()?, 1 + usize::from(host::has_ipv6()));
    netlink.bring_up("lo", &[])?;
    netlink.bring_up(HOST_INTERFACE, &addresses.host(host).0[..families])?;
    for gateway in &addresses.gateway(host).0[..families] {
        netlink.add_default_route(gateway.addr())?;
    }
    Ok(())
}

fn check_size(links: usize, plans: &[MemoryPlan]) -> Result<(), Failure> {
    let memory =
        plans.iter().fold(Bytes(0), |total, plan| Bytes(total.0.saturating_add(plan.bytes().0)));
    if links <= MAX_LINKS && memory <= MAX_MEMORY {
        return Ok(());
    }
    Err(Failure::Machine(format!(
        "with real frames a lab has at most {MAX_LINKS} links and {MAX_MEMORY} of frame memory, \
         and this one needs {links} and {memory}; use virtual time, or lower \
         `switch.buffer.shared`, the speeds or the cables"
    )))
}

/// One for each node. They are closed together.
pub(super) struct PortManagers(pub(super) Vec<PortManager>);

impl Drop for PortManagers {
    fn drop(&mut self) {
        weir_xdp::close_together(std::mem::take(&mut self.0));
    }
}
