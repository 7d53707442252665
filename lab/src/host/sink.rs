//! The end of a queue pair that receives the data, and checks its order and every byte.

use weir_pipeline::units::Time;

use super::{Connection, HostSettings, Transfer};
use crate::roce::{Aeth, Operation, Packet, Position, opcode};

/// READs that may await their response.
const MAX_READS: u64 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SinkCounters {
    /// Payload that came in order, once.
    pub(crate) delivered: u64,
    pub(crate) messages: u64,
    /// Gaps in the sequence that were reported.
    pub(crate) naks: u64,
    pub(crate) timeouts: u64,
    pub(crate) marked: u64,
    pub(crate) corrupt: u64,
    pub(crate) finished_at: Option<Time>,
}

pub(super) struct Sink {
    pub(super) connection: Connection,
    counters: SinkCounters,
    expected: u64,
    /// The gap before `expected` has been reported, and is not to be again.
    is_gap_reported: bool,
    /// The syndrome of the ACK or NAK to send. A later one replaces it, which coalesces them.
    reply: Option<u8>,
    /// The PSN after the last that a READ has asked for.
    requested: u64,
    timeout_at: Time,
    last_cnp: Option<Time>,
    cnp_at: Time,
}

impl Sink {
    pub(super) fn new(connection: Connection) -> Self {
        Self {
            connection,
            counters: SinkCounters::default(),
            expected: 0,
            is_gap_reported: false,
            reply: None,
            requested: 0,
            timeout_at: Time::NEVER,
            last_cnp: None,
            cnp_at: Time::NEVER,
        }
    }

    fn transfer(&self) -> &Transfer {
        &self.connection.transfer
    }

    fn is_reader(&self) -> bool {
        self.transfer().operation == Operation::Read
    }

    pub(super) fn is_finished(&self) -> bool {
        self.counters.finished_at.is_some()
    }

    /// Under go-back-0 a message may yet be thrown away, so it counts only when whole.
    pub(super) fn counters(&self) -> SinkCounters {
        SinkCounters {
            delivered: self.transfer().bytes_before(self.transfer().restart_point(self.expected)),
            messages: self.transfer().messages_before(self.expected),
            ..self.counters
        }
    }

    pub(super) fn receive(
        &mut self,
        packet: &Packet,
        payload: &[u8],
        is_marked: bool,
        settings: &HostSettings,
        now: Time,
    ) {
        if is_marked {
            self.notice_congestion(settings, now);
        }
        match packet.sequence_near(self.expected).filter(|&psn| psn < self.transfer().packets()) {
            Some(psn) if psn == self.expected && self.is_right(packet, payload) => {
                self.accept(packet, settings, now)
            }
            Some(psn) if psn > self.expected => self.report_gap(),
            Some(psn) if psn < self.expected => {
                if packet.ack_request {
                    self.reply.get_or_insert(Aeth::ACK);
                }
            }
            _ => self.counters.corrupt += 1,
        }
    }

    fn is_right(&self, packet: &Packet, payload: &[u8]) -> bool {
        let (transfer, (position, _)) = (self.transfer(), self.transfer().piece(self.expected));
        let is_at = |position| packet.opcode == transfer.operation.data_opcode(position);
        // The response to a READ that was asked for again starts in the middle of the message.
        let is_placed =
            is_at(position) || self.is_reader() && is_at(Position { is_first: true, ..position });
        is_placed && transfer.is_payload(self.expected, payload)
    }

    fn accept(&mut self, packet: &Packet, settings: &HostSettings, now: Time) {
        self.expected += 1;
        self.is_gap_reported = false;
        if self.is_reader() {
            self.requested = self.requested.max(self.expected);
            self.timeout_at =
                if self.requested > self.expected { now + settings.timeout } else { Time::NEVER };
            if self.expected == self.transfer().packets() {
                self.counters.finished_at = Some(now);
            }
        } else if packet.ack_request || self.reply.is_some() {
            self.reply = Some(Aeth::ACK);
        }
    }

    fn report_gap(&mut self) {
        if !std::mem::replace(&mut self.is_gap_reported, true) {
            self.counters.naks += 1;
            self.go_back();
            self.reply = (!self.is_reader()).then_some(Aeth::OUT_OF_SEQUENCE);
        }
    }

    fn go_back(&mut self) {
        self.expected = self.transfer().restart_point(self.expected);
        (self.requested, self.timeout_at) = (self.expected, Time::NEVER);
    }

    /// A mark too soon after a CNP is answered when the interval ends.
    fn notice_congestion(&mut self, settings: &HostSettings, now: Time) {
        self.counters.marked += 1;
        if let Some(dcqcn) = &settings.dcqcn {
            self.cnp_at = self
                .cnp_at
                .min(self.last_cnp.map_or(now, |last| now.max(last + dcqcn.cnp_interval)));
        }
    }

    /// Whether a CNP is due. It then counts as sent.
    pub(super) fn take_cnp(&mut self, now: Time) -> bool {
        let is_due = self.cnp_at <= now;
        if is_due {
            (self.last_cnp, self.cnp_at) = (Some(now), Time::NEVER);
        }
        is_due
    }

    fn may_read(&self, settings: &HostSettings) -> bool {
        let transfer = self.transfer();
        self.is_reader()
            && !self.connection.is_stopped
            && self.requested < transfer.packets()
            && transfer.messages_before(self.requested) - transfer.messages_before(self.expected)
                < MAX_READS
            && self.requested - self.expected < 1 << 22
            && settings.window.is_none_or(|it| {
                transfer.bytes_before(self.requested) - transfer.bytes_before(self.expected) < it.0
            })
    }

    pub(super) fn has_reply(&self, settings: &HostSettings) -> bool {
        self.reply.is_some() || self.may_read(settings)
    }

    /// Takes the ACK, NAK or READ request that is due.
    pub(super) fn next_reply(&mut self, settings: &HostSettings, now: Time) -> Option<Packet> {
        let transfer = *self.transfer();
        if let Some(syndrome) = self.reply.take() {
            let psn =
                if syndrome == Aeth::ACK { self.expected.wrapping_sub(1) } else { self.expected };
            let aeth = Aeth { syndrome, messages: transfer.messages_before(self.expected) as u32 };
            return Some(Packet { aeth, ..self.connection.packet(opcode::ACK, psn) });
        }
        self.may_read(settings).then(|| {
            let end = transfer.message_end(self.requested);
            let psn = std::mem::replace(&mut self.requested, end);
            self.timeout_at = self.timeout_at.min(now + settings.timeout);
            Packet {
                ack_request: true,
                reth: transfer.reth(psn),
                ..self.connection.packet(opcode::READ_REQUEST, psn)
            }
        })
    }

    pub(super) fn deadline(&self) -> Time {
        if self.connection.is_stopped { Time::NEVER } else { self.timeout_at.min(self.cnp_at) }
    }

    pub(super) fn run_timer(&mut self, now: Time) {
        if self.timeout_at <= now {
            self.counters.timeouts += 1;
            self.go_back();
        }
    }
}
