//! Programs wait for a NIC whose lossless class is backed up.

use std::net::UdpSocket;

use serde_json::Value;

use crate::rig::Summary;
use crate::support::{Place, Process, frames, wait_until};
use crate::{IPERF, PING};

crate::tests![
    a_paused_class_waits_in_the_kernel_while_others_flow,
    blocking_udp_senders_lose_nothing_and_a_ping_is_answered[PING],
    ninety_six_tcp_streams_lose_nothing_and_a_ping_is_answered[IPERF, PING],
    what_cannot_wait_is_a_lossless_drop,
];

fn paused_nic() -> (Place, Process, [crate::support::RawSocket; 2]) {
    let place = Place::new().silenced();
    place.sh("ip link add wire type veth peer name far; ip link set far up");
    let far = place.socket("far");
    let nic = place.start(
        "$WEIR nic wire --speed 1M --set lldp=off --queue 20KiB --address 192.0.2.1/24 --json",
        "ready",
    );
    assert!(place.sh("ip address show weir0").contains("192.0.2.1/24"));
    // At 1M this lasts 33 s.
    far.send(&frames::pfc(&[3], u16::MAX));
    wait_until("it is paused", || {
        Summary(place.show("counters")).class(1, 3, "xoff_received") == 1
    });
    let program = place.socket("weir0");
    (place, nic, [program, far])
}

fn a_paused_class_waits_in_the_kernel_while_others_flow() {
    let (place, nic, [program, far]) = paused_nic();
    // Three times what the NIC's queue holds.
    for _ in 0..6 {
        for _ in 0..10 {
            program.send(&frames::udp(1, 2, frames::LOSSLESS, 1024));
        }
        program.send(&frames::udp(1, 2, frames::LOSSY, 100));
        assert_eq!(frames::dscp(&far.receive()), frames::LOSSY);
    }
    far.send(&frames::pfc(&[3], 0));
    for _ in 0..60 {
        assert_eq!(frames::dscp(&far.receive()), frames::LOSSLESS);
    }
    assert!(program.drain().is_empty(), "pause frames end at the NIC");

    let summary = nic.stop();
    assert_eq!((&summary["nic_overflow"], &summary["wire_drops"]), (&0.into(), &0.into()));
    wait_until("the interface is gone", || !place.output("ip link show weir0").status.success());
}

fn what_cannot_wait_is_a_lossless_drop() {
    let (place, nic, [program, _far]) = paused_nic();
    place.sh("tc qdisc delete dev weir0 root");
    for _ in 0..30 {
        program.send(&frames::udp(1, 2, frames::LOSSLESS, 1024));
    }
    // The queue and the class's 4KB of reserved space hold 24.
    wait_until("the rest are dropped", || {
        Summary(place.show("counters")).drops() == [("nic_overflow", 6)]
    });
    assert!(place.sh("$WEIR show findings").contains("6 lossless frames were dropped"));
    let summary = nic.stop();
    assert_eq!((&summary["nic_overflow"], &summary["wire_drops"]), (&6.into(), &6.into()));
}

/// Hosts 1 to 3 send to host 4. Each is behind `weir nic`, on a port of 100M.
struct Star {
    _nics: Vec<Process>,
    _switch: Process,
    hosts: Vec<Place>,
    middle: Place,
}

impl Star {
    fn new() -> Self {
        let (middle, hosts) = (Place::new(), Vec::from_iter((0..4).map(|_| Place::new())));
        for (n, host) in (1..).zip(&hosts) {
            middle
                .sh(&format!("ip link add p{n} up type veth peer name wire netns {}", host.path()));
        }
        let nics = (1..).zip(&hosts).map(|(n, host)| {
            host.start(
                &format!("$WEIR nic wire --speed 100M --address 192.0.2.{n}/24 --json"),
                "ready",
            )
        });
        let nics = nics.collect();
        let switch = middle.switch("port_defaults: {speed: 100M, reaction: 200ms}\nports: {p1: {}, p2: {}, p3: {}, p4: {}}");
        for host in &hosts[..3] {
            host.sh("ping -c 1 -w 20 192.0.2.4");
        }
        Self { _nics: nics, _switch: switch, hosts, middle }
    }

    /// Runs `send` for each sender at once, with a ping beside them.
    fn load<T: Send>(&self, send: impl Fn(usize, &Place) -> T + Sync) -> Vec<T> {
        std::thread::scope(|scope| {
            let send = &send;
            let senders =
                Vec::from_iter((0..3).map(|n| scope.spawn(move || send(n, &self.hosts[n]))));
            let ping = self.hosts[0].sh("sleep 0.5; ping -c 10 -i 0.1 -W 20 192.0.2.4");
            assert!(ping.contains(" 10 received"), "{ping}");
            println!("{}", ping.lines().last().unwrap());
            senders.into_iter().map(|sender| sender.join().unwrap()).collect()
        })
    }

    fn assert_paused_without_loss(self) {
        for nic in self.hosts.iter().map(|host| Summary(host.show("counters"))) {
            assert_eq!(nic.class_drops(1, 3) + nic.class_drops(2, 3), 0, "{:?}", nic.drops());
        }
        let switch = Summary(self.middle.show("counters"));
        assert!((1..=3).all(|port| switch.class(port, 3, "xoff_sent") > 0));
        assert!((1..=4).all(|port| switch.class_drops(port, 3) == 0), "{:?}", switch.drops());
    }
}

fn blocking_udp_senders_lose_nothing_and_a_ping_is_answered() {
    const EACH: usize = 10_000;
    let star = Star::new();
    let receiver = star.hosts[3].inside(|| UdpSocket::bind("192.0.2.4:9").unwrap());
    rustix::net::sockopt::set_socket_recv_buffer_size_force(&receiver, 256 << 20).unwrap();
    receiver.set_read_timeout(Some(crate::support::PATIENCE)).unwrap();
    star.load(|n, host| {
        let socket = host.inside(|| UdpSocket::bind("0.0.0.0:0").unwrap());
        rustix::net::sockopt::set_ip_tos(&socket, 26 << 2).unwrap();
        for _ in 0..EACH {
            socket.send_to(&[n as u8; 1400], "192.0.2.4:9").unwrap();
        }
    });
    let (mut counts, mut datagram) = ([0; 3], [0; 1]);
    while counts != [EACH; 3] {
        receiver.recv(&mut datagram).unwrap_or_else(|_| panic!("only {counts:?} came"));
        counts[usize::from(datagram[0])] += 1;
    }
    star.assert_paused_without_loss();
}

fn ninety_six_tcp_streams_lose_nothing_and_a_ping_is_answered() {
    let star = Star::new();
    let reports = star.load(|n, host| {
        let port = 5201 + n;
        let _server =
            star.hosts[3].start(&format!("iperf3 -s -1 -p {port} --forceflush"), "listening");
        let report = host
            .sh(&format!("timeout 100 iperf3 --json -c 192.0.2.4 -p {port} -P 32 --dscp 26 -t 4"));
        serde_json::from_str::<Value>(&report).unwrap()["end"].clone()
    });
    for report in reports {
        println!(
            "{} sent again, at {} b/s",
            report["sum_sent"]["retransmits"], report["sum_received"]["bits_per_second"]
        );
        assert!(report["sum_received"]["bytes"].as_u64() > Some(1_000_000), "{report}");
    }
    star.assert_paused_without_loss();
}
