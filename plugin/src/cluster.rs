//! The plugin's direct reads of Sites and Devices, and where new Devices go.

use std::collections::BTreeSet;

use anyhow::Context;
use arpscope_api::{Device, Guarded, Live, SITE_LABEL, Site, within_deadline};
use kube::{
    Api, ResourceExt,
    api::{ListParams, ObjectList},
};

use crate::{kubeconfig::ClusterArgs, output::tell};

/// A connection to the cluster.
pub(crate) struct Cluster {
    /// The client for reads.
    pub(crate) kube: kube::Client,
    /// The client for writes.
    pub(crate) writer: Live,
    /// The namespace that the user passed with `-n`.
    pub(crate) named_namespace: Option<String>,
}

/// Reads a list page by page.
async fn gather<K: Clone>(
    mut page: ListParams,
    list: impl AsyncFn(&ListParams) -> kube::Result<ObjectList<K>>,
) -> kube::Result<Vec<K>> {
    let mut all = Vec::new();
    page.limit = Some(500);
    loop {
        let ObjectList { items, metadata, .. } = within_deadline(list(&page)).await?;
        all.extend(items);
        page.continue_token = metadata.continue_.filter(|token| !token.is_empty());
        if page.continue_token.is_none() {
            return Ok(all);
        }
    }
}

impl Cluster {
    pub(crate) async fn connect(args: &ClusterArgs) -> anyhow::Result<Self> {
        anyhow::ensure!(
            args.console.is_none(),
            "--console is only for devices, whohas, history, export, report, replace, incidents, acknowledge and \
             maintenance: for this command, pass the cluster's --context"
        );
        let kube = args.client().await?;
        let writer = Live::new(kube.clone(), "kubectl-arpscope");
        Ok(Self { kube, writer, named_namespace: args.namespace.clone() })
    }

    /// Has the log of edits give NetBox as the tool.
    pub(crate) fn writing_for_netbox(self) -> Self {
        Self { writer: Live::new(self.kube.clone(), "arpscope-netbox"), ..self }
    }

    /// The Site of this name, without any field that a newer release wrote and this one can't read.
    pub(crate) async fn site(&self, name: &str) -> anyhow::Result<Option<Site>> {
        let api = Api::<Guarded<Site>>::all(self.kube.clone());
        let found = within_deadline(api.get_opt(name)).await.context("cannot read the Site")?;
        found.map(|site| site.into_readable().context("cannot read the Site: try a newer plugin")).transpose()
    }

    /// The namespaces in which the controller honours these Sites' Devices. The list is empty if no Site has a status
    /// yet.
    pub(crate) async fn honoured(&self, sites: impl IntoIterator<Item = &str>) -> anyhow::Result<Vec<String>> {
        let mut found = None;
        for site in sites {
            match self.site(site).await? {
                Some(site) => found = site.status.or(found),
                None => {
                    let undo = format!("kubectl delete devices.edge.arpscope.dev -A -l {SITE_LABEL}={site}");
                    tell("warning", &format!("{site} is not yet a Site; if that is a typo, undo it with: {undo}"));
                }
            }
        }
        if found.is_none() {
            // Every Site's status lists the same namespaces, so any Site will do.
            let api = Api::<Guarded<Site>>::all(self.kube.clone());
            let others =
                within_deadline(api.list(&ListParams::default().limit(1))).await.context("cannot list Sites")?;
            found = others.items.into_iter().find_map(|site| site.into_readable()?.status);
        }
        Ok(found.map(|status| status.namespaces).unwrap_or_default())
    }

    /// Chooses one of the honoured namespaces for new Devices.
    pub(crate) fn namespace_among(&self, honoured: &[String]) -> anyhow::Result<String> {
        let wanted = self.named_namespace.clone().unwrap_or_else(|| self.kube.default_namespace().to_owned());
        match honoured {
            [] => tell("warning", &format!("check that the chart's namespaces holds {wanted}")),
            _ if honoured.contains(&wanted) => {}
            [only] if self.named_namespace.is_none() => return Ok(only.clone()),
            _ => anyhow::bail!("Devices in {wanted} would be ignored: pass -n with one of {}", honoured.join(", ")),
        }
        Ok(wanted)
    }

    /// The namespace for one Site's new Devices.
    pub(crate) async fn namespace_for(&self, site: &str) -> anyhow::Result<String> {
        self.namespace_among(&self.honoured([site]).await?)
    }

    /// The names of a namespace's Devices, whichever Site they belong to.
    pub(crate) async fn taken_names(&self, namespace: &str) -> anyhow::Result<BTreeSet<String>> {
        let api = Api::<Device>::namespaced(self.kube.clone(), namespace);
        let devices = gather(ListParams::default(), async |page| api.list_metadata(page).await).await;
        Ok(devices.context("cannot list Devices")?.iter().map(ResourceExt::name_any).collect())
    }

    /// These Sites' Devices in a namespace.
    pub(crate) async fn devices(&self, namespace: &str, sites: &[&str]) -> anyhow::Result<Vec<Device>> {
        let api = Api::<Device>::namespaced(self.kube.clone(), namespace);
        let of_sites = ListParams::default().labels(&format!("{SITE_LABEL} in ({})", sites.join(",")));
        gather(of_sites, async |page| api.list(page).await).await.context("cannot list Devices")
    }
}
