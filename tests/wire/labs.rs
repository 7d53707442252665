//! The built-in labs on the wire, beside the same labs in virtual time.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde_json::Value;

use crate::support::labs::{PFC_OFF, SMALL_PAYLOADS, headroom, modelled, passing, senders, total};
use crate::support::{Place, wait_until};

crate::tests![
    the_two_modes_agree_on_every_built_in_lab,
    the_two_modes_agree_on_the_variations,
    a_stall_is_not_lab_time_and_labs_do_not_collide,
    namespaces_go_however_the_lab_ends,
    tshark_decodes_every_kind_of_frame[crate::TSHARK],
];

const MOST_FRAME_HOPS: u64 = 2_000_000;

/// The labs that are measured from 30 ms to 130 ms end sooner.
fn short_form(lab: &str) -> String {
    let is_long_lab =
        ["incast-dcqcn", "parking-lot", "victim-flow"].iter().any(|name| lab.starts_with(name));
    let end = if lab.contains("dcqcn") { "70ms" } else { "40ms" };
    if is_long_lab { format!("{lab} --set duration={end}") } else { lab.into() }
}

fn assert_agree(wire: &Value, virtual_time: &Value, lab: &str) {
    assert!(wire["mode"] == "wire" && total(wire, "frame_hops") <= MOST_FRAME_HOPS, "{lab}");
    for part in ["totals", "flows", "links", "hosts", "drops", "jobs", "reads"] {
        assert_eq!(wire[part], virtual_time[part], "{lab}: {part}");
    }
    // While cells are still in flight, the hosts cannot count their missing frames.
    if total(wire, "cells") == 0 || !wire["totals"]["missing_frames"].is_null() {
        assert_eq!(wire["totals"]["drops"], wire["totals"]["missing_frames"], "{lab}");
    }
}

/// With long tests, each lab runs 20 times beside as many busy threads as there are cores.
fn compare(labs: impl IntoIterator<Item = String>) {
    struct StopOnDrop<'a>(&'a AtomicBool);
    impl Drop for StopOnDrop<'_> {
        fn drop(&mut self) {
            self.0.store(false, Ordering::Relaxed);
        }
    }
    let labs = Mutex::new(Vec::from_iter(labs));
    let next_lab = || labs.lock().unwrap().pop().map(|lab| short_form(&lab));
    let is_busy = AtomicBool::new(crate::is_long());
    std::thread::scope(|scope| {
        let _stop = StopOnDrop(&is_busy);
        for _ in 0..std::thread::available_parallelism().unwrap().get() {
            scope.spawn(|| {
                while is_busy.load(Ordering::Relaxed) {
                    std::hint::spin_loop()
                }
            });
        }
        // The lab's clock waits for every frame, so labs can share the cores.
        let compare_each = || {
            while let Some(lab) = next_lab() {
                let virtual_time = passing(&lab);
                for _ in 0..if crate::is_long() { 20 } else { 1 } {
                    let wire = Place::new().inside(|| passing(&format!("{lab} --wire")));
                    assert_agree(&wire, &virtual_time, &lab);
                }
            }
        };
        for worker in [(); 2].map(|()| scope.spawn(compare_each)) {
            worker.join().unwrap();
        }
    });
}

fn the_two_modes_agree_on_every_built_in_lab() {
    compare(modelled());
}

fn the_two_modes_agree_on_the_variations() {
    compare([
        format!("incast {PFC_OFF}"),
        format!("incast {SMALL_PAYLOADS}"),
        senders(2),
        senders(16),
        "link-cut --set fabric=credit".into(),
        "link-cut --set fabric=spray".into(),
        headroom(1, 1, 64),
        headroom(800, 10_000, 4096),
    ]);
}

/// Starts a lab on the wire, and returns paths to its namespaces once it has them.
fn start(place: &Place, lab: &str) -> (crate::support::Process, Vec<PathBuf>) {
    let process = place
        .start(&format!("sh -c 'echo started; exec $WEIR lab run --wire --json {lab}'"), "started");
    let own = place.sh("readlink /proc/self/ns/net");
    let mut namespaces = BTreeMap::new();
    wait_until("the lab stands", || {
        let descriptors =
            std::fs::read_dir(format!("/proc/{}/fd", process.id())).unwrap().flatten();
        let read = |path: PathBuf| Some((path.read_link().ok()?.display().to_string(), path));
        let targets: Vec<_> = descriptors.filter_map(|entry| read(entry.path())).collect();
        namespaces = targets
            .iter()
            .filter(|(target, _)| target.starts_with("net:") && target != own.trim())
            .cloned()
            .collect();
        targets.iter().filter(|(target, _)| target.contains("bpf_link")).count() >= 18
    });
    (process, namespaces.into_values().collect())
}

fn a_stall_is_not_lab_time_and_labs_do_not_collide() {
    let (place, expected) = (Place::new(), passing("incast"));
    let labs = [start(&place, "incast").0, start(&place, "incast").0];
    for _ in 0..4 {
        for signal in ["STOP", "CONT"] {
            std::thread::sleep(std::time::Duration::from_millis(100));
            labs[1].signal(signal);
        }
    }
    for (status, text) in labs.map(|lab| lab.finish()) {
        let results: Value = serde_json::from_str(&text[text.find('{').unwrap()..]).unwrap();
        assert_eq!(
            (status, &results["totals"], &results["flows"]),
            (Some(0), &expected["totals"], &expected["flows"])
        );
        assert!(text.contains("times slower than the wall's"));
    }
}

fn namespaces_go_however_the_lab_ends() {
    let place = Place::new();
    for (signal, status) in [("INT", Some(1)), ("KILL", None)] {
        let (lab, namespaces) = start(&place, "incast --set traffic.incast.size=100GB");

        assert_eq!(
            place.sh("ip -o link | wc -l").trim(),
            "1",
            "nothing is linked to where it was started"
        );
        // A veth vanishes with either end's namespace, so it shows whether that namespace lives.
        // A probe may fail, since a descriptor may have been closed since it was listed.
        let probe = |(n, path): (usize, &PathBuf)| {
            place.output(&format!(
                "ip link add in{n} type veth peer name probe netns {}",
                path.display()
            ))
        };
        let probes = namespaces.iter().enumerate().map(probe);
        assert!(probes.filter(|output| output.status.success()).count() >= 9);
        lab.signal(signal);
        let (ended, text) = lab.finish();
        assert_eq!((ended, text.contains(r#""interrupted": true"#)), (status, status.is_some()));
        wait_until("the namespaces are gone", || place.sh("ip -o link | wc -l").trim() == "1");
    }
}

fn tshark_decodes_every_kind_of_frame() {
    let (place, folder) = (Place::new(), tempfile::tempdir().unwrap());
    let lab = "topology: {star: {hosts: 4}}
switch: {classes: {roce: {limit: {static: 20KB}, ecn: {min: 5KB, max: 50KB}}}}
host: {congestion_control: dcqcn}
links: [{between: [s1, h4], loss: {every: 100}}]
traffic:
  w: {from: h1, to: h4, size: 200KB, message: 4097B}
  s: {from: h2, to: h4, size: 200KB, message: 3KB, op: send, ip: v6}
  r: {from: h3, to: h4, size: 200KB, message: 3KB, op: read}
  short: {from: h4, to: h1, size: 1KB, message: 333B}";
    std::fs::write(folder.path().join("lab.yaml"), lab).unwrap();
    for mode in ["", "--wire"] {
        let in_folder =
            |script: &str| place.sh(&format!("cd {}; {script}", folder.path().display()));
        let results: Value = serde_json::from_str(&in_folder(&format!(
            "$WEIR lab run lab.yaml {mode} --json --pcap all.pcapng"
        )))
        .unwrap();
        let fields = "-e infiniband.bth.opcode -e infiniband.aeth.syndrome.opcode -e macc.cbfc.pause_time.c3 -e _ws.malformed";
        let decoded = in_folder(&format!(
            "tshark -r all.pcapng -o ip.check_checksum:TRUE -T fields -E separator=, -E occurrence=f {fields}"
        ));
        let rows: Vec<Vec<_>> = decoded.lines().map(|line| line.split(',').collect()).collect();
        let count = |column: usize, value: &str| {
            rows.iter().filter(|row| row[column] == value).count() as u64
        };

        assert_eq!(
            (rows.len() as u64, count(3, "")),
            (total(&results, "frame_hops"), total(&results, "frame_hops"))
        );
        assert!(
            rows.iter().all(|row| row[0].is_empty() != row[2].is_empty()),
            "each is RoCE or PFC"
        );
        for opcode in [0, 1, 2, 6, 7, 8, 10, 12, 13, 14, 15, 17] {
            assert!(count(0, &opcode.to_string()) > 0, "no opcode {opcode}");
        }
        assert!(
            count(1, "3") > 0 && total(&results, "cnps") > 0 && total(&results, "pause_frames") > 0
        );
        assert_eq!(
            (count(0, "129"), count(2, "65535")),
            (2 * total(&results, "cnps"), total(&results, "pause_frames"))
        );
    }
}
