//! `weir import sonic`, and what it writes as a lab's profile.

#[path = "sonic/desk.rs"]
mod desk;

use desk::Desk;
use serde_json::Value;

impl Desk {
    fn lab(&self, arguments: &str) -> Value {
        serde_json::from_str(&self.expect(0, &format!("lab run --json {arguments}")).0).unwrap()
    }
}

/// The counters of the class `roce` on the port that leads to h1.
fn roce(results: &Value) -> &Value {
    let classes = results["switches"][0]["ports"][0]["classes"].as_array().unwrap();
    classes.iter().find(|class| class["name"] == "roce").unwrap()
}

/// The figures are a Dell S6000's at 40G, in cells of 208B:
///
///   pool      12766208 - 32 ports x 2 groups x 56368 = 9158656B = 44032 cells
///   reserved  56368 - 55120 = 1248B                             =     6 cells
///   shared    s = (44032 - s) / 8, so s = 44032 / 9             =  4892 cells
///   headroom  55120B                                            =   265 cells
///
/// So 4898 frames of one cell fit before XOFF, and 5163 before the first drop.
#[test]
fn an_s6000_pauses_and_drops_at_the_frame_that_its_numbers_give() {
    const UDP_PAYLOAD: u64 = 208 - 14 - 20 - 8;
    let desk = Desk::importing("trident2-40g.json");
    for (frames, pauses, headroom_cells, drops) in
        [(4898, false, 0, 0), (4899, true, 1, 0), (5163, true, 265, 0), (5164, true, 265, 1)]
    {
        let size = frames * UDP_PAYLOAD;
        let results = desk.lab(&format!("fill.yaml --set traffic.fill.size={size}"));
        let class = roce(&results);
        assert_eq!(class["rx_frames"], frames);
        assert_eq!(class["xoff_sent"] != 0, pauses, "{frames}");
        assert_eq!(class["headroom_peak_bytes"], headroom_cells * 208, "{frames}");
        assert_eq!(results["totals"]["drops"], drops, "{frames}");
        assert_eq!(class["drops_by_reason"]["headroom_full"].as_u64().unwrap_or(0), drops);
    }
}

#[test]
fn an_s6000_loses_nothing_from_a_sender_that_obeys() {
    let results = Desk::importing("trident2-40g.json")
        .lab("fill.yaml --set hosts.h1.obey_pfc=true --set link.cable=300m");
    assert_ne!(roce(&results)["xoff_sent"], 0);
    assert_eq!(results["totals"]["drops"], 0);
}

#[test]
fn a_labs_links_win_over_the_imported_ports() {
    // The imported ports have 100G and an MTU of 4200.
    let results = Desk::importing("buffers.json qos.json").lab(
        "fill.yaml --set link.speed=400G --set link.mtu=9000 --set traffic.fill.frame=9000B \
         --set events=[]",
    );
    assert_eq!(results["totals"]["drops"], 0);
    assert!(results["flows"][0]["goodput_bps"].as_u64().unwrap() > 380_000_000_000);
}

#[test]
fn the_built_in_profile_carries_an_incast_without_loss() {
    let results = Desk::new().lab("incast --set switch.profile=sonic --set expect=[]");
    assert_eq!(results["totals"]["drops"], 0);
    assert_eq!(results["totals"]["unfinished_flows"], 0);
    assert_ne!(roce(&results)["xoff_sent"], 0);
}

#[test]
fn the_document_and_the_notes_go_their_own_ways() {
    let (yaml, notes) = Desk::new().expect(0, "import sonic buffers.json qos.json");
    assert!(yaml.contains("  Ethernet0: { mtu: 4200 }\n  Ethernet4: { mtu: 4200 }\n  Ethernet12:"));
    assert!(!yaml.contains("note:"));
    assert!(notes.lines().all(|line| line.starts_with("note: ")), "{notes}");
    assert!(notes.contains("note: left out: in SCHEDULER: pir\n"), "{notes}");
}

#[test]
fn a_bad_file_is_named_and_nothing_is_written() {
    let desk = Desk::new();
    desk.write("cut.json", "{\n  \"PORT\": {");
    for (files, cause) in [("qos.json cut.json", "cut.json: not JSON"), ("no.json", "no.json: ")] {
        let (yaml, message) = desk.expect(2, &format!("import sonic {files}"));
        assert!(yaml.is_empty() && message.contains(cause), "{message}");
    }
}
