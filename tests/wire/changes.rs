//! `weir apply`, `weir set` and SIGHUP, on a switch that is busy.

use serde_json::Value;

use crate::load::{Load, SENDER};
use crate::rig::Rig;
use crate::support::Place;
use crate::support::frames::{LOSSLESS, pfc, udp};

crate::tests![
    a_thousand_changes_during_an_incast_lose_and_reorder_nothing,
    rings_grow_and_ports_come_and_go_under_traffic,
    a_removed_port_is_restored_and_its_frames_are_counted,
    what_cannot_be_done_is_refused_by_name_and_changes_nothing,
    a_file_is_applied_previewed_reloaded_and_printed_back,
];

/// Runs `meddle` during an incast, and checks that each sender's frames all arrive, in order.
fn incast(rig: &Rig, meddle: impl FnOnce()) {
    let load = Load::start(rig, &[1, 2, 3], 4);
    meddle();
    assert_eq!(load.finish(), 0);
}

fn random_change(random: &mut fastrand::Rng) -> String {
    match random.u8(..7) {
        0 => format!("classes.roce.limit.static={}KB", random.u32(0..200)),
        1 => format!("classes.roce.limit.alpha=1/{}", 1 << random.u8(5..12)),
        2 => format!("classes.roce.ecn='{{min: {}KB, max: 90KB}}'", random.u8(..90)),
        3 => "classes.roce.ecn=off".into(),
        4 => format!(
            "classes.roce.weight={} classes.default.weight={}",
            random.u8(1..),
            random.u8(1..)
        ),
        5 => format!(
            "buffer.shared={}KB classes.roce.reserved={}KB",
            random.u32(20..2000),
            random.u8(..9)
        ),
        _ => format!("ports.p4.speed={}M", random.u8(10..60)),
    }
}

fn a_thousand_changes_during_an_incast_lose_and_reorder_nothing() {
    let rig = Rig::new(&[SENDER, SENDER, SENDER, "speed: 30M"], "dataplane: {threads: 2}");
    let (mut random, place) = (fastrand::Rng::with_seed(1), &rig.place);
    let invalid = [
        "classes.roce.weight=0",
        "classes.roce.ecn.min=9GB",
        "buffer.shared=90GB",
        "ports.p4.sped=1G",
    ];
    incast(&rig, || {
        for round in 0..20 {
            place.sh(&(0..50)
                .map(|_| format!("$WEIR set {}\n", random_change(&mut random)))
                .collect::<String>());
            let before = place.show("config");
            let mixed = format!("$WEIR set ports.p4.speed=1M {}", invalid[round % invalid.len()]);
            assert_eq!(place.output(&mixed).status.code(), Some(2), "{mixed}");
            assert_eq!(place.show("config"), before);
            assert_ne!(place.show("ports p4")["ports"][0]["speed_bps"], 1_000_000);
        }
    });
    let summary = rig.stop();
    assert_eq!(summary.drops(), []);
    assert!((1..=3).all(|port| summary.class(port, 3, "xon_sent") > 10));
    assert!(summary.class(4, 3, "ecn_marks") > 0);
    summary.assert_every_buffer_is_back();
}

fn rings_grow_and_ports_come_and_go_under_traffic() {
    let sender = "speed: 20M, reaction: 250ms, max_frame_rate: 2500";
    let rig = Rig::new(&[sender, sender, sender, "speed: 100M"], "buffer: {spare: 100MB}");
    rig.place.sh("ip link add new type veth peer name far; ip link set far up");
    let far = rig.place.socket("far");
    incast(&rig, || {
        for rate in [5000, 10_000, 20_000, 40_000] {
            let each: String =
                (1..=3).map(|n| format!(" ports.p{n}.max_frame_rate={rate}")).collect();
            rig.place.sh(&format!("$WEIR set {each} ports.new.vlan.access=4094 classes.extra='{{priority: 5, match: {{dscp: 9}}}}'"));
            far.send(&udp(50, 99, 9, 100));
            assert_eq!(rig.host(6).receive(), udp(50, 99, 9, 100));
            rig.place.sh("$WEIR set ports.new=null classes.extra=null; sleep 0.1");
        }
    });
    let summary = rig.stop();
    assert_eq!((summary.drops(), summary.class(7, 5, "rx_frames")), (vec![], 4));
    summary.assert_every_buffer_is_back();
}

fn a_removed_port_is_restored_and_its_frames_are_counted() {
    let rig = Rig::new(&["speed: 1M", "", ""], "");
    let is_taken = || ["xdp", "PROMISC"].map(|sign| rig.place.sh("ip link show p1").contains(sign));
    // The UMEM's first socket is this port's. Twenty rounds would use up the chunks if any leaked.
    for round in 1..=20 {
        rig.host(1).send(&pfc(&[3], u16::MAX));
        rig.settle();
        rig.send(2, &udp(2, 1, LOSSLESS, 500), 7);
        let said = rig.place.sh("$WEIR set ports.p1=null 'static_macs.02:00:00:00:00:01=null'");
        assert!(
            said.contains("note: p1: frames that wait for a removed port are dropped"),
            "{said}"
        );
        assert_eq!(
            (is_taken(), &rig.place.show("drops")["drops"][0]["frames"]),
            ([false; 2], &Value::from(7 * round))
        );

        rig.place.sh("$WEIR set ports.p1.speed=1M 'static_macs.02:00:00:00:00:01=p1'");
        rig.host(1).send(&udp(1, 3, LOSSLESS, 100));
        assert_eq!((is_taken(), rig.host(3).receive()), ([true; 2], udp(1, 3, LOSSLESS, 100)));
    }
    let summary = rig.stop();
    assert_eq!(summary.drops(), [("port_removed", 140)]);
    summary.assert_every_buffer_is_back();
}

fn what_cannot_be_done_is_refused_by_name_and_changes_nothing() {
    let rig = Rig::new(&["", ""], "");
    rig.place.sh("ip link add free type veth peer name busy; ip address add 192.0.2.9/24 dev busy");
    let state =
        || rig.place.sh("$WEIR show config; ip link | grep -oE '^[0-9]+|PROMISC|mtu [0-9]+|xdp'");
    let before = state();
    for (change, status, parts) in [
        ("buffer.shared=900MB", 2, ["UMEM", "restart"]),
        ("buffer.cell=128B", 2, ["buffer.cell", "restart"]),
        ("xdp=generic", 2, ["xdp", "restart"]),
        ("dataplane.threads=2", 2, ["dataplane", "restart"]),
        ("zero_copy=off", 2, ["zero_copy", "restart"]),
        (
            "ports.p1.mtu=1400 ports.free.speed=1M ports.absent.speed=1M",
            3,
            ["no interface", "absent"],
        ),
        ("ports.free.speed=1M ports.busy.speed=1M", 2, ["busy", "has the address"]),
        ("profile=/etc/hostname", 2, ["profile", "built-in"]),
    ] {
        for manner in ["--dry-run", ""] {
            let output = rig.place.output(&format!("$WEIR set {manner} {change}"));
            let message = String::from_utf8_lossy(&output.stderr);
            assert!(parts.iter().all(|part| message.contains(part)), "{message}");
            assert_eq!((output.status.code(), state()), (Some(status), before.clone()), "{change}");
        }
    }
}

fn two_ports() -> Place {
    let place = Place::new().silenced();
    place.sh("for n in 1 2; do ip link add p$n type veth peer name e$n; ip link set e$n up; done");
    place
}

fn a_file_is_applied_previewed_reloaded_and_printed_back() {
    let (place, folder) = (two_ports(), tempfile::tempdir().unwrap());
    let write = |name: &str, text: &str| std::fs::write(folder.path().join(name), text).unwrap();
    let (file, here) = (folder.path().join("sw.yaml"), format!("cd {};", folder.path().display()));
    let ports = "ports:\n  p1:\n  p2: {classes: {roce: {ecn: null}}}\n";
    write("sw.yaml", ports);
    let mut switch =
        place.start(&format!("$WEIR run --json {} --set seed=7", file.display()), "ready");
    let first = place.show("config");

    write("mine.yaml", "profile: roce\nclasses: {cnp: null}");
    write(
        "sw.yaml",
        &format!("\u{feff}{ports}profile: mine.yaml\r\nclasses: {{roce: {{match: {{dscp: 24}}}}}}"),
    );
    let preview = place.sh(&format!("$WEIR apply --dry-run {}", file.display()));
    for line in [
        "- classes.roce.match.dscp: [26]\n+ classes.roce.match.dscp: 24",
        "- classes.cnp.priority: 6",
        "may reorder",
    ] {
        assert!(preview.contains(line), "{preview}");
    }
    assert_eq!(place.show("config"), first);

    switch.signal("HUP");
    switch.expect("reloaded: ");
    place.socket("e1").send(&udp(1, 2, 24, 100));
    crate::support::wait_until("DSCP 24 is lossless", || {
        place.show("buffers p1")["buffers"][1]["rx_frames"] == 1
    });
    let second = place.show("config");
    assert_eq!((&second["seed"], &second["classes"]["cnp"]), (&7.into(), &Value::Null));

    write("sw.yaml", "ports: {p1: {}}\nbufer: {}");
    switch.signal("HUP");
    switch.expect("sw.yaml:2:1: unknown key `bufer`");
    assert_eq!(place.show("config"), second);

    assert_eq!(
        place.sh(&format!("{here} $WEIR show config > shown.yaml; $WEIR apply shown.yaml")),
        "no setting differs\n"
    );
    let queues = |place: &Place| place.sh("$WEIR clear; $WEIR show queues");
    let running = queues(&place);
    switch.stop();
    let _again = place.start(&format!("$WEIR run {}/shown.yaml", folder.path().display()), "ready");
    assert_eq!(place.show("config"), second);
    assert!(running.contains("150KB") && queues(&place).matches("150KB").count() == 1);

    for cut_short in ["name: to", "version: 1", "name: tor\nprofile: roce"] {
        write("cut.yaml", cut_short);
        place.sh(&format!("{here} if $WEIR apply cut.yaml; then exit 1; fi"));
        assert_eq!(place.show("config"), second, "{cut_short}");
    }
    // A profile replaces the classes, and the rest stays.
    write("tuned.yaml", "profile: roce\nclasses: {roce: {ecn: {min: 7KB}}}");
    place.sh(&format!("{here} $WEIR apply tuned.yaml"));
    let third = place.show("config");
    assert_eq!((&third["ports"], &third["seed"]), (&second["ports"], &second["seed"]));
    let roce = &third["classes"]["roce"];
    assert!(roce["ecn"]["min"] == "7KB" && roce["match"]["dscp"][0] == 26, "{third}");
}
