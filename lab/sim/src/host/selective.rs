//! The sending half of selective retransmission.

use std::collections::{BTreeSet, VecDeque};

use weir_pipeline::units::{Duration, Time};

use super::sack::Delivery;
use crate::congestion::{Ack, Controller, Hop, LossCause};

/// Paths differ, so a packet that later ones have overtaken has this many round trips to arrive.
const REORDERING_ROUND_TRIPS: u64 = 3;

/// The QP's congestion control, which is told of each packet that arrives or is lost.
pub(super) type Control = Option<Box<dyn Controller>>;

#[derive(Clone, Copy, PartialEq)]
enum State {
    /// With the number of transmissions before it.
    SentAt(Time, u64),
    Lost,
    Arrived,
}

pub(super) struct Selective {
    /// The first packet that has not arrived, and the state of each that was sent from there on.
    first: u64,
    states: VecDeque<State>,
    /// The time and PSN of each transmission, the oldest first. Some have been answered since.
    sendings: VecDeque<(Time, u64)>,
    lost: BTreeSet<u64>,
    in_flight: u64,
    transmissions: u64,
    /// When the last packet was sent that is known to have got through.
    newest_answered: Time,
    longest_round_trip: Duration,
    /// When it last sent or heard anything, and how often it has probed since it last heard.
    active_at: Time,
    probes: u32,
    /// The next packet may go whatever the window.
    is_probing: bool,
}

impl Selective {
    pub(super) fn new() -> Self {
        Self {
            first: 0,
            states: VecDeque::new(),
            sendings: VecDeque::new(),
            lost: BTreeSet::new(),
            in_flight: 0,
            transmissions: 0,
            newest_answered: Time::ZERO,
            longest_round_trip: Duration::ZERO,
            active_at: Time::ZERO,
            probes: 0,
            is_probing: false,
        }
    }

    pub(super) fn first_missing(&self) -> u64 {
        self.first
    }

    pub(super) fn in_flight(&self) -> u64 {
        self.in_flight
    }

    pub(super) fn has_lost(&self) -> bool {
        !self.lost.is_empty()
    }

    pub(super) fn is_probing(&self) -> bool {
        self.is_probing
    }

    /// Returns the PSN to send: a lost one before a new one.
    pub(super) fn send(&mut self, now: Time) -> u64 {
        let psn = self.lost.first().copied().unwrap_or_else(|| {
            self.states.push_back(State::Lost);
            self.first + self.states.len() as u64 - 1
        });
        self.set(psn, State::SentAt(now, self.transmissions));
        self.transmissions += 1;
        self.sendings.push_back((now, psn));
        (self.active_at, self.is_probing) = (now, false);
        psn
    }

    fn reordering_window(&self) -> Duration {
        Duration(self.longest_round_trip.0.saturating_mul(REORDERING_ROUND_TRIPS))
    }

    /// When to [`Self::probe`]. Each probe that goes unanswered doubles the wait.
    pub(super) fn probe_at(&self) -> Time {
        match self.reordering_window().0.saturating_mul(1 << self.probes.min(32)) {
            wait if wait > 0 && self.in_flight > 0 => self.active_at + Duration(wait),
            _ => Time::NEVER,
        }
    }

    /// A tail loss probe: nothing follows the last packets to show that they were lost, so one is
    /// sent again.
    pub(super) fn probe(&mut self, control: &mut Control, now: Time) {
        (self.active_at, self.probes, self.is_probing) = (now, self.probes.saturating_add(1), true);
        self.lose_all_sent_before(self.newest_answered, LossCause::Gap, control, now);
        let last = self.sendings.iter().rfind(|&&(at, psn)| self.is_in_flight_since(psn, at));
        if let Some(&(_, psn)) = last.filter(|_| self.lost.is_empty()) {
            self.set(psn, State::Lost);
        }
    }

    fn state(&self, psn: u64) -> Option<State> {
        self.states.get(psn.checked_sub(self.first)? as usize).copied()
    }

    fn is_in_flight_since(&self, psn: u64, time: Time) -> bool {
        matches!(self.state(psn), Some(State::SentAt(at, _)) if at == time)
    }

    fn set(&mut self, psn: u64, state: State) {
        match std::mem::replace(&mut self.states[(psn - self.first) as usize], state) {
            State::SentAt(..) => self.in_flight -= 1,
            State::Lost => _ = self.lost.remove(&psn),
            State::Arrived => {}
        }
        match state {
            State::SentAt(..) => self.in_flight += 1,
            State::Lost => _ = self.lost.insert(psn),
            State::Arrived => {}
        }
    }

    fn lose(&mut self, psn: u64, cause: LossCause, control: &mut Control, now: Time) {
        self.set(psn, State::Lost);
        if let Some(controller) = control {
            controller.on_loss(1, cause, now);
        }
    }

    /// Returns the packet's round trip, if this is the first news of its arrival.
    pub(super) fn hear(
        &mut self,
        (psn, delivery): (u64, Delivery),
        hops: &[Hop],
        control: &mut Control,
        now: Time,
    ) -> Option<Duration> {
        let mut round_trip = None;
        if let State::SentAt(at, number) = self.state(psn)? {
            self.newest_answered = self.newest_answered.max(at);
            self.longest_round_trip = self.longest_round_trip.max(now.since(at));
            round_trip = (delivery != Delivery::Trimmed).then(|| now.since(at));
            if delivery == Delivery::Trimmed {
                self.lose(psn, LossCause::Trimmed, control, now);
            } else if let Some(controller) = control {
                let (psn, next_psn) = (number, self.transmissions);
                let is_marked = delivery == Delivery::Marked;
                let ack = Ack { packets: 1, psn, next_psn, round_trip, is_marked, hops };
                controller.on_ack(&ack, now);
            }
        }
        if delivery != Delivery::Trimmed {
            self.set(psn, State::Arrived);
        }
        round_trip
    }

    /// Takes a SACK's cumulative ACK of all before `psn`, and declares lost what was overtaken too
    /// long ago.
    pub(super) fn hear_all_before(&mut self, psn: u64, control: &mut Control, now: Time) {
        while self
            .state(self.first)
            .is_some_and(|state| self.first < psn || state == State::Arrived)
        {
            self.set(self.first, State::Arrived);
            self.states.pop_front();
            self.first += 1;
        }
        (self.active_at, self.probes) = (now, 0);
        self.lose_all_sent_before(
            self.newest_answered.min(now - self.reordering_window()),
            LossCause::Gap,
            control,
            now,
        );
    }

    pub(super) fn lose_all_sent_before(
        &mut self,
        time: Time,
        cause: LossCause,
        control: &mut Control,
        now: Time,
    ) {
        while let Some(&(at, psn)) = self.sendings.front() {
            match self.is_in_flight_since(psn, at) {
                true if at >= time => return,
                true => self.lose(psn, cause, control, now),
                false => {}
            }
            self.sendings.pop_front();
        }
    }
}
