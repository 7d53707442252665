//! A switch with a raw socket at the far end of each port.

use serde_json::Value;

use crate::support::frames::{STRICT, udp};
use crate::support::{Place, Process, RawSocket};

/// The host that only takes part in [`Rig::settle`].
const WITNESS: usize = 99;

/// Where the switch listens, in its own namespace.
pub(crate) const API: &str = "127.0.0.1:9600";

pub(crate) struct Rig {
    pub(crate) place: Place,
    pub(crate) switch: Process,
    /// Host N's socket is at N - 1. The last two are the witnesses'.
    sockets: Vec<RawSocket>,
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
        let switch = place.switch_with(&format!(
            "lldp: off\nports:\n{}static_macs:\n{macs}  '02:00:00:00:00:{WITNESS:x}': p{}\n{rest}",
            each(&|n| format!("  p{n}: {{{}}}\n", all[n - 1])),
            all.len(),
        ), &format!("--listen {API}"));
        Self { place, switch, sockets }
    }

    pub(crate) fn host(&self, number: usize) -> &RawSocket {
        &self.sockets[number - 1]
    }

    /// Returns when the switch has dealt with every frame sent so far. The first probe may share
    /// a round with such a frame's ring already read; the later ones cannot.
    pub(crate) fn settle(&self) {
        let [.., from, to] = &self.sockets[..] else { unreachable!() };
        for _ in 0..3 {
            from.send(&udp(WITNESS - 1, WITNESS, STRICT, 64));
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

    pub(crate) fn stop(self) -> Summary {
        Summary(self.switch.stop())
    }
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
