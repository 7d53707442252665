//! A busy switch with no driver. Every round pauses and resumes each port, and marks some frames.

use etherparse::{IpHeaders, IpNumber, Ipv4Header, PacketBuilder};
use weir_config::switch::{Clock, Interface, SwitchConfig};
use weir_config::yaml;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::units::{Duration, PortId, Priorities, Priority, Time};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::pause::Pfc;
use weir_pipeline::{FramePool, HeapFrame, HeapPool, Node, Ring, Room, Switch};

/// What each port gets in a round, as the driver's batches have it.
const BATCH: usize = 64;
const SETTINGS: &str = "
port_defaults: { speed: 100G, burst: 100KB }
classes:
  roce: { limit: { static: 8KB }, headroom: 100KB, ecn: { min: 1KB, max: 8KB, probability: 50% } }";

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Traffic {
    /// Each port has one host, which sends lossless frames to the next port's.
    Plain,
    /// Each port has four hosts, whose frames take turns among four ports and two classes. Every
    /// round also brings each port a pause and its end.
    Mixed,
}

pub(crate) struct Workload {
    switch: Switch<HeapFrame>,
    pool: HeapPool,
    /// What each port receives in a round.
    arrivals: Vec<Vec<(Vec<u8>, Ring)>>,
    now: Time,
}

pub(crate) fn frame(
    from: u8,
    host: u8,
    to: u8,
    is_lossless: bool,
    length: usize,
) -> (Vec<u8>, Ring) {
    let (dscp, priority) = if is_lossless { (26, 3) } else { (0, 0) };
    let mut ip =
        Ipv4Header::new(0, 64, IpNumber::UDP, [10, 0, host, from], [10, 0, 0, to]).unwrap();
    (ip.dscp, ip.ecn) = (dscp.try_into().unwrap(), 2.try_into().unwrap());
    let ethernet = PacketBuilder::ethernet2([2, 0, 0, 0, host, from], [2, 0, 0, 0, host, to]);
    let mut frame = Vec::new();
    let udp = ethernet.ip(IpHeaders::Ipv4(ip, Default::default())).udp(50_000, 4791);
    udp.write(&mut frame, &vec![0; length - 42]).unwrap();
    (frame, Ring::Data(Priority::new(priority)))
}

fn arrivals(traffic: Traffic, port: u8, ports: u8) -> Vec<(Vec<u8>, Ring)> {
    if traffic == Traffic::Plain {
        return vec![frame(port, 0, (port + 1) % ports, true, 64); BATCH];
    }
    let data = (0..BATCH as u8)
        .map(|n| frame(port, n % 4, (port + 1 + n % 4 % (ports - 1)) % ports, n % 7 > 0, 64));
    let pause = |quanta| Pfc::new(Priorities(1 << 3), quanta).emit(Mac([2, 0, 0, 0, 0, port]));
    data.chain([u16::MAX, 0].map(|quanta| (pause(quanta).into(), Ring::Control))).collect()
}

pub(crate) fn switch(text: &str) -> Switch<HeapFrame> {
    let config = SwitchConfig::new(yaml::Node::from_text("", text).unwrap()).unwrap();
    let interface = Interface::assumed(Mac([2, 0, 0, 1, 0, 0]));
    let interfaces = vec![interface; config.interface_names().count()];
    Switch::new(config.resolve(Clock::Lab, &interfaces).unwrap().settings)
}

impl Workload {
    /// A switch that has learned its hosts' addresses.
    pub(crate) fn new(traffic: Traffic, ports: u8) -> Self {
        let names: String = (0..ports).map(|port| format!("\n  p{port}:")).collect();
        let mut switch = switch(&format!("ports:{names}{SETTINGS}"));
        switch.preallocate(BATCH * usize::from(ports));
        let arrivals = (0..ports).map(|port| arrivals(traffic, port, ports)).collect();
        let mut workload = Self { switch, pool: HeapPool::default(), arrivals, now: Time::ZERO };
        // What was flooded in the first round takes a while to drain.
        for _ in 0..30 {
            workload.round();
        }
        workload
    }

    pub(crate) fn frames_in_a_round(&self) -> u64 {
        (BATCH * self.arrivals.len()) as u64
    }

    pub(crate) fn round(&mut self) {
        let Self { switch, pool, arrivals, now } = self;
        *now = *now + Duration::from_micros(10);
        for (port, frames) in PortId::range(arrivals.len()).zip(&*arrivals) {
            for (bytes, ring) in frames {
                let frame = pool.copy_of(bytes);
                switch.receive(pool, port, frame, *ring, *now);
            }
        }
        // Each port's first frame, which is XOFF; then the data; and then the last XONs.
        for most in [1, usize::MAX, usize::MAX] {
            for port in PortId::range(arrivals.len()) {
                for _ in 0..most {
                    let Some(frame) = switch.transmit(pool, port, Room::Any, *now) else { break };
                    pool.free(frame);
                }
            }
            *now = *now + Duration::from_micros(1);
        }
    }

    pub(crate) fn snapshot(&self) -> Snapshot {
        self.switch.snapshot(self.now)
    }
}
