//! The Deployment `<site>-poller`, which reads the Site's Switches, and the account that lets it see only those.

use std::collections::BTreeSet;

use arpscope_api::{ObjectKey, SITE_LABEL, Site, SiteStatus, Switch};
use arpscope_notation::Mac;
use k8s_openapi::api::core::v1::{Container, PodSpec, SecretVolumeSource, Volume, VolumeMount};
use kube::ResourceExt;
use serde_json::json;

use super::{
    access,
    pipeline::{Context, Enablement, Module, Unready},
    pod,
};
use crate::{cache::Purpose, children::Rendered, kind::Kind, plan::ReconcilePlan, polling};

const CREDENTIALS: &str = "/credentials";
/// One node's MAC is enough, but that node may be switched off.
const MAX_NODE_MACS: usize = 8;

pub(super) struct Poller;

fn key(cx: &Context<'_, Site>) -> ObjectKey {
    ObjectKey::new(&cx.cache.config.namespace, &format!("{}-poller", cx.parent.name_any()))
}

fn polled<'a>(cx: &Context<'a, Site>) -> Vec<&'a Switch> {
    let verdicts = polling::verdicts(cx.cache, &cx.parent.name_any()).into_iter();
    verdicts.filter(|(_, refusal)| refusal.is_none()).map(|(switch, _)| switch).collect()
}

fn arguments(cx: &Context<'_, Site>, switches: &[String]) -> Vec<String> {
    let site = cx.parent.name_any();
    let reports = cx.cache.members(&site).filter_map(|node| cx.cache.reported(node));
    let node_macs: BTreeSet<Mac> = reports.flat_map(|reported| reported.inventory.macs()).take(MAX_NODE_MACS).collect();
    let mut arguments = vec![
        "poller".to_owned(),
        format!("--site={site}"),
        format!("--namespace={}", cx.cache.config.namespace),
        format!("--credentials={CREDENTIALS}"),
        "--in-pod".to_owned(),
    ];
    arguments.extend(switches.iter().map(|name| format!("--switch={name}")));
    arguments.extend(node_macs.iter().map(|mac| format!("--node-mac={mac}")));
    arguments.extend(polling::exclusions(cx.cache, cx.parent).targets().map(|target| format!("--exclude={target}")));
    arguments
}

impl Module<Site> for Poller {
    fn name(&self) -> &'static str {
        "poller"
    }

    fn enablement(&self, cx: &Context<'_, Site>) -> Enablement {
        if polled(cx).is_empty() {
            Enablement::Off
        } else if cx.parent.spec.node_selector.is_none() {
            Enablement::Refused("the Site has no nodeSelector".to_owned())
        } else {
            Enablement::On
        }
    }

    fn render(&self, cx: &Context<'_, Site>) -> Vec<Rendered> {
        let cache = cx.cache;
        let site = cx.parent.name_any();
        let switches = polled(cx);
        let names: Vec<String> = switches.iter().map(|switch| switch.name_any()).collect();
        // The chart's admission policy recognises a poller's account by this prefix.
        let account = ObjectKey::new(&cache.config.namespace, &format!("poller-{site}"));
        let mut objects = access::own_objects(&account, "switches", &names);
        if switches.is_empty() {
            objects.push(Rendered::new(Kind::Deployment, key(cx), &json!({})));
            return objects;
        }

        let secrets: BTreeSet<&String> = switches.iter().map(|switch| &switch.spec.credentials_secret).collect();
        let mount = |(index, secret): (usize, &&String)| VolumeMount {
            name: format!("secret-{index}"),
            mount_path: format!("{CREDENTIALS}/{secret}"),
            read_only: Some(true),
            ..VolumeMount::default()
        };
        // A Secret that is missing must not keep the pod from reading the Switches that have theirs.
        let volume = |(index, secret): (usize, &&String)| Volume {
            name: format!("secret-{index}"),
            secret: Some(SecretVolumeSource {
                secret_name: Some((*secret).clone()),
                optional: Some(true),
                ..SecretVolumeSource::default()
            }),
            ..Volume::default()
        };
        let container = Container {
            name: "poller".to_owned(),
            command: Some(pod::strings(["arpscope"])),
            args: Some(arguments(cx, &names)),
            volume_mounts: Some(secrets.iter().enumerate().map(mount).collect()),
            ..Container::default()
        };
        let spec = PodSpec {
            affinity: Some(pod::at_site(cache, cx.parent)),
            tolerations: Some(pod::tolerations(cache.members(&site).filter_map(|node| cache.node(node)))),
            volumes: Some(secrets.iter().enumerate().map(volume).collect()),
            ..pod::spec(&cache.config, &account.name, false, container)
        };
        let mut labels = pod::labels("poller", &site);
        labels.insert(SITE_LABEL.to_owned(), site);
        objects.push(Rendered::new(
            Kind::Deployment,
            key(cx),
            &pod::deployment(1, labels.clone(), pod::labelled(&labels), spec),
        ));
        objects
    }

    fn observe(
        &self,
        cx: &Context<'_, Site>,
        blocker: Option<Unready>,
        _: &mut SiteStatus,
        _: &mut ReconcilePlan,
    ) -> Result<(), Unready> {
        blocker.map_or_else(|| pod::readiness(cx.cache, &key(cx), &Purpose::Poller(cx.parent.name_any())), Err)
    }
}
