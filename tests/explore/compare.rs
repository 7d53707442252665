use crate::{Desk, SMALL, assert_has, mean};

#[test]
fn ecmp_uses_the_share_of_spines_that_chance_predicts() {
    let compared = Desk::with("").json(0, "compare ecmp-collisions --fabric roce --seeds 200");
    let found = mean(&compared["points"][0], "mean(flows.pairs.utilisation)");
    assert!((found / (1.0 - 0.875_f64.powi(8)) - 1.0).abs() < 0.05, "{found}");
}

#[test]
fn each_column_is_the_run_of_that_fabric_and_the_labs_own_keeps_its_settings() {
    let desk = Desk::with(&format!("{SMALL}\nswitch: {{ profile: dcqcn-paper }}"));
    let totals = ["cnps", "credit_updates", "ecn_marks", "delay_p99_ns"];
    let metrics = totals.map(|total| format!("--metric totals.{total}")).join(" ");
    let compared = desk.json(0, &format!("compare it.yaml --seeds 1 {metrics}"));
    let plain = SMALL.replace("host: { congestion_control: dcqcn }", "");
    for (place, fabric) in ["roce", "credit", "spray", "scheduled"].into_iter().enumerate() {
        if place > 0 {
            desk.write("it.yaml", &format!("{plain}\nfabric: {fabric}"));
        }
        let (point, run) =
            (&compared["points"][place], desk.json(0, "run it.yaml --set expect=[]"));
        assert_eq!(point["settings"]["fabric"], fabric);
        for total in totals {
            assert_eq!(
                run["totals"][total].as_f64(),
                Some(mean(point, &format!("totals.{total}"))),
                "{fabric}"
            );
        }
    }
}

#[test]
fn profiles_are_compared_in_a_table_and_a_report_whose_names_stay_text() {
    let desk = Desk::with(SMALL);
    desk.write("<b>.yaml", "profile: lossy\nbuffer: { shared: 50KB }");
    let (table, _) =
        desk.expect(0, "compare it.yaml --profile roce,<b>.yaml --report it.html --csv it.csv");
    assert_has(
        &table,
        &["seeds 1 to 3", "max(flows.incast.completion_ns)", "3 of 3", "FAILED on 3 of 3"],
    );
    let report = desk.read("it.html");
    assert_has(&report, &["class=\"bar\"", "&lt;b&gt;.yaml"]);
    assert!(!report.contains("<b>.yaml") && desk.read("it.csv").lines().count() == 3);
}

#[test]
fn a_misspelt_fabric_or_profile_is_refused_before_any_run() {
    let desk = Desk::with(SMALL);
    assert_has(&desk.expect(2, "compare it.yaml --fabric roce,sprey").1, &["spray"]);
    assert_has(&desk.expect(2, "compare it.yaml --profile sonik").1, &["sonic"]);
}

#[test]
fn a_column_that_would_not_be_what_its_heading_says_is_refused() {
    let desk = Desk::with(&format!("{SMALL}\nswitch: {{ profile: roce }}"));
    for fabric in ["credit", "spray", "scheduled"] {
        let refusal =
            desk.expect(2, &format!("compare it.yaml --fabric {fabric} --profile roce")).1;
        assert_has(&refusal, &["takes the place", &format!("`profile: {fabric}`")]);
    }
    desk.write("mine.yaml", "profile: credit");
    desk.expect(0, "compare it.yaml --fabric credit --profile mine.yaml --seeds 1 --set expect=[]");
    desk.write("both.yaml", &format!("{}\nfabric: credit", desk.read("it.yaml")));
    assert_has(&desk.expect(0, "run both.yaml --set expect=[]").1, &["note: the profile `roce`"]);

    assert_has(&desk.expect(2, "compare it.yaml --set fabric=spray").1, &["`fabric` is varied"]);
    assert_has(&desk.expect(2, "compare it.yaml --csv a --report ./a").1, &["two outputs"]);
}

#[test]
fn set_reaches_every_column_and_a_fabric_that_is_set_is_the_one_that_runs() {
    let desk = Desk::with(&format!("{SMALL}\nswitch: {{ profile: dcqcn-paper }}"));
    let options = "--seeds 1 --metric totals.credit_updates --metric totals.cnps --set expect=[]";
    let set = "--set host.congestion_control=none";
    let compared = desk.json(0, &format!("compare it.yaml --fabric roce,credit {options} {set}"));
    let column = |place: usize, name| mean(&compared["points"][place], name);
    let run = desk.json(0, &format!("run it.yaml --set expect=[] {set} --set fabric=credit"));
    assert!(column(0, "totals.credit_updates") == 0.0 && column(1, "totals.credit_updates") > 0.0);
    assert_eq!(run["totals"]["credit_updates"].as_f64(), Some(column(1, "totals.credit_updates")));

    let metric = "--fabric spray --seeds 1 --metric totals.trims --set expect=[] --set host.retransmit=go_back_n";
    assert_has(&desk.expect(2, &format!("compare it.yaml {metric}")).1, &["retransmit: selective"]);
}

#[test]
fn a_fabric_with_nothing_to_schedule_is_named() {
    let arguments = "lab compare incast --seeds 1 --fabric roce,scheduled --set expect=[]";
    let output = std::process::Command::new(env!("CARGO_BIN_EXE_weir"))
        .args(arguments.split(' '))
        .output()
        .unwrap();
    assert!(String::from_utf8(output.stdout).unwrap().contains("has nothing to schedule"));
}

#[test]
fn algorithms_are_compared_by_the_slowdown_of_each_size() {
    let desk = Desk::with("");
    let compare = "compare algorithms --algorithm none,hpcc --seeds 1 --report it.html";
    let compared = desk.json(0, compare);
    let tail = |point: usize| compared["points"][point]["slowdown"][0]["p95"].as_f64().unwrap();
    assert!(tail(0) > 4.0 * tail(1), "{compared}");
    assert_has(&desk.read("it.html"), &["<polyline", "hpcc"]);
}
