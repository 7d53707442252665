//! Two leaves and two spines, each a `weir run` of its own, between two Linux hosts.

use std::collections::BTreeSet;
use std::net::UdpSocket;
use std::time::{Duration, Instant};

use crate::rig::Summary;
use crate::support::{Place, Process, wait_until};

crate::tests![
    every_flow_outlives_any_links_failure,
    every_flow_outlives_any_switchs_restart_with_another_mac,
    a_stall_of_150ms_loses_nothing,
    roce_v1_to_a_router_is_a_drop_with_its_own_advice,
];

const FLOWS: usize = 200;
/// Far more than recovery takes, and far less than a neighbour's entry lives.
const MOST_RECOVERY: Duration = Duration::from_secs(10);

struct Fabric {
    /// The leaves, and then the spines.
    switches: Vec<Option<Process>>,
    places: Vec<Place>,
    senders: Vec<UdpSocket>,
    receiver: UdpSocket,
    round: u8,
    _hosts: Vec<Place>,
}

/// The link from leaf L to spine S is 10.9.LS.0/31, and leaf L's host is 10.0.L.1.
fn settings(switch: usize) -> String {
    let own = switch % 2 + 1;
    let common = "port_defaults: {speed: 100M}\n";
    if switch < 2 {
        let up = |spine| {
            format!("to{spine}: {{addresses: [10.9.{own}{spine}.0/31], fabric_link: true}}")
        };
        let routes = format!("routes: {{default: [10.9.{own}1.1, 10.9.{own}2.1]}}");
        format!(
            "{common}ports: {{host: {{}}, {}, {}}}\ngateways: {{1: [10.0.{own}.254/24]}}\n{routes}",
            up(1),
            up(2)
        )
    } else {
        let down =
            |leaf| format!("to{leaf}: {{addresses: [10.9.{leaf}{own}.1/31], fabric_link: true}}");
        let routes =
            format!("routes: {{10.0.1.0/24: [10.9.1{own}.0], 10.0.2.0/24: [10.9.2{own}.0]}}");
        format!("{common}ports: {{{}, {}}}\n{routes}", down(1), down(2))
    }
}

impl Fabric {
    fn new() -> Self {
        let [places, hosts] = [4, 2].map(|count| Vec::from_iter((0..count).map(|_| Place::new())));
        for (leaf, host) in (1..).zip(&hosts) {
            places[leaf - 1]
                .sh(&format!("ip link add host type veth peer name eth0 netns {}", host.path()));
            host.sh(&format!(
                "ip link set eth0 up; ip address add 10.0.{leaf}.1/24 dev eth0; ip route add default via 10.0.{leaf}.254"
            ));
            for spine in 1..=2 {
                let far = places[1 + spine].path();
                places[leaf - 1]
                    .sh(&format!("ip link add to{spine} type veth peer name to{leaf} netns {far}"));
            }
        }
        let sender = |_| {
            let socket = hosts[0].inside(|| UdpSocket::bind("10.0.1.1:0").unwrap());
            rustix::net::sockopt::set_ip_tos(&socket, 26 << 2).unwrap();
            socket
        };
        let receiver = hosts[1].inside(|| UdpSocket::bind("10.0.2.1:9").unwrap());
        rustix::net::sockopt::set_socket_recv_buffer_size_force(&receiver, 64 << 20).unwrap();
        receiver.set_read_timeout(Some(Duration::from_millis(30))).unwrap();
        let mut fabric = Self {
            switches: (0..4).map(|index| Some(places[index].switch(&settings(index)))).collect(),
            senders: (0..FLOWS).map(sender).collect(),
            places,
            receiver,
            round: 0,
            _hosts: hosts,
        };
        fabric.recover("the start");
        fabric
    }

    fn send_round(&mut self) {
        self.round = self.round.wrapping_add(1);
        for (flow, socket) in self.senders.iter().enumerate() {
            socket.send_to(&[self.round, flow as u8], "10.0.2.1:9").unwrap();
        }
    }

    fn receive(&self) -> Option<[u8; 2]> {
        let mut datagram = [0; 2];
        self.receiver.recv(&mut datagram).ok().map(|_| datagram)
    }

    /// Waits until one datagram of each flow, sent together, all arrive.
    fn recover(&mut self, from: &str) {
        let start = Instant::now();
        loop {
            self.send_round();
            let arrived =
                std::iter::from_fn(|| self.receive()).filter(|datagram| datagram[0] == self.round);
            let count = arrived.take(FLOWS).count();
            if count == FLOWS {
                return println!("all flows arrive {:.0?} after {from}", start.elapsed());
            }
            assert!(start.elapsed() < MOST_RECOVERY, "{count} flows arrive after {from}");
        }
    }

    /// The next hops that the switch does not use, each with its prefix and why.
    fn dead_routes(&self, switch: usize) -> Vec<String> {
        let routes = self.places[switch].show("routes");
        let dead = routes["routes"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|route| route["state"] != "up" && !route["via"].is_null());
        dead.map(|route| {
            format!("{} {} {}", route["prefix"], route["on"], route["state"]).replace('"', "")
        })
        .collect()
    }

    fn heal(&mut self) {
        wait_until("every route is in use", || {
            (0..4).all(|switch| self.dead_routes(switch).is_empty())
        });
        self.recover("healing");
    }
}

fn every_flow_outlives_any_links_failure() {
    let mut fabric = Fabric::new();
    for (leaf, spine) in [(2, 1), (2, 2), (1, 1), (1, 2)] {
        fabric.places[leaf - 1].sh(&format!("ip link set to{spine} down"));
        fabric.recover(&format!("the link from leaf {leaf} to spine {spine} fails"));
        wait_until("both leaves show it", || {
            fabric.dead_routes(leaf - 1).contains(&format!("0.0.0.0/0 to{spine} link_down"))
                && fabric.dead_routes(2 - leaf) == [format!("10.0.{leaf}.0/24 to{spine} withdrawn")]
        });
        fabric.places[leaf - 1].sh(&format!("ip link set to{spine} up"));
        fabric.heal();
    }
    fabric.switches[2].as_ref().unwrap().freeze();
    fabric.recover("a spine falls silent");
}

fn every_flow_outlives_any_switchs_restart_with_another_mac() {
    let mut fabric = Fabric::new();
    for switch in 0..4 {
        fabric.switches[switch] = None;
        let (first_port, mac) =
            (if switch < 2 { "host" } else { "to1" }, format!("02:00:00:00:77:0{switch}"));
        fabric.places[switch].sh(&format!("ip link set {first_port} address {mac}"));
        fabric.switches[switch] = Some(fabric.places[switch].switch(&settings(switch)));
        fabric.recover(&format!("switch {switch} is back"));
        assert_eq!(fabric.places[switch].show("routes")["router_mac"], mac);
        fabric.heal();
    }
}

fn a_stall_of_150ms_loses_nothing() {
    let mut fabric = Fabric::new();
    fabric.heal();
    for place in &fabric.places {
        place.sh("$WEIR clear");
    }
    let mut expected = BTreeSet::new();
    for switch in 0..4 {
        for step in 0..4 {
            let process = fabric.switches[switch].as_ref().unwrap();
            let id = rustix::process::Pid::from_raw(process.id() as i32).unwrap();
            match step {
                0 => rustix::process::kill_process(id, rustix::process::Signal::STOP).unwrap(),
                3 => rustix::process::kill_process(id, rustix::process::Signal::CONT).unwrap(),
                _ => {}
            }
            fabric.send_round();
            expected.extend((0..FLOWS).map(|flow| [fabric.round, flow as u8]));
            std::thread::sleep(Duration::from_millis(50));
        }
    }
    wait_until("every datagram has come", || {
        for datagram in std::iter::from_fn(|| fabric.receive()) {
            expected.remove(&datagram);
        }
        expected.is_empty()
    });
    for place in &fabric.places {
        let counters = Summary(place.show("counters"));
        assert_eq!((1..=2).map(|port| counters.class_drops(port, 3)).sum::<u64>(), 0);
        assert_eq!(counters.port(2, "keepalive_failures"), 0);
    }
}

fn roce_v1_to_a_router_is_a_drop_with_its_own_advice() {
    let place = Place::new().silenced();
    place.sh("ip link add p1 type veth peer name e1; ip link set e1 up");
    let _switch =
        place.switch("{router_mac: '02:00:00:00:00:77', ports: {p1: {addresses: [10.9.0.0/31]}}}");
    let mut frame = vec![2, 0, 0, 0, 0, 0x77, 2, 0, 0, 0, 0, 1, 0x89, 0x15];
    frame.resize(100, 0);
    place.socket("e1").send(&frame);
    wait_until("it is dropped", || {
        Summary(place.show("counters")).drops() == [("not_routable", 1)]
    });
    let findings = place.show("findings");
    let [finding] = &findings["findings"].as_array().unwrap()[..] else { panic!("{findings}") };
    assert!(finding["fix"].as_str().unwrap().contains("RoCEv2"), "{finding}");
}
