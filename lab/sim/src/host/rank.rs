//! A host's part in a job: it sends each step once the one before has reached it.

use std::sync::Arc;

use weir_pipeline::units::{Duration, Time};

use super::{End, Host};
use crate::job::Job;

pub(super) struct Rank {
    job: Arc<Job>,
    sources: Vec<u32>,
    sinks: Vec<u32>,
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
    pub(crate) fn join(&mut self, job: &Arc<Job>, end: End, now: Time) {
        let lacks_ends = |rank: &Rank| {
            rank.job == *job && rank.sources.len() + rank.sinks.len() < 2 * rank.queue_pairs()
        };
        let index = self.ranks.iter().rposition(lacks_ends).unwrap_or_else(|| {
            let (job, computed_at) = (Arc::clone(job), now + job.compute);
            self.ranks.push(Rank {
                job,
                sources: Vec::new(),
                sinks: Vec::new(),
                released: 0,
                computed_at,
            });
            self.ranks.len() - 1
        });
        match end {
            End::Source(source) => {
                self.ranks[index].sources.push(source);
                self.sources[source as usize].allow(self.ranks[index].released);
                self.attend(end, now);
            }
            End::Sink(sink) => {
                self.ranks[index].sinks.push(sink);
                self.sinks[sink as usize].rank = Some(index as u32);
            }
        }
    }

    /// Called when one of the rank's sinks has a whole new message, and when it has computed.
    pub(super) fn advance_rank(&mut self, index: usize, now: Time) {
        loop {
            let rank = &mut self.ranks[index];
            let (steps, released) = (rank.job.steps(), rank.released);
            let has_come = |&sink: &u32| self.sinks[sink as usize].messages() >= released;
            if rank.computed_at == Time::NEVER {
                if released == steps * rank.job.iterations || !rank.sinks.iter().all(has_come) {
                    return;
                }
                rank.computed_at =
                    if released.is_multiple_of(steps) { now + rank.job.compute } else { now };
            }
            if rank.computed_at > now {
                return;
            }
            (rank.released, rank.computed_at) = (released + 1, Time::NEVER);
            for source in rank.sources.clone() {
                self.sources[source as usize].allow(released + 1);
                self.attend(End::Source(source), now);
            }
        }
    }

    /// For how long the rank that this sink belongs to has computed so far.
    pub(crate) fn computed(&self, sink: u32, now: Time) -> Duration {
        let Some(index) = self.sinks[sink as usize].rank else { return Duration::ZERO };
        let Rank { job, released, computed_at, .. } = &self.ranks[index as usize];
        let done = job.compute.0.saturating_mul(released.div_ceil(job.steps()));
        match *computed_at {
            Time::NEVER => Duration(done),
            at => Duration(done) + Duration(job.compute.0.saturating_sub(at.since(now).0)),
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
