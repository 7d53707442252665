//! Access control for TCP, which any program or web page on the network can reach.

use std::net::IpAddr;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, Method, StatusCode, header};
use axum::middleware::Next;
use axum::response::Response;
use subtle::ConstantTimeEq;
use weir_config::Failure;

use super::{CAPTURE, Refusal};

pub struct Guard {
    /// None if no request needs a token.
    token: Option<String>,
    /// The names, besides addresses, by which clients may call this machine.
    hosts: Vec<String>,
}

impl Guard {
    /// Generates a random token if none is given.
    pub fn new(token: Option<String>, hosts: &[String]) -> Result<Self, Failure> {
        let made_up = || {
            let halves = getrandom::u64().and_then(|high| Ok((high, getrandom::u64()?)));
            let failed = |cause| Failure::Machine(format!("cannot make a token: {cause}"));
            halves.map(|(high, low)| format!("{high:016x}{low:016x}")).map_err(failed)
        };
        let token = token.map_or_else(made_up, Ok)?;
        if token.is_empty() || !token.bytes().all(|byte| byte.is_ascii_graphic()) {
            return Err(Failure::Input("a token is one word of letters, digits and signs".into()));
        }
        Ok(Self { token: Some(token), ..Self::without_token(hosts) })
    }

    pub fn without_token(hosts: &[String]) -> Self {
        Self {
            token: None,
            hosts: hosts.iter().cloned().chain(["localhost".into(), host_name()]).collect(),
        }
    }

    pub fn token(&self) -> &str {
        self.token.as_deref().unwrap_or_default()
    }

    fn check(&self, headers: &HeaderMap, needs_token: bool) -> Result<(), Refusal> {
        let text = |name: &str| headers.get(name).map(|value| value.to_str().unwrap_or("?"));
        let host = text(header::HOST.as_str());
        // Stops DNS rebinding: a site that points its own name at this address would pass as
        // same-origin.
        if host.is_some_and(|host| !self.is_own(host)) {
            let message = "this server does not go by that name; use its address, or start it \
                           with --allow-host NAME";
            return Err(Refusal(StatusCode::FORBIDDEN, message.into()));
        }
        let is_foreign = text(header::ORIGIN.as_str()).is_some_and(|origin| {
            origin.split_once("://").is_none_or(|(_, authority)| Some(authority) != host)
        }) || text("sec-fetch-site")
            .is_some_and(|site| !matches!(site, "same-origin" | "none"));
        if is_foreign {
            return Err(Refusal(
                StatusCode::FORBIDDEN,
                "other sites' pages may not use this API".into(),
            ));
        }
        let given = text(header::AUTHORIZATION.as_str()).and_then(|value| value.split_once(' '));
        let is_right = given.is_some_and(|(scheme, token)| {
            scheme.eq_ignore_ascii_case("bearer")
                && token.trim().as_bytes().ct_eq(self.token().as_bytes()).into()
        });
        if needs_token && self.token.is_some() && !is_right {
            return Err(Refusal(
                StatusCode::UNAUTHORIZED,
                "this needs the header `Authorization: Bearer TOKEN`".into(),
            ));
        }
        Ok(())
    }

    fn is_own(&self, host: &str) -> bool {
        host.parse::<Authority>().is_ok_and(|authority| {
            let name = authority.host();
            name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
                || self.hosts.iter().any(|own| own.eq_ignore_ascii_case(name))
        })
    }
}

pub(super) fn host_name() -> String {
    gethostname::gethostname().to_string_lossy().into_owned()
}

/// Changes need the token, and so do captures, which show other people's traffic.
pub(super) async fn watch(
    State(guard): State<Arc<Guard>>,
    request: Request,
    next: Next,
) -> Result<Response, Refusal> {
    let is_reading = matches!(*request.method(), Method::GET | Method::HEAD);
    guard.check(request.headers(), !is_reading || request.uri().path().ends_with(CAPTURE))?;
    Ok(next.run(request).await)
}
