//! Searches, with each tuned lab run again by `weir lab run`.

use serde_json::json;
use weir_pipeline::units::Bytes;
use weir_quantity::FromText;

use super::{DELAY, Desk, ECN, SMALL, assert_has, mean};

fn small_search() -> String {
    format!(
        "tune it.yaml --minimise {DELAY} --vary {ECN}.min=1KB..200KB --vary {ECN}.max=10KB..2MB"
    )
}

#[test]
fn the_untuned_incast_loses_nothing_fills_its_link_and_halves_its_delay() {
    let desk = Desk::with("");
    let lab = desk.expect(0, "show incast-untuned").0;
    let comment = lab.lines().filter_map(|line| line.strip_prefix("#   "));
    let command: String = comment.map(|line| line.trim_end_matches('\\')).collect();
    let (profile, _) = desk.expect(0, command.strip_prefix("weir lab ").unwrap());
    desk.write("tuned.yaml", &profile);
    for seed in [1, 100, 200] {
        let [before, after] = ["incast-untuned", "tuned.yaml"]
            .map(|lab| desk.json(0, &format!("run {lab} --seed {seed} --set expect=[]")));
        let total = |name: &str| after["totals"][name].as_f64().unwrap();
        assert!(total("flows") == 16.0 && total("drops") == 0.0 && total("missing_frames") == 0.0);
        assert!(total("utilisation") >= 0.95);
        assert!(total("delay_p99_ns") < before["totals"]["delay_p99_ns"].as_f64().unwrap() / 2.0);
    }
}

#[test]
fn before_and_after_are_from_seeds_that_the_search_did_not_use() {
    let desk = Desk::with(SMALL);
    let options = "--budget 20 --seed 10 --seeds 2 --check-seeds 1 --output tuned.yaml";
    let tuned = desk.json(0, &format!("{} {options}", small_search()));
    assert_eq!(
        [&tuned["search"]["seeds"], &tuned["check"]["seeds"]],
        [&json!([10, 11]), &json!([12])]
    );
    assert!(tuned["search"]["runs"].as_u64().unwrap() <= 20);
    // This value comes from the lab's profile, since the lab does not set it.
    assert_eq!(tuned["settings"][0]["before"], "150KB");
    for (side, lab) in [("before", "it.yaml"), ("after", "tuned.yaml")] {
        let results = desk.json(0, &format!("run {lab} --seed 12"));
        assert_eq!(
            results["totals"]["delay_p99_ns"].as_f64(),
            Some(mean(&tuned["check"][side], DELAY))
        );
    }
}

#[test]
fn the_profile_gives_another_lab_and_an_export_the_tuned_settings() {
    let desk = Desk::with(SMALL);
    let options =
        "--budget 20 --check-seeds 1 --vary host.dcqcn.g=1/256 --output-profile mine.yaml";
    let tuned = desk.json(0, &format!("{} {options}", small_search()));
    let seed = &tuned["check"]["seeds"][0];
    let results =
        desk.json(0, &format!("run it.yaml --set switch.profile=mine.yaml --seed {seed}"));
    assert_eq!(
        results["totals"]["delay_p99_ns"].as_f64(),
        Some(mean(&tuned["check"]["after"], DELAY))
    );
    let profile = desk.read("mine.yaml");
    assert!(profile.ends_with(tuned["switch_profile"].as_str().unwrap()), "{profile}");
    assert_has(&profile, &["# The results also need host.dcqcn.g"]);

    let mut export = std::process::Command::new(env!("CARGO_BIN_EXE_weir"));
    let commands =
        export.args(["export", "nvue", "mine.yaml"]).current_dir(&desk.0).output().unwrap();
    let least = Bytes::from_text(tuned["settings"][0]["after"].as_str().unwrap()).unwrap();
    let command = format!("traffic-class 3 min-threshold {}\n", least.0);
    assert_has(&String::from_utf8(commands.stdout).unwrap(), &[&command]);
}

#[test]
fn the_profile_has_what_the_only_switch_ran_with_and_names_the_rest() {
    let desk = Desk::with(SMALL);
    let own = "--set switches.s1.classes.roce.weight=77 --set switches.s1.ports.h1.lldp=off \
               --set switch.port_defaults.cable=20m";
    let tuned = desk.json(0, &format!("{} --budget 20 --check-seeds 1 {own}", small_search()));
    let profile = tuned["switch_profile"].as_str().unwrap();
    assert!(profile.contains("weight: 77") && !profile.contains("20m"), "{profile}");
    assert_eq!(tuned["not_in_profile"], serde_json::json!(["switches.s1.ports"]));
}

#[test]
fn a_search_that_can_give_no_profile_is_refused_before_it_runs() {
    let desk = Desk::with(SMALL);
    for (options, cause) in [
        ("link.speed=1G,10G --output-profile p.yaml", "no varied key is one that a profile has"),
        (&format!("{ECN}.min=1KB,2KB --output-profile it.yaml"), "the lab's own file"),
        (&format!("{ECN}.min=1KB,2KB --output-profile p.yaml -o p.yaml"), "two outputs"),
    ] {
        let search = format!("tune it.yaml --minimize {DELAY} --vary {options}");
        assert_has(&desk.expect(2, &search).1, &[cause]);
    }
}

#[test]
fn the_output_is_the_same_whatever_the_jobs() {
    let desk = Desk::with(SMALL);
    let search =
        |jobs| desk.expect(0, &format!("{} --budget 40 -j {jobs} -o tuned.yaml", small_search())).0;
    assert_eq!(search(1), search(5));
    assert_eq!(search(2), desk.read("tuned.yaml"));
}

#[test]
fn it_climbs_out_of_a_start_that_fails() {
    let desk = Desk::with(
        "topology: { star: { hosts: 3 } }
link: { speed: 100G, cable: 500m }
switch: { classes: { roce: { limit: { static: 20KB }, headroom: 2KB } } }
traffic: { incast: { from: h1..h2, to: h3, size: 500KB } }
duration: 1ms
expect: [totals.drops == 0]",
    );
    let headroom = "switch.classes.roce.headroom";
    let search = format!("tune it.yaml --vary {headroom}=1KB..1MB --maximise totals.goodput_bps");
    let check = &desk.json(0, &format!("{search} --output tuned.yaml"))["check"];
    assert!(check["before"]["runs_passed"] == 0 && check["after"]["runs_passed"] == 5, "{check}");
    desk.expect(1, "run it.yaml");
    desk.expect(0, "run tuned.yaml");
}

#[test]
fn settings_that_do_not_hold_up_give_no_profile() {
    let desk = Desk::with(SMALL);
    let marks = |seed| {
        let run = format!("run it.yaml --seed {seed} --set {ECN}.min=1KB");
        desk.json(0, &run)["totals"]["ecn_marks"].clone()
    };
    assert_ne!(marks(1), marks(2));
    let lucky = format!("{ECN}.min=1KB --seeds 1 --set expect=[totals.ecn_marks=={}]", marks(1));
    for (options, outcome, words) in [
        ("link.speed=1G,10G", "no_better", "no better"),
        (
            "link.speed=1G,10G --set expect=[totals.goodput_bps>20G]",
            "nothing_meets_expect",
            "nearest",
        ),
        (&lucky, "fails_expect", "held-out seeds, the best settings fail totals.ecn_marks"),
        ("link.speed=1G,10G --time-limit 0s", "nothing_meets_expect", "within the time limit"),
    ] {
        let search =
            format!("tune it.yaml --minimize {DELAY} --output tuned.yaml --vary {options}");
        let tuned = desk.json(1, &search);
        assert!(tuned["outcome"] == outcome && tuned["profile"].is_null(), "{tuned}");
        assert_has(&desk.expect(1, &search).1, &[words, "tuned.yaml was not written"]);
        assert!(!desk.has("tuned.yaml"));
    }
}

#[test]
fn a_profile_finds_the_files_that_lay_beside_its_lab() {
    let desk = Desk::with("");
    desk.write("labs/switch.yaml", "{ profile: roce, classes: { roce: { ecn: off } } }");
    desk.write("labs/sizes.txt", "0 0\n10000 100");
    desk.write(
        "labs/it.yaml",
        "topology: { star: { hosts: 3 } }
switch: { profile: switch.yaml }
traffic: { mix: { load: 50%, sizes: sizes.txt } }
duration: 200us
events:",
    );
    let search = "tune labs/it.yaml --vary link.speed=10G,400G --maximize totals.delivered_bytes";
    desk.expect(0, &format!("{search} --output tuned.yaml"));
    assert_eq!(desk.json(0, "run tuned.yaml")["links"][0]["speed_bps"], 400_000_000_000_u64);
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_best_so_far() {
    let desk = Desk::with("");
    let tuned = desk.interrupt(&format!(
        "tune incast-untuned --minimize {DELAY} --budget 100000 \
         --vary {ECN}.min=1KB..1MB:100 --vary {ECN}.probability=1%..100%:100"
    ));
    assert!(tuned["outcome"] == "interrupted" && tuned["check"].is_null(), "{tuned}");
    desk.write("tuned.yaml", tuned["profile"].as_str().unwrap());
    desk.expect(0, "run tuned.yaml");
}
