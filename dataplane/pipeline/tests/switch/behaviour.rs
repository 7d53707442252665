//! What needs exact time or many frames to show. The wire tests have the rest.

use weir_pipeline::units::{Duration, Priority, Time};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::pause::MacControl;

use crate::bench::{Bench, LOSSLESS, LOSSY, STRICT, Sent, pfc, routed, settings, udp};

const THREE_PORTS: &str = "ports: {p1: {}, p2: {}, p3: {}}\n";
const HOSTS: &str = "static_macs: {'2:0:0:0:0:1': p1, '2:0:0:0:0:2': p2, '2:0:0:0:0:3': p3}\n";
/// 8 µs at 1G, and four cells.
const FRAME: usize = 976;

fn bench(rest: &str) -> Bench {
    Bench::new(settings(&[THREE_PORTS, HOSTS, rest].concat()))
}

fn give_many(bench: &mut Bench, from: u8, to: u8, class: u8, count: usize) {
    for _ in 0..count {
        bench.give(from, &udp(from, to, class, FRAME));
    }
}

/// When each pause or resume for priority 3 was sent, in µs, and its quanta.
fn pauses(sent: &[Sent]) -> Vec<(u64, u16)> {
    let read = |sent: &Sent| match MacControl::parse(&sent.frame, Mac::default())? {
        MacControl::Pfc(pfc) => {
            Some((sent.at.since(Time::ZERO).as_nanos() / 1000, pfc.quanta[Priority::new(3)]))
        }
        MacControl::Pause { .. } => None,
    };
    sent.iter().filter_map(read).collect()
}

#[test]
fn learned_addresses_age_and_the_table_is_bounded() {
    let mut bench =
        Bench::new(settings(&format!("{THREE_PORTS}mac_table: {{size: 2, ageing: 1s}}")));
    let ports_reached = |bench: &mut Bench, from, to| {
        bench.give(from, &udp(from, to, LOSSY, 60));
        bench.run(10).iter().map(|sent| sent.port).collect::<Vec<_>>()
    };
    assert_eq!(ports_reached(&mut bench, 1, 2), [2, 3]);
    assert_eq!(ports_reached(&mut bench, 2, 1), [1]);
    assert_eq!(ports_reached(&mut bench, 3, 1), [1]);
    assert_eq!(ports_reached(&mut bench, 1, 3), [2, 3], "the table was full");
    bench.run(2_100_000);
    assert_eq!(ports_reached(&mut bench, 3, 2), [1, 2], "it has aged");
    assert_eq!(ports_reached(&mut bench, 1, 3), [3]);
}

#[test]
fn xoff_is_refreshed_each_quarter_and_xon_waits_for_the_offset() {
    let mut bench =
        bench("classes: {roce: {reserved: 0, limit: {static: 10KiB}, resume_offset: 3KiB}}");
    // 40,000 quanta are 20,480 µs.
    bench.give(2, &pfc(1 << 3, 40_000));
    give_many(&mut bench, 1, 2, LOSSLESS, 10);
    assert_eq!(pauses(&bench.run(0)), []);
    give_many(&mut bench, 1, 2, LOSSLESS, 1);
    // Four frames must leave for seven to be left. The fourth starts 24 µs after the first.
    assert_eq!(
        pauses(&bench.run(100_000)),
        [(0, 65535), (8388, 65535), (16_776, 65535), (20_504, 0)]
    );
    assert_eq!(bench.class(2, "roce").pause.paused_ns, 20_480_000);
    assert_eq!(bench.class(1, "roce").pause.pausing_ns, 20_504_000);
}

#[test]
fn a_shared_headroom_pool_caps_all_ports_together() {
    let mut bench = bench(
        "buffer: {headroom_pool: 6KiB}\n\
         classes: {roce: {reserved: 0, limit: {static: 0}, headroom: 4KiB}}",
    );
    give_many(&mut bench, 1, 3, LOSSLESS, 5);
    give_many(&mut bench, 2, 3, LOSSLESS, 5);
    assert_eq!(bench.drops(), [("headroom_full", 1), ("headroom_pool_full", 3)]);
}

#[test]
fn a_lossy_flood_leaves_a_lossless_class_its_cells_and_chunks() {
    for (shared, chunks, reason) in
        [("100KB", u64::MAX, "ingress_limit"), ("12MB", 100, "no_chunk")]
    {
        let mut settings = settings(&format!(
            "{THREE_PORTS}{HOSTS}buffer: {{shared: {shared}}}\n\
             classes: {{default: {{limit: {{alpha: 1024}}}}}}"
        ));
        (settings.buffer.shared_chunks, settings.buffer.lossy_chunks) = (chunks, chunks / 2);
        let mut bench = Bench::new(settings);
        let mut delivered = 0;
        for _ in 0..100 {
            give_many(&mut bench, 1, 3, LOSSY, 200);
            give_many(&mut bench, 2, 3, LOSSLESS, 2);
            delivered += bench.run(40).iter().filter(|sent| sent.frame[15] == LOSSLESS).count();
        }
        assert!(delivered >= 197, "{delivered}");
        assert!(matches!(bench.drops()[..], [(name, _)] if name == reason), "{:?}", bench.drops());
        assert_eq!(bench.class(2, "roce").drops_by_reason.total(), 0);
    }
}

#[test]
fn marking_follows_the_curve_and_spares_what_is_not_capable() {
    const TRIALS: usize = 4000;
    for (at, depth, expected) in [
        ("dequeue", 10, 0.0),
        ("dequeue", 15, 0.1),
        ("enqueue", 20, 0.2),
        ("dequeue", 30, 0.4),
        ("enqueue", 31, 1.0),
    ] {
        let curve =
            format!("{{min: {}, max: {}, probability: 40%, at: {at}}}", 10 * FRAME, 30 * FRAME);
        let mut bench = bench(&format!("classes: {{roce: {{ecn: {curve}}}}}"));
        give_many(&mut bench, 1, 2, LOSSLESS & !3, depth);
        bench.run(0);
        let mut marked = 0;
        for _ in 0..TRIALS + depth {
            give_many(&mut bench, 1, 2, LOSSLESS, 1);
            marked += bench.run(8).iter().filter(|sent| sent.frame[15] & 3 == 3).count();
        }
        let spread = (expected * (1.0 - expected) / TRIALS as f64).sqrt();
        let share = marked as f64 / (TRIALS + 1) as f64;
        assert!((share - expected).abs() <= 4.0 * spread, "{share} at a depth of {depth}");
        assert_eq!(bench.drops(), []);
    }
}

#[test]
fn a_lossy_class_drops_what_it_cannot_mark() {
    let mut bench = bench("classes: {default: {ecn: {min: 5KB, max: 5KB}}}");
    give_many(&mut bench, 1, 2, LOSSY, 20);
    give_many(&mut bench, 1, 2, LOSSY | 2, 20);
    assert_eq!((bench.run(1000).len(), bench.drops()), (25, vec![("wred", 15)]));
}

#[test]
fn strict_goes_first_and_ingress_ports_share_by_bytes() {
    let mut bench = bench("");
    for _ in 0..400 {
        bench.give(1, &udp(1, 3, LOSSLESS, 1476));
    }
    for _ in 0..4000 {
        bench.give(2, &udp(2, 3, LOSSLESS, 126));
    }
    give_many(&mut bench, 2, 3, STRICT, 10);
    let sent = bench.run(8080);
    assert!(sent[..10].iter().all(|sent| sent.frame[15] == STRICT));
    let line_bytes = |host| {
        sent[10..]
            .iter()
            .filter(|sent| sent.frame[11] == host)
            .map(|sent| sent.frame.len() + 24)
            .sum::<usize>()
    };
    assert!(line_bytes(1).abs_diff(500_000) < 5000 && line_bytes(2).abs_diff(500_000) < 5000);
}

#[test]
fn pacing_does_not_drift_at_an_awkward_speed() {
    let mut bench = Bench::new(settings(&format!(
        "ports: {{p1: {{}}, p2: {{speed: 7.77G}}, p3: {{}}}}\n{HOSTS}"
    )));
    give_many(&mut bench, 1, 2, LOSSY, 3886);
    assert_eq!(bench.run(10_000).last().unwrap().at, Time::ZERO + Duration::from_micros(4000));
}

#[test]
fn ecmp_keeps_a_flow_on_one_path_spreads_many_and_avoids_a_dead_link() {
    for by_queue_pair in [false, true] {
        let mut bench = Bench::new(settings(&format!(
            "ports:
               p1: {{addresses: 10.0.0.200/24}}
               p2: {{addresses: 10.1.0.0/31}}
               p3: {{addresses: 10.2.0.0/31}}\n\
             static_neighbors: {{10.1.0.1: '2:0:0:0:0:2', 10.2.0.1: '2:0:0:0:0:3'}}\n\
             routes: {{default: [10.1.0.1, 10.2.0.1]}}\n\
             ecmp: {{destination_qp: {by_queue_pair}}}"
        )));
        let by_second_path = |bench: &mut Bench, flow: fn(u16) -> (u16, u16)| {
            for (port, queue_pair) in (0..1000).map(flow) {
                let mut frame = routed(1, 200, [9; 4], port, LOSSY, 100);
                frame[48..50].copy_from_slice(&queue_pair.to_be_bytes());
                bench.give(1, &frame);
            }
            let sent = bench.run(10_000);
            assert!(sent.len() == 1000 && sent.iter().all(|sent| sent.frame[22] == 63));
            sent.iter().filter(|sent| sent.port == 3).count()
        };
        assert!(by_second_path(&mut bench, |port| (port, 1)).abs_diff(500) < 65);
        assert_eq!(
            by_second_path(&mut bench, |queue_pair| (1, queue_pair)).abs_diff(500) < 65,
            by_queue_pair
        );
        assert_eq!(by_second_path(&mut bench, |_| (1, 1)) % 1000, 0);
        bench.set_link(2, false);
        assert_eq!(by_second_path(&mut bench, |port| (port, 1)), 1000);
    }
}

/// At 25G a pause of 65,535 quanta lasts 1,342 µs, and at 1M one frame takes 8 ms.
#[test]
fn quanta_are_of_the_links_speed_however_slowly_the_port_sends() {
    for speed in ["2.5G", "1M"] {
        let mut bench = bench(&format!(
            "port_defaults: {{speed: {speed}, link_speed: 25G}}\n\
             classes: {{roce: {{limit: {{static: 10KiB}}}}}}"
        ));
        give_many(&mut bench, 3, 1, LOSSY, 5);
        let mut sent = Vec::new();
        for _ in 0..20 {
            bench.give(2, &pfc(1 << 3, u16::MAX));
            if sent.is_empty() {
                give_many(&mut bench, 1, 2, LOSSLESS, 20);
            }
            sent.extend(bench.run(1000));
        }
        let refreshes = pauses(&sent);
        assert!(refreshes.len() > 50 && refreshes[0] == (0, u16::MAX), "{refreshes:?}");
        assert!(refreshes.windows(2).all(|pair| pair[1].0 - pair[0].0 <= 1342 / 4 + 1));

        assert!(sent.iter().all(|sent| sent.port == 1));
        let released = bench.run(400).iter().find(|sent| sent.port == 2).unwrap().at;
        assert_eq!(released.since(Time::ZERO).as_nanos() / 1000, 19_000 + 1342);
    }
}

#[test]
fn a_frame_shorter_than_its_ip_length_is_dropped_and_a_padded_one_is_not() {
    let mut bench = bench("");
    let whole = udp(1, 2, LOSSLESS, 1082);
    bench.give(1, &whole[..1081]);
    bench.give(1, &[udp(1, 2, LOSSLESS, 50), vec![0; 10]].concat());
    assert_eq!(Vec::from_iter(bench.run(100).iter().map(|sent| sent.frame.len())), [60]);
    assert_eq!(bench.drops(), [("truncated", 1)]);
}
