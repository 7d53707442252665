//! The switch with a kernel as its control plane.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::mpsc::{Receiver, Sender, channel};

use etherparse::PacketBuilder;
use weir_pipeline::kernel::{Fib, Kernel, Path, Target, Trap};
use weir_pipeline::settings::{Gateway, routed_domain};
use weir_pipeline::units::PortId;
use weir_pipeline::wire::ethernet::Mac;

use crate::bench::{Bench, LOSSLESS, LOSSY, mac, pfc, routed, settings, udp};

const ROUTER: u8 = 200;
const OWN: [u8; 4] = [10, 0, 0, ROUTER];
const PEER: &str = "fe80::1";

#[derive(Debug, PartialEq)]
enum Call {
    Frame(u16, Trap, Vec<u8>),
    Resolve(u16, IpAddr),
}

struct Recorder(Sender<Call>);

impl Kernel for Recorder {
    fn deliver(&mut self, domain: u16, trap: Trap, frame: &[u8]) -> bool {
        self.0.send(Call::Frame(domain, trap, frame.into())).is_ok()
    }

    fn resolve(&mut self, domain: u16, address: IpAddr) {
        self.0.send(Call::Resolve(domain, address)).unwrap();
    }

    fn links_changed(&mut self) {}
}

fn uplink(port: u8) -> u16 {
    routed_domain(PortId(u16::from(port) - 1))
}

/// The default route has one link-local address as its next hop on each of these ports.
fn fib(weights: &[(u8, u16)]) -> Fib {
    let gateway = PEER.parse().ok();
    let paths =
        weights.iter().map(|&(port, weight)| Path { domain: uplink(port), gateway, weight });
    let routes = [
        ("0.0.0.0/0", Target::Paths(paths.collect())),
        ("10.0.0.0/24", Target::Paths([Path { domain: 1, gateway: None, weight: 1 }].into())),
        ("10.0.0.200/32", Target::Local),
        ("10.6.0.0/16", Target::Blackhole),
    ];
    let own = Gateway { domain: 1, address: "10.0.0.200/24".parse().unwrap() };
    let routes = routes.iter().map(|(prefix, target)| (prefix.parse().unwrap(), target));
    Fib::new(routes, vec![own], [1].into_iter())
}

/// Ports 1 and 2 are in VLAN 1, and 3 to 5 are routed.
fn bench() -> (Bench, Receiver<Call>) {
    let mut bench = Bench::new(settings(
        "control_plane: linux\ngateways: {1: []}\ncpu_frame_rate: 1000\n\
         ports: {p1: {}, p2: {}, p3: {routed: true}, p4: {routed: true}, p5: {routed: true}}",
    ));
    let (calls, called) = channel();
    bench.switch.attach_kernel(Box::new(Recorder(calls)), fib(&[(3, 1), (4, 1), (5, 1)]));
    (bench, called)
}

fn set_neighbor(bench: &mut Bench, port: u8, is_known: bool) {
    let (key, mac) = ((uplink(port), PEER.parse().unwrap()), is_known.then_some(Mac(mac(port))));
    bench.switch.set_kernel_neighbor(&mut bench.pool, key, mac, bench.now);
}

fn ways(bench: &mut Bench) -> BTreeMap<u16, u8> {
    for flow in 0..1200 {
        bench.give(1, &routed(1, ROUTER, [9; 4], flow, LOSSY, 100));
    }
    let sent = bench.run(5000);
    assert!(sent.len() == 1200 && sent.iter().all(|sent| sent.frame[..6] == mac(sent.port)));
    sent.iter().map(|it| (u16::from_be_bytes([it.frame[34], it.frame[35]]), it.port)).collect()
}

#[test]
fn a_group_shares_by_weight_and_only_the_flows_of_a_lost_hop_move() {
    let (mut bench, _called) = bench();
    (3..=5).for_each(|port| set_neighbor(&mut bench, port, true));
    let before = ways(&mut bench);
    bench.switch.set_kernel_routes(fib(&[(5, 1), (4, 1)]));
    let after = ways(&mut bench);
    assert!(before.iter().all(|(flow, &port)| (after[flow] == port) == (port != 3)));
    bench.switch.set_kernel_routes(fib(&[(3, 1), (4, 3)]));
    // Four standard deviations of a binomial with n = 1200 and p = 1/4.
    let light = ways(&mut bench).values().filter(|&&port| port == 3).count();
    assert!((240..=360).contains(&light), "{light}");
    bench.set_link(4, false);
    assert!(ways(&mut bench).values().all(|&port| port == 3), "it does not wait for the kernel");
}

#[test]
fn frames_wait_while_the_kernel_finds_their_next_hop() {
    let (mut bench, called) = bench();
    bench.switch.set_kernel_routes(fib(&[(3, 1)]));
    let (frame, asked) = (routed(1, ROUTER, [9; 4], 1, LOSSLESS, 100), || {
        Call::Resolve(uplink(3), PEER.parse().unwrap())
    });
    (0..5).for_each(|_| bench.give(1, &frame));
    set_neighbor(&mut bench, 4, true);
    assert_eq!((bench.run(1000).len(), Vec::from_iter(called.try_iter())), (0, vec![asked()]));
    set_neighbor(&mut bench, 3, true);
    assert_eq!(bench.run(600_000_000).len(), 5);
    bench.give(1, &frame);
    assert_eq!((bench.run(1000).len(), Vec::from_iter(called.try_iter())), (1, vec![asked()]));
    set_neighbor(&mut bench, 3, false);
    bench.give(1, &frame);
    bench.give(1, &routed(1, ROUTER, [10, 6, 0, 1], 1, LOSSY, 100));
    assert_eq!(bench.run(1_000_000).len(), 0);
    assert_eq!(bench.drops(), [("blackhole", 1), ("unresolved", 1)]);
}

fn bgp(source: [u8; 4]) -> Vec<u8> {
    let (builder, mut frame) = (PacketBuilder::ethernet2(mac(1), mac(ROUTER)), Vec::new());
    builder.ipv4(source, OWN, 1).tcp(40_000, 179, 1, 1000).write(&mut frame, &[0; 19]).unwrap();
    frame
}

#[test]
fn a_flood_for_the_switch_is_policed_and_leaves_bgp_and_other_ports_their_share() {
    let (mut bench, called) = bench();
    let flood = routed(1, ROUTER, OWN, 7, LOSSY, 100);
    for _ in 0..1000 {
        for frame in [&flood, &bgp([9; 4]), &udp(1, 255, LOSSY, 64)] {
            (0..5).for_each(|_| bench.give(1, frame));
        }
        bench.run(1000);
    }
    let mut counts = BTreeMap::new();
    for call in called.try_iter() {
        let Call::Frame(1, trap, _) = call else { panic!("{call:?}") };
        *counts.entry(format!("{trap:?}")).or_insert(0) += 1;
    }
    // The rate for one second, and a tenth of a second's burst.
    let allowed = ["Broadcast", "Multihop", "Unicast"].map(|trap| (trap.to_string(), 1100));
    assert_eq!((counts, bench.drops()), (allowed.into(), vec![("cpu_policer", 3 * 3900)]));
    assert_eq!(bench.snapshot().ports[1].counters.tx_frames, 5000, "flooding is not policed");

    let tagged = [&flood[..12], &[0x81, 0, 0, 1], &flood[12..]].concat();
    bench.give(1, &bgp([10, 0, 0, 1]));
    bench.give(2, &tagged);
    let expected =
        [Call::Frame(1, Trap::Bgp, bgp([10, 0, 0, 1])), Call::Frame(1, Trap::Unicast, flood)];
    assert_eq!(Vec::from_iter(called.try_iter()), expected);
}

fn from_kernel(bench: &mut Bench, domain: u16, frame: &[u8]) {
    bench.switch.send_from_kernel(&mut bench.pool, domain, frame, bench.now);
}

#[test]
fn the_kernels_other_frames_are_flooded_and_paused_as_their_class_is() {
    let (mut bench, _called) = bench();
    bench.give(3, &pfc(1 << 3, 1000));
    from_kernel(&mut bench, uplink(3), &udp(ROUTER, 3, LOSSLESS, 100));
    from_kernel(&mut bench, 1, &udp(ROUTER, 255, LOSSY, 100));
    let ports = |bench: &mut Bench| Vec::from_iter(bench.run(400).iter().map(|sent| sent.port));
    assert_eq!(
        (ports(&mut bench), ports(&mut bench), bench.drops()),
        (vec![1, 2], vec![3], vec![])
    );
}

#[test]
fn a_hello_passes_floods_of_answers_and_of_bgp_whose_excess_is_counted() {
    let (mut bench, _called) = bench();
    bench.give(1, &udp(1, 255, LOSSY, 64));
    bench.run(100);
    let to_host = || PacketBuilder::ethernet2(mac(ROUTER), mac(1)).ipv4(OWN, [10, 0, 0, 1], 255);
    let (mut update, mut hello) = (Vec::new(), Vec::new());
    to_host().tcp(179, 40_000, 1, 1000).write(&mut update, &[0; 1172]).unwrap();
    to_host().udp(49_152, 3784).write(&mut hello, &[0; 24]).unwrap();
    for _ in 0..1000 {
        from_kernel(&mut bench, 1, &udp(ROUTER, 1, LOSSY, 1226));
        from_kernel(&mut bench, 1, &update);
    }
    bench.run(1000);
    from_kernel(&mut bench, 1, &hello);
    assert!(bench.run(20).iter().any(|sent| sent.frame == hello));
    bench.run(100_000);
    // 64 updates go ahead, and the class holds 1,024 frames.
    assert_eq!(bench.drops(), [("cpu_queue_full", 2000 - 64 - 1024)]);
    from_kernel(&mut bench, 1, &udp(ROUTER, 1, LOSSY, 100));
    assert_eq!(bench.run(100).len(), 1);
}

#[test]
fn a_further_mac_of_the_router_holds_in_its_own_domain() {
    let (mut bench, called) = bench();
    bench.switch.set_kernel_routes(fib(&[(3, 1)]).with_macs(vec![(1, Mac(mac(77)))]));
    set_neighbor(&mut bench, 3, true);
    for port in [1, 4] {
        bench.give(port, &routed(1, 77, [9; 4], 1, LOSSY, 100));
    }
    bench.give(1, &routed(1, 77, OWN, 1, LOSSY, 100));
    assert_eq!(Vec::from_iter(bench.run(100).iter().map(|sent| sent.port)), [3]);
    assert!(called.try_iter().any(|call| matches!(call, Call::Frame(1, Trap::Unicast, _))));
    assert_eq!(bench.drops(), [("no_egress", 1)]);
}
