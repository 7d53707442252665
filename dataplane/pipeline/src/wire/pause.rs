//! PFC (IEEE 802.1Qbb) and PAUSE (IEEE 802.3 annex 31B, formerly 802.3x) frames.

use weir_classifier::ether_type;

use super::ethernet::{MIN_FRAME, Mac};
use super::word;
use crate::units::{PerPriority, Priorities, Priority};

pub(crate) const DESTINATION: Mac = Mac([0x01, 0x80, 0xc2, 0, 0, 1]);
const PFC_OPCODE: u16 = 0x0101;
const PAUSE_OPCODE: u16 = 0x0001;

mod field {
    use std::ops::Range;
    pub(super) const DESTINATION: Range<usize> = 0..6;
    pub(super) const SOURCE: Range<usize> = 6..12;
    pub(super) const ETHER_TYPE: usize = 12;
    pub(super) const OPCODE: usize = 14;
    pub(super) const ENABLED: usize = 16;
    pub(super) const PAUSE_QUANTA: usize = 16;
    pub(super) const PFC_QUANTA: usize = 18;
}

/// Whether this is a pause frame or a link message as Weir makes them. It goes by the length first,
/// since a frame that has waited is no longer in the cache.
#[inline]
pub fn is_mac_control(frame: &[u8]) -> bool {
    frame.len() == MIN_FRAME
        && frame[field::ETHER_TYPE..field::OPCODE] == ether_type::MAC_CONTROL.to_be_bytes()
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum MacControl {
    Pfc(Pfc),
    Pause { quanta: u16 },
}

/// Each enabled priority is paused for its quanta; zero resumes it.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Pfc {
    pub enabled: Priorities,
    pub quanta: PerPriority<u16>,
}

impl MacControl {
    /// Reads an untagged pause frame sent to the reserved address or to `own`.
    pub fn parse(frame: &[u8], own: Mac) -> Option<Self> {
        let destination = frame.get(field::DESTINATION)?;
        if destination != DESTINATION.0 && destination != own.0
            || word(frame, field::ETHER_TYPE)? != ether_type::MAC_CONTROL
        {
            return None;
        }
        match word(frame, field::OPCODE)? {
            PAUSE_OPCODE => Some(Self::Pause { quanta: word(frame, field::PAUSE_QUANTA)? }),
            PFC_OPCODE => {
                let enabled = Priorities(word(frame, field::ENABLED)? as u8);
                let mut pfc = Pfc { enabled, ..Pfc::default() };
                for priority in Priorities::ALL {
                    pfc.quanta[priority] = word(frame, quanta_offset(priority))?;
                }
                Some(Self::Pfc(pfc))
            }
            _ => None,
        }
    }
}

impl Pfc {
    /// The same quanta for each of `enabled`.
    pub fn new(enabled: Priorities, quanta: u16) -> Self {
        let quanta = PerPriority::from_fn(|each| if enabled.contains(each) { quanta } else { 0 });
        Self { enabled, quanta }
    }

    pub fn emit(&self, source: Mac) -> [u8; MIN_FRAME] {
        let mut frame = [0; MIN_FRAME];
        frame[field::DESTINATION].copy_from_slice(&DESTINATION.0);
        frame[field::SOURCE].copy_from_slice(&source.0);
        let mut put = |at: usize, word: u16| frame[at..at + 2].copy_from_slice(&word.to_be_bytes());
        put(field::ETHER_TYPE, ether_type::MAC_CONTROL);
        put(field::OPCODE, PFC_OPCODE);
        put(field::ENABLED, self.enabled.0.into());
        for priority in self.enabled {
            put(quanta_offset(priority), self.quanta[priority]);
        }
        frame
    }
}

fn quanta_offset(priority: Priority) -> usize {
    field::PFC_QUANTA + 2 * usize::from(priority.get())
}

#[cfg(test)]
mod tests {
    use super::*;

    const SOURCE: Mac = Mac([2, 0, 0, 0, 0, 9]);
    const XOFF_3: [u8; 34] = [
        1, 0x80, 0xc2, 0, 0, 1, 2, 0, 0, 0, 0, 9, 0x88, 8, 1, 1, 0, 8, //
        0, 0, 0, 0, 0, 0, 0x12, 0x34, 0, 0, 0, 0, 0, 0, 0, 0,
    ];

    #[test]
    fn emits_and_parses_pfc() {
        let pfc = Pfc::new(Priorities(8), 0x1234);
        assert_eq!(pfc.emit(SOURCE)[..34], XOFF_3);
        assert_eq!(MacControl::parse(&XOFF_3, SOURCE), Some(MacControl::Pfc(pfc)));
    }

    #[test]
    fn refuses_what_is_cut_short_or_for_someone_else() {
        assert_eq!(MacControl::parse(&XOFF_3[..33], SOURCE), None);
        let mut other = XOFF_3;
        other[5] = 2;
        assert_eq!(MacControl::parse(&other, SOURCE), None);
    }

    #[test]
    fn parses_pause() {
        let frame = [&XOFF_3[..14], &[0, 1, 0xff, 0xfe]].concat();
        assert_eq!(MacControl::parse(&frame, SOURCE), Some(MacControl::Pause { quanta: 0xfffe }));
    }
}
