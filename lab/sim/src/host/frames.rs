//! A NIC hands the frames that it receives to their queue pairs, and makes those that it sends.

use std::cmp::Reverse;

use weir_pipeline::counters::DropReason;
use weir_pipeline::units::{Priorities, Priority, Time};
use weir_pipeline::wire::ip::{self, Codepoint};
use weir_pipeline::wire::link_message::LinkMessage;
use weir_pipeline::wire::pause::MacControl;
use weir_pipeline::wire::telemetry;
use weir_pipeline::{FramePool, Ring, Room};

use super::queues::Turn;
use super::{End, Nic, stream};
use crate::roce::{Malformed, Packet, opcode};

impl Nic {
    #[inline]
    pub(super) fn receive<P: FramePool>(
        &mut self,
        pool: &mut P,
        frame: P::Frame,
        ring: Ring,
        now: Time,
    ) {
        let mut scratch = std::mem::take(&mut self.scratch);
        let (length, is_whole) = (pool.length(&frame), pool.keeps_payload());
        let bytes =
            if is_whole { pool.contiguous(&frame, &mut scratch) } else { pool.head(&frame) };
        match ring {
            Ring::Data(priority) => {
                self.link.count_arrival(priority, length);
                self.receive_data(bytes, (length, is_whole), priority, now)
            }
            Ring::Control => {
                if let Some(MacControl::Pfc(pfc)) = MacControl::parse(bytes, self.settings.link.mac)
                {
                    let obey =
                        if self.settings.obey_pfc { Priorities::ALL } else { Priorities::NONE };
                    self.link.receive_pfc(&pfc, obey, now);
                    self.link.rest();
                } else if let Some(LinkMessage::Credit(update)) = LinkMessage::parse(bytes) {
                    self.link.receive_credit(update, now);
                }
            }
        }
        self.scratch = scratch;
        self.is_dirty = true;
        pool.free(frame);
    }

    #[inline]
    pub(super) fn transmit<P: FramePool>(
        &mut self,
        pool: &mut P,
        room: Room,
        now: Time,
    ) -> Option<P::Frame> {
        if !self.is_up || !self.link.is_free(now) {
            return None;
        }
        let frame = self.link.pause_frame(pool, now).or_else(|| self.link.credit_frame(pool, now));
        let frame =
            if frame.is_none() && room == Room::Any { self.next_frame(pool, now) } else { frame };
        self.is_dirty = false;
        frame
    }

    #[inline]
    pub(super) fn deadline(&self) -> Time {
        let timers = self
            .timers
            .peek()
            .map_or(Time::NEVER, |&Reverse((at, _))| at)
            .min(self.receiver.deadline());
        if !self.is_up {
            return timers;
        }
        let sends = self
            .queues
            .waiting()
            .map(|(priority, at)| at.max(self.link.deadline([priority].into_iter().collect())));
        sends.fold(timers.min(self.link.deadline(Priorities::NONE)), Time::min)
    }

    /// Unless the frame `is_whole`, it may be only the start of its `length`, and has no ICRC.
    #[inline]
    fn receive_data(
        &mut self,
        frame: &[u8],
        (length, is_whole): (usize, bool),
        priority: Priority,
        now: Time,
    ) {
        let Some(ip) = ip::Header::find(frame).filter(|_| frame[..6] == self.settings.link.mac.0)
        else {
            self.counters.foreign_frames += 1;
            return;
        };
        // The NIC acts on ACKs, requests and trimmed frames itself, and hands its host none of them.
        let is_for_nic = || {
            Packet::is_signal(frame, ip)
                || Packet::is_in(frame, ip) && Packet::parse_trimmed(frame, ip).is_some()
        };
        if self.settings.receive_rate.is_some() && !is_for_nic() {
            let is_lossless = self.settings.lossless.contains(priority);
            let fits = self.receiver.admit(length, is_lossless, &self.settings, now);
            self.update_pauses(now);
            if !fits {
                return self.drops.add(DropReason::ReceiverFull, 1);
            }
        }
        if let Some(packet) = Packet::parse_trimmed(frame, ip).filter(|_| Packet::is_in(frame, ip))
        {
            self.counters.trimmed_frames += 1;
            if let Some(end @ End::Sink(index)) = self.end_for(&packet).filter(|&end| self.has(end))
            {
                self.sinks[index as usize].receive_trimmed(&packet, &self.settings, now);
                self.attend(end, now);
            }
            return;
        }
        match self.deliver(frame, ip, is_whole, now) {
            Ok(true) => self.counters.received_frames += 1,
            Ok(false) => self.counters.foreign_frames += 1,
            Err(Malformed) => self.counters.corrupt_frames += 1,
        }
    }

    /// Returns whether the frame belongs to one of the host's flows.
    fn deliver(
        &mut self,
        frame: &[u8],
        ip: ip::Header,
        is_whole: bool,
        now: Time,
    ) -> Result<bool, Malformed> {
        if !ip.is_intact(frame) {
            return Err(Malformed);
        }
        let is_marked = ip.codepoint(frame) == Codepoint::Congested;
        if let Some((index, payload)) = stream::recognise(frame, ip) {
            let Some(tally) = self.tallies.get_mut(index) else { return Ok(false) };
            tally.frames += 1;
            tally.payload += payload as u64;
            tally.marked += u64::from(is_marked);
            tally.last_at = now;
            return Ok(true);
        }
        if !Packet::is_in(frame, ip) {
            return Ok(false);
        }
        let (packet, payload) =
            if is_whole { Packet::parse(frame, ip) } else { Packet::parse_head(frame, ip) }?;
        let Some(end) = self.end_for(&packet) else {
            return Ok(false);
        };
        if !self.has(end) {
            return Ok(true);
        }
        let area = (packet.slots > 0).then(|| telemetry::find(frame, ip)).flatten();
        let (area, was_busy) = (area.map_or(&[][..], |area| &frame[area]), self.is_busy(end));
        match end {
            End::Source(index) => {
                let source = &mut self.sources[index as usize];
                let has_sped_up = source.receive(&packet, (area, payload), &self.settings, now);
                if source.counters.finished_at.is_some() {
                    self.news.extend(source.connection.watched.take());
                }
                if has_sped_up && source.connection.is_queued {
                    let priority = source.connection.priority(&self.settings);
                    source.connection.is_queued = !self.queues.remove(priority, Turn::Data(index));
                }
            }
            End::Sink(index) => {
                let sink = &mut self.sinks[index as usize];
                let before = sink.rank.map(|rank| (rank, sink.messages()));
                sink.receive(&packet, is_whole.then_some(payload), is_marked, &self.settings, now);
                self.advanced_rank = before
                    .filter(|&(_, messages)| sink.messages() > messages)
                    .map(|(rank, _)| rank);
                sink.keep_echo(area);
                if sink.connection.watched.is_some() && sink.has_all() {
                    self.news.extend(sink.connection.watched.take());
                }
            }
        }
        self.busy -= usize::from(was_busy && !self.is_busy(end));
        self.attend(end, now);
        Ok(true)
    }

    fn end_for(&self, packet: &Packet) -> Option<End> {
        End::from_number(packet.queue_pair).filter(|end| match *end {
            End::Source(index) => (index as usize) < self.sources.len(),
            End::Sink(index) => (index as usize) < self.sinks.len(),
        })
    }

    fn next_frame<P: FramePool>(&mut self, pool: &mut P, now: Time) -> Option<P::Frame> {
        let paused = self.link.paused(now);
        let ready = |host: &Self| {
            let due =
                host.queues.waiting().filter(|&(_, at)| at <= now).map(|(priority, _)| priority);
            due.collect::<Priorities>().without(paused)
        };
        while let Some(priority) = self.scheduler.choose(ready(self)) {
            let turn = self.queues.pop(priority)?;
            let Some(made) = self.take_turn(pool, turn, now) else { continue };
            self.counters.sent_frames += 1;
            let Some(frame) = made else {
                self.drops.add(DropReason::NoChunk, 1);
                continue;
            };
            let length = pool.length(&frame);
            self.link.send_data(priority, length, now);
            self.scheduler.charge(priority, self.link.wire_length(length));
            if ready(self).is_empty() {
                self.link.rest();
            }
            return Some(frame);
        }
        None
    }

    /// Makes the turn's frame, if it still has one to send now. The inner `None` is a lack of memory.
    fn take_turn<P: FramePool>(
        &mut self,
        pool: &mut P,
        turn: Turn,
        now: Time,
    ) -> Option<Option<P::Frame>> {
        let slack = self.slack;
        match turn {
            Turn::Data(index) if !self.has(End::Source(index)) => None,
            Turn::Reply(index) | Turn::Cnp(index) | Turn::Sack(index)
                if !self.has(End::Sink(index)) =>
            {
                None
            }
            Turn::Data(index) => {
                let source = &mut self.sources[index as usize];
                source.connection.is_queued = false;
                let is_ready = source.has_data(&self.settings) && source.ready_at(now) <= now;
                let frame = is_ready.then(|| {
                    let before = source.counters.retransmitted;
                    let (packet, psn) = source.next_packet(&self.settings, slack, now);
                    self.retransmitted += source.counters.retransmitted - before;
                    let class = source.connection.traffic_class;
                    source.connection.frame(pool, class, (&packet, &[]), psn)
                });
                self.attend(End::Source(index), now);
                frame
            }
            Turn::Reply(index) => {
                let sink = &mut self.sinks[index as usize];
                sink.connection.is_queued = false;
                let class = sink.connection.traffic_class;
                let frame = sink
                    .next_reply(&self.settings, now)
                    .map(|reply| sink.connection.frame(pool, class, (&reply, &sink.echo), 0));
                self.attend(End::Sink(index), now);
                frame
            }
            Turn::Cnp(index) => {
                let connection = &mut self.sinks[index as usize].connection;
                self.counters.cnps_sent += 1;
                Some(connection.frame(
                    pool,
                    ip::traffic_class(self.settings.cnp_dscp, true),
                    (&connection.packet(opcode::CNP, 0), &[]),
                    0,
                ))
            }
            Turn::Sack(index) => {
                let sink = &mut self.sinks[index as usize];
                let ((packet, entries), envelope) =
                    (sink.next_sack()?, &mut sink.connection.envelope);
                let frame = pool.create(envelope.frame_length(&packet), |bytes| {
                    let class = ip::traffic_class(self.settings.cnp_dscp, true);
                    envelope.write_roce(bytes, class, &packet, |payload| {
                        payload.copy_from_slice(&entries)
                    });
                    put_echo(bytes, envelope.head_length(&packet), &sink.echo);
                });
                self.attend(End::Sink(index), now);
                Some(frame)
            }
            Turn::Stream(index) => {
                let stream = &mut self.streams[index as usize];
                stream.upcoming(&self.settings)?;
                let lengths = (stream.next_length(), stream.head_length());
                let frame = pool.create_head(lengths, |bytes| stream.write_next(bytes));
                stream.advance(self.link.wire_length(lengths.0), slack, now);
                self.queue_stream(index, now);
                Some(frame)
            }
        }
    }
}

/// Telemetry is the last of a frame's headers, and no part of its ICRC.
#[inline]
fn put_echo(frame: &mut [u8], head_length: usize, echo: &[u8]) {
    if !echo.is_empty() {
        frame[head_length - echo.len()..head_length].copy_from_slice(echo);
    }
}

impl super::Connection {
    fn frame<P: FramePool>(
        &mut self,
        pool: &mut P,
        traffic_class: u8,
        (packet, echo): (&Packet, &[u8]),
        psn: u64,
    ) -> Option<P::Frame> {
        let lengths = (self.envelope.frame_length(packet), self.envelope.head_length(packet));
        if !pool.keeps_payload() {
            return pool.create_head(lengths, |head| {
                self.envelope.write_head(head, traffic_class, packet);
                put_echo(head, lengths.1, echo);
            });
        }
        pool.create(lengths.0, |bytes| {
            self.envelope.write_roce(bytes, traffic_class, packet, |payload| {
                self.transfer.write_payload(psn, payload)
            });
            put_echo(bytes, lengths.1, echo);
        })
    }
}
