//! Credits, trimming, partitions, keepalives and cells, at one switch whose peers are played by hand.

use etherparse::{Ipv4HeaderSlice, Ipv6HeaderSlice, PacketBuilder};
use proptest::prelude::*;
use proptest::test_runner::TestRunner;
use weir_pipeline::Node;
use weir_pipeline::counters::PortCounters;
use weir_pipeline::units::{Duration, PortId, Priority};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::link_message::{CreditUpdate, LinkMessage};

use crate::bench::{Bench, LOSSLESS, Sent, TracingPool, mac, routed, seeded, settings, udp};

const PAIR: &str =
    "ports: {p1: {speed: 10G}, p2: {speed: 10G}}\nstatic_macs: {'02:00:00:00:00:02': p2}";
const ROUTER: u8 = 200;

fn message(message: LinkMessage) -> Vec<u8> {
    message.emit(Mac(mac(99))).into()
}

fn credit(sent: u32, limit: u32) -> Vec<u8> {
    message(LinkMessage::Credit(CreditUpdate {
        priority: Priority::new(3),
        sent,
        limit,
        free: 1000,
    }))
}

fn messages(sent: &[Sent], port: u8) -> Vec<LinkMessage> {
    sent.iter()
        .filter(|sent| sent.port == port)
        .filter_map(|sent| LinkMessage::parse(&sent.frame))
        .collect()
}

fn last_limit(sent: &[Sent]) -> u32 {
    match messages(sent, 1).pop() {
        Some(LinkMessage::Credit(update)) => update.limit,
        other => panic!("{other:?}"),
    }
}

fn data(sent: &[Sent]) -> Vec<&Sent> {
    sent.iter().filter(|sent| LinkMessage::parse(&sent.frame).is_none()).collect()
}

#[test]
fn a_port_sends_what_it_has_credit_for_and_returns_what_it_frees() {
    let mut bench = Bench::new(settings(&format!("{PAIR}\nclasses: {{roce: {{credit: 64000B}}}}")));
    assert_eq!(last_limit(&bench.run(1)), 1000);
    // 62 frames of 16 blocks fit. The peer had no credit for the rest.
    for _ in 0..70 {
        bench.give(1, &udp(1, 2, LOSSLESS, 1000));
    }
    assert_eq!(bench.drops(), [("credit_overrun", 8)]);
    let sent = bench.run(100);
    assert_eq!((data(&sent).len(), last_limit(&sent)), (0, 1000 + 8 * 16));

    // A frame goes while a full one of 24 blocks would.
    bench.give(2, &credit(0, 10 * 16 + 23));
    assert_eq!(data(&bench.run(100)).len(), 10);
    bench.give(2, &credit(0, 1100));
    let sent = bench.run(1000);
    assert_eq!((data(&sent).len(), last_limit(&sent)), (52, 1000 + 70 * 16));
    assert_eq!(bench.class(1, "roce").pause.xoff_sent, 0);
}

#[test]
fn the_credit_of_lost_frames_comes_back_across_the_totals_wrap() {
    let mut bench = Bench::new(settings(&format!("{PAIR}\nclasses: {{roce: {{credit: 64000B}}}}")));
    for sent in [500, 1 << 30, 1 << 31, u32::MAX - 10] {
        bench.give(1, &credit(sent, 0));
        Node::<TracingPool>::settle(&mut bench.switch, PortId(0));
        assert_eq!(last_limit(&bench.run(1000)), sent.wrapping_add(1000));
    }
}

/// What leaves when `frame` finds no room.
fn trimmed(trimming: &str, frame: &[u8]) -> (Vec<u8>, Bench) {
    let class = "roce: {lossless: false, discard: trim, egress_limit: {static: 0}}";
    let mut bench =
        Bench::new(settings(&format!("{PAIR}\nclasses: {{{class}}}\ntrimming: {trimming}")));
    bench.give(1, frame);
    let [sent] = &mut bench.run(10)[..] else { panic!("not one frame") };
    (std::mem::take(&mut sent.frame), bench)
}

#[test]
fn a_trimmed_frame_is_valid_ip_and_its_original_counts_as_a_drop() {
    let frame = udp(1, 2, LOSSLESS, 1000);
    for (trimming, length, dscp, class) in [
        ("{}", 128, 48, "cnp"),
        ("{size: 200B, dscp: 5}", 200, 5, "default"),
        ("{dscp: 5, queue: 6}", 128, 5, "cnp"),
        ("{dscp: from-tc, tc: 6}", 128, 48, "cnp"),
        ("{size: 1024B}", 1000, 48, "cnp"),
    ] {
        let (copy, bench) = trimmed(trimming, &frame);
        let ip = Ipv4HeaderSlice::from_slice(&copy[14..]).unwrap().to_header();
        assert_eq!(
            (copy.len(), ip.total_len, ip.dscp.value(), ip.ecn.value()),
            (length, length as u16 - 14, dscp, 2)
        );
        assert_eq!(ip.header_checksum, ip.calc_header_checksum());
        assert_eq!(copy[34..], frame[34..length]);
        assert_eq!(
            (bench.class(2, "roce").egress.trims, bench.class(2, class).egress.tx_frames),
            (1, 1)
        );
        assert_eq!(bench.drops(), [("egress_limit", 1)]);
    }

    let mut frame = Vec::new();
    let builder = PacketBuilder::ethernet2(mac(1), mac(2)).ipv6([1; 16], [2; 16], 64).udp(7, 4791);
    builder.write(&mut frame, &[0; 900]).unwrap();
    frame[14..16].copy_from_slice(&(0x6000 | u16::from(LOSSLESS) << 4).to_be_bytes());
    let (copy, _) = trimmed("{}", &frame);
    let ip = Ipv6HeaderSlice::from_slice(&copy[14..]).unwrap();
    assert_eq!((ip.payload_length(), ip.traffic_class()), (128 - 54, 48 << 2 | 2));
}

#[test]
fn a_frame_must_be_in_a_partition_of_both_its_ports() {
    let ports = "ports: {p1: {partitions: [1, 2]}, p2: {partitions: [2-3, 0x7fff]}}";
    let mut bench = Bench::new(settings(ports));
    for key in [0x8001_u16, 0x0002, 0x8002, 0x8003, 0xffff] {
        let mut frame = udp(1, 2, LOSSLESS, 100);
        frame[44..46].copy_from_slice(&key.to_be_bytes());
        bench.give(1, &frame);
    }
    let keys: Vec<_> = bench.run(100).iter().map(|sent| sent.frame[45]).collect();
    assert_eq!(keys, [2, 2]);
    assert_eq!([1, 2].map(|port| bench.class(port, "roce").drops_by_reason.total()), [2, 1]);
}

fn leaf(own: u8, extra: &str) -> Bench {
    let other = 1 - own;
    Bench::new(settings(&format!(
        "ports:
  host: {{speed: 10G}}
  up1: {{speed: 10G, fabric_link: true, addresses: [10.9.1.{own}/31]}}
  up2: {{speed: 10G, fabric_link: true, addresses: [10.9.2.{own}/31]}}
gateways: {{1: 10.0.{own}.200/24}}
routes: {{10.0.{other}.0/24: [10.9.1.{other}, 10.9.2.{other}]}}
static_macs: {{'02:00:00:00:00:01': host}}
static_neighbors:
  10.0.{own}.1: '02:00:00:00:00:01'
  10.9.1.{other}: '02:00:00:00:00:c8'
  10.9.2.{other}: '02:00:00:00:00:c8'
{extra}"
    )))
}

/// The uplinks that twenty flows take.
fn uplinks_in_use(bench: &mut Bench) -> Vec<u8> {
    for port in 0..20 {
        bench.give(1, &routed(1, ROUTER, [10, 0, 1, 1], port, LOSSLESS, 100));
    }
    let ports: std::collections::BTreeSet<_> =
        data(&bench.run(5)).iter().map(|sent| sent.port).collect();
    ports.into_iter().collect()
}

#[test]
fn a_silent_link_goes_out_of_use_after_two_and_a_half_intervals() {
    let alive = |hears_peer| {
        message(LinkMessage::Keepalive { interval: Duration::from_micros(100), hears_peer })
    };
    let mut bench = leaf(0, "keepalive: 100us");
    bench.run(200);
    bench.give(3, &alive(true));
    bench.run(40);
    assert_eq!(uplinks_in_use(&mut bench), [2, 3]);
    let told = messages(&bench.run(6), 2);
    assert!(matches!(told[..], [LinkMessage::Keepalive { hears_peer: false, .. }]), "{told:?}");
    assert_eq!(uplinks_in_use(&mut bench), [3]);

    // One direction is not enough.
    bench.give(2, &alive(false));
    assert_eq!(uplinks_in_use(&mut bench), [3]);
    bench.give(2, &alive(true));
    assert_eq!(uplinks_in_use(&mut bench), [2, 3]);
    assert_eq!(bench.snapshot().ports[1].counters.keepalive_failures, 1);

    // A neighbour's lost route is avoided, and once none has it, the others are told.
    let lost = LinkMessage::Unreachable("10.0.1.0/24".parse().unwrap());
    for frame in &[message(lost), alive(true)] {
        bench.give(3, frame);
    }
    assert_eq!(uplinks_in_use(&mut bench), [2]);
    bench.set_link(2, false);
    assert_eq!(messages(&bench.run(1), 3)[0], lost);
    bench.give(3, &alive(true));
    assert_eq!(uplinks_in_use(&mut bench), [3]);
}

/// Runs two leaves that are cabled to each other, and returns what the second's host gets.
fn exchange(
    leaves: &mut [Bench; 2],
    micros: u64,
    mut tamper: impl FnMut(Vec<u8>) -> Option<Vec<u8>>,
) -> Vec<Vec<u8>> {
    let mut delivered = Vec::new();
    for side in (0..micros).flat_map(|_| [0, 1]) {
        for Sent { port, frame, .. } in leaves[side].run(1) {
            match port {
                1 => delivered.push(frame),
                _ => {
                    if let Some(frame) = tamper(frame) {
                        leaves[1 - side].give(port, &frame);
                    }
                }
            }
        }
    }
    delivered
}

fn scheduled_leaves(lengths: &[usize]) -> ([Bench; 2], Vec<Vec<u8>>) {
    let mut leaves =
        [0, 1].map(|own| leaf(own, "keepalive: off\nscheduled: {timeout: 20us, watchdog: 300us}"));
    let frame = |(&length, port)| routed(1, ROUTER, [10, 0, 1, 1], port, LOSSLESS, length);
    let frames: Vec<_> = lengths.iter().zip(0..).map(frame).collect();
    for frame in &frames {
        leaves[0].give(1, frame);
    }
    (leaves, frames)
}

#[test]
fn frames_cross_as_cells_on_every_link_and_leave_in_order_one_hop_older() {
    let (mut leaves, frames) = scheduled_leaves(&[60, 526, 527, 1514, 1000, 1000]);
    let delivered = exchange(&mut leaves, 30, Some);
    assert_eq!(delivered.len(), frames.len());
    for (got, sent) in delivered.iter().zip(&frames) {
        let ip = Ipv4HeaderSlice::from_slice(&got[14..]).unwrap().to_header();
        assert_eq!(
            (&got[..6], ip.time_to_live, ip.header_checksum),
            (&mac(1)[..], 63, ip.calc_header_checksum())
        );
        assert_eq!(got[26..], sent[26..]);
    }
    let cells = [1, 2].map(|port| leaves[0].snapshot().ports[port].counters.cells_sent);
    assert!(
        cells[0] + cells[1] == 1 + 1 + 2 + 3 + 2 + 2 && cells[0].abs_diff(cells[1]) <= 2,
        "{cells:?}"
    );
}

#[test]
fn a_voq_that_gets_no_grant_is_emptied_by_the_watchdog() {
    let (mut leaves, _) = scheduled_leaves(&[1000; 5]);
    exchange(&mut leaves, 290, |_| None);
    assert_eq!(leaves[0].switch.queued_frames(), 5);
    exchange(&mut leaves, 30, |_| None);
    assert_eq!(
        (leaves[0].drops(), leaves[0].snapshot().buffer.chunks_used),
        (vec![("no_grant", 5)], 0)
    );
}

#[test]
fn lost_and_garbled_messages_leave_nothing_stuck() {
    let inputs = (
        prop::collection::vec(60..1514_usize, 1..40),
        prop::collection::vec((0..6_u8, 42..58_usize, any::<u8>()), 0..150),
    );
    let mut runner = TestRunner::new(seeded());
    let outcome = runner.run(&inputs, |(lengths, faults)| {
        let ((mut leaves, _), mut faults) = (scheduled_leaves(&lengths), faults.into_iter());
        exchange(&mut leaves, 1500, |mut frame| match faults.next() {
            Some((0, ..)) => None,
            Some((1, at, byte)) => {
                frame[at] = byte;
                Some(frame)
            }
            _ => Some(frame),
        });
        for leaf in &mut leaves {
            leaf.run(1_000_000);
            let snapshot = leaf.snapshot();
            let total = |counter: fn(&PortCounters) -> u64| {
                snapshot.ports.iter().map(|port| counter(&port.counters)).sum::<u64>()
            };
            prop_assert_eq!((leaf.pool.heap.live(), leaf.switch.queued_frames()), (0, 0));
            prop_assert!(snapshot.classes().all(|class| class.egress.granted_bytes == 0));
            prop_assert_eq!(
                total(|port| port.rx_frames + port.generated_frames),
                total(|port| port.tx_frames + port.consumed_frames) + snapshot.drops().total()
            );
        }
        leaves[0].give(1, &routed(1, ROUTER, [10, 0, 1, 1], 7, LOSSLESS, 900));
        prop_assert_eq!(exchange(&mut leaves, 10, Some).len(), 1);
        Ok(())
    });
    outcome.unwrap();
}
