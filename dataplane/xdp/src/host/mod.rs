//! The machine's side: privileges, interfaces and namespaces.

mod claim;
mod ethtool;
mod link;
mod namespace;
mod netlink;
mod privileges;

pub use claim::Claim;
pub use link::{Device, Link};
pub(crate) use link::{DeviceDrops, LinkMonitor};
pub use namespace::{Namespace, VethEnd};
pub use netlink::Netlink;
pub use privileges::{Privilege, raise_file_limit, require};
