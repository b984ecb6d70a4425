//! What is kept of each watched object: only the fields that a decision needs.

use std::{collections::BTreeSet, net::Ipv4Addr, sync::Arc};

use arpscope_api::{
    Arpscan, CustomNodeConfig, Handle, Labels, Liveness, ObjectKey, Report, SITE_LABEL, condition, lan::Observer,
};
use arpscope_notation::{Mac, text::shortened};
use jiff::Timestamp;
use k8s_openapi::{
    api::{
        apps::v1::StatefulSet,
        core::v1::{Node, Pod},
    },
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::{ResourceExt, api::DynamicObject};
use serde_json::{Value, json};

use crate::children::{Kind, MANAGED_BY};

#[derive(Debug, PartialEq)]
pub(crate) struct NodeInfo {
    pub(crate) as_owner: OwnerReference,
    pub(crate) labels: Labels,
    /// Since when the kubelet has not been heard from.
    pub(crate) unreachable_since: Option<Timestamp>,
    pub(crate) deleting: bool,
    pub(crate) addresses: Vec<Ipv4Addr>,
    /// The keys of the NoSchedule taints that an operator has put on it. Kubernetes's own say that it can't run pods.
    pub(crate) taints: BTreeSet<String>,
}

impl NodeInfo {
    pub(crate) fn new(node: Node) -> Self {
        let conditions = node.status.iter().flat_map(|status| status.conditions.iter().flatten());
        let unknown = conditions.into_iter().find(|it| it.type_ == "Ready" && it.status == "Unknown");
        let addresses = node.status.iter().flat_map(|status| status.addresses.iter().flatten());
        let taints = node.spec.iter().flat_map(|spec| spec.taints.iter().flatten());
        let taints = taints.filter(|it| it.effect == "NoSchedule" && !it.key.starts_with("node.kubernetes.io/"));
        Self {
            addresses: addresses.filter_map(|it| it.address.parse().ok()).take(8).collect(),
            taints: taints.map(|it| it.key.clone()).take(16).collect(),
            as_owner: Handle::of(&node).as_owner(true),
            unreachable_since: unknown
                .map(|it| it.last_transition_time.as_ref().map(|time| time.0).unwrap_or_default()),
            deleting: node.metadata.deletion_timestamp.is_some(),
            labels: node.metadata.labels.unwrap_or_default(),
        }
    }

    pub(super) fn has_labels(&self, labels: &Labels) -> bool {
        labels.iter().all(|(key, value)| self.labels.get(key) == Some(value))
    }
}

/// An agent's report.
#[derive(Debug, PartialEq)]
pub(crate) struct Reported {
    pub(crate) observer: Arc<Observer>,
    pub(crate) applied_hash: Option<String>,
    pub(crate) observed_generation: Option<i64>,
    pub(crate) swept_generation: Option<i64>,
    /// Why it is not Ready, or has rolled back.
    pub(crate) trouble: Option<String>,
    pub(crate) in_pod: bool,
}

impl Reported {
    fn new(name: String, report: &Report) -> Option<Self> {
        let trouble =
            condition(&report.conditions, "RolledBack", true).or(condition(&report.conditions, "Ready", false));
        report.summary.map(|_| Self {
            observer: Arc::new(Observer::new(name, report)),
            applied_hash: report.applied_hash.clone(),
            observed_generation: report.observed_generation,
            swept_generation: report.swept_generation,
            trouble: trouble.map(|it| shortened(&format!("{}: {}", it.reason, it.message), 300).into_owned()),
            in_pod: report.agent.as_ref().is_some_and(|agent| agent.pod),
        })
    }
}

#[derive(Debug)]
pub(crate) struct ConfigInfo {
    /// Without the agent's part of the status.
    pub(crate) object: CustomNodeConfig,
    pub(crate) reported: Option<Reported>,
}

impl ConfigInfo {
    pub(super) fn new(mut object: CustomNodeConfig) -> Self {
        let report = object.status.as_mut().and_then(|status| status.report.take());
        Self { reported: report.and_then(|report| Reported::new(object.name_any(), &report)), object }
    }

    pub(crate) fn liveness(&self) -> Option<&Liveness> {
        self.object.status.as_ref()?.liveness.as_ref()
    }
}

#[derive(Debug)]
pub(crate) struct ArpscanInfo {
    /// With only the conditions left of the scanner's part of the status.
    pub(crate) object: Arpscan,
    pub(crate) reported: Option<Reported>,
}

impl ArpscanInfo {
    pub(super) fn new(key: &ObjectKey, mut object: Arpscan) -> Self {
        let report = object.status.as_mut().and_then(|status| status.report.as_mut());
        let reported = report.and_then(|report| {
            let reported = Reported::new(key.to_string(), report);
            *report = Report { conditions: std::mem::take(&mut report.conditions), ..Report::default() };
            reported
        });
        Self { object, reported }
    }
}

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|it| it.type_ == "Ready" && it.status == "True") && pod.metadata.deletion_timestamp.is_none()
}

/// What one of arpscope's own pods is for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// On this node.
    Agent(String),
    Scanner(ObjectKey),
    /// For this Site.
    Client(String),
    Baseline(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct OwnPod {
    pub(crate) purpose: Purpose,
    pub(crate) ready: bool,
    pub(crate) running: bool,
    pub(crate) succeeded: bool,
    /// Why it is not running, or what it said as it ended: a reason and a message.
    pub(crate) remark: Option<(String, String)>,
}

impl OwnPod {
    pub(crate) fn new(pod: Pod) -> Option<Self> {
        let label = |name: &str| pod.labels().get(name).cloned();
        let purpose = match label("app.kubernetes.io/component")?.as_str() {
            "agent" => Purpose::Agent(pod.spec.as_ref()?.node_name.clone()?),
            "arpscan" => Purpose::Scanner(ObjectKey::new(&pod.namespace()?, &label("kubedge_cr")?)),
            "client" => Purpose::Client(label(SITE_LABEL)?),
            "baseline" => Purpose::Baseline(label(SITE_LABEL)?),
            _ => return None,
        };
        let (ready, status) = (is_ready(&pod), pod.status.unwrap_or_default());
        let unscheduled =
            status.conditions.into_iter().flatten().find(|it| it.type_ == "PodScheduled" && it.status == "False");
        let container =
            status.container_statuses.into_iter().flatten().next().and_then(|it| it.state).unwrap_or_default();
        let remark = [
            unscheduled.map(|it| (it.reason, it.message)),
            Some((status.reason, status.message)),
            container.waiting.map(|it| (it.reason, it.message)),
            container.terminated.map(|it| (it.reason, it.message)),
        ];
        let remark =
            remark.into_iter().flatten().find_map(|(reason, message)| Some((reason?, message.unwrap_or_default())));
        let remark = remark.map(|(reason, message)| (reason, shortened(message.trim(), 500).into_owned()));
        let succeeded = status.phase.as_deref() == Some("Succeeded");
        Some(Self { purpose, ready, running: container.running.is_some(), succeeded, remark })
    }
}

/// A StatefulSet that takes part.
#[derive(Debug)]
pub(crate) struct SetInfo {
    pub(crate) handle: Handle,
    pub(crate) site: String,
    pub(crate) service: String,
}

impl SetInfo {
    pub(crate) fn new(set: StatefulSet) -> Option<Self> {
        // It goes into a hosts file, and older API servers take any text for it.
        let is_label = |name: &String| {
            (1..=63).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        let service = set.spec.as_ref()?.service_name.clone().filter(is_label)?;
        let site = set.labels().get(SITE_LABEL).filter(|_| set.metadata.deletion_timestamp.is_none())?.clone();
        Some(Self { handle: Handle::of(&set), site, service })
    }
}

/// A StatefulSet's pod. A terminating one counts as deleted.
#[derive(Debug)]
pub(crate) struct SetPod {
    pub(super) version: Option<String>,
    pub(super) set: String,
    pub(super) set_uid: String,
    pub(crate) node: Option<String>,
    pub(crate) ready: bool,
    pub(crate) ip: Option<std::net::IpAddr>,
    pub(crate) host_network: bool,
    /// The addresses that Multus reports, each with its MAC.
    pub(crate) attachments: Vec<(Ipv4Addr, Option<Mac>)>,
    pub(crate) running_since: Option<Timestamp>,
}

impl SetPod {
    pub(crate) fn new(pod: Pod) -> Option<Self> {
        let is_set = |owner: &&OwnerReference| owner.kind == "StatefulSet" && owner.api_version.starts_with("apps/");
        let owner = pod.owner_references().iter().find(|owner| owner.controller == Some(true)).filter(is_set);
        let owner = owner.filter(|_| pod.metadata.deletion_timestamp.is_none())?;
        let (spec, status) = (pod.spec.as_ref(), pod.status.as_ref());
        let containers = status.into_iter().flat_map(|status| status.container_statuses.iter().flatten());
        Some(Self {
            version: pod.resource_version(),
            set: owner.name.clone(),
            set_uid: owner.uid.clone(),
            node: spec.and_then(|spec| spec.node_name.clone()),
            ready: is_ready(&pod),
            ip: status.and_then(|status| status.pod_ip.as_ref()?.parse().ok()),
            host_network: spec.is_some_and(|spec| spec.host_network == Some(true)),
            attachments: pod
                .annotations()
                .get("k8s.v1.cni.cncf.io/network-status")
                .map(|it| attachments(it))
                .unwrap_or_default(),
            running_since: containers
                .filter_map(|it| Some(it.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0))
                .min(),
        })
    }
}

/// Reads Multus's annotation. Whoever makes the pod can write it, so nothing in it is relied on.
fn attachments(annotation: &str) -> Vec<(Ipv4Addr, Option<Mac>)> {
    let networks: Vec<Value> = serde_json::from_str(annotation).unwrap_or_default();
    let addresses = networks.iter().flat_map(|network| {
        let mac = network["mac"].as_str().and_then(|mac| mac.parse().ok());
        let ips = network["ips"].as_array().into_iter().flatten();
        ips.filter_map(move |ip| Some((ip.as_str()?.split('/').next()?.parse().ok()?, mac)))
    });
    addresses.take(16).collect()
}

/// An object of a kind that the controller makes.
#[derive(Debug)]
pub(crate) struct Child {
    pub(crate) handle: Handle,
    controller: Option<OwnerReference>,
    pub(crate) deleting: bool,
    /// Null for one that has nothing to do with arpscope.
    pub(crate) object: Value,
}

impl Child {
    pub(crate) fn new(kind: Kind, object: DynamicObject) -> Self {
        let controller = object.owner_references().iter().find(|owner| owner.controller == Some(true)).cloned();
        let (handle, deleting) = (kind.handle(&object.metadata), object.metadata.deletion_timestamp.is_some());
        let labelled = object.labels().get(MANAGED_BY).is_some_and(|manager| manager == crate::NAME);
        let ours = controller.as_ref().map_or(labelled, |owner| owner.api_version.starts_with("edge.arpscope.dev/"));
        let mut object = if ours { json!(object) } else { Value::Null };
        if ours {
            // The items of a list come without them.
            (object["apiVersion"], object["kind"]) = (json!(handle.api_version), json!(handle.kind));
        }
        Self { handle, controller, deleting, object }
    }

    /// Whether it was made for this owner, or for an earlier one of its name, or was and has been orphaned.
    pub(crate) fn is_owned_by(&self, owner: &Handle) -> bool {
        !self.object.is_null()
            && self.controller.as_ref().is_none_or(|it| it.kind == owner.kind && it.name == owner.name)
    }

    pub(crate) fn owner_uid(&self) -> Option<&str> {
        self.controller.as_ref().map(|owner| owner.uid.as_str())
    }
}
