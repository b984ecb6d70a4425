//! NetBox's REST API. Every URL is built here, and none is taken from an answer, so the token goes to one host only.

use std::{path::Path, time::Duration};

use anyhow::{Context, bail};
use arpscope_api::{is_loopback, read_certificates};
use arpscope_notation::text::shortened;
use http::{Method, Response, StatusCode, Uri, header};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value;
use ureq::{
    Agent, Body,
    tls::{Certificate, RootCerts, TlsConfig},
};

use crate::output::tell;

const PAGE: usize = 500;
const MAX_OBJECTS: usize = 200_000;
const MAX_ANSWER_BYTES: u64 = 32 << 20;
/// The most values of one filter in one request. Gunicorn limits a request line to 4 kB.
const VALUES_AT_ONCE: usize = 100;
const TIMEOUT: Duration = Duration::from_mins(2);

/// A kind of object in NetBox.
#[derive(Clone, Copy)]
pub(super) struct Endpoint {
    pub(super) app: &'static str,
    pub(super) path: &'static str,
    /// The model's name in NetBox's permissions.
    pub(super) model: &'static str,
    /// The fields to ask for.
    pub(super) fields: &'static str,
}

/// The root of a NetBox, with no slash at its end.
pub(super) struct Url(String);

impl Url {
    /// Parses `--url`. No error message repeats the text, which may contain a password.
    pub(super) fn parse(text: &str) -> anyhow::Result<Self> {
        let text = text.trim().trim_end_matches('/').trim_end_matches("/api");
        let uri = text.parse::<Uri>().ok().filter(|uri| uri.query().is_none() && !text.contains('@'));
        let Some((scheme @ ("http" | "https"), host)) = uri.as_ref().and_then(|uri| uri.scheme_str().zip(uri.host()))
        else {
            bail!("write --url as https://HOST or https://HOST/PATH, with no user and no query");
        };
        if scheme == "http" && !is_loopback(host) {
            tell("warning", "the token goes unencrypted, because --url is not https");
        }
        Ok(Self(text.to_owned()))
    }
}

pub(super) struct Netbox {
    agent: Agent,
    url: Url,
    token: String,
}

#[derive(Deserialize)]
struct Page {
    next: Option<String>,
    results: Vec<Value>,
}

impl Netbox {
    pub(super) fn new(url: Url, token: &str, ca_file: Option<&Path>) -> anyhow::Result<Self> {
        // NetBox shows a new token with `Bearer` or `Token` in front.
        let token = token.split_whitespace().last().unwrap_or_default().to_owned();
        anyhow::ensure!(token.chars().all(|c| c.is_ascii_graphic()), "$NETBOX_TOKEN has characters that no token has");
        let roots = match ca_file {
            Some(path) => read_certificates(path)?.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
            None => RootCerts::PlatformVerifier,
        };
        let config = Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_connect(Some(Duration::from_secs(10)))
            .timeout_global(Some(TIMEOUT))
            .user_agent(concat!("kubectl-arpscope/", env!("CARGO_PKG_VERSION")))
            .accept("application/json")
            .tls_config(TlsConfig::builder().root_certs(roots).build());
        Ok(Self { agent: config.build().into(), url, token })
    }

    fn url(&self, endpoint: Endpoint) -> String {
        format!("{}/api/{}/{}/", self.url.0, endpoint.app, endpoint.path)
    }

    fn authorization(&self) -> String {
        format!("{} {}", if self.token.starts_with("nbt_") { "Bearer" } else { "Token" }, self.token)
    }

    /// Redacts the token from a text. A server may echo what it was sent, in any part of an answer.
    fn without_token(&self, text: &str) -> String {
        let secret = self.token.rsplit('.').next().unwrap_or_default();
        text.replace(&self.token, "[token]").replace(secret, "[token]")
    }

    /// Parses a response, or turns it into a helpful error. `action` is the request's verb in NetBox's permissions.
    fn read<T: DeserializeOwned>(
        &self,
        sent: Result<Response<Body>, ureq::Error>,
        endpoint: Endpoint,
        action: &str,
    ) -> anyhow::Result<T> {
        let url = self.url(endpoint);
        let mut answer = sent.map_err(|error| {
            let hint =
                if error.to_string().contains("certificate") { "; for a private CA, pass --ca-file" } else { "" };
            anyhow::anyhow!("cannot reach {url}: {}{hint}", self.without_token(&error.to_string()))
        })?;
        let body = answer.body_mut().with_config().limit(MAX_ANSWER_BYTES).lossy_utf8(true).read_to_string();
        let status = answer.status();
        let body = body.with_context(|| format!("cannot read the answer from {url}"))?;
        if status.is_success() {
            let parsed =
                serde_json::from_str(&body).map_err(|error| anyhow::Error::msg(self.without_token(&error.to_string())));
            return parsed.with_context(|| format!("{url} did not answer as NetBox does: check --url"));
        }
        // A batch's `detail` only counts its failures, and `errors` has their causes.
        let cause = |said: Value| match (&said["errors"], said["detail"].as_str()) {
            (Value::Null, Some(detail)) => detail.to_owned(),
            (Value::Null, None) => said.to_string(),
            (errors, _) => errors.to_string(),
        };
        let said = serde_json::from_str(&body).ok().map(cause);
        let said = shortened(&self.without_token(&said.unwrap_or_default()), 600).into_owned();
        match status {
            StatusCode::FORBIDDEN if said.contains("permission") => {
                let also = if action == "view" { "" } else { ", and writing enabled" };
                bail!(
                    "NetBox refused: the token needs the permission {}.{action}_{}{also}",
                    endpoint.app,
                    endpoint.model
                )
            }
            // NetBox hides the objects that a token's constraints leave out.
            StatusCode::BAD_REQUEST if action == "change" && said.contains("does not exist") => {
                bail!(
                    "NetBox refused: the token may not change some of these records, or they were just deleted: {said}"
                )
            }
            StatusCode::FORBIDDEN | StatusCode::UNAUTHORIZED => {
                bail!("NetBox did not accept $NETBOX_TOKEN: {status}. {said}")
            }
            StatusCode::NOT_FOUND => bail!("there is nothing at {url}: check --url"),
            _ if status.is_redirection() => {
                let target =
                    answer.headers().get(header::LOCATION).and_then(|target| target.to_str().ok()).unwrap_or_default();
                bail!(
                    "{url} redirects to {}, and the token is not sent on: if that is NetBox, pass it as --url",
                    shortened(&self.without_token(target), 200)
                )
            }
            _ => bail!("{url} answered {status}: {said}"),
        }
    }

    /// Lists every object that passes the filters. Pages are fetched by ID, so a deletion on an earlier page causes no
    /// object to be skipped.
    pub(super) fn list<T: DeserializeOwned>(
        &self,
        endpoint: Endpoint,
        filters: &[(&str, String)],
    ) -> anyhow::Result<Vec<T>> {
        let mut objects = Vec::new();
        let mut after = 0;
        loop {
            let paging = [
                ("fields", endpoint.fields.to_owned()),
                ("ordering", "id".to_owned()),
                ("limit", PAGE.to_string()),
                ("id__gt", after.to_string()),
            ];
            let request = self
                .agent
                .get(self.url(endpoint))
                .query_pairs(filters.iter().chain(&paging).map(|(key, value)| (key, value)));
            let page: Page =
                self.read(request.header(header::AUTHORIZATION, self.authorization()).call(), endpoint, "view")?;
            let last = page.results.last().and_then(|object| object["id"].as_u64());
            for object in page.results {
                let object = serde_json::from_value(object)
                    .map_err(|error| anyhow::Error::msg(self.without_token(&error.to_string())));
                objects.push(object.with_context(|| format!("cannot read one of NetBox's {}", endpoint.path))?);
            }
            anyhow::ensure!(
                objects.len() <= MAX_OBJECTS,
                "NetBox lists more than the limit of {MAX_OBJECTS} {}",
                endpoint.path
            );
            if page.next.is_none() {
                return Ok(objects);
            }
            after = last
                .filter(|&last| last > after)
                .with_context(|| format!("NetBox's pages of {} don't advance", endpoint.path))?;
        }
    }

    /// As [`Self::list`], for the objects that also have any of these values for `key`.
    pub(super) fn list_any<T: DeserializeOwned>(
        &self,
        endpoint: Endpoint,
        key: &str,
        values: &[impl ToString],
        filters: &[(&str, String)],
    ) -> anyhow::Result<Vec<T>> {
        let mut objects = Vec::new();
        for values in values.chunks(VALUES_AT_ONCE) {
            let any = values.iter().map(|value| (key, value.to_string()));
            objects.extend(self.list(endpoint, &any.chain(filters.iter().cloned()).collect::<Vec<_>>())?);
        }
        Ok(objects)
    }

    /// Creates objects with POST, or changes them with PATCH. Returns the objects that were stored: before 4.7, NetBox
    /// leaves out those that the token may not change, and calls that a success.
    pub(super) fn write(&self, method: &Method, endpoint: Endpoint, objects: &[Value]) -> anyhow::Result<Vec<Value>> {
        let (request, action) = match *method {
            Method::POST => (self.agent.post(self.url(endpoint)), "add"),
            _ => (self.agent.patch(self.url(endpoint)), "change"),
        };
        let sent = request.header(header::AUTHORIZATION, self.authorization()).send_json(objects);
        self.read(sent, endpoint, action)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_url_is_taken_as_people_paste_it() {
        for typed in ["https://nb.test/netbox", "https://nb.test/netbox/", " https://nb.test/netbox/api/"] {
            assert_eq!(Url::parse(typed).unwrap().0, "https://nb.test/netbox");
        }
        for bad in ["nb.test", "ftp://nb.test", "https://me:secret@nb.test", "https://nb.test/?token=secret"] {
            assert!(Url::parse(bad).is_err_and(|error| !error.to_string().contains("secret")), "{bad}");
        }
    }
}
