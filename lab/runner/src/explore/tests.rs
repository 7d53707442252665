use proptest::prelude::*;

use super::axis::{Axis, Point};
use super::proposer::Proposer;
use super::search::{Found, Goal, Search};
use super::trial::Trial;

fn values(list: &str) -> Vec<String> {
    Axis::parse_all(&[format!("key={list}")], 5).unwrap().remove(0).values
}

#[test]
fn ranges_are_round_values_in_their_own_units() {
    for (range, expected) in [
        ("10KB..1MB", "10KB 30KB 100KB 300KB 1MB"),
        ("10KB..1MB:3", "10KB 100KB 1MB"),
        ("0..1MB", "0 250KB 500KB 750KB 1MB"),
        ("100KB..1MB:4:linear", "100KB 400KB 700KB 1MB"),
        ("256KiB..2MiB", "256KiB 512KiB 1MiB 2MiB"),
        ("256..4096", "256 512 1024 2048 4096"),
        ("256B..4096B:3", "256B 1KiB 4096B"),
        ("1..6", "1 2 3 4 5 6"),
        ("1..3:50", "1 2 3"),
        ("1/64..1", "1/64 1/32 1/16 1/8 1/4 1/2 1"),
        ("1/64..2", "1/64 1/32 1/16 1/8 1/4 1/2 1 2"),
        ("1%..100%", "1% 3% 10% 30% 100%"),
        ("0.1..0.5", "0.1 0.2 0.3 0.4 0.5"),
        ("10us..1ms:3", "10us 100us 1ms"),
        ("10m..100km", "10m 100m 1km 10km 100km"),
        ("10M..100G", "10M 100M 1G 10G 100G"),
        ("10M..50M", "10M 20M 30M 40M 50M"),
        ("off,1KB..3KB:3,2KB", "off 1KB 2KB 3KB"),
    ] {
        assert_eq!(values(range).join(" "), expected, "{range}");
    }
}

#[test]
fn a_list_keeps_the_commas_and_dots_inside_its_values() {
    assert_eq!(
        values("{min: 5KB, max: 50KB},h1..h8, [h1,h2],null,'a, b'"),
        ["{min: 5KB, max: 50KB}", "h1..h8", "[h1, h2]", "null", "\"a, b\""]
    );
}

proptest! {
    #[test]
    fn no_range_panics_or_repeats_a_value(
        list in "([0-9]{1,20}(e-?[0-9]{1,3}|\\.[0-9])?(KB|MiB|%|/8|G|us|m)?(\\.\\.|:|,|:log)?){1,4}"
    ) {
        if let Ok(axes) = Axis::parse_all(&[format!("key={list}")], 5) {
            let distinct: std::collections::HashSet<_> = axes[0].values.iter().collect();
            prop_assert!(!distinct.is_empty() && distinct.len() == axes[0].values.len());
        }
    }
}

/// Searches 41 values on each of three axes. `judge` gives a run's objective and shortfall.
fn search(seed: u64, budget: usize, judge: impl Fn(&Point, u64) -> (f64, f64)) -> Found {
    let axes = Axis::parse_all(&["a", "b", "c"].map(|key| format!("{key}=0..40")), 21).unwrap();
    let trial = |(point, seed): &(Point, u64)| {
        let (value, shortfall) = judge(point, *seed);
        let faults = (shortfall > 0.0).then(|| ("it fails".into(), None)).into_iter().collect();
        Some(Trial { values: vec![Some(value)], faults, shortfall, ..Trial::default() })
    };
    let mut evaluate = |jobs: &[(Point, u64)]| jobs.iter().map(trial).collect();
    Search::new(Goal::Minimize, &[1, 2, 3], budget, &mut evaluate)
        .run(Proposer::new(&axes, seed, |point| point[0] <= point[1]), vec![40, 40, 40])
}

#[test]
fn the_search_climbs_into_a_region_that_chance_would_miss() {
    // 125 points of 68,921 pass, and the objective pulls away from them.
    let judge = |point: &Point, _| {
        let misses =
            point.iter().zip([8, 30, 12]).map(|(at, target)| at.abs_diff(target).saturating_sub(2));
        (-(point[2] as f64), misses.sum::<usize>() as f64)
    };
    for seed in 0..20 {
        let found = search(seed, 200, judge);
        assert!(found.runs <= 200 && found.best.unwrap().passes(), "seed {seed}");
    }
}

#[test]
fn a_point_that_passes_on_one_seed_only_does_not_win() {
    let judge = |point: &Point, seed| (point[2] as f64, f64::from(seed == 3 && point[2] < 3));
    for seed in 0..20 {
        let best = search(seed, 200, judge).best.unwrap();
        assert!(
            best.trials.len() == 3 && (3..10).contains(&best.point[2]),
            "seed {seed}: {best:?}"
        );
    }
}

#[test]
fn the_search_keeps_to_any_budget_and_to_valid_points() {
    for budget in 3..40 {
        let found = search(1, budget, |point, _| {
            assert!(point[0] <= point[1]);
            (point[1] as f64, 0.0)
        });
        assert!(found.runs <= budget && found.best.unwrap().trials.len() == 3, "{budget}");
    }
}
