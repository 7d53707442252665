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
        match (&file.star, &file.leaf_spine, &file.fat_tree) {
            (None, None, None) => {}
            (Some(star), None, None) => shape.add_tier("s", 1, star.hosts.into())?,
            (None, Some(it), None) => {
                shape.add_tier("leaf", it.leaves.into(), it.hosts_per_leaf.into())?;
                shape.add_tier("spine", it.spines.into(), 0)?;
                for (leaf, spine) in grid(it.leaves.into(), it.spines.into()) {
                    shape.join(("leaf", leaf), ("spine", spine), it.uplink.clone());
                }
            }
            (None, None, Some(it)) => shape.fat_tree(it.k.into())?,
            _ => return Err("write only one of `star`, `leaf_spine` and `fat_tree`".into()),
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

    fn add_tier(&mut self, prefix: &str, switches: usize, hosts_each: usize) -> Result<(), String> {
        if self.switches.len() + switches > MAX_SWITCHES || switches * hosts_each > MAX_HOSTS {
            return Err(format!("a lab has at most {MAX_SWITCHES} switches and {MAX_HOSTS} hosts"));
        }
        self.switches.extend((1..=switches).map(|number| format!("{prefix}{number}")));
        for (switch, _) in grid(switches, hosts_each) {
            self.join(("h", self.hosts.len()), (prefix, switch), LinkFile::default());
            self.hosts.push(format!("h{}", self.hosts.len() + 1));
        }
        Ok(())
    }

    /// Names count from 1.
    fn join(&mut self, a: (&str, usize), b: (&str, usize), settings: LinkFile) {
        self.links.push((format!("{}{}", a.0, a.1 + 1), format!("{}{}", b.0, b.1 + 1), settings));
    }
}

fn grid(rows: usize, columns: usize) -> impl Iterator<Item = (usize, usize)> {
    (0..rows).flat_map(move |row| (0..columns).map(move |column| (row, column)))
}
