//! Machines and NICs that tests cannot have, as made-up facts.

use weir_pipeline::units::{Bytes, Rate};
use weir_xdp::examine::{
    Channels, Dcb, FlowControl, Interface, Machine, Probe, Toggle, Use, XdpSupport,
};

use super::mode::Xdp;
use super::{Finding, Level, interface, machine, mode, shell};

type Change<T> = fn(&mut T);

const FULL_XDP: XdpSupport = XdpSupport {
    native: true,
    redirect: true,
    multi_buffer: true,
    zero_copy: true,
    zero_copy_multi_buffer: false,
};

fn machine_with(change: impl FnOnce(&mut Machine)) -> Machine {
    let mut machine = Machine {
        kernel: Ok("6.12.9-amd64".into()),
        binary: Some("/opt/my tools/weir".into()),
        missing_capabilities: Vec::new(),
        memlock: None,
        af_xdp: Probe::Works,
        program: Probe::Works,
        namespaces: Probe::Works,
    };
    change(&mut machine);
    machine
}

fn nic_with(change: impl FnOnce(&mut Interface)) -> Interface {
    let mut nic = Interface {
        name: "eth0".into(),
        driver: Some("mlx5_core".into()),
        is_ethernet: true,
        is_virtual: false,
        is_enabled: true,
        has_carrier: true,
        speed: Some(Rate(25_000_000_000)),
        mtu: 1500,
        channels: Channels { combined: 1, ..Channels::default() },
        attached: None,
        xdp: Ok(FULL_XDP),
        uses: Ok(Vec::new()),
        offloads: Ok([("rx-vlan-hw-parse".into(), Toggle::Changeable)].into()),
        private_flags: Ok([].into()),
        qdiscs: Ok(Vec::new()),
        flow_control: Ok(Some(FlowControl::default())),
        dcb: Ok(Dcb::default()),
        peer: None,
    };
    change(&mut nic);
    nic
}

/// Each warning and error, as `LEVEL CHECK: FIX`.
fn problems(findings: &[Finding]) -> String {
    let lines = findings.iter().filter(|it| it.level >= Level::Warning).map(|it| {
        format!("{} {}: {}", it.level, it.check, it.fix.as_deref().unwrap_or("no command"))
    });
    lines.collect::<Vec<_>>().join("\n")
}

#[test]
fn each_fault_of_a_machine_is_its_only_problem() {
    let grant = "setcap cap_net_admin,cap_net_raw,cap_bpf,cap_ipc_lock+ep '/opt/my tools/weir'";
    let cases: &[(Change<Machine>, &str)] = &[
        (|_| {}, ""),
        (|it| it.kernel = Ok("5.18.0".into()), ""),
        (|it| it.kernel = Ok("99999999999.x".into()), ""),
        (|it| it.kernel = Ok("5.14.0-503.el9".into()), "warning kernel: no command"),
        (
            |it| (it.kernel, it.program) = (Ok("5.4.0".into()), Probe::Untried),
            "error kernel: no command",
        ),
        (|it| it.memlock = Some(Bytes(8 << 20)), &format!("error memlock: {grant}")),
        (|it| it.memlock = Some(Bytes(512 << 20)), &format!("warning memlock: {grant}")),
        (|it| it.memlock = Some(Bytes(1 << 30)), ""),
        (|it| it.af_xdp = Probe::Fails("no such family".into()), "error af-xdp: no command"),
        (|it| it.program = Probe::Fails("refused".into()), "error xdp-program: no command"),
        (|it| it.namespaces = Probe::Fails("refused".into()), ""),
    ];
    for (change, expected) in cases {
        assert_eq!(problems(&machine::judge(&machine_with(change))), *expected);
    }
}

#[test]
fn each_fault_of_a_nic_is_its_only_problem() {
    let cases: &[(Change<Interface>, &str)] = &[
        (|_| {}, ""),
        (|it| it.has_carrier = false, "warning link: no command"),
        (|it| it.channels.combined = 64, "warning queues: ethtool -L eth0 combined 1"),
        (|it| it.channels.rx = 4, "warning queues: ethtool -L eth0 rx 0 combined 1"),
        (|it| it.driver = Some("i40e".into()), "warning pause: no command"),
        (|it| it.driver = Some("ice".into()), "warning pause: no command"),
        (
            |it| it.flow_control = Ok(Some(FlowControl { rx: true, tx: true })),
            "warning flow-control: ethtool -A eth0 rx off tx off",
        ),
        (
            |it| it.flow_control = Ok(Some(FlowControl { rx: false, tx: true })),
            "warning flow-control: ethtool -A eth0 rx off tx off",
        ),
        (
            |it| it.dcb = Ok(Dcb { pfc_priorities: 1 << 3, firmware_negotiates: false }),
            "warning hardware-pfc: dcb pfc set dev eth0 prio-pfc all:off",
        ),
        (
            |it| it.dcb = Ok(Dcb { pfc_priorities: 0, firmware_negotiates: true }),
            "warning firmware-lldp: dcb dcbx set dev eth0 host ieee",
        ),
        (
            |it| it.private_flags = Ok([("disable-fw-lldp".into(), false)].into()),
            "warning firmware-lldp: ethtool --set-priv-flags eth0 disable-fw-lldp on",
        ),
        (
            |it| it.private_flags = Ok([("fw-lldp-agent".into(), true)].into()),
            "warning firmware-lldp: ethtool --set-priv-flags eth0 fw-lldp-agent off",
        ),
        (|it| it.private_flags = Ok([("disable-fw-lldp".into(), true)].into()), ""),
        (
            |it| it.offloads = Ok([("rx-vlan-hw-parse".into(), Toggle::Fixed)].into()),
            "warning vlan: no command",
        ),
        (
            |it| it.offloads = Ok([("rx-lro".into(), Toggle::Changeable)].into()),
            "warning xdp-mode: ethtool -K eth0 rx-lro off rx-gro-hw off\n\
             warning offloads: ethtool -K eth0 rx-lro off",
        ),
        (
            |it| {
                it.driver = Some("virtio_net".into());
                it.offloads = Ok([("rx-gro-hw".into(), Toggle::Fixed)].into());
            },
            "warning offloads: no command",
        ),
        (
            |it| (it.mtu, it.xdp) = (9000, Ok(XdpSupport { multi_buffer: false, ..FULL_XDP })),
            "warning xdp-mode: ip link set dev eth0 mtu 1500",
        ),
        (
            |it| it.xdp = Ok(XdpSupport { redirect: false, ..FULL_XDP }),
            "warning xdp-mode: no command",
        ),
        (
            |it| {
                it.uses =
                    Ok(vec![Use::DefaultRoute { is_ipv6: false, table: 254, is_multipath: true }])
            },
            "error in-use: no command",
        ),
    ];
    for (change, expected) in cases {
        let report = interface::judge(&nic_with(change), &machine_with(|_| {}));
        assert_eq!(problems(&report.findings), *expected);
    }
}

#[test]
fn an_mtu_that_needs_several_chunks_needs_linux_6_6() {
    for (kernel, mtu, expected) in [
        ("6.5.13", 3818, ""),
        ("6.5.13", 3819, "error mtu: ip link set dev eth0 mtu 3818"),
        ("6.6.0", 3819, ""),
    ] {
        let machine = machine_with(|it| it.kernel = Ok(kernel.into()));
        let report = interface::judge(&nic_with(|it| it.mtu = mtu), &machine);
        assert_eq!(problems(&report.findings), expected);
    }
}

#[test]
fn the_mode_comes_from_the_kernel_or_else_from_the_drivers_name() {
    for (driver, support, mtu, xdp, zero_copy) in [
        ("e1000e", Some(FULL_XDP), 1500, Xdp::Native, true),
        ("mlx5_core", Some(FULL_XDP), 9000, Xdp::Native, false),
        (
            "ice",
            Some(XdpSupport { zero_copy_multi_buffer: true, ..FULL_XDP }),
            9000,
            Xdp::Native,
            true,
        ),
        ("ixgbe", None, 1500, Xdp::Native, true),
        ("ixgbe", None, 3800, Xdp::Generic, false),
        ("veth", None, 3800, Xdp::Native, false),
        ("e1000e", None, 1500, Xdp::Generic, false),
    ] {
        let (mode, finding) = mode::predict(&nic_with(|it| {
            (it.driver, it.mtu) = (Some(driver.into()), mtu);
            it.xdp = support.ok_or("too old".into());
        }));
        assert_eq!((mode.xdp, mode.zero_copy), (xdp, zero_copy), "{driver} at {mtu}");
        assert_eq!([mode.inferred, finding.message.contains("too old")], [support.is_none(); 2]);
    }
}

#[test]
fn what_was_not_found_out_is_never_called_ok() {
    let nic = nic_with(|it| {
        let why = || String::from("busy");
        (it.uses, it.offloads, it.qdiscs) = (Err(why()), Err(why()), Err(why()));
        (it.flow_control, it.dcb) = (Err(why()), Err(why()));
    });
    let findings = interface::judge(&nic, &machine_with(|_| {})).findings;
    let unknown: Vec<_> =
        findings.iter().filter(|it| it.level == Level::Unknown).map(|it| it.check).collect();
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
