//! `weir export dcb`, with its script run by a real shell and iproute2's real `dcb` on a mock NIC.

use std::fs;
use std::process::Command;

use super::{Desk, LEAF, assert_has};

/// A valid name that no machine has, and that a shell would act on.
const DEVICE: &str = "w';>ran;'$x*";
const PARAMETERS: &str = "sys/kernel/debug/mlx5/0000:03:00.0/cc_params";

/// A desk with the mock NIC, and its part of `/sys`.
fn desk() -> Desk {
    let desk = Desk::new();
    let source = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/export/mock_nic.rs");
    let mut rustc = Command::new("rustc");
    rustc.args(["--edition=2024", "--crate-type=cdylib", "-Dwarnings", source, "-o"]);
    assert!(rustc.arg(desk.0.path().join("nic.so")).status().unwrap().success());
    let device = desk.0.path().join("sys/class/net").join(DEVICE);
    for folder in [&device, &desk.0.path().join(PARAMETERS)] {
        fs::create_dir_all(folder).unwrap();
    }
    std::os::unix::fs::symlink("../0000:03:00.0", device.join("device")).unwrap();
    desk
}

/// Whether the script succeeded, and all that it and the NIC printed.
fn run(desk: &Desk, script: &str) -> (bool, String) {
    let wrapper = r#"dcb() { PATH="$PATH:/usr/sbin:/sbin" LD_PRELOAD=./nic.so command dcb "$@"; }"#;
    let script = format!("{wrapper}\n{}", script.replace("/sys/", "sys/"));
    let output = Command::new("sh").args(["-c", &script]).current_dir(&desk.0).output().unwrap();
    (output.status.success(), String::from_utf8([output.stdout, output.stderr].concat()).unwrap())
}

#[test]
fn dcb_takes_the_commands_and_the_nic_gets_the_settings() {
    let desk = desk();
    desk.write("leaf.yaml", LEAF);
    let export = |arguments| desk.expect(0, &format!("export dcb {arguments} --dev {DEVICE}"));
    let parameter = |name| fs::read_to_string(desk.0.path().join(PARAMETERS).join(name)).unwrap();

    let (script, notes) = export("leaf.yaml");
    let (has_run, told) = run(&desk, &script);
    assert!(has_run && !desk.0.path().join("ran").exists(), "{told}");
    assert_has(
        &told,
        &[
            &format!("dev {DEVICE}\ndcbx 0x9\n"),
            "ets bw [25, 75, 0, 0, 0, 0, 0, 0] tsa [2, 2, 0, 0, 0, 0, 0, 0] tc [0, 0, 0, 1, 0, 0, 2, 0]",
            "pfc 00001000",
            "app selector 5 protocol 26 priority 3",
            "app selector 5 protocol 27 priority 0",
            "app selector 5 protocol 48 priority 6",
        ],
    );
    assert_eq!([parameter("np_cnp_dscp"), parameter("np_cnp_prio")], ["48\n", "6\n"]);
    assert_has(&notes, &["export a lab to set them"]);
    // The mock leaves `dcb` able to refuse.
    assert!(!run(&desk, &script.replace("1:75", "1:76")).0);
    assert!(!run(&desk, &script.replace("prio-pfc", "pfc-prio")).0);

    for arguments in ["sonic", "lossy", "none", "none --set classes.default.strict=true", "spray"] {
        let (has_run, told) = run(&desk, &export(arguments).0);
        assert!(has_run, "{arguments}: {told}");
    }

    // The preset gives the NIC's own defaults, as NVIDIA's manual lists them.
    let (script, notes) =
        export("incast-untuned --host h2 --set hosts.h2.dcqcn.additive_increase=20M");
    assert!(run(&desk, &script).0 && !notes.contains("changed"), "{notes}");
    for (name, value) in [
        ("rp_dce_tcp_g", 1019),
        ("rp_dce_tcp_rtt", 1),
        ("rp_initial_alpha_value", 1023),
        ("rp_rate_reduce_monitor_period", 4),
        ("rp_time_reset", 300),
        ("rp_min_rate", 1),
        ("rp_ai_rate", 20),
    ] {
        assert_eq!(parameter(name), format!("{value}\n"), "{name}");
    }

    fs::remove_dir_all(desk.0.path().join(PARAMETERS)).unwrap();
    let (has_run, told) = run(&desk, &script);
    assert!(!has_run && told.contains("pfc 00001000") && told.contains("DCQCN is not"), "{told}");
}

#[test]
fn what_a_nic_cannot_do_as_the_labs_host_does_is_named() {
    let host = "host.congestion_control=dcqcn";
    let notes =
        Desk::new().expect(0, &format!("export dcb incast --set {host} --set host.ack_every=4")).1;
    assert_has(
        &notes,
        &["the paper's DCQCN", "`dcqcn.byte_counter`", "`ack_every`", "the host h1"],
    );
}
