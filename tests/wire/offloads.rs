//! What Linux leaves to a veth: checksums, segmentation and tags, in tunnels too.
//!
//! Each kind of traffic is tried twice: where Weir can turn the hosts' offloads off, and where it
//! cannot reach them and has to finish their work.

use std::io::{Read, Write};
use std::net::{IpAddr, TcpListener, TcpStream, UdpSocket};

use crate::rig::{LEAST_CAPABILITIES, Rig, Summary};
use crate::support::frames::{LOSSLESS, udp};
use crate::support::socket::segment_sends;
use crate::support::{PATIENCE, Place, Process, hosts, iperf, wait_until};
use crate::{ETHTOOL, IPERF, PING};

crate::tests![
    tcp_crosses_in_vxlan_of_either_ip_version,
    udp_with_gso_crosses,
    tcp_crosses_in_generic_mode[ETHTOOL],
    a_raised_mtu_is_followed[PING],
    the_advice_for_a_written_mtu_works[PING],
    a_frame_cut_short_is_one_drop_with_a_finding,
    a_frame_too_long_is_one_drop_with_a_finding,
];

/// These need modules that only the guests are sure to have.
pub(crate) fn guest_tests() -> Vec<crate::Test> {
    let test = |name: &str, run: fn()| crate::Test {
        name: format!("offloads::{name}"),
        needs: &[IPERF],
        run: Box::new(run),
    };
    vec![
        test("tcp_crosses_in_other_tunnels", tcp_crosses_in_other_tunnels),
        test("tcp_crosses_in_a_vlan", tcp_crosses_in_a_vlan),
        test("sctp_crosses", sctp_crosses),
    ]
}

#[derive(Clone, Copy, PartialEq)]
enum Reach {
    Hosts,
    PortsOnly,
}

struct Pair {
    middle: Place,
    hosts: Vec<Place>,
    switch: Process,
    /// A namespace with no name can be found only by a process in it.
    _residents: Vec<Process>,
}

impl Pair {
    fn new(reach: Reach, settings: &str) -> Self {
        Self::on(hosts(2, 1500), reach, settings)
    }

    fn on((middle, hosts): (Place, Vec<Place>), reach: Reach, settings: &str) -> Self {
        let _residents =
            hosts.iter().map(|host| host.start("sh -c 'echo up; exec sleep 900'", "up"));
        let _residents = _residents.collect();
        let privileges = if reach == Reach::Hosts { "" } else { LEAST_CAPABILITIES };
        let switch = middle.switch_by(
            &format!("{privileges} $WEIR run"),
            &format!("ports: {{p1: {{}}, p2: {{}}}}\n{settings}"),
        );
        assert_eq!(switch.printed.contains("off at the peer"), reach == Reach::Hosts);
        Self { middle, hosts, switch, _residents }
    }

    /// Gives each host a device `over`, with 198.51.100.N and 2001:db8:1::N. In `options`, `$own`
    /// and `$far` are the two hosts' numbers.
    fn overlay(&self, options: &str) {
        for (own, host) in (1..).zip(&self.hosts) {
            host.sh(&format!(
                "own={own} far={}; ip link delete over 2>/dev/null || true
                 ip link add name over {options}; ip link set over up
                 ip address add 198.51.100.$own/24 dev over
                 ip address add 2001:db8:1::$own/64 dev over nodad",
                3 - own
            ));
        }
    }

    /// TCP from host 1 to host 2, whose every byte must be right.
    fn stream_to(&self, address: &str) {
        let address: IpAddr = address.parse().unwrap();
        let listener = self.hosts[1].inside(|| TcpListener::bind((address, 0)).unwrap());
        let connect = || TcpStream::connect_timeout(&listener.local_addr().unwrap(), PATIENCE);
        let mut sender = self.hosts[0].inside(connect).unwrap();
        let (mut receiver, mut received) = (listener.accept().unwrap().0, Vec::new());
        receiver.set_read_timeout(Some(PATIENCE)).unwrap();
        let sent: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(300_001).collect();
        std::thread::scope(|scope| {
            let sent = &sent;
            scope.spawn(move || sender.write_all(sent).unwrap());
            receiver.read_to_end(&mut received).unwrap();
        });
        assert!(received == sent);
    }

    /// Nothing may have been dropped, by the switch or for its checksum.
    fn stop(self) -> Summary {
        for host in &self.hosts {
            let errors = host.sh("nstat -as '*CsumErrors' SctpChecksumErrors");
            assert_eq!(errors.trim(), "#kernel");
        }
        let summary = Summary(self.switch.stop());
        assert_eq!(summary.drops(), []);
        summary
    }
}

fn in_tunnels(tunnels: &[(&str, &[&str])]) {
    for reach in [Reach::Hosts, Reach::PortsOnly] {
        let pair = Pair::new(reach, "");
        for &(tunnel, addresses) in tunnels {
            pair.overlay(&format!("type {tunnel}"));
            for address in addresses {
                pair.stream_to(address);
            }
        }
        let is_left = !pair.switch.printed.contains("tx-checksum-ip-generic");
        assert_eq!(pair.stop().port(1, "checksums_finished") > 0, is_left);
    }
}

const BOTH: &[&str] = &["198.51.100.2", "2001:db8:1::2"];

fn tcp_crosses_in_vxlan_of_either_ip_version() {
    in_tunnels(&[
        ("vxlan id 5 dstport 4789 remote 192.0.2.$far udpcsum", BOTH),
        ("vxlan id 5 dstport 8472 remote 192.0.2.$far noudpcsum", BOTH),
        ("vxlan id 5 dstport 4789 remote 2001:db8::$far", BOTH),
    ]);
}

fn tcp_crosses_in_other_tunnels() {
    in_tunnels(&[
        ("geneve id 5 remote 192.0.2.$far", BOTH),
        ("geneve id 5 remote 2001:db8::$far", BOTH),
        ("gre local 192.0.2.$own remote 192.0.2.$far csum", BOTH),
        ("gretap local 192.0.2.$own remote 192.0.2.$far key 5", BOTH),
        ("ip6gre local 2001:db8::$own remote 2001:db8::$far", BOTH),
        ("ipip local 192.0.2.$own remote 192.0.2.$far", &BOTH[..1]),
        ("sit local 192.0.2.$own remote 192.0.2.$far", &BOTH[1..]),
        ("ip6tnl mode any local 2001:db8::$own remote 2001:db8::$far", BOTH),
    ]);
}

/// XDP never sees an offloaded VLAN tag, so Weir must reach the hosts to turn that offload off.
fn tcp_crosses_in_a_vlan() {
    let pair = Pair::new(Reach::Hosts, "");
    pair.overlay("link eth0 type vlan id 7");
    for address in BOTH {
        pair.stream_to(address);
    }
    pair.stop();
}

fn sctp_crosses() {
    for reach in [Reach::Hosts, Reach::PortsOnly] {
        let pair = Pair::new(reach, "");
        for address in ["192.0.2.2", "2001:db8::2"] {
            let options = format!("-c {address} --sctp -n 1M -l 10K");
            let end = iperf(&pair.hosts[0], &pair.hosts[1], &options);
            assert!(end["sum_received"]["bytes"].as_u64().unwrap() > 500_000);
        }
        pair.stop();
    }
}

fn udp_with_gso_crosses() {
    for reach in [Reach::Hosts, Reach::PortsOnly] {
        let pair = Pair::new(reach, "");
        pair.overlay("type vxlan id 5 dstport 4789 remote 2001:db8::$far");
        for address in ["192.0.2.2", "2001:db8::2"].iter().chain(BOTH) {
            let address: IpAddr = address.parse().unwrap();
            let receiver = pair.hosts[1].inside(|| UdpSocket::bind((address, 0)).unwrap());
            receiver.set_read_timeout(Some(PATIENCE)).unwrap();
            let sender = pair.hosts[0].inside(|| UdpSocket::bind("[::]:0").unwrap());
            sender.connect(receiver.local_addr().unwrap()).unwrap();
            segment_sends(&sender, 1001);
            let sent: Vec<_> = std::iter::repeat_with(|| fastrand::u8(..)).take(30_500).collect();
            sender.send(&sent).unwrap();
            for segment in sent.chunks(1001) {
                let mut received = [0; 2000];
                let length = receiver.recv(&mut received).unwrap();
                assert_eq!(&received[..length], segment);
            }
        }
        pair.stop();
    }
}

/// Generic XDP, unlike native, leaves the peer's TSO on.
fn tcp_crosses_in_generic_mode() {
    let (middle, hosts) = hosts(2, 1500);
    let features = |hosts: &[Place]| hosts[0].sh("ethtool -k eth0");
    let before = features(&hosts);
    let pair = Pair::on((middle, hosts), Reach::Hosts, "xdp: generic");
    assert!(pair.switch.printed.contains("generic XDP, copy"));
    for address in ["192.0.2.2", "2001:db8::2"] {
        pair.stream_to(address);
    }
    assert_eq!(Summary(pair.switch.stop()).drops(), []);
    assert_eq!(features(&pair.hosts), before);

    let unreached = Pair::new(Reach::PortsOnly, "xdp: generic");
    assert!(unreached.switch.printed.contains("warning: in generic mode its peer"));
    for host in &unreached.hosts {
        host.sh("ethtool -K eth0 tx off");
    }
    unreached.stream_to("192.0.2.2");
    unreached.stop();
}

/// The largest MTU that this kernel lets a port have.
fn jumbo_mtu() -> u32 {
    if weir_xdp::Kernel::examine().unwrap().has_multi_buffer { 9000 } else { 1700 }
}

fn raise_mtus(pair: &Pair, mtu: u32) {
    pair.middle.sh(&format!("ip link set p1 mtu {mtu}; ip link set p2 mtu {mtu}"));
    for host in &pair.hosts {
        host.sh(&format!("ip link set eth0 mtu {mtu}"));
    }
}

fn assert_carries(pair: Pair, mtu: u32) {
    let mtus = || [0, 1].map(|port| pair.middle.show("ports")["ports"][port]["mtu"].take());
    wait_until("the ports have the MTU", || mtus() == [mtu; 2]);
    pair.hosts[0].sh(&format!("ping -c 1 -w 20 -M do -s {} 192.0.2.2", mtu - 28));
    pair.stream_to("192.0.2.2");
    assert_eq!(pair.middle.show("findings")["findings"].to_string(), "[]");
    pair.stop();
}

fn a_raised_mtu_is_followed() {
    let pair = Pair::new(Reach::Hosts, "");
    raise_mtus(&pair, jumbo_mtu());
    assert_carries(pair, jumbo_mtu());
}

fn the_advice_for_a_written_mtu_works() {
    let pair = Pair::new(Reach::Hosts, "port_defaults: {mtu: 1500}");
    raise_mtus(&pair, jumbo_mtu());
    let findings = || pair.middle.show("findings")["findings"].as_array().unwrap().clone();
    wait_until("both ports have a finding", || findings().len() == 2);
    for finding in findings() {
        assert_eq!(finding["kind"], "mtu_changed");
        let (_, command) = finding["fix"].as_str().unwrap().split_once("weir ").unwrap();
        pair.middle.sh(&format!("$WEIR {command}"));
    }
    assert_carries(pair, jumbo_mtu());
}

fn a_frame_cut_short_is_one_drop_with_a_finding() {
    let rig = Rig::new(&["", ""], "");
    let whole = udp(1, 2, LOSSLESS, 1082);
    rig.send(1, &whole[..1024], 7);
    rig.send(1, &whole, 1);
    assert_eq!(rig.host(2).drain(), [whole]);
    assert_eq!(rig.findings(), ["p1 truncated_frames"]);
    assert_eq!(rig.stop().drops(), [("truncated", 7)]);
}

fn a_frame_too_long_is_one_drop_with_a_finding() {
    for xdp in ["native", "generic"] {
        let rig = Rig::with_links(&["mtu: 1500", "mtu: 1500"], &format!("xdp: {xdp}"), "mtu 1600");
        rig.place.sh("ip link set p1 mtu 1600");
        rig.send(1, &udp(1, 2, 0, 1614), 7);
        assert_eq!(rig.host(2).drain(), [[0; 0]; 0]);
        assert!(rig.findings().contains(&"p1 mtu_exceeded".into()), "{:?}", rig.findings());
        assert_eq!(rig.stop().drops(), [("oversize", 7)]);
    }
}
