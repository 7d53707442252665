//! What must hold on each kernel and driver, with default settings.

use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use serde_json::Value;

use super::NEWEST;
use super::bench::{Bench, Device, PORTS};
use crate::load::Load;
use crate::support::frames::{LOSSLESS, LOSSY, pfc, roce, udp};
use crate::support::{PATIENCE, RawSocket, wait_until};

/// At 1G, which is also what a NIC that tells no speed is taken to have.
const QUANTUM: Duration = Duration::from_nanos(512);
/// All that Weir may change.
const STATE: &str = "for it in eth0 eth1 eth2; do ethtool -k $it; ethtool -l $it || true; \
                     ethtool -a $it | head -2; ip link show $it | grep -oE 'UP[,>]|PROMISC|mtu [0-9]+|xdp'; done 2>&1";

pub(super) fn run(suite: &str, device: Device) {
    let mut bench = Bench::new(suite, device);
    let before = bench.guest.sh(STATE);
    let mode = match (device, suite) {
        (Device::E1000e, _) => "generic XDP, copy",
        (Device::Igb | Device::Virtio, NEWEST) => "native XDP, zero-copy",
        _ => "native XDP, copy",
    };
    assert_eq!(foreseen_mode(&mut bench).as_deref(), Some(mode));

    let banner = bench.start(PORTS);
    crosses_whole(&bench, (60..=1514).rev());
    assert_eq!(mode_in(&banner), mode, "{banner}");
    a_pause_holds_its_class(&bench);
    an_incast_is_paused_and_loses_nothing(&mut bench);
    assert_eq!(bench.show("findings")["findings"], Value::Array(Vec::new()));
    a_frame_over_the_mtu_is_one_drop(&mut bench, device);
    wait_until("every buffer is back", || bench.counters().buffer("chunks_out") == 0);
    bench.stop();
    assert_eq!(bench.guest.sh(STATE), before);

    let mut outcomes = vec![format!("MTU 1500: {mode}")];
    for mtu in [3000, 4200, 9000] {
        outcomes.push(format!("MTU {mtu}: {}", at_mtu(&mut bench, suite, mtu)));
    }
    bench.guest.sh("for it in eth0 eth1 eth2; do ip link set $it mtu 1500; done");
    if mode.contains("zero-copy") {
        assert_eq!(
            mode_in(&bench.start(&format!("{PORTS} --set zero_copy=off"))),
            "native XDP, copy"
        );
        crosses_whole(&bench, [60, 1082, 1514]);
        assert_eq!(bench.stop().drops(), []);
    }
    the_probe_tells_a_good_cable_from_a_deaf_one(&mut bench);

    bench.start(PORTS);
    bench.signal("KILL");
    // With no more than four, the switch loads its other XDP program.
    bench.capabilities = "";
    bench.start(PORTS);
    crosses_whole(&bench, [60, 1514]);
    bench.stop();
    bench.assert_the_kernel_is_content();
    println!("{} on {}: {}", device.name(), bench.guest.sh("uname -r").trim(), outcomes.join("; "));
}

/// What the doctor expects, unless it says that the switch cannot run.
fn foreseen_mode(bench: &mut Bench) -> Option<String> {
    let (status, report) = bench.guest.output(&format!("$WEIR doctor {PORTS} --json"));
    let mode = serde_json::from_str::<Value>(&report).unwrap()["interfaces"][0]["mode"].take();
    let copying = if mode["zero_copy"] == true { "zero-copy" } else { "copy" };
    (status == 0).then(|| format!("{} XDP, {copying}", mode["xdp"].as_str().unwrap()))
}

fn mode_in(banner: &str) -> &str {
    let row = banner.lines().find(|line| line.starts_with("eth0 ")).unwrap();
    row.split("  ").map(str::trim).find(|cell| cell.contains("XDP")).unwrap()
}

/// RoCE frames of each length, both ways between hosts 1 and 2, in flows that spread over the queues.
fn crosses_whole(bench: &Bench, lengths: impl IntoIterator<Item = usize>) {
    let lengths: Vec<_> = lengths.into_iter().collect();
    // Small batches keep the queue below the ECN threshold, so that no frame is changed.
    for some in lengths.chunks(100_000 / lengths.iter().max().unwrap()) {
        for (from, to) in [(1, 2), (2, 1)] {
            let mut sent: Vec<_> =
                some.iter().map(|&length| roce(from, to, length as u16, length)).collect();
            for frame in &sent {
                bench.host(from).send(frame);
            }
            while let Some(first) = sent.first() {
                let Some((frame, _)) = bench.next_for(to, PATIENCE) else {
                    panic!("a frame of {} B never came", first.len());
                };
                let place = sent.iter().position(|candidate| *candidate == frame);
                sent.remove(place.unwrap_or_else(|| panic!("this was not sent: {frame:02x?}")));
            }
        }
    }
}

/// Runs `work` while `socket` keeps priority 3 paused.
pub(super) fn while_pausing<T>(socket: RawSocket, work: impl FnOnce() -> T) -> T {
    struct Done<'a>(&'a AtomicBool);
    impl Drop for Done<'_> {
        fn drop(&mut self) {
            self.0.store(true, Relaxed);
        }
    }
    let is_done = AtomicBool::new(false);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !is_done.load(Relaxed) {
                socket.send(&pfc(&[3], u16::MAX));
                std::thread::sleep(Duration::from_millis(5));
            }
            socket.send(&pfc(&[3], 0));
        });
        let _done = Done(&is_done);
        work()
    })
}

/// A stall of the emulator lets a pause run out, so this may take some tries. A switch that did not
/// obey would fail them all.
fn a_pause_holds_its_class(bench: &Bench) {
    let (held, free) = (udp(1, 2, LOSSLESS, 500), udp(1, 2, LOSSY, 500));
    let is_held = (0..30).any(|_| {
        let came = while_pausing(bench.host(2).duplicate(), || {
            std::thread::sleep(Duration::from_millis(50));
            bench.host(1).send(&held);
            let overtakes = |_| {
                bench.host(1).send(&free);
                std::thread::sleep(Duration::from_millis(20));
                bench.next_for(2, PATIENCE).unwrap().0
            };
            Vec::from_iter((0..5).map(overtakes))
        });
        let last = bench.next_for(2, PATIENCE).unwrap().0;
        came.iter().all(|frame| *frame == free) && last == held
    });
    assert!(is_held);
}

/// Emulated NICs cannot fill 1G, so the receiver is the bottleneck: it pauses until its senders are
/// paused in turn. Then the same again into a slow port.
fn an_incast_is_paused_and_loses_nothing(bench: &mut Bench) {
    bench.host(3).send(&udp(3, 1, LOSSY, 60));
    bench.next_for(1, PATIENCE).unwrap();
    bench.host(3).drain();
    let are_paused = |bench: &mut Bench, since: u64| {
        let start = Instant::now();
        // Polls seldom, since reading counters is hard work for an emulated CPU.
        while [1, 2]
            .map(|port| bench.counters().class(port, 3, "xoff_sent"))
            .iter()
            .any(|&xoffs| xoffs <= since)
        {
            assert!(start.elapsed() < 4 * PATIENCE, "the senders were never paused");
            std::thread::sleep(Duration::from_millis(500));
        }
    };
    let load = Load::timed(|host| bench.host(host).duplicate(), &[1, 2], 3, QUANTUM);
    while_pausing(bench.host(3).duplicate(), || are_paused(bench, 0));
    assert_eq!(load.finish(), 0);

    // When the emulator holds a cable up for longer than a pause, frames do come too late, and the
    // switch rightly says so. One that blamed a good peer would do it at every try.
    for _ in 0..5 {
        bench.guest.sh("$WEIR set ports.eth2.speed=10M; $WEIR clear");
        let load = Load::timed(|host| bench.host(host).duplicate(), &[1, 2], 3, QUANTUM);
        are_paused(bench, 0);
        assert_eq!((load.finish(), bench.counters().drops()), (0, vec![]));
        let findings = bench.show("findings")["findings"].take();
        let findings = findings.as_array().unwrap();
        // The next try would clear any other finding unseen.
        assert!(findings.iter().all(|it| it["kind"] == "peer_ignores_pause"), "{findings:?}");
        if findings.is_empty() {
            break;
        }
        println!("frames came late after an XOFF, so the incast runs again");
    }
    bench.guest.sh("$WEIR set ports.eth2.speed=null");
}

/// The device may drop the frame uncounted, but no piece of it may be forwarded.
fn a_frame_over_the_mtu_is_one_drop(bench: &mut Bench, device: Device) {
    for host in 1..=3 {
        bench.host(host).drain();
    }
    // QEMU's e1000e aborts on a frame that takes several of the driver's small buffers.
    for &length in &[2000, 4214, 9014][..if device == Device::E1000e { 1 } else { 3 }] {
        let before = bench.counters().dropped();
        bench.host(1).send(&roce(1, 2, 7, length));
        crosses_whole(bench, [100]);
        assert!(
            bench.counters().dropped() - before <= 1,
            "{length} B: {:?}",
            bench.counters().drops()
        );
    }
    assert_eq!(bench.next_for(3, Duration::ZERO), None);
}

fn at_mtu(bench: &mut Bench, suite: &str, mtu: usize) -> String {
    bench.guest.sh(&format!("for it in eth0 eth1 eth2; do ip link set $it mtu {mtu}; done"));
    let foreseen = foreseen_mode(bench);
    match bench.try_start(PORTS) {
        Ok(banner) => {
            let edges =
                [1024, 1792, 2048, 3072, 3584, 3840, 4096, 8192].map(|edge| edge - 2..edge + 3);
            let lengths =
                (60..mtu).step_by(61).chain(edges.into_iter().flatten()).chain([mtu + 14]);
            crosses_whole(bench, lengths.filter(|&length| length <= mtu + 14));
            assert_eq!(bench.stop().drops(), []);
            assert_eq!(foreseen.as_deref(), Some(mode_in(&banner)), "{banner}");
            mode_in(&banner).into()
        }
        Err((status, message)) => {
            assert!(
                suite == "bookworm" && mtu > 3818 && message.contains("needs Linux 6.6"),
                "{message}"
            );
            assert_eq!((status, foreseen), (3, None));
            "refused, as it needs Linux 6.6".into()
        }
    }
}

fn the_probe_tells_a_good_cable_from_a_deaf_one(bench: &mut Bench) {
    let ends = [1, 2].map(|host| bench.host(host).duplicate());
    let (is_done, is_deaf) = (AtomicBool::new(false), AtomicBool::new(false));
    let outcomes = std::thread::scope(|scope| {
        for (from, to) in [(0, 1), (1, 0)] {
            let (ends, is_done, is_deaf) = (&ends, &is_done, &is_deaf);
            scope.spawn(move || {
                while !is_done.load(Relaxed) {
                    let Some((frame, _)) = ends[from].receive_within(Duration::from_millis(20))
                    else {
                        continue;
                    };
                    if !(to == 0 && is_deaf.load(Relaxed) && frame[12..14] == [0x88, 0x08]) {
                        ends[to].send(&frame);
                    }
                }
            });
        }
        let outcomes = [false, true].map(|deaf| {
            is_deaf.store(deaf, Relaxed);
            bench.guest.output("$WEIR probe eth0 eth1")
        });
        is_done.store(true, Relaxed);
        outcomes
    });
    let [(good, report), (deaf, complaint)] = outcomes;
    assert!(good == 0 && report.matches("10 of 10").count() == 10, "{report}");
    let blamed = "eth1 does not send pause frames, or eth0 keeps them to itself";
    assert!(deaf == 1 && complaint.matches(blamed).count() == 2, "{complaint}");
    wait_until("the cables are empty", || (1..=3).all(|host| bench.host(host).drain().is_empty()));
}
