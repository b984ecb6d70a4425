//! The Job `<site>-install-post`, which runs once and declares every online machine as a Device.

use arpscope_api::{ObjectKey, Phase, SITE_LABEL, Site, SiteStatus, WorkloadState, Write};
use k8s_openapi::api::{
    batch::v1::{Job, JobCondition, JobSpec, JobStatus},
    core::v1::{Container, PodSpec, PodTemplateSpec},
};
use kube::ResourceExt;

use super::{
    pipeline::{Context, Enablement, Module, Unready},
    pod,
};
use crate::{cache::Purpose, children::Rendered, kind::Kind, plan::ReconcilePlan};

/// An annotation with the result of a Job that succeeded. The result is in the Site's metadata because a backup leaves
/// out the status.
const DONE: &str = "arpscope.dev/baseline";

pub(super) struct Baseline;

fn key(cx: &Context<'_, Site>) -> ObjectKey {
    ObjectKey::new(&cx.cache.config.namespace, &format!("{}-install-post", cx.parent.name_any()))
}

/// The Job's condition of this type, if it is True.
fn outcome(cx: &Context<'_, Site>, kind: &str) -> Option<JobCondition> {
    let status: JobStatus = cx.cache.child(Kind::Job, &key(cx))?.field("status")?;
    status.conditions?.into_iter().find(|condition| condition.type_ == kind && condition.status == "True")
}

/// The termination message of the Job's last pod that succeeded, or that failed if `succeeded` is false.
fn termination_message(cx: &Context<'_, Site>, succeeded: bool) -> Option<String> {
    let pods =
        cx.cache.own_pods.group(&Purpose::Baseline(cx.parent.name_any())).filter(|(_, pod)| pod.succeeded == succeeded);
    pods.filter_map(|(_, pod)| pod.detail.clone()).map(|detail| detail.message).find(|message| !message.is_empty())
}

impl Module<Site> for Baseline {
    fn name(&self) -> &'static str {
        "baseline"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["nodeSettings"]
    }

    fn enablement(&self, cx: &Context<'_, Site>) -> Enablement {
        let config = &cx.cache.config;
        let recorded = cx.parent.annotations().contains_key(DONE);
        match cx.parent.spec.baseline.enabled {
            // A success must be recorded on the Site before its Job may be deleted.
            _ if !recorded && outcome(cx, "Complete").is_some() => Enablement::Done,
            false => Enablement::Off,
            true if recorded => Enablement::Done,
            true if !config.namespaces.contains(&config.namespace) => Enablement::Refused(format!(
                "its Devices would be ignored: add {} to the chart's namespaces",
                config.namespace
            )),
            true => Enablement::On,
        }
    }

    fn render(&self, cx: &Context<'_, Site>) -> Vec<Rendered> {
        let config = &cx.cache.config;
        let site = cx.parent.name_any();
        let container = Container {
            name: "adopt".to_owned(),
            command: Some(pod::strings(["kubectl-arpscope", "adopt", "--site", &site])),
            args: Some(pod::strings([
                "--namespace",
                &config.namespace,
                "--timeout",
                "24h",
                "--result-file",
                "/dev/termination-log",
            ])),
            ..Container::default()
        };
        let spec = PodSpec {
            restart_policy: Some("Never".to_owned()),
            ..pod::spec(config, "arpscope-baseline", false, container)
        };

        let mut labels = pod::labels("baseline", &site);
        labels.insert(SITE_LABEL.to_owned(), site);
        let template = PodTemplateSpec { metadata: Some(pod::labelled(&labels)), spec: Some(spec) };
        let spec = Some(JobSpec { backoff_limit: Some(2), template, ..JobSpec::default() });
        vec![
            Rendered::new(Kind::Job, key(cx), &Job { metadata: pod::labelled(&labels), spec, status: None })
                .never_updated(),
        ]
    }

    fn observe(
        &self,
        cx: &Context<'_, Site>,
        blocker: Option<Unready>,
        status: &mut SiteStatus,
        plan: &mut ReconcilePlan,
    ) -> Result<(), Unready> {
        let site = cx.parent;
        let key = key(cx);
        let purpose = Purpose::Baseline(cx.parent.name_any());
        let just_done =
            || outcome(cx, "Complete").map(|_| termination_message(cx, true).unwrap_or_else(|| "done".to_owned()));
        if let Some(message) = site.annotations().get(DONE).cloned().or_else(just_done) {
            let mut recorded = site.clone();
            recorded.annotations_mut().insert(DONE.to_owned(), message.clone());
            plan.write(Write::patch(site, &recorded));
            status.post_install = Some(WorkloadState { name: key.name, state: Phase::Succeeded, message });
            return Ok(());
        }
        let running = blocker.is_none() && cx.cache.own_pods.group(&purpose).any(|(_, pod)| pod.running);
        let unready = match (blocker, outcome(cx, "Failed")) {
            (Some(blocker), _) => blocker,
            (None, Some(failure)) => {
                let cause = termination_message(cx, false).or(failure.message).unwrap_or_default();
                Unready::failed(format!("{cause}; delete Job {key} to try again"))
            }
            (None, None) if running => Unready::waiting("waiting for the first sweeps"),
            // Until the Job gives up, a pod's failure is only a delay.
            (None, None) => Unready::waiting(pod::delay(cx.cache, &purpose).to_string()),
        };
        let readiness = Err(unready);
        let state = pod::state(&key, &readiness);
        status.post_install = Some(if running { WorkloadState { state: Phase::Running, ..state } } else { state });
        readiness
    }
}
