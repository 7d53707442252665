//! Labs: a whole RoCE network from one file, in virtual time or on the wire.
//!
//! `file` reads the document and `plan` makes a [`Lab`] of it. `run` drives its switches and `host`s
//! on one of three engines, into [`results`], which `expect` judges. [`live`] shows and
//! changes a lab while it runs, and [`course`] teaches with that.
#![forbid(unsafe_code)]

mod built_in;
mod check;
pub mod course;
mod document;
mod expect;
pub mod explore;
mod fabric;
mod file;
mod host;
mod job;
pub mod live;
mod memory;
pub mod ns3;
mod plan;
mod reading;
mod report;
pub mod results;
mod review;
pub mod roce;
mod run;
pub mod schema;
#[cfg(feature = "wire")]
pub mod standing;

pub use built_in::{BUILT_IN, built_in, describe};
pub use plan::{Lab, Mode, Request};
pub use review::review;
pub use run::{Capture, Observer, Progress};
