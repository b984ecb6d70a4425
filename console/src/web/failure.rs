//! Why a request was not answered, and what to do about it.

use axum::{
    Extension,
    http::StatusCode,
    response::{IntoResponse, Response},
};

/// A request's failure. `guard::answer` turns it into a page or JSON.
#[derive(Clone, Debug)]
pub(super) struct Failure {
    pub(super) status: StatusCode,
    pub(super) message: String,
}

impl Failure {
    pub(super) fn new(status: StatusCode, message: impl Into<String>) -> Self {
        Self { status, message: message.into() }
    }

    pub(super) fn bad_request(message: impl Into<String>) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub(super) fn forbidden(message: impl Into<String>) -> Self {
        Self::new(StatusCode::FORBIDDEN, message)
    }

    pub(super) fn not_found(message: impl Into<String>) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }

    pub(super) fn unavailable(message: impl Into<String>) -> Self {
        Self::new(StatusCode::SERVICE_UNAVAILABLE, message)
    }

    pub(super) fn of_store(error: anyhow::Error) -> Self {
        Self::unavailable(format!("The database can't be used: {error:#}. Tell whoever runs the console."))
    }

    pub(super) fn of_cluster(error: anyhow::Error) -> Self {
        tracing::warn!("{}", arpscope_api::explain(error.as_ref()));
        Self::unavailable("Kubernetes can't be asked who may do what. Try again, or see the console's log.")
    }

    /// The failure behind a status that the web framework gives by itself, with a bare text or none.
    pub(super) fn of_framework(status: StatusCode) -> Option<Self> {
        let message = match status {
            StatusCode::PAYLOAD_TOO_LARGE => {
                "The form is too large, so nothing was saved. Go back, and shorten the notes."
            }
            StatusCode::METHOD_NOT_ALLOWED => "This address does not take that kind of request.",
            StatusCode::UNSUPPORTED_MEDIA_TYPE => "This address takes only a form.",
            _ => return None,
        };
        Some(Self::new(status, message))
    }

    pub(super) fn heading(&self) -> &'static str {
        match self.status {
            StatusCode::UNAUTHORIZED => "You are not signed in",
            StatusCode::FORBIDDEN => "That is not allowed",
            StatusCode::NOT_FOUND => "Not found",
            StatusCode::SERVICE_UNAVAILABLE => "Not available just now",
            _ => "That did not work",
        }
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        (self.status, Extension(self)).into_response()
    }
}
