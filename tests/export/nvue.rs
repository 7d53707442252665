//! `weir export nvue`

use super::{Desk, LEAF, assert_has};

#[test]
fn a_switch_becomes_nv_commands() {
    let desk = Desk::new();
    desk.write("leaf.yaml", LEAF);
    let (commands, notes) = desk.expect(0, "export nvue leaf.yaml");
    for command in [
        "system hostname leaf1",
        "bridge domain br_default vlan 1,10,20-21",
        "interface swp1 link speed 100G",
        "interface swp1 bridge domain br_default access 10",
        "interface swp2 bridge domain br_default untagged 1",
        "interface swp3 link state down",
        "interface swp3 ipv6 address fd00:9::/127",
        "interface bond1 bond member swp5",
        "interface bond1 bond mode lacp",
        "interface bond1 ipv4 address 10.9.0.2/31",
        "interface vlan10 ipv4 address 10.0.10.1/24",
        "vrf default router static 0.0.0.0/0 via 10.9.0.3",
        "qos mapping default-global dscp 26 switch-priority 3",
        "qos pfc default-global switch-priority 3",
        "qos pfc default-global cable-length 3",
        "qos congestion-control default-global traffic-class 0 ecn disable",
        "qos congestion-control default-global traffic-class 3 max-threshold 1500000",
        "qos congestion-control weir1 traffic-class 3 max-threshold 900000",
        "interface swp2 qos congestion-control profile weir1",
        "qos egress-scheduler default-global traffic-class 3 bw-percent 75",
        "qos egress-scheduler default-global traffic-class 1,2,4,5,6,7 mode strict",
        "qos pfc-watchdog robustness 4",
        "interface swp4 qos pfc-watchdog state enable",
        "qos advance-buffer-config default-global ingress-lossless-buffer shared-alpha alpha_1_4",
    ] {
        assert_has(&commands, &[&format!("\nnv set {command}\n")]);
    }
    assert!(!commands.contains("swp4 ipv4"), "{commands}");
    assert_has(
        &notes,
        &["`headroom` (roce)", "`reserved` (roce)", "`watchdog.restore`", "`buffer.shared`"],
    );
    let older = desk.expect(0, "export nvue leaf.yaml --release 5.11").0;
    assert_has(&older, &["swp3 ip address fd00:9::/127"]);
}

#[test]
fn a_profile_touches_no_link_or_bridge() {
    let desk = Desk::new();
    let commands = desk.expect(0, "export nvue roce").0;
    assert!(commands.lines().skip(1).all(|line| line.starts_with("nv set qos ")), "{commands}");
    let commands = desk.expect(0, "export nvue sonic --ports swp7s1").0;
    let own: Vec<_> =
        commands.lines().filter(|line| !line.contains("nv set qos ")).skip(1).collect();
    assert_eq!(own, ["nv set interface swp7s1 qos pfc-watchdog state enable"]);
}

#[cfg(unix)]
#[test]
fn a_shell_passes_users_text_on_as_it_is() {
    let desk = Desk::new();
    desk.write(
        "leaf.yaml",
        &LEAF.replace("leaf1", "'x; touch ran'").replace("  d: {}", "  d: { description: -h }"),
    );
    let (commands, notes) = desk.expect(0, "export nvue leaf.yaml");
    let script = format!("nv() {{ printf '<%s>' \"$@\"; }}\n{commands}");
    let output = std::process::Command::new("sh")
        .args(["-ec", &script])
        .current_dir(&desk.0)
        .output()
        .unwrap();
    let description = r#"<description><it's $(touch ran) `touch ran`; "é" \><set>"#;
    assert_has(&String::from_utf8(output.stdout).unwrap(), &[description]);
    assert!(output.status.success() && !desk.0.path().join("ran").exists());
    assert_has(&notes, &["not a valid host name", "starts with `-` (swp4)"]);
}
