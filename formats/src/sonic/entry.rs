//! A table's entry and its fields, which remember where they were written and whether they were
//! read.

use std::cell::Cell;
use std::fmt::Display;
use std::ops::RangeInclusive;
use std::rc::Rc;

use indexmap::IndexMap;
use weir_config::yaml::unknown_name;
use weir_quantity::{FromText, Ranges};

/// Far more than any switch has, and little enough that sums cannot overflow.
const MAX_BYTES: i64 = 100_000_000_000;

/// Where an entry was written, with its key as the file spells it.
pub(super) struct Place {
    pub(super) file: Rc<str>,
    pub(super) key: String,
}

impl Place {
    pub(super) fn error(&self, message: impl Display) -> String {
        format!("{}: {}: {message}", self.file, self.key)
    }
}

pub(super) struct Entry {
    pub(super) place: Rc<Place>,
    pub(super) fields: IndexMap<Rc<str>, Field>,
    pub(super) is_read: Cell<bool>,
}

#[derive(Clone)]
pub(super) struct Field {
    pub(super) place: Rc<Place>,
    pub(super) name: Rc<str>,
    pub(super) text: Rc<str>,
    pub(super) is_read: Cell<bool>,
}

impl Entry {
    pub(super) fn get(&self, name: &str) -> Option<&Field> {
        let field = self.fields.get(name)?;
        field.is_read.set(true);
        Some(field)
    }

    pub(super) fn require(&self, name: &str) -> Result<&Field, String> {
        self.get(name).ok_or_else(|| self.place.error(format_args!("`{name}` is missing")))
    }

    pub(super) fn count(
        &self,
        name: &str,
        range: RangeInclusive<i64>,
    ) -> Result<Option<u64>, String> {
        self.get(name).map(|field| field.number(range).map(i64::unsigned_abs)).transpose()
    }

    pub(super) fn bytes(&self, name: &str) -> Result<Option<u64>, String> {
        self.get(name).map(Field::bytes).transpose()
    }

    /// Which of `choices` the field is, in any case.
    pub(super) fn word(
        &self,
        name: &str,
        choices: &[&'static str],
    ) -> Result<Option<&'static str>, String> {
        let Some(field) = self.get(name) else { return Ok(None) };
        let choice = choices.iter().find(|choice| field.text.eq_ignore_ascii_case(choice));
        let unknown = || field.error(unknown_name("value", &field.text, choices.iter().copied()));
        choice.copied().ok_or_else(unknown).map(Some)
    }
}

impl Field {
    pub(super) fn error(&self, message: impl Display) -> String {
        self.place.error(format_args!("{}: {message}", self.name))
    }

    pub(super) fn number(&self, range: RangeInclusive<i64>) -> Result<i64, String> {
        self.text.parse().ok().filter(|number| range.contains(number)).ok_or_else(|| {
            let (least, most, text) = (range.start(), range.end(), &self.text);
            self.error(format_args!("expected a whole number from {least} to {most}, not `{text}`"))
        })
    }

    pub(super) fn bytes(&self) -> Result<u64, String> {
        self.number(0..=MAX_BYTES).map(i64::unsigned_abs)
    }

    pub(super) fn priorities(&self) -> Result<Vec<u16>, String> {
        if self.text.is_empty() {
            return Ok(Vec::new());
        }
        Ranges::<0, 7>::from_text(&self.text)
            .map(|ranges| ranges.0)
            .map_err(|cause| self.error(cause))
    }

    /// Whether this reference points at nothing.
    pub(super) fn is_null(&self) -> bool {
        matches!(&*self.text, "" | "NULL")
    }
}
