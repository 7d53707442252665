//! The containerlab files, deployed with Podman by the steps that containerlab 0.79 takes.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use tempfile::TempDir;
use weir_config::yaml::Node as Yaml;

use super::podman::Podman;
use super::{BOOTSTRAPPED, PODMAN, manual_block};
use crate::ETHTOOL;
use crate::rig::Summary;
use crate::support::{Place, wait_until};

crate::tests![
    two_sites_are_lossless_across_their_tunnel[BOOTSTRAPPED, PODMAN, ETHTOOL],
    the_leaf_spine_converges_and_routes_round_a_cut[BOOTSTRAPPED, PODMAN, ETHTOOL],
];

const DEFAULT_MTU: u32 = 9500;
/// An endpoint that starts with one of these is not a node's.
const RESERVED: [&str; 3] = ["host", "macvlan", "mgmt-net"];

// A key that these lack fails the test, rather than going untried.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    name: String,
    topology: Topology,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Topology {
    defaults: Defaults,
    #[serde(default)]
    groups: BTreeMap<String, Node>,
    nodes: BTreeMap<String, Node>,
    links: Vec<Link>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, rename_all = "kebab-case")]
struct Defaults {
    kind: String,
    image: String,
    image_pull_policy: String,
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Node {
    group: Option<String>,
    binds: Vec<String>,
    cmd: Option<String>,
    exec: Vec<String>,
}

#[derive(Deserialize)]
#[serde(untagged, deny_unknown_fields, rename_all_fields = "kebab-case")]
enum Link {
    Veth { endpoints: [String; 2], mtu: Option<u32> },
    Vxlan { r#type: String, endpoint: Endpoint, remote: String, vni: u32, dst_port: u16, mtu: u32 },
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Endpoint {
    node: String,
    interface: String,
}

/// Deploys a copy of a file on `machine`, whose way out is `uplink`. Containers' names start with `prefix`.
fn deploy(podman: &Podman, machine: &Place, prefix: &str, text: &str) -> TempDir {
    let document = Yaml::from_text("the topology", text).unwrap().to_json();
    let File { name: lab, topology } = serde_json::from_value(document).unwrap();
    let Topology { defaults, groups, nodes, links } = &topology;
    assert_eq!((&*defaults.kind, &*defaults.image_pull_policy), ("linux", "never"));
    let folder = tempfile::tempdir().unwrap();
    let copy = folder.path().display();
    machine.sh(&format!("cp -r packaging/containerlab/. {copy}"));
    let container = |node: &str| format!("{prefix}-{lab}-{node}");
    let layers = |name: &str| {
        let node = &nodes[name];
        node.group.iter().map(|group| &groups[group]).chain([node])
    };

    let mut processes = BTreeMap::new();
    for (name, number) in nodes.keys().zip(2..) {
        assert!(!RESERVED.contains(&&*name.to_lowercase()), "{name} is reserved");
        let binds = layers(name).flat_map(|layer| &layer.binds);
        let binds: String = binds
            .map(|bind| format!(" -v {copy}/{}", bind.replace("__clabNodeName__", name)))
            .collect();
        let command = layers(name).filter_map(|layer| layer.cmd.as_ref()).next_back().unwrap();
        let process = podman.start(
            &container(name),
            &format!("--privileged --tty --hostname {name}{binds} {} {command}", defaults.image),
        );
        // The management network has the default route, and here leads nowhere.
        machine.sh(&format!(
            "ip link add m-{name} up type veth peer name eth0 netns {process}
             nsenter -t {process} -n sh -ec 'ip address add 203.0.113.{number}/24 dev eth0
                 ip link set eth0 up; ip route add default via 203.0.113.1'"
        ));
        processes.insert(name.as_str(), process);
    }

    let hand_over = |device: &str, node: &str, interface: &str| {
        machine.sh(&format!(
            "ip link set {device} netns {0}
             nsenter -t {0} -n ip link set {device} name {interface} up",
            processes[node]
        ))
    };
    for link in links {
        match link {
            Link::Veth { endpoints, mtu } => {
                let mtu = mtu.unwrap_or(DEFAULT_MTU);
                machine
                    .sh(&format!("ip link add clab-a mtu {mtu} type veth peer clab-b mtu {mtu}"));
                for (device, endpoint) in ["clab-a", "clab-b"].into_iter().zip(endpoints) {
                    let (node, interface) = endpoint.split_once(':').unwrap();
                    machine.sh(&format!("ethtool -K {device} tx off"));
                    hand_over(device, node, interface);
                }
            }
            Link::Vxlan { r#type, endpoint, remote, vni, dst_port, mtu } => {
                machine.sh(&format!(
                    "ip link add clab-a mtu {mtu} type {type} id {vni} remote {remote} \
                     dstport {dst_port} dev uplink learning"
                ));
                hand_over("clab-a", &endpoint.node, &endpoint.interface);
            }
        }
    }
    for name in nodes.keys() {
        for command in layers(name).flat_map(|layer| &layer.exec) {
            podman.sh(&format!("podman exec {} {command}", container(name)));
        }
    }
    folder
}

fn show(podman: &Podman, container: &str, topic: &str) -> Value {
    serde_json::from_str(&podman.sh(&format!("podman exec {container} weir show {topic} --json")))
        .unwrap()
}

fn await_ping(podman: &Podman, container: &str, address: &str) {
    let ping = format!("podman exec {container} ping -c 1 -W 1 {address}");
    wait_until(&format!("{container} reaches {address}"), || podman.succeeds(&ping));
}

/// Each switch's counters, which must have no drop in the lossless class.
fn assert_lossless<const N: usize>(podman: &Podman, switches: [&str; N]) -> [Summary; N] {
    switches.map(|switch| {
        let counters = Summary(show(podman, switch, "counters"));
        for port in 1..=counters.0["ports"].as_array().unwrap().len() {
            assert_eq!(counters.class_drops(port, 3), 0, "{switch}: {:?}", counters.drops());
        }
        counters
    })
}

fn two_sites_are_lossless_across_their_tunnel() {
    let (podman, machines) = (Podman::with_image(), [Place::new(), Place::new()]);
    machines[0]
        .sh(&format!("ip link add uplink type veth peer uplink netns {}", machines[1].path()));
    let _folders = [1, 2].map(|n| {
        let machine = &machines[n - 1];
        machine.sh(&format!("ip address add 198.51.100.{n}/24 dev uplink; ip link set uplink up"));
        let text = include_str!("../../../packaging/containerlab/site.clab.yml")
            .replace("${HOST}", &n.to_string())
            .replace("${PEER}", &format!("198.51.100.{}", 3 - n));
        deploy(&podman, machine, &format!("m{n}"), &text)
    });
    await_ping(&podman, "m1-site-server", "192.0.2.2");

    // The server's link is twice as fast as the tunnel.
    podman.sh("podman exec m2-site-server iperf3 --server --daemon --one-off
         podman exec m1-site-server iperf3 -c 192.0.2.2 --dscp 26 -u -b 100M -w 4M -n 20M");
    let [near, far] = assert_lossless(&podman, ["m1-site-switch", "m2-site-switch"]);
    assert!(near.class(1, 3, "xoff_sent") > 0 && far.class(1, 3, "tx_bytes") > 15_000_000);
}

fn the_leaf_spine_converges_and_routes_round_a_cut() {
    let podman = Podman::with_image();
    let text = include_str!("../../../packaging/containerlab/leaf-spine.clab.yml");
    let folder = deploy(&podman, &podman.machine, "clab", text);
    let await_paths = |count: usize| {
        for (leaf, other) in [(1, 2), (2, 1)] {
            let routes =
                format!("podman exec clab-leaf-spine-leaf{leaf} ip route show 10.0.{other}.0/24");
            wait_until("BGP has converged", || podman.sh(&routes).matches("via").count() == count);
        }
    };
    await_paths(2);
    await_ping(&podman, "clab-leaf-spine-h1", "10.0.2.3");

    podman.sh(manual_block(include_str!("../../../docs/installing.md"), "Containerlab")
        .split_once("deploy -t leaf-spine.clab.yml\n")
        .unwrap()
        .1);
    let counters =
        |leaf: &str| Summary(show(&podman, &format!("clab-leaf-spine-{leaf}"), "counters"));
    wait_until("what h1 sent has reached h3", || {
        let sent = counters("leaf1").class(3, 3, "rx_frames");
        sent > 5000 && sent == counters("leaf2").class(3, 3, "tx_frames")
    });
    let [leaf, ..] = assert_lossless(
        &podman,
        ["leaf1", "leaf2", "spine1", "spine2"]
            .map(|node| format!("clab-leaf-spine-{node}"))
            .each_ref()
            .map(String::as_str),
    );
    assert!([1, 2].iter().all(|&uplink| leaf.class(uplink, 3, "tx_bytes") > 0));

    podman.sh("podman exec clab-leaf-spine-spine1 ip link set eth2 down");
    await_paths(1);
    await_ping(&podman, "clab-leaf-spine-h2", "10.0.2.4");
    podman.sh("podman exec clab-leaf-spine-spine1 ip link set eth2 up");
    await_paths(2);

    podman.sh("podman exec clab-leaf-spine-leaf1 sh -c 'weir set ports.h1.cable=77m && weir save'");
    let saved = std::fs::read_to_string(folder.path().join("leaf-spine/leaf1/switch.yaml"));
    assert!(saved.unwrap().contains("77m"));
}
