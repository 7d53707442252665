//! The end of a queue pair that sends the data: the requester of a SEND or WRITE, or the responder
//! to a READ.

use std::collections::BTreeMap;

use weir_pipeline::units::{Bytes, Duration, Rate, Time};

use super::Retransmit;
use super::dcqcn::Dcqcn;
use super::pace::Pace;
use super::report;
use super::selective::Selective;
use super::{Connection, HostSettings, Transfer};
use crate::roce::{Aeth, Operation, Packet, opcode};

/// Half the PSN space may be unacknowledged at most; this leaves a margin.
const MAX_OUTSTANDING: u64 = 1 << 22;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SourceCounters {
    pub(crate) retransmitted: u64,
    pub(crate) timeouts: u64,
    pub(crate) cnps: u64,
    pub(crate) finished_at: Option<Time>,
}

pub(super) struct Source {
    pub(super) connection: Connection,
    pub(super) counters: SourceCounters,
    /// The PSN after the last that may be sent: all, or what a READ or a job has come to.
    limit: u64,
    next: u64,
    /// The PSN after the highest ever sent.
    highest: u64,
    /// The PSN after the last that was acknowledged.
    acked: u64,
    /// The PSN after the last that asked for an ACK.
    asked: u64,
    /// Where a READ that was asked for again starts its response.
    resumed_at: u64,
    timeout_at: Time,
    pub(super) rate_limit: Option<Rate>,
    dcqcn: Option<Box<Dcqcn>>,
    selective: Option<Box<Selective>>,
    pace: Pace,
    /// The host that it sends to, and its own part of what is on its way there, in packets.
    load: (usize, u64),
}

impl Source {
    /// `window` is the largest that marks and trims may drive.
    pub(super) fn new(
        connection: Connection,
        rate_limit: Option<Rate>,
        (peer, window): (usize, Bytes),
    ) -> Self {
        let transfer = &connection.transfer;
        let is_selective = transfer.retransmit == Retransmit::Selective;
        Self {
            selective: is_selective
                .then(|| Selective::new(window.0.div_ceil(transfer.path_mtu)).into()),
            limit: if transfer.operation == Operation::Read { 0 } else { transfer.packets() },
            connection,
            counters: SourceCounters::default(),
            next: 0,
            highest: 0,
            acked: 0,
            asked: 0,
            resumed_at: 0,
            timeout_at: Time::NEVER,
            rate_limit,
            dcqcn: None,
            pace: Pace::default(),
            load: (peer, 0),
        }
    }

    fn transfer(&self) -> &Transfer {
        &self.connection.transfer
    }

    fn is_requester(&self) -> bool {
        self.transfer().operation != Operation::Read
    }

    /// Keeps its host's count of the packets on their way to each peer, which limits a first window.
    pub(super) fn share_load(&mut self, loads: &mut BTreeMap<usize, u64>) {
        let (Some(selective), (peer, own)) = (&mut self.selective, &mut self.load) else { return };
        if self.highest == 0 {
            selective.share_window(loads.get(peer).copied().unwrap_or(0));
        }
        let in_flight = if self.connection.is_stopped { 0 } else { selective.in_flight() };
        if in_flight != *own {
            let all = loads.entry(*peer).or_default();
            *all = *all + in_flight - std::mem::replace(own, in_flight);
        }
    }

    /// Lets no more than this many messages go.
    pub(super) fn allow(&mut self, messages: u64) {
        self.limit = self.transfer().packets_in(messages);
    }

    pub(super) fn has_data(&self, settings: &HostSettings) -> bool {
        if let Some(selective) = &self.selective {
            let has_new = self.next < self.limit && self.next - self.acked < MAX_OUTSTANDING;
            return !self.connection.is_stopped
                && (selective.has_lost() || has_new)
                && self.is_window_open(settings);
        }
        // A window that has shrunk lets one more packet go, if nothing has asked for an ACK.
        let may_send = || self.asked == self.acked || self.is_window_open(settings);
        !self.connection.is_stopped
            && self.next < self.limit
            && (!self.is_requester() || may_send())
    }

    fn is_window_open(&self, settings: &HostSettings) -> bool {
        if let Some(selective) = &self.selective {
            let in_flight = selective.in_flight() * self.transfer().path_mtu;
            return settings.window.is_none_or(|it| in_flight < it.0)
                && (!settings.adapts_window || selective.is_window_open());
        }
        let in_flight =
            || self.transfer().bytes_before(self.next) - self.transfer().bytes_before(self.acked);
        self.next - self.acked < MAX_OUTSTANDING
            && settings.window.is_none_or(|it| in_flight() < it.0)
    }

    fn rate(&self) -> Option<Rate> {
        self.dcqcn.iter().map(|dcqcn| dcqcn.rate()).chain(self.rate_limit).min()
    }

    /// When the next packet may go, or else when to ask again because the rate will have risen.
    pub(super) fn ready_at(&mut self, settings: &HostSettings, now: Time) -> Time {
        match (&mut self.dcqcn, &settings.dcqcn) {
            (Some(state), Some(dcqcn)) => state.advance(dcqcn, settings.link.speed, now),
            (state, _) => *state = None,
        }
        let next_increase = self.dcqcn.as_ref().map_or(Time::NEVER, |dcqcn| dcqcn.next_increase());
        self.pace.ready_at(self.rate()).min(next_increase)
    }

    /// Takes the next packet, given that [`Self::has_data`]. Also returns its full PSN.
    pub(super) fn next_packet(
        &mut self,
        settings: &HostSettings,
        slack: Duration,
        now: Time,
    ) -> (Packet, u64) {
        let transfer = *self.transfer();
        let psn = self.selective.as_mut().map_or(self.next, |selective| selective.send(now));
        let (mut position, payload_length) = transfer.piece(psn);
        position.is_first |= psn == self.resumed_at;
        self.next = self.next.max(psn + 1);
        self.counters.retransmitted += u64::from(psn < self.highest);
        self.highest = self.highest.max(self.next);

        // A small window needs its ACKs sooner, or it would empty before the first came.
        let half_window =
            settings.window.map_or(u64::MAX, |window| window.0 / transfer.path_mtu / 2);
        let is_due = self.next - self.asked >= settings.ack_every.min(half_window);
        let ack_request = match self.selective {
            // Every packet is reported, and this only hurries it.
            Some(_) => position.is_last,
            None => {
                self.is_requester()
                    && (is_due || position.is_last || !self.is_window_open(settings))
            }
        };
        if ack_request || self.selective.is_some() {
            self.asked = self.next;
            self.timeout_at = self.timeout_at.min(self.connection.timeout_at(settings, now));
        }
        let mut packet = Packet {
            ack_request,
            payload_length,
            ..self.connection.packet(transfer.operation.data_opcode(position), psn)
        };
        if position.is_first || position.is_last {
            packet.reth = transfer.reth(psn);
            packet.aeth =
                Aeth { syndrome: Aeth::ACK, messages: transfer.messages_before(self.next) as u32 };
        }

        let length = self.connection.envelope.frame_length(&packet);
        self.pace.sent(self.rate(), length, slack, now);
        if let (Some(state), Some(dcqcn)) = (&mut self.dcqcn, &settings.dcqcn) {
            state.on_sent(dcqcn, length as u64);
        }
        (packet, psn)
    }

    pub(super) fn receive(
        &mut self,
        packet: &Packet,
        payload: &[u8],
        settings: &HostSettings,
        now: Time,
    ) {
        match (packet.opcode, &settings.dcqcn) {
            (opcode::CNP, Some(dcqcn)) => {
                self.counters.cnps += 1;
                let line = settings.link.speed;
                self.dcqcn
                    .get_or_insert_with(|| Dcqcn::new(dcqcn, line, now).into())
                    .on_cnp(dcqcn, line, now);
            }
            (opcode::REPORT, _) => self.hear_report(packet, payload, settings, now),
            (opcode::ACK, _) if self.is_requester() && self.selective.is_none() => {
                self.acknowledge(packet, settings, now)
            }
            (opcode::READ_REQUEST, _) if !self.is_requester() => self.serve_read(packet),
            _ => {}
        }
    }

    fn acknowledge(&mut self, packet: &Packet, settings: &HostSettings, now: Time) {
        let Some(psn) = packet.sequence_near(self.acked).filter(|&psn| psn < self.highest) else {
            return;
        };
        if packet.aeth.syndrome == Aeth::OUT_OF_SEQUENCE {
            if psn >= self.transfer().restart_point(self.acked) {
                if psn > self.acked {
                    self.connection.progress();
                }
                self.connection.retry(settings);
                self.go_back(psn);
            }
        } else if psn >= self.acked {
            self.connection.progress();
            self.acked = psn + 1;
            self.next = self.next.max(self.acked);
            self.asked = self.asked.max(self.acked);
            self.timeout_at = if self.asked > self.acked {
                self.connection.timeout_at(settings, now)
            } else {
                Time::NEVER
            };
            if self.acked == self.transfer().packets() {
                self.counters.finished_at.get_or_insert(now);
            }
        }
    }

    fn hear_report(&mut self, report: &Packet, payload: &[u8], settings: &HostSettings, now: Time) {
        let Some(selective) = &mut self.selective else { return };
        report::entries(payload, self.acked).for_each(|(psn, fate)| selective.hear(psn, fate, now));
        selective.hear_all_before(report.sequence_near(self.acked).unwrap_or(0), now);
        self.connection.progress();
        self.acked = selective.first_missing();
        self.timeout_at = if selective.in_flight() > 0 {
            self.connection.timeout_at(settings, now)
        } else {
            Time::NEVER
        };
        if self.acked == self.transfer().packets() {
            self.counters.finished_at.get_or_insert(now);
        }
    }

    /// A request beyond all that have been served follows a lost one, and will come again after its timeout.
    fn serve_read(&mut self, packet: &Packet) {
        if self.selective.is_some() {
            // Requests may overtake each other, and each stands for all before it.
            let end = packet.sequence_near(self.limit).map(|psn| self.transfer().message_end(psn));
            return self.limit = self.limit.max(end.unwrap_or(0));
        }
        let is_known =
            |&psn: &u64| psn <= self.limit.max(self.highest) && psn < self.transfer().packets();
        let Some(psn) = packet.sequence_near(self.limit).filter(is_known) else { return };
        // A repeated request lowers the limit, though its first answer may only have been late.
        if psn < self.next || psn > self.limit {
            (self.next, self.resumed_at) = (psn, psn);
        }
        self.limit = self.transfer().message_end(psn);
    }

    fn go_back(&mut self, psn: u64) {
        (self.next, self.acked, self.asked, self.timeout_at) = (psn, psn, psn, Time::NEVER);
    }

    pub(super) fn deadline(&self, settings: &HostSettings) -> Time {
        // In a lossless class a long silence is a pause, and no reason to probe.
        let may_lose = || !settings.lossless.contains(self.connection.priority(settings));
        let probe_at = self.selective.as_ref().filter(|_| may_lose()).map(|it| it.probe_at());
        match self.connection.is_stopped {
            true => Time::NEVER,
            false => self.timeout_at.min(probe_at.unwrap_or(Time::NEVER)),
        }
    }

    pub(super) fn run_timer(&mut self, settings: &HostSettings, now: Time) {
        if self.deadline(settings) > now {
            return;
        }
        if let Some(selective) = self.selective.as_mut().filter(|_| self.timeout_at > now) {
            selective.probe(now);
        } else {
            self.counters.timeouts += 1;
            self.connection.retry(settings);
            self.timeout_at = Time::NEVER;
            match &mut self.selective {
                Some(selective) => selective.lose_all_sent_before(Time::NEVER),
                None => self.go_back(self.transfer().restart_point(self.acked)),
            }
        }
    }
}
