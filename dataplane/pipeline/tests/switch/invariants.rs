//! Whatever comes, and whatever changes meanwhile, the switch accounts for every byte and frame.

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use weir_pipeline::counters::PortCounters;

use crate::bench::{Bench, LOSSLESS, LOSSY, STRICT, pfc, routed, seeded, settings, udp};

const ROUTER: u8 = 200;

#[derive(Clone, Debug)]
enum Step {
    Frames {
        port: u8,
        frame: Vec<u8>,
        count: usize,
    },
    Wait {
        micros: u64,
    },
    Link {
        port: u8,
        up: bool,
    },
    /// The document has four ports, and the switch up to six places for them.
    Configure(String, [u16; 4]),
}

fn limit() -> impl Strategy<Value = &'static str> {
    select(&["{alpha: 1/8}", "{alpha: 8}", "{static: 3KB}", "{static: 0}"][..])
}

/// The keys of one class.
fn class() -> impl Strategy<Value = String> {
    let headroom = select(&["auto", "0", "2KB"][..]);
    let ecn = select(&["off", "{min: 0, max: 4KB}", "{min: 1KB, max: 9KB, at: enqueue}"][..]);
    let unknown = select(&["flood", "drop"][..]);
    let keys = (any::<bool>(), 0..3_u32, limit(), headroom, ecn, unknown);
    keys.prop_map(|(lossless, reserved, limit, headroom, ecn, unknown)| {
        format!(
            "lossless: {lossless}, reserved: {reserved}KB, limit: {limit}, \
             headroom: {headroom}, ecn: {ecn}, unknown_unicast: {unknown}"
        )
    })
}

fn document() -> impl Strategy<Value = String> {
    let vlan = select(
        &["", "vlan: {access: 1}", "vlan: {access: 2}", "vlan: {trunk: [1, 2], native: 2}"][..],
    );
    let watchdog = select(
        &[
            "off",
            "{detect: 30us}",
            "{detect: 30us, action: forward}",
            "{detect: 9us, action: alert}",
        ][..],
    );
    let pools = (4..40_u32, select(&["off", "3KB"][..]), select(&["voq", "input_fifo"][..]));
    let keys = (class(), class(), limit(), vlan, watchdog, pools);
    keys.prop_map(|(roce, default, egress, vlan, watchdog, (shared, pool, queueing))| {
        format!(
            "ports:
               p1: {{speed: 10G}}
               p2: {{speed: 1G, obey_pause: true}}
               p3: {{speed: unlimited}}
               p4: {{speed: 1G, {vlan}}}\n\
             buffer: {{shared: {shared}KB, cell: 208B, headroom_pool: {pool}}}\n\
             classes:
               roce: {{{roce}}}
               default: {{{default}}}
               cnp: {{egress_limit: {egress}}}\n\
             mac_table: {{size: 4, ageing: 1ms}}\n\
             gateways: {{1: 10.0.0.200/24}}\n\
             static_neighbors: {{10.0.0.2: '02:00:00:00:00:02'}}\n\
             watchdog: {watchdog}\n\
             queueing: {queueing}"
        )
    })
}

fn traffic_class() -> impl Strategy<Value = u8> {
    select(&[LOSSLESS, LOSSLESS & !3, STRICT, LOSSY, LOSSY | 1][..])
}

fn frame() -> impl Strategy<Value = Vec<u8>> {
    let switched = || {
        (1..6_u8, select(&[1, 2, 3, 4, 9, 255][..]), traffic_class(), 60..1540_usize)
            .prop_map(|(from, to, class, length)| udp(from, to, class, length))
    };
    let tagged = (switched(), 0..4_u8)
        .prop_map(|(frame, vlan)| [&frame[..12], &[0x81, 0, 0x60, vlan], &frame[12..]].concat());
    let address = select(&[[10, 0, 0, 2], [10, 0, 0, 3], [10, 0, 0, ROUTER], [9; 4]][..]);
    let for_router = (address, traffic_class())
        .prop_map(|(address, class)| routed(1, ROUTER, address, 7, class, 300));
    let pause = (any::<u8>(), select(&[0, 100, u16::MAX][..]))
        .prop_map(|(priorities, quanta)| pfc(priorities, quanta));
    let damage = (switched(), 0..60_usize, any::<u8>(), 14..80_usize);
    let damaged = damage.prop_map(|(mut frame, at, byte, length)| {
        frame[at] = byte;
        frame.truncate(length);
        frame
    });
    prop_oneof![8 => switched(), 2 => tagged, 2 => for_router, 2 => pause, 1 => damaged]
}

fn step() -> impl Strategy<Value = Step> {
    let frames = (1..5_u8, frame(), 1..12_usize).prop_map(|(port, frame, count)| Step::Frames {
        port,
        frame,
        count,
    });
    let wait = (0..100_u64).prop_map(|micros| Step::Wait { micros });
    let link = (1..5_u8, any::<bool>()).prop_map(|(port, up)| Step::Link { port, up });
    let places = select(&[[1, 2, 3, 4], [1, 2, 3, 4], [1, 5, 3, 4], [6, 2, 5, 4]][..]);
    let change = (document(), places).prop_map(|(text, places)| Step::Configure(text, places));
    prop_oneof![12 => frames, 5 => wait, 1 => link, 1 => change]
}

fn assert_balanced(bench: &Bench, sent: u64) {
    let (snapshot, queued) = (bench.snapshot(), bench.switch.queued_frames());
    let cell = bench.switch.settings().buffer.cell.0;
    let held: u64 = bench
        .pool
        .arrivals
        .values()
        .map(|&(length, _)| (length as u64).next_multiple_of(cell))
        .sum();
    let tiers = snapshot.classes().map(|class| {
        [
            class.usage.reserved_used_bytes,
            class.usage.shared_used_bytes,
            class.usage.headroom_used_bytes,
        ]
    });
    let [reserved, shared, headroom] =
        tiers.fold([0; 3], |all, each| std::array::from_fn(|tier| all[tier] + each[tier]));
    assert_eq!(
        (shared, headroom),
        (snapshot.buffer.shared_used_bytes, snapshot.buffer.headroom_used_bytes)
    );
    assert_eq!(held, reserved + shared + headroom);
    assert_eq!(bench.pool.heap.live() as u64, queued, "every buffer is in exactly one place");

    let total = |counter: fn(&PortCounters) -> u64| {
        snapshot.ports.iter().map(|port| counter(&port.counters)).sum::<u64>()
    };
    assert_eq!((total(|port| port.rx_frames), total(|port| port.tx_frames)), (bench.arrived, sent));
    let made = total(|port| port.generated_frames + port.flood_copies);
    assert_eq!(
        bench.arrived + made,
        sent + queued + total(|port| port.consumed_frames) + snapshot.drops().total()
    );
}

#[test]
fn bytes_and_frames_are_accounted_for_at_every_step() {
    let inputs = (document(), prop::collection::vec(step(), 1..120));
    let mut runner = TestRunner::new(seeded());
    let outcome = runner.run(&inputs, |(first, steps)| {
        let (mut bench, mut sent) = (Bench::new(settings(&first)), 0);
        for step in steps {
            match step {
                Step::Frames { port, frame, count } => {
                    for _ in 0..count {
                        bench.give(port, &frame);
                    }
                }
                Step::Wait { micros } => sent += bench.run(micros).len() as u64,
                Step::Link { port, up } => bench.set_link(port, up),
                Step::Configure(text, places) => bench.change(&text, &places),
            }
            assert_balanced(&bench, sent);
        }

        // Left alone it empties, and lets go of every peer.
        sent += bench.run(20_000_000).len() as u64;
        assert_balanced(&bench, sent);
        prop_assert_eq!(
            (bench.switch.queued_frames(), bench.snapshot().buffer.chunks_used),
            (0, 0)
        );
        prop_assert_eq!(bench.run(1_000_000).len(), 0);
        Ok(())
    });
    outcome.unwrap();
}
