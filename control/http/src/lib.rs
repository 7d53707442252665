//! What every HTTP server of Weir's has: a runtime, bounded clients, errors as JSON and a guard.

mod clients;
mod guard;
mod refusal;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::{Router, middleware};
pub use clients::accept;
pub use guard::Guard;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use refusal::Refusal;
use serde::Deserialize;
use tokio::runtime::Runtime;
use weir_config::Failure;

/// The one route that needs the token to be read, also under the name of a lab's node.
pub const CAPTURE: &str = "/v1/capture";

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'/').remove(b'=');

/// The body of a change.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Assignments {
    pub set: Vec<String>,
}

/// A TCP port, and who may do what on it.
pub struct TcpEndpoint {
    listener: TcpListener,
    pub address: SocketAddr,
    pub guard: Guard,
}

impl TcpEndpoint {
    /// `address` is `ADDRESS:PORT`, `:PORT` for every IPv4 address, or a port on loopback.
    pub fn open(address: &str, guard: Guard) -> Result<Self, Failure> {
        let whole = match address.strip_prefix(':') {
            Some(port) if !port.contains(':') => format!("0.0.0.0:{port}"),
            _ if !address.contains(':') => format!("127.0.0.1:{address}"),
            _ => address.into(),
        };
        let bound = bind_patiently(&whole).and_then(|listener| Self::new(listener, guard));
        bound.map_err(|cause| {
            let message = format!("cannot listen on `{address}`: {cause}");
            match cause.kind() {
                io::ErrorKind::InvalidInput => {
                    Failure::Input(format!("{message}; write ADDRESS:PORT"))
                }
                _ => Failure::Machine(message),
            }
        })
    }

    /// Opens the first free loopback port from `usual` on. A stable port matters because browsers
    /// key their storage by it.
    pub fn open_near(usual: u16, guard: Guard) -> Result<Self, Failure> {
        let mut ports = (usual..usual + 10).chain([0]);
        let listener = ports.find_map(|port| TcpListener::bind(("127.0.0.1", port)).ok());
        let listener = listener.ok_or(io::ErrorKind::AddrNotAvailable.into());
        listener.and_then(|listener| Self::new(listener, guard)).map_err(unserved)
    }

    fn new(listener: TcpListener, guard: Guard) -> io::Result<Self> {
        listener.set_nonblocking(true)?;
        Ok(Self { address: listener.local_addr()?, listener, guard })
    }

    /// The page's URL. Browsers do not send the `fragment` to a server, so it can carry a token.
    pub fn url(&self, fragment: Option<&str>) -> String {
        let fragment = fragment
            .map(|text| format!("#{}", utf8_percent_encode(text, ESCAPED)))
            .unwrap_or_default();
        if self.address.ip().is_unspecified() {
            format!("http://{}:{}/{fragment}", guard::host_name(), self.address.port())
        } else {
            format!("http://{}/{fragment}", self.address)
        }
    }

    /// Starts to serve `api` behind the guard, and `page`, which holds no secret and which a link
    /// on any site may open. Call it within a runtime.
    pub fn serve(self, api: Router, page: Router, most_clients: usize) -> io::Result<()> {
        let guarded = api.layer(middleware::from_fn_with_state(Arc::new(self.guard), guard::watch));
        let listener = tokio::net::TcpListener::from_std(self.listener)?;
        let listener =
            axum::serve::ListenerExt::tap_io(listener, |stream| drop(stream.set_nodelay(true)));
        tokio::spawn(accept(listener, page.merge(guarded), most_clients));
        Ok(())
    }
}

/// A server that was just killed holds its port until the kernel has torn it down.
fn bind_patiently(address: &str) -> io::Result<TcpListener> {
    let deadline = Instant::now() + Duration::from_secs(3);
    loop {
        match TcpListener::bind(address) {
            Err(cause) if cause.kind() == io::ErrorKind::AddrInUse && Instant::now() < deadline => {
                std::thread::sleep(Duration::from_millis(10))
            }
            outcome => return outcome,
        }
    }
}

pub fn runtime(workers: usize) -> Result<Runtime, Failure> {
    let mut builder = tokio::runtime::Builder::new_current_thread();
    builder.max_blocking_threads(workers).thread_name("weir-control");
    builder.enable_all().build().map_err(unserved)
}

pub fn unserved(cause: io::Error) -> Failure {
    Failure::Machine(format!("cannot serve the API: {cause}"))
}

/// Runs `job` off the runtime's thread, and to its end even if the client leaves.
pub async fn aside<T: Send + 'static>(
    job: impl FnOnce() -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    tokio::task::spawn_blocking(job).await.map_err(|cause| Failure::Run(cause.to_string()))?
}
