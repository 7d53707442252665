//! The next hops that IPv4 flows have lately been given, where only a change of the switch's state
//! could give them another.

use super::routes::transport_words;
use crate::buffer::PriorityGroupId;
use crate::units::PortId;
use crate::wire::ethernet::Mac;
use crate::wire::ip;

const FLOWS_FOR_A_PORT: usize = 32;
const MOST_FLOWS: usize = 1024;

/// All that a flow's hash and its choice of a next hop depend on.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct FlowKey {
    addresses: u64,
    transport: u64,
    group: PriorityGroupId,
}

#[derive(Clone, Copy)]
pub(crate) struct Way {
    pub(crate) domain: u16,
    pub(crate) mac: Mac,
    pub(crate) egress: PortId,
}

/// A flow has one place, which the latest to need it has.
#[derive(Default)]
pub(crate) struct RecentFlows {
    places: Vec<Option<(FlowKey, Way)>>,
    /// That of the switch's state, when they were found.
    version: u64,
}

impl FlowKey {
    #[inline(always)]
    pub(crate) fn of(group: PriorityGroupId, frame: &[u8], ip: ip::Header) -> Option<Self> {
        let addresses = u64::from_le_bytes(ip.address_bytes(frame).try_into().ok()?);
        let [ports, rest] = transport_words(frame, ip, true).map(u64::from);
        Some(Self { addresses, transport: ports << 32 | rest, group })
    }
}

impl RecentFlows {
    pub(crate) fn resize(&mut self, ports: usize) {
        self.places.resize((FLOWS_FOR_A_PORT * ports).next_power_of_two().min(MOST_FLOWS), None);
    }

    #[inline(always)]
    fn place_of(&self, key: FlowKey) -> usize {
        let mixed =
            (key.addresses ^ key.transport.rotate_left(7)).wrapping_mul(0x9e37_79b9_7f4a_7c15);
        (((mixed >> 32) * self.places.len() as u64) >> 32) as usize
    }

    #[inline(always)]
    pub(crate) fn find(&self, key: FlowKey, version: u64) -> Option<Way> {
        match self.places.get(self.place_of(key))? {
            Some((own, way)) if *own == key && self.version == version => Some(*way),
            _ => None,
        }
    }

    pub(crate) fn keep(&mut self, key: FlowKey, way: Way, version: u64) {
        if std::mem::replace(&mut self.version, version) != version {
            self.places.fill(None);
        }
        let place = self.place_of(key);
        self.places[place] = Some((key, way));
    }
}
