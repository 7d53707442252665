//! Chooses among equal next hops by something other than a flow's hash.

use rustc_hash::FxHashMap;

use super::NextHop;
use crate::units::{Duration, Time};

/// How a class's frames are spread over equal next hops.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Multipath {
    /// Each flow keeps to the one that its hash picks.
    #[default]
    Hash,
    /// Each flow keeps to the one that was least loaded when it began.
    LeastLoaded,
    /// Each burst of a flow takes the least loaded.
    Flowlet,
    /// Each frame takes one at random.
    Spray,
    /// Each frame takes the least loaded.
    SprayByLoad,
}

/// The most flows that are remembered. Further ones go by their hash.
const MOST_FLOWS: usize = 1 << 17;
/// Pauses can hold a flow's frames further on for very long, and its next must not overtake them.
const FLOW_GAP: Duration = Duration::from_millis(60_000);

struct Flowlet {
    domain: u16,
    /// When the flow may move: one gap after its last frame has left the switch.
    ends_at: Time,
}

pub(crate) struct Balancer {
    random: fastrand::Rng,
    /// By each flow's hash.
    flowlets: FxHashMap<u64, Flowlet>,
    next_sweep: Time,
}

impl Balancer {
    pub(crate) fn new(seed: u64) -> Self {
        let random = fastrand::Rng::with_seed(!seed);
        Self { random, flowlets: FxHashMap::default(), next_sweep: Time::ZERO }
    }

    /// Where the flow with this hash was last sent.
    pub(crate) fn domain_of(&self, hash: u64) -> Option<u16> {
        self.flowlets.get(&hash).map(|flowlet| flowlet.domain)
    }

    /// `living` has each usable hop, with how long a frame would wait for it. There is no choice
    /// for a flow that cannot be remembered.
    pub(crate) fn choose(
        &mut self,
        multipath: Multipath,
        living: impl Iterator<Item = (NextHop, Duration)> + Clone,
        (hash, gap): (u64, Duration),
        now: Time,
    ) -> Option<NextHop> {
        // Ties go at random, or every switch would favour its first link.
        let least_loaded = |random: &mut fastrand::Rng| {
            living.clone().min_by_key(|&(_, wait)| (wait, random.u32(..)))
        };
        let (hop, _) = match multipath {
            Multipath::Hash | Multipath::Spray => {
                living.clone().nth(self.random.usize(..living.clone().count().max(1)))?
            }
            Multipath::SprayByLoad => least_loaded(&mut self.random)?,
            Multipath::LeastLoaded | Multipath::Flowlet => {
                let gap = if multipath == Multipath::Flowlet { gap } else { FLOW_GAP };
                if self.flowlets.len() >= MOST_FLOWS && now >= self.next_sweep {
                    self.flowlets.retain(|_, flowlet| now < flowlet.ends_at);
                    self.next_sweep = now + gap;
                }
                let known = self.flowlets.get(&hash);
                if known.is_none() && self.flowlets.len() >= MOST_FLOWS {
                    return None;
                }
                let domain =
                    known.filter(|flowlet| now < flowlet.ends_at).map(|flowlet| flowlet.domain);
                let kept = living.clone().find(|(hop, _)| Some(hop.domain) == domain);
                let (hop, wait) = kept.or_else(|| least_loaded(&mut self.random))?;
                self.flowlets
                    .insert(hash, Flowlet { domain: hop.domain, ends_at: now + wait + gap });
                (hop, wait)
            }
        };
        Some(hop)
    }
}
