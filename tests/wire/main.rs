//! The binary, from outside, over veth in network namespaces of the tests' own.
//!
//! A test that cannot run here is reported as ignored, with the reason. In CI it fails instead.

mod api;
mod capture;
mod changes;
mod classifier;
mod cluster;
mod conformance;
mod cut_through;
mod doctor;
mod fabric;
mod faults;
mod findings;
mod flow_control;
mod forwarding;
mod guest;
mod installation;
mod interop;
mod labs;
mod lifecycle;
mod linux_hosts;
mod lldp;
mod load;
mod metrics;
mod monitoring;
mod nics;
mod offloads;
mod packaging;
mod page;
mod ports;
mod programs;
mod pushback;
mod queues;
mod rig;
mod roce;
mod routing;
mod standing;
#[path = "../support/mod.rs"]
mod support;
mod threads;
mod top;
mod tuning;
mod vxlan;

use std::process::{Command, ExitCode};
use std::sync::RwLock;

use libtest_mimic::{Arguments, Completion, Trial};
use weir_linux::host::{
    Privilege, {self},
};

/// A test, with the shell commands that must succeed for it to be able to run.
struct Test {
    name: String,
    needs: &'static [&'static str],
    run: Box<dyn Fn() + Send>,
}

/// Lists a module's tests, each with what it needs besides namespaces and `ip`.
macro_rules! tests {
    ($($test:ident $([$($need:expr),*])?),* $(,)?) => {
        pub(crate) fn tests() -> Vec<crate::Test> {
            vec![$(crate::Test {
                name: format!("{}::{}", module_path!().trim_start_matches("wire::"), stringify!($test)),
                needs: &[$($($need),*)?],
                run: Box::new($test),
            }),*]
        }
    };
}
use tests;

const CURL: &str = "curl --version";
const ETHTOOL: &str = "ethtool --version";
const IPERF: &str = "iperf3 --version";
const PING: &str = "ping -V";
const PROMETHEUS: &str = "prometheus --version && promtool --version";
const SCAPY: &str = "/usr/bin/python3 -c 'import scapy'";
const SETPRIV: &str = "setpriv --version";
const TSHARK: &str = "tshark --version";

/// These assert on counts or go by a lab's clock, so they can share the machine. The others assert on
/// real time or on something machine-wide, and run one by one.
const SIDE_BY_SIDE: &str = "api capture changes classifier conformance doctor flow_control forwarding \
    labs lifecycle linux_hosts lldp metrics monitoring offloads ports roce routing standing tuning vxlan";
static MACHINE: RwLock<()> = RwLock::new(());

fn can_share(test: &str) -> bool {
    SIDE_BY_SIDE.split(' ').any(|module| test.split("::").next() == Some(module))
}

fn is_long() -> bool {
    std::env::var("WEIR_LONG").is_ok_and(|value| value == "1")
}

fn obstacle(needs: &[&str]) -> Option<String> {
    let fails = |need: &&&str| {
        !Command::new("sh").args(["-c", need]).output().is_ok_and(|output| output.status.success())
    };
    let machine = host::require(Privilege::Lab).and_then(|()| host::Namespace::new()).err();
    let tool =
        || ["ip -V", SETPRIV].iter().chain(needs).find(fails).map(|need| format!("`{need}` fails"));
    machine.map(|error| error.to_string()).or_else(tool)
}

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    // The long forms bring their own load, and a guest's cores are emulated.
    let is_slow = is_long() || std::env::var_os("WEIR_IN_GUEST").is_some();
    arguments.test_threads.get_or_insert(if is_slow { 1 } else { 3 });
    let is_ci = std::env::var("CI").is_ok_and(|value| !matches!(&*value, "" | "0" | "false"));
    let modules = [
        api::tests(),
        capture::tests(),
        changes::tests(),
        classifier::tests(),
        cut_through::tests(),
        findings::tests(),
        lldp::tests(),
        metrics::tests(),
        monitoring::tests(),
        doctor::tests(),
        flow_control::tests(),
        forwarding::tests(),
        labs::tests(),
        lifecycle::tests(),
        linux_hosts::tests(),
        offloads::tests(),
        if std::env::var_os("WEIR_IN_GUEST").is_some() {
            offloads::guest_tests()
        } else {
            Vec::new()
        },
        queues::tests(),
        programs::tests(),
        pushback::tests(),
        fabric::tests(),
        roce::tests(),
        standing::tests(),
        routing::tests(),
        ports::tests(),
        threads::tests(),
        top::tests(),
        std::env::var("WEIR_PAGE").map_or(Vec::new(), |_| page::tests()),
        tuning::tests(),
        conformance::tests(),
        faults::tests(),
        interop::tests(),
        installation::tests(),
        if is_long() { installation::long_tests() } else { Vec::new() },
        if is_long() { cluster::tests() } else { Vec::new() },
        std::env::var("WEIR_PACKAGING").map_or(Vec::new(), |_| packaging::tests()),
        vxlan::tests(),
        std::env::var("WEIR_NICS").map_or(Vec::new(), |form| nics::tests(form == "whole")),
    ];
    let mut tests = Vec::from_iter(modules.into_iter().flatten());
    tests.sort_by_key(|test| !can_share(&test.name));
    let trials = tests.into_iter().map(|Test { name, needs, run }| {
        let can_share = can_share(&name);
        Trial::ignorable_test(name, move || match obstacle(needs) {
            Some(why) if is_ci => {
                Err(format!("cannot run, which in CI is a failure: {why}").into())
            }
            Some(why) => Ok(Completion::ignored_with(format!("skipped: {why}"))),
            None => {
                let _shared = can_share.then(|| MACHINE.read());
                let _alone = (!can_share).then(|| MACHINE.write());
                guest::despite_the_emulator(&run);
                Ok(Completion::Completed)
            }
        })
    });
    libtest_mimic::run(&arguments, trials.collect()).exit_code()
}
