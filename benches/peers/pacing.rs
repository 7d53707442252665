//! How exactly a port keeps its speed.

use crate::figures::{Spread, interleave, table};
use crate::forwarder::{cabled, frames_sent, rates};
use crate::generated::CABLES;
use crate::support::{hosts, iperf};
use crate::{af_xdp, cores};

const LENGTH: usize = 1500;
const MEGABITS: [u32; 4] = [10, 100, 1000, 2500];

/// A backlogged port's rate on the line, by the kernel's count, as a share of its set speed.
fn share_of_speed(megabits: u32) -> f64 {
    let place = cabled(&CABLES, LENGTH);
    let _switch = place.switch(&format!(
        "ports: {{a: {{speed: unlimited}}, b: {{speed: {megabits}M}}}}
static_macs: {{'02:00:00:00:00:02': b}}\nlldp: off\ndataplane: {{cores: {}}}",
        cores::near()
    ));
    let _generator =
        cores::on(cores::far(), || af_xdp::start(&place, &format!("generate g {LENGTH}")));
    let [frames, _] = rates(|| frames_sent(&place, "b"));
    frames * 8.0 * (LENGTH + 24) as f64 / (f64::from(megabits) * 1e6)
}

fn share_of_tcp_ideal(&(_, address, headers): &(&str, &str, f64)) -> f64 {
    let (middle, hosts) = hosts(2, 1500);
    let _switch = middle.switch("ports: {p1: {speed: 1G}, p2: {speed: 1G}}");
    let end = iperf(&hosts[0], &hosts[1], &format!("-c {address} -t 3"));
    end["sum_received"]["bits_per_second"].as_f64().unwrap() / (1e9 * (1500.0 - headers) / 1538.0)
}

pub(crate) fn at_each_speed() {
    table("Pacing", &["Speed", "Traffic", "Measured / ideal"]);
    for (megabits, shares) in
        MEGABITS.iter().zip(interleave(&MEGABITS, |&speed| share_of_speed(speed)))
    {
        println!(
            "| {megabits}M | {LENGTH} B frames | {:.3} |",
            Spread::of(&shares, |share| *share)
        );
    }
    let families = [("IPv4", "192.0.2.2", 52.0), ("IPv6", "2001:db8::2", 72.0)];
    for ((name, ..), shares) in families.iter().zip(interleave(&families, share_of_tcp_ideal)) {
        println!("| 1000M | one TCP stream, {name} | {:.3} |", Spread::of(&shares, |share| *share));
    }
}
