//! The end of a queue pair that receives the data, and checks its order and every byte.

use weir_pipeline::units::{Duration, Time};
use weir_pipeline::wire::telemetry;

use super::sack::{Delivery, SackSender};
use super::{Connection, HostSettings, Probe, Retransmit, Transfer};
use crate::roce::{Aeth, Operation, Packet, Position, opcode};

/// READs that may await their response.
const MAX_READS: u64 = 16;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SinkCounters {
    /// Payload that came in order, once.
    pub(crate) delivered: u64,
    pub(crate) messages: u64,
    /// PSN sequence errors, each of which brought a NAK or a repeated READ.
    pub(crate) naks: u64,
    pub(crate) timeouts: u64,
    pub(crate) marked: u64,
    pub(crate) trimmed: u64,
    pub(crate) corrupt: u64,
    pub(crate) finished_at: Option<Time>,
}

pub(super) struct Sink {
    pub(super) connection: Connection,
    counters: SinkCounters,
    expected: u64,
    /// The gap at `expected` has been answered. A gap gets only one NAK, however many packets
    /// follow it.
    has_sequence_error: bool,
    /// The syndrome of the ACK or NAK to send. A later one replaces it, which coalesces them.
    reply: Option<u8>,
    /// The PSN after the last that a READ has asked for.
    requested: u64,
    /// The PSN after the last that a selective responder is known to have been asked for. It
    /// repairs losses before this itself, so they need no timer here.
    served: u64,
    timeout_at: Time,
    last_cnp: Option<Time>,
    cnp_at: Time,
    /// A packet has been marked since the last ACK.
    is_mark_unechoed: bool,
    /// The last packet's telemetry, which each answer takes back.
    pub(super) echo: Vec<u8>,
    sacks: Option<Box<SackSender>>,
    pub(super) probe: Option<Box<Probe>>,
    /// Its place among the host's ranks, if it is in a job.
    pub(super) rank: Option<u32>,
}

impl Sink {
    pub(super) fn new(connection: Connection, probe: Option<Probe>) -> Self {
        let is_selective = connection.transfer.retransmit == Retransmit::Selective;
        Self {
            sacks: is_selective.then(|| SackSender::new().into()),
            probe: probe.map(Box::new),
            rank: None,
            connection,
            counters: SinkCounters::default(),
            expected: 0,
            has_sequence_error: false,
            reply: None,
            requested: 0,
            served: 0,
            timeout_at: Time::NEVER,
            last_cnp: None,
            cnp_at: Time::NEVER,
            is_mark_unechoed: false,
            echo: Vec::new(),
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

    pub(super) fn has_all(&self) -> bool {
        self.expected == self.transfer().packets()
    }

    #[inline]
    pub(super) fn keep_echo(&mut self, area: &[u8]) {
        self.echo.clear();
        if !area.is_empty() {
            self.echo.extend_from_slice(area);
            telemetry::mark_as_echo(&mut self.echo);
        }
    }

    fn answer(&self, opcode: u8, psn: u64) -> Packet {
        Packet { slots: telemetry::slots(&self.echo), ..self.connection.packet(opcode, psn) }
    }

    pub(super) fn messages(&self) -> u64 {
        self.transfer().messages_before(self.expected)
    }

    /// Under go-back-0 a message may yet be thrown away, so it counts only when whole.
    pub(super) fn counters(&self) -> SinkCounters {
        SinkCounters {
            delivered: self.transfer().bytes_before(self.transfer().restart_point(self.expected)),
            messages: self.messages(),
            ..self.counters
        }
    }

    pub(super) fn receive(
        &mut self,
        packet: &Packet,
        payload: Option<&[u8]>,
        is_marked: bool,
        settings: &HostSettings,
        now: Time,
    ) {
        if is_marked {
            self.notice_congestion(now);
        }
        match self.sequence_of(packet) {
            Some(psn) if self.sacks.is_some() && self.is_right(psn, packet, payload) => {
                let delivery = if is_marked { Delivery::Marked } else { Delivery::Arrived };
                self.place(psn, delivery, packet.ack_request, settings, now)
            }
            _ if self.sacks.is_some() => self.counters.corrupt += 1,
            Some(psn) if psn == self.expected && self.is_right(psn, packet, payload) => {
                self.accept(packet, settings, now)
            }
            Some(psn) if psn > self.expected => self.on_sequence_error(settings),
            Some(psn) if psn < self.expected => {
                if packet.ack_request {
                    self.reply.get_or_insert(Aeth::ACK);
                }
            }
            _ => self.counters.corrupt += 1,
        }
    }

    /// A SACK can name a trimmed packet. A go-back-N sender learns of it from the next packet's
    /// NAK.
    pub(super) fn receive_trimmed(&mut self, packet: &Packet, settings: &HostSettings, now: Time) {
        self.counters.trimmed += 1;
        if let (Some(psn), Some(sacks)) = (self.sequence_of(packet), &mut self.sacks) {
            sacks.note(psn, Delivery::Trimmed, true, settings, now);
            self.served = self.served.max(self.transfer().message_end(psn));
            self.advance(0, settings, now);
        }
    }

    fn sequence_of(&self, packet: &Packet) -> Option<u64> {
        packet.sequence_near(self.expected).filter(|&psn| psn < self.transfer().packets())
    }

    fn place(
        &mut self,
        psn: u64,
        delivery: Delivery,
        is_urgent: bool,
        settings: &HostSettings,
        now: Time,
    ) {
        let Some(sacks) = &mut self.sacks else { return };
        sacks.note(psn, delivery, is_urgent || self.connection.terms.sacks_each, settings, now);
        if let Some(ahead) = psn.checked_sub(self.expected) {
            let in_order = sacks.place(ahead as usize);
            self.served = self.served.max(self.transfer().message_end(psn));
            self.advance(in_order, settings, now);
        }
    }

    fn is_right(&self, psn: u64, packet: &Packet, payload: Option<&[u8]>) -> bool {
        let (transfer, (position, length)) = (self.transfer(), self.transfer().piece(psn));
        let is_at = |position| packet.opcode == transfer.operation.data_opcode(position);
        // The response to a READ that was asked for again starts in the middle of the message.
        let is_placed =
            is_at(position) || self.is_reader() && is_at(Position { is_first: true, ..position });
        is_placed
            && packet.payload_length == length
            && payload.is_none_or(|payload| transfer.is_payload(psn, payload))
    }

    fn accept(&mut self, packet: &Packet, settings: &HostSettings, now: Time) {
        self.advance(1, settings, now);
        self.has_sequence_error = false;
        if !self.is_reader() && (packet.ack_request || self.reply.is_some()) {
            self.reply = Some(Aeth::ACK);
        }
    }

    fn advance(&mut self, packets: u64, settings: &HostSettings, now: Time) {
        if let Some(probe) = &mut self.probe {
            let [before, after] = [0, packets]
                .map(|more| self.connection.transfer.messages_before(self.expected + more));
            for read in before..after {
                probe.complete(read, now);
            }
        }
        self.expected += packets;
        if self.is_reader() {
            self.requested = self.requested.max(self.expected);
            self.connection.progress();
            self.timeout_at = Time::NEVER;
            self.await_response(settings, now);
            if self.has_all() {
                self.counters.finished_at.get_or_insert(now);
            }
        }
    }

    fn await_response(&mut self, settings: &HostSettings, now: Time) {
        if self.requested > self.expected.max(self.served) {
            self.timeout_at = self.timeout_at.min(self.connection.timeout_at(settings, now));
        }
    }

    fn on_sequence_error(&mut self, settings: &HostSettings) {
        if !std::mem::replace(&mut self.has_sequence_error, true) {
            self.counters.naks += 1;
            if self.is_reader() {
                self.connection.retry(settings);
            }
            self.go_back();
            self.reply = (!self.is_reader()).then_some(Aeth::OUT_OF_SEQUENCE);
        }
    }

    fn go_back(&mut self) {
        self.expected = self.transfer().restart_point(self.expected);
        (self.requested, self.timeout_at) = (self.expected, Time::NEVER);
    }

    /// Schedules a CNP (IBTA volume 1, annex A17.9.3). A mark too soon after the last CNP is
    /// answered when the interval ends.
    fn notice_congestion(&mut self, now: Time) {
        self.counters.marked += 1;
        self.is_mark_unechoed = self.connection.terms.echoes_marks;
        if let Some(interval) = self.connection.terms.cnp_interval {
            self.cnp_at =
                self.cnp_at.min(self.last_cnp.map_or(now, |last| now.max(last + interval)));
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

    /// Whether a SACK is due and not yet queued. It then counts as queued.
    pub(super) fn queue_sack(&mut self, now: Time) -> bool {
        self.sacks.as_mut().is_some_and(|sacks| {
            sacks.sack_at <= now && !std::mem::replace(&mut sacks.is_queued, true)
        })
    }

    pub(super) fn next_sack(&mut self) -> Option<(Packet, Vec<u8>)> {
        let entries = self.sacks.as_mut()?.take();
        let packet = self.answer(opcode::SACK, self.expected);
        Some((Packet { payload_length: entries.len(), ..packet }, entries))
    }

    fn may_read(&self, settings: &HostSettings) -> bool {
        let transfer = self.transfer();
        self.is_reader()
            && !self.connection.is_stopped
            && self.requested
                < self
                    .probe
                    .as_ref()
                    .map_or(transfer.packets(), |probe| transfer.packets_in(probe.issued))
            && transfer.messages_before(self.requested) - transfer.messages_before(self.expected)
                < MAX_READS
            && self.requested - self.expected < 1 << 22
            && settings.window.is_none_or(|window| {
                transfer.bytes_before(self.requested) - transfer.bytes_before(self.expected)
                    < window.0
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
            let becn = std::mem::take(&mut self.is_mark_unechoed);
            return Some(Packet { aeth, becn, ..self.answer(opcode::ACK, psn) });
        }
        self.may_read(settings).then(|| {
            let end = transfer.message_end(self.requested);
            let psn = std::mem::replace(&mut self.requested, end);
            self.await_response(settings, now);
            Packet {
                ack_request: true,
                reth: transfer.reth(psn),
                ..self.answer(opcode::READ_REQUEST, psn)
            }
        })
    }

    pub(super) fn postpone_timeout(&mut self, by: Duration) {
        if self.timeout_at != Time::NEVER {
            self.timeout_at = self.timeout_at + by;
        }
    }

    pub(super) fn deadline(&self) -> Time {
        if self.connection.is_stopped {
            return Time::NEVER;
        }
        let sack_at =
            self.sacks.as_ref().filter(|sacks| !sacks.is_queued).map(|sacks| sacks.sack_at);
        let probe = self.probe.as_ref().filter(|probe| probe.issued < self.reads());
        sack_at
            .into_iter()
            .chain(probe.map(|probe| probe.due_at(probe.issued)))
            .fold(self.timeout_at.min(self.cnp_at), Time::min)
    }

    fn reads(&self) -> u64 {
        self.transfer().size.div_ceil(self.transfer().message)
    }

    pub(super) fn run_timer(&mut self, settings: &HostSettings, now: Time) {
        if let Some(mut probe) = self.probe.take_if(|_| !self.connection.is_stopped) {
            probe.issue(self.reads(), now);
            self.probe = Some(probe);
        }
        if self.timeout_at <= now {
            self.counters.timeouts += 1;
            self.connection.retry(settings);
            self.go_back();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::host::fixture::{at, connection, settings};

    #[derive(Debug, PartialEq)]
    enum Reply {
        Ack(u32),
        MarkedAck(u32),
        Nak(u32),
        Read { psn: u32, length: u32 },
    }

    struct Script {
        sink: Sink,
        settings: HostSettings,
        now: Time,
    }

    impl Script {
        fn new(connection: Connection) -> Self {
            Self { sink: Sink::new(connection, None), settings: settings(), now: Time::ZERO }
        }

        fn packet(&self, psn: u64) -> (Packet, Vec<u8>) {
            let transfer = self.sink.transfer();
            let (position, length) = transfer.piece(psn);
            let mut payload = vec![0; length];
            transfer.write_payload(psn, &mut payload);
            let packet = self.sink.connection.packet(transfer.operation.data_opcode(position), psn);
            (Packet { payload_length: length, ..packet }, payload)
        }

        fn receive(&mut self, psn: u64, ack_request: bool, is_marked: bool) {
            let (packet, payload) = self.packet(psn);
            let packet = Packet { ack_request, ..packet };
            self.sink.receive(&packet, Some(&payload), is_marked, &self.settings, self.now);
        }

        fn data(&mut self, psn: u64) {
            self.receive(psn, false, false);
        }

        fn asking(&mut self, psn: u64) {
            self.receive(psn, true, false);
        }

        fn marked(&mut self, psn: u64) {
            self.receive(psn, false, true);
        }

        fn reply(&mut self) -> Option<Reply> {
            let Packet { opcode: code, psn, aeth, reth, becn, .. } =
                self.sink.next_reply(&self.settings, self.now)?;
            Some(match (code, aeth.syndrome) {
                (opcode::READ_REQUEST, _) => Reply::Read { psn, length: reth.length },
                (opcode::ACK, Aeth::OUT_OF_SEQUENCE) => Reply::Nak(psn),
                (opcode::ACK, Aeth::ACK) if becn => Reply::MarkedAck(psn),
                (opcode::ACK, Aeth::ACK) => Reply::Ack(psn),
                other => panic!("{other:?}"),
            })
        }
    }

    #[test]
    fn an_ack_comes_on_request_and_covers_what_arrives_before_it_leaves() {
        let mut script = Script::new(connection(8));
        script.data(0);
        assert_eq!(script.reply(), None);
        script.asking(1);
        script.data(2);
        assert_eq!((script.reply(), script.reply()), (Some(Reply::Ack(2)), None));
        assert_eq!(script.sink.counters().delivered, 3072);
    }

    #[test]
    fn each_gap_gets_one_nak_and_what_follows_it_is_discarded() {
        let mut script = Script::new(connection(8));
        script.data(0);
        script.data(2);
        assert_eq!(script.reply(), Some(Reply::Nak(1)));
        script.asking(3);
        assert_eq!(script.reply(), None);
        script.data(1);
        script.data(3);
        assert_eq!(script.reply(), Some(Reply::Nak(2)));
        assert_eq!((script.sink.counters().naks, script.sink.counters().delivered), (2, 2048));
    }

    #[test]
    fn go_back_0_naks_the_start_of_the_message() {
        let mut connection = connection(8);
        (connection.transfer.retransmit, connection.transfer.message) = (Retransmit::GoBack0, 4096);
        let mut script = Script::new(connection);
        for psn in [0, 1, 2, 3, 4, 5, 7] {
            script.data(psn);
        }
        assert_eq!(script.reply(), Some(Reply::Nak(4)));
        assert_eq!((script.sink.counters().messages, script.sink.counters().delivered), (1, 4096));
    }

    #[test]
    fn a_duplicate_is_acknowledged_on_request_and_delivered_once() {
        let mut script = Script::new(connection(8));
        for psn in [0, 1, 2, 0] {
            script.data(psn);
        }
        assert_eq!(script.reply(), None);
        script.asking(1);
        assert_eq!(script.reply(), Some(Reply::Ack(2)));
        assert_eq!((script.sink.counters().naks, script.sink.counters().delivered), (0, 3072));
    }

    #[test]
    fn a_wrong_payload_is_counted_and_not_delivered() {
        let mut script = Script::new(connection(8));
        let (packet, mut payload) = script.packet(0);
        payload[1000] ^= 1;
        script.sink.receive(&packet, Some(&payload), false, &script.settings, Time::ZERO);
        assert_eq!((script.sink.counters().corrupt, script.sink.counters().delivered), (1, 0));
    }

    #[test]
    fn marks_within_the_cnp_interval_share_one_cnp_at_its_end() {
        let mut connection = connection(8);
        connection.terms.cnp_interval = Some(Duration::from_micros(50));
        let mut script = Script::new(connection);
        for (psn, micros, is_answered) in [(0, 10, true), (1, 20, false), (2, 59, false)] {
            script.now = at(micros);
            script.marked(psn);
            assert_eq!(script.sink.take_cnp(script.now), is_answered, "at {micros}");
        }
        assert_eq!(script.sink.deadline(), at(60));
        assert!(script.sink.take_cnp(at(60)));
        assert_eq!((script.sink.deadline(), script.sink.counters().marked), (Time::NEVER, 3));
    }

    #[test]
    fn the_next_ack_echoes_a_mark_if_the_sender_wants_that() {
        for (echoes_marks, first) in [(true, Reply::MarkedAck(1)), (false, Reply::Ack(1))] {
            let mut connection = connection(8);
            connection.terms.echoes_marks = echoes_marks;
            let mut script = Script::new(connection);
            script.marked(0);
            script.asking(1);
            assert_eq!(script.reply(), Some(first));
            script.asking(2);
            assert_eq!(script.reply(), Some(Reply::Ack(2)));
            assert!(!script.sink.take_cnp(script.now), "no CNPs were agreed on");
        }
    }

    #[test]
    fn a_read_that_times_out_asks_again_for_the_rest() {
        let mut connection = connection(3);
        connection.transfer.operation = Operation::Read;
        let mut script = Script::new(connection);
        assert_eq!(script.reply(), Some(Reply::Read { psn: 0, length: 3072 }));
        script.now = at(10);
        script.data(0);
        assert_eq!((script.reply(), script.sink.deadline()), (None, at(110)));

        script.now = at(110);
        script.sink.run_timer(&script.settings, script.now);
        assert_eq!(script.reply(), Some(Reply::Read { psn: 1, length: 2048 }));
        script.data(1);
        script.data(2);
        let counters = script.sink.counters();
        assert_eq!((counters.timeouts, counters.finished_at), (1, Some(at(110))));
    }
}
