//! A watch that can be relied on over a bad uplink.
//!
//! Unlike kube's watcher, it says when it has caught up after a lost connection. It also has a deadline for each page
//! of a list, jittered retries, the removals that a relist leaves unsaid, and a guard against objects that won't decode.

mod guard;
mod reflector;

use std::fmt;

use futures::{Stream, StreamExt, stream};
use kube::{Api, Resource, api::ObjectMeta, runtime::watcher};
use serde::de::DeserializeOwned;

pub use self::guard::{Guarded, Unreadable};
use self::reflector::Reflector;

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
pub enum WatchEvent<K> {
    /// An object is new, or has changed.
    Apply(K),
    /// The same, but it won't decode in full. It must not be taken for absent.
    Unreadable(Box<Unreadable<K>>),
    /// An object is gone. It has the resource version of the deletion, unless that was missed and found by a relist.
    Delete(ObjectKey, Option<String>),
    /// Everything that exists has been told.
    Synced,
    /// Contact is lost. The watch resumes by itself, or lists again if it can't, and then says `Synced`.
    Failed(WatchError),
    /// A list begins. Up to `Synced`, one event may stand for any number of changes.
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

/// Lists, then follows, for ever.
pub fn watch<K>(api: Api<Guarded<K>>, config: watcher::Config) -> impl Stream<Item = WatchEvent<K>> + Send
where
    K: Resource + Clone + DeserializeOwned + fmt::Debug + Send + 'static,
{
    let step = async |mut reflector: Reflector<K>| Some((stream::iter(reflector.next().await), reflector));
    stream::unfold(Reflector::new(api, config), step).flatten()
}
