//! What Weir asks of Linux besides moving frames. It knows nothing of the switch.
//!
//! [`host`] finds and creates interfaces, namespaces and processes, [`examine`] gathers an
//! interface's facts, and [`claim`] prepares it for XDP and restores it afterwards. [`stack`]
//! reaches the kernel's own IP stack.
#![expect(unsafe_code, reason = "ioctls, and what a child does between fork and exec")]

pub mod claim;
pub mod error;
pub mod examine;
pub mod host;
pub mod stack;
mod waiting;

pub use error::Error;
pub use waiting::{outwait, wait_until};
