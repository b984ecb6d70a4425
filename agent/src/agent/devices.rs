//! `GET /devices`: the whole inventory, for callers on this host.

use std::{convert::Infallible, net::Ipv4Addr, sync::Arc};

use arpscope_daemon::Connection;
use arpscope_model::{Binding, Segment, Vlan, timestamp};
use arpscope_notation::Mac;
use axum::{
    Extension,
    body::Body,
    extract::State,
    http::{StatusCode, header::CONTENT_TYPE},
    response::{IntoResponse, Response},
};
use futures::{StreamExt, stream};
use serde_json::json;

use super::shared::Shared;
use crate::listing::{Listing, MachineListing};

/// How many addresses are read while the lock is held once. The response is streamed, so it is never whole in memory.
const PAGE: usize = 256;

#[derive(serde::Serialize)]
#[serde(rename_all = "camelCase")]
struct DeviceListing<'a> {
    #[serde(flatten)]
    listing: Listing<'a>,
    state: arpscope_model::State,
    since: jiff::Timestamp,
    last_seen: jiff::Timestamp,
}

pub(super) async fn list(State(shared): State<Arc<Shared>>, Extension(connection): Extension<Connection>) -> Response {
    if !connection.peer.is_loopback() {
        return (StatusCode::FORBIDDEN, "the inventory is served only to callers on this host\n").into_response();
    }
    let tail = format!("],\n \"stats\": {}}}\n", stats(&shared));
    let mut from = Some(Ipv4Addr::UNSPECIFIED);
    let machines = machine_pages(shared.clone());
    let entries = std::iter::from_fn(move || {
        let (entries, next) = page(&shared, from?);
        from = next;
        Some(entries)
    });
    let chunks = array("{\"devices\": [", entries).chain(array("],\n \"machines\": [", machines)).chain([tail]);
    ([(CONTENT_TYPE, "application/json")], Body::from_stream(stream::iter(chunks).map(Ok::<_, Infallible>)))
        .into_response()
}

/// The chunks of a JSON array: the opening text, and then one chunk for each page that has items.
fn array(opening: &str, pages: impl Iterator<Item = Vec<String>>) -> impl Iterator<Item = String> {
    let pages = pages.filter(|entries| !entries.is_empty()).enumerate();
    let pages =
        pages.map(|(index, entries)| format!("{}\n  {}", if index == 0 { "" } else { "," }, entries.join(",\n  ")));
    std::iter::once(opening.to_owned()).chain(pages)
}

/// Pages of JSON for the machines that have announced something or are strays, one segment after another.
fn machine_pages(shared: Arc<Shared>) -> impl Iterator<Item = Vec<String>> {
    let mut index = 0;
    let mut from = Mac::ZERO;
    std::iter::from_fn(move || {
        let scanner = shared.scanner();
        let segment = scanner.segments().get(index)?;
        let mut machines = segment.identifier.iter().flat_map(|identifier| identifier.directory.machines(from));
        let page = machines.by_ref().take(PAGE).flat_map(|(mac, machine, _)| {
            let bindings: Vec<Binding> = segment.monitor.bindings_of(mac).take(PAGE).collect();
            let machine = &machine.with_bindings(&bindings.iter().collect::<Vec<_>>());
            let interface = Some(segment.name());
            let vlan = segment.segment().vlan.map(Vlan::id);
            serde_json::to_string(&MachineListing { mac, interface, vlan, machine })
        });
        let page = page.collect();
        let next = machines.next();
        drop(machines);
        match next {
            Some((mac, ..)) => from = mac,
            None => {
                index += 1;
                from = Mac::ZERO;
            }
        }
        Some(page)
    })
}

/// One page of devices as JSON, starting at the address `from`, and the address at which the next page starts.
fn page(shared: &Shared, from: Ipv4Addr) -> (Vec<String>, Option<Ipv4Addr>) {
    let mut addresses: Vec<(Segment, Vec<Binding>)> = Vec::new();
    for segment in shared.scanner().segments() {
        let first_few = segment.monitor.bindings_from(from).take(PAGE + 1);
        addresses.extend(first_few.map(|holders| (segment.segment().clone(), holders)));
    }
    addresses.sort_by_key(|(_, holders)| holders[0].ip);
    let mut by_address = addresses.chunk_by(|(_, a), (_, b)| a[0].ip == b[0].ip);

    let mut entries = Vec::new();
    for (segment, holders) in by_address.by_ref().take(PAGE).flatten() {
        entries.extend(holders.iter().flat_map(|binding| {
            serde_json::to_string(&DeviceListing {
                listing: Listing::new(binding, Some(&segment.interface), segment.vlan, &shared.vendors),
                state: binding.state,
                since: timestamp(binding.since),
                last_seen: timestamp(binding.last_seen),
            })
        }));
    }
    (entries, by_address.next().map(|on_segments| on_segments[0].1[0].ip))
}

fn stats(shared: &Shared) -> serde_json::Value {
    let scanner = shared.scanner();
    let segments = || scanner.segments().iter();
    let outcomes = || segments().map(|segment| segment.monitor.last_sweep().map(|sweep| sweep.outcome));
    json!({
        "targets": segments().map(|segment| segment.monitor.policy().listen.len()).sum::<u64>(),
        "probes": segments().map(|segment| segment.metrics.probes.get()).sum::<u64>(),
        "replies": segments().map(|segment| segment.replies).sum::<u64>(),
        "lossRatio": outcomes().flatten().map(|outcome| outcome.loss_ratio).fold(0.0, f64::max),
        "complete": outcomes().all(|outcome| outcome.is_some_and(|outcome| outcome.complete)),
    })
}
