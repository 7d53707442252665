//! A lab's file, the changes made to it since it started, and the plan that they come to.

use std::sync::Arc;

use serde::Deserialize;
use weir_config::Failure;
use weir_config::yaml::{Error, Node, Origin, split_path, unknown_name};
use weir_pipeline::units::Duration;

use crate::document::{files_named, keys_of_events};
use crate::file::SETTINGS;
use crate::plan::{Lab, Mode, Names, RAW_IS_FIXED, Request, check_fixed};

#[derive(Clone)]
pub struct Source {
    /// As it was planned at the start. A standing lab's memory is for this one.
    first: Arc<Lab>,
    request: Request,
    /// `KEY=VALUE`, each key once.
    pub changes: Vec<String>,
    /// What has been done to links by hand, as events: for each link, the latest.
    link_events: Vec<(Vec<usize>, Node)>,
    pub lab: Arc<Lab>,
}

/// What can be done to a link by hand.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum LinkState {
    Up,
    Down,
    Cut,
}

impl Source {
    pub fn new(name: &str, document: Node, request: &Request) -> Result<Self, Failure> {
        let lab = Arc::new(Lab::new(name, document, request)?);
        let request = Request { overrides: Vec::new(), ..request.clone() };
        Ok(Self {
            first: Arc::clone(&lab),
            request,
            changes: Vec::new(),
            link_events: Vec::new(),
            lab,
        })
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
        Self { changes, ..self.clone() }.planned()
    }

    /// With the links between two nodes in this state from `now` on, until an event says otherwise.
    pub fn with_link(
        &self,
        ends: &[String; 2],
        state: LinkState,
        now: Duration,
    ) -> Result<Self, Failure> {
        let links =
            self.lab.topology().links_between(&ends[0], &ends[1]).map_err(Failure::Input)?;
        let origin = &Origin::nowhere("the link's event");
        let action = match state {
            LinkState::Up => "link_up",
            LinkState::Down => "link_down",
            LinkState::Cut => "link_cut",
        };
        let keys = [
            ("at".into(), Node::scalar(format_args!("{}ns", now.as_nanos()), origin)),
            (action.into(), Node::list(ends.iter().map(|end| Node::scalar(end, origin)), origin)),
        ];
        let mut link_events = self.link_events.clone();
        link_events.retain(|(earlier, _)| !earlier.iter().all(|link| links.contains(link)));
        link_events.push((links, Node::map(keys, origin)));
        Self { link_events, ..self.clone() }.planned()
    }

    fn planned(self) -> Result<Self, Failure> {
        let mut document = self.first.document.clone();
        if !self.link_events.is_empty() {
            let written = document.get("events").map_or(&[][..], Node::items).iter();
            let events = written.chain(self.link_events.iter().map(|(_, event)| event)).cloned();
            let events = Node::list(events, &document.origin);
            document.merge(events.under("events"));
        }
        let request = Request { overrides: self.changes.clone(), ..self.request.clone() };
        let lab = Lab::new(&self.first.name, document, &request)?;
        if lab.fixed.raw_hosts != self.first.fixed.raw_hosts {
            return Err(Failure::Input(RAW_IS_FIXED.into()));
        }
        check_fixed(&self.first.stages[0].setup, &lab.stages[0].setup)
            .map_err(|message| Failure::Input(message.into()))?;
        if lab.mode() != self.first.mode() {
            return Err(Failure::Input("a lab in virtual time runs no programs".into()));
        }
        if lab.mode() == Mode::Standing {
            self.check_fits(&lab)?;
        }
        Ok(Self { lab: lab.into(), ..self })
    }

    fn check_changeable(&self, assignment: &str) -> Result<(), Error> {
        let change = Node::from_assignment(assignment)?;
        let traffic = (self.first.mode() != Mode::Standing).then_some("traffic");
        let (known, first) = (SETTINGS.into_iter().chain(traffic), &path_of(assignment)[0]);
        if known.clone().all(|key| key != first) {
            let mut message = unknown_name("live setting", first, known);
            if self.first.mode() == Mode::Standing {
                message += "; for a key of one switch or NIC, add --switch";
            }
            return Err(change.error(&[], message));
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
        lab.driven_nodes().find(is_short).map_or(Ok(()), |node| {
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
