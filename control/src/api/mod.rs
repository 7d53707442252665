//! The HTTP API: `server` runs a daemon behind `routes`, `guard` watches the TCP side, and
//! [`Client`] is how the commands reach it.

mod client;
mod guard;
mod routes;
mod server;

pub use client::Client;
pub use guard::Guard;
pub use server::{Doors, Reload, serve};
