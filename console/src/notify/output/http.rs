//! Posting JSON to a URL that is itself a secret.

use std::{path::Path, time::Duration};

use openidconnect::url::Url;
use serde::Deserialize;
use ureq::{Agent, Error};

use super::{DEADLINE, Delivery, Refusal, Secret};
use crate::tls::trusting;

const LONGEST_RETRY_AFTER: Duration = Duration::from_mins(10);

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(super) struct Endpoint(Secret<Url>);

impl TryFrom<String> for Endpoint {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let url = text.parse::<Url>().ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        url.map(|url| Self(Secret(url))).ok_or("a URL must begin with https:// or http://, and have a host")
    }
}

/// An error's own text may hold the URL.
fn cause(error: &Error) -> String {
    match error {
        Error::Timeout(_) => format!("it did not answer within {} s", DEADLINE.as_secs()),
        Error::HostNotFound => "its host name is not found".to_owned(),
        Error::Io(error) if error.kind() == std::io::ErrorKind::InvalidData => {
            "TLS failed: it doesn't speak TLS on that port, or its certificate is not trusted".to_owned()
        }
        Error::Io(error) if error.raw_os_error().is_some() => format!("it can't be reached: {}", error.kind()),
        Error::Io(_) | Error::ConnectionFailed => "it can't be reached: check its host name and its port".to_owned(),
        Error::ConnectProxyFailed(_) | Error::InvalidProxyUrl => "the proxy did not connect to it".to_owned(),
        _ => "it did not answer as an HTTP server does".to_owned(),
    }
}

impl Endpoint {
    /// The URL with a path added, unless it ends in that.
    pub(super) fn ending_in(&self, path: &str) -> Self {
        let Secret(mut url) = self.0.clone();
        let base = url.path().trim_end_matches('/').trim_end_matches(path).to_owned();
        url.set_path(&format!("{base}{path}"));
        Self(Secret(url))
    }

    /// `finals` are the statuses after which another try is of no use. A redirect is never followed.
    pub(super) fn post(
        &self,
        body: &str,
        headers: &[(&str, &str)],
        finals: &[u16],
        ca_file: Option<&Path>,
    ) -> Delivery {
        let tls = trusting(ca_file).map_err(|error| Refusal::passing(format!("its caFile can't be read: {error}")))?;
        let config = Agent::config_builder().tls_config(tls).timeout_global(Some(DEADLINE)).max_redirects(0);
        let agent = Agent::from(config.http_status_as_error(false).user_agent(crate::NAME).build());
        let request = agent.post(self.0.0.as_str()).content_type("application/json");
        let request = headers.iter().fold(request, |request, &(name, value)| request.header(name, value));
        let answer = request.send(body).map_err(|error| Refusal::passing(cause(&error)))?;
        let status = answer.status();
        if status.is_success() {
            return Ok(format!("HTTP {}", status.as_u16()));
        }
        let asked_for = answer.headers().get("retry-after").and_then(|seconds| seconds.to_str().ok()?.parse().ok());
        Err(Refusal {
            cause: format!(
                "it answered {status}{}",
                if status.is_redirection() { ", and redirects are not followed" } else { "" }
            ),
            is_final: finals.contains(&status.as_u16()),
            retry_after: Duration::from_secs(asked_for.unwrap_or(0)).min(LONGEST_RETRY_AFTER),
        })
    }
}
