//! LAGs, static and with LACP.

use std::collections::{BTreeMap, BTreeSet};

use weir_config::findings;
use weir_pipeline::lag::MemberState::{self, *};

use crate::bench::{Bench, LOSSLESS, LOSSY, Sent, pfc, routed, settings, udp};

const PORTS: &str = "ports: {p1: {}, p2: {}, p3: {}, p4: {}}\n";
const FLOWS: u16 = 300;

fn bench(lag: &str) -> Bench {
    Bench::new(settings(&format!("{PORTS}lags: {{po1: {{members: [p2, p3, p4], {lag}}}}}")))
}

/// The port by which each flow from host 1 to host 2 leaves.
fn ways(bench: &mut Bench, to: u8) -> BTreeMap<u16, u8> {
    for flow in 0..FLOWS {
        bench.give(1, &routed(1, to, [10, 0, 9, 2], flow, LOSSY, 100));
    }
    let flow = |sent: &Sent| (u16::from_be_bytes([sent.frame[34], sent.frame[35]]), sent.port);
    let sent = bench.run(1000);
    let data: Vec<_> = sent.iter().filter(|sent| sent.frame.len() == 100).map(flow).collect();
    assert_eq!(data.len(), usize::from(FLOWS), "each frame leaves once");
    data.into_iter().collect()
}

fn states(bench: &Bench) -> Vec<MemberState> {
    bench.snapshot().ports.iter().flat_map(|port| &port.member).map(|it| it.state).collect()
}

fn kinds(bench: &Bench) -> Vec<&'static str> {
    let found = findings::find(bench.switch.settings(), &bench.snapshot());
    found.iter().map(|finding| finding.kind).collect()
}

#[test]
fn flows_spread_over_the_members_and_only_those_of_a_dead_one_move() {
    let mut bench = bench("");
    let flooded = ways(&mut bench, 2);
    bench.give(4, &udp(2, 1, LOSSY, 64));
    let before = ways(&mut bench, 2);
    assert_eq!(before, flooded, "a flow keeps its member when its destination is learned");
    for member in 2..=4 {
        // Four standard deviations of a binomial with n = 300 and p = 1/3.
        let flows = before.values().filter(|&&port| port == member).count();
        assert!((67..=133).contains(&flows), "{flows}");
    }
    bench.set_link(2, false);
    let after = ways(&mut bench, 2);
    assert!(before.iter().all(|(flow, &port)| (after[flow] == port) == (port != 2)));
    assert_eq!(bench.snapshot().ports[0].counters.flood_copies, 0);
    assert_eq!(bench.switch.macs(usize::MAX, bench.now).0.len(), 2, "the LAG keeps its hosts");
    assert!(kinds(&bench).contains(&"lag_member_unused"));
    bench.set_link(2, true);
    assert_eq!(ways(&mut bench, 2), before);
}

#[test]
fn a_lag_is_one_port_to_learning_and_flooding() {
    let mut bench = bench("");
    for member in [2, 3, 4, 2] {
        bench.give(member, &udp(2, 255, LOSSY, 64));
    }
    assert_eq!(Vec::from_iter(bench.run(100).iter().map(|sent| sent.port)), [1; 4]);
    assert!(bench.snapshot().ports.iter().all(|port| port.counters.mac_moves == 0));
    bench.give(3, &udp(5, 2, LOSSY, 64));
    assert_eq!(bench.drops(), [("same_port", 1)]);
}

#[test]
fn a_pause_stops_one_member_and_its_failure_loses_only_its_queue() {
    let mut bench = bench("");
    bench.give(4, &udp(2, 1, LOSSY, 64));
    let ways = ways(&mut bench, 2);
    bench.give(3, &pfc(1 << 3, u16::MAX));
    for flow in 0..FLOWS {
        bench.give(1, &routed(1, 2, [10, 0, 9, 2], flow, LOSSLESS, 100));
    }
    let stuck = ways.values().filter(|&&port| port == 3).count();
    assert_eq!(bench.run(1000).len(), usize::from(FLOWS) - stuck);
    bench.set_link(3, false);
    assert_eq!(bench.drops(), [("link_down", stuck as u64)]);
    assert_eq!(bench.switch.queued_frames(), 0);
}

#[test]
fn a_routed_lag_is_one_next_hop_and_is_down_below_min_links() {
    let lag = "lags: {po1: {members: [p2, p3], addresses: 10.1.0.0/31, min_links: 2}}";
    let mut bench = Bench::new(settings(&format!(
        "ports: {{p1: {{addresses: 10.0.0.200/24}}, p2: {{}}, p3: {{}}, p4: {{addresses: 10.2.0.0/31}}}}\n\
         {lag}\nroutes: {{default: [10.1.0.1, 10.2.0.1]}}\n\
         static_neighbors: {{10.1.0.1: '02:00:00:00:00:07', 10.2.0.1: '02:00:00:00:00:08'}}"
    )));
    let used = |bench: &mut Bench| BTreeSet::from_iter(ways(bench, 200).into_values());
    assert_eq!(used(&mut bench), [2, 3, 4].into());
    bench.set_link(2, false);
    assert_eq!((used(&mut bench), states(&bench)), ([4].into(), vec![LinkDown, TooFewLinks]));
}

#[test]
fn a_change_of_members_keeps_the_learned_addresses() {
    let mut bench = bench("");
    bench.give(2, &udp(2, 1, LOSSY, 64));
    bench.run(100);
    bench.change(&format!("{PORTS}lags: {{po1: {{members: [p3, p4]}}}}"), &[1, 2, 3, 4]);
    assert_eq!(BTreeSet::from_iter(ways(&mut bench, 2).into_values()), [3, 4].into());
}

/// Two switches whose ports 2 to 4 are cabled to each other.
struct Pair {
    ends: [Bench; 2],
    /// The port whose cable loses everything.
    cut: Option<u8>,
    /// When each LACPDU left the first switch's port 2, in milliseconds.
    pdus: Vec<u64>,
    millis: u64,
}

impl Pair {
    fn new(near: &str, far: &str) -> Self {
        let far = format!("{PORTS}router_mac: '02:00:00:00:00:09'\nlags: {{{far}}}");
        Self { ends: [bench(near), Bench::new(settings(&far))], cut: None, pdus: vec![], millis: 0 }
    }

    fn run(&mut self, millis: u64) {
        for _ in 0..millis / 10 {
            for end in 0..2 {
                for sent in self.ends[end].run(10_000) {
                    self.pdus.extend(((end, sent.port) == (0, 2)).then_some(self.millis));
                    if sent.port > 1 && self.cut != Some(sent.port) {
                        self.ends[1 - end].give(sent.port, &sent.frame);
                    }
                }
            }
            self.millis += 10;
        }
    }
}

const FAR: &str = "po9: {members: [p2, p3, p4], lacp: true}";

#[test]
fn lacp_forms_times_out_after_three_periods_and_forms_again() {
    let mut pair = Pair::new("lacp: true", FAR);
    assert_eq!(states(&pair.ends[0]), [NoPartner; 3]);
    pair.run(1500);
    assert_eq!(pair.ends.each_ref().map(states), [[Active; 3]; 2]);
    pair.cut = Some(3);
    pair.run(1900);
    assert_eq!(states(&pair.ends[0]), [Active; 3]);
    pair.run(1200);
    assert_eq!(states(&pair.ends[0]), [Active, NoPartner, Active]);
    assert!(ways(&mut pair.ends[0], 2).values().all(|&port| port != 3));
    pair.run(9000);
    pair.cut = None;
    pair.run(2500);
    assert_eq!(pair.ends.each_ref().map(states), [[Active; 3]; 2]);
    assert!(pair.pdus.windows(4).all(|four| four[3] - four[0] >= 1000), "{:?}", pair.pdus);
    assert!(pair.pdus.windows(2).all(|two| two[1] - two[0] <= 1010), "{:?}", pair.pdus);
}

#[test]
fn a_partner_that_asks_for_the_slow_rate_hears_every_30_seconds() {
    let mut pair =
        Pair::new("lacp: true", "po9: {members: [p2, p3, p4], lacp: true, lacp_rate: slow}");
    pair.run(5000);
    pair.pdus.clear();
    pair.run(90_000);
    assert_eq!((pair.pdus.len(), states(&pair.ends[1])), (3, vec![Active; 3]));
}

#[test]
fn a_member_that_is_cabled_to_another_lag_is_not_used() {
    let far = "a: {members: [p2], lacp: true}, b: {members: [p3, p4], lacp: true}";
    let mut pair = Pair::new("lacp: true, min_links: 2", far);
    pair.run(4000);
    assert_eq!(states(&pair.ends[0]), [OtherPartner, Active, Active]);
    assert_eq!(states(&pair.ends[1]), [Waiting, Active, Active]);
    pair.ends[0].give(2, &udp(2, 255, LOSSY, 64));
    assert_eq!(pair.ends[0].drops(), [("lag_inactive", 1)]);
    pair.ends[0].set_link(4, false);
    pair.run(1500);
    assert_eq!(states(&pair.ends[1])[..2], [Waiting; 2], "the peer stops too, below `min_links`");
}

#[test]
fn lacp_at_one_end_only_is_a_finding_at_both() {
    let mut pair = Pair::new("lacp: true", "po9: {members: [p2, p3, p4]}");
    pair.run(4000);
    assert_eq!(pair.ends.each_ref().map(kinds), [["lag_member_unused"; 3], ["lacp_ignored"; 3]]);
}

#[test]
fn a_lag_that_is_cabled_to_itself_carries_nothing() {
    let mut bench = bench("lacp: true");
    for _ in 0..300 {
        for sent in bench.run(10_000).iter().filter(|sent| sent.port < 4) {
            bench.give(5 - sent.port, &sent.frame);
        }
    }
    assert_eq!(states(&bench), [Looped, Looped, NoPartner]);
}
