//! Gives the kernel the addresses, routes and neighbours that the switch's own settings have.

use std::collections::BTreeSet;

use weir_linux::stack::Entry;
use weir_pipeline::settings::Settings;

use super::Interface;

const MOST_REFUSALS: usize = 16;

pub(super) fn wanted(
    Settings { routing, .. }: &Settings,
    interfaces: &[Interface],
) -> BTreeSet<Entry> {
    let index = |domain| Some(interfaces.iter().find(|it| it.domain == domain)?.tap.index);
    // The kernel takes no route and keeps no neighbour by an interface that is down.
    let is_up = |it: &&Interface| it.tap.link().is_some_and(|link| link.is_enabled());
    let up = BTreeSet::from_iter(interfaces.iter().filter(is_up).map(|it| it.tap.index));
    let towards = |address| {
        index(routing.gateway_towards(address)?.domain).filter(|index| up.contains(index))
    };
    let addresses = routing
        .gateways
        .iter()
        .filter_map(|own| Some(Entry::Address(index(own.domain)?, own.address)));
    let neighbors = routing.neighbors.iter();
    let neighbors = neighbors
        .filter_map(|&(address, mac)| Some(Entry::Neighbor(towards(address)?, address, mac)));
    let routes = routing.routes.iter().filter_map(|route| {
        let hops = Vec::from_iter(route.via.iter().filter_map(|&hop| Some((towards(hop)?, hop))));
        (!hops.is_empty()).then_some(Entry::Route(route.prefix, hops))
    });
    addresses.chain(neighbors).chain(routes).collect()
}

/// Goes from `old` to `new`, and returns why the kernel refused what it did.
pub(super) fn install(
    old: &BTreeSet<Entry>,
    new: &BTreeSet<Entry>,
    repeats_all: bool,
) -> Vec<String> {
    let is_route = |entry: &&Entry| matches!(entry, Entry::Route(..));
    let prefix_of =
        |entry: &Entry| if let Entry::Route(prefix, _) = entry { Some(*prefix) } else { None };
    // A route that is replaced in one step leaves no gap.
    let replaced: BTreeSet<_> = new.difference(old).filter_map(prefix_of).collect();
    let mut repeats_all = repeats_all;
    for entry in
        old.difference(new).filter(|old| prefix_of(old).is_none_or(|it| !replaced.contains(&it)))
    {
        // It may have gone with its interface or its address.
        let _ = entry.delete();
        repeats_all |= matches!(entry, Entry::Address(..));
    }
    // A new MAC or MTU can cost an interface its neighbours and its addresses.
    let due = new.iter().filter(|entry| repeats_all || !is_route(entry) || !old.contains(entry));
    let refusal =
        |entry: &Entry| Some(format!("the kernel refuses {entry}: {}", entry.add().err()?));
    let mut refusals: Vec<_> = due.filter_map(refusal).collect();
    refusals.truncate(MOST_REFUSALS);
    refusals
}
