//! The equipment's names for a switch's ports and LAGs.

use std::collections::HashSet;

use weir_config::Failure;
use weir_config::yaml::printable;

use super::{Source, Wiring};
use crate::notes::{NoteKind, Notes, list};

/// How one kind of equipment names one kind of interface.
pub(crate) struct Naming {
    pub(crate) fits: fn(&str) -> bool,
    /// The name of the interface at each place, from 0.
    pub(crate) nth: fn(usize) -> String,
}

impl Naming {
    /// A name for each of the source's ports: the `given` ones, its own, or else new ones.
    pub(crate) fn ports(
        &self,
        source: &mut Source,
        given: &[String],
        notes: &mut Notes,
    ) -> Result<Vec<String>, Failure> {
        let given: Vec<String> = given.iter().map(|name| name.trim().into()).collect();
        let refuse = |cause: String| Err(Failure::Input(printable(&format!("--ports: {cause}"))));
        let mut seen = HashSet::new();
        for name in &given {
            if !(self.fits)(name) {
                return refuse(format!("expected a name such as {}, not `{name}`", (self.nth)(0)));
            }
            if !seen.insert(name) {
                return refuse(format!("`{name}` is named twice"));
            }
        }
        if source.is_profile {
            let names = if given.is_empty() { (0..2).map(self.nth).collect() } else { given };
            source.add_ports(&names)?;
            return Ok(names);
        }
        let own = source.port_names();
        if given.is_empty() {
            return Ok(self.renamed(own, "; --ports gives others", notes));
        }
        if given.len() != own.len() {
            return refuse(format!("give one name for each of {}", list(own)));
        }
        Ok(given)
    }

    pub(crate) fn lags(&self, wiring: &Wiring, notes: &mut Notes) -> Vec<String> {
        self.renamed(wiring.lags.iter().map(|(lag, _)| lag.name.clone()).collect(), "", notes)
    }

    /// Either all keep their names or none does, so that no two can meet in one.
    fn renamed(&self, own: Vec<String>, hint: &str, notes: &mut Notes) -> Vec<String> {
        if own.iter().all(|name| (self.fits)(name)) {
            return own;
        }
        let new: Vec<_> = (0..own.len()).map(self.nth).collect();
        let pairs = own.iter().zip(&new).map(|(own, new)| format!("{own} is {new}"));
        notes.add(NoteKind::Assumed, format!("{}{hint}", list(pairs)));
        new
    }

    /// Whether `name` is `prefix` and then a number of up to four digits.
    pub(crate) fn is_numbered(name: &str, prefix: &str) -> bool {
        name.strip_prefix(prefix).is_some_and(|number| {
            (1..=4).contains(&number.len()) && number.bytes().all(|byte| byte.is_ascii_digit())
        })
    }
}

/// As RFC 1123 has it, within the 63 bytes that SONiC allows.
pub(crate) fn is_hostname(name: &str) -> bool {
    let is_label = |label: &str| {
        !label.is_empty()
            && !label.starts_with('-')
            && !label.ends_with('-')
            && label.chars().all(|c| c.is_ascii_alphanumeric() || c == '-')
    };
    name.len() <= 63 && name.split('.').all(is_label)
}
