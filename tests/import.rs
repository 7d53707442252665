//! Other tools' files, as those tools keep them.

use std::fs;
use std::process::Command;

use serde_json::Value;
use tempfile::TempDir;

/// A folder with a copy of the fixtures.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        for file in fs::read_dir("tests/fixtures/files").unwrap().map(Result::unwrap) {
            fs::copy(file.path(), desk.0.path().join(file.file_name())).unwrap();
        }
        desk
    }

    fn write(&self, name: &str, text: &str) -> &Self {
        fs::write(self.0.path().join(name), text).unwrap();
        self
    }

    /// Standard output, or after a failure standard error.
    #[track_caller]
    fn weir(&self, words: &str, status: i32) -> String {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        let output = command.args(words.split(' ')).current_dir(&self.0).output().unwrap();
        let [out, error] = [output.stdout, output.stderr].map(|it| String::from_utf8(it).unwrap());
        assert_eq!(output.status.code(), Some(status), "{words}: {out}{error}");
        if status == 0 { out } else { error }
    }

    #[track_caller]
    fn run(&self, lab: &str, options: &str) -> Value {
        let words = format!("lab run it.yaml --json {options}");
        serde_json::from_str(&self.write("it.yaml", lab).weir(words.trim(), 0)).unwrap()
    }

    #[track_caller]
    fn import(&self, words: &str) -> String {
        self.weir(&format!("import {words}"), 0)
    }
}

fn column(list: &Value, key: &str) -> Vec<u64> {
    list.as_array().unwrap().iter().map(|item| item[key].as_u64().unwrap()).collect()
}

fn last_end(results: &Value) -> u64 {
    let [starts, times] = ["start_ns", "completion_ns"].map(|key| column(&results["flows"], key));
    starts.iter().zip(times).map(|(start, time)| start + time).max().unwrap()
}

/// Imports and runs flows to host 0 on a star of 100G, with the settings that HPCC's simulator was
/// run with (commit 9f4be2a). Returns the rows of `fct.txt`, and the deepest queue.
fn as_in_ns3(settings: &str, flows: &[(u64, f64)]) -> (Vec<Vec<String>>, u64) {
    let (desk, switch) = (Desk::new(), flows.len() + 1);
    let links = (0..switch).map(|host| format!("{host} {switch} 100Gbps 1000ns 0\n"));
    let rows =
        (1..).zip(flows).map(|(at, (size, start))| format!("{at} 0 3 100 {size} {start:?}\n"));
    let config = format!(
        "TOPOLOGY_FILE net;FLOW_FILE flows;SIMULATOR_STOP_TIME 4;BUFFER_SIZE 32;L2_ACK_INTERVAL 1;\
         ALPHA_RESUME_INTERVAL 1;RP_TIMER 300;EWMA_GAIN 0.00390625;FAST_RECOVERY_TIMES 1;\
         RATE_AI 20Mb/s;RATE_HAI 200Mb/s;MIN_RATE 1000Mb/s;HAS_WIN 0;MI_THRESH 0;MULTI_RATE 0;\
         KMIN_MAP 1 100000000000 400;KMAX_MAP 1 100000000000 1600;PMAX_MAP 1 100000000000 0.2;{settings}"
    );
    desk.write(
        "net",
        &format!("{} 1 {switch}\n{switch}\n{}", switch + 1, String::from_iter(links)),
    )
    .write("flows", &format!("{}\n{}", flows.len(), String::from_iter(rows)))
    .write("config", &config.replace(';', "\n"));
    let results = desk.run(&desk.import("ns3 --config config"), "--fct fct");
    let table = fs::read_to_string(desk.0.path().join("fct")).unwrap();
    let rows = table.lines().map(|row| row.split(' ').map(String::from).collect()).collect();
    (rows, results["totals"]["queue_peak_bytes"].as_u64().unwrap())
}

#[test]
fn an_incast_ends_when_it_does_in_ns3_under_each_algorithm() {
    let dctcp = "CC_MODE 8;EWMA_GAIN 0.0625;DCTCP_RATE_AI 615Mb/s;HAS_WIN 1;VAR_WIN 1;\
        KMIN_MAP 1 100000000000 300;KMAX_MAP 1 100000000000 300;PMAX_MAP 1 100000000000 1.0";
    for (settings, millis, megabytes) in [
        ("ENABLE_QCN 0", 13.27, 22.37),
        ("CC_MODE 1", 14.20, 5.68),
        (dctcp, 12.69, 0.819),
        ("CC_MODE 3;RATE_AI 40Mb/s;HAS_WIN 1;VAR_WIN 1;INT_MULTI 4", 13.49, 0.854),
        ("CC_MODE 7;RATE_AI 100Mb/s;RATE_HAI 500Mb/s", 14.88, 15.38),
    ] {
        let (rows, peak) = as_in_ns3(settings, &[(10_000_000, 2.0); 16]);
        let mean = rows.iter().map(|row| row[6].parse::<f64>().unwrap()).sum::<f64>() / 16e6;
        assert!((mean / millis - 1.0).abs() < 0.05, "{settings}: {mean}");
        assert!((peak as f64 / 1e6 / megabytes - 1.0).abs() < 0.15, "{settings}: {peak}");
    }
}

#[test]
fn a_short_flow_waits_behind_an_incast_as_in_ns3() {
    let flows = [(20_000_000, 2.0), (20_000_000, 2.0), (1000, 2.001)];
    let mouse = &as_in_ns3("ENABLE_QCN 0", &flows).0[0];
    assert_eq!(mouse[..6], ["0b000301", "0b000001", "10000", "100", "1000", "2001000000"]);
    assert!(mouse[6].parse::<u64>().unwrap().abs_diff(533_284) < 15_000, "{mouse:?}");
}

#[test]
fn each_kind_of_topology_file_gives_its_links() {
    let desk = Desk::new();
    desk.write("flows", "1\n0 1 3 100 1000000 2.0\n");
    for (file, gigabits) in [
        ("four-fields", &[25, 25, 25][..]),
        ("bare-rate", &[40, 40]),
        ("simai", &[2880, 200, 2880, 200]),
        ("two-links", &[10, 10, 10]),
    ] {
        let results = desk.run(&desk.import(&format!("ns3 topo-{file}.txt flows")), "");
        let speeds = column(&results["links"], "speed_bps").into_iter().step_by(2);
        assert_eq!(Vec::from_iter(speeds.map(|speed| speed / 1_000_000_000)), gigabits);
        let goodput = results["flows"][0]["goodput_bps"].as_u64().unwrap();
        assert!(goodput > gigabits[0] * 800_000_000, "{file}: {goodput}");
    }
}

#[test]
fn sizes_that_could_be_packets_need_their_unit() {
    let desk = Desk::new();
    let lab = |file, unit| {
        format!(
            "topology: {{star: {{hosts: 2}}}}
traffic: {{t: {{load: 30%, stop: 1ms, sizes: cdf-{file}.txt{unit}}}}}"
        )
    };
    for file in ["mean-first", "three-columns"] {
        let refusal = desk.write("it.yaml", &lab(file, "")).weir("lab run it.yaml", 2);
        assert!(refusal.contains("`unit: 1B`"), "{refusal}");
    }
    let sizes = |file, unit| column(&desk.run(&lab(file, unit), "")["flows"], "size_bytes");
    let listed = sizes("mean-first", ", unit: 2B");
    assert!(listed.len() > 500 && listed.iter().all(|size| [200, 8000, 20_000].contains(size)));
    let spread = sizes("three-columns", ", unit: 1B");
    let short = spread.iter().filter(|&&size| size <= 4000).count() as f64 / spread.len() as f64;
    assert!((0.4..0.6).contains(&short) && spread.iter().all(|size| (500..=90_000).contains(size)));
}

#[test]
fn every_kind_of_capture_delivers_its_frame() {
    let desk = Desk::new();
    for file in ["plain.pcap", "plain.pcap.gz", "cooked.pcap", "raw-ip.pcap", "tso-length-0.pcap"] {
        let words = format!("lab run replay.yaml --json --set traffic.r.pcap={file}");
        let results: Value = serde_json::from_str(&desk.weir(&words, 0)).unwrap();
        assert_eq!(column(&results["hosts"], "received_frames"), [0, 1], "{file}");
    }
}

#[test]
fn a_capture_that_cannot_be_replayed_as_it_is_says_what_would_do() {
    let desk = Desk::new();
    // Link type 12 is raw IP on most systems. Each frame is a second and a length.
    let replay = |frames: &[(u32, u32)], more: &str, status| {
        let mut file = [0xa1b2_c3d4, 0x0004_0002, 0, 0, 262_144, 12].map(u32::to_le_bytes).concat();
        for &(second, length) in frames {
            file.extend([second, 0, length, length].map(u32::to_le_bytes).concat());
            file.extend([0x45, 0, 0, 0, 0, 0, 0, 0, 64, 253]);
            file.resize(file.len() + length as usize - 10, 1);
        }
        fs::write(desk.0.path().join("it.pcap"), file).unwrap();
        desk.weir(format!("check replay.yaml --set traffic.r.pcap=it.pcap {more}").trim(), status)
    };
    let long = [(0, 100), (1, 5000), (2, 7000), (3, 6000)];
    assert!(replay(&long, "", 2).contains("frame 3 needs a `link.mtu` of 7000"));
    replay(&long, "--set link.mtu=7000", 0);
    assert!(replay(&[(0, 80_000)], "", 2).contains("more than any link carries"));
    assert!(replay(&[(0, 100), (30_000_000, 100)], "", 0).contains("a `rate` replays all"));
}

#[test]
fn every_layout_of_sonics_has_its_two_ports() {
    let desk = Desk::new();
    let layouts = ["dump.json", "yang.json", "patch-list.json", "multi-asic.json --asic asic0"];
    for file in layouts.into_iter().chain(["big-pool.json"]) {
        let switch = desk.import(&format!("sonic sonic-{file}"));
        assert_eq!(switch.matches("\n  Ethernet").count(), 2, "{file}: {switch}");
    }
    let two = r#"{"asic0": {"PORT": {"Ethernet0": {}}}, "asic1": {"PORT": {"Ethernet8": {}}}}"#;
    assert!(desk.write("two", two).weir("import sonic two", 2).contains("choose one with --asic"));
    assert!(!desk.import("sonic two --asic asic1").contains("Ethernet0"));
    assert!(desk.import("sonic sonic-big-pool.json").contains("shared: 24000000000B"));
    assert!(desk.import("sonic sonic-trident3-cell.json").contains("cell: 256B"));
}

#[test]
fn htsims_triggers_start_their_flows() {
    let desk = Desk::new();
    desk.write(
        "it.cm",
        "Nodes 4\nConnections 4\nTriggers 2
0->1 id 1 start 5000000 size 100000 send_done_trigger 1
2->3 id 2 start 0 size 900000 send_done_trigger 1
1->0 id 3 trigger 1 size 1000 recv_done_trigger 2
0->2 id 4 trigger 2 size 1000
trigger id 1 barrier count 2\ntrigger id 2 oneshot\n",
    );
    let flows = desk.run(&desk.import("htsim it.cm"), "")["flows"].take();
    let [starts, times] = ["start_ns", "completion_ns"].map(|key| column(&flows, key));
    assert_eq!(starts[..2], [5000, 0]);
    assert!(starts[2].abs_diff(times[1]) <= 1 && times[1] > starts[0] + times[0]);
    assert!((starts[2] + 2000..starts[2] + times[2] - 2000).contains(&starts[3]), "{flows}");
}

#[test]
fn htsims_size_0_has_no_end() {
    let desk = Desk::new();
    desk.write("it.cm", "Nodes 2\nConnections 1\n0->1 start 0 size 0\n");
    let results = desk.run(&desk.import("htsim it.cm"), "");
    assert!(results["flows"][0]["delivered_bytes"].as_u64() > Some(12_000_000));
}

#[test]
fn a_ring_in_goal_takes_as_long_as_weirs_own_all_reduce() {
    const RANKS: usize = 8;
    let mut goal = format!("num_ranks {RANKS}\n");
    for rank in 0..RANKS {
        let (next, last) = ((rank + 1) % RANKS, (rank + RANKS - 1) % RANKS);
        goal += &format!("rank {rank} {{\n");
        for step in 1..2 * RANKS - 1 {
            goal += &format!("s{step}: send 500000b to {next} tag {step}\n");
            goal += &format!("r{step}: recv 500000b from {last} tag {step}\n");
            if step > 1 {
                goal += &format!("s{step} requires r{}\n", step - 1);
            }
        }
        goal += "}\n";
    }
    let desk = Desk::new();
    let imported = last_end(&desk.run(&desk.write("it.goal", &goal).import("goal it.goal"), ""));
    let own = "topology: {star: {hosts: 8}}\ntraffic: {j: {collective: all_reduce, size: 4MB}}";
    let own = column(&desk.run(own, "")["jobs"], "time_ns")[0];
    assert!(imported.abs_diff(own) * 100 < own, "{imported} and {own}");
}

#[test]
fn a_goal_schedule_that_would_hang_is_refused_at_its_line() {
    let desk = Desk::new();
    for (rank_0, expected) in [
        ("a: recv 8b from 1 tag 7", "it.goal:3: no send is left"),
        ("a: calc 1\nb: calc 1\na requires b\nb requires a", "it.goal:3: this can never start"),
    ] {
        desk.write("it.goal", &format!("num_ranks 2\nrank 0 {{\n{rank_0}\n}}\n"));
        let refusal = desk.weir("import goal it.goal", 2);
        assert!(refusal.contains(expected), "{refusal}");
    }
}
