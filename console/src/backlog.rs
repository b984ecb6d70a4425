//! Asking agents for the changes that their statuses no longer hold. Another cluster's agents are asked by its relay.

use arpscope_api::{BACKLOG_ANNOTATION, Client, ClusterName, Handle, Write};
use futures::{StreamExt, stream};
use serde_json::json;

use crate::{
    history::{Inbox, Request},
    hub::Hub,
    index::Index,
};

const REQUESTS_IN_FLIGHT: usize = 16;

pub(crate) fn write(object: &Handle, request: Request) -> Option<Write> {
    let with = |annotations: serde_json::Value| json!({"metadata": {"annotations": annotations}});
    match request {
        Request::From(from) => Write::patch_json(object, &with(json!({})), &with(json!({BACKLOG_ANNOTATION: from}))),
        Request::Withdraw => Write::patch_json(object, &with(json!({BACKLOG_ANNOTATION: ""})), &with(json!({}))),
    }
}

/// Makes the requests that are due at these Sites. One that fails is made again at the next pass.
pub(crate) async fn request(
    index: &Index,
    client: &dyn Client,
    hub: &Hub,
    sites: impl Iterator<Item = &String>,
    now: i64,
) {
    let requests = sites.flat_map(|site| index.requests(site, now));
    let (relayed, own): (Vec<_>, Vec<_>) = requests.partition(|(observer, ..)| ClusterName::of(observer).is_some());
    for (observer, _, request) in relayed {
        let from = if let Request::From(from) = request { Some(from) } else { None };
        match hub.request_backlog(&observer, from).await {
            Ok(()) => index.with_inbox(&observer, |inbox| inbox.on_requested(request)),
            Err(error) => tracing::debug!("cannot ask for a backlog: {error:#}"),
        }
    }
    let send = async |(observer, object, request): (String, Handle, Request)| {
        let Some(write) = write(&object, request) else { return };
        match client.send(&write).await {
            Ok(_) => index.with_inbox(&observer, |inbox| inbox.on_requested(request)),
            Err(error) if error.is_refusal() && request != Request::Withdraw => {
                tracing::warn!("{error}, so the changes that its status no longer holds are a gap");
                index.with_inbox(&observer, Inbox::give_up);
            }
            Err(error) => tracing::debug!("{error}"),
        }
    };
    stream::iter(own).for_each_concurrent(REQUESTS_IN_FLIGHT, send).await;
}
