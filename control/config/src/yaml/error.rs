//! Errors that name the place and the cause.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// A longer line is not quoted.
const LONGEST_EXCERPT: usize = 200;

#[derive(Debug)]
pub(super) struct Source {
    pub(super) name: String,
    pub(super) text: String,
    pub(super) folder: Option<PathBuf>,
}

/// A place in a document. Lines and columns count from 1; line 0 means that it has none.
#[derive(Clone, Debug)]
pub struct Origin {
    pub(super) source: Arc<Source>,
    pub(super) line: u32,
    pub(super) column: u32,
}

impl Origin {
    /// Where a path written here points: beside the file that has it.
    pub fn resolve(&self, path: &str) -> PathBuf {
        self.source.folder.as_deref().unwrap_or(Path::new("")).join(path)
    }
}

/// Bad input.
#[derive(Clone, Debug)]
pub struct Error {
    origin: Option<Origin>,
    /// The keys that lead to the value, innermost first.
    path: Vec<String>,
    message: String,
}

impl Error {
    pub fn new(message: impl Into<String>) -> Self {
        Self { origin: None, path: Vec::new(), message: message.into() }
    }

    /// Places the error, unless it has a more exact place already.
    pub fn or_at(mut self, origin: &Origin) -> Self {
        self.origin.get_or_insert_with(|| origin.clone());
        self
    }

    /// Says that the value is under `key`.
    pub fn within(mut self, key: &str) -> Self {
        self.path.push(key.into());
        self
    }

    pub(super) fn without_position(mut self) -> Self {
        if let Some(origin) = &mut self.origin {
            origin.line = 0;
        }
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match &self.origin {
            Some(Origin { source, line: 0, .. }) => write!(f, "{}: ", source.name)?,
            Some(Origin { source, line, column }) => {
                write!(f, "{}:{line}:{column}: ", source.name)?
            }
            None => {}
        }
        if !self.path.is_empty() {
            let path: Vec<_> = self.path.iter().rev().map(String::as_str).collect();
            write!(f, "{}: ", printable(&path.join(".")))?;
        }
        f.write_str(&printable(&self.message))?;
        if let Some(Origin { source, line: line @ 1.., column }) = &self.origin
            && let Some(text) = source.text.lines().nth(*line as usize - 1)
            && text.len() <= LONGEST_EXCERPT
        {
            let (text, column) = (printable(text), *column as usize);
            write!(f, "\n{line:>5} | {text}\n      | {:>column$}", '^')?;
        }
        Ok(())
    }
}

/// Keeps a file's control characters away from the terminal.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, " ")
}

impl std::error::Error for Error {}

impl serde::de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self::new(message.to_string())
    }

    fn unknown_field(field: &str, expected: &'static [&'static str]) -> Self {
        Self::new(unknown_name("key", field, expected.iter().copied()))
    }

    fn unknown_variant(variant: &str, expected: &'static [&'static str]) -> Self {
        Self::new(unknown_name("value", variant, expected.iter().copied()))
    }

    fn missing_field(field: &'static str) -> Self {
        Self::new(format!("`{field}` is missing"))
    }
}

/// The candidate that `name` is most likely a misspelling of.
fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name: String = name.chars().take(64).flat_map(char::to_lowercase).collect();
    let scored = candidates.map(|each| (strsim::jaro_winkler(&name, &each.to_lowercase()), each));
    let best = scored.reduce(|best, each| if each.0 > best.0 { each } else { best })?;
    (best.0 > 0.8).then_some(best.1)
}

/// Says that there is no such `kind`, and gives the nearest spelling or else the choices.
pub fn unknown_name<'a>(
    kind: &str,
    name: &str,
    candidates: impl Iterator<Item = &'a str> + Clone,
) -> String {
    const MOST_LISTED: usize = 32;
    if let Some(nearest) = nearest(name, candidates.clone()) {
        return format!("unknown {kind} `{name}`; did you mean `{nearest}`?");
    }
    let mut choices: Vec<_> = candidates.take(MOST_LISTED + 1).collect();
    if let Some(last) = choices.get_mut(MOST_LISTED) {
        *last = "...";
    }
    if choices.is_empty() {
        return format!("unknown {kind} `{name}`; there are none");
    }
    format!("unknown {kind} `{name}`; the choices are {}", choices.join(", "))
}
