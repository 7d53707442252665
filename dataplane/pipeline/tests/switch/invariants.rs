//! Whatever comes, and whatever changes meanwhile, the switch accounts for every byte and frame.

use std::cell::RefCell;
use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::sample::select;
use proptest::test_runner::TestRunner;
use weir_pipeline::counters::{ClassSnapshot, DropReason, PortCounters};
use weir_pipeline::settings::ClassSettings;
use weir_pipeline::units::{Duration, Priority};
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::link_message::{CreditUpdate, LinkMessage};

use crate::bench::{
    Bench, LOSSLESS, LOSSY, STRICT, TRIMMED_DSCP, mac, pfc, routed, seeded, settings, udp,
};

const ROUTER: u8 = 200;
const UPLINK: u8 = 5;
const SCHEDULED: &str = "{timeout: 40us, watchdog: 300us}";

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
    /// The host on the far leaf sends to one of ours.
    FromFarLeaf {
        frame: Vec<u8>,
        count: usize,
    },
    /// The document has five ports, and the switch up to seven places for them.
    Configure(String, [u16; 5]),
}

fn limit() -> impl Strategy<Value = &'static str> {
    select(&["{alpha: 1/8}", "{alpha: 8}", "{static: 3KB}", "{static: 0}"][..])
}

/// The keys of one class.
fn class() -> impl Strategy<Value = String> {
    let headroom = select(&["auto", "0", "2KB"][..]);
    let ecn = select(&["off", "{min: 0, max: 4KB}", "{min: 1KB, max: 9KB, at: enqueue}"][..]);
    let unknown = select(&["flood", "drop"][..]);
    let credit = select(&["off", "off", "off", "4KB", "16KB"][..]);
    let discard = select(&["drop", "trim"][..]);
    let keys = (any::<bool>(), 0..3_u32, limit(), headroom, ecn, unknown, credit, discard);
    keys.prop_map(|(lossless, reserved, limit, headroom, ecn, unknown, credit, discard)| {
        format!(
            "lossless: {lossless}, reserved: {reserved}KB, limit: {limit}, \
             headroom: {headroom}, ecn: {ecn}, unknown_unicast: {unknown}, \
             credit: {credit}, discard: {discard}"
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
    let pools =
        (4..40_u32, select(&["off", "3KB"][..]), select(&["voq", "input_fifo", "output_fifo"][..]));
    let shapes = select(
        &[
            (SCHEDULED, ""),
            (SCHEDULED, ""),
            (SCHEDULED, "mirrors: {m: {from: [p1, p5], to: p2}}"),
            ("off", ""),
            ("off", "lags: {po1: {members: [p2, p3]}}"),
            ("off", "lags: {po1: {members: [p3, p1], min_links: 2}}"),
            ("off", "lags: {po1: {members: [p1], enabled: false}}"),
        ][..],
    );
    let keys = (class(), class(), limit(), vlan, watchdog, pools, shapes);
    keys.prop_map(|(roce, default, egress, vlan, watchdog, pools, (scheduled, shape))| {
        let (shared, pool, queueing) = pools;
        format!(
            "ports:
               p1: {{speed: 10G}}
               p2: {{speed: 1G, obey_pause: true}}
               p3: {{speed: unlimited}}
               p4: {{speed: 1G, {vlan}}}
               p5: {{speed: 10G, fabric_link: true, addresses: 10.9.1.0/31}}\n\
             buffer: {{shared: {shared}KB, cell: 208B, headroom_pool: {pool}}}\n\
             classes:
               roce: {{{roce}}}
               default: {{{default}}}
               cnp: {{egress_limit: {egress}}}\n\
             mac_table: {{size: 4, ageing: 1ms}}\n\
             gateways: {{1: 10.0.0.200/24}}\n\
             static_neighbors: {{10.0.0.2: '02:00:00:00:00:02', 10.9.1.1: '02:00:00:00:00:c8'}}\n\
             routes: {{10.0.1.0/24: 10.9.1.1}}\n\
             keepalive: off\n\
             scheduled: {scheduled}\n\
             trimming: {{dscp: {TRIMMED_DSCP}, queue: 6}}\n\
             watchdog: {watchdog}\n\
             queueing: {queueing}\n\
             {shape}"
        )
    })
}

/// The leaf at the other end of [`UPLINK`], by its second port.
fn far_leaf() -> String {
    format!(
        "ports:
           host: {{speed: 10G}}
           up: {{speed: 10G, fabric_link: true, addresses: 10.9.1.1/31}}\n\
         gateways: {{1: 10.0.1.200/24}}\n\
         static_macs: {{'02:00:00:00:00:01': host}}\n\
         static_neighbors: {{10.0.1.1: '02:00:00:00:00:01', 10.9.1.0: '02:00:00:00:00:c8'}}\n\
         routes: {{10.0.0.0/24: 10.9.1.0}}\n\
         keepalive: off\n\
         scheduled: {SCHEDULED}"
    )
}

/// Lets a port send this many more blocks, whatever it has sent so far.
fn credit(priority: u8, blocks: u32) -> Vec<u8> {
    let update =
        CreditUpdate { priority: Priority::new(priority), sent: 0, limit: 1 << 30, free: blocks };
    LinkMessage::Credit(update).emit(Mac(mac(99))).into()
}

fn traffic_class() -> impl Strategy<Value = u8> {
    select(&[LOSSLESS, LOSSLESS & !3, STRICT, LOSSY, LOSSY | 1][..])
}

fn routed_to(address: [u8; 4]) -> impl Strategy<Value = Vec<u8>> {
    (traffic_class(), 60..1514_usize)
        .prop_map(move |(class, length)| routed(1, ROUTER, address, 7, class, length))
}

fn credit_update() -> impl Strategy<Value = Vec<u8>> {
    (select(&[0, 3][..]), 0..300_u32).prop_map(|(priority, blocks)| credit(priority, blocks))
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
    let for_far_leaf = routed_to([10, 0, 1, 1]);
    let control = prop_oneof![pause, credit_update()];
    prop_oneof![8 => switched(), 2 => tagged, 2 => for_router, 2 => for_far_leaf, 4 => control, 1 => damaged]
}

fn step() -> impl Strategy<Value = Step> {
    let frames = (1..5_u8, frame(), 1..12_usize).prop_map(|(port, frame, count)| Step::Frames {
        port,
        frame,
        count,
    });
    let wait = (0..100_u64).prop_map(|micros| Step::Wait { micros });
    let link = (1..=UPLINK, any::<bool>()).prop_map(|(port, up)| Step::Link { port, up });
    let places = select(&[[1, 2, 3, 4, 5], [1, 2, 3, 4, 5], [1, 6, 3, 4, 5], [7, 2, 6, 4, 5]][..]);
    let change = (document(), places).prop_map(|(text, places)| Step::Configure(text, places));
    let from_far_leaf = (routed_to([10, 0, 0, 2]), 1..6_usize)
        .prop_map(|(frame, count)| Step::FromFarLeaf { frame, count });
    prop_oneof![12 => frames, 5 => wait, 1 => link, 1 => change, 1 => from_far_leaf]
}

/// The switch under test, cabled to the far leaf.
struct Lab {
    bench: Bench,
    far_leaf: Bench,
    sent: u64,
    /// Cells have come from the far leaf, so a packet may be partly reassembled.
    has_had_cells: bool,
}

impl Lab {
    fn take(&mut self, step: Step) {
        match step {
            Step::Frames { port, frame, count } => {
                for _ in 0..count {
                    self.bench.give(port, &frame);
                }
            }
            Step::FromFarLeaf { frame, count } => {
                for _ in 0..count {
                    self.far_leaf.give(1, &frame);
                }
            }
            Step::Wait { micros } => {
                for start in (0..micros).step_by(5) {
                    self.exchange((micros - start).min(5));
                }
            }
            Step::Link { port, up } => self.bench.set_link(port, up),
            Step::Configure(text, places) => self.bench.change(&text, &places),
        }
    }

    fn exchange(&mut self, micros: u64) {
        let (ours, theirs) = (self.bench.run(micros), self.far_leaf.run(micros));
        self.sent += ours.len() as u64;
        for sent in ours.iter().filter(|sent| sent.port == UPLINK) {
            self.far_leaf.give(2, &sent.frame);
        }
        for sent in theirs.iter().filter(|sent| sent.port == 2) {
            // The first byte after the UDP header is the kind of message, and 3 is a cell.
            self.has_had_cells |= sent.frame[42] == 3 && LinkMessage::parse(&sent.frame).is_none();
            self.bench.give(UPLINK, &sent.frame);
        }
    }

    /// Gives the switch all the credit and the time that it needs. Returns what it sends after that.
    fn drain(&mut self) -> Vec<Vec<u8>> {
        let bench = &mut self.bench;
        let ports = &bench.switch.settings().ports;
        let uses_credit = |class: &ClassSettings| class.has_credit;
        let has_credits = ports.iter().any(|port| !port.classes.select(uses_credit).is_empty());
        for port in 1..=ports.len() as u8 {
            for priority in [0, 3] {
                bench.give(port, &credit(priority, 1 << 20));
            }
        }
        let last = if has_credits {
            // Credit updates never end, so the clock skips over the waits for pauses and for ARP.
            for _ in 0..100 {
                bench.now = bench.now + Duration::from_millis(250);
                self.sent += bench.run(200).len() as u64;
                if bench.switch.queued_frames() == 0 {
                    break;
                }
            }
            self.sent += bench.run(200).len() as u64;
            bench.now = bench.now + Duration::from_millis(250);
            bench.run(200)
        } else {
            self.sent += bench.run(20_000_000).len() as u64;
            bench.run(1_000_000)
        };
        self.sent += last.len() as u64;
        let frames = last.into_iter().map(|sent| sent.frame);
        frames.filter(|frame| !has_credits || LinkMessage::parse(frame).is_none()).collect()
    }

    /// Each mechanism that the generator is meant to reach, and whether this run reached it.
    fn reached(&self) -> [(&'static str, bool); 9] {
        let snapshot = self.bench.snapshot();
        let any = |test: fn(&ClassSnapshot) -> bool| snapshot.classes().any(test);
        [
            ("XOFF", any(|class| class.pause.xoff_sent > 0)),
            ("credit updates", any(|class| class.pause.credit_updates_sent > 0)),
            ("credit starvation", any(|class| class.pause.starved_ns > 0)),
            ("credit overruns", snapshot.drops().get(DropReason::CreditOverrun) > 0),
            ("trims", any(|class| class.egress.trims > 0)),
            ("grants", any(|class| class.egress.grants_sent > 0)),
            ("cells sent", snapshot.ports.iter().any(|port| port.counters.cells_sent > 0)),
            ("cells received", self.has_had_cells),
            ("VoQs given up", snapshot.drops().get(DropReason::NoGrant) > 0),
        ]
    }
}

fn assert_balanced(&Lab { ref bench, sent, has_had_cells, .. }: &Lab) {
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
    // A partly reassembled packet counts as queued, but is not yet a frame of the pool.
    let live = bench.pool.heap.live() as u64;
    assert!(live == queued || has_had_cells && live < queued, "{live} buffers, {queued} queued");

    let total = |counter: fn(&PortCounters) -> u64| {
        snapshot.ports.iter().map(|port| counter(&port.counters)).sum::<u64>()
    };
    assert_eq!((total(|port| port.rx_frames), total(|port| port.tx_frames)), (bench.arrived, sent));
    let made = total(|port| port.generated_frames + port.flood_copies);
    assert_eq!(
        bench.arrived + made,
        sent + live + total(|port| port.consumed_frames) + snapshot.drops().total()
    );
}

#[test]
fn bytes_and_frames_are_accounted_for_at_every_step() {
    let (far_leaf, runs_that_reached) = (settings(&far_leaf()), RefCell::new(BTreeMap::new()));
    let inputs = (document(), prop::collection::vec(step(), 1..120));
    let outcome = TestRunner::new(seeded()).run(&inputs, |(first, steps)| {
        let (bench, far_leaf) = (Bench::new(settings(&first)), Bench::new(far_leaf.clone()));
        let mut lab = Lab { bench, far_leaf, sent: 0, has_had_cells: false };
        for step in steps {
            lab.take(step);
            assert_balanced(&lab);
        }

        // Left alone it empties, and sends XON to every peer.
        prop_assert_eq!(lab.drain().len(), 0);
        assert_balanced(&lab);
        prop_assert_eq!(lab.bench.switch.queued_frames(), 0);
        prop_assert_eq!(lab.bench.snapshot().buffer.chunks_used, 0);

        for (name, is_reached) in lab.reached() {
            *runs_that_reached.borrow_mut().entry(name).or_insert(0) += u32::from(is_reached);
        }
        Ok(())
    });
    outcome.unwrap();
    let runs = runs_that_reached.into_inner();
    assert!(runs.values().all(|&count| count >= 10), "too few runs reached one of {runs:?}");
}
