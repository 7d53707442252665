//! One port of a host, with the queue pairs and streams that use it. It has a queue for each
//! priority, obeys PFC, and sends it if its receiver is slow.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap};

use serde::Serialize;
use weir_pipeline::counters::{Drops, PauseCounters};
use weir_pipeline::units::{Duration, Priorities, Priority, Rate, Time};
use weir_pipeline::{ClassScheduler, Transmitter};

use super::queues::{Queues, Turn};
use super::receiver::Receiver;
use super::sink::{Sink, SinkCounters};
use super::slots::Slots;
use super::source::{Source, SourceCounters};
use super::stream::Stream;
use super::{Connection, Content, End, HostSettings, Probe, SenderState, StreamTally, Terms};
use crate::congestion::Path;
use crate::roce::Operation;

/// What a host counted. Pause frames are not among its frames.
#[derive(Clone, Copy, Debug, Default, Serialize)]
pub struct HostCounters {
    pub sent_frames: u64,
    pub received_frames: u64,
    /// What was left of frames that a switch had trimmed.
    pub trimmed_frames: u64,
    /// Frames with a bad checksum or ICRC.
    pub corrupt_frames: u64,
    /// Frames that belong to none of the host's flows.
    pub foreign_frames: u64,
    pub cnps_sent: u64,
}

impl std::ops::AddAssign for HostCounters {
    fn add_assign(&mut self, other: Self) {
        self.sent_frames += other.sent_frames;
        self.received_frames += other.received_frames;
        self.trimmed_frames += other.trimmed_frames;
        self.corrupt_frames += other.corrupt_frames;
        self.foreign_frames += other.foreign_frames;
        self.cnps_sent += other.cnps_sent;
    }
}

pub struct Nic {
    pub(super) settings: HostSettings,
    /// How late a paced frame may be, and still count as on time.
    pub(super) slack: Duration,
    pub(super) is_up: bool,
    pub(super) link: Transmitter,
    pub(super) scheduler: ClassScheduler,
    pub(super) queues: Queues,
    pub(super) receiver: Receiver,
    /// The priorities on which it sends an endless pause storm, as an injected fault.
    pub(super) storm: Priorities,
    pub(super) sources: Slots<Source>,
    pub(super) sinks: Slots<Sink>,
    pub(super) streams: Vec<Stream>,
    pub(super) tallies: Vec<StreamTally>,
    /// The rank that the last frame completed a message for.
    pub(super) advanced_rank: Option<u32>,
    /// The watched flows of which an end has finished.
    pub(super) news: Vec<usize>,
    /// The packets that its selective QPs have on their way to each host.
    pub(super) loads: BTreeMap<usize, u64>,
    pub(super) timers: BinaryHeap<Reverse<(Time, End)>>,
    /// Requesters and streams that have not finished.
    pub(super) busy: usize,
    pub(super) is_dirty: bool,
    pub(super) scratch: Vec<u8>,
    pub counters: HostCounters,
    pub drops: Drops,
    /// Packets that its QPs have sent more than once.
    pub retransmitted: u64,
}

impl Nic {
    pub(crate) fn new(settings: HostSettings) -> Self {
        let mut scheduler = ClassScheduler::default();
        scheduler.configure(&settings.services);
        Self {
            link: Transmitter::new(settings.link, Time::ZERO),
            slack: settings.slack(),
            settings,
            is_up: true,
            scheduler,
            queues: Queues::default(),
            receiver: Receiver::default(),
            storm: Priorities::NONE,
            sources: Slots::default(),
            sinks: Slots::default(),
            streams: Vec::new(),
            tallies: Vec::new(),
            advanced_rank: None,
            news: Vec::new(),
            loads: BTreeMap::new(),
            timers: BinaryHeap::new(),
            busy: 0,
            is_dirty: false,
            scratch: Vec::new(),
            counters: HostCounters::default(),
            drops: Drops::default(),
            retransmitted: 0,
        }
    }

    pub(crate) fn settings(&self) -> &HostSettings {
        &self.settings
    }

    pub(crate) fn reconfigure(&mut self, settings: HostSettings, storm: Priorities, now: Time) {
        if (&settings, storm) == (&self.settings, self.storm) {
            return;
        }
        self.link.reconfigure(settings.link, now);
        self.scheduler.configure(&settings.services);
        self.receiver.reconfigure(&self.settings, &settings, now);
        let old = &self.settings;
        if (&old.congestion_control, old.link.speed)
            != (&settings.congestion_control, settings.link.speed)
        {
            for source in self.sources.iter_mut() {
                source.retune(&settings);
            }
        }
        (self.slack, self.settings, self.storm) = (settings.slack(), settings, storm);
        if !self.settings.obey_pfc {
            self.link.reset(now);
        }
        self.update_pauses(now);
        // A wider window may let any of them go on.
        let sources = self.sources.places().map(End::Source);
        for end in Vec::from_iter(sources.chain(self.sinks.places().map(End::Sink))) {
            self.attend(end, now);
        }
        self.is_dirty = true;
    }

    /// The places that the next source, sink and stream tally will get.
    pub(crate) fn next_places(&self) -> (u32, u32, u32) {
        (self.sources.len() as u32, self.sinks.len() as u32, self.tallies.len() as u32)
    }

    /// `path` leads to the host `peer`.
    pub(crate) fn add_source(
        &mut self,
        connection: Connection,
        rate_limit: Option<Rate>,
        (peer, path): (usize, Path),
        now: Time,
    ) {
        self.busy += usize::from(connection.transfer.operation != Operation::Read);
        self.sources.push(Source::new(connection, rate_limit, (peer, path), &self.settings));
        self.attend(End::Source(self.sources.len() as u32 - 1), now);
    }

    pub(crate) fn add_sink(&mut self, connection: Connection, probe: Option<Probe>, now: Time) {
        self.busy += usize::from(connection.transfer.operation == Operation::Read);
        self.sinks.push(Sink::new(connection, probe));
        self.attend(End::Sink(self.sinks.len() as u32 - 1), now);
    }

    /// Returns the stream's place.
    pub(crate) fn add_stream(&mut self, content: Content, rate: Option<Rate>, now: Time) -> u32 {
        self.busy += 1;
        self.streams.push(Stream::new(content, rate, now));
        let index = self.streams.len() as u32 - 1;
        self.queue_stream(index, now);
        index
    }

    pub(crate) fn add_tally(&mut self) {
        self.tallies.push(StreamTally::default());
    }

    pub(crate) fn stop(&mut self, end: End) {
        let was_busy = self.is_busy(end);
        self.connection(end).is_stopped = true;
        self.busy -= usize::from(was_busy);
        if let End::Source(index) = end {
            self.sources[index as usize].share_load(&mut self.loads);
        }
    }

    /// Frees an end of a flow that has finished. What still comes for it is counted, and no more.
    pub(crate) fn retire(&mut self, end: End) {
        match end {
            End::Source(index) => self.sources.free(index as usize),
            End::Sink(index) => self.sinks.free(index as usize),
        }
    }

    #[inline]
    pub(super) fn has(&self, end: End) -> bool {
        match end {
            End::Source(index) => self.sources.has(index as usize),
            End::Sink(index) => self.sinks.has(index as usize),
        }
    }

    pub(crate) fn stop_stream(&mut self, index: u32) {
        let stream = &mut self.streams[index as usize];
        self.busy -= usize::from(stream.upcoming(&self.settings).is_some());
        stream.is_stopped = true;
    }

    /// The new rate holds from the next frame but one.
    pub(crate) fn limit_source(&mut self, index: u32, rate: Option<Rate>) {
        self.sources[index as usize].rate_limit = rate;
    }

    pub(crate) fn limit_stream(&mut self, index: u32, rate: Option<Rate>) {
        self.streams[index as usize].rate = rate;
    }

    pub(crate) fn agree(&mut self, end: End, terms: Terms) {
        let before = std::mem::replace(&mut self.connection(end).terms, terms).timeout;
        // A timer that is already running has to allow for the traffic that has joined, too.
        if self.settings.timeout.is_none() && terms.timeout > before {
            let more = Duration(terms.timeout.0 - before.0);
            match end {
                End::Source(index) => self.sources[index as usize].postpone_timeout(more),
                End::Sink(index) => self.sinks[index as usize].postpone_timeout(more),
            }
        }
    }

    pub(crate) fn has_failed(&self, end: End) -> bool {
        match end {
            End::Source(index) => self.sources[index as usize].connection.has_failed,
            End::Sink(index) => self.sinks[index as usize].connection.has_failed,
        }
    }

    /// Whether it has traffic of its own still to finish.
    pub(crate) fn has_work(&self) -> bool {
        self.busy > 0
    }

    pub(crate) fn source(&self, index: u32) -> SourceCounters {
        self.sources[index as usize].counters
    }

    pub(crate) fn sender(&self, index: u32, now: Time) -> SenderState {
        self.sources[index as usize].state(&self.settings, now)
    }

    pub(crate) fn sink(&self, index: u32) -> SinkCounters {
        self.sinks[index as usize].counters()
    }

    pub(crate) fn probe(&self, sink: u32) -> Option<&Probe> {
        self.sinks[sink as usize].probe.as_deref()
    }

    /// How many frames a stream has sent, and whether that is all of them.
    pub(crate) fn stream(&self, index: u32) -> (u64, bool) {
        let stream = &self.streams[index as usize];
        (stream.sent, !stream.is_stopped && stream.upcoming(&self.settings).is_none())
    }

    pub(crate) fn tally(&self, index: u32) -> StreamTally {
        self.tallies[index as usize]
    }

    /// The PFC and credit counters of one priority on its port.
    pub fn pauses(&self, priority: Priority, now: Time) -> PauseCounters {
        self.link.counters(priority, now)
    }

    pub(super) fn connection(&mut self, end: End) -> &mut Connection {
        match end {
            End::Source(index) => &mut self.sources[index as usize].connection,
            End::Sink(index) => &mut self.sinks[index as usize].connection,
        }
    }

    /// Whether the end is a requester that has yet to finish.
    pub(super) fn is_busy(&self, end: End) -> bool {
        let (connection, requests_reads, is_finished) = match end {
            End::Source(index) => {
                let source = &self.sources[index as usize];
                (&source.connection, false, source.counters.finished_at.is_some())
            }
            End::Sink(index) => (
                &self.sinks[index as usize].connection,
                true,
                self.sinks[index as usize].is_finished(),
            ),
        };
        (connection.transfer.operation == Operation::Read) == requests_reads
            && !is_finished
            && !connection.is_stopped
    }

    /// Queues what an end now has to send, and sets its timer. Called after every change to it.
    pub(super) fn attend(&mut self, end: End, now: Time) {
        let (turn, deadline) = match end {
            End::Source(index) => {
                let source = &mut self.sources[index as usize];
                source.share_load(&mut self.loads);
                let wants_turn = !source.connection.is_queued && source.has_data(&self.settings);
                (
                    wants_turn.then(|| (Turn::Data(index), source.ready_at(now).max(now))),
                    source.deadline(&self.settings),
                )
            }
            End::Sink(index) => {
                let sink = &mut self.sinks[index as usize];
                let urgent = || self.settings.priority_of(self.settings.cnp_dscp, true);
                if sink.take_cnp(now) {
                    self.queues.push(urgent(), Turn::Cnp(index), now);
                }
                if sink.queue_sack(now) {
                    self.queues.push(urgent(), Turn::Sack(index), now);
                }
                let wants_turn = !sink.connection.is_queued && sink.has_reply(&self.settings);
                (wants_turn.then_some((Turn::Reply(index), now)), sink.deadline())
            }
        };
        if let Some((turn, at)) = turn {
            self.connection(end).is_queued = true;
            let dscp = self.connection(end).traffic_class >> 2;
            self.queues.push(self.settings.priority_of(dscp, true), turn, at);
        }
        // A deadline that has moved later keeps its old entry, which sets a new one when it fires.
        if deadline < self.connection(end).timer_at {
            self.connection(end).timer_at = deadline;
            self.timers.push(Reverse((deadline, end)));
        }
        self.is_dirty = true;
    }

    pub(super) fn queue_stream(&mut self, index: u32, now: Time) {
        match self.streams[index as usize].upcoming(&self.settings) {
            Some((priority, at)) => self.queues.push(priority, Turn::Stream(index), at.max(now)),
            None => self.busy -= 1,
        }
        self.is_dirty = true;
    }

    pub(super) fn run_timers(&mut self, now: Time) {
        while let Some(&Reverse((at, end))) = self.timers.peek()
            && at <= now
        {
            self.timers.pop();
            if self.has(end) && self.connection(end).timer_at == at {
                self.connection(end).timer_at = Time::NEVER;
                let (was_busy, settings) = (self.is_busy(end), &self.settings);
                match end {
                    End::Source(index) => self.sources[index as usize].run_timer(settings, now),
                    End::Sink(index) => self.sinks[index as usize].run_timer(settings, now),
                }
                self.busy -= usize::from(was_busy && !self.is_busy(end));
                self.attend(end, now);
            }
        }
        if self.receiver.deadline() <= now {
            self.update_pauses(now);
        }
    }

    pub(super) fn update_pauses(&mut self, now: Time) {
        let slow =
            if self.receiver.is_pausing(now) { self.settings.lossless } else { Priorities::NONE };
        for priority in Priorities::ALL {
            self.link.set_xoff(
                priority,
                slow.contains(priority) || self.storm.contains(priority),
                now,
            );
        }
    }
}
