//! What a driver says of itself over generic netlink: XDP support, offloads and private flags.

use std::collections::BTreeMap;
use std::io;

use super::query::{self, NESTED, attribute, attributes, bytes_at, find};

// From linux/netdev.h.
const GET_DEVICE: u8 = 1;
const DEVICE_INDEX: u16 = 1;
const XDP_FEATURES: u16 = 3;
const ZERO_COPY_SEGMENTS: u16 = 4;
const XDP_BASIC: u64 = 1;
const XDP_REDIRECT: u64 = 2;
const XDP_ZERO_COPY: u64 = 8;
const XDP_MULTI_BUFFER: u64 = 32;

// From linux/ethtool_netlink.h.
const GET_FEATURES: u8 = 11;
const GET_PRIVATE_FLAGS: u8 = 13;
const HEADER: u16 = 1;
const CHANGEABLE_FEATURES: u16 = 2;
const ACTIVE_FEATURES: u16 = 4;
const PRIVATE_FLAGS: u16 = 2;
const SET_IS_LIST: u16 = 1;
const SET_BITS: u16 = 3;
const BIT_NAME: u16 = 2;
const BIT_IS_ON: u16 = 3;

#[derive(Clone, Copy, Debug, Default)]
pub struct XdpSupport {
    pub native: bool,
    pub redirect: bool,
    pub multi_buffer: bool,
    pub zero_copy: bool,
    pub zero_copy_multi_buffer: bool,
}

/// Whether an offload that is on can be turned off.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Toggle {
    Changeable,
    Fixed,
}

/// The kernel tells this from Linux 6.3 on.
pub(super) fn xdp_support(index: u32) -> io::Result<XdpSupport> {
    let about = attribute(DEVICE_INDEX, &index.to_ne_bytes());
    let reply = query::generic("netdev", GET_DEVICE, &about)?;
    let features = find(&reply, XDP_FEATURES).and_then(|it| bytes_at(it, 0));
    let features = u64::from_ne_bytes(features.ok_or(io::ErrorKind::InvalidData)?);
    let segments = find(&reply, ZERO_COPY_SEGMENTS).and_then(|it| bytes_at(it, 0));
    Ok(XdpSupport {
        native: features & XDP_BASIC != 0,
        redirect: features & XDP_REDIRECT != 0,
        multi_buffer: features & XDP_MULTI_BUFFER != 0,
        zero_copy: features & XDP_ZERO_COPY != 0,
        zero_copy_multi_buffer: segments.is_some_and(|it| u32::from_ne_bytes(it) > 1),
    })
}

/// The offloads that are on, by the kernel's names.
pub(super) fn offloads(index: u32) -> io::Result<BTreeMap<String, Toggle>> {
    let reply = ask_ethtool(GET_FEATURES, index)?;
    let changeable = named_bits(&reply, CHANGEABLE_FEATURES);
    let active = named_bits(&reply, ACTIVE_FEATURES).into_iter().filter(|it| it.1);
    let toggle = |name: &str| match changeable.get(name) {
        Some(true) => Toggle::Changeable,
        _ => Toggle::Fixed,
    };
    Ok(active.map(|(name, _)| (name.clone(), toggle(&name))).collect())
}

pub(super) fn private_flags(index: u32) -> io::Result<BTreeMap<String, bool>> {
    Ok(named_bits(&ask_ethtool(GET_PRIVATE_FLAGS, index)?, PRIVATE_FLAGS))
}

fn ask_ethtool(command: u8, index: u32) -> io::Result<Vec<u8>> {
    let about = attribute(HEADER | NESTED, &attribute(DEVICE_INDEX, &index.to_ne_bytes()));
    query::generic("ethtool", command, &about)
}

/// A set comes either as a list of the bits that are on, or with a value for each.
fn named_bits(reply: &[u8], kind: u16) -> BTreeMap<String, bool> {
    let set = find(reply, kind).unwrap_or_default();
    let is_list = find(set, SET_IS_LIST).is_some();
    let bits = attributes(find(set, SET_BITS).unwrap_or_default());
    bits.filter_map(|(_, bit)| {
        Some((query::text(find(bit, BIT_NAME)?), is_list || find(bit, BIT_IS_ON).is_some()))
    })
    .collect()
}
