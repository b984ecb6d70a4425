//! A watch that can be relied on over a bad uplink.
//!
//! Unlike kube's watcher, this watch says when it has caught up after a lost connection. It also has a deadline for
//! each page of a list, retries with jitter, reports the deletions that a relist reveals, and guards against objects
//! that fail to decode.

mod guard;
mod reflector;

use std::fmt;

use futures::{Stream, StreamExt, stream};
use kube::{Api, Resource, runtime::watcher};
use serde::de::DeserializeOwned;

pub use self::guard::{Guarded, Unreadable};
use self::reflector::Reflector;
use crate::ObjectKey;

/// An event from a watch.
#[derive(Debug)]
pub enum WatchEvent<K> {
    /// An object is new, or has changed.
    Apply(K),
    /// An object is new or has changed, but can't be decoded in full. The object must not be treated as absent.
    Unreadable(Box<Unreadable<K>>),
    /// An object was deleted. The second field is the resource version of the deletion, or None if the watch missed the
    /// deletion and a relist found it.
    Delete(ObjectKey, Option<String>),
    /// Every existing object has been delivered.
    Synced,
    /// The connection was lost. The watch resumes by itself, or lists again if it can't resume, and then sends
    /// `Synced`.
    Failed(WatchError),
    /// A list begins. Until `Synced`, one event may stand for any number of changes.
    Listing,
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
    /// Whether the API server authenticated the client, but RBAC denied the request.
    pub fn is_forbidden(&self) -> bool {
        self.code == Some(403)
    }

    /// Whether the API server does not serve the kind, as when its CRD is not installed.
    pub fn is_not_found(&self) -> bool {
        self.code == Some(404)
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

/// Lists the objects, and then watches them for ever.
pub fn watch<K>(api: Api<Guarded<K>>, config: watcher::Config) -> impl Stream<Item = WatchEvent<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static,
{
    events(Reflector::new(api, config))
}

/// Like [`watch`], for a kind that a cluster can do without. If its CRD is not installed, or the reader's role is from
/// before it existed, there are no objects until that changes.
pub fn watch_if_served<K>(api: Api<Guarded<K>>, config: watcher::Config) -> impl Stream<Item = WatchEvent<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static,
{
    let mut has_objects = false;
    watch(api, config).map(move |event| {
        has_objects |= matches!(event, WatchEvent::Apply(_));
        match event {
            WatchEvent::Failed(cause) if !has_objects && (cause.is_not_found() || cause.is_forbidden()) => {
                WatchEvent::Synced
            }
            event => event,
        }
    })
}

/// Like [`watch`], but the objects' `managedFields` say which tools last wrote their specs, and when. They must not be written back.
pub fn watch_with_edit_times<K>(
    api: Api<Guarded<K>>,
    config: watcher::Config,
) -> impl Stream<Item = WatchEvent<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static,
{
    let mut reflector = Reflector::new(api, config);
    reflector.keeps_edit_time = true;
    events(reflector)
}

/// When a value in an object's spec was last set, by the API server's clock.
pub fn edit_time(metadata: &kube::api::ObjectMeta) -> Option<jiff::Timestamp> {
    Some(metadata.managed_fields.as_ref()?.first()?.time.as_ref()?.0)
}

fn events<K>(reflector: Reflector<K>) -> impl Stream<Item = WatchEvent<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static,
{
    let step = async |mut reflector: Reflector<K>| Some((stream::iter(reflector.next().await), reflector));
    stream::unfold(reflector, step).flatten()
}
