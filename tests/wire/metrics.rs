//! `/metrics`, as Prometheus's own tools see it.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::CURL;
use crate::rig::{API, Rig};
use crate::support::frames::{LOSSLESS, udp};
use crate::support::wait_until;

const PROMETHEUS: &str = "prometheus --version && promtool --version";

crate::tests![
    promtool_accepts_them_and_the_manual_lists_them[CURL, PROMETHEUS],
    counters_never_fall_across_clear_and_apply[CURL],
    prometheus_scrapes_the_switch_and_answers_a_query[CURL, PROMETHEUS],
];

fn scrape() -> String {
    format!("curl --noproxy '*' -sf http://{API}/metrics")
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

fn prometheus_scrapes_the_switch_and_answers_a_query() {
    let (rig, folder) = (Rig::new(&["", ""], ""), tempfile::tempdir().unwrap());
    rig.send(1, &udp(1, 2, LOSSLESS, 1000), 123);
    let job = format!(
        "scrape_configs: [{{job_name: weir, scrape_interval: 200ms, static_configs: [{{targets: ['{API}']}}]}}]"
    );
    std::fs::write(folder.path().join("job.yaml"), job).unwrap();
    let _server = rig.place.start(
        &format!("prometheus --config.file={0}/job.yaml --storage.tsdb.path={0}/data --web.listen-address=127.0.0.1:9090", folder.path().display()),
        "Server is ready",
    );
    let query = r#"curl --noproxy '*' -sf http://127.0.0.1:9090/api/v1/query --data-urlencode 'query=sum(weir_class_tx_bytes_total{class="roce"})'"#;
    wait_until("Prometheus has the bytes", || {
        let answer: Value = serde_json::from_str(&rig.place.sh(query)).unwrap();
        answer["data"]["result"][0]["value"][1] == "123000"
    });
}
