//! Chooses between zero-copy and copy mode. Sockets that share a UMEM share the mode, so it is one
//! choice for all ports.

use weir_config::Failure;
use weir_config::switch::{Platform, ZeroCopyChoice};
use weir_linux::host::Link;
use weir_xdp::{Kernel, XdpMode};

/// The drivers, and the oldest kernel, on which `cargo xtask nics` shows every frame whole.
const PROVEN_DRIVERS: [&str; 2] = ["igb", "virtio_net"];
const PROVEN_KERNEL: (u32, u32) = (7, 3);
/// The largest MTU whose frames fit one 3KiB buffer. Drivers that chain buffers drop or damage some
/// frames.
const LARGEST_MTU: u32 = 3000;

/// A port, with what decides whether it can be in zero-copy mode.
pub(crate) struct Candidate {
    pub(crate) link: Link,
    pub(crate) xdp: XdpMode,
    pub(crate) mtu: u32,
    /// Whether its driver offers the mode.
    pub(crate) has_zero_copy: bool,
}

impl Candidate {
    /// Why the port cannot use zero-copy, even with `zero_copy: on`.
    fn obstacle(&self) -> Option<String> {
        let Link { name, driver, queues, is_virtual, .. } = &self.link;
        Some(if *is_virtual || !self.has_zero_copy {
            format!("{name}'s driver, {driver}, has no zero-copy mode on this kernel")
        } else if self.xdp == XdpMode::Generic {
            format!("{name} has generic XDP")
        } else if self.mtu > LARGEST_MTU {
            format!("zero-copy takes an MTU of at most {LARGEST_MTU}")
        } else if driver == "virtio_net" && *queues > 1 {
            // `virtnet_xsk_pool_disable` refuses a queue that went with the XDP program.
            format!(
                "{driver} cannot safely leave zero-copy mode on the queues that it adds for XDP"
            )
        } else {
            return None;
        })
    }

    /// Why `zero_copy: auto` leaves the port in copy mode.
    fn doubt(&self, kernel: &Kernel) -> Option<String> {
        let Link { driver, queues, .. } = &self.link;
        let untried = if !PROVEN_DRIVERS.contains(&driver.as_str()) {
            format!("on {driver}")
        } else if !kernel.is_at_least(PROVEN_KERNEL) {
            format!("before Linux {}.{}", PROVEN_KERNEL.0, PROVEN_KERNEL.1)
        } else if *queues > 1 {
            "with several RX queues".into()
        } else {
            return None;
        };
        Some(format!("zero-copy has not been tried {untried}, and `zero_copy: on` asks for it"))
    }
}

/// Why these ports are not to be in zero-copy mode, if they are not.
pub(crate) fn objection(
    choice: ZeroCopyChoice,
    kernel: &Kernel,
    ports: &[Candidate],
) -> Option<String> {
    let obstacle = || ports.iter().find_map(Candidate::obstacle);
    match choice {
        ZeroCopyChoice::Off => Some("`zero_copy` is off".into()),
        ZeroCopyChoice::On => obstacle(),
        ZeroCopyChoice::Auto => {
            obstacle().or_else(|| ports.iter().find_map(|port| port.doubt(kernel)))
        }
    }
}

/// Makes `attempt` in zero-copy mode if that is allowed, and failing that in copy mode, with the
/// reason.
pub(crate) fn choose<T>(
    choice: ZeroCopyChoice,
    kernel: &Kernel,
    ports: &[Candidate],
    mut attempt: impl FnMut(Platform) -> Result<T, Failure>,
) -> Result<(T, Option<String>), Failure> {
    let copying = Platform {
        zero_copy: false,
        multi_buffer: kernel.has_multi_buffer,
        memory: kernel.total_memory,
    };
    let refused = |why| Failure::Machine(format!("`zero_copy: on` cannot be had: {why}"));
    let reason = match (objection(choice, kernel, ports), choice) {
        (Some(why), ZeroCopyChoice::On) => return Err(refused(why)),
        (Some(why), _) => why,
        (None, _) => match attempt(Platform { zero_copy: true, ..copying }) {
            Ok(outcome) => return Ok((outcome, None)),
            Err(failure) if choice == ZeroCopyChoice::On => return Err(failure),
            Err(failure) => failure.to_string(),
        },
    };
    Ok((attempt(copying)?, Some(reason)))
}
