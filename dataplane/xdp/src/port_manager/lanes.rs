//! Decides which ports cut through, and keeps the count of what is in their peers' rings true.

use std::time::{Duration, Instant};

use aya::programs::tc::SchedClassifierLink;
use weir_classifier::cut_through::{LANES, Lane, Maps};
use weir_linux::examine::{Known, redirect_objection, watch_peer};
use weir_pipeline::units::PortId;

use super::PortManager;
use crate::program::XdpMode;

/// No peer takes this long over a frame, so one that is still missing was lost on the way.
const GIVEN_UP_AFTER: Duration = Duration::from_millis(2500);

/// Nothing tells of a change at a peer in another namespace, so one port after another is examined.
const EXAMINE_EVERY: Duration = Duration::from_millis(500);

pub(super) struct Watch {
    /// The program that counts at its peer, unless that is a port too. Or why it has no lane.
    state: Known<Option<SchedClassifierLink>>,
    pub(super) is_stale: bool,
    /// The lane's counts when they last moved, and the time.
    moved: ([u64; 2], Instant),
    /// Whether its peer has been examined since.
    is_examined: bool,
    examined_at: Instant,
}

impl Default for Watch {
    fn default() -> Self {
        let (state, moved) = (Err("it has only just joined".into()), ([0; 2], Instant::now()));
        Self { state, is_stale: true, moved, is_examined: false, examined_at: moved.1 }
    }
}

fn forget_missing(lane: &Lane) {
    lane.consumed.set(lane.produced.get() & !Lane::DRAINING);
}

impl PortManager {
    /// Why XDP forwards none of the port's frames itself, if it does not.
    pub fn cut_through_objection(&self, id: PortId) -> Option<&str> {
        self.ports[id.index()].port.as_ref()?.watch.state.as_ref().err().map(String::as_str)
    }

    /// Shuts the lanes that lead to the port, before it leaves.
    pub(super) fn shut_lanes(&mut self, id: PortId) {
        let Some(arrays) = &self.program.arrays else { return };
        let Some(lane) = arrays.lane(id.0.into()) else { return };
        lane.interface.set(0);
        if let Some(peer) = lane.peer.update(|_| 0).checked_sub(1) {
            arrays.lane(peer as u32).inspect(|lane| lane.interface.set(0));
        }
    }

    /// `is_thorough` also counts what the sockets have dropped, which takes system calls.
    pub(super) fn attend_lanes(&mut self, is_thorough: bool) -> Result<(), weir_linux::Error> {
        let Some(arrays) = self.program.arrays.clone() else { return Ok(()) };
        self.take_turns_at_examining();
        for id in PortId::range(self.ports.len()) {
            let (slot, lane) = (&mut self.ports[id.index()], arrays.lane(id.0.into()));
            let Some(port) = &mut slot.port else { continue };
            let Some(lane) = lane else {
                port.watch.state = Err(format!("only a switch's first {LANES} ports can"));
                continue;
            };
            let classes = || {
                (0..).zip(0..weir_classifier::RINGS).flat_map(|(ring, index)| {
                    arrays.class(id.0.into(), ring).map(|class| (index, class))
                })
            };
            let is_on = port.watch.state.is_ok();
            if is_thorough && is_on && classes().any(|(_, class)| !class.is_caught_up()) {
                let now = port.socket_drops()?;
                for (ring, class) in classes() {
                    class
                        .lost
                        .set(slot.past.ring_drops[ring].total() + now.ring_drops[ring].total());
                }
            }

            let (watch, counts) = (&mut port.watch, [lane.produced.get(), lane.consumed.get()]);
            let has_stopped = is_on && lane.in_ring() > 0 && counts[1] == watch.moved.0[1];
            watch.is_examined &= counts[1] == watch.moved.0[1];
            if counts != watch.moved.0 {
                watch.moved = (counts, Instant::now());
            } else if has_stopped && watch.moved.1.elapsed() > GIVEN_UP_AFTER {
                forget_missing(lane);
            }
            let is_suspect = has_stopped && !std::mem::replace(&mut watch.is_examined, true);
            if std::mem::take(&mut watch.is_stale) || is_suspect {
                self.examine_lane(id, lane);
            }
        }
        Ok(())
    }

    fn take_turns_at_examining(&mut self) {
        let ports = self.ports.iter_mut().take(LANES as usize).flat_map(|slot| &mut slot.port);
        let watches = Vec::from_iter(ports.map(|port| &mut port.watch));
        if watches.iter().all(|watch| watch.examined_at.elapsed() > EXAMINE_EVERY)
            && let Some(oldest) = watches.into_iter().min_by_key(|watch| watch.examined_at)
        {
            oldest.is_stale = true;
        }
    }

    fn examine_lane(&mut self, id: PortId, lane: &Lane) {
        let port_at = |index| {
            let is_it = |slot: &super::Slot| {
                slot.port.as_ref().is_some_and(|port| {
                    port.device().link.index == index && port.attached.xdp == XdpMode::Native
                })
            };
            self.ports.iter().take(LANES as usize).position(is_it)
        };
        let link = self.link(id).cloned();
        let own_peer = link.as_ref().and_then(|link| port_at(link.peer_nearby()?));
        let Some(port) = &mut self.ports[id.index()].port else { return };
        let (program, is_native) = (&mut self.program, port.attached.xdp == XdpMode::Native);
        let before = std::mem::replace(&mut port.watch.state, Ok(None));
        port.watch.examined_at = Instant::now();
        let was_on = before.is_ok() && lane.interface.get() != 0;
        port.watch.state = match link {
            None => Err("its interface is gone".into()),
            Some(link) => match redirect_objection(&link) {
                Some(objection) => Err(objection.into()),
                None if !is_native => Err("it has generic XDP".into()),
                None if !link.is_up() => Err("its link is down".into()),
                None if own_peer.is_some() => Ok(None),
                None => watch_peer(&link, |peer| match before.ok().flatten() {
                    Some(watching) => Ok(Some(watching)),
                    None => program.count_arrivals(id, &peer.name).map(Some),
                }),
            },
        };
        lane.peer.set(own_peer.map_or(0, |peer| peer as u64 + 1));
        if !was_on {
            forget_missing(lane);
        }
        let index = port.device().link.index;
        lane.interface.set(if port.watch.state.is_ok() { index.into() } else { 0 });
    }
}
