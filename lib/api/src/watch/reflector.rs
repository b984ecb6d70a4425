//! The requests behind a watch: a list in pages, then one watch after another, each from where the last one ended.

use std::{collections::HashSet, fmt, time::Duration};

use futures::{StreamExt, stream::BoxStream};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ManagedFieldsEntry;
use kube::{
    Api, Resource,
    api::{ListParams, VersionMatch, WatchEvent as Notification, WatchParams},
    runtime::watcher::{self, ListSemantic},
};
use serde::de::DeserializeOwned;
use tokio::time::{Instant, timeout};

use super::{Guarded, WatchError, WatchEvent};
use crate::{Backoff, ObjectKey, ReadDeadline, retry_after, within_deadline};

/// How long each watch request lasts, and so how soon a silently dead connection is noticed. A renewal costs about 2 KB
/// of uplink.
const WATCH_SECONDS: u32 = 120;
const IDLE_LIMIT: Duration = Duration::from_secs(WATCH_SECONDS as u64 + 5);
const RETRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(20) };
/// A resumed watch receives what it missed in one burst. The watch counts as caught up at the first pause this long.
const PAUSE: Duration = Duration::from_millis(200);
/// A resumed watch also counts as caught up after this long, because a busy resource may never pause.
const LONGEST_CATCH_UP: Duration = Duration::from_secs(10);
/// A watch that ends sooner than this counts as failed. Otherwise reopening it would be a busy loop.
const SHORTEST_WATCH: Duration = Duration::from_secs(1);

/// The most writers of a spec that are remembered.
const MAX_WRITERS: usize = 3;

/// Who last wrote to a spec and when, the latest first.
fn latest_edits(mut managed: Vec<ManagedFieldsEntry>) -> Vec<ManagedFieldsEntry> {
    managed.retain(|entry| entry.fields_v1.as_ref().is_some_and(|fields| fields.0.get("f:spec").is_some()));
    managed.sort_by(|one, other| other.time.cmp(&one.time));
    let latest = managed.drain(..).take(MAX_WRITERS);
    latest
        .map(|ManagedFieldsEntry { manager, time, .. }| ManagedFieldsEntry { manager, time, ..Default::default() })
        .collect()
}

enum Position<K> {
    /// Nothing is known to be current, so the next step is a list.
    Start,
    /// A list is in progress. `next_page` is its continue token, and `unlisted` holds the known objects that the list
    /// has not yet returned.
    Listing {
        next_page: Option<String>,
        unlisted: HashSet<ObjectKey>,
    },
    /// No watch is open.
    Closed,
    Open {
        notifications: BoxStream<'static, kube::Result<Notification<Guarded<K>>>>,
        since: Instant,
    },
}

pub(super) struct Reflector<K> {
    api: Api<Guarded<K>>,
    config: watcher::Config,
    position: Position<K>,
    /// Every change up to this resource version has been delivered.
    version: String,
    /// The objects that have been delivered, and not deleted since.
    known: HashSet<ObjectKey>,
    /// When `Synced` was last sent. None if the watch has failed since.
    synced_at: Option<Instant>,
    /// The number of consecutive failures, for the backoff.
    failures: u32,
    /// The end of the backoff after a failure.
    not_before: Option<Instant>,
    page_deadline: ReadDeadline,
    /// Whether an object keeps its [`latest_edits`] in its `managedFields`.
    pub(super) keeps_edit_time: bool,
}

impl<K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static> Reflector<K> {
    pub(super) fn new(api: Api<Guarded<K>>, config: watcher::Config) -> Self {
        Self {
            api,
            config,
            position: Position::Start,
            version: String::new(),
            known: HashSet::new(),
            synced_at: None,
            failures: 0,
            not_before: None,
            page_deadline: ReadDeadline::default(),
            keeps_edit_time: false,
        }
    }

    pub(super) async fn next(&mut self) -> Vec<WatchEvent<K>> {
        if let Some(at) = self.not_before.take() {
            tokio::time::sleep_until(at).await;
        }
        let result = match std::mem::replace(&mut self.position, Position::Start) {
            Position::Start => {
                self.position = Position::Listing { next_page: None, unlisted: self.known.clone() };
                Ok(vec![WatchEvent::Listing])
            }
            Position::Listing { next_page, unlisted } => self.list(next_page, unlisted).await,
            // If the watch can't be opened, list again, unless the server was only busy. A server that was down may
            // have been restored from a backup, and would wait silently for a resource version that it lacks.
            Position::Closed => self.open().await.inspect_err(|error| {
                if matches!(error, kube::Error::Api(status) if status.code == 429) {
                    self.position = Position::Closed;
                }
            }),
            Position::Open { notifications, since } => {
                self.follow(notifications, since).await.inspect_err(|error| self.resume_if_possible(error))
            }
        };
        result.unwrap_or_else(|error| vec![self.fail(&error)])
    }

    async fn list(
        &mut self,
        page: Option<String>,
        mut unlisted: HashSet<ObjectKey>,
    ) -> kube::Result<Vec<WatchEvent<K>>> {
        let takes_any = self.config.list_semantic == ListSemantic::Any && page.is_none();
        let parameters = ListParams {
            label_selector: self.config.label_selector.clone(),
            field_selector: self.config.field_selector.clone(),
            limit: self.config.page_size,
            continue_token: page,
            resource_version: takes_any.then(|| "0".to_owned()),
            version_match: takes_any.then_some(VersionMatch::NotOlderThan),
            ..ListParams::default()
        };
        let list = self.page_deadline.limit(self.api.list(&parameters)).await?;
        let mut events = Vec::new();
        for object in list.items {
            unlisted.remove(&ObjectKey::of(object.meta()));
            events.push(self.apply(object));
        }
        if let Some(token) = list.metadata.continue_.filter(|token| !token.is_empty()) {
            self.position = Position::Listing { next_page: Some(token), unlisted };
            return Ok(events);
        }
        self.known.retain(|key| !unlisted.contains(key));
        events.extend(unlisted.into_iter().map(|key| WatchEvent::Delete(key, None)));
        events.push(self.sync());
        self.position = Position::Closed;
        self.version = list.metadata.resource_version.unwrap_or_default();
        Ok(events)
    }

    async fn open(&mut self) -> kube::Result<Vec<WatchEvent<K>>> {
        let parameters = WatchParams {
            label_selector: self.config.label_selector.clone(),
            field_selector: self.config.field_selector.clone(),
            timeout: Some(WATCH_SECONDS),
            bookmarks: self.config.bookmarks,
            send_initial_events: false,
        };
        let notifications = within_deadline(self.api.watch(&parameters, &self.version)).await?.boxed();
        self.position = Position::Open { notifications, since: Instant::now() };
        Ok(Vec::new())
    }

    async fn follow(
        &mut self,
        mut notifications: BoxStream<'static, kube::Result<Notification<Guarded<K>>>>,
        since: Instant,
    ) -> kube::Result<Vec<WatchEvent<K>>> {
        let is_catching_up = self.synced_at.is_none();
        let mut events = Vec::new();
        match timeout(if is_catching_up { PAUSE } else { IDLE_LIMIT }, notifications.next()).await {
            Ok(Some(notification)) => {
                events.extend(self.translate(notification?)?);
                if is_catching_up && since.elapsed() > LONGEST_CATCH_UP {
                    events.push(self.sync());
                }
            }
            Err(_) if is_catching_up => events.push(self.sync()),
            Ok(None) if since.elapsed() < SHORTEST_WATCH => {
                return Err(kube::Error::Service("the watch was closed".into()));
            }
            Ok(None) | Err(_) => {
                self.position = Position::Closed;
                return Ok(events);
            }
        }
        self.position = Position::Open { notifications, since };
        Ok(events)
    }

    fn translate(&mut self, notification: Notification<Guarded<K>>) -> kube::Result<Option<WatchEvent<K>>> {
        let (version, event) = match notification {
            Notification::Added(object) | Notification::Modified(object) => {
                (object.meta().resource_version.clone(), Some(self.apply(object)))
            }
            Notification::Deleted(object) => {
                let key = ObjectKey::of(object.meta());
                let version = object.meta().resource_version.clone();
                self.known.remove(&key);
                (version.clone(), Some(WatchEvent::Delete(key, version)))
            }
            Notification::Bookmark(bookmark) => (Some(bookmark.metadata.resource_version), None),
            Notification::Error(status) => return Err(kube::Error::Api(status)),
        };
        if let Some(version) = version {
            self.version = version;
        }
        Ok(event)
    }

    fn apply(&mut self, mut object: Guarded<K>) -> WatchEvent<K> {
        self.known.insert(ObjectKey::of(object.meta()));
        let managed = object.meta_mut().managed_fields.take().filter(|_| self.keeps_edit_time);
        object.meta_mut().managed_fields = managed.map(latest_edits);
        object.0.map_or_else(WatchEvent::Unreadable, WatchEvent::Apply)
    }

    fn sync(&mut self) -> WatchEvent<K> {
        self.synced_at = Some(Instant::now());
        WatchEvent::Synced
    }

    /// Resumes from the same resource version after a broken connection or a busy server, since neither makes the
    /// version invalid. After any other error, the reflector lists again.
    fn resume_if_possible(&mut self, error: &kube::Error) {
        let can_resume = match error {
            kube::Error::Api(status) => matches!(status.code, 429 | 502 | 503),
            kube::Error::SerdeError(_) => false,
            _ => true,
        };
        if can_resume {
            self.position = Position::Closed;
        }
    }

    fn fail(&mut self, error: &kube::Error) -> WatchEvent<K> {
        // A successful list followed by a failed watch still counts as a failure, so the backoff keeps growing.
        let was_healthy = self.synced_at.take().is_some_and(|at| at.elapsed() > RETRIES.longest);
        self.failures = if was_healthy { 1 } else { self.failures.saturating_add(1) };
        self.not_before = Some(Instant::now() + retry_after(error) + RETRIES.after(self.failures));
        let code = if let kube::Error::Api(status) = error { Some(status.code) } else { None };
        WatchEvent::Failed(WatchError { message: crate::client::cause(error), code })
    }
}
