//! Which VLANs a port carries, and how it tags them (IEEE 802.1Q).

use weir_classifier::ether_type;

use crate::FramePool;
use crate::units::{PortId, Priority};
use crate::wire::ethernet::{self, TAG_LENGTH};

/// The VLAN of untagged frames on a port with no VLAN settings.
pub const DEFAULT_VLAN: u16 = 1;
const ID_MASK: u16 = 0x0fff;
const FIRST_LAG: u16 = 0x8000;
const ADDRESSES: usize = 12;

/// A routed port is a domain of its own, numbered after the VLANs.
pub fn routed_domain(port: PortId) -> u16 {
    ID_MASK + 1 + port.0
}

#[inline]
pub fn routed_port(domain: u16) -> Option<PortId> {
    (ID_MASK + 1..FIRST_LAG).contains(&domain).then(|| PortId(domain - ID_MASK - 1))
}

/// So is a routed LAG, numbered after the ports.
pub fn lag_domain(lag: usize) -> u16 {
    FIRST_LAG + lag as u16
}

#[inline]
pub fn routed_lag(domain: u16) -> Option<usize> {
    domain.checked_sub(FIRST_LAG).map(usize::from)
}

#[inline]
pub fn is_vlan(domain: u16) -> bool {
    domain <= ID_MASK
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct VlanSet(Box<[u64; 64]>);

impl VlanSet {
    pub fn contains(&self, vlan: u16) -> bool {
        self.0.get(usize::from(vlan / 64)).is_some_and(|word| word >> (vlan % 64) & 1 != 0)
    }
}

impl FromIterator<u16> for VlanSet {
    fn from_iter<I: IntoIterator<Item = u16>>(vlans: I) -> Self {
        let mut words = Box::new([0; 64]);
        for vlan in vlans {
            words[usize::from((vlan & ID_MASK) / 64)] |= 1 << (vlan % 64);
        }
        Self(words)
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub enum VlanMode {
    /// Carries every VLAN, and leaves frames as they came where that keeps their VLAN.
    #[default]
    Transparent,
    /// An access port has only `untagged`; a trunk has `tagged`, and perhaps a native VLAN.
    Member { untagged: Option<u16>, tagged: VlanSet },
    /// Bridges nothing. With `priority_tags`, frames leave with their PCP in a tag of VLAN 0.
    Routed { domain: u16, priority_tags: bool },
}

impl VlanMode {
    /// For a port that carries no VLAN.
    pub fn none() -> Self {
        Self::Member { untagged: None, tagged: VlanSet::from_iter([]) }
    }

    /// The VLAN of a frame that arrives with `tag`, if the port carries it.
    #[inline]
    pub(crate) fn admit(&self, tag: Option<u16>) -> Option<u16> {
        match (tag.map_or(0, |tag| tag & ID_MASK), self) {
            (0, Self::Transparent) => Some(DEFAULT_VLAN),
            (0, Self::Member { untagged, .. }) => *untagged,
            (0, Self::Routed { domain, .. }) => Some(*domain),
            (vlan, _) => self.carries(vlan).then_some(vlan),
        }
    }

    #[inline]
    pub fn carries(&self, vlan: u16) -> bool {
        match self {
            Self::Transparent => vlan <= ID_MASK,
            Self::Routed { domain, .. } => *domain == vlan,
            Self::Member { untagged, tagged } => *untagged == Some(vlan) || tagged.contains(vlan),
        }
    }

    /// The tag with which a frame of `vlan` leaves, given the one that it has.
    #[inline(always)]
    pub(crate) fn egress_tag(
        &self,
        vlan: u16,
        tag: Option<u16>,
        priority: Priority,
    ) -> Option<u16> {
        let marking = tag.map_or(u16::from(priority.get()) << 13, |tag| tag & !ID_MASK);
        match self {
            Self::Transparent if self.admit(tag) == Some(vlan) => tag,
            Self::Transparent if vlan == DEFAULT_VLAN => Some(marking),
            Self::Routed { priority_tags, .. } => priority_tags.then_some(marking),
            Self::Member { untagged, .. } if *untagged == Some(vlan) => None,
            _ => Some(marking | vlan),
        }
    }
}

/// Pushes, pops or rewrites the outer tag. Only the two addresses move. Fails if the frame is
/// shared and there is no memory for a copy.
pub(crate) fn retag<P: FramePool>(
    pool: &mut P,
    frame: &mut P::Frame,
    tag: Option<u16>,
) -> Option<()> {
    let is_tagged = ethernet::Header::parse(pool.head_mut(frame)?)?.tag.is_some();
    let Some(tag) = tag else {
        if is_tagged {
            pool.head_mut(frame)?.copy_within(..ADDRESSES, TAG_LENGTH);
            pool.move_start(frame, TAG_LENGTH as isize);
        }
        return Some(());
    };
    if !is_tagged {
        pool.move_start(frame, -(TAG_LENGTH as isize));
        let head = pool.head_mut(frame)?;
        head.copy_within(TAG_LENGTH..TAG_LENGTH + ADDRESSES, 0);
        head[ADDRESSES..ADDRESSES + 2].copy_from_slice(&ether_type::VLAN.to_be_bytes());
    }
    pool.head_mut(frame)?[ADDRESSES + 2..ADDRESSES + 4].copy_from_slice(&tag.to_be_bytes());
    Some(())
}
