//! The Job `<site>-install-post`, which declares everything online as a Device, once.

use arpscope_api::{ObjectKey, Phase, SITE_LABEL, Site, SiteStatus, WorkloadState, Write};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Context, Demand, Module, Unready, pod};
use crate::{
    children::{Kind, Rendered},
    plan::Plan,
    world::Purpose,
};

/// Holds the result of a Job that succeeded. It is on the Site's metadata because a backup leaves out the status.
const DONE: &str = "arpscope.dev/baseline";

pub(super) struct Baseline;

fn key(cx: &Context<'_, Site>) -> ObjectKey {
    ObjectKey::new(&cx.world.config.namespace, &format!("{}-install-post", cx.parent.name_any()))
}

/// The Job's condition of this type, if it is True.
fn outcome<'a>(cx: &Context<'a, Site>, kind: &str) -> Option<&'a Value> {
    let conditions = cx.world.child(Kind::Job, &key(cx))?.object["status"]["conditions"].as_array()?;
    conditions.iter().find(|condition| condition["type"] == kind && condition["status"] == "True")
}

/// What the Job's last pod of this kind said as it ended.
fn last_words(cx: &Context<'_, Site>, succeeded: bool) -> Option<String> {
    let pods =
        cx.world.own_pods.group(&Purpose::Baseline(cx.parent.name_any())).filter(|(_, pod)| pod.succeeded == succeeded);
    pods.filter_map(|(_, pod)| pod.remark.clone()).map(|(_, message)| message).find(|message| !message.is_empty())
}

impl Module<Site> for Baseline {
    fn name(&self) -> &'static str {
        "baseline"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["nodeSettings"]
    }

    fn demand(&self, cx: &Context<'_, Site>) -> Demand {
        let (config, recorded) = (&cx.world.config, cx.parent.annotations().contains_key(DONE));
        match cx.parent.spec.baseline.enabled {
            // A success is recorded before its Job may go.
            _ if !recorded && outcome(cx, "Complete").is_some() => Demand::Done,
            false => Demand::Off,
            true if recorded => Demand::Done,
            true if !config.namespaces.contains(&config.namespace) => Demand::Refused(format!(
                "its Devices would be ignored: add {} to the chart's namespaces",
                config.namespace
            )),
            true => Demand::On,
        }
    }

    fn render(&self, cx: &Context<'_, Site>) -> Vec<Rendered> {
        let (config, site) = (&cx.world.config, cx.parent.name_any());
        let container = json!({
            "name": "adopt",
            "command": ["kubectl-arpscope", "adopt", "--site", site],
            "args": ["--namespace", config.namespace, "--timeout", "24h", "--result-file", "/dev/termination-log"],
        });
        let mut spec = pod::spec(config, "arpscope-baseline", false, container);
        spec["restartPolicy"] = json!("Never");
        let mut labels = pod::labels("baseline", &site);
        labels[SITE_LABEL] = json!(site);
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        let job = json!({"metadata": {"labels": labels}, "spec": {"backoffLimit": 2, "template": template}});
        vec![Rendered::new(Kind::Job, key(cx), job).never_updated()]
    }

    fn observe(
        &self,
        cx: &Context<'_, Site>,
        held: Option<Unready>,
        status: &mut SiteStatus,
        plan: &mut Plan,
    ) -> Result<(), Unready> {
        let (site, key, purpose) = (cx.parent, key(cx), Purpose::Baseline(cx.parent.name_any()));
        let just_done = || outcome(cx, "Complete").map(|_| last_words(cx, true).unwrap_or_else(|| "done".to_owned()));
        if let Some(message) = site.annotations().get(DONE).cloned().or_else(just_done) {
            let mut recorded = site.clone();
            recorded.annotations_mut().insert(DONE.to_owned(), message.clone());
            plan.write(Write::patch(site, &recorded));
            status.post_install = Some(WorkloadState { name: key.name, state: Phase::Succeeded, message });
            return Ok(());
        }
        let running = held.is_none() && cx.world.own_pods.group(&purpose).any(|(_, pod)| pod.running);
        let unready = match (held, outcome(cx, "Failed")) {
            (Some(held), _) => held,
            (None, Some(failure)) => {
                let cause = last_words(cx, false).or(failure["message"].as_str().map(String::from)).unwrap_or_default();
                Unready::Failed(format!("{cause}; delete Job {key} to try again"))
            }
            (None, None) if running => Unready::Waiting("waiting for the first sweeps".to_owned()),
            // Until the Job gives up, a pod's failure is only a delay.
            (None, None) => match pod::delay(cx.world, &purpose) {
                Unready::Waiting(message) | Unready::Failed(message) => Unready::Waiting(message),
            },
        };
        let readiness = Err(unready);
        let state = pod::state(&key, &readiness);
        status.post_install = Some(if running { WorkloadState { state: Phase::Running, ..state } } else { state });
        readiness
    }
}
