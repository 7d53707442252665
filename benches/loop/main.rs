//! The whole switch beside a bare AF_XDP forwarder, and TCP through a paced port.
//!
//! In the loop, the forwarder's two ports are the ends of one veth pair and 256 frames circle, so
//! one core pays for everything and no generator hides the cost.

mod bare;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use support::{Place, Process, frames, hosts, iperf};

const ROUNDS: usize = 5;
const CIRCLING: usize = 256;
const WARM_UP: Duration = Duration::from_millis(300);
const MEASURED: Duration = Duration::from_secs(2);

/// Everything on but the pacing: lossless admission, ECN, VoQs and DWRR.
const SWITCH: &str = "ports: {a: {speed: unlimited}, b: {speed: unlimited}}
static_macs: {'02:00:00:00:00:02': b}";

fn main() {
    if std::env::args().nth(1).as_deref() == Some("bare") {
        bare::forward("a", "b");
    }
    println!("Loop, one core: the median of {ROUNDS} interleaved runs, and their range\n");
    println!(
        "{:>7}  {:>20}  {:>20}  {:>18}",
        "Frame", "Bare, kframes/s", "Weir, kframes/s", "Weir / bare"
    );
    let this = std::env::current_exe().unwrap();
    for length in [64, 1500] {
        let bare = |place: &Place| {
            place.start(&format!("env LIBXDP_SKIP_DISPATCHER=1 '{}' bare", this.display()), "ready")
        };
        let weir = |place: &Place| place.switch(SWITCH);
        let pairs: Vec<_> =
            (0..ROUNDS).map(|_| (circle(length, &bare), circle(length, &weir))).collect();
        println!(
            "{length:>5} B  {:>20}  {:>20}  {:>18}",
            spread(pairs.iter().map(|pair| pair.0 / 1e3), 0),
            spread(pairs.iter().map(|pair| pair.1 / 1e3), 0),
            spread(pairs.iter().map(|pair| pair.1 / pair.0), 2),
        );
    }

    let pairs = (0..2 * ROUNDS).map(|_| cost_of_scraping());
    println!(
        "\nThe dataplane's CPU time for a frame, scraped ten times a second / not: {}",
        spread(pairs, 3)
    );

    println!("\nOne TCP stream through a 1G port, as a share of its ideal goodput\n");
    for (family, address, headers) in [("IPv4", "192.0.2.2", 52.0), ("IPv6", "2001:db8::2", 72.0)] {
        let ideal = 1e9 * (1500.0 - headers) / 1538.0;
        println!("{family:>7}  {}", spread((0..3).map(|_| tcp_goodput(address) / ideal), 3));
    }
}

/// Frames a second through the forwarder that `start` starts.
fn circle(length: usize, start: &dyn Fn(&Place) -> Process) -> f64 {
    let (place, _forwarder) = start_loop(length, start);
    let sent = || (circled(&place), Instant::now());
    std::thread::sleep(WARM_UP);
    let (before, start) = sent();
    std::thread::sleep(MEASURED);
    let (after, end) = sent();
    (after - before) / (end - start).as_secs_f64()
}

fn start_loop(length: usize, start: &dyn Fn(&Place) -> Process) -> (Place, Process) {
    let place = Place::new().silenced();
    place
        .sh("ip link add name a type veth peer name b; ip link set dev a up; ip link set dev b up; ip link set lo up");
    let forwarder = start(&place);
    let socket = place.socket("b");
    (0..CIRCLING).for_each(|_| socket.send(&frames::udp(1, 2, frames::LOSSLESS, length)));
    drop(socket);

    (place, forwarder)
}

fn circled(place: &Place) -> f64 {
    let table = place.inside(|| std::fs::read_to_string("/proc/thread-self/net/dev").unwrap());
    let row = table.lines().find_map(|line| line.trim().strip_prefix("a:")).unwrap();
    row.split_whitespace().nth(1).unwrap().parse().unwrap()
}

fn cost_of_scraping() -> f64 {
    let (place, switch) = start_loop(64, &|place| place.switch_with(SWITCH, "--listen 9600"));
    let task = place.sh(&format!("dirname $(grep -l dataplane /proc/{}/task/*/comm)", switch.id()));
    let read = || {
        let times = std::fs::read_to_string(format!("{}/schedstat", task.trim())).unwrap();
        (times.split(' ').next().unwrap().parse::<f64>().unwrap(), circled(&place))
    };
    let [plain, scraped] = [false, true].map(|is_scraped| {
        let before = read();
        for _ in 0..10 {
            if is_scraped {
                let mut client = place.inside(|| TcpStream::connect("127.0.0.1:9600").unwrap());
                client.write_all(b"GET /metrics HTTP/1.0\r\n\r\n").unwrap();
                assert!(std::io::read_to_string(client).unwrap().contains("weir_port_up"));
            }
            std::thread::sleep(Duration::from_millis(100));
        }
        (read().0 - before.0) / (read().1 - before.1)
    });
    scraped / plain
}

fn tcp_goodput(address: &str) -> f64 {
    let (middle, hosts) = hosts(2, 1500);
    let _switch = middle.switch("ports: {p1: {speed: 1G}, p2: {speed: 1G}}");
    let end = iperf(&hosts[0], &hosts[1], &format!("-c {address} -t 4"));
    end["sum_received"]["bits_per_second"].as_f64().unwrap()
}

fn spread(values: impl Iterator<Item = f64>, digits: usize) -> String {
    let mut values: Vec<_> = values.collect();
    values.sort_by(f64::total_cmp);
    let (low, median, high) = (values[0], values[values.len() / 2], values[values.len() - 1]);
    format!("{median:.digits$} ({low:.digits$}-{high:.digits$})")
}
