//! `/metrics`, as Prometheus's own tools see it.

use std::collections::BTreeMap;

use weir_pipeline::counters::DropReason;

use crate::rig::{API, Rig};
use crate::support::frames::{LOSSLESS, lldp_with_pfc, tagged, udp};
use crate::support::wait_until;
use crate::{CURL, PROMETHEUS};

crate::tests![
    promtool_accepts_them_and_the_manual_lists_them[CURL, PROMETHEUS],
    counters_never_fall_across_clear_and_apply[CURL],
    every_drop_series_starts_at_zero[CURL],
    findings_and_mismatches_come_and_go[CURL],
];

fn scrape() -> String {
    format!("curl --noproxy '*' -sf http://{API}/metrics")
}

/// The samples whose names start with `stem`.
fn samples(rig: &Rig, stem: &str) -> Vec<String> {
    rig.place.sh(&scrape()).lines().filter(|line| line.starts_with(stem)).map(Into::into).collect()
}

fn promtool_accepts_them_and_the_manual_lists_them() {
    let rig = Rig::new(&["", ""], r#"classes: {'a "b" \c}': {priority: 5}}"#);
    rig.send(1, &udp(1, 1, LOSSLESS, 100), 3);
    assert_eq!(rig.place.sh(&format!("{} | promtool check metrics 2>&1", scrape())), "");

    let (text, manual) = (rig.place.sh(&scrape()), include_str!("../../docs/counters.md"));
    assert!(text.contains(r#"class="a \"b\" \\c}""#));
    for name in text.lines().filter_map(|line| line.strip_prefix("# TYPE ")?.split(' ').next()) {
        assert!(manual.contains(&format!("`{name}`")), "{name} is not in docs/counters.md");
    }
}

fn counters_never_fall_across_clear_and_apply() {
    let rig = Rig::new(&["", "", "speed: 1M"], "");
    let mut last = BTreeMap::<String, f64>::new();
    for step in [
        "clear",
        "set classes.roce.weight=9 ports.p3.speed=1G",
        "set ports.p3=null 'static_macs.02:00:00:00:00:03=null'",
        "clear",
        "set ports.p3.speed=1G classes.roce.lossless=false",
    ] {
        for (from, to) in [(1, 2), (1, 1), (3, 2)] {
            rig.send(from, &udp(from, to, LOSSLESS, 100), 2);
        }
        for command in [scrape(), format!("$WEIR {step} > /dev/null; {}", scrape())] {
            let text = rig.place.sh(&command);
            let samples =
                text.lines().filter(|line| !line.starts_with('#') && line.contains("_total"));
            let now: BTreeMap<_, f64> = samples
                .map(|line| line.rsplit_once(' ').unwrap())
                .map(|(key, value)| (key.to_owned(), value.parse().unwrap()))
                .collect();
            for (key, before) in &last {
                assert!(now.get(key) >= Some(before), "{key} after {step}");
            }
            last = now;
        }
    }
    assert_eq!(last[r#"weir_port_dropped_frames_total{port="p1",reason="same_port"}"#], 10.0);
    assert_eq!(last["weir_config_changes_total"], 3.0);
}

fn every_drop_series_starts_at_zero() {
    let rig = Rig::new(&[""], "");
    let classes = [("default", 0), ("roce", 3), ("cnp", 6)];
    let places = classes.map(|(name, n)| ("class", format!(r#",class="{name}",priority="{n}""#)));
    for (scope, class) in places.into_iter().chain([("port", String::new())]) {
        let stem = format!(r#"weir_{scope}_dropped_frames_total{{port="p1"{class},reason="#);
        let zero = |reason: &DropReason| format!(r#"{stem}"{}"}} 0"#, reason.name());
        assert_eq!(samples(&rig, &stem), Vec::from_iter(DropReason::ALL.iter().map(zero)));
    }
}

fn findings_and_mismatches_come_and_go() {
    let rig = Rig::new(&["vlan: {access: 1}", ""], "");
    let values = |stem: &str| {
        let lines = samples(&rig, stem);
        Vec::from_iter(lines.iter().filter_map(|line| line.rsplit(' ').next())).join(" ")
    };
    let state = || {
        let of_port = |name| values(&format!(r#"weir_port_{name}{{port="p2""#));
        [values("weir_switch_findings"), of_port("neighbors"), of_port("dcbx_mismatches")]
    };
    assert_eq!(state(), ["0", "0", "0 0 0"]);

    // Two reasons make two findings of one kind.
    let frame = udp(1, 1, LOSSLESS, 100);
    rig.send(1, &frame, 1);
    rig.send(1, &tagged(&frame, 3, 7), 1);
    rig.send(2, &lldp_with_pfc(&[3, 4]), 1);
    wait_until("the neighbour is heard", || state() == ["3", "1", "1 0 0"]);
    assert_eq!(
        samples(&rig, "weir_port_findings"),
        [
            r#"weir_port_findings{port="p1",class="roce",priority="3",kind="lossless_drops"} 2"#,
            r#"weir_port_findings{port="p2",kind="neighbor_mismatch"} 1"#,
        ]
    );
    assert_eq!(values(r#"weir_port_dcbx_mismatches{port="p2",feature="pfc"}"#), "1");

    rig.place.sh("$WEIR clear");
    rig.send(2, &lldp_with_pfc(&[3]), 1);
    wait_until("the neighbour agrees", || state() == ["0", "1", "0 0 0"]);
    assert_eq!(values("weir_port_findings"), "");

    rig.place.sh("$WEIR set ports.p2=null 'static_macs.02:00:00:00:00:02=null'");
    rig.place.sh("$WEIR set ports.p1.enabled=false");
    assert_eq!(values("weir_port_enabled"), "0 0 1 1");
}
