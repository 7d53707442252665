//! Other tools' files, turned into Weir's and written from them. Each conversion names what it could
//! not carry over.
#![forbid(unsafe_code)]

pub mod dcb;
pub mod export;
mod notes;
pub mod ns3;
pub mod nvue;
pub mod sonic;
mod tally;
