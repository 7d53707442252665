//! Gathers facts about interfaces. It changes none, and judges nothing.

mod dcb;
mod device;
mod interface;
pub(crate) mod peer;
mod qdiscs;
pub(crate) mod redirect;

pub use dcb::Dcb;
pub use device::{FirmwareRoce, XdpSupport, xdp_support};
pub use interface::{Interface, XdpHook, ethernet_names};
pub use peer::Peer;
pub use qdiscs::Qdisc;
pub use redirect::{redirect_objection, verifies_cut_through, watch_peer};

pub use crate::host::ethtool::{Channels, FlowControl};
pub use crate::host::features::{Offload, Offloads};
pub use crate::host::usage::Use;

/// A fact, or why it could not be found out.
pub type Known<T> = Result<T, String>;

pub(crate) fn known<T>(outcome: std::io::Result<T>) -> Known<T> {
    outcome.map_err(|cause| cause.to_string())
}

/// For optional driver features: EOPNOTSUPP gives the default, not an error.
fn optional<T: Default>(outcome: std::io::Result<T>) -> Known<T> {
    match outcome {
        Err(cause) if cause.kind() == std::io::ErrorKind::Unsupported => Ok(T::default()),
        outcome => known(outcome),
    }
}

/// Runs `work` on a thread that ends with it, so that it may leave this network namespace.
pub fn on_own_thread<T: Send>(work: impl FnOnce() -> Known<T> + Send) -> Known<T> {
    std::thread::scope(|scope| {
        let thread = known(std::thread::Builder::new().spawn_scoped(scope, work))?;
        thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
    })
}

/// The kernel's release, as `uname -r` prints it.
pub fn release() -> String {
    rustix::system::uname().release().to_string_lossy().into()
}

/// The major and minor numbers of a kernel's release.
pub fn version_in(release: &str) -> Option<(u32, u32)> {
    let mut numbers = release.split(|character: char| !character.is_ascii_digit()).map(str::parse);
    Some((numbers.next()?.ok()?, numbers.next()?.ok()?))
}
