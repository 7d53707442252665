//! A standing lab as a script drives it.

use std::process::Output;
use std::sync::atomic::{AtomicU32, Ordering};

use serde_json::{Value, json};
use weir_daemon::daemon::topics::TOPICS;

use crate::support::{Place, Process, wait_until};
use crate::{CURL, PING, SCAPY, TSHARK};

const FRR: &str = "/usr/lib/frr/bgpd --version";
const PYTEST: &str = "/usr/bin/python3 -m pytest --version";
const PROMTOOL: &str = "promtool --version";

crate::tests![
    each_switch_and_nic_can_be_shown_set_and_cleared[PING],
    metrics_and_captures_come_from_any_node[CURL, PING, PROMTOOL, TSHARK],
    a_link_goes_down_is_cut_and_returns[PING],
    a_receiver_counts_each_flow_and_its_senders_pauses,
    the_pytest_example_passes[PYTEST, SCAPY],
    a_linux_switch_runs_programs_and_follows_its_kernel[PING],
    the_bgp_example_converges[FRR, PING],
];

const LEAVES: &str = "topology: {leaf_spine: {leaves: 2, spines: 2, hosts_per_leaf: 1}}
link: {speed: 10M}\nswitch: {buffer: {shared: 1MB}}\n";

struct Standing {
    place: Place,
    name: String,
    /// What `weir lab up` printed.
    description: Value,
}

impl Standing {
    fn up(lab: &str, options: &str) -> Self {
        static STARTED: AtomicU32 = AtomicU32::new(0);
        let number = STARTED.fetch_add(1, Ordering::Relaxed);
        let (place, name) = (Place::new(), format!("driven-{}-{number}", std::process::id()));
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, lab).unwrap();
        let printed = place.sh(&format!(
            "ip link set lo up; WEIR_TOKEN=a-token-for-the-tests $WEIR lab up {} --name {name} --json {options}",
            file.path().display()
        ));
        Self { place, name, description: serde_json::from_str(&printed).unwrap() }
    }

    /// `command` is such as `show`, and `words` follow the lab's name.
    fn output(&self, command: &str, words: &str) -> Output {
        self.place.output(&format!("$WEIR {command} --name {} {words}", self.name))
    }

    fn sh(&self, command: &str, words: &str) -> String {
        self.place.sh(&format!("$WEIR {command} --name {} {words}", self.name))
    }

    fn start(&self, command: &str, words: &str, sign: &str) -> Process {
        self.place.start(&format!("$WEIR {command} --name {} {words}", self.name), sign)
    }

    fn json(&self, command: &str, words: &str) -> Value {
        serde_json::from_str(&self.sh(command, &format!("--json {words}"))).unwrap()
    }

    /// A field of the first row that a topic has for a port. With a `class`, of that one's row.
    fn field(&self, node: &str, topic: &str, port: &str, class: Option<&str>, name: &str) -> Value {
        let answer = self.json("show", &format!("--switch {node} {topic} {port}"));
        let mut rows = answer[topic].as_array().unwrap().iter();
        rows.find(|row| row["class"].as_str() == class).unwrap()[name].clone()
    }

    /// Three echoes in the lossless class.
    fn ping(&self) {
        self.sh("lab exec", "h1 -- ping -c 3 -i 0.01 -W 20 -Q 104 h2");
    }

    #[track_caller]
    fn refuses(&self, command: &str, words: &str, reason: &str) {
        let output = self.output(command, words);
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(2) && said.contains(reason), "{words}: {said}");
    }
}

impl Drop for Standing {
    fn drop(&mut self) {
        self.place.output(&format!("$WEIR lab down {}", self.name));
    }
}

fn each_switch_and_nic_can_be_shown_set_and_cleared() {
    let lab = Standing::up(LEAVES, "");
    lab.ping();
    for topic in TOPICS.iter().filter(|topic| topic.help.is_some()) {
        for node in ["spine2", "h1"] {
            lab.sh("show", &format!("--switch {node} {}", topic.name));
        }
    }
    let sent = |node, port| lab.field(node, "queues", port, Some("roce"), "tx_frames");
    assert_eq!([sent("h1", "wire"), sent("leaf2", "h2")], [3, 3]);
    lab.sh("clear", "--switch leaf2");
    assert_eq!([sent("h1", "wire"), sent("leaf2", "h2")], [3, 0]);
    lab.sh("clear", "");
    assert_eq!(sent("h1", "wire"), 0);

    let weights = || {
        [("leaf1", "h1"), ("leaf2", "h2"), ("h1", "wire"), ("h2", "wire")]
            .map(|(node, port)| lab.field(node, "queues", port, Some("roce"), "weight"))
    };
    let tried = lab.json("set", "--switch leaf1 --dry-run classes.roce.weight=9");
    assert_eq!(tried["changes"], json!([{"key": "classes.roce.weight", "old": "50", "new": "9"}]));
    assert_eq!(weights(), [50; 4]);
    lab.sh("set", "switch.classes.roce.weight=7");
    lab.sh("set", "--switch leaf1 classes.roce.weight=9");
    lab.sh("set", "--switch h2 classes.roce.weight=8");
    assert_eq!(weights(), [9, 7, 9, 8], "a NIC has its switch's classes under its own");

    lab.sh("set", "--switch h2 obey_pfc=false");
    assert_eq!(lab.json("show", "--switch h2 config")["ports"]["wire"]["obey_pfc"], "none");

    lab.refuses("show", "ports", "choose with --switch: leaf1, leaf2, spine1, spine2");
    lab.refuses("show", "--switch laef1 ports", "`leaf1`");
    lab.refuses("set", "classes.roce.weight=1", "add --switch");
    lab.refuses("set", "--switch leaf1 classes.roce.weight=1 classes.roce.wieght=1", "`weight`");
    lab.refuses("set", "--switch leaf1 ports.h1.speed=1M", "comes from the link");
    lab.refuses("lab exec", "leaf1 -- true", "only with `control_plane: linux`");
    lab.refuses("set", "--switch leaf1 control_plane=linux", "cannot change");
    for setting in ["xdp=generic", "zero_copy=on", "dataplane.threads=4", "lldp=off"] {
        lab.refuses("set", &format!("--switch leaf1 {setting}"), "cannot change");
    }
    lab.refuses("set", "hosts.h1.raw=true", "cannot change");
    assert_eq!(weights(), [9, 7, 9, 8]);

    let config = tempfile::NamedTempFile::new().unwrap();
    let file = config.path().display();
    lab.sh("show", &format!("--switch leaf1 config > {file}; $WEIR check {file}"));
    lab.ping();
}

fn metrics_and_captures_come_from_any_node() {
    let (lab, folder) = (Standing::up(LEAVES, "--listen 9100"), tempfile::tempdir().unwrap());
    let file = |node| format!("{}/{node}.pcapng", folder.path().display());
    let captures = [("leaf2", "h2"), ("h1", "wire")].map(|(node, port)| {
        let words = format!("--switch {node} -i {port} --class roce --direction out -c 3 -w");
        (node, lab.start("capture", &format!("{words} {}", file(node)), "capturing"))
    });
    lab.ping();
    for ((node, capture), ttl) in captures.into_iter().zip([61, 64]) {
        assert_eq!(capture.finish().0, Some(0));
        let read = format!("tshark -r {} -T fields -e icmp.type -e ip.ttl", file(node));
        assert_eq!(lab.place.sh(&read), format!("8\t{ttl}\n").repeat(3));
    }

    lab.sh("clear", "");
    let curl = |words| lab.place.sh(&format!("curl --noproxy '*' -s http://127.0.0.1:9100{words}"));
    let line = |node, port| {
        format!(
            r#"weir_class_tx_frames_total{{node="{node}",port="{port}",class="roce",priority="3"}} 3"#
        )
    };
    let (all, one) = (curl("/metrics"), curl("/nodes/h1/metrics"));
    assert!(all.contains(&line("leaf2", "h2")) && all.contains(&line("h1", "wire")), "{all}");
    assert!(one.contains(&line("h1", "wire")) && !one.contains("leaf"), "{one}");
    assert_eq!(curl("/metrics | promtool check metrics 2>&1"), "");
    assert_eq!(curl("/nodes/h1/v1/capture -o /dev/null -w '%{http_code}'"), "401");
}

fn a_link_goes_down_is_cut_and_returns() {
    let lab = Standing::up(LEAVES, "");
    let port = |spine, name| lab.field("leaf1", "ports", spine, None, name);
    for (dead, other) in [("spine1", "spine2"), ("spine2", "spine1")] {
        lab.sh("lab link", &format!("down leaf1 {dead}"));
        lab.sh("lab link", &format!("up {other} leaf1"));
        assert_eq!([port(dead, "up"), port(other, "up")], [false, true]);
        wait_until("the routes have followed", || {
            lab.output("lab exec", "h1 -- ping -c 1 -W 0.2 h2").status.success()
        });
        lab.sh("clear", "");
        lab.sh("set", "--switch leaf2 classes.roce.weight=9");
        lab.ping();
        assert_eq!(lab.field("leaf1", "queues", other, Some("roce"), "tx_frames"), 3);
    }

    lab.sh("set", "--switch spine1 ports.leaf1.enabled=false");
    assert_eq!(port("spine1", "up"), false, "the far end of a disabled port is down too");

    lab.sh("lab link", "cut h1 leaf1");
    lab.sh("lab exec", "h1 -- $WEIR send eth0 --count 5");
    wait_until("the cable's losses count at the port that sent them", || {
        lab.field("h1", "ports", "wire", None, "drops").as_u64() >= Some(5)
    });
    assert_eq!(port("h1", "up"), true);
    lab.refuses("lab link", "down leaf1 leaf2", "no link between");
}

fn a_receiver_counts_each_flow_and_its_senders_pauses() {
    let lab = Standing::up(
        "topology: {star: {hosts: 2}}\nlink: {speed: 10M}\nhosts: {h1: {raw: true}}
switch: {classes: {roce: {reserved: 0, limit: {static: 4KiB}, headroom: 200KB, ecn: off}}}",
        "",
    );
    assert_eq!(lab.sh("lab exec", "h1 -- ip -o address show eth0"), "");
    lab.refuses("show", "--switch h1 ports", "has no NIC");
    let mac = lab.description["hosts"][1]["mac"].as_str().unwrap();
    let send = |options: &str| {
        let words = format!("h1 -- $WEIR send eth0 --json --to-mac {mac} {options}");
        serde_json::from_str::<Value>(&lab.sh("lab exec", &words)).unwrap()
    };
    let receiver = lab.start("lab exec", "h2 -- $WEIR receive eth0 --json -c 110", "ready:");
    lab.sh("set", "--switch s1 ports.h2.hold=true");
    let paused = send("--count 100 --interval 5ms");
    send("--count 10 --interval 20ms --dscp 0");
    lab.sh("set", "--switch s1 ports.h2.hold=false");

    let (status, printed) = receiver.finish();
    let report: Value = serde_json::from_str(&printed).unwrap();
    let flows = report["flows"].as_array().unwrap();
    let flow = |dscp: u8| flows.iter().find(|flow| flow["dscp"] == dscp).unwrap();
    let counts =
        |dscp| ["received_frames", "lost_frames", "reordered_frames"].map(|key| &flow(dscp)[key]);
    assert_eq!(json!([status, counts(26), counts(0)]), json!([0, [100, 0, 0], [10, 0, 0]]));
    let (stamped, heard) = (&flow(26)["sender_pauses"], &paused["pauses"][0]["xoff_received"]);
    assert!((Some(1)..=heard.as_u64()).contains(&stamped.as_u64()), "{stamped} of {heard}");
    assert_eq!(flow(0)["sender_pauses"], 0);
    assert_eq!(
        lab.output("lab exec", "h2 -- $WEIR receive eth0 -c 1 --duration 10ms").status.code(),
        Some(1)
    );
}

fn the_pytest_example_passes() {
    let printed = Place::new().sh("/usr/bin/python3 -B -m pytest examples/pytest");
    assert!(printed.contains(" 5 passed in "), "{printed}");
}

fn a_linux_switch_runs_programs_and_follows_its_kernel() {
    let lab = Standing::up(&format!("{LEAVES}switches: {{leaf1: {{control_plane: linux}}}}"), "");
    let on_leaf = |script: &str| lab.sh("lab exec", &format!("leaf1 -- sh -c '{script}'"));
    assert_eq!(on_leaf("ls /sys/class/net | xargs"), "lo w-spine1 w-spine2 w-vlan1\n");
    lab.ping();
    on_leaf("ping -c 1 -W 20 h1");
    lab.sh("lab exec", "h1 -- ping -c 1 -W 20 leaf1");

    on_leaf("ip route add blackhole 10.0.2.1");
    wait_until("the pipeline has the route", || {
        lab.sh("show", "--switch leaf1 routes").contains("blackhole")
    });
    lab.output("lab exec", "h1 -- ping -c 1 -W 0.1 h2");
    wait_until("the echo is dropped", || {
        lab.sh("show", "--switch leaf1 drops").contains("blackhole")
    });

    lab.sh("set", "--switch leaf1 'gateways.7=[192.0.2.1/24]'");
    assert!(on_leaf("ip address show w-vlan7").contains("192.0.2.1/24"));
    lab.sh("lab link", "down leaf1 spine2");
    wait_until("the TAP has no carrier", || {
        on_leaf("cat /sys/class/net/w-spine2/carrier") == "0\n"
    });
    assert_eq!(lab.json("lab down", "")["errors"], json!([]));
}

fn the_bgp_example_converges() {
    Place::new().sh("$WEIR lab run --root examples/bgp.yaml");
}
