//! The forwarders under test. Each sends on `b` what comes from `a`.

use std::process::Command;
use std::time::Instant;

use crate::figures::{MEASURED, WARM_UP};
use crate::support::{Place, Process};
use crate::{af_xdp, cores};

pub(crate) const LENGTHS: [usize; 4] = [64, 1082, 1500, 4200];

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Forwarder {
    Bare,
    Testpmd,
    Bridge,
    Weir,
    WeirSpinning,
    /// The others have `cut_through: off`.
    WeirCutting,
}

/// The whole pipeline but the pacing: lossless admission, ECN and VoQs.
pub(crate) fn unpaced_switch(dataplane: &str) -> String {
    format!(
        "ports: {{a: {{speed: unlimited}}, b: {{speed: unlimited}}}}
static_macs: {{'02:00:00:00:00:02': b}}
dataplane: {{cores: {}, {dataplane}}}",
        cores::near()
    )
}

impl Forwarder {
    /// The bare forwarder first, and then the others that can carry such frames here.
    pub(crate) fn all_for(length: usize) -> Vec<Self> {
        // DPDK 22.11 has no multi-buffer AF_XDP.
        let has_testpmd = length <= 1514 && Command::new("dpdk-testpmd").arg("-h").output().is_ok();
        let all = [Self::Bare, Self::Testpmd, Self::Bridge, Self::Weir];
        all.into_iter().filter(|forwarder| has_testpmd || *forwarder != Self::Testpmd).collect()
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Bare => "Bare AF_XDP",
            Self::Testpmd => "testpmd",
            Self::Bridge => "Linux bridge",
            Self::Weir => "Weir, queued",
            Self::WeirCutting => "Weir",
            Self::WeirSpinning => "Weir, queued, `busy_poll`",
        }
    }

    /// The bridge has no process: it runs on the core that sent the frame.
    pub(crate) fn start(self, place: &Place, length: usize) -> Option<Process> {
        let (near, far) = (cores::near(), cores::far());
        Some(match self {
            Self::Bare => {
                cores::on(near, || af_xdp::start(place, &format!("forward a b {length}")))
            }
            // Its mounts are its own, so that it leaves no pinned program or lock file behind.
            Self::Testpmd => place.start(
                &format!(
                    "unshare --mount sh -ec 'mount -t sysfs none /sys; mount -t bpf none /sys/fs/bpf
                     mount -t tmpfs none /run; exec stdbuf -oL dpdk-testpmd -l {far},{near} \
                     --main-lcore {far} --no-huge -m 256 --no-pci --vdev net_af_xdp0,iface=a \
                     --vdev net_af_xdp1,iface=b -- --total-num-mbufs=16384 --stats-period 60'"
                ),
                "Port statistics",
            ),
            Self::Bridge => {
                place.sh("ip link add name bridge up type bridge mcast_snooping 0
                          ip link set dev a master bridge; ip link set dev b master bridge");
                return None;
            }
            Self::Weir => place.switch(&unpaced_switch("cut_through: off")),
            Self::WeirCutting => place.switch(&unpaced_switch("")),
            Self::WeirSpinning => {
                place.switch(&unpaced_switch("cut_through: off, busy_poll: true"))
            }
        })
    }
}

/// A namespace with these veth pairs, up, and with room for frames of `length` bytes.
pub(crate) fn cabled(pairs: &[(&str, &str)], length: usize) -> Place {
    let (place, mtu) = (Place::new().silenced(), length.max(1500));
    for (one, other) in pairs {
        place.sh(&format!(
            "ip link add name {one} mtu {mtu} up type veth peer name {other} mtu {mtu}
             ip link set dev {other} up"
        ));
    }
    place
}

/// The frames that have left by the interfaces whose name starts with `prefix`, or were dropped there.
pub(crate) fn frames_sent(place: &Place, prefix: &str) -> [f64; 2] {
    let table = place.inside(|| std::fs::read_to_string("/proc/thread-self/net/dev").unwrap());
    let rows = table.lines().filter_map(|line| line.trim().split_once(':'));
    let rows = rows.filter(|(name, _)| name.trim_end_matches(char::is_numeric) == prefix);
    [9, 11].map(|column| {
        let count = |(_, row): (_, &str)| row.split_whitespace().nth(column)?.parse::<f64>().ok();
        rows.clone().filter_map(count).sum()
    })
}

/// How fast each of the counts rises, once things have settled.
pub(crate) fn rates<const N: usize>(read: impl Fn() -> [f64; N]) -> [f64; N] {
    std::thread::sleep(WARM_UP);
    let (before, start) = (read(), Instant::now());
    std::thread::sleep(MEASURED);
    let (after, seconds) = (read(), start.elapsed().as_secs_f64());
    std::array::from_fn(|index| (after[index] - before[index]) / seconds)
}
