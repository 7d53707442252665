//! Turns the topology and flow files of the HPCC family of ns-3 simulators into a lab.
//!
//! Like those simulators, it reads as many rows as a file declares and leaves the rest.

mod flows;
#[cfg(test)]
mod tests;
mod topology;

use std::path::Path;

pub use flows::FlowFormat;
use weir_config::Failure;
use weir_config::yaml::{Node, read_text};
use weir_quantity::{fields, parse_count};
use weir_runner::{Lab, Request};

/// A lab's document, and what its reader should know.
#[derive(Debug, PartialEq)]
pub struct Import {
    pub yaml: String,
    pub notes: Vec<String>,
}

/// Without `format`, the rows must show which one the flow file has.
pub fn import(
    topology: &Path,
    flows: Option<&Path>,
    format: Option<FlowFormat>,
) -> Result<Import, Failure> {
    let read = |path: &Path| Ok::<_, Failure>((path.display().to_string(), read_text(path)?));
    let (topology, flows) = (read(topology)?, flows.map(read).transpose()?);
    convert(
        Rows::new(&topology.0, &topology.1),
        flows.as_ref().map(|(name, text)| Rows::new(name, text)),
        format,
    )
}

fn convert(
    topology: Rows,
    flows: Option<Rows>,
    format: Option<FlowFormat>,
) -> Result<Import, Failure> {
    let mut import = Import { yaml: String::new(), notes: Vec::new() };
    let nodes = topology::convert(topology, &mut import).map_err(Failure::Input)?;
    import.yaml += "host: { congestion_control: none }   # or dcqcn\n";
    import.notes.push(
        "the simulator's config.txt is not read: the lab has the `roce` profile, a path MTU of \
         1024 and no congestion control"
            .into(),
    );
    if let Some(flows) = flows {
        flows::convert(flows, format, &nodes, &mut import).map_err(Failure::Input)?;
    }
    Lab::new("import", Node::from_text("the imported lab", &import.yaml)?, &Request::default())?;
    Ok(import)
}

/// A file's lines that are not blank.
struct Rows<'a> {
    name: &'a str,
    rest: std::vec::IntoIter<Row<'a>>,
}

struct Row<'a> {
    name: &'a str,
    line: usize,
    fields: Vec<&'a str>,
}

impl<'a> Rows<'a> {
    fn new(name: &'a str, text: &'a str) -> Self {
        let lines = text.lines().flat_map(|line| line.split('\r'));
        let rows = (1..).zip(lines).map(|(line, text)| Row { name, line, fields: fields(text) });
        Self {
            name,
            rest: rows.filter(|row| !row.fields.is_empty()).collect::<Vec<_>>().into_iter(),
        }
    }

    fn next(&mut self, what: &str) -> Result<Row<'a>, String> {
        self.rest.next().ok_or_else(|| format!("{}: it ends before {what}", self.name))
    }

    /// The `count` rows of `kind` that were declared. Notes any that follow them.
    fn declared(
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
    fn error(&self, message: impl std::fmt::Display) -> String {
        format!(
            "{}:{}: {}",
            self.name,
            self.line,
            message.to_string().replace(char::is_control, " ")
        )
    }

    fn count(&self, index: usize) -> Result<u64, String> {
        parse_count(self.fields[index]).map_err(|message| self.error(message))
    }

    fn require(&self, fields: std::ops::RangeInclusive<usize>, form: &str) -> Result<(), String> {
        let found = self.fields.len();
        if fields.contains(&found) {
            Ok(())
        } else {
            Err(self.error(format_args!("expected `{form}`, and found {found} fields")))
        }
    }
}
