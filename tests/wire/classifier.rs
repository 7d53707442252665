//! The XDP program in the kernel, against the same classifier built for the host.

use rustix::thread::{CapabilitySet, capabilities, set_capabilities};
use weir_classifier::{Kind, PortTable, Tally, UNCLAIMED, classify};
use weir_linux::host::Netlink;
use weir_pipeline::memory::Chunking;
use weir_pipeline::units::{Bytes, PortId};
use weir_xdp::Program;

crate::tests![
    the_kernel_agrees_with_the_host_on_generated_frames,
    so_it_does_with_only_four_capabilities
];

/// Without `CAP_PERFMON` the verifier is stricter. Capabilities are each thread's own.
fn so_it_does_with_only_four_capabilities() {
    let test = std::thread::spawn(|| {
        let mut sets = capabilities(None).unwrap();
        sets.effective = CapabilitySet::NET_ADMIN
            | CapabilitySet::NET_RAW
            | CapabilitySet::BPF
            | CapabilitySet::IPC_LOCK;
        set_capabilities(None, sets).unwrap();
        the_kernel_agrees_with_the_host_on_generated_frames();
    });
    test.join().unwrap();
}

fn the_kernel_agrees_with_the_host_on_generated_frames() {
    let mut random = fastrand::Rng::with_seed(4791);
    let loopback = Netlink::open().unwrap().link("lo").unwrap();
    let mut program = Program::load([&loopback], Chunking::for_frames_up_to(Bytes(1500))).unwrap();
    let mut expected = Tally::default();
    for _ in 0..if crate::is_long() { 5000 } else { 200 } {
        // The table changes under the loaded program.
        let table = table(&mut random);
        program.set_table(PortId(0), &table).unwrap();
        for _ in 0..100 {
            let frame = frame(&mut random);
            program.test_run(&frame).unwrap();
            expected.record(classify(&frame[..], &table));
            expected.no_socket += 1;
            assert_eq!(program.tally(PortId(0)).unwrap(), expected, "{frame:02x?}");
        }
    }
    // A chunk of 2KiB holds 1792 B.
    for (length, oversize) in [(1792, 0), (1793, 1)] {
        program.test_run(&vec![0; length]).unwrap();
        assert_eq!(program.tally(PortId(0)).unwrap().oversize.iter().sum::<u64>(), oversize);
    }
    for kind in 0..Kind::COUNT {
        assert!(
            expected.frames.iter().map(|ring| ring[kind]).sum::<u64>() > 50,
            "few of kind {kind}"
        );
    }
}

fn table(random: &mut fastrand::Rng) -> PortTable {
    let mut table = PortTable::new(random.u8(..8));
    table.trust_pcp = random.u8(..2);
    for entry in table.dscp.iter_mut().chain(&mut table.pcp).chain([&mut table.roce]) {
        *entry = if random.bool() { random.u8(..8) } else { UNCLAIMED };
    }
    table
}

/// Random bytes, with most of the fields that the classifier reads made plausible.
fn frame(random: &mut fastrand::Rng) -> Vec<u8> {
    let mut frame: Vec<_> = (0..200).map(|_| random.u8(..)).collect();
    let mut at = 12;
    let tags = random.usize(..4).saturating_sub(random.usize(..2));
    let ether_type =
        random.choice([0x0800, 0x0800, 0x86dd, 0x86dd, 0x8808, 0x88cc, 0x8915, 0x0806]).unwrap();
    let words = random.u16(5..9);
    let traffic_class = random.u16(..256);
    let mut put = |at: usize, choices: &[u16]| {
        if random.u8(..12) > 0 {
            frame[at..at + 2].copy_from_slice(&random.choice(choices).unwrap().to_be_bytes());
        }
    };
    for _ in 0..tags {
        put(at, &[0x8100, 0x88a8]);
        at += 4;
    }
    put(at, &[ether_type]);
    at += 2;
    if ether_type == 0x0800 {
        put(at, &[0x4000 | words << 8 | traffic_class]);
        put(at + 6, &[0x4000, 0x2000, 0, 5]);
        put(at + 8, &[0x4011, 0x4011, 0x4006]);
        at += usize::from(words) * 4;
    } else if ether_type == 0x86dd {
        put(at, &[0x6000 | traffic_class << 4]);
        put(at + 6, &[0x1140, 0x1140, 0x0640]);
        at += 40;
    } else {
        put(at, &[0x0101, 0x0001]);
    }
    put(at + 2, &[4791]);
    put(at + 8, &[0x8100, 0x0400]);
    if random.bool() {
        frame.truncate(random.usize(14..at + 12));
    }
    frame
}
