//! The lab that is explored, and what is refused before any of it runs.

use std::ops::ControlFlow;

use weir_config::Failure;
use weir_config::yaml::{Node, split_path, unknown_name};

use super::axis::{Axis, Point, assignments};
use crate::expect::Metric;
use crate::fabric::Fabric;
use crate::plan::{Lab, Mode, Purpose, Request};
use crate::results::Results;

/// A metric that names nothing at this many valid points is taken to be misspelt.
const MOST_POINTS_ASKED: usize = 32;

pub(super) struct Subject {
    pub(super) name: String,
    /// With the request's overrides.
    pub(super) document: Node,
    seed: Option<u64>,
    written: Node,
    overrides: Vec<String>,
}

impl Subject {
    pub(super) fn read(request: &Request) -> Result<Self, Failure> {
        let (name, written) = request.read()?;
        let document = Fabric::overridden(written.clone(), &request.overrides)?;
        Ok(Self {
            name,
            document,
            seed: request.seed,
            written,
            overrides: request.overrides.clone(),
        })
    }

    /// The same lab from another text.
    pub(super) fn rewritten(&self, text: &str) -> Result<Self, Failure> {
        let written = Node::from_text("the tuned lab", text)?;
        Ok(Self {
            name: self.name.clone(),
            document: written.clone(),
            seed: self.seed,
            written,
            overrides: Vec::new(),
        })
    }

    pub(super) fn with(&self, settings: &[String]) -> Result<Node, Failure> {
        Ok(Fabric::overridden(self.written.clone(), self.overrides.iter().chain(settings))?)
    }

    pub(super) fn plan(&self, settings: &[String], seed: u64, mode: Mode) -> Result<Lab, Failure> {
        let request = Request { seed: Some(seed), mode, ..Request::default() };
        let lab = Lab::new(&self.name, self.with(settings)?, &request)?;
        self.refuse_real_time(&lab).map(|()| lab)
    }

    /// Plans it without asking for the machine's interfaces.
    pub(super) fn draft(&self, settings: &[String]) -> Result<Lab, Failure> {
        let request = Request { seed: self.seed, ..Request::default() };
        Lab::plan(&self.name, self.with(settings)?, &request, Purpose::Check)
    }

    fn refuse_real_time(&self, lab: &Lab) -> Result<(), Failure> {
        if lab.mode() != Mode::RealTime {
            return Ok(());
        }
        Err(Failure::Input(format!(
            "{}: a lab with programs or outside interfaces runs in real time, and sweep, compare \
             and tune need virtual time",
            self.name
        )))
    }

    pub(super) fn check_as_written(&self) -> Result<(), Failure> {
        self.refuse_real_time(&self.draft(&[])?)
    }

    /// A `--set` of a key that is varied would have no effect.
    pub(super) fn check_not_set(&self, axes: &[Axis]) -> Result<(), Failure> {
        let mut keys = self
            .overrides
            .iter()
            .filter_map(|assignment| Some(assignment.split_once('=')?.0.trim()));
        match keys.find(|key| axes.iter().any(|axis| axis.path() == split_path(key))) {
            Some(key) => {
                Err(Failure::Input(format!("`{key}` is varied, so --set cannot also fix it")))
            }
            None => Ok(()),
        }
    }

    /// Refuses a key that does not exist. A bad value may be good beside another, so it passes.
    pub(super) fn check_keys(&self, axes: &[Axis]) -> Result<(), Failure> {
        for axis in axes {
            self.check_traffic_name(axis)?;
            // A map or a list may have keys of its own.
            let has_keys = |place: &usize| *place == 0 || axis.values[*place].contains('{');
            for place in (0..axis.values.len()).filter(has_keys) {
                match self.draft(&[axis.assignment(place)]) {
                    Ok(lab) => self.refuse_real_time(&lab)?,
                    Err(failure) if failure.to_string().contains("unknown key") => {
                        return Err(failure);
                    }
                    Err(_) => {}
                }
            }
        }
        Ok(())
    }

    /// As an override, a misspelt name would add traffic between all hosts.
    fn check_traffic_name(&self, axis: &Axis) -> Result<(), Failure> {
        let entries = self.document.get("traffic").into_iter().flat_map(Node::entries);
        let names = entries.map(|(name, _)| name.as_str());
        match &axis.path()[..] {
            [section, name, _, ..]
                if section == "traffic" && !names.clone().any(|known| known == name) =>
            {
                let cause = unknown_name("traffic", name, names);
                Err(Failure::Input(format!("--vary {}: {cause}", axis.key)))
            }
            _ => Ok(()),
        }
    }

    /// The lab's seed, and the metrics, each of which must name a value at one of the `points`.
    pub(super) fn survey(
        &self,
        axes: &[Axis],
        points: impl Iterator<Item = Point>,
        queries: &[String],
    ) -> Result<(u64, Vec<Metric>), Failure> {
        let (mut invalid, mut unknown, mut asked) = (None, None, 0);
        let mut metrics: Vec<Option<Metric>> = queries.iter().map(|_| None).collect();
        for point in points {
            let settings = assignments(axes, &point);
            let lab = match self.draft(&settings) {
                Ok(lab) => lab,
                Err(failure) => {
                    invalid.get_or_insert(failure);
                    continue;
                }
            };
            self.refuse_real_time(&lab)?;
            let results = start_and_stop(&lab)?;
            for (metric, query) in
                metrics.iter_mut().zip(queries).filter(|(metric, _)| metric.is_none())
            {
                *metric =
                    Metric::new(query, &results).map_err(|message| unknown = Some(message)).ok();
            }
            if metrics.iter().all(Option::is_some) {
                return Ok((results.seed, metrics.into_iter().flatten().collect()));
            }
            asked += 1;
            if asked == MOST_POINTS_ASKED {
                break;
            }
        }
        let first = invalid.map_or(String::new(), |failure| format!(". The first: {failure}"));
        Err(Failure::Input(
            unknown.unwrap_or(format!("no choice of these settings is valid{first}")),
        ))
    }
}

/// Builds the lab and takes it down, for the shape of its results or to learn that it cannot run.
pub(super) fn start_and_stop(lab: &Lab) -> Result<Results, Failure> {
    lab.run(None, &mut |_| ControlFlow::Break(()))
}
