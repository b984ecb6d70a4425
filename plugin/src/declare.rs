//! Making Devices, for `import` and `adopt`.

use std::{collections::BTreeMap, net::Ipv4Addr};

use anyhow::Context;
use arpscope_api::{Client, Device, DeviceSpec, SITE_LABEL, Write, within_deadline};
use arpscope_notation::Mac;
use kube::{Api, ResourceExt, api::ListParams};

use crate::{
    cluster::Cluster,
    output::{Document, say},
};

pub(crate) const MAX_NAME: usize = 63;

#[derive(clap::Args)]
pub(crate) struct DeclareArgs {
    /// The Site that the Devices belong to
    #[arg(long, value_name = "NAME", value_parser = site_name)]
    pub(crate) site: String,

    /// Create nothing. With -o yaml, this gives manifests to keep in Git
    #[arg(long)]
    dry_run: bool,

    /// Print the new Devices as json or yaml
    #[arg(short, long, value_name = "FORMAT")]
    pub(crate) output: Option<Document>,
}

fn site_name(text: &str) -> Result<String, &'static str> {
    let valid = (1..=50).contains(&text.len()) && slug(text).replace('-', "") == text.replace('-', "");
    if valid { Ok(text.to_owned()) } else { Err("a Site's name is at most 50 lower-case letters, digits and hyphens") }
}

/// Any text, as lower-case words joined by hyphens.
pub(crate) fn slug(text: &str) -> String {
    let ascii = deunicode::deunicode(text).to_lowercase();
    ascii.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

/// Makes a slug start with a letter, as the name of a Service must.
pub(crate) fn as_name(slug: String) -> String {
    if slug.starts_with(|c: char| c.is_ascii_digit()) { format!("device-{slug}") } else { slug }
}

/// The namespace's Devices by name, whichever Site they belong to.
pub(crate) async fn existing(cluster: &Cluster) -> anyhow::Result<BTreeMap<String, Device>> {
    let (api, mut page) =
        (Api::<Device>::namespaced(cluster.kube.clone(), &cluster.namespace), ListParams::default().limit(500));
    let mut devices = BTreeMap::new();
    loop {
        let list = within_deadline(api.list(&page))
            .await
            .with_context(|| format!("cannot list Devices in {}", cluster.namespace))?;
        page.continue_token = list.metadata.continue_.filter(|token| !token.is_empty());
        devices.extend(list.items.into_iter().map(|device| (device.name_any(), device)));
        if page.continue_token.is_none() {
            return Ok(devices);
        }
    }
}

impl DeclareArgs {
    pub(crate) fn device(&self, cluster: &Cluster, name: &str, mac: Mac, expected_ip: Option<Ipv4Addr>) -> Device {
        let mut device = Device::new(
            name,
            DeviceSpec { mac: mac.into(), expected_ip: expected_ip.map(Into::into), ports: Vec::new() },
        );
        device.metadata.namespace = Some(cluster.namespace.clone());
        device.labels_mut().insert(SITE_LABEL.to_owned(), self.site.clone());
        device
    }

    /// Creates each Device, or where it is paired with a stored one, updates that.
    pub(crate) async fn declare(&self, cluster: &Cluster, devices: &[(Option<&Device>, Device)]) -> anyhow::Result<()> {
        for (stored, device) in devices {
            let write = stored.map_or_else(|| Some(Write::create(device)), |stored| Write::patch(stored, device));
            let done = match (stored, &write) {
                (None, _) => "created",
                (_, Some(_)) => "configured",
                (_, None) => "unchanged",
            };
            if let Some(write) = write.filter(|_| !self.dry_run) {
                cluster.writer.send(&write).await?;
            }
            if self.output.is_none() {
                // A reader that has gone must not leave the job half done.
                drop(say(format_args!(
                    "device/{} {done}{}",
                    device.name_any(),
                    if self.dry_run { " (dry run)" } else { "" }
                )));
            }
        }
        let Some(document) = self.output else { return Ok(()) };
        let manifest = |(_, it): &(_, Device)| {
            let metadata =
                serde_json::json!({"name": it.name_any(), "namespace": it.namespace(), "labels": it.labels()});
            serde_json::json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Device", "metadata": metadata, "spec": it.spec})
        };
        document.print(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": devices.iter().map(manifest).collect::<Vec<_>>()}))
    }
}
