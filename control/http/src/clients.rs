//! Serves a bounded number of connections. The one that asked longest ago makes way for a new one.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use axum::Router;
use axum::serve::Listener;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::service::TowerToHyperService;
use tokio::task::JoinHandle;

use super::CAPTURE;

/// A connection that asks nothing for this long is closed.
const IDLE_LIMIT: Duration = Duration::from_secs(120);

struct Client {
    /// Microseconds from the server's start to its last request.
    asked_at: Arc<AtomicU64>,
    task: JoinHandle<()>,
}

pub async fn accept(mut listener: impl Listener, router: Router, most_clients: usize) {
    let (start, mut clients) = (Instant::now(), Vec::<Client>::new());
    let now = move || start.elapsed().as_micros() as u64;
    loop {
        let stream = TokioIo::new(listener.accept().await.0);
        clients.retain(|client| !client.task.is_finished());
        if clients.len() >= most_clients {
            clients.sort_by_key(|client| client.asked_at.load(Ordering::Relaxed));
            let idlest = clients.remove(0).task;
            idlest.abort();
            let _ = idlest.await;
        }

        let asked_at = Arc::new(AtomicU64::new(now()));
        let (stamp, routes) = (Arc::clone(&asked_at), TowerToHyperService::new(router.clone()));
        let service = service_fn(move |request: hyper::Request<_>| {
            // A capture is one long answer, and is never idle.
            let is_capture = request.uri().path() == CAPTURE;
            stamp.store(if is_capture { u64::MAX } else { now() }, Ordering::Relaxed);
            routes.call(request)
        });
        let task = tokio::spawn(async move {
            let mut http = http1::Builder::new();
            http.timer(TokioTimer::new()).header_read_timeout(IDLE_LIMIT);
            if let Err(cause) = http.serve_connection(stream, service).await {
                log::debug!("an API client: {cause}");
            }
        });
        clients.push(Client { asked_at, task });
    }
}
