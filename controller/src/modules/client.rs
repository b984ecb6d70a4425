//! The Deployment `<site>-client`: an idle pod on the site's LAN, to exec into and scan from.

use arpscope_api::{DEFAULT_RATE, ObjectKey, SITE_LABEL, Site, SiteStatus};
use kube::ResourceExt;
use serde_json::{Value, json};

use super::{Context, Demand, Module, Unready, pod};
use crate::{
    children::{Kind, Rendered},
    plan::Plan,
    reconcile::site::exclusions,
    world::{Purpose, World},
};

pub(super) struct Client;

fn key(cx: &Context<'_, Site>) -> ObjectKey {
    ObjectKey::new(&cx.world.config.namespace, &format!("{}-client", cx.parent.name_any()))
}

/// A third of the lowest rate that the Site has or is about to have. With the agent's 10, that stays under 15.
fn rate(world: &World, site: &Site) -> u32 {
    let stable = site.status.as_ref().and_then(|status| status.rollout.as_ref()).map(|rollout| &rollout.stable.scan);
    let rates =
        stable.into_iter().chain([&site.spec.scan]).filter_map(|scan| Some(world.config.effective(scan).ok()?.rate));
    (rates.chain(site.spec.lan_rate).min().unwrap_or(DEFAULT_RATE) / 3).max(1)
}

/// The Site's own selector, less the nodes that it loses to another. A list of its nodes would restart
/// the pod, and end an engineer's session, whenever one joined.
fn placement(world: &World, site: &Site) -> Value {
    let (name, selector) = (site.name_any(), site.spec.node_selector.clone().unwrap_or_default());
    let labels = selector
        .match_labels
        .into_iter()
        .flatten()
        .map(|(key, value)| json!({"key": key, "operator": "In", "values": [value]}));
    let linux = json!({"key": "kubernetes.io/os", "operator": "NotIn", "values": ["windows"]});
    let expressions: Vec<Value> =
        labels.chain(selector.match_expressions.into_iter().flatten().map(|it| json!(it))).chain([linux]).collect();
    let lost = world.concerned(&name).filter(|(_, placement)| placement.site.as_ref() != Some(&name));
    let fields: Vec<Value> =
        lost.map(|(node, _)| json!({"key": "metadata.name", "operator": "NotIn", "values": [node]})).collect();
    let terms = [json!({"matchExpressions": expressions, "matchFields": fields})];
    json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": terms}}})
}

impl Module<Site> for Client {
    fn name(&self) -> &'static str {
        "client"
    }

    fn needs(&self) -> &'static [&'static str] {
        &["nodeSettings"]
    }

    fn demand(&self, cx: &Context<'_, Site>) -> Demand {
        let (spec, config) = (&cx.parent.spec.client, &cx.world.config);
        let image =
            spec.image.as_ref().filter(|&image| *image != config.image && !config.client_images.contains(image));
        let secret = spec.secrets.iter().find(|secret| !config.client_secrets.contains(&secret.name));
        match (image, secret) {
            _ if !spec.enabled => Demand::Off,
            _ if cx.parent.spec.node_selector.is_none() => Demand::Refused("the Site has no nodeSelector".to_owned()),
            (Some(image), _) => {
                Demand::Refused(format!("the image {image} is not in the chart's client.allowedImages"))
            }
            (_, Some(secret)) => {
                Demand::Refused(format!("the Secret {} is not in the chart's client.allowedSecrets", secret.name))
            }
            (None, None) => Demand::On,
        }
    }

    fn render(&self, cx: &Context<'_, Site>) -> Vec<Rendered> {
        let (world, site, name) = (cx.world, cx.parent, cx.parent.name_any());
        let secrets =
            || site.spec.client.secrets.iter().enumerate().map(|(index, secret)| (format!("secret-{index}"), secret));
        let excluded: Vec<String> = exclusions(Some(site), &world.config).iter().map(ToString::to_string).collect();
        let container = json!({
            "name": "client",
            "image": site.spec.client.image,
            // arpscope's image idles by default, and this keeps another image's shell from ending.
            "stdin": true,
            "env": [
                {"name": "ARPSCOPE_RATE", "value": rate(world, site).to_string()},
                {"name": "ARPSCOPE_EXCLUDE", "value": excluded.join(",")},
            ],
            "volumeMounts": secrets().map(|(name, it)| json!({"name": name, "mountPath": it.mount_path, "readOnly": true})).collect::<Value>(),
        });
        let mut spec = pod::spec(&world.config, "arpscope-client", true, container);
        spec["hostNetwork"] = json!(true);
        spec["terminationGracePeriodSeconds"] = json!(1);
        spec["affinity"] = placement(world, site);
        spec["tolerations"] = pod::tolerations(world.members(&name).filter_map(|node| world.node(node)));
        spec["volumes"] =
            secrets().map(|(name, secret)| json!({"name": name, "secret": {"secretName": secret.name}})).collect();
        let mut labels = pod::labels("client", &name);
        labels[SITE_LABEL] = json!(name);
        let template = json!({"metadata": {"labels": labels}, "spec": spec});
        vec![Rendered::new(Kind::Deployment, key(cx), pod::deployment(1, &labels, template))]
    }

    fn observe(
        &self,
        cx: &Context<'_, Site>,
        held: Option<Unready>,
        status: &mut SiteStatus,
        _: &mut Plan,
    ) -> Result<(), Unready> {
        let readiness =
            held.map_or_else(|| pod::readiness(cx.world, &key(cx), &Purpose::Client(cx.parent.name_any())), Err);
        status.client = Some(pod::state(&key(cx), &readiness));
        readiness
    }
}
