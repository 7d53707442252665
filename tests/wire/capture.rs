//! `weir capture`, as tshark reads it.

use crate::TSHARK;
use crate::rig::Rig;
use crate::support::frames::{LOSSLESS, LOSSY, pfc, udp};

crate::tests![
    captures_choose_by_port_direction_class_and_reason[TSHARK],
    a_slow_reader_loses_counted_frames_and_no_traffic,
];

fn captures_choose_by_port_direction_class_and_reason() {
    let settings =
        "classes: {roce: {reserved: 0, limit: {static: 2KiB}, resume_offset: 0, headroom: 1KiB}}";
    let (rig, folder) =
        (Rig::new(&["speed: 1M", "speed: 1M"], settings), tempfile::tempdir().unwrap());
    let (data_in, data_out, dropped) =
        ("p1 0x00000001 1024", "p2 0x00000002 1024", "p1 1024 dropped: headroom_full");
    let (pause_in, pause_out) = ("p2 0x00000001 60 0x0101", "p1 0x00000002 60 0x0101");
    let cases: [(&str, &[(&str, usize)]); 5] = [
        ("--port p2", &[(pause_in, 2), ("p2 0x00000002 100", 1), (data_out, 3)]),
        ("--class roce --direction in", &[(data_in, 5), (pause_in, 2)]),
        ("-i p1 --class 3 --direction out,drop", &[(pause_out, 2), (dropped, 2)]),
        ("--reason same_port --snap-length 50", &[("p1 200 dropped: same_port", 1)]),
        ("--class roce --port p1 --count 2", &[(data_in, 2)]),
    ];
    let file = |number: usize| format!("{}/{number}.pcapng", folder.path().display());
    let start = |(number, (options, _))| {
        rig.place.start(&format!("$WEIR capture {options} -w {}", file(number)), "capturing")
    };
    let captures: Vec<_> = cases.into_iter().enumerate().map(start).collect();

    rig.send(2, &pfc(&[3], u16::MAX), 1);
    rig.send(1, &udp(1, 2, LOSSLESS, 1024), 5);
    rig.send(1, &udp(1, 2, LOSSY, 100), 1);
    rig.send(1, &udp(1, 1, LOSSY, 200), 1);
    rig.send(2, &pfc(&[3], 0), 1);
    for _ in 0..4 {
        rig.host(2).receive();
    }
    rig.settle();

    for (number, (capture, (options, expected))) in captures.into_iter().zip(cases).enumerate() {
        let total: usize = expected.iter().map(|(_, count)| count).sum();
        if !options.contains("--count") {
            capture.signal("INT");
        }
        let (status, said) = capture.finish();
        assert!(
            status == Some(0) && said.contains(&format!("captured {total} frames")),
            "{options}: {said}"
        );
        let fields = "-e frame.interface_name -e frame.packet_flags_direction -e frame.len -e macc.opcode -e frame.comment";
        let text = rig.place.sh(&format!("tshark -r {} -T fields {fields}", file(number)));
        let rows: Vec<_> = text
            .lines()
            .map(|line| line.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect();
        for (row, count) in expected {
            assert_eq!(
                rows.iter().filter(|other| other == row).count(),
                *count,
                "{options}: {row} in {rows:#?}"
            );
        }
    }
}

fn a_slow_reader_loses_counted_frames_and_no_traffic() {
    let rig = Rig::new(&["speed: unlimited", "speed: unlimited"], "");
    let capture = rig.place.start("$WEIR capture --port p1 -w /dev/null", "capturing");
    capture.freeze();
    rig.send(1, &udp(1, 2, LOSSLESS, 1500), 20_000);
    let lost = rig.place.show("ports p1")["ports"][0]["capture_lost_frames"].as_u64().unwrap();
    assert!(lost > 0 && rig.host(2).drain().len() == 20_000);

    let full = rig.place.output("$WEIR capture -w /dev/full");
    assert!(
        full.status.code() == Some(1)
            && String::from_utf8_lossy(&full.stderr).contains("No space left")
    );
    // The capture is interrupted while far behind, and must still write all that it has.
    capture.signal("INT");
    capture.signal("CONT");
    let (_, said) = capture.finish();
    assert!(
        said.contains(&format!("captured {} frames; {lost} more were lost", 20_000 - lost)),
        "{said}"
    );
    assert_eq!(rig.stop().drops(), []);
}
