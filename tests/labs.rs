//! The built-in labs in virtual time, through the binary.

#[path = "support/labs.rs"]
mod labs;

use labs::{PFC_OFF, SMALL_PAYLOADS, headroom, modelled, passing, senders, total, weir};

#[test]
fn every_built_in_lab_meets_its_expectations() {
    for name in modelled() {
        assert!(passing(&name)["expectations"].as_array().unwrap().len() >= 2, "{name}");
    }
}

#[test]
fn the_incast_holds_with_small_payloads() {
    assert_eq!(total(&passing(&format!("incast {SMALL_PAYLOADS}")), "delivered_bytes"), 16_000_000);
}

#[test]
fn without_pfc_the_switch_drops_what_the_hosts_miss() {
    let results = passing(&format!("incast {PFC_OFF}"));
    assert!(total(&results, "drops") > 1000 && total(&results, "pause_frames") == 0);
    assert_eq!(total(&results, "drops"), total(&results, "missing_frames"));
    assert_eq!(results["drops"][0]["reason"], "ingress_limit");
}

#[test]
fn dcqcn_needs_a_hundredth_of_the_pauses_from_2_to_16_senders() {
    for count in [2, 3, 4, 8, 12, 16] {
        let alone = passing(&format!(
            "{} --set host.congestion_control=none --set expect=[totals.drops==0]",
            senders(count)
        ));
        let (with, without) =
            (total(&passing(&senders(count)), "pause_frames"), total(&alone, "pause_frames"));
        assert!(without > 10_000 && with * 100 <= without, "{count} senders: {with} and {without}");
    }
}

#[test]
fn automatic_headroom_loses_nothing_at_any_speed_and_cable() {
    for gigabits in [1, 10, 25, 100, 400, 800] {
        for metres in [1, 100, 2000, 10_000] {
            for payload in [64, 1024, 4096] {
                assert!(total(&passing(&headroom(gigabits, metres, payload)), "pause_frames") > 0);
            }
        }
    }
}

/// A capture forces all events into one order. Without one, nodes may run ahead of each other.
#[test]
fn a_capture_changes_no_result() {
    let folder = tempfile::tempdir().unwrap();
    let capture = format!("--pcap {} --link h1", folder.path().join("it.pcapng").display());
    let long_cables = [30, 100, 700, 2000].map(|metres| headroom(100, metres, 1024));
    for lab in modelled().into_iter().chain(long_cables) {
        assert!(passing(&lab) == passing(&format!("{lab} {capture}")), "{lab}");
    }
}

#[test]
fn whole_frames_and_threads_change_no_result() {
    let fabrics = ["credit", "spray", "scheduled"].map(|it| format!("link-cut --set fabric={it}"));
    for lab in modelled().into_iter().chain(fabrics) {
        let [alone, other] = ["--threads 1", "--threads 2 --verify"]
            .map(|options| weir(&format!("lab run --json {lab} {options}")).stdout);
        assert!(!alone.is_empty() && alone == other, "{lab}");
    }
}

#[test]
fn a_large_lab_lists_its_ports_only_when_asked_but_can_expect_of_them() {
    let lab = tempfile::Builder::new().suffix(".yaml").tempfile().unwrap();
    let text = "topology: {fat_tree: {k: 16}}\ntraffic: {one: {from: h1, to: h1024, size: 4096}}
expect: [switches.edge1.ports.h1.classes.roce.rx_frames == 4]";
    std::fs::write(&lab, text).unwrap();
    let [short, whole] =
        ["", "--all"].map(|all| passing(&format!("{} {all}", lab.path().display())));
    assert!(short["switches"][0]["ports"].is_null());
    assert!(short["notes"].to_string().contains("5120 `ports` are left out"));
    assert_eq!(whole["switches"][0]["ports"].as_array().unwrap().len(), 16);
    assert_eq!(short["totals"], whole["totals"]);
}

#[test]
fn the_job_outlives_a_silent_cut_on_every_fabric() {
    for fabric in ["credit", "spray", "scheduled"] {
        passing(&format!("link-cut --set fabric={fabric}"));
    }
}

#[test]
fn short_headroom_is_named_as_the_cause() {
    let results = passing("headroom-short");
    assert!(
        results["drops"]
            .as_array()
            .unwrap()
            .iter()
            .all(|entry| entry["cause"].as_str().unwrap().contains("`headroom`"))
    );
}

#[test]
fn each_lesson_fails_without_its_cure() {
    for lab in [
        "parking-lot-dcqcn --set host.congestion_control=none --set duration=40ms",
        "victim-flow-dcqcn --set host.congestion_control=none --set duration=40ms",
        "go-back-n --set host.retransmit=go_back_0",
        "headroom-auto --set switch.classes.roce.headroom=100KB",
        "pause-storm --set switch.watchdog=off",
        "spray-paths --set switch.classes.roce.multipath=hash",
        "spray-incast --set switch.classes.roce.discard=drop",
        "scheduled-paths --set link.speedup=1",
        "scheduled-incast --set fabric=roce",
        "link-cut --set switch.keepalive=off --set duration=200ms",
    ] {
        assert_eq!(labs::weir(&format!("lab run {lab}")).status.code(), Some(1), "{lab}");
    }
}
