//! `weir doctor`, and the systemd unit.

use std::fs::{
    Permissions, {self},
};
use std::os::unix::fs::PermissionsExt;
use std::os::unix::net::UnixDatagram;

use serde_json::Value;
use tempfile::TempDir;

use crate::support::frames::{LOSSLESS, udp};
use crate::support::{PATIENCE, Place, WEIR};
use crate::{ETHTOOL, SETPRIV};

const CLANG: &str = "clang --print-targets | grep bpf";
const SETCAP: &str = "command -v setcap";
const USER_NAMESPACES: &str = "unshare --map-root-user true";
const UNIT: &str = include_str!("../../packaging/weir.service");
const AS_NOBODY: &str = "setpriv --reuid=65534 --regid=65534 --clear-groups";

crate::tests![
    a_sound_port_passes_and_is_left_untouched[ETHTOOL],
    each_printed_fix_ends_its_problem[ETHTOOL],
    a_peer_in_another_namespace_is_examined_and_fixed_there[ETHTOOL],
    a_name_stays_text_in_a_fix[ETHTOOL],
    an_attached_program_is_an_error_until_it_is_detached[ETHTOOL, CLANG],
    the_predicted_mode_is_the_one_that_a_switch_gets[ETHTOOL],
    only_a_named_interface_can_fail_the_machine[ETHTOOL],
    without_privileges_it_says_what_it_could_not_try[ETHTOOL, SETPRIV, SETCAP],
    root_of_a_user_namespace_is_found_out[USER_NAMESPACES],
    the_units_capabilities_are_enough_and_none_is_spare[SETPRIV],
];

/// `p1`, cabled to `e1`, with nothing to warn of.
fn sound_port() -> Place {
    let place = Place::new();
    place.sh("ip link add p1 numrxqueues 4 numtxqueues 4 type veth \
                peer name e1 numrxqueues 4 numtxqueues 4
              ip link set p1 up; ip link set e1 up");
    place
}

/// A copy of the binary that any user can run.
fn public_copy() -> (TempDir, String) {
    let folder = tempfile::tempdir().unwrap();
    fs::set_permissions(&folder, Permissions::from_mode(0o755)).unwrap();
    let binary = folder.path().join("weir");
    fs::copy(WEIR, &binary).unwrap();
    (folder, binary.display().to_string())
}

struct Visit {
    status: i32,
    report: Value,
}

impl Visit {
    fn to(place: &Place, command: &str) -> Self {
        let output = place.output(&format!("{command} --json"));
        let report = serde_json::from_slice(&output.stdout)
            .unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr)));
        Self { status: output.status.code().unwrap(), report }
    }

    fn findings(&self) -> impl Iterator<Item = &Value> {
        let interfaces = self.report["interfaces"].as_array().unwrap();
        let lists = interfaces.iter().map(|interface| &interface["findings"]);
        let others = [&self.report["machine"], &self.report["switch"]];
        others.into_iter().chain(lists).flat_map(|list| list.as_array().unwrap())
    }

    /// The checks that came out at `level`.
    fn checks(&self, level: &str) -> Vec<&str> {
        let matching = self.findings().filter(|finding| finding["level"] == level);
        matching.map(|finding| finding["check"].as_str().unwrap()).collect()
    }

    fn fix(&self, check: &str) -> &str {
        let fix = self
            .findings()
            .find(|finding| finding["check"] == check)
            .and_then(|finding| finding["fix"].as_str());
        fix.unwrap_or_else(|| panic!("no fix for {check}: {:#}", self.report))
    }
}

/// `check` is the only problem of `p1`, and its fix leaves none.
fn assert_cured(place: &Place, level: &str, check: &str) {
    let before = Visit::to(place, "$WEIR doctor p1 --strict");
    assert_eq!(before.checks(level), [check], "{:#}", before.report);
    assert_eq!(before.status, if level == "error" { 3 } else { 1 });
    place.sh(before.fix(check));
    place.sh("$WEIR doctor p1 --strict");
}

fn a_sound_port_passes_and_is_left_untouched() {
    let place = sound_port();
    place.sh("ip link set p1 down");
    let state = || {
        place.sh("ip -d link show p1; ethtool -k p1; cat /proc/sys/net/ipv6/conf/p1/disable_ipv6")
    };
    let before = state();
    let visit = Visit::to(&place, "$WEIR doctor p1 --strict");
    assert!(
        visit.findings().all(|finding| finding["level"] == "ok" || finding["check"] == "kernel"),
        "{:#}",
        visit.report
    );
    assert_eq!((visit.status, state()), (0, before));
}

fn each_printed_fix_ends_its_problem() {
    for (setup, level, check) in [
        ("for n in 1 2; do ip address add 192.0.2.$n/24 dev p1; done", "error", "in-use"),
        ("ip address add 2001:db8::1/64 dev p1 nodad", "error", "in-use"),
        (
            "ip address add 192.0.2.1/24 dev p1; ip route add default via 192.0.2.9",
            "error",
            "in-use",
        ),
        ("ip -6 route add default dev p1 table 1000", "error", "in-use"),
        ("ip link add br0 type bridge; ip link set p1 master br0", "error", "in-use"),
        ("ip link set e1 down", "warning", "link"),
        ("ip link set p1 mtu 3000", "warning", "mtu"),
        ("ip link set e1 mtu 3000", "warning", "mtu"),
        ("tc qdisc add dev p1 root tbf rate 1mbit burst 5k limit 9k", "warning", "qdisc"),
        ("tc qdisc add dev e1 root tbf rate 1mbit burst 5k limit 9k", "warning", "peer-qdisc"),
    ] {
        let place = sound_port();
        place.sh(setup);
        assert_cured(&place, level, check);
    }
}

fn a_peer_in_another_namespace_is_examined_and_fixed_there() {
    let (place, host) = (sound_port(), Place::new());
    place.sh(&format!("ip link set e1 netns {}", host.path()));
    host.sh("ip link set e1 mtu 3000 up");
    let visit = Visit::to(&place, "$WEIR doctor p1 --strict");
    assert_eq!((visit.status, visit.checks("unknown")), (0, vec!["peer"]));

    let _resident = host.start("sh -c 'echo here; exec sleep 60'", "here");
    assert_cured(&place, "warning", "mtu");
    assert!(host.sh("ip link show e1").contains("mtu 1500"));
}

fn a_name_stays_text_in_a_fix() {
    let place = sound_port();
    place.sh(r#"ip link set e1 mtu 3000 down
                name=$(printf 'a\047;$(x)\033*'); ip link set e1 name "$name"; ip link set "$name" up"#);
    let text = place.sh("$WEIR doctor");
    assert!(text.contains("fix: ip link set dev 'a") && !text.contains('\x1b'), "{text}");
    assert_cured(&place, "warning", "mtu");
}

fn an_attached_program_is_an_error_until_it_is_detached() {
    let (place, folder) = (sound_port(), tempfile::tempdir().unwrap());
    let object = folder.path().join("pass.o").display().to_string();
    place.sh(&format!(
        r#"echo '__attribute__((section("xdp"))) int pass(void *frame) {{ return 2; }}' |
           clang -O2 -target bpf -x c -c - -o {object}"#
    ));
    for hook in ["xdpdrv", "xdpgeneric"] {
        // `ip` mounts a BPF file system, which must not outlast it.
        place.sh(&format!("unshare --mount ip link set p1 {hook} object {object} section xdp"));
        assert_cured(&place, "error", "xdp-attached");
    }
}

fn the_predicted_mode_is_the_one_that_a_switch_gets() {
    for (setup, port, expected) in [
        ("true", "p1", "native"),
        ("ip link set p1 mtu 3800; ip link set e1 mtu 3800", "p1", "native"),
        ("ip link set p1 mtu 9500; ip link set e1 mtu 9500", "p1", "native"),
        ("ethtool -L p1 rx 1", "p1", "native"),
        ("ip link add br0 type bridge", "br0", "generic"),
    ] {
        let place = sound_port();
        place.sh(setup);
        let visit = Visit::to(&place, &format!("$WEIR doctor {port}"));
        let mode = &visit.report["interfaces"][0]["mode"];
        assert!(mode["xdp"] == expected && mode["zero_copy"] == false, "{setup}: {mode}");
        let switch = place.start(&format!("$WEIR run {port} --json"), "ready");
        assert!(switch.printed.contains(&format!("{expected} XDP, copy")), "{}", switch.printed);
        switch.stop();
    }
}

fn only_a_named_interface_can_fail_the_machine() {
    let place = sound_port();
    place.sh("ip address add 192.0.2.1/24 dev e1; ip link add p2 type veth peer name e2; ip link set p2 up");
    for (arguments, status, expected) in [
        ("", 0, "Weir can run, but not on the interfaces with errors: 1 error, 1 warning"),
        ("--strict", 1, "has the address 192.0.2.1/24"),
        ("p1 p2", 0, "fix: ip link set dev e2 up"),
        ("p1 --set buffer.memory=1MB", 3, "`buffer.memory` allows 1MB"),
        ("p1 --set dataplane.cores=[999]", 3, "cannot use core 999"),
        ("p1 --set ports.p1.mtu=3000", 0, "fix: ip link set dev e1 mtu 3000"),
        ("p1 e1", 3, "Weir cannot run"),
        ("p1 p9", 3, "there is no interface `p9`"),
        ("lo", 3, "not an Ethernet interface"),
    ] {
        let output = place.output(&format!("$WEIR doctor {arguments}"));
        let text = String::from_utf8_lossy(&output.stdout);
        assert!(output.status.code() == Some(status) && text.contains(expected), "{text}");
    }
}

fn without_privileges_it_says_what_it_could_not_try() {
    let (place, (_folder, binary)) = (sound_port(), public_copy());
    let command = format!("ulimit -l 64; {AS_NOBODY} {binary} doctor p1 --strict");
    let visit = Visit::to(&place, &command);
    assert_eq!((visit.status, visit.checks("error")), (3, vec!["capabilities", "memlock"]));
    assert_eq!(visit.checks("unknown"), ["af-xdp", "xdp-program"]);
    assert_eq!(visit.report["interfaces"][0]["mode"]["xdp"], "native");

    place.sh(visit.fix("capabilities"));
    let visit = Visit::to(&place, &command);
    assert_eq!((visit.status, visit.checks("unknown")), (0, vec![]), "{:#}", visit.report);
}

fn root_of_a_user_namespace_is_found_out() {
    let (place, (_folder, binary)) = (Place::new(), public_copy());
    let visit = Visit::to(&place, &format!("unshare --map-root-user {binary} doctor"));
    assert_eq!((visit.status, visit.checks("error")), (3, vec!["af-xdp", "xdp-program"]));
    assert!(visit.checks("note").contains(&"labs"), "{:#}", visit.report);
}

fn unit_setting(key: &str) -> &'static str {
    UNIT.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('=')).expect(key)
}

fn the_units_capabilities_are_enough_and_none_is_spare() {
    assert_eq!(unit_setting("AmbientCapabilities"), unit_setting("CapabilityBoundingSet"));
    assert_ne!(unit_setting("User"), "root");
    let (place, (folder, binary)) = (Place::new(), public_copy());
    place.sh("for n in 1 2; do
                ip link add p$n type veth peer name e$n
                echo 1 > /proc/sys/net/ipv6/conf/e$n/disable_ipv6; ip link set e$n up
              done");
    let file = folder.path().join("switch.yaml");
    fs::write(&file, "ports: { p1: {}, p2: {} }").unwrap();
    fs::set_permissions(&file, Permissions::from_mode(0o644)).unwrap();

    let capabilities: Vec<_> = unit_setting("AmbientCapabilities").split(' ').collect();
    let as_service = |key: &str, without: &str| {
        let kept = capabilities.iter().filter(|capability| **capability != without);
        let set: String =
            kept.map(|capability| capability.to_lowercase().replace("cap_", ",+")).collect();
        let command = unit_setting(key)
            .replace("/usr/local/bin/weir", &binary)
            .replace("/etc/weir/switch.yaml", &file.display().to_string());
        format!(
            "{AS_NOBODY} --no-new-privs --bounding-set=-all{set} --inh-caps=-all{set} \
             --ambient-caps=-all{set} {command}"
        )
    };
    let notify_socket = folder.path().join("notify");
    let systemd = UnixDatagram::bind(&notify_socket).unwrap();
    systemd.set_read_timeout(Some(PATIENCE)).unwrap();
    fs::set_permissions(&notify_socket, Permissions::from_mode(0o777)).unwrap();
    // With a /run of its own, and systemd's default memlock limit.
    let start = |without: &str| {
        format!(
            "unshare --mount sh -ec 'mount -t tmpfs tmpfs /run; install -d -o 65534 /run/{}
             umask {}; ulimit -l 8192; export NOTIFY_SOCKET={}; exec {} --json'",
            unit_setting("RuntimeDirectory"),
            unit_setting("UMask"),
            notify_socket.display(),
            as_service("ExecStart", without)
        )
    };

    let switch = place.start(&start(""), "ready");
    assert!(!switch.printed.contains("warning"), "{}", switch.printed);
    let beside = format!("nsenter --target {} --mount", switch.id());
    let mut notice = [0; 64];
    let length = systemd.recv(&mut notice).unwrap();
    assert_eq!((unit_setting("Type"), &notice[..length]), ("notify", &b"READY=1\n"[..]));
    place.sh(&format!("{beside} {}", as_service("ExecReload", "")));
    let socket = place.sh(&format!("{beside} sh -c 'stat -c %u:%a /run/weir/*.sock'"));
    assert_eq!(socket, "65534:660\n");
    let ipv6_is_off = || place.sh("cat /proc/sys/net/ipv6/conf/p1/disable_ipv6") == "1\n";
    assert!(ipv6_is_off());
    let (from, to) = (place.socket("e1"), place.socket("e2"));
    from.send(&udp(1, 2, LOSSLESS, 100));
    assert_eq!(to.receive(), udp(1, 2, LOSSLESS, 100));
    switch.stop();
    assert!(!ipv6_is_off());

    for capability in &capabilities {
        let output = place.output(&format!("timeout 30 {}", start(capability)));
        let message = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(3) && message.contains(capability), "{message}");
    }
}
