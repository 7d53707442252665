//! Puts a [`weir_pipeline::Node`] on the wire.
//!
//! A [`PortManager`] attaches the XDP [`Program`] and binds the AF_XDP rings, through which a
//! [`Dataplane`] moves frames. [`RealTime`] is the poll loop, which drives a node by the wall
//! clock.
#![expect(unsafe_code, reason = "frame memory and rings are shared with the kernel")]

mod clock;
mod closing;
mod cut_through;
mod dataplane;
mod gate;
mod machine;
mod port_manager;
mod program;
mod real_time;
mod rings;
mod threads;
mod tx_workers;

pub use closing::close_together;
pub use dataplane::{Dataplane, Spent, Step};
pub use gate::{Gate, Meter};
pub use machine::{Kernel, Machine, Probe};
pub use port_manager::{Options, PortManager, PortMode, Prepared};
pub use program::{Attached, Program, XdpMode};
pub use real_time::RealTime;
pub use rings::{UmemFrame, UmemPool};
pub use threads::Threads;
