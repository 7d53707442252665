//! Ports whose links have a speed of their own.

use std::time::Duration;

use super::bench::{Bench, Device, PORTS};
use super::cell::while_pausing;
use crate::support::frames::{LOSSLESS, quanta, udp};
use crate::support::{PATIENCE, Place, wait_until};

/// 65,535 quanta at 100M.
const PAUSE: Duration = Duration::from_micros(335_539);

pub(super) fn run(suite: &str) {
    let mut bench = Bench::in_place(Place::new().silenced(), suite, Device::Virtio, |nics| {
        for (nic, megabits) in nics.iter_mut().zip([100, 100, 25_000]) {
            nic.device += &format!(",speed={megabits},duplex=full");
        }
        nics[2].has_carrier = false;
    });
    let banner = bench
        .start(&format!("{PORTS} --set ports.eth0.speed=10M --set classes.roce.limit.static=20KB"));
    assert!(banner.contains("10M of 100M") && banner.contains("eth2: no carrier"), "{banner}");
    a_slow_port_keeps_its_peer_paused(&bench);
    a_late_carrier_brings_its_speed(&mut bench);
    bench.assert_the_kernel_is_content();
}

/// Pauses timed at the port's 10M would be refreshed every 839 ms.
fn a_slow_port_keeps_its_peer_paused(bench: &Bench) {
    let longest_gap = while_pausing(bench.host(2).duplicate(), || {
        std::thread::sleep(Duration::from_millis(200));
        for _ in 0..100 {
            bench.host(1).send(&udp(1, 2, LOSSLESS, 1000));
        }
        let pauses = (0..30).map(|_| bench.next_for(1, PATIENCE).unwrap());
        let pauses: Vec<_> = pauses.map(|(frame, at)| (quanta(&frame, 3), at)).collect();
        assert!(pauses.iter().all(|(quanta, _)| *quanta == Some(u16::MAX)), "{pauses:?}");
        pauses.windows(2).map(|pair| pair[1].1 - pair[0].1).max().unwrap()
    });
    println!("a pause of {PAUSE:?} was refreshed within {longest_gap:?}");
    assert!(longest_gap < PAUSE);
    for _ in 0..100 {
        assert_eq!(bench.next_for(2, PATIENCE).unwrap().0, udp(1, 2, LOSSLESS, 1000));
    }
}

fn a_late_carrier_brings_its_speed(bench: &mut Bench) {
    let speeds = |bench: &mut Bench| {
        let port = bench.show("ports")["ports"][2].take();
        ["speed_bps", "link_speed_bps"].map(|key| port[key].as_u64().unwrap())
    };
    assert_eq!(speeds(bench), [1_000_000_000; 2]);
    bench.guest.set_carrier("port3", true);
    wait_until("the port follows", || speeds(bench) == [25_000_000_000; 2]);
    bench.host(3).send(&udp(3, 2, LOSSLESS, 1000));
    assert_eq!(bench.next_for(2, PATIENCE).unwrap().0, udp(3, 2, LOSSLESS, 1000));
    let (_, log) = bench.signal("TERM");
    assert!(log.contains("eth2 now runs at 25G") && log.contains("eth2: at 25G, nothing"), "{log}");
}
