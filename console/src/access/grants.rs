//! Which names RBAC mentions for someone. The API server can say whether a person may see one Site or group, but can't
//! list them. So the console reads the roles to learn what is worth asking about, and the API server still decides.

use std::collections::{BTreeSet, HashMap};

use arpscope_api::{CONTROLLER_LEASE, Site, WatchEvent, watch};
use futures::StreamExt;
use k8s_openapi::api::rbac::v1::{ClusterRole, ClusterRoleBinding, PolicyRule, Subject};
use kube::{Api, Resource, ResourceExt, runtime::watcher};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;

use super::{User, review::GROUPS};

/// The Sites and the groups that some roles name.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) struct Named {
    pub(super) sites: BTreeSet<String>,
    pub(super) groups: BTreeSet<String>,
}

impl Named {
    fn by(rules: Vec<PolicyRule>) -> Self {
        let lists =
            |list: &Option<Vec<String>>, wanted: &str| list.iter().flatten().any(|item| item == wanted || item == "*");
        let names = |resource: &str| {
            let fitting =
                |rule: &&PolicyRule| lists(&rule.api_groups, &Site::group(&())) && lists(&rule.resources, resource);
            rules.iter().filter(fitting).flat_map(|rule| rule.resource_names.clone()).flatten().collect()
        };
        Self { sites: names(&Site::plural(&())), groups: names(GROUPS) }
    }
}

struct Binding {
    role: String,
    subjects: Vec<Subject>,
}

fn is_meant(subject: &Subject, user: &User) -> bool {
    match subject.kind.as_str() {
        "User" => subject.name == user.name,
        "Group" => user.groups.contains(&subject.name),
        _ => {
            format!("system:serviceaccount:{}:{}", subject.namespace.as_deref().unwrap_or_default(), subject.name)
                == user.name
        }
    }
}

/// What is kept of one kind, by the objects' names.
struct Watched<T> {
    items: HashMap<String, T>,
    is_current: bool,
}

impl<T> Default for Watched<T> {
    fn default() -> Self {
        Self { items: HashMap::new(), is_current: false }
    }
}

#[derive(Default)]
pub(super) struct Grants {
    /// Only the roles that name something.
    roles: Mutex<Watched<Named>>,
    bindings: Mutex<Watched<Binding>>,
}

async fn keep<K, T>(kube: &kube::Client, kept: &Mutex<Watched<T>>, essence: impl Fn(K) -> Option<T>)
where
    K: Resource<DynamicType = ()> + Clone + DeserializeOwned + std::fmt::Debug + Send + 'static,
{
    // The controller makes a role for every node, and none of those is for a person.
    let config = watcher::Config::default().labels(&format!("app.kubernetes.io/managed-by!={CONTROLLER_LEASE}"));
    let mut events = std::pin::pin!(watch::<K>(Api::all(kube.clone()), config));
    let mut has_warned = false;
    while let Some(event) = events.next().await {
        let mut kept = kept.lock();
        match event {
            WatchEvent::Apply(object) => {
                let name = object.name_any();
                kept.items.remove(&name);
                kept.items.extend(essence(object).map(|item| (name, item)));
            }
            WatchEvent::Delete(key, _) => drop(kept.items.remove(&key.name)),
            WatchEvent::Synced => kept.is_current = true,
            WatchEvent::Failed(cause) if cause.is_forbidden() => {
                kept.is_current = false;
                if !std::mem::replace(&mut has_warned, true) {
                    tracing::warn!("cannot watch {}, so each sign-in asks about every Site: {cause}", K::plural(&()));
                }
            }
            WatchEvent::Failed(_) | WatchEvent::Listing | WatchEvent::Unreadable(_) => {}
        }
    }
}

impl Grants {
    /// Follows the cluster's roles and their bindings, for ever.
    pub(super) async fn follow(&self, kube: &kube::Client) {
        let role = |role: ClusterRole| Some(Named::by(role.rules?)).filter(|named| *named != Named::default());
        let binding =
            |binding: ClusterRoleBinding| Some(Binding { role: binding.role_ref.name, subjects: binding.subjects? });
        tokio::join!(keep(kube, &self.roles, role), keep(kube, &self.bindings, binding));
    }

    /// What a user's roles name. None while the roles can't be read.
    pub(super) fn named_for(&self, user: &User) -> Option<Named> {
        let roles = self.roles.lock();
        let bindings = self.bindings.lock();
        let mut named = Named::default();
        for binding in bindings.items.values() {
            if let Some(role) = roles.items.get(&binding.role)
                && binding.subjects.iter().any(|subject| is_meant(subject, user))
            {
                named.sites.extend(role.sites.iter().cloned());
                named.groups.extend(role.groups.iter().cloned());
            }
        }
        (roles.is_current && bindings.is_current).then_some(named)
    }
}
