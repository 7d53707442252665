//! What a driver says of itself over generic netlink: its XDP support, and its firmware's RoCE.

use std::io;

use crate::host::query::{self, attribute, attributes, bytes_at, find, text_attribute};

// From linux/netdev.h.
const GET_DEVICE: u8 = 1;
const DEVICE_INDEX: u16 = 1;
const XDP_FEATURES: u16 = 3;
const XDP_BASIC: u64 = 1;
const XDP_REDIRECT: u64 = 2;
const XDP_ZERO_COPY: u64 = 8;
const XDP_MULTI_BUFFER: u64 = 32;

// From linux/devlink.h.
const GET_PARAMETER: u8 = 38;
const BUS_NAME: u16 = 1;
const DEVICE_NAME: u16 = 2;
const PARAMETER: u16 = 80;
const PARAMETER_NAME: u16 = 81;
const PARAMETER_VALUES: u16 = 84;
const VALUE_DATA: u16 = 86;

#[derive(Clone, Copy, Debug, Default)]
pub struct XdpSupport {
    pub native: bool,
    pub redirect: bool,
    pub multi_buffer: bool,
    pub zero_copy: bool,
}

/// A NIC whose firmware takes RoCE frames for its own RDMA engine.
#[derive(Clone, Debug)]
pub struct FirmwareRoce {
    /// As `devlink` names it.
    pub device: String,
}

/// Asks the `netdev` family, which exists from Linux 6.3 on.
pub fn xdp_support(index: u32) -> io::Result<XdpSupport> {
    let about = attribute(DEVICE_INDEX, &index.to_ne_bytes());
    let reply = query::generic("netdev", GET_DEVICE, &about)?;
    let features = find(&reply, XDP_FEATURES).and_then(|value| bytes_at(value, 0));
    let features = u64::from_ne_bytes(features.ok_or(io::ErrorKind::InvalidData)?);
    Ok(XdpSupport {
        native: features & XDP_BASIC != 0,
        redirect: features & XDP_REDIRECT != 0,
        multi_buffer: features & XDP_MULTI_BUFFER != 0,
        zero_copy: features & XDP_ZERO_COPY != 0,
    })
}

/// Reads devlink's `enable_roce` of the device at this PCI address.
pub(super) fn firmware_roce(address: &str) -> io::Result<Option<FirmwareRoce>> {
    let about = [(BUS_NAME, "pci"), (DEVICE_NAME, address), (PARAMETER_NAME, "enable_roce")];
    let about = about.map(|(kind, text)| text_attribute(kind, text)).concat();
    let is_on = is_on(&query::generic("devlink", GET_PARAMETER, &about)?);
    Ok(is_on.then(|| FirmwareRoce { device: format!("pci/{address}") }))
}

/// A boolean's value has its data attribute only if it is true.
fn is_on(reply: &[u8]) -> bool {
    let values = find(reply, PARAMETER).and_then(|parameter| find(parameter, PARAMETER_VALUES));
    attributes(values.unwrap_or_default()).any(|(_, value)| find(value, VALUE_DATA).is_some())
}
