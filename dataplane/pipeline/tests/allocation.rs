//! The frame path allocates nothing, and the benchmark's workload is as busy as it says.

#[path = "../benches/workload.rs"]
mod workload;

use weir_classifier::classify;
use weir_pipeline::units::{Duration, PortId, Time};
use weir_pipeline::{FramePool, HeapPool, Node, Ring, Room};
use workload::{Traffic, Workload};

#[test]
fn forwarding_pausing_and_marking_allocate_nothing() {
    for (traffic, pauses_received) in [(Traffic::Plain, 0), (Traffic::Mixed, 100)] {
        let mut workload = Workload::new(traffic, 32);
        let before = workload.snapshot();
        let rounds = || {
            for _ in 0..100 {
                workload.round();
            }
        };
        assert_eq!(allocation_counter::measure(rounds).count_total, 0);

        let mut counted = workload.snapshot();
        counted.subtract(&before);
        let sent: u64 = counted.classes().map(|class| class.egress.tx_frames).sum();
        assert_eq!(sent, 100 * workload.frames_in_a_round());
        for class in counted.classes().filter(|class| class.lossless) {
            assert_eq!((class.pause.xoff_sent, class.pause.xon_sent), (100, 100));
            assert_eq!(class.pause.xoff_received, pauses_received);
            assert!(class.egress.ecn_marks > 100);
        }
    }
}

/// Two leaves, each with a host and a link to the other, carry 1,000 frames after as many again.
/// Returns the allocations of the later ones, and each leaf's counters.
fn across_two_leaves(extra: &str) -> (u64, [weir_pipeline::counters::Snapshot; 2]) {
    let mut leaves = [(0, 1), (1, 0)].map(|(own, other)| {
        workload::switch(&format!(
            "ports:
  host: {{speed: 10G}}
  up: {{speed: 10G, fabric_link: true, addresses: [10.9.1.{own}/31]}}
gateways: {{1: 10.{other}.0.200/24}}
routes: {{10.{own}.0.0/24: 10.9.1.{other}}}
static_macs: {{'02:00:00:00:00:01': host}}
static_neighbors: {{10.{other}.0.1: '02:00:00:00:00:01', 10.9.1.{other}: '02:00:00:00:00:c8'}}
router_mac: '02:00:00:00:00:c8'
keepalive: off
{extra}"
        ))
    });
    let (mut pool, mut now) = (HeapPool::default(), Time::ZERO);
    let (mut frame, ring) = workload::frame(2, 0, 1, true, 1000);
    frame[5] = 0xc8;
    let mut carry = || {
        for step in 0..2000 {
            now = now + Duration::from_micros(1);
            if step % 2 == 0 {
                let frame = pool.copy_of(&frame);
                leaves[0].receive(&mut pool, PortId(0), frame, ring, now);
            }
            for (leaf, port) in [(0, 0), (0, 1), (1, 0), (1, 1)].map(|(n, id)| (n, PortId(id))) {
                while let Some(sent) = leaves[leaf].transmit(&mut pool, port, Room::Any, now) {
                    let peer = &mut leaves[1 - leaf];
                    let table = Node::<HeapPool>::table(peer, port);
                    let ring = Ring::from_index(classify(pool.bytes(&sent), table).ring);
                    match port {
                        PortId(0) => pool.free(sent),
                        _ => peer.receive(&mut pool, port, sent, ring, now),
                    }
                }
            }
        }
    };
    carry();
    (allocation_counter::measure(carry).count_total, leaves.map(|leaf| leaf.snapshot(now)))
}

#[test]
fn trims_allocate_nothing() {
    let class = "roce: {lossless: false, discard: trim, egress_limit: {static: 0}}";
    let (allocations, [first, _]) = across_two_leaves(&format!("classes: {{{class}}}"));
    let trims: u64 = first.classes().map(|class| class.egress.trims).sum();
    assert_eq!((trims, allocations), (2000, 0));
}

#[test]
fn cells_allocate_nothing() {
    let (allocations, [first, second]) = across_two_leaves("scheduled: {timeout: 20us}");
    assert!(first.ports[1].counters.cells_sent > 2000 && second.ports[0].counters.tx_frames > 1900);
    assert_eq!(allocations, 0);
}
