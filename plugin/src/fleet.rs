//! Filling the fleet index from the cluster, page by page, and keeping it up to date.

use std::collections::BTreeSet;

use anyhow::{Context, bail};
use arpscope_api::{SITE_LABEL, watch, watch_if_served};
use arpscope_fleet::{Answered, Filter, Fleet, Freshness, LanId, LanView, Question, Update, updates};
use arpscope_notation::text::quoted;
use futures::{
    StreamExt,
    stream::{BoxStream, SelectAll, select_all},
};
use kube::{Api, ResourceExt, runtime::watcher};

use crate::{cluster::Cluster, output::tell};

fn warn_unreadable(what: &str) {
    tell("warning", &format!("{what}, so try a newer plugin"));
}

/// The index, and the watches that can keep it up to date.
pub(crate) struct FleetWatch {
    pub(crate) fleet: Fleet,
    pub(crate) freshness: Freshness,
    /// The Site that the user asked about. None means the whole fleet.
    only: Option<String>,
    changes: SelectAll<BoxStream<'static, Update>>,
}

impl FleetWatch {
    /// Reads the whole fleet, or only what concerns one Site.
    pub(crate) async fn load(cluster: &Cluster, site: Option<&str>) -> anyhow::Result<Self> {
        let kube = &cluster.kube;
        let all = watcher::Config::default().page_size(100);
        let mut nodes = all.clone();
        let mut sites = all.clone();
        let mut labelled = all;
        if let Some(name) = site {
            nodes.label_selector = node_selector(cluster, name).await?;
            sites = sites.fields(&format!("metadata.name={name}"));
            labelled = labelled.labels(&format!("{SITE_LABEL}={name}"));
        }
        let mut feeds = [
            (
                "CustomNodeConfigs",
                updates(watch(Api::all(kube.clone()), nodes), |fleet, key, config| fleet.set_node(&key.name, config)),
            ),
            (
                "Sites",
                updates(watch(Api::all(kube.clone()), sites), |fleet, key, site| fleet.set_site(&key.name, site)),
            ),
            ("Devices", updates(watch(Api::all(kube.clone()), labelled.clone()), Fleet::set_device)),
            ("Switches", updates(watch_if_served(Api::all(kube.clone()), labelled.clone()), Fleet::set_switch)),
            ("Arpscans", updates(watch(Api::all(kube.clone()), labelled), Fleet::set_arpscan)),
        ];

        let mut fleet = Fleet::default();
        for (kind, changes) in &mut feeds {
            loop {
                match changes.next().await {
                    Some(Update::Edit(apply)) => drop(apply(&mut fleet)),
                    Some(Update::Failed(cause)) => {
                        bail!("cannot list {kind}: {cause}; is arpscope installed, and do you have its viewer role?")
                    }
                    Some(Update::Unreadable(what)) => warn_unreadable(&what),
                    Some(_) | None => break,
                }
            }
        }
        let freshness = Freshness::check(kube).await;
        let mut changes = select_all(feeds.map(|(_, changes)| changes));
        changes.push(freshness.clone().follow(kube.clone()).map(Update::Checked).boxed());
        let mut fleet_watch = Self { fleet, freshness, only: site.map(String::from), changes };
        fleet_watch.mark_stale_reports(&fleet_watch.lan_ids());
        Ok(fleet_watch)
    }

    fn mark_stale_reports(&mut self, lan_ids: &BTreeSet<LanId>) {
        for lan_id in lan_ids {
            self.freshness.mark_stale_reports(&mut self.fleet, lan_id);
        }
    }

    /// The current view of a LAN.
    pub(crate) fn view(&self, lan_id: &LanId) -> LanView {
        self.fleet.snapshot(lan_id).merge(arpscope_api::now())
    }

    /// Warnings that a LAN's inventory may be incomplete or out of date.
    pub(crate) fn warnings(&self, lan_id: &LanId) -> Vec<String> {
        self.freshness.warning().into_iter().chain(self.fleet.warnings(lan_id)).collect()
    }

    /// A LAN's answer to a question. None if the question is not about that LAN.
    pub(crate) fn answer<Q: Question>(&self, question: &Q, lan_id: &LanId) -> Option<Answered<Q::Answer>> {
        question.concerns(&self.fleet, lan_id).then(|| Answered {
            site: lan_id.site().map(String::from),
            warnings: self.warnings(lan_id),
            answer: question.answer(&self.fleet, &self.view(lan_id)),
        })
    }

    /// Fails if the filter's `--node` names no node.
    pub(crate) fn check(&self, filter: &Filter) -> anyhow::Result<()> {
        match filter.node.as_ref().filter(|&node| self.fleet.observer_named(node).is_none()) {
            Some(node) => bail!("there is no report from a node named {}: see `kubectl get cnc`", quoted(node)),
            None => Ok(()),
        }
    }

    /// The Devices that name no Site.
    pub(crate) fn siteless(&self) -> BTreeSet<String> {
        let siteless = self.fleet.devices().iter().filter(|(_, device)| !device.labels().contains_key(SITE_LABEL));
        siteless.map(|(key, _)| key.to_string()).collect()
    }

    /// The LANs that were asked about, and have an agent, a scanner or a Device.
    pub(crate) fn lan_ids(&self) -> BTreeSet<LanId> {
        let with_devices = self.fleet.devices().groups().cloned().map(LanId::Site);
        self.fleet.lan_ids().cloned().chain(with_devices).filter(|lan_id| self.includes(lan_id)).collect()
    }

    fn includes(&self, lan_id: &LanId) -> bool {
        self.only.as_deref().is_none_or(|only| lan_id.site() == Some(only))
    }

    /// Waits for a change, and gives the LANs that it concerns.
    pub(crate) async fn next(&mut self) -> BTreeSet<LanId> {
        let lan_ids = match self.changes.next().await {
            Some(Update::Edit(apply)) => {
                apply(&mut self.fleet).into_iter().filter(|lan_id| self.includes(lan_id)).collect()
            }
            Some(Update::Checked(freshness)) if freshness != self.freshness => {
                self.freshness = freshness;
                self.lan_ids()
            }
            Some(Update::Failed(cause)) => {
                tell("warning", &format!("lost contact with the cluster, and will try again: {cause}"));
                BTreeSet::new()
            }
            Some(Update::Unreadable(what)) => {
                warn_unreadable(&what);
                BTreeSet::new()
            }
            Some(_) | None => BTreeSet::new(),
        };
        self.mark_stale_reports(&lan_ids);
        lan_ids
    }
}

/// A Site's node selector. A CustomNodeConfig has its Node's labels, so with this selector the API server leaves out
/// other Sites' reports.
async fn node_selector(cluster: &Cluster, site: &str) -> anyhow::Result<Option<String>> {
    let selector = cluster
        .site(site)
        .await?
        .with_context(|| format!("there is no Site named {}: see `kubectl get sites.edge.arpscope.dev`", quoted(site)))?
        .spec
        .node_selector;
    Ok(selector.and_then(|selector| kube::core::Selector::try_from(selector).ok()).map(|selector| selector.to_string()))
}
