//! The end of a queue pair that sends the data: the requester of a SEND or WRITE, or the responder
//! to a READ.

use std::collections::BTreeMap;

use weir_pipeline::units::{Bytes, Duration, Rate, Time};
use weir_pipeline::wire::telemetry;

use super::pace::Pace;
use super::selective::{Control, Selective};
use super::send_times::SendTimes;
use super::{Connection, HostSettings, Retransmit, Transfer, sack};
use crate::congestion::{Ack, Hop, LossCause, Path};
use crate::engine::RoundTrips;
use crate::roce::{Aeth, Operation, Packet, opcode};

/// Half the PSN space may be unacknowledged at most; this leaves a margin.
const MAX_OUTSTANDING: u64 = 1 << 22;

#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SourceCounters {
    pub(crate) retransmitted: u64,
    pub(crate) timeouts: u64,
    pub(crate) cnps: u64,
    pub(crate) finished_at: Option<Time>,
    pub(crate) round_trips: RoundTrips,
}

/// What a QP's sender is doing just now.
#[derive(Clone, Copy, Debug)]
pub struct SenderState {
    /// What it is paced at, or else its link's speed.
    pub rate: Rate,
    pub window: Option<Bytes>,
    pub alpha: Option<f64>,
    pub round_trip: Option<Duration>,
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
    control: Control,
    path: Path,
    /// Under go-back-N, if the congestion control wants ACKs.
    send_times: Option<Box<SendTimes>>,
    /// Otherwise one packet at a time is timed.
    stopwatch: Option<(u64, Time)>,
    round_trip: Option<Duration>,
    /// The slots of telemetry in each packet.
    slots: u8,
    selective: Option<Box<Selective>>,
    pace: Pace,
    /// The host that it sends to, and its own part of what is on its way there, in packets.
    load: (usize, u64),
}

impl Source {
    pub(super) fn new(
        connection: Connection,
        rate_limit: Option<Rate>,
        (peer, path): (usize, Path),
        settings: &HostSettings,
    ) -> Self {
        let transfer = &connection.transfer;
        let is_selective = transfer.retransmit == Retransmit::Selective;
        let mut source = Self {
            selective: is_selective.then(|| Selective::new().into()),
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
            control: None,
            path,
            send_times: None,
            stopwatch: None,
            round_trip: None,
            slots: 0,
            pace: Pace::default(),
            load: (peer, 0),
        };
        source.retune(settings);
        source
    }

    /// Takes the host's congestion control, and keeps its state if that allows.
    pub(super) fn retune(&mut self, settings: &HostSettings) {
        let (path, before) = (Path { line: settings.link.speed, ..self.path }, self.control.take());
        self.control = settings.congestion_control.as_ref().map(|algorithm| {
            let kept = before.and_then(|mut old| old.retune(algorithm, &path).then_some(old));
            kept.unwrap_or_else(|| algorithm.start(&path))
        });
        let is_timed = settings.feedback().acks && self.selective.is_none() && self.is_requester();
        self.send_times = is_timed.then(|| self.send_times.take().unwrap_or_default());
        let is_answered = self.is_requester() || self.selective.is_some();
        let slots = settings.feedback().telemetry.slots(self.path.switches);
        self.slots = if is_answered { slots as u8 } else { 0 };
    }

    pub(super) fn state(&self, settings: &HostSettings, now: Time) -> SenderState {
        let control = self.control.as_ref();
        let windows =
            control.and_then(|it| it.window()).into_iter().chain(self.own_window(settings));
        SenderState {
            rate: self.rate().map_or(settings.link.speed, |rate| rate.min(settings.link.speed)),
            window: windows.min(),
            alpha: control.and_then(|it| it.alpha(now)),
            round_trip: self.round_trip,
        }
    }

    /// The host's `window`, beside any that its congestion control has.
    #[inline]
    fn own_window(&self, settings: &HostSettings) -> Option<Bytes> {
        let window = settings.window?;
        let rate = self.rate().filter(|_| settings.window_follows_rate);
        let share =
            rate.map_or(1.0, |rate| (rate.0 as f64 / settings.link.speed.0 as f64).min(1.0));
        Some(Bytes(((window.0 as f64 * share) as u64).max(1)))
    }

    fn note_round_trip(&mut self, round_trip: Option<Duration>) {
        if let Some(time) = round_trip {
            self.round_trip = round_trip;
            self.counters.round_trips += RoundTrips { count: 1, total_ns: time.as_nanos() };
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
        let in_flight = match (&self.selective, &self.send_times) {
            (None, None) => return,
            _ if self.connection.is_stopped => 0,
            (Some(selective), _) => selective.in_flight(),
            (None, Some(_)) => self.next - self.acked,
        };
        let (peer, own) = &mut self.load;
        if let Some(controller) = self.control.as_mut().filter(|_| self.highest == 0) {
            controller.before_first_packet(loads.get(peer).copied().unwrap_or(0));
        }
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
        // A window of nothing would never be opened by an ACK.
        let congestion_window = self
            .control
            .as_ref()
            .and_then(|controller| controller.window())
            .map(|window| window.max(Bytes(1)));
        let transfer = self.transfer();
        if let Some(selective) = &self.selective {
            let has_room = |window: Bytes| selective.in_flight() * transfer.path_mtu < window.0;
            return self.own_window(settings).is_none_or(has_room)
                && (selective.is_probing() || congestion_window.is_none_or(has_room));
        }
        let has_room = |window: Bytes| {
            transfer.bytes_before(self.next) - transfer.bytes_before(self.acked) < window.0
        };
        self.next - self.acked < MAX_OUTSTANDING
            && self.own_window(settings).is_none_or(has_room)
            && congestion_window.is_none_or(has_room)
    }

    fn rate(&self) -> Option<Rate> {
        let of_controller = self.control.as_ref().and_then(|controller| controller.rate());
        of_controller.map(|rate| rate.max(Rate(1))).into_iter().chain(self.rate_limit).min()
    }

    /// When the next packet may go, or else when to ask again because the rate will have risen.
    pub(super) fn ready_at(&mut self, now: Time) -> Time {
        let next_increase =
            self.control.as_mut().map_or(Time::NEVER, |controller| controller.on_timer(now));
        let paced = self.pace.ready_at(self.rate());
        if next_increase > now { paced.min(next_increase) } else { paced }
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
        let is_new = psn >= self.highest;
        if let Some(times) = self.send_times.as_mut().filter(|_| is_new) {
            times.note(psn, now);
        }
        self.counters.retransmitted += u64::from(!is_new);
        self.highest = self.highest.max(self.next);

        // A small window needs its ACKs sooner, or it would empty before the first came.
        let half_window =
            settings.window.map_or(u64::MAX, |window| window.0 / transfer.path_mtu / 2);
        let is_due = self.send_times.is_some()
            || self.next - self.asked >= settings.ack_every.min(half_window);
        let ack_request = match self.selective {
            // Every packet gets a SACK anyway, and the request only hurries it.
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
        if ack_request && is_new {
            self.stopwatch.get_or_insert((psn, now));
        }
        let mut packet = Packet {
            ack_request,
            slots: self.slots,
            payload_length,
            ..self.connection.packet(transfer.operation.data_opcode(position), psn)
        };
        if position.is_first || position.is_last {
            packet.reth = transfer.reth(psn);
            packet.aeth =
                Aeth { syndrome: Aeth::ACK, messages: transfer.messages_before(self.next) as u32 };
        }

        let length = self.connection.envelope.frame_length(&packet);
        self.pace.sent(self.rate(), settings.link.framing.wire_length(length), slack, now);
        if let Some(controller) = &mut self.control {
            controller.on_sent(Bytes(length as u64), now);
        }
        (packet, psn)
    }

    /// Returns whether an acknowledgement has raised the rate, and so shortened a gap between packets.
    pub(super) fn receive(
        &mut self,
        packet: &Packet,
        (area, payload): (&[u8], &[u8]),
        settings: &HostSettings,
        now: Time,
    ) -> bool {
        let hops = if area.is_empty() { Vec::new() } else { telemetry::hops(area).collect() };
        let rate = self.rate().filter(|_| packet.opcode != opcode::CNP);
        match packet.opcode {
            opcode::CNP if settings.feedback().cnp_interval.is_some() => {
                self.counters.cnps += 1;
                if let Some(controller) = &mut self.control {
                    controller.on_cnp(now);
                }
            }
            opcode::SACK => self.hear_sack(packet, (&hops, payload), settings, now),
            opcode::ACK if self.is_requester() && self.selective.is_none() => {
                self.acknowledge(packet, &hops, settings, now)
            }
            opcode::READ_REQUEST if !self.is_requester() => self.serve_read(packet, now),
            _ => {}
        }
        rate.is_some_and(|old| {
            self.rate().is_none_or(|new| new > old) && self.pace.ready_at(rate) > now
        })
    }

    fn acknowledge(&mut self, packet: &Packet, hops: &[Hop], settings: &HostSettings, now: Time) {
        let Some(psn) = packet.sequence_near(self.acked).filter(|&psn| psn < self.highest) else {
            return;
        };
        if packet.aeth.syndrome == Aeth::OUT_OF_SEQUENCE {
            if psn >= self.transfer().restart_point(self.acked) {
                if psn > self.acked {
                    self.connection.progress();
                }
                self.connection.retry(settings);
                self.go_back(psn, LossCause::Gap, now);
            }
        } else if psn >= self.acked {
            self.connection.progress();
            let timed = self.stopwatch.take_if(|(timed, _)| *timed <= psn);
            let mut round_trip =
                timed.filter(|&(timed, _)| timed == psn).map(|(_, at)| now.since(at));
            if let (Some(times), Some(controller)) = (&mut self.send_times, &mut self.control) {
                round_trip = times.acknowledge(psn, now);
                let (packets, next_psn, is_marked) =
                    (psn + 1 - self.acked, self.highest, packet.becn);
                controller
                    .on_ack(&Ack { packets, psn, next_psn, round_trip, is_marked, hops }, now);
            }
            self.note_round_trip(round_trip);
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

    fn hear_sack(
        &mut self,
        sack: &Packet,
        (hops, payload): (&[Hop], &[u8]),
        settings: &HostSettings,
        now: Time,
    ) {
        for entry in sack::entries(payload, self.acked) {
            let Some(selective) = &mut self.selective else { return };
            let round_trip = selective.hear(entry, hops, &mut self.control, now);
            self.note_round_trip(round_trip);
        }
        let Some(selective) = &mut self.selective else { return };
        selective.hear_all_before(
            sack.sequence_near(self.acked).unwrap_or(0),
            &mut self.control,
            now,
        );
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
    fn serve_read(&mut self, packet: &Packet, now: Time) {
        if self.selective.is_some() {
            // Requests may overtake each other, and each stands for all before it.
            let end = packet.sequence_near(self.limit).map(|psn| self.transfer().message_end(psn));
            self.limit = self.limit.max(end.unwrap_or(0));
            return;
        }
        let is_known =
            |&psn: &u64| psn <= self.limit.max(self.highest) && psn < self.transfer().packets();
        let Some(psn) = packet.sequence_near(self.limit).filter(is_known) else { return };
        if let Some(controller) = self.control.as_mut().filter(|_| psn < self.next) {
            controller.on_loss(self.next - psn, LossCause::Gap, now);
        }
        // A repeated request lowers the limit, though its first answer may only have been late.
        if psn < self.next || psn > self.limit {
            (self.next, self.resumed_at) = (psn, psn);
        }
        self.limit = self.transfer().message_end(psn);
    }

    fn go_back(&mut self, psn: u64, cause: LossCause, now: Time) {
        if let Some(controller) = &mut self.control {
            controller.on_loss(self.next.saturating_sub(psn), cause, now);
        }
        if let Some(times) = &mut self.send_times {
            times.clear();
        }
        self.stopwatch = None;
        (self.next, self.acked, self.asked, self.timeout_at) = (psn, psn, psn, Time::NEVER);
    }

    pub(super) fn postpone_timeout(&mut self, by: Duration) {
        if self.timeout_at != Time::NEVER {
            self.timeout_at = self.timeout_at + by;
        }
    }

    pub(super) fn deadline(&self, settings: &HostSettings) -> Time {
        // In a lossless class a long silence is a pause, and no reason to probe.
        let may_lose = || !settings.lossless.contains(self.connection.priority(settings));
        let probe_at =
            self.selective.as_ref().filter(|_| may_lose()).map(|selective| selective.probe_at());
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
            selective.probe(&mut self.control, now);
        } else {
            self.counters.timeouts += 1;
            self.connection.retry(settings);
            self.timeout_at = Time::NEVER;
            match &mut self.selective {
                Some(selective) => selective.lose_all_sent_before(
                    Time::NEVER,
                    LossCause::Timeout,
                    &mut self.control,
                    now,
                ),
                None => {
                    self.go_back(self.transfer().restart_point(self.acked), LossCause::Timeout, now)
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::{Arc, Mutex};

    use super::*;
    use crate::congestion::dcqcn::Dcqcn;
    use crate::congestion::{Algorithm, CongestionControl, Controller, Feedback};
    use crate::host::fixture::{at, connection, settings};

    const NOTHING: [u64; 0] = [];

    struct Script {
        source: Source,
        settings: HostSettings,
    }

    impl Script {
        fn new(packets: u64, settings: HostSettings) -> Self {
            let line = settings.link.speed;
            let path = Path {
                line,
                slower_end: line,
                mtu: Bytes(1024),
                base_round_trip: Duration::ZERO,
                bandwidth_delay: Bytes(0),
                switches: 1,
            };
            Self { source: Source::new(connection(packets), None, (0, path), &settings), settings }
        }

        /// The next packet's PSN, and whether it asks for an ACK.
        fn send_one(&mut self, micros: u64) -> Option<(u64, bool)> {
            if !self.source.has_data(&self.settings) {
                return None;
            }
            let (packet, psn) = self.source.next_packet(&self.settings, Duration::ZERO, at(micros));
            Some((psn, packet.ack_request))
        }

        /// The PSNs of all that may be sent.
        fn send(&mut self, micros: u64) -> Vec<u64> {
            std::iter::from_fn(|| Some(self.send_one(micros)?.0)).collect()
        }

        /// Sends all that may be sent, and returns the PSNs that ask for an ACK.
        fn ack_requests(&mut self, micros: u64) -> Vec<u64> {
            let sent = std::iter::from_fn(|| self.send_one(micros));
            sent.filter_map(|(psn, asks)| asks.then_some(psn)).collect()
        }

        fn receive(&mut self, packet: Packet, micros: u64) {
            self.source.receive(&packet, (&[], &[]), &self.settings, at(micros));
        }

        fn run_timer(&mut self, micros: u64) {
            self.source.run_timer(&self.settings, at(micros));
        }

        fn deadline(&self) -> Time {
            self.source.deadline(&self.settings)
        }
    }

    fn ack(psn: u32) -> Packet {
        let aeth = Aeth { syndrome: Aeth::ACK, messages: 0 };
        Packet { opcode: opcode::ACK, psn, aeth, ..Packet::default() }
    }

    fn nak(psn: u32) -> Packet {
        Packet { aeth: Aeth { syndrome: Aeth::OUT_OF_SEQUENCE, messages: 0 }, ..ack(psn) }
    }

    #[test]
    fn every_nth_packet_and_the_last_ask_for_an_ack() {
        let mut script = Script::new(10, HostSettings { ack_every: 4, ..settings() });
        assert_eq!(script.ack_requests(0), [3, 7, 9]);
        script.receive(ack(7), 5);
        assert_eq!(script.source.counters.finished_at, None);
        script.receive(ack(9), 6);
        assert_eq!(
            (script.source.counters.finished_at, script.deadline()),
            (Some(at(6)), Time::NEVER)
        );
    }

    #[test]
    fn a_small_window_asks_for_an_ack_at_each_half() {
        let mut script = Script::new(10, HostSettings { window: Some(Bytes(4096)), ..settings() });
        assert_eq!(script.ack_requests(0), [1, 3]);
        script.receive(ack(1), 5);
        assert_eq!(script.send(5), [4, 5]);
    }

    #[test]
    fn a_nak_sends_everything_again_from_its_psn() {
        let mut script = Script::new(5, settings());
        assert_eq!(script.send(0), [0, 1, 2, 3, 4]);
        script.receive(nak(2), 5);
        assert_eq!(script.send(5), [2, 3, 4]);
        assert_eq!((script.source.counters.retransmitted, script.source.counters.timeouts), (3, 0));

        // The NAK acknowledged PSN 1, and PSN 5 was never sent.
        script.receive(nak(1), 6);
        script.receive(nak(5), 6);
        assert_eq!(script.send(6), NOTHING);
    }

    #[test]
    fn a_timeout_counts_from_the_last_new_ack_and_goes_back_to_it() {
        let mut script = Script::new(8, HostSettings { ack_every: 4, ..settings() });
        script.send(0);
        assert_eq!(script.deadline(), at(100));
        script.receive(ack(3), 30);
        assert_eq!(script.deadline(), at(130));
        script.receive(ack(3), 60);
        assert_eq!(script.deadline(), at(130), "a duplicate ACK is no progress");

        script.run_timer(129);
        assert_eq!(script.send(129), NOTHING);
        script.run_timer(130);
        assert_eq!(script.send(130), [4, 5, 6, 7]);
        assert_eq!((script.source.counters.timeouts, script.deadline()), (1, at(230)));
    }

    #[test]
    fn the_queue_pair_fails_when_its_retries_are_spent() {
        let mut script = Script::new(1, HostSettings { retry_count: Some(2), ..settings() });
        for micros in [0, 100, 200] {
            assert_eq!(script.send(micros), [0]);
            script.run_timer(micros + 100);
        }
        assert!(script.source.connection.has_failed);
        assert_eq!((script.send(300), script.deadline()), (vec![], Time::NEVER));
    }

    #[test]
    fn a_cnp_halves_the_rate_under_dcqcn() {
        let congestion_control = Some(CongestionControl::new(Dcqcn::PAPER));
        let mut script = Script::new(2, HostSettings { congestion_control, ..settings() });
        script.receive(Packet { opcode: opcode::CNP, ..Packet::default() }, 1);
        script.send_one(1);
        // With its RETH the first packet takes 1,122 B of the line, or 179.52 ns at 50G.
        assert_eq!(script.source.ready_at(at(1)), at(1) + Duration(179_520));
    }

    /// A congestion control that only keeps the ACKs that it is told of.
    #[derive(Clone, Debug, Default)]
    struct AckLog(Arc<Mutex<Vec<Ack<'static>>>>);

    impl PartialEq for AckLog {
        fn eq(&self, other: &Self) -> bool {
            Arc::ptr_eq(&self.0, &other.0)
        }
    }

    impl Algorithm for AckLog {
        fn feedback(&self) -> Feedback {
            Feedback { acks: true, ..Feedback::default() }
        }

        fn start(self: Arc<Self>, _: &Path) -> Box<dyn Controller> {
            Box::new(Self::clone(&self))
        }
    }

    impl Controller for AckLog {
        fn on_ack(&mut self, ack: &Ack, _: Time) {
            self.0.lock().unwrap().push(Ack { hops: &[], ..*ack });
        }
    }

    #[test]
    fn an_ack_gives_the_mark_and_the_round_trip_unless_its_packet_went_twice() {
        let log = AckLog::default();
        let congestion_control = Some(CongestionControl::new(log.clone()));
        let mut script = Script::new(4, HostSettings { congestion_control, ..settings() });
        for (psn, micros) in [(0, 0), (1, 2), (2, 4)] {
            assert_eq!(script.send_one(micros), Some((psn, true)));
        }
        script.receive(Packet { becn: true, ..ack(1) }, 10);
        script.receive(nak(2), 12);
        assert_eq!(script.send(13), [2, 3]);
        script.receive(ack(2), 20);
        script.receive(ack(3), 22);

        let acks = log.0.lock().unwrap();
        let told =
            Vec::from_iter(acks.iter().map(|ack| (ack.packets, ack.round_trip, ack.is_marked)));
        let micros = |count| Some(Duration::from_micros(count));
        assert_eq!(told, [(2, micros(8), true), (1, None, false), (1, micros(9), false)]);
    }
}
