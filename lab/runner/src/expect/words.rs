//! A query in plain words, for a heading.

/// The fields whose own names do not read well.
const FIELDS: &[(&str, &str)] = &[
    ("delay_p50_ns", "median queueing delay"),
    ("delay_p99_ns", "99th percentile of queueing delay"),
    ("delay_max_ns", "longest queueing delay"),
    ("queue_peak_bytes", "deepest queue"),
    ("depth_peak_bytes", "greatest depth"),
    ("buffer_peak_bytes", "fullest shared buffer"),
    ("drops", "frames dropped"),
    ("missing_frames", "frames missing at the hosts"),
    ("retransmitted_frames", "frames sent again"),
    ("xoff_sent", "pauses sent"),
    ("xoff_received", "pauses received"),
    ("ecn_marks", "ECN marks"),
    ("cnps", "CNPs"),
    ("naks", "NAKs"),
    ("paused_ns", "time paused"),
    ("starved_ns", "time without credit"),
    ("completion_ns", "completion time"),
    ("waiting_share", "share of the time spent waiting"),
    ("p50_ns", "median latency"),
    ("p99_ns", "99th percentile of latency"),
    ("slowdown_p50", "median slowdown"),
    ("slowdown_p95", "95th percentile of slowdown"),
    ("slowdown_p99", "99th percentile of slowdown"),
];

const FUNCTIONS: [(&str, &str); 5] = [
    ("max", "greatest "),
    ("min", "least "),
    ("mean", "mean "),
    ("sum", "total "),
    ("count", "count of "),
];

/// As in "Greatest completion time (flows incast)", for `max(flows.incast.completion_ns)`.
pub(super) fn in_words(query: &str) -> String {
    let applied = FUNCTIONS.iter().find_map(|(name, word)| {
        Some((*word, query.strip_prefix(name)?.trim_start().strip_prefix('(')?.strip_suffix(')')?))
    });
    let (function, path) = applied.unwrap_or(("", query));
    let (place, field) = path.trim().rsplit_once('.').unwrap_or(("", path));
    let bare = ["_bps", "_bytes", "_ns"].iter().find_map(|unit| field.strip_suffix(unit));
    let what = match FIELDS.iter().find(|(name, _)| *name == field) {
        _ if path == "totals.utilisation" => "utilisation of the busiest link".into(),
        Some((_, words)) => words.to_string(),
        None => bare.unwrap_or(field).replace('_', " "),
    };
    let place = place
        .replace(['.', '[', ']', '='], " ")
        .replace('|', " or ")
        .replace("drops_by_reason", "drops");
    let is_told = |word: &&str| !matches!(*word, "totals" | "ports" | "classes");
    let place = Vec::from_iter(place.split_whitespace().filter(is_told)).join(" ");
    let mut words = format!("{function}{what}");
    if let Some(first) = words.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    if place.is_empty() { words } else { format!("{words} ({place})") }
}

#[cfg(test)]
mod tests {
    #[test]
    fn queries_read_as_headings() {
        for (query, words) in [
            ("totals.delay_p99_ns", "99th percentile of queueing delay"),
            ("max(flows.a.completion_ns)", "Greatest completion time (flows a)"),
            ("links[from=s1, to=h1|h2].utilisation", "Utilisation (links from s1, to h1 or h2)"),
            ("jobs.train.bus_bandwidth_bps", "Bus bandwidth (jobs train)"),
        ] {
            assert_eq!(super::in_words(query), words);
        }
    }
}
