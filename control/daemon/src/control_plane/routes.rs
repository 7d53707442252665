//! Chooses, of the kernel's routes, those that the pipeline is to have.

use std::collections::{BTreeMap, HashMap};
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;
use weir_linux::stack::{Action, Hop, Neighbor, Tables};
use weir_pipeline::kernel::{Fib, Path, Target};
use weir_pipeline::settings::Gateway;
use weir_pipeline::wire::ethernet::Mac;

const LOOPBACK: u32 = 1;

/// The kernel's tables, in the switch's terms.
#[derive(Clone, Default)]
pub struct KernelView {
    /// One for each prefix.
    pub(crate) routes: Arc<[(IpNet, Target)]>,
    pub(crate) addresses: Vec<Gateway>,
    pub(crate) neighbors: BTreeMap<(u16, IpAddr), Neighbor>,
    /// The MACs that the TAPs have, and the macvlans on them that are in use.
    macs: Vec<(u16, Mac)>,
    /// The domains whose TAP someone has set down.
    pub(super) down: Vec<u16>,
    /// For each domain, how many routes by it the pipeline cannot follow, and one of them.
    pub(super) unfollowed: BTreeMap<u16, (usize, IpNet)>,
}

/// Each TAP's domain and whether it has a link, by its index.
pub(super) type Domains = BTreeMap<u32, (u16, bool)>;

impl KernelView {
    /// As in the kernel, a route whose links are all down yields to the next best. So does one that
    /// leaves by an interface that is not the switch's.
    pub(super) fn set_routes(&mut self, tables: &Tables, taps: &Domains) {
        let is_down = |index| tables.links.get(index).is_some_and(|link| !link.is_up);
        self.down = taps.iter().filter(|(index, _)| is_down(index)).map(|(_, tap)| tap.0).collect();
        let macvlans = tables.links.iter().filter_map(|(&index, link)| {
            let &(domain, has_link) = taps.get(&link.parent?)?;
            Some((index, (domain, has_link && link.is_up && link.has_carrier)))
        });
        let domains = &Domains::from_iter(taps.clone().into_iter().chain(macvlans));
        let in_use = domains.iter().filter(|(_, (_, has_link))| *has_link);
        self.macs =
            in_use.filter_map(|(index, it)| Some((it.0, tables.links.get(index)?.mac))).collect();

        let path = |&Hop { interface, gateway, weight, .. }: &Hop| {
            let &(domain, _) = domains.get(&interface).filter(|(_, has_link)| *has_link)?;
            Some(Path { domain, gateway, weight })
        };
        let target = |action: &Action| match action {
            Action::Local => Some(Target::Local),
            Action::Blackhole => Some(Target::Blackhole),
            Action::Unreachable => Some(Target::Unreachable),
            Action::Forward(hops) => {
                let paths: Vec<_> = hops.iter().filter_map(path).collect();
                (!paths.is_empty()).then(|| Target::Paths(paths.into()))
            }
        };
        let (mut routes, mut targets) = (Vec::<(IpNet, Target)>::new(), HashMap::new());
        self.unfollowed.clear();
        for (prefix, action, is_usual) in tables.routes() {
            let hops = if let Action::Forward(hops) = &action { &hops[..] } else { &[] };
            if !is_usual || hops.iter().any(|hop| hop.encapsulates) {
                if let Some(&(domain, _)) = hops.iter().find_map(|hop| domains.get(&hop.interface))
                {
                    self.unfollowed.entry(domain).or_insert((0, prefix)).0 += 1;
                }
            } else if routes.last().is_none_or(|last| last.0 != prefix)
                && !prefix.addr().is_loopback()
            {
                let target = targets.entry(action).or_insert_with_key(target);
                routes.extend(target.clone().map(|target| (prefix, target)));
            }
        }
        self.routes = routes.into();
        let own = |&(interface, address): &(u32, IpNet)| {
            let domain = domains.get(&interface).map(|(domain, _)| *domain);
            Some(Gateway { domain: domain.or((interface == LOOPBACK).then_some(0))?, address })
        };
        self.addresses = tables.addresses.iter().filter_map(own).collect();
    }

    pub(super) fn fib(&self, domains: &Domains, own: Mac) -> Fib {
        let routes = self.routes.iter().map(|(prefix, target)| (*prefix, target));
        Fib::new(routes, self.addresses.clone(), domains.values().map(|(domain, _)| *domain))
            .with_macs(self.macs.iter().copied().filter(|(_, mac)| *mac != own).collect())
    }
}
