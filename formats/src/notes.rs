//! What the reader should know, said once however many ports it concerns.

use std::ops::RangeInclusive;

use indexmap::{IndexMap, IndexSet};
use weir_config::yaml::printable;

/// A longer list ends in a count.
const MOST_NAMED: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum NoteKind {
    Conflict,
    Assumed,
    Changed,
    LeftOut,
}

/// Each message, with the ports or keys that it is about.
#[derive(Default)]
pub(crate) struct Notes(IndexMap<(NoteKind, String), IndexSet<String>>);

impl Notes {
    pub(crate) fn add(&mut self, kind: NoteKind, message: impl Into<String>) {
        self.0.entry((kind, message.into())).or_default();
    }

    pub(crate) fn about(&mut self, subject: &str, kind: NoteKind, message: impl Into<String>) {
        self.0.entry((kind, message.into())).or_default().insert(subject.into());
    }

    /// The whole number in `range` that is nearest to `wanted`, with a note unless it is the same.
    pub(crate) fn fit(
        &mut self,
        subject: &str,
        key: &str,
        (wanted, unit): (f64, &str),
        range: RangeInclusive<u64>,
    ) -> u64 {
        let fitted = (wanted.round() as u64).clamp(*range.start(), *range.end());
        if (fitted as f64 - wanted).abs() > 1e-6 {
            let wanted = (wanted * 1000.0).round() / 1000.0;
            let message = format!("`{key}` from {wanted}{unit} to {fitted}{unit}");
            self.about(subject, NoteKind::Changed, message);
        }
        fitted
    }

    /// The exponent in `range` of the power of two that is nearest to `alpha`, with a note likewise.
    pub(crate) fn fit_alpha(
        &mut self,
        subject: &str,
        key: &str,
        alpha: f64,
        range: RangeInclusive<i32>,
    ) -> i32 {
        let exponent = (alpha.log2().round() as i32).clamp(*range.start(), *range.end());
        let fitted = 2_f64.powi(exponent);
        if fitted != alpha {
            let alpha = (alpha * 1e4).round() / 1e4;
            self.about(
                subject,
                NoteKind::Changed,
                format!("`{key}` from alpha {alpha} to {fitted}"),
            );
        }
        exponent
    }

    pub(crate) fn into_lines(mut self, ports: &[String]) -> Vec<String> {
        self.0.sort_by(|(one, _), _, (other, _), _| one.cmp(other));
        let lines = self.0.into_iter().map(|((kind, message), subjects)| {
            let kind = match kind {
                NoteKind::Conflict => "conflict",
                NoteKind::Assumed => "assumed",
                NoteKind::Changed => "changed",
                NoteKind::LeftOut => "left out",
            };
            let scope = match subjects.len() {
                0 => String::new(),
                2.. if subjects.iter().eq(ports) => " (all ports)".into(),
                count @ ..=MOST_NAMED => format!(" ({})", list(subjects.iter().take(count))),
                count => {
                    let named = list(subjects.iter().take(MOST_NAMED));
                    format!(" ({named} and {} more)", count - MOST_NAMED)
                }
            };
            printable(&format!("{kind}: {message}{scope}"))
        });
        lines.collect()
    }
}

pub(crate) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}

/// Writes 0, 1, 2, 5 as `0-2` and `5`.
pub(crate) fn runs(numbers: impl IntoIterator<Item = u16>) -> Vec<String> {
    let mut numbers = Vec::from_iter(numbers);
    numbers.sort_unstable();
    let runs = numbers.chunk_by(|one, next| one + 1 == *next).map(|run| match run {
        [first, .., last] => format!("{first}-{last}"),
        _ => list(run),
    });
    runs.collect()
}
