//! The agent's metrics. No label holds an address or a MAC unless the user opts in.

use std::collections::BTreeMap;

use arpscope_api::Report;
use arpscope_daemon::Registry;
use arpscope_model::{EventKind, Evidence, FaultKind, LinkState, State};
use arpscope_scan::{Ignored, Monitor};
use prometheus::{GaugeVec, IntCounter, IntCounterVec};

use super::report::StatusWriterMetrics;

pub(super) struct Metrics {
    pub(super) registry: Registry,
    pub(super) status_writer: StatusWriterMetrics,
    pub(super) checkpoints: IntCounterVec,
    each_device: Option<GaugeVec>,
    families: Families,
}

/// The metrics that have a series for each interface.
#[derive(Clone)]
struct Families {
    devices: GaugeVec,
    faults: GaugeVec,
    link_up: GaugeVec,
    targets: GaugeVec,
    sweep_duration: GaugeVec,
    sweep_loss: GaugeVec,
    sweep_complete: GaugeVec,
    sweeps: IntCounterVec,
    probes: IntCounterVec,
    received: IntCounterVec,
    dropped: IntCounterVec,
    ignored: IntCounterVec,
    changes: IntCounterVec,
    announcements: IntCounterVec,
    requests: IntCounterVec,
}

impl Metrics {
    pub(super) fn new(each_device: bool) -> Self {
        let registry = Registry::new("agent");
        let gauge = |name: &str, help: &str| registry.gauge(name, help, &["interface"]);
        let counter = |name: &str, help: &str| registry.counter(name, help, &["interface"]);
        let by_reason = |name: &str, help: &str| registry.counter(name, help, &["interface", "reason"]);
        let families = Families {
            devices: registry.gauge("devices", "Addresses in the inventory, by state.", &["interface", "state"]),
            faults: registry.gauge(
                "lan_faults",
                "Faults of the LAN itself that the agent has evidence of, whatever its Site declares.",
                &["interface", "kind"],
            ),
            link_up: gauge("link_up", "1 while the LAN can be heard."),
            targets: gauge("target_addresses", "Addresses that are watched."),
            sweep_duration: gauge("sweep_duration_seconds", "How long the last sweep took."),
            sweep_loss: gauge("sweep_loss_ratio", "The share of probes that the last sweep lost."),
            sweep_complete: gauge("sweep_complete", "0 if the last sweep may have missed devices."),
            sweeps: counter("sweeps_total", "Sweeps finished."),
            probes: counter("probes_sent_total", "ARP requests sent."),
            received: counter("frames_received_total", "ARP frames read."),
            dropped: counter("frames_dropped_total", "ARP frames that the kernel had no room for."),
            ignored: by_reason("frames_ignored_total", "ARP frames that said nothing about a device."),
            announcements: counter(
                "announcements_received_total",
                "Frames read in the protocols that give identities.",
            ),
            requests: counter(
                "identify_requests_total",
                "Identify requests, with look-ups that had no resolver to go to.",
            ),
            changes: by_reason("changes_total", "Changes in the inventory, by their Event's reason."),
        };
        let help = "With --device-metrics: 1 for a listed device that answers, 0 for one that is Offline.";
        Self {
            status_writer: StatusWriterMetrics::new(&registry),
            checkpoints: registry.counter("checkpoint_writes_total", "Writes of the checkpoint.", &["result"]),
            each_device: each_device
                .then(|| registry.gauge("discovered_device_up", help, &["interface", "ip", "mac", "vendor"])),
            families,
            registry,
        }
    }

    pub(super) fn segment(&self, key: &str) -> SegmentMetrics {
        let families = self.families.clone();
        // Create the counters at zero, so that Prometheus sees their first increase.
        families.sweeps.with_label_values(&[key]);
        for reason in EventKind::announced().map(EventKind::name) {
            families.changes.with_label_values(&[key, reason]);
        }
        let ignored = Ignored::ALL.map(|reason| (reason, families.ignored.with_label_values(&[key, reason.name()])));
        SegmentMetrics {
            key: key.to_owned(),
            probes: families.probes.with_label_values(&[key]),
            received: families.received.with_label_values(&[key]),
            dropped: families.dropped.with_label_values(&[key]),
            announcements: families.announcements.with_label_values(&[key]),
            requests: families.requests.with_label_values(&[key]),
            ignored: ignored.into(),
            counted_sweep: None,
            families,
        }
    }

    pub(super) fn show_devices(&self, report: &Report) {
        let Some(gauge) = &self.each_device else { return };
        gauge.reset();
        for (interface, watched) in &report.interfaces {
            for (ip, device) in &watched.devices {
                for (mac, holder) in device.holders().filter(|(_, holder)| holder.state != State::Unknown) {
                    let labels =
                        [interface, &ip.to_string(), &mac.to_string(), holder.vendor.as_deref().unwrap_or_default()];
                    gauge.with_label_values(&labels).set(holder.state.is_present().into());
                }
            }
        }
    }
}

/// One interface's series. They are removed from the registry when this is dropped.
pub(super) struct SegmentMetrics {
    key: String,
    families: Families,
    pub(super) probes: IntCounter,
    pub(super) received: IntCounter,
    pub(super) dropped: IntCounter,
    pub(super) announcements: IntCounter,
    pub(super) requests: IntCounter,
    ignored: BTreeMap<Ignored, IntCounter>,
    counted_sweep: Option<std::time::Instant>,
}

impl SegmentMetrics {
    pub(super) fn count_ignored(&self, reason: Ignored) {
        if let Some(counter) = self.ignored.get(&reason) {
            counter.inc();
        }
    }

    pub(super) fn count_change(&self, reason: &str) {
        self.families.changes.with_label_values(&[self.key.as_str(), reason]).inc();
    }

    pub(super) fn count_sweep(&mut self, monitor: &Monitor) {
        let began = monitor.last_sweep().map(|sweep| sweep.began);
        if std::mem::replace(&mut self.counted_sweep, began) == began {
            return;
        }
        let families = &self.families;
        let key = &[&self.key];
        let Some(sweep) = monitor.last_sweep() else {
            for gauge in [&families.sweep_duration, &families.sweep_loss, &families.sweep_complete] {
                let _ = gauge.remove_label_values(key);
            }
            return;
        };
        families.sweeps.with_label_values(key).inc();
        families.sweep_duration.with_label_values(key).set(sweep.duration.as_secs_f64());
        families.sweep_loss.with_label_values(key).set(sweep.outcome.loss_ratio);
        families.sweep_complete.with_label_values(key).set(sweep.outcome.complete.into());
    }

    pub(super) fn show(&self, monitor: &Monitor, counts: &BTreeMap<State, u32>) {
        for state in State::ALL {
            let count = counts.get(&state).copied().unwrap_or(0);
            self.families.devices.with_label_values(&[self.key.as_str(), state.name()]).set(count.into());
        }
        self.families.link_up.with_label_values(&[&self.key]).set((monitor.link_state() == LinkState::Up).into());
        self.families.targets.with_label_values(&[&self.key]).set(monitor.policy().listen.len() as f64);
    }

    pub(super) fn show_faults(&self, faults: &[Evidence]) {
        let here =
            faults.iter().filter(|evidence| evidence.interface.as_deref() == Some(&self.key) && !evidence.came_first);
        for kind in FaultKind::ALL {
            let count = here.clone().filter(|evidence| evidence.fault.kind == kind).count();
            self.families.faults.with_label_values(&[self.key.as_str(), kind.name()]).set(count as f64);
        }
    }
}

impl Drop for SegmentMetrics {
    fn drop(&mut self) {
        let all = &self.families;
        let key = self.key.as_str();
        for gauge in [&all.link_up, &all.targets, &all.sweep_duration, &all.sweep_loss, &all.sweep_complete] {
            let _ = gauge.remove_label_values(&[key]);
        }
        for counter in [&all.sweeps, &all.probes, &all.received, &all.dropped, &all.announcements, &all.requests] {
            let _ = counter.remove_label_values(&[key]);
        }
        for state in State::ALL {
            let _ = all.devices.remove_label_values(&[key, state.name()]);
        }
        for kind in FaultKind::ALL {
            let _ = all.faults.remove_label_values(&[key, kind.name()]);
        }
        for reason in Ignored::ALL {
            let _ = all.ignored.remove_label_values(&[key, reason.name()]);
        }
        for reason in EventKind::announced().map(EventKind::name) {
            let _ = all.changes.remove_label_values(&[key, reason]);
        }
    }
}
