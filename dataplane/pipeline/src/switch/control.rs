//! Frames that end at the switch, and what the watchdog does about too many pauses.

use weir_classifier::ether_type;

use super::{Notice, Switch};
use crate::FramePool;
use crate::counters::DropReason;
use crate::units::{PortId, Priorities, Time};
use crate::wire::ethernet;
use crate::wire::pause::{MacControl, Pfc};

/// LLDP frames that wait on one port for the daemon. Later ones are only counted.
const MOST_LLDP_FRAMES: usize = 16;

impl<F> Switch<F> {
    /// The LLDP frames that have come since the last call.
    pub fn take_lldp(&mut self) -> Vec<(PortId, Box<[u8]>)> {
        let ports = PortId::range(self.ports.len()).zip(&mut self.ports);
        ports
            .flat_map(|(id, port)| port.lldp_frames.drain(..).map(move |frame| (id, frame)))
            .collect()
    }

    pub(super) fn receive_control(&mut self, id: PortId, frame: &[u8], now: Time) {
        let (port, settings) = (&mut self.ports[id.index()], &self.settings.ports[id.index()]);
        port.counters.consumed_frames += 1;
        let overruled = port.watchdog.overruled();
        let asked = match MacControl::parse(frame, settings.link.mac) {
            Some(MacControl::Pfc(pfc)) => {
                port.counters.pfc_frames_received += 1;
                port.link.receive_pfc(&pfc, settings.obey_pfc.without(overruled), now);
                pfc
            }
            Some(MacControl::Pause { quanta }) => {
                port.counters.pause_frames_received += 1;
                if !settings.obey_pause {
                    return;
                }
                for priority in Priorities::ALL.without(overruled) {
                    port.link.pause(priority, quanta, now);
                }
                Pfc::new(Priorities::ALL, quanta)
            }
            None => {
                let ether_type = ethernet::Header::parse(frame).map(|header| header.ether_type);
                if ether_type == Some(ether_type::LLDP) {
                    port.counters.lldp_frames_received += 1;
                    if port.lldp_frames.len() < MOST_LLDP_FRAMES {
                        port.lldp_frames.push(frame.into());
                    }
                }
                return;
            }
        };
        for priority in asked.enabled.filter(|&priority| asked.quanta[priority] > 0) {
            port.watchdog.note_pause(priority, now);
        }
        if self.queues.backlog(id).without(port.link.paused(now)).is_empty() {
            port.link.rest();
        }
        self.dirty.add(id);
    }

    /// Begins and ends the storms that are due. Pause timers must be up to date.
    #[inline]
    pub(super) fn run_watchdog<P: FramePool<Frame = F>>(
        &mut self,
        pool: &mut P,
        id: PortId,
        now: Time,
    ) {
        loop {
            let (port, settings) = (&mut self.ports[id.index()], &self.settings.ports[id.index()]);
            let change = port.watchdog.next_change(settings, &port.link, self.queues.backlog(id));
            let Some((_, priority)) = change.filter(|&(at, _)| at <= now) else { return };

            let notice = if port.watchdog.toggle(settings, priority, now) {
                port.classes[priority].egress.storms_detected += 1;
                Notice::StormDetected { port: id, priority }
            } else {
                port.classes[priority].egress.storms_restored += 1;
                Notice::StormRestored { port: id, priority }
            };
            if port.watchdog.overruled().contains(priority) {
                port.link.pause(priority, 0, now);
            }
            if port.watchdog.is_dropping(priority) {
                self.flush(pool, id, [priority].into_iter().collect(), DropReason::Watchdog, now);
            }
            self.notify(notice);
        }
    }
}
