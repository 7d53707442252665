//! The switch as a state machine: frames and the time go in, frames and deadlines come out.
//!
//! It has no sockets, clock or threads, so the same code runs under AF_XDP and in virtual time.
//! A driver holds a [`Switch`] and a [`FramePool`], and calls it as a [`Node`].
//!
//! A frame passes `switch::ingress` (VLAN, forwarding), `switch::admission` and `buffer` (XOFF),
//! `queues` and `scheduler`, `switch::egress` (ECN, tags) and `link` (pause timers, pacing).
#![forbid(unsafe_code)]

mod buffer;
pub mod buffer_policy;
pub mod counters;
mod ecn;
pub mod headroom;
mod heap_pool;
mod keepalive;
pub mod kernel;
mod lacp;
pub mod lag;
mod link;
mod mac_table;
pub mod memory;
mod node;
mod policer;
mod queues;
mod router;
mod scheduled;
mod scheduler;
pub mod settings;
mod switch;
pub mod tap;
pub mod units;
mod vlan;
mod watchdog;
pub mod wire;

pub use heap_pool::{HeapFrame, HeapPool};
pub use link::Transmitter;
pub use mac_table::MacEntry;
pub use node::{FramePool, Intake, Node, Ring, Room};
pub use scheduler::ClassScheduler;
pub use switch::{Forwarded, Notice, SHORTCUT_REVIEW, Shortcut, Switch};
