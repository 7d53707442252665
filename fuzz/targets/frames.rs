//! Any frames cross a switch with every mechanism on, and all their buffers come back.
//!
//! The input has a pcap's layout, so that captures can seed it. A record's time chooses the port,
//! the gap before it, and whether it is mended enough to be routed.
#![no_main]

use std::sync::LazyLock;

use etherparse::Ipv4HeaderSlice;
use weir_config::switch::{Clock, Interface, SwitchConfig};
use weir_config::yaml;
use weir_pipeline::settings::Settings;
use weir_pipeline::units::{Duration, PortId, Time};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::{FramePool, HeapFrame, HeapPool, Node, Ring, Room, Switch};

const ROUTER: [u8; 6] = [2, 0, 0, 0, 0, 0xfe];
const PORTS: usize = 6;
const SWITCH: &str = "
ports:
  access: {vlan: {access: 1}, finish_checksums: true, obey_pause: true, partitions: [1, 0x7fff]}
  trunk: {vlan: {trunk: [1, 100]}, trust: pcp, obey_pfc: all, mtu: 600}
  plain: {}
  credited: {addresses: [10.0.0.254/24], classes: {roce: {credit: auto}}}
  up1: {addresses: [10.9.0.0/31, 'fd00:9::/127'], fabric_link: true}
  up2: {addresses: [10.9.0.2/31], fabric_link: true}
router_mac: '02:00:00:00:00:fe'
gateways: {1: [192.0.2.126/25, '2001:db8::fe/64']}
routes: {0.0.0.0/0: [10.9.0.1, 10.9.0.3], '::/0': ['fd00:9::1']}
static_neighbors: {10.9.0.1: '02:00:00:00:00:09', 192.0.2.1: '02:00:00:00:00:01'}
static_macs: {'02:00:00:00:00:01': access}
classes:
  roce: {limit: {static: 3KB}, ecn: {min: 0, max: 2KB}, multipath: flowlet}
  default: {egress_limit: {static: 2KB}, discard: trim, multipath: spray_by_load}
watchdog: {detect: 1ms}
";

static SETTINGS: LazyLock<[Settings; 2]> = LazyLock::new(|| {
    ["", "scheduled: {cell: 128B}"].map(|more| {
        let document = yaml::Node::from_text("fuzz", &format!("{SWITCH}{more}")).unwrap();
        let interfaces = [Interface::assumed(Mac([2, 0, 0, 0, 0, 0xc8])); PORTS];
        SwitchConfig::new(document).unwrap().resolve(Clock::Lab, &interfaces).unwrap().settings
    })
});

fn mend(frame: &mut [u8]) {
    frame[..6].copy_from_slice(&ROUTER);
    if let Ok(header) = Ipv4HeaderSlice::from_slice(&frame[14..]) {
        let checksum = header.to_header().calc_header_checksum();
        frame[24..26].copy_from_slice(&checksum.to_be_bytes());
    }
}

fn send_what_is_due(switch: &mut Switch<HeapFrame>, pool: &mut HeapPool, now: Time) {
    for port in PortId::range(PORTS) {
        Node::<HeapPool>::settle(switch, port);
        while let Some(frame) = switch.transmit(pool, port, Room::Any, now) {
            pool.free(frame);
        }
    }
}

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((header, mut rest)) = input.split_first_chunk::<24>() else { return };
    let mut switch = Switch::new(SETTINGS[usize::from(header[8] % 2)].clone());
    let (mut pool, mut now) = (HeapPool::default(), Time::ZERO);
    while let Some((record, bytes)) = rest.split_first_chunk::<16>() {
        let length = usize::from(u16::from_le_bytes([record[8], record[9]])).min(bytes.len());
        let (mut frame, port) =
            (bytes[..length].to_vec(), PortId(u16::from(record[4]) % PORTS as u16));
        rest = &bytes[length..];
        if record[5] % 2 == 1 && length >= 14 {
            mend(&mut frame);
        }
        now = now + Duration::from_micros((1 << (record[6] % 20)) / 2);
        send_what_is_due(&mut switch, &mut pool, now);
        let ring =
            weir_classifier::classify(&frame[..], Node::<HeapPool>::table(&switch, port)).ring;
        let frame = pool.copy_of(&frame);
        switch.receive(&mut pool, port, frame, Ring::from_index(ring), now);
    }
    // With the links down, frames that wait for a neighbour, a grant or a cell are freed.
    for port in PortId::range(PORTS) {
        switch.set_link(&mut pool, port, false, now);
    }
    for _ in 0..20 {
        now = now + Duration::from_millis(1000);
        send_what_is_due(&mut switch, &mut pool, now);
    }
    assert_eq!(pool.live(), 0);
});
