//! A job: ranks that compute, exchange their buffers in a collective, and do so again.

use std::collections::BTreeMap;
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use weir_pipeline::units::Duration;

#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Collective {
    #[default]
    AllReduce,
    AllGather,
    ReduceScatter,
    AllToAll,
}

/// Ranks that compute and then run a collective, for some iterations.
#[derive(Debug, PartialEq)]
pub struct Job {
    /// The name of the traffic entry in a lab's file that it came from.
    pub name: Arc<str>,
    pub collective: Collective,
    /// The hosts of each group, in the order of their ring. All are of one size.
    pub groups: Vec<Vec<usize>>,
    /// Each rank's whole buffer, as nccl-tests count it.
    pub size: u64,
    pub iterations: u64,
    /// How long each rank computes before each collective.
    pub compute: Duration,
    /// The hosts that take longer, and by how much.
    pub stragglers: BTreeMap<usize, Duration>,
    /// The QPs from a rank to each of its peers.
    pub queue_pairs: u64,
}

impl Job {
    /// Deals `hosts` into `stride` groups, or says why they do not go.
    pub fn deal(hosts: &[usize], stride: usize) -> Result<Vec<Vec<usize>>, String> {
        if hosts.len() < 2 {
            return Err("a collective needs two hosts or more".into());
        }
        if stride == 0 || !hosts.len().is_multiple_of(stride) || hosts.len() < 2 * stride {
            return Err(format!(
                "{} hosts do not make {stride} equal groups of two or more",
                hosts.len()
            ));
        }
        Ok((0..stride)
            .map(|first| hosts[first..].iter().step_by(stride).copied().collect())
            .collect())
    }

    /// The hosts in each group.
    pub fn ranks(&self) -> u64 {
        self.groups[0].len() as u64
    }

    /// In each step a rank sends each peer one part of its buffer, once it has the last step's.
    pub(crate) fn steps(&self) -> u64 {
        match self.collective {
            Collective::AllReduce => 2 * (self.ranks() - 1),
            Collective::AllGather | Collective::ReduceScatter => self.ranks() - 1,
            Collective::AllToAll => 1,
        }
    }

    /// How many ranks each sends to, and so receives from.
    pub(crate) fn peers(&self) -> u64 {
        if self.collective == Collective::AllToAll { self.ranks() - 1 } else { 1 }
    }

    /// What one QP carries in one step.
    pub fn message(&self) -> u64 {
        self.size.div_ceil(self.ranks() * self.queue_pairs)
    }

    /// All that one rank sends to one peer.
    pub fn flow_size(&self) -> u64 {
        [self.queue_pairs, self.steps(), self.iterations]
            .into_iter()
            .fold(self.message(), u64::saturating_mul)
    }

    /// Each sender and receiver.
    pub fn pairs(&self) -> impl Iterator<Item = (usize, usize)> {
        self.groups.iter().flat_map(move |group| {
            let peers = move |rank: usize| {
                (1..=self.peers() as usize)
                    .map(move |ahead| (group[rank], group[(rank + ahead) % group.len()]))
            };
            (0..group.len()).flat_map(peers)
        })
    }

    /// What a rank's link carries for each byte of its buffer: nccl-tests' factor for bus bandwidth.
    pub fn bus_factor(&self) -> f64 {
        (self.steps() * self.peers()) as f64 / self.ranks() as f64
    }

    pub(crate) fn compute_on(&self, host: usize) -> Duration {
        self.compute + self.stragglers.get(&host).copied().unwrap_or_default()
    }

    /// That of its slowest rank.
    pub(crate) fn computing(&self) -> Duration {
        let longest = self.compute + self.stragglers.values().copied().max().unwrap_or_default();
        Duration(longest.0.saturating_mul(self.iterations))
    }
}
