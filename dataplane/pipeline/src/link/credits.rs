//! Link credits, as InfiniBand has them: a port sends only what its peer has said it has room for.
//!
//! Both ends count in running totals, so the next update makes up for a lost one, or for lost frames.

use crate::counters::PauseCounters;
use crate::settings::{CREDIT_BLOCK, CREDIT_STEP, LinkSettings};
use crate::units::{Bytes, Duration, PerPriority, Priorities, Priority, Time};
use crate::wire::link_message::CreditUpdate;

/// With nothing new to say, an update is repeated after the line time of this much.
const REFRESH: Bytes = Bytes(1_000_000);

fn blocks(length: usize) -> u32 {
    (length as u32).div_ceil(CREDIT_BLOCK.0 as u32)
}

/// How far one wrapping total is ahead of another.
fn lead(total: u32, other: u32) -> i32 {
    total.wrapping_sub(other) as i32
}

/// One class's credits in both directions, in blocks: a virtual lane in InfiniBand.
#[derive(Default)]
struct Lane {
    sent: u32,
    available: i32,
    starved_since: Time,
    size: u32,
    received: u32,
    held: u32,
    /// The credit limit last sent to the peer (InfiniBand's FCCL).
    told: u32,
    /// The peer's limit from before the buffer shrank, which is honoured until it is used up.
    promised: Option<u32>,
    /// The blocks that the peer says it has sent (FCTBS). It replaces `received` once every earlier
    /// frame has been counted, which repairs losses.
    peer_sent: Option<u32>,
    has_received_since: bool,
    is_withheld: bool,
    refresh_at: Time,
}

impl Lane {
    fn limit(&self) -> u32 {
        if self.is_withheld {
            self.told
        } else {
            self.received.wrapping_add(self.size.saturating_sub(self.held))
        }
    }

    fn update_at(&self) -> Time {
        let step = blocks(CREDIT_STEP.0 as usize).min(self.size / 4);
        if lead(self.limit(), self.told) >= step as i32 { Time::ZERO } else { self.refresh_at }
    }
}

#[derive(Default)]
pub(super) struct Credits {
    classes: Priorities,
    /// The classes that lack the credit for a full frame.
    starved: Priorities,
    full_frame: i32,
    refresh: Duration,
    lanes: PerPriority<Lane>,
    /// Picoseconds of the starvation that has ended.
    starved_for: PerPriority<u128>,
}

impl Credits {
    pub(super) fn configure(&mut self, link: &LinkSettings, now: Time) {
        let classes = link.credits.select(|size| size.0 > 0);
        for priority in self.classes.without(classes) {
            self.set_starved(priority, false, now);
        }
        for priority in classes.without(self.classes) {
            self.lanes[priority] = Lane::default();
        }
        self.classes = classes;
        self.full_frame = blocks(link.max_frame.0 as usize) as i32;
        self.refresh = link.speed.time_for(REFRESH);
        for priority in classes {
            let (lane, size) =
                (&mut self.lanes[priority], (link.credits[priority].0 / CREDIT_BLOCK.0) as u32);
            if size < std::mem::replace(&mut lane.size, size) {
                lane.promised =
                    lane.promised.filter(|&limit| lead(limit, lane.told) > 0).or(Some(lane.told));
            }
            self.set_available(priority, self.lanes[priority].available, now);
        }
        self.repeat();
    }

    pub(super) fn covers(&self, priority: Priority) -> bool {
        self.classes.contains(priority)
    }

    pub(super) fn starved(&self) -> Priorities {
        self.starved
    }

    pub(super) fn starved_since(&self, priority: Priority) -> Option<Time> {
        self.starved.contains(priority).then_some(self.lanes[priority].starved_since)
    }

    fn set_available(&mut self, priority: Priority, available: i32, now: Time) {
        self.lanes[priority].available = available;
        self.set_starved(priority, available < self.full_frame, now);
    }

    fn set_starved(&mut self, priority: Priority, is_starved: bool, now: Time) {
        let since = &mut self.lanes[priority].starved_since;
        match (self.starved.contains(priority), is_starved) {
            (false, true) => *since = now,
            (true, false) => self.starved_for[priority] += now.0 - since.0,
            _ => {}
        }
        self.starved.set(priority, is_starved);
    }

    pub(super) fn spend(&mut self, priority: Priority, length: usize, now: Time) {
        let lane = &mut self.lanes[priority];
        lane.sent = lane.sent.wrapping_add(blocks(length));
        let left = lane.available.saturating_sub_unsigned(blocks(length));
        self.set_available(priority, left, now);
    }

    pub(super) fn receive(&mut self, update: CreditUpdate, now: Time) {
        let lane = &mut self.lanes[update.priority];
        (lane.peer_sent, lane.has_received_since) = (Some(update.sent), false);
        let available = lead(update.limit, lane.sent).min(update.free as i32);
        self.set_available(update.priority, available, now);
    }

    /// Gives the peer back the credit of the frames that were lost on the link.
    pub(super) fn settle(&mut self) {
        for priority in self.classes {
            let lane = &mut self.lanes[priority];
            let is_current =
                |&sent: &u32| !lane.has_received_since || lead(sent, lane.received) > 0;
            lane.received = lane.peer_sent.take().filter(is_current).unwrap_or(lane.received);
        }
    }

    pub(super) fn count_arrival(&mut self, priority: Priority, length: usize) {
        let lane = &mut self.lanes[priority];
        lane.received = lane.received.wrapping_add(blocks(length));
        lane.has_received_since = true;
        lane.promised.take_if(|limit| lead(lane.received, *limit) > 0);
    }

    /// Whether a frame that has just been counted neither fits nor was promised room.
    pub(super) fn is_overrun(&self, priority: Priority, length: usize) -> bool {
        let lane = &self.lanes[priority];
        lane.held + blocks(length) > lane.size
            && lead(lane.received, lane.told) > 0
            && lane.promised.is_none()
    }

    pub(super) fn occupy(&mut self, priority: Priority, length: usize) {
        self.lanes[priority].held += blocks(length);
    }

    /// Saturates, because the frame may have come before the class had credits.
    pub(super) fn free(&mut self, priority: Priority, length: usize) {
        let lane = &mut self.lanes[priority];
        lane.held = lane.held.saturating_sub(blocks(length));
    }

    pub(super) fn withhold(&mut self, priority: Priority, is_withheld: bool) {
        self.lanes[priority].is_withheld = is_withheld;
    }

    /// Makes every class's update due now.
    pub(super) fn repeat(&mut self) {
        for priority in self.classes {
            self.lanes[priority].refresh_at = Time::ZERO;
        }
    }

    pub(super) fn deadline(&self) -> Time {
        self.classes.map(|priority| self.lanes[priority].update_at()).min().unwrap_or(Time::NEVER)
    }

    pub(super) fn due(&self, now: Time) -> Option<CreditUpdate> {
        let priority =
            { self.classes }.find(|&priority| self.lanes[priority].update_at() <= now)?;
        let lane = &self.lanes[priority];
        let free = lead(lane.limit(), lane.received).max(0) as u32;
        Some(CreditUpdate { priority, sent: lane.sent, limit: lane.limit(), free })
    }

    pub(super) fn told(&mut self, update: CreditUpdate, now: Time) {
        let lane = &mut self.lanes[update.priority];
        (lane.told, lane.refresh_at) = (update.limit, now + self.refresh);
    }

    pub(super) fn count(&self, priority: Priority, now: Time, counters: &mut PauseCounters) {
        let lane = &self.lanes[priority];
        let open =
            if self.starved.contains(priority) { now.since(lane.starved_since).0 } else { 0 };
        counters.starved_ns = ((self.starved_for[priority] + u128::from(open)) / 1000) as u64;
        if self.covers(priority) {
            counters.credit_bytes = lane.available.max(0) as u64 * CREDIT_BLOCK.0;
            counters.credit_buffer_bytes = u64::from(lane.size) * CREDIT_BLOCK.0;
        }
    }
}
