//! Choosing the rows of an export.

use arpscope_api::ObjectKey;
use serde::{Deserialize, Serialize};

use super::{LabelSelector, Question, is_default};
use crate::{Export, Fleet, LanView, MachineView, Role};

/// Which rows of the register to export.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Register {
    /// Only the Devices in this namespace.
    #[serde(skip_serializing_if = "is_default")]
    pub namespace: Option<String>,
    /// Only the rows with these labels.
    #[serde(skip_serializing_if = "is_default")]
    pub selector: Option<LabelSelector>,
    /// Whether to add the unknown machines, guests and strays.
    #[serde(skip_serializing_if = "is_default")]
    pub undeclared: bool,
}

impl Register {
    fn rows(&self, fleet: &Fleet, view: &LanView) -> Vec<MachineView> {
        let mut rows = Vec::new();
        // The register also holds the Devices in namespaces that the controller ignores.
        for (_, device) in view.id().site().into_iter().flat_map(|site| fleet.devices().group(site)) {
            let key = ObjectKey::of(&device.metadata);
            if self.namespace.as_ref().is_none_or(|namespace| *namespace == key.namespace) {
                let is_honoured = view.device(&key).is_some();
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
            rows.retain(|row| selector.selects(fleet, view, row));
        }
        rows
    }
}

impl Question for Register {
    const PATH: &'static str = "/api/plugin/export";
    type Answer = Export;

    fn answer(&self, fleet: &Fleet, view: &LanView) -> Export {
        let site = view.id().site().unwrap_or_default();
        let mut export = Export::default();
        for row in self.rows(fleet, view) {
            let device = row.profile.device.as_ref().and_then(|declared| fleet.device(site, &declared.key()));
            export.push(site, &row, device);
        }
        export
    }
}
