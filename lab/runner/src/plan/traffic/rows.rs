//! The rows of a table of flows, as a spreadsheet or a simulator keeps them.

use weir_config::yaml::unknown_name;
use weir_pipeline::units::Duration;
use weir_quantity::{FromText, fields, parse_count};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Column {
    Id,
    From,
    To,
    Size,
    Start,
    Stop,
    After,
    Cpu,
    Port,
    Skip,
}

/// Each heading, its column, and the unit of its bare numbers.
const HEADINGS: [(&str, Column, &str); 16] = [
    ("id", Column::Id, ""),
    ("from", Column::From, ""),
    ("to", Column::To, ""),
    ("size", Column::Size, ""),
    ("size_bytes", Column::Size, ""),
    ("start", Column::Start, ""),
    ("start_s", Column::Start, "s"),
    ("start_ms", Column::Start, "ms"),
    ("start_us", Column::Start, "us"),
    ("start_ns", Column::Start, "ns"),
    ("stop", Column::Stop, ""),
    ("stop_s", Column::Stop, "s"),
    ("after", Column::After, ""),
    ("cpu", Column::Cpu, ""),
    ("port", Column::Port, ""),
    ("skip", Column::Skip, ""),
];

/// A line's number, and what is wrong with it.
pub(super) type Fault = (usize, String);

pub(super) struct Columns(Vec<(Column, &'static str)>);

impl Columns {
    pub(super) fn new<'a>(headings: impl IntoIterator<Item = &'a str>) -> Result<Self, String> {
        let mut columns = Self(Vec::new());
        for heading in headings {
            let known = HEADINGS.into_iter().find(|known| known.0.eq_ignore_ascii_case(heading));
            let (_, column, unit) = known.ok_or_else(|| {
                unknown_name("column", heading, HEADINGS.iter().map(|known| known.0))
            })?;
            if column != Column::Skip && columns.has(column) {
                return Err(format!("`{heading}` says what an earlier column does"));
            }
            columns.0.push((column, unit));
        }
        if ![Column::From, Column::To, Column::Size].into_iter().all(|column| columns.has(column)) {
            return Err("a table needs the columns `from`, `to` and `size`".into());
        }
        Ok(columns)
    }

    pub(super) fn has(&self, column: Column) -> bool {
        self.0.iter().any(|(own, _)| *own == column)
    }
}

pub(super) struct Row<'a, 'c> {
    pub(super) line: usize,
    cells: Vec<&'a str>,
    columns: &'c Columns,
}

impl<'a> Row<'a, '_> {
    /// The cell with its unit, unless it is empty.
    fn cell(&self, column: Column) -> Option<(&'a str, &'static str)> {
        let place = self.columns.0.iter().position(|(own, _)| *own == column)?;
        Some((self.cells[place], self.columns.0[place].1))
            .filter(|(text, _)| !matches!(*text, "" | "-"))
    }

    pub(super) fn columns_have(&self, column: Column) -> bool {
        self.columns.has(column)
    }

    pub(super) fn text(&self, column: Column) -> Option<&'a str> {
        self.cell(column).map(|(text, _)| text)
    }

    pub(super) fn count(&self, column: Column) -> Result<Option<u64>, String> {
        self.text(column).map(parse_count).transpose()
    }

    pub(super) fn time(&self, column: Column) -> Result<Option<Duration>, String> {
        let read = |(text, unit): (&str, &str)| {
            Duration::from_text(&format!("{}{unit}", text.strip_suffix(unit).unwrap_or(text)))
        };
        self.cell(column).map(read).transpose()
    }
}

/// Only a spreadsheet's separators can stand round an empty cell.
fn cells(line: &str, count: usize) -> Vec<&str> {
    let line = line.split('#').next().unwrap_or_default();
    let between =
        |separator| line.split(separator).map(|cell| cell.trim().trim_matches('"').trim());
    let separated = [';', ',', '\t'].into_iter().filter(|&separator| line.contains(separator));
    let mut choices = separated.map(|separator| Vec::from_iter(between(separator)));
    let has_only_blanks_over =
        |cells: &Vec<&str>| cells.get(count..).is_some_and(|over| over.concat().is_empty());
    match choices.find(has_only_blanks_over) {
        Some(cells) => cells[..count].into(),
        None => fields(line),
    }
}

pub(super) struct Table<'a> {
    text: &'a str,
    pub(super) columns: Columns,
    /// The last line that is no row.
    head: usize,
    /// As ns-3's files say in their first line. Whatever follows that many rows is not read.
    declared: Option<u64>,
}

fn filled_lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let is_filled = |(_, line): &(usize, &str)| {
        line.chars().take_while(|&c| c != '#').any(|c| !c.is_whitespace() && !",;\"".contains(c))
    };
    (1..).zip(text.lines()).filter(is_filled)
}

impl<'a> Table<'a> {
    /// Without `columns`, its first line is its headings.
    pub(super) fn new(text: &'a str, columns: Option<Columns>) -> Result<Self, Fault> {
        let (line, first) = filled_lines(text).next().ok_or((1, "the table is empty".into()))?;
        let (columns, head, declared) = match (columns, &fields(first)[..]) {
            (Some(columns), &[count]) => {
                (columns, line, Some(parse_count(count).map_err(|cause| (line, cause))?))
            }
            (Some(columns), _) => (columns, 0, None),
            (None, [first, ..]) if first.starts_with(|c: char| c.is_ascii_digit()) => {
                return Err((
                    line,
                    "the table has no headings, so give the entry `columns`".into(),
                ));
            }
            (None, headings) => {
                // pandas and R write their index first, under no heading.
                let index = first.trim_start_matches("\"\"").starts_with(',').then_some("skip");
                let headings = index.into_iter().chain(headings.iter().copied());
                (Columns::new(headings).map_err(|cause| (line, cause))?, line, None)
            }
        };
        Ok(Self { text, columns, head, declared })
    }

    /// How many rows follow those that it declares.
    pub(super) fn surplus(&self) -> usize {
        let Some(count) = self.declared else { return 0 };
        let rest = filled_lines(self.text).skip(1).skip(count as usize);
        rest.filter(|(_, line)| fields(line).len() == self.columns.0.len()).count()
    }

    pub(super) fn for_each(
        &self,
        mut visit: impl FnMut(Row<'a, '_>) -> Result<(), String>,
    ) -> Result<(), Fault> {
        let (columns, mut rows) = (&self.columns, 0);
        let lines = filled_lines(self.text).filter(|(line, _)| *line > self.head);
        for (line, text) in lines.take(self.declared.map_or(usize::MAX, |count| count as usize)) {
            let (cells, count) = (cells(text, columns.0.len()), columns.0.len());
            if cells.len() != count {
                let found = cells.len();
                return Err((
                    line,
                    format!("expected {count} cells, with - for an empty one, and found {found}"),
                ));
            }
            visit(Row { line, cells, columns }).map_err(|cause| (line, cause))?;
            rows += 1;
        }
        match self.declared {
            Some(count) if rows < count => {
                Err((self.head, format!("it declares {count} flows, and has {rows}")))
            }
            _ if rows == 0 => Err((self.head, "the table has no rows".into())),
            _ => Ok(()),
        }
    }
}
