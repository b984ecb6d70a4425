//! From watches to changes of the index, for a reader that keeps nothing else.

use arpscope_api::{ObjectKey, WatchError, WatchEvent};
use futures::{
    Stream, StreamExt,
    stream::{self, BoxStream},
};
use kube::Resource;

use crate::{Fleet, Freshness, LanId};

type Edit = Box<dyn FnOnce(&mut Fleet) -> Vec<LanId> + Send>;

/// An event that a reader of the fleet has to act on.
pub enum Update {
    /// Changes the index, and gives the LANs that it concerns.
    Edit(Edit),
    /// Says which object can't be read in full, and why. What can be read of it follows.
    Unreadable(String),
    /// The watch has told of everything that exists.
    Synced,
    /// The watch has lost contact, and will try again.
    Failed(WatchError),
    /// The controller was looked at again.
    Checked(Freshness),
}

/// Turns a watch's events into edits, each of which calls `set` with an object, or None for one that is gone.
pub fn updates<K: Resource<DynamicType = ()> + Send + 'static>(
    events: impl Stream<Item = WatchEvent<K>> + Send + 'static,
    set: impl Fn(&mut Fleet, ObjectKey, Option<K>) -> Vec<LanId> + Clone + Send + 'static,
) -> BoxStream<'static, Update> {
    let edit = move |key: ObjectKey, object: Option<K>| {
        let set = set.clone();
        Update::Edit(Box::new(move |fleet| set(fleet, key, object)))
    };
    let translate = move |event: WatchEvent<K>| match event {
        WatchEvent::Apply(object) => vec![edit(ObjectKey::of(object.meta()), Some(object))],
        WatchEvent::Unreadable(bad) => {
            let key = ObjectKey::of(&bad.metadata);
            let warning = Update::Unreadable(format!("{} {key} can't be read in full ({})", K::kind(&()), bad.cause));
            [warning].into_iter().chain(bad.salvaged.map(|object| edit(key, Some(object)))).collect()
        }
        WatchEvent::Delete(key, _) => vec![edit(key, None)],
        WatchEvent::Synced => vec![Update::Synced],
        WatchEvent::Failed(cause) => vec![Update::Failed(cause)],
        WatchEvent::Listing => Vec::new(),
    };
    events.map(translate).flat_map(stream::iter).boxed()
}
