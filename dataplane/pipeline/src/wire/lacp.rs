//! The LACPDU (IEEE 802.1AX, 6.4.2).

use weir_classifier::ether_type;

use super::ethernet::{HEADER_LENGTH, Mac};
use super::word;

const SLOW_PROTOCOLS: Mac = Mac([0x01, 0x80, 0xc2, 0, 0, 0x02]);
const SUBTYPE: u8 = 1;
const VERSION: u8 = 1;
const LENGTH: usize = 124;
const ACTOR_AT: usize = HEADER_LENGTH + 2;
const PARTNER_AT: usize = ACTOR_AT + INFORMATION_LENGTH;
const COLLECTOR_AT: usize = PARTNER_AT + INFORMATION_LENGTH;
const INFORMATION_LENGTH: usize = 20;

/// The bits of a [`Participant`]'s state.
pub(crate) mod state {
    pub(crate) const ACTIVITY: u8 = 1 << 0;
    /// Set for the short timeout.
    pub(crate) const TIMEOUT: u8 = 1 << 1;
    pub(crate) const AGGREGATION: u8 = 1 << 2;
    pub(crate) const SYNCHRONIZATION: u8 = 1 << 3;
    pub(crate) const COLLECTING: u8 = 1 << 4;
    pub(crate) const DISTRIBUTING: u8 = 1 << 5;
    pub(crate) const DEFAULTED: u8 = 1 << 6;
    pub(crate) const EXPIRED: u8 = 1 << 7;
}

/// One end of a link.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Participant {
    pub(crate) system_priority: u16,
    pub(crate) system: Mac,
    pub(crate) key: u16,
    pub(crate) port_priority: u16,
    pub(crate) port: u16,
    pub(crate) state: u8,
}

impl Participant {
    pub(crate) fn has(&self, bits: u8) -> bool {
        self.state & bits == bits
    }

    /// Whether both name the same port, and agree on these bits of its state.
    pub(crate) fn matches(self, other: Self, bits: u8) -> bool {
        Self { state: self.state & bits, ..self } == Self { state: other.state & bits, ..other }
    }

    fn parse(bytes: &[u8]) -> Option<Self> {
        Some(Self {
            system_priority: word(bytes, 2)?,
            system: Mac(*bytes.get(4..)?.first_chunk()?),
            key: word(bytes, 10)?,
            port_priority: word(bytes, 12)?,
            port: word(bytes, 14)?,
            state: *bytes.get(16)?,
        })
    }

    fn emit(&self, tlv_type: u8, out: &mut [u8]) {
        out[..2].copy_from_slice(&[tlv_type, INFORMATION_LENGTH as u8]);
        out[4..10].copy_from_slice(&self.system.0);
        for (at, word) in
            [(2, self.system_priority), (10, self.key), (12, self.port_priority), (14, self.port)]
        {
            out[at..at + 2].copy_from_slice(&word.to_be_bytes());
        }
        out[16] = self.state;
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Lacpdu {
    pub(crate) actor: Participant,
    pub(crate) partner: Participant,
}

impl Lacpdu {
    /// As the standard asks, the version and the TLV types are not checked.
    pub(crate) fn parse(frame: &[u8]) -> Option<Self> {
        let is_lacp =
            word(frame, 12)? == ether_type::SLOW_PROTOCOLS && *frame.get(HEADER_LENGTH)? == SUBTYPE;
        Some(Self {
            actor: Participant::parse(frame.get(ACTOR_AT..).filter(|_| is_lacp)?)?,
            partner: Participant::parse(frame.get(PARTNER_AT..)?)?,
        })
    }

    pub(crate) fn emit(&self, source: Mac) -> [u8; LENGTH] {
        let mut frame = [0; LENGTH];
        frame[..6].copy_from_slice(&SLOW_PROTOCOLS.0);
        frame[6..12].copy_from_slice(&source.0);
        frame[12..14].copy_from_slice(&ether_type::SLOW_PROTOCOLS.to_be_bytes());
        frame[HEADER_LENGTH..ACTOR_AT].copy_from_slice(&[SUBTYPE, VERSION]);
        self.actor.emit(1, &mut frame[ACTOR_AT..]);
        self.partner.emit(2, &mut frame[PARTNER_AT..]);
        frame[COLLECTOR_AT..COLLECTOR_AT + 2].copy_from_slice(&[3, 16]);
        frame
    }
}
