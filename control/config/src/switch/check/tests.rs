use proptest::prelude::*;

use super::*;
use crate::switch::PROFILES;

const TWO_PORTS: &str = "ports: {p1: {}, p2: {}}";

/// Checks two ports under settings that `;` separates.
fn try_check(settings: &str) -> Result<Report, Error> {
    let settings =
        settings.split(';').filter(|setting| !setting.trim().is_empty()).map(Node::from_assignment);
    report(
        [Node::from_text("sw.yaml", TWO_PORTS)]
            .into_iter()
            .chain(settings)
            .collect::<Result<_, _>>()?,
        |_| None,
    )
}

fn check(settings: &str) -> Report {
    try_check(settings).unwrap_or_else(|error| panic!("{settings}: {error}"))
}

/// `provoking` gives the warning with these words, its fix ends it, and `near` does not give it.
#[track_caller]
fn warns(id: &str, provoking: &str, words: &str, near: &str) {
    let find = |settings: &str| {
        let mut warnings = check(settings).warnings;
        warnings.retain(|warning| warning.concern.id() == id);
        warnings
    };
    let found = find(provoking);
    assert!(found.iter().any(|warning| warning.to_string().contains(words)), "{found:#?}");
    let fixes: Vec<_> = found.into_iter().flat_map(|warning| warning.set).collect();
    assert_eq!(find(&format!("{provoking};{}", fixes.join(";"))), [], "after {fixes:?}");
    assert_eq!(find(near), [], "{near}");
}

#[test]
fn the_default_switch_and_these_profiles_are_quiet() {
    assert_eq!(check("").warnings, []);
    for name in ["roce", "dcqcn-paper", "pfc-only", "lossy", "long-haul", "none"] {
        assert_eq!(check(&format!("profile={name}")).warnings, [], "{name}");
    }
}

#[test]
fn headroom_is_short_by_a_single_cell() {
    warns(
        "headroom-short",
        "classes.roce.headroom=8395264",
        "p1, p2, class roce",
        "classes.roce.headroom=8395520",
    );
    warns(
        "headroom-short",
        "ports.p2.classes.roce.headroom=1MB",
        "] p2, class roce: headroom is 1MB",
        "classes.cnp.headroom=1KB",
    );
}

#[test]
fn a_headroom_pool_is_less_than_its_users_need() {
    warns(
        "headroom-pool-short",
        "buffer.headroom_pool=10MB",
        "16.8MB",
        "buffer.headroom_pool=16.8MB",
    );
}

#[test]
fn an_unpaced_port_has_no_speed_to_size_headroom_by() {
    let unpaced = "ports.p1.speed=unlimited";
    warns("unpaced-lossless", unpaced, "sized for 1G", &format!("{unpaced};profile=lossy"));
}

#[test]
fn a_port_ignores_pauses() {
    warns("pfc-ignored", "ports.p1.obey_pfc=none", "p1:", "ports.p1.obey_pfc=none;profile=lossy");
}

#[test]
fn a_class_is_lossy_on_one_port() {
    warns(
        "partly-lossless",
        "ports.p2.classes.roce.lossless=false",
        "p2, class roce",
        "classes.roce.lossless=false",
    );
}

#[test]
fn one_port_has_a_smaller_mtu() {
    warns(
        "mtu-mismatch",
        "ports.p1.mtu=1500;ports.p2.mtu=3000",
        "p1: the MTU is 1500",
        "ports.p2.mtu=3000",
    );
}

#[test]
fn a_real_time_thread_never_sleeps() {
    let priority = "dataplane.realtime_priority=10";
    warns("realtime-spins", &format!("{priority};dataplane.busy_poll=on"), "50ms", priority);
}

#[test]
fn a_stall_outlasts_a_pause() {
    warns("pause-expires", "port_defaults.speed=10G", "port_defaults.reaction=2.5ms", "");
    warns("pause-expires", "ports.p1.speed=10G", "2.52ms left", "ports.p1.speed=1.25G");
    warns(
        "pause-expires",
        "ports.p1.pause_quanta=50000",
        "pause_quanta=65535",
        "ports.p1.pause_quanta=53000",
    );
}

#[test]
fn nothing_stalls_on_a_labs_clock() {
    let document = Node::from_text("", "ports: {p1: {speed: 10G, reaction: 5ms}}").unwrap();
    let config = SwitchConfig::new(document).unwrap();
    let concerns = |clock| {
        let warnings =
            warnings(&config, Platform::ASSUMED, clock, &[Interface::assumed(Mac::default())])
                .unwrap();
        warnings.iter().map(|warning| warning.concern).collect::<Vec<_>>()
    };
    assert_eq!(
        (concerns(Clock::Real), concerns(Clock::Lab)),
        (vec![Concern::FrameMemoryShort, Concern::PauseExpires], vec![])
    );
}

#[test]
fn draining_headroom_outlasts_a_watchdog() {
    warns("watchdog-trips", "watchdog.detect=20ms", "paused for 22.1ms", "watchdog.detect=25ms");
    warns(
        "watchdog-trips",
        "classes.roce.watchdog.detect=40ms;ports.p3={}",
        "2 senders share",
        "watchdog={detect: 1ms, action: alert}",
    );
    let [warning] = &check("ports.p2.speed=10M").warnings[..] else {
        panic!("expected one warning")
    };
    assert!(warning.to_string().starts_with("[watchdog-trips] p1, class roce"), "{warning}");
}

#[test]
fn pfc_fires_before_ecn() {
    warns(
        "pfc-before-ecn",
        "classes.roce.limit.static=100KB",
        "paused at 104.2KB",
        "classes.roce.limit.static=160KB",
    );
}

#[test]
fn a_lossy_class_drops_before_it_marks() {
    warns(
        "ecn-unreachable",
        "profile=lossy;classes.roce.egress_limit.static=40KB",
        "drop frames at 40.2KB",
        "profile=lossy;classes.roce.egress_limit.static=60KB",
    );
}

#[test]
fn a_limit_cannot_be_reached() {
    let huge = "classes.default.limit.static=20MB";
    warns(
        "limit-unreachable",
        huge,
        "limit of 20MB",
        &format!("{huge};classes.default.egress_limit.alpha=1"),
    );
    warns(
        "limit-unreachable",
        "classes.default.egress_limit.static=7MB",
        "at 6MB in all",
        "classes.default.egress_limit.static=5MB",
    );
    warns("limit-unreachable", "classes.roce.egress_limit.static=1MB", "does nothing", "");
}

#[test]
fn static_limits_promise_more_than_the_pool() {
    warns(
        "pool-fills-first",
        "classes.roce.limit.static=7MB",
        "add up to 14MB",
        "classes.roce.limit.static=6MB",
    );
    let both = "classes.roce.limit.static=4MB;classes.cnp.limit.static=4MB";
    warns(
        "pool-fills-first",
        both,
        "add up to 16MB",
        &format!("{both};classes.cnp.egress_limit.static=1MB"),
    );
}

#[test]
fn chunks_run_out_before_cells() {
    warns("memory-short", "buffer.memory=120MB", "46875 cells", "buffer.memory=200MB");
}

#[test]
fn two_classes_claim_one_marking() {
    let bulk = |matches: &str| format!("classes.bulk={{priority: 4, match: {{{matches}}}}}");
    warns(
        "classes-overlap",
        &bulk("dscp: 24-31"),
        "bulk.match.dscp=[24-25, 27-31]",
        &bulk("dscp: 27-31"),
    );
    warns("classes-overlap", &bulk("pcp: 3"), "PCP 3", &bulk("pcp: 4"));
    let roce = bulk("roce: true");
    warns(
        "classes-overlap",
        &format!("{roce};classes.roce.match.roce=true"),
        "`roce: true`",
        &roce,
    );
}

#[test]
fn a_port_does_not_trust_the_marking_that_a_class_matches() {
    let by_pcp = "classes.roce.match.dscp=[]";
    warns("class-unreachable", by_pcp, "trusts `dscp`", "port_defaults.trust=pcp");
}

#[test]
fn a_strict_class_carries_data() {
    warns(
        "strict-starves",
        "classes.roce.strict=true",
        "sent for `default`",
        "classes.cnp.match.dscp=48-63",
    );
    warns(
        "strict-starves",
        "classes.cnp.match.dscp=[10, 48]",
        "class cnp",
        "profile=none;classes.default.strict=true",
    );
}

#[test]
fn ports_that_are_alike_are_shown_once() {
    let ports: String = (1..=32).map(|number| format!("ports.p{number}.speed=10M;")).collect();
    let report = check(&format!("{ports}ports.p9.cable=1km;classes.roce.headroom=1KB"));
    let groups: Vec<_> =
        report.switches[0].ports.iter().map(|group| list_names(&group.names)).collect();
    assert_eq!(groups, ["p1..p8, p10..p32", "p9"]);
    assert_eq!(
        report.warnings.iter().filter(|warning| warning.concern == Concern::HeadroomShort).count(),
        2
    );
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(200))]
    #[test]
    fn extreme_settings_give_ordered_points_or_a_message(
        profile in 0..PROFILES.len(),
        sizes in prop::array::uniform8(prop::sample::select(&["0", "1", "300", "1MB", "100GB"][..])),
        speed in prop::sample::select(&["1Kbps", "1G", "100T", "unlimited"][..]),
        reaction in prop::sample::select(&["0", "1ms", "10s"][..]),
    ) {
        let keys = [
            "buffer.shared", "buffer.headroom_pool", "ports.p1.burst", "classes.default.limit.static",
            "classes.default.reserved", "classes.default.headroom", "classes.default.resume_offset",
            "classes.default.resume_floor",
        ];
        let sizes: String = keys.iter().zip(sizes).map(|(key, size)| format!("{key}={size};")).collect();
        let settings = format!(
            "{sizes}profile={};ports.p1.speed={speed};ports.p1.reaction={reaction};\
             classes.default.lossless=true;buffer.memory=1000TB",
            PROFILES[profile].0
        );
        let switches = try_check(&settings).map_or(Vec::new(), |report| report.switches);
        for class in switches.iter().flat_map(|switch| &switch.ports).flat_map(|group| &group.each.classes) {
            for points in [&class.one_congested, &class.all_congested] {
                prop_assert!(points.xon_bytes <= points.xoff_bytes && points.xoff_bytes <= Some(points.drop_bytes));
            }
        }
    }
}
