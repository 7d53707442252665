//! The loop: a forwarder's two ports are the ends of one veth pair, and frames circle. So its own
//! cores pay for sending, XDP and receiving, and no generator hides the cost.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::cores;
use crate::figures::{MEASURED, Spread, WARM_UP, interleave, table};
use crate::forwarder::{Forwarder, LENGTHS, cabled, frames_sent, rates, unpaced_switch};
use crate::support::Place;
use crate::support::frames::{LOSSLESS, udp};
use crate::workload::{Traffic, Workload};

/// No more than a veth's own ring holds.
const CIRCLING: usize = 256;
const LOOPS: usize = 4;

/// Puts frames for `host` into the loop that `interface` sends on.
fn set_circling(place: &Place, interface: &str, host: usize, length: usize) {
    let (socket, frame) = (place.socket(interface), udp(host - 1, host, LOSSLESS, length));
    // A link that has just come up drops frames for a moment.
    std::thread::sleep(WARM_UP);
    cores::on(cores::near(), || (0..CIRCLING).for_each(|_| socket.send(&frame)));
}

/// Frames a second in one loop.
fn circle(forwarder: Forwarder, length: usize) -> f64 {
    let place = cabled(&[("a", "b")], length);
    let _process = forwarder.start(&place, length);
    set_circling(&place, "b", 2, length);
    let [rate, _] = rates(|| frames_sent(&place, "b"));
    assert!(rate > 0.0 && frames_sent(&place, "b")[1] == 0.0, "{} lost frames", forwarder.name());
    // A bridge would go on until the kernel gets round to the namespace.
    place.sh("ip link set dev a down");
    rate
}

pub(crate) fn beside_peers() {
    let columns = ["Frame", "Forwarder", "kframes/s", "ns a frame", "Weir / this"];
    table("The loop, on one core", &columns);
    for length in LENGTHS {
        let forwarders = Forwarder::all_for(length);
        let samples = interleave(&forwarders, |&it| circle(it, length));
        let thousands = |samples: &Vec<f64>| Spread::of(samples, |rate| rate / 1e3);
        let weir = thousands(samples.last().unwrap());
        for (forwarder, own) in forwarders.iter().zip(samples.iter().map(thousands)) {
            let ratio = format!("{:.2}", weir.over(&own));
            let ratio = if *forwarder == Forwarder::Weir { "" } else { &ratio };
            let (name, nanos) = (forwarder.name(), 1e6 / own.median());
            println!("| {length} B | {name} | {own} | {nanos:.0} | {ratio} |");
        }
    }
}

/// Frames a second in several loops through one switch.
fn circle_several(cores: &[usize], length: usize) -> f64 {
    let names: Vec<_> = (1..=LOOPS).map(|n| (format!("a{n}"), format!("b{n}"))).collect();
    let place = cabled(&names.iter().map(|(a, b)| (&**a, &**b)).collect::<Vec<_>>(), length);
    let each = |text: &dyn Fn(usize) -> String| (1..=LOOPS).map(text).collect::<String>();
    let _switch = place.switch(&format!(
        "port_defaults: {{speed: unlimited}}\nports: {{{}}}\nstatic_macs: {{{}}}
dataplane: {{cores: {cores:?}}}",
        each(&|n| format!("a{n}: {{}}, b{n}: {{}}, ")),
        each(&|n| format!("'02:00:00:00:00:{:02x}': b{n}, ", 2 * n)),
    ));
    (1..=LOOPS).for_each(|n| set_circling(&place, &format!("b{n}"), 2 * n, length));
    rates(|| frames_sent(&place, "b"))[0]
}

pub(crate) fn on_two_cores() {
    let columns =
        ["Frame", "One thread, kframes/s", "Two, kframes/s", "Two / one", "Two / testpmd's one"];
    table(&format!("{LOOPS} loops through one switch"), &columns);
    let both = [cores::near(), cores::far()];
    for length in [64, 1500] {
        let has_testpmd = Forwarder::all_for(length).contains(&Forwarder::Testpmd);
        let cases = &[Some(1), Some(2), None][..2 + usize::from(has_testpmd)];
        let samples = interleave(cases, |threads| match *threads {
            Some(threads) => circle_several(&both[..threads], length),
            None => circle(Forwarder::Testpmd, length),
        });
        let all: Vec<_> = samples.iter().map(|it| Spread::of(it, |rate| rate / 1e3)).collect();
        let (one, two) = (&all[0], &all[1]);
        let peer = all.get(2).map_or("no testpmd".into(), |it| format!("{:.2}", two.over(it)));
        println!("| {length} B | {one} | {two} | {:.2} | {peer} |", two.over(one));
    }
}

fn nanos_in_the_pipeline(traffic: Traffic, ports: u8) -> f64 {
    let (mut workload, start, mut frames) = (Workload::new(traffic, ports), Instant::now(), 0);
    while start.elapsed() < MEASURED {
        (0..100).for_each(|_| workload.round());
        frames += 100 * workload.frames_in_a_round();
    }
    let nanos = start.elapsed().as_nanos() as f64 / frames as f64;
    assert_eq!(workload.snapshot().drops().total(), 0);
    nanos
}

pub(crate) fn beside_the_pipeline() {
    let columns = ["Traffic", "Ports", "ns a frame", "% of the bare forwarder's", "Over 2 ports"];
    table("The pipeline alone, with PFC and ECN at work", &columns);
    for traffic in [Traffic::Plain, Traffic::Mixed] {
        let samples = interleave(&[Some(2), Some(32), None], |ports| match *ports {
            Some(ports) => cores::on(cores::near(), || nanos_in_the_pipeline(traffic, ports)),
            None => 1e9 / circle(Forwarder::Bare, 64),
        });
        let [few, many] = [0, 1].map(|case| Spread::of(&samples[case], |nanos| *nanos));
        let one_percent = Spread::of(&samples[2], |nanos| nanos / 100.0);
        let [share_of_few, share] = [&few, &many].map(|it| it.over(&one_percent));
        println!("| {traffic:?} | 2 | {few} | {share_of_few:.1} | |");
        println!("| {traffic:?} | 32 | {many} | {share:.1} | {:.2} |", many.over(&few));
    }
}

pub(crate) fn while_scraped() {
    table(
        "The loop, with `/metrics` read ten times a second",
        &["Dataplane's CPU a frame / unread"],
    );
    let place = cabled(&[("a", "b")], 64);
    place.sh("ip link set lo up");
    let switch = place.switch_with(&unpaced_switch(""), "--listen 9600");
    set_circling(&place, "b", 2, 64);
    let read = || (cores::run_seconds(switch.id(), "weir-dataplane"), frames_sent(&place, "b")[0]);
    let samples = interleave(&[false, true], |&is_scraped| {
        let before = read();
        for _ in 0..20 {
            if is_scraped {
                let mut client = place.inside(|| TcpStream::connect("127.0.0.1:9600").unwrap());
                client.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
                assert!(std::io::read_to_string(client).unwrap().contains("weir_port_up"));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        let after = read();
        (after.0 - before.0) / (after.1 - before.1)
    });
    let [unread, scraped] = [0, 1].map(|case| Spread::of(&samples[case], |seconds| *seconds));
    println!("| {:.3} |", scraped.over(&unread));
}
