//! The schemas, judged by an independent validator.

use std::fs;
use std::process::Command;

use serde_json::{Value, json};
use weir_config::yaml::{
    Node, {self},
};

use super::{Desk, configs, files_in};

/// Prints each instance's first fault, or null.
const VALIDATE: &str = "
import json, sys, jsonschema
schema, instances = (json.load(open(path)) for path in sys.argv[1:])
jsonschema.Draft7Validator.check_schema(schema)
validator = jsonschema.Draft7Validator(schema)
print(json.dumps([next((fault.message for fault in validator.iter_errors(it)), None) for it in instances]))
";

/// The document as an editor sees it: with every scalar quoted, or none.
fn instance(node: &Node, is_quoted: bool) -> Value {
    match &node.value {
        yaml::Value::Null | yaml::Value::Empty => Value::Null,
        yaml::Value::Scalar(text) if is_quoted => json!(text),
        yaml::Value::Scalar(text) => serde_json::from_str(text).unwrap_or(json!(text)),
        yaml::Value::List(items) => items.iter().map(|item| instance(item, is_quoted)).collect(),
        yaml::Value::Map(entries) => {
            entries.iter().map(|(key, value)| (key.clone(), instance(value, is_quoted))).collect()
        }
    }
}

/// Requires the schema to accept each document, or to reject each.
#[track_caller]
fn judge(kind: &str, documents: &[String], is_valid: bool) {
    let mut instances = Vec::new();
    for text in documents {
        let node = Node::from_text("it.yaml", text).unwrap();
        instances.extend([false, true].map(|is_quoted| instance(&node, is_quoted)));
    }
    // The schema must allow `x-` keys, but the YAML reader strips them, so one is put back.
    for instance in &mut instances {
        instance["x-anchors"] = json!({"any": [1]});
    }
    let desk = Desk::with(&json!(instances).to_string());
    let needs = "this test needs /usr/bin/python3 and Debian's python3-jsonschema";
    let output = Command::new("/usr/bin/python3")
        .args(["-c", VALIDATE])
        .args([configs("schema").join(format!("{kind}.json")), desk.0.path().join("it.yaml")])
        .output()
        .expect(needs);
    assert!(output.status.success(), "{needs}: {}", String::from_utf8_lossy(&output.stderr));
    let faults: Vec<Option<String>> = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(faults.len(), instances.len());
    for (instance, fault) in instances.iter().zip(faults) {
        assert_eq!(fault.is_none(), is_valid, "{instance}: {fault:?}");
    }
}

/// Requires Weir and the schema to agree on each of `lines`, after `start`.
#[track_caller]
fn both_judge(kind: &str, start: &str, lines: &[&str], is_valid: bool) {
    let documents: Vec<_> = lines.iter().map(|line| format!("{start}\n{line}")).collect();
    for text in &documents {
        Desk::with(text).expect(if is_valid { 0 } else { 2 }, &["check", "it.yaml"]);
    }
    judge(kind, &documents, is_valid);
}

const STAR: &str = "topology: {star: {hosts: 3}}";

#[test]
fn the_committed_schemas_are_current() {
    for kind in ["switch", "lab"] {
        let committed = fs::read_to_string(configs("schema").join(format!("{kind}.json"))).unwrap();
        let (printed, _) = Desk::with("").expect(0, &["schema", kind]);
        assert!(printed == committed, "run `weir schema {kind} > configs/schema/{kind}.json`");
    }
}

#[test]
fn every_file_in_configs_fits_its_schema() {
    let folders =
        [("switch", "profiles"), ("switch", "switches"), ("lab", "labs"), ("lab", "lessons")];
    for (kind, folder) in folders {
        let texts: Vec<_> =
            files_in(folder).iter().map(|path| fs::read_to_string(path).unwrap()).collect();
        judge(kind, &texts, true);
    }
}

#[test]
fn ordinary_spellings_fit() {
    let switches = [
        "ports: {a: , b: {speed: Unlimited, mtu: 4200, address: 10.0.0.1/24, obey_pause: yes, trust: PCP}}",
        "classes: {cnp: null, roce: {ecn: {min: 1000}, match: {dscp: 26, pcp: [3-4]}, limit: {alpha: 0.5}}}",
        "classes: {roce: {ecn: false, headroom: auto, watchdog: {action: alert}, egress_limit: null}}",
        "buffer: {headroom_pool: off, max_frame_rate: 500k}\nqueueing: input-fifo\nmac_table: {aging: 5 min}",
        "port_defaults: {vlan: {trunk: [10, 20-29]}}\nstatic_neighbours: {}\nwatchdog: ~",
    ];
    both_judge("switch", "version: 1", &switches, true);
    let labs = [
        "links: {between: [s1, h1], loss: 0.1%}\nhosts: {h1: {congestion_control: off}}",
        "traffic: {t: {from: h1, to: [h2], ip: 6, pattern: incast}, c: {on: h3, run: ls}}\nduration: 1s",
        "events: [{at: 0, loss: {between: [s1, h1], every: 9}}, {at: 1ms, set: {link.cable: 1m}}]",
        "switches: {s1: {classes: {roce: {weight: 9}}}}\nexpect: totals.drops == 0",
    ];
    both_judge("lab", STAR, &labs, true);
}

#[test]
fn typos_do_not_fit() {
    let switches = [
        "clases: {}",
        "ports: {a: {sped: 1G}}",
        "ports: {a: {speed: fast}}",
        "port_defaults: {trust: dcsp}",
        "classes: {roce: {headroom: atuo}}",
        "classes: {roce: {lossless: ture}}",
        "classes: {roce: {ecn: {mn: 1KB}}}",
        "classes: {roce: {limit: {alfa: 1}}}",
        "watchdog: {action: dorp}",
    ];
    both_judge("switch", "version: 1", &switches, false);
    let labs = [
        "trafic: {}",
        "link: {cabel: 5m}",
        "switch: {classes: {roce: {wieght: 1}}}",
        "hosts: {h1: {dcqcn: {preset: papr}}}",
        "traffic: {t: {form: h1}}",
        "events: [{at: 0, loss: {between: [s1, h1], evry: 9}}]",
    ];
    both_judge("lab", STAR, &labs, false);
}
