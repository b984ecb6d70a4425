//! What the hub knows of one other cluster, apart from the objects that are in the fleet.

use std::{collections::BTreeSet, sync::Arc};

use arpscope_api::{ClusterName, ClusterState, EdgeCluster, EdgeClusterStatus, GROUP_LABEL};
use arpscope_model::timestamp;
use arpscope_notation::text::{printable, shortened};
use kube::ResourceExt;
use tokio::sync::watch;

use crate::{
    intake::{Contact, Gate, Heard, Limits},
    store::ClusterRows,
    wire::{Digest, Orders, RelayReport},
};

pub(crate) struct Cluster {
    pub(crate) enrolment: EdgeCluster,
    pub(crate) contact: Contact,
    /// Whether another EdgeCluster lists one of this one's tokens, which then speaks for neither.
    pub(super) shares_a_token: bool,
    /// The hash of the token that the relay last used. Empty until it is heard.
    token_in_use: String,
    pub(crate) relay: RelayReport,
    /// Whether the cluster's rows have been read from the store at least once.
    pub(crate) is_loaded: bool,
    /// The rows as they were last read. The digests are those of the objects in the index.
    pub(crate) rows: ClusterRows,
    /// The digest of those digests.
    pub(crate) holds: Digest,
    /// The cluster's Sites, as the hub calls them.
    pub(crate) sites: BTreeSet<String>,
    pub(crate) gate: Arc<Gate>,
    /// Wakes whoever waits for something about this cluster.
    pub(super) changes: watch::Sender<()>,
}

/// All of a cluster that decides how its Sites are shown and recorded.
#[derive(PartialEq)]
pub(super) struct Standing {
    is_connected: bool,
    stale_since: Option<i64>,
    relay: RelayReport,
    problem: Option<String>,
    group: Option<String>,
    display_name: String,
}

/// A text that the cluster wrote, fit for a status and a log.
fn tamed(text: &str, bytes: usize) -> String {
    shortened(&printable(text), bytes).into_owned()
}

impl Cluster {
    pub(super) fn new(enrolment: EdgeCluster, limits: Limits) -> Self {
        Self {
            enrolment,
            contact: Contact::Never,
            shares_a_token: false,
            token_in_use: String::new(),
            relay: RelayReport::default(),
            is_loaded: false,
            rows: ClusterRows::default(),
            holds: Digest::default(),
            sites: BTreeSet::new(),
            gate: Arc::new(Gate::new(limits)),
            changes: watch::Sender::new(()),
        }
    }

    /// The group comes from the hub's own object, never from a label that the cluster sent.
    pub(crate) fn group(&self) -> Option<&str> {
        self.enrolment.labels().get(GROUP_LABEL).map(String::as_str).filter(|group| !group.is_empty())
    }

    pub(crate) fn has_token(&self, hash: &str) -> bool {
        self.enrolment.spec.token_sha256.iter().any(|own| own.eq_ignore_ascii_case(hash))
    }

    /// Whether a cluster with another UID is reporting under this name. Once that one is silent, a rebuilt cluster may
    /// take its place.
    pub(crate) fn is_spoken_for(&self, uid: &[u8]) -> bool {
        let is_reporting = matches!(self.contact, Contact::Connected { .. } | Contact::Awaited { .. });
        is_reporting && !self.relay.cluster_uid.is_empty() && self.relay.cluster_uid.as_bytes() != uid
    }

    pub(crate) fn orders(&self) -> Orders {
        let pending = self.rows.edits.iter().filter(|edit| edit.refusal.is_none());
        Orders {
            backlogs: self.rows.requests.clone(),
            edits: pending.map(|edit| edit.order.clone()).collect(),
            erased: self.rows.erased.clone(),
        }
    }

    /// Takes up from the status, before anything is read of the cluster's objects.
    pub(crate) fn resume(&mut self, has_reported: bool, alive_at: Option<i64>, now: i64) {
        self.contact = Contact::resume(self.enrolment.status.as_ref(), has_reported, alive_at, now);
    }

    /// Takes in the cluster's rows, once the index has their objects.
    pub(crate) fn on_loaded(&mut self, rows: ClusterRows) {
        self.rows = ClusterRows { digests: std::mem::take(&mut self.rows.digests), ..rows };
        self.holds = Digest::of_all(&self.rows.digests);
        self.is_loaded = true;
        self.void_former_edits();
    }

    /// An edit is for the cluster that was enrolled when it was made. A later one of that name may be another shop.
    pub(super) fn void_former_edits(&mut self) {
        for edit in self.rows.edits.iter_mut().filter(|edit| edit.enrolment != self.enrolment.metadata.uid) {
            edit.refusal.get_or_insert_with(|| "The cluster was enrolled anew, so the edit was not sent.".to_owned());
        }
    }

    pub(crate) fn on_heard(&mut self, heard: Heard) {
        if self.last_heard().is_none_or(|last| last.at <= heard.at) {
            self.token_in_use = heard.token;
        }
        self.contact = self.contact.heard(heard.at);
    }

    /// None unless the cluster is connected.
    pub(crate) fn last_heard(&self) -> Option<Heard> {
        let Contact::Connected { heard_at, .. } = self.contact else { return None };
        Some(Heard { at: heard_at, token: self.token_in_use.clone() })
    }

    /// When the cluster was last heard, if it is silent.
    pub(crate) fn silent_since(&self) -> Option<i64> {
        if let Contact::Silent { since } = self.contact { Some(since) } else { None }
    }

    /// Since when the cluster's reports are known to be out of date.
    pub(crate) fn stale_since(&self) -> Option<i64> {
        let troubles = self.rows.refusal.iter().chain(&self.relay.trouble).map(|trouble| trouble.since.as_second());
        let unheard = match self.contact {
            Contact::Silent { since } => Some(since),
            // The cluster's first report is still coming.
            Contact::Never => Some(0),
            Contact::Awaited { .. } | Contact::Connected { .. } => None,
        };
        troubles.chain(unheard).min()
    }

    /// Whether the hub has the cluster's latest reports, and a controller there vouches for them.
    pub(crate) fn is_followed(&self) -> bool {
        self.contact.is_connected() && self.stale_since().is_none() && !self.relay.freshness.is_controller_down()
    }

    pub(crate) fn version(&self) -> String {
        tamed(&self.relay.version, 40)
    }

    /// What is wrong with the cluster's reports, besides silence.
    pub(crate) fn problem(&self) -> Option<String> {
        let minutes = self.relay.clock_error_minutes;
        Some(if self.shares_a_token {
            "its token is refused, because another EdgeCluster lists the same hash: give each its own".to_owned()
        } else if let Some(refusal) = &self.rows.refusal {
            format!("its reports are refused, because {}", refusal.cause)
        } else if let Some(trouble) = &self.relay.trouble {
            format!("its relay has lost contact with its API server ({})", tamed(&trouble.cause, 300))
        } else if self.relay.freshness.is_controller_down() {
            "its controller is not running, so counts and Devices may be out of date".to_owned()
        } else if minutes != 0 {
            let way = if minutes > 0 { "ahead of" } else { "behind" };
            format!("its clock is {} min {way} the hub's, so its times are wrong by as much", minutes.unsigned_abs())
        } else {
            return None;
        })
    }

    /// Warnings for whoever looks at one of the cluster's Sites.
    pub(crate) fn warnings(&self, name: &ClusterName) -> Vec<String> {
        let contact = match self.contact {
            Contact::Silent { since } => Some(format!(
                "the cluster {name} has been silent since {}, so this is what it last said: check its uplink and power",
                timestamp(since)
            )),
            Contact::Never => Some(format!("the first report of the cluster {name} is not complete")),
            Contact::Awaited { .. } => Some(format!(
                "the cluster {name} has yet to be heard since the console's own break, so this may be old"
            )),
            Contact::Connected { .. } => None,
        };
        contact.into_iter().chain(self.problem().map(|problem| format!("at the cluster {name}, {problem}"))).collect()
    }

    /// The status as it should be. While the cluster is awaited, its state stays as it was.
    pub(crate) fn status(&self) -> EdgeClusterStatus {
        let stored = self.enrolment.status.clone().unwrap_or_default();
        let (state, since) = match self.contact {
            _ if !self.is_loaded => return stored,
            Contact::Awaited { .. } => (stored.state, stored.since),
            Contact::Never => (ClusterState::NeverConnected, None),
            Contact::Connected { since, .. } => (ClusterState::Connected, Some(timestamp(since))),
            Contact::Silent { since } => (ClusterState::Silent, Some(timestamp(since))),
        };
        let or_stored = |own: String, stored: String| if own.is_empty() { stored } else { own };
        EdgeClusterStatus {
            state,
            since: if state == stored.state { stored.since.or(since) } else { since },
            version: or_stored(self.version(), stored.version),
            token_in_use: or_stored(self.token_in_use.clone(), stored.token_in_use),
            message: self.problem().unwrap_or_default(),
        }
    }

    pub(super) fn standing(&self) -> Standing {
        Standing {
            is_connected: self.contact.is_connected(),
            stale_since: self.stale_since(),
            relay: self.relay.clone(),
            problem: self.problem(),
            group: self.group().map(String::from),
            display_name: self.enrolment.spec.display_name.clone(),
        }
    }
}
