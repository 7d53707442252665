//! LAGs against Linux's bonding driver, disabled ports, the log, and saving.

use std::os::unix::fs::PermissionsExt;

use std::path::Path;

use serde_json::Value;

use crate::PING;
use crate::guest::{Guest, IMAGE, Machine, Nic, QEMU};
use crate::rig::Summary;
use crate::support::frames::{mac, roce};
use crate::support::{Place, hosts, wait_until};

crate::tests![
    lacp_forms_with_a_linux_bond_and_a_failed_member_loses_only_its_queue[QEMU, IMAGE, PING],
    a_disabled_port_leaves_its_peer_and_each_change_is_logged_with_its_time,
    saving_replaces_the_file_with_one_that_runs_the_same,
    a_log_that_nobody_reads_holds_nothing_up,
];

fn column(rows: &Value, key: &str) -> Vec<String> {
    let text = |row: &Value| row[key].as_str().unwrap_or_default().into();
    rows.as_array().unwrap().iter().map(text).collect()
}

fn lacp_forms_with_a_linux_bond_and_a_failed_member_loses_only_its_queue() {
    const FLOWS: u16 = 200;
    let place = Place::new().silenced();
    let nic =
        |n| Nic { tap: format!("tap{n}"), device: "e1000e".into(), queues: 1, has_carrier: true };
    let machine = Machine {
        suite: "bookworm",
        cpus: 1,
        mebibytes: 384,
        nics: vec![nic(1), nic(2)],
        has_weir: false,
    };
    let mut guest = Guest::boot(&place, &machine);
    place.sh("ip link add p3 type veth peer name e3; ip link set e3 up; ip address add 192.0.2.1/24 dev e3");
    let _switch = place.switch(
        "ports: {tap1: {}, tap2: {}, p3: {}}\nport_defaults: {mtu: 1500, speed: 10M}\nlldp: off\n\
         router_mac: '02:00:00:00:00:fe'\nlags: {po1: {members: [tap1, tap2], lacp: true, lacp_rate: slow}}",
    );
    guest.sh(
        "modprobe e1000e; modprobe bonding max_bonds=0; echo 1 >/proc/sys/net/ipv6/conf/default/disable_ipv6; \
         ip link add bond0 address 02:00:00:00:00:02 type bond mode 802.3ad lacp_rate fast miimon 100; \
         ip link set eth0 master bond0; ip link set eth1 master bond0; ip link set bond0 up; \
         ip address add 192.0.2.2/24 dev bond0",
    );
    let states = || column(&place.show("lags")["members"], "state");
    let bond = |guest: &mut Guest| guest.sh("cat /proc/net/bonding/bond0");
    // Active, short timeout, aggregatable, in sync, collecting and distributing; the switch's timeout is long.
    wait_until("LACP has formed", || {
        let bond = bond(&mut guest);
        let count = |state| bond.matches(&format!("port state: {state}")).count();
        states() == ["active"; 2] && [count(0x3f), count(0x3d)] == [2, 2]
    });
    assert!(bond(&mut guest).contains("Partner Mac Address: 02:00:00:00:00:fe"));
    assert_eq!(column(&place.show("lags")["members"], "partner_system"), ["02:00:00:00:00:02"; 2]);
    place.sh("ping -c 1 -W 10 192.0.2.2; $WEIR set ports.tap2.hold=true; $WEIR clear");

    let (socket, counters) = (place.socket("e3"), || Summary(place.show("counters")));
    let send = |total: u64| {
        for flow in 0..FLOWS {
            socket.send(&[&mac(2), &roce(1, 9, flow, 200)[6..]].concat());
        }
        wait_until("the switch has them", || counters().class(3, 3, "rx_frames") == total);
        wait_until("they have left", || counters().class(1, 3, "queued_frames") == 0);
    };
    send(FLOWS.into());
    let queued = counters().class(2, 3, "queued_frames");
    assert!((60..=140).contains(&queued), "{queued}");
    guest.set_carrier("tap2", false);
    place.sh("ip link set tap2 down");
    wait_until("the member is out", || states() == ["active", "link_down"]);
    send(2 * u64::from(FLOWS));
    assert_eq!(counters().class(1, 3, "tx_frames"), 2 * u64::from(FLOWS) - queued);
    assert_eq!(counters().drops(), [("link_down", queued)]);
    wait_until("the bond answers", || place.output("ping -c 1 -W 1 192.0.2.2").status.success());

    place.sh("$WEIR set ports.tap2.hold=false; ip link set tap2 up");
    guest.set_carrier("tap2", true);
    wait_until("the member is back", || states() == ["active"; 2]);
}

fn a_disabled_port_leaves_its_peer_and_each_change_is_logged_with_its_time() {
    let (middle, far) = hosts(1, 1500);
    far[0].sh("ip address flush dev eth0");
    let _peer = far[0].switch("ports: {eth0: {}}");
    let mut switch = middle.switch("name: Zürich 1\nports: {p1: {description: 'to rack \"7\"'}}");
    let heard = |key| column(&far[0].show("neighbors")["neighbors"], key);
    wait_until("the peer has heard", || heard("system") == ["Zürich 1"]);
    assert_eq!(heard("port_description"), ["to rack \"7\""]);

    middle.sh("$WEIR set ports.p1.enabled=false");
    switch.expect("p1: the link is down");
    let logged =
        switch.printed.lines().find(|line| line.ends_with(" set ports.p1.enabled to false"));
    let time = logged.unwrap().split(' ').next().unwrap();
    let age: i64 = middle
        .sh(&format!("echo $(($(date +%s) - $(date -d {time} +%s)))"))
        .trim()
        .parse()
        .unwrap();
    assert!((0..60).contains(&age), "{time}");
    let has_carrier = || far[0].sh("ip link show eth0").contains("LOWER_UP");
    wait_until("the peer has lost it", || !has_carrier() && heard("system").is_empty());
    assert!(middle.sh("$WEIR show ports").contains("disabled"));

    middle.sh("$WEIR set ports.p1.enabled=null");
    wait_until("the peer has it back", || has_carrier() && heard("system") == ["Zürich 1"]);
}

fn saving_replaces_the_file_with_one_that_runs_the_same() {
    let (middle, _hosts) = hosts(2, 1500);
    let folder = tempfile::tempdir().unwrap();
    let [file, link, backup] =
        ["real.yaml", "link.yaml", "real.yaml.bak"].map(|name| folder.path().join(name));
    let typed =
        "# Mine.\nprofile: sonic\nports: {p1: {description: 'no'}, p2: {}}\nwatchdog: null\n";
    std::fs::write(&file, typed).unwrap();
    std::fs::set_permissions(&file, PermissionsExt::from_mode(0o640)).unwrap();
    std::os::unix::fs::symlink(&file, &link).unwrap();
    let start = || middle.start(&format!("$WEIR run --json {}", link.display()), "ready:");
    let (switch, read) = (start(), |path: &Path| std::fs::read_to_string(path).unwrap());
    assert!(middle.sh("$WEIR save").contains("already"));
    assert_eq!((read(&file), backup.exists()), (typed.into(), false));

    for change in ["ports.p2.speed=10M name=007", "lags.po1.members=[p1,p2]"] {
        middle.sh(&format!("$WEIR set {change}; $WEIR save"));
        assert_eq!(read(&backup), typed);
    }
    let edited = read(&file).replace("10M", "40M");
    std::fs::write(&file, &edited).unwrap();
    middle.sh("$WEIR save");
    assert_eq!((read(&backup), read(&file.with_added_extension("bak.2"))), (typed.into(), edited));
    assert_eq!(middle.show("ports po1")["ports"].as_array().unwrap().len(), 2);
    let running = middle.show("config");
    switch.stop();
    let _switch = start();
    assert_eq!(middle.show("config"), running);
    assert!(link.is_symlink() && file.metadata().unwrap().permissions().mode() & 0o777 == 0o640);
    assert_eq!(folder.path().read_dir().unwrap().count(), 4);
}

fn a_log_that_nobody_reads_holds_nothing_up() {
    let (middle, _hosts) = hosts(1, 1500);
    let switch = middle.switch("ports: {p1: {}}");
    // Each logs 90KB, and a pipe holds 64KB.
    for port in ["p1", "null"] {
        let macs = (0..1500).map(|n| {
            format!("'static_macs.\"02:00:00:00:{:02x}:{:02x}\"={port}' ", n >> 8, n & 255)
        });
        middle.sh(&format!("timeout 60 $WEIR set {} >/dev/null", String::from_iter(macs)));
    }
    assert_eq!(
        middle.show("macs")["macs"]
            .as_array()
            .unwrap()
            .iter()
            .filter(|row| row["static"] == true)
            .count(),
        0
    );
    drop(switch);
}
