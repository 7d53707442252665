use std::collections::BTreeSet;
use std::fs::File;

use pcap_file::pcap::PcapReader;
use proptest::prelude::*;
use weir_pipeline::units::Priorities;
use weir_pipeline::wire::ethernet::Mac;
use weir_pipeline::wire::pause::Pfc;

use super::*;
use crate::roce::{Endpoint, Envelope, Packet};

const ECT: u8 = 26 << 2 | 2;
const CE: u8 = 26 << 2 | 3;

fn frame(psn: u32, stamp: Option<Stamp>, traffic_class: u8) -> Vec<u8> {
    let end = |n| Endpoint { mac: Mac([2, 0, 0, 0, 0, n]), address: [192, 0, 2, n].into() };
    let (mut envelope, packet) = (Envelope::roce(end(1), end(2), 1), Packet::send_only(7, psn, 32));
    let mut bytes = vec![0; envelope.frame_length(&packet)];
    envelope.write_roce(&mut bytes, traffic_class, &packet, |payload| {
        stamp.inspect(|stamp| stamp.write(payload));
    });
    bytes
}

fn stamped(flow: u32, number: u64, count: u64, traffic_class: u8) -> Vec<u8> {
    frame(number as u32, Some(Stamp { flow, number, count, pauses: number as u32 }), traffic_class)
}

fn tally(frames: impl IntoIterator<Item = Vec<u8>>) -> Report {
    let mut tally = Tally::new(Mac::default());
    for frame in frames {
        tally.add(&frame);
    }
    tally.report()
}

/// Received, lost, reordered, duplicate and marked.
fn counts(flow: &FlowCounts) -> [u64; 5] {
    [
        flow.received_frames,
        flow.lost_frames,
        flow.reordered_frames,
        flow.duplicate_frames,
        flow.marked_frames,
    ]
}

#[test]
fn stamps_show_losses_at_both_ends_and_tell_like_flows_apart() {
    let first =
        [(2, ECT), (4, CE), (3, ECT), (4, CE), (6, CE)].map(|(n, ecn)| stamped(1, n, 10, ecn));
    let report = tally(first.into_iter().chain([stamped(2, 0, 1, ECT)]));
    assert_eq!(Vec::from_iter(report.flows.iter().map(counts)), [[4, 6, 1, 1, 2], [1, 0, 0, 0, 0]]);
    assert_eq!((report.flows[0].sender_pauses, report.flows[0].dscp), (Some(6), 26));
}

#[test]
fn without_stamps_psns_count_across_their_wrap() {
    let report = tally([0, 0xff_fffe, 2, 3].map(|psn| frame(psn, None, ECT)));
    assert_eq!((counts(&report.flows[0]), report.flows[0].sender_pauses), ([4, 2, 1, 0, 0], None));
}

#[test]
fn what_belongs_to_no_flow_is_counted_too() {
    let mut damaged = stamped(1, 0, 2, ECT);
    *damaged.last_mut().unwrap() ^= 1;
    let pause = |quanta| Pfc::new(Priorities(8), quanta).emit(Mac::default()).to_vec();
    let report = tally([damaged, stamped(1, 1, 2, ECT), pause(9), pause(9), pause(0), vec![0; 60]]);
    assert_eq!(
        (report.flows[0].lost_frames, report.damaged_frames, report.other_frames),
        (1, 1, 1)
    );
    assert_eq!(report.pauses, [PauseCounts { priority: 3, xoff_received: 2, xon_received: 1 }]);
}

#[test]
fn soft_roces_writes_are_whole_and_its_marks_are_seen() {
    let read = |name: &str| {
        let path = format!("{}/../../tests/data/roce/{name}.pcap", env!("CARGO_MANIFEST_DIR"));
        let mut reader = PcapReader::new(File::open(path).unwrap()).unwrap();
        tally(std::iter::from_fn(|| Some(reader.next_packet()?.unwrap().data().to_vec())))
    };
    for (name, is_marked) in
        [("rc_write_v4", false), ("rc_write_v6", false), ("rc_write_ce_v6", true)]
    {
        let report = read(name);
        let [received, lost, reordered, duplicate, marked] = counts(&report.flows[0]);
        assert!(received > 1 && (marked > 0) == is_marked, "{name}: {report:?}");
        assert_eq!([lost, reordered, duplicate, report.damaged_frames], [0; 4], "{name}");
    }
}

proptest! {
    #[test]
    fn any_order_agrees_with_a_plain_set(numbers in prop::collection::vec(0..40u64, 1..80)) {
        let (mut seen, mut late) = (BTreeSet::new(), 0);
        for &number in &numbers {
            late += u64::from(seen.last() > Some(&number) && !seen.contains(&number));
            seen.insert(number);
        }
        let (unique, all) = (seen.len() as u64, numbers.len() as u64);
        let report = tally(numbers.into_iter().map(|number| stamped(1, number, 40, ECT)));
        prop_assert_eq!(counts(&report.flows[0]), [unique, 40 - unique, late, all - unique, 0]);
    }

    #[test]
    fn no_frame_causes_a_panic(at in 0..90usize, byte: u8, length in 0..=90usize) {
        let mut bytes = stamped(1, u64::MAX - 1, u64::MAX, ECT);
        bytes[at] = byte;
        let report = tally([bytes[..length].to_vec()]);
        prop_assert_eq!(report.flows.len() as u64 + report.damaged_frames + report.other_frames, 1);
    }
}
