//! Plans a switch on this machine, and changes nothing. `weir run` does this first and `weir
//! doctor` only this, so the two agree.

#[cfg(test)]
pub(crate) mod tests;
pub(crate) mod xdp_mode;
pub(crate) mod zero_copy;

use weir_config::Failure;
use weir_config::switch::{Clock, Interface, Platform, Resolved, SwitchConfig};
use weir_linux::claim::{Setting, adjustments};
use weir_linux::examine;
use weir_linux::host::Link;
use weir_pipeline::memory::MemoryPlan;
use weir_xdp::{Kernel, Threads};
use zero_copy::Candidate;

/// Above this a frame takes several chunks.
pub(crate) const LARGEST_SINGLE_BUFFER_MTU: u32 = 3818;
/// Drivers whose other end is a hypervisor, which may pass on frames with unfinished checksums.
const PARAVIRTUAL_DRIVERS: [&str; 4] = ["virtio_net", "vmxnet3", "hv_netvsc", "vif"];

/// What the settings need to know of an interface.
pub fn describe(link: &Link) -> Interface {
    Interface {
        mtu: link.mtu,
        speed: link.speed,
        offloads_checksums: link.is_virtual || PARAVIRTUAL_DRIVERS.contains(&link.driver.as_str()),
        queues: link.queues,
        ..Interface::assumed(link.mac)
    }
}

pub(crate) fn threads(config: &SwitchConfig) -> Threads {
    let file = config.dataplane();
    let (cores, realtime_priority) = (file.cores(), file.realtime_priority());
    Threads { cores, busy_poll: file.busy_poll, realtime_priority }
}

/// What a switch is expected to get.
pub(crate) struct Preflight {
    pub(crate) platform: Platform,
    pub(crate) interfaces: Vec<Interface>,
    pub(crate) resolved: Resolved,
    /// Why it is not in zero-copy mode, if it is not.
    pub(crate) copy_reason: Option<String>,
}

impl Preflight {
    /// `facts` are in port order.
    pub(crate) fn new(
        config: &SwitchConfig,
        kernel: &Kernel,
        facts: &[examine::Interface],
    ) -> Result<Self, Failure> {
        let expect = |(facts, mtu)| expect(config, kernel, facts, mtu);
        let ports: Vec<_> = facts.iter().zip(config.mtus()).map(expect).collect();
        let interfaces: Vec<_> = ports.iter().map(|port| describe(&port.link)).collect();
        let ((platform, resolved), copy_reason) =
            zero_copy::choose(config.zero_copy(), kernel, &ports, |platform| {
                let resolved = config.resolve_on(platform, Clock::Real, &interfaces)?;
                for port in &ports {
                    check_mtu(&port.link, port.mtu, kernel)?;
                }
                Ok((platform, resolved))
            })?;
        Ok(Self { platform, interfaces, resolved, copy_reason })
    }
}

/// The port that an interface is expected to become. `mtu` is the port's own, if it has one.
pub(crate) fn expect(
    config: &SwitchConfig,
    kernel: &Kernel,
    facts: &examine::Interface,
    mtu: Option<u32>,
) -> Candidate {
    let mtu = mtu.unwrap_or(facts.link.mtu);
    let xdp = xdp_mode::predict(facts, mtu, config.xdp()).0;
    let mut link = facts.link.clone();
    for adjustment in adjustments(facts).into_iter().filter(|adjustment| adjustment.peer.is_none())
    {
        if let Setting::Channels { to, .. } = adjustment.setting {
            link.queues = to.rx_queues();
        }
    }
    // `virtnet_xdp_set` adds a pair of queues for each CPU, if the device has that many.
    let with_xdp = link.queues + kernel.possible_cpus;
    let adds_queues = link.driver == "virtio_net" && xdp == weir_xdp::XdpMode::Native;
    if adds_queues && !link.has_xdp && with_xdp <= link.most_queues {
        link.queues = with_xdp;
    }
    Candidate { has_zero_copy: xdp_mode::support(facts).zero_copy, link, xdp, mtu }
}

/// What a switch with these settings would find here, if its interfaces are all here.
pub fn survey(config: &SwitchConfig) -> Option<(Platform, Vec<Interface>)> {
    let facts = examine_all(config.interface_names()).ok()?;
    let planned = Preflight::new(config, &Kernel::examine().ok()?, &facts).ok()?;
    Some((planned.platform, planned.interfaces))
}

pub fn examine_all<'a>(
    names: impl IntoIterator<Item = &'a str>,
) -> Result<Vec<examine::Interface>, Failure> {
    Ok(names.into_iter().map(examine::Interface::examine).collect::<Result<_, _>>()?)
}

/// Whether the interface and the kernel can carry frames of this MTU.
pub(crate) fn check_mtu(link: &Link, mtu: u32, kernel: &Kernel) -> Result<(), Failure> {
    let name = &link.name;
    let problem = match link.max_mtu {
        Some(most) if mtu > most && mtu != link.mtu => format!("its driver takes at most {most}"),
        _ if mtu > LARGEST_SINGLE_BUFFER_MTU && !kernel.has_multi_buffer => format!(
            "above {LARGEST_SINGLE_BUFFER_MTU} needs Linux 6.6 or later, and this is {}",
            kernel.release
        ),
        _ => return Ok(()),
    };
    Err(Failure::Machine(format!("{name} cannot be a port with an MTU of {mtu}: {problem}")))
}

/// Frame memory is pinned, so taking more than there is would have the kernel kill something.
pub(crate) fn check_memory(plan: &MemoryPlan, kernel: &Kernel) -> Result<(), Failure> {
    match kernel.available_memory {
        Some(available) if plan.bytes() > available => Err(Failure::Machine(format!(
            "the switch needs {} of frame memory, and this machine has {available} available; free \
             some, or lower `buffer.memory` or `reaction`",
            plan.bytes()
        ))),
        _ => Ok(()),
    }
}
