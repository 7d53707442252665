//! Asks a running switch, over its Unix socket.

use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::time::Duration;

use axum::body::Bytes;
use axum::http::{Method, Request, Response, StatusCode, header};
use http_body_util::{BodyExt, Full};
use hyper::body::Incoming;
use hyper_util::rt::TokioIo;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tokio::runtime::Runtime;
use tokio::time::timeout;
use weir_config::Failure;
use weir_daemon::daemon::Saved;
use weir_http::CAPTURE;

use super::routes::{CAPTURE_KEY, NODES};
use crate::socket;

/// Long, because a change that adds a NIC waits for its link to come up.
const PATIENCE: Duration = Duration::from_secs(60);

type AnyError = Box<dyn std::error::Error>;

pub struct Client {
    runtime: Runtime,
    path: PathBuf,
    /// What comes before each route, for a node of a lab.
    prefix: String,
    patience: Duration,
}

impl Client {
    /// Finds the switch at `socket`, or else the one in this network namespace.
    pub fn new(socket: Option<&Path>) -> Result<Self, Failure> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
        let runtime = runtime.map_err(|cause| Failure::Machine(cause.to_string()))?;
        Ok(Self { runtime, path: socket::find(socket)?, prefix: String::new(), patience: PATIENCE })
    }

    /// Asks one switch or NIC of the lab that is at the socket.
    pub fn at_node(self, name: &str) -> Result<Self, Failure> {
        if name.is_empty() || self.show("nodes").is_err_and(|why| matches!(why, Failure::Input(_)))
        {
            return Err(Failure::Input(
                "--switch takes the name of a node in a standing lab".into(),
            ));
        }
        let name = utf8_percent_encode(name, NON_ALPHANUMERIC);
        Ok(Self { prefix: format!("{NODES}/{name}"), ..self })
    }

    /// Gives up after two seconds, so that a live view shows a stall instead of freezing.
    pub fn impatient(self) -> Self {
        Self { patience: Duration::from_secs(2), ..self }
    }

    /// Fetches a topic of `weir show` as JSON.
    pub fn show(&self, topic: &str) -> Result<Value, Failure> {
        self.json(Method::GET, &format!("/v1/{topic}"), &[], String::new())
    }

    pub fn get<T: DeserializeOwned>(
        &self,
        route: &str,
        keys: &[(&str, &str)],
    ) -> Result<T, Failure> {
        self.read(self.ask(Method::GET, route, keys, String::new())?)
    }

    /// Puts a lab's link `up`, `down` or `cut`.
    pub fn set_link(&self, between: [&str; 2], state: &str) -> Result<Value, Failure> {
        let body = json!({"between": between, "state": state}).to_string();
        self.json(Method::PUT, "/v1/link", &[], body)
    }

    pub fn clear(&self) -> Result<Value, Failure> {
        self.json(Method::POST, "/v1/clear", &[], String::new())
    }

    pub fn save(&self) -> Result<Saved, Failure> {
        self.read(self.ask(Method::POST, "/v1/save", &[], String::new())?)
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

    /// A capture's key, and its pcapng, which ends after [`Self::end_capture`] or with the switch.
    pub fn capture(
        &self,
        keys: &[(&str, &str)],
    ) -> Result<(String, impl Read + Send + use<>), Failure> {
        let own = Self { prefix: self.prefix.clone(), ..Self::new(Some(&self.path))? };
        let response = own.ask(Method::GET, CAPTURE, keys, String::new())?;
        let key = response
            .headers()
            .get(CAPTURE_KEY)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default()
            .into();
        Ok((key, Stream { body: response.into_body(), runtime: own.runtime, piece: Bytes::new() }))
    }

    /// Returns how many frames the capture chose, whether or not it had room for them.
    pub fn end_capture(&self, key: &str) -> Result<u64, Failure> {
        let counts = self.json(Method::DELETE, &format!("{CAPTURE}/{key}"), &[], String::new())?;
        Ok(counts["chosen_frames"].as_u64().unwrap_or_default())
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
            let request = Request::builder().method(method).uri(format!(
                "{}{route}?{}",
                self.prefix,
                serde_urlencoded::to_string(keys)?
            ));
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
        Err(failure(
            self.read::<Value>(response)?["error"].as_str().unwrap_or("the switch refused").into(),
        ))
    }

    fn read<T: DeserializeOwned>(&self, response: Response<Incoming>) -> Result<T, Failure> {
        self.wait_for(async {
            Ok(serde_json::from_slice(&response.into_body().collect().await?.to_bytes())?)
        })
    }

    fn wait_for<T>(&self, work: impl Future<Output = Result<T, AnyError>>) -> Result<T, Failure> {
        let outcome = self.runtime.block_on(async { timeout(self.patience, work).await? });
        outcome.map_err(|cause| {
            Failure::Run(format!("no answer from the switch at {}: {cause}", self.path.display()))
        })
    }
}

struct Stream {
    body: Incoming,
    runtime: Runtime,
    piece: Bytes,
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty()
            && let Some(Ok(frame)) = self.runtime.block_on(self.body.frame())
        {
            self.piece = frame.into_data().unwrap_or_default();
        }
        self.piece.split_to(self.piece.len().min(buffer.len())).as_ref().read(buffer)
    }
}
