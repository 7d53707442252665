//! Runs programs in a lab's host, such that none outlives the lab.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, Stdio};

use rustix::mount::{MountFlags, MountPropagationFlags, mount, mount_bind, mount_change};
use rustix::thread::{LinkNameSpaceType, UnshareFlags, move_into_link_name_space, unshare_unsafe};

use super::User;
use crate::error::{Doing, Error};

/// A PID namespace. Its first process only waits for the end of a pipe from this one, so however
/// this process ends, the kernel kills every program in it, daemons included.
pub struct ProcessSpace {
    first: Option<Child>,
    namespace: File,
}

impl ProcessSpace {
    pub fn new() -> Result<Self, Error> {
        let mut cat = Command::new("cat");
        cat.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).process_group(0);
        // SAFETY: one system call. With SIGCHLD ignored, the kernel reaps the orphans.
        unsafe { cat.pre_exec(|| Ok(_ = libc::signal(libc::SIGCHLD, libc::SIG_IGN))) };
        let mut start = || {
            let first = on_own_thread(UnshareFlags::NEWPID, || cat.spawn())?;
            let namespace = File::open(format!("/proc/{}/ns/pid", first.id()))?;
            io::Result::Ok(Self { first: Some(first), namespace })
        };
        start().doing("make a PID namespace")
    }

    pub fn namespace(&self) -> &File {
        &self.namespace
    }
}

impl Drop for ProcessSpace {
    fn drop(&mut self) {
        if let Some(mut first) = self.first.take() {
            let _ = first.kill();
            // A PID namespace's init cannot exit until all its processes are reaped, so wait
            // elsewhere.
            let _ = std::thread::Builder::new().spawn(move || first.wait());
        }
    }
}

/// Starts `command` in these namespaces, with its own `/proc` and `/sys`, and `hosts` as its
/// `/etc/hosts`. Without a `user` it runs as this process does.
pub fn spawn_in(
    network: impl AsFd + Sync,
    processes: impl AsFd + Sync,
    hosts: &Path,
    user: Option<&User>,
    command: &mut Command,
) -> io::Result<Child> {
    // SAFETY: one system call, on constant strings. Only a member can mount a namespace's /proc.
    unsafe {
        command.pre_exec(|| Ok(mount(c"proc", c"/proc", c"proc", MountFlags::empty(), None)?))
    };
    if let Some(user) = user {
        user.adopt(command, network.as_fd())?;
    }
    on_own_thread(UnshareFlags::NEWNS | UnshareFlags::FS, || {
        move_into_link_name_space(network.as_fd(), Some(LinkNameSpaceType::Network))?;
        move_into_link_name_space(processes.as_fd(), Some(LinkNameSpaceType::ProcessID))?;
        mount_change("/", MountPropagationFlags::REC | MountPropagationFlags::DOWNSTREAM)?;
        // Conveniences: a machine may have no /etc/hosts, or keep /sys to itself.
        let _ = mount_bind(hosts, "/etc/hosts");
        let _ = mount("sysfs", "/sys", "sysfs", MountFlags::empty(), None);
        command.spawn()
    })
}

/// Runs `work` on a thread that has left the namespaces in `flags`, and ends with it.
fn on_own_thread<T: Send>(
    flags: UnshareFlags,
    work: impl FnOnce() -> io::Result<T> + Send,
) -> io::Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, || {
            // SAFETY: only unsharing the table of descriptors could invalidate them.
            unsafe { unshare_unsafe(flags) }?;
            work()
        })?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}
