//! Chooses among equal next hops by something other than a flow's hash.

use super::NextHop;
use crate::units::{Duration, Time};

/// How a class's frames are spread over equal next hops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Multipath {
    /// Each flow keeps to the one that its hash picks.
    #[default]
    Hash,
    /// Each burst of a flow takes the least loaded.
    Flowlet,
    /// Each frame takes one at random.
    Spray,
    /// Each frame takes the least loaded.
    SprayByLoad,
}

/// Flows whose hashes agree in this many places share a flowlet.
const FLOWLETS: usize = 4096;

#[derive(Clone, Copy, Default)]
struct Flowlet {
    domain: u16,
    /// The gap after its last frame will have left the switch.
    ends_at: Time,
}

pub(crate) struct Balancer {
    random: fastrand::Rng,
    /// Empty until one is needed.
    flowlets: Vec<Flowlet>,
}

impl Balancer {
    pub(crate) fn new(seed: u64) -> Self {
        Self { random: fastrand::Rng::with_seed(!seed), flowlets: Vec::new() }
    }

    /// `living` has each usable hop, with how long a frame would wait for it.
    pub(crate) fn choose(
        &mut self,
        multipath: Multipath,
        living: impl Iterator<Item = (NextHop, Duration)> + Clone,
        (hash, gap): (u64, Duration),
        now: Time,
    ) -> Option<NextHop> {
        // Ties go at random, or every switch would favour its first link.
        let least_loaded =
            |random: &mut fastrand::Rng| living.clone().min_by_key(|it| (it.1, random.u32(..)));
        let (hop, _) = match multipath {
            Multipath::Hash | Multipath::Spray => {
                living.clone().nth(self.random.usize(..living.clone().count().max(1)))?
            }
            Multipath::SprayByLoad => least_loaded(&mut self.random)?,
            Multipath::Flowlet => {
                self.flowlets.resize(FLOWLETS, Flowlet::default());
                let flowlet = &mut self.flowlets[hash as usize % FLOWLETS];
                let kept = living
                    .clone()
                    .find(|it| it.0.domain == flowlet.domain && now < flowlet.ends_at);
                let (hop, wait) = kept.or_else(|| least_loaded(&mut self.random))?;
                *flowlet = Flowlet { domain: hop.domain, ends_at: now + wait + gap };
                (hop, wait)
            }
        };
        Some(hop)
    }
}
