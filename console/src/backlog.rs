//! Asking agents for the changes that their statuses no longer hold.

use arpscope_api::{BACKLOG_ANNOTATION, Client, Handle, Write};
use futures::{StreamExt, stream};
use serde_json::json;

use crate::{
    history::{Inbox, Request},
    index::Index,
};

const REQUESTS_IN_FLIGHT: usize = 16;

fn write(object: &Handle, request: Request) -> Option<Write> {
    let with = |annotations: serde_json::Value| json!({"metadata": {"annotations": annotations}});
    match request {
        Request::From(from) => Write::patch_json(object, &with(json!({})), &with(json!({BACKLOG_ANNOTATION: from}))),
        Request::Withdraw => Write::patch_json(object, &with(json!({BACKLOG_ANNOTATION: ""})), &with(json!({}))),
    }
}

/// Makes the requests that are due at these Sites. One that fails is made again at the next pass.
pub(crate) async fn request(index: &Index, client: &dyn Client, sites: impl Iterator<Item = &String>, now: i64) {
    let requests: Vec<_> = sites.flat_map(|site| index.requests(site, now)).collect();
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
    stream::iter(requests).for_each_concurrent(REQUESTS_IN_FLIGHT, send).await;
}
