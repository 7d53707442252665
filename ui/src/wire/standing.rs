//! A standing lab behind the API: each node as a switch, and the whole lab as the page shows it.

use std::sync::Arc;

use axum::body::Bytes;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::extract::{Query, State};
use axum::routing::{get, put};
use axum::{Json, Router};
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use weir_api::socket::Socket;
use weir_api::{Shared, Site, lab_router, open_endpoints};
use weir_config::Failure;
use weir_config::switch::Document;
use weir_config::switch::check::Warning;
use weir_daemon::Managed;
use weir_daemon::daemon::Applied;
use weir_daemon::metrics::Families;
use weir_http::{Refusal, TcpEndpoint};
use weir_runner::results::Results;
use weir_runner::run::wire::standing::{Lock, Namespaces, Standing};
use weir_runner::run::wire::{Remote, remote};
use weir_runner::{LinkState, Mode, Observer, Source, check};

use crate::live::Session;
use crate::view::{Cursor, View, Watched};

struct StandingLab {
    session: Session<Remote>,
    /// What `weir check` says of it as it is.
    warnings: Vec<Warning>,
}

/// Keeps the lab standing in this process until `observer` ends it. `ready` is told once it stands.
pub fn serve_lab(
    (standing, lock): (&Standing, &Lock),
    source: Source,
    tcp: Option<TcpEndpoint>,
    ready: impl FnOnce(&Namespaces),
    observer: &mut Observer,
) -> Result<Results, Failure> {
    let (lab, socket) = (Arc::clone(&source.lab), Socket::bind(&standing.socket())?);
    let (remote, orders) = remote(Arc::clone(&lab))?;
    let site = StandingLab { warnings: warnings(&source)?, session: Session::new(source, remote)? };
    let _server = serve_aside(site, &socket, tcp)?;
    standing.serve(lock, &lab, orders, ready, observer)
}

/// Serves on a thread of its own until the sender is dropped.
fn serve_aside(
    site: StandingLab,
    socket: &Socket,
    tcp: Option<TcpEndpoint>,
) -> Result<oneshot::Sender<()>, Failure> {
    let own = Router::new()
        .route("/view", get(view))
        .route("/v1/nodes", get(nodes))
        .route("/v1/link", put(set_link));
    let router = lab_router(Shared::new(site), own);
    let (runtime, (sender, end)) = (weir_http::runtime(1)?, oneshot::channel());
    runtime
        .block_on(async { open_endpoints(&router, super::live_page(), Some(socket), tcp) })
        .map_err(weir_http::unserved)?;
    std::thread::Builder::new()
        .spawn(move || runtime.block_on(end))
        .map_err(weir_http::unserved)?;
    Ok(sender)
}

fn warnings(source: &Source) -> Result<Vec<Warning>, Failure> {
    Ok(check::report_for(source.lab.document.clone(), Mode::Standing)?.warnings)
}

impl StandingLab {
    /// That name, or without one the name of every switch and NIC.
    fn names(&self, node: Option<&str>) -> Vec<String> {
        let all = || self.session.run.nodes().map(|(name, _)| name.into()).collect();
        node.map_or_else(all, |name| vec![name.into()])
    }
}

impl Site for StandingLab {
    fn with_node<T>(
        &mut self,
        node: Option<&str>,
        job: impl FnOnce(&mut dyn Managed) -> Result<T, Failure>,
    ) -> Result<T, Failure> {
        job(&mut self.session.run.node(node)?)
    }

    fn set(
        &mut self,
        node: Option<&str>,
        assignments: &[String],
        is_dry_run: bool,
    ) -> Result<Applied, Failure> {
        let Session { source, run, .. } = &self.session;
        let assignments = match node {
            Some(name) => run.assignments_for(name, assignments)?,
            None => assignments.into(),
        };
        source.check_events(&assignments, run.now()?)?;
        let source = source.with(&assignments)?;
        let ((changes, notes), all) = (run.compare(node, &source.lab)?, warnings(&source)?);
        let warnings =
            all.iter().filter(|warning| !self.warnings.contains(warning)).cloned().collect();
        if !is_dry_run {
            self.session.follow(source, Some(assignments.join(" ")))?;
            self.warnings = all;
        }
        Ok(Applied { applied: !is_dry_run, changes, notes, warnings })
    }

    fn replace(&mut self, _: Document, _: bool) -> Result<Applied, Failure> {
        Err(Failure::Input(
            "a lab's switch has its ports from the lab, and takes no whole file; use `weir set`"
                .into(),
        ))
    }

    fn clear(&mut self, node: Option<&str>) -> Result<(), Failure> {
        for name in self.names(node) {
            self.with_node(Some(&name), |node| node.clear())?;
        }
        self.session.mark_now(node.map_or("cleared".into(), |name| format!("cleared {name}")))
    }

    fn measure(&mut self, node: Option<&str>, all: &mut Families) -> Result<(), Failure> {
        for name in self.names(node) {
            self.with_node(Some(&name), |node| all.add_node(Some(&name), node))?;
        }
        Ok(())
    }
}

async fn view(
    State(shared): State<Shared<StandingLab>>,
    cursor: Result<Query<Cursor>, QueryRejection>,
) -> Result<Json<View>, Refusal> {
    let Query(cursor) = cursor?;
    Ok(Json(shared.with(move |lab| lab.session.view(cursor)).await?))
}

async fn nodes(State(shared): State<Shared<StandingLab>>) -> Result<Json<Value>, Refusal> {
    let list = shared.with(|lab| {
        let row = |(name, is_switch)| {
            json!({"name": name, "kind": if is_switch { "switch" } else { "nic" }})
        };
        Ok(json!({"nodes": Vec::from_iter(lab.session.run.nodes().map(row))}))
    });
    Ok(Json(list.await?))
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LinkChange {
    between: [String; 2],
    state: LinkState,
}

/// A `dry_run` must not make a change.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct NoParameters {}

async fn set_link(
    State(shared): State<Shared<StandingLab>>,
    parameters: Result<Query<NoParameters>, QueryRejection>,
    body: Result<Bytes, BytesRejection>,
) -> Result<Json<Value>, Refusal> {
    parameters?;
    let LinkChange { between, state } = serde_json::from_slice(&body?).map_err(Refusal::bad)?;
    let change = move |StandingLab { session, .. }: &mut StandingLab| {
        session.follow(session.source.with_link(&between, state, session.run.now()?)?, None)
    };
    shared.with(change).await?;
    Ok(Json(json!({"applied": true})))
}
