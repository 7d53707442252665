//! YAML as a tree that remembers where each value came from, so that documents can be layered and
//! an error still names its file and line.

mod error;
mod layering;
mod parse;
mod read;
mod write;

use std::path::Path;
use std::sync::Arc;
use weir_pipeline::units::Bytes;

use error::Source;
pub use error::{Error, Origin, printable, unknown_name};
use indexmap::IndexMap;
pub(crate) use layering::respell_path;
pub use write::{inline, to_yaml};

/// Longer files are refused unread.
const MAX_FILE_BYTES: u64 = 64_000_000;

#[derive(Clone, Debug)]
pub struct Node {
    pub value: Value,
    /// For a value in a map, where its key is.
    pub origin: Origin,
}

#[derive(Clone, Debug)]
pub enum Value {
    /// `null`: removes what it overrides, and reads as absent.
    Null,
    /// A key with nothing after it: overrides nothing, and reads as an empty map or list.
    Empty,
    Scalar(String),
    List(Vec<Node>),
    Map(IndexMap<String, Node>),
}

/// Reads a text file that a user named.
pub fn read_text(path: &Path) -> Result<String, Error> {
    read_text_up_to(path, Bytes(MAX_FILE_BYTES))
}

pub fn read_text_up_to(path: &Path, most: Bytes) -> Result<String, Error> {
    use std::io::Read;
    let failed = |cause: &dyn std::fmt::Display| Error::new(format!("{}: {cause}", path.display()));
    let mut text = String::new();
    std::fs::File::open(path)
        .and_then(|file| file.take(most.0 + 1).read_to_string(&mut text))
        .map_err(|cause| match cause.kind() {
            std::io::ErrorKind::InvalidData => failed(&"not UTF-8 text; save it as UTF-8"),
            _ => failed(&cause),
        })?;
    if text.len() as u64 > most.0 {
        return Err(failed(&format_args!("larger than the limit of {most}")));
    }
    Ok(plain(&text))
}

/// The text without its byte-order mark, and with plain line ends.
pub fn plain(text: &str) -> String {
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

impl Node {
    pub fn from_file(path: &Path) -> Result<Self, Error> {
        Self::from_text_of(path, read_text(path)?)
    }

    /// Parses what was read from `path`.
    pub fn from_text_of(path: &Path, text: String) -> Result<Self, Error> {
        let name = path.display().to_string();
        parse::document(Source { name, text, folder: path.parent().map(Path::to_owned) })
    }

    /// Parses text that is not a file's. `name` stands for it in errors.
    pub fn from_text(name: &str, text: &str) -> Result<Self, Error> {
        parse::document(Source { name: name.into(), text: text.into(), folder: None })
    }

    /// The document that `a.b.c=VALUE` stands for.
    pub fn from_assignment(assignment: &str) -> Result<Self, Error> {
        let name = format!("`{assignment}`");
        let (path, value) = assignment
            .split_once('=')
            .filter(|(path, value)| !path.trim().is_empty() && !value.trim().is_empty())
            .ok_or_else(|| {
                Error::new(format!("{name}: write KEY=VALUE, as in buffer.shared=4MB"))
            })?;
        let mut node = Self::from_text(&name, value.trim()).map_err(Error::without_position)?;
        node.relocate(&Origin::nowhere(&name));
        Ok(node.under(path.trim()))
    }

    /// This value at the end of a dotted path of maps. Double quotes keep a key's dots.
    pub fn under(self, path: &str) -> Self {
        split_path(path).into_iter().rev().fold(self, |node, key| {
            let origin = node.origin.clone();
            Self { value: Value::Map([(key, node)].into()), origin }
        })
    }

    /// A value that the program made on behalf of whatever is at `origin`.
    pub fn scalar(text: impl ToString, origin: &Origin) -> Self {
        Self { value: Value::Scalar(text.to_string()), origin: origin.clone() }
    }

    pub fn map(entries: impl IntoIterator<Item = (String, Self)>, origin: &Origin) -> Self {
        Self { value: Value::Map(entries.into_iter().collect()), origin: origin.clone() }
    }

    pub fn list(items: impl IntoIterator<Item = Self>, origin: &Origin) -> Self {
        Self { value: Value::List(items.into_iter().collect()), origin: origin.clone() }
    }

    /// Becomes `base` with itself merged over it.
    pub(crate) fn lay_over(&mut self, base: &Self) {
        let over = std::mem::replace(self, Self { origin: self.origin.clone(), ..base.clone() });
        self.merge(over);
    }

    /// A list's items. A lone value stands for a list of one.
    pub fn items(&self) -> &[Self] {
        match &self.value {
            Value::Null | Value::Empty => &[],
            Value::List(items) => items,
            _ => std::slice::from_ref(self),
        }
    }

    fn relocate(&mut self, origin: &Origin) {
        self.origin = origin.clone();
        match &mut self.value {
            Value::List(items) => {
                for item in items {
                    item.relocate(origin);
                }
            }
            Value::Map(entries) => {
                for item in entries.values_mut() {
                    item.relocate(origin);
                }
            }
            _ => {}
        }
    }

    pub fn get(&self, key: &str) -> Option<&Self> {
        let Value::Map(entries) = &self.value else { return None };
        entries.get(key).filter(|node| !matches!(node.value, Value::Null))
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Self> {
        let Value::Map(entries) = &mut self.value else { return None };
        entries.get_mut(key).filter(|node| !matches!(node.value, Value::Null))
    }

    /// Removes the key, and returns its value unless that is `null`.
    pub fn take(&mut self, key: &str) -> Option<Self> {
        let Value::Map(entries) = &mut self.value else { return None };
        entries.shift_remove(key).filter(|node| !matches!(node.value, Value::Null))
    }

    /// A map's entries, without those that are `null`.
    pub fn entries(&self) -> impl Iterator<Item = (&String, &Self)> + Clone {
        let entries = if let Value::Map(entries) = &self.value { Some(entries) } else { None };
        entries.into_iter().flatten().filter(|(_, node)| !matches!(node.value, Value::Null))
    }

    pub fn as_str(&self) -> Option<&str> {
        if let Value::Scalar(text) = &self.value { Some(text) } else { None }
    }

    /// The value at the end of these keys, or of their usual spellings.
    pub fn at(&self, path: &[String]) -> Option<&Self> {
        let find = |path: &[String]| path.iter().try_fold(self, |node, key| node.get(key));
        find(path).or_else(|| find(&respell_path(path.into())))
    }

    /// Takes the key at the end of `path` out altogether, and returns its value unless that is
    /// `null`.
    pub fn take_at(&mut self, path: &[String]) -> Option<Self> {
        let (last, parents) = path.split_last()?;
        parents.iter().try_fold(self, |node, key| node.get_mut(key))?.take(last)
    }

    /// Reads the tree as a `T`.
    pub fn read<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        T::deserialize(self).map_err(|error| error.or_at(&self.origin))
    }

    /// An error about the value at `path`, placed at the deepest part of it that was written.
    pub fn error(&self, path: &[&str], message: impl Into<String>) -> Error {
        let mut node = self;
        for key in path {
            let item = match &node.value {
                Value::List(items) => key.parse().ok().and_then(|index: usize| items.get(index)),
                _ => node.get(key),
            };
            let Some(item) = item else { break };
            node = item;
        }
        let error = Error::new(message).or_at(&node.origin);
        path.iter().rev().fold(error, |error, key| error.within(key))
    }
}

/// Splits at the dots that are outside double quotes.
pub fn split_path(path: &str) -> Vec<String> {
    let mut quoted = false;
    let is_separator = |character| {
        quoted ^= character == '"';
        character == '.' && !quoted
    };
    let mut keys: Vec<_> = path.split(is_separator).map(|key| key.replace('"', "")).collect();
    // An IPv4 address or prefix at the end is one key.
    let start = keys.len().saturating_sub(4);
    let last = keys[start..].join(".");
    if last.split('/').next().is_some_and(|address| address.parse::<std::net::Ipv4Addr>().is_ok()) {
        keys.splice(start.., [last]);
    }
    keys
}

impl Origin {
    /// The origin of something that has a name but no lines, such as an argument.
    pub fn nowhere(name: &str) -> Self {
        let source = Source { name: name.into(), text: String::new(), folder: None };
        Self { source: Arc::new(source), line: 0, column: 0 }
    }
}
