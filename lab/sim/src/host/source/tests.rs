use std::sync::{Arc, Mutex};

use super::*;
use crate::congestion::dcqcn::Dcqcn;
use crate::congestion::{Ack, Algorithm, CongestionControl, Controller, Feedback};
use crate::host::fixture::{at, connection, settings};
use crate::roce::{Aeth, Packet, opcode};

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
    assert_eq!((script.source.counters.finished_at, script.deadline()), (Some(at(6)), Time::NEVER));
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
    let told = Vec::from_iter(acks.iter().map(|ack| (ack.packets, ack.round_trip, ack.is_marked)));
    let micros = |count| Some(Duration::from_micros(count));
    assert_eq!(told, [(2, micros(8), true), (1, None, false), (1, micros(9), false)]);
}
