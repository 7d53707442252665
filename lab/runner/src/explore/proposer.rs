//! Chooses the points that a search tries, each of them once.

use std::collections::HashSet;

use super::axis::{Axis, Point, grid, grid_size};

/// Tries at a new and valid point of one kind, before another kind will do.
const ATTEMPTS: usize = 40;
/// A grid up to this size is gone through for what chance has missed.
const SMALL_GRID: usize = 10_000;

pub(super) struct Proposer<'a, V> {
    axes: &'a [Axis],
    is_valid: V,
    seen: HashSet<Point>,
    random: fastrand::Rng,
}

impl<'a, V: Fn(&Point) -> bool> Proposer<'a, V> {
    pub(super) fn new(axes: &'a [Axis], seed: u64, is_valid: V) -> Self {
        Self { axes, is_valid, seen: HashSet::new(), random: fastrand::Rng::with_seed(seed) }
    }

    /// The point, if it is new and valid.
    pub(super) fn offer(&mut self, point: Point) -> Option<Point> {
        (self.seen.insert(point.clone()) && (self.is_valid)(&point)).then_some(point)
    }

    /// Up to `count` points that cover each axis evenly: a Latin hypercube.
    pub(super) fn spread(&mut self, count: usize) -> Vec<Point> {
        let mut points = vec![Point::new(); count];
        for axis in self.axes {
            for (stratum, point) in points.iter_mut().enumerate() {
                let length = axis.values.len();
                point.push((stratum * length + self.below(length)) / count);
            }
            for last in 1..count {
                points.swap(last, self.below(last + 1));
            }
        }
        points
            .into_iter()
            .filter_map(|point| self.offer(point).or_else(|| self.anywhere()))
            .collect()
    }

    /// A point within `reach` of `parent`, as a share of each axis, or else further away.
    pub(super) fn near(&mut self, parent: &Point, reach: f64) -> Option<Point> {
        let attempt = |attempt: usize| {
            let point = self.step(parent, reach * (1.0 + attempt as f64 / 8.0));
            self.offer(point)
        };
        (0..ATTEMPTS).find_map(attempt).or_else(|| self.anywhere())
    }

    /// Moves along one axis and perhaps others, since settings often help only together.
    fn step(&mut self, parent: &Point, reach: f64) -> Point {
        let (mut point, surely) = (parent.clone(), self.below(self.axes.len()));
        for (index, (place, axis)) in point.iter_mut().zip(self.axes).enumerate() {
            let length = axis.values.len();
            if index != surely && self.below(self.axes.len().max(2)) > 0 {
                continue;
            }
            let stride = 1 + self.below((reach * length as f64).ceil().max(1.0) as usize);
            *place = match (axis.is_ordered, self.random.bool()) {
                (false, _) => self.below(length),
                (true, true) => (*place + stride).min(length - 1),
                (true, false) => place.saturating_sub(stride),
            };
        }
        point
    }

    fn anywhere(&mut self) -> Option<Point> {
        let axes = self.axes;
        if self.seen.len() == grid_size(axes) {
            return None;
        }
        let by_chance = (0..ATTEMPTS).find_map(|_| {
            let point = self.any();
            self.offer(point)
        });
        let is_small = grid_size(axes) <= SMALL_GRID;
        by_chance
            .or_else(|| grid(axes).take_while(|_| is_small).find_map(|point| self.offer(point)))
    }

    /// Perhaps one that has been tried, or is not valid.
    pub(super) fn any(&mut self) -> Point {
        self.axes.iter().map(|axis| self.below(axis.values.len())).collect()
    }

    /// Draws 64 bits whatever the machine's word is, so that every machine searches alike.
    fn below(&mut self, limit: usize) -> usize {
        self.random.u64(..limit.max(1) as u64) as usize
    }
}
