//! The receiving half of selective retransmission: packets are placed as they come, and named in
//! selective ACKs (SACKs).

use std::collections::VecDeque;

use weir_pipeline::units::{Bytes, Time};

use super::HostSettings;
use crate::roce::sequence_near;

/// The most packets that one SACK names.
const MOST_ENTRIES: usize = 16;

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Delivery {
    Arrived,
    Marked,
    Trimmed,
}

/// Reads a SACK's payload. Each entry is four bytes: a [`Delivery`], and the 24-bit PSN that it
/// applies to. The PSN in the SACK's own BTH is the first that has not arrived.
pub(super) fn entries(payload: &[u8], near: u64) -> impl Iterator<Item = (u64, Delivery)> {
    payload.as_chunks::<4>().0.iter().filter_map(move |&entry| {
        let delivery =
            [Delivery::Arrived, Delivery::Marked, Delivery::Trimmed].get(usize::from(entry[0]))?;
        Some((sequence_near(u32::from_be_bytes(entry), near)?, *delivery))
    })
}

pub(super) struct SackSender {
    /// Whether each packet has arrived, from the first missing one on.
    has_come: VecDeque<bool>,
    pending_entries: Vec<[u8; 4]>,
    pub(super) sack_at: Time,
    /// It has a turn in the NIC's queues.
    pub(super) is_queued: bool,
}

impl SackSender {
    pub(super) fn new() -> Self {
        Self {
            has_come: VecDeque::new(),
            pending_entries: Vec::new(),
            sack_at: Time::NEVER,
            is_queued: false,
        }
    }

    /// Notes the packet that is `ahead` of the first missing one. Returns how many are now in order.
    pub(super) fn place(&mut self, ahead: usize) -> u64 {
        self.has_come.resize(self.has_come.len().max(ahead + 1), false);
        self.has_come[ahead] = true;
        std::iter::from_fn(|| self.has_come.pop_front_if(|has_come| *has_come)).count() as u64
    }

    /// Adds an entry to the next SACK. That waits for a batch of entries, but no longer than a
    /// batch takes at line rate.
    pub(super) fn note(
        &mut self,
        psn: u64,
        delivery: Delivery,
        is_urgent: bool,
        settings: &HostSettings,
        now: Time,
    ) {
        self.pending_entries.push(((delivery as u32) << 24 | psn as u32 & 0xff_ffff).to_be_bytes());
        let batch = settings.ack_every.min(MOST_ENTRIES as u64 / 2);
        let wait = settings.link.speed.time_for(Bytes(batch * u64::from(settings.path_mtu)));
        let is_due = is_urgent || self.pending_entries.len() as u64 >= batch;
        self.sack_at = self.sack_at.min(if is_due { now } else { now + wait });
    }

    /// The payload of the next SACK.
    pub(super) fn take(&mut self) -> Vec<u8> {
        let entries = self
            .pending_entries
            .drain(..self.pending_entries.len().min(MOST_ENTRIES))
            .flatten()
            .collect();
        self.is_queued = false;
        if self.pending_entries.is_empty() {
            self.sack_at = Time::NEVER;
        }
        entries
    }
}
