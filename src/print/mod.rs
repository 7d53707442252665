//! Output. A closed pipe or terminal ends the output, never the clean-up that follows it.

pub(crate) mod explore;
pub(crate) mod lab;
pub(crate) mod progress;
pub(crate) mod runs;
pub(crate) mod switch;

use std::fmt::Display;
use std::io::{self, Write};
use std::sync::OnceLock;

use comfy_table::{CellAlignment, LineStyle, Table, TableStyle};

static FIRST_ERROR: OnceLock<io::Error> = OnceLock::new();

/// Why standard output is incomplete, unless its reader simply left.
pub(crate) fn lost_output() -> Option<&'static io::Error> {
    FIRST_ERROR.get().filter(|cause| cause.kind() != io::ErrorKind::BrokenPipe)
}

fn remember(outcome: io::Result<()>) {
    if let Err(cause) = outcome {
        let _ = FIRST_ERROR.set(cause);
    }
}

/// A line on standard output.
pub(crate) fn line(text: impl Display) {
    remember(writeln!(io::stdout(), "{text}"));
}

/// A line on standard error.
pub(crate) fn note(text: impl Display) {
    let _ = writeln!(io::stderr(), "{text}");
}

pub(crate) fn json(value: &impl serde::Serialize) {
    let mut out = io::BufWriter::new(io::stdout().lock());
    let written = serde_json::to_writer_pretty(&mut out, value).map_err(io::Error::from);
    remember(written.and_then(|()| writeln!(out)).and_then(|()| out.flush()));
}

/// A table, or nothing if it has no rows. A heading that starts with `>` is aligned right.
pub(crate) fn table<const N: usize>(
    headings: [&str; N],
    rows: impl IntoIterator<Item = [String; N]>,
) -> String {
    table_of_any_width(&headings, rows.into_iter().map(Vec::from))
}

pub(crate) fn table_of_any_width(
    headings: &[&str],
    rows: impl IntoIterator<Item = Vec<String>>,
) -> String {
    let mut table = Table::new();
    table.load_style(TableStyle::new().header_separator(LineStyle::none().fill('-')));
    table.set_header(headings.iter().map(|heading| heading.trim_start_matches('>'))).add_rows(rows);
    for (index, (column, heading)) in table.column_iter_mut().zip(headings).enumerate() {
        column.set_padding((if index == 0 { 0 } else { 2 }, 0));
        if heading.starts_with('>') {
            column.set_cell_alignment(CellAlignment::Right);
        }
    }
    if table.is_empty() { String::new() } else { table.trim_fmt() }
}

pub(crate) fn finding(place: &str, class: Option<&str>, message: &str, fix: &str) -> String {
    let class = class.map_or(String::new(), |class| format!(", {class}"));
    format!("{place}{class}: {message}\n  fix: {fix}")
}

/// The parts that are not empty, with a blank line between them.
pub(crate) fn paragraphs(parts: impl IntoIterator<Item = String>) -> String {
    parts.into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join("\n\n")
}
