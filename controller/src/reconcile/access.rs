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

#[cfg(test)]
mod tests {
    use fastrand::Rng;
    use serde_json::Value;

    use super::*;
    use crate::reconcile::simulated::Cluster;

    /// The nodes whose objects a node may read.
    fn readable(cluster: &Cluster, node: &str) -> Vec<Value> {
        let binds = |name: &String| {
            let subjects = cluster.get("ClusterRoleBinding", name)["subjects"].as_array();
            subjects.into_iter().flatten().any(|subject| subject["name"] == format!("node-{node}"))
        };
        let roles = [format!("arpscope-node-{node}"), "arpscope-site-s".to_owned()].into_iter().filter(binds);
        let names =
            roles.filter_map(|name| cluster.get("ClusterRole", &name)["rules"][0]["resourceNames"].as_array().cloned());
        names.flatten().collect()
    }

    #[test]
    fn a_very_large_fleet_is_granted_by_site_and_no_node_loses_access_on_the_way() {
        let (mut cluster, mut random) = (Cluster::new(), Rng::with_seed(1));
        cluster.cache.config.account_namespace = Some("nodes".to_owned());
        cluster.patch("Site", "s", &json!({"spec": {"nodeSelector": {"matchLabels": {"site": "s"}}}}));
        for (node, site) in [("a", "s"), ("b", "s"), ("c", "none")] {
            cluster.patch("Node", node, &json!({"metadata": {"labels": {"site": site}}}));
        }
        cluster.settle(0, &mut random, |_| {});
        let mut grow_to = |cluster: &mut Cluster, nodes: usize| {
            for n in 3..4100 {
                let node = crate::testing::object(json!({"metadata": {"name": n.to_string()}})).filter(|_| n < nodes);
                cluster.cache.set_node(&n.to_string(), node.map(crate::cache::NodeInfo::new));
            }
            // The other nodes only make up the numbers.
            cluster.take_dirty_where(|key| key.to_string().parse::<u32>().is_err());
            cluster.settle(0, &mut random, |cluster| {
                assert!(["a", "b", "c"].iter().all(|node| readable(cluster, node).contains(&json!(node))));
            });
            json!([readable(cluster, "a"), readable(cluster, "c")])
        };
        assert_eq!(grow_to(&mut cluster, 4000), json!([["a"], ["c"]]));
        assert_eq!(grow_to(&mut cluster, 4001), json!([["a", "b"], ["c"]]));
        assert_eq!(grow_to(&mut cluster, 3900), json!([["a", "b"], ["c"]]));
        assert_eq!(grow_to(&mut cluster, 3000), json!([["a"], ["c"]]));
    }
}
