//! What the index holds under its lock: the fleet, how current that is, and what has changed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::{Duration, Instant},
};

use arpscope_api::{ClusterName, GROUP_LABEL};
use arpscope_fleet::{Fleet, Freshness, LanId, Staleness, Update};
use arpscope_model::timestamp;
use kube::ResourceExt;

use super::clusters::{Clusters, Roll};
use crate::scope::Scope;

pub(super) const EDGE_CLUSTERS: &str = "EdgeClusters";
pub(super) const NODES: &str = "CustomNodeConfigs";
/// The nodes' reports are most of a fleet. If they take longer than this to read, the console serves without them.
const WAIT_FOR_NODES: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct State {
    /// The objects of this cluster, and of those that report to it.
    pub(crate) fleet: Fleet,
    pub(crate) clusters: Clusters,
    /// Whether this replica is the one that records.
    pub(crate) is_recorder: bool,
    /// Whether every watch has caught up at least once.
    pub(crate) has_loaded: bool,
    /// When the watches began.
    pub(super) began: Option<Instant>,
    /// The Sites whose nodes were read while the rest were loading.
    pub(super) loaded_ahead: BTreeSet<String>,
    /// The kinds whose watches have not caught up, each with the cause if it has failed.
    pub(super) behind: BTreeMap<&'static str, Option<String>>,
    pub(crate) freshness: Option<Freshness>,
    /// Why history can't be recorded.
    pub(crate) database_trouble: Option<String>,
    /// The Sites that have changed since the recorder last took them.
    unrecorded: BTreeSet<String>,
    /// Counts the changes to anything that a page shows.
    revision: u64,
    /// The revision of the last change that affected every page.
    revision_of_all: u64,
    revision_of_site: HashMap<String, u64>,
}

impl State {
    /// Whether every watch is in sync with the API server.
    pub(crate) fn is_in_step(&self) -> bool {
        self.has_loaded && self.behind.is_empty()
    }

    /// Whether enough has been read to serve pages.
    pub(crate) fn can_serve(&self) -> bool {
        let lacks_only_nodes = self.behind.iter().eq([(&NODES, &None)]);
        self.has_loaded || (lacks_only_nodes && self.began.is_some_and(|began| began.elapsed() > WAIT_FOR_NODES))
    }

    /// Whether the index has every Site, of this cluster and of the others.
    pub(crate) fn knows_every_site(&self) -> bool {
        self.can_serve() && self.clusters.are_loaded()
    }

    /// Whether a Site's nodes have been read.
    pub(crate) fn has_nodes_of(&self, site: &str) -> bool {
        self.has_loaded || self.loaded_ahead.contains(site) || ClusterName::of(site).is_some()
    }

    pub(crate) fn is_controller_down(&self) -> bool {
        self.freshness.as_ref().is_some_and(Freshness::is_controller_down)
    }

    /// Whether a Site's reports reach this console now. Those of its own cluster always do.
    pub(crate) fn is_heard(&self, site: &str) -> bool {
        self.clusters.of(site).is_none_or(|(_, cluster)| cluster.contact.is_connected())
    }

    /// Whether the console has a Site's latest reports, and a controller vouches for them.
    pub(crate) fn is_followed(&self, site: &str) -> bool {
        match self.clusters.of(site) {
            Some((_, cluster)) => cluster.is_followed(),
            None => self.is_in_step() && !self.is_controller_down(),
        }
    }

    /// Whether a cluster is known to have no EdgeCluster.
    pub(crate) fn is_unenrolled(&self, cluster: &str) -> bool {
        self.clusters.roll == Roll::Read
            && !self.behind.contains_key(EDGE_CLUSTERS)
            && self.clusters.get(cluster).is_none()
    }

    /// The group that a Site is in.
    pub(crate) fn group_of(&self, site: &str) -> Option<&str> {
        match ClusterName::of(site) {
            Some(cluster) => self.clusters.get(cluster)?.group(),
            None => {
                self.fleet.site(site)?.labels().get(GROUP_LABEL).map(String::as_str).filter(|group| !group.is_empty())
            }
        }
    }

    /// Every group that has a Site or a cluster.
    pub(crate) fn groups(&self) -> BTreeSet<String> {
        let of_sites = self.fleet.sites().filter_map(|(site, _)| self.group_of(site));
        let groups: BTreeSet<&str> =
            of_sites.chain(self.clusters.iter().filter_map(|(_, cluster)| cluster.group())).collect();
        groups.into_iter().map(String::from).collect()
    }

    /// A name for a Site, for people to read: its own, or else its cluster's, or both.
    pub(crate) fn display_name(&self, site: &str) -> Option<String> {
        let of_cluster = self.clusters.of(site).map(|(_, cluster)| cluster.enrolment.spec.display_name.as_str());
        let own = self.fleet.site(site).map(|site| site.spec.display_name.as_str());
        // The cluster's name alone would not tell its Sites apart.
        let has_siblings = self.clusters.of(site).is_some_and(|(_, cluster)| cluster.sites.len() > 1);
        let needs_a_name = own == Some("") && has_siblings && of_cluster != Some("");
        let own = if needs_a_name { Some(ClusterName::strip(site)) } else { own };
        let mut names: Vec<&str> = of_cluster.into_iter().chain(own).filter(|name| !name.is_empty()).collect();
        names.dedup();
        (!names.is_empty()).then(|| names.join(", "))
    }

    /// Why what is known of a Site may be incomplete or out of date.
    pub(crate) fn warnings(&self, site: &str) -> Vec<String> {
        let mut warnings = match self.clusters.of(site) {
            Some((name, cluster)) => cluster.warnings(name),
            None => Vec::new(),
        };
        if self.has_nodes_of(site) {
            warnings.extend(self.fleet.warnings(&LanId::Site(site.to_owned())));
        }
        warnings
    }

    /// Why a watch has lost contact.
    pub(crate) fn watch_trouble(&self) -> Option<&str> {
        self.behind.values().find_map(Option::as_deref)
    }

    /// A number that grows whenever a page about these Sites may have changed.
    pub(crate) fn revision(&self, scope: &Scope) -> u64 {
        let Scope::Sites(sites) = scope else { return self.revision };
        sites.iter().filter_map(|site| self.revision_of_site.get(site)).copied().fold(self.revision_of_all, u64::max)
    }

    /// Makes the open pages about this Site reload. With None, every page reloads.
    pub(crate) fn refresh_pages(&mut self, site: Option<&str>) {
        self.revision += 1;
        match site.filter(|site| self.fleet.site(site).is_some()) {
            Some(site) => _ = self.revision_of_site.insert(site.to_owned(), self.revision),
            None => self.revision_of_all = self.revision,
        }
    }

    /// Makes the open pages that are about no one Site reload.
    pub(super) fn refresh_fleet_pages(&mut self) {
        self.revision += 1;
    }

    pub(crate) fn set_database_trouble(&mut self, trouble: Option<String>) {
        if self.database_trouble != trouble {
            self.database_trouble = trouble;
            self.refresh_pages(None);
        }
    }

    /// Whether every observer of a cluster runs with `identify: Off`. None stands for the console's own.
    pub(crate) fn keeps_no_names(&self, cluster: Option<&str>) -> bool {
        let observers = self.fleet.observers().filter(|(key, _)| ClusterName::of(&key.name) == cluster);
        let mut reports = observers.filter_map(|(_, observer)| observer.reported()).peekable();
        reports.peek().is_some() && reports.all(|reported| reported.inventory.keeps_no_names)
    }

    pub(super) fn has_unrecorded(&self) -> bool {
        !self.unrecorded.is_empty()
    }

    pub(crate) fn take_unrecorded(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.unrecorded)
    }

    /// Marks the reports that are stale though no controller has said so.
    fn mark_stale_reports(&mut self, lan_id: &LanId) {
        let cluster = lan_id.site().and_then(|site| self.clusters.of(site)).map(|(_, cluster)| cluster);
        if let Some(since) = cluster.and_then(super::Cluster::stale_since) {
            self.fleet.overrule_at(lan_id, |_, _| Some((Staleness::NotRelayed, Some(timestamp(since)))));
        } else if let Some(freshness) = cluster.map(|cluster| &cluster.relay.freshness).or(self.freshness.as_ref()) {
            freshness.mark_stale_reports(&mut self.fleet, lan_id);
        }
    }

    pub(super) fn on_change(&mut self, lan_id: &LanId) {
        self.mark_stale_reports(lan_id);
        let Some(site) = lan_id.site() else { return self.refresh_fleet_pages() };
        self.revision_of_site.remove(site);
        self.refresh_pages(Some(site));
        self.unrecorded.insert(site.to_owned());
    }

    pub(super) fn on_update(&mut self, kind: &'static str, update: Update) {
        match update {
            Update::Edit(edit) => {
                for lan_id in edit(&mut self.fleet) {
                    self.on_change(&lan_id);
                }
            }
            Update::Unreadable(what) => tracing::warn!("{what}, so try a newer console"),
            Update::Synced if self.behind.contains_key(kind) => {
                self.behind.remove(kind);
                self.has_loaded |= self.behind.is_empty();
                self.refresh_pages(None);
            }
            Update::Failed(cause) => {
                tracing::warn!("cannot watch {kind}, and will try again: {cause}");
                self.behind.insert(kind, Some(format!("cannot watch {kind}: {cause}")));
                self.refresh_pages(None);
            }
            Update::Checked(freshness) if self.freshness.as_ref() != Some(&freshness) => {
                let concerns_all = freshness.is_controller_down() != self.is_controller_down();
                let is_own = |lan_id: &&LanId| lan_id.site().and_then(ClusterName::of).is_none();
                for lan_id in self.fleet.lan_ids().filter(is_own).cloned().collect::<Vec<_>>() {
                    if (freshness.mark_stale_reports(&mut self.fleet, &lan_id) || concerns_all)
                        && let LanId::Site(site) = lan_id
                    {
                        self.unrecorded.insert(site);
                    }
                }
                self.freshness = Some(freshness);
                self.refresh_pages(None);
            }
            _ => {}
        }
    }
}
