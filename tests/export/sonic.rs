//! `weir export sonic`, alone and into a switch's own file.

use serde_json::{Value, json};

use super::{Desk, LEAF, assert_has};

fn export(desk: &Desk, arguments: &str) -> (Value, String) {
    let (text, notes) = desk.expect(0, &format!("export sonic {arguments}"));
    desk.write("exported.json", &text);
    (serde_json::from_str(&text).unwrap(), notes)
}

/// The entry of `table` that a field names.
fn follow<'a>(file: &'a Value, table: &str, name: &Value) -> &'a Value {
    &file[table][name.as_str().unwrap()]
}

fn keys(table: &Value) -> Vec<&str> {
    table.as_object().unwrap().keys().map(String::as_str).collect()
}

#[test]
fn import_export_and_import_give_the_same_file() {
    let dynamic = json!({
        "DEVICE_METADATA": { "localhost": { "platform": "x86_64-mlnx_msn2700-r0" } },
        "PORT": { "Ethernet0": { "speed": "10000" }, "Ethernet4": {} },
        "BUFFER_POOL": { "in": { "type": "ingress" }, "out": { "type": "egress", "size": "9600000" } },
        "BUFFER_PG": { "Ethernet0,Ethernet4|3": { "profile": "NULL" } },
        "DEFAULT_LOSSLESS_BUFFER_PARAMETER": { "A": { "over_subscribe_ratio": "3" } },
    });
    for files in
        ["buffers.json qos.json wiring.json", "trident2-40g.json", "qos.json", "dynamic.json"]
    {
        let desk = Desk::new();
        desk.write("dynamic.json", &dynamic.to_string());
        let first = desk.expect(0, &format!("import sonic {files}")).0;
        desk.write("imported.yaml", &first);
        export(&desk, "imported.yaml");
        assert_eq!(desk.expect(0, "import sonic exported.json").0, first, "{files}");
    }
}

#[test]
fn a_switch_becomes_sonics_tables() {
    let desk = Desk::new();
    desk.write("leaf.yaml", LEAF);
    let (file, notes) = export(&desk, "leaf.yaml");

    let maps = &file["PORT_QOS_MAP"]["Ethernet0"];
    let by_dscp = follow(&file, "DSCP_TO_TC_MAP", &maps["dscp_to_tc_map"]);
    assert_eq!([&by_dscp["26"], &by_dscp["48"], &by_dscp["27"]], ["3", "6", "0"]);
    assert_eq!([&maps["pfc_enable"], &maps["pfcwd_sw_enable"]], ["3", "3"]);
    // By any other name, SONiC's buffer manager would put its own profile in this one's place.
    assert_eq!(file["BUFFER_PG"]["Ethernet0|3"]["profile"], "pg_lossless_100000_3m_profile");
    assert_eq!(
        file["BUFFER_PROFILE"]["pg_lossless_100000_3m_profile"],
        json!({
            "pool": "ingress_lossless_pool", "size": "94000", "xoff": "90000", "xon": "4000",
            "xon_offset": "3000", "dynamic_th": "-2",
        })
    );
    assert_eq!(file["BUFFER_POOL"]["ingress_lossless_pool"]["size"], "12470000");
    let of_queue = |key: &str, field: &str, table| follow(&file, table, &file["QUEUE"][key][field]);
    let most = |key| &of_queue(key, "wred_profile", "WRED_PROFILE")["green_max_threshold"];
    assert_eq!([most("Ethernet0|3"), most("Ethernet4|3")], ["1500000", "900000"]);
    assert_eq!(of_queue("Ethernet0|3", "scheduler", "SCHEDULER")["weight"], "30");
    assert_eq!(of_queue("Ethernet0|6", "scheduler", "SCHEDULER")["type"], "STRICT");
    assert_eq!(file["PFC_WD"]["Ethernet0"]["restoration_time"], "800");

    assert_eq!(file["PORT"]["Ethernet8"]["admin_status"], "down");
    assert_eq!(file["VLAN_MEMBER"]["Vlan1000|Ethernet4"]["tagging_mode"], "untagged");
    assert_eq!(file["VLAN_MEMBER"]["Vlan21|Ethernet4"]["tagging_mode"], "tagged");
    assert_eq!(
        keys(&file["PORTCHANNEL_MEMBER"]),
        ["PortChannel1|Ethernet12", "PortChannel1|Ethernet16"]
    );
    assert_eq!(keys(&file["PORTCHANNEL_INTERFACE"]), ["PortChannel1", "PortChannel1|10.9.0.2/31"]);
    assert_eq!(file["STATIC_ROUTE"]["default|0.0.0.0/0"]["nexthop"], "10.9.0.1,10.9.0.3");
    assert_has(&notes, &["a is Ethernet0", "`cable` from 2.5m to 3m", "VLAN 1 to 1000", "`lanes`"]);
}

#[test]
fn values_are_brought_within_sonics_ranges() {
    let desk = Desk::new();
    desk.write(
        "it.yaml",
        "ports: { Ethernet0: { mtu: 9500 }, Ethernet1: { mtu: 9500, classes: { roce: { reserved: 1KB } } } }
watchdog: { detect: 1ms }
classes: { roce: { limit: { alpha: 0.3 }, weight: 1000, ecn: { probability: 0.2% } } }",
    );
    assert_has(
        &export(&desk, "it.yaml").1,
        &[
            "`mtu` from 9500 to 9216",
            "`watchdog.detect` from 1ms to 100ms",
            "`limit` from alpha 0.3 to 0.25",
            "`weight` from 1000 to 100",
            "`weight` from 50 to 5",
            "`ecn.probability` from 0.2% to 1%",
            "need `buffer_model` to be dynamic (Ethernet1)",
        ],
    );
}

#[test]
fn a_profile_goes_into_a_real_switchs_file_and_leaves_the_rest() {
    let desk = Desk::importing("trident2-40g.json");
    let (mut base, _) = export(&desk, "imported.yaml");
    base["PORT"]["Ethernet0"]["lanes"] = "29,30,31,32".into();
    base["NTP_SERVER"] = json!({ "192.0.2.1": {} });
    base["VLAN_MEMBER"] = json!({ "Vlan5|Ethernet0": { "tagging_mode": "tagged" } });
    desk.write("base.json", &base.to_string());

    let (file, _) = export(&desk, "roce --base base.json");
    for table in ["PORT", "CABLE_LENGTH", "NTP_SERVER", "VLAN_MEMBER", "BUFFER_POOL"] {
        assert_eq!(file[table], base[table], "{table}");
    }
    let groups = keys(&file["BUFFER_PG"]).into_iter().filter(|key| key.starts_with("Ethernet0|"));
    assert_eq!(Vec::from_iter(groups), ["Ethernet0|3", "Ethernet0|0", "Ethernet0|6"]);
    // The headroom is the vendor's, and the rest is the profile's.
    let profile = follow(&file, "BUFFER_PROFILE", &file["BUFFER_PG"]["Ethernet0|3"]["profile"]);
    assert_eq!([&profile["xoff"], &profile["size"], &profile["xon"]], ["55120", "59120", "18432"]);

    let (file, _) = export(&desk, "roce --base base.json --ports Ethernet4");
    let pfc = |port: &str| &file["PORT_QOS_MAP"][port]["pfc_enable"];
    assert_eq!([pfc("Ethernet0"), pfc("Ethernet4")], ["3,4", "3"]);
}

#[test]
fn a_labs_switch_has_its_links_and_routes() {
    let desk = Desk::new();
    desk.write(
        "lab.yaml",
        "topology: { leaf_spine: { leaves: 2, spines: 2, hosts_per_leaf: 1 } }
link: { speed: 25G, cable: 30m }
switches: { leaf2: { classes: { roce: { weight: 7 } } } }
traffic: { one: { from: h1, to: h2, size: 1MB } }",
    );
    let (file, _) = export(&desk, "lab.yaml --switch leaf2");
    assert_eq!(file["PORT"]["Ethernet8"]["speed"], "25000");
    assert_eq!(file["CABLE_LENGTH"]["AZURE"]["Ethernet8"], "30m");
    assert_eq!(
        follow(&file, "SCHEDULER", &file["QUEUE"]["Ethernet0|3"]["scheduler"])["weight"],
        "7"
    );
    let routes = file["STATIC_ROUTE"].as_object().unwrap();
    assert!(
        routes.values().any(|route| route["nexthop"].as_str().unwrap().split(',').count() == 2)
    );
}
