//! What a source does with ACKs, NAKs, SACKs, CNPs and READ requests.

use weir_pipeline::units::{Duration, Time};
use weir_pipeline::wire::telemetry;

use super::Source;
use crate::congestion::{Ack, Hop, LossCause};
use crate::engine::RoundTrips;
use crate::host::{HostSettings, sack};
use crate::roce::{Aeth, Packet, opcode};

impl Source {
    /// Returns whether an acknowledgement has raised the rate, and so shortened a gap between packets.
    pub(in crate::host) fn receive(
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

    fn note_round_trip(&mut self, round_trip: Option<Duration>) {
        if let Some(time) = round_trip {
            self.round_trip = round_trip;
            self.counters.round_trips += RoundTrips { count: 1, total_ns: time.as_nanos() };
        }
    }
}
