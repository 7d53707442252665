//! A lab's file, the changes made to it since it started, and the plan that they come to.

use std::sync::Arc;

use weir_config::Failure;
use weir_config::yaml::{Error, Node, split_path, unknown_name};
use weir_pipeline::units::Duration;

use crate::document::{files_named, keys_of_events};
use crate::file::SETTINGS;
use crate::plan::{Lab, Mode, Request, check_fixed};

#[derive(Clone)]
pub struct Source {
    /// As it was planned at the start. A standing lab's memory is for this one.
    first: Arc<Lab>,
    request: Request,
    /// `KEY=VALUE`, each key once.
    pub changes: Vec<String>,
    pub lab: Arc<Lab>,
}

impl Source {
    pub fn new(name: &str, document: Node, request: &Request) -> Result<Self, Failure> {
        let lab = Arc::new(Lab::new(name, document, request)?);
        let request = Request { overrides: Vec::new(), ..request.clone() };
        Ok(Self { first: Arc::clone(&lab), request, changes: Vec::new(), lab })
    }

    pub fn lab(&self) -> &Lab {
        &self.lab
    }

    /// With more changes, if a run can take them.
    pub fn with(&self, assignments: &[String]) -> Result<Self, Failure> {
        let mut changes = self.changes.clone();
        for assignment in assignments {
            self.check_changeable(assignment)?;
            changes.retain(|earlier| !path_of(earlier).starts_with(&path_of(assignment)));
            changes.push(assignment.clone());
        }
        let request = Request { overrides: changes.clone(), ..self.request.clone() };
        let lab = Lab::new(&self.first.name, self.first.document.clone(), &request)?;
        check_fixed(&self.first.stages[0].setup, &lab.stages[0].setup)
            .map_err(|message| Failure::Input(message.into()))?;
        if lab.mode() != self.first.mode() {
            return Err(Failure::Input("a lab in virtual time runs no programs".into()));
        }
        if lab.mode() == Mode::Standing {
            self.check_fits(&lab)?;
        }
        Ok(Self { changes, lab: lab.into(), ..self.clone() })
    }

    fn check_changeable(&self, assignment: &str) -> Result<(), Error> {
        let change = Node::from_assignment(assignment)?;
        let traffic = (self.first.mode() != Mode::Standing).then_some("traffic");
        let (known, first) = (SETTINGS.into_iter().chain(traffic), &path_of(assignment)[0]);
        if known.clone().all(|key| key != first) {
            return Err(change.error(&[], unknown_name("live setting", first, known)));
        }
        let entries = self.first.document.get("traffic").into_iter().flat_map(Node::entries);
        let names = entries.map(|(name, _)| name.as_str());
        let mut changed = change.get("traffic").into_iter().flat_map(Node::entries);
        if let Some((name, _)) = changed.find(|(name, _)| names.clone().all(|known| known != *name))
        {
            return Err(change.error(&[], unknown_name("traffic", name, names)));
        }
        // Whoever may change a lab may not make it read the machine's files.
        files_named(&change).first().map_or(Ok(()), |(key, _)| {
            Err(change.error(&[], format!("`{key}` cannot name another file while the lab runs")))
        })
    }

    /// Refuses a change that would do nothing, since an event has set the same key.
    pub fn check_events(&self, assignments: &[String], now: Duration) -> Result<(), Failure> {
        let events = keys_of_events(&self.lab.document);
        let overlaps = |key: &[String]| {
            assignments
                .iter()
                .map(|assignment| path_of(assignment))
                .any(|path| path.starts_with(key) || key.starts_with(&path))
        };
        match events.iter().find(|(key, time)| time.contains(&now) && overlaps(key)) {
            Some((key, time)) => Err(Failure::Input(format!(
                "the lab's event at {} has taken over `{}`; the control gives its value before \
                 that",
                time.start,
                key.join(".")
            ))),
            None => Ok(()),
        }
    }

    fn check_fits(&self, lab: &Lab) -> Result<(), Failure> {
        let is_short = |node: &usize| {
            let has = self.first.memory_for(*node);
            let mut needs = has.clone();
            needs.cover(&lab.memory_of(*node));
            needs != has
        };
        (0..lab.stages[0].setup.nodes.len()).find(is_short).map_or(Ok(()), |node| {
            Err(Failure::Input(format!(
                "with this, {} needs more frame memory than it has; bring the lab up with this \
                 setting, and it can be lowered and raised again",
                lab.topology().name(node)
            )))
        })
    }
}

fn path_of(assignment: &str) -> Vec<String> {
    split_path(assignment.split('=').next().unwrap_or_default().trim())
}
