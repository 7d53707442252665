//! A histogram of queueing delays, with the buckets of an HDR histogram of two digits.
//!
//! A large lab has one for each of 80,000 queues, and touches one with each frame. So a count takes
//! two bytes, and the rest of it is kept only by a queue that needs that.

use super::DelayCounters;

/// Each doubling of the delay has 2 to this power of buckets.
const PRECISION: u32 = 7;
/// Longer delays are recorded as this.
const LONGEST_NANOS: u64 = 1000 * 1_000_000_000;

#[derive(Default)]
pub(crate) struct Delays {
    low: Vec<u16>,
    /// Each count's multiples of 65,536.
    high: Vec<u64>,
}

#[inline]
fn bucket_of(nanos: u64) -> usize {
    let shift = (nanos | 1 << PRECISION).ilog2() - PRECISION;
    ((u64::from(shift) << PRECISION) + (nanos >> shift)) as usize
}

fn longest_in(bucket: usize) -> u64 {
    let shift = (bucket as u64 >> PRECISION).saturating_sub(1);
    ((bucket as u64 - (shift << PRECISION) + 1) << shift) - 1
}

impl Delays {
    pub(crate) fn preallocate(&mut self) {
        self.low.resize(bucket_of(LONGEST_NANOS) + 1, 0);
        self.high.resize(self.low.len(), 0);
    }

    #[inline]
    pub(crate) fn record(&mut self, nanos: u64, frames: u64) {
        let bucket = bucket_of(nanos.min(LONGEST_NANOS));
        match self.low.get_mut(bucket) {
            Some(low) if frames <= u64::from(!*low) => *low += frames as u16,
            _ => self.grow(bucket, frames),
        }
    }

    #[cold]
    fn grow(&mut self, bucket: usize, frames: u64) {
        let length = self.low.len().max((bucket + 1).next_multiple_of(1 << PRECISION));
        if bucket >= self.low.len() {
            self.low.reserve_exact(length - self.low.len());
            self.low.resize(length, 0);
        }
        let count = u64::from(self.low[bucket]) + frames;
        self.low[bucket] = count as u16;
        if count >> 16 > 0 {
            self.high.resize(self.low.len(), 0);
            self.high[bucket] += count >> 16;
        }
    }

    pub(crate) fn clear(&mut self) {
        self.low.fill(0);
        self.high.fill(0);
    }

    /// Each percentile is by nearest rank, and is the longest delay of its bucket.
    pub(crate) fn counters(&self) -> DelayCounters {
        let high = self.high.iter().copied().chain(std::iter::repeat(0));
        let counts = self.low.iter().zip(high).map(|(&low, high)| high << 16 | u64::from(low));
        let total: u64 = counts.clone().sum();
        let at = |share: f64| {
            let (rank, mut seen) =
                (((share * total as f64).ceil() as u64).clamp(1, total.max(1)), 0);
            let bucket = counts.clone().position(|count| {
                seen += count;
                seen >= rank
            });
            bucket.map_or(0, longest_in)
        };
        DelayCounters { delay_p50_ns: at(0.5), delay_p99_ns: at(0.99), delay_max_ns: at(1.0) }
    }
}

#[cfg(test)]
mod tests {
    use hdrhistogram::Histogram;

    use super::*;

    #[test]
    fn percentiles_are_those_of_an_hdr_histogram() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..300 {
            let (mut own, mut other) = (Delays::default(), Histogram::<u64>::new(2).unwrap());
            let [longest, most] = [44, 20].map(|bits| 1_u64 << random.u32(..bits));
            for _ in 0..random.u32(1..300) {
                let (nanos, frames) = (random.u64(..longest), random.u64(1..=most));
                own.record(nanos, frames);
                other.record_n(nanos.min(LONGEST_NANOS), frames).unwrap();
            }
            let DelayCounters { delay_p50_ns, delay_p99_ns, delay_max_ns } = own.counters();
            assert_eq!(
                [delay_p50_ns, delay_p99_ns, delay_max_ns],
                [other.value_at_quantile(0.5), other.value_at_quantile(0.99), other.max()]
            );
        }
    }
}
