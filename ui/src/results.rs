//! The results as a page or a report heads them.

use weir_pipeline::counters::sample::Counts;
use weir_runner::results::Results;

use crate::view::Figures;

impl From<&Results> for Figures {
    fn from(results: &Results) -> Self {
        let totals = &results.totals;
        Figures {
            duration_ns: results.duration_ns,
            measure_from_ns: results.measure_from_ns,
            goodput_bps: totals.goodput_bps,
            queue_peak_bytes: totals.queue_peak_bytes,
            delay_p99_ns: totals.delay_p99_ns,
            counts: Counts {
                drops: totals.drops,
                retransmitted_frames: totals.retransmitted_frames,
                headlines: totals.headlines,
            },
            loads: Figures::busiest(results.links.iter().map(|link| link.utilisation)),
        }
    }
}
