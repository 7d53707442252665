//! The machine's side: privileges, interfaces, namespaces and the programs in them.

mod addresses;
pub(crate) mod ethtool;
pub(crate) mod features;
mod injector;
mod link;
mod listener;
mod monitor;
mod namespace;
mod netlink;
mod privileges;
mod processes;
pub mod query;
pub(crate) mod usage;
mod user;

pub use addresses::has_ipv6;
pub use injector::Injector;
pub(crate) use link::about;
pub use link::{Device, DeviceDrops, Link};
pub use listener::Listener;
pub use monitor::{LinkMonitor, await_carriers};
pub use namespace::{Namespace, VethEnd};
pub use netlink::Netlink;
pub use privileges::{Privilege, lockable_memory, missing_capabilities, raise_file_limit, require};
pub use processes::{ProcessSpace, spawn_in};
pub use user::User;
