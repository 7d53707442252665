//! The commands that need no privileges: their output, their files and their exit status.

use std::fs;
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use serde_json::Value;
use tempfile::TempDir;

const SMALL: &str = "topology: {star: {hosts: 3}}
traffic: {'=incast': {from: [h1, h2], to: h3, size: 1MB}}
expect: [totals.drops == 0, 'flows[from=h1].goodput_bps > 60G']";

/// A folder to work in, with `small.yaml`.
struct Desk(TempDir);

impl Desk {
    fn new() -> Self {
        let desk = Self(TempDir::new().unwrap());
        desk.write("small.yaml", SMALL);
        desk
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.0.path().join(name)).unwrap()
    }

    fn command(&self, arguments: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_weir"));
        command.current_dir(&self.0).args(arguments.split_whitespace());
        command
    }

    /// Returns standard output and standard error.
    fn expect(&self, status: i32, arguments: &str) -> (String, String) {
        let output = self.command(arguments).output().unwrap();
        let [out, err] =
            [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        assert_eq!(output.status.code(), Some(status), "{arguments}: {err}");
        (out, err)
    }
}

#[test]
fn the_same_seed_gives_the_same_bytes() {
    let desk = Desk::new();
    let run = |seed: u32| {
        let (json, _) = desk.expect(0, &format!("lab run fat-tree --set traffic.background.stop=200us --seed {seed} --json --pcap a.pcapng --link h1"));
        (json, fs::read(desk.0.path().join("a.pcapng")).unwrap())
    };
    let (first, again, other) = (run(7), run(7), run(8));
    assert!(first == again && first.0 != other.0 && first.1 != other.1);
}

#[test]
fn a_failed_expectation_exits_1_and_says_what_it_found() {
    let desk = Desk::new();
    let (out, _) = desk.expect(1, "lab run small.yaml --junit report.xml");
    assert!(out.contains("expected > 60G, actual 46."), "{out}");
    let report = desk.read("report.xml");
    assert!(
        report.contains(r#"tests="3""#)
            && report.contains(r#"<failure message="expected &gt; 60G, got 46."#),
        "{report}"
    );
    let (out, err) = desk.expect(1, "lab run small.yaml --json");
    assert_eq!(serde_json::from_str::<Value>(&out).unwrap()["passed"], false);
    assert!(err.contains("FAILED flows[from=h1]"));
}

#[test]
fn bad_input_exits_2_and_writes_nothing() {
    let desk = Desk::new();
    for (arguments, expected) in [
        ("lab run incats", "did you mean `incast`"),
        ("lab run missing.yaml", "missing.yaml: No such file"),
        ("lab run incast --set link.speed=100", "has no unit"),
        (
            "lab run incast --set expect=flows[from=h9].naks==0 --junit report.xml",
            "unknown `from` here, `h9`",
        ),
        ("lab run incast --pcap a.pcapng --link h1,h2", "no link between"),
        ("lab run incast --junit nowhere/report.xml", "there is no folder nowhere"),
        ("lab run incast --csv small.yaml/csv", "is a file"),
        ("lab show nothing", "the choices are"),
        ("import ns3 small.yaml", "small.yaml:1:"),
    ] {
        let (out, err) = desk.expect(2, arguments);
        assert!(out.is_empty() && err.contains(expected), "{arguments}: {err}");
    }
    assert_eq!(fs::read_dir(&desk.0).unwrap().count(), 1);
}

#[test]
fn csv_has_a_row_for_each_flow_and_sample_and_no_formula() {
    let desk = Desk::new();
    desk.expect(1, "lab run small.yaml --csv out --set sample=50us");
    let flows = desk.read("out/flows.csv");
    assert!(
        flows.starts_with("name,from,to,op,size_bytes,")
            && flows.lines().nth(2).unwrap().starts_with("'=incast,h2,h3,write,1000000,")
    );
    let series = desk.read("out/series.csv");
    let depths =
        series.lines().filter_map(|line| line.split_once(",queue,s1:h3 roce,depth_bytes,"));
    let depths: Vec<f64> = depths.map(|(_, value)| value.parse().unwrap()).collect();
    // The queue grows by one link's frames, 611 KB in 50 µs, until the senders end at 86 µs.
    assert!(
        depths.len() == 3 && (depths[0] - 611e3).abs() < 5e3 && depths[2] < depths[1],
        "{depths:?}"
    );
    assert_eq!(desk.read("out/queues.csv").lines().count(), 1 + 3 * 3);
}

#[test]
fn a_shown_lab_runs_as_the_built_in_one() {
    let desk = Desk::new();
    let (text, _) = desk.expect(0, "lab show headroom-short");
    desk.write("headroom-short.yaml", &format!("\u{feff}{}", text.replace('\n', "\r\n")));
    assert_eq!(
        desk.expect(0, "lab run headroom-short.yaml").0,
        desk.expect(0, "lab run headroom-short").0
    );
}

#[test]
fn imported_simulator_files_and_a_cdf_beside_the_lab_run() {
    let desk = Desk::new();
    desk.write(
        "topology.txt",
        "3 1 2\r\n0\r\n0 1 25Gbps 0.001ms 0\r\n0 2 25Gbps 0.001ms 0\r\n\r\nFirst line: totals",
    );
    desk.write("flows.txt", "1\n2 1 3 100 200000 2\n");
    let (yaml, notes) = desk.expect(0, "import ns3 topology.txt flows.txt");
    assert!(notes.contains("2s as the lab's time zero"));
    fs::create_dir(desk.0.path().join("labs")).unwrap();
    desk.write("labs/sizes.txt", "0 0\n10000 100");
    let expect = "expect: [flows.f1.delivered_bytes == 200KB, 'count(flows.more) > 50', totals.unfinished_flows == 0]";
    desk.write(
        "labs/lab.yaml",
        &format!("{yaml}  more: {{load: 20%, sizes: sizes.txt, stop: 1ms}}\n{expect}"),
    );
    desk.expect(0, "lab run labs/lab.yaml");
}

#[cfg(unix)]
#[test]
fn a_long_run_shows_progress_and_ctrl_c_keeps_its_results() {
    let desk = Desk::new();
    let mut command = desk.command("lab run parking-lot --set duration=1h --json");
    let mut child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut notes = BufReader::new(child.stderr.take().unwrap()).lines();
    assert!(notes.next().unwrap().unwrap().contains("of lab time"));
    assert!(
        Command::new("sh")
            .args(["-c", &format!("kill -INT {}", child.id())])
            .status()
            .unwrap()
            .success()
    );
    let output = child.wait_with_output().unwrap();
    let results: Value = serde_json::from_slice(&output.stdout).unwrap();
    assert_eq!(
        (output.status.code(), &results["interrupted"], &results["passed"]),
        (Some(1), &true.into(), &false.into())
    );
    assert!(results["totals"]["delivered_bytes"].as_u64().unwrap() > 1_000_000);
}

#[test]
#[cfg(target_os = "linux")]
fn output_that_cannot_be_written_is_a_failure() {
    let full = fs::File::create("/dev/full").unwrap();
    let output = Desk::new().command("lab run small.yaml --json").stdout(full).output().unwrap();
    assert_eq!(output.status.code(), Some(1));
    assert!(String::from_utf8_lossy(&output.stderr).contains("No space left"));
}

/// Runs a lab with this many kilobytes of address space.
#[cfg(target_os = "linux")]
fn run_within(kilobytes: u32, lab: &str) -> std::process::Output {
    let desk = Desk::new();
    desk.write("lab.yaml", lab);
    let script = format!("ulimit -v {kilobytes}; exec \"$0\" lab run lab.yaml --json");
    Command::new("sh")
        .current_dir(&desk.0)
        .args(["-c", &script, env!("CARGO_BIN_EXE_weir")])
        .output()
        .unwrap()
}

#[test]
#[cfg(target_os = "linux")]
fn a_lab_that_outgrows_its_memory_says_so_and_keeps_its_results() {
    let output = run_within(
        500_000,
        "topology: {star: {hosts: 9}}\nswitch: {buffer: {shared: 50GB, memory: 900GB}}\nduration: 1s
traffic: {flood: {to: h9, op: udp}}",
    );
    let results: Value = serde_json::from_slice(&output.stdout).expect("results");
    assert_eq!(output.status.code(), Some(1));
    assert!(results["errors"][0].as_str().unwrap().contains("memory"), "{}", results["errors"]);
    assert!(results["totals"]["delivered_bytes"].as_u64() > Some(1_000_000));

    let small = "topology: {star: {hosts: 9}}\ntraffic: {a: {to: h9, size: 20MB}}";
    assert!(run_within(150_000, small).status.success());

    let output = run_within(500_000, "topology: {fat_tree: {k: 40}}");
    let message = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.code() == Some(3) && message.contains("of memory"), "{message}");
}

#[test]
#[cfg(target_os = "linux")]
fn events_and_routes_take_little_memory() {
    let flow = "traffic: {a: {from: h1, to: h2, size: 1KB}}";
    let event = |at| format!("{{at: {at}us, link: {{between: [leaf1, spine1], speed: {at}G}}}}");
    let events = Vec::from_iter((1..=200).map(event)).join(", ");
    for lab in [
        format!(
            "topology: {{leaf_spine: {{leaves: 32, spines: 8, hosts_per_leaf: 64}}}}\nevents: [{events}]"
        ),
        "topology: {fat_tree: {k: 24}}".into(),
    ] {
        let output = run_within(900_000, &format!("{lab}\n{flow}"));
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    }
}
