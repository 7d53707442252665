//! The sending half of selective retransmission, and the window that marks and trims drive.

use std::collections::{BTreeSet, VecDeque};

use weir_pipeline::units::{Duration, Time};

use super::report::Fate;

/// Paths differ, so a packet that later ones have overtaken has this many round trips to arrive.
const PATIENCE: u64 = 3;

#[derive(Clone, Copy, PartialEq)]
enum State {
    SentAt(Time),
    Lost,
    Arrived,
}

/// In packets. Like DCTCP's, but it moves with each packet's fate.
struct Window {
    size: f64,
    largest: f64,
    /// Packets since the last sign of congestion.
    clean: f64,
}

impl Window {
    fn cut(&mut self, packets: f64) {
        (self.size, self.clean) = ((self.size - packets).max(1.0), 0.0);
    }

    /// By a packet in each round trip, and once two have gone by with no mark, by doubling.
    fn grow(&mut self) {
        self.clean += 1.0;
        let step = if self.clean > 2.0 * self.size { 1.0 } else { 1.0 / self.size };
        self.size = (self.size + step).min(self.largest);
    }
}

pub(super) struct Selective {
    /// The first packet that has not arrived, and the state of each that was sent from there on.
    first: u64,
    states: VecDeque<State>,
    /// Each sending, the oldest first. Some have been answered since.
    sendings: VecDeque<(Time, u64)>,
    lost: BTreeSet<u64>,
    in_flight: u64,
    /// When the last packet was sent that is known to have got through.
    newest_answered: Time,
    longest_round_trip: Duration,
    /// When it last sent or heard anything, and how often it has probed since it last heard.
    active_at: Time,
    probes: u32,
    /// The next packet may go whatever the window.
    is_probing: bool,
    window: Window,
}

impl Selective {
    /// The window starts at its largest.
    pub(super) fn new(window: u64) -> Self {
        Self {
            first: 0,
            states: VecDeque::new(),
            sendings: VecDeque::new(),
            lost: BTreeSet::new(),
            in_flight: 0,
            newest_answered: Time::ZERO,
            longest_round_trip: Duration::ZERO,
            active_at: Time::ZERO,
            probes: 0,
            is_probing: false,
            window: Window { size: window as f64, largest: window as f64, clean: 0.0 },
        }
    }

    /// Before the first packet, leaves room for what other QPs have on their way to the same peer.
    pub(super) fn share_window(&mut self, packets: u64) {
        self.window.size = (self.window.largest - packets as f64).max(1.0);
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

    pub(super) fn is_window_open(&self) -> bool {
        self.is_probing || self.in_flight < self.window.size as u64
    }

    /// Returns the PSN to send: a lost one before a new one.
    pub(super) fn send(&mut self, now: Time) -> u64 {
        let psn = self.lost.first().copied().unwrap_or_else(|| {
            self.states.push_back(State::Lost);
            self.first + self.states.len() as u64 - 1
        });
        self.set(psn, State::SentAt(now));
        self.sendings.push_back((now, psn));
        (self.active_at, self.is_probing) = (now, false);
        psn
    }

    fn patience(&self) -> Duration {
        Duration(self.longest_round_trip.0.saturating_mul(PATIENCE))
    }

    /// When to [`Self::probe`]. Each probe that goes unanswered doubles the wait.
    pub(super) fn probe_at(&self) -> Time {
        match self.patience().0.saturating_mul(1 << self.probes.min(32)) {
            wait if wait > 0 && self.in_flight > 0 => self.active_at + Duration(wait),
            _ => Time::NEVER,
        }
    }

    /// Nothing follows the last packets to show that they were lost, so one of them is sent again.
    pub(super) fn probe(&mut self, now: Time) {
        (self.active_at, self.probes, self.is_probing) = (now, self.probes.saturating_add(1), true);
        self.lose_all_sent_before(self.newest_answered);
        let last =
            self.sendings.iter().rfind(|&&(at, psn)| self.state(psn) == Some(State::SentAt(at)));
        if let Some(&(_, psn)) = last.filter(|_| self.lost.is_empty()) {
            self.set(psn, State::Lost);
        }
    }

    fn state(&self, psn: u64) -> Option<State> {
        self.states.get(psn.checked_sub(self.first)? as usize).copied()
    }

    fn set(&mut self, psn: u64, state: State) {
        match std::mem::replace(&mut self.states[(psn - self.first) as usize], state) {
            State::SentAt(_) => self.in_flight -= 1,
            State::Lost => _ = self.lost.remove(&psn),
            State::Arrived => {}
        }
        match state {
            State::SentAt(_) => self.in_flight += 1,
            State::Lost => _ = self.lost.insert(psn),
            State::Arrived => {}
        }
    }

    fn lose(&mut self, psn: u64) {
        self.set(psn, State::Lost);
        self.window.cut(1.0);
    }

    pub(super) fn hear(&mut self, psn: u64, fate: Fate, now: Time) {
        let Some(state) = self.state(psn) else { return };
        if let State::SentAt(at) = state {
            self.newest_answered = self.newest_answered.max(at);
            self.longest_round_trip = self.longest_round_trip.max(now.since(at));
            match fate {
                Fate::Arrived => self.window.grow(),
                Fate::Marked => self.window.cut(0.5),
                Fate::Trimmed => self.lose(psn),
            }
        }
        if fate != Fate::Trimmed {
            self.set(psn, State::Arrived);
        }
    }

    /// Takes a report's word that all before `psn` has come, and gives up on what has been overtaken.
    pub(super) fn hear_all_before(&mut self, psn: u64, now: Time) {
        while self
            .state(self.first)
            .is_some_and(|state| self.first < psn || state == State::Arrived)
        {
            self.set(self.first, State::Arrived);
            self.states.pop_front();
            self.first += 1;
        }
        (self.active_at, self.probes) = (now, 0);
        self.lose_all_sent_before(self.newest_answered.min(now - self.patience()));
    }

    pub(super) fn lose_all_sent_before(&mut self, time: Time) {
        while let Some(&(at, psn)) = self.sendings.front() {
            match self.state(psn) == Some(State::SentAt(at)) {
                true if at >= time => return,
                true => self.lose(psn),
                false => {}
            }
            self.sendings.pop_front();
        }
    }
}
