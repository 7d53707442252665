//! A simulator's text file, as rows of words that know their place.

use std::path::Path;

use weir_config::Failure;
use weir_config::yaml::read_text_up_to;
use weir_pipeline::units::{Bytes, Duration};
use weir_quantity::{FromText, fields, parse_count};

/// The file's name, and its text.
pub(crate) fn read(path: &Path) -> Result<(String, String), Failure> {
    Ok((path.display().to_string(), read_text_up_to(path, Bytes(1_000_000_000))?))
}

/// A time in its usual units, unless that would round it.
pub(crate) fn exactly(time: Duration) -> String {
    if Duration::from_text(&time.to_string()) == Ok(time) {
        time.to_string()
    } else {
        format!("{}ns", time.0 as f64 / 1000.0)
    }
}

/// A file's lines that are not blank.
pub(crate) struct Rows<'a> {
    pub(crate) name: &'a str,
    pub(crate) rest: std::vec::IntoIter<Row<'a>>,
}

pub(crate) struct Row<'a> {
    pub(crate) name: &'a str,
    pub(crate) line: usize,
    pub(crate) fields: Vec<&'a str>,
}

impl<'a> Rows<'a> {
    pub(crate) fn new(name: &'a str, text: &'a str) -> Self {
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let rows = (1..).zip(lines).map(|(line, text)| Row { name, line, fields: fields(text) });
        Self {
            name,
            rest: rows.filter(|row| !row.fields.is_empty()).collect::<Vec<_>>().into_iter(),
        }
    }

    pub(crate) fn next(&mut self, what: &str) -> Result<Row<'a>, String> {
        self.rest.next().ok_or_else(|| format!("{}: it ends before {what}", self.name))
    }

    /// The `count` rows of `kind` that were declared. Notes any that follow them.
    pub(crate) fn declared(
        mut self,
        count: u64,
        kind: &str,
        notes: &mut Vec<String>,
    ) -> Result<Vec<Row<'a>>, String> {
        let rows = (1..=count)
            .map(|number| self.next(&format!("{kind} {number} of the {count} that it declares")));
        let rows = rows.collect::<Result<Vec<_>, _>>()?;
        let surplus = self.rest.filter(|row| row.fields[0].parse::<u64>().is_ok()).count();
        if surplus > 0 {
            notes.push(format!(
                "{}: it declares {count} {kind}s, so the {surplus} rows after them are left out, \
                 as in the simulator",
                self.name
            ));
        }
        Ok(rows)
    }
}

impl Row<'_> {
    pub(crate) fn error(&self, message: impl std::fmt::Display) -> String {
        format!(
            "{}:{}: {}",
            self.name,
            self.line,
            message.to_string().replace(char::is_control, " ")
        )
    }

    pub(crate) fn count(&self, index: usize) -> Result<u64, String> {
        parse_count(self.fields[index]).map_err(|message| self.error(message))
    }

    pub(crate) fn require(
        &self,
        fields: std::ops::RangeInclusive<usize>,
        form: &str,
    ) -> Result<(), String> {
        let found = self.fields.len();
        if fields.contains(&found) {
            Ok(())
        } else {
            Err(self.error(format_args!("expected `{form}`, and found {found} fields")))
        }
    }
}
