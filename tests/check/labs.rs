//! Labs' warnings and derived values, held against what the same labs do when they run.

use serde_json::Value;

use super::Desk;

/// One sender overruns a slow link behind two switches.
const CHAIN: &str = "topology:
  switches: [s1, s2]
  hosts: [h1, h2]
  links: [[h1, s1], [s1, s2], { between: [s2, h2], speed: 10G }]
link: { cable: 2km }
traffic: { write: { from: h1, to: h2 } }
duration: 2ms";

fn warnings(desk: &Desk, settings: &[&str], id: &str) -> Vec<Value> {
    let report = desk.check(settings);
    report["warnings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|warning| warning["id"] == id)
        .cloned()
        .collect()
}

fn total(desk: &Desk, settings: &[&str], name: &str) -> u64 {
    desk.json(&["lab", "run"], settings)["totals"][name].as_u64().unwrap()
}

/// Requires the warning at `place`, and that its fix clears it. Returns `settings` plus the fix.
#[track_caller]
fn fixed(desk: &Desk, settings: &[&str], id: &str, place: &str) -> Vec<String> {
    let found = warnings(desk, settings, id);
    assert!(
        found.iter().any(|warning| warning["places"].as_array().unwrap().contains(&place.into())),
        "{found:#?}"
    );
    let fixes = found
        .iter()
        .flat_map(|warning| warning["set"].as_array().unwrap())
        .map(|fix| fix.as_str().unwrap());
    let settings: Vec<_> = settings.iter().copied().chain(fixes).collect();
    assert_eq!(warnings(desk, &settings, id), [] as [Value; 0], "{settings:?}");
    settings.into_iter().map(String::from).collect()
}

fn borrowed(settings: &[String]) -> Vec<&str> {
    settings.iter().map(String::as_str).collect()
}

#[test]
fn sound_labs_are_quiet() {
    let incast = "topology: { star: { hosts: 5 } }
link: { speed: 100G, cable: 5m }
switch: { profile: roce }
host: { congestion_control: none }
fabric: roce
traffic: { incast: { from: [h1, h2, h3, h4], to: h5, size: 10MB } }
duration: 10ms
expect: [totals.drops == 0, totals.pause_frames > 0]";
    for lab in [incast, CHAIN] {
        Desk::with(lab).expect(0, &["check", "it.yaml", "--strict"]);
    }
    let alike = [
        "switch.classes.roce.priority=4",
        "switch.watchdog.detect=1ms",
        "switch.port_defaults.cable=3km",
    ];
    assert_eq!(Desk::with(CHAIN).check(&alike)["warnings"], serde_json::json!([]));
}

#[test]
fn what_is_warned_of_drops_frames_and_its_fix_keeps_them() {
    let desk = Desk::with(CHAIN);
    for (setting, id, place) in [
        ("switch.classes.roce.headroom=40KB", "headroom-short", "s2:s1"),
        ("switch.buffer.headroom_pool=40KB", "headroom-pool-short", "s2"),
        ("switches.s2.ports.s1.cable=5m", "cable-understated", "s2:s1"),
        ("switches.s1.classes.roce.lossless=false", "neighbor-lossless", "s1:s2"),
        ("switches.s2.classes.roce.lossless=false", "neighbor-lossless", "s2:s1"),
        ("switches.s1.ports.h1.classes.roce.lossless=false", "partly-lossless", "s1:h1"),
        ("switches.s1.ports.s2.obey_pfc=none", "pfc-ignored", "s1:s2"),
        ("host.obey_pfc=false", "pfc-ignored", "h1"),
        ("switch.watchdog.detect=150us", "watchdog-trips", "s1:s2"),
    ] {
        assert!(total(&desk, &[setting], "drops") > 0, "{setting}");
        let settings = fixed(&desk, &[setting], id, place);
        assert_eq!(total(&desk, &borrowed(&settings), "drops"), 0, "{settings:?}");
    }
}

#[test]
fn neighbours_that_sort_differently_drop_frames() {
    let desk = Desk::with(CHAIN);
    for setting in [
        "switches.s2.classes.roce.priority=4",
        "switches.s2.classes.roce.match.dscp=[24]",
        "switches.s2.ports.s1.trust=pcp",
    ] {
        let found = warnings(&desk, &[setting], "neighbor-priorities");
        let is_named = |warning: &Value| {
            warning["places"][0] == "s2:s1"
                && warning["problem"].as_str().unwrap().contains("DSCP 26 in priority 3")
        };
        assert!(found.iter().any(is_named), "{found:#?}");
        assert!(total(&desk, &[setting], "drops") > 0, "{setting}");
    }
    let tagged = ["switches.s2.ports.s1.trust=pcp", "switches.s1.ports.s2.trust=pcp"];
    assert_eq!(warnings(&desk, &tagged, "neighbor-priorities"), [] as [Value; 0]);
    assert_eq!(total(&desk, &tagged, "drops"), 0);
}

#[test]
fn marking_that_comes_too_late_marks_nothing_until_it_is_fixed() {
    let desk = Desk::with(CHAIN);
    for (settings, id) in [
        (["link.cable=5m", "switch.classes.roce.limit.static=100KB"], "pfc-before-ecn"),
        (
            ["switch.profile=lossy", "switch.classes.roce.egress_limit.static=40KB"],
            "ecn-unreachable",
        ),
    ] {
        assert_eq!(total(&desk, &settings, "ecn_marks"), 0, "{id}");
        assert!(
            total(&desk, &borrowed(&fixed(&desk, &settings, id, "s2:h2")), "ecn_marks") > 0,
            "{id}"
        );
    }
}

#[test]
fn a_strict_class_starves_another_until_it_is_fixed() {
    let desk = Desk::with(
        "topology: { star: { hosts: 3 } }
traffic: { roce: { from: h1, to: h3 }, udp: { from: h2, to: h3, op: udp } }
duration: 1ms",
    );
    let goodput = |settings: &[&str]| {
        desk.json(&["lab", "run"], settings)["flows"][1]["goodput_bps"].as_f64().unwrap()
    };
    let strict = ["switch.classes.roce.strict=true"];
    assert!(goodput(&strict) < 1e9);
    assert!(goodput(&borrowed(&fixed(&desk, &strict, "strict-starves", "s1:h3"))) > 40e9);
}

#[test]
fn the_derived_xoff_points_are_where_the_buffer_settles() {
    let desk = Desk::with(
        "topology: { star: { hosts: 4 } }
host: { receive_rate: 10G }
traffic: { pairs: { from: [h1, h2, h3, h4], to: [h2, h3, h4, h1] } }
duration: 1ms",
    );
    let derived = &desk.check(&[])["switches"][0]["ports"][0]["classes"][1];
    for (points, settings) in
        [("all_congested", &[][..]), ("one_congested", &["traffic.pairs={from: h1, to: h2}"])]
    {
        let class = &desk.json(&["lab", "run"], settings)["switches"][0]["ports"][0]["classes"][1];
        let held =
            ["reserved_peak_bytes", "shared_peak_bytes"].map(|key| class[key].as_f64().unwrap());
        let xoff = derived[points]["xoff_bytes"].as_f64().unwrap();
        assert!((held[0] + held[1] - xoff).abs() < 0.005 * xoff, "{points}: {held:?} and {xoff}");
    }
}

#[test]
fn a_warning_that_an_event_brings_has_its_time() {
    let event = "events=[{at: 1ms, set: {switch.classes.roce.headroom: 1KB}}]";
    let found = warnings(&Desk::with(CHAIN), &[event], "headroom-short");
    assert!(
        found[0]["problem"].as_str().unwrap().starts_with("from 1ms, headroom is 1KB"),
        "{found:#?}"
    );
}

#[test]
fn a_fat_tree_is_one_group_with_one_fix() {
    let desk = Desk::with(
        "topology: { fat_tree: { k: 8 } }\nswitch: { classes: { roce: { headroom: 1KB } } }",
    );
    let (text, _) = desk.expect(0, &["check", "it.yaml"]);
    assert!(text.lines().count() < 50 && text.contains("edge1..edge32, agg1..agg32"), "{text}");
    assert!(
        text.contains("--set switch.classes.roce.headroom=auto\n\nValid, with 1 warning."),
        "{text}"
    );
}

#[test]
fn commands_and_outside_interfaces_need_nothing_of_the_machine() {
    let desk = Desk::with(
        "topology: { switches: [s1], hosts: [h1], links: [[h1, s1], [s1, { interface: absent0 }]] }
traffic: { job: { on: h1, run: touch ran } }
expect: [totals.drops == 0]",
    );
    let report = desk.check(&[]);
    assert!(report["notes"][0].as_str().unwrap().contains("`absent0`"), "{report}");
    assert!(report["switches"][0]["real_time"] == true && !desk.0.path().join("ran").exists());
    assert_eq!(
        report["commands"],
        serde_json::json!([{"name": "job", "host": "h1", "run": "touch ran"}])
    );
}

#[test]
fn fabrics_that_cannot_work_are_named() {
    let desk = Desk::with("topology: {leaf_spine: {leaves: 2, spines: 1, hosts_per_leaf: 1}}");
    for (settings, id) in [
        (&["switches.leaf1.profile=scheduled"][..], "partly-scheduled"),
        (&["switches.leaf1.classes.roce.credit=auto"], "neighbor-lossless"),
        (&["fabric=spray", "switch.trimming.dscp=48"], "strict-starves"),
    ] {
        assert!(!warnings(&desk, settings, id).is_empty(), "{id}");
    }
    for fabric in ["fabric=credit", "fabric=spray", "fabric=scheduled"] {
        assert_eq!(desk.check(&[fabric])["warnings"], Value::Array(Vec::new()), "{fabric}");
    }
}
