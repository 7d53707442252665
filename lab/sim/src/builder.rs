//! Gives a topology its settings, in typed form.

use std::collections::BTreeMap;
use std::sync::Arc;

use weir_classifier::PortTable;
use weir_pipeline::buffer_policy::{BufferPolicy, SharedPolicy};
use weir_pipeline::headroom::{Delays, standard_reaction};
use weir_pipeline::settings::{
    DEFAULT_VLAN, Gateway, LAB_KEEPALIVE, LinkSettings, MAX_BUFFER, MTUS, PortSettings, Queueing,
    Settings, VlanMode, routed_domain,
};
use weir_pipeline::units::{Bytes, Duration, PortId, Priority, Rate};

use crate::congestion::{Algorithm, CongestionControl, Telemetry};
use crate::error::{Error, ensure};
use crate::host::{HostSettings, PATH_MTUS};
use crate::setup::{LinkSetup, LossRule, NodeSettings, Setup};
use crate::topology::{Addresses, CableId, Layout, NodeId, NodePort, Role, Topology};
use crate::{Class, Simulation};

type HostChange = Box<dyn Fn(&str, &mut HostSettings)>;

/// Starts with what a lab's file has by default: 100G links, the profile `roce`, and go-back-N hosts
/// with no congestion control. Nothing is checked until [`Self::build`].
///
/// ```
/// use weir_sim::congestion::dcqcn::Dcqcn;
/// use weir_sim::units::Rate;
/// use weir_sim::{Builder, Class, LinkSetup, Shape};
///
/// let speed = Rate(40_000_000_000);
/// let simulation = Builder::new(Shape::fat_tree(4)?.topology()?)
///     .links(LinkSetup { speed, mtu: 4200, ..LinkSetup::default() })
///     .class(Class { lossless: false, ..Class::roce() })
///     .congestion_control(Dcqcn::scaled_to(speed))
///     .hosts(|_name, host| host.path_mtu = 4096)
///     .build()?;
/// assert_eq!(simulation.topology().hosts().count(), 16);
/// # Ok::<(), weir_sim::Error>(())
/// ```
pub struct Builder {
    topology: Topology,
    seed: u64,
    link: LinkSetup,
    own_links: Vec<([String; 2], LinkSetup)>,
    shared: Bytes,
    cell: Bytes,
    classes: Vec<Class>,
    queueing: Queueing,
    policy: Option<SharedPolicy>,
    host_changes: Vec<HostChange>,
}

impl Builder {
    pub fn new(topology: Topology) -> Self {
        Self {
            topology,
            seed: 1,
            link: LinkSetup::default(),
            own_links: Vec::new(),
            shared: Bytes(12_000_000),
            cell: Bytes(256),
            classes: Class::usual(),
            queueing: Queueing::default(),
            policy: None,
            host_changes: Vec::new(),
        }
    }

    /// Seeds ECMP, ECN marking and random loss.
    pub fn seed(self, seed: u64) -> Self {
        Self { seed, ..self }
    }

    /// Sets every link that has no settings of its own.
    pub fn links(self, link: LinkSetup) -> Self {
        Self { link, ..self }
    }

    /// Sets the link between two nodes.
    pub fn link(mut self, a: &str, b: &str, link: LinkSetup) -> Self {
        self.own_links.push(([a.into(), b.into()], link));
        self
    }

    /// Sets each switch's shared buffer, and the cells in which frames are charged to it.
    pub fn buffer(self, shared: Bytes, cell: Bytes) -> Self {
        Self { shared, cell, ..self }
    }

    /// Adds a class to every switch, in place of any that has its name.
    pub fn class(mut self, class: Class) -> Self {
        self.classes.retain(|other| other.name != class.name);
        self.classes.push(class);
        self
    }

    /// Chooses where frames wait, on every switch.
    pub fn queueing(self, queueing: Queueing) -> Self {
        Self { queueing, ..self }
    }

    /// Has `policy` give every queue's limit, on every switch.
    pub fn buffer_policy(self, policy: impl BufferPolicy) -> Self {
        Self { policy: Some(SharedPolicy::new(policy)), ..self }
    }

    /// Has every host run `algorithm`.
    pub fn congestion_control(self, algorithm: impl Algorithm) -> Self {
        let algorithm = CongestionControl::new(algorithm);
        self.hosts(move |_, host| host.congestion_control = Some(algorithm.clone()))
    }

    /// Has `change` edit each host's settings. It is given the host's name.
    pub fn hosts(mut self, change: impl Fn(&str, &mut HostSettings) + 'static) -> Self {
        self.host_changes.push(Box::new(change));
        self
    }

    /// Checks every setting, and makes the simulation at time zero with no flows.
    pub fn build(mut self) -> Result<Simulation, Error> {
        self.check()?;
        // Where two classes claim a DSCP, the higher priority has it.
        self.classes.sort_by_key(|class| class.priority);
        let mut setup = Setup { links: self.link_setups()?, ..Setup::default() };
        let layout = Layout::new(std::mem::take(&mut self.topology), self.seed, false);
        let topology = &layout.topology;
        for switch in topology.switches() {
            setup.nodes.push(NodeSettings::Switch(self.switch(&layout, switch, &setup)).into());
        }
        for cable in topology.cables().filter(|&cable| topology.is_direct(cable)) {
            let port = self.port(&layout, cable, &setup.links[cable.link()]);
            setup.direct_ports.insert(cable.link(), port);
        }
        let mut has_telemetry = false;
        for host in topology.hosts() {
            let nics = topology.ports(host).map(|nic| self.nic(&layout, nic, &setup));
            let nics: Box<[_]> = nics.collect::<Result<_, _>>()?;
            has_telemetry |= nics.iter().any(|nic| nic.feedback().telemetry != Telemetry::Off);
            setup.nodes.push(NodeSettings::Host(nics).into());
        }
        for node in &mut setup.nodes {
            if let NodeSettings::Switch(switch) = Arc::make_mut(node) {
                switch.telemetry = has_telemetry;
            }
        }
        Ok(Simulation::new(layout, setup))
    }

    fn nic(&self, layout: &Layout, nic: NodePort, setup: &Setup) -> Result<HostSettings, Error> {
        let topology = &layout.topology;
        let (name, link) = (topology.name(nic.node), &setup.links[topology.cable_from(nic).link()]);
        let mac = layout.addresses.nic_mac(nic);
        let mut settings = HostSettings::behind(setup.uplink(topology, nic), link, mac);
        for change in &self.host_changes {
            change(name, &mut settings);
        }
        check_host(&settings, setup)
            .map_err(|error| Error(format!("the host `{name}`: {error}")))?;
        Ok(settings)
    }

    fn check(&self) -> Result<(), Error> {
        self.topology.check()?;
        let is_inside =
            self.topology.nodes.values().all(|node| !matches!(node.role, Role::Outside { .. }));
        ensure(is_inside, || "a simulation has only switches and hosts".into())?;
        ensure((16..=1024).contains(&self.cell.0), || "a cell is 16B to 1024B".into())?;
        ensure(self.shared <= MAX_BUFFER, || format!("a shared buffer is at most {MAX_BUFFER}"))?;
        let mut by_priority = BTreeMap::new();
        for class in &self.classes {
            class.check()?;
            if let Some(other) = by_priority.insert(class.priority, &class.name) {
                return Err(Error(format!(
                    "the classes `{other}` and `{}` have the same priority",
                    class.name
                )));
            }
        }
        Ok(())
    }

    fn link_setups(&self) -> Result<Vec<Arc<LinkSetup>>, Error> {
        let usual = Arc::new(check_link(self.link)?);
        let mut links = vec![usual; self.topology.cables().count() / 2];
        for ([a, b], own) in &self.own_links {
            links[self.topology.cable(a, b)?.link()] = check_link(*own)?.into();
        }
        Ok(links)
    }

    fn switch(&self, layout: &Layout, switch: NodeId, setup: &Setup) -> Settings {
        let cables = &layout.topology.nodes[switch].cables;
        let ports =
            cables.iter().map(|&cable| self.port(layout, cable, &setup.links[cable.link()]));
        let mut settings = Settings::new(ports.collect(), self.shared, self.cell);
        settings.buffer_policy = self.policy.clone();
        settings.queueing = self.queueing;
        settings.seed = layout.switch_seed(switch);

        let routing = &mut settings.routing;
        routing.mac = Addresses::mac(switch);
        routing.neighbors = layout.neighbors(switch);
        routing.routes = layout.routes(switch, &setup.detours);
        let mut add_gateways = |domain, addresses: Vec<_>| {
            routing
                .gateways
                .extend(addresses.into_iter().map(|address| Gateway { domain, address }))
        };
        add_gateways(DEFAULT_VLAN, layout.gateways(switch));
        for (port, &cable) in PortId::range(cables.len()).zip(cables) {
            add_gateways(routed_domain(port), layout.port_addresses(cable));
            let peer = layout.topology.end(cable);
            if !layout.topology.is_switch(peer.node) {
                settings.macs.fixed.push((layout.addresses.nic_mac(peer), port));
            }
        }
        settings
    }

    fn port(&self, layout: &Layout, cable: CableId, link: &LinkSetup) -> PortSettings {
        let (topology, start) = (&layout.topology, layout.topology.start(cable));
        let default = self.classes.iter().find(|class| class.name == "default");
        let mut port = PortSettings::new(
            topology.port_name(start),
            LinkSettings {
                framing: link.framing,
                ..LinkSettings::new(Addresses::port_mac(cable), link.speed, link.mtu)
            },
            link.mtu,
            PortTable::new(default.map_or(0, |class| class.priority)),
        );
        let delays = Delays {
            speed: link.speed,
            cable: link.delay,
            reaction: standard_reaction(link.speed),
            burst: port.link.burst,
            max_frame: port.link.max_frame,
            framing: link.framing,
        };
        port.pause_delay = delays.total();
        for class in &self.classes {
            let priority = Priority::new(class.priority);
            port.classes[priority] = class.settings(delays.headroom(self.cell));
            port.priorities.set(priority, true);
            port.obey_pfc.set(priority, class.lossless);
            for &dscp in &class.dscps {
                port.table.dscp[usize::from(dscp)] = class.priority;
            }
        }
        if topology.is_switch(topology.end(cable).node) {
            port.vlan =
                VlanMode::Routed { domain: routed_domain(start.port), priority_tags: false };
            port.is_fabric_link = true;
            port.keepalive = Some(LAB_KEEPALIVE.max(delays.least_keepalive()));
        }
        port
    }
}

fn check_link(link: LinkSetup) -> Result<LinkSetup, Error> {
    ensure((Rate(1000)..=Rate(20_000_000_000_000)).contains(&link.speed), || {
        format!("a link's speed is 1K to 20T, not {}", link.speed)
    })?;
    ensure(link.delay <= Duration::from_millis(1000), || {
        format!("a link's delay is at most 1s, not {}", link.delay)
    })?;
    ensure(MTUS.contains(&link.mtu), || {
        format!("an MTU is {} to {}, not {}", MTUS.start(), MTUS.end(), link.mtu)
    })?;
    let is_in_range = link.loss.is_none_or(|loss| match loss.rule {
        LossRule::Random(share) => (0.0..=1.0).contains(&share),
        LossRule::Every(nth) => nth > 0,
    });
    ensure(is_in_range, || "a loss is a share from 0 to 1, or one frame in 1 or more".into())?;
    Ok(link)
}

fn check_host(host: &HostSettings, setup: &Setup) -> Result<(), Error> {
    ensure(PATH_MTUS.contains(&host.path_mtu), || {
        format!("a path MTU is {} to {}", PATH_MTUS.start(), PATH_MTUS.end())
    })?;
    let (needed, least) = (host.least_mtu(), setup.links.iter().map(|link| link.mtu).min());
    ensure(least >= Some(needed), || {
        format!("a path MTU of {} needs links with an MTU of {needed}", host.path_mtu)
    })?;
    ensure(host.ack_every > 0, || "`ack_every` is at least 1".into())?;
    ensure(host.retry_count <= Some(7), || "`retry_count` is 0 to 7".into())?;
    ensure(host.cnp_dscp <= 63, || "a DSCP is 0 to 63".into())?;
    ensure(host.window != Some(Bytes(0)), || "a window must be above zero".into())?;
    ensure(host.receive_rate != Some(Rate(0)), || "`receive_rate` must be above zero".into())?;
    ensure(host.timeout.is_none_or(|time| time >= Duration::from_nanos(100)), || {
        "a timeout is at least 100ns".into()
    })?;
    host.congestion_control.as_ref().map_or(Ok(()), |algorithm| algorithm.check())
}
