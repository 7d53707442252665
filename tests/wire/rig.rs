//! A switch with a raw socket at the far end of each port.

use serde_json::Value;

use crate::support::frames::{STRICT, pfc, udp};
use crate::support::{Place, Process, RawSocket};

/// The host that only takes part in [`Rig::settle`].
const WITNESS: usize = 99;

pub(crate) const LEAST_CAPABILITIES: &str =
    "setpriv --bounding-set=-all,+net_admin,+net_raw,+bpf,+ipc_lock";

/// What to add to [`LEAST_CAPABILITIES`], unless this run of the tests has cut-through off.
pub(crate) fn for_cut_through() -> &'static str {
    if crate::support::variant().ends_with("off") { "" } else { ",+perfmon" }
}

/// Where the switch listens, in its own namespace.
pub(crate) const API: &str = "127.0.0.1:9600";

/// On a port this slow a full pause lasts 34 s, so one frame blocks it for a whole test.
pub(crate) const BLOCKABLE: &str = "speed: 1M, obey_pfc: all";
pub(crate) const FAST: &str = "speed: unlimited";

pub(crate) struct Rig {
    pub(crate) place: Place,
    pub(crate) switch: Process,
    /// Host N's socket is at N - 1. The last two are the witnesses'.
    sockets: Vec<RawSocket>,
    settings: String,
}

impl Rig {
    /// Ports `p1`.. with `port` as their settings and hosts 1.. behind them, and then `rest`.
    pub(crate) fn new(ports: &[&str], rest: &str) -> Self {
        Self::with_links(ports, rest, "mtu 1500")
    }

    /// `options` are `ip link`'s, for both ends of each veth.
    pub(crate) fn with_links(ports: &[&str], rest: &str, options: &str) -> Self {
        let place = Place::new().silenced();
        let witness = "speed: unlimited, vlan: {access: 4094}";
        let all: Vec<_> = ports.iter().copied().chain([witness; 2]).collect();
        let each = |text: &dyn Fn(usize) -> String| (1..=all.len()).map(text).collect::<String>();
        place.sh(&each(&|n| format!("ip link add p{n} {options} type veth peer name e{n} {options}; ip link set e{n} up\n")));
        let sockets = (1..=all.len()).map(|n| place.socket(&format!("e{n}"))).collect();
        let macs: String =
            (1..=ports.len()).map(|n| format!("  '02:00:00:00:00:{n:02x}': p{n}\n")).collect();
        place.sh("ip link set lo up");
        let settings = format!(
            "lldp: off\nports:\n{}static_macs:\n{macs}  '02:00:00:00:00:{WITNESS:x}': p{}\n{rest}",
            each(&|n| format!("  p{n}: {{{}}}\n", all[n - 1])),
            all.len(),
        );
        Self { switch: start(&place, &settings), place, sockets, settings }
    }

    pub(crate) fn kill_and_restart(&mut self) {
        self.switch.signal("KILL");
        self.switch = start(&self.place, &self.settings);
    }

    /// Deletes these hosts' veths, makes them again, and waits for the switch to say `sign`.
    pub(crate) fn remake(&mut self, hosts: &[usize], sign: &str) {
        for n in hosts {
            self.place.sh(&format!("ip link delete p{n}"));
            self.switch.expect(&format!("p{n}: the link is gone"));
        }
        for n in hosts {
            self.place.sh(&format!("ip link add e{n} up type veth peer name p{n}"));
            self.sockets[n - 1] = self.place.socket(&format!("e{n}"));
            self.switch.expect(sign);
        }
    }

    pub(crate) fn host(&self, number: usize) -> &RawSocket {
        &self.sockets[number - 1]
    }

    /// Returns when the switch has dealt with every frame sent so far. One probe is not enough:
    /// it can overtake a frame whose ring the switch had already read in that round.
    pub(crate) fn settle(&self) {
        let [.., from, to] = &self.sockets[..] else { unreachable!() };
        let mut probe = udp(WITNESS - 1, WITNESS, STRICT, 64);
        // An IP protocol for experiments (RFC 3692), which XDP never cuts through.
        probe[23] = 253;
        for _ in 0..3 {
            from.send(&probe);
            to.receive();
        }
    }

    /// Sends `count` copies of `frame`, no faster than the switch takes them from its rings.
    pub(crate) fn send(&self, host: usize, frame: &[u8], count: usize) {
        for sent in 1..=count {
            self.host(host).send(frame);
            if sent % 100 == 0 || sent == count {
                self.settle();
            }
        }
    }

    pub(crate) fn block(&self, host: usize, priorities: &[usize]) {
        self.send(host, &pfc(priorities, u16::MAX), 1);
    }

    /// Ends a block, and returns the next `count` frames that the host gets.
    pub(crate) fn release(&self, host: usize, priorities: &[usize], count: usize) -> Vec<Vec<u8>> {
        self.host(host).send(&pfc(priorities, 0));
        (0..count).map(|_| self.host(host).receive()).collect()
    }

    pub(crate) fn counters(&self) -> Summary {
        Summary(self.place.show("counters"))
    }

    /// The switch's findings, each as its port and its kind.
    pub(crate) fn findings(&self) -> Vec<String> {
        let findings = self.place.show("findings");
        let describe =
            |finding: &Value| format!("{} {}", finding["port"], finding["kind"]).replace('"', "");
        findings["findings"].as_array().unwrap().iter().map(describe).collect()
    }

    pub(crate) fn stop(self) -> Summary {
        Summary(self.switch.stop())
    }
}

/// Starts the switch with only the capabilities that the manual names.
fn start(place: &Place, settings: &str) -> Process {
    let nice = if settings.contains("realtime_priority") { ",+sys_nice" } else { "" };
    let perfmon = if settings.contains("cut_through: off") { "" } else { for_cut_through() };
    place.switch_by(
        &format!("{LEAST_CAPABILITIES}{nice}{perfmon} $WEIR run --listen {API}"),
        settings,
    )
}

/// What `weir run --json` prints at the end.
pub(crate) struct Summary(pub(crate) Value);

impl Summary {
    pub(crate) fn port(&self, port: usize, counter: &str) -> u64 {
        self.0["ports"][port - 1][counter].as_u64().expect(counter)
    }

    fn class_entry(&self, port: usize, priority: u8) -> &Value {
        let classes = self.0["ports"][port - 1]["classes"].as_array().unwrap();
        classes.iter().find(|class| class["priority"] == priority).unwrap()
    }

    pub(crate) fn class(&self, port: usize, priority: u8, counter: &str) -> u64 {
        self.class_entry(port, priority)[counter].as_u64().expect(counter)
    }

    pub(crate) fn buffer(&self, counter: &str) -> u64 {
        self.0["buffer"][counter].as_u64().expect(counter)
    }

    pub(crate) fn dropped(&self) -> u64 {
        self.drops().iter().map(|(_, frames)| frames).sum()
    }

    pub(crate) fn dropped_on(&self, port: usize) -> u64 {
        let port = &self.0["ports"][port - 1];
        port["classes"].as_array().unwrap().iter().chain([port]).map(dropped_at).sum()
    }

    pub(crate) fn class_drops(&self, port: usize, priority: u8) -> u64 {
        dropped_at(self.class_entry(port, priority))
    }

    /// Every drop on every port, by reason.
    pub(crate) fn drops(&self) -> Vec<(&str, u64)> {
        let mut totals = std::collections::BTreeMap::new();
        let ports = self.0["ports"].as_array().unwrap();
        for place in
            ports.iter().chain(ports.iter().flat_map(|port| port["classes"].as_array().unwrap()))
        {
            for (reason, frames) in place["drops_by_reason"].as_object().unwrap() {
                *totals.entry(reason.as_str()).or_default() += frames.as_u64().unwrap();
            }
        }
        totals.into_iter().collect()
    }

    pub(crate) fn assert_every_buffer_is_back(&self) {
        let buffer = &self.0["buffer"];
        for level in ["shared_used_bytes", "headroom_used_bytes", "chunks_used", "chunks_out"] {
            assert_eq!(buffer[level], 0, "{level}");
        }
    }
}

fn dropped_at(place: &Value) -> u64 {
    place["drops_by_reason"].as_object().unwrap().values().flat_map(Value::as_u64).sum()
}
