//! Predicts the XDP mode that a port would get, without attaching anything.

use serde::Serialize;
use weir_xdp::examine::{Interface, XdpSupport};

use super::machine::LARGEST_SINGLE_BUFFER_MTU;
use super::offloads::MERGING;
use super::shell::{at_peer, quote};
use super::{Finding, Level};

/// About what fits in a page beside XDP's own room. Drivers differ by some hundred bytes.
const ONE_PAGE_MTU: u32 = 3498;

/// By ethtool's names, as of Linux 6.1. Kernels from 6.3 on are asked instead.
const ZERO_COPY_DRIVERS: &[&str] = &["i40e", "ice", "igc", "ixgbe", "mlx5_core", "nfp"];
const OTHER_NATIVE_DRIVERS: &[&str] =
    &["atlantic", "bnxt_en", "ena", "igb", "mlx4_en", "qede", "sfc", "tun", "veth", "virtio_net"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(super) enum Xdp {
    Native,
    Generic,
}

#[derive(Clone, Copy, Debug, Serialize)]
pub(super) struct Mode {
    pub(super) xdp: Xdp,
    pub(super) zero_copy: bool,
    /// Whether it comes from the driver's name, because the kernel did not say.
    pub(super) inferred: bool,
}

pub(super) fn predict(interface: &Interface) -> (Mode, Finding) {
    let driver = interface.driver.as_deref().unwrap_or_default();
    let support = interface.xdp.clone().unwrap_or_else(|_| infer(driver));
    let obstacle = obstacle(interface, support);
    let xdp = if obstacle.is_some() { Xdp::Generic } else { Xdp::Native };
    let zero_copy = xdp == Xdp::Native
        && !interface.is_virtual
        && support.zero_copy
        && (interface.mtu <= LARGEST_SINGLE_BUFFER_MTU || support.zero_copy_multi_buffer);

    let mut finding = obstacle.unwrap_or_else(|| match (support.redirect, zero_copy) {
        (false, _) => Level::Warning.of(
            "xdp-mode",
            "native XDP, but the driver cannot redirect, so no frame would arrive; run with \
             `--set xdp=generic`",
        ),
        (true, true) => Level::Ok.of("xdp-mode", "native XDP, zero-copy if every port has it"),
        (true, false) => Level::Ok.of("xdp-mode", "native XDP, copy"),
    });
    if let Err(why) = &interface.xdp {
        finding.message += &format!(" (going by the driver's name: {why})");
    }
    (Mode { xdp, zero_copy, inferred: interface.xdp.is_err() }, finding)
}

fn infer(driver: &str) -> XdpSupport {
    let zero_copy = ZERO_COPY_DRIVERS.contains(&driver);
    let native = zero_copy || OTHER_NATIVE_DRIVERS.contains(&driver);
    let multi_buffer = driver == "veth";
    XdpSupport { native, redirect: native, multi_buffer, zero_copy, zero_copy_multi_buffer: false }
}

/// Why the driver would refuse the program, which leaves generic XDP.
fn obstacle(interface: &Interface, support: XdpSupport) -> Option<Finding> {
    let name = quote(&interface.name);
    let generic =
        |level: Level, why: &str| level.of("xdp-mode", format!("generic XDP, copy: {why}"));
    let is_merging = interface
        .offloads
        .as_ref()
        .is_ok_and(|offloads| MERGING.iter().any(|(offload, _)| offloads.contains_key(*offload)));
    let peer_sends_on_more = match &interface.peer {
        Some(Ok(peer)) => peer.tx_queues > interface.channels.rx.max(1),
        // Nothing else makes a veth deny native XDP.
        Some(Err(_)) => !support.native,
        None => false,
    };
    if peer_sends_on_more {
        let why = "its peer has more TX queues than it has RX queues";
        let peer = interface.peer.as_ref().and_then(|it| it.as_ref().ok());
        let queues = format!("tx {}", interface.channels.rx.max(1));
        let fix = peer.map(|peer| at_peer(peer, "ethtool -L", &queues));
        Some(generic(Level::Warning, why).fixed_by(fix))
    } else if !support.native {
        Some(generic(Level::Note, "the driver has no native XDP"))
    } else if interface.mtu > ONE_PAGE_MTU && !support.multi_buffer {
        let why = "the driver's XDP takes no frame longer than a page";
        Some(generic(Level::Warning, why).fixed_by(format!("ip link set dev {name} mtu 1500")))
    } else if is_merging && interface.driver.as_deref() == Some("mlx5_core") {
        let why = "the driver refuses XDP while it merges frames";
        let fix = format!("ethtool -K {name} rx-lro off rx-gro-hw off");
        Some(generic(Level::Warning, why).fixed_by(fix))
    } else {
        None
    }
}
