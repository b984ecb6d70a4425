//! `export`: the register, in a form that `import` reads back.

use std::{
    collections::BTreeSet,
    io::{self, IsTerminal, Write},
};

use arpscope_api::SITE_LABEL;
use arpscope_fleet::{Export, ExportError, Fleet, LanView, MachineView, Role};
use kube::{
    ResourceExt,
    core::{Selector, SelectorExt},
};

use crate::{cluster::Cluster, fleet::FleetWatch, output::tell, selector, sheet::MAX_ROWS};

/// Print the register: every declared Device, with its fields and what has been observed of it
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this Site's
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// Only those with these labels, their own or their Site's
    #[arg(short = 'l', long, value_parser = selector::parse)]
    selector: Option<Selector>,

    /// Also list the unknown machines, guests and strays. Import skips those, unless they have been given a name
    #[arg(long)]
    undeclared: bool,

    /// The form of the register
    #[arg(short, long, value_name = "FORMAT", default_value = "csv")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    Csv,
    Json,
    Xlsx,
}

impl Format {
    pub(crate) fn write(self, export: &Export) -> Result<Vec<u8>, ExportError> {
        match self {
            Self::Csv => export.csv(),
            Self::Json => Ok(export.json()),
            Self::Xlsx => export.xlsx(),
        }
    }
}

impl Args {
    fn rows(&self, fleet: &Fleet, view: &LanView, namespace: Option<&String>) -> Vec<MachineView> {
        let mut rows = Vec::new();
        // The register also holds the Devices in namespaces that the controller ignores.
        for (key, device) in view.id().site().into_iter().flat_map(|site| fleet.devices().group(site)) {
            if namespace.is_none_or(|namespace| *namespace == key.namespace) {
                let is_honoured = view.device(key).is_some();
                rows.push(if is_honoured { view.device_row(device) } else { MachineView::of_unobserved(device) });
            }
        }
        if self.undeclared {
            let has_no_name = |row: &MachineView| row.profile.known_as.is_none() && row.profile.role != Role::Proxied;
            let mut undeclared: Vec<MachineView> = view.undeclared_rows().filter(has_no_name).collect();
            undeclared.sort_by_key(|row| (!row.profile.state.is_present(), row.profile.addresses.first().copied()));
            rows.append(&mut undeclared);
        }
        if let Some(selector) = &self.selector {
            rows.retain(|row| selector.matches(&selector::labels(fleet, view, row)));
        }
        rows
    }
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    anyhow::ensure!(
        args.output != Format::Xlsx || !io::stdout().is_terminal(),
        "a workbook is not text: add `> register.xlsx`"
    );
    let fleet_watch = FleetWatch::load(cluster, args.site.as_deref()).await?;
    let fleet = &fleet_watch.fleet;
    let namespace = cluster.named_namespace.as_ref().filter(|_| !cluster.all_namespaces);
    let mut export = Export::default();
    let mut warnings = BTreeSet::new();
    for lan_id in fleet_watch.lan_ids() {
        let rows = args.rows(fleet, &fleet_watch.view(&lan_id), namespace);
        if !rows.is_empty() {
            warnings.extend(fleet_watch.warnings(&lan_id));
        }
        for row in &rows {
            let device = row.profile.device.as_ref().and_then(|declared| fleet.devices().get(&declared.key()));
            export.push(lan_id.site().unwrap_or_default(), row, device.map(AsRef::as_ref));
        }
    }
    let siteless = fleet.devices().iter().filter(|(_, device)| !device.labels().contains_key(SITE_LABEL));
    warnings.extend(siteless.map(|(key, _)| format!("Device {key} is left out, because it has no label {SITE_LABEL}")));
    if export.row_count() > MAX_ROWS {
        warnings
            .insert(format!("import takes at most {MAX_ROWS} rows, so export one Site at a time to edit the register"));
    }
    for warning in &warnings {
        tell("warning", warning);
    }
    Ok(io::stdout().write_all(&args.output.write(&export)?)?)
}
