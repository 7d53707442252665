//! Block an egress port, send a counted burst, and see where each limit falls. Frames are 1KiB.

use crate::rig::{BLOCKABLE, FAST, Rig, Summary};
use crate::support::frames::{LOSSLESS, LOSSY, quanta, udp};
use crate::support::{PATIENCE, Place, wait_until};

crate::tests![
    xon_waits_for_the_deeper_drain,
    a_headroom_pool_fills_without_loss_and_then_drops,
    lossy_limits_drop_and_never_pause,
    watermarks_follow_the_fill,
    reserved_space_outlasts_a_full_pool,
    tiny_frames_fill_the_whole_buffer,
    headroom_follows_mtu_cable_and_losslessness,
    a_burst_ten_times_the_pool_passes_whole,
];

const KIB: u64 = 1024;

fn fill(rig: &Rig, from: usize, to: usize, dscp: u8, frames: usize) {
    rig.send(from, &udp(from, to, dscp, 1024), frames);
}

/// The quanta of the last PFC frame that a host got for priority 3.
fn last_quanta(rig: &Rig, host: usize) -> Option<u16> {
    rig.settle();
    rig.host(host).drain().iter().filter_map(|frame| quanta(frame, 3)).next_back()
}

fn xon_waits_for_the_deeper_drain() {
    let class = "reserved: 0, limit: {static: 40KiB}, resume_offset: 10KiB, headroom: 20KiB";
    let rig = Rig::new(&[BLOCKABLE; 4], &format!("classes: {{roce: {{{class}}}}}"));
    // 45 are held, then 31, and then the 30 at which XON is due.
    let parts = [(2, 14), (3, 1), (4, 30)];
    for (host, frames) in parts {
        rig.block(host, &[3]);
        fill(&rig, 1, host, LOSSLESS, frames);
    }
    assert_eq!(last_quanta(&rig, 1), Some(u16::MAX));
    for ((host, frames), word) in parts.into_iter().zip([None, Some(0), None]) {
        rig.release(host, &[3], frames);
        assert_eq!(last_quanta(&rig, 1), word, "after host {host}'s");
    }
    let summary = rig.stop();
    assert_eq!((summary.drops(), summary.class(1, 3, "xon_sent")), (vec![], 1));
}

fn a_headroom_pool_fills_without_loss_and_then_drops() {
    let settings = "buffer: {headroom_pool: 50KiB}
classes: {roce: {reserved: 0, limit: {static: 10KiB}, headroom: 20KiB}}";
    let rig = Rig::new(&[FAST, FAST, FAST, BLOCKABLE], settings);
    rig.block(4, &[3]);
    for (host, frames, in_pool) in [(1, 30, 20), (2, 30, 40), (3, 20, 50)] {
        fill(&rig, host, 4, LOSSLESS, frames);
        let seen = rig.counters();
        assert_eq!((seen.buffer("headroom_peak_bytes"), seen.drops()), (in_pool * KIB, vec![]));
    }
    fill(&rig, 3, 4, LOSSLESS, 1);
    let seen = rig.counters();
    assert_eq!(seen.buffer("headroom_peak_bytes"), 50 * KIB);
    assert_eq!((seen.drops(), seen.dropped_on(3)), (vec![("headroom_pool_full", 1)], 1));
}

fn lossy_limits_drop_and_never_pause() {
    for (key, reason) in [("limit", "ingress_limit"), ("egress_limit", "egress_limit")] {
        let settings = format!("classes: {{default: {{{key}: {{static: 20KiB}}}}}}");
        let rig = Rig::new(&[FAST, BLOCKABLE], &settings);
        rig.block(2, &[0]);
        fill(&rig, 1, 2, LOSSY, 20);
        assert_eq!(rig.counters().drops(), []);
        fill(&rig, 1, 2, LOSSY, 3);
        assert_eq!(rig.counters().drops(), [(reason, 3)]);
        rig.release(2, &[0], 20);
        assert!(rig.host(1).drain().is_empty(), "a pause came");
    }
}

fn watermarks_follow_the_fill() {
    let settings = "classes: {roce: {reserved: 0, limit: {static: 10KiB}, headroom: 8KiB}, cnp: {reserved: 2KiB}}";
    let rig = Rig::new(&[FAST, BLOCKABLE, BLOCKABLE], settings);
    rig.block(2, &[3]);
    rig.block(3, &[0]);
    for sent in 1..=20 {
        fill(&rig, 1, 2, LOSSLESS, 1);
        fill(&rig, 1, 3, LOSSY, 1);
        let (seen, shared, held) = (rig.counters(), sent.min(10), sent.min(18));
        let peaks = [
            seen.class(1, 3, "shared_peak_bytes"),
            seen.class(1, 3, "headroom_peak_bytes"),
            seen.class(2, 3, "depth_peak_bytes"),
            seen.class(1, 0, "shared_peak_bytes"),
            seen.class(3, 0, "depth_peak_bytes"),
            seen.buffer("shared_peak_bytes"),
        ];
        assert_eq!(
            peaks,
            [shared, held - shared, held, sent, sent, shared + sent]
                .map(|kibibytes| kibibytes * KIB)
        );
    }
    rig.release(2, &[3], 18);
    rig.release(3, &[0], 20);
    assert_eq!(rig.counters().class(2, 3, "depth_peak_bytes"), 18 * KIB, "a watermark stays");

    rig.place.sh("$WEIR clear");
    rig.send(1, &udp(1, 2, LOSSLESS, 300), 1);
    assert_eq!(rig.counters().class(1, 3, "shared_peak_bytes"), 512, "two cells");
}

fn reserved_space_outlasts_a_full_pool() {
    let settings = "buffer: {shared: 64KiB}
classes: {default: {limit: {static: 64KiB}}, roce: {reserved: 8KiB}, cnp: {reserved: 2KiB}}";
    let rig = Rig::new(&[FAST, FAST, BLOCKABLE], settings);
    rig.block(3, &[0, 3]);
    fill(&rig, 1, 3, LOSSY, 70);
    assert_eq!(rig.counters().buffer("shared_used_bytes"), 64 * KIB);
    fill(&rig, 2, 3, LOSSLESS, 8);
    assert_eq!(last_quanta(&rig, 2), None);
    fill(&rig, 2, 3, LOSSLESS, 1);
    assert_eq!(last_quanta(&rig, 2), Some(u16::MAX));
    assert_eq!(rig.stop().drops(), [("ingress_limit", 6)]);
}

fn tiny_frames_fill_the_whole_buffer() {
    let settings = "buffer: {shared: 4MiB}
classes: {default: {limit: {static: 4MiB}}, cnp: {reserved: 2KiB}}";
    let rig = Rig::new(&[FAST, BLOCKABLE], settings);
    rig.block(2, &[0]);
    rig.send(1, &udp(1, 2, LOSSY, 64), 16_384 + 5);
    let summary = rig.stop();
    assert_eq!((summary.class(2, 0, "queued_frames"), summary.dropped()), (16_384, 5));
}

fn headroom_follows_mtu_cable_and_losslessness() {
    let rig = Rig::new(&["speed: 100M, mtu: 1000"], "");
    let headroom = || rig.counters().class(1, 3, "headroom_bytes");
    let first = headroom();
    for (key, grown, back) in [("mtu", "1500", "1000"), ("cable", "100km", "5m")] {
        rig.place.sh(&format!("$WEIR set ports.p1.{key}={grown}"));
        assert!(headroom() > first, "{key}");
        rig.place.sh(&format!("$WEIR set ports.p1.{key}={back}"));
        assert_eq!(headroom(), first, "{key}");
    }
    rig.place.sh("$WEIR set classes.roce.lossless=false");
    assert_eq!(headroom(), 0);
}

/// The burst waits in a NIC, which the switch pauses.
fn a_burst_ten_times_the_pool_passes_whole() {
    const FRAMES: usize = 7000;
    let (host, middle) = (Place::new().silenced(), Place::new().silenced());
    middle.sh(&format!("ip link add p1 type veth peer name wire netns {}", host.path()));
    middle.sh("ip link add p2 type veth peer name e2; ip link set e2 up");
    let switch = middle.switch(
        "ports: {p1: {speed: 400M, reaction: 200ms}, p2: {speed: 200M}}\nlldp: off
buffer: {shared: 1MB, max_frame_rate: 40000}\nclasses: {roce: {limit: {static: 1MB}, ecn: off}}",
    );
    let nic = host.start("$WEIR nic wire --speed 400M --queue 12MB --set lldp=off --json", "ready");
    wait_until("the link is up", || middle.show("ports p1")["ports"][0]["up"] == true);
    let (program, receiver, frame) =
        (host.socket("weir0"), middle.socket("e2"), udp(1, 2, LOSSLESS, 1500));

    // No faster than the NIC empties its receive ring, which holds 1,024 frames.
    for sent in 1..=FRAMES {
        program.send(&frame);
        if sent % 500 == 0 {
            wait_until("the NIC has taken the frames", || {
                Summary(host.show("counters")).class(2, 3, "rx_frames") >= sent as u64
            });
        }
    }
    let arrivals = std::iter::from_fn(|| receiver.receive_within(PATIENCE)).take(FRAMES);
    let whole = arrivals.filter(|(arrived, _)| *arrived == frame).count();
    let summary = Summary(switch.stop());
    let nic = Summary(nic.stop());
    assert_eq!((whole, summary.drops(), nic.drops()), (FRAMES, vec![], vec![]));
    assert!(
        summary.class(1, 3, "xoff_sent") > 0
            || summary.class(1, 3, "shared_peak_bytes") < 1_000_000
    );
}
