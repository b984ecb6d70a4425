//! What the hub serves to relays. A relay's token opens these routes and no others, and alone says which cluster speaks.

use std::{sync::Arc, time::Duration};

use arpscope_api::{ClusterName, EdgeCluster};
use arpscope_daemon::Connection;
use axum::{
    Json, Router,
    body::{Body, Bytes, to_bytes},
    extract::{FromRequestParts, RawQuery, State},
    http::{HeaderMap, HeaderValue, header, request::Parts},
    response::{IntoResponse, Response},
    routing::get,
};
use tokio::time::{sleep, timeout};

use super::{Hub, notices::Notice};
use crate::{
    access::bearer_token,
    index::Cluster,
    intake::{
        Gate, Heard, MAX_BODY_BYTES, Refusal,
        amend::{self, Holding},
    },
    now,
    wire::{
        Briefing, CLUSTER_UID, Digest, LONGEST_WAIT, Listing, OBJECTS_PATH, ORDERS_PATH, Push, Stored, Trouble, Wait,
    },
};

/// The longest that a push's body may take to arrive. A link of 32 kbit/s carries the largest in that time.
const BODY_DEADLINE: Duration = Duration::from_mins(5);
/// The time for the hub's own part of a request.
const WORK_DEADLINE: Duration = Duration::from_mins(1);
/// How long a request for orders is held if the hub's copy differs from the relay's. A push may be on its way.
const TIME_TO_AGREE: Duration = Duration::from_secs(3);

/// A relay that has been let in. Nothing of its request is read before that.
struct Caller {
    cluster: ClusterName,
    /// The hash of the relay's token.
    token: String,
    gate: Arc<Gate>,
    connection: Option<Connection>,
    is_behind_http_proxy: bool,
}

impl FromRequestParts<Arc<Hub>> for Caller {
    type Rejection = Refusal;

    async fn from_request_parts(parts: &mut Parts, hub: &Arc<Hub>) -> Result<Self, Refusal> {
        let token = EdgeCluster::hash_of(bearer_token(&parts.headers).unwrap_or_default());
        let state = hub.index.lock();
        let (name, cluster) = state.clusters.with_token(&token)?;
        cluster.gate.admit()?;
        if cluster.is_spoken_for(parts.headers.get(CLUSTER_UID).map_or(&[], HeaderValue::as_bytes)) {
            return Err(Refusal::Impostor);
        }
        if state.database_trouble.is_some() {
            return Err(Refusal::Unavailable("its database can't be used"));
        }
        Ok(Self {
            cluster: name.clone(),
            token,
            gate: cluster.gate.clone(),
            connection: parts.extensions.get().cloned(),
            is_behind_http_proxy: is_behind_http_proxy(&parts.headers),
        })
    }
}

fn is_behind_http_proxy(headers: &HeaderMap) -> bool {
    ["x-forwarded-for", "x-forwarded-proto", "forwarded"].iter().any(|name| headers.contains_key(*name))
}

impl Caller {
    /// Keeps the request from taking a connection that a person could need.
    fn set_apart(&self, lifetime: Duration) {
        if let Some(connection) = &self.connection {
            connection.set_apart(lifetime);
        }
    }

    /// A connection stays open, to spare the relay a TLS handshake. An HTTP proxy keeps the relay's own, and would use
    /// the hub's end for people too.
    fn answer(&self, result: Result<impl serde::Serialize, Refusal>) -> Response {
        let must_close = self.is_behind_http_proxy || result.is_err();
        let mut response = result.map(Json).into_response();
        if must_close {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        response
    }

    fn heard(&self, at: i64) -> Heard {
        Heard { at, token: self.token.clone() }
    }
}

pub(crate) fn routes(hub: Arc<Hub>) -> Router {
    Router::new().route(OBJECTS_PATH, get(list).post(push)).route(ORDERS_PATH, get(orders)).with_state(hub)
}

async fn list(State(hub): State<Arc<Hub>>, caller: Caller) -> Response {
    caller.set_apart(BODY_DEADLINE);
    let list = async {
        caller.gate.admit_work()?;
        let _turn = hub.pushes.acquire().await;
        let objects = hub.store.digests(&caller.cluster).await.map_err(Refusal::of_store)?;
        // An answer may wait in memory for a slow reader, so it costs far more than its size.
        caller.gate.charge(objects.len() * 5000);
        Ok(Listing { objects })
    };
    caller.answer(caller.gate.as_only_push(list).await)
}

async fn read_body(headers: &HeaderMap, body: Body) -> Result<Bytes, Refusal> {
    let too_large = || Refusal::Excess(format!("a push has more than {} MB", MAX_BODY_BYTES >> 20));
    let length = headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<usize>().ok());
    if length.is_some_and(|length| length > MAX_BODY_BYTES) {
        return Err(too_large());
    }
    match timeout(BODY_DEADLINE, to_bytes(body, MAX_BODY_BYTES)).await {
        Ok(Ok(body)) => Ok(body),
        Ok(Err(_)) if length.is_none() => Err(too_large()),
        Ok(Err(_)) | Err(_) => Err(Refusal::Unavailable("the push did not arrive whole")),
    }
}

async fn push(State(hub): State<Arc<Hub>>, caller: Caller, headers: HeaderMap, body: Body) -> Response {
    caller.set_apart(BODY_DEADLINE + WORK_DEADLINE);
    let arrival = async {
        caller.gate.admit_work()?;
        let body = read_body(&headers, body).await?;
        Ok((body, hub.pushes.clone().acquire_owned().await))
    };
    let arrived = caller.gate.as_only_push(arrival).await;
    // The work goes on if the caller hangs up. Otherwise it would be neither paid for nor announced.
    let work = tokio::spawn(async move {
        let mut cost = 0;
        let stored = match arrived {
            Ok((body, _turn)) => hub.take_push(&caller, &body, &mut cost).await,
            Err(refusal) => Err(refusal),
        };
        caller.gate.charge(cost);
        if let Some(refusal) = stored.as_ref().err().filter(|refusal| refusal.is_lasting()) {
            drop(hub.note_refusal(&caller.cluster, refusal.reason()).await);
        }
        caller.answer(stored)
    });
    work.await.unwrap_or_else(|_| Refusal::Unavailable("it is stopping").into_response())
}

async fn orders(State(hub): State<Arc<Hub>>, caller: Caller, RawQuery(query): RawQuery) -> Response {
    caller.set_apart(Duration::from_secs(LONGEST_WAIT) + WORK_DEADLINE);
    let wait = async {
        let wait = serde_urlencoded::from_str(&query.unwrap_or_default());
        hub.hold(&caller, wait.map_err(|_| Refusal::Malformed("a request for orders can't be read".to_owned()))?).await
    };
    caller.answer(caller.gate.as_only_wait(wait).await)
}

fn briefing(cluster: &Cluster) -> Briefing {
    let orders = cluster.orders();
    let seen = Digest::of(&serde_json::to_string(&orders).unwrap_or_default());
    Briefing { holds: cluster.holds.clone(), seen, now: now(), orders }
}

impl Hub {
    /// Fails if the caller's token has stopped working since it was let in.
    fn require_token(&self, caller: &Caller) -> Result<(), Refusal> {
        let state = self.index.lock();
        let (name, _) = state.clusters.with_token(&caller.token)?;
        if *name == caller.cluster { Ok(()) } else { Err(Refusal::Displaced) }
    }

    async fn take_push(&self, caller: &Caller, body: &[u8], cost: &mut usize) -> Result<Stored, Refusal> {
        let arrived = now();
        self.require_token(caller)?;
        caller.gate.admit_work()?;
        let Push { changes, has, outcomes } = amend::decode(body, cost)?;
        let mut amendment = self.store.amend(&caller.cluster).await.map_err(Refusal::of_store)?;
        let tallies = amendment.tallies().await.map_err(Refusal::of_store)?;
        let patched = amendment.objects(&amend::patched(&changes, &tallies)?).await.map_err(Refusal::of_store)?;
        let holding = Holding { tallies, patched, named_sites: std::mem::take(&mut amendment.named_sites) };
        let amended = amend::amend(changes, holding, self.limits, cost)?;
        let holds = amended.holds.clone();
        let is_whole = holds == has;
        let store = async {
            amendment.store(amended).await?;
            for outcome in &outcomes {
                amendment.conclude_edit(outcome).await?;
            }
            if is_whole {
                amendment.set_refusal(None).await?;
            }
            amendment.commit().await
        };
        store.await.map_err(Refusal::of_store)?;
        self.announce(&caller.cluster, Notice { changed: true, heard: is_whole.then(|| caller.heard(arrived)) });
        Ok(Stored { holds })
    }

    /// Stores why a cluster's pushes are refused, or with an empty reason that they no longer are.
    async fn note_refusal(&self, cluster: &ClusterName, reason: &str) -> anyhow::Result<()> {
        let Some(known) = self.index.lock().clusters.get(cluster).map(|known| known.rows.refusal.clone()) else {
            return Ok(());
        };
        if known.as_ref().map_or("", |known| &known.cause) == reason {
            return Ok(());
        }
        let since = known.as_ref().map_or_else(arpscope_api::now, |known| known.since);
        let refusal = (!reason.is_empty()).then(|| Trouble { since, cause: reason.to_owned() });
        if known.is_none() {
            tracing::warn!(%cluster, reason, "refused a cluster's report");
        }
        let mut amendment = self.store.amend(cluster).await?;
        amendment.set_refusal(refusal.as_ref()).await?;
        amendment.commit().await?;
        self.announce(cluster, Notice::CHANGED);
        Ok(())
    }

    /// Holds a request until there are new orders, or the time is up. The cluster counts as heard if the hub has all that
    /// the relay has.
    async fn hold(&self, caller: &Caller, wait: Wait) -> Result<Briefing, Refusal> {
        let arrived = now();
        let name = &caller.cluster;
        let has_token = |cluster: &Cluster| cluster.has_token(&caller.token);
        let mut time_is_up = std::pin::pin!(sleep(Duration::from_secs(wait.seconds.min(LONGEST_WAIT))));
        tokio::select! {
            _ = self.index.wait_for_cluster(name, |cluster| cluster.is_loaded.then_some(())) => {}
            () = &mut time_is_up => return Err(Refusal::Unavailable("it is still starting")),
        }
        let agreement = self.index.wait_for_cluster(name, |cluster| (cluster.holds == wait.has).then_some(()));
        if let Ok(Some(())) = timeout(TIME_TO_AGREE, agreement).await {
            // Whatever was too much has gone again, with no push that could say so.
            self.note_refusal(name, "").await.map_err(Refusal::of_store)?;
            self.announce(name, Notice { changed: false, heard: Some(caller.heard(arrived)) });
            let is_news =
                |cluster: &Cluster| (briefing(cluster).seen != wait.seen || !has_token(cluster)).then_some(());
            tokio::select! {
                _ = self.index.wait_for_cluster(name, is_news) => {}
                () = time_is_up => {}
            }
        }
        Ok(briefing(self.index.lock().clusters.with_token(&caller.token)?.1))
    }
}
