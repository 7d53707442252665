//! Marks against depth, in a backlog that a pause builds.

use etherparse::Ipv4Header;

use crate::rig::{BLOCKABLE, FAST, Rig};
use crate::support::frames::{LOSSLESS, LOSSY, udp};

crate::tests![
    a_step_marks_the_front_of_a_backlog_and_not_its_tail,
    marks_follow_the_curve,
    frames_that_cannot_be_marked_are_kept_or_dropped_by_their_class,
];

const CE: u8 = 3;

/// The ECN bits of a frame whose checksum must be right.
fn ecn(frame: &[u8]) -> u8 {
    let (header, _) = Ipv4Header::from_slice(&frame[14..]).unwrap();
    assert_eq!(header.header_checksum, header.calc_header_checksum());
    header.ecn.into()
}

fn with_ecn(mut frame: Vec<u8>, bits: u8) -> Vec<u8> {
    let (mut header, _) = Ipv4Header::from_slice(&frame[14..]).unwrap();
    header.ecn = bits.try_into().unwrap();
    header.write(&mut &mut frame[14..]).unwrap();
    frame
}

/// Queues `count` frames for host 2, and returns the ECN bits of the `kept` that then leave.
fn through_a_backlog(rig: &Rig, frame: &[u8], count: usize, kept: usize) -> Vec<u8> {
    rig.place.sh("$WEIR set ports.p2.speed=1M");
    rig.block(2, &[0, 3]);
    rig.send(1, frame, count);
    rig.place.sh("$WEIR set ports.p2.speed=1G");
    rig.release(2, &[0, 3], kept).iter().map(|frame| ecn(frame)).collect()
}

fn rig(class: &str, curve: &str) -> Rig {
    let settings = format!("classes: {{{class}: {{limit: {{static: 4MB}}, ecn: {curve}}}}}");
    Rig::new(&[FAST, BLOCKABLE], &format!("{settings}\nbuffer: {{spare: 50MB}}"))
}

fn a_step_marks_the_front_of_a_backlog_and_not_its_tail() {
    let rig = rig("roce", "{min: 100KB, max: 100KB}");
    for bits in [1, 2] {
        let frame = with_ecn(udp(1, 2, LOSSLESS, 1000), bits);
        assert_eq!(through_a_backlog(&rig, &frame, 200, 200), [[CE; 100], [bits; 100]].concat());
    }
    let frame = udp(1, 2, LOSSLESS, 1000);
    rig.place.sh("$WEIR set classes.roce.ecn.at=enqueue");
    assert_eq!(through_a_backlog(&rig, &frame, 200, 200), [[2; 100], [CE; 100]].concat());
    rig.place.sh("$WEIR set classes.roce.ecn=off");
    assert_eq!(through_a_backlog(&rig, &frame, 200, 200), [2; 200]);
}

/// SONiC's plan: 500KB to 2MB at 5%, 200 times. The short form has a steeper curve and fewer runs.
fn marks_follow_the_curve() {
    const FRAMES: usize = 2100;
    let (runs, most) = if crate::is_long() { (200, 0.05) } else { (10, 0.5) };
    let rig = rig("roce", &format!("{{min: 500KB, max: 2MB, probability: {most}}}"));
    // Counts of marks, indexed by the queue's depth in KB when the frame left.
    let mut marks = [0; FRAMES + 1];
    for _ in 0..runs {
        let bits = through_a_backlog(&rig, &udp(1, 2, LOSSLESS, 1000), FRAMES, FRAMES);
        for (depth, bits) in (1..=FRAMES).rev().zip(bits) {
            marks[depth] += u32::from(bits == CE);
        }
    }
    assert!(
        marks[..=500].iter().all(|&count| count == 0)
            && marks[2001..].iter().all(|&count| count == runs)
    );

    let mut chi_squared = 0.0;
    for band in (501..2001).step_by(100).map(|first| first..first + 100) {
        let chances = band.clone().map(|depth| most * (depth - 500) as f64 / 1500.0);
        let (mean, variance) =
            chances.fold((0.0, 0.0), |(sum, spread), p| (sum + p, spread + p * (1.0 - p)));
        let seen = f64::from(marks[band].iter().sum::<u32>());
        chi_squared += (seen - f64::from(runs) * mean).powi(2) / (f64::from(runs) * variance);
    }
    println!("chi-squared is {chi_squared:.1}");
    // The 0.1% and 99.9% points, for 15 degrees of freedom.
    assert!((3.48..37.7).contains(&chi_squared));
}

fn frames_that_cannot_be_marked_are_kept_or_dropped_by_their_class() {
    for (class, dscp, kept) in [("roce", LOSSLESS, 150), ("default", LOSSY, 100)] {
        let rig = rig(class, "{min: 100KB, max: 100KB, at: enqueue}");
        let frame = with_ecn(udp(1, 2, dscp, 1000), 0);
        assert_eq!(through_a_backlog(&rig, &frame, 150, kept), vec![0; kept]);
        let summary = rig.stop();
        assert_eq!(summary.drops(), [("wred", 50)][..usize::from(kept < 150)]);
    }
}
