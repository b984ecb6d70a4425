//! The one object that an agent reads its settings from and reports into.

use std::{borrow::Cow, time::Duration};

use arpscope_api::{
    AgentInfo, Arpscan, ArpscanSpec, Assigned, BACKLOG_ANNOTATION, CustomNodeConfig, Erasure, Guarded, Handle,
    Liveness, LivenessState, NodeConfigSpec, ObjectKey, Phase, RESCAN_ANNOTATION, Report, ScanSettings, Sequence,
    WatchEvent, safety::Assignment,
};
use futures::Stream;
use kube::{
    Api, Resource,
    api::{ApiResource, ListParams, ObjectMeta, Patch, PatchParams},
    core::{DynamicResourceScope, PartialObjectMeta},
    runtime::watcher,
};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{json, value::RawValue};

use super::mirror::Read;
use crate::agent::settings::Priorities;

/// A reference to the object that an agent reports into.
#[derive(Clone, Debug)]
pub enum ObjectRef {
    /// The CustomNodeConfig of this name.
    Node(String),
    /// This Arpscan.
    Arpscan(ObjectKey),
}

/// The part of an Arpscan's status that is for its scanner.
#[derive(Default, Deserialize)]
struct Status {
    assigned: Option<Assigned>,
}

impl ObjectRef {
    fn kind(&self) -> ApiResource {
        match self {
            Self::Node(_) => ApiResource::erase::<CustomNodeConfig>(&()),
            Self::Arpscan(_) => ApiResource::erase::<Arpscan>(&()),
        }
    }

    pub(super) fn name(&self) -> &str {
        match self {
            Self::Node(name) | Self::Arpscan(ObjectKey { name, .. }) => name,
        }
    }

    fn api<K>(&self, client: kube::Client) -> Api<Guarded<K>>
    where
        K: Resource<DynamicType = ApiResource, Scope = DynamicResourceScope>,
    {
        match self {
            Self::Node(_) => Api::all_with(client, &self.kind()),
            Self::Arpscan(key) => Api::namespaced_with(client, &key.namespace, &self.kind()),
        }
    }

    fn selector(&self) -> String {
        format!("metadata.name={}", self.name())
    }

    pub(super) fn watch_metadata(
        &self,
        client: kube::Client,
    ) -> impl Stream<Item = WatchEvent<PartialObjectMeta<Stored>>> + use<> {
        arpscope_api::watch(self.api(client), watcher::Config::default().fields(&self.selector()))
    }

    /// Reads at least as much of the object as `read` asks for. Returns how much was read, and the object. None if the
    /// object is gone.
    pub(super) async fn read(&self, client: kube::Client, read: Read) -> kube::Result<Option<(Read, Stored)>> {
        let api = self.api::<Stored>(client);
        if read == Read::Outline {
            // A GET can't leave fields out. But a dry run of a patch stores nothing, and returns the object as the
            // patch would leave it.
            let without_interfaces = Patch::Merge(json!({"status": {"interfaces": null}}));
            match api.patch_status(self.name(), &PatchParams::default().dry_run(), &without_interfaces).await {
                Ok(outline) => return Ok(outline.into_readable().map(|outline| (read, outline))),
                // An admission webhook may refuse dry runs.
                Err(kube::Error::Api(status)) if !matches!(status.code, 429 | 503) => {}
                Err(error) => return Err(error),
            }
        }
        let list = api.list(&ListParams::default().fields(&self.selector())).await?;
        Ok(list.items.into_iter().find_map(Guarded::into_readable).map(|whole| (Read::Whole, whole)))
    }

    /// Checks that the object can be read, with a timeout short enough for a rolling upgrade.
    pub(in crate::agent) async fn check_access(&self, client: kube::Client) -> Result<(), Box<dyn std::error::Error>> {
        let api = self.api::<Stored>(client);
        let only_ours = ListParams::default().fields(&self.selector());
        tokio::time::timeout(Duration::from_secs(8), api.list_metadata(&only_ours)).await??;
        Ok(())
    }

    pub(super) fn handle(&self, object: &Stored) -> Handle {
        Handle::new::<Stored>(&self.kind(), &object.metadata)
    }

    /// The Site that a node belongs to. A scanner stays on one network, whatever its label says.
    pub(in crate::agent) fn site(&self, object: &Stored) -> Option<String> {
        match self {
            Self::Node(_) => decode::<NodeConfigSpec>(object.spec.as_deref()).ok()?.site,
            Self::Arpscan(_) => None,
        }
    }

    pub(in crate::agent) fn priorities(&self, object: &Stored) -> Priorities {
        match self {
            Self::Node(_) => decode::<NodeConfigSpec>(object.spec.as_deref()).map(Priorities::from).unwrap_or_default(),
            Self::Arpscan(_) => Priorities::default(),
        }
    }

    /// The machines that the agent must forget.
    pub(in crate::agent) fn erasures(&self, object: &Stored) -> Vec<Erasure> {
        match self {
            Self::Node(_) => decode::<NodeConfigSpec>(object.spec.as_deref()).unwrap_or_default().erasures,
            Self::Arpscan(_) => {
                decode::<Status>(object.status.as_deref())
                    .ok()
                    .and_then(|status| status.assigned)
                    .unwrap_or_default()
                    .erasures
            }
        }
    }

    /// The settings that the object asks for. For an Arpscan, None until the controller has assigned what its scanner
    /// must obey.
    pub(in crate::agent) fn assignment(&self, object: &Stored) -> Option<Result<Assignment, String>> {
        if let Self::Node(_) = self {
            return Some(decode::<NodeConfigSpec>(object.spec.as_deref()).map(Assignment::from));
        }
        let assigned = decode::<Status>(object.status.as_deref()).map(|status| status.assigned).transpose()?;
        Some(assigned.and_then(|Assigned { exclude, awaited_site, .. }| {
            let spec: ArpscanSpec = decode(object.spec.as_deref())?;
            Ok(Assignment {
                hash: Some(arpscope_api::digest(&spec.scan)),
                scan: spec.scan.over(&ScanSettings { exclude, ..ScanSettings::default() }),
                has_site: true,
                awaits_site: awaited_site.is_some(),
                ..Assignment::default()
            })
        }))
    }
}

/// The object as the API server holds it. The spec and status are left as JSON text, so that any content decodes and
/// the object stays small.
#[derive(Clone, Debug, Deserialize)]
pub struct Stored {
    pub(in crate::agent) metadata: ObjectMeta,
    spec: Option<Box<RawValue>>,
    pub(super) status: Option<Box<RawValue>>,
}

fn decode<T: DeserializeOwned + Default>(json: Option<&RawValue>) -> Result<T, String> {
    json.map_or_else(|| Ok(T::default()), |json| serde_json::from_str(json.get()).map_err(|error| error.to_string()))
}

impl Stored {
    /// The report that an earlier agent wrote, if it can be decoded.
    pub(in crate::agent) fn report(&self) -> Option<Report> {
        decode::<Report>(self.status.as_deref()).ok().filter(|report| report.agent.is_some())
    }

    /// If the controller has found that nobody keeps the status current, a time until which somebody did.
    pub(in crate::agent) fn reporting_until(&self) -> Option<i64> {
        #[derive(Default, serde::Deserialize)]
        struct Verdicts {
            liveness: Option<Liveness>,
            phase: Option<Phase>,
            agent: Option<AgentInfo>,
        }
        let Verdicts { liveness, phase, agent } = decode(self.status.as_deref()).unwrap_or_default();
        if let Some(Liveness { state, since, .. }) =
            liveness.filter(|liveness| liveness.state != LivenessState::Reporting)
        {
            // A kubelet tells at once that a pod has ended. A lost node and a lapsed Lease are noticed within a minute.
            let is_prompt = state == LivenessState::AgentDown && agent.is_some_and(|agent| agent.pod);
            return Some(since.map_or(0, |since| since.as_second() - if is_prompt { 2 } else { 60 }));
        }
        phase.is_some_and(|phase| phase != Phase::Running).then_some(0)
    }

    /// The number from which a reader asks for the backlog.
    pub(in crate::agent) fn backlog_request(&self) -> Option<Sequence> {
        self.metadata.annotations.as_ref()?.get(BACKLOG_ANNOTATION)?.parse().ok()
    }

    pub(in crate::agent) fn rescan_token(&self) -> Option<&str> {
        self.metadata.annotations.as_ref()?.get(RESCAN_ANNOTATION).map(String::as_str)
    }
}

impl Resource for Stored {
    type DynamicType = ApiResource;
    type Scope = DynamicResourceScope;

    fn kind(kind: &ApiResource) -> Cow<'_, str> {
        kind.kind.as_str().into()
    }

    fn group(kind: &ApiResource) -> Cow<'_, str> {
        kind.group.as_str().into()
    }

    fn version(kind: &ApiResource) -> Cow<'_, str> {
        kind.version.as_str().into()
    }

    fn plural(kind: &ApiResource) -> Cow<'_, str> {
        kind.plural.as_str().into()
    }

    fn meta(&self) -> &ObjectMeta {
        &self.metadata
    }

    fn meta_mut(&mut self) -> &mut ObjectMeta {
        &mut self.metadata
    }
}
