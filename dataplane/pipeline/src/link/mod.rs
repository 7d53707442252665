//! The sending half of an Ethernet MAC: pacing, credits, and pauses obeyed and sent (PFC in IEEE
//! 802.1Qbb, PAUSE in IEEE 802.3 annex 31B).

mod credits;
mod pacer;
mod pause_sender;
mod pause_timers;

use credits::Credits;
use pacer::Pacer;
use pause_sender::PauseSender;
use pause_timers::PauseTimers;

use crate::FramePool;
use crate::counters::PauseCounters;
use crate::settings::LinkSettings;
use crate::units::{PerPriority, Priorities, Priority, Time};
use crate::wire::ethernet::MIN_FRAME;
use crate::wire::link_message::{CreditUpdate, LinkMessage};
use crate::wire::pause::Pfc;

/// Decides when one port may send, and which priorities. Switch ports and hosts both have one.
pub struct Transmitter {
    settings: LinkSettings,
    pacer: Pacer,
    obeyed: PauseTimers,
    sender: PauseSender,
    /// Kept, with its counts, once a class has had credits.
    credits: Option<Box<Credits>>,
    counters: PerPriority<PauseCounters>,
}

impl Transmitter {
    pub fn new(settings: LinkSettings, now: Time) -> Self {
        let mut link = Self {
            settings,
            pacer: Pacer::new(&settings),
            obeyed: PauseTimers::default(),
            sender: PauseSender::default(),
            credits: None,
            counters: PerPriority::default(),
        };
        link.configure_credits(now);
        link
    }

    fn configure_credits(&mut self, now: Time) {
        if self.credits.is_some() || self.settings.credits != PerPriority::default() {
            self.credits.get_or_insert_default().configure(&self.settings, now);
        }
    }

    /// The credits, if this class has them.
    #[inline]
    fn credits_of(&mut self, priority: Priority) -> Option<&mut Credits> {
        self.credits.as_deref_mut().filter(|credits| credits.covers(priority))
    }

    pub fn reconfigure(&mut self, settings: LinkSettings, now: Time) {
        if settings != self.settings {
            self.settings = settings;
            self.pacer.reconfigure(&settings);
            self.configure_credits(now);
            // The peer times quanta at the new speed, so its pause may run out early.
            self.sender.repeat();
        }
    }

    /// Counts a received PFC frame, and acts on it for the priorities in `obey`.
    pub fn receive_pfc(&mut self, pfc: &Pfc, obey: Priorities, now: Time) {
        for priority in pfc.enabled {
            let counters = &mut self.counters[priority];
            match pfc.quanta[priority] {
                0 => counters.xon_received += 1,
                _ => counters.xoff_received += 1,
            }
            if obey.contains(priority) {
                self.pause(priority, pfc.quanta[priority], now);
            } else {
                counters.pfc_ignored += 1;
            }
        }
    }

    /// A new pause replaces the running timer, so zero quanta is XON.
    pub(crate) fn pause(&mut self, priority: Priority, quanta: u16, now: Time) {
        self.obeyed.set(priority, now, now + self.settings.line_speed.quanta(quanta));
    }

    /// The priorities that the peer has paused, or has left without credit.
    #[inline]
    pub fn paused(&mut self, now: Time) -> Priorities {
        Priorities(self.obeyed.expire(now).0 | self.starved().0)
    }

    #[inline]
    fn starved(&self) -> Priorities {
        self.credits.as_ref().map_or(Priorities::NONE, |credits| credits.starved())
    }

    /// When the priority's present pause began, if it had one when last looked at.
    pub(crate) fn paused_since(&self, priority: Priority) -> Option<Time> {
        self.obeyed.since(priority)
    }

    /// Since when it has lacked the credit for a full frame.
    pub(crate) fn starved_since(&self, priority: Priority) -> Option<Time> {
        self.credits.as_ref()?.starved_since(priority)
    }

    /// Enters or leaves XOFF. A class with credits withholds them instead of sending PFC.
    #[inline]
    pub fn set_xoff(&mut self, priority: Priority, is_xoff: bool, now: Time) {
        let uses_pfc = match self.credits_of(priority) {
            Some(credits) => {
                credits.withhold(priority, is_xoff);
                false
            }
            None => true,
        };
        self.sender.set(priority, is_xoff && uses_pfc, now);
    }

    pub fn receive_credit(&mut self, update: CreditUpdate, now: Time) {
        self.counters[update.priority].credit_updates_received += 1;
        if self.starved().contains(update.priority) {
            self.pacer.rest();
        }
        if let Some(credits) = self.credits_of(update.priority) {
            credits.receive(update, now);
        }
    }

    /// Says that every frame sent before the last credit update has been counted. Returns whether the
    /// port has credits, and so may now have an update due.
    #[inline]
    pub fn settle(&mut self) -> bool {
        let Some(credits) = &mut self.credits else { return false };
        credits.settle();
        true
    }

    /// Counts a received frame against the peer's credit, whether or not it will be kept.
    #[inline]
    pub fn count_arrival(&mut self, priority: Priority, length: usize) {
        if let Some(credits) = self.credits_of(priority) {
            credits.count_arrival(priority, length);
        }
    }

    /// Whether the frame that was last counted came without credit, and does not fit.
    pub(crate) fn is_overrun(&mut self, priority: Priority, length: usize) -> bool {
        self.credits_of(priority).is_some_and(|credits| credits.is_overrun(priority, length))
    }

    /// Keeps a frame's credit from the peer while the frame is in the buffer.
    pub(crate) fn set_buffered(&mut self, priority: Priority, length: usize, is_buffered: bool) {
        match self.credits_of(priority) {
            Some(credits) if is_buffered => credits.occupy(priority, length),
            Some(credits) => credits.free(priority, length),
            None => {}
        }
    }

    /// Notes how long after XOFF a frame has come, which shows a peer that is slow to obey.
    pub(crate) fn note_overrun(&mut self, priority: Priority, now: Time) {
        let peak = &mut self.counters[priority].overrun_peak_ns;
        *peak = self.sender.standing_for(priority, now).as_nanos().max(*peak);
    }

    pub(crate) fn clear_peaks(&mut self) {
        for priority in Priorities::ALL {
            self.counters[priority].overrun_peak_ns = 0;
        }
    }

    pub(crate) fn late_nanos(&self) -> u64 {
        self.pacer.late_nanos()
    }

    pub(crate) fn blocked_nanos(&self) -> u64 {
        self.pacer.blocked_nanos()
    }

    /// Says that a frame is due, and that the device has no room for it.
    pub(crate) fn block(&mut self, now: Time) {
        self.pacer.block(now);
    }

    #[inline]
    pub fn wire_length(&self, length: usize) -> u32 {
        self.pacer.framing.wire_length(length)
    }

    /// Whether the line is free for another frame.
    #[inline]
    pub fn is_free(&self, now: Time) -> bool {
        self.pacer.free_at() <= now
    }

    /// The PFC frame that is due, if any. Call it when the line is free, before choosing data.
    #[inline(always)]
    pub fn pause_frame<P: FramePool>(&mut self, pool: &mut P, now: Time) -> Option<P::Frame> {
        let pfc = self.sender.due(self.settings.pause_quanta, now)?;
        self.send_pause(pool, pfc, now)
    }

    #[inline(never)]
    fn send_pause<P: FramePool>(&mut self, pool: &mut P, pfc: Pfc, now: Time) -> Option<P::Frame> {
        let bytes = pfc.emit(self.settings.mac);
        let frame = pool.create(MIN_FRAME, |frame| frame.copy_from_slice(&bytes))?;
        self.sender.sent(now, self.settings.line_speed.quanta(self.settings.pause_quanta));
        for priority in pfc.enabled {
            match pfc.quanta[priority] {
                0 => self.counters[priority].xon_sent += 1,
                _ => self.counters[priority].xoff_sent += 1,
            }
        }
        if !self.is_throttled() {
            self.pacer.send(MIN_FRAME, now);
        }
        Some(frame)
    }

    /// Whether the port sends slower than its link. Its pause frames are then not paced: the gap
    /// after one data frame can be longer than a whole pause.
    #[inline]
    fn is_throttled(&self) -> bool {
        self.settings.speed < self.settings.line_speed
    }

    /// When a PFC frame is due that need not wait for the line to be free.
    #[inline]
    pub(crate) fn unpaced_pause_at(&self) -> Time {
        if self.is_throttled() { self.sender.deadline() } else { Time::NEVER }
    }

    /// Like [`Self::pause_frame`], for a credit update.
    #[inline]
    pub fn credit_frame<P: FramePool>(&mut self, pool: &mut P, now: Time) -> Option<P::Frame> {
        let update = self.credits.as_ref()?.due(now)?;
        let frame = self.message_frame(pool, LinkMessage::Credit(update), now)?;
        self.credits.as_mut()?.told(update, now);
        self.counters[update.priority].credit_updates_sent += 1;
        Some(frame)
    }

    /// Makes the message's frame, and takes the line for it.
    pub(crate) fn message_frame<P: FramePool>(
        &mut self,
        pool: &mut P,
        message: LinkMessage,
        now: Time,
    ) -> Option<P::Frame> {
        let bytes = message.emit(self.settings.mac);
        let frame = pool.create(MIN_FRAME, |frame| frame.copy_from_slice(&bytes))?;
        self.pacer.send(MIN_FRAME, now);
        Some(frame)
    }

    /// Takes the line, and any credit, for a class's frame of `length` bytes.
    #[inline]
    pub fn send_data(&mut self, priority: Priority, length: usize, now: Time) {
        self.pacer.send(length, now);
        if let Some(credits) = self.credits_of(priority) {
            credits.spend(priority, length, now);
        }
    }

    /// Takes the line for a frame of no class.
    #[inline]
    pub(crate) fn send(&mut self, length: usize, now: Time) {
        self.pacer.send(length, now);
    }

    #[inline]
    pub(crate) fn occupy(&mut self, until: Time) {
        self.pacer.occupy(until);
    }

    /// Says that nothing can be sent, so the time until the next frame is not to be made up.
    #[inline]
    pub fn rest(&mut self) {
        self.pacer.rest();
    }

    /// When there is next something to send, given the priorities that hold frames.
    #[inline]
    pub fn deadline(&self, backlog: Priorities) -> Time {
        let due = match &self.credits {
            None => self.obeyed.first_free(backlog),
            Some(credits) => {
                self.obeyed.first_free(backlog.without(credits.starved())).min(credits.deadline())
            }
        };
        due.min(self.sender.deadline()).max(self.pacer.free_at())
    }

    /// When the frame being sent ends.
    #[inline]
    pub(crate) fn free_at(&self) -> Time {
        self.pacer.free_at()
    }

    /// Forgets the pauses that the peer asked for, and tells it again of ours.
    pub fn reset(&mut self, now: Time) {
        for priority in Priorities::ALL {
            self.pause(priority, 0, now);
        }
        self.sender.repeat();
        if let Some(credits) = &mut self.credits {
            credits.repeat();
        }
        self.pacer.rest();
    }

    pub fn counters(&self, priority: Priority, now: Time) -> PauseCounters {
        let mut counters = PauseCounters {
            paused_ns: self.obeyed.total_nanos(priority, now),
            paused_now_ns: self.obeyed.unbroken(priority, now).as_nanos(),
            pausing_ns: self.sender.total_nanos(priority, now),
            ..self.counters[priority]
        };
        if let Some(credits) = &self.credits {
            credits.count(priority, now, &mut counters);
        }
        counters
    }
}
