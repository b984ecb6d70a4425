//! The cached forms of pods and StatefulSets.

use std::net::Ipv4Addr;

use arpscope_api::{Handle, ObjectKey, SITE_LABEL};
use arpscope_notation::{Mac, text::shortened};
use jiff::Timestamp;
use k8s_openapi::{
    api::{apps::v1::StatefulSet, core::v1::Pod},
    apimachinery::pkg::apis::meta::v1::OwnerReference,
};
use kube::ResourceExt;
use serde_json::Value;

fn is_ready(pod: &Pod) -> bool {
    let mut conditions = pod.status.iter().flat_map(|status| status.conditions.iter().flatten());
    conditions.any(|condition| condition.type_ == "Ready" && condition.status == "True")
        && pod.metadata.deletion_timestamp.is_none()
}

/// The role of one of arpscope's own pods.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Purpose {
    /// The agent on the named node.
    Agent(String),
    Scanner(ObjectKey),
    /// The client of the named Site.
    Client(String),
    Poller(String),
    Baseline(String),
}

#[derive(Debug, PartialEq)]
pub(crate) struct OwnPod {
    pub(crate) purpose: Purpose,
    pub(crate) ready: bool,
    pub(crate) running: bool,
    pub(crate) succeeded: bool,
    pub(crate) detail: Option<StatusDetail>,
}

/// Why a pod is not running, or its termination message.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StatusDetail {
    /// The reason that the kubelet or the scheduler gave.
    pub(crate) reason: String,
    pub(crate) message: String,
}

impl StatusDetail {
    /// The reasons that mean a failure, which waiting won't fix.
    const FAILURES: &[&str] = &[
        "CrashLoopBackOff",
        "CreateContainerConfigError",
        "CreateContainerError",
        "ErrImageNeverPull",
        "ErrImagePull",
        "Error",
        "ImageInspectError",
        "ImagePullBackOff",
        "InvalidImageName",
        "PostStartHookError",
        "PreCreateHookError",
        "PreStartHookError",
        "RunContainerError",
        "SchedulerError",
        "StartError",
        "UnexpectedAdmissionError",
    ];

    pub(crate) fn is_failure(&self) -> bool {
        Self::FAILURES.contains(&self.reason.as_str())
    }
}

impl OwnPod {
    pub(crate) fn new(pod: Pod) -> Option<Self> {
        let label = |name: &str| pod.labels().get(name).cloned();
        let purpose = match label("app.kubernetes.io/component")?.as_str() {
            "agent" => Purpose::Agent(pod.spec.as_ref()?.node_name.clone()?),
            "arpscan" => Purpose::Scanner(ObjectKey::new(&pod.namespace()?, &label("kubedge_cr")?)),
            "client" => Purpose::Client(label(SITE_LABEL)?),
            "poller" => Purpose::Poller(label(SITE_LABEL)?),
            "baseline" => Purpose::Baseline(label(SITE_LABEL)?),
            _ => return None,
        };
        let ready = is_ready(&pod);
        let status = pod.status.unwrap_or_default();
        let unscheduled = status
            .conditions
            .into_iter()
            .flatten()
            .find(|condition| condition.type_ == "PodScheduled" && condition.status == "False");
        let container =
            status.container_statuses.into_iter().flatten().next().and_then(|first| first.state).unwrap_or_default();
        let detail = [
            unscheduled.map(|condition| (condition.reason, condition.message)),
            Some((status.reason, status.message)),
            container.waiting.map(|state| (state.reason, state.message)),
            container.terminated.map(|state| (state.reason, state.message)),
        ];
        let detail =
            detail.into_iter().flatten().find_map(|(reason, message)| Some((reason?, message.unwrap_or_default())));
        let detail = detail
            .map(|(reason, message)| StatusDetail { reason, message: shortened(message.trim(), 500).into_owned() });
        let succeeded = status.phase.as_deref() == Some("Succeeded");
        Some(Self { purpose, ready, running: container.running.is_some(), succeeded, detail })
    }
}

/// A StatefulSet that has a Site label and a valid Service name, and is not being deleted.
#[derive(Debug)]
pub(crate) struct SetInfo {
    pub(crate) handle: Handle,
    pub(crate) site: String,
    pub(crate) service: String,
}

impl SetInfo {
    pub(crate) fn new(set: StatefulSet) -> Option<Self> {
        // The Service name goes into a hosts file, and older API servers accept any text for it, so it is checked here.
        let is_label = |name: &String| {
            (1..=63).contains(&name.len()) && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
        };
        let service = set.spec.as_ref()?.service_name.clone().filter(is_label)?;
        let site = set.labels().get(SITE_LABEL).filter(|_| set.metadata.deletion_timestamp.is_none())?.clone();
        Some(Self { handle: Handle::of(&set), site, service })
    }
}

/// A StatefulSet's pod. A terminating pod counts as deleted.
#[derive(Debug)]
pub(crate) struct SetPod {
    pub(super) version: Option<String>,
    pub(super) set: String,
    pub(super) set_uid: String,
    pub(crate) node: Option<String>,
    pub(crate) ready: bool,
    pub(crate) ip: Option<std::net::IpAddr>,
    pub(crate) host_network: bool,
    /// The addresses that Multus reports for the pod, each with its MAC.
    pub(crate) attachments: Vec<(Ipv4Addr, Option<Mac>)>,
    pub(crate) running_since: Option<Timestamp>,
}

impl SetPod {
    pub(crate) fn new(pod: Pod) -> Option<Self> {
        let is_set = |owner: &&OwnerReference| owner.kind == "StatefulSet" && owner.api_version.starts_with("apps/");
        let owner = pod.owner_references().iter().find(|owner| owner.controller == Some(true)).filter(is_set);
        let owner = owner.filter(|_| pod.metadata.deletion_timestamp.is_none())?;
        let spec = pod.spec.as_ref();
        let status = pod.status.as_ref();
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
                .map(|json| attachments(json))
                .unwrap_or_default(),
            running_since: containers
                .filter_map(|container| Some(container.state.as_ref()?.running.as_ref()?.started_at.as_ref()?.0))
                .min(),
        })
    }
}

/// Parses Multus's network-status annotation. Whoever creates the pod can write the annotation, so it is untrusted
/// input.
fn attachments(annotation: &str) -> Vec<(Ipv4Addr, Option<Mac>)> {
    let networks: Vec<Value> = serde_json::from_str(annotation).unwrap_or_default();
    let addresses = networks.iter().flat_map(|network| {
        let mac = network["mac"].as_str().and_then(|mac| mac.parse().ok());
        let ips = network["ips"].as_array().into_iter().flatten();
        ips.filter_map(move |ip| Some((ip.as_str()?.split('/').next()?.parse().ok()?, mac)))
    });
    addresses.take(16).collect()
}
