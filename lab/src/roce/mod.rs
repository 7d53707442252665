//! RoCEv2 on the wire: the transport headers, the ICRC, and the frame around them.

mod envelope;
mod icrc;
mod packet;

pub use envelope::{Envelope, Station};
pub(crate) use icrc::write_icrc;
pub use packet::Packet;
pub(crate) use packet::{Aeth, Malformed, Operation, Position, Reth, opcode, sequence_near};

#[cfg(test)]
mod tests;
