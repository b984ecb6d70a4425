//! What the index holds under its lock: the fleet, how current that is, and what has changed.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    time::{Duration, Instant},
};

use arpscope_fleet::{Fleet, Freshness, LanId, Update};

use crate::scope::Scope;

pub(super) const NODES: &str = "CustomNodeConfigs";
/// The nodes' reports are most of a fleet. If they take longer than this to read, the console serves without them.
const WAIT_FOR_NODES: Duration = Duration::from_secs(3);

#[derive(Default)]
pub(crate) struct State {
    pub(crate) fleet: Fleet,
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

    /// Whether a Site's nodes have been read.
    pub(crate) fn has_nodes_of(&self, site: &str) -> bool {
        self.has_loaded || self.loaded_ahead.contains(site)
    }

    pub(crate) fn is_controller_down(&self) -> bool {
        self.freshness.as_ref().is_some_and(Freshness::is_controller_down)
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

    pub(crate) fn set_database_trouble(&mut self, trouble: Option<String>) {
        if self.database_trouble != trouble {
            self.database_trouble = trouble;
            self.refresh_pages(None);
        }
    }

    /// Whether every observer in the fleet runs with `identify: Off`.
    pub(crate) fn keeps_no_names(&self) -> bool {
        let mut reports = self.fleet.observers().filter_map(|(_, observer)| observer.reported()).peekable();
        reports.peek().is_some() && reports.all(|reported| reported.inventory.keeps_no_names)
    }

    pub(crate) fn take_unrecorded(&mut self) -> BTreeSet<String> {
        std::mem::take(&mut self.unrecorded)
    }

    pub(super) fn on_change(&mut self, lan_id: &LanId) {
        if let Some(freshness) = &self.freshness {
            freshness.mark_stale_reports(&mut self.fleet, lan_id);
        }
        let Some(site) = lan_id.site() else {
            self.revision += 1;
            return;
        };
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
                for lan_id in self.fleet.lan_ids().cloned().collect::<Vec<_>>() {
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
