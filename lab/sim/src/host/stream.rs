//! Traffic that nobody acknowledges: UDP at a set rate, or the frames of a capture.

use std::net::IpAddr;
use std::sync::Arc;

use weir_classifier::classify;
use weir_pipeline::units::{Duration, Priority, Rate, Time};
use weir_pipeline::wire::ethernet::MIN_FRAME;
use weir_pipeline::wire::{checksum, ethernet, ip};

use super::HostSettings;
use super::pace::Pace;
use crate::roce::{Endpoint, Envelope, Packet, write_icrc};

/// The port of the discard service (RFC 863).
pub(crate) const UDP_PORT: u16 = 9;
/// A replay's source address is one of these plus the number of its tally at the receiver.
const REPLAY_V4: u32 = u32::from_be_bytes([198, 18, 0, 0]);
const REPLAY_V6: u128 = 0x2001_0002 << 96;

/// A captured frame, and how long after the first it came.
pub type Captured = (Duration, Box<[u8]>);

pub(crate) enum Content {
    /// Each datagram starts with the number of its tally at the receiver.
    Udp {
        envelope: Envelope,
        traffic_class: u8,
        frame_length: usize,
        payload: u64,
        tally: u32,
    },
    Replay {
        frames: Arc<[Captured]>,
    },
}

pub(super) struct Stream {
    content: Content,
    start: Time,
    pub(super) rate: Option<Rate>,
    pace: Pace,
    pub(super) sent: u64,
    pub(super) is_stopped: bool,
}

/// What has arrived of one stream.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct StreamTally {
    pub(crate) frames: u64,
    pub(crate) payload: u64,
    pub(crate) marked: u64,
    pub(crate) last_at: Time,
}

impl Stream {
    pub(super) fn new(content: Content, rate: Option<Rate>, start: Time) -> Self {
        Self { content, start, rate, pace: Pace::default(), sent: 0, is_stopped: false }
    }

    /// The next frame's priority and when it may go, unless there is none.
    pub(super) fn upcoming(&self, settings: &HostSettings) -> Option<(Priority, Time)> {
        let paced = self.pace.ready_at(self.rate);
        match &self.content {
            _ if self.is_stopped => None,
            Content::Udp { payload: 0, .. } => None,
            Content::Udp { traffic_class, .. } => {
                Some((settings.priority_of(traffic_class >> 2, false), paced))
            }
            Content::Replay { frames } => frames.get(self.sent as usize).map(|(offset, frame)| {
                let priority = Priority::new(classify(&frame[..], &settings.table).ring);
                (priority, if self.rate.is_some() { paced } else { self.start + *offset })
            }),
        }
    }

    /// The length of the upcoming frame.
    pub(super) fn next_length(&self) -> usize {
        match &self.content {
            Content::Udp { envelope, frame_length, payload, .. } => {
                (payload + envelope.length() as u64)
                    .min(*frame_length as u64)
                    .max(MIN_FRAME.max(envelope.length() + 4) as u64) as usize
            }
            Content::Replay { frames } => frames[self.sent as usize].1.len(),
        }
    }

    /// As much of it as its receiver reads.
    pub(super) fn head_length(&self) -> usize {
        match &self.content {
            Content::Udp { envelope, .. } => envelope.length() + 4,
            Content::Replay { .. } => self.next_length(),
        }
    }

    /// Writes the upcoming frame, or its head.
    pub(super) fn write_next(&mut self, frame: &mut [u8]) {
        let length = self.next_length();
        match &mut self.content {
            Content::Udp { envelope, traffic_class, tally, .. } => {
                envelope.write(frame, length, *traffic_class);
                let payload = &mut frame[envelope.length()..];
                payload.fill(0);
                payload[..4].copy_from_slice(&tally.to_be_bytes());
                if let Some(ip) = ip::Header::find(frame).filter(|_| frame.len() == length) {
                    checksum::rewrite_transport(frame, ip);
                }
            }
            Content::Replay { frames } => frame.copy_from_slice(&frames[self.sent as usize].1),
        }
    }

    pub(super) fn specimen(&mut self) -> Vec<u8> {
        if matches!(self.content, Content::Replay { .. }) {
            return Vec::new();
        }
        let mut frame = vec![0; self.next_length()];
        self.write_next(&mut frame);
        frame
    }

    /// Moves on from the upcoming frame.
    pub(super) fn advance(&mut self, wire_bytes: u32, slack: Duration, now: Time) {
        let length = self.next_length();
        if let Content::Udp { envelope, payload, .. } = &mut self.content {
            *payload = payload.saturating_sub((length - envelope.length()) as u64);
        }
        self.pace.sent(self.rate, wire_bytes, slack, now);
        self.sent += 1;
    }
}

/// The source address that tells a receiver which replay a frame belongs to.
pub(crate) fn replay_address(tally: u32, is_v6: bool) -> IpAddr {
    if is_v6 {
        (REPLAY_V6 + u128::from(tally)).to_be_bytes().into()
    } else {
        (REPLAY_V4 + tally).to_be_bytes().into()
    }
}

/// The tally and the payload length of a frame that is a stream's.
pub(super) fn recognise(frame: &[u8], ip: ip::Header) -> Option<(usize, usize)> {
    let replay = match ip.addresses(frame).0 {
        IpAddr::V4(source) => source.to_bits().checked_sub(REPLAY_V4),
        IpAddr::V6(source) => {
            source.to_bits().checked_sub(REPLAY_V6).and_then(|offset| offset.try_into().ok())
        }
    };
    if let Some(tally) = replay {
        return Some((tally as usize, ip.payload_length(frame)?));
    }
    let (header, payload) = frame.get(ip.end..)?.split_first_chunk::<8>()?;
    let is_ours = ip.protocol(frame) == Some(ip::UDP) && header[2..4] == UDP_PORT.to_be_bytes();
    let tally = u32::from_be_bytes(*payload.first_chunk().filter(|_| is_ours)?);
    Some((tally as usize, ip.payload_length(frame)?.checked_sub(header.len())?))
}

/// The frame without its VLAN tags, between the endpoints that `endpoints` gives for its family.
pub(crate) fn readdress(
    (offset, original): &Captured,
    endpoints: impl Fn(bool) -> (Endpoint, Endpoint),
) -> (Duration, Box<[u8]>) {
    let tags = ethernet::Header::parse(original)
        .map_or(0, |header| header.length - ethernet::HEADER_LENGTH);
    let mut frame: Box<[u8]> = original[tags..].into();
    let Some(ip) = ip::Header::find(&frame) else { return (*offset, frame) };
    let (from, to) = endpoints(ip.is_v6);
    frame[..6].copy_from_slice(&to.mac.0);
    frame[6..12].copy_from_slice(&from.mac.0);
    ip.set_addresses(&mut frame, from.address, to.address);

    if let Some(length) = ip.payload_length(&frame).filter(|_| Packet::is_in(&frame, ip)) {
        write_icrc(&mut frame, ip, ip.end + length);
    }
    let has_no_checksum =
        ip.protocol(&frame) == Some(ip::UDP) && frame.get(ip.end + 6..ip.end + 8) == Some(&[0, 0]);
    if !has_no_checksum {
        checksum::rewrite_transport(&mut frame, ip);
    }
    (*offset, frame)
}
