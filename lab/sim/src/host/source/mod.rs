//! The end of a queue pair that sends the data: the requester of a SEND or WRITE, or the responder
//! to a READ.

mod answers;
mod recovery;
mod sending;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use weir_pipeline::units::{Bytes, Duration, Rate, Time};

use super::pace::Pace;
use super::selective::{Control, Selective};
use super::send_times::SendTimes;
use super::{Connection, HostSettings, Retransmit, Transfer};
use crate::congestion::Path;
use crate::engine::RoundTrips;
use crate::roce::Operation;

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

    fn rate(&self) -> Option<Rate> {
        let of_controller = self.control.as_ref().and_then(|controller| controller.rate());
        of_controller.map(|rate| rate.max(Rate(1))).into_iter().chain(self.rate_limit).min()
    }
}
