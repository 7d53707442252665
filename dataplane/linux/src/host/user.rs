//! The user who ran `sudo`, and network namespaces in which their programs have network rights.

use std::ffi::{CStr, OsStr};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd, OwnedFd};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};

use rustix::process::{Gid, Uid};
use rustix::thread::{
    CapabilitySet, CapabilitySets, LinkNameSpaceType, UnshareFlags,
    configure_capability_in_ambient_set, move_into_link_name_space, set_capabilities,
    set_keep_capabilities, set_thread_groups, set_thread_res_gid, set_thread_res_uid,
    unshare_unsafe,
};

use super::Namespace;
use crate::error::Error;

const NETWORK_RIGHTS: [CapabilitySet; 3] =
    [CapabilitySet::NET_ADMIN, CapabilitySet::NET_RAW, CapabilitySet::NET_BIND_SERVICE];
/// From linux/nsfs.h.
const NS_GET_USERNS: libc::Ioctl = 0xb701;
const MOST_GROUPS: usize = 65_536;

#[derive(Clone)]
pub struct User {
    id: Uid,
    group: Gid,
    groups: Vec<Gid>,
    /// `USER`, `LOGNAME` and `HOME`, if the machine knows the user.
    variables: Vec<(&'static str, Box<OsStr>)>,
}

impl User {
    /// None unless this process is root by another user's `sudo`.
    pub fn of_sudo() -> Option<Self> {
        let number =
            |name| std::env::var(name).ok()?.parse::<u32>().ok().filter(|&id| id != u32::MAX);
        let id =
            number("SUDO_UID").filter(|&id| id != 0 && rustix::process::geteuid().is_root())?;
        let group = number("SUDO_GID").unwrap_or(id);
        let (mut groups, mut count, mut variables) = (vec![group; MOST_GROUPS], 1, Vec::new());
        // SAFETY: no other thread asks the user database, and `count` is the room in `groups`.
        unsafe {
            if let Some(entry) = libc::getpwuid(id).as_ref() {
                let text = |text| OsStr::from_bytes(CStr::from_ptr(text).to_bytes()).into();
                let all =
                    [("USER", entry.pw_name), ("LOGNAME", entry.pw_name), ("HOME", entry.pw_dir)];
                variables = all.map(|(name, value)| (name, text(value))).into();
                count = MOST_GROUPS as i32;
                libc::getgrouplist(entry.pw_name, group, groups.as_mut_ptr(), &mut count);
            }
        }
        let groups = groups.into_iter().take(count as usize).map(Gid::from_raw).collect();
        Some(Self { id: Uid::from_raw(id), group: Gid::from_raw(group), groups, variables })
    }

    /// Has `command` run as this user, with network rights in `network` and nowhere else. That must
    /// be from [`Namespace::for_a_user`].
    pub(super) fn adopt(&self, command: &mut Command, network: BorrowedFd) -> io::Result<()> {
        // SAFETY: the request takes no argument, and returns a new descriptor.
        let owner = match unsafe { libc::ioctl(network.as_raw_fd(), NS_GET_USERNS) } {
            -1 => return Err(io::Error::last_os_error()),
            // SAFETY: as above.
            descriptor => unsafe { OwnedFd::from_raw_fd(descriptor) },
        };
        let Self { id, group, groups, variables } = self.clone();
        let become_user = move || {
            set_thread_groups(&groups)?;
            set_thread_res_gid(group, group, group)?;
            move_into_link_name_space(owner.as_fd(), Some(LinkNameSpaceType::User))?;
            set_keep_capabilities(true)?;
            set_thread_res_uid(id, id, id)?;
            let all = NETWORK_RIGHTS.into_iter().collect();
            set_capabilities(
                None,
                CapabilitySets { effective: all, permitted: all, inheritable: all },
            )?;
            for right in NETWORK_RIGHTS {
                configure_capability_in_ambient_set(right, true)?;
            }
            Ok(())
        };
        // SAFETY: only system calls, on values that were made before the fork.
        unsafe { command.envs(variables).pre_exec(become_user) };
        Ok(())
    }
}

impl Namespace {
    /// A network namespace that belongs to a new user namespace, where every user is themselves.
    /// Capabilities there reach nothing else of the machine.
    pub fn for_a_user() -> Result<Self, Error> {
        let mut cat = Command::new("cat");
        cat.stdin(Stdio::piped()).stdout(Stdio::null());
        // SAFETY: one system call, which leaves the table of descriptors alone.
        unsafe {
            cat.pre_exec(|| Ok(unshare_unsafe(UnshareFlags::NEWUSER | UnshareFlags::NEWNET)?))
        };
        let mut make = || {
            let mut holder = cat.spawn()?;
            let folder = format!("/proc/{}", holder.id());
            let network = ["uid_map", "gid_map"]
                .iter()
                .try_for_each(|map| std::fs::write(format!("{folder}/{map}"), "0 0 4294967295"))
                .and_then(|()| File::open(format!("{folder}/ns/net")));
            // Waiting closes its input, which ends it.
            holder.wait().and(network)
        };
        make().map(|file| Self(file.into())).map_err(|cause| {
            Error::Unavailable(format!(
                "cannot make a user namespace for the lab's commands: {cause}; --root runs them \
                 as root"
            ))
        })
    }
}
