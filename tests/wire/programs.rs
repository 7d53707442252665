//! Ordinary programs in labs and behind `weir nic`, and the commands for scripts.

use serde_json::Value;

use crate::rig::{Rig, Summary};
use crate::support::labs::{passing, total};
use crate::support::{Place, frames, wait_until};
use crate::{IPERF, PING};

crate::tests![
    three_iperf_senders_are_paused_and_lose_nothing[IPERF],
    tcp_crosses_each_fabric_in_real_time_and_outlives_a_cut[IPERF],
    commands_report_their_status_and_leave_nothing_running[PING],
    a_link_may_end_at_an_existing_interface[PING],
    a_standing_lab_runs_programs_and_goes_down_after_a_crash_too[PING],
    udp_senders_wait_for_their_nics[IPERF],
    starting_a_command_copies_no_frame_memory,
    a_failed_command_fails_the_lab_unless_it_is_asked_about,
    under_sudo_commands_run_as_its_user_with_rights_in_their_own_network[PING],
    a_nic_without_a_link_drops_but_does_not_overflow,
    send_emits_what_it_is_told_and_wait_waits,
];

fn three_iperf_senders_are_paused_and_lose_nothing() {
    let results = Place::new().inside(|| passing("iperf"));
    assert!(
        results["mode"] == "real_time"
            && total(&results, "pause_frames") > 0
            && total(&results, "drops") == 0
    );
}

/// Runs the lab in `place`, and returns the exit status and the results.
fn run(place: &Place, lab: &str) -> (Option<i32>, Value) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, lab).unwrap();
    let output = place.output(&format!("$WEIR lab run --json {}", file.path().display()));
    let results = serde_json::from_slice(&output.stdout);
    (
        output.status.code(),
        results.unwrap_or_else(|_| panic!("{}", String::from_utf8_lossy(&output.stderr))),
    )
}

fn tcp_crosses_each_fabric_in_real_time_and_outlives_a_cut() {
    for (fabric, evidence) in [
        ("credit", "totals.credit_updates > 100"),
        ("spray", "'links[from=spine1|spine2, to=leaf2].frames > 100'"),
        ("scheduled", "totals.cells > 1000"),
    ] {
        let lab = format!(
        "fabric: {fabric}\ntopology: {{leaf_spine: {{leaves: 2, spines: 3, hosts_per_leaf: 1}}}}\nlink: {{speed: 100M}}
switch: {{buffer: {{shared: 2MB}}}}\nevents: [{{at: 1s, link_cut: [leaf2, spine3]}}]\nduration: 60s
traffic:
  server: {{on: h2, background: true, run: iperf3 -s}}
  client: {{on: h1, start: 2s, run: iperf3 -c h2 --dscp 26 -n 4M}}
expect: [commands.client.exit_status == 0, totals.pause_frames == 0, totals.drops_by_reason.credit_overrun == 0,
  switches.leaf2.ports.spine3.up == false, {evidence}]"
    );
        let (status, results) = run(&Place::new(), &lab);
        assert_eq!(status, Some(0), "{fabric}: {:#}", results["expectations"]);
    }
}

/// A command that no other process has.
fn marker(test: u32) -> String {
    format!("sleep 9{test}{}", std::process::id())
}

fn is_running(command: &str) -> bool {
    let lines = std::fs::read_dir("/proc")
        .unwrap()
        .flatten()
        .flat_map(|entry| std::fs::read(entry.path().join("cmdline")));
    lines.into_iter().any(|line| line == format!("{}\0", command.replace(' ', "\0")).as_bytes())
}

fn commands_report_their_status_and_leave_nothing_running() {
    let (status, results) = run(
        &Place::new(),
        &format!(
            "topology: {{leaf_spine: {{leaves: 2, spines: 2, hosts_per_leaf: 2, uplink: {{cable: 5ms}}}}}}
link: {{speed: 100M}}
traffic:
  ping: {{on: h1, run: ping -c 2 -i 0.2 -w 20 h3 && ping -c 1 -w 20 h3-v6}}
  daemon: {{on: h3, run: setsid {} & echo $WEIR_HOST; exit 7}}
  roce: {{from: h2, to: h4, size: 1MB}}
expect: [commands.exit_status == 0, flows.finished == true, totals.drops == 0]",
            marker(1)
        ),
    );
    let passed: Vec<_> = results["expectations"]
        .as_array()
        .unwrap()
        .iter()
        .map(|verdict| verdict["passed"] == true)
        .collect();
    assert_eq!((status, passed), (Some(1), vec![false, true, true]), "{}", results["expectations"]);
    assert_eq!(
        (&results["commands"][1]["exit_status"], &results["commands"][1]["output"]),
        (&7.into(), &"h3\n".into())
    );
    let ping = results["commands"][0]["output"].as_str().unwrap();
    let fastest: f64 =
        ping.split("mdev = ").nth(1).unwrap().split('/').next().unwrap().parse().unwrap();
    assert!(
        results["commands"][0]["exit_status"] == 0 && fastest >= 20.0 && ping.contains("ttl=61"),
        "{ping}"
    );
    wait_until("the daemon is gone", || !is_running(&marker(1)));
}

fn a_link_may_end_at_an_existing_interface() {
    let (place, outside) = (Place::new(), Place::new());
    place.sh(&format!("ip link add uplink type veth peer name eth0 netns {}", outside.path()));
    outside.sh("ip link set eth0 up; ip address add 10.0.1.99/24 dev eth0");
    let before = place.sh("ip -o link show uplink | cut -d' ' -f3");
    let (status, results) = run(
        &place,
        "topology: {star: {hosts: 1}, links: [{between: [s1], interface: uplink}]}
traffic: {ping: {on: h1, run: ping -c 3 -i 0.2 -w 20 10.0.1.99}}
expect: [commands.exit_status == 0, 'links[from=uplink].frames >= 3']",
    );
    assert_eq!(status, Some(0), "{}", results["expectations"]);
    assert_eq!(place.sh("ip -o link show uplink | cut -d' ' -f3"), before);
}

fn a_standing_lab_runs_programs_and_goes_down_after_a_crash_too() {
    struct Down(Place, String);
    impl Drop for Down {
        fn drop(&mut self) {
            self.0.output(&format!("$WEIR lab down {}", self.1));
        }
    }
    let Down(place, name) = &Down(Place::new(), format!("test-{}", std::process::id()));
    let exec = |words: &str| place.output(&format!("$WEIR lab exec --name {name} {words}"));
    let up = || place.output(&format!("$WEIR lab up iperf --name {name}"));
    for crashes in [false, true] {
        assert!(String::from_utf8_lossy(&up().stdout).contains("10.0.1.4"));
        assert_eq!(up().status.code(), Some(2), "the name is taken");
        assert!(exec("h1 -- ping -c 1 -w 20 -Q 104 h4").status.success());
        let statuses = ["h2 -- sh -c 'exit 9'", "h2 -- no-such-program", "h9 -- true"]
            .map(|words| exec(words).status.code());
        assert_eq!(statuses, [Some(9), Some(127), Some(2)]);
        exec(&format!("h3 -- sh -c 'setsid {} >/dev/null 2>&1 &'", marker(2)));
        wait_until("the daemon runs", || is_running(&marker(2)));

        if crashes {
            let doors: Value =
                serde_json::from_str(&place.sh(&format!("cat /run/weir/labs/{name}/doors.json")))
                    .unwrap();
            place.sh(&format!("kill -KILL {}", doors["process"]));
            wait_until("the lab has crashed", || exec("h1 -- true").status.code() == Some(1));
        }
        let printed = place.sh(&format!("$WEIR lab down {name} --json"));
        if !crashes {
            let results: Value = serde_json::from_str(&printed).unwrap();
            assert_eq!(Summary(results["switches"][0].clone()).class(1, 3, "rx_frames"), 1);
        }
        wait_until("the daemon is gone", || !is_running(&marker(2)));
        assert!(!std::path::Path::new("/run/weir/labs").join(name).exists());
    }

    let folder = format!("/run/weir/labs/{name}");
    place.sh(&format!("mkdir {folder}; echo mine > {folder}/notes; $WEIR lab down {name}"));
    assert!(up().status.success());
    place.sh(&format!("$WEIR lab down {name}"));
    assert_eq!(place.sh(&format!("ls {folder}; rm -r {folder}")).trim(), "notes");
}

fn udp_senders_wait_for_their_nics() {
    let client = |n| {
        format!(
            "  c{n}: {{on: h{n}, start: 1s, run: iperf3 -c h4 -p 520{n} -u -b 80M -l 1400 --dscp 26 -t 3}}\n"
        )
    };
    let (status, results) = run(
        &Place::new(),
        &format!(
            "topology: {{star: {{hosts: 4}}}}\nlink: {{speed: 100M}}
expect: [totals.drops == 0, totals.nic_overflow == 0, totals.pause_frames > 0]
traffic:
  servers: {{on: h4, background: true, run: iperf3 -s -p 5201 & iperf3 -s -p 5202 & iperf3 -s -p 5203}}\n{}",
            String::from_iter((1..=3).map(client))
        ),
    );
    assert_eq!(status, Some(0), "{:#} {:#}", results["expectations"], results["errors"]);
}

/// The kernel's `dc` flag marks what a fork leaves out.
fn starting_a_command_copies_no_frame_memory() {
    let place = Place::new();
    let name = format!("forks-{}", std::process::id());
    let lab = place.start(&format!("$WEIR lab up iperf --foreground --name {name}"), "ready:");
    let maps = std::fs::read_to_string(format!("/proc/{}/smaps", lab.id())).unwrap();
    lab.signal("TERM");
    lab.finish();
    let values = |key| maps.lines().filter_map(move |line| line.strip_prefix(key));
    let (mut copied, mut left_out) = (0, 0);
    for (size, flags) in values("Anonymous:").zip(values("VmFlags:")) {
        let size: u64 = size.trim_end_matches("kB").trim().parse().unwrap();
        *(if flags.contains(" dc") { &mut left_out } else { &mut copied }) += size;
    }
    assert!(copied < left_out / 4, "{copied} kB against {left_out} kB");
}

fn a_failed_command_fails_the_lab_unless_it_is_asked_about() {
    for (keys, expect, status) in [
        ("", "", 1),
        ("", "totals.drops == 0, commands.b.exit_status == 0", 1),
        ("", "commands.a.exit_status == 127", 0),
        ("", "max(commands.exit_status) > 0", 0),
        (", background: true", "", 0),
    ] {
        let lab = format!(
            "topology: {{star: {{hosts: 2}}}}\nlink: {{speed: 10M}}\nexpect: [{expect}]
traffic: {{a: {{on: h1, run: no-such-program{keys}}}, b: {{on: h2, run: sleep 0.2}}}}"
        );
        let (got, results) = run(&Place::new(), &lab);
        assert_eq!(got, Some(status), "{lab}");
        assert_eq!(
            results["errors"].to_string().contains("`a` on h1 exited with status 127"),
            status == 1
        );
    }
}

fn under_sudo_commands_run_as_its_user_with_rights_in_their_own_network() {
    let file = tempfile::NamedTempFile::new().unwrap();
    let lab = format!(
        "topology: {{star: {{hosts: 2}}}}\nlink: {{speed: 10M}}
traffic:
  a: {{on: h1, run: id -u && ip address add 10.0.1.77/24 dev eth0 && ping -c 1 -w 20 h2 >/dev/null}}
  b: {{on: h2, run: 'cat {} >/dev/null 2>&1 && echo read || echo refused'}}",
        file.path().display()
    );
    std::fs::write(&file, lab).unwrap();
    for (flag, printed) in [("", ["65534\n", "refused\n"]), ("--root", ["0\n", "read\n"])] {
        let command = format!(
            "SUDO_UID=65534 SUDO_GID=65534 $WEIR lab run --json {flag} {}",
            file.path().display()
        );
        let results: Value = serde_json::from_str(&Place::new().sh(&command)).unwrap();
        assert_eq!([0, 1].map(|index| results["commands"][index]["output"].clone()), printed);
    }
}

fn a_nic_without_a_link_drops_but_does_not_overflow() {
    let place = Place::new().silenced();
    place.sh("ip link add wire type veth peer name far");
    let nic = place.start("$WEIR nic wire --speed 1M --json", "ready");
    let program = place.socket("weir0");
    wait_until("a frame is dropped", || {
        program.send(&frames::udp(1, 2, frames::LOSSY, 100));
        Summary(place.show("counters")).dropped() > 0
    });
    let summary = nic.stop();
    assert!(summary["nic_overflow"] == 0 && summary["wire_drops"] != 0, "{summary}");
}

fn send_emits_what_it_is_told_and_wait_waits() {
    let empty = Place::new();
    assert_eq!(empty.output("$WEIR wait --timeout 50ms").status.code(), Some(1));
    empty.sh("ip link add p1 type veth peer name p2; (sleep 0.3; exec $WEIR run p1) & $WEIR wait; ip link show p1 | grep xdp; kill $!; wait");

    let rig = Rig::new(&["", ""], "");
    rig.place.sh("$WEIR wait; $WEIR send e1 --count 50 --rate 50M --to-mac 02:00:00:00:00:02 --to 2001:db8::2 --vlan 7 --size 100B");
    let psns: Vec<_> = (0..50)
        .map(|_| rig.host(2).receive())
        .map(|frame| (frame.len(), frame[15], frame[77]))
        .collect();
    assert_eq!(psns, (0..50).map(|psn| (182, 7, psn)).collect::<Vec<_>>());
    rig.place.sh("$WEIR send e2 --pfc 3,4 --quanta 10 --count 3");
    assert_eq!(rig.place.output("$WEIR send e1 --size 4KB").status.code(), Some(2));
    rig.settle();
    let summary = rig.stop();
    let counts = [
        summary.class(1, 3, "rx_roce_frames"),
        summary.class(2, 3, "xoff_received"),
        summary.class(2, 4, "pfc_ignored"),
    ];
    assert_eq!(counts, [50, 3, 3]);
}
