use proptest::prelude::*;
use serde_json::{Value, json};
use weir_pipeline::settings::{
    Alpha, ClassSettings, LacpRate, Limit, Service, Settings, StormAction, VlanMode,
};
use weir_pipeline::units::{Bytes, Duration, Priorities, Priority, Rate};

use super::{Import, convert, resolve};

const BUFFERS: &str = include_str!("../../../tests/fixtures/sonic/buffers.json");
const QOS: &str = include_str!("../../../tests/fixtures/sonic/qos.json");
const WIRING: &str = include_str!("../../../tests/fixtures/sonic/wiring.json");

/// The files are called 1.json, 2.json and so on.
fn attempt(texts: &[&str]) -> Result<Import, String> {
    let files = (1..).zip(texts).map(|(number, text)| (format!("{number}.json"), (*text).into()));
    convert(&files.collect::<Vec<_>>(), None)
}

struct Imported {
    settings: Settings,
    notes: String,
}

impl Imported {
    fn texts(texts: &[&str]) -> Self {
        let import = attempt(texts).unwrap();
        Self { settings: resolve(&import.yaml).unwrap().settings, notes: import.notes.join("\n") }
    }

    fn json(file: Value) -> Self {
        Self::texts(&[&file.to_string()])
    }

    fn fixtures_and(more: Value) -> Self {
        Self::texts(&[BUFFERS, QOS, &more.to_string()])
    }

    fn class(&self, port: usize, priority: u8) -> &ClassSettings {
        &self.settings.ports[port].classes[Priority::new(priority)]
    }

    fn names(&self) -> Vec<&str> {
        self.settings.ports.iter().map(|port| &*port.name).collect()
    }

    #[track_caller]
    fn says(&self, note: &str) {
        assert!(self.notes.contains(note), "no `{note}` in:\n{}", self.notes);
    }
}

fn alpha(factor: f64) -> Limit {
    Limit::Dynamic(Alpha::new(factor))
}

#[test]
fn buffers_carry_over_with_xoff_as_headroom() {
    let imported = Imported::texts(&[BUFFERS, QOS]);
    assert_eq!(imported.settings.buffer.shared, Bytes(4_096_000 - 4 * 102_048 - 62_048));
    let near = imported.class(0, 3);
    assert_eq!((near.headroom, near.reserved), (Bytes(100_000), Bytes(2048)));
    assert_eq!((near.resume_offset, near.resume_floor), (Bytes(2000), Bytes(10_000 - 2048)));
    assert_eq!(near.limit, alpha(0.25));
    let far = imported.class(2, 3);
    assert_eq!((far.headroom, far.limit), (Bytes(60_000), Limit::Static(Bytes(300_000))));
    assert_eq!((far.resume_offset, far.resume_floor), (Bytes(0), Bytes(0)));
    assert_eq!(
        (imported.class(1, 0).limit, imported.class(1, 0).egress_limit),
        (alpha(2.0), Some(alpha(0.5)))
    );
}

#[test]
fn ports_and_qos_carry_over() {
    let imported = Imported::texts(&[BUFFERS, QOS]);
    assert_eq!(imported.names(), ["Ethernet0", "Ethernet4", "Ethernet12"]);
    let odd = &imported.settings.ports[2];
    assert_eq!((odd.link.speed, odd.mtu), (Rate(25_000_000_000), 1500));
    assert_eq!(odd.obey_pfc, Priorities::ALL);
    assert_eq!([24, 26, 32, 48].map(|dscp| odd.table.dscp[dscp]), [3, 3, 4, 6]);
    assert_eq!([0, 2].map(|port| imported.class(port, 4).lossless), [true, false]);
    assert_eq!(
        [0, 2].map(|at| imported.class(at, 6).service),
        [Service::Strict, Service::Weight(14)]
    );
    assert_eq!(imported.class(0, 3).service, Service::Weight(20));
    let ecn = imported.class(0, 3).ecn.unwrap();
    assert_eq!((ecn.min, ecn.max, ecn.probability), (Bytes(50_000), Bytes(200_000), 0.01));
    imported.says("left out: the tables NTP_SERVER");
    imported.says("left out: in PORT: fec");
}

#[test]
fn the_watchdog_runs_only_where_it_is_set() {
    let imported = Imported::texts(&[BUFFERS, QOS]);
    let watchdog = imported.class(0, 3).watchdog.unwrap();
    assert_eq!([watchdog.detect, watchdog.restore], [300, 600].map(Duration::from_millis));
    assert_eq!(watchdog.action, StormAction::Forward);
    assert_eq!((imported.class(0, 4).watchdog, imported.class(2, 3).watchdog), (None, None));
    imported.says("twice its detection time (Ethernet0, Ethernet4)");
    imported.says("in PFC_WD: POLL_INTERVAL");
}

#[test]
fn there_is_no_watchdog_without_pfcwd_sw_enable() {
    let imported =
        Imported::fixtures_and(json!({ "PFC_WD|Ethernet12": { "detection_time": "300" } }));
    assert!(imported.class(2, 3).lossless && imported.class(2, 3).watchdog.is_none());
    imported.says("no `pfcwd_sw_enable`: SONiC runs none (Ethernet12)");
}

#[test]
fn only_the_dscp_map_comes_from_global() {
    let imported = Imported::json(json!({
        "PORT": { "p1": {} },
        "DSCP_TO_TC_MAP": { "OTHER": {}, "M": { "26": "3" } },
        "DOT1P_TO_TC_MAP": { "M": { "2": "3" } },
        "TC_TO_QUEUE_MAP": { "M": { "3": "5" } },
        "PORT_QOS_MAP": { "global": {
            "dscp_to_tc_map": "M", "dot1p_to_tc_map": "M", "tc_to_queue_map": "M", "pfc_enable": "3",
        } },
    }));
    let table = &imported.settings.ports[0].table;
    assert_eq!((table.dscp[26], table.pcp[2]), (3, weir_classifier::UNCLAIMED));
    assert!(!imported.class(0, 3).lossless);
    imported.says("SONiC leaves it out (dot1p_to_tc_map, tc_to_queue_map, pfc_enable)");
}

#[test]
fn vlans_port_channels_and_addresses_carry_over() {
    let Imported { settings, .. } = Imported::texts(&[BUFFERS, QOS, WIRING]);
    let member = |untagged, tagged: &[u16]| VlanMode::Member {
        untagged,
        tagged: tagged.iter().copied().collect(),
    };
    assert_eq!(
        [0, 1, 5].map(|port| settings.ports[port].vlan.clone()),
        [member(Some(10), &[]), member(Some(10), &[11, 12]), member(None, &[])]
    );
    let [lag] = &settings.lags[..] else { panic!("{:?}", settings.lags) };
    let members: Vec<_> = lag.members.iter().map(|port| &settings.ports[port.index()]).collect();
    assert_eq!((&*lag.name, lag.lacp, lag.min_links), ("PortChannel7", Some(LacpRate::Fast), 2));
    assert_eq!(
        Vec::from_iter(members.iter().map(|port| (&*port.name, port.mtu))),
        [("Ethernet16", 9000), ("Ethernet20", 9000)]
    );
    let own = settings.routing.gateways.iter();
    assert_eq!(
        Vec::from_iter(own.map(|own| format!(
            "{} {}",
            settings.domain_name(own.domain),
            own.address
        ))),
        [
            "vlan10 10.0.10.1/24",
            "Ethernet12 10.9.0.2/31",
            "PortChannel7 10.9.0.0/31",
            "PortChannel7 fd00:9::/127"
        ]
    );
    assert_eq!(format!("{:?}", settings.routing.routes[0].via), "[10.9.0.1, 10.9.0.3]");
    assert_eq!([4, 5].map(|port| settings.ports[port].is_enabled), [true, false]);
    assert_eq!(settings.name.as_deref(), Some("leaf1"));
}

#[test]
fn wiring_that_weir_cannot_have_is_named() {
    let more = json!({
        "INTERFACE": { "Ethernet24": { "vrf_name": "Vrf1" }, "Ethernet24|10.0.10.1/24": {} },
        "VLAN_MEMBER": { "Vlan10|Ethernet16": {}, "Vlan10|Ethernet12": {} },
        "VLAN_INTERFACE": { "Vlan11|10.0.10.2/24": {} },
        "STATIC_ROUTE": {
            "10.1.0.0/16": { "nexthop": "10.9.0.1,10.9.0.3,192.0.2.1", "distance": "0,200,0" },
        },
    });
    let imported = Imported::texts(&[BUFFERS, QOS, WIRING, &more.to_string()]);
    assert_eq!(imported.settings.routing.gateways.len(), 4);
    assert_eq!(format!("{:?}", imported.settings.routing.routes[1].via), "[10.9.0.1]");
    imported.says("routing in a VRF: Weir has one table (Ethernet24)");
    imported.says("in a port channel (Ethernet16)");
    imported.says("a routed port in a VLAN stays routed (Ethernet12)");
    imported.says("already in use (Vlan11|10.0.10.2/24)");
    imported.says("none of the switch's subnets (10.1.0.0/16)");
}

#[test]
fn bare_ports_get_what_the_built_in_profile_has() {
    let imported = Imported::json(json!({
        "PORT": { "p1": {} },
        "DEVICE_METADATA": { "localhost": { "default_pfcwd_status": "enable" } },
        "PORT_QOS_MAP": { "p1": { "pfc_enable": "3,4", "pfcwd_sw_enable": "3,4" } },
    }));
    let built_in = &resolve("profile: sonic\nports: { p1: {} }").unwrap().settings.ports[0];
    assert_eq!(imported.settings.ports[0].table.dscp, built_in.table.dscp);
    for priority in built_in.priorities {
        let outline = |class: &ClassSettings| {
            let watchdog = class.watchdog.filter(|_| class.lossless);
            (
                class.name.clone(),
                class.limit,
                class.egress_limit,
                class.ecn,
                class.service,
                watchdog,
            )
        };
        assert_eq!(
            outline(imported.class(0, priority.get())),
            outline(&built_in.classes[priority])
        );
    }
    for assumed in ["speed 100G", "cable 5m", "mtu 9100", "a cell of"] {
        imported.says(&format!("assumed: {assumed}"));
    }
    Imported::json(json!({ "PORT": { "p1": {} } })).says("assumed: PFC on priorities 3, 4");
}

#[test]
fn every_layout_gives_the_same_document() {
    let nested: Value = serde_json::from_str(BUFFERS).unwrap();
    let flattened = |suffix: &str, separator: &str| {
        let mut flat = serde_json::Map::new();
        for (table, entries) in nested.as_object().unwrap() {
            for (key, fields) in entries.as_object().unwrap() {
                let mut fields = fields.clone();
                for (name, value) in fields.as_object_mut().unwrap() {
                    let text = value.as_str().unwrap().to_owned();
                    *value = match &**name {
                        "pool" => json!(format!("[BUFFER_POOL{suffix}{separator}{text}]")),
                        "profile" => json!(format!("[BUFFER_PROFILE{suffix}{separator}{text}]")),
                        _ => text.parse::<i64>().map_or(json!(text), Value::from),
                    };
                }
                flat.insert(format!("{table}{suffix}|{key}").replace('|', separator), fields);
            }
        }
        Value::from(flat).to_string()
    };
    let expected = attempt(&[BUFFERS, QOS]).unwrap().yaml;
    assert_eq!(attempt(&[QOS, &flattened("", "|")]).unwrap().yaml, expected);
    assert_eq!(attempt(&[QOS, &flattened("_TABLE", ":")]).unwrap().yaml, expected);
}

#[test]
fn a_chassis_gives_its_own_line_cards_queues() {
    let imported = Imported::json(json!({
        "DEVICE_METADATA": { "localhost": { "hostname": "lc2" } },
        "SCHEDULER": { "a": { "weight": "7" }, "b": { "weight": "9" } },
        "QUEUE": {
            "lc1|Asic0|Ethernet0|3": { "scheduler": "a" },
            "lc2|Asic0|Ethernet0|3": { "scheduler": "b" },
            "lc3|Asic0|Ethernet8|3": { "scheduler": "a" },
        },
    }));
    assert_eq!(
        (imported.names(), imported.class(0, 3).service),
        (vec!["Ethernet0"], Service::Weight(9))
    );
    imported.says("line cards other than lc2 (lc1, lc3)");
}

#[test]
fn the_later_file_wins_a_conflict_and_both_are_named() {
    let imported = Imported::fixtures_and(json!({
        "PORT": { "Ethernet4": { "speed": "50000", "mtu": 4200 } },
        "CABLE_LENGTH": { "OTHER": { "Ethernet0": "9m" } },
        "QUEUE": { "Ethernet0|3": { "scheduler": "bulk" } },
    }));
    assert_eq!(imported.settings.ports[1].link.speed, Rate(50_000_000_000));
    imported
        .says("`speed` is `100000` in 1.json and `50000` in 3.json; the later is used (Ethernet4)");
    imported.says("`3m` in 1.json and `9m` in 3.json; the later is used (Ethernet0)");
    assert_eq!(imported.notes.matches("conflict").count(), 2);
    Imported::texts(&[r#"{"PORT": {"p1": {"mtu": "1500"}, "p1": {"mtu": "9000"}}}"#])
        .says("conflict: PORT `mtu` is `1500` in 1.json and `9000` in 1.json");
}

#[test]
fn a_headroom_pool_makes_size_all_reserved() {
    let imported = Imported::fixtures_and(json!({
        "BUFFER_POOL": { "in": { "xoff": "256000" }, "out": { "size": "8192000" } },
    }));
    let buffer = &imported.settings.buffer;
    assert_eq!((buffer.shared, buffer.headroom_pool), (Bytes(4_096_000), Some(Bytes(256_000))));
    assert_eq!(imported.class(0, 3).reserved, Bytes(102_048));
}

#[test]
fn a_profile_that_sonic_makes_at_run_time_becomes_auto() {
    let imported = Imported::fixtures_and(json!({
        "BUFFER_PG": { "Ethernet12|3": { "profile": "pg_lossless_25000_40m_profile" } },
    }));
    assert!(
        imported.class(2, 3).lossless
            && imported.class(2, 3).headroom != imported.class(0, 3).headroom
    );
    imported.says("pg_profile_lookup.ini at run time (Ethernet12)");
}

#[test]
fn the_dynamic_model_sizes_headroom_and_pools() {
    let dynamic = |ratio: &str| {
        Imported::json(json!({
            "DEVICE_METADATA": { "localhost": { "platform": "x86_64-mlnx_msn2700-r0" } },
            "PORT": { "p1": { "speed": "10000" }, "p2,p3": { "speed": "100000" } },
            "CABLE_LENGTH": { "A": { "p3": "300m" } },
            "BUFFER_POOL": { "in": { "type": "ingress" }, "out": { "type": "egress", "size": "9600000" } },
            "BUFFER_PG": { "p1,p2,p3|3": { "profile": "NULL" } },
            "DEFAULT_LOSSLESS_BUFFER_PARAMETER": {
                "A": { "default_dynamic_th": "-1", "over_subscribe_ratio": ratio },
            },
            "LOSSLESS_TRAFFIC_PATTERN": { "A": { "mtu": "1024", "small_packet_percentage": "100" } },
        }))
    };
    // 1024 + 2 x (9100 + cable + peer + 819), rounded up to 1KiB. Cable and peer are 63 and 4288
    // for p1, 631 and 25216 for p2, and 37879 and 25216 for p3.
    let headrooms = [29_696, 72_704, 147_456];
    let (private, total) = (dynamic("0"), headrooms.iter().sum::<u64>());
    assert_eq!([0, 1, 2].map(|port| private.class(port, 3).headroom.0), headrooms);
    assert_eq!(private.settings.buffer.shared, Bytes(9_600_000 - 3 * 19_456 - total));
    assert_eq!((private.class(0, 3).limit, private.class(0, 4).lossless), (alpha(0.5), false));
    assert_eq!(dynamic("2").settings.buffer.headroom_pool, Some(Bytes(total / 2)));
}

/// One lossless group with alpha 1 on a platform, which may be unnamed.
fn on_platform(platform: &str, pools: [u64; 3], profile: [u64; 2]) -> Imported {
    let ([ingress, headroom, egress], [size, xoff]) = (pools, profile);
    Imported::json(json!({
        "DEVICE_METADATA": { "localhost": { "platform": platform } },
        "BUFFER_POOL": {
            "in": { "type": "ingress", "size": ingress, "xoff": headroom },
            "out": { "type": "egress", "size": egress },
        },
        "BUFFER_PROFILE": { "it": { "pool": "in", "size": size, "xoff": xoff, "dynamic_th": 0 } },
        "BUFFER_PG": { "p1|3": { "profile": "it" } },
    }))
}

/// The sizes are from sonic-buildimage, and the levels are `pkts_num_trig_pfc` in sonic-mgmt.
#[test]
fn a_tomahawk_pauses_at_the_level_of_one_slice() {
    for (platform, pools, level) in [
        ("x86_64-arista_7060_cx32s", [10_875_072, 4_194_112, 15_982_720], 6542),
        ("x86_64-arista_7260cx3_64", [33_329_088, 7_827_456, 42_349_632], 20_034),
    ] {
        let imported = on_platform(platform, pools, [1248, 177_632]);
        let cells = (imported.settings.buffer.shared.0 / 2 + imported.class(0, 3).reserved.0) / 208;
        assert!(cells.abs_diff(level) <= 1, "{platform}: {cells}");
        on_platform("", pools, [1248, 177_632]).says("if it is a Tomahawk");
    }
}

#[test]
fn a_spectrums_pool_is_all_shared() {
    let imported =
        on_platform("x86_64-mlnx_msn3800-r0", [13_924_352, 0, 13_924_352], [80_000, 60_000]);
    assert_eq!(imported.settings.buffer.shared, Bytes(13_924_352));
}

#[test]
fn the_cell_fits_the_platform_or_else_the_most_sizes() {
    for (platform, pool, profile, cell) in [
        // This Trident 3's pool is a multiple of 96 too.
        ("", 32_689_152, [1792, 160_000], 256),
        ("", 84_219_120, [1272, 81_726], 318),
        ("x86_64-nokia_ixr7220_h6_128-r0", 257_154_240, [8400, 490_980], 420),
        ("x86_64-nexthop_5010-r0", 56_441_610_000, [0, 651_640], 256),
    ] {
        let imported = on_platform(platform, [pool, 2_058_240, pool], profile);
        assert_eq!(imported.settings.buffer.cell, Bytes(cell), "{pool}");
    }
}

#[test]
fn a_patch_reaches_into_the_lists_of_an_earlier_file() {
    let ports = json!([{ "name": "p1", "speed": 10_000 }, { "name": "p2", "speed": 10_000 }]);
    let base = json!({ "sonic-port:sonic-port": { "sonic-port:PORT": { "PORT_LIST": ports } } });
    let path = |rest| format!("/sonic-port:sonic-port/sonic-port:PORT/PORT_LIST/{rest}");
    let patch = json!([
        { "op": "add", "path": path("0"), "value": { "name": "p0", "speed": 40_000 } },
        { "op": "replace", "path": path("2/speed"), "value": 25_000 },
        { "op": "add", "path": path("-"), "value": { "name": "p3" } },
        { "op": "add", "path": path("3/speed"), "value": 50_000 },
    ]);
    let (base, patch) = (base.to_string(), patch.to_string());
    let imported = Imported::texts(&[&base, &patch]);
    let speeds = imported.settings.ports.iter().map(|port| port.link.speed.0 / 1_000_000_000);
    assert_eq!(Vec::from_iter(speeds), [40, 10, 25, 50]);
    assert!(attempt(&[&patch]).err().unwrap().contains("name the file that it patches"));
    let beyond = attempt(&[&base, &patch.replace("2/speed", "9/speed")]).err().unwrap();
    assert!(
        beyond.starts_with("2.json: /sonic-port") && beyond.contains("no such place"),
        "{beyond}"
    );
}

#[test]
fn patches_replace_whole_values_in_their_order() {
    let base = json!({ "asic0": {
        "PORT": { "p1": { "speed": 10_000, "mtu": 1500 } },
        "PORT_QOS_MAP": { "p1": { "pfc_enable": ["3"] } },
    } });
    let patch = |op: &str, path: &str, value: Value| {
        json!([{ "op": op, "path": format!("/asic0/{path}"), "value": value }]).to_string()
    };
    let files = [
        base.to_string(),
        patch("replace", "PORT_QOS_MAP/p1/pfc_enable", json!(["5"])),
        patch("add", "PORT_QOS_MAP/p1/pfc_enable/-", json!("4")),
        patch("replace", "PORT/p1", json!({ "speed": 25_000 })),
    ];
    let imported = Imported::texts(&files.each_ref().map(String::as_str));
    assert_eq!([3, 4].map(|priority| imported.class(0, priority).lossless), [false, true]);
    assert_eq!(imported.settings.ports[0].mtu, 9100);
    for (path, start) in [
        ("PORT/p9/speed", "2.json: /asic0/PORT/p9/speed: the files before"),
        ("PORT/p1/speed", "1.json with 2.json: PORT|p1: speed"),
    ] {
        let error = attempt(&[&files[0], &patch("replace", path, json!("fast"))]).err().unwrap();
        assert!(error.starts_with(start), "{error}");
    }
}

#[test]
fn maps_are_followed_from_marking_to_priority() {
    let imported = Imported::json(json!({
        "DOT1P_TO_TC_MAP": { "M": { "2": "1", "5": "2", "6": "8" } },
        "TC_TO_QUEUE_MAP": { "M": { "1": "5", "2": "2", "8": "2" } },
        "TC_TO_PRIORITY_GROUP_MAP": { "M": { "1": "6", "8": "1" } },
        "PFC_PRIORITY_TO_PRIORITY_GROUP_MAP": { "M": { "5": "6", "7": "7" } },
        "PORT_QOS_MAP": { "p1": {
            "dot1p_to_tc_map": "M", "tc_to_queue_map": "M", "tc_to_pg_map": "M",
            "pfc_to_pg_map": "M", "pfc_enable": [5, 7],
        } },
    }));
    let table = &imported.settings.ports[0].table;
    assert_eq!((table.trust_pcp, [2, 5, 6].map(|pcp| table.pcp[pcp])), (1, [5, 2, 2]));
    assert!(imported.class(0, 5).lossless && !imported.class(0, 2).lossless);
    imported.says("TC 8's own queue or group: it joins priority 2");
    imported.says("PFC on priority 7: no marking leads to its group");
}

#[test]
fn names_stay_text() {
    let names = ["#1", "*a", "1e3", "a: {b}", "null", "q\"\\", "x-1", "~", "é"];
    let ports: serde_json::Map<_, _> = names.iter().map(|&name| (name.into(), json!({}))).collect();
    let imported = Imported::json(json!({ "PORT": ports }));
    let mut found = imported.names();
    found.sort_unstable();
    assert_eq!(found, names);
}

#[test]
fn bad_input_names_the_file_the_place_and_the_cause() {
    for (text, expected) in [
        ("{\n,", "3.json: not JSON: key must be a string at line 2"),
        ("[1]", "3.json: expected an object of tables"),
        (r#"{"PORT": 1}"#, "3.json: PORT: expected an object of entries"),
        (r#"{"PORT|Ethernet0": {"speed": "40G"}}"#, "3.json: PORT|Ethernet0: speed: expected a"),
        (r#"{"PORT|Ethernet0": {"mtu": {}}}"#, "3.json: PORT|Ethernet0: mtu: expected text"),
        (r#"{"QUEUE|Ethernet0": {}}"#, "3.json: QUEUE|Ethernet0: expected a key such as"),
        (r#"{"QUEUE|Ethernet0|4-3": {}}"#, "3.json: QUEUE|Ethernet0|4-3: the range `4-3` runs"),
        (r#"{"QUEUE|Ethernet0|3": {"scheduler": "x"}}"#, "scheduler: no file has `x` in SCHEDULER"),
        (
            r#"{"SCHEDULER|bulk": {"type": "DWR"}}"#,
            "type: unknown value `DWR`; did you mean `DWRR`",
        ),
        (r#"{"DSCP_TO_TC_MAP|ROCE": {"64": "1"}}"#, "DSCP_TO_TC_MAP|ROCE: 64: a key is 0 to 63"),
        (r#"{"CABLE_LENGTH|A": {"Ethernet0": "5"}}"#, "CABLE_LENGTH|A: Ethernet0: `5` has no unit"),
        (r#"{"WRED_PROFILE|early": {"green_max_threshold": "1"}}"#, "1 is below `green_min"),
        (r#"{"VLAN_MEMBER|Vlan0|Ethernet0": {}}"#, "Vlan0|Ethernet0: expected Vlan1 to Vlan4094"),
        (r#"{"INTERFACE|Ethernet0|10.0.0.1": {}}"#, "10.0.0.1: expected an address such as"),
        (r#"{"BUFFER_PROFILE|near": {"size": "9000000"}}"#, "BUFFER_POOL|in: nothing is left"),
    ] {
        let message = attempt(&[BUFFERS, QOS, text]).unwrap_err();
        assert!(message.contains(expected), "{message}");
    }
    assert!(attempt(&["{}"]).unwrap_err().starts_with("1.json: no table names a port"));
}

proptest! {
    #[test]
    fn any_string_changed_gives_a_switch_or_an_error_with_its_file(
        place: prop::sample::Index,
        new in "|NULL|-?[0-9]{1,20}|[0-9]|[0-9]{3,10}|[0-9,|-]{1,5}|[0-9]{1,6}k?m|[^\"\\\\]{1,4}",
    ) {
        let both = format!("{BUFFERS}\0{QOS}\0{WIRING}");
        let mut pieces: Vec<_> = both.split('"').collect();
        let string = 2 * place.index(pieces.len() / 2) + 1;
        pieces[string] = &new;
        match attempt(&pieces.join("\"").split('\0').collect::<Vec<_>>()) {
            Ok(import) => prop_assert!(resolve(&import.yaml).is_ok()),
            Err(message) => {
                prop_assert!(message.contains(".json: ") && !message.contains("cannot run"), "{message}");
            }
        }
    }
}
