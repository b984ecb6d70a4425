//! Finding what a machine's or a Device's URL names.

use arpscope_api::{Device, ObjectKey};
use arpscope_notation::Mac;
use serde::Deserialize;

use super::wording::{self, MachineRow};
use crate::{
    access::Viewer,
    store::Subject,
    web::{Console, Failure, params::require_site_access},
};

#[derive(Deserialize)]
pub(super) struct Named {
    pub(super) site: String,
    mac: Option<String>,
    namespace: Option<String>,
    name: Option<String>,
}

/// The index's data about a machine or a Device.
pub(super) struct Found {
    pub(super) site: String,
    /// A MAC that is declared stands for its Device.
    pub(super) subject: Subject,
    pub(super) device: Option<Device>,
    /// The current row. None for a subject that only history knows.
    pub(super) machine: Option<MachineRow>,
    pub(super) seen_by: Vec<String>,
    /// What the switch port of a machine that has gone is doing.
    pub(super) port_verdict: Option<String>,
    /// The namespaces in which the Site's Devices may be.
    pub(super) namespaces: Vec<String>,
}

impl Found {
    pub(super) fn url(&self) -> String {
        match &self.subject {
            Subject::Machine(mac) => wording::machine_url(&self.site, *mac),
            Subject::Device(key) => wording::device_url(&self.site, &key.namespace, &key.name),
        }
    }
}

impl Named {
    pub(super) fn machine(site: &str, mac: Mac) -> Self {
        Self { site: site.to_owned(), mac: Some(mac.to_string()), namespace: None, name: None }
    }

    pub(super) fn device(site: &str, ObjectKey { namespace, name }: ObjectKey) -> Self {
        Self { site: site.to_owned(), mac: None, namespace: Some(namespace), name: Some(name) }
    }

    pub(super) fn find(self, console: &Console, viewer: &Viewer) -> Result<Found, Failure> {
        let Self { site, mac, namespace, name } = self;
        require_site_access(viewer, &site)?;
        let mac: Option<Mac> =
            mac.map(|mac| mac.parse()).transpose().map_err(|error| Failure::not_found(format!("{error}.")))?;
        let key = ObjectKey::new(&namespace.unwrap_or_default(), &name.unwrap_or_default());
        let view = console.index.view(&site);
        let device = match mac {
            Some(mac) => view.device_with_mac(mac),
            None => view.device(&key),
        };
        let (subject, row) = match (device, mac) {
            (Some(device), _) => (Subject::Device(ObjectKey::of(&device.metadata)), Some(view.device_row(device))),
            (None, Some(mac)) => (Subject::Machine(mac), view.row_of_mac(mac)),
            (None, None) => (Subject::Device(key), None),
        };
        let status = view.site().and_then(|site| site.status.as_ref());
        Ok(Found {
            port_verdict: row.as_ref().and_then(|row| view.port_verdict(row)),
            seen_by: row.as_ref().map(|row| view.seen_by(row)).unwrap_or_default(),
            machine: row.map(|view| MachineRow { site: site.clone(), view }),
            device: device.cloned(),
            namespaces: status.map(|status| status.namespaces.clone()).unwrap_or_default(),
            site,
            subject,
        })
    }
}
