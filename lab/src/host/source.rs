//! The end of a queue pair that sends the data: the requester of a SEND or WRITE, or the responder
//! to a READ.

use weir_pipeline::units::{Duration, Rate, Time};

use super::dcqcn::Dcqcn;
use super::pace::Pace;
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
    /// The PSN after the last that may be sent: all of them, or those that a READ has asked for.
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
    pace: Pace,
}

impl Source {
    pub(super) fn new(connection: Connection, rate_limit: Option<Rate>) -> Self {
        let transfer = &connection.transfer;
        Self {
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
        }
    }

    fn transfer(&self) -> &Transfer {
        &self.connection.transfer
    }

    fn is_requester(&self) -> bool {
        self.transfer().operation != Operation::Read
    }

    pub(super) fn has_data(&self, settings: &HostSettings) -> bool {
        // A window that has shrunk lets one more packet go, if nothing has asked for an ACK.
        let may_send = || self.asked == self.acked || self.is_window_open(settings);
        !self.connection.is_stopped
            && self.next < self.limit
            && (!self.is_requester() || may_send())
    }

    fn is_window_open(&self, settings: &HostSettings) -> bool {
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
        let (transfer, psn) = (*self.transfer(), self.next);
        let (mut position, payload_length) = transfer.piece(psn);
        position.is_first |= psn == self.resumed_at;
        self.next += 1;
        self.counters.retransmitted += u64::from(psn < self.highest);
        self.highest = self.highest.max(self.next);

        // A small window needs its ACKs sooner, or it would empty before the first came.
        let half_window =
            settings.window.map_or(u64::MAX, |window| window.0 / transfer.path_mtu / 2);
        let is_due = self.next - self.asked >= settings.ack_every.min(half_window);
        let ack_request =
            self.is_requester() && (is_due || position.is_last || !self.is_window_open(settings));
        if ack_request {
            self.asked = self.next;
            self.timeout_at = self.timeout_at.min(now + settings.timeout);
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

    pub(super) fn receive(&mut self, packet: &Packet, settings: &HostSettings, now: Time) {
        match (packet.opcode, &settings.dcqcn) {
            (opcode::CNP, Some(dcqcn)) => {
                self.counters.cnps += 1;
                let line = settings.link.speed;
                self.dcqcn
                    .get_or_insert_with(|| Dcqcn::new(dcqcn, line, now).into())
                    .on_cnp(dcqcn, line, now);
            }
            (opcode::ACK, _) if self.is_requester() => self.acknowledge(packet, settings, now),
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
                self.go_back(psn);
            }
        } else if psn >= self.acked {
            self.acked = psn + 1;
            self.next = self.next.max(self.acked);
            self.asked = self.asked.max(self.acked);
            self.timeout_at =
                if self.asked > self.acked { now + settings.timeout } else { Time::NEVER };
            if self.acked == self.limit {
                self.counters.finished_at.get_or_insert(now);
            }
        }
    }

    /// A request beyond the limit follows a lost one, and will come again after its timeout.
    fn serve_read(&mut self, packet: &Packet) {
        let is_known = |&psn: &u64| psn <= self.limit && psn < self.transfer().packets();
        let Some(psn) = packet.sequence_near(self.limit).filter(is_known) else { return };
        if psn < self.next {
            (self.next, self.resumed_at) = (psn, psn);
        }
        self.limit = self.transfer().message_end(psn);
    }

    fn go_back(&mut self, psn: u64) {
        (self.next, self.acked, self.asked, self.timeout_at) = (psn, psn, psn, Time::NEVER);
    }

    pub(super) fn deadline(&self) -> Time {
        if self.connection.is_stopped { Time::NEVER } else { self.timeout_at }
    }

    pub(super) fn run_timer(&mut self, now: Time) {
        if self.deadline() <= now {
            self.counters.timeouts += 1;
            self.go_back(self.transfer().restart_point(self.acked));
        }
    }
}
