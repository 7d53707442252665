//! A lab whose traffic is one table of flows that wait for each other.

use std::fmt::Write;
use std::path::Path;

use weir_config::Failure;
use weir_config::yaml::Node;
use weir_runner::Lab;

/// A lab's file may be 64MB.
const MOST_IN_PLACE: usize = 50_000_000;
const MOST_HOSTS: u64 = 16_000;

pub struct Schedule {
    /// The lab, up to its `traffic`.
    pub(crate) network: String,
    /// As CSV.
    pub table: String,
    pub notes: Vec<String>,
    /// The file that it came from, and the line there of each row.
    file: String,
    lines: Vec<usize>,
}

/// The smallest fat tree that has this many hosts, by its `k`.
pub(crate) fn fat_tree_for(hosts: u64) -> Result<u64, String> {
    let fits = (1..).map(|half| 2 * half).find(|k| k * k * k / 4 >= hosts.min(MOST_HOSTS));
    fits.filter(|_| hosts <= MOST_HOSTS)
        .ok_or_else(|| format!("a fat tree has at most {MOST_HOSTS} hosts"))
}

/// The file by a name that holds in any folder, as YAML.
pub(crate) fn quoted_path(path: &Path) -> Result<String, String> {
    let full = std::path::absolute(path).map_err(|cause| format!("{}: {cause}", path.display()))?;
    Ok(serde_json::Value::from(full.display().to_string()).to_string())
}

impl Schedule {
    pub(crate) fn new(file: &str, headings: &str) -> Self {
        let (network, table) = (String::new(), format!("{headings}\n"));
        Self { network, table, notes: Vec::new(), file: file.into(), lines: Vec::new() }
    }

    pub(crate) fn add_row(&mut self, line: usize, cells: std::fmt::Arguments) {
        let _ = writeln!(self.table, "{cells}");
        self.lines.push(line);
    }

    /// Plans the lab, and blames a row's fault on the line that it came from.
    pub(crate) fn checked(self) -> Result<Self, Failure> {
        let mut document = Node::from_text("the imported lab", &self.network)?;
        document.merge(Node::scalar(&self.table, &document.origin).under("traffic.schedule.flows"));
        let Err(failure) = Lab::draft(document, &[]) else { return Ok(self) };
        let message = failure.to_string();
        let placed = message.lines().next().and_then(|first| {
            let (row, cause) = first.split_once("row ")?.1.split_once(' ')?;
            let line =
                self.lines.get(row.trim_end_matches(':').parse::<usize>().ok()?.checked_sub(2)?)?;
            Some(Failure::Input(format!(
                "{}:{line}: {}",
                self.file,
                cause.replacen("can never", "this can never", 1)
            )))
        });
        Err(placed.unwrap_or(failure))
    }

    /// The lab, with the table in place or else with the name of the `file` that is to hold it.
    pub fn yaml(&self, file: Option<&Path>) -> Result<String, Failure> {
        let flows = match file {
            Some(file) => quoted_path(file).map_err(Failure::Input)? + "\n",
            None if self.table.len() + 6 * self.lines.len() > MOST_IN_PLACE => {
                return Err(Failure::Input(format!(
                    "{}: it is too long for a lab's own file; add --flows FILE",
                    self.file
                )));
            }
            None => self
                .table
                .lines()
                .fold("|\n".into(), |all: String, row| all + "      " + row + "\n"),
        };
        Ok(format!("{}traffic:\n  schedule:\n    flows: {flows}", self.network))
    }
}
