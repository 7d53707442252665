//! Builds the tree from the parser's events: anchors, merge keys and duplicate keys.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput};

use super::{Error, Node, Origin, Source, Value};

const MAX_DEPTH: usize = 32;
/// A value takes some 200 B in the tree, however short its text.
const MAX_VALUES: usize = 4_000_000;
/// The most that anchors and aliases may copy, in values or their bytes of text.
const MAX_COPIED: usize = 2_000_000;

pub(super) fn document(source: Source) -> Result<Node, Error> {
    let source = Arc::new(source);
    let events = Parser::new_from_str(&source.text);
    let mut builder =
        Builder { source: &source, events, anchors: HashMap::new(), copied: 0, values: 0 };
    let mut root: Option<Node> = None;
    loop {
        match builder.next()? {
            (Event::StreamEnd, _) => break,
            (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
            (event, span) => {
                let node = builder.node(event, span, 0)?;
                if matches!(node.value, Value::Empty) {
                    continue;
                }
                if root.is_some() {
                    return Err(
                        Error::new("a second document; keep one to a file").or_at(&node.origin)
                    );
                }
                root = Some(node);
            }
        }
    }
    let origin = Origin { source: Arc::clone(&source), line: 0, column: 0 };
    let mut root = root.unwrap_or(Node { value: Value::Empty, origin });
    // `x-` keys are a place to define anchors.
    if let Value::Map(entries) = &mut root.value {
        entries.retain(|key, _| !key.starts_with("x-"));
    }
    Ok(root)
}

struct Builder<'a> {
    source: &'a Arc<Source>,
    events: Parser<'a, StrInput<'a>>,
    anchors: HashMap<usize, Node>,
    copied: usize,
    values: usize,
}

impl<'a> Builder<'a> {
    fn origin(&self, at: &Marker) -> Origin {
        Origin {
            source: Arc::clone(self.source),
            line: at.line() as u32,
            column: at.col() as u32 + 1,
        }
    }

    fn next(&mut self) -> Result<(Event<'a>, Span), Error> {
        let event = self.events.next().unwrap_or(Ok((Event::StreamEnd, Span::default())));
        event.map_err(|error| {
            let message = match error.info() {
                // The scanner reads ahead, and can meet its own limit first.
                "recursion limit exceeded" => too_deep(),
                cause => {
                    format!("not valid YAML: {cause}{}", self.no_break_hint(error.marker().line()))
                }
            };
            Error::new(message).or_at(&self.origin(error.marker()))
        })
    }

    /// Text pasted from a web page has them, and the parser fails some lines further on.
    fn no_break_hint(&self, up_to_line: usize) -> String {
        let has_one = |line: &str| {
            line.chars()
                .take_while(|&character| character != '#')
                .any(|character| character == '\u{a0}')
        };
        let lines = (1..=up_to_line).zip(self.source.text.lines());
        lines.filter(|(_, line)| has_one(line)).last().map_or_else(String::new, |(line, _)| {
            format!("; line {line} has a no-break space, which YAML does not read as a space")
        })
    }

    fn node(&mut self, event: Event, span: Span, depth: usize) -> Result<Node, Error> {
        let origin = self.origin(&span.start);
        let fail = |message: &str| Error::new(message).or_at(&origin);
        if depth > MAX_DEPTH {
            return Err(fail(&too_deep()));
        }
        self.values += 1;
        if self.values > MAX_VALUES {
            return Err(fail(&format!("a file has at most {MAX_VALUES} keys and values")));
        }
        let (value, anchor) = match event {
            Event::Scalar(text, ScalarStyle::Plain, anchor, _) => match &*text {
                "" => (Value::Empty, anchor),
                "~" | "null" | "Null" | "NULL" => (Value::Null, anchor),
                _ => (Value::Scalar(text.into()), anchor),
            },
            Event::Scalar(text, _, anchor, _) => (Value::Scalar(text.into()), anchor),
            Event::SequenceStart(anchor, _) => (self.list(depth)?, anchor),
            Event::MappingStart(anchor, _) => (self.map(depth)?, anchor),
            Event::Alias(anchor) => {
                let target =
                    self.anchors.get(&anchor).ok_or_else(|| fail("an alias inside itself"))?;
                self.copied += weight(target, depth);
                (target.value.clone(), 0)
            }
            _ => return Err(fail("not valid YAML: the text ends too soon")),
        };
        let node = Node { value, origin: origin.clone() };
        if anchor != 0 {
            self.copied += weight(&node, depth);
            self.anchors.insert(anchor, node.clone());
        }
        if self.copied > MAX_COPIED {
            return Err(fail(&format!("the aliases expand to more than {MAX_COPIED} values")));
        }
        Ok(node)
    }

    fn list(&mut self, depth: usize) -> Result<Value, Error> {
        let mut items = Vec::new();
        loop {
            match self.next()? {
                (Event::SequenceEnd, _) => return Ok(Value::List(items)),
                (event, span) => items.push(self.node(event, span, depth + 1)?),
            }
        }
    }

    fn map(&mut self, depth: usize) -> Result<Value, Error> {
        let mut entries = IndexMap::<String, Node>::new();
        let mut inherited = Vec::new();
        loop {
            let key = match self.next()? {
                (Event::MappingEnd, _) => break,
                (event, span) => self.node(event, span, depth + 1)?,
            };
            let fail = |message: String| Error::new(message).or_at(&key.origin);
            let name =
                key.as_str().ok_or_else(|| fail("a key must be a word or a number".into()))?;
            let (event, span) = self.next()?;
            let node = Node {
                value: self.node(event, span, depth + 1)?.value,
                origin: key.origin.clone(),
            };
            if name == "<<" {
                match node.value {
                    Value::List(maps) => inherited.extend(maps),
                    _ => inherited.push(node),
                }
            } else if let Some(first) = entries.insert(name.into(), node) {
                return Err(fail(format!(
                    "duplicate key `{name}`, first on line {}",
                    first.origin.line
                )));
            }
        }
        for node in inherited {
            let Value::Map(defaults) = node.value else {
                return Err(Error::new("`<<` takes a map, or a list of maps").or_at(&node.origin));
            };
            for (key, value) in defaults {
                entries.entry(key).or_insert(value);
            }
        }
        Ok(Value::Map(entries))
    }
}

fn too_deep() -> String {
    format!("lists and maps nest at most {MAX_DEPTH} deep")
}

/// What a copy costs. A copy that would nest too deeply costs too much.
fn weight(node: &Node, depth: usize) -> usize {
    match &node.value {
        _ if depth > MAX_DEPTH => MAX_COPIED + 1,
        Value::Scalar(text) => 1 + text.len() / 16,
        Value::List(items) => 1 + items.iter().map(|item| weight(item, depth + 1)).sum::<usize>(),
        Value::Map(entries) => {
            entries.iter().map(|(key, item)| 1 + key.len() / 16 + weight(item, depth + 1)).sum()
        }
        Value::Null | Value::Empty => 1,
    }
}
