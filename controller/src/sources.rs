//! The watches that feed the cache.

use std::{fmt::Debug, future::ready, sync::Arc, time::Instant};

use arpscope_api::{
    Arpscan, CustomNodeConfig, Device, Guarded, Heartbeat, ObjectKey, SITE_LABEL, Site, Switch, WatchError, WatchEvent,
    watch, watch_if_served,
};
use futures::{Stream, StreamExt, stream::BoxStream};
use k8s_openapi::api::{
    apps::v1::StatefulSet,
    coordination::v1::Lease,
    core::v1::{Node, Pod},
};
use kube::{
    Api, Resource,
    api::{DynamicObject, ObjectMeta},
    runtime::watcher,
};

use crate::{
    cache::{Cache, Child, Damage, NodeInfo, OwnPod, SetInfo, SetPod},
    config::Config,
    kind::Kind,
};

/// The page size of a list. Small pages keep a relist of large statuses from raising the controller's memory use.
const PAGE_SIZE: u32 = 50;

/// Identifies one watch by its kind and namespace. The namespace is empty for a watch of the whole cluster.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Source {
    pub(crate) kind: String,
    pub(crate) namespace: String,
}

pub(crate) enum Input {
    /// A change to make to the cache, and the resource version that the watch has then reached.
    Apply(Box<dyn FnOnce(&mut Cache) + Send>, Option<u64>),
    /// The watch has listed everything.
    Synced,
    Failed(WatchError),
}

pub(crate) type Feed = (Source, BoxStream<'static, Input>);

/// The kinds whose readable fields are useful without the rest. For any other kind, the cache keeps the last version
/// that decoded.
const SALVAGED: [&str; 4] = ["CustomNodeConfig", "Site", "Device", "Arpscan"];

/// Turns a watch's events into inputs for the engine. `set` is called with each object, or with None for a deleted one.
fn feed<K: Resource + Send + 'static>(
    kind: &str,
    namespace: &str,
    events: impl Stream<Item = WatchEvent<K>> + Send + 'static,
    set: impl Fn(&mut Cache, ObjectKey, Option<K>) + Copy + Send + 'static,
) -> Feed {
    let shared_kind: Arc<str> = kind.into();
    let inputs = events.filter_map(move |event| {
        let kind = shared_kind.clone();
        let identify = |metadata: &ObjectMeta| (ObjectKey::of(metadata), metadata.resource_version.clone());
        let ((key, version), object, damage) = match event {
            WatchEvent::Apply(object) => (identify(object.meta()), Some(object), None),
            WatchEvent::Delete(key, version) => ((key, version), None, None),
            WatchEvent::Unreadable(bad) => {
                let salvaged = bad.salvaged.filter(|_| SALVAGED.contains(&&*kind));
                let in_spec = salvaged.is_none() || bad.lost_spec.is_some();
                (
                    identify(&bad.metadata),
                    salvaged,
                    Some(Damage { cause: bad.cause, in_spec, in_status: bad.lost_status }),
                )
            }
            WatchEvent::Synced => return ready(Some(Input::Synced)),
            WatchEvent::Failed(cause) => return ready(Some(Input::Failed(cause))),
            _ => return ready(None),
        };
        let apply = move |cache: &mut Cache| {
            let keeps_last_version = object.is_none() && damage.is_some();
            cache.set_damage(&kind, &key, damage);
            if !keeps_last_version {
                set(cache, key, object);
            }
        };
        ready(Some(Input::Apply(Box::new(apply), version.and_then(|version| version.parse().ok()))))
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
        feed("Node", "", watch(Api::<Guarded<Node>>::all(kube.clone()), all()), |cache, key, node| {
            cache.set_node(&key.name, node.map(NodeInfo::new));
        }),
        feed::<CustomNodeConfig>("CustomNodeConfig", "", watch(Api::all(kube.clone()), all()), |cache, key, config| {
            // A report that fails to decode is left out, so that it can't hide the spec.
            if config.as_ref().and_then(|config| config.status.as_ref()).is_some_and(|status| status.report.is_none()) {
                cache.set_unreadable_report(&key);
            }
            cache.set_config(&key.name, config);
        }),
        feed::<Site>("Site", "", watch(Api::all(kube.clone()), all()), |cache, key, site| {
            cache.set_site(&key.name, site);
        }),
        // A namespace that is no longer among `--scanner-namespaces` may still have scanners, which must be stopped.
        feed::<Arpscan>("Arpscan", "", watch(Api::all(kube.clone()), all()), Cache::set_arpscan),
        feed::<Switch>(
            "Switch",
            &config.namespace,
            watch_if_served(inside(kube, &config.namespace), all()),
            Cache::set_switch,
        ),
        feed::<Lease>(
            "Lease",
            Heartbeat::NAMESPACE,
            watch(inside(kube, Heartbeat::NAMESPACE), all()),
            |cache, key, lease| {
                if let Some(holder) = Heartbeat::of(&key.name) {
                    cache.set_heartbeat(
                        holder,
                        lease.and_then(|lease| Some(lease.spec?.renew_time?.0)),
                        Instant::now(),
                    );
                }
            },
        ),
    ];
    for namespace in distinct(&config.namespaces) {
        let sets = all().labels(SITE_LABEL);
        let pods = all().labels("statefulset.kubernetes.io/pod-name");
        feeds.extend([
            feed::<Device>("Device", namespace, watch(inside(kube, namespace), all()), Cache::set_device),
            feed("StatefulSet", namespace, watch(inside::<StatefulSet>(kube, namespace), sets), |cache, key, set| {
                cache.set_stateful_set(key, set.and_then(SetInfo::new));
            }),
            feed("StatefulSet pod", namespace, watch(inside::<Pod>(kube, namespace), pods), |cache, key, pod| {
                cache.set_stateful_pod(key, pod.and_then(SetPod::new));
            }),
        ]);
    }
    for namespace in distinct(config.scanner_namespaces.iter().chain([&config.namespace])) {
        let ours = all().labels("app.kubernetes.io/name=arpscope");
        feeds.push(feed("Pod", namespace, watch(inside::<Pod>(kube, namespace), ours), |cache, key, pod| {
            cache.set_own_pod(key, pod.and_then(OwnPod::new));
        }));
    }
    // These watches have no label selector, so the controller sees when someone else's object has a wanted name, and
    // when that object is deleted.
    for kind in Kind::ALL {
        for namespace in kind.namespaces(config) {
            let api = kind.api::<Guarded<DynamicObject>>(kube, namespace);
            feeds.push(feed(&kind.resource().kind, namespace, watch(api, all()), move |cache, key, object| {
                cache.set_child(kind, key, object.map(|object| Child::new(kind, object)));
            }));
        }
    }
    feeds
}
