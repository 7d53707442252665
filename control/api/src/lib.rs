//! The HTTP API of a running switch: [`serve`] runs a daemon behind it, and [`Client`] is how the
//! commands reach it.
#![forbid(unsafe_code)]

mod client;
mod routes;
mod server;
mod site;
pub mod socket;

pub use client::Client;
pub use routes::lab_router;
pub use server::{Endpoints, Extension, Reload, open_endpoints, serve};
pub use site::{Shared, Site};
