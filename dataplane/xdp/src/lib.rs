//! Puts a [`weir_pipeline::Node`] on the wire. All of Weir's `unsafe` code in user space is here.
//!
//! [`host`] finds and creates interfaces, [`examine`] gathers their facts, and [`claim`] prepares
//! them. A [`Keeper`] attaches the XDP [`Program`] and
//! binds the rings through which a [`Dataplane`] moves frames.
//! [`RealTime`] drives a node by the wall's clock.
#![expect(unsafe_code, reason = "frame memory and rings are shared with the kernel")]

pub mod claim;
mod closing;
mod crew;
mod dataplane;
mod error;
pub mod examine;
mod gate;
pub mod host;
mod keeper;
mod program;
mod real_time;
mod rings;
mod threads;

pub use closing::close_together;
pub use dataplane::{Dataplane, Spent, Step};
pub use error::Error;
pub use gate::{Gate, Meter};
pub use keeper::{Keeper, Options, PortMode, Prepared};
pub use program::{Attached, Program, XdpMode};
pub use real_time::RealTime;
pub use rings::{UmemFrame, UmemPool};
pub use threads::Threads;
