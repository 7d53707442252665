//! The topology file: a line of counts, the switches' numbers, and a row for each link.

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};

use weir_pipeline::units::{Bytes, Duration, Rate};
use weir_quantity::{FromText, Ratio};

use super::config::rate;
use crate::notes::list;
use crate::rows::{Row, Rows, exactly};

pub(super) struct Link {
    pub(super) ends: [u64; 2],
    pub(super) speed: Rate,
    pub(super) delay: Duration,
    /// As [`loss_key`] gives it.
    loss: String,
}

pub(super) struct Network {
    pub(super) switches: BTreeSet<u64>,
    pub(super) links: Vec<Link>,
    /// The name of each node that has a link, and those links, by its number.
    nodes: BTreeMap<u64, (String, Vec<usize>)>,
}

/// The nodes, switches and links that the first line declares.
fn counts(head: &Row) -> Result<[u64; 3], String> {
    head.require(3..=6, "nodes switches links")?;
    let is_simai = head.fields.get(5).is_some_and(|gpu| gpu.parse::<f64>().is_err());
    Ok(match head.fields.len() {
        3 => [head.count(0)?, head.count(1)?, head.count(2)?],
        // nodes, GPUs in a server, the servers' own switches, other switches, links, kind of GPU
        _ if is_simai => [head.count(0)?, head.count(2)? + head.count(3)?, head.count(4)?],
        // nodes, switches, those that have hosts, links, and perhaps two speeds
        _ => [head.count(0)?, head.count(1)?, head.count(3)?],
    })
}

impl Network {
    pub(super) fn read(mut rows: Rows, notes: &mut Vec<String>) -> Result<Self, String> {
        let head = rows.next("its first line, `nodes switches links`")?;
        let [node_count, switch_count, link_count] = counts(&head)?;
        let number = |row: &Row, index| match row.count(index)? {
            node if node < node_count => Ok(node),
            node => Err(row.error(format_args!(
                "there is no node {node}: the first line declares {node_count}, counted from 0"
            ))),
        };
        let mut switches = BTreeSet::new();
        while (switches.len() as u64) < switch_count {
            let row = rows.next("the switches' numbers")?;
            for index in 0..row.fields.len() {
                if !switches.insert(number(&row, index)?) || switches.len() as u64 > switch_count {
                    return Err(row.error(format_args!(
                        "expected {switch_count} different switches, as the first line declares"
                    )));
                }
            }
        }

        let (mut nodes, mut links) = (BTreeMap::<_, (_, Vec<_>)>::new(), Vec::new());
        for row in rows.declared(link_count, "link", notes)? {
            row.require(4..=5, "a b rate delay error_rate")?;
            let ends = [number(&row, 0)?, number(&row, 1)?];
            for node in ends {
                let kind = if switches.contains(&node) { 's' } else { 'h' };
                nodes
                    .entry(node)
                    .or_insert_with(|| (format!("{kind}{node}"), Vec::new()))
                    .1
                    .push(links.len());
            }
            links.push(Link::read(ends, &row).map_err(|message| row.error(message))?);
        }
        if (nodes.len() as u64) < node_count {
            let count = node_count - nodes.len() as u64;
            notes.push(format!("{}: {count} nodes have no link, and are left out", head.name));
        }
        Ok(Self { switches, links, nodes })
    }

    /// The node whose number is in a row.
    pub(super) fn name(&self, row: &Row, index: usize) -> Result<&str, String> {
        let missing = || row.error(format_args!("node {} has no link", row.fields[index]));
        self.nodes.get(&row.count(index)?).map(|(name, _)| name.as_str()).ok_or_else(missing)
    }

    pub(super) fn yaml(&self) -> String {
        let names = |kind| {
            list(self.nodes.values().map(|(name, _)| name).filter(|name| name.starts_with(kind)))
        };
        let line = |Link { ends, speed, delay, loss }: &Link| {
            let (ends, speed) = (list(ends.map(|node| &self.nodes[&node].0)), exact_rate(*speed));
            format!(
                "    - {{ between: [{ends}], speed: {speed}, cable: {}{loss} }}\n",
                exactly(*delay)
            )
        };
        let links: String = self.links.iter().map(line).collect();
        format!(
            "topology:\n  switches: [{}]\n  hosts: [{}]\n  links:\n{links}",
            names('s'),
            names('h')
        )
    }

    fn hosts(&self) -> impl Iterator<Item = (u64, &[usize])> {
        let hosts = self.nodes.iter().filter(|(node, _)| !self.switches.contains(node));
        hosts.map(|(&node, (_, links))| (node, &links[..]))
    }

    /// That of the first host's first link, which the simulator takes for every host's.
    pub(super) fn nic_speed(&self) -> Rate {
        self.hosts().next().map_or(Rate::GIGABIT, |(_, links)| self.links[links[0]].speed)
    }

    /// Over all pairs of hosts: the longest round trip of a payload, and the most that a path's
    /// slowest link carries in its own.
    pub(super) fn longest_round_trip(&self, payload: u64) -> (Duration, Bytes) {
        let (mut longest, mut attachments) = ((Duration::ZERO, Bytes(0)), BTreeSet::new());
        for (host, own) in self.hosts() {
            let attachment = own
                .iter()
                .map(|&at| &self.links[at])
                .map(|link| (link.far_end(host), link.speed, link.delay));
            if !attachments.insert(Vec::from_iter(attachment)) {
                continue;
            }
            let mut reached = HashMap::from([(host, (Duration::ZERO, Rate(u64::MAX)))]);
            let mut open = VecDeque::from([host]);
            while let Some(node) = open.pop_front() {
                let (time, slowest) = reached[&node];
                for link in self.nodes[&node].1.iter().map(|&at| &self.links[at]) {
                    let (next, slowest) = (link.far_end(node), slowest.min(link.speed));
                    let time = time + link.delay + link.delay + link.speed.time_for(Bytes(payload));
                    if reached.contains_key(&next) {
                        continue;
                    }
                    reached.insert(next, (time, slowest));
                    if self.switches.contains(&next) {
                        open.push_back(next);
                    } else {
                        longest = (longest.0.max(time), longest.1.max(slowest.bytes_in(time)));
                    }
                }
            }
        }
        longest
    }
}

impl Link {
    fn read(ends: [u64; 2], row: &Row) -> Result<Self, String> {
        if ends[0] == ends[1] {
            return Err("a link joins two different nodes".into());
        }
        let (speed, delay) = (rate(row.fields[2])?, Duration::from_text(row.fields[3])?);
        let share = row.fields.get(4).map_or(Ok(Ratio(0.0)), |text| Ratio::from_text(text))?;
        Ok(Self { ends, speed, delay, loss: loss_key(share.0)? })
    }

    fn far_end(&self, node: u64) -> u64 {
        self.ends[usize::from(self.ends[0] == node)]
    }
}

/// A link's `loss` with a comma before it, or nothing.
pub(super) fn loss_key(share: f64) -> Result<String, String> {
    match share {
        0.0 => Ok(String::new()),
        // The simulator's error model takes any packet.
        ..=1.0 => Ok(format!(", loss: {{ rate: {share:?}, frames: all }}")),
        _ => Err(format!("an error rate is from 0 to 1, not {share}")),
    }
}

/// A rate in its usual units, unless that would round it.
pub(super) fn exact_rate(rate: Rate) -> String {
    if Rate::from_text(&rate.to_string()) == Ok(rate) {
        rate.to_string()
    } else {
        format!("{}bps", rate.0)
    }
}
