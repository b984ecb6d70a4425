//! Sending writes to a real API server.

use std::time::Duration;

use futures::future::BoxFuture;
use http::{
    Method, Request,
    header::{ACCEPT, CONTENT_TYPE},
};

use super::{
    Client, Operation, Receipt, Write, WriteError,
    connection::{DEADLINE, cause, retry_after, with_timeout},
};

/// A write's deadline grows by one second for every so many bytes of its body, to allow for a slow uplink.
const BYTES_PER_SECOND: usize = 2000;
/// The longest deadline for a write. The API server gives up on a request by this time.
const LONGEST_DEADLINE: Duration = Duration::from_mins(1);
/// An `Accept` header that asks for only the metadata. Otherwise the whole object would come back after every small
/// patch.
const METADATA_ONLY: &str = "application/json;as=PartialObjectMetadata;g=meta.k8s.io;v=v1,application/json";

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
        let collection = &write.target().collection;
        let name = &write.target().name;
        let manager = self.manager;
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
        let deadline = LONGEST_DEADLINE.min(DEADLINE + Duration::from_secs((body.len() / BYTES_PER_SECOND) as u64));
        let request =
            Request::builder().method(method).uri(path).header(CONTENT_TYPE, media_type).header(ACCEPT, METADATA_ONLY);
        with_timeout(deadline, self.client.request(request.body(body).map_err(kube::Error::HttpError)?)).await
    }
}

impl Client for Live {
    fn send<'a>(&'a self, write: &'a Write) -> BoxFuture<'a, Result<Receipt, WriteError>> {
        Box::pin(async move {
            let deleting = write.operation() == Operation::Delete;
            let error = match self.request(write).await {
                Ok(answer) => {
                    let resource_version = if deleting { None } else { answer.metadata.resource_version };
                    return Ok(Receipt { resource_version });
                }
                Err(kube::Error::Api(status)) if deleting && status.code == 404 => return Ok(Receipt::default()),
                Err(error) => error,
            };
            let code = if let kube::Error::Api(status) = &error { Some(status.code) } else { None };
            Err(WriteError { write: write.to_string(), cause: cause(&error), code, retry_after: retry_after(&error) })
        })
    }
}
