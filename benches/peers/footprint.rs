//! What a switch of eight ports with the default profile costs, and whether that memory is enough.

use std::time::{Duration, Instant};

use crate::figures::{Spread, interleave, table};
use crate::forwarder::{cabled, frames_sent, rates};
use crate::support::frames::{LOSSLESS, pfc, quanta, udp};
use crate::support::{Place, Process, wait_until};
use crate::{af_xdp, cores};

const PORTS: usize = 8;
/// The default `max_frame_rate`, and the frames that it brings in the default `reaction`.
const FRAME_RATE: usize = 500_000;
const IN_REACTION: usize = FRAME_RATE / 50;

/// Ports `p1`.., with host N at `eN`.
fn cables() -> Place {
    let names: Vec<_> = (1..=PORTS).map(|n| (format!("p{n}"), format!("e{n}"))).collect();
    cabled(&names.iter().map(|(a, b)| (&**a, &**b)).collect::<Vec<_>>(), 1500)
}

fn start(place: &Place, rest: &str) -> Process {
    let each = |text: &dyn Fn(usize) -> String| (1..=PORTS).map(text).collect::<String>();
    place.switch(&format!(
        "ports: {{{}}}\nstatic_macs: {{{}}}\n{rest}",
        each(&|n| format!("p{n}: {{speed: 1G}}, ")),
        each(&|n| format!("'02:00:00:00:00:{n:02x}': p{n}, ")),
    ))
}

fn megabytes(file: &str, rows: &[&str]) -> f64 {
    let text = std::fs::read_to_string(file).unwrap();
    let wanted = text
        .lines()
        .filter_map(|line| line.split_once(':'))
        .filter(|(name, _)| rows.contains(name));
    let kibibytes =
        wanted.map(|(_, value)| value.trim_end_matches("kB").trim().parse::<f64>().unwrap());
    kibibytes.sum::<f64>() * 1024.0 / 1e6
}

fn life_cycle() -> [f64; 5] {
    let in_kernel = || megabytes("/proc/meminfo", &["VmallocUsed", "SUnreclaim", "PageTables"]);
    let place = cables();
    // The kernel frees the last switch's memory in the background.
    std::thread::sleep(Duration::from_secs(1));
    let (before, started) = (in_kernel(), Instant::now());
    let switch = start(&place, "");
    let ready = started.elapsed().as_secs_f64();
    let [busy] = rates(|| [cores::run_seconds(switch.id(), "")]);
    let resident = megabytes(&format!("/proc/{}/status", switch.id()), &["VmHWM"]);
    let kernel = in_kernel() - before;
    let stopped = Instant::now();
    switch.stop();
    [ready, stopped.elapsed().as_secs_f64(), resident, kernel, 100.0 * busy]
}

fn data_frames_sent(place: &Place) -> usize {
    let ports = place.show("queues");
    let classes = ports["queues"].as_array().unwrap().iter();
    classes.map(|queue| queue["tx_frames"].as_u64().unwrap() as usize).sum()
}

/// Two cores cannot send at that rate on every port. So each host fills the buffer until it is
/// paused, and then sends all that `reaction` allows while the switch is stopped.
fn lost_in_a_stall() -> f64 {
    let place = cables();
    let switch = start(&place, "lldp: off");
    let hosts: Vec<_> = (1..=PORTS)
        .map(|n| (place.socket(&format!("e{n}")), udp(n, n % PORTS + 1, LOSSLESS, 64)))
        .collect();
    let (mut sent, mut is_paused) = (0, [false; PORTS]);
    while is_paused.contains(&false) {
        for (socket, _) in &hosts {
            socket.send(&pfc(&[3], u16::MAX));
        }
        for ((socket, frame), is_paused) in hosts.iter().zip(&mut is_paused) {
            let orders = socket.drain().into_iter().filter_map(|reply| quanta(&reply, 3));
            *is_paused = { orders }.next_back().map_or(*is_paused, |quanta| quanta > 0);
            let frames = if *is_paused { 0 } else { 10 };
            for _ in 0..frames {
                socket.send(frame);
            }
            sent += frames;
        }
        std::thread::sleep(Duration::from_micros(200));
    }
    switch.freeze();
    for (socket, frame) in &hosts {
        for _ in 0..IN_REACTION {
            socket.send(frame);
        }
        socket.send(&pfc(&[3], u16::MAX));
    }
    switch.signal("CONT");
    missing(&place, sent + PORTS * IN_REACTION)
}

fn missing(place: &Place, sent: usize) -> f64 {
    let mut last = usize::MAX;
    wait_until("the buffer has drained", || {
        std::thread::sleep(Duration::from_millis(200));
        let delivered = data_frames_sent(place);
        std::mem::replace(&mut last, delivered) == delivered
    });
    sent as f64 - last as f64
}

/// One host that obeys PFC, as near to the rate as a core gets. Returns its rate, and its losses.
fn lost_at_speed() -> [f64; 2] {
    let place = cables();
    let _switch = start(&place, &format!("lldp: off\ndataplane: {{cores: {}}}", cores::near()));
    let generator =
        cores::on(cores::far(), || af_xdp::start(&place, &format!("obey e1 {FRAME_RATE}")));
    let [rate, _] = rates(|| frames_sent(&place, "e"));
    drop(generator);
    [rate / 1e3, missing(&place, frames_sent(&place, "e").iter().sum::<f64>() as usize)]
}

pub(crate) fn of_eight_ports() {
    table(&format!("{PORTS} ports of 1G, with the default profile"), &["Measure", "Figure"]);
    let samples =
        interleave(&[()], |()| (life_cycle(), lost_in_a_stall(), lost_at_speed())).remove(0);
    let [ready, gone, resident, kernel, idle] =
        [0, 1, 2, 3, 4].map(|which| Spread::of(&samples, |sample| sample.0[which]));
    let [rate, lost] = [0, 1].map(|which| Spread::of(&samples, |sample| sample.2[which]));
    println!("| Ready, s | {ready:.2} |\n| Gone, s | {gone:.2} |");
    println!("| Resident memory, MB | {resident} |\n| The kernel's memory for it, MB | {kernel} |");
    println!("| Idle, % of a core | {idle:.2} |");
    let in_a_stall = Spread::of(&samples, |sample| sample.1);
    println!("| 64 B frames lost, with {IN_REACTION} on each port after its XOFF | {in_a_stall} |");
    println!("| 64 B frames lost, from one host at {rate} kframes/s | {lost} |");
}
