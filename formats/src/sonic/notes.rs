//! What the reader should know, said once however many ports it concerns.

use indexmap::{IndexMap, IndexSet};
use weir_config::yaml::printable;

/// A longer list ends in a count.
const MOST_NAMED: usize = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum NoteKind {
    Conflict,
    Assumed,
    LeftOut,
}

/// Each message, with the ports or keys that it is about.
#[derive(Default)]
pub(super) struct Notes(IndexMap<(NoteKind, String), IndexSet<String>>);

impl Notes {
    pub(super) fn add(&mut self, kind: NoteKind, message: impl Into<String>) {
        self.0.entry((kind, message.into())).or_default();
    }

    pub(super) fn about(&mut self, subject: &str, kind: NoteKind, message: impl Into<String>) {
        self.0.entry((kind, message.into())).or_default().insert(subject.into());
    }

    pub(super) fn into_lines(mut self, ports: &[String]) -> Vec<String> {
        self.0.sort_by(|(one, _), _, (other, _), _| one.cmp(other));
        let lines = self.0.into_iter().map(|((kind, message), subjects)| {
            let kind = match kind {
                NoteKind::Conflict => "conflict",
                NoteKind::Assumed => "assumed",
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

pub(super) fn list(items: impl IntoIterator<Item = impl ToString>) -> String {
    items.into_iter().map(|item| item.to_string()).collect::<Vec<_>>().join(", ")
}
