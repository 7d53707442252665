use weir_pipeline::settings::{Alpha, ClassSettings, Limit, Service};
use weir_pipeline::units::Priority;

use super::*;

fn resolve_on(clock: Clock, text: &str) -> Result<Resolved, Error> {
    let config = SwitchConfig::new(Node::from_text("sw.yaml", text)?)?;
    config
        .resolve(clock, &vec![Interface::assumed(Mac::default()); config.interface_names().count()])
}

fn resolve(text: &str) -> Resolved {
    resolve_on(Clock::Real, text).unwrap()
}

fn refusal(text: &str) -> String {
    resolve_on(Clock::Real, text).unwrap_err().to_string()
}

fn class(resolved: &Resolved, port: usize, priority: u8) -> &ClassSettings {
    &resolved.settings.ports[port].classes[Priority::new(priority)]
}

const TWO_PORTS: &str = "ports:\n  p1:\n  p2: {}\n";

#[test]
fn the_roce_profile_is_the_default() {
    let resolved = resolve(TWO_PORTS);
    let port = &resolved.settings.ports[0];
    assert_eq!((port.table.dscp[26], port.table.dscp[48], port.table.default), (3, 6, 0));
    assert_eq!((port.link.speed, port.obey_pfc.0), (Rate::GIGABIT, 1 << 3));
    assert_eq!(class(&resolved, 0, 3).limit, Limit::Dynamic(Alpha::new(0.125)));
    assert_eq!(class(&resolved, 1, 6).service, Service::Strict);
}

#[test]
fn maps_merge_lists_replace_null_removes_and_limit_is_replaced_whole() {
    let resolved = resolve(&format!(
        "{TWO_PORTS}classes:\n  cnp: null\n  roce:\n    match: {{dscp: [3, 4]}}\n    \
         limit: {{static: 100KB}}\n    ecn: {{min: 1KB}}\n    strict: true\n"
    ));
    let (roce, table) = (class(&resolved, 0, 3), resolved.settings.ports[0].table);
    assert_eq!((table.dscp[4], table.dscp[26], table.dscp[48], table.pcp[3]), (3, 255, 255, 3));
    assert_eq!((roce.limit, roce.service), (Limit::Static(Bytes(100_000)), Service::Strict));
    assert_eq!(roce.ecn.map(|ecn| (ecn.min.0, ecn.max.0)), Some((1000, 1_500_000)));
}

#[test]
fn a_port_overrides_its_defaults_and_its_classes() {
    let resolved = resolve(
        "port_defaults: {speed: 100M, trust: pcp}\n\
         ports: {a: {}, b: {speed: 10M, classes: {roce: {headroom: 9KB}}}}",
    );
    let ports = &resolved.settings.ports;
    assert_eq!((ports[0].link.speed.0, ports[1].link.speed.0), (100_000_000, 10_000_000));
    assert_eq!((ports[1].table.trust_pcp, class(&resolved, 1, 3).headroom), (1, Bytes(9000)));
    assert!(class(&resolved, 0, 3).headroom > Bytes(250_000));
}

#[test]
fn files_as_people_save_them_read_the_same() {
    let clean = resolve("ports:\n  a: {speed: 100M, mtu: 4200}\n  b: {speed: 100M, mtu: 4200}\n");
    for text in [
        "---\r\nports:\r\n  a: {speed: 100 Mb/s, mtu: '4200'}\r\n  b: {speed: \"0.1G\", mtu: 4200} # b\r\n...\r\n",
        "x-fast: &fast {speed: 100M, mtu: 1500}\nports:\n  a: &a {<<: *fast, mtu: 4200}\n  b: *a\nclasses:\n",
        r#"{"version": 1, "ports": {"a": {"speed": "100M", "mtu": 4200.0}, "b": {"speed": "100M", "mtu": 4200}}}"#,
    ] {
        assert_eq!(resolve(text), clean, "{text}");
    }
}

#[test]
fn errors_name_the_line_the_key_and_the_cause() {
    for (rest, expected) in [
        ("clases: {}", "sw.yaml:4:1: unknown key `clases`; did you mean `classes`?"),
        (
            "classes:\n  roce:\n    wieght: 3",
            "sw.yaml:6:5: classes.roce: unknown key `wieght`; did you mean `weight`?",
        ),
        ("buffer:\n  shared: 12M", "sw.yaml:5:3: buffer.shared: `12M` could be 12MB or 12MiB"),
        ("buffer: {shared: 900TB}", "sw.yaml:4:10: buffer.shared: the most is 100GB"),
        ("ports: {}", "sw.yaml:4:1: duplicate key `ports`, first on line 1"),
        (
            "classes: {roce: {ecn: {min: 2MB}}}",
            "classes.roce.ecn: `min` (2MB) is above `max` (1.5MB)",
        ),
        (
            "classes: {mine: {priority: 3}}",
            "classes.mine.priority: the class `roce` also has priority 3",
        ),
        ("classes: {default: ~}", "the class `default` must stay"),
        ("static_macs: {'02:00:00:00:00:02': p3}", "unknown port `p3`"),
        ("profile: rocee", "sw.yaml:4:1: profile: unknown profile `rocee`; did you mean `roce`?"),
        ("queueing: fifo", "unknown value `fifo`; the choices are voq, input_fifo, output_fifo"),
        ("version: 2", "this Weir reads version 1, not 2"),
        ("buffer: [1", "not valid YAML"),
        ("profile:\u{a0}roce\nqueueing: voq", "line 4 has a no-break space"),
        ("dataplane: {threads: 0}", "dataplane.threads: a switch has 1 to 64 threads"),
        ("dataplane: {cores: 0-99}", "dataplane.cores: a switch has 1 to 64 threads"),
        ("dataplane: {cores: [0-2, 1]}", "dataplane.cores: core 1 is listed twice"),
        ("dataplane: {cores: '2,2'}", "dataplane.cores: core 2 is listed twice"),
        ("dataplane: {threads: 3, cores: [4, 5]}", "one core for each thread: 3, not 2"),
        ("dataplane: {realtime_priority: 0}", "`0` is not a priority from 1 to 99; `off` also"),
        (
            "port_defaults: {reaction: 5s}",
            "`buffer.memory` allows 4GB; raise it, or lower `reaction`",
        ),
    ] {
        let message = refusal(&format!("{TWO_PORTS}{rest}\n"));
        assert!(message.contains(expected), "{message}");
    }
}

#[test]
fn cores_keep_the_order_that_they_were_written_in() {
    for cores in ["[5, 1-2]", "5,1-2", "'5, 1, 2'"] {
        let text = format!("{TWO_PORTS}dataplane:\n  cores: {cores}");
        let config = SwitchConfig::new(Node::from_text("sw.yaml", &text).unwrap()).unwrap();
        assert_eq!(config.file.dataplane.cores(), [5, 1, 2].map(Some));
    }
}

#[test]
fn an_alias_bomb_is_refused() {
    let level = |n: usize| format!("x-{}: &a{0} [{}]\n", n + 1, format!("*a{n}, ").repeat(9));
    let text = format!("x-0: &a0 [1]\n{}", (0..20).map(level).collect::<String>());
    assert!(refusal(&text).contains("aliases expand to more than 2000000 values"));
}

#[test]
fn a_file_past_a_limit_is_told_the_limit() {
    for depth in [40, 100_000] {
        let text = format!("ports: {}{}", "[".repeat(depth), "]".repeat(depth));
        assert!(refusal(&text).contains("nest at most 32 deep"), "{depth}");
    }
    assert!(
        refusal(&format!("ports:\n{}", "- 1\n".repeat(4_000_000))).contains("at most 4000000 keys")
    );
    assert!(refusal(&format!("{TWO_PORTS}trimming: {{size: 1B}}")).contains("96B to 1024B"));
    assert!(
        refusal("ports: {p1: {mtu: 5000000000}}").contains("5000000000 is too large; the most is")
    );
}

#[test]
fn auto_headroom_follows_the_arithmetic() {
    let resolved = resolve_on(Clock::Lab, "ports: {p: {speed: 100G, cable: 300m}}").unwrap();
    // 3 µs there and back, 394 quanta, three full frames and the XOFF; 84 B of line for each cell.
    let line: u64 = 37_500 + 394 * 64 + 3 * 1546 + 84;
    assert_eq!(class(&resolved, 0, 3).headroom.0, line.div_ceil(84) * 256);
}

#[test]
fn the_fill_depth_covers_the_lossy_rings_and_a_stall() {
    let resolved = resolve(TWO_PORTS);
    let port = &resolved.memory.ports[0][0];
    let lossy = u64::from(port.rings[0] + port.rings[6] + port.rings[8]);
    assert!(
        port.fill_depth - lossy >= 10_000 && u64::from(port.rings[3]) >= port.fill_depth - lossy
    );
}

#[test]
fn scarce_chunks_are_kept_from_lossy_classes() {
    let resolved = resolve(&format!("{TWO_PORTS}buffer: {{memory: 110MB}}"));
    let buffer = resolved.settings.buffer;
    assert!(
        buffer.shared_chunks < 12_000_000 / 256 && buffer.lossy_chunks <= buffer.shared_chunks / 2
    );
    assert!(resolved.memory.bytes() <= Bytes(110_000_000));
}

#[test]
fn a_pause_must_outlast_a_full_frame() {
    assert!(refusal("ports: {p1: {mtu: 4200, pause_quanta: 64}}").contains("under 92 quanta"));
    assert_eq!(resolve("ports: {p1: {pause_quanta: 64}}").settings.ports[0].link.pause_quanta, 64);
}

#[test]
fn another_switch_lends_its_classes_and_not_its_ports() {
    let leaf = concat!(env!("CARGO_MANIFEST_DIR"), "/../../configs/switches/leaf.yaml");
    let resolved = resolve(&format!("profile: '{leaf}'\n{TWO_PORTS}"));
    assert_eq!(resolved.settings.ports.len(), 2);
    assert!(!class(&resolved, 0, 3).flood_unknown && resolved.settings.routing.routes.is_empty());
}

#[test]
fn an_empty_file_is_named_in_its_error() {
    assert!(refusal("").starts_with("sw.yaml: ports:"), "{}", refusal(""));
}

fn set(document: &Document, assignments: &str) -> Result<Document, String> {
    let assignments: Vec<_> = assignments.split(' ').map(String::from).collect();
    document.with(&assignments).map_err(|error| error.to_string())
}

#[test]
fn set_edits_the_settings_as_they_stand() {
    let text = "ports: {p1: {}}\nport_defaults: {speed: 10M}\ngateways: {1: 10.0.0.1/24}";
    let start = Document::new(vec![Node::from_text("sw.yaml", text).unwrap()]).unwrap();
    let settings = |document: &Document| {
        document.config().resolve(Clock::Real, &[Interface::assumed(Mac::default())]).unwrap()
    };

    let overridden = set(&start, "ports.p1.speed=1G ports.p1.classes.roce.ecn.min=1KB").unwrap();
    let undone =
        set(&overridden, "ports.p1.speed=null ports.p1.classes.roce.ecn.min=null").unwrap();
    assert_eq!(settings(&undone), settings(&start));

    let bare =
        set(&set(&start, "classes.roce.match=null").unwrap(), "classes.roce.match.roce=true");
    assert_eq!(
        bare.unwrap().whole()["classes"]["roce"]["match"],
        serde_json::json!({"roce": true})
    );

    let lossy = set(&overridden, "profile=lossy routes.10.5.0.0/16=10.0.0.2").unwrap();
    let differences = overridden.differences(&lossy);
    let keys: Vec<_> = differences.iter().map(|difference| &*difference.key).collect();
    assert_eq!(keys[keys.len() - 2..], ["classes.roce.lossless", "routes.\"10.5.0.0/16\""]);
}

#[test]
fn a_misspelt_key_removes_nothing_and_says_so() {
    let start = Document::new(vec![Node::from_text("sw.yaml", TWO_PORTS).unwrap()]).unwrap();
    assert!(set(&start, "classes.roce.ecn.minn=null").unwrap_err().contains("did you mean `min`"));
    assert!(set(&start, "ports.nope=null").unwrap_err().contains("nothing to remove"));
    assert!(refusal(&format!("{TWO_PORTS}bufer: null")).starts_with("sw.yaml:4:1: unknown key"));
}

#[test]
fn a_lags_keys_reach_its_members() {
    let resolved = resolve(
        "ports: {p1: {}, p2: {description: own}, p3: {}}\n\
         port_defaults: {speed: 10M, mtu: 1400}\n\
         lags: {po1: {members: [p2, p3], mtu: 1300, description: up, vlan: {access: 7}}}\n\
         static_macs: {'02:00:00:00:00:01': po1, '02:00:00:00:00:02': p3}",
    );
    let ports = resolved.settings.ports.iter();
    let seen = ports.map(|it| {
        (it.mtu, it.link.speed.0 / 1_000_000, it.description.as_deref(), it.vlan.carries(1))
    });
    let expected =
        [(1400, 10, None, true), (1300, 10, Some("own"), false), (1300, 10, Some("up"), false)];
    assert_eq!(Vec::from_iter(seen), expected);
    assert!(resolved.settings.macs.fixed.iter().all(|(_, port)| port.0 == 1));
}

#[test]
fn lags_mirrors_and_taps_that_cannot_work_are_refused_at_their_place() {
    for (rest, place, cause) in [
        ("lags: {a: {members: []}}", "lags.a.members", "needs a member"),
        ("lags: {a: {members: [p9]}}", "lags.a.members", "p9"),
        ("lags: {a: {members: [p1, p1]}}", "lags.a.members", "member of a already"),
        ("lags: {a: {members: [p1]}, b: {members: [p1]}}", "lags.b.members", "member of a already"),
        ("lags: {p1: {members: [p1]}}", "lags.p1", "a name of its own"),
        ("lags: {a: {members: [p1, p3]}}", "lags.a.members", "differ in `vlan`"),
        ("lags: {p3: {members: [p1]}}", "lags.p3", "a name of its own"),
        ("lags: {a: {members: [p1], mtu: 5}}", "lags.a.mtu", "68 to"),
        ("lags: {a: {members: [p3], vlan: {access: 3}}}", "lags.a.vlan", "p3 has another"),
        ("lags: {a: {members: [p1], min_links: 2}}", "lags.a.min_links", "1 to 1"),
        ("mirrors: {m: {from: p1, to: p1}}", "mirrors.m.from", "sends a mirror's copies"),
        ("mirrors: {m: {from: [], to: p1}}", "mirrors.m.from", "needs a port"),
        (
            "mirrors: {m: {from: p1, to: p2}}\nlags: {a: {members: [p1, p2]}}",
            "mirrors.m.to",
            "in no LAG",
        ),
        ("control_plane: linux\nlags: {a/b: {members: [p1], routed: true}}", "lags.a/b", "`w-a/b`"),
        (
            "control_plane: linux\ngateways: {1: []}\nlags: {vlan1: {members: [p1], routed: true}}",
            "lags.vlan1",
            "another interface's",
        ),
    ] {
        let error =
            refusal(&format!("ports: {{p1: {{}}, p2: {{}}, p3: {{vlan: {{access: 2}}}}}}\n{rest}"));
        assert!(error.contains(place) && error.contains(cause), "{rest}: {error}");
    }
}

#[test]
fn a_lag_that_is_disabled_or_held_overrules_its_members() {
    let text = "ports: {p1: {enabled: true, hold: false}}\nlags: {a: {members: p1, enabled: false, hold: true}}";
    let port = &resolve(text).settings.ports[0];
    assert_eq!((port.is_enabled, port.is_held), (false, true));
}
