//! Predicts the XDP mode that a port would get, without attaching anything.

use weir_config::switch::XdpChoice;
use weir_linux::examine::{Interface, XdpSupport};
use weir_xdp::XdpMode;

/// By ethtool's names, as of Linux 6.1. Kernels from 6.3 on are asked instead.
const ZERO_COPY_DRIVERS: &[&str] = &["i40e", "ice", "igc", "ixgbe", "mlx5_core", "nfp"];
const OTHER_NATIVE_DRIVERS: &[&str] =
    &["atlantic", "bnxt_en", "ena", "igb", "mlx4_en", "qede", "sfc", "tun", "veth", "virtio_net"];

/// Why a port would have generic XDP.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Obstacle {
    Asked,
    /// A veth's peer is out of reach, and has more TX queues than the veth has RX queues.
    PeerQueues,
    NoNativeXdp,
    NoRedirect,
    /// The driver's XDP takes no larger MTU than this.
    Mtu(u32),
}

/// What the kernel says of the driver, or else what its name suggests.
pub(crate) fn support(interface: &Interface) -> XdpSupport {
    let driver = interface.link.driver.as_str();
    let zero_copy = ZERO_COPY_DRIVERS.contains(&driver);
    let native = zero_copy || OTHER_NATIVE_DRIVERS.contains(&driver);
    let inferred = XdpSupport { native, redirect: native, multi_buffer: false, zero_copy };
    let told = interface.xdp.clone().unwrap_or(inferred);
    match (driver, &interface.peer) {
        // A veth reports no XDP while its peer has more queues, but Weir removes those.
        ("veth", Some(Ok(_))) => XdpSupport { multi_buffer: true, ..inferred },
        ("veth", _) => XdpSupport { multi_buffer: true, ..told },
        // From Linux 6.3 on, virtio_net takes a multi-buffer program at any MTU.
        ("virtio_net", _) => XdpSupport { multi_buffer: interface.xdp.is_ok(), ..told },
        // tun has no MTU limit for XDP: it runs the program on a long frame as an skb.
        ("tun", _) => XdpSupport { multi_buffer: true, ..told },
        _ => told,
    }
}

pub(crate) fn predict(
    interface: &Interface,
    mtu: u32,
    choice: XdpChoice,
) -> (XdpMode, Option<Obstacle>) {
    let (support, driver) = (support(interface), interface.link.driver.as_str());
    let largest_mtu = match driver {
        "igc" => 1500,
        _ if support.multi_buffer => u32::MAX,
        "igb" | "ixgbe" | "i40e" | "ice" => 3046,
        // About what fits in a page beside XDP's own room. Drivers differ by some bytes.
        _ => 3498,
    };
    let obstacle = if choice == XdpChoice::Generic {
        Obstacle::Asked
    } else if !support.native {
        if driver == "veth" { Obstacle::PeerQueues } else { Obstacle::NoNativeXdp }
    } else if !support.redirect {
        Obstacle::NoRedirect
    } else if mtu > largest_mtu {
        Obstacle::Mtu(largest_mtu)
    } else {
        return (XdpMode::Native, None);
    };
    (XdpMode::Generic, Some(obstacle))
}
