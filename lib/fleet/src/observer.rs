//! The parts of a node's CustomNodeConfig or an Arpscan that the index keeps.

use std::{fmt, sync::Arc};

use arpscope_api::{
    Arpscan, CustomNodeConfig, Liveness, LivenessState, ObjectKey, Phase, Report, Rescan, SITE_LABEL, Summary,
    condition,
};
use jiff::Timestamp;
use k8s_openapi::{api::core::v1::Node, apimachinery::pkg::apis::meta::v1::Condition};
use kube::ResourceExt;

use crate::{Currency, Inventory};

/// The conditions that mean trouble, each with the status in which it does, worst first.
const TROUBLES: [(&str, bool); 8] = [
    ("RolledBack", true),
    ("Ready", false),
    ("ListenOnly", true),
    ("Incomplete", true),
    ("RateTooLow", true),
    ("SettingsSuspect", true),
    ("Behind", true),
    ("ClockWrong", true),
];
/// The conditions that say that the settings may be a mistake.
const CAUTIONS: [&str; 2] = ["StoppedWatching", "SettingsSuspect"];

/// Stands for a time that is later than anything in a report.
const JUST_NOW: Timestamp = Timestamp::MAX;

/// Since when Kubernetes has not heard from a Node's kubelet, if it has lost it.
pub fn unreachable_since(node: &Node) -> Option<Timestamp> {
    let mut conditions = node.status.as_ref()?.conditions.iter().flatten();
    let ready = conditions.find(|condition| condition.type_ == "Ready" && condition.status == "Unknown")?;
    Some(ready.last_transition_time.as_ref().map(|time| time.0).unwrap_or_default())
}

/// Names a LAN.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum LanId {
    /// The LAN of this Site.
    Site(String),
    /// The LAN of this node or scanner, which has no Site.
    NoSite(String),
}

impl LanId {
    pub(crate) fn of(site: Option<&str>, observer: &str) -> Self {
        site.map_or_else(|| Self::NoSite(observer.to_owned()), |site| Self::Site(site.to_owned()))
    }

    /// The name of the LAN's Site.
    pub fn site(&self) -> Option<&str> {
        if let Self::Site(name) = self { Some(name) } else { None }
    }
}

/// Why a report says what was there, and not what is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Staleness {
    /// The controller has yet to judge the node.
    Unjudged,
    /// The node is in this state.
    Node(LivenessState),
    /// The Arpscan is in this phase.
    Arpscan(Phase),
    /// There is no controller, and so most likely no agent's pod.
    NoController,
    /// The report is another cluster's, whose relay is not keeping it up to date.
    NotRelayed,
}

impl Staleness {
    pub(crate) fn of_node(liveness: Option<LivenessState>) -> Option<Self> {
        match liveness {
            Some(LivenessState::Reporting) => None,
            Some(state) => Some(Self::Node(state)),
            None => Some(Self::Unjudged),
        }
    }
}

impl fmt::Display for Staleness {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Unjudged => out.write_str("not yet seen by the controller"),
            Self::NoController => out.write_str("no controller"),
            Self::NotRelayed => out.write_str("its cluster is not heard"),
            Self::Node(state) => write!(out, "{state:?}"),
            Self::Arpscan(phase) => write!(out, "{phase:?}"),
        }
    }
}

/// A report, in a small fraction of the memory.
#[derive(Debug)]
pub struct Reported {
    /// The segments, bindings and machines.
    pub inventory: Arc<Inventory>,
    /// The report's own counts.
    pub summary: Summary,
    /// The worst of the report's conditions, if any means trouble.
    pub trouble: Option<Box<Condition>>,
    /// The report's conditions that say that the settings may be a mistake.
    pub settings_warnings: Box<[Condition]>,
    /// The hash of the settings in force.
    pub applied_hash: Option<String>,
    /// The generation of the spec that the agent last read.
    pub observed_generation: Option<i64>,
    /// The last generation that has run for a sweep.
    pub swept_generation: Option<i64>,
    /// The last sweep that was asked for.
    pub rescan: Option<Rescan>,
    /// The ids of the erasures that the agent has carried out.
    pub erased: Box<[String]>,
    /// Whether the report is between the parts of a large change, and so lacks some devices.
    pub is_uploading: bool,
    /// Whether the agent runs in a pod.
    pub in_pod: bool,
    /// Whether the agent renews a Lease.
    pub has_lease: bool,
    /// Whether the node has been moved to another Site, and its agent has yet to report from there.
    pub is_of_another_site: bool,
}

impl Reported {
    /// Keeps what the index needs of a report. None if no agent has written the report.
    fn new(name: String, report: &mut Report, site: Option<&str>) -> Option<Self> {
        let is_of_another_site = report.site.as_deref().zip(site).is_some_and(|(reported, site)| reported != site);
        if is_of_another_site {
            report.forget_findings();
        }
        let trouble = TROUBLES.into_iter().find_map(|(kind, status)| condition(&report.conditions, kind, status));
        Some(Self {
            summary: report.summary?,
            inventory: Arc::new(Inventory::new(name, report)),

            trouble: trouble.cloned().map(Box::new),
            settings_warnings: CAUTIONS
                .iter()
                .filter_map(|kind| condition(&report.conditions, kind, true))
                .cloned()
                .collect(),
            applied_hash: report.applied_hash.clone(),
            observed_generation: report.observed_generation,
            swept_generation: report.swept_generation,
            rescan: report.rescan.clone(),
            erased: report.erased.as_slice().into(),
            is_uploading: condition(&report.conditions, "Behind", true).is_some(),
            in_pod: report.agent.as_ref().is_some_and(|agent| agent.pod),
            has_lease: report.agent.as_ref().is_some_and(|agent| agent.lease),
            is_of_another_site,
        })
    }

    /// The condition that says that the agent has rolled back, or is not Ready.
    pub fn not_ready(&self) -> Option<&Condition> {
        self.trouble.as_deref().filter(|trouble| matches!(trouble.type_.as_str(), "RolledBack" | "Ready"))
    }
}

/// The object that an observer writes into, with none of the report left in it but an Arpscan's conditions.
#[derive(Debug)]
pub(crate) enum Object {
    Node(Box<CustomNodeConfig>),
    Arpscan(Box<Arpscan>),
}

/// A node's agent or an Arpscan's scanner.
#[derive(Debug)]
pub struct Observer {
    pub(crate) lan_id: LanId,
    pub(crate) staleness: Option<Staleness>,
    /// A reader's own finding that the report is stale, and since when.
    pub(crate) overruled: Option<(Staleness, Option<Timestamp>)>,
    pub(crate) reported: Option<Reported>,
    pub(crate) object: Object,
}

impl Observer {
    pub(crate) fn of_node(mut config: CustomNodeConfig) -> Self {
        let name = config.name_any();
        let report = config.status.as_mut().and_then(|status| status.report.take());
        let liveness = config.status.as_ref().and_then(|status| status.liveness.as_ref());
        Self {
            lan_id: LanId::of(config.spec.site.as_deref(), &name),
            staleness: Staleness::of_node(liveness.map(|liveness| liveness.state)),
            reported: report.and_then(|mut report| Reported::new(name, &mut report, config.spec.site.as_deref())),
            overruled: None,
            object: Object::Node(Box::new(config)),
        }
    }

    pub(crate) fn of_arpscan(key: &ObjectKey, mut arpscan: Arpscan) -> Self {
        let phase = arpscan.status.as_ref().and_then(|status| status.phase).unwrap_or(Phase::Pending);
        let mut reported = None;
        if let Some(report) = arpscan.status.as_mut().and_then(|status| status.report.as_mut()) {
            reported = Reported::new(key.to_string(), report, None);
            // The controller writes some of the conditions.
            *report = Report { conditions: std::mem::take(&mut report.conditions), ..Report::default() };
        }
        Self {
            lan_id: LanId::of(arpscan.labels().get(SITE_LABEL).map(String::as_str), &key.to_string()),
            staleness: (phase != Phase::Running).then_some(Staleness::Arpscan(phase)),
            reported,
            overruled: None,
            object: Object::Arpscan(Box::new(arpscan)),
        }
    }

    /// The LAN that the observer reports on.
    pub fn lan_id(&self) -> &LanId {
        &self.lan_id
    }

    /// Why the report is not current. None if it is.
    pub fn staleness(&self) -> Option<Staleness> {
        self.staleness.or(self.overruled.map(|(why, _)| why))
    }

    /// Whether the report is current, and since when.
    pub fn currency(&self) -> Currency {
        if self.staleness().is_some() {
            return Currency::Stale { since: self.stale_since() };
        }
        // The controller knows that a node is back before it has stored that.
        let since =
            |stored: &Liveness| if stored.state == LivenessState::Reporting { stored.since } else { Some(JUST_NOW) };
        Currency::Current { since: self.liveness().and_then(since) }
    }

    /// When the report stopped being current, if that is known.
    pub fn stale_since(&self) -> Option<Timestamp> {
        let since_not_ready = || {
            let report = self.arpscan()?.status.as_ref()?.report.as_ref()?;
            Some(condition(&report.conditions, "Ready", false)?.last_transition_time.0)
        };
        match self.staleness {
            Some(Staleness::Node(state)) => self.liveness().filter(|stored| stored.state == state)?.since,
            Some(_) => since_not_ready(),
            None => self.overruled?.1,
        }
    }

    /// The observer's report, if it has made one.
    pub fn reported(&self) -> Option<&Reported> {
        self.reported.as_ref()
    }

    /// A node's object, with only `liveness` left of its status.
    pub fn config(&self) -> Option<&CustomNodeConfig> {
        if let Object::Node(config) = &self.object { Some(config) } else { None }
    }

    /// A scanner's object, with only the conditions left of its report.
    pub fn arpscan(&self) -> Option<&Arpscan> {
        if let Object::Arpscan(arpscan) = &self.object { Some(arpscan) } else { None }
    }

    /// Whether this is a node on which the chart runs no agent.
    pub fn is_left_out(&self) -> bool {
        self.liveness().is_some_and(|liveness| liveness.left_out)
    }

    /// A node's stored liveness.
    pub fn liveness(&self) -> Option<&Liveness> {
        self.config()?.status.as_ref()?.liveness.as_ref()
    }
}
