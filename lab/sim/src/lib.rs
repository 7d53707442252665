//! A simulator of RoCEv2 networks, in virtual time.
//!
//! Its switches are Weir's own pipeline, the code that also moves real frames. Its hosts are models,
//! which send valid RoCEv2 frames and check every byte that they receive. A run depends only on its
//! settings and its seed.
//!
//! Make a [`Topology`], give it settings with a [`Builder`], and drive the [`Simulation`]:
//!
//! ```
//! use weir_sim::units::{Bytes, Duration};
//! use weir_sim::{Builder, FlowSpec, Shape};
//!
//! let mut simulation = Builder::new(Shape::star(3)?.topology()?).build()?;
//! let first = simulation.add_flow(FlowSpec::write("h1", "h3").size(Bytes(4_000_000)))?;
//! simulation.run_for(Duration::from_micros(50));
//!
//! // A second sender joins, and a queue builds at the port that leads to h3.
//! simulation.add_flow(FlowSpec::write("h2", "h3").size(Bytes(4_000_000)))?;
//! simulation.run_for(Duration::from_micros(100));
//! assert!(simulation.queue("s1", "h3", "roce")?.egress.depth_bytes > 1_000_000);
//!
//! assert!(simulation.run_until_idle(Duration::from_millis(10)));
//! assert_eq!(simulation.flow(first).delivered, 4_000_000);
//! assert_eq!(simulation.drops().total(), 0);
//! # Ok::<(), weir_sim::Error>(())
//! ```
//!
//! Two traits let you add to it from outside: a [`congestion::Algorithm`] for the hosts, and a
//! [`BufferPolicy`](buffer_policy::BufferPolicy) for the switches. `examples/` has one of each.
//!
//! `weir lab run` is a client of [`engine`], the layer below [`Simulation`].
#![forbid(unsafe_code)]

mod builder;
mod class;
pub mod congestion;
pub mod engine;
mod error;
pub mod flow;
mod flow_spec;
pub mod host;
pub mod job;
pub mod roce;
pub mod setup;
mod simulation;
pub mod tester;
pub mod timeouts;
pub mod topology;

pub use builder::Builder;
pub use class::Class;
pub use error::Error;
pub use flow_spec::FlowSpec;
pub use setup::LinkSetup;
pub use simulation::{FlowId, LAST_MOMENT, Simulation};
pub use topology::{Shape, Topology};
pub use weir_pipeline::{buffer_policy, counters, settings, units};
