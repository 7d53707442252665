//! The loop: a forwarder's two ports are the ends of one veth pair, and frames circle. So its own
//! cores pay for sending, XDP and receiving, and no generator hides the cost.

use std::io::Write;
use std::net::TcpStream;
use std::time::{Duration, Instant};

use crate::cores;
use crate::figures::{SLICE, Spread, WARM_UP, Worker, interleave, race, table};
use crate::forwarder::{Forwarder, LENGTHS, cabled, frames_sent, unpaced_switch};
use crate::support::frames::roce;
use crate::support::{Place, Process};
use crate::workload::{Traffic, Workload};

/// No more than a veth's own ring holds.
const CIRCLING: usize = 256;
/// One NAPI batch. The bridge runs in the sender's system call, so each frame is slow to put in.
const CIRCLING_IN_A_BRIDGE: usize = 64;
/// Fewer than XDP lets into a ring, or they would all take the queued path.
const CIRCLING_IN_XDP: usize = 128;
const LOOPS: usize = 4;

/// Puts frames for `host` into the loop that `interface` sends on.
fn set_circling(place: &Place, interface: &str, host: usize, length: usize, frames: usize) {
    let (socket, frame) = (place.socket(interface), roce(host - 1, host, 50_000, length));
    cores::on(cores::near(), || (0..frames).for_each(|_| socket.send(&frame)));
}

/// The frames that circle in a slice, and its seconds.
fn count_a_slice(place: &Place) -> [f64; 2] {
    std::thread::sleep(SLICE / 10);
    cores::on(cores::far(), || {
        let ([before, dropped_before], start) = (frames_sent(place, "b"), Instant::now());
        std::thread::sleep(SLICE);
        let [after, dropped] = frames_sent(place, "b");
        assert!(before > 0.0 && dropped == dropped_before, "the loop lost frames");
        [after - before, start.elapsed().as_secs_f64()]
    })
}

/// The process is stopped outside its slices.
fn worker(place: Place, process: Process) -> Worker {
    std::thread::sleep(WARM_UP);
    process.signal("STOP");
    Box::new(move || {
        process.signal("CONT");
        let slice = count_a_slice(&place);
        process.signal("STOP");
        assert_eq!(frames_sent(&place, "b")[1], 0.0, "the loop lost frames between its slices");
        slice
    })
}

fn one_loop(forwarder: Forwarder, length: usize) -> Worker {
    let place = cabled(&[("a", "b")], length);
    let process = forwarder.start(&place, length);
    // A link that has just come up drops frames for a moment.
    std::thread::sleep(WARM_UP);
    let Some(process) = process else {
        // A bridge has no process to stop, so flooding is turned off to empty the loop.
        return Box::new(move || {
            place.sh("bridge link set dev b flood on");
            set_circling(&place, "b", 2, length, CIRCLING_IN_A_BRIDGE);
            let slice = count_a_slice(&place);
            place.sh("bridge link set dev b flood off");
            slice
        });
    };
    if forwarder == Forwarder::WeirCutting {
        return cutting_worker(place, process, length);
    }
    set_circling(&place, "b", 2, length, CIRCLING);
    worker(place, process)
}

/// XDP goes on while the process is stopped, so the link is bounced, which drops the loop's frames.
fn cutting_worker(place: Place, process: Process, length: usize) -> Worker {
    Box::new(move || {
        let _running = &process;
        for frames in [1, CIRCLING_IN_XDP - 1] {
            set_circling(&place, "b", 2, length, frames);
            std::thread::sleep(SLICE / 4);
        }
        let slice = count_a_slice(&place);
        cores::on(cores::far(), || {
            place.sh("ip link set dev a down; sleep 0.02; ip link set dev a up")
        });
        std::thread::sleep(SLICE);
        slice
    })
}

fn thousands(rate: &Spread) -> Spread {
    rate.map(|rate| rate / 1e3)
}

pub(crate) fn beside_peers() {
    let columns = ["Frame", "Forwarder", "kframes/s", "ns a frame", "Queued / this", "Weir / this"];
    table("The loop, on one core", &columns);
    for length in LENGTHS {
        let mut forwarders = Forwarder::all_for(length);
        forwarders.push(Forwarder::WeirCutting);
        let rates =
            race(|| forwarders.iter().map(|&forwarder| one_loop(forwarder, length)).collect());
        for (forwarder, own) in forwarders.iter().zip(&rates) {
            let [queued, whole] = [2, 1].map(|back| rates[rates.len() - back].over(own));
            let (name, nanos, own) = (forwarder.name(), 1e9 / own.median(), thousands(own));
            println!("| {length} B | {name} | {own} | {nanos:.0} | {queued:.2} | {whole:.2} |");
        }
    }
}

fn several_loops(cores: &[usize], length: usize) -> Worker {
    let names: Vec<_> = (1..=LOOPS).map(|n| (format!("a{n}"), format!("b{n}"))).collect();
    let place = cabled(&names.iter().map(|(a, b)| (&**a, &**b)).collect::<Vec<_>>(), length);
    let each = |text: &dyn Fn(usize) -> String| (1..=LOOPS).map(text).collect::<String>();
    let switch = place.switch(&format!(
        "port_defaults: {{speed: unlimited}}\nports: {{{}}}\nstatic_macs: {{{}}}
dataplane: {{cores: {cores:?}, cut_through: off}}",
        each(&|n| format!("a{n}: {{}}, b{n}: {{}}, ")),
        each(&|n| format!("'02:00:00:00:00:{:02x}': b{n}, ", 2 * n)),
    ));
    std::thread::sleep(WARM_UP);
    for n in 1..=LOOPS {
        set_circling(&place, &format!("b{n}"), 2 * n, length, CIRCLING);
    }
    worker(place, switch)
}

pub(crate) fn on_two_cores() {
    let columns =
        ["Frame", "One thread, kframes/s", "Two, kframes/s", "Two / one", "Two / testpmd's one"];
    table(&format!("{LOOPS} loops through one switch"), &columns);
    let both = [cores::near(), cores::far()];
    for length in [64, 1500] {
        let testpmd = Forwarder::all_for(length)
            .into_iter()
            .find(|forwarder| *forwarder == Forwarder::Testpmd);
        let rates = race(|| {
            let own = [1, 2].map(|threads| several_loops(&both[..threads], length));
            own.into_iter().chain(testpmd.map(|peer| one_loop(peer, length))).collect()
        });
        let all: Vec<_> = rates.iter().map(thousands).collect();
        let (one, two) = (&all[0], &all[1]);
        let peer = all.get(2).map_or("no testpmd".into(), |peer| format!("{:.2}", two.over(peer)));
        println!("| {length} B | {one} | {two} | {:.2} | {peer} |", two.over(one));
    }
}

fn pipeline_alone(traffic: Traffic, ports: u8) -> Worker {
    let mut workload = Workload::new(traffic, ports);
    Box::new(move || {
        cores::on(cores::near(), || {
            let (start, mut frames) = (Instant::now(), 0);
            while start.elapsed() < SLICE {
                for _ in 0..10 {
                    workload.round();
                }
                frames += 10 * workload.frames_in_a_round();
            }
            let seconds = start.elapsed().as_secs_f64();
            assert_eq!(workload.snapshot().drops().total(), 0);
            [frames as f64, seconds]
        })
    })
}

pub(crate) fn beside_the_pipeline() {
    let columns = ["Traffic", "Ports", "ns a frame", "% of the bare forwarder's", "Over 2 ports"];
    table("The pipeline alone, with PFC and ECN at work", &columns);
    for traffic in [Traffic::Plain, Traffic::Mixed] {
        let rates = race(|| {
            let own = [2, 32].map(|ports| pipeline_alone(traffic, ports));
            own.into_iter().chain([one_loop(Forwarder::Bare, 64)]).collect()
        });
        let [few, many, bare] = [0, 1, 2].map(|case| rates[case].map(|rate| 1e9 / rate));
        let [share_of_few, share] =
            [&few, &many].map(|nanos| nanos.over(&bare).map(|share| 100.0 * share));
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
    let switch = place.switch_by("$WEIR run --listen 9600", &unpaced_switch("cut_through: off"));
    set_circling(&place, "b", 2, 64, CIRCLING);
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
