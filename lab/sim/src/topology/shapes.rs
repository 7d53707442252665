//! The topologies that are made from a few numbers.

use super::{Topology, check_size};
use crate::error::{Error, ensure};

/// The names of a regular network's nodes and links. More can be added before it is a [`Topology`].
///
/// ```
/// let topology = weir_sim::Shape::leaf_spine(2, 2, 4)?.topology()?;
/// assert_eq!((topology.switches().count(), topology.hosts().count()), (4, 8));
/// # Ok::<(), weir_sim::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Shape {
    pub switches: Vec<String>,
    /// From `h1` on.
    pub hosts: Vec<String>,
    pub links: Vec<ShapeLink>,
}

/// A link between two nodes, by their names.
#[derive(Clone, Debug)]
pub struct ShapeLink {
    pub ends: [String; 2],
    pub kind: LinkKind,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum LinkKind {
    Plain,
    /// It leads to a spine.
    Uplink,
    /// It leads from a host to its server's own switch.
    ScaleUp,
}

impl Shape {
    /// One switch, `s1`.
    pub fn star(hosts: u16) -> Result<Self, Error> {
        let mut shape = Self::default();
        shape.add_tier("s", 1, hosts.into()).map(|()| shape)
    }

    /// Every leaf, from `leaf1` on, is linked to every spine, from `spine1` on.
    pub fn leaf_spine(leaves: u16, spines: u16, hosts_per_leaf: u16) -> Result<Self, Error> {
        let mut shape = Self::default();
        shape.add_tier("leaf", leaves.into(), hosts_per_leaf.into())?;
        shape.add_spines("leaf", spines.into()).map(|()| shape)
    }

    /// Each server has a host on every rail's switch, from `rail1` on. Its hosts are numbered in a row.
    pub fn rail(servers: u16, rails: u16, spines: u16) -> Result<Self, Error> {
        let mut shape = Self::default();
        shape.add_switches("rail", rails.into(), servers.into())?;
        for (_, rail) in grid(servers.into(), rails.into()) {
            shape.add_host(("rail", rail));
        }
        shape.add_spines("rail", spines.into()).map(|()| shape)
    }

    /// Links each `size` hosts in a row to a switch of their own too, from `server1` on.
    pub fn with_servers(mut self, size: u16) -> Result<Self, Error> {
        let size = usize::from(size.max(1));
        self.add_switches("server", self.hosts.len().div_ceil(size), 0)?;
        for host in 0..self.hosts.len() {
            self.join(("h", host), ("server", host / size), LinkKind::ScaleUp);
        }
        Ok(self)
    }

    /// The three tiers of Al-Fares et al., SIGCOMM 2008, called `edge`, `agg` and `core`.
    pub fn fat_tree(k: u16) -> Result<Self, Error> {
        let mut shape = Self::default();
        shape.add_pods(k.into()).map(|()| shape)
    }

    /// Checks the names and links, and numbers them.
    pub fn topology(&self) -> Result<Topology, Error> {
        let mut topology = Topology::new(
            self.switches.iter().map(String::as_str),
            self.hosts.iter().map(String::as_str),
        )?;
        for ShapeLink { ends: [a, b], .. } in &self.links {
            topology.add_link(topology.node(a)?, topology.node(b)?)?;
        }
        Ok(topology)
    }

    /// `k` pods, each of `k/2` edge and `k/2` aggregation switches, under `(k/2)^2` cores.
    fn add_pods(&mut self, k: usize) -> Result<(), Error> {
        let half = k / 2;
        ensure(k > 0 && k.is_multiple_of(2), || {
            format!("a fat tree's `k` is even and above zero, not {k}")
        })?;
        self.add_tier("edge", k * half, half)?;
        self.add_tier("agg", k * half, 0)?;
        self.add_tier("core", half * half, 0)?;
        for (switch, uplink) in grid(k * half, half) {
            let (pod_start, place) = (switch - switch % half, switch % half);
            self.join(("edge", switch), ("agg", pod_start + uplink), LinkKind::Plain);
            self.join(("agg", switch), ("core", place * half + uplink), LinkKind::Plain);
        }
        Ok(())
    }

    /// Links each of them to every switch so far.
    fn add_spines(&mut self, leaf: &str, spines: usize) -> Result<(), Error> {
        let leaves = self.switches.len();
        self.add_tier("spine", spines, 0)?;
        for (index, spine) in grid(leaves, spines) {
            self.join((leaf, index), ("spine", spine), LinkKind::Uplink);
        }
        Ok(())
    }

    fn add_tier(&mut self, prefix: &str, switches: usize, hosts_each: usize) -> Result<(), Error> {
        self.add_switches(prefix, switches, hosts_each)?;
        for (switch, _) in grid(switches, hosts_each) {
            self.add_host((prefix, switch));
        }
        Ok(())
    }

    fn add_switches(
        &mut self,
        prefix: &str,
        switches: usize,
        hosts_each: usize,
    ) -> Result<(), Error> {
        check_size(self.switches.len() + switches, switches * hosts_each)?;
        self.switches.extend((1..=switches).map(|number| format!("{prefix}{number}")));
        Ok(())
    }

    fn add_host(&mut self, switch: (&str, usize)) {
        self.join(("h", self.hosts.len()), switch, LinkKind::Plain);
        self.hosts.push(format!("h{}", self.hosts.len() + 1));
    }

    /// Names count from 1.
    fn join(&mut self, a: (&str, usize), b: (&str, usize), kind: LinkKind) {
        let ends = [a, b].map(|(prefix, index)| format!("{prefix}{}", index + 1));
        self.links.push(ShapeLink { ends, kind });
    }
}

fn grid(rows: usize, columns: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)))
}
