//! The base transport header (BTH) of IBTA volume 1, and the extension headers that follow it.

use weir_classifier::ROCE_UDP_PORT;
use weir_pipeline::wire::{ip, telemetry};

use super::icrc::{ICRC_LENGTH, icrc};

const BTH_LENGTH: usize = 12;

const BECN: u8 = 0x40;
const LOW_24: u32 = 0xff_ffff;

pub(crate) mod opcode {
    pub(crate) const READ_REQUEST: u8 = 0x0c;
    pub(crate) const ACK: u8 = 0x11;
    /// A selective ACK. It is Weir's own, from the range that is left to manufacturers.
    pub(crate) const SACK: u8 = 0xc0;
    pub(crate) use weir_classifier::CNP_OPCODE as CNP;
}

/// The verb that moves a flow's data over a reliable connection.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Send,
    Write,
    Read,
}

/// A packet's place in its message.
#[derive(Clone, Copy, Debug)]
pub struct Position {
    pub(crate) is_first: bool,
    pub(crate) is_last: bool,
}

impl Operation {
    /// The opcode of the packet that carries this operation's data.
    pub(crate) fn data_opcode(self, position: Position) -> u8 {
        let (first, only) = match self {
            Self::Send => (0x00, 0x04),
            Self::Write => (0x06, 0x0a),
            Self::Read => (0x0d, 0x10),
        };
        match (position.is_first, position.is_last) {
            (true, true) => only,
            (true, false) => first,
            (false, false) => first + 1,
            (false, true) => first + 2,
        }
    }
}

/// The RDMA extended transport header: where in remote memory a READ or WRITE goes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Reth {
    pub(crate) address: u64,
    pub(crate) key: u32,
    pub(crate) length: u32,
}

/// The ACK extended transport header, of an ACK, a NAK or a READ response.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Aeth {
    pub(crate) syndrome: u8,
    pub(crate) messages: u32,
}

impl Aeth {
    /// An ACK with no end-to-end credit limit.
    pub(crate) const ACK: u8 = 0x1f;
    pub(crate) const OUT_OF_SEQUENCE: u8 = 0x60;
}

/// A packet's transport headers. Its opcode says which extension headers are on the wire.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Packet {
    pub(crate) opcode: u8,
    pub(crate) queue_pair: u32,
    pub(crate) psn: u32,
    pub(crate) ack_request: bool,
    /// Backward explicit congestion notification. A CNP always has it on the wire.
    pub(crate) becn: bool,
    pub(crate) reth: Reth,
    pub(crate) aeth: Aeth,
    /// The slots of telemetry that follow those.
    pub(crate) slots: u8,
    pub(crate) payload_length: usize,
}

#[derive(Debug, PartialEq, Eq)]
pub(crate) struct Malformed;

/// The extension headers of an opcode.
struct Extensions {
    has_reth: bool,
    has_aeth: bool,
    length: usize,
}

impl Extensions {
    #[inline]
    fn of(opcode: u8) -> Self {
        let (has_reth, has_aeth, others) = match (opcode >> 5, opcode & 0x1f) {
            _ if opcode == opcode::CNP => (false, false, 16),
            // Unreliable datagrams, without and with immediate data.
            (3, operation) => (false, false, if operation == 0x05 { 12 } else { 8 }),
            (_, 0x03 | 0x05 | 0x09 | 0x16 | 0x17) => (false, false, 4),
            (_, 0x06 | 0x0a | 0x0c) => (true, false, 0),
            (_, 0x0b) => (true, false, 4),
            (_, 0x0d | 0x0f..=0x11) => (false, true, 0),
            (_, 0x12) => (false, true, 8),
            (_, 0x13 | 0x14) => (false, false, 28),
            _ => (false, false, 0),
        };
        Self {
            has_reth,
            has_aeth,
            length: 16 * usize::from(has_reth) + 4 * usize::from(has_aeth) + others,
        }
    }
}

impl Packet {
    /// A SEND that is a whole message.
    pub fn send_only(queue_pair: u32, psn: u32, payload_length: usize) -> Self {
        let opcode = Operation::Send.data_opcode(Position { is_first: true, is_last: true });
        Self { opcode, queue_pair, psn, payload_length, ..Self::default() }
    }

    /// Whether the frame is UDP to RoCEv2's port.
    pub(crate) fn is_in(frame: &[u8], ip: ip::Header) -> bool {
        ip.protocol(frame) == Some(ip::UDP)
            && frame.get(ip.end + 2..ip.end + 4) == Some(&ROCE_UDP_PORT.to_be_bytes())
    }

    /// Whether the frame is an ACK, a NAK, a READ's request or a CNP, and so carries no data.
    pub(crate) fn is_signal(frame: &[u8], ip: ip::Header) -> bool {
        Self::is_in(frame, ip)
            && matches!(
                frame.get(ip.end + 8),
                Some(&(opcode::ACK | opcode::SACK | opcode::READ_REQUEST | opcode::CNP))
            )
    }

    /// The BTH of a RoCEv2 frame that a switch has trimmed, as its UDP length shows.
    pub(crate) fn parse_trimmed(frame: &[u8], ip: ip::Header) -> Option<Self> {
        let (udp, rest) = frame.get(ip.end..)?.split_first_chunk::<8>()?;
        let is_short =
            usize::from(u16::from_be_bytes([udp[4], udp[5]])) > ip.payload_length(frame)?;
        rest.first_chunk().filter(|_| is_short).map(Self::from_bth)
    }

    fn from_bth(bth: &[u8; BTH_LENGTH]) -> Self {
        let word = |at: usize| u32::from_be_bytes(bth.as_chunks().0[at]);
        Self {
            opcode: bth[0],
            queue_pair: word(1) & LOW_24,
            psn: word(2) & LOW_24,
            ack_request: bth[8] & 0x80 != 0,
            becn: bth[4] & BECN != 0 && bth[0] != opcode::CNP,
            ..Self::default()
        }
    }

    /// Reads a RoCEv2 frame and checks its ICRC. Returns its headers and its payload.
    pub(crate) fn parse(frame: &[u8], ip: ip::Header) -> Result<(Self, &[u8]), Malformed> {
        let (packet, payload) = Self::parse_head(frame, ip)?;
        let end = ip.end + ip.payload_length(frame).ok_or(Malformed)?;
        let stated = frame.get(end - ICRC_LENGTH..end).ok_or(Malformed)?;
        let is_intact = icrc(frame, ip, end).is_some_and(|icrc| icrc == stated);
        is_intact.then_some((packet, payload)).ok_or(Malformed)
    }

    /// Reads a frame that may end with its headers. Its payload is then empty.
    #[inline]
    pub(crate) fn parse_head(frame: &[u8], ip: ip::Header) -> Result<(Self, &[u8]), Malformed> {
        let read = || {
            let (bth, rest) = frame.get(ip.end + 8..)?.split_first_chunk::<BTH_LENGTH>()?;
            let extensions = Extensions::of(bth[0]);
            let area = telemetry::find(frame, ip).map_or(&[][..], |area| &frame[area]);
            let headers = extensions.length + area.len();
            let around = 8 + BTH_LENGTH + headers + usize::from(bth[1] >> 4 & 3) + ICRC_LENGTH;
            let payload_length = ip.payload_length(frame)?.checked_sub(around)?;
            let word = |at: usize| rest.as_chunks().0.get(at).copied().map(u32::from_be_bytes);
            let slots = telemetry::slots(area);
            let mut packet = Self { payload_length, slots, ..Self::from_bth(bth) };
            if extensions.has_reth {
                let address = u64::from(word(0)?) << 32 | u64::from(word(1)?);
                packet.reth = Reth { address, key: word(2)?, length: word(3)? };
            } else if extensions.has_aeth {
                packet.aeth = Aeth { syndrome: *rest.first()?, messages: word(0)? & LOW_24 };
            }
            let payload = rest.get(headers..headers + payload_length);
            Some((packet, payload.unwrap_or_default()))
        };
        read().ok_or(Malformed)
    }

    /// The BTH, and the extension headers that are not all zeros.
    #[inline]
    pub(super) fn head_length(&self) -> usize {
        let Extensions { has_reth, has_aeth, .. } = Extensions::of(self.opcode);
        BTH_LENGTH
            + 16 * usize::from(has_reth)
            + 4 * usize::from(has_aeth)
            + self.telemetry_length()
    }

    #[inline]
    fn telemetry_length(&self) -> usize {
        telemetry::length(self.slots.into())
    }

    /// From the BTH to the ICRC.
    pub(crate) fn length(&self) -> usize {
        BTH_LENGTH
            + Extensions::of(self.opcode).length
            + self.telemetry_length()
            + self.payload_length.next_multiple_of(4)
            + ICRC_LENGTH
    }

    /// Writes the first [`Self::head_length`] bytes.
    #[inline]
    pub(super) fn emit(&self, headers: &mut [u8], partition: u16) {
        let extensions = Extensions::of(self.opcode);
        headers[0] = self.opcode;
        headers[1] = (self.payload_length.wrapping_neg() as u8 & 3) << 4;
        headers[2..4].copy_from_slice(&partition.to_be_bytes());
        headers[4..8].copy_from_slice(&(self.queue_pair & LOW_24).to_be_bytes());
        headers[4] = if self.becn || self.opcode == opcode::CNP { BECN } else { 0 };
        headers[8..12].copy_from_slice(
            &(u32::from(self.ack_request) << 31 | self.psn & LOW_24).to_be_bytes(),
        );
        if extensions.has_reth {
            headers[12..20].copy_from_slice(&self.reth.address.to_be_bytes());
            headers[20..24].copy_from_slice(&self.reth.key.to_be_bytes());
            headers[24..28].copy_from_slice(&self.reth.length.to_be_bytes());
        } else if extensions.has_aeth {
            headers[12..16].copy_from_slice(&self.aeth.messages.to_be_bytes());
            headers[12] = self.aeth.syndrome;
        }
        if self.slots > 0 {
            headers[8] |= 1 + (extensions.length / 4) as u8;
            telemetry::reserve(&mut headers[BTH_LENGTH + extensions.length..self.head_length()]);
        }
    }

    /// Zeroes what follows the headers in `bytes`, of [`Self::length`], and returns the payload.
    pub(super) fn payload_of<'a>(&self, bytes: &'a mut [u8]) -> &'a mut [u8] {
        bytes[self.head_length()..].fill(0);
        let headers = BTH_LENGTH + Extensions::of(self.opcode).length + self.telemetry_length();
        &mut bytes[headers..][..self.payload_length]
    }

    /// The full sequence number nearest to `reference` that has this packet's 24 bits.
    pub(crate) fn sequence_near(&self, reference: u64) -> Option<u64> {
        sequence_near(self.psn, reference)
    }
}

pub(crate) fn sequence_near(psn: u32, reference: u64) -> Option<u64> {
    let ahead = (psn.wrapping_sub(reference as u32) << 8) as i32 >> 8;
    reference.checked_add_signed(ahead.into())
}
