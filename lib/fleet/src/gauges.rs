//! The metrics about Sites and Devices that the alert rules read. A controller exports them for its own cluster, and a hub
//! for the others.

use arpscope_api::{Device, SiteSummary};
use arpscope_daemon::Registry;
use arpscope_model::{Fault, FaultKind, SwitchState};
use kube::ResourceExt;
use prometheus::GaugeVec;

use crate::Wiring;

/// One scrape's series.
pub struct SiteGauges {
    observed: GaugeVec,
    devices: GaugeVec,
    missing: GaugeVec,
    unobserved: GaugeVec,
    unknown: GaugeVec,
    guests: GaugeVec,
    strays: GaugeVec,
    faults: GaugeVec,
    device_up: GaugeVec,
    device_unobserved: GaugeVec,
    device_port: GaugeVec,
    switch_ready: GaugeVec,
}

impl SiteGauges {
    /// Declares the metrics. `observed_by` has the labels of `arpscope_site_observed`.
    pub fn new(registry: &Registry, observed_by: &[&str]) -> Self {
        let of_site = |name: &str, help: &str| registry.gauge(name, help, &["site"]);
        let of_device = |name: &str, help: &str| registry.gauge(name, help, &["namespace", "name", "site"]);
        Self {
            observed: registry.gauge(
                "site_observed",
                "1 while a live agent, on a link that is up, hears the Site's LAN.",
                observed_by,
            ),
            devices: registry.gauge(
                "site_devices",
                "A Site's machines that are Online or Offline, and its addresses that are in Conflict.",
                &["site", "state"],
            ),
            missing: of_site("site_missing_devices", "Declared Devices that are Offline, and not Optional."),
            unobserved: of_site(
                "site_unobserved_devices",
                "Required Devices of which no agent can tell whether they answer.",
            ),
            unknown: of_site("site_unknown_devices", "Machines that answer and that nobody declared, guests aside."),
            guests: of_site("site_guests", "Machines that answer and match one of the Site's guest rules."),
            strays: of_site(
                "site_strays",
                "Machines that are heard only from outside the targets, or ask for DHCP in vain.",
            ),
            faults: registry.gauge("site_faults", "The faults of a Site's LAN itself, by kind.", &["site", "kind"]),
            device_up: of_device(
                "device_up",
                "1 if a declared Device answers, 0 if it is missing. It has no series while that can't be known, or an \
                 Optional one is away.",
            ),
            device_unobserved: of_device(
                "device_unobserved",
                "Always 1, for each required Device of which no agent can tell whether it answers.",
            ),
            device_port: registry.gauge(
                "missing_device_port",
                "Always 1, labelled with the switch port that a missing Device was last seen on.",
                &["namespace", "name", "site", "switch", "port"],
            ),
            switch_ready: registry.gauge(
                "switch_ready",
                "1 if a Switch's last poll read every table.",
                &["site", "switch"],
            ),
        }
    }

    /// Shows whether a Site is observed.
    pub fn show_observed(&self, labels: &[&str], is_observed: bool) {
        self.observed.with_label_values(labels).set(is_observed.into());
    }

    /// Shows a Site's counts.
    pub fn show_summary(&self, site: &str, summary: SiteSummary) {
        for (state, count) in
            [("Online", summary.online), ("Offline", summary.offline), ("Conflict", summary.conflicts)]
        {
            self.devices.with_label_values(&[site, state]).set(count.into());
        }
        for (gauge, count) in [
            (&self.missing, summary.missing),
            (&self.unobserved, summary.unobserved),
            (&self.unknown, summary.unknown),
            (&self.guests, summary.guests),
            (&self.strays, summary.strays),
        ] {
            gauge.with_label_values(&[site]).set(count.into());
        }
    }

    /// Shows a Site's faults.
    pub fn show_faults(&self, site: &str, faults: &[Fault]) {
        for kind in FaultKind::ALL {
            let count = faults.iter().filter(|fault| fault.kind == kind).count();
            self.faults.with_label_values(&[site, kind.name()]).set(count as f64);
        }
    }

    /// Shows a Site's Switches.
    pub fn show_switches(&self, site: &str, wiring: &Wiring) {
        for branch in wiring.tree() {
            let is_ready = branch.switch.state() == SwitchState::Ready;
            self.switch_ready.with_label_values(&[site, branch.name]).set(is_ready.into());
        }
    }

    /// Shows a Device. Unless its status `is_current`, it counts as unobserved.
    pub fn show_device(&self, site: &str, device: &Device, is_current: bool) {
        let Some(status) = &device.status else { return };
        let labels = [&device.namespace().unwrap_or_default(), &device.name_any(), site];
        if let Some(place) = status.attachment.as_ref().filter(|_| device.is_missing()) {
            self.device_port.with_label_values(&[&labels[..], &[&place.switch, &place.port]].concat()).set(1.0);
        }
        if is_current && (status.state.is_present() || device.is_missing()) {
            self.device_up.with_label_values(&labels).set(status.state.is_present().into());
        } else if device.must_be_observed() {
            self.device_unobserved.with_label_values(&labels).set(1.0);
        }
    }
}
