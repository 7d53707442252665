//! Both halves of cut-through in one process, beside a switch that has none.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use etherparse::{IpHeaders, IpNumber, Ipv4Header, Ipv6Header, PacketBuilder};
use weir_classifier::cut_through::{CLASSES, Class, Lane, Maps, SHORTCUTS, Shortcut, cut};
use weir_classifier::{Word, classify};
use weir_config::switch::{Clock, Interface, SwitchConfig};
use weir_config::yaml;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::units::{Duration, PortId, Priorities, Time};
use weir_pipeline::wire::ethernet::{Mac, wire_length};
use weir_pipeline::wire::pause::Pfc;
use weir_pipeline::{FramePool, HeapFrame, HeapPool, Node, Ring, Room, Switch};

use super::CutThrough;

const PORTS: usize = 4;
const ROUTER: u8 = 200;

struct Memory {
    now: Word,
    lanes: Vec<Lane>,
    classes: Vec<Class>,
    shortcuts: Vec<Shortcut>,
}

impl Maps for Memory {
    fn now(&self) -> u64 {
        self.now.get()
    }

    fn lane(&self, port: u32) -> Option<&Lane> {
        self.lanes.get(port as usize)
    }

    fn class_at(&self, index: u32) -> Option<&Class> {
        self.classes.get(index as usize)
    }

    fn shortcut(&self, index: u32) -> Option<&Shortcut> {
        self.shortcuts.get(index as usize)
    }
}

struct Bench {
    switch: Switch<HeapFrame>,
    pool: HeapPool,
    maps: Arc<Memory>,
    cut: CutThrough<Memory>,
    /// What has gone up, and what has left, with the time.
    rings: VecDeque<(PortId, Ring, Vec<u8>)>,
    sent: Vec<(usize, Vec<u8>, Time)>,
    now: Time,
}

fn many<T: Default>(count: u32) -> Vec<T> {
    (0..count).map(|_| T::default()).collect()
}

impl Bench {
    fn new(port_defaults: &str, cuts: bool) -> Self {
        let text = format!(
            "ports: {{p0: {{}}, p1: {{}}, p2: {{mtu: 1000}}, p3: {{vlan: {{access: 1}}}}}}
port_defaults: {{finish_checksums: true, {port_defaults}}}\nrouter_mac: '02:00:00:00:00:c8'
gateways: {{1: [10.0.0.200/24, 'fd00::c8/64']}}\nmac_table: {{ageing: 2s}}
static_neighbors: {{10.0.0.1: '02:00:00:00:00:01', 'fd00::2': '02:00:00:00:00:02'}}"
        );
        let config = SwitchConfig::new(yaml::Node::from_text("", &text).unwrap()).unwrap();
        let interfaces = [Interface::assumed(Mac([2, 0, 0, 1, 0, 0])); PORTS];
        let switch = Switch::new(config.resolve(Clock::Lab, &interfaces).unwrap().settings);
        let (lanes, classes, shortcuts) = (many(PORTS as u32), many(CLASSES), many(SHORTCUTS));
        let maps = Arc::new(Memory { now: Word::default(), lanes, classes, shortcuts });
        for (index, lane) in (1..).zip(&maps.lanes).filter(|_| cuts) {
            lane.interface.set(index);
        }
        let mut cut = CutThrough::new(Arc::clone(&maps), crate::clock::Clock(0));
        cut.grow(PORTS);
        let (pool, rings, sent, now) = Default::default();
        Self { switch, pool, maps, cut, rings, sent, now }
    }

    fn pass(&mut self, time: Duration) {
        self.now = self.now + time;
        self.maps.now.set((self.now.0 / 1000) as u64);
    }

    /// What XDP does.
    fn arrive(&mut self, port: usize, mut frame: Vec<u8>) {
        let verdict = classify(&frame[..], &self.switch.settings().ports[port].table);
        let class = self.maps.class(port as u32, verdict.ring).unwrap();
        match cut(&*self.maps, (&frame[..], frame.len() as u64), (port as u32, class), verdict) {
            Some(exit) => {
                if exit.is_routed {
                    frame[..12]
                        .copy_from_slice(&exit.macs.map(u64::to_le_bytes).as_flattened()[..12]);
                    frame[exit.next_hop.place..][..4].copy_from_slice(&exit.next_hop.bytes);
                }
                self.maps.lanes[exit.interface as usize - 1].arrive(1);
                self.sent.push((exit.interface as usize - 1, frame, self.now));
            }
            None => {
                class.sent_up.add(1);
                self.rings.push_back((PortId(port as u16), Ring::from_index(verdict.ring), frame));
            }
        }
    }

    /// What the poll loop does.
    fn round(&mut self) {
        let Self { switch, pool, cut, now, .. } = self;
        cut.begin_round((switch, pool), *now);
        for (port, ring, bytes) in self.rings.drain(..) {
            cut.take(port, ring, &bytes);
            let frame = pool.copy_of(&bytes);
            switch.receive(pool, port, frame, ring, *now);
        }
        for port in PortId::range(PORTS) {
            if Node::<HeapPool>::deadline(switch, port) > *now {
                continue;
            }
            cut.begin_sending(switch, port);
            while let Some(frame) = switch.transmit(pool, port, Room::Any, *now) {
                self.sent.push((port.index(), pool.bytes(&frame).into(), *now));
                pool.free(frame);
                cut.end_sending(port, 1, true);
                self.maps.lanes[port.index()].arrive(1);
            }
        }
        cut.end_round((switch, pool), *now);
    }

    /// The counters but for those of cut-through, and how many frames took it.
    fn counters(&mut self) -> (Snapshot, u64) {
        self.cut.review((&mut self.switch, &mut self.pool), self.now);
        let mut snapshot = self.switch.snapshot(self.now);
        let ports = snapshot.ports.iter_mut();
        let cut = ports.map(|port| std::mem::take(&mut port.counters.cut_through_frames)).sum();
        (snapshot, cut)
    }
}

/// A frame whose last two bytes are `number`. Each bit of `shape` chooses one of its traits.
fn frame((from, to): (u8, u8), shape: u8, (ttl, length): (u8, usize), number: u16) -> Vec<u8> {
    let [is_v6, is_tcp, is_roce, is_routed, is_tagged] =
        [0, 1, 2, 3, 4].map(|n| shape >> n & 1 == 1);
    let dscp = if is_roce { 26 } else { 0 };
    let ip = if is_v6 {
        let address = |host| (0xfd << 120 | u128::from(host)).to_be_bytes();
        let (source, destination, traffic_class) = (address(from), address(to), dscp << 2 | 2);
        let ip =
            Ipv6Header { source, destination, traffic_class, hop_limit: ttl, ..Default::default() };
        IpHeaders::Ipv6(ip, Default::default())
    } else {
        let mut ip =
            Ipv4Header::new(0, ttl, IpNumber::UDP, [10, 0, 0, from], [10, 0, 0, to]).unwrap();
        (ip.dscp, ip.identification) = (dscp.try_into().unwrap(), number);
        IpHeaders::Ipv4(ip, Default::default())
    };
    let macs = [from, if is_routed { ROUTER } else { to }].map(|host| [2, 0, 0, 0, 0, host]);
    let (packet, mut frame) = (PacketBuilder::ethernet2(macs[0], macs[1]).ip(ip), Vec::new());
    let payload = [vec![0; length], number.to_be_bytes().into()].concat();
    if is_tcp {
        packet.tcp(50_000, 80, 0, 0).write(&mut frame, &payload).unwrap();
    } else {
        packet.udp(50_000, if is_roce { 4791 } else { 9 }).write(&mut frame, &payload).unwrap();
    }
    frame.splice(12..12, [0x81, 0, 0, 1].into_iter().filter(|_| is_tagged));
    frame
}

/// Leaves in an untagged frame of TCP over IPv4 what a sender that offloads its checksums does.
fn unfinish(frame: &mut [u8]) {
    let words = frame[26..34].chunks(2).map(|word| u32::from(word[0]) << 8 | u32::from(word[1]));
    let sum = words.sum::<u32>() + 6 + frame.len() as u32 - 34;
    frame[50..52].copy_from_slice(&((sum + (sum >> 16)) as u16).to_be_bytes());
}

#[test]
fn frames_and_counters_are_those_of_a_switch_without_it() {
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut benches = [true, false].map(|cuts| Bench::new("speed: unlimited", cuts));
        let (shapes, mut homes) = ([(); 3].map(|()| random.u8(..32)), [0, 1, 2, 3]);
        for number in 0..4000 {
            let (from, to) = (random.u8(..4), random.u8(..4));
            let ttl = if random.u8(..50) == 0 { 1 } else { random.u8(2..) };
            let length = if random.bool() { random.usize(10..30) } else { random.usize(10..1600) };
            let shape = if random.u8(..4) == 0 { 2 } else { shapes[random.usize(..3)] };
            let mut frame = frame((from + 1, to + 1), shape, (ttl, length), number);
            let mut idle = Duration::from_micros(random.u64(..3000));
            match random.u16(..1000) {
                0 => homes[usize::from(from)] = random.usize(..PORTS),
                1 => idle = Duration::from_millis(random.u64(1700..2300)),
                2..20 => frame.truncate(frame.len() - 1),
                20..40 => frame[random.usize(..52)] ^= 1 << random.u8(..8),
                40..200 if shape == 2 => unfinish(&mut frame),
                _ => {}
            }
            for bench in &mut benches {
                bench.pass(idle);
                bench.round();
                bench.arrive(homes[usize::from(from)], frame.clone());
                bench.round();
            }
            let [with, without] = benches.each_mut().map(|bench| std::mem::take(&mut bench.sent));
            assert_eq!(with, without, "seed {seed}, frame {number}");
        }
        let [(with, cut), (without, _)] = benches.map(|mut bench| bench.counters());
        assert!(cut > 300, "seed {seed}: {cut}");
        for (with, without) in with.ports.iter().zip(&without.ports) {
            assert_eq!(with, without, "seed {seed}");
        }
    }
}

#[test]
fn stalls_and_pauses_keep_each_flow_in_order_and_the_line_at_its_speed() {
    let (mut bench, mut random) =
        (Bench::new("speed: 1G, burst: 2KB", true), fastrand::Rng::with_seed(1));
    bench.arrive(3, frame((4, 1), 4, (64, 100), 0));
    bench.round();
    bench.sent.clear();
    let (mut stalled_for, mut gap, mut is_paused, mut data) = (0, 0, false, 0);
    for number in 1..60_000_u16 {
        gap = if number % 200 == 1 { random.u64(8..60) } else { gap };
        stalled_for = if random.u8(..) == 0 { random.u8(..20) } else { stalled_for.max(1) - 1 };
        for _ in 0..gap {
            bench.pass(Duration::from_micros(1));
            if stalled_for == 0 {
                bench.round();
            }
        }
        let sent = bench.sent.iter().skip(data).filter(|(port, ..)| *port == 3).count();
        assert!(!is_paused || sent == 0, "a frame left while its class was paused");
        data = bench.sent.len();
        if random.u16(..if is_paused { 10 } else { 500 }) == 0 || is_paused && number == 59_999 {
            is_paused = !is_paused;
            let pause = Pfc::new(Priorities(1 << 3), if is_paused { u16::MAX } else { 0 });
            bench.arrive(3, pause.emit(Mac([2, 0, 0, 0, 0, 4])).into());
        }
        let from = random.u8(..2);
        bench.arrive(from.into(), frame((from + 1, 4), 4, (64, 1000), number));
    }
    for _ in 0..20_000 {
        bench.pass(Duration::from_micros(1));
        bench.round();
    }

    let (mut last, mut free_at) = (BTreeMap::new(), Time::ZERO);
    let delivered = Vec::from_iter(bench.sent.iter().filter(|(port, ..)| *port == 3));
    for (_, frame, at) in &delivered {
        let number = u16::from_be_bytes(*frame.last_chunk().unwrap());
        assert!(last.insert(frame[11], number).unwrap_or(0) < number);
        // A stalled port may catch up by its burst, which takes 16us.
        free_at = free_at.max(*at - Duration::from_micros(16));
        assert!(free_at <= *at, "frame {number} left early");
        free_at = free_at + Duration::from_nanos(8 * u64::from(wire_length(frame.len())));
    }
    assert_eq!(delivered.len(), 59_999);
    let (counters, cut) = bench.counters();
    assert!((2_000..58_000).contains(&cut), "{cut}");
    assert_eq!(counters.ports[3].counters.tx_frames, 59_999);
}
