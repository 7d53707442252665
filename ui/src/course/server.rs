//! Serves the course. Only the page uses these routes, so they may change with it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use axum::body::Bytes;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::routing::{delete, patch, post};
use axum::{Json, Router};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use weir_config::Failure;
use weir_http::{Assignments, Refusal, TcpEndpoint, aside};
use weir_pipeline::units::Duration;

use super::Lesson;
use super::lesson::Judgement;
use super::runs::{Run, Runs};
use crate::page;
use crate::view::{Cursor, View, Watched};

/// A browser keeps up to six connections.
const MOST_CLIENTS: usize = 768;
const MOST_STEPS: u32 = 100;
const LONGEST_STEP_NS: u64 = 1_000_000_000;
const LOOK_UP_EVERY: std::time::Duration = std::time::Duration::from_millis(100);

struct Course {
    lessons: Vec<Arc<Lesson>>,
    runs: Mutex<Runs>,
    /// Checks leave a core to the labs that are playing.
    checkers: Arc<Semaphore>,
}

impl Course {
    fn runs(&self) -> MutexGuard<'_, Runs> {
        self.runs.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn run(&self, key: &str) -> Result<Arc<Run>, Refusal> {
        self.runs().get(key).ok_or_else(|| Refusal(StatusCode::NOT_FOUND, "no such run".into()))
    }
}

/// Serves `lessons` until `is_stopped`.
pub fn serve(
    lessons: Vec<Lesson>,
    endpoint: TcpEndpoint,
    is_stopped: &AtomicBool,
) -> Result<(), Failure> {
    let page = page::routes(page::Start::Course { lessons: &lessons });
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let course = Course {
        lessons: lessons.into_iter().map(Arc::new).collect(),
        runs: Mutex::default(),
        checkers: Semaphore::new((cores - 1).max(1)).into(),
    };
    let api = Router::new()
        .route("/runs", post(open))
        .route("/runs/{key}", delete(close))
        .route("/runs/{key}/view", post(view))
        .route("/runs/{key}/config", patch(set))
        .route("/runs/{key}/goal", post(check_goal));
    let api = Refusal::for_the_rest(api, "the course is at /").with_state(Arc::new(course));
    let runtime = weir_http::runtime(2 * cores + 2)?;
    let outcome = runtime.block_on(async {
        endpoint.serve(api, page, MOST_CLIENTS).map_err(weir_http::unserved)?;
        while !is_stopped.load(Ordering::Relaxed) {
            tokio::time::sleep(LOOK_UP_EVERY).await;
        }
        Ok(())
    });
    runtime.shutdown_background();
    outcome
}

fn read<T: DeserializeOwned>(body: &[u8]) -> Result<T, Refusal> {
    serde_json::from_slice(body).map_err(Refusal::bad)
}

#[derive(Deserialize)]
struct Opening {
    id: String,
    basis: u32,
    set: Vec<String>,
}

async fn open(State(course): State<Arc<Course>>, body: Bytes) -> Result<Json<Value>, Refusal> {
    let Opening { id, basis, set } = read(&body)?;
    let lesson =
        course.lessons.iter().find(|lesson| lesson.id == id && lesson.basis == basis).cloned();
    let lesson =
        lesson.ok_or_else(|| Refusal(StatusCode::GONE, "this lesson has changed".into()))?;
    let run = aside(move || Run::new(lesson, &set)).await?;
    Ok(Json(json!({"key": course.runs().add(run)})))
}

async fn close(State(course): State<Arc<Course>>, Path(key): Path<String>) -> Json<Value> {
    course.runs().remove(&key);
    Json(json!({}))
}

#[derive(Deserialize)]
struct Advance {
    cursor: Cursor,
    step_ns: u64,
    steps: u32,
}

async fn view(
    State(course): State<Arc<Course>>,
    Path(key): Path<String>,
    body: Bytes,
) -> Result<Json<View>, Refusal> {
    let (run, Advance { cursor, step_ns, steps }) = (course.run(&key)?, read(&body)?);
    let job = move || {
        let (mut playback, step) = (run.playback(), step_ns.clamp(1, LONGEST_STEP_NS));
        playback.advance(Duration::from_nanos(step), steps.min(MOST_STEPS))?;
        playback.view(cursor)
    };
    Ok(Json(aside(job).await?))
}

async fn set(
    State(course): State<Arc<Course>>,
    Path(key): Path<String>,
    body: Bytes,
) -> Result<Json<Value>, Refusal> {
    let (run, Assignments { set }) = (course.run(&key)?, read(&body)?);
    aside(move || run.set(&set)).await?;
    Ok(Json(json!({"applied": true})))
}

async fn check_goal(
    State(course): State<Arc<Course>>,
    Path(key): Path<String>,
) -> Result<Json<Option<Judgement>>, Refusal> {
    let run = course.run(&key)?;
    let changes = run.changes();
    let turn = Arc::clone(&course.checkers).acquire_owned().await;
    let job = move || {
        let judgement = run.check_goal(changes);
        drop(turn);
        judgement
    };
    Ok(Json(aside(job).await?))
}
