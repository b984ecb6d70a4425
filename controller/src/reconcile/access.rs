//! The agents' access to the API server: an account for each node, and a grant that lets it read its own object.
//!
//! The API server goes through every `ClusterRoleBinding` for most requests, whoever sends them. So in a very large
//! fleet the nodes of a Site share one grant. A node keeps its old grant until its new one is in place.

use arpscope_api::{CustomNodeConfig, Handle, ObjectKey, node_account};
use kube::Resource;
use serde_json::json;

use crate::{
    cache::Cache,
    children::{ChildState, Rendered},
    kind::Kind,
    plan::ReconcilePlan,
};

/// A role and its binding, which let some nodes read each other's objects. The chart's admission policies expect these
/// names and rules, and let each node write only its own status.
struct Grant {
    owner: Handle,
    objects: [Rendered; 2],
}

impl Grant {
    fn new(name: &str, owner: Handle, nodes: &[&str], namespace: &str) -> Self {
        let group = CustomNodeConfig::group(&());
        let rule = |resource: &str, verbs: &[&str]| json!({"apiGroups": [group], "resources": [resource], "resourceNames": nodes, "verbs": verbs});
        let rules = [rule("customnodeconfigs", &["list", "watch"]), rule("customnodeconfigs/status", &["patch"])];
        let subject = |node: &&str| json!({"kind": "ServiceAccount", "namespace": namespace, "name": node_account(namespace, node).name});
        let binding = json!({
            "roleRef": {"apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": name},
            "subjects": nodes.iter().map(subject).collect::<Vec<_>>(),
        });
        let key = ObjectKey::new("", name);
        let role = Rendered::new(Kind::ClusterRole, key.clone(), &json!({"rules": rules}));
        Self { owner, objects: [role, Rendered::new(Kind::ClusterRoleBinding, key, &binding)] }
    }

    fn of_node(cache: &Cache, node: &str, namespace: &str) -> Option<Self> {
        Some(Self::new(&format!("arpscope-node-{node}"), Handle::of(cache.node_config(node)?), &[node], namespace))
    }

    fn of_site(cache: &Cache, name: &str, namespace: &str) -> Option<Self> {
        let nodes: Vec<&str> = cache.members(name).collect();
        Some(Self::new(&format!("arpscope-site-{name}"), Handle::of(cache.fleet.site(name)?), &nodes, namespace))
    }

    fn ensure(&self, cache: &Cache, plan: &mut ReconcilePlan) {
        for object in &self.objects {
            // A binding to someone else's role would grant whatever that role does.
            if !ensure(object, &self.owner, cache, plan) {
                break;
            }
        }
    }

    fn is_in_place(&self, cache: &Cache, plan: &mut ReconcilePlan) -> bool {
        self.objects.iter().all(|object| object.is_settled(&self.owner, cache, plan))
    }

    fn exists(&self, cache: &Cache, plan: &mut ReconcilePlan) -> bool {
        self.objects.iter().any(|object| object.exists(cache, plan))
    }

    fn remove(&self, cache: &Cache, plan: &mut ReconcilePlan) {
        self.objects.iter().for_each(|object| object.remove(&self.owner, cache, plan));
    }
}

/// Plans the object's writes. Returns false if its name is taken.
fn ensure(object: &Rendered, owner: &Handle, cache: &Cache, plan: &mut ReconcilePlan) -> bool {
    let ChildState::Foreign(problem) = object.ensure(owner, cache, plan) else { return true };
    tracing::error!("an agent can't be given its access: {problem}");
    false
}

pub(super) fn of_node(cache: &Cache, node: &str, plan: &mut ReconcilePlan) {
    let Some(namespace) = &cache.config.account_namespace else { return };
    let Some(own) = Grant::of_node(cache, node, namespace).filter(|_| cache.node(node).is_some()) else { return };
    let account = Rendered::new(Kind::ServiceAccount, node_account(namespace, node), &json!({}));
    ensure(&account, &own.owner, cache, plan);
    let site = cache.site_of(node).filter(|_| cache.grants_by_site);
    match site.and_then(|site| Grant::of_site(cache, site, namespace)) {
        None => own.ensure(cache, plan),
        Some(shared) if own.exists(cache, plan) && shared.is_in_place(cache, plan) => own.remove(cache, plan),
        Some(_) => {}
    }
}

pub(super) fn of_site(cache: &Cache, site: &str, plan: &mut ReconcilePlan) {
    let Some(namespace) = &cache.config.account_namespace else { return };
    let Some(shared) = Grant::of_site(cache, site, namespace) else { return };
    // A rule that names no objects would cover them all.
    if cache.grants_by_site && cache.members(site).next().is_some() {
        shared.ensure(cache, plan);
    } else if shared.exists(cache, plan) {
        let mut grants = cache.members(site).filter_map(|node| Grant::of_node(cache, node, namespace));
        if grants.all(|own| own.is_in_place(cache, plan)) {
            shared.remove(cache, plan);
        }
    }
}
