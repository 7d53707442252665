//! Searches a lab's settings, and then checks the winner on seeds that the search did not use.

use std::time::{Duration, Instant};

use weir_config::Failure;
use weir_config::yaml::Node;

use super::axis::{Axis, Point, assignments};
use super::pool::Pool;
use super::profile::Scope;
use super::proposer::Proposer;
use super::search::{Found, Goal, Search};
use super::seeds_from;
use super::subject::{Subject, start_and_stop};
use super::trial::{Summary, Trial, queries};
use super::tuned::{Change, Comparison, Effort, Outcome, Tuned};
use crate::document::{portable_yaml, present_value};
use crate::expect::Metric;
use crate::plan::{Mode, Request};

/// Fine enough that a step between round values costs little.
const USUAL_STEPS: usize = 21;
/// If none of this many random points is valid, the ranges are taken to be wrong.
const POINTS_SURVEYED: usize = 500;

/// What to search for, and how hard.
#[derive(Debug)]
pub struct Brief {
    pub vary: Vec<String>,
    pub goal: Goal,
    pub objective: String,
    /// What else to compare before and after. Without any, the usual ones.
    pub metrics: Vec<String>,
    /// The most runs that the search may take.
    pub budget: usize,
    pub time_limit: Option<Duration>,
    pub search_seeds: usize,
    pub check_seeds: usize,
    pub confirms_on_wire: bool,
    /// Refuse a search that can give no switch's profile.
    pub needs_profile: bool,
}

/// A search that is ready to run.
pub struct Tuner {
    brief: Brief,
    subject: Subject,
    axes: Vec<Axis>,
    /// The objective is first.
    metrics: Vec<Metric>,
    seed: u64,
}

impl Tuner {
    /// Refuses bad input, and a machine that could not confirm the result. It runs nothing.
    pub fn new(request: &Request, brief: Brief) -> Result<Self, Failure> {
        if brief.search_seeds == 0 || brief.check_seeds == 0 || brief.budget < brief.search_seeds {
            return Err(Failure::Input(format!(
                "--budget {} is too few runs to try one point on {} seeds",
                brief.budget, brief.search_seeds
            )));
        }
        let (subject, axes) = (Subject::read(request)?, Axis::parse_all(&brief.vary, USUAL_STEPS)?);
        if axes.iter().any(|axis| axis.key == "expect") {
            return Err(Failure::Input(
                "--vary expect: that is what the search must keep; --set changes it".into(),
            ));
        }
        if brief.needs_profile {
            Scope::new(&axes)
                .map_err(|cause| Failure::Input(format!("--output-profile: {cause}")))?;
        }
        // The lab as it stands is the "before", so it must run and have these results too.
        let queries = queries(Some(brief.objective.trim()), &brief.metrics);
        subject.check_keys(&axes)?;
        subject.check_as_written()?;
        let (seed, metrics) = subject.survey(&[], [Point::new()].into_iter(), &queries)?;
        let mut proposer = Proposer::new(&axes, seed, |_| true);
        let points = [start(&subject, &axes)].into_iter();
        subject.survey(&axes, points.chain((0..POINTS_SURVEYED).map(|_| proposer.any())), &[])?;
        if brief.confirms_on_wire {
            start_and_stop(&subject.plan(&[], seed, Mode::Wire)?)?;
        }
        Ok(Self { brief, subject, axes, metrics, seed })
    }

    pub fn run(self, pool: &Pool) -> Result<Tuned, Failure> {
        let Brief { goal, search_seeds, check_seeds, .. } = self.brief;
        let seeds = seeds_from(self.seed, 0, search_seeds);
        let Found { best, points, runs, is_cut_short } = self.search(pool, &seeds)?;
        let mut tuned = Tuned {
            lab: self.subject.name.clone(),
            goal,
            objective: self.metrics[0].text().into(),
            outcome: Outcome::NothingMeetsExpect,
            search: Effort {
                seeds,
                points,
                runs,
                reached_time_limit: is_cut_short && !pool.is_stopped(),
                best: best.as_ref().map(|best| Summary::new(&best.trials, &self.metrics)),
            },
            settings: best.as_ref().map_or(Vec::new(), |best| self.changes(&best.point)),
            check: None,
            wire: None,
            wire_error: None,
            profile: None,
            switch_profile: None,
            not_in_profile: Vec::new(),
            metrics: Vec::new(),
        };
        if let Some(best) = best.filter(|best| best.passes()) {
            let text = self.tuned_lab(&best.point)?;
            // What is checked is the text that the user gets.
            let after = self.subject.rewritten(&text)?;
            let held_out = seeds_from(self.seed, search_seeds, check_seeds);
            tuned.check = self.compare(pool, &after, &held_out, Mode::Virtual)?;
            tuned.outcome =
                tuned.check.as_ref().map_or(Outcome::Interrupted, |check| check.outcome);
            if tuned.passed() && self.brief.confirms_on_wire {
                // If the machine fails now, what the search found is still worth printing.
                match self.compare(pool, &after, &held_out[..1], Mode::Wire) {
                    Ok(wire) => tuned.wire = wire,
                    Err(failure) => tuned.wire_error = Some(failure.to_string()),
                }
                tuned.outcome = match &tuned.wire {
                    Some(wire) if wire.outcome == Outcome::Improved => Outcome::Improved,
                    None if tuned.wire_error.is_none() => Outcome::Interrupted,
                    _ => Outcome::NotConfirmedOnWire,
                };
            }
            tuned.profile =
                (tuned.passed() || tuned.outcome == Outcome::Interrupted).then_some(text);
            if let Some(mut scope) = Scope::new(&self.axes).ok().filter(|_| tuned.profile.is_some())
            {
                tuned.switch_profile = Some(scope.profile(after.document)?);
                tuned.not_in_profile = scope.left_out;
            }
        } else if pool.is_stopped() {
            tuned.outcome = Outcome::Interrupted;
        }
        Ok(Tuned { metrics: self.metrics, ..tuned })
    }

    fn search(&self, pool: &Pool, seeds: &[u64]) -> Result<Found, Failure> {
        let plan = |point: &Point, seed| {
            self.subject.plan(&assignments(&self.axes, point), seed, Mode::Virtual)
        };
        let deadline = self.brief.time_limit.and_then(|limit| Instant::now().checked_add(limit));
        let mut failure = None;
        let mut evaluate = |jobs: &[(Point, u64)]| {
            let digest = |results: &_| Trial::new(results, &self.metrics);
            let outcomes = pool.run(jobs, deadline, |(point, seed)| plan(point, *seed), digest);
            outcomes
                .into_iter()
                .map(|outcome| outcome?.map_err(|cause| failure = Some(cause)).ok())
                .collect()
        };
        // Planning is quick beside a run, so a point that is not valid costs none of the budget.
        let is_valid = |point: &Point| pool.is_stopped() || plan(point, self.seed).is_ok();
        pool.begin("search", self.brief.budget);
        let found = Search::new(self.brief.goal, seeds, self.brief.budget, &mut evaluate)
            .run(Proposer::new(&self.axes, self.seed, is_valid), start(&self.subject, &self.axes));
        failure.map_or(Ok(found), Err)
    }

    fn changes(&self, point: &Point) -> Vec<Change> {
        let change = |(axis, &place): (&Axis, &usize)| Change {
            key: axis.key.clone(),
            before: present_value(&self.subject.document, &axis.path()),
            after: axis.values[place].clone(),
            is_at_range_end: axis.is_ordered && (place == 0 || place + 1 == axis.values.len()),
        };
        self.axes.iter().zip(point).map(change).collect()
    }

    fn tuned_lab(&self, point: &Point) -> Result<String, Failure> {
        let (name, verb) = (&self.subject.name, self.brief.goal.verb());
        let description = format!("{name}, tuned to {verb} {}.", self.metrics[0].text());
        let mut document = self.subject.with(&assignments(&self.axes, point))?;
        document.merge(Node::scalar(description, &document.origin).under("description"));
        Ok(portable_yaml(document))
    }

    /// Runs the lab as it was and as it is `after`, on the same seeds. None if it is interrupted.
    fn compare(
        &self,
        pool: &Pool,
        after: &Subject,
        seeds: &[u64],
        mode: Mode,
    ) -> Result<Option<Comparison>, Failure> {
        let sides = [&self.subject, after].into_iter();
        let jobs: Vec<_> =
            sides.flat_map(|subject| seeds.iter().map(move |&seed| (subject, seed))).collect();
        pool.begin(if mode == Mode::Wire { "on the wire" } else { "check" }, jobs.len());
        let run = |jobs| {
            let plan = |(subject, seed): &(&Subject, u64)| subject.plan(&[], *seed, mode);
            pool.run(jobs, None, plan, |results| Trial::new(results, &self.metrics))
        };
        // A lab on the wire may lock gigabytes of memory, so they take turns.
        let at_once = if mode == Mode::Wire { 1 } else { jobs.len() };
        let trials: Option<Result<Vec<_>, _>> = jobs.chunks(at_once).flat_map(run).collect();
        Ok(trials.transpose()?.map(|trials| {
            let (before, after) = trials.split_at(seeds.len());
            Comparison::new(self.brief.goal, mode, seeds, before, after, &self.metrics)
        }))
    }
}

/// The point nearest to the lab's own settings.
fn start(subject: &Subject, axes: &[Axis]) -> Point {
    let place = |axis: &Axis| {
        let present = present_value(&subject.document, &axis.path());
        present.and_then(|value| axis.nearest(&value)).unwrap_or(axis.values.len() / 2)
    };
    axes.iter().map(place).collect()
}
