//! Sweeps, held against single runs of the same settings.

use serde_json::{Value, json};

use super::{DELAY, Desk, ECN, SMALL, assert_has, mean};

/// Six points, of which one has its `min` above its `max`.
fn grid() -> String {
    format!("sweep it.yaml --vary {ECN}.min=1KB..100KB:3 --vary {ECN}.max=50KB,500KB")
}

fn statuses(swept: &Value) -> Vec<&str> {
    swept["points"]
        .as_array()
        .unwrap()
        .iter()
        .map(|point| point["status"].as_str().unwrap())
        .collect()
}

#[test]
fn each_point_is_the_mean_of_its_own_runs() {
    let desk = Desk::with(SMALL);
    let swept = desk.json(0, &format!("{} --seed 7 --seeds 2 --metric totals.ecn_marks", grid()));
    assert_eq!(swept["axes"][0]["values"], json!(["1KB", "10KB", "100KB"]));
    assert_eq!(statuses(&swept), ["passed", "passed", "passed", "passed", "invalid", "passed"]);
    assert_has(&swept["points"][4]["faults"].to_string(), &["(100KB) is above `max` (50KB)"]);
    for point in
        swept["points"].as_array().unwrap().iter().filter(|point| point["status"] == "passed")
    {
        let settings = point["settings"].as_object().unwrap().iter();
        let set: String = settings
            .map(|(key, value)| format!(" --set {key}={}", value.as_str().unwrap()))
            .collect();
        let marks = [7, 8].map(|seed| {
            let results = desk.json(0, &format!("run it.yaml --seed {seed} {set}"));
            results["totals"]["ecn_marks"].as_f64().unwrap()
        });
        assert!(marks[0] > 0.0 && mean(point, "totals.ecn_marks") == (marks[0] + marks[1]) / 2.0);
    }
}

#[test]
fn the_total_delay_is_the_worst_queues() {
    let queues = "max(switches.ports.classes.delay_p99_ns)";
    let sweep = format!("sweep it.yaml --vary link.speed=10G --metric {DELAY} --metric {queues}");
    let point = &Desk::with(SMALL).json(0, &sweep)["points"][0];
    assert!(mean(point, DELAY) > 0.0 && mean(point, DELAY) == mean(point, queues), "{point}");
}

#[test]
fn the_output_is_the_same_whatever_the_jobs() {
    let desk = Desk::with(SMALL);
    let outputs = [1, 5].map(|jobs| {
        let sweep = format!("{} --seeds 3 --jobs {jobs} --csv it.csv --report it.html", grid());
        (desk.expect(0, &sweep).0, desk.read("it.csv"), desk.read("it.html"))
    });
    assert_eq!(outputs[0], outputs[1]);
    assert_eq!(outputs[0].1.lines().count(), 7);
}

#[test]
fn the_heat_map_needs_no_colour() {
    let desk = Desk::with(SMALL);
    let (text, _) = desk.expect(0, &format!("{} --set expect=[{DELAY}<240us]", grid()));
    let map: Vec<_> =
        text.lines().skip_while(|line| !line.starts_with("ecn.min \\ ecn.max")).collect();
    assert_has(map[0], &["50KB", "500KB"]);
    assert!(map[2].starts_with("1KB") && map[2].contains("us ··"), "{text}");
    assert_has(map[4], &["100KB", "invalid", "!", "██"]);
    assert!(!text.contains('\x1b'));
}

#[test]
fn values_may_be_maps_lists_and_ranges_of_hosts() {
    let last = "flows[from=h4].delivered_bytes";
    let swept = Desk::with(SMALL).json(
        0,
        &format!(
            "sweep it.yaml --vary traffic.incast.from=h1..h2,[h1,h3,h4] \
             --vary {ECN}={{min:~5KB,~max:~50KB}},off \
             --metric totals.flows --metric totals.ecn_marks --metric {last}"
        ),
    );
    let points = swept["points"].as_array().unwrap();
    let found = points
        .iter()
        .map(|point| (mean(point, "totals.flows"), mean(point, "totals.ecn_marks") > 0.0));
    assert_eq!(found.collect::<Vec<_>>(), [(2.0, true), (2.0, false), (3.0, true), (3.0, false)]);
    assert!(points[0]["metrics"][last].is_null() && mean(&points[2], last) == 500_000.0);
}

#[test]
fn a_sweep_fails_only_if_no_point_meets_the_expectations() {
    let desk = Desk::with(SMALL);
    let sweep = "sweep it.yaml --set expect=[totals.goodput_bps>2G] --vary link.speed=";
    assert_eq!(statuses(&desk.json(0, &format!("{sweep}1G,100G"))), ["failed", "passed"]);
    assert_has(&desk.expect(1, &format!("{sweep}1G,2G")).0, &["FAILED totals.goodput_bps>2G (got"]);
}

#[test]
fn a_users_text_stays_text_in_the_files() {
    let desk = Desk::with("");
    desk.write("<b>.yaml", &SMALL.replace("incast:", "<i>:"));
    desk.expect(
        0,
        "sweep <b>.yaml --vary description=<script>,plain --vary traffic.<i>.qps=1,2 \
         --metric flows[name=<i>,from=h1].goodput_bps --report it.html",
    );
    let page = desk.read("it.html");
    assert_has(&page, &["&lt;b&gt;", "&lt;i&gt;", "&lt;script&gt;", "prefers-color-scheme: dark"]);
    for markup in ["<script", "<i>", "<b>:", "src=", "href=", "url("] {
        assert!(!page.contains(markup), "{markup}");
    }
    assert_eq!(page.matches("<td style=\"--heat:").count(), 4);

    desk.expect(0, "sweep <b>.yaml --vary description==1+1,-2,plain --csv it.csv");
    let csv = desk.read("it.csv");
    // Values that look like formulas get YAML's quotes, so that a spreadsheet does not run them.
    assert_has(&csv, &["\n\"\"\"=1+1\"\"\",", "\n\"\"\"-2\"\"\",", "\nplain,"]);
}

#[cfg(unix)]
#[test]
fn ctrl_c_keeps_the_points_so_far() {
    let desk = Desk::with("");
    let swept = desk.interrupt(&format!(
        "sweep incast-untuned --vary {ECN}.min=1KB..1MB:1000:linear --csv it.csv"
    ));
    let statuses = statuses(&swept);
    assert!(swept["interrupted"] == true && statuses[0] == "passed" && statuses[999] == "not_run");
    assert!(mean(&swept["points"][0], DELAY) > 0.0);
    assert_has(&desk.read("it.csv"), &[",passed,", ",not_run,"]);
}

#[test]
fn seeds_alone_give_each_value_and_students_interval() {
    let swept = Desk::with(SMALL).json(0, "sweep it.yaml --seeds 3 --metric totals.ecn_marks");
    let spread = &swept["points"][0]["metrics"]["totals.ecn_marks"];
    let numbers = |key: &str| serde_json::from_value::<Vec<f64>>(spread[key].clone()).unwrap();
    let (values, mean) = (numbers("values"), spread["mean"].as_f64().unwrap());
    let variance = values.iter().map(|value| (value - mean).powi(2)).sum::<f64>() / 2.0;
    let margin = 4.303 * (variance / 3.0).sqrt();
    assert!(values.len() == 3 && margin > 0.0 && (numbers("ci95")[1] - mean - margin).abs() < 1e-6);
}

#[test]
fn merged_shards_are_the_whole_sweep_and_a_missing_one_is_named() {
    let (desk, sweep) = (Desk::with(SMALL), format!("{} --seeds 2", grid()));
    for number in 1..=5 {
        let shard = desk.expect(0, &format!("{sweep} --shard {number}/5")).0;
        desk.write(&number.to_string(), &shard);
    }
    assert_eq!(desk.expect(0, "merge 5 3 1 2 4").0, desk.expect(0, &sweep).0);
    assert_eq!(desk.json(0, "merge 1 2 3 4 5"), desk.json(0, &sweep));
    assert_has(&desk.expect(2, "merge 1 3 5").1, &["missing: 2,4"]);
    desk.write("5", &desk.expect(0, &format!("{sweep} --seed 9 --shard 5/5")).0);
    assert_has(&desk.expect(2, "merge 1 2 3 4 5").1, &["differ in their seeds"]);
}

#[test]
fn a_shard_that_read_another_table_is_refused() {
    let desk = Desk::with("topology: {star: {hosts: 2}}\ntraffic: {t: {flows: t.csv}}");
    for number in ["1", "2"] {
        desk.write("t.csv", &format!("from,to,size\n1,2,{number}000\n"));
        let shard = desk.expect(0, &format!("sweep it.yaml --seeds 2 --shard {number}/2")).0;
        desk.write(number, &shard);
    }
    assert_has(&desk.expect(2, "merge 1 2").1, &["differ in their lab's other files"]);
}
