//! Why a node reports nothing, with the remedy.

use arpscope_api::{ClusterName, LivenessState, Mode, OnLan, within_deadline};
use k8s_openapi::api::core::v1::Pod;
use kube::{Api, ResourceExt, api::ListParams};

use crate::{Blindness, Fleet, Observer, Reported, Staleness, freshness::LOOK};

/// The first thing that is wrong along the path from a node's LAN to its status.
#[derive(Debug)]
pub struct Diagnosis {
    node: String,
    /// The remedy. None if only the agent's pod can tell what is wrong.
    advice: Option<String>,
}

impl Diagnosis {
    /// Diagnoses a node. None if the node is healthy.
    pub fn of(fleet: &Fleet, node: &str) -> Option<Self> {
        let found = |advice: Option<String>| Some(Self { node: node.to_owned(), advice });
        let Some((observer, liveness)) = fleet.node(node).and_then(|observer| Some((observer, observer.liveness()?)))
        else {
            let advice =
                format!("the controller has not set it up: check that the controller is running, with `{LOOK}`");
            return found(Some(advice));
        };
        let advice = match observer.staleness() {
            _ if liveness.left_out => "it has no agent: label it to match the chart's agent.nodeSelector".to_owned(),
            None => match observer.reported() {
                Some(reported) => observer.unacknowledged().or_else(|| report_fault(reported, observer.blindness()))?,
                None => "its report can't be read: try a newer plugin".to_owned(),
            },
            Some(Staleness::Node(LivenessState::Unreachable)) => unreachable(fleet, observer, liveness.on_lan),
            Some(Staleness::NoController) => "its report is left over: check that arpscope is installed".to_owned(),
            Some(Staleness::NotRelayed) => "its cluster is not heard, so this is its last report".to_owned(),
            // The pods of another cluster can't be looked at from here.
            Some(_) if ClusterName::of(node).is_some() => {
                format!(
                    "its agent is not ready: run `kubectl arpscope doctor {}` in its cluster",
                    ClusterName::strip(node)
                )
            }
            Some(_) => return found(None),
        };
        found(Some(advice))
    }

    /// The fault and its remedy. If necessary, this looks for the node's agent among `pods`.
    pub async fn advice(self, pods: &Api<Pod>) -> String {
        match self.advice {
            Some(advice) => advice,
            None => agent_fault(pods, &self.node).await,
        }
    }
}

impl Observer {
    /// A message, if a running agent has yet to acknowledge its node's latest settings.
    pub fn unacknowledged(&self) -> Option<String> {
        let latest = self.config()?.metadata.generation?;
        let read = self.reported()?.observed_generation?;
        (self.staleness().is_none() && read < latest).then(|| {
            let versions = format!("it is at generation {read} of {latest}");
            format!(
                "its agent has not acknowledged its settings ({versions}): check its uplink, which may be slow or down"
            )
        })
    }
}

fn unreachable(fleet: &Fleet, observer: &Observer, on_lan: Option<OnLan>) -> String {
    let mut peers = fleet.observers_at(observer.lan_id()).filter(|(_, peer)| peer.config().is_some());
    match (on_lan, peers.find(|(_, peer)| peer.staleness().is_none())) {
        (Some(OnLan::True), _) => {
            "it is unreachable but still answers ARP: check its kubelet and its uplink".to_owned()
        }
        (Some(OnLan::False), _) => {
            "it is unreachable and has left the LAN: check its power, cable and switch port".to_owned()
        }
        (_, Some((peer, _))) => {
            format!(
                "it is unreachable, though its peer {peer} is reporting: check this node's own power, link and kubelet"
            )
        }
        (_, None) => {
            "it is unreachable, and no peer can tell if it is on the LAN: check the site's uplink and power".to_owned()
        }
    }
}

/// The node's agent. Until it is scheduled, only its affinity names the node.
async fn agent_pod(pods: &Api<Pod>, node: &str) -> kube::Result<Option<Pod>> {
    let on = async |node: &str| {
        let agents = ListParams::default().labels("app.kubernetes.io/name=arpscope,app.kubernetes.io/component=agent");
        within_deadline(pods.list(&agents.fields(&format!("spec.nodeName={node}")))).await.map(|list| list.items)
    };
    let is_meant_for_it = |pod: &Pod| pinned_node(pod) == Some(node);
    Ok(match on(node).await?.into_iter().next() {
        Some(pod) => Some(pod),
        None => on("").await?.into_iter().find(is_meant_for_it),
    })
}

/// The node that the DaemonSet controller made a pod for.
fn pinned_node(pod: &Pod) -> Option<&str> {
    let affinity = pod.spec.as_ref()?.affinity.as_ref()?.node_affinity.as_ref()?;
    let term = affinity.required_during_scheduling_ignored_during_execution.as_ref()?.node_selector_terms.first()?;
    Some(term.match_fields.as_ref()?.first()?.values.as_ref()?.first()?)
}

async fn agent_fault(pods: &Api<Pod>, node: &str) -> String {
    match agent_pod(pods, node).await {
        Ok(Some(pod)) => pod_fault(pod),
        Ok(None) => "no agent runs on it: check the chart's agent.tolerations, and that the namespace has the label \
            pod-security.kubernetes.io/enforce=privileged"
            .to_owned(),
        Err(_) => "its agent is not ready: ask someone who can read pods to look at it".to_owned(),
    }
}

fn pod_fault(pod: Pod) -> String {
    let namespace = pod.namespace().unwrap_or_default();
    let name = pod.name_any();
    let status = pod.status.unwrap_or_default();
    let mut conditions = status.conditions.into_iter().flatten();
    if let Some(unscheduled) =
        conditions.find(|condition| condition.type_ == "PodScheduled" && condition.status == "False")
    {
        let cause = unscheduled.message.unwrap_or_default();
        return format!(
            "its agent can't be scheduled: make room, or set the chart's agent.priorityClassName ({cause})"
        );
    }
    let state = status.container_statuses.into_iter().flatten().next().and_then(|container| container.state);
    match state.and_then(|state| state.waiting?.reason) {
        Some(reason) if reason.contains("Image") => {
            format!(
                "its agent's image can't be pulled ({reason}): push it, and set the chart's image.repository and image.tag"
            )
        }
        Some(reason) => {
            format!("its agent is not running ({reason}): see `kubectl -n {namespace} describe pod {name}`")
        }
        None => format!("its agent has not reached the API server: see `kubectl -n {namespace} logs {name}`"),
    }
}

fn report_fault(reported: &Reported, blindness: Option<Blindness>) -> Option<String> {
    if let Some(trouble) = &reported.trouble {
        return Some(format!("{} ({})", trouble.message, trouble.reason));
    }
    let blindness = blindness?;
    let own_macs: Vec<_> = reported.inventory.macs().collect();
    let has_ever_heard = reported.inventory.bindings().any(|(_, mac)| !own_macs.contains(&mac));
    if has_ever_heard || blindness != Blindness::NothingHeard {
        return Some(blindness.advice().to_owned());
    }
    let active: Vec<_> = reported.inventory.segments.iter().filter(|segment| segment.mode == Mode::Active).collect();
    Some(match active.iter().find(|segment| segment.first_sweep_done).map(|segment| &segment.key) {
        Some(name) => {
            format!("nothing answered on {name}: check that it is the LAN's interface, its VLAN, and client isolation")
        }
        None if active.is_empty() => {
            "it only listens and has heard nothing yet: set mode to Active, or exclude less".to_owned()
        }
        None => "its first sweep has found nothing so far: wait for it, or narrow its targets".to_owned(),
    })
}
