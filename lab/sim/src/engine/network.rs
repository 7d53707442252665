//! The state of every node and cable, whichever engine moves it on.

use std::sync::Arc;

use weir_classifier::PortTable;
use weir_pipeline::units::{Bytes, PortId, Priority, Time};
use weir_pipeline::{FramePool, Intake, Node, Ring, Room, Switch};

use super::{Cables, Recorder};
use crate::host::{Host, Nic};
use crate::setup::{NodeSettings, Setup, Stage};
use crate::topology::{Layout, NodePort};

/// A switch or a host. The NIC of a host that runs programs is a switch.
pub enum Element<F> {
    Switch(Box<Switch<F>>),
    Host(Box<Host>),
}

/// Every node and cable of a lab. `F` is the handle by which a switch holds a frame.
pub struct Network<F> {
    /// Numbered as in the topology, which has what is outside the lab after these.
    pub elements: Vec<Element<F>>,
    pub cables: Cables,
    /// What each element has been given.
    setups: Vec<Arc<NodeSettings>>,
    pub(super) layout: Arc<Layout>,
}

impl<F> Network<F> {
    pub fn new(layout: &Arc<Layout>, setup: &Setup, recorder: Option<Box<dyn Recorder>>) -> Self {
        let elements = setup.nodes.iter().map(|node| match &**node {
            NodeSettings::Switch(settings) | NodeSettings::Nic(settings) => {
                Element::Switch(Switch::new(settings.clone()).into())
            }
            NodeSettings::Host(settings) => Element::Host(Host::new(settings).into()),
        });
        let setups = setup.nodes.clone();
        Self {
            elements: elements.collect(),
            cables: Cables::new(layout, setup, recorder),
            setups,
            layout: Arc::clone(layout),
        }
    }

    /// Gives every node and cable its settings. Telling nodes of their links is the engine's part.
    pub fn configure(&mut self, stage: &Stage, now: Time) {
        for (node, (element, setup)) in self.elements.iter_mut().zip(&stage.setup.nodes).enumerate()
        {
            let is_new =
                !Arc::ptr_eq(&std::mem::replace(&mut self.setups[node], Arc::clone(setup)), setup);
            match (element, &**setup) {
                (
                    Element::Switch(switch),
                    NodeSettings::Switch(settings) | NodeSettings::Nic(settings),
                ) if is_new && switch.settings() != settings => {
                    drop(switch.reconfigure(settings.clone(), now))
                }
                (Element::Host(host), NodeSettings::Host(settings)) => {
                    host.reconfigure(
                        settings,
                        stage.storms.get(&node).copied().unwrap_or_default(),
                        now,
                    );
                }
                _ => {}
            }
        }
        self.cables.configure(stage);
    }

    pub(super) fn host(&mut self, node: usize) -> &mut Host {
        match &mut self.elements[node] {
            Element::Host(host) => host,
            Element::Switch(_) => unreachable!("flows are only between RoCE hosts"),
        }
    }

    pub(super) fn host_ref(&self, node: usize) -> &Host {
        match &self.elements[node] {
            Element::Host(host) => host,
            Element::Switch(_) => unreachable!("flows are only between RoCE hosts"),
        }
    }

    pub(super) fn nic(&mut self, NodePort { node, port }: NodePort) -> &mut Nic {
        &mut self.host(node).nics[port.index()]
    }

    pub(super) fn nic_ref(&self, NodePort { node, port }: NodePort) -> &Nic {
        &self.host_ref(node).nics[port.index()]
    }

    /// Whether any host has traffic still to finish.
    pub fn has_work(&self) -> bool {
        self.elements
            .iter()
            .any(|element| matches!(element, Element::Host(host) if host.has_work()))
    }

    /// The frames that all switches hold.
    pub fn queued_frames(&self) -> u64 {
        let queued = |element: &Element<F>| match element {
            Element::Switch(switch) => switch.queued_frames(),
            Element::Host(_) => 0,
        };
        self.elements.iter().map(queued).sum()
    }
}

macro_rules! either {
    ($element:expr, $node:ident => $call:expr) => {
        match $element {
            Element::Switch($node) => $call,
            Element::Host($node) => $call,
        }
    };
}

impl<P: FramePool> Node<P> for Element<P::Frame> {
    #[inline]
    fn table(&self, port: PortId) -> &PortTable {
        either!(self, node => Node::<P>::table(&**node, port))
    }

    #[inline]
    fn burst(&self, port: PortId) -> Bytes {
        either!(self, node => Node::<P>::burst(&**node, port))
    }

    #[inline]
    fn receive(&mut self, pool: &mut P, port: PortId, frame: P::Frame, ring: Ring, now: Time) {
        either!(self, node => node.receive(pool, port, frame, ring, now))
    }

    #[inline]
    fn transmit(&mut self, pool: &mut P, port: PortId, room: Room, now: Time) -> Option<P::Frame> {
        either!(self, node => node.transmit(pool, port, room, now))
    }

    #[inline]
    fn deadline(&self, port: PortId) -> Time {
        either!(self, node => Node::<P>::deadline(&**node, port))
    }

    #[inline]
    fn next_dirty(&mut self) -> Option<PortId> {
        either!(self, node => Node::<P>::next_dirty(&mut **node))
    }

    fn set_link(&mut self, pool: &mut P, port: PortId, up: bool, now: Time) {
        either!(self, node => node.set_link(pool, port, up, now))
    }

    #[inline]
    fn caught_up(&mut self, port: PortId, now: Time) {
        either!(self, node => Node::<P>::caught_up(&mut **node, port, now))
    }

    #[inline]
    fn settle(&mut self, port: PortId) {
        either!(self, node => Node::<P>::settle(&mut **node, port))
    }

    fn intake(&self, port: PortId, priority: Priority) -> Intake {
        either!(self, node => Node::<P>::intake(&**node, port, priority))
    }

    #[inline]
    fn headroom_chunks_used(&self, port: PortId) -> u64 {
        either!(self, node => Node::<P>::headroom_chunks_used(&**node, port))
    }
}
