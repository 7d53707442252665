//! Which pause frames are obeyed, what is sent, and mixes of many senders into one port.

use crate::load::{Load, SENDER};
use crate::rig::{BLOCKABLE, FAST, Rig};
use crate::support::frames::{LOSSLESS, LOSSY, dscp, pfc, udp};
use crate::support::wait_until;

crate::tests![
    a_storm_stops_its_lossless_classes_and_no_other,
    the_enable_bit_counts_and_the_source_does_not,
    pause_frames_are_counted_exactly,
    pause_frames_that_it_sends_are_valid,
    many_into_one_lose_nothing_beside_lossy_traffic_and_storms,
];

fn a_storm_stops_its_lossless_classes_and_no_other() {
    // A DSCP for each of SONiC's priorities. 3 and 4 are lossless.
    const DSCPS: [u8; 7] = [8, 0, 5, 3, 4, 46, 48];
    let rig = Rig::new(&[FAST, "speed: 1M"], "profile: sonic\nwatchdog: off");
    for stormed in [&[3][..], &[4], &[3, 4], &[1], &[0, 1, 2, 5, 6, 7]] {
        let held: Vec<_> = stormed
            .iter()
            .filter(|priority| [3, 4].contains(priority))
            .map(|&priority| DSCPS[priority])
            .collect();
        rig.block(2, stormed);
        for dscp in DSCPS {
            rig.send(1, &udp(1, 2, dscp, 64), 10);
        }
        for _ in 10 * held.len()..70 {
            assert!(!held.contains(&dscp(&rig.host(2).receive())));
        }
        rig.settle();
        assert!(rig.host(2).drain().is_empty(), "{stormed:?}");
        assert!(
            rig.release(2, stormed, 10 * held.len())
                .iter()
                .all(|frame| held.contains(&dscp(frame)))
        );
    }
    assert_eq!(rig.stop().drops(), []);
}

fn the_enable_bit_counts_and_the_source_does_not() {
    let rig = Rig::new(&[FAST, BLOCKABLE], "");
    let (mut not_enabled, mut from_nobody) = (pfc(&[3], u16::MAX), pfc(&[3], u16::MAX));
    not_enabled[17] = 0;
    from_nobody[6..12].fill(0);
    for (pause, passing) in [(not_enabled, 1), (from_nobody, 0)] {
        rig.send(2, &pause, 1);
        rig.send(1, &udp(1, 2, LOSSLESS, 64), 1);
        assert_eq!(rig.host(2).drain().len(), passing);
    }
    rig.release(2, &[3], 1);
}

fn pause_frames_are_counted_exactly() {
    let rig = Rig::new(&[""], "profile: sonic");
    let mut global_pause = pfc(&[], 0);
    global_pause[14..18].copy_from_slice(&[0, 1, 0xff, 0xff]);
    for frame in [pfc(&[3], u16::MAX), pfc(&[4], 0), global_pause] {
        rig.send(1, &frame, 10);
    }
    let summary = rig.stop();
    let counts = [3, 4].map(|priority| {
        ["xoff_received", "xon_received"].map(|name| summary.class(1, priority, name))
    });
    assert_eq!((counts, summary.port(1, "pfc_frames_received")), ([[10, 0], [0, 10]], 20));
}

/// IEEE 802.3 Annex 31D.
fn pause_frames_that_it_sends_are_valid() {
    let small = "{limit: {static: 4KB}}";
    let settings =
        format!("profile: sonic\nwatchdog: off\nclasses: {{roce: {small}, priority4: {small}}}");
    let rig = Rig::new(&["speed: 1G", BLOCKABLE], &settings);
    rig.block(2, &[3, 4]);
    for dscp in [3, 4] {
        rig.send(1, &udp(1, 2, dscp, 1000), 10);
    }
    let mut frames: Vec<_> = (0..30).map(|_| rig.host(1).receive()).collect();
    rig.release(2, &[3, 4], 20);
    rig.settle();
    frames.extend(rig.host(1).drain());

    let source = rig.place.sh("ip -br link show p1");
    let mut last_words = [None; 8];
    for frame in frames {
        assert_eq!(
            (&frame[..6], &frame[12..17]),
            (&[1, 0x80, 0xc2, 0, 0, 1][..], &[0x88, 8, 1, 1, 0][..])
        );
        let from: Vec<_> = frame[6..12].iter().map(|byte| format!("{byte:02x}")).collect();
        assert!(source.contains(&from.join(":")) && frame[34..] == [0; 26]);
        for (priority, time) in frame[18..34].chunks(2).enumerate() {
            if frame[17] >> priority & 1 == 1 {
                last_words[priority] = Some(u16::from_be_bytes([time[0], time[1]]));
            } else {
                assert_eq!(time, [0, 0]);
            }
        }
    }
    assert_eq!(last_words, [None, None, None, Some(0), Some(0), None, None, None]);
}

fn many_into_one_lose_nothing_beside_lossy_traffic_and_storms() {
    let settings = "classes: {roce: {limit: {static: 50KB}}, default: {limit: {static: 50KB}}}";
    let rig = Rig::new(&[SENDER, SENDER, FAST, "speed: 10M"], settings);
    let load = Load::start(&rig, &[1, 2], 4);
    // The receiver throttles, then storms, and then lets go.
    for quanta in [500, 500, 500, u16::MAX] {
        rig.send(4, &pfc(&[3], quanta), 1);
        rig.send(3, &udp(3, 4, LOSSY, 1000), 500);
    }
    wait_until("the storm reaches the senders", || {
        [1, 2].iter().all(|&port| {
            rig.counters().class(port, 3, "xoff_sent") > rig.counters().class(port, 3, "xon_sent")
        })
    });
    rig.send(4, &pfc(&[3], 0), 1);
    let (lost, summary) = (load.finish(), rig.stop());
    assert_eq!((lost, summary.drops()), (0, vec![("ingress_limit", summary.dropped_on(3))]));
}
