//! What the pods that the controller runs have in common: how they are locked down, and how they fail.

use arpscope_api::{ObjectKey, Phase, WorkloadState};
use serde_json::{Value, json};

use super::Unready;
use crate::{
    children::Kind,
    config::Config,
    world::{NodeInfo, Purpose, World},
};

pub(super) fn labels(component: &str, instance: &str) -> Value {
    json!({"app.kubernetes.io/name": "arpscope", "app.kubernetes.io/component": component, "app.kubernetes.io/instance": instance})
}

/// A pod's spec around one container, as locked down as the agent's.
pub(super) fn spec(config: &Config, service_account: &str, net_raw: bool, mut container: Value) -> Value {
    if container["image"].is_null() {
        container["image"] = json!(config.image);
    }
    container["imagePullPolicy"] = json!(config.image_pull_policy);
    container["terminationMessagePolicy"] = json!("FallbackToLogsOnError");
    container["resources"] =
        json!({"requests": {"cpu": "5m", "memory": "24Mi"}, "limits": {"cpu": "1", "memory": "128Mi"}});
    container["securityContext"] = json!({
        "privileged": false,
        "allowPrivilegeEscalation": false,
        "readOnlyRootFilesystem": true,
        "capabilities": {"drop": ["ALL"], "add": if net_raw { json!(["NET_RAW"]) } else { json!([]) }},
    });
    json!({
        "serviceAccountName": service_account,
        "enableServiceLinks": false,
        "imagePullSecrets": config.image_pull_secrets.iter().map(|name| json!({"name": name})).collect::<Vec<_>>(),
        "securityContext": {"runAsNonRoot": true, "runAsUser": 65532, "runAsGroup": 65532, "seccompProfile": {"type": "RuntimeDefault"}},
        "containers": [container],
    })
}

/// A Deployment that stops its old pod before it starts the new one, so that two never probe at once.
pub(super) fn deployment(replicas: u32, selector: &Value, template: Value) -> Value {
    json!({
        "metadata": {"labels": template["metadata"]["labels"]},
        "spec": {
            "replicas": replicas,
            "paused": false,
            "revisionHistoryLimit": 1,
            "strategy": {"type": "Recreate"},
            "selector": {"matchLabels": selector},
            "template": template,
        },
    })
}

/// Whether a Deployment's one pod runs as last rendered. If not, the message starts with the cause's reason.
pub(super) fn readiness(world: &World, key: &ObjectKey, purpose: &Purpose) -> Result<(), Unready> {
    let live = world.child(Kind::Deployment, key).map_or(&Value::Null, |live| &live.object);
    let status = &live["status"];
    let mut conditions = status["conditions"].as_array().into_iter().flatten();
    if let Some(refusal) = conditions.find(|it| it["type"] == "ReplicaFailure" && it["status"] == "True") {
        let text = |field: &str| refusal[field].as_str().unwrap_or_default();
        return Err(Unready::Failed(format!("{}: {}", text("reason"), text("message"))));
    }
    let is_current = status["observedGeneration"] == live["metadata"]["generation"] && status["updatedReplicas"] == 1;
    if is_current && status["replicas"] == 1 && status["availableReplicas"] == 1 {
        return Ok(());
    }
    Err(delay(world, purpose))
}

/// What keeps a pod from running.
pub(super) fn delay(world: &World, purpose: &Purpose) -> Unready {
    match world.own_pods.group(purpose).find_map(|(_, pod)| pod.remark.as_ref()) {
        Some((reason, message))
            if reason.contains("Err") || reason.ends_with("BackOff") || reason == "InvalidImageName" =>
        {
            Unready::Failed(format!("{reason}: {message}"))
        }
        Some((reason, message)) if !message.is_empty() => Unready::Waiting(format!("{reason}: {message}")),
        _ => Unready::Waiting("waiting for its pod".to_owned()),
    }
}

pub(super) fn state(key: &ObjectKey, readiness: &Result<(), Unready>) -> WorkloadState {
    let (state, message) = match readiness {
        Ok(()) => (Phase::Running, ""),
        Err(Unready::Waiting(message)) => (Phase::Pending, message.as_str()),
        Err(Unready::Failed(message)) => (Phase::Failed, message.as_str()),
    };
    WorkloadState { name: key.name.clone(), state, message: message.to_owned() }
}

/// Edge nodes are often tainted to keep ordinary workloads off. It takes just enough for the least tainted of the
/// live ones, so that a taint which comes and goes on another restarts nothing.
pub(super) fn tolerations<'a>(nodes: impl Iterator<Item = &'a NodeInfo>) -> Value {
    let least = nodes.min_by_key(|node| (node.unreachable_since.is_some(), node.taints.len(), &node.taints));
    let keys = least.into_iter().flat_map(|node| &node.taints);
    keys.map(|key| json!({"key": key, "operator": "Exists", "effect": "NoSchedule"})).collect()
}
