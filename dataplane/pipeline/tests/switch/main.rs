//! The whole switch in virtual time, driven frame by frame.

mod behaviour;
mod bench;
mod changes;
mod fabrics;
mod findings;
mod invariants;
mod kernel;
mod lags;
mod ports;
mod watchdog;
