//! A way to see the frames that pass a switch, for captures.

use crate::counters::DropReason;
use crate::units::{PortId, Priority, Time};

/// What happened to a frame.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TapPoint {
    Received,
    Sent,
    Dropped(DropReason),
}

#[derive(Clone, Copy, Debug)]
pub struct Sighting {
    pub port: PortId,
    /// None for pause frames, LLDP and the switch's own frames.
    pub priority: Option<Priority>,
    pub point: TapPoint,
    pub at: Time,
}

/// Is shown every frame on the frame path, so it must never wait.
pub trait Tap: Send {
    /// Returns false if it wanted the frame and had no room for it.
    fn see(&mut self, sighting: Sighting, frame: &[u8]) -> bool;
}
