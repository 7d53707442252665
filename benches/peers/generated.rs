//! A generator on one core, and the forwarder on the other: `g` to `a`, and `b` to the sink `s`.

use crate::figures::{Spread, interleave, table};
use crate::forwarder::{Forwarder, LENGTHS, cabled, frames_sent, rates};
use crate::{af_xdp, cores};

pub(crate) const CABLES: [(&str, &str); 2] = [("g", "a"), ("b", "s")];

struct Sample {
    offered: f64,
    delivered: f64,
    /// Cores' worth of work, the generator's included.
    busy: f64,
}

fn sample(forwarder: Forwarder, length: usize) -> Sample {
    let place = cabled(&CABLES, length);
    let _process = forwarder.start(&place, length);
    let _generator =
        cores::on(cores::far(), || af_xdp::start(&place, &format!("generate g {length}")));
    let [offered, delivered, idle] = rates(|| {
        let idle = cores::idle_seconds(cores::near()) + cores::idle_seconds(cores::far());
        [frames_sent(&place, "g").iter().sum(), frames_sent(&place, "b")[0], idle]
    });
    Sample { offered, delivered, busy: 2.0 - idle }
}

pub(crate) fn beside_peers() {
    let columns = [
        "Frame",
        "Forwarder",
        "kframes/s",
        "CPU with spinning, ns a frame",
        "Weir / this",
        "Limit",
    ];
    table("From a generator", &columns);
    for length in LENGTHS {
        let forwarders = Forwarder::all_for(length);
        let samples = interleave(&forwarders, |&forwarder| sample(forwarder, length));
        let thousands = |samples: &[Sample]| Spread::of(samples, |round| round.delivered / 1e3);
        let weir = thousands(samples.last().unwrap());
        for (forwarder, samples) in forwarders.iter().zip(&samples) {
            let (name, own) = (forwarder.name(), thousands(samples));
            let nanos = Spread::of(samples, |round| 1e9 * round.busy / round.delivered).median();
            let keeps_up =
                Spread::of(samples, |round| round.delivered / round.offered).median() > 0.98;
            let limit = if keeps_up { "generator's core" } else { "forwarder's core" };
            let ratio = format!("{:.2}", weir.over(&own));
            let ratio = if *forwarder == Forwarder::Weir { "" } else { &ratio };
            println!("| {length} B | {name} | {own} | {nanos:.0} | {ratio} | {limit} |");
        }
    }
}
