//! The HTTP API: `server` runs a daemon behind `routes`, `watched` does as much for a standing
//! lab, and [`Client`] is how the commands reach either.

mod client;
mod routes;
mod server;
mod watched;

pub use client::Client;
pub use server::{Doors, Reload, serve};
pub use watched::serve_aside;
