//! A topic's answer as tables and lines, which the terminal lays out.

use weir_pipeline::counters::Counters;
use weir_pipeline::units::{Bytes, Duration};

pub enum Block {
    /// A heading that starts with `>` is aligned right.
    Table {
        headings: Vec<String>,
        rows: Vec<Vec<String>>,
    },
    Text(String),
    Finding {
        port: String,
        class: Option<String>,
        message: String,
        fix: String,
    },
}

/// A table that is built column by column, so that each heading stands beside its value.
pub(super) struct Table<'a, R> {
    rows: &'a [R],
    headings: Vec<String>,
    cells: Vec<Vec<String>>,
}

impl<'a, R> Table<'a, R> {
    pub(super) fn of(rows: &'a [R]) -> Self {
        Self { rows, headings: Vec::new(), cells: vec![Vec::new(); rows.len()] }
    }

    pub(super) fn column<T: ToString>(mut self, heading: &str, cell: impl Fn(&'a R) -> T) -> Self {
        self.headings.push(heading.into());
        for (row, cells) in self.rows.iter().zip(&mut self.cells) {
            cells.push(cell(row).to_string());
        }
        self
    }

    /// Adds each of the group's counters that is declared with a `column`.
    pub(super) fn counters<C: Counters>(mut self, group: impl Fn(&R) -> &C) -> Self {
        for (index, field) in C::FIELDS.iter().enumerate() {
            let Some(heading) = field.column else { continue };
            self = self.column(&format!(">{heading}"), |row| {
                let value = group(row).entries().nth(index).map_or(0, |(_, value)| value);
                match field.name.rsplit('_').next() {
                    Some("bytes") => Bytes(value).to_string(),
                    Some("ns") => nanos(value),
                    _ => value.to_string(),
                }
            });
        }
        self
    }

    /// The table, or the sentence `otherwise` if it has no rows.
    pub(super) fn or(self, otherwise: &str) -> Block {
        match self.rows {
            [] => Block::Text(otherwise.into()),
            _ => Block::Table { headings: self.headings, rows: self.cells },
        }
    }
}

pub(super) fn nanos(nanos: u64) -> String {
    Duration::from_nanos(nanos).to_string()
}

pub(super) fn or_dash(value: Option<impl ToString>) -> String {
    value.map_or("-".into(), |value| value.to_string())
}

pub(super) fn yes_or_no(is_so: bool) -> &'static str {
    if is_so { "yes" } else { "no" }
}

/// Sizes that share a cell.
pub(super) fn sizes<const N: usize>(sizes: [u64; N]) -> String {
    sizes.map(|size| Bytes(size).to_string()).join(" / ")
}
