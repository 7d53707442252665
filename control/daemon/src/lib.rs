//! A switch or a NIC on real interfaces.
//!
//! [`preflight`] and the [`doctor`] judge the machine, and a [`Daemon`] runs the switch, changes it
//! live, speaks LLDP and has its [`metrics`]. Serving any of that over HTTP is `weir-api`'s job.
#![forbid(unsafe_code)]

pub mod control_plane;
pub mod daemon;
pub mod doctor;
mod lldp;
pub mod metrics;
pub mod nic;
pub mod preflight;
pub mod probe;

pub use daemon::{Daemon, Managed};
