//! The `dataplane` key, judged by the frames and by what the kernel says of the threads.

use std::fs;

use crate::SETPRIV;
use crate::rig::{FAST, Rig};
use crate::support::frames::{LOSSLESS, pfc, udp};
use crate::support::{Place, wait_until};

crate::tests![
    helpers_lose_and_reorder_nothing_while_ports_come_and_go,
    a_backlog_wakes_a_helper_and_lone_frames_do_not,
    a_loaded_port_that_goes_down_keeps_no_helper_awake,
    busy_polling_never_sleeps,
    threads_take_their_core_and_priority["chrt -f 1 true"],
    a_core_or_priority_that_cannot_be_had_is_named[SETPRIV],
];

/// The id of the switch's thread of this name.
fn thread(rig: &Rig, name: &str) -> String {
    let tasks = || fs::read_dir(format!("/proc/{}/task", rig.switch.id())).unwrap().flatten();
    let is_named = |task: &fs::DirEntry| {
        fs::read_to_string(task.path().join("comm")).is_ok_and(|own| own.trim() == name)
    };
    wait_until(name, || tasks().any(|task| is_named(&task)));
    tasks().find(is_named).unwrap().file_name().into_string().unwrap()
}

fn status(thread: &str, row: &str) -> String {
    let text = fs::read_to_string(format!("/proc/{thread}/status")).unwrap();
    text.lines().find_map(|line| line.strip_prefix(row)).expect(row).trim().into()
}

fn sleeps(thread: &str) -> u64 {
    status(thread, "voluntary_ctxt_switches:").parse().unwrap()
}

fn sleeps_once_asleep(thread: &str) -> u64 {
    wait_until("the thread sleeps", || status(thread, "State:").starts_with('S'));
    sleeps(thread)
}

fn helpers_lose_and_reorder_nothing_while_ports_come_and_go() {
    const FRAMES: u32 = 1000;
    let rig = Rig::new(&[FAST; 4], "dataplane: {threads: 3}\nclasses: {roce: {ecn: off}}");
    let numbered = |host: usize, number: u32| {
        let mut frame = udp(host, host % 4 + 1, LOSSLESS, 200);
        frame[42..46].copy_from_slice(&number.to_be_bytes());
        frame
    };
    rig.place.sh("ip link add new type veth peer name far; ip link set far up");
    for change in ["ports.new.speed=1G", "ports.new=null"].repeat(5) {
        // A stall makes the backlog that helpers are for.
        rig.switch.freeze();
        for number in 0..FRAMES {
            for host in 1..=4 {
                rig.host(host).send(&numbered(host, number));
            }
        }
        rig.place.sh(&format!("$WEIR set {change} & kill -CONT {}; wait $!", rig.switch.id()));
        for (host, number) in (1..=4).flat_map(|host| (0..FRAMES).map(move |number| (host, number)))
        {
            assert_eq!(rig.host(host % 4 + 1).receive(), numbered(host, number));
        }
    }
    let summary = rig.stop();
    assert_eq!(summary.drops(), []);
    summary.assert_every_buffer_is_back();
}

/// Whether the helper sleeps through `work`.
fn helper_rests(rig: &Rig, work: impl FnOnce()) -> bool {
    let helper = thread(rig, "weir-send-1");
    let before = sleeps_once_asleep(&helper);
    work();
    sleeps_once_asleep(&helper) == before
}

fn a_backlog_wakes_a_helper_and_lone_frames_do_not() {
    let rig = Rig::new(&[FAST, "speed: 1M, burst: 100KB"], "dataplane: {threads: 2}");
    assert!(helper_rests(&rig, || (0..100).for_each(|_| rig.settle())));
    rig.send(2, &pfc(&[3], u16::MAX), 1);
    rig.send(1, &udp(1, 2, LOSSLESS, 100), 50);
    assert!(!helper_rests(&rig, || {
        rig.place.sh("$WEIR set ports.p2.speed=unlimited");
        rig.send(2, &pfc(&[3], 0), 1);
        for _ in 0..50 {
            rig.host(2).receive();
        }
    }));
}

fn a_loaded_port_that_goes_down_keeps_no_helper_awake() {
    let rig = Rig::new(&[FAST; 2], "dataplane: {threads: 2}");
    rig.switch.freeze();
    for _ in 0..1000 {
        rig.host(1).send(&udp(1, 2, LOSSLESS, 200));
    }
    rig.place.sh("ip link set p2 down");
    rig.switch.signal("CONT");
    wait_until("the helper rests", || helper_rests(&rig, || (0..20).for_each(|_| rig.settle())));

    rig.place.sh("$WEIR set ports.p2=null 'static_macs.02:00:00:00:00:02=null'");
    let summary = rig.stop();
    let dropped: u64 = summary.drops().iter().map(|(_, frames)| frames).sum();
    assert_eq!(dropped, 1000, "{}", summary.0);
    summary.assert_every_buffer_is_back();
}

fn busy_polling_never_sleeps() {
    let sleeps_between_frames = |settings: &str| {
        let rig = Rig::new(&[FAST; 2], settings);
        let dataplane = thread(&rig, "weir-dataplane");
        let before = sleeps(&dataplane);
        for _ in 0..100 {
            rig.settle();
            std::thread::sleep(std::time::Duration::from_millis(2));
        }
        sleeps(&dataplane) - before
    };
    assert!(sleeps_between_frames("") > 50);
    // The kernel may still block it, as on a page fault.
    assert!(sleeps_between_frames("dataplane: {busy_poll: true}") < 10);
}

fn threads_take_their_core_and_priority() {
    let allowed = status("self", "Cpus_allowed_list:");
    let core = allowed.split(['-', ',']).next_back().unwrap();
    let pinned = Rig::new(&[FAST; 2], &format!("dataplane: {{cores: {core}}}"));
    assert_eq!(status(&thread(&pinned, "weir-dataplane"), "Cpus_allowed_list:"), core);
    assert_eq!(status(&pinned.switch.id().to_string(), "Cpus_allowed_list:"), allowed);

    let rig = Rig::new(&[FAST; 2], "dataplane: {threads: 2, realtime_priority: 7}");
    let policy = |thread: String| rig.place.sh(&format!("chrt -p {thread}"));
    for said in ["weir-dataplane", "weir-send-1"].map(|name| policy(thread(&rig, name))) {
        assert!(said.contains("SCHED_FIFO") && said.contains("priority: 7"), "{said}");
    }
    assert!(policy(rig.switch.id().to_string()).contains("SCHED_OTHER"));
    rig.settle();
}

fn a_core_or_priority_that_cannot_be_had_is_named() {
    let place = Place::new();
    place.sh("ip link add p1 type veth peer name p2");
    for (setting, expected) in
        [("cores=1023", "core 1023 of `dataplane.cores`"), ("realtime_priority=5", "CAP_SYS_NICE")]
    {
        let output = place.output(&format!(
            "ulimit -r 0; setpriv --bounding-set -sys_nice --inh-caps -sys_nice \
             $WEIR run p1 p2 --set dataplane.{setting}"
        ));
        let said = String::from_utf8_lossy(&output.stderr);
        assert!(output.status.code() == Some(3) && said.contains(expected), "{said}");
        assert!(!place.sh("ip link show").contains("xdp"));
    }
}
