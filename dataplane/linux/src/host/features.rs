//! What ethtool's netlink tells and sets by name: offloads, private flags and link modes.
//!
//! Each call is about an interface of the thread's own network namespace.

use std::collections::BTreeMap;
use std::io;

use weir_pipeline::units::Rate;

use super::query::{self, NESTED, attribute, attributes, find, text_attribute};

// From linux/ethtool_netlink.h.
const GET_LINK_MODES: u8 = 4;
const GET_FEATURES: u8 = 11;
const SET_FEATURES: u8 = 12;
const GET_PRIVATE_FLAGS: u8 = 13;
const HEADER: u16 = 1;
const DEVICE_INDEX: u16 = 1;
const OUR_LINK_MODES: u16 = 3;
const CHANGEABLE_FEATURES: u16 = 2;
const WANTED_FEATURES: u16 = 3;
const ACTIVE_FEATURES: u16 = 4;
const PRIVATE_FLAGS: u16 = 2;
const SET_IS_LIST: u16 = 1;
const SET_BITS: u16 = 3;
const BIT: u16 = 1;
const BIT_NAME: u16 = 2;
const BIT_IS_ON: u16 = 3;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Offload {
    pub is_on: bool,
    pub is_changeable: bool,
}

/// The offloads that are on or can be, by the kernel's names.
pub type Offloads = BTreeMap<String, Offload>;

pub(crate) fn offloads(index: u32) -> io::Result<Offloads> {
    let reply = ask(GET_FEATURES, index, &[])?;
    let [active, changeable] =
        [ACTIVE_FEATURES, CHANGEABLE_FEATURES].map(|kind| named_bits(&reply, kind));
    let names = active.iter().chain(&changeable).filter(|(_, is_set)| **is_set);
    let offload = |name: &String| Offload {
        is_on: active.get(name) == Some(&true),
        is_changeable: changeable.get(name) == Some(&true),
    };
    Ok(names.map(|(name, _)| (name.clone(), offload(name))).collect())
}

/// Asks for these offloads to be on or off. The driver may silently leave one as it is.
pub(crate) fn want_offloads(index: u32, names: &[&str], on: bool) -> io::Result<()> {
    let value = if on { attribute(BIT_IS_ON, &[]) } else { Vec::new() };
    let bit =
        |name| attribute(BIT | NESTED, &[text_attribute(BIT_NAME, name), value.clone()].concat());
    let bits = attribute(SET_BITS | NESTED, &Vec::from_iter(names.iter().copied().flat_map(bit)));
    ask(SET_FEATURES, index, &attribute(WANTED_FEATURES | NESTED, &bits)).map(drop)
}

pub(crate) fn private_flags(index: u32) -> io::Result<BTreeMap<String, bool>> {
    Ok(named_bits(&ask(GET_PRIVATE_FLAGS, index, &[])?, PRIVATE_FLAGS))
}

/// The fastest of the modes that the NIC advertises, which have names such as `25000baseCR/Full`.
pub(super) fn fastest_speed(index: u32) -> Option<Rate> {
    let modes = named_bits(&ask(GET_LINK_MODES, index, &[]).ok()?, OUR_LINK_MODES);
    let advertised = modes.iter().filter(|(_, is_advertised)| **is_advertised);
    let megabits =
        advertised.filter_map(|(name, _)| name.split_once("base")?.0.parse::<u64>().ok());
    megabits.max().map(|megabits| Rate(megabits * 1_000_000))
}

fn ask(command: u8, index: u32, rest: &[u8]) -> io::Result<Vec<u8>> {
    let about = attribute(HEADER | NESTED, &attribute(DEVICE_INDEX, &index.to_ne_bytes()));
    query::generic("ethtool", command, &[&about, rest].concat())
}

/// Reads an ethtool bitset, which either lists the bits that are on or gives each a value.
fn named_bits(reply: &[u8], kind: u16) -> BTreeMap<String, bool> {
    let set = find(reply, kind).unwrap_or_default();
    let is_list = find(set, SET_IS_LIST).is_some();
    let bits = attributes(find(set, SET_BITS).unwrap_or_default());
    bits.filter_map(|(_, bit)| {
        Some((query::text(find(bit, BIT_NAME)?), is_list || find(bit, BIT_IS_ON).is_some()))
    })
    .collect()
}
