//! Puts a [`weir_pipeline::Node`] on the wire. All of Weir's `unsafe` code in user space is here.
//!
//! [`host`] finds, prepares and creates interfaces. A [`Dataplane`] attaches the XDP [`Program`]
//! and moves frames through one UMEM. [`RealTime`] drives a node by the wall's clock.
#![expect(unsafe_code, reason = "frame memory and rings are shared with the kernel")]

mod dataplane;
mod error;
pub mod examine;
pub mod host;
mod program;
mod real_time;
mod rings;

pub use dataplane::{Dataplane, PortMode};
pub use error::Error;
pub use program::{Program, XdpMode};
pub use real_time::RealTime;
pub use rings::{UmemFrame, UmemPool};
