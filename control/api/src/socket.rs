//! The Unix socket by which a running switch is found.

use std::fs::{self, Permissions};
use std::io;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};
use std::os::unix::net::{UnixListener, UnixStream};
use std::path::{Path, PathBuf};

use rustix::net::{AddressFamily, SocketAddrUnix, SocketFlags, SocketType, socket_with};
use weir_config::Failure;
use weir_linux::host::Namespace;
use weir_linux::outwait;

const FOLDER: &str = "/run/weir";
const NONE_RUNNING: &str = "no switch is running; if one was given --socket, give that here too. \
                            For a lab that is up, give --name";

/// A socket that is listening. Dropping it removes its file.
pub struct Socket {
    pub(crate) listener: UnixListener,
    path: PathBuf,
}

/// Where sockets go by default: the second is for a switch that does not run as root.
fn folders() -> impl Iterator<Item = PathBuf> {
    let own = std::env::var_os("XDG_RUNTIME_DIR").map(|folder| Path::new(&folder).join("weir"));
    [FOLDER.into()].into_iter().chain(own)
}

/// The file name prefix of the sockets of switches in this network namespace.
fn prefix() -> Result<String, Failure> {
    Ok(format!("{}-", Namespace::current()?.id()?))
}

impl Socket {
    /// Listens at `path`, which only its owner and group can open.
    pub fn bind(path: &Path) -> Result<Self, Failure> {
        outwait(|| is_listening(path));
        if is_listening(path) {
            return Err(Failure::Input(format!(
                "another switch is using {}; choose another --socket",
                path.display()
            )));
        }
        let bind = || {
            match fs::symlink_metadata(path) {
                Ok(stale) if stale.file_type().is_socket() => fs::remove_file(path)?,
                Ok(_) => {
                    return Err(io::Error::other("something that is not a socket has that name"));
                }
                Err(_) => {}
            }
            let bound =
                socket_with(AddressFamily::UNIX, SocketType::STREAM, SocketFlags::CLOEXEC, None)?;
            rustix::net::bind(&bound, &SocketAddrUnix::new(path)?)?;
            let socket = Self { listener: bound.into(), path: path.into() };
            // Nobody can connect until it listens, so nobody slips in under a loose umask.
            fs::set_permissions(path, Permissions::from_mode(0o660))?;
            Ok(rustix::net::listen(&socket.listener, 128).map(|()| socket)?)
        };
        bind().map_err(|cause: io::Error| {
            Failure::Input(format!("cannot make the socket {}: {cause}", path.display()))
        })
    }

    /// Listens where [`find`] will look, under the name of the switch's first interface.
    pub fn bind_default(interface: &str) -> Result<Self, Failure> {
        let name = format!("{}{interface}.sock", prefix()?);
        let bind = |folder: PathBuf| {
            fs::create_dir_all(&folder).ok().and_then(|()| Self::bind(&folder.join(&name)).ok())
        };
        folders().find_map(bind).ok_or_else(|| {
            Failure::Machine(format!(
                "cannot make a socket in {FOLDER}; choose a place with --socket"
            ))
        })
    }

    pub fn path(&self) -> &Path {
        &self.path
    }
}

impl Drop for Socket {
    fn drop(&mut self) {
        let _ = fs::remove_file(&self.path);
    }
}

fn is_listening(path: &Path) -> bool {
    UnixStream::connect(path)
        .map_or_else(|cause| cause.kind() == io::ErrorKind::PermissionDenied, |_| true)
}

/// The socket of a running switch: `given`, or else that of the one in this network namespace.
pub fn find(given: Option<&Path>) -> Result<PathBuf, Failure> {
    if let Some(path) = given {
        let failed =
            |cause| Failure::Run(format!("no switch answers at {}: {cause}", path.display()));
        return UnixStream::connect(path).map(|_| path.into()).map_err(failed);
    }
    let paths = folders().flat_map(fs::read_dir).flatten().flatten().map(|entry| entry.path());
    let live = paths.filter(|path| {
        path.extension().is_some_and(|extension| extension == "sock") && is_listening(path)
    });
    let prefix = prefix()?;
    let (mut here, elsewhere): (Vec<_>, Vec<_>) = live.partition(|path| {
        path.file_name().is_some_and(|name| name.to_string_lossy().starts_with(&prefix))
    });
    let list = |paths: &[PathBuf]| {
        paths.iter().map(|path| format!("\n  --socket {}", path.display())).collect::<String>()
    };
    match (here.len(), elsewhere.len()) {
        (1, _) => Ok(here.swap_remove(0)),
        (0, 0) => Err(Failure::Run(NONE_RUNNING.into())),
        (0, _) => Err(Failure::Run(format!(
            "no switch is running in this network namespace; in others there are:{}",
            list(&elsewhere)
        ))),
        _ => Err(Failure::Input(format!(
            "several switches are running here; choose one:{}",
            list(&here)
        ))),
    }
}
