//! Labs: a whole RoCE network from one file, in virtual time or on the wire.
//!
//! [`file`] reads the document and [`plan`] makes a [`Lab`] of it. [`run`] drives it on one of
//! three engines, into [`results`], which [`expect`] judges. [`explore`] runs many variants of one
//! lab, and a [`Source`] changes one while it runs.
#![forbid(unsafe_code)]

mod built_in;
pub mod check;
pub mod document;
pub mod expect;
pub mod explore;
pub mod fabric;
pub mod file;
mod memory;
pub mod plan;
mod reading;
pub mod results;
pub mod run;
pub mod schema;
mod source;
mod tasks;

pub use built_in::{BUILT_IN, built_in, describe};
pub use plan::{Lab, Mode, Request};
pub use run::{Capture, Observer, Progress};
pub use source::{LinkState, Source};
pub use weir_sim::engine::Threads;
