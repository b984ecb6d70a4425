//! Setting up a client, and what all its requests share: deadlines and error messages.

use std::{
    error::Error,
    time::{Duration, Instant},
};

use http::{
    Response,
    header::{DATE, RETRY_AFTER},
};
use http_body_util::BodyExt;
use jiff::Timestamp;
use kube::{
    client::{ClientBuilder, DynBody},
    core::Status,
};
use tower::{BoxError, util::MapFutureLayer};

/// The deadline for a request. kube sets no read timeout, so a request on a dead uplink would hang for ever.
pub(super) const DEADLINE: Duration = Duration::from_secs(15);
/// The longest `Retry-After` that a client obeys.
const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(10);

/// A client for the cluster that `config` names.
///
/// With `config.default_retry` off, the client sends each request once, and [`retry_after`] says when to try again.
pub fn connect(mut config: kube::Config) -> Result<kube::Client, kube::Error> {
    super::tls::install_provider();
    config.connect_timeout = Some(Duration::from_secs(10));
    Ok(ClientBuilder::try_from(config)?.with_layer(&MapFutureLayer::new(read_headers)).build())
}

/// Sets the cluster's clock by a response, and keeps its `Retry-After`.
async fn read_headers(
    answer: impl Future<Output = Result<Response<Box<DynBody>>, BoxError>>,
) -> Result<Response<Box<DynBody>>, BoxError> {
    let sent = Instant::now();
    let response = answer.await?;
    // An error may come from a proxy, with the proxy's time.
    let date = response.headers().get(DATE).filter(|_| response.status().is_success());
    if let Some(date) = date.and_then(|date| http_date(date.to_str().ok()?)) {
        crate::clock::hear(date, sent);
    }
    keep_retry_after(response).await
}

fn http_date(header: &str) -> Option<Timestamp> {
    jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()
}

/// Copies a failed response's `Retry-After` header into its `Status`, because kube builds errors from the body alone.
async fn keep_retry_after(response: Response<Box<DynBody>>) -> Result<Response<Box<DynBody>>, BoxError> {
    let code = response.status().as_u16();
    let header = response.headers().get(RETRY_AFTER);
    let wait = header.filter(|_| code >= 400).and_then(|header| seconds_to_wait(header.to_str().ok()?, crate::now()));
    let Some(seconds) = wait else { return Ok(response) };
    let body = response.into_body().collect().await?.to_bytes();
    let mut status: Status = serde_json::from_slice(&body)
        .unwrap_or_else(|_| Status::failure(String::from_utf8_lossy(&body).trim(), "TooManyRequests"));
    status.details = serde_json::from_value(serde_json::json!({"retryAfterSeconds": seconds}))?;
    Err(kube::Error::Api(status.with_code(code).boxed()).into())
}

/// Parses a `Retry-After` header, which holds seconds or a date (RFC 9110, section 10.2.3).
fn seconds_to_wait(header: &str, now: Timestamp) -> Option<u32> {
    header.parse().ok().or_else(|| (http_date(header)?.as_second() - now.as_second()).try_into().ok())
}

/// How long the API server asked its caller to wait, up to ten minutes. Zero if it didn't.
pub fn retry_after(error: &kube::Error) -> Duration {
    let kube::Error::Api(status) = error else { return Duration::ZERO };
    let seconds = status.details.as_ref().map_or(0, |details| details.retry_after_seconds);
    Duration::from_secs(seconds.into()).min(LONGEST_RETRY_AFTER)
}

/// The API server's message, or the innermost error.
pub(crate) fn cause(error: &kube::Error) -> String {
    if let kube::Error::Api(status) = error {
        return status.message.clone();
    }
    let causes = std::iter::successors(Some(error as &dyn Error), |&error| error.source());
    causes.last().map(ToString::to_string).unwrap_or_default()
}

/// An error and its causes on one line. For a failed request, this gives only the cause, where kube would print the
/// whole response.
pub fn explain(error: &(dyn Error + 'static)) -> String {
    match (error.downcast_ref(), error.source()) {
        (Some(request), _) => cause(request),
        (None, Some(source)) => format!("{error}: {}", explain(source)),
        (None, None) => error.to_string(),
    }
}

/// Runs a read, with the same deadline as a write.
pub async fn within_deadline<T>(read: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    with_timeout(DEADLINE, read).await
}

pub(super) async fn with_timeout<T>(
    deadline: Duration,
    request: impl Future<Output = kube::Result<T>>,
) -> kube::Result<T> {
    let late = |_| kube::Error::Service(format!("no answer within {deadline:?}").into());
    tokio::time::timeout(deadline, request).await.map_err(late)?
}

/// The deadline for a large read, which can take minutes on a slow uplink. The deadline doubles each time a read misses
/// it.
#[derive(Debug)]
pub struct ReadDeadline(Duration);

impl Default for ReadDeadline {
    fn default() -> Self {
        Self(Duration::from_secs(30))
    }
}

impl ReadDeadline {
    const LONGEST: Duration = Duration::from_mins(4);

    /// Runs a read, giving up at the deadline.
    pub async fn limit<T>(&mut self, read: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
        let began = tokio::time::Instant::now();
        let result = with_timeout(self.0, read).await;
        if result.is_ok() || began.elapsed() >= self.0 {
            self.0 = (began.elapsed() * 2).clamp(Self::default().0, Self::LONGEST);
        }
        result
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        let now = "2026-01-05T10:00:00Z".parse().unwrap();
        let headers = ["7", "Mon, 05 Jan 2026 10:01:30 GMT", "Mon, 05 Jan 2026 09:00:00 GMT", "soon"];
        assert_eq!(headers.map(|header| seconds_to_wait(header, now)), [Some(7), Some(90), None, None]);
    }
}
