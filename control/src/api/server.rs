//! Runs the daemon's side of a switch: its sockets, its signals and its regular round.

use std::io;
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::sync::Arc;
use std::time::Duration;

use axum::serve::Listener;
use axum::{Router, middleware};
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use tokio::sync::Semaphore;

use super::routes::{Shared, router};
use super::{Guard, guard};
use crate::Failure;
use crate::daemon::Daemon;
use crate::socket::Socket;
use crate::switch::Document;

const ATTEND_EVERY: Timespec = Timespec { tv_sec: 0, tv_nsec: 100_000_000 };
/// On each socket, so that clients on TCP cannot lock the operator out.
const MOST_CLIENTS: usize = 128;
/// A connection that asks nothing for this long is closed.
const IDLE_LIMIT: Duration = Duration::from_secs(120);
const WORKERS: usize = 4;

/// The ways in to a switch.
pub struct Doors<'a> {
    pub socket: Option<&'a Socket>,
    pub tcp: Option<(TcpListener, Guard)>,
    /// Becomes readable when it is to stop.
    pub stop: UnixStream,
    pub reload: Option<Reload>,
}

pub struct Reload {
    /// Has a byte for each SIGHUP.
    pub signal: UnixStream,
    pub read: Box<dyn Fn() -> Result<Document, Failure> + Send + Sync>,
}

/// Serves until told to stop, and gives the daemon back, still forwarding.
pub fn serve(mut daemon: Daemon, doors: Doors) -> Result<Daemon, Failure> {
    let failed = |cause| Failure::Machine(format!("cannot serve the API: {cause}"));
    let runtime = tokio::runtime::Builder::new_current_thread()
        .max_blocking_threads(WORKERS)
        .thread_name("weir-control")
        .enable_all()
        .build()
        .map_err(failed)?;
    let Doors { socket, tcp, stop, reload } = doors;
    let (link_news, shared) = (daemon.link_news()?, Shared::new(daemon));
    let outcome = runtime.block_on(async {
        open(socket, tcp, reload, &shared).map_err(failed)?;
        let own = shared.clone();
        let rounds = tokio::task::spawn_blocking(move || attend_until(&stop, &link_news, &own));
        rounds.await.map_err(|cause| Failure::Run(cause.to_string()))?
    });
    let daemon = shared.take().ok_or_else(|| Failure::Run("the switch is gone".into()));
    outcome.and(daemon).and_then(|mut daemon| daemon.take_leave().map(|()| daemon))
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

/// Starts a task for each door.
fn open(
    socket: Option<&Socket>,
    tcp: Option<(TcpListener, Guard)>,
    reload: Option<Reload>,
    shared: &Shared,
) -> io::Result<()> {
    if let Some(socket) = socket {
        let listener = socket.listener.try_clone()?;
        listener.set_nonblocking(true)?;
        tokio::spawn(accept(tokio::net::UnixListener::from_std(listener)?, router(shared.clone())));
    }
    if let Some((listener, guard)) = tcp {
        listener.set_nonblocking(true)?;
        let guarded = router(shared.clone())
            .layer(middleware::from_fn_with_state(Arc::new(guard), guard::watch));
        tokio::spawn(accept(tokio::net::TcpListener::from_std(listener)?, guarded));
    }
    if let Some(Reload { signal, read }) = reload {
        signal.set_nonblocking(true)?;
        tokio::spawn(reload_on(
            tokio::net::UnixStream::from_std(signal)?,
            read.into(),
            shared.clone(),
        ));
    }
    Ok(())
}

async fn accept(mut listener: impl Listener, router: Router) {
    let places = Arc::new(Semaphore::new(MOST_CLIENTS));
    while let Ok(place) = Arc::clone(&places).acquire_owned().await {
        let (client, service) =
            (TokioIo::new(listener.accept().await.0), TowerToHyperService::new(router.clone()));
        tokio::spawn(async move {
            let mut http = http1::Builder::new();
            let served = http
                .timer(TokioTimer::new())
                .header_read_timeout(IDLE_LIMIT)
                .serve_connection(client, service)
                .await;
            let _ = served.inspect_err(|cause| log::debug!("an API client: {cause}"));
            drop(place);
        });
    }
}

async fn reload_on(
    signal: tokio::net::UnixStream,
    read: Arc<dyn Fn() -> Result<Document, Failure> + Send + Sync>,
    shared: Shared,
) {
    while signal.readable().await.is_ok() {
        if signal.try_read(&mut [0; 64]).is_err() {
            continue;
        }
        let read = Arc::clone(&read);
        match shared.with(move |daemon| daemon.apply(read()?, false)).await {
            Ok(applied) => {
                applied.notes.iter().for_each(|note| log::info!("note: {note}"));
                applied.warnings.iter().for_each(|warning| log::warn!("{warning}"));
                log::info!("reloaded: {} settings changed", applied.changes.len());
            }
            Err(failure) => log::error!("not reloaded, and nothing has changed: {failure}"),
        }
    }
}
