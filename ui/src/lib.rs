//! What people look at. [`view`] is the model behind both the page and [`top`], [`live`] keeps one
//! for a running lab, and the [`course`] teaches with that. Reports are the page as one file.
#![forbid(unsafe_code)]

pub mod course;
pub mod live;
mod page;
mod report;
mod results;
mod review;
mod slowdown_plot;
pub mod sweep_report;
pub mod top;
pub mod view;
#[cfg(feature = "wire")]
pub mod wire;

pub use report::report;
pub use review::review;
