//! Errors over HTTP.

use axum::extract::DefaultBodyLimit;
use axum::extract::rejection::{BytesRejection, QueryRejection};
use axum::http::{HeaderValue, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::{Json, Router};
use serde_json::json;
use weir_config::Failure;
use weir_pipeline::units::Bytes;

const LARGEST_REQUEST: Bytes = Bytes(16_000_000);

/// An error as the API gives it.
pub struct Refusal(pub StatusCode, pub String);

impl Refusal {
    pub fn bad(message: impl ToString) -> Self {
        Self(StatusCode::BAD_REQUEST, message.to_string())
    }

    /// Refuses the routes and methods that `router` lacks, and bodies that are too large.
    pub fn for_the_rest<S: Clone + Send + Sync + 'static>(
        router: Router<S>,
        advice: &'static str,
    ) -> Router<S> {
        router
            .fallback(move || async move {
                Self(StatusCode::NOT_FOUND, format!("no such route; {advice}"))
            })
            .method_not_allowed_fallback(async || {
                Self(StatusCode::METHOD_NOT_ALLOWED, "this route does not take that method".into())
            })
            .layer(DefaultBodyLimit::max(LARGEST_REQUEST.0 as usize))
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.0, Json(json!({"error": self.1}))).into_response();
        if self.0 == StatusCode::UNAUTHORIZED {
            response
                .headers_mut()
                .insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer"));
        }
        response
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        let status = match failure {
            Failure::Input(_) => StatusCode::BAD_REQUEST,
            Failure::Machine(_) => StatusCode::CONFLICT,
            Failure::Run(_) => StatusCode::INTERNAL_SERVER_ERROR,
        };
        Self(status, failure.to_string())
    }
}

impl From<QueryRejection> for Refusal {
    fn from(rejection: QueryRejection) -> Self {
        Self(rejection.status(), rejection.body_text())
    }
}

impl From<BytesRejection> for Refusal {
    fn from(rejection: BytesRejection) -> Self {
        let status = rejection.status();
        match status {
            StatusCode::PAYLOAD_TOO_LARGE => {
                Self(status, format!("a request is at most {LARGEST_REQUEST}"))
            }
            _ => Self(status, rejection.body_text()),
        }
    }
}
