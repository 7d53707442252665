//! The time that a forwarder adds to a lone frame, beyond that of a plain veth.

use std::time::{Duration, Instant, SystemTime};

use crate::cores;
use crate::figures::{Spread, WARM_UP, interleave, table};
use crate::forwarder::{Forwarder, LENGTHS, cabled};
use crate::generated::CABLES;
use crate::support::frames::{LOSSLESS, LOSSY, udp};
use crate::support::{PATIENCE, Place, wait_until};

const PROBES: usize = 1000;
const GAP: Duration = Duration::from_micros(500);

/// Microseconds from before `send` on `g` to the kernel's time stamp on `s`.
fn probe(place: &Place, length: usize) -> Spread {
    let (from, to, frame) = (place.socket("g"), place.socket("s"), udp(1, 2, LOSSLESS, length));
    // A link that has just come up drops frames for a moment.
    wait_until("frames pass", || {
        from.send(&udp(1, 2, LOSSY, length));
        to.receive_within(GAP * 20).is_some()
    });
    std::thread::sleep(WARM_UP);
    let once = || {
        let next = Instant::now() + GAP;
        let sent = SystemTime::UNIX_EPOCH.elapsed().unwrap();
        from.send(&frame);
        // Spinning, since to wake this thread would be charged to the forwarder.
        while Instant::now() < next {}
        let arrivals = std::iter::repeat_with(|| to.receive_within(PATIENCE).unwrap());
        let (_, arrived) = { arrivals }.find(|(bytes, _)| *bytes == frame).unwrap();
        arrived.saturating_sub(sent).as_secs_f64() * 1e6
    };
    let times = cores::on(cores::far(), || (0..PROBES).map(|_| once()).collect::<Vec<_>>());
    Spread::of(&times, |micros| *micros)
}

pub(crate) fn beside_peers() {
    let columns = ["Frame", "Forwarder", "p50, µs", "p99, µs", "p50 / bare"];
    table("Added latency, at 2,000 frames a second", &columns);
    for length in LENGTHS {
        let forwarders = [Forwarder::all_for(length), vec![Forwarder::WeirSpinning]].concat();
        let samples = interleave(&forwarders, |forwarder| {
            let direct = probe(&cabled(&[("g", "s")], length), length).median();
            let place = cabled(&CABLES, length);
            let _process = forwarder.start(&place, length);
            let times = probe(&place, length);
            [0.5, 0.99].map(|share| times.quantile(share) - direct)
        });
        let bare = Spread::of(&samples[0], |percentiles| percentiles[0]);
        for (forwarder, samples) in forwarders.iter().zip(&samples) {
            let [p50, p99] =
                [0, 1].map(|which| Spread::of(samples, |percentiles| percentiles[which]));
            let (name, p99, ratio) = (forwarder.name(), p99.median(), p50.over(&bare));
            println!("| {length} B | {name} | {p50:.1} | {p99:.1} | {ratio:.2} |");
        }
    }
}
