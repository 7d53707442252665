//! The machine's side: privileges, interfaces, namespaces and the programs in them.

mod addresses;
pub(crate) mod ethtool;
pub(crate) mod features;
mod injector;
mod link;
mod monitor;
mod namespace;
mod netlink;
mod privileges;
mod processes;
pub(crate) mod query;
pub(crate) mod usage;
mod user;

pub use addresses::has_ipv6;
pub use injector::Injector;
pub(crate) use link::DeviceDrops;
pub use link::{Device, Link};
pub(crate) use monitor::{LinkMonitor, await_carriers};
pub use namespace::{Namespace, VethEnd};
pub use netlink::Netlink;
pub use privileges::{Privilege, raise_file_limit, require};
pub(crate) use privileges::{lockable_memory, missing_capabilities};
pub use processes::{ProcessSpace, spawn_in};
pub use user::User;
