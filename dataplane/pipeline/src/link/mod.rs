//! The sending half of an Ethernet MAC: pacing, pauses obeyed and pauses sent.

mod pacer;
mod pause_sender;
mod pause_timers;

use pacer::Pacer;
use pause_sender::PauseSender;
use pause_timers::PauseTimers;

use crate::FramePool;
use crate::counters::PauseCounters;
use crate::settings::LinkSettings;
use crate::units::{PerPriority, Priorities, Priority, Time};
use crate::wire::ethernet::MIN_FRAME;
use crate::wire::pause::Pfc;

/// Decides when one port may send, and which priorities. Switch ports and hosts both have one.
pub struct Transmitter {
    settings: LinkSettings,
    pacer: Pacer,
    obeyed: PauseTimers,
    sender: PauseSender,
    counters: PerPriority<PauseCounters>,
}

impl Transmitter {
    pub fn new(settings: LinkSettings) -> Self {
        Self {
            settings,
            pacer: Pacer::new(&settings),
            obeyed: PauseTimers::default(),
            sender: PauseSender::default(),
            counters: PerPriority::default(),
        }
    }

    pub fn reconfigure(&mut self, settings: LinkSettings) {
        if settings != self.settings {
            self.settings = settings;
            self.pacer.reconfigure(&settings);
            // The peer times quanta at the new speed, so what it holds may run out early.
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

    /// Replaces the priority's timer.
    pub(crate) fn pause(&mut self, priority: Priority, quanta: u16, now: Time) {
        self.obeyed.set(priority, now, now + self.settings.speed.quanta(quanta));
    }

    /// The priorities that the peer has paused.
    #[inline]
    pub fn paused(&mut self, now: Time) -> Priorities {
        self.obeyed.expire(now)
    }

    /// When the priority's present pause began, if it had one when last looked at.
    pub(crate) fn paused_since(&self, priority: Priority) -> Option<Time> {
        self.obeyed.since(priority)
    }

    /// Starts or stops pausing the peer.
    #[inline]
    pub fn hold_peer(&mut self, priority: Priority, hold: bool, now: Time) {
        self.sender.set(priority, hold, now);
    }

    /// Notes that a frame has come although its priority is held.
    pub(crate) fn note_overrun(&mut self, priority: Priority, now: Time) {
        let peak = &mut self.counters[priority].overrun_peak_ns;
        *peak = self.sender.standing_for(priority, now).as_nanos().max(*peak);
    }

    pub(crate) fn clear_peaks(&mut self) {
        Priorities::ALL.for_each(|priority| self.counters[priority].overrun_peak_ns = 0);
    }

    pub(crate) fn late_nanos(&self) -> u64 {
        self.pacer.late_nanos()
    }

    /// Whether the line is free for another frame.
    #[inline]
    pub fn is_free(&self, now: Time) -> bool {
        self.pacer.free_at() <= now
    }

    /// The PFC frame that is due, if any. Call it when the line is free, before choosing data.
    #[inline]
    pub fn pause_frame<P: FramePool>(&mut self, pool: &mut P, now: Time) -> Option<P::Frame> {
        let pfc = self.sender.due(self.settings.pause_quanta, now)?;
        let bytes = pfc.emit(self.settings.mac);
        let frame = pool.create(MIN_FRAME, |frame| frame.copy_from_slice(&bytes))?;
        self.sender.sent(now, self.settings.speed.quanta(self.settings.pause_quanta));
        for priority in pfc.enabled {
            match pfc.quanta[priority] {
                0 => self.counters[priority].xon_sent += 1,
                _ => self.counters[priority].xoff_sent += 1,
            }
        }
        self.pacer.send(MIN_FRAME, now);
        Some(frame)
    }

    /// Takes the line for a frame of `length` bytes.
    #[inline]
    pub fn send(&mut self, length: usize, now: Time) {
        self.pacer.send(length, now);
    }

    /// Says that nothing can be sent, so the time until the next frame is not to be made up.
    #[inline]
    pub fn rest(&mut self) {
        self.pacer.rest();
    }

    /// When there is next something to send, given the priorities that hold frames.
    #[inline]
    pub fn deadline(&self, backlog: Priorities) -> Time {
        self.obeyed.first_free(backlog).min(self.sender.deadline()).max(self.pacer.free_at())
    }

    /// When the frame being sent ends.
    #[inline]
    pub fn free_at(&self) -> Time {
        self.pacer.free_at()
    }

    /// Forgets the pauses that the peer asked for, and tells it again of ours.
    pub fn reset(&mut self, now: Time) {
        Priorities::ALL.for_each(|priority| self.pause(priority, 0, now));
        self.sender.repeat();
        self.pacer.rest();
    }

    pub fn counters(&self, priority: Priority, now: Time) -> PauseCounters {
        PauseCounters {
            paused_ns: self.obeyed.total_nanos(priority, now),
            paused_now_ns: self.obeyed.unbroken(priority, now).as_nanos(),
            pausing_ns: self.sender.total_nanos(priority, now),
            ..self.counters[priority]
        }
    }
}
