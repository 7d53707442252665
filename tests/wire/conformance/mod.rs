//! The behaviours that SONiC's and Linux's suites assert of hardware. `docs/conformance.md` maps them.

mod buffers;
mod classes;
mod ecn;
mod pauses;
mod scheduling;
mod watchdog;

pub(crate) fn tests() -> Vec<crate::Test> {
    [buffers::tests, classes::tests, ecn::tests, pauses::tests, scheduling::tests, watchdog::tests]
        .into_iter()
        .flat_map(|tests| tests())
        .collect()
}
