//! The parts under [`Simulation`](crate::Simulation), for a program that drives a network itself.
//!
//! A [`Network`] is the state of every node and cable. [`LabClock`] moves it on in virtual time, and
//! a [`Medium`] carries its frames: in [`Memory`], or through a kernel.

mod cable;
mod clock;
mod event_queue;
mod flows;
mod frame;
mod medium;
mod network;
mod readings;
mod region;
mod threads;
mod trace;

pub use cable::{Cable, Cables, Recorder};
pub use clock::LabClock;
pub use flows::{Place, Start};
pub use frame::{Frames, LabFrame};
pub use medium::{FrameOf, Medium, Memory};
pub use network::{Element, Network};
pub use readings::{FlowReading, Losses, Path, Reads, RoundTrips};
pub use threads::Threads;
pub use trace::trace_path;
