//! Sending writes to a real API server.

use std::{error::Error, time::Duration};

use futures::future::BoxFuture;
use http::{
    Method, Request,
    header::{ACCEPT, CONTENT_TYPE},
};

use super::{Client, Operation, Receipt, Write, WriteError};

/// kube sets no read timeout, so a request on a dead uplink would hang for good.
const DEADLINE: Duration = Duration::from_secs(15);
/// A write's deadline grows by a second for each this many bytes, for a large first report on a slow uplink.
const BYTES_A_SECOND: usize = 16 << 10;
/// Asks for the metadata alone: the whole object would come back after every small patch.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

/// A client for the cluster that `config` names.
pub fn connect(mut config: kube::Config) -> Result<kube::Client, kube::Error> {
    config.connect_timeout = Some(Duration::from_secs(10));
    config.try_into()
}

/// Runs a read, giving up after the same time as a write.
pub async fn within_deadline<T>(read: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    limited(DEADLINE, read).await
}

async fn limited<T>(deadline: Duration, request: impl Future<Output = kube::Result<T>>) -> kube::Result<T> {
    let late = |_| kube::Error::Service(format!("no answer within {deadline:?}").into());
    tokio::time::timeout(deadline, request).await.map_err(late)?
}

/// The [`Client`] that sends writes to the API server, as one field manager.
pub struct Live {
    client: kube::Client,
    manager: &'static str,
}

#[derive(serde::Deserialize)]
struct Answer {
    #[serde(default)]
    metadata: Version,
}

#[derive(Default, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: Option<String>,
}

impl Live {
    /// `manager` is the name under which the API server records the fields that it writes.
    pub fn new(client: kube::Client, manager: &'static str) -> Self {
        Self { client, manager }
    }

    async fn request(&self, write: &Write) -> kube::Result<Answer> {
        const MERGE: &str = "application/merge-patch+json";
        let (collection, name, manager) = (&write.target().collection, &write.target().name, self.manager);
        let (method, path, media_type) = match write.operation() {
            Operation::Create => (Method::POST, format!("{collection}?fieldManager={manager}"), "application/json"),
            Operation::Delete => (Method::DELETE, format!("{collection}/{name}"), "application/json"),
            Operation::Patch => (Method::PATCH, format!("{collection}/{name}?fieldManager={manager}"), MERGE),
            Operation::PatchStatus => {
                (Method::PATCH, format!("{collection}/{name}/status?fieldManager={manager}"), MERGE)
            }
            Operation::Apply => (
                Method::PATCH,
                format!("{collection}/{name}?fieldManager={manager}&force=true"),
                "application/apply-patch+yaml",
            ),
        };
        let body = write.body().to_string().into_bytes();
        let deadline = DEADLINE + Duration::from_secs((body.len() / BYTES_A_SECOND) as u64);
        let request =
            Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type).header(ACCEPT, METADATA_ONLY);
        limited(deadline, self.client.request(request.body(body).map_err(kube::Error::HttpError)?)).await
    }
}

impl Client for Live {
    fn send<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<Receipt, WriteError>> {
        Box::pin(async move {
            let deleting = write.operation() == Operation::Delete;
            let (code, cause) = match self.request(write).await {
                Ok(answer) => {
                    let resource_version = if deleting { None } else { answer.metadata.resource_version };
                    return Ok(Receipt { resource_version });
                }
                Err(kube::Error::Api(status)) if deleting && status.code == 404 => return Ok(Receipt::default()),
                Err(kube::Error::Api(status)) => (Some(status.code), status.message),
                Err(error) => {
                    let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
                    (None, causes.last().map(ToString::to_string).unwrap_or_default())
                }
            };
            Err(WriteError { write: write.to_string(), cause, code })
        })
    }
}
