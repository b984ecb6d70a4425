//! The Deployment `<site>-client`: an idle pod on the site's LAN, to exec into and scan from.

use arpscope_api::{DEFAULT_RATE, ObjectKey, SITE_LABEL, Site, SiteStatus};
use k8s_openapi::api::core::v1::{Container, EnvVar, PodSpec, SecretVolumeSource, Volume, VolumeMount};
use kube::ResourceExt;

use super::{
    pipeline::{Context, Enablement, Module, Unready},
    pod,
};
use crate::{
    cache::{Cache, Purpose},
    children::Rendered,
    desired,
    kind::Kind,
    plan::ReconcilePlan,
};

pub(super) struct Client;

fn key(cx: &Context<'_, Site>) -> ObjectKey {
    ObjectKey::new(&cx.cache.config.namespace, &format!("{}-client", cx.parent.name_any()))
}

/// The client's rate: a third of the lowest rate that the Site has or is about to have. Added to the agent's 10, that
/// stays under the 15 frames a second at which a switch may shut the port.
fn rate(cache: &Cache, site: &Site) -> u32 {
    let stable = desired::rollout(site, &cache.config).map(|rollout| rollout.stable);
    let revisions = stable.into_iter().chain([desired::newest(site, &cache.config)]);
    let baseline = cache.config.baseline();
    let effective = revisions.filter_map(|revision| baseline.effective(&revision.scan, None).ok());
    let rates = effective.map(|effective| effective.settings().rate);
    (rates.chain(site.spec.lan_rate).min().unwrap_or(DEFAULT_RATE) / 3).max(1)
}

impl Module<Site> for Client {
    fn name(&self) -> &'static str {
        "client"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["nodeSettings"]
    }

    fn enablement(&self, cx: &Context<'_, Site>) -> Enablement {
        let spec = &cx.parent.spec.client;
        let config = &cx.cache.config;
        let image =
            spec.image.as_ref().filter(|&image| *image != config.image && !config.client_images.contains(image));
        let secret = spec.secrets.iter().find(|secret| !config.client_secrets.contains(&secret.name));
        match (image, secret) {
            _ if !spec.enabled => Enablement::Off,
            _ if cx.parent.spec.node_selector.is_none() => {
                Enablement::Refused("the Site has no nodeSelector".to_owned())
            }
            (Some(image), _) => {
                Enablement::Refused(format!("the image {image} is not in the chart's client.allowedImages"))
            }
            (_, Some(secret)) => {
                Enablement::Refused(format!("the Secret {} is not in the chart's client.allowedSecrets", secret.name))
            }
            (None, None) => Enablement::On,
        }
    }

    fn render(&self, cx: &Context<'_, Site>) -> Vec<Rendered> {
        let cache = cx.cache;
        let site = cx.parent;
        let name = cx.parent.name_any();
        let mut mounts = Vec::new();
        let mut volumes = Vec::new();
        for (index, secret) in site.spec.client.secrets.iter().enumerate() {
            let name = format!("secret-{index}");
            let mount_path = secret.mount_path.clone();
            let source = SecretVolumeSource { secret_name: Some(secret.name.clone()), ..SecretVolumeSource::default() };
            mounts.push(VolumeMount {
                name: name.clone(),
                mount_path,
                read_only: Some(true),
                ..VolumeMount::default()
            });
            volumes.push(Volume { name, secret: Some(source), ..Volume::default() });
        }
        let excluded: Vec<String> =
            desired::exclusions(Some(site), &cache.config).targets().map(|target| target.to_string()).collect();
        let variable =
            |name: &str, value: String| EnvVar { name: name.to_owned(), value: Some(value), value_from: None };
        let container = Container {
            name: "client".to_owned(),
            image: site.spec.client.image.clone(),
            // arpscope's image idles by default. An open stdin keeps another image's shell from exiting.
            stdin: Some(true),
            env: Some(vec![
                variable("ARPSCOPE_RATE", rate(cache, site).to_string()),
                variable("ARPSCOPE_EXCLUDE", excluded.join(",")),
            ]),
            volume_mounts: Some(mounts),
            ..Container::default()
        };
        let spec = PodSpec {
            host_network: Some(true),
            termination_grace_period_seconds: Some(1),
            affinity: Some(pod::at_site(cache, site)),
            tolerations: Some(pod::tolerations(cache.members(&name).filter_map(|node| cache.node(node)))),
            volumes: Some(volumes),
            ..pod::spec(&cache.config, "arpscope-client", true, container)
        };

        let mut labels = pod::labels("client", &name);
        labels.insert(SITE_LABEL.to_owned(), name);
        vec![Rendered::new(
            Kind::Deployment,
            key(cx),
            &pod::deployment(1, labels.clone(), pod::labelled(&labels), spec),
        )]
    }

    fn observe(
        &self,
        cx: &Context<'_, Site>,
        blocker: Option<Unready>,
        status: &mut SiteStatus,
        _: &mut ReconcilePlan,
    ) -> Result<(), Unready> {
        let readiness =
            blocker.map_or_else(|| pod::readiness(cx.cache, &key(cx), &Purpose::Client(cx.parent.name_any())), Err);
        status.client = Some(pod::state(&key(cx), &readiness));
        readiness
    }
}
