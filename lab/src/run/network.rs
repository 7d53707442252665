//! The state of every node and cable, whichever engine moves it on.

use std::sync::Arc;

use weir_classifier::PortTable;
use weir_pipeline::units::{Bytes, PortId, Priority, Time};
use weir_pipeline::{FramePool, Intake, Node, Ring, Room, Switch};

use super::cable::Cables;
use super::capture::Recorder;
use crate::host::Host;
use crate::plan::{Lab, NodeSettings, NodeSetup, Stage};

/// A switch or a host. The NIC of a host that runs programs is a switch.
pub(super) enum Element<F> {
    Switch(Box<Switch<F>>),
    Host(Box<Host>),
}

pub(super) struct Network<F> {
    /// Numbered as in the topology, which has what is outside the lab after these.
    pub(super) elements: Vec<Element<F>>,
    pub(super) cables: Cables,
    /// What each element has been given.
    setups: Vec<Arc<NodeSetup>>,
}

impl<F> Network<F> {
    pub(super) fn new(lab: &Lab, recorder: Option<Recorder>) -> Self {
        let elements = lab.stages[0].setup.nodes.iter().map(|node| match &node.settings {
            NodeSettings::Switch(settings) | NodeSettings::Nic(settings) => {
                Element::Switch(Switch::new(settings.clone()).into())
            }
            NodeSettings::Host(settings) => Element::Host(Host::new(settings.clone()).into()),
        });
        let setups = lab.stages[0].setup.nodes.clone();
        Self { elements: elements.collect(), cables: Cables::new(lab, recorder), setups }
    }

    /// Gives every node and cable its settings. Telling nodes of their links is the engine's part.
    pub(super) fn configure(&mut self, stage: &Stage, now: Time) {
        for (node, (element, setup)) in self.elements.iter_mut().zip(&stage.setup.nodes).enumerate()
        {
            let is_new =
                !Arc::ptr_eq(&std::mem::replace(&mut self.setups[node], Arc::clone(setup)), setup);
            match (element, &setup.settings) {
                (
                    Element::Switch(switch),
                    NodeSettings::Switch(settings) | NodeSettings::Nic(settings),
                ) if is_new && switch.settings() != settings => {
                    drop(switch.reconfigure(settings.clone(), now))
                }
                (Element::Host(host), NodeSettings::Host(settings)) => {
                    host.reconfigure(
                        settings.clone(),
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
            Element::Switch(_) => unreachable!("the plan puts flows only on the lab's own hosts"),
        }
    }

    pub(super) fn has_work(&self) -> bool {
        self.elements
            .iter()
            .any(|element| matches!(element, Element::Host(host) if host.has_work()))
    }

    pub(super) fn queued_frames(&self) -> u64 {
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
    fn next_stirred(&mut self) -> Option<PortId> {
        either!(self, node => Node::<P>::next_stirred(&mut **node))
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
