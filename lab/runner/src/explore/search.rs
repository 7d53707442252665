//! Looks for the best point within a budget of runs.
//!
//! It spreads a third of the budget over the whole space, and then takes ever shorter steps from
//! the best points so far. A point gets one seed, and the others only if it takes the lead, so luck
//! does not win and few runs go to points that cannot.

use serde::Serialize;

use super::Spread;
use super::axis::Point;
use super::proposer::Proposer;
use super::trial::Trial;

/// The points of one round. It is not the number of cores, so that every machine finds the same.
const ROUND: usize = 8;
/// The ranks of the points that a round's steps start from.
const PARENTS: [usize; ROUND] = [0, 0, 1, 0, 2, 0, 1, 3];
/// How many leaders get their other seeds between two rounds.
const LEADERS_A_ROUND: usize = 3;
/// With a large budget and a time limit, spreading must leave time for the steps.
const MOST_SPREAD: usize = 200;
/// The longest step, as a share of an axis.
const FIRST_REACH: f64 = 0.4;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Goal {
    Minimize,
    Maximize,
}

impl Goal {
    pub(super) fn verb(self) -> &'static str {
        if self == Self::Minimize { "minimize" } else { "maximize" }
    }

    /// Less is better, and no value is worst.
    pub(super) fn cost(self, value: Option<f64>) -> f64 {
        value.map_or(f64::INFINITY, |value| if self == Self::Minimize { value } else { -value })
    }
}

#[derive(Debug)]
pub(super) struct Candidate {
    pub(super) point: Point,
    first_seed: u64,
    /// On that seed, and perhaps the others. The objective is each one's first value.
    pub(super) trials: Vec<Trial>,
}

impl Candidate {
    pub(super) fn passes(&self) -> bool {
        self.trials.iter().all(|trial| trial.faults.is_empty())
    }

    /// Whatever meets the expectations beats whatever does not. Among failures the nearest miss
    /// wins, which leads the search out of a region where all fail.
    fn rank(&self, goal: Goal) -> (bool, f64, f64) {
        let shortfall = self.trials.iter().map(|trial| trial.shortfall).fold(0.0, f64::max);
        (
            !self.passes(),
            shortfall,
            goal.cost(Spread::of(&self.trials, 0).map(|spread| spread.mean)),
        )
    }
}

/// Runs points on seeds. `None` is a run that did not finish, which ends the search.
pub(super) type Evaluate<'a> = dyn FnMut(&[(Point, u64)]) -> Vec<Option<Trial>> + 'a;

pub(super) struct Search<'a> {
    goal: Goal,
    seeds: &'a [u64],
    /// The last to fail a leader. New points meet it first, or the same luck would lead again.
    hardest_seed: u64,
    budget: usize,
    evaluate: &'a mut Evaluate<'a>,
    /// The best first.
    candidates: Vec<Candidate>,
    runs: usize,
    is_cut_short: bool,
}

pub(super) struct Found {
    pub(super) best: Option<Candidate>,
    pub(super) points: usize,
    pub(super) runs: usize,
    pub(super) is_cut_short: bool,
}

impl<'a> Search<'a> {
    /// There is at least one seed, and the budget has a run for each.
    pub(super) fn new(
        goal: Goal,
        seeds: &'a [u64],
        budget: usize,
        evaluate: &'a mut Evaluate<'a>,
    ) -> Self {
        Self {
            goal,
            seeds,
            hardest_seed: seeds[0],
            budget,
            evaluate,
            candidates: Vec::new(),
            runs: 0,
            is_cut_short: false,
        }
    }

    pub(super) fn run(
        mut self,
        mut proposer: Proposer<impl Fn(&Point) -> bool>,
        start: Point,
    ) -> Found {
        let mut first: Vec<_> = proposer.offer(start).into_iter().collect();
        let share = (self.budget / 3).clamp(1, MOST_SPREAD).min(self.room());
        first.extend(proposer.spread(share.saturating_sub(first.len())));
        self.try_points(first);
        self.test_leaders(LEADERS_A_ROUND);
        while self.room() > 0 && !self.candidates.is_empty() {
            let reach = FIRST_REACH * (1.0 - self.runs as f64 / self.budget as f64);
            let parents = PARENTS.iter().take(self.room()).map(|rank| rank % self.candidates.len());
            let points: Vec<_> = parents
                .filter_map(|parent| proposer.near(&self.candidates[parent].point, reach))
                .collect();
            if points.is_empty() {
                break;
            }
            self.try_points(points);
            self.test_leaders(LEADERS_A_ROUND);
        }
        self.test_leaders(usize::MAX);

        let points = self.candidates.len();
        let is_proven = |candidate: &Candidate| {
            candidate.trials.len() == self.seeds.len() && candidate.passes()
        };
        let place = self.candidates.iter().position(is_proven).unwrap_or(0);
        let best = self.candidates.into_iter().nth(place);
        Found { best, points, runs: self.runs, is_cut_short: self.is_cut_short }
    }

    /// How many new points there are runs for, if one of them is to have its other seeds.
    fn room(&self) -> usize {
        let left = (self.budget - self.runs).saturating_sub(self.seeds.len() - 1);
        if self.is_cut_short { 0 } else { left }
    }

    fn try_points(&mut self, points: Vec<Point>) {
        let jobs: Vec<_> = points.into_iter().map(|point| (point, self.hardest_seed)).collect();
        for (trial, (point, first_seed)) in self.spend(&jobs).into_iter().zip(jobs) {
            self.candidates.extend(trial.map(|trial| Candidate {
                point,
                first_seed,
                trials: vec![trial],
            }));
        }
        self.sort();
    }

    /// Gives the leader its other seeds, until one keeps its lead or `most` have lost it.
    fn test_leaders(&mut self, most: usize) {
        for _ in 0..most {
            let Some(leader) = self.candidates.first().filter(|candidate| candidate.passes())
            else {
                return;
            };
            let seeds = self.seeds.iter().filter(|&&seed| seed != leader.first_seed);
            let jobs: Vec<_> = seeds.map(|&seed| (leader.point.clone(), seed)).collect();
            let is_tested = leader.trials.len() == self.seeds.len();
            if is_tested || self.runs + jobs.len() > self.budget || self.is_cut_short {
                return;
            }
            let trials = self.spend(&jobs);
            let fails = |trial: &Option<Trial>| {
                trial.as_ref().is_some_and(|trial| !trial.faults.is_empty())
            };
            if let Some(place) = trials.iter().position(fails) {
                self.hardest_seed = jobs[place].1;
            }
            self.candidates[0].trials.extend(trials.into_iter().flatten());
            self.sort();
        }
    }

    fn spend(&mut self, jobs: &[(Point, u64)]) -> Vec<Option<Trial>> {
        let trials = (self.evaluate)(jobs);
        self.runs += trials.iter().flatten().count();
        self.is_cut_short |= trials.iter().any(Option::is_none);
        trials
    }

    /// Among equals the earlier stays ahead, and the earliest is the nearest to the lab as it was.
    fn sort(&mut self) {
        self.candidates.sort_by(|a, b| {
            let (a, b) = (a.rank(self.goal), b.rank(self.goal));
            a.0.cmp(&b.0).then(a.1.total_cmp(&b.1)).then(a.2.total_cmp(&b.2))
        });
    }
}
