//! The alert rules and the dashboard, in a Prometheus that scrapes a switch in trouble.

use std::collections::BTreeSet;

use serde_json::Value;
use tempfile::TempDir;

use crate::rig::{API, BLOCKABLE, Rig};
use crate::support::frames::{LOSSLESS, lldp_with_pfc, udp};
use crate::support::{Place, Process, wait_until};
use crate::{CURL, PROMETHEUS};

crate::tests![
    promtool_passes_a_test_of_each_alert[PROMETHEUS],
    the_dashboard_and_the_alerts_show_a_switch_in_trouble[CURL, PROMETHEUS],
];

const RULES: &str = include_str!("../../packaging/monitoring/alerts.yaml");
const DASHBOARD: &str = include_str!("../../packaging/monitoring/dashboard.json");

fn promtool_passes_a_test_of_each_alert() {
    Place::new().sh("promtool check rules --lint-fatal packaging/monitoring/alerts.yaml
         promtool test rules tests/fixtures/alerts.test.yaml");
    let (tests, manual) =
        (include_str!("../fixtures/alerts.test.yaml"), include_str!("../../docs/monitoring.md"));
    let alerts = Vec::from_iter(RULES.lines().filter_map(|line| line.split("- alert: ").nth(1)));
    assert_eq!(alerts.len(), manual.matches("\n| `Weir").count());
    for alert in alerts {
        assert!(tests.contains(&format!("alertname: {alert}\n")), "no test makes {alert} fire");
        assert!(manual.contains(&format!("| `{alert}` |")), "{alert} is not in the manual");
    }
}

struct Prometheus<'a> {
    place: &'a Place,
    _server: Process,
    _folder: TempDir,
}

impl<'a> Prometheus<'a> {
    /// With the manual's configuration, but for the address and the pace.
    fn start(place: &'a Place) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let manual = include_str!("../../docs/monitoring.md");
        let settings = manual.split("```").find_map(|block| block.strip_prefix("yaml")).unwrap();
        let settings = settings
            .replace("192.0.2.10:9100", API)
            .replace("/usr/share/weir", concat!(env!("CARGO_MANIFEST_DIR"), "/packaging"))
            .replace("15s", "1s");
        std::fs::write(folder.path().join("settings.yaml"), settings).unwrap();
        let command = format!(
            "prometheus --config.file={0}/settings.yaml --storage.tsdb.path={0}/data \
             --web.listen-address=127.0.0.1:9090",
            folder.path().display()
        );
        Self { place, _server: place.start(&command, "Server is ready"), _folder: folder }
    }

    fn ask(&self, route: &str, parameter: &str) -> Value {
        let text = self.place.sh(&format!(
            "curl --noproxy '*' -sG http://127.0.0.1:9090/api/v1/{route} --data-urlencode '{parameter}'"
        ));
        let mut answer: Value = serde_json::from_str(&text).unwrap();
        assert_eq!(answer["status"], "success", "{parameter}: {text}");
        answer["data"].take()
    }

    fn query(&self, query: &str) -> Vec<Value> {
        self.ask("query", &format!("query={query}"))["result"].as_array().unwrap().clone()
    }
}

/// Fills in a query's variables as Grafana does, with `choices` for the user's and "All" for the rest.
fn filled(query: &Value, choices: &[(&str, &str)]) -> String {
    let times = [("$__rate_interval", "5m"), ("$__range", "3600s")];
    let all = ["$instance", "$node", "$port", "$class"].map(|name| (name, ".*"));
    let values = choices.iter().chain(&times).chain(&all);
    values.fold(query.as_str().unwrap().into(), |query, (name, value)| query.replace(name, value))
}

/// Gives every panel something to show.
fn make_trouble(rig: &Rig) {
    let frame = udp(1, 2, LOSSLESS, 1000);
    rig.send(1, &lldp_with_pfc(&[4]), 1);
    rig.block(2, &[3]);
    rig.send(1, &frame, 60);
    rig.release(2, &[3], 5);
    rig.block(2, &[3]);
    rig.send(1, &frame, 1);
    rig.block(3, &[3]);
    rig.send(1, &udp(1, 3, LOSSLESS, 1000), 1);
    rig.place.sh("ip link set e4 down");
}

fn the_dashboard_and_the_alerts_show_a_switch_in_trouble() {
    let watched = format!("{BLOCKABLE}, classes: {{roce: {{watchdog: {{detect: 100ms}}}}}}");
    let rig = Rig::new(
        &["", BLOCKABLE, &watched, ""],
        "classes: {roce: {limit: {static: 10KB}, headroom: 10KB, ecn: {min: 1KB, max: 2KB}}}",
    );
    let prometheus = Prometheus::start(&rig.place);
    wait_until("the switch is scraped", || !prometheus.query("weir_build_info").is_empty());
    let alerts = || -> BTreeSet<String> {
        let name = |alert: &Value| alert["metric"]["alertname"].as_str().unwrap().into();
        prometheus.query("ALERTS").iter().map(name).collect()
    };
    assert_eq!(alerts(), BTreeSet::new());
    make_trouble(&rig);

    let dashboard: Value = serde_json::from_str(DASHBOARD).unwrap();
    let panels = dashboard["panels"].as_array().unwrap().iter();
    let targets = Vec::from_iter(panels.filter_map(|panel| panel["targets"].as_array()).flatten());
    assert_eq!(targets.len(), DASHBOARD.matches("\"expr\"").count());
    for target in targets {
        // A pause runs out, and its queue must stay full.
        rig.block(2, &[3]);
        let query = filled(&target["expr"], &[]);
        let is_positive = |series: &Value| {
            let value: f64 = series["value"][1].as_str().unwrap().parse().unwrap();
            value > 0.0 && value.is_finite()
        };
        let mut shown = None;
        wait_until(&format!("`{query}` is above zero"), || {
            shown = prometheus.query(&query).into_iter().find(is_positive);
            shown.is_some()
        });
        let legend = target["legendFormat"].as_str().unwrap_or_default().split("{{").skip(1);
        for (label, _) in legend.filter_map(|rest| rest.split_once("}}")) {
            let is_there = shown.as_ref().unwrap()["metric"][label].is_string();
            assert!(is_there || label == "node", "`{query}` has no {label}");
        }
        let elsewhere = filled(&target["expr"], &[("$instance", "another")]);
        assert!(prometheus.query(&elsewhere).is_empty(), "`{query}` ignores the chosen switch");
    }

    let variables = dashboard["templating"]["list"].as_array().unwrap().iter();
    let menus = variables.filter(|variable| variable["type"] == "query").map(|variable| {
        let query = filled(&variable["query"], &[]);
        let arguments = query.strip_prefix("label_values(").unwrap().trim_end_matches(')');
        let (series, label) = arguments.rsplit_once(", ").unwrap();
        prometheus.ask(&format!("label/{label}/values"), &format!("match[]={series}"))
    });
    let ports = ["p1", "p2", "p3", "p4", "p5", "p6"];
    assert_eq!(
        Value::from_iter(menus),
        serde_json::json!([[API], [], ports, ["cnp", "default", "roce"]])
    );

    // Those with a `for` are pending. The rest of the rules must at least name real metrics.
    let expected = ["WeirLosslessDrops", "WeirPauseStorm", "WeirLinkDown", "WeirDcbxMismatch"];
    wait_until("the alerts are raised", || alerts().is_superset(&expected.map(Into::into).into()));
    let words = RULES.split(|letter: char| !letter.is_alphanumeric() && letter != '_');
    for metric in words.filter(|word| word.starts_with("weir_")) {
        assert!(!prometheus.query(metric).is_empty(), "the switch has no {metric}");
    }
    let rules = prometheus.ask("rules", "type=alert");
    for rule in rules["groups"][0]["rules"].as_array().unwrap() {
        assert_eq!(rule["health"], "ok", "{rule}");
    }
}
