//! LLDP and DCBX, with lldpd, tshark and another switch as the neighbours.

use crate::TSHARK;
use crate::support::{Place, wait_until};

crate::tests![
    lldpd_and_the_switch_read_each_other["lldpd -v"],
    tshark_reads_the_dcbx_settings[TSHARK],
    two_switches_agree_until_one_changes_and_forget_each_other,
];

fn cabled() -> [Place; 2] {
    let places = [(); 2].map(|()| Place::new().silenced());
    places[0].sh(&format!("ip link add p1 type veth peer name e1 netns {}", places[1].path()));
    places[1].sh("ip link set e1 up");
    places
}

fn lldpd_and_the_switch_read_each_other() {
    let ([near, far], folder) = (cabled(), tempfile::tempdir().unwrap());
    let _switch = near.switch("ports: {uplink: {interface: p1}}");
    let socket = format!("{}/lldpd.sock", folder.path().display());
    far.sh(&format!("chmod 755 {}", folder.path().display()));
    let lldpd =
        far.start(&format!("lldpd -d -u {socket} -I e1 -S neighbour"), "should resume operations");
    let lldpcli = format!("lldpcli -u {socket} -f keyvalue");
    // PFC on priorities 3 and 4.
    far.sh(&format!("{lldpcli} configure lldp custom-tlv oui 00,80,c2 subtype 11 oui-info 08,18; {lldpcli} update"));

    let heard = || far.sh(&format!("{lldpcli} show neighbors details"));
    wait_until("lldpd has heard the switch", || heard().contains("Weir"));
    for part in [
        "port.ifname=p1",
        "port.descr=uplink",
        "Bridge.enabled=on",
        "subtype=11",
        "=08,08",
        "=00,63,12,B7,",
    ] {
        assert!(heard().contains(part), "{part} in {}", heard());
    }
    let neighbor = || near.show("neighbors")["neighbors"][0].clone();
    wait_until("the switch has heard lldpd", || neighbor()["pfc"].is_object());
    assert_eq!(neighbor()["description"], "neighbour");
    assert_eq!(neighbor()["mismatches"][0], "PFC is on priorities [3, 4] there and [3] here");
    lldpd.signal("TERM");
    lldpd.finish();
}

fn tshark_reads_the_dcbx_settings() {
    let [near, far] = cabled();
    let fields = [
        "dcbx.feature.pfc.prio3",
        "dcbx.feature.pfc.prio0",
        "dcbx.feature.pg.per1",
        "dcbx.ieee.ets.tsa2",
        "dcbx.ieee.app.prio",
        "dcbx.feature.app.proto",
    ];
    let fields: String = fields.iter().map(|field| format!(" -e lldp.{field}")).collect();
    let (listener, file) = (far.socket("e1"), tempfile::NamedTempFile::new().unwrap());
    let _switch = near.switch("ports: {p1: {}}\nclasses: {roce: {weight: 150}}");
    let hex: String = listener.receive().iter().map(|byte| format!(" {byte:02x}")).collect();
    let path = file.path().display();
    let read = near.sh(&format!("echo '0000{hex}' | text2pcap -q - {path} >/dev/null; tshark -r {path} -Y '!_ws.malformed' -T fields{fields}"));
    assert_eq!(
        read.replace("True", "1").replace("False", "0").trim(),
        "1\t0\t75,75\t0,0\t3,3,6\t0x12b7,0x001a,0x0030"
    );
}

fn two_switches_agree_until_one_changes_and_forget_each_other() {
    let [near, far] = cabled();
    let (_one, other) = (near.switch("ports: {p1: {}}"), far.switch("ports: {e1: {}}"));
    let findings = || near.show("findings")["findings"].clone();
    wait_until("they have met", || near.sh("$WEIR show neighbors").contains("agrees"));
    assert_eq!(findings(), serde_json::json!([]));

    far.sh("$WEIR set classes.roce.priority=4");
    wait_until("the mismatch shows", || findings()[0]["kind"] == "neighbor_mismatch");
    assert!(near.sh("$WEIR show neighbors").contains("RoCE has priority 4 there and 3 here"));
    other.stop();
    wait_until("it is forgotten", || findings()[0].is_null());
}
