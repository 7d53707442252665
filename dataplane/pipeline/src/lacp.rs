//! LACP on one link (IEEE 802.1AX, 6.4), always as the active end.

use crate::lag::LacpRate;
use crate::units::{Duration, Time};
use crate::wire::ethernet::Mac;
use crate::wire::lacp::state::{
    ACTIVITY, AGGREGATION, COLLECTING, DEFAULTED, DISTRIBUTING, EXPIRED, SYNCHRONIZATION, TIMEOUT,
};
use crate::wire::lacp::{Lacpdu, Participant};

const FAST_PERIODIC: Duration = Duration::from_millis(1000);
const SLOW_PERIODIC: Duration = Duration::from_millis(30_000);
const SHORT_TIMEOUT: Duration = Duration::from_millis(3000);
const LONG_TIMEOUT: Duration = Duration::from_millis(90_000);
/// The middle of the range, as most switches have it.
const PRIORITY: u16 = 0x8000;

/// The far end's aggregator. A link that may not be aggregated has one to itself.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Aggregator {
    system: (u16, Mac),
    key: u16,
    individual_port: Option<u16>,
}

pub(crate) struct Lacp {
    actor: Participant,
    partner: Participant,
    current_while: Time,
    periodic_at: Time,
    /// The standard's NTT.
    needs_to_transmit: bool,
    /// At most three LACPDUs go in any second.
    may_send_at: [Time; 3],
}

impl Lacp {
    pub(crate) fn new() -> Self {
        Self {
            actor: Participant { state: ACTIVITY | AGGREGATION | DEFAULTED, ..Default::default() },
            partner: Participant::default(),
            current_while: Time::NEVER,
            periodic_at: Time::ZERO,
            needs_to_transmit: true,
            may_send_at: [Time::ZERO; 3],
        }
    }

    pub(crate) fn configure(&mut self, (system, key, port): (Mac, u16, u16), rate: LacpRate) {
        let (system_priority, port_priority, state) = (PRIORITY, PRIORITY, self.actor.state);
        let actor = Participant { system_priority, system, key, port_priority, port, state };
        if std::mem::replace(&mut self.actor, actor) != actor {
            self.partner.state &= !SYNCHRONIZATION;
            self.needs_to_transmit = true;
        }
        self.set(TIMEOUT, rate == LacpRate::Fast);
    }

    /// Forgets the partner, since the link went down or it stayed silent.
    pub(crate) fn record_default(&mut self) {
        (self.partner, self.current_while) = (Participant::default(), Time::NEVER);
        self.set(EXPIRED, false);
        self.set(DEFAULTED, true);
        self.needs_to_transmit = true;
    }

    pub(crate) fn receive(&mut self, pdu: Lacpdu, now: Time) {
        let told = ACTIVITY | TIMEOUT | AGGREGATION | SYNCHRONIZATION;
        self.needs_to_transmit |= !pdu.partner.matches(self.actor, told);
        self.partner = pdu.actor;
        if pdu.actor.has(AGGREGATION) && !pdu.partner.matches(self.actor, AGGREGATION) {
            self.partner.state &= !SYNCHRONIZATION;
        }
        self.set(DEFAULTED | EXPIRED, false);
        self.current_while =
            now + if self.actor.has(TIMEOUT) { SHORT_TIMEOUT } else { LONG_TIMEOUT };
        self.periodic_at = self.periodic_at.min(now + self.period());
    }

    pub(crate) fn expire(&mut self, now: Time) {
        if now < self.current_while {
            return;
        }
        if self.actor.has(EXPIRED) {
            return self.record_default();
        }
        self.partner.state = self.partner.state & !SYNCHRONIZATION | TIMEOUT;
        self.current_while = now + SHORT_TIMEOUT;
        self.set(EXPIRED, true);
    }

    /// The far end, while its LACPDUs keep coming.
    pub(crate) fn partner(&self) -> Option<Participant> {
        (self.actor.state & (DEFAULTED | EXPIRED) == 0).then_some(self.partner)
    }

    pub(crate) fn is_looped(&self) -> bool {
        (self.partner.system, self.partner.key) == (self.actor.system, self.actor.key)
    }

    pub(crate) fn aggregator(&self) -> Option<Aggregator> {
        let partner = self.partner().filter(|_| !self.is_looped())?;
        Some(Aggregator {
            system: (partner.system_priority, partner.system),
            key: partner.key,
            individual_port: (!partner.has(AGGREGATION)).then_some(partner.port),
        })
    }

    /// The mux machine, with independent control. Returns whether the link may send data.
    pub(crate) fn select(&mut self, is_selected: bool) -> bool {
        self.set(SYNCHRONIZATION, is_selected);
        self.set(COLLECTING, is_selected && self.partner.has(SYNCHRONIZATION));
        self.set(DISTRIBUTING, is_selected && self.partner.has(SYNCHRONIZATION | COLLECTING));
        self.actor.has(DISTRIBUTING)
    }

    /// The LACPDU that is due, if any.
    pub(crate) fn transmit(&mut self, now: Time) -> Option<Lacpdu> {
        if now < self.transmit_at() {
            return None;
        }
        self.may_send_at = [self.may_send_at[1], self.may_send_at[2], now + FAST_PERIODIC];
        (self.needs_to_transmit, self.periodic_at) = (false, now + self.period());
        Some(Lacpdu { actor: self.actor, partner: self.partner })
    }

    pub(crate) fn deadline(&self) -> Time {
        self.transmit_at().min(self.current_while)
    }

    fn transmit_at(&self) -> Time {
        self.may_send_at[0].max(if self.needs_to_transmit { Time::ZERO } else { self.periodic_at })
    }

    fn period(&self) -> Duration {
        let is_slow = self.partner().is_some_and(|partner| !partner.has(TIMEOUT));
        if is_slow { SLOW_PERIODIC } else { FAST_PERIODIC }
    }

    fn set(&mut self, bits: u8, is_set: bool) {
        let state = if is_set { self.actor.state | bits } else { self.actor.state & !bits };
        self.needs_to_transmit |= std::mem::replace(&mut self.actor.state, state) != state;
    }
}
