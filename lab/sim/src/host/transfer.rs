//! What both ends of a queue pair agree on: how its bytes are cut into messages and packets.

use super::Retransmit;
use crate::roce::{Operation, Position, Reth};

/// Where the receiver's buffer is said to be.
const BUFFER_ADDRESS: u64 = 0x7f00_0000_0000;
/// Wireshark guesses at what a payload is, and no protocol that it knows starts with this.
const FIRST_BYTE: u8 = 0x57;

/// The data of one queue pair, cut into messages and those into packets. PSNs count from 0.
#[derive(Clone, Copy, Debug)]
pub struct Transfer {
    pub operation: Operation,
    /// All the bytes. An endless transfer has more than can ever be sent.
    pub size: u64,
    /// The bytes of each message but perhaps the last.
    pub message: u64,
    /// The payload of a full packet.
    pub path_mtu: u64,
    pub retransmit: Retransmit,
    /// Makes this transfer's payload unlike any other's.
    pub key: u64,
}

impl Transfer {
    pub(crate) const ENDLESS: u64 = 1 << 60;

    fn packets_per_message(&self) -> u64 {
        self.message.div_ceil(self.path_mtu)
    }

    /// The number of packets, and so the PSN after the last.
    pub fn packets(&self) -> u64 {
        self.size / self.message * self.packets_per_message()
            + (self.size % self.message).div_ceil(self.path_mtu)
    }

    pub(crate) fn bytes_before(&self, psn: u64) -> u64 {
        let (message, packet) =
            (psn / self.packets_per_message(), psn % self.packets_per_message());
        (message * self.message + packet * self.path_mtu).min(self.size)
    }

    /// The messages that are whole before `psn`.
    pub(crate) fn messages_before(&self, psn: u64) -> u64 {
        if psn == self.packets() {
            self.size.div_ceil(self.message)
        } else {
            psn / self.packets_per_message()
        }
    }

    /// The PSN after the first `messages`.
    pub fn packets_in(&self, messages: u64) -> u64 {
        messages.saturating_mul(self.packets_per_message()).min(self.packets())
    }

    fn message_start(&self, psn: u64) -> u64 {
        if psn == self.packets() { psn } else { psn - psn % self.packets_per_message() }
    }

    pub(crate) fn message_end(&self, psn: u64) -> u64 {
        (self.message_start(psn) + self.packets_per_message()).min(self.packets())
    }

    /// Where to go on from if `psn` was lost.
    pub(crate) fn restart_point(&self, psn: u64) -> u64 {
        if self.retransmit == Retransmit::GoBack0 { self.message_start(psn) } else { psn }
    }

    /// The packet's place in its message, and the length of its payload.
    pub fn piece(&self, psn: u64) -> (Position, usize) {
        let (message, packet) =
            (psn / self.packets_per_message(), psn % self.packets_per_message());
        let left = self.message.min(self.size - message * self.message) - packet * self.path_mtu;
        (
            Position { is_first: packet == 0, is_last: left <= self.path_mtu },
            left.min(self.path_mtu) as usize,
        )
    }

    /// Names the rest of the message, from `psn` on.
    pub(crate) fn reth(&self, psn: u64) -> Reth {
        let (start, end) = (self.bytes_before(psn), self.bytes_before(self.message_end(psn)));
        Reth { address: BUFFER_ADDRESS + start, key: self.key as u32, length: (end - start) as u32 }
    }

    /// The payload is a run of words that only this packet of this transfer has.
    fn words(&self, psn: u64) -> impl Iterator<Item = [u8; 8]> {
        let first =
            (self.key ^ psn).wrapping_mul(0x9e37_79b9_7f4a_7c15) << 8 | u64::from(FIRST_BYTE);
        (0..).map(move |index: u64| {
            first.wrapping_add(index.wrapping_mul(0x0101_0101_0101_0101)).to_le_bytes()
        })
    }

    pub(crate) fn write_payload(&self, psn: u64, payload: &mut [u8]) {
        let (words, rest) = payload.as_chunks_mut();
        words.iter_mut().zip(self.words(psn)).for_each(|(word, value)| *word = value);
        rest.fill(FIRST_BYTE);
    }

    pub(crate) fn is_payload(&self, psn: u64, payload: &[u8]) -> bool {
        let (words, rest) = payload.as_chunks();
        let differences = words
            .iter()
            .zip(self.words(psn))
            .map(|(&a, b)| u64::from_ne_bytes(a) ^ u64::from_ne_bytes(b));
        differences.fold(0, |all, each| all | each) == 0
            && rest.iter().all(|&byte| byte == FIRST_BYTE)
    }
}
