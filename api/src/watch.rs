//! A watch that can be relied on over a bad uplink.
//!
//! On top of kube's watcher it adds a deadline for each page of a list, jittered retries, and the
//! removals that a relist leaves unsaid.

use std::{collections::HashSet, fmt, time::Duration};

use futures::{Stream, StreamExt, stream, stream::BoxStream};
use kube::{
    Api, Resource,
    api::ObjectMeta,
    core::DeserializeGuard,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;

const PAGE_DEADLINE: Duration = Duration::from_secs(30);
/// How soon a silently dead connection is noticed. Each renewal costs about 2 KB of uplink.
const WATCH_SECONDS: u32 = 120;
/// Retries are spread over up to this long, so that a fleet doesn't come back all at once.
const MAX_BACKOFF: Duration = Duration::from_secs(20);

/// An object's namespace, empty if it has none, and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    pub namespace: String,
    pub name: String,
}

impl ObjectKey {
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    pub fn of(metadata: &ObjectMeta) -> Self {
        Self {
            namespace: metadata.namespace.clone().unwrap_or_default(),
            name: metadata.name.clone().unwrap_or_default(),
        }
    }
}

impl fmt::Display for ObjectKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.namespace.is_empty() {
            out.write_str(&self.name)
        } else {
            write!(out, "{}/{}", self.namespace, self.name)
        }
    }
}

/// What a watch has to tell.
#[derive(Debug)]
pub enum Change<K> {
    Upsert(K),
    /// With the resource version of the deletion, unless it was missed and found by a relist.
    Remove(ObjectKey, Option<String>),
    /// Everything that exists has been told.
    Synced,
    /// Contact is lost. A relist follows by itself.
    Failed(String),
}

struct Watch<K> {
    api: Api<K>,
    config: watcher::Config,
    events: Option<BoxStream<'static, watcher::Result<Event<K>>>>,
    known: HashSet<ObjectKey>,
    /// During a list: the known objects that it has not yet named.
    unlisted: Option<HashSet<ObjectKey>>,
    synced_at: Option<tokio::time::Instant>,
    failures: u32,
}

impl<K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static> Watch<K> {
    async fn next(&mut self) -> Vec<Change<K>> {
        if self.events.is_none() && self.failures > 0 {
            let ceiling = (Duration::from_millis(500) * (1 << self.failures.min(6))).min(MAX_BACKOFF);
            tokio::time::sleep(ceiling.mul_f64(0.1 + 0.9 * fastrand::f64())).await;
        }
        let events =
            self.events.get_or_insert_with(|| Box::pin(watcher::watcher(self.api.clone(), self.config.clone())));
        let event = match self.unlisted {
            Some(_) => tokio::time::timeout(PAGE_DEADLINE, events.next()).await.ok().flatten(),
            None => events.next().await,
        };
        match event {
            Some(Ok(event)) => self.translate(event),
            Some(Err(error)) => self.fail(error.to_string()),
            None => self.fail(format!("no answer within {PAGE_DEADLINE:?}")),
        }
    }

    fn fail(&mut self, cause: String) -> Vec<Change<K>> {
        // A list that works followed by a watch that doesn't is still a failure to back off from.
        let was_healthy = self.synced_at.take().is_some_and(|at| at.elapsed() > MAX_BACKOFF);
        self.failures = if was_healthy { 1 } else { self.failures.saturating_add(1) };
        self.events = None;
        vec![Change::Failed(cause)]
    }

    fn translate(&mut self, event: Event<K>) -> Vec<Change<K>> {
        match event {
            Event::Init => {
                self.unlisted = Some(self.known.clone());
                Vec::new()
            }
            Event::Apply(mut object) | Event::InitApply(mut object) => {
                let key = ObjectKey::of(object.meta());
                self.unlisted.iter_mut().for_each(|unlisted| _ = unlisted.remove(&key));
                self.known.insert(key);
                object.meta_mut().managed_fields = None;
                vec![Change::Upsert(object)]
            }
            Event::Delete(object) => {
                let key = ObjectKey::of(object.meta());
                self.known.remove(&key);
                vec![Change::Remove(key, object.meta().resource_version.clone())]
            }
            Event::InitDone => {
                let vanished = self.unlisted.take().unwrap_or_default();
                self.known.retain(|key| !vanished.contains(key));
                self.synced_at = Some(tokio::time::Instant::now());
                vanished.into_iter().map(|key| Change::Remove(key, None)).chain([Change::Synced]).collect()
            }
        }
    }
}

/// Lists, then follows, for ever. `K` must decode whatever the server may hold.
pub fn changes<K>(api: Api<K>, config: watcher::Config) -> impl Stream<Item = Change<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static,
{
    let config = config.timeout(WATCH_SECONDS);
    let watch =
        Watch { api, config, events: None, known: HashSet::new(), unlisted: None, synced_at: None, failures: 0 };
    stream::unfold(watch, async |mut watch| Some((stream::iter(watch.next().await), watch))).flatten()
}

/// As [`changes`], but an object that won't decode is logged and passed over instead of stalling the rest.
pub fn decodable_changes<K>(
    api: Api<DeserializeGuard<K>>,
    config: watcher::Config,
) -> impl Stream<Item = Change<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static,
{
    changes(api, config).filter_map(async |change| match change {
        Change::Upsert(DeserializeGuard(Ok(object))) => Some(Change::Upsert(object)),
        Change::Upsert(DeserializeGuard(Err(invalid))) => {
            tracing::warn!(object = %ObjectKey::of(&invalid.metadata), error = invalid.error, "cannot decode an object");
            None
        }
        Change::Remove(key, version) => Some(Change::Remove(key, version)),
        Change::Synced => Some(Change::Synced),
        Change::Failed(cause) => Some(Change::Failed(cause)),
    })
}
