//! The frame path allocates nothing, and the benchmark's workload is as busy as it says.

#[path = "../benches/workload.rs"]
mod workload;

#[test]
fn forwarding_pausing_and_marking_allocate_nothing() {
    let mut workload = workload::Workload::new(32);
    let before = workload.snapshot();
    assert_eq!(
        allocation_counter::measure(|| (0..100).for_each(|_| workload.round())).count_total,
        0
    );

    let mut counted = workload.snapshot();
    counted.subtract(&before);
    for class in counted.classes().filter(|class| class.lossless) {
        assert_eq!(class.egress.tx_frames * 32, 100 * workload.frames_in_a_round());
        assert_eq!((class.pause.xoff_sent, class.pause.xon_sent), (100, 100));
        assert!(class.egress.ecn_marks > 100);
    }
}
