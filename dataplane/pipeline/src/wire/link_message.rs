//! What the two ends of a link tell each other besides pauses: credits, keepalives and lost routes.
//!
//! They are Weir's own MAC Control frames, as short as a pause frame, so they travel as one does.

use std::net::IpAddr;

use ipnet::IpNet;
use weir_classifier::ether_type;

use super::ethernet::{MIN_FRAME, Mac};
use super::pause::DESTINATION;
use super::word;
use crate::units::{Duration, Priority};

/// The opcode for an organisation's own messages, and a locally administered identifier.
const PREFIX: [u8; 5] = [0xff, 0xfe, 0x02, b'W', b'R'];
const PREFIX_AT: usize = 14;
const BODY_AT: usize = PREFIX_AT + PREFIX.len();

const CREDIT: u8 = 1;
const KEEPALIVE: u8 = 2;
const UNREACHABLE_V4: u8 = 3;
const UNREACHABLE_V6: u8 = 4;

/// One class's running totals, in blocks. They wrap.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct CreditUpdate {
    pub priority: Priority,
    /// All that the message's sender has sent.
    pub sent: u32,
    /// The total up to which its peer may send.
    pub limit: u32,
    /// The room behind `limit`, which bounds a peer whose total is out of step.
    pub free: u32,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkMessage {
    Credit(CreditUpdate),
    /// Also ends the list of prefixes that came before it.
    Keepalive {
        interval: Duration,
        hears_peer: bool,
    },
    Unreachable(IpNet),
}

impl LinkMessage {
    pub fn parse(frame: &[u8]) -> Option<Self> {
        if word(frame, 12)? != ether_type::MAC_CONTROL || *frame.get(PREFIX_AT..BODY_AT)? != PREFIX
        {
            return None;
        }
        let (&[kind, detail], rest) = frame.get(BODY_AT..)?.split_first_chunk()?;
        let total = |at: usize| rest.as_chunks().0.get(at).copied().map(u32::from_be_bytes);
        let prefix = |address: IpAddr| IpNet::new(address, detail).ok().map(Self::Unreachable);
        match kind {
            CREDIT => Some(Self::Credit(CreditUpdate {
                priority: Priority::new(detail),
                sent: total(0)?,
                limit: total(1)?,
                free: total(2)?,
            })),
            KEEPALIVE => Some(Self::Keepalive {
                interval: Duration(u64::from_be_bytes(*rest.first_chunk()?)),
                hears_peer: detail != 0,
            }),
            UNREACHABLE_V4 => prefix((*rest.first_chunk::<4>()?).into()),
            UNREACHABLE_V6 => prefix((*rest.first_chunk::<16>()?).into()),
            _ => None,
        }
    }

    pub fn emit(&self, source: Mac) -> [u8; MIN_FRAME] {
        let mut frame = [0; MIN_FRAME];
        frame[..12].copy_from_slice([DESTINATION.0, source.0].as_flattened());
        frame[12..PREFIX_AT].copy_from_slice(&ether_type::MAC_CONTROL.to_be_bytes());
        frame[PREFIX_AT..BODY_AT].copy_from_slice(&PREFIX);
        let mut put = |kind: u8, detail: u8, rest: &[u8]| {
            frame[BODY_AT..][..2].copy_from_slice(&[kind, detail]);
            frame[BODY_AT + 2..][..rest.len()].copy_from_slice(rest);
        };
        match *self {
            Self::Credit(CreditUpdate { priority, sent, limit, free }) => put(
                CREDIT,
                priority.get(),
                [sent, limit, free].map(u32::to_be_bytes).as_flattened(),
            ),
            Self::Keepalive { interval, hears_peer } => {
                put(KEEPALIVE, hears_peer.into(), &interval.0.to_be_bytes())
            }
            Self::Unreachable(IpNet::V4(prefix)) => {
                put(UNREACHABLE_V4, prefix.prefix_len(), &prefix.addr().octets())
            }
            Self::Unreachable(IpNet::V6(prefix)) => {
                put(UNREACHABLE_V6, prefix.prefix_len(), &prefix.addr().octets())
            }
        }
        frame
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::wire::pause::{MacControl, is_mac_control};

    #[test]
    fn each_message_reads_back_and_is_no_pause() {
        let credit = CreditUpdate { priority: Priority::new(3), sent: u32::MAX, limit: 7, free: 9 };
        for message in [
            LinkMessage::Credit(credit),
            LinkMessage::Keepalive { interval: Duration::from_millis(25), hears_peer: true },
            LinkMessage::Unreachable("10.0.2.0/24".parse().unwrap()),
            LinkMessage::Unreachable("fd00:0:0:2::/64".parse().unwrap()),
        ] {
            let frame = message.emit(Mac([2; 6]));
            assert_eq!(LinkMessage::parse(&frame), Some(message));
            assert!(is_mac_control(&frame) && MacControl::parse(&frame, Mac::default()).is_none());
            assert!((0..BODY_AT + 6).all(|length| LinkMessage::parse(&frame[..length]).is_none()));
        }
    }
}
