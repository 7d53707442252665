//! Whether and when a source may send, and its next packet.

use weir_pipeline::units::{Bytes, Duration, Time};

use super::Source;
use crate::host::HostSettings;
use crate::roce::{Aeth, Packet};

/// Half the PSN space may be unacknowledged at most; this leaves a margin.
const MAX_OUTSTANDING: u64 = 1 << 22;

impl Source {
    /// Lets no more than this many messages go.
    pub(in crate::host) fn allow(&mut self, messages: u64) {
        self.limit = self.transfer().packets_in(messages);
    }

    pub(in crate::host) fn has_data(&self, settings: &HostSettings) -> bool {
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

    /// When the next packet may go, or else when to ask again because the rate will have risen.
    pub(in crate::host) fn ready_at(&mut self, now: Time) -> Time {
        let next_increase =
            self.control.as_mut().map_or(Time::NEVER, |controller| controller.on_timer(now));
        let paced = self.pace.ready_at(self.rate());
        if next_increase > now { paced.min(next_increase) } else { paced }
    }

    /// Takes the next packet, given that [`Self::has_data`]. Also returns its full PSN.
    pub(in crate::host) fn next_packet(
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
}
