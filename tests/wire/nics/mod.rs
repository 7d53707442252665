//! Weir on users' kernels and NIC drivers, in QEMU guests. The drivers are real and the devices are
//! emulated, so timing, and what a real MAC does with pause frames, are out of reach.

mod bench;
mod cell;
mod kernel;
mod speed;

use bench::{Bench, Device};

use crate::Test;
use crate::guest::QEMU;
use crate::interop::{MESSAGE, SWITCHED, SoftRoce, perftest};
use crate::support::Place;

/// Linux 6.1, 6.12, and the newest that Debian has backported.
const SUITES: [&str; 3] = ["bookworm", "trixie", NEWEST];
const NEWEST: &str = "trixie-backports";
const IMAGES: &str = "cd target/guest; ls bookworm/initrd trixie/initrd trixie-backports/initrd";

/// Each kernel and each driver once.
const SHORT_FORM: [(&str, Device); 4] = [
    ("bookworm", Device::E1000e),
    ("trixie", Device::VirtioMultiQueue),
    (NEWEST, Device::Igb),
    (NEWEST, Device::Virtio),
];

pub(crate) fn tests(is_whole: bool) -> Vec<Test> {
    let mut tests = Vec::new();
    let mut add = |name: String, run: Box<dyn Fn() + Send>| {
        tests.push(Test { name: format!("nics::{name}"), needs: &[QEMU, IMAGES], run });
    };
    for suite in SUITES {
        add(format!("{suite}::kernel"), Box::new(move || kernel::run(suite, is_whole)));
        for device in Device::ALL {
            if is_whole || SHORT_FORM.contains(&(suite, device)) {
                add(
                    format!("{suite}::{}", device.name()),
                    Box::new(move || cell::run(suite, device)),
                );
            }
        }
        if is_whole || suite == "trixie" {
            add(format!("{suite}::link_speed"), Box::new(move || speed::run(suite)));
        }
    }
    add("soft_roce_crosses_igb_in_zero_copy".into(), Box::new(soft_roce_crosses_igb_in_zero_copy));
    if is_whole {
        add(
            "thirty_two_ports_start_in_8_gb".into(),
            Box::new(kernel::thirty_two_ports_start_in_8_gb),
        );
    }
    tests
}

fn soft_roce_crosses_igb_in_zero_copy() {
    const MESSAGES: u64 = 100;
    let place = Place::new().silenced();
    let mut hosts = SoftRoce::pair(&place);
    let mut bench = Bench::in_place(place, NEWEST, Device::Igb, |_| {});
    bench.place.sh("for n in 1 2; do
                      ip link add cable$n up type bridge mcast_snooping 0
                      for end in tap$n port$n; do ip link set $end master cable$n; done
                    done");
    let banner = bench.start("eth0 eth1");
    assert_eq!(banner.matches("native XDP, zero-copy").count(), 2, "{banner}");
    for verb in ["write", "read", "send"] {
        perftest(&mut hosts, SWITCHED[0], &format!("ib_{verb}_bw -m 1024 -n {MESSAGES}"));
    }
    let summary = bench.stop();
    // Each write and send is its data, and each read one request.
    let frames = summary.class(2, 3, "rx_roce_frames");
    assert!(frames >= 2 * MESSAGES * MESSAGE / 1024 + MESSAGES, "{frames}");
    assert_eq!(
        (summary.drops(), hosts.each_mut().map(SoftRoce::retransmissions)),
        (vec![], [0, 0])
    );
}
