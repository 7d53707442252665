//! TCP and ping between two Linux hosts, through Weir and through the Linux bridge.

use crate::figures::{Spread, interleave, table};
use crate::support::{Place, hosts, iperf};

/// Gigabits a second, and the median round trip in microseconds. The bridge has no `dataplane`.
fn sample(dataplane: &Option<&str>) -> [f64; 2] {
    let (middle, hosts) = hosts(2, 1500);
    let _tenants = Vec::from_iter(hosts.iter().map(Place::occupy));
    for host in &hosts {
        host.sh("ethtool -K eth0 tx off tso off gro on");
    }
    middle.sh("ethtool -K p1 tso off; ethtool -K p2 tso off");
    let _switch = dataplane.map(|dataplane| {
        let ports = "ports: {p1: {}, p2: {}}\nport_defaults: {speed: unlimited}";
        middle.switch(&format!("{ports}\ndataplane: {{{dataplane}}}"))
    });
    if dataplane.is_none() {
        middle.sh("ip link add name bridge up type bridge
                   ip link set dev p1 up master bridge; ip link set dev p2 up master bridge");
    }
    hosts[0].sh("ping -c 2 -i 0.1 -w 20 192.0.2.2");
    let answers = hosts[0].sh("ping -c 200 -i 0.005 192.0.2.2");
    let times = answers.split("time=").skip(1).map(|rest| rest.split(' ').next().unwrap());
    let times = Vec::from_iter(times.map(|millis| 1000.0 * millis.parse::<f64>().unwrap()));
    let end = iperf(&hosts[0], &hosts[1], "-c 192.0.2.2 -t 2");
    let rate = end["sum_received"]["bits_per_second"].as_f64().unwrap();
    [rate / 1e9, Spread::of(&times, |time| *time).median()]
}

pub(crate) fn beside_the_bridge() {
    let columns = ["Forwarder", "TCP, Gb/s", "Over the bridge's", "Ping, us", "Over the bridge's"];
    table("Between Linux hosts", &columns);
    let samples = interleave(&[None, Some(""), Some("cut_through: off")], sample);
    let spreads = |case: &[[f64; 2]]| [0, 1].map(|at| Spread::of(case, |sample| sample[at]));
    let [bridge_rate, bridge_time] = spreads(&samples[0]);
    for (name, case) in ["Linux bridge", "Weir", "Weir, `cut_through: off`"].iter().zip(&samples) {
        let [rate, time] = spreads(case);
        let (faster, longer) = (rate.over(&bridge_rate), time.over(&bridge_time));
        println!("| {name} | {rate:.2} | {faster:.2} | {time} | {longer:.2} |");
    }
}
