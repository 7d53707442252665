//! The frame path allocates nothing, and the benchmark's workload is as busy as it says.

#[path = "../benches/workload.rs"]
mod workload;

use workload::{Traffic, Workload};

#[test]
fn forwarding_pausing_and_marking_allocate_nothing() {
    for (traffic, pauses_received) in [(Traffic::Plain, 0), (Traffic::Mixed, 100)] {
        let mut workload = Workload::new(traffic, 32);
        let before = workload.snapshot();
        let rounds = || {
            for _ in 0..100 {
                workload.round();
            }
        };
        assert_eq!(allocation_counter::measure(rounds).count_total, 0);

        let mut counted = workload.snapshot();
        counted.subtract(&before);
        let sent: u64 = counted.classes().map(|class| class.egress.tx_frames).sum();
        assert_eq!(sent, 100 * workload.frames_in_a_round());
        for class in counted.classes().filter(|class| class.lossless) {
            assert_eq!((class.pause.xoff_sent, class.pause.xon_sent), (100, 100));
            assert_eq!(class.pause.xoff_received, pauses_received);
            assert!(class.egress.ecn_marks > 100);
        }
    }
}
