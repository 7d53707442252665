//! The API's routes. `docs/api.md` describes them.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{FromRequestParts, Path, Query, RawQuery, State};
use axum::http::request::Parts;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{delete, get, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::OwnedSemaphorePermit;
use weir_config::Failure;
use weir_config::switch::Document;
use weir_config::yaml::Node;
use weir_daemon::Managed;
use weir_daemon::daemon::topics::Topic;
use weir_daemon::daemon::{Applied, Capture, CaptureFilter, Saved};
use weir_daemon::metrics::Families;
use weir_http::{Assignments, CAPTURE, Refusal};

use crate::site::{MOST_CAPTURES, Shared, Site};

pub(super) const CAPTURE_KEY: &str = "weir-capture";
/// Under this and its name, each node of a lab has the routes of a switch.
pub(super) const NODES: &str = "/nodes";
/// How often an idle capture polls its ring, since the dataplane never signals it.
const CAPTURE_NAP: Duration = Duration::from_millis(5);

pub(super) fn router(shared: Shared, more: Router<Shared>) -> Router {
    let router = node_routes().merge(more);
    Refusal::for_the_rest(router, "try /v1/status or /metrics").with_state(shared)
}

/// A lab's routes: those of a switch, for the whole lab and for each node, and `more`.
pub fn lab_router<S: Site>(shared: Shared<S>, more: Router<Shared<S>>) -> Router {
    let router = node_routes().nest(&format!("{NODES}/{{node}}"), node_routes()).merge(more);
    Refusal::for_the_rest(router, "for a lab, try /v1/nodes or /metrics").with_state(shared)
}

fn node_routes<S: Site>() -> Router<Shared<S>> {
    Router::new()
        .route("/metrics", get(scrape))
        .route("/v1/config", get(config).put(apply).patch(set))
        .route("/v1/clear", post(clear))
        .route("/v1/save", post(save))
        .route(CAPTURE, get(capture))
        .route("/v1/capture/{key}", delete(end_capture))
        .route("/v1/{topic}", get(show))
}

/// The site, and the node of it that the route names.
struct Addressed<S> {
    shared: Shared<S>,
    node: Option<String>,
}

impl<S: Site> FromRequestParts<Shared<S>> for Addressed<S> {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, shared: &Shared<S>) -> Result<Self, Refusal> {
        let names = Path::<HashMap<String, String>>::from_request_parts(parts, shared).await;
        Ok(Self { shared: shared.clone(), node: names.map_err(Refusal::bad)?.remove("node") })
    }
}

impl<S: Site> Addressed<S> {
    async fn with<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut S, Option<&str>) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        let node = self.node.clone();
        self.shared.with(move |site| job(site, node.as_deref())).await
    }

    async fn with_node<T: Send + 'static>(
        &self,
        job: impl FnOnce(&mut dyn Managed) -> Result<T, Failure> + Send + 'static,
    ) -> Result<T, Failure> {
        self.with(|site, node| site.with_node(node, job)).await
    }
}

async fn scrape<S: Site>(addressed: Addressed<S>) -> Result<Response, Refusal> {
    let text = addressed.with(|site, node| {
        let mut all = Families::default();
        site.measure(node, &mut all)?;
        all.render()
    });
    Ok(([(header::CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], text.await?)
        .into_response())
}

#[derive(Deserialize)]
struct TopicPath {
    topic: String,
}

async fn show<S: Site>(
    addressed: Addressed<S>,
    Path(TopicPath { topic }): Path<TopicPath>,
    RawQuery(query): RawQuery,
) -> Result<Json<Value>, Refusal> {
    if query.is_some_and(|query| !query.is_empty()) {
        return Err(Refusal::bad("a topic takes no parameters"));
    }
    let topic = Topic::named(&topic).map_err(|message| Refusal(StatusCode::NOT_FOUND, message))?;
    Ok(Json(addressed.with_node(move |node| topic.ask(node)).await?))
}

async fn config<S: Site>(addressed: Addressed<S>) -> Result<Json<Value>, Refusal> {
    Ok(Json(addressed.with_node(|node| node.config()).await?))
}

async fn clear<S: Site>(addressed: Addressed<S>) -> Result<Json<Value>, Refusal> {
    addressed.with(S::clear).await?;
    Ok(Json(json!({"cleared": true})))
}

async fn save<S: Site>(State(shared): State<Shared<S>>) -> Result<Json<Saved>, Refusal> {
    Ok(Json(shared.with(S::save).await?))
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

async fn apply<S: Site>(
    State(shared): State<Shared<S>>,
    query: Result<Query<ChangeQuery>, QueryRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Applied>, Refusal> {
    let (Query(ChangeQuery { dry_run, name }), text) =
        (query?, String::from_utf8(body?.into()).map_err(Refusal::bad)?);
    let job = move |site: &mut S| {
        let tree = Node::from_text(
            name.as_deref().unwrap_or("the request"),
            &weir_config::yaml::plain(&text),
        )?;
        site.replace(Document::from_client(vec![tree])?, dry_run)
    };
    Ok(Json(shared.with(job).await?))
}

async fn set<S: Site>(
    addressed: Addressed<S>,
    query: Result<Query<ChangeQuery>, QueryRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Applied>, Refusal> {
    let (dry_run, Assignments { set }) =
        (query?.dry_run, serde_json::from_slice(&body?).map_err(Refusal::bad)?);
    Ok(Json(addressed.with(move |site, node| site.set(node, &set, dry_run)).await?))
}

/// A capture that is being streamed. Dropping it removes the tap from the dataplane.
struct OpenCapture<S: Site> {
    capture: Capture,
    addressed: Addressed<S>,
    _permit: OwnedSemaphorePermit,
}

impl<S: Site> Drop for OpenCapture<S> {
    fn drop(&mut self) {
        let (shared, name) = (self.addressed.shared.clone(), self.addressed.node.take());
        let key = self.capture.key;
        let end = move || {
            let end = |node: &mut dyn Managed| shared.captures().end(node, key);
            shared.here(|site| site.with_node(name.as_deref(), end))
        };
        if let Ok(runtime) = tokio::runtime::Handle::try_current() {
            runtime.spawn_blocking(end);
        }
    }
}

async fn capture<S: Site>(
    addressed: Addressed<S>,
    keys: Result<Query<Vec<(String, String)>>, QueryRejection>,
) -> Result<Response, Refusal> {
    let (Query(keys), shared) = (keys?, addressed.shared.clone());
    let full = |_| {
        Refusal(
            StatusCode::TOO_MANY_REQUESTS,
            format!("{MOST_CAPTURES} captures are running, which is the most"),
        )
    };
    let permit = Arc::clone(&shared.capture_permits).try_acquire_owned().map_err(full)?;
    let start = move |site: &mut S| {
        let capture = site.with_node(addressed.node.as_deref(), |node| {
            let filter = CaptureFilter::new(&keys, node.settings()).map_err(Failure::Input)?;
            addressed.shared.captures().start(node, filter)
        })?;
        Ok(OpenCapture { capture, addressed, _permit: permit })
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

#[derive(Deserialize)]
struct CapturePath {
    key: String,
}

async fn end_capture<S: Site>(
    addressed: Addressed<S>,
    Path(CapturePath { key }): Path<CapturePath>,
) -> Result<Json<Value>, Refusal> {
    let (shared, key) = (addressed.shared.clone(), key.parse().unwrap_or(0));
    let chosen = addressed.with_node(move |node| shared.captures().end(node, key)).await?;
    let chosen = chosen
        .ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "no such capture is running".into()))?;
    Ok(Json(json!({"chosen_frames": chosen})))
}
