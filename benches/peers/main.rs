//! `cargo xtask bench`: Weir beside its peers, in private namespaces. `docs/performance.md` has the
//! method.

mod af_xdp;
mod between_hosts;
mod cores;
mod figures;
mod footprint;
mod forwarder;
mod generated;
mod latency;
mod looped;
mod pacing;
mod page;
#[expect(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/support/mod.rs"]
mod support;
mod virtual_time;
#[path = "../../dataplane/pipeline/benches/workload.rs"]
mod workload;

use std::process::ExitCode;

/// It takes an hour, and so runs only when it is named.
const SOAK: &str = "soak";
const SECTIONS: [(&str, fn()); 12] = [
    ("loop", looped::beside_peers),
    ("threads", looped::on_two_cores),
    ("pipeline", looped::beside_the_pipeline),
    ("scraping", looped::while_scraped),
    ("generator", generated::beside_peers),
    ("hosts", between_hosts::beside_the_bridge),
    ("latency", latency::beside_peers),
    ("pacing", pacing::at_each_speed),
    ("footprint", footprint::of_eight_ports),
    ("virtual", virtual_time::at_two_sizes),
    ("page", page::latency),
    (SOAK, page::soak),
];

fn main() -> ExitCode {
    let arguments: Vec<_> =
        std::env::args().skip(1).filter(|argument| argument != "--bench").collect();
    let arguments: Vec<_> = arguments.iter().map(String::as_str).collect();
    if let ["--child", task @ ..] = &arguments[..] {
        af_xdp::run(task);
    }
    let names = SECTIONS.map(|(name, _)| name);
    if let Some(unknown) = arguments.iter().find(|argument| !names.contains(argument)) {
        eprintln!("error: there is no benchmark `{unknown}`; there are {}", names.join(", "));
        return ExitCode::from(2);
    }
    if cores::allowed().len() < 2 {
        eprintln!("error: the benchmarks need two cores");
        return ExitCode::from(3);
    }
    println!(
        "Each figure is the median of {} interleaved runs, with their range.",
        figures::ROUNDS
    );
    let is_wanted = |name| arguments.contains(&name) || arguments.is_empty() && name != SOAK;
    for (_, run) in SECTIONS.iter().filter(|section| is_wanted(section.0)) {
        run();
    }
    ExitCode::SUCCESS
}
