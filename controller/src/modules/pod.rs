//! Code shared by the pods that the controller runs: how they are locked down, and how their failures are reported.

use arpscope_api::{Labels, ObjectKey, Phase, Site, WorkloadState};
use k8s_openapi::{
    api::{
        apps::v1::{Deployment, DeploymentSpec, DeploymentStatus, DeploymentStrategy},
        core::v1::{
            Affinity, Capabilities, Container, LocalObjectReference, NodeAffinity, NodeSelector,
            NodeSelectorRequirement, NodeSelectorTerm, PodSecurityContext, PodSpec, PodTemplateSpec,
            ResourceRequirements, SeccompProfile, SecurityContext, Toleration,
        },
    },
    apimachinery::pkg::{api::resource::Quantity, apis::meta::v1::LabelSelector},
};
use kube::{ResourceExt, api::ObjectMeta};

use super::pipeline::Unready;
use crate::{
    cache::{Cache, NodeInfo, Purpose},
    config::Config,
    kind::Kind,
};

/// The user ID and group ID in the image.
const NOBODY: i64 = 65532;

/// Builds a map of labels or annotations.
pub(super) fn string_map<const N: usize>(pairs: [(&str, &str); N]) -> Labels {
    pairs.map(|(key, value)| (key.to_owned(), value.to_owned())).into()
}

pub(super) fn strings<const N: usize>(words: [&str; N]) -> Vec<String> {
    words.map(String::from).into()
}

pub(super) fn labels(component: &str, instance: &str) -> Labels {
    string_map([
        ("app.kubernetes.io/name", "arpscope"),
        ("app.kubernetes.io/component", component),
        ("app.kubernetes.io/instance", instance),
    ])
}

pub(super) fn labelled(labels: &Labels) -> ObjectMeta {
    ObjectMeta { labels: Some(labels.clone()), ..ObjectMeta::default() }
}

/// The spec of a pod with one container, locked down as tightly as the agent's pod.
pub(super) fn spec(config: &Config, service_account: &str, net_raw: bool, container: Container) -> PodSpec {
    let amounts = |cpu: &str, memory: &str| {
        Some(
            [("cpu", cpu), ("memory", memory)]
                .map(|(name, amount)| (name.to_owned(), Quantity(amount.to_owned())))
                .into(),
        )
    };
    let container = Container {
        image: container.image.or_else(|| Some(config.image.clone())),
        image_pull_policy: Some(config.image_pull_policy.clone()),
        termination_message_policy: Some("FallbackToLogsOnError".to_owned()),
        resources: Some(ResourceRequirements {
            requests: amounts("5m", "24Mi"),
            limits: amounts("1", "128Mi"),
            ..ResourceRequirements::default()
        }),
        security_context: Some(SecurityContext {
            privileged: Some(false),
            allow_privilege_escalation: Some(false),
            read_only_root_filesystem: Some(true),
            capabilities: Some(Capabilities {
                drop: Some(strings(["ALL"])),
                add: net_raw.then(|| strings(["NET_RAW"])),
            }),
            ..SecurityContext::default()
        }),
        ..container
    };
    let user = (!config.assigned_user).then_some(NOBODY);
    let pull_secrets = config.image_pull_secrets.iter().map(|name| LocalObjectReference { name: name.clone() });
    PodSpec {
        service_account_name: Some(service_account.to_owned()),
        enable_service_links: Some(false),
        image_pull_secrets: Some(pull_secrets.collect()),
        security_context: Some(PodSecurityContext {
            run_as_non_root: Some(true),
            run_as_user: user,
            run_as_group: user,
            seccomp_profile: Some(SeccompProfile { type_: "RuntimeDefault".to_owned(), localhost_profile: None }),
            ..PodSecurityContext::default()
        }),
        containers: vec![container],
        ..PodSpec::default()
    }
}

/// A Deployment that stops its old pod before it starts the new one, so that two never probe at once.
pub(super) fn deployment(replicas: i32, selector: Labels, metadata: ObjectMeta, pod: PodSpec) -> Deployment {
    Deployment {
        metadata: ObjectMeta { labels: metadata.labels.clone(), ..ObjectMeta::default() },
        spec: Some(DeploymentSpec {
            replicas: Some(replicas),
            paused: Some(false),
            revision_history_limit: Some(1),
            strategy: Some(DeploymentStrategy { type_: Some("Recreate".to_owned()), rolling_update: None }),
            selector: LabelSelector { match_labels: Some(selector), match_expressions: None },
            template: PodTemplateSpec { metadata: Some(metadata), spec: Some(pod) },
            ..DeploymentSpec::default()
        }),
        status: None,
    }
}

/// Whether a Deployment's one pod runs as last rendered.
pub(super) fn readiness(cache: &Cache, key: &ObjectKey, purpose: &Purpose) -> Result<(), Unready> {
    let live = cache.child(Kind::Deployment, key);
    let status: DeploymentStatus = live.and_then(|live| live.field("status")).unwrap_or_default();
    let mut conditions = status.conditions.into_iter().flatten();
    if let Some(refusal) =
        conditions.find(|condition| condition.type_ == "ReplicaFailure" && condition.status == "True")
    {
        return Err(Unready::failed(refusal.message.unwrap_or_default()).because(refusal.reason));
    }
    let is_current = status.observed_generation == live.and_then(|live| live.generation);
    if is_current && [status.replicas, status.updated_replicas, status.available_replicas] == [Some(1); 3] {
        return Ok(());
    }
    Err(delay(cache, purpose))
}

/// Why a pod is not running yet.
pub(super) fn delay(cache: &Cache, purpose: &Purpose) -> Unready {
    match cache.own_pods.group(purpose).find_map(|(_, pod)| pod.detail.clone()) {
        Some(detail) if detail.is_failure() => Unready::failed(detail.message).because(Some(detail.reason)),
        Some(detail) if !detail.message.is_empty() => Unready::waiting(detail.message).because(Some(detail.reason)),
        _ => Unready::waiting("waiting for its pod"),
    }
}

pub(super) fn state(key: &ObjectKey, readiness: &Result<(), Unready>) -> WorkloadState {
    let (state, message) = match readiness {
        Ok(()) => (Phase::Running, String::new()),
        Err(unready) => (if unready.has_failed { Phase::Failed } else { Phase::Pending }, unready.to_string()),
    };
    WorkloadState { name: key.name.clone(), state, message }
}

/// The node affinity of a pod that must be on a Site's LAN: the Site's own selector, without the nodes that belong to another Site. Listing the
/// Site's nodes instead would restart the pod, and end an engineer's session, whenever a node joined.
pub(super) fn at_site(cache: &Cache, site: &Site) -> Affinity {
    let requirement = |key: &str, operator: &str, values: Option<Vec<String>>| NodeSelectorRequirement {
        key: key.to_owned(),
        operator: operator.to_owned(),
        values,
    };
    let name = site.name_any();
    let selector = site.spec.node_selector.clone().unwrap_or_default();
    let labels =
        selector.match_labels.into_iter().flatten().map(|(key, value)| requirement(&key, "In", Some(vec![value])));
    let expressions = selector.match_expressions.into_iter().flatten();
    let expressions =
        expressions.map(|expression| requirement(&expression.key, &expression.operator, expression.values));
    let linux = requirement("kubernetes.io/os", "NotIn", Some(strings(["windows"])));
    let lost = cache.related_nodes(&name).filter(|(_, placement)| placement.site.as_ref() != Some(&name));
    let term = NodeSelectorTerm {
        match_expressions: Some(labels.chain(expressions).chain([linux]).collect()),
        match_fields: Some(
            lost.map(|(node, _)| requirement("metadata.name", "NotIn", Some(strings([node])))).collect(),
        ),
    };
    let required = Some(NodeSelector { node_selector_terms: vec![term] });
    let node_affinity =
        NodeAffinity { required_during_scheduling_ignored_during_execution: required, ..NodeAffinity::default() };
    Affinity { node_affinity: Some(node_affinity), ..Affinity::default() }
}

/// Tolerations for a pod that must run on one of these nodes. Edge nodes are often tainted to keep ordinary workloads
/// off. The pod tolerates only the taints of the least tainted reachable node, so that a taint which comes and goes on
/// another node restarts nothing.
pub(super) fn tolerations<'a>(nodes: impl Iterator<Item = &'a NodeInfo>) -> Vec<Toleration> {
    let least = nodes.min_by_key(|node| (node.unreachable_since.is_some(), node.taints.len(), &node.taints));
    let toleration = |key: &String| Toleration {
        key: Some(key.clone()),
        operator: Some("Exists".to_owned()),
        effect: Some("NoSchedule".to_owned()),
        ..Toleration::default()
    };
    least.into_iter().flat_map(|node| &node.taints).map(toleration).collect()
}
