//! A watch that can be relied on over a bad uplink.
//!
//! On top of kube's watcher it adds a deadline for each page of a list, jittered retries, the removals
//! that a relist leaves unsaid, and a guard against objects that won't decode.

mod guard;

use std::{collections::HashSet, fmt, time::Duration};

use futures::{Stream, StreamExt, stream, stream::BoxStream};
use kube::{
    Api, Resource,
    api::ObjectMeta,
    runtime::watcher::{self, Event},
};
use serde::de::DeserializeOwned;

pub use self::guard::Guarded;
use crate::Backoff;

/// It doubles each time that it passes, up to the second figure: a large status takes minutes on a slow uplink.
const PAGE_DEADLINE: (Duration, Duration) = (Duration::from_secs(30), Duration::from_mins(4));
/// How soon a silently dead connection is noticed. Each renewal costs about 2 KB of uplink.
const WATCH_SECONDS: u32 = 120;
const RETRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(20) };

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
    api: Api<Guarded<K>>,
    config: watcher::Config,
    events: Option<BoxStream<'static, watcher::Result<Event<Guarded<K>>>>>,
    known: HashSet<ObjectKey>,
    /// During a list: the known objects that it has not yet named.
    unlisted: Option<HashSet<ObjectKey>>,
    synced_at: Option<tokio::time::Instant>,
    failures: u32,
    page_deadline: Duration,
}

impl<K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static> Watch<K> {
    async fn next(&mut self) -> Vec<Change<K>> {
        if self.events.is_none() && self.failures > 0 {
            tokio::time::sleep(RETRIES.after(self.failures)).await;
        }
        let events =
            self.events.get_or_insert_with(|| Box::pin(watcher::watcher(self.api.clone(), self.config.clone())));
        let event = match self.unlisted {
            Some(_) => tokio::time::timeout(self.page_deadline, events.next()).await.ok().flatten(),
            None => events.next().await,
        };
        match event {
            Some(Ok(event)) => self.translate(event),
            Some(Err(error)) => self.fail(error.to_string()),
            None => {
                let missed = self.page_deadline;
                self.page_deadline = (missed * 2).min(PAGE_DEADLINE.1);
                self.fail(format!("no answer within {missed:?}"))
            }
        }
    }

    fn fail(&mut self, cause: String) -> Vec<Change<K>> {
        // A list that works followed by a watch that doesn't is still a failure to back off from.
        let was_healthy = self.synced_at.take().is_some_and(|at| at.elapsed() > RETRIES.longest);
        self.failures = if was_healthy { 1 } else { self.failures.saturating_add(1) };
        self.events = None;
        vec![Change::Failed(cause)]
    }

    fn translate(&mut self, event: Event<Guarded<K>>) -> Vec<Change<K>> {
        match event {
            Event::Init => {
                self.unlisted = Some(self.known.clone());
                Vec::new()
            }
            Event::Apply(mut object) | Event::InitApply(mut object) => {
                let key = ObjectKey::of(object.meta());
                self.unlisted.iter_mut().for_each(|unlisted| _ = unlisted.remove(&key));
                object.meta_mut().managed_fields = None;
                let object = object.0.inspect_err(|bad| tracing::warn!(%key, bad.cause, "cannot decode an object"));
                self.known.insert(key);
                object.into_iter().map(Change::Upsert).collect()
            }
            Event::Delete(object) => {
                let key = ObjectKey::of(object.meta());
                self.known.remove(&key);
                vec![Change::Remove(key, object.meta().resource_version.clone())]
            }
            Event::InitDone => {
                let vanished = self.unlisted.take().unwrap_or_default();
                self.known.retain(|key| !vanished.contains(key));
                (self.synced_at, self.page_deadline) = (Some(tokio::time::Instant::now()), PAGE_DEADLINE.0);
                vanished.into_iter().map(|key| Change::Remove(key, None)).chain([Change::Synced]).collect()
            }
        }
    }
}

/// Lists, then follows, for ever. An object that won't decode is logged and passed over.
pub fn changes<K>(api: Api<Guarded<K>>, config: watcher::Config) -> impl Stream<Item = Change<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static,
{
    let watch = Watch {
        api,
        config: config.timeout(WATCH_SECONDS),
        events: None,
        known: HashSet::new(),
        unlisted: None,
        synced_at: None,
        failures: 0,
        page_deadline: PAGE_DEADLINE.0,
    };
    stream::unfold(watch, async |mut watch| Some((stream::iter(watch.next().await), watch))).flatten()
}
