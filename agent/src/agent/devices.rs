//! `GET /devices`: the whole inventory, for callers on this host.

use std::{convert::Infallible, net::Ipv4Addr, sync::Arc};

use arpscope_api::DeviceState;
use arpscope_daemon::Peer;
use arpscope_model::timestamp;
use arpscope_scan::Found;
use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde_json::json;

use super::{shared::Shared, snapshot::device_state};
use crate::listing::Listing;

/// Addresses read under one hold of the lock. The answer is streamed, so it never exists whole.
const PAGE: usize = 256;

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct Entry<'a> {
    #[serde(flatten)]
    listing: Listing<'a>,
    state: DeviceState,
    since: jiff::Timestamp,
    last_seen: jiff::Timestamp,
}

pub(super) async fn list(State(shared): State<Arc<Shared>>, Extension(Peer(peer)): Extension<Peer>) -> Response {
    if !peer.is_loopback() {
        return (StatusCode::FORBIDDEN, "the inventory is served only to callers on this host\n").into_response();
    }
    let tail = format!("],\n \"stats\": {}}}\n", stats(&shared));
    let mut from = Some(Ipv4Addr::UNSPECIFIED);
    let entries = std::iter::from_fn(move || {
        let (entries, next) = page(&shared, from?);
        from = next;
        Some(entries)
    });
    let pages = entries.filter(|entries| !entries.is_empty()).enumerate();
    let pages =
        pages.map(|(index, entries)| format!("{}\n  {}", if index == 0 { "" } else { "," }, entries.join(",\n  ")));
    let chunks = std::iter::once("{\"devices\": [".to_owned()).chain(pages).chain([tail]);
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(stream::iter(chunks).map(Ok::<_, Infallible>)))
        .into_response()
}

/// The entries of the first addresses from `from` on, and where the next page starts.
fn page(shared: &Shared, from: Ipv4Addr) -> (Vec<String>, Option<Ipv4Addr>) {
    let state = shared.state();
    let segments = &state.scanner.segments;
    let mut addresses: Vec<Ipv4Addr> = segments
        .iter()
        .flat_map(|it| it.monitor.addresses_from(from).take(PAGE + 1))
        .map(|address| address.ip)
        .collect();
    addresses.sort_unstable();
    addresses.dedup();
    let mut entries = Vec::new();
    for (&ip, segment) in addresses.iter().take(PAGE).flat_map(|ip| segments.iter().map(move |segment| (ip, segment))) {
        for seen in segment.monitor.holders(ip) {
            let found =
                Found { ip, mac: seen.mac, vlan: segment.vlan(), rtt_micros: seen.rtt_micros, flags: seen.flags };
            let listing = Listing::new(&found, Some(segment.name()), &state.vendors);
            let (since, last_seen) = (timestamp(seen.since), timestamp(seen.last_seen));
            entries.extend(serde_json::to_string(&Entry {
                listing,
                state: device_state(seen.state),
                since,
                last_seen,
            }));
        }
    }
    (entries, addresses.get(PAGE).copied())
}

fn stats(shared: &Shared) -> serde_json::Value {
    let state = shared.state();
    let segments = || state.scanner.segments.iter();
    let outcomes = || segments().map(|segment| segment.monitor.last_sweep().map(|sweep| sweep.outcome));
    json!({
        "targets": segments().map(|segment| segment.monitor.policy().listen.len()).sum::<u64>(),
        "probes": segments().map(|segment| segment.metrics.probes.get()).sum::<u64>(),
        "replies": segments().map(|segment| segment.replies).sum::<u64>(),
        "lossRatio": outcomes().flatten().map(|outcome| outcome.loss_ratio).fold(0.0, f64::max),
        "complete": outcomes().all(|outcome| outcome.is_some_and(|outcome| outcome.complete)),
    })
}
