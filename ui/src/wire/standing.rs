//! The part of the API that the page and `weir top` use, for what is not a daemon: a standing lab.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{Query, State};
use axum::routing::{get, patch};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::oneshot;
use weir_api::open_endpoints;
use weir_api::socket::Socket;
use weir_config::Failure;
use weir_http::{Assignments, Refusal, TcpEndpoint};
use weir_runner::results::Results;
use weir_runner::run::wire::remote;
use weir_runner::run::wire::standing::{Lock, Namespaces, Standing};
use weir_runner::{Observer, Source};

use crate::live::Session;
use crate::view::{Cursor, View, Watched};

type Shared = Arc<Mutex<dyn Watched + Send>>;

/// Keeps the lab standing in this process until `observer` ends it. `ready` is told once it stands.
pub fn serve_lab(
    (standing, lock): (&Standing, &Lock),
    source: Source,
    tcp: Option<TcpEndpoint>,
    ready: impl FnOnce(&Namespaces),
    observer: &mut Observer,
) -> Result<Results, Failure> {
    let (lab, socket) = (Arc::clone(&source.lab), Socket::bind(&standing.socket())?);
    let (remote, orders) = remote();
    let _server = serve_aside(Session::new(source, remote)?, &socket, tcp)?;
    standing.serve(lock, &lab, orders, ready, observer)
}

/// Serves on a thread of its own until the sender is dropped.
fn serve_aside(
    watched: impl Watched + Send + 'static,
    socket: &Socket,
    tcp: Option<TcpEndpoint>,
) -> Result<oneshot::Sender<()>, Failure> {
    let shared: Shared = Arc::new(Mutex::new(watched));
    let router = Router::new().route("/view", get(view)).route("/v1/config", patch(set));
    let router = Refusal::for_the_rest(router, "a lab has only the page, and PATCH /v1/config")
        .with_state(shared);
    let (runtime, (sender, end)) = (weir_http::runtime(1)?, oneshot::channel());
    runtime
        .block_on(async { open_endpoints(&router, super::live_page(), Some(socket), tcp) })
        .map_err(weir_http::unserved)?;
    std::thread::Builder::new()
        .spawn(move || runtime.block_on(end))
        .map_err(weir_http::unserved)?;
    Ok(sender)
}

async fn with<T: Send + 'static>(
    shared: Shared,
    job: impl FnOnce(&mut dyn Watched) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let failed = || Failure::Run("the lab has failed".into());
    weir_http::aside(move || job(&mut *shared.lock().map_err(|_| failed())?)).await
}

async fn view(
    State(shared): State<Shared>,
    cursor: Result<Query<Cursor>, QueryRejection>,
) -> Result<Json<View>, Refusal> {
    let Query(cursor) = cursor?;
    Ok(Json(with(shared, move |watched| watched.view(cursor)).await?))
}

/// A `dry_run` must not make a change.
#[derive(serde::Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParameters {}

async fn set(
    State(shared): State<Shared>,
    parameters: Result<Query<NoParameters>, QueryRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    parameters?;
    let Assignments { set } = serde_json::from_slice(&body?).map_err(Refusal::bad)?;
    with(shared, move |watched| watched.set(&set)).await?;
    Ok(Json(json!({"applied": true})))
}
