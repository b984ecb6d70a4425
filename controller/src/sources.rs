//! The watches that feed the world.

use std::fmt::Debug;

use arpscope_api::{Arpscan, Change, CustomNodeConfig, Device, Guarded, ObjectKey, SITE_LABEL, Site, changes};
use futures::{Stream, StreamExt, stream::BoxStream};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    core::v1::{Node, Pod},
};
use kube::{Api, Resource, api::DynamicObject, runtime::watcher};

use crate::{
    children::Kind,
    config::Config,
    world::{Child, NodeInfo, OwnPod, SetInfo, SetPod, World},
};

/// Small pages keep a relist of large statuses from showing in the controller's memory.
const PAGE_SIZE: u32 = 50;

/// One watch: a kind, in a namespace or in none.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub(crate) kind: String,
    pub(crate) namespace: String,
}

pub(crate) enum Input {
    /// A change to make to the world, and the resource version that it brings the watch to.
    Apply(Box<dyn FnOnce(&mut World) + Send>, Option<u64>),
    Synced,
    Failed(String),
}

pub(crate) type Feed = (Source, BoxStream<'static, Input>);

/// `set` is given each object, or None for one that is gone.
fn feed<K: Resource + Send + 'static>(
    kind: &str,
    namespace: &str,
    changes: impl Stream<Item = Change<K>> + Send + 'static,
    set: impl Fn(&mut World, ObjectKey, Option<K>) + Copy + Send + 'static,
) -> Feed {
    let inputs = changes.map(move |change| {
        let (key, version, object) = match change {
            Change::Upsert(object) => {
                (ObjectKey::of(object.meta()), object.meta().resource_version.clone(), Some(object))
            }
            Change::Remove(key, version) => (key, version, None),
            Change::Synced => return Input::Synced,
            Change::Failed(cause) => return Input::Failed(cause),
        };
        Input::Apply(Box::new(move |world| set(world, key, object)), version.and_then(|version| version.parse().ok()))
    });
    (Source { kind: kind.to_owned(), namespace: namespace.to_owned() }, inputs.boxed())
}

fn distinct<'a>(namespaces: impl IntoIterator<Item = &'a String>) -> impl Iterator<Item = &'a String> {
    namespaces.into_iter().collect::<std::collections::BTreeSet<_>>().into_iter()
}

pub(crate) fn feeds(kube: &kube::Client, config: &Config) -> Vec<Feed> {
    fn inside<K>(kube: &kube::Client, namespace: &str) -> Api<Guarded<K>>
    where
        K: Resource<DynamicType = (), Scope = kube::core::NamespaceResourceScope> + Debug,
    {
        Api::namespaced(kube.clone(), namespace)
    }
    let all = || watcher::Config::default().page_size(PAGE_SIZE);
    let mut feeds = vec![
        feed("Node", "", changes(Api::<Guarded<Node>>::all(kube.clone()), all()), |world, key, node| {
            world.set_node(&key.name, node.map(NodeInfo::new));
        }),
        feed::<CustomNodeConfig>("CustomNodeConfig", "", changes(Api::all(kube.clone()), all()), |world, key, it| {
            world.set_config(&key.name, it);
        }),
        feed::<Site>("Site", "", changes(Api::all(kube.clone()), all()), |world, key, it| {
            world.set_site(&key.name, it)
        }),
    ];
    for namespace in distinct(&config.namespaces) {
        let (sets, pods) = (all().labels(SITE_LABEL), all().labels("statefulset.kubernetes.io/pod-name"));
        feeds.extend([
            feed::<Device>("Device", namespace, changes(inside(kube, namespace), all()), World::set_device),
            feed("StatefulSet", namespace, changes(inside::<StatefulSet>(kube, namespace), sets), |world, key, set| {
                world.set_stateful_set(key, set.and_then(SetInfo::new));
            }),
            feed("StatefulSet pod", namespace, changes(inside::<Pod>(kube, namespace), pods), |world, key, pod| {
                world.set_stateful_pod(key, pod.and_then(SetPod::new));
            }),
        ]);
    }
    for namespace in distinct(&config.scanner_namespaces) {
        feeds.push(feed::<Arpscan>("Arpscan", namespace, changes(inside(kube, namespace), all()), World::set_arpscan));
    }
    for namespace in distinct(config.scanner_namespaces.iter().chain([&config.namespace])) {
        let ours = all().labels("app.kubernetes.io/name=arpscope");
        feeds.push(feed("Pod", namespace, changes(inside::<Pod>(kube, namespace), ours), |world, key, pod| {
            world.set_own_pod(key, pod.and_then(OwnPod::new));
        }));
    }
    // Unfiltered, so that an object of someone else's that has the wanted name is seen, and seen to go.
    for kind in Kind::ALL {
        for namespace in kind.namespaces(config) {
            let api = Api::<Guarded<DynamicObject>>::namespaced_with(kube.clone(), namespace, &kind.resource());
            feeds.push(feed(&kind.resource().kind, namespace, changes(api, all()), move |world, key, object| {
                world.set_child(kind, key, object.map(|object| Child::new(kind, object)));
            }));
        }
    }
    feeds
}
