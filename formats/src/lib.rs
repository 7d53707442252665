//! Other tools' files, turned into Weir's and written from them. Each conversion names what it could
//! not carry over.
#![forbid(unsafe_code)]

pub mod dcb;
pub mod export;
pub mod goal;
pub mod htsim;
mod notes;
pub mod ns3;
pub mod nvue;
mod rows;
mod schedule;
pub mod sonic;
mod tally;

pub use schedule::Schedule;

/// A switch's or a lab's document, and what its reader should know.
#[derive(Debug, PartialEq)]
pub struct Import {
    pub yaml: String,
    pub notes: Vec<String>,
}
