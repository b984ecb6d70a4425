//! Why a relay's request is refused. The relay logs the reason.

use std::time::Duration;

use axum::{
    Json,
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};

use crate::wire::Refused;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Refusal {
    /// No EdgeCluster has the token, or several have.
    Unknown(&'static str),
    /// Another cluster is reporting with this token.
    Impostor,
    /// A later request with this token has taken this one's place.
    Displaced,
    /// A patch is for another version than the hub holds.
    OutOfStep,
    Malformed(String),
    /// The cluster is past one of its limits.
    Excess(String),
    /// The cluster has used up its rate, and may send again after this long.
    TooFast(Duration),
    Unavailable(&'static str),
}

impl Refusal {
    /// The cause stays in the hub's log, since a cluster has no business knowing it.
    pub(crate) fn of_store(error: anyhow::Error) -> Self {
        tracing::debug!("cannot serve a relay: {error:#}");
        Self::Unavailable("its database can't be used")
    }

    pub(crate) fn reason(&self) -> &str {
        match self {
            Self::Unknown(reason) | Self::Unavailable(reason) => reason,
            Self::Malformed(reason) | Self::Excess(reason) => reason,
            Self::Impostor => {
                "another cluster is reporting with this token: enroll each cluster under its own name, or if this one \
                 replaces the other, wait two minutes"
            }
            Self::Displaced => "a later request has come with this token: check that only one relay has it",
            Self::OutOfStep => "it holds another version than the relay's patch is for",
            Self::TooFast(_) => "the cluster sends too much, too often",
        }
    }

    /// Whether sending the same again can't help.
    pub(crate) fn is_lasting(&self) -> bool {
        matches!(self, Self::Malformed(_) | Self::Excess(_))
    }

    fn status(&self) -> StatusCode {
        match self {
            Self::Unknown(_) => StatusCode::UNAUTHORIZED,
            Self::Impostor | Self::Displaced => StatusCode::CONFLICT,
            Self::OutOfStep => StatusCode::PRECONDITION_FAILED,
            Self::Malformed(_) => StatusCode::BAD_REQUEST,
            Self::Excess(_) => StatusCode::PAYLOAD_TOO_LARGE,
            Self::TooFast(_) => StatusCode::TOO_MANY_REQUESTS,
            Self::Unavailable(_) => StatusCode::SERVICE_UNAVAILABLE,
        }
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let mut response = (self.status(), Json(Refused { error: self.reason().to_owned() })).into_response();
        if let Self::TooFast(wait) = self {
            response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from(wait.as_secs() + 1));
        }
        response
    }
}
