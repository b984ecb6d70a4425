//! `doctor`: why a node or a Site sees nothing, with the remedy.

use std::{collections::BTreeSet, time::Duration};

use anyhow::Context;
use arpscope_api::{SITE_LABEL, condition, explain, outdated_crds, within_deadline};
use arpscope_fleet::{Diagnosis, Fleet, LanId, Naming, Observer};
use arpscope_model::SwitchState;
use arpscope_notation::text::{printable, quoted};
use k8s_openapi::api::core::v1::{Node, Pod};
use kube::{Api, ResourceExt, api::ListParams};

use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    output::{say, tell},
};

/// How long an agent gets to acknowledge settings that have just changed.
const PATIENCE: Duration = Duration::from_secs(3);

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

/// A line for each Site that is not observed, has required Devices of which nothing is known, or is gone.
fn site_faults(fleet: &Fleet) -> Vec<String> {
    let faults = fleet.sites().filter_map(|(name, site)| {
        if let Some(blindness) = fleet.blindness(&LanId::Site(name.to_owned())) {
            return Some(format!("Site {name}: it is not observed, since {}", blindness.advice()));
        }
        let unobserved = site.status.as_ref()?.summary?.unobserved;
        let look = format!("kubectl get devices.edge.arpscope.dev -A -o wide -l {SITE_LABEL}={name}");
        (unobserved > 0)
            .then(|| format!("Site {name}: {unobserved} of its required Devices can't be observed: see `{look}`"))
    });
    let sites_of_devices: BTreeSet<&String> = fleet.devices().groups().collect();
    let gone = sites_of_devices.into_iter().filter(|name| fleet.site(name).is_none()).filter_map(|name| {
        let count = fleet.devices().group(name).count();
        let remedy = "create the Site, or delete them";
        (count > 0).then(|| format!("Site {name}: it doesn't exist, so its {count} Devices are not watched: {remedy}"))
    });
    faults.chain(gone).collect()
}

/// A line for each fault of a Site's LAN itself. A node that is in no Site speaks for itself.
fn lan_faults(fleet: &Fleet, only: Option<&String>) -> Vec<String> {
    let observers = fleet.observers().filter(|(key, _)| only.is_none_or(|only| key.name == *only));
    let lan_ids: BTreeSet<&LanId> = observers.map(|(_, observer)| observer.lan_id()).collect();
    let mut lines = Vec::new();
    for lan_id in lan_ids {
        let view = fleet.snapshot(lan_id).merge(arpscope_api::now());
        let subject = match lan_id {
            LanId::Site(site) => format!("Site {site}"),
            LanId::NoSite(node) => node.clone(),
        };
        for evidence in view.evidence() {
            let fault = view.fault(&evidence, Naming::Any);
            lines.push(format!("{subject}: {}: {}", fault.kind, fault.message));
        }
    }
    lines
}

/// A line for each Switch that is not read in full.
fn switch_faults(fleet: &Fleet) -> Vec<String> {
    let mut faults = Vec::new();
    for (key, switch) in fleet.switches().iter() {
        match &switch.status {
            _ if !switch.labels().contains_key(SITE_LABEL) => {
                faults.push(format!("Switch {key} is not polled: name its Site with the label {SITE_LABEL}"));
            }
            Some(status) if matches!(status.state, SwitchState::Ready | SwitchState::Pending) => {}
            Some(status) => faults.push(format!("Switch {key} is {}: {}", status.state, status.message)),
            None => {
                faults.push(format!("Switch {key} has no status: it must be in the namespace of arpscope's release"))
            }
        }
    }
    faults.sort_unstable();
    faults
}

/// Names the switches that LLDP has shown. Anyone can claim to be a switch, so none is ever added by itself.
fn suggest_switches(fleet: &Fleet) {
    const MOST: usize = 20;
    let of_site = |(site, _)| {
        let heard = fleet.wiring(site).undeclared(&fleet.lan(&LanId::Site(site.to_owned()), arpscope_api::now()));
        heard.into_iter().map(move |(name, by)| {
            format!("Site {site}: {by} hears the switch {}, which is not declared", quoted(&name))
        })
    };
    let suggestions: Vec<String> = fleet.sites().flat_map(of_site).collect();
    for suggestion in suggestions.iter().take(MOST) {
        tell("note", suggestion);
    }
    if !suggestions.is_empty() {
        let more = if suggestions.len() > MOST {
            format!("there are {} more. ", suggestions.len() - MOST)
        } else {
            String::new()
        };
        tell(
            "note",
            &format!("{more}If a switch is yours, declare it as a Switch, and arpscope finds each machine's port"),
        );
    }
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let mut fleet_watch = FleetWatch::load(cluster, None).await?;
    let acknowledged = async {
        while fleet_watch.fleet.observers().any(|(_, observer)| observer.unacknowledged().is_some()) {
            fleet_watch.next().await;
        }
    };
    drop(tokio::time::timeout(PATIENCE, acknowledged).await);
    let FleetWatch { fleet, freshness, .. } = fleet_watch;
    if let Some(warning) = freshness.warning() {
        tell("warning", &warning);
    }
    let only = args.name.as_ref().or(args.node.as_ref());
    let nodes = within_deadline(Api::<Node>::all(cluster.kube.clone()).list_metadata(&ListParams::default())).await;
    // The user's role may not allow listing Nodes. Fall back on the nodes that have a CustomNodeConfig.
    let mut names: Vec<String> = match nodes {
        Ok(nodes) => nodes.iter().map(ResourceExt::name_any).collect(),
        Err(_) => fleet.observers().filter_map(|(_, observer)| Some(observer.config()?.name_any())).collect(),
    };
    names.sort_unstable();
    names.retain(|name| only.is_none_or(|only| name == only));
    names.first().with_context(|| {
        format!("there is no node{}", only.map(|name| format!(" named {}", quoted(name))).unwrap_or_default())
    })?;
    let is_skipped = |name: &mut String| only.is_none() && fleet.node(name).is_some_and(Observer::is_left_out);
    let left_out = names.extract_if(.., is_skipped).count();
    let mut ailing = 0;
    if left_out > 0 {
        say(format_args!("The chart's agent.nodeSelector leaves out {left_out} of the nodes."))?;
    }
    for name in &names {
        if let Some(diagnosis) = Diagnosis::of(&fleet, name) {
            let diagnosis = diagnosis.advice(&Api::<Pod>::all(cluster.kube.clone())).await;
            say(printable(&format!("{name}: {diagnosis}")))?;
            ailing += 1;
        }
        let settings_warnings =
            fleet.node(name).and_then(Observer::reported).map_or(&[][..], |reported| &reported.settings_warnings);
        if let Some(stopped) = condition(settings_warnings, "StoppedWatching", true) {
            tell("warning", &format!("{name}: {}", stopped.message));
        }
    }
    let mut faults = lan_faults(&fleet, only);
    if only.is_none() {
        faults.extend([site_faults(&fleet), switch_faults(&fleet)].concat());
        suggest_switches(&fleet);
    }
    match outdated_crds(&cluster.kube).await {
        Ok(complaint) => faults.extend(complaint),
        Err(error) => tell("warning", &format!("cannot check that the CRDs are up to date: {}", explain(&error))),
    }
    for fault in &faults {
        say(printable(fault))?;
    }
    anyhow::ensure!(ailing == 0, "{ailing} of {} nodes need attention", names.len());
    anyhow::ensure!(faults.is_empty(), "every node is reporting, but not all is well");
    anyhow::ensure!(
        !freshness.is_controller_down(),
        "without the controller, nothing shows that the agents are running"
    );
    Ok(say(only
        .map_or_else(|| format!("All {} nodes are reporting.", names.len()), |name| format!("{name} is reporting.")))?)
}
