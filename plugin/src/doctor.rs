//! `doctor`: why a node reports nothing, with the remedy.

use anyhow::Context;
use arpscope_api::{LivenessState, Mode, OnLan, condition, within_deadline};
use arpscope_notation::text::{printable, quoted};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, ResourceExt, api::ListParams};

use crate::{
    cluster::Cluster,
    fleet::{Following, Reporter},
    output::say,
};

/// Say why nodes report nothing, and what to do about it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The node [default: all]
    #[arg(value_name = "NODE")]
    name: Option<String>,

    /// The same, as a flag
    #[arg(long, value_name = "NAME", conflicts_with = "name")]
    node: Option<String>,
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let fleet = Following::load(cluster, None).await?.fleet;
    let only = args.name.as_ref().or(args.node.as_ref());
    let nodes = within_deadline(Api::<Node>::all(cluster.kube.clone()).list_metadata(&ListParams::default())).await;
    // The viewer role can't list Nodes, and then those with a report will have to do.
    let mut names: Vec<String> = match nodes {
        Ok(nodes) => nodes.iter().map(ResourceExt::name_any).collect(),
        Err(_) => fleet.reporters.iter().filter(|(_, it)| it.config.is_some()).map(|(name, _)| name.clone()).collect(),
    };
    names.retain(|name| only.is_none_or(|only| name == only));
    names.first().with_context(|| {
        format!("there is no node{}", only.map(|it| format!(" named {}", quoted(it))).unwrap_or_default())
    })?;
    let mut ailing = 0;
    for name in &names {
        if let Some(diagnosis) = diagnose(cluster, name, fleet.reporters.get(name)).await {
            say(printable(&format!("{name}: {diagnosis}")))?;
            ailing += 1;
        }
    }
    anyhow::ensure!(ailing == 0, "{ailing} of {} nodes need attention", names.len());
    Ok(say(only
        .map_or_else(|| format!("All {} nodes are reporting.", names.len()), |name| format!("{name} is reporting.")))?)
}

/// The first thing that is wrong along the path from the LAN to the status.
async fn diagnose(cluster: &Cluster, name: &str, reporter: Option<&Reporter>) -> Option<String> {
    let liveness = reporter.and_then(|it| it.config.as_ref()?.status.as_ref()?.liveness.as_ref());
    let (Some(reporter), Some(liveness)) = (reporter, liveness) else {
        let look = "kubectl get pods -A -l app.kubernetes.io/name=arpscope,app.kubernetes.io/component=controller";
        return Some(format!("the controller has not set it up: check that the controller is running, with `{look}`"));
    };
    match (liveness.state, liveness.on_lan) {
        (LivenessState::Reporting, _) => report_fault(reporter),
        (LivenessState::AgentDown, _) => Some(agent_fault(cluster, name).await),
        (_, Some(OnLan::True)) => {
            Some("it is unreachable but still answers ARP: check its kubelet and its uplink".to_owned())
        }
        (_, Some(OnLan::False)) => {
            Some("it is unreachable and has left the LAN: check its power, cable and switch port".to_owned())
        }
        _ => Some(
            "it is unreachable, and no peer can tell if it is on the LAN: check the site's uplink and power".to_owned(),
        ),
    }
}

async fn agent_fault(cluster: &Cluster, node: &str) -> String {
    let agents = ListParams::default().labels("app.kubernetes.io/name=arpscope,app.kubernetes.io/component=agent");
    let pods =
        within_deadline(Api::<Pod>::all(cluster.kube.clone()).list(&agents.fields(&format!("spec.nodeName={node}"))))
            .await;
    let pod = match pods.map(|pods| pods.items.into_iter().next()) {
        Ok(Some(pod)) => pod,
        Ok(None) => {
            return "no agent runs on it: check the chart's agent.nodeSelector and agent.tolerations, and that the namespace has \
                the label pod-security.kubernetes.io/enforce=privileged"
                .to_owned();
        }
        Err(_) => return "its agent is not ready: ask someone who can read pods to look at it".to_owned(),
    };
    let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
    let state = pod.status.and_then(|status| status.container_statuses?.into_iter().next()?.state);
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

fn report_fault(reporter: &Reporter) -> Option<String> {
    let report = &reporter.report;
    let conditions = [("RolledBack", true), ("Ready", false), ("ListenOnly", true), ("Incomplete", true)];
    if let Some(trouble) = conditions.into_iter().find_map(|(kind, status)| condition(&report.conditions, kind, status))
    {
        return Some(format!("{} ({})", trouble.message, trouble.reason));
    }
    let own_macs: Vec<_> = reporter.observer.macs().collect();
    if reporter.observer.bindings().any(|(_, mac)| !own_macs.contains(&mac)) {
        return None;
    }
    let active: Vec<_> = report.interfaces.iter().filter(|(_, it)| it.coverage.mode == Mode::Active).collect();
    Some(match active.iter().find(|(_, it)| it.coverage.first_sweep_done) {
        Some((name, _)) => {
            format!("nothing answered on {name}: check that it is the LAN's interface, its VLAN, and client isolation")
        }
        None if active.is_empty() => {
            "it only listens and has heard nothing yet: set mode to Active, or exclude less".to_owned()
        }
        None => "its first sweep has found nothing so far: wait for it, or narrow its targets".to_owned(),
    })
}
