//! The part of the API that the page and `weir top` use, for what is not a daemon: a standing lab.

use std::sync::{Arc, Mutex};

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{Query, State};
use axum::routing::{get, patch};
use axum::{Json, Router};
use serde_json::{Value, json};
use tokio::sync::oneshot;

use super::server::open_doors;
use crate::Failure;
use crate::http::{self, Assignments, Door, Refusal};
use crate::socket::Socket;
use crate::view::{Cursor, View, Watched};

type Shared = Arc<Mutex<dyn Watched + Send>>;

/// Serves on a thread of its own until the sender is dropped.
pub fn serve_aside(
    watched: impl Watched + Send + 'static,
    socket: &Socket,
    tcp: Option<Door>,
) -> Result<oneshot::Sender<()>, Failure> {
    let shared: Shared = Arc::new(Mutex::new(watched));
    let router = Router::new().route("/view", get(view)).route("/v1/config", patch(set));
    let router = Refusal::for_the_rest(router, "a lab has only the page, and PATCH /v1/config")
        .with_state(shared);
    let (runtime, (sender, end)) = (http::runtime(1)?, oneshot::channel());
    runtime.block_on(async { open_doors(&router, Some(socket), tcp) }).map_err(http::unserved)?;
    std::thread::Builder::new().spawn(move || runtime.block_on(end)).map_err(http::unserved)?;
    Ok(sender)
}

async fn with<T: Send + 'static>(
    shared: Shared,
    job: impl FnOnce(&mut dyn Watched) -> Result<T, Failure> + Send + 'static,
) -> Result<T, Failure> {
    let failed = || Failure::Run("the lab has failed".into());
    http::aside(move || job(&mut *shared.lock().map_err(|_| failed())?)).await
}

async fn view(
    State(shared): State<Shared>,
    cursor: Result<Query<Cursor>, QueryRejection>,
) -> Result<Json<View>, Refusal> {
    let Query(cursor) = cursor?;
    Ok(Json(with(shared, move |it| it.view(cursor)).await?))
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
    with(shared, move |it| it.set(&set)).await?;
    Ok(Json(json!({"applied": true})))
}
