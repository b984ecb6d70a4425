//! Finding out whether the controller is running. Only the controller marks reports as stale, so without it every
//! status looks current.

use std::{collections::BTreeMap, time::Duration};

use arpscope_api::{
    CONTROLLER_LEASE, ClusterName, LivenessState, ObjectKey, WatchEvent, explain, watch, within_deadline,
};
use futures::{Stream, StreamExt};
use jiff::{SignedDuration, Timestamp};
use k8s_openapi::api::{coordination::v1::Lease, core::v1::Node};
use kube::{Api, ResourceExt, api::ListParams, runtime::watcher};
use serde::{Deserialize, Serialize};

use crate::{Fleet, LanId, Observer, Staleness, unreachable_since};

/// The leader renews its Lease every 2 s, and a standby takes over within 16 s.
const LONGEST_SILENCE: SignedDuration = SignedDuration::from_secs(20);
/// The wait before a second look at the Lease. This is long enough to see a renewal, which shows that an old time came
/// from a wrong clock.
const SECOND_LOOK: Duration = Duration::from_secs(3);

/// Finds the controller's pods.
pub(crate) const LOOK: &str =
    "kubectl get pods -A -o wide -l app.kubernetes.io/name=arpscope,app.kubernetes.io/component=controller";

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
enum Controller {
    #[default]
    Running,
    /// The controller last renewed its Lease at this time.
    Silent(Timestamp),
    /// There is no Lease, as after an uninstall.
    Absent,
    /// The Lease can't be read, for this reason.
    Unknown(String),
}

/// A reader's findings about the controller. A relay sends these to its hub as JSON, so keep that form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Freshness {
    controller: Controller,
    /// While the controller is not running, the nodes that Kubernetes has lost, and since when.
    unreachable: BTreeMap<String, Timestamp>,
}

impl Freshness {
    /// Looks at the controller's Lease, and at the Nodes if that has lapsed.
    pub async fn check(kube: &kube::Client) -> Self {
        let controller = check_controller(kube).await.unwrap_or_else(|error| Controller::Unknown(explain(&error)));
        let mut freshness = Self { controller, unreachable: BTreeMap::new() };
        if freshness.is_controller_down() {
            freshness.unreachable = unreachable_nodes(kube).await;
        }
        freshness
    }

    /// Checks again and again. While the controller is away each check lists the Nodes, so they are further apart.
    pub fn follow(self, kube: kube::Client) -> impl Stream<Item = Self> {
        futures::stream::unfold((self, kube), async |(last, kube)| {
            tokio::time::sleep(Duration::from_secs(if last.is_controller_down() { 15 } else { 4 })).await;
            let next = Self::check(&kube).await;
            Some((next.clone(), (next, kube)))
        })
    }

    /// Whether the controller is known not to be running.
    pub fn is_controller_down(&self) -> bool {
        matches!(self.controller, Controller::Silent(_) | Controller::Absent)
    }

    /// A warning for the user, unless the controller is running.
    pub fn warning(&self) -> Option<String> {
        let effect = "so Sites, Devices and reports may be out of date";
        Some(match &self.controller {
            Controller::Running => return None,
            Controller::Silent(since) => format!("the controller has not run since {since:.0}, {effect}: see `{LOOK}`"),
            Controller::Absent => format!("no controller is running, {effect}: check that arpscope is installed"),
            Controller::Unknown(cause) => format!("cannot tell whether the controller is running, {effect}: {cause}"),
        })
    }

    /// Marks the reports of a LAN that are stale though no controller has said so. Says whether that changed any.
    pub fn mark_stale_reports(&self, fleet: &mut Fleet, lan_id: &LanId) -> bool {
        fleet.overrule_at(lan_id, |key, observer| self.verdict(key, observer))
    }

    /// Why a report is stale whatever its status says, and since when if that is known.
    fn verdict(&self, key: &ObjectKey, observer: &Observer) -> Option<(Staleness, Option<Timestamp>)> {
        if let Some(&since) =
            self.unreachable.get(ClusterName::strip(&key.name)).filter(|_| observer.config().is_some())
        {
            return Some((Staleness::Node(LivenessState::Unreachable), Some(since)));
        }
        // An uninstall removes the Lease along with the pods.
        let is_uninstalled = self.controller == Controller::Absent && observer.reported()?.in_pod;
        is_uninstalled.then_some((Staleness::NoController, None))
    }
}

async fn check_controller(kube: &kube::Client) -> kube::Result<Controller> {
    let Some(renewed) = last_renewal(kube).await? else { return Ok(Controller::Absent) };
    if Timestamp::now().duration_since(renewed).abs() <= LONGEST_SILENCE {
        return Ok(Controller::Running);
    }
    tokio::time::sleep(SECOND_LOOK).await;
    Ok(match last_renewal(kube).await? {
        None => Controller::Absent,
        Some(again) if again == renewed => Controller::Silent(renewed),
        Some(_) => Controller::Running,
    })
}

/// When the controller last renewed its Lease. A reader may not know the release's namespace, so this looks in all
/// namespaces.
async fn last_renewal(kube: &kube::Client) -> kube::Result<Option<Timestamp>> {
    let named = ListParams::default().fields(&format!("metadata.name={CONTROLLER_LEASE}"));
    let leases = within_deadline(Api::<Lease>::all(kube.clone()).list(&named)).await?;
    Ok(leases.into_iter().filter_map(|lease| Some(lease.spec?.renew_time?.0)).max())
}

/// The unreachable nodes, as far as they can be read. The warning about the controller covers the rest.
async fn unreachable_nodes(kube: &kube::Client) -> BTreeMap<String, Timestamp> {
    let events = watch::<Node>(Api::all(kube.clone()), watcher::Config::default().page_size(100));
    let mut events = std::pin::pin!(events);
    let mut unreachable = BTreeMap::new();
    loop {
        match events.next().await {
            Some(WatchEvent::Apply(node)) => {
                if let Some(since) = unreachable_since(&node) {
                    unreachable.insert(node.name_any(), since);
                }
            }
            Some(WatchEvent::Synced | WatchEvent::Failed(_)) | None => return unreachable,
            Some(_) => {}
        }
    }
}
