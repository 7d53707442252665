//! The topologies that are made from a few numbers.

use super::topology::{MAX_HOSTS, MAX_SWITCHES};
use crate::file::{LinkFile, TopologyFile};

#[derive(Default)]
pub(super) struct Shape {
    pub(super) switches: Vec<String>,
    pub(super) hosts: Vec<String>,
    pub(super) links: Vec<(String, String, LinkFile)>,
}

impl Shape {
    pub(super) fn new(file: &TopologyFile) -> Result<Self, String> {
        let mut shape = Self::default();
        match (&file.star, &file.leaf_spine, &file.fat_tree, &file.rail) {
            (None, None, None, None) => {}
            (Some(star), None, None, None) => shape.add_tier("s", 1, star.hosts.into())?,
            (None, Some(it), None, None) => {
                shape.add_tier("leaf", it.leaves.into(), it.hosts_per_leaf.into())?;
                shape.add_spines("leaf", it.spines.into(), &it.uplink)?;
            }
            (None, None, Some(it), None) => shape.fat_tree(it.k.into())?,
            (None, None, None, Some(it)) => {
                shape.add_switches("rail", it.rails.into(), it.servers.into())?;
                grid(it.servers.into(), it.rails.into())
                    .for_each(|(_, rail)| shape.add_host(("rail", rail)));
                shape.add_spines("rail", it.spines.into(), &it.uplink)?;
            }
            _ => return Err("write only one of `star`, `leaf_spine`, `fat_tree` and `rail`".into()),
        }
        Ok(shape)
    }

    /// `k` pods, each of `k/2` edge and `k/2` aggregation switches, under `(k/2)^2` cores.
    fn fat_tree(&mut self, k: usize) -> Result<(), String> {
        let half = k / 2;
        if k == 0 || k % 2 == 1 {
            return Err(format!("a fat tree's `k` is even, not {k}"));
        }
        self.add_tier("edge", k * half, half)?;
        self.add_tier("agg", k * half, 0)?;
        self.add_tier("core", half * half, 0)?;
        for (switch, uplink) in grid(k * half, half) {
            let (pod_start, place) = (switch - switch % half, switch % half);
            self.join(("edge", switch), ("agg", pod_start + uplink), LinkFile::default());
            self.join(("agg", switch), ("core", place * half + uplink), LinkFile::default());
        }
        Ok(())
    }

    /// Links each of them to every switch so far.
    fn add_spines(&mut self, leaf: &str, spines: usize, uplink: &LinkFile) -> Result<(), String> {
        let leaves = self.switches.len();
        self.add_tier("spine", spines, 0)?;
        for (index, spine) in grid(leaves, spines) {
            self.join((leaf, index), ("spine", spine), uplink.clone());
        }
        Ok(())
    }

    fn add_tier(&mut self, prefix: &str, switches: usize, hosts_each: usize) -> Result<(), String> {
        self.add_switches(prefix, switches, hosts_each)?;
        grid(switches, hosts_each).for_each(|(switch, _)| self.add_host((prefix, switch)));
        Ok(())
    }

    fn add_switches(
        &mut self,
        prefix: &str,
        switches: usize,
        hosts_each: usize,
    ) -> Result<(), String> {
        if self.switches.len() + switches > MAX_SWITCHES || switches * hosts_each > MAX_HOSTS {
            return Err(format!("a lab has at most {MAX_SWITCHES} switches and {MAX_HOSTS} hosts"));
        }
        self.switches.extend((1..=switches).map(|number| format!("{prefix}{number}")));
        Ok(())
    }

    fn add_host(&mut self, switch: (&str, usize)) {
        self.join(("h", self.hosts.len()), switch, LinkFile::default());
        self.hosts.push(format!("h{}", self.hosts.len() + 1));
    }

    /// Names count from 1.
    fn join(&mut self, a: (&str, usize), b: (&str, usize), settings: LinkFile) {
        self.links.push((format!("{}{}", a.0, a.1 + 1), format!("{}{}", b.0, b.1 + 1), settings));
    }
}

fn grid(rows: usize, columns: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)))
}
