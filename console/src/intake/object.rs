//! Another cluster's object, under the names that it has at the hub.

use arpscope_api::{Arpscan, BacklogPart, ClusterName, CustomNodeConfig, Device, Guarded, SITE_LABEL, Site, Switch};
use kube::Resource;
use serde::de::DeserializeOwned;

use crate::wire::{Key, Kind, RelayReport};

/// None stands for an object that is gone, or of which nothing can be read.
pub(crate) enum Object {
    Relay(Option<RelayReport>),
    Site(Option<Box<Site>>),
    Device(Option<Box<Device>>),
    Node(Option<Box<CustomNodeConfig>>),
    Arpscan(Option<Box<Arpscan>>),
    Switch(Option<Box<Switch>>),
    Backlog(Option<BacklogPart>),
    /// Something that only a newer release knows.
    Other,
}

/// Decodes a resource as far as that can be done. Its key alone says what it is called.
fn resource<K: Resource + DeserializeOwned>(key: &Key, json: &str) -> Option<Box<K>> {
    let mut object = serde_json::from_str::<Guarded<K>>(json).ok()?.into_readable()?;
    let key = key.object();
    object.meta_mut().name = Some(key.name);
    object.meta_mut().namespace = Some(key.namespace).filter(|namespace| !namespace.is_empty());
    Some(Box::new(object))
}

/// Makes a name that of one of the cluster's own objects. This is what keeps a cluster from speaking for another.
fn qualify(cluster: &ClusterName, name: &mut String) -> Option<()> {
    Key::is_name(name).then(|| *name = cluster.qualify(name))
}

fn qualify_site_label(cluster: &ClusterName, object: &mut impl Resource) -> Option<()> {
    qualify(cluster, object.meta_mut().labels.as_mut()?.get_mut(SITE_LABEL)?)
}

fn site(cluster: &ClusterName, mut site: Box<Site>) -> Option<Box<Site>> {
    qualify(cluster, site.metadata.name.as_mut()?)?;
    if let Some(status) = &mut site.status {
        status.node_addresses.retain(|_, node| qualify(cluster, node).is_some());
    }
    Some(site)
}

fn node(cluster: &ClusterName, mut config: Box<CustomNodeConfig>) -> Option<Box<CustomNodeConfig>> {
    qualify(cluster, config.metadata.name.as_mut()?)?;
    qualify(cluster, config.spec.site.as_mut()?)?;
    let report = config.status.as_mut().and_then(|status| status.report.as_mut());
    if let Some(site) = report.and_then(|report| report.site.as_mut()) {
        *site = cluster.qualify(site);
    }
    Some(config)
}

fn with_site_label<K: Resource>(cluster: &ClusterName, mut object: Box<K>) -> Option<Box<K>> {
    qualify_site_label(cluster, &mut *object).map(|()| object)
}

impl Object {
    /// Decodes what a cluster has stored under a key. With no JSON, the object is gone.
    pub(crate) fn decode(cluster: &ClusterName, key: &Key, json: Option<&str>) -> Self {
        match key.kind() {
            Some(Kind::Relay) => Self::Relay(json.and_then(|json| serde_json::from_str(json).ok())),
            Some(Kind::Sites) => Self::Site(json.and_then(|json| site(cluster, resource(key, json)?))),
            Some(Kind::Devices) => Self::Device(json.and_then(|json| with_site_label(cluster, resource(key, json)?))),
            Some(Kind::Nodes) => Self::Node(json.and_then(|json| node(cluster, resource(key, json)?))),
            Some(Kind::Arpscans) => Self::Arpscan(json.and_then(|json| with_site_label(cluster, resource(key, json)?))),
            Some(Kind::Switches) => Self::Switch(json.and_then(|json| with_site_label(cluster, resource(key, json)?))),
            Some(Kind::Backlogs) => Self::Backlog(json.and_then(|json| serde_json::from_str(json).ok())),
            None => Self::Other,
        }
    }

    /// Whether a resource decodes at the first try. Making the best of one that doesn't takes many more.
    pub(super) fn is_plain(key: &Key, json: &str) -> bool {
        match key.kind() {
            Some(Kind::Sites) => serde_json::from_str::<Site>(json).is_ok(),
            Some(Kind::Devices) => serde_json::from_str::<Device>(json).is_ok(),
            Some(Kind::Nodes) => serde_json::from_str::<CustomNodeConfig>(json).is_ok(),
            Some(Kind::Arpscans) => serde_json::from_str::<Arpscan>(json).is_ok(),
            Some(Kind::Switches) => serde_json::from_str::<Switch>(json).is_ok(),
            Some(Kind::Relay | Kind::Backlogs) | None => true,
        }
    }
}
