//! `weir export`, through the binary.

#[cfg(target_os = "linux")]
#[path = "export/dcb.rs"]
mod dcb;
#[path = "sonic/desk.rs"]
mod desk;
#[path = "export/nvue.rs"]
mod nvue;
#[path = "export/sonic.rs"]
mod sonic;

use desk::Desk;

/// A switch with one of everything that an export carries.
const LEAF: &str = r#"
name: leaf1
port_defaults: { speed: 100G, mtu: 4200, cable: 2.5m }
ports:
  a: { vlan: { access: 10 }, description: "it's $(touch ran) `touch ran`; \"é\" \\" }
  b: { vlan: { trunk: [10, 20-21], native: 1 }, classes: { roce: { ecn: { max: 900KB } } } }
  c: { addresses: [10.9.0.0/31, "fd00:9::/127"], enabled: false }
  d: {}
  e: {}
lags: { up: { members: [d, e], lacp: true, addresses: [10.9.0.2/31] } }
gateways: { 10: [10.0.10.1/24] }
routes: { default: [10.9.0.1, 10.9.0.3] }
classes: { roce: { limit: { alpha: 1/4 }, headroom: 90KB, weight: 30 }, default: { weight: 10 } }
watchdog: { detect: 400ms, restore: 800ms }
"#;

#[track_caller]
fn assert_has(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "no `{part}` in:\n{text}");
    }
}

#[test]
fn every_format_names_what_it_cannot_carry() {
    let desk = Desk::new();
    desk.write(
        "odd.yaml",
        "profile: spray
queueing: input_fifo
lldp: off
xdp: native
mirrors: { m: { from: [a], to: b } }
ports: { a: { obey_pause: true, partitions: [1], hold: true }, b: {} }
classes: { roce: { match: { roce: true } } }",
    );
    for format in ["sonic", "nvue", "dcb"] {
        let notes = desk.expect(0, &format!("export {format} odd.yaml")).1;
        let of_switch = ["`queueing`", "`lldp`", "`mirrors`", "`trimming`", "software (xdp)"];
        let of_parts = ["`obey_pause` (a)", "`partitions` (a)", "`hold` (a)", "`discard` (roce)"];
        assert_has(&notes, &[&of_switch[..], &of_parts, &["`match.roce` (roce)"]].concat());
        assert_has(&desk.expect(0, &format!("export {format} credit")).1, &["`credit` (roce)"]);
        let plain = desk.expect(0, &format!("export {format} pfc-only")).1;
        assert!(!plain.contains("`ecn") && !plain.contains("`watchdog"), "{plain}");
    }
}

#[test]
fn bad_input_is_named_and_nothing_is_written() {
    let desk = Desk::new();
    desk.write("leaf.yaml", LEAF);
    desk.write("empty.yaml", "");
    desk.write("typo.yaml", "ports: { a: { sped: 1G } }");
    for (arguments, cause) in [
        ("sonic empty.yaml", "the file is empty"),
        ("nvue typo.yaml", "typo.yaml:1:15"),
        ("dcb nothing", "unknown file, profile or lab"),
        ("sonic leaf.yaml --ports Ethernet0", "one name for each of a, b, c, d, e"),
        ("nvue roce --ports swp1,swp1", "`swp1` is named twice"),
        ("nvue roce --ports swp1;reboot", "expected a name such as swp1"),
        ("nvue roce --release 4.4", "expected 5.9 to 5.18"),
        ("sonic roce --switch s1", "--switch is for a lab"),
        ("sonic incast --switch s2", "unknown switch `s2`"),
        ("sonic roce --base qos.json", "qos.json: there is no PORT table"),
        ("sonic leaf.yaml --base buffers.json", "buffers.json: unknown port `a`"),
        ("dcb leaf.yaml --port z", "unknown port `z`"),
        ("dcb roce --dev ../x", "--dev: an interface's name"),
    ] {
        let (text, message) = desk.expect(2, &format!("export {arguments}"));
        assert!(text.is_empty() && message.contains(cause), "{arguments}: {message}");
    }
}
