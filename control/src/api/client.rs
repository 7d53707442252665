//! Asks a running switch, over its Unix socket.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::time::timeout;

use super::routes::CAPTURE;
use crate::{Failure, socket};

/// A change that adds a NIC waits for its link.
const PATIENCE: Duration = Duration::from_secs(60);
const LOOK_UP_EVERY: Duration = Duration::from_millis(50);

type Trouble = Box<dyn std::error::Error>;

pub struct Client {
    runtime: Runtime,
    path: PathBuf,
}

impl Client {
    /// Finds the switch at `socket`, or else the one in this network namespace.
    pub fn new(socket: Option<&Path>) -> Result<Self, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Failure::Machine(cause.to_string()))?;
        Ok(Self { runtime, path: socket::find(socket)? })
    }

    /// A topic, or `config`.
    pub fn show(&self, topic: &str) -> Result<Value, Failure> {
        self.json(Method::GET, &format!("/v1/{topic}"), &[], String::new())
    }

    pub fn clear(&self) -> Result<Value, Failure> {
        self.json(Method::POST, "/v1/clear", &[], String::new())
    }

    /// `name` is what errors call the document.
    pub fn apply(&self, name: &str, document: String, is_dry_run: bool) -> Result<Value, Failure> {
        self.json(
            Method::PUT,
            "/v1/config",
            &[("name", name), ("dry_run", &is_dry_run.to_string())],
            document,
        )
    }

    pub fn set(&self, assignments: &[String], is_dry_run: bool) -> Result<Value, Failure> {
        let body = json!({"set": assignments}).to_string();
        self.json(Method::PATCH, "/v1/config", &[("dry_run", &is_dry_run.to_string())], body)
    }

    /// A pcapng stream, which ends when the switch stops or `is_over` says so.
    pub fn capture<'a>(
        &'a self,
        keys: &[(&str, &str)],
        is_over: impl FnMut() -> bool + 'a,
    ) -> Result<impl Read + 'a, Failure> {
        let body = self.ask(Method::GET, CAPTURE, keys, String::new())?.into_body();
        Ok(Stream { runtime: &self.runtime, body, piece: Bytes::new(), is_over })
    }

    fn json(
        &self,
        method: Method,
        route: &str,
        keys: &[(&str, &str)],
        body: String,
    ) -> Result<Value, Failure> {
        self.read(self.ask(method, route, keys, body)?)
    }

    fn ask(
        &self,
        method: Method,
        route: &str,
        keys: &[(&str, &str)],
        body: String,
    ) -> Result<Response<Incoming>, Failure> {
        let response = self.wait_for(async {
            let stream = TokioIo::new(tokio::net::UnixStream::connect(&self.path).await?);
            let (mut sender, connection) = hyper::client::conn::http1::handshake(stream).await?;
            tokio::spawn(connection);
            let request = Request::builder()
                .method(method)
                .uri(format!("{route}?{}", serde_urlencoded::to_string(keys)?));
            Ok(sender
                .send_request(
                    request.header(header::HOST, "localhost").body(Full::new(Bytes::from(body)))?,
                )
                .await?)
        })?;
        let failure = match response.status() {
            StatusCode::OK => return Ok(response),
            StatusCode::CONFLICT | StatusCode::TOO_MANY_REQUESTS => Failure::Machine,
            status if status.is_client_error() => Failure::Input,
            _ => Failure::Run,
        };
        Err(failure(self.read(response)?["error"].as_str().unwrap_or("the switch refused").into()))
    }

    fn read(&self, response: Response<Incoming>) -> Result<Value, Failure> {
        self.wait_for(async {
            Ok(serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?)
        })
    }

    fn wait_for<T>(&self, work: impl Future<Output = Result<T, Trouble>>) -> Result<T, Failure> {
        let outcome = self.runtime.block_on(async { timeout(PATIENCE, work).await? });
        outcome.map_err(|cause| {
            Failure::Run(format!("no answer from the switch at {}: {cause}", self.path.display()))
        })
    }
}

struct Stream<'a, F> {
    runtime: &'a Runtime,
    body: Incoming,
    piece: Bytes,
    is_over: F,
}

impl<F: FnMut() -> bool> Read for Stream<'_, F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() && !(self.is_over)() {
            match self.runtime.block_on(async { timeout(LOOK_UP_EVERY, self.body.frame()).await }) {
                Ok(Some(Ok(frame))) => self.piece = frame.into_data().unwrap_or_default(),
                Ok(_) => break,
                Err(_) => {}
            }
        }
        self.piece.split_to(self.piece.len().min(buffer.len())).as_ref().read(buffer)
    }
}
