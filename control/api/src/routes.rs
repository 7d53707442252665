//! The API's routes. `docs/api.md` describes them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{Path, Query, RawQuery, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use weir_config::Failure;
use weir_config::switch::Document;
use weir_config::yaml::Node;
use weir_daemon::daemon::topics::Topic;
use weir_daemon::daemon::{Applied, Capture, CaptureFilter, Daemon};
use weir_daemon::metrics;
use weir_http::{Assignments, CAPTURE, Refusal};

pub(super) const CAPTURE_KEY: &str = "weir-capture";
const MOST_CAPTURES: usize = 8;
/// How often an idle capture polls its ring, since the dataplane never signals it.
const CAPTURE_NAP: Duration = Duration::from_millis(5);

/// The daemon, for one job at a time.
#[derive(Clone)]
pub struct Shared {
    /// None once the server has taken the daemon back to shut down.
    daemon: Arc<Mutex<Option<Daemon>>>,
    captures: Arc<Semaphore>,
}

impl Shared {
    pub(super) fn new(daemon: Daemon) -> Self {
        Self {
            daemon: Arc::new(Mutex::new(Some(daemon))),
            captures: Semaphore::new(MOST_CAPTURES).into(),
        }
    }

    pub async fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut Daemon) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let own = self.clone();
        weir_http::aside(move || own.here(job)).await
    }

    pub(super) fn here<T>(
        &self,
        job: impl FnOnce(&mut Daemon) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        let done = self.daemon.lock().ok().and_then(|mut daemon| daemon.as_mut().map(job));
        done.unwrap_or_else(|| Err(Failure::Run("the switch is stopping".into())))
    }

    pub(super) fn take(&self) -> Option<Daemon> {
        self.daemon.lock().unwrap_or_else(|poisoned| poisoned.into_inner()).take()
    }
}

pub(super) fn router(shared: Shared, more: Router<Shared>) -> Router {
    let router = Router::new()
        .route("/metrics", get(scrape))
        .route("/v1/config", get(config).put(apply).patch(set))
        .route("/v1/clear", post(clear))
        .route(CAPTURE, get(capture))
        .route("/v1/capture/{key}", delete(end_capture))
        .route("/v1/{topic}", get(show))
        .merge(more);
    Refusal::for_the_rest(router, "try /v1/status or /metrics").with_state(shared)
}

async fn scrape(State(shared): State<Shared>) -> Result<Response, Refusal> {
    let text = shared.with(|daemon| {
        let totals = daemon.totals()?;
        let text = metrics::render(daemon.settings(), &totals, daemon.changes_applied());
        text.map_err(|cause| Failure::Run(cause.to_string()))
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await?)
        .into_response())
}

async fn show(
    State(shared): State<Shared>,
    Path(name): Path<String>,
    RawQuery(query): RawQuery,
) -> Result<Json<Value>, Refusal> {
    if query.is_some_and(|query| !query.is_empty()) {
        return Err(Refusal::bad("a topic takes no parameters"));
    }
    let topic = Topic::named(&name).map_err(|message| Refusal(StatusCode::NOT_FOUND, message))?;
    Ok(Json(shared.with(move |daemon| topic.ask(daemon)).await?))
}

async fn config(State(shared): State<Shared>) -> Result<Json<Value>, Refusal> {
    Ok(Json(shared.with(|daemon| Ok(daemon.document().whole())).await?))
}

async fn clear(State(shared): State<Shared>) -> Result<Json<Value>, Refusal> {
    shared.with(Daemon::clear).await?;
    Ok(Json(json!({"cleared": true})))
}

/// Unknown keys are refused, or a misspelt `dry_run` would make a real change.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ChangeQuery {
    #[serde(default)]
    dry_run: bool,
    /// What errors call the document.
    name: Option<String>,
}

async fn apply(
    State(shared): State<Shared>,
    query: Result<Query<ChangeQuery>, QueryRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Applied>, Refusal> {
    let (Query(ChangeQuery { dry_run, name }), text) =
        (query?, String::from_utf8(body?.into()).map_err(Refusal::bad)?);
    let job = move |daemon: &mut Daemon| {
        let tree = Node::from_text(
            name.as_deref().unwrap_or("the request"),
            &weir_config::yaml::plain(&text),
        )?;
        daemon.apply(Document::from_client(vec![tree])?, dry_run)
    };
    Ok(Json(shared.with(job).await?))
}

async fn set(
    State(shared): State<Shared>,
    query: Result<Query<ChangeQuery>, QueryRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Applied>, Refusal> {
    let (dry_run, Assignments { set }) =
        (query?.dry_run, serde_json::from_slice(&body?).map_err(Refusal::bad)?);
    let job = move |daemon: &mut Daemon| daemon.apply(daemon.document().with(&set)?, dry_run);
    Ok(Json(shared.with(job).await?))
}

/// A capture that is being streamed. Dropping it removes the tap from the dataplane.
struct OpenCapture {
    capture: Capture,
    shared: Shared,
    _permit: OwnedSemaphorePermit,
}

impl Drop for OpenCapture {
    fn drop(&mut self) {
        let (shared, key) = (self.shared.clone(), self.capture.key);
        let end = move || shared.here(|daemon| daemon.end_capture(key));
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(end);
        }
    }
}

async fn capture(
    State(shared): State<Shared>,
    keys: Result<Query<Vec<(String, String)>>, QueryRejection>,
) -> Result<Response, Refusal> {
    let (Query(keys), own) = (keys?, shared.clone());
    let full = |_| {
        Refusal(
            StatusCode::TOO_MANY_REQUESTS,
            format!("{MOST_CAPTURES} captures are running, which is the most"),
        )
    };
    let permit = Arc::clone(&shared.captures).try_acquire_owned().map_err(full)?;
    let start = move |daemon: &mut Daemon| {
        let filter = CaptureFilter::new(&keys, daemon.settings()).map_err(Failure::Input)?;
        Ok(OpenCapture { capture: daemon.start_capture(filter)?, shared: own, _permit: permit })
    };
    let reading = shared.with(start).await?;
    let headers = [
        ("content-type", "application/x-pcapng".into()),
        (CAPTURE_KEY, reading.capture.key.to_string()),
    ];
    let pieces = futures_util::stream::unfold(reading, async |mut reading| {
        loop {
            let has_ended = reading.capture.has_ended();
            match reading.capture.next_piece() {
                Ok(piece) if piece.is_empty() && has_ended => return None,
                Ok(piece) if piece.is_empty() => tokio::time::sleep(CAPTURE_NAP).await,
                piece => return Some((piece, reading)),
            }
        }
    });
    Ok((headers, Body::from_stream(pieces)).into_response())
}

async fn end_capture(
    State(shared): State<Shared>,
    Path(key): Path<String>,
) -> Result<Json<Value>, Refusal> {
    let chosen = shared.with(move |daemon| daemon.end_capture(key.parse().unwrap_or(0))).await?;
    let chosen = chosen
        .ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "no such capture is running".into()))?;
    Ok(Json(json!({"chosen_frames": chosen})))
}
