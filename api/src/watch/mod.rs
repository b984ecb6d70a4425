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

pub use self::guard::{Guarded, Unreadable};
use crate::Backoff;

/// It doubles each time that it passes, up to the second figure: a large status takes minutes on a slow uplink.
const PAGE_DEADLINE: (Duration, Duration) = (Duration::from_secs(30), Duration::from_mins(4));
/// How soon a silently dead connection is noticed. Each renewal costs about 2 KB of uplink.
const WATCH_SECONDS: u32 = 120;
const RETRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(20) };

/// An object's namespace, empty if it has none, and name.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct ObjectKey {
    /// Empty for a cluster-scoped object.
    pub namespace: String,
    /// Its `metadata.name`.
    pub name: String,
}

impl ObjectKey {
    /// From its two parts.
    pub fn new(namespace: &str, name: &str) -> Self {
        Self { namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// The key of the object with this metadata.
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
#[non_exhaustive]
pub enum WatchEvent<K> {
    /// An object is new, or has changed.
    Apply(K),
    /// The same, but it won't decode in full. It must not be taken for absent.
    Unreadable(Box<Unreadable<K>>),
    /// An object is gone. It has the resource version of the deletion, unless that was missed and found by a relist.
    Delete(ObjectKey, Option<String>),
    /// Everything that exists has been told.
    Synced,
    /// Contact is lost. A relist follows by itself.
    Failed(WatchError),
}

/// Why a list or a watch failed.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct WatchError {
    message: String,
    /// The HTTP status, if the API server answered.
    code: Option<u16>,
}

impl WatchError {
    /// The API server knows who is asking, and RBAC doesn't allow it.
    pub fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }
}

impl From<watcher::Error> for WatchError {
    fn from(error: watcher::Error) -> Self {
        use watcher::Error::{InitialListFailed, WatchFailed, WatchStartFailed};
        let code = match &error {
            InitialListFailed(kube::Error::Api(status))
            | WatchStartFailed(kube::Error::Api(status))
            | WatchFailed(kube::Error::Api(status))
            | watcher::Error::WatchError(status) => Some(status.code),
            _ => None,
        };
        Self { message: error.to_string(), code }
    }
}

struct Watch<K> {
    api: Api<Guarded<K>>,
    config: watcher::Config,
    /// kube's watcher. None before the first list, and after a failure.
    events: Option<BoxStream<'static, watcher::Result<Event<Guarded<K>>>>>,
    /// The objects that have been told, and not deleted.
    known: HashSet<ObjectKey>,
    /// During a list: the known objects that it has not yet named.
    unlisted: Option<HashSet<ObjectKey>>,
    /// When the last list ended, unless the watch has failed since.
    synced_at: Option<tokio::time::Instant>,
    /// Failures in a row, for the backoff.
    failures: u32,
    /// How long the next page of a list may take.
    page_deadline: Duration,
}

impl<K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static> Watch<K> {
    async fn next(&mut self) -> Vec<WatchEvent<K>> {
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
            Some(Err(error)) => self.fail(error.into()),
            None => {
                let missed = self.page_deadline;
                self.page_deadline = (missed * 2).min(PAGE_DEADLINE.1);
                self.fail(WatchError { message: format!("no answer within {missed:?}"), code: None })
            }
        }
    }

    fn fail(&mut self, cause: WatchError) -> Vec<WatchEvent<K>> {
        // A list that works followed by a watch that doesn't is still a failure to back off from.
        let was_healthy = self.synced_at.take().is_some_and(|at| at.elapsed() > RETRIES.longest);
        self.failures = if was_healthy { 1 } else { self.failures.saturating_add(1) };
        self.events = None;
        vec![WatchEvent::Failed(cause)]
    }

    fn translate(&mut self, event: Event<Guarded<K>>) -> Vec<WatchEvent<K>> {
        match event {
            Event::Init => {
                self.unlisted = Some(self.known.clone());
                Vec::new()
            }
            Event::Apply(mut object) | Event::InitApply(mut object) => {
                let key = ObjectKey::of(object.meta());
                if let Some(unlisted) = &mut self.unlisted {
                    unlisted.remove(&key);
                }
                object.meta_mut().managed_fields = None;
                let event = object.0.map_or_else(WatchEvent::Unreadable, WatchEvent::Apply);
                self.known.insert(key);
                vec![event]
            }
            Event::Delete(object) => {
                let key = ObjectKey::of(object.meta());
                self.known.remove(&key);
                vec![WatchEvent::Delete(key, object.meta().resource_version.clone())]
            }
            Event::InitDone => {
                let vanished = self.unlisted.take().unwrap_or_default();
                self.known.retain(|key| !vanished.contains(key));
                (self.synced_at, self.page_deadline) = (Some(tokio::time::Instant::now()), PAGE_DEADLINE.0);
                vanished.into_iter().map(|key| WatchEvent::Delete(key, None)).chain([WatchEvent::Synced]).collect()
            }
        }
    }
}

/// Lists, then follows, for ever.
pub fn watch<K>(api: Api<Guarded<K>>, config: watcher::Config) -> impl Stream<Item = WatchEvent<K>> + Send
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
