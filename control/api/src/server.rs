//! Serves a switch's API, handles its signals and runs its periodic work.

use std::io;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;

use axum::Router;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use weir_config::Failure;
use weir_config::switch::Document;
use weir_daemon::daemon::Daemon;
use weir_http::TcpEndpoint;

use crate::routes::router;
use crate::site::Shared;
use crate::socket::Socket;

const ATTEND_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// The limit is per socket, so that TCP clients cannot lock the operator out of the Unix one.
const MOST_CLIENTS: usize = 128;
const WORKERS: usize = 4;

/// The sockets and signals by which a switch is controlled.
pub struct Endpoints<'a> {
    pub socket: Option<&'a Socket>,
    pub tcp: Option<TcpEndpoint>,
    /// Becomes readable when the server is to stop.
    pub stop: UnixStream,
    pub reload: Option<Reload>,
}

pub struct Reload {
    /// Has a byte for each SIGHUP.
    pub signal: UnixStream,
    pub read: Box<Reread>,
}

/// Reads the switch's file. It is told whether the switch has saved its settings there.
type Reread = dyn Fn(bool) -> Result<Document, Failure> + Send + Sync;

/// What is served beside the API.
pub struct Extension {
    /// Behind the same guard as the API.
    pub routes: Router<Shared>,
    /// Open to anyone who can reach the TCP port.
    pub page: Router,
}

/// Serves until told to stop, and gives the daemon back, still forwarding.
pub fn serve(mut daemon: Daemon, endpoints: Endpoints, more: Extension) -> Result<Daemon, Failure> {
    let runtime = weir_http::runtime(WORKERS)?;
    let Endpoints { socket, tcp, stop, reload } = endpoints;
    let (link_news, shared) = (daemon.link_news()?, Shared::new(daemon));
    let outcome = runtime.block_on(async {
        open_endpoints(&router(shared.clone(), more.routes), more.page, socket, tcp)
            .map_err(weir_http::unserved)?;
        if let Some(Reload { signal, read }) = reload {
            let signal = signal
                .set_nonblocking(true)
                .and_then(|()| tokio::net::UnixStream::from_std(signal));
            tokio::spawn(reload_on(
                signal.map_err(weir_http::unserved)?,
                read.into(),
                shared.clone(),
            ));
        }
        if let Err(cause) = sd_notify::notify(&[sd_notify::NotifyState::Ready]) {
            log::warn!("cannot tell systemd that the switch is ready: {cause}");
        }
        let own = shared.clone();
        weir_http::aside(move || attend_until(&stop, &link_news, &own)).await
    });
    let daemon = shared.take().ok_or_else(|| Failure::Run("the switch is gone".into()));
    outcome.and(daemon).and_then(|mut daemon| daemon.send_lldp_shutdown().map(|()| daemon))
}

fn attend_until(stop: &UnixStream, link_news: &[OwnedFd], shared: &Shared) -> Result<(), Failure> {
    let all = [stop.as_fd()].into_iter().chain(link_news.iter().map(AsFd::as_fd));
    let mut polled: Vec<_> = all.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    while polled[0].revents().is_empty() {
        shared.here(Daemon::attend)?;
        // A signal that interrupts it is seen in the next round.
        let _ = poll(&mut polled, Some(&ATTEND_EVERY));
    }
    Ok(())
}

/// Starts a task for each endpoint. Call it within a runtime.
pub fn open_endpoints(
    api: &Router,
    page: Router,
    socket: Option<&Socket>,
    tcp: Option<TcpEndpoint>,
) -> io::Result<()> {
    if let Some(socket) = socket {
        let listener = socket.listener.try_clone()?;
        listener.set_nonblocking(true)?;
        tokio::spawn(weir_http::accept(
            tokio::net::UnixListener::from_std(listener)?,
            api.clone(),
            MOST_CLIENTS,
        ));
    }
    tcp.map_or(Ok(()), |endpoint| endpoint.serve(api.clone(), page, MOST_CLIENTS))
}

async fn reload_on(signal: tokio::net::UnixStream, read: Arc<Reread>, shared: Shared) {
    while signal.readable().await.is_ok() {
        if signal.try_read(&mut [0; 64]).is_err() {
            continue;
        }
        let read = Arc::clone(&read);
        match shared.with(move |daemon| daemon.apply(read(daemon.has_saved())?, false)).await {
            Ok(applied) => {
                for note in &applied.notes {
                    log::info!("note: {note}");
                }
                for warning in &applied.warnings {
                    log::warn!("{warning}");
                }
                let count = applied.changes.len();
                log::info!(
                    "reloaded: {count} setting{} changed",
                    if count == 1 { "" } else { "s" }
                );
            }
            Err(failure) => log::error!("not reloaded, and nothing has changed: {failure}"),
        }
    }
}
