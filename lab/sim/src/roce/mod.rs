//! RoCEv2 on the wire (IBTA volume 1, annex A17): the transport headers, the ICRC, and the frame
//! around them.

mod envelope;
mod icrc;
mod packet;

pub use envelope::{Endpoint, Envelope};
pub(crate) use icrc::write_icrc;
pub(crate) use packet::{Aeth, Malformed, Position, Reth, opcode, sequence_near};
pub use packet::{Operation, Packet};

#[cfg(test)]
mod tests;
