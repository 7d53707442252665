//! A busy switch with no driver. Every round pauses and resumes each port, and marks some frames.

use etherparse::{IpHeaders, IpNumber, Ipv4Header, PacketBuilder};
use weir_control::switch::{Clock, Interface, SwitchConfig};
use weir_control::yaml;
use weir_pipeline::counters::Snapshot;
use weir_pipeline::units::{Duration, PortId, Priority, Time};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::{FramePool, HeapFrame, HeapPool, Node, Ring, Room, Switch};

/// What each port gets in a round, as the driver's batches have it.
const BATCH: usize = 64;
const SETTINGS: &str = "
port_defaults: { speed: 100G, burst: 100KB }
classes:
  roce: { limit: { static: 8KB }, headroom: 100KB, ecn: { min: 1KB, max: 8KB, probability: 50% } }";

pub(crate) struct Workload {
    switch: Switch<HeapFrame>,
    pool: HeapPool,
    /// What each port's host sends to the next one's.
    frames: Vec<Vec<u8>>,
    now: Time,
}

fn frame(from: u8, to: u8) -> Vec<u8> {
    let mut ip = Ipv4Header::new(0, 64, IpNumber::UDP, [10, 0, 0, from], [10, 0, 0, to]).unwrap();
    (ip.dscp, ip.ecn) = (26.try_into().unwrap(), 2.try_into().unwrap());
    let ethernet = PacketBuilder::ethernet2([2, 0, 0, 0, 0, from], [2, 0, 0, 0, 0, to]);
    let mut frame = Vec::new();
    let udp = ethernet.ip(IpHeaders::Ipv4(ip, Default::default())).udp(50_000, 4791);
    udp.write(&mut frame, &[0; 22]).unwrap();
    frame
}

impl Workload {
    /// A switch that has learned its hosts' addresses.
    pub(crate) fn new(ports: u8) -> Self {
        let names: String = (0..ports).map(|port| format!("\n  p{port}:")).collect();
        let document = yaml::Node::from_text("", &format!("ports:{names}{SETTINGS}")).unwrap();
        let interfaces = vec![Interface::assumed(Mac([2, 0, 0, 0, 1, 0])); ports.into()];
        let resolved = SwitchConfig::new(document).unwrap().resolve(Clock::Lab, &interfaces);
        let mut switch = Switch::new(resolved.unwrap().settings);
        switch.preallocate(BATCH * usize::from(ports));
        let frames = (0..ports).map(|port| frame(port, (port + 1) % ports)).collect();
        let mut workload = Self { switch, pool: HeapPool::default(), frames, now: Time::ZERO };
        (0..3).for_each(|_| workload.round());
        workload
    }

    pub(crate) fn frames_in_a_round(&self) -> u64 {
        (BATCH * self.frames.len()) as u64
    }

    pub(crate) fn round(&mut self) {
        let Self { switch, pool, frames, now } = self;
        *now = *now + Duration::from_micros(10);
        for (port, bytes) in PortId::range(frames.len()).zip(&*frames) {
            for _ in 0..BATCH {
                let frame = pool.copy_of(bytes);
                switch.receive(pool, port, frame, Ring::Data(Priority::new(3)), *now);
            }
        }
        // Each port's first frame, which is XOFF; then the data; and then the last XONs.
        for most in [1, usize::MAX, usize::MAX] {
            for port in PortId::range(frames.len()) {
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
