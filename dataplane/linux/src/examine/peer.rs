//! The other end of a veth, which may be in another network namespace.

use std::collections::HashSet;
use std::fs::{self, File};
use std::os::fd::{AsFd, AsRawFd};
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;

use rustix::thread::{LinkNameSpaceType, move_into_link_name_space};

use super::{Channels, Known, Offloads, Qdisc, known, on_own_thread, qdiscs};
use crate::host::query::{self, attribute, bytes_at, find};
use crate::host::{Link, Netlink, ethtool, features};

// From linux/net_namespace.h.
const NAMESPACE_ID: u16 = 1;
const NAMESPACE_FD: u16 = 3;

#[derive(Clone, Debug)]
pub struct Peer {
    pub name: String,
    /// A file that names its namespace, if that is not this one.
    pub namespace: Option<PathBuf>,
    pub is_enabled: bool,
    pub mtu: u32,
    pub(crate) channels: Channels,
    pub offloads: Known<Offloads>,
    pub qdiscs: Known<Vec<Qdisc>>,
}

pub(super) fn of(veth: &Link) -> Known<Peer> {
    visit(veth, |netlink, link, namespace| {
        Ok(Peer {
            namespace,
            is_enabled: link.is_enabled(),
            mtu: link.mtu,
            channels: ethtool::channels(netlink, &link.name).unwrap_or_default(),
            offloads: known(features::offloads(link.index)),
            qdiscs: known(qdiscs::added_to(link.index)),
            name: link.name,
        })
    })
}

/// Runs `work` on the other end, in its namespace. That is looked up afresh each time: holding it
/// open would keep it, and the veth, from going when its owner deletes it.
pub(crate) fn visit<T: Send>(
    veth: &Link,
    work: impl FnOnce(&Netlink, Link, Option<PathBuf>) -> Known<T> + Send,
) -> Known<T> {
    let index = veth.peer.ok_or("the kernel names none")?;
    let here = move |path| {
        let netlink = Netlink::open().map_err(|error| error.to_string())?;
        work(&netlink, netlink.link_by_index(index).ok_or("it is gone")?, path)
    };
    let Some(id) = veth.peer_namespace else { return here(None) };
    let (path, file) = find_namespace(id).ok_or(
        "it is in a network namespace with no name, and no process that this user can see",
    )?;
    on_own_thread(|| {
        move_into_link_name_space(file.as_fd(), Some(LinkNameSpaceType::Network))
            .map_err(|_| "entering its network namespace takes CAP_SYS_ADMIN")?;
        here(Some(path))
    })
}

/// The kernel cannot open a namespace by its nsid, so this asks for the nsid of each visible one.
fn find_namespace(id: i32) -> Option<(PathBuf, File)> {
    let entries =
        |folder| fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let paths = entries("/run/netns").chain(entries("/proc").map(|process| process.join("ns/net")));
    let mut seen = HashSet::new();
    paths
        .filter(|path| {
            fs::metadata(path).is_ok_and(|file| file.is_file() && seen.insert(file.ino()))
        })
        .filter_map(|path| File::open(&path).ok().map(|file| (path, file)))
        .find(|(_, file)| id_of(file) == Some(id))
}

fn id_of(namespace: &File) -> Option<i32> {
    let about = attribute(NAMESPACE_FD, &namespace.as_raw_fd().to_ne_bytes());
    let reply = query::route(libc::RTM_GETNSID, [0; 4], &about).ok()?;
    bytes_at(find(&reply, NAMESPACE_ID)?, 0).map(i32::from_ne_bytes)
}
