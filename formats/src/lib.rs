//! Other tools' files, turned into Weir's. Each importer names what it could not carry over.
#![forbid(unsafe_code)]

pub mod ns3;
pub mod sonic;
