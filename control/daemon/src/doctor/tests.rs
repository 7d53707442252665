//! Machines and NICs that tests cannot have, as made-up facts.

use weir_config::switch::XdpChoice;
use weir_linux::examine::{Dcb, FirmwareRoce, FlowControl, Interface, Offload, Use, XdpSupport};
use weir_pipeline::units::Bytes;
use weir_xdp::{Machine, Probe};

use super::interface::Intent;
use super::mode::Xdp;
use super::{Finding, Level, interface, machine, mode, shell};
use crate::preflight::tests::{FULL_XDP, kernel, nic_with};

type Change<T> = fn(&mut T);

const FIXED: Offload = Offload { is_on: true, is_changeable: false };

fn machine_with(change: impl FnOnce(&mut Machine)) -> Machine {
    let mut machine = Machine {
        kernel: kernel("6.12.9-amd64"),
        binary: Some("/opt/my tools/weir".into()),
        missing_capabilities: Vec::new(),
        af_xdp: Probe::Works,
        program: Probe::Works,
        namespaces: Probe::Works,
    };
    change(&mut machine);
    machine
}

fn judge(nic: &Interface, release: &str) -> Vec<Finding> {
    let (xdp, mtu) = (XdpChoice::Auto, nic.link.mtu);
    let intent = Intent { xdp, mtu, queues: 1, copy_reason: None, force: false };
    interface::judge(nic, &kernel(release), &intent).findings
}

/// Each warning and error, as `LEVEL CHECK: FIX`.
fn problems(findings: &[Finding]) -> String {
    let lines = findings.iter().filter(|finding| finding.level >= Level::Warning).map(|finding| {
        format!(
            "{} {}: {}",
            finding.level,
            finding.check,
            finding.fix.as_deref().unwrap_or("no command")
        )
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn each_fault_of_a_machine_is_its_only_problem() {
    let grant = "setcap cap_net_admin,cap_net_raw,cap_bpf,cap_ipc_lock+ep '/opt/my tools/weir'";
    let cases: &[(Change<Machine>, &str)] = &[
        (|_| {}, ""),
        (|machine| machine.kernel = kernel("6.1.0"), ""),
        (|machine| machine.kernel = kernel("99999999999.x"), ""),
        (|machine| machine.kernel = kernel("5.14.0-503.el9"), "warning kernel: no command"),
        (
            |machine| (machine.kernel, machine.program) = (kernel("5.4.0"), Probe::Untried),
            "error kernel: no command",
        ),
        (
            |machine| machine.kernel.memlock = Some(Bytes(8 << 20)),
            &format!("error memlock: {grant}"),
        ),
        (
            |machine| machine.kernel.memlock = Some(Bytes(512 << 20)),
            &format!("warning memlock: {grant}"),
        ),
        (|machine| machine.kernel.memlock = Some(Bytes(1 << 30)), ""),
        (
            |machine| machine.af_xdp = Probe::Fails("no such family".into()),
            "error af-xdp: no command",
        ),
        (
            |machine| machine.program = Probe::Fails("refused".into()),
            "error xdp-program: no command",
        ),
        (|machine| machine.namespaces = Probe::Fails("refused".into()), ""),
    ];
    for (change, expected) in cases {
        assert_eq!(problems(&machine::judge(&machine_with(change), None)), *expected);
    }
}

#[test]
fn each_fault_of_a_nic_is_its_only_problem() {
    let cases: &[(Change<Interface>, &str)] = &[
        (|_| {}, ""),
        (|nic| nic.channels.combined = 64, ""),
        (|nic| nic.flow_control = Ok(Some(FlowControl { autoneg: true, rx: true, tx: true })), ""),
        (|nic| nic.link.driver = "igb".into(), ""),
        (|nic| nic.link.driver = "macvlan".into(), "warning pause: no command"),
        (|nic| nic.link.driver = "i40e".into(), "warning pause: no command"),
        (|nic| nic.link.driver = "ice".into(), "warning pause: no command"),
        (|nic| nic.link.driver = "igc".into(), "warning pause: no command"),
        (|nic| nic.link.driver = "ixgbe".into(), "warning pause: no command"),
        (
            |nic| nic.firmware_roce = Ok(Some(FirmwareRoce { device: "pci/0000:01:00.0".into() })),
            "warning firmware-roce: devlink dev param set 'pci/0000:01:00.0' name enable_roce \
             value false cmode driverinit && devlink dev reload 'pci/0000:01:00.0'",
        ),
        (
            |nic| nic.dcb = Ok(Dcb { pfc_priorities: 1 << 3, firmware_negotiates: false }),
            "warning hardware-pfc: dcb pfc set dev eth0 prio-pfc all:off",
        ),
        (
            |nic| nic.dcb = Ok(Dcb { pfc_priorities: 0, firmware_negotiates: true }),
            "warning firmware-lldp: dcb dcbx set dev eth0 host ieee",
        ),
        (
            |nic| nic.private_flags = Ok([("disable-fw-lldp".into(), false)].into()),
            "warning firmware-lldp: ethtool --set-priv-flags eth0 disable-fw-lldp on",
        ),
        (
            |nic| nic.private_flags = Ok([("fw-lldp-agent".into(), true)].into()),
            "warning firmware-lldp: ethtool --set-priv-flags eth0 fw-lldp-agent off",
        ),
        (|nic| nic.private_flags = Ok([("disable-fw-lldp".into(), true)].into()), ""),
        (
            |nic| nic.offloads = Ok([("rx-vlan-hw-parse".into(), FIXED)].into()),
            "warning vlan: no command",
        ),
        (
            |nic| nic.offloads = Ok([("rx-gro-hw".into(), FIXED)].into()),
            "warning offloads: no command",
        ),
        (
            |nic| {
                nic.uses =
                    Ok(vec![Use::DefaultRoute { is_ipv6: false, table: 254, is_multipath: true }])
            },
            "error in-use: no command",
        ),
    ];
    for (change, expected) in cases {
        assert_eq!(problems(&judge(&nic_with(change), "6.12.9")), *expected);
    }
}

#[test]
fn an_mtu_that_needs_several_chunks_needs_linux_6_6() {
    for (release, mtu, expected) in [
        ("6.5.13", 3818, ""),
        ("6.5.13", 3819, "error mtu: ip link set dev eth0 mtu 3818"),
        ("6.6.0", 3819, ""),
    ] {
        assert_eq!(problems(&judge(&nic_with(|nic| nic.link.mtu = mtu), release)), expected);
    }
}

#[test]
fn the_mode_comes_from_the_kernel_or_else_from_the_drivers_name() {
    let single_buffer = XdpSupport { multi_buffer: false, ..FULL_XDP };
    for (driver, support, mtu, xdp) in [
        ("mlx5_core", Some(FULL_XDP), 9000, Xdp::Native),
        ("mlx5_core", Some(single_buffer), 9000, Xdp::Generic),
        ("mlx5_core", Some(XdpSupport { redirect: false, ..FULL_XDP }), 1500, Xdp::Generic),
        ("igc", Some(single_buffer), 1501, Xdp::Generic),
        ("ixgbe", None, 1500, Xdp::Native),
        ("ixgbe", None, 3800, Xdp::Generic),
        ("veth", None, 3800, Xdp::Native),
        ("e1000e", None, 1500, Xdp::Generic),
    ] {
        let nic = nic_with(|nic| {
            (nic.link.driver, nic.link.mtu) = (driver.into(), mtu);
            nic.xdp = support.ok_or("too old".into());
        });
        let (mode, finding) = mode::judge(&nic, XdpChoice::Auto, None);
        assert_eq!(mode.xdp, xdp, "{driver} at {mtu}");
        assert_eq!([mode.inferred, finding.message.contains("too old")], [support.is_none(); 2]);
    }
}

#[test]
fn what_was_not_found_out_is_never_called_ok() {
    let nic = nic_with(|nic| {
        let why = || String::from("busy");
        (nic.uses, nic.offloads, nic.qdiscs) = (Err(why()), Err(why()), Err(why()));
        (nic.flow_control, nic.dcb) = (Err(why()), Err(why()));
    });
    let findings = judge(&nic, "6.12.9");
    let unknown: Vec<_> = findings
        .iter()
        .filter(|finding| finding.level == Level::Unknown)
        .map(|finding| finding.check)
        .collect();
    assert_eq!(
        unknown.join(" "),
        "in-use offloads qdisc firmware-lldp hardware-pfc flow-control pause"
    );
}

#[test]
fn a_quoted_name_reaches_the_command_unchanged() {
    for name in ["eth0.5", "", "a'b", "$(id)`id`;*", "a\\b\"~", "\u{1b}[2J\u{9b}é"] {
        let word = shell::quote(name);
        assert!(!word.contains(char::is_control), "{word:?}");
        let script = format!("printf '<%s>' {word}");
        let output = std::process::Command::new("sh").args(["-c", &script]).output().unwrap();
        assert_eq!(String::from_utf8_lossy(&output.stdout), format!("<{name}>"));
    }
}
