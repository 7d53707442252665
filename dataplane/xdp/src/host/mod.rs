//! The machine's side: privileges, interfaces, namespaces and the programs in them.

mod addresses;
mod claim;
pub(crate) mod ethtool;
mod injector;
mod link;
mod namespace;
mod netlink;
mod privileges;
mod processes;
pub(crate) mod usage;

pub use addresses::has_ipv6;
pub use claim::Claim;
pub use injector::Injector;
pub use link::{Device, Link};
pub(crate) use link::{DeviceDrops, LinkMonitor};
pub use namespace::{Namespace, VethEnd};
pub use netlink::Netlink;
pub use privileges::{Privilege, raise_file_limit, require};
pub(crate) use privileges::{lockable_memory, missing_capabilities};
pub use processes::{ProcessSpace, spawn_in};
