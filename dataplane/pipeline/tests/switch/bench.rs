//! A switch with no driver: frames are handed to it, and its clock is turned by hand.

use std::collections::BTreeMap;

use etherparse::{IpHeaders, IpNumber, Ipv4Header, PacketBuilder};
use proptest::test_runner::{Config, RngSeed};
use weir_classifier::classify;
use weir_config::switch::{Clock, Interface, SwitchConfig};
use weir_config::yaml;
use weir_pipeline::counters::{ClassSnapshot, Snapshot};
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Duration, PortId, Priorities, Time};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::ip;
use weir_pipeline::wire::pause::Pfc;
use weir_pipeline::{FramePool, HeapFrame, HeapPool, Node, Ring, Room, Switch};

/// Traffic classes: a DSCP and the ECN bits.
pub(crate) const LOSSLESS: u8 = 26 << 2 | 2;
pub(crate) const STRICT: u8 = 48 << 2;
pub(crate) const LOSSY: u8 = 0;
/// The DSCP by which [`TracingPool`] knows a trimmed copy.
pub(crate) const TRIMMED_DSCP: u8 = 5;

pub(crate) fn mac(host: u8) -> [u8; 6] {
    if host == 255 { [255; 6] } else { [2, 0, 0, 0, 0, host] }
}

pub(crate) fn udp(from: u8, to: u8, traffic_class: u8, length: usize) -> Vec<u8> {
    routed(from, to, [10, 0, 0, to], 5000, traffic_class, length)
}

pub(crate) fn routed(
    from: u8,
    to: u8,
    address: [u8; 4],
    port: u16,
    traffic_class: u8,
    length: usize,
) -> Vec<u8> {
    let mut ip = Ipv4Header::new(0, 64, IpNumber::UDP, [10, 0, 0, from], address).unwrap();
    (ip.dscp, ip.ecn) =
        ((traffic_class >> 2).try_into().unwrap(), (traffic_class & 3).try_into().unwrap());
    let builder =
        PacketBuilder::ethernet2(mac(from), mac(to)).ip(IpHeaders::Ipv4(ip, Default::default()));
    let mut frame = Vec::new();
    builder.udp(port, 4791).write(&mut frame, &vec![0; length - 42]).unwrap();
    frame
}

pub(crate) fn pfc(priorities: u8, quanta: u16) -> Vec<u8> {
    Pfc::new(Priorities(priorities), quanta).emit(Mac(mac(99))).into()
}

/// The same cases on every run, so that a failure repeats.
pub(crate) fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

pub(crate) fn settings(text: &str) -> Settings {
    let config = SwitchConfig::new(yaml::Node::from_text("test", text).unwrap()).unwrap();
    let interfaces = vec![Interface::assumed(Mac(mac(200))); config.interface_names().count()];
    config.resolve(Clock::Lab, &interfaces).unwrap().settings
}

/// A frame, and the number of the arrival that it is or is a copy of.
pub(crate) struct Traced(HeapFrame, Option<u64>);

/// Tracks which arrivals still have a copy in the switch, independently of the switch's ledger.
#[derive(Default)]
pub(crate) struct TracingPool {
    pub(crate) heap: HeapPool,
    /// Each arrival's length and number of copies.
    pub(crate) arrivals: BTreeMap<u64, (usize, u32)>,
    trimmed_copies: u64,
}

impl FramePool for TracingPool {
    type Frame = Traced;

    fn create(&mut self, length: usize, fill: impl FnOnce(&mut [u8])) -> Option<Traced> {
        let frame = self.heap.create(length, fill)?;
        let bytes = self.heap.bytes(&frame);
        if ip::Header::find(bytes).is_none_or(|ip| bytes[ip.start + 1] >> 2 != TRIMMED_DSCP) {
            return Some(Traced(frame, None));
        }
        // A trimmed copy is charged like an arrival. Its number is one that no arrival reaches.
        self.trimmed_copies += 1;
        let number = u64::MAX - self.trimmed_copies;
        self.arrivals.insert(number, (length, 1));
        Some(Traced(frame, Some(number)))
    }

    fn share(&mut self, frame: &Traced) -> Traced {
        if let Some(number) = frame.1 {
            self.arrivals.get_mut(&number).unwrap().1 += 1;
        }
        Traced(self.heap.share(&frame.0), frame.1)
    }

    fn free(&mut self, frame: Traced) {
        if let Some(number) = frame.1 {
            self.arrivals.get_mut(&number).unwrap().1 -= 1;
        }
        self.arrivals.retain(|number, (_, copies)| Some(*number) != frame.1 || *copies > 0);
        self.heap.free(frame.0);
    }

    fn length(&self, frame: &Traced) -> usize {
        self.heap.bytes(&frame.0).len()
    }

    fn chunks(&self, _: &Traced) -> u32 {
        1
    }

    fn head<'a>(&'a self, frame: &'a Traced) -> &'a [u8] {
        self.heap.bytes(&frame.0)
    }

    fn segments<'a>(&'a self, frame: &'a Traced) -> impl Iterator<Item = &'a [u8]> {
        self.heap.segments(&frame.0)
    }

    fn head_mut<'a>(&'a mut self, frame: &'a mut Traced) -> Option<&'a mut [u8]> {
        self.heap.head_mut(&mut frame.0)
    }

    fn move_start(&mut self, frame: &mut Traced, by: isize) {
        self.heap.move_start(&mut frame.0, by);
    }
}

pub(crate) struct Sent {
    /// Counted from 1, like the hosts.
    pub(crate) port: u8,
    pub(crate) at: Time,
    pub(crate) frame: Vec<u8>,
}

pub(crate) struct Bench {
    pub(crate) switch: Switch<Traced>,
    pub(crate) pool: TracingPool,
    pub(crate) now: Time,
    pub(crate) arrived: u64,
}

impl Bench {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            switch: Switch::new(settings),
            pool: TracingPool::default(),
            now: Time::ZERO,
            arrived: 0,
        }
    }

    pub(crate) fn give(&mut self, port: u8, frame: &[u8]) {
        let port = PortId(u16::from(port) - 1);
        let ring =
            Ring::from_index(classify(frame, Node::<TracingPool>::table(&self.switch, port)).ring);
        self.arrived += 1;
        self.pool.arrivals.insert(self.arrived, (frame.len(), 1));
        let frame = Traced(self.pool.heap.copy_of(frame), Some(self.arrived));
        self.switch.receive(&mut self.pool, port, frame, ring, self.now);
    }

    /// Changes the settings, and moves port `n` of `text` to `places[n]`, counted from 1.
    pub(crate) fn change(&mut self, text: &str, places: &[u16]) {
        let (mut new, places) =
            (settings(text), Vec::from_iter(places.iter().map(|place| PortId(place - 1))));
        new.rearrange(&places, self.switch.settings());
        let count = self.switch.reconfigure(new, self.now).ports.len();
        for port in PortId::range(count).filter(|port| !places.contains(port)) {
            self.switch.set_link(&mut self.pool, port, false, self.now);
        }
    }

    pub(crate) fn set_link(&mut self, port: u8, up: bool) {
        self.switch.set_link(&mut self.pool, PortId(u16::from(port) - 1), up, self.now);
    }

    /// Lets time pass, and returns what the switch sends meanwhile.
    pub(crate) fn run(&mut self, micros: u64) -> Vec<Sent> {
        let (end, mut sent) = (self.now + Duration::from_micros(micros), Vec::new());
        let mut idle_calls = 0;
        loop {
            let ports = PortId::range(self.switch.settings().ports.len());
            let (at, port) = ports
                .map(|port| (Node::<TracingPool>::deadline(&self.switch, port), port))
                .min()
                .unwrap();
            idle_calls = if at > self.now { 0 } else { idle_calls + 1 };
            assert!(idle_calls < 1000, "a deadline stays in the past, which would spin a driver");
            self.now = at.clamp(self.now, end);
            if at > end {
                return sent;
            }
            if let Some(frame) = self.switch.transmit(&mut self.pool, port, Room::Any, self.now) {
                sent.push(Sent {
                    port: port.0 as u8 + 1,
                    at: self.now,
                    frame: self.pool.head(&frame).into(),
                });
                self.pool.free(frame);
                idle_calls = 0;
            }
        }
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.switch.snapshot(self.now)
    }

    pub(crate) fn class(&self, port: usize, name: &str) -> ClassSnapshot {
        self.snapshot()
            .ports
            .swap_remove(port - 1)
            .classes
            .into_iter()
            .find(|class| class.name == name)
            .unwrap()
    }

    pub(crate) fn drops(&self) -> Vec<(&'static str, u64)> {
        self.snapshot().drops().iter().map(|(reason, frames)| (reason.name(), frames)).collect()
    }
}
