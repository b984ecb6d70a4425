//! Making Devices, for `import` and `adopt`.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
};

use anyhow::Context;
use arpscope_api::{Client, Device, DeviceSpec, SITE_LABEL, Write, within_deadline};
use arpscope_notation::Mac;
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectList},
};

use crate::{
    cluster::Cluster,
    output::{Document, say},
};

/// The longest name of a Device, which must also serve as a Service's.
pub(crate) const MAX_NAME: usize = 63;

#[derive(clap::Args)]
pub(crate) struct DeclareArgs {
    /// The Site that the Devices belong to
    #[arg(long, value_name = "NAME", value_parser = site_name)]
    pub(crate) site: String,

    /// Create nothing. With -o yaml, this gives manifests to keep in Git
    #[arg(long, value_name = "client", num_args = 0..=1, require_equals = true, default_missing_value = "client", default_value = "none")]
    #[arg(hide_default_value = true, hide_possible_values = true)]
    dry_run: DryRun,

    /// Print the new Devices as json or yaml
    #[arg(short, long, value_name = "FORMAT")]
    pub(crate) output: Option<Document>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DryRun {
    None,
    Client,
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

/// Reads a list page by page, keeping only what `keep` makes of each item.
async fn gather<K: Clone, T, C: Default + Extend<T>>(
    mut page: ListParams,
    list: impl AsyncFn(&ListParams) -> kube::Result<ObjectList<K>>,
    keep: fn(K) -> T,
) -> anyhow::Result<C> {
    let mut kept = C::default();
    page.limit = Some(500);
    loop {
        let ObjectList { items, metadata, .. } = within_deadline(list(&page)).await.context("cannot list Devices")?;
        kept.extend(items.into_iter().map(keep));
        page.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(kept);
        }
    }
}

/// The names of the namespace's Devices, whichever Site they belong to.
pub(crate) async fn taken_names(cluster: &Cluster) -> anyhow::Result<BTreeSet<String>> {
    let api = Api::<Device>::namespaced(cluster.kube.clone(), &cluster.namespace);
    gather(ListParams::default(), async |page| api.list_metadata(page).await, |device| device.name_any()).await
}

/// One Site's Devices in the namespace, by name.
pub(crate) async fn existing(cluster: &Cluster, site: &str) -> anyhow::Result<BTreeMap<String, Device>> {
    let api = Api::<Device>::namespaced(cluster.kube.clone(), &cluster.namespace);
    let of_site = ListParams::default().labels(&format!("{SITE_LABEL}={site}"));
    gather(of_site, async |page| api.list(page).await, |device| (device.name_any(), device)).await
}

impl DeclareArgs {
    /// A new Device of the Site, in the chosen namespace.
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
        let dry_run = self.dry_run == DryRun::Client;
        for (stored, device) in devices {
            let write = stored.map_or_else(|| Some(Write::create(device)), |stored| Write::patch(stored, device));
            let done = match (stored, &write) {
                (None, _) => "created",
                (_, Some(_)) => "configured",
                (_, None) => "unchanged",
            };
            if let Some(write) = write
                && !dry_run
            {
                cluster.writer.send(&write).await?;
            }
            if self.output.is_none() {
                // A closed pipe must not stop the remaining Devices from being written.
                drop(say(format_args!(
                    "device/{} {done}{}",
                    device.name_any(),
                    if dry_run { " (dry run)" } else { "" }
                )));
            }
        }
        let Some(document) = self.output else { return Ok(()) };
        let manifest = |(_, device): &(_, Device)| {
            let metadata = serde_json::json!({"name": device.name_any(), "namespace": device.namespace(), "labels": device.labels()});
            serde_json::json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Device", "metadata": metadata, "spec": device.spec})
        };
        document.print(&serde_json::json!({"apiVersion": "v1", "kind": "List", "items": devices.iter().map(manifest).collect::<Vec<_>>()}))
    }
}
