//! A host's part in a job: it sends each step once the one before has reached it.

use std::sync::Arc;

use weir_pipeline::units::{Duration, PortId, Time};

use super::{End, Host};
use crate::job::Job;
use crate::topology::NodePort;

pub(super) struct Rank {
    job: Arc<Job>,
    /// How long it computes before each collective.
    compute: Duration,
    /// Each with its NIC.
    sources: Vec<(usize, u32)>,
    sinks: Vec<(usize, u32)>,
    /// The steps that may be sent, counted over all iterations.
    released: u64,
    /// When its present computing ends.
    computed_at: Time,
}

impl Rank {
    fn queue_pairs(&self) -> usize {
        (self.job.peers() * self.job.queue_pairs) as usize
    }
}

impl Host {
    /// Puts a new end under its job's rules. All the ends of a rank start together.
    pub(crate) fn join(
        &mut self,
        job: &Arc<Job>,
        NodePort { node, port }: NodePort,
        end: End,
        now: Time,
    ) {
        let lacks_ends = |rank: &Rank| {
            rank.job == *job && rank.sources.len() + rank.sinks.len() < 2 * rank.queue_pairs()
        };
        let index = self.ranks.iter().rposition(lacks_ends).unwrap_or_else(|| {
            let compute = job.compute_on(node);
            self.ranks.push(Rank {
                job: Arc::clone(job),
                compute,
                sources: Vec::new(),
                sinks: Vec::new(),
                released: 0,
                computed_at: now + compute,
            });
            self.ranks.len() - 1
        });
        let nic = &mut self.nics[port.index()];
        match end {
            End::Source(source) => {
                self.ranks[index].sources.push((port.index(), source));
                nic.sources[source as usize].allow(self.ranks[index].released);
                nic.attend(end, now);
            }
            End::Sink(sink) => {
                self.ranks[index].sinks.push((port.index(), sink));
                nic.sinks[sink as usize].rank = Some(index as u32);
            }
        }
    }

    /// Called when one of the rank's sinks has a whole new message, and when it has computed.
    pub(super) fn advance_rank(&mut self, index: usize, now: Time) {
        loop {
            let rank = &mut self.ranks[index];
            let (steps, released) = (rank.job.steps(), rank.released);
            let has_come = |&(nic, sink): &(usize, u32)| {
                self.nics[nic].sinks[sink as usize].messages() >= released
            };
            if rank.computed_at == Time::NEVER {
                if released == steps * rank.job.iterations || !rank.sinks.iter().all(has_come) {
                    return;
                }
                rank.computed_at =
                    if released.is_multiple_of(steps) { now + rank.compute } else { now };
            }
            if rank.computed_at > now {
                return;
            }
            (rank.released, rank.computed_at) = (released + 1, Time::NEVER);
            for &(nic, source) in &rank.sources {
                self.nics[nic].sources[source as usize].allow(released + 1);
                self.nics[nic].attend(End::Source(source), now);
            }
        }
    }

    /// For how long the rank that this sink belongs to has computed so far.
    pub(crate) fn computed(&self, port: PortId, sink: u32, now: Time) -> Duration {
        let Some(index) = self.nics[port.index()].sinks[sink as usize].rank else {
            return Duration::ZERO;
        };
        let Rank { job, compute, released, computed_at, .. } = &self.ranks[index as usize];
        let done = compute.0.saturating_mul(released.div_ceil(job.steps()));
        match *computed_at {
            Time::NEVER => Duration(done),
            at => Duration(done) + Duration(compute.0.saturating_sub(at.since(now).0)),
        }
    }

    #[inline]
    pub(super) fn computed_at(&self) -> Time {
        self.ranks.iter().map(|rank| rank.computed_at).min().unwrap_or(Time::NEVER)
    }

    #[inline]
    pub(super) fn finish_computing(&mut self, now: Time) {
        while let Some(index) = self.ranks.iter().position(|rank| rank.computed_at <= now) {
            self.advance_rank(index, now);
        }
    }
}
