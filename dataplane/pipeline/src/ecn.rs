//! The RED curve (Floyd and Jacobson, 1993), for ECN marks (RFC 3168) and WRED drops.

use crate::settings::Ecn;

impl Ecn {
    /// Draws whether a frame that meets a queue of `depth` bytes is to signal congestion.
    #[inline]
    pub(crate) fn chooses(&self, depth: u64, random: &mut fastrand::Rng) -> bool {
        if depth <= self.min.0 {
            return false;
        }
        depth > self.max.0 || {
            // Signed, which converts to floating point in one instruction.
            let (risen, span) = ((depth - self.min.0) as i64, (self.max.0 - self.min.0) as i64);
            random.f64() * (span as f64) < risen as f64 * self.probability
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::settings::MarkAt;
    use crate::units::Bytes;

    #[test]
    fn the_share_chosen_follows_the_curve_and_jumps_at_max() {
        let ecn = Ecn { min: Bytes(1000), max: Bytes(5000), probability: 0.2, at: MarkAt::Dequeue };
        let mut random = fastrand::Rng::with_seed(1);
        for (depth, expected) in [(1000, 0.0), (2000, 0.05), (5000, 0.2), (5001, 1.0_f64)] {
            let draws = 100_000.0;
            let chosen = (0..draws as u32).filter(|_| ecn.chooses(depth, &mut random)).count();
            let four_sigma = 4.0 * (draws * expected * (1.0 - expected)).sqrt();
            assert!((chosen as f64 - draws * expected).abs() <= four_sigma, "{depth}: {chosen}");
        }
    }
}
