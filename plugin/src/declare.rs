//! Writing Devices, for `import`, `adopt` and `netbox pull`.

use std::cell::Cell;

use arpscope_api::{Client, Device, DeviceSpec, SITE_LABEL, Write};
use arpscope_fleet::Field;
use arpscope_notation::text::{printable, quoted};
use futures::{StreamExt, future::ready, stream};
use kube::ResourceExt;
use serde_json::json;

use crate::{
    cluster::Cluster,
    output::{Document, progress_bar, say, tell},
};

/// The most writes at once: enough to keep an API server busy across a slow link, and few enough for its default fair
/// share to admit.
const WRITES_IN_FLIGHT: usize = 32;

#[derive(clap::Args)]
pub(crate) struct DeclareArgs {
    /// Write nothing. With -o yaml, this gives manifests to keep in Git
    #[arg(long, value_name = "client", num_args = 0..=1, require_equals = true, default_missing_value = "client", default_value = "none")]
    #[arg(hide_default_value = true, hide_possible_values = true)]
    dry_run: DryRun,

    /// Print the Devices as json or yaml
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Document>,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum DryRun {
    None,
    Client,
}

/// A Device as it should be.
#[derive(Debug)]
pub(crate) struct DesiredDevice<'a> {
    /// The Device as the cluster has it. None if it has yet to be created.
    pub(crate) stored: Option<&'a Device>,
    pub(crate) device: Device,
}

impl<'a> DesiredDevice<'a> {
    pub(crate) fn new(site: &str, namespace: &str, name: &str, spec: DeviceSpec) -> Self {
        let mut device = Device::new(name, spec);
        device.metadata.namespace = Some(namespace.to_owned());
        device.labels_mut().insert(SITE_LABEL.to_owned(), site.to_owned());
        Self { stored: None, device }
    }

    pub(crate) fn as_stored(stored: &'a Device) -> Self {
        Self { stored: Some(stored), device: stored.clone() }
    }

    fn write(&self) -> Option<Write> {
        self.stored.map_or_else(|| Some(Write::create(&self.device)), |stored| Write::patch(stored, &self.device))
    }

    /// Describes the changes to a stored Device, with a line for each field.
    fn differences(&self) -> impl Iterator<Item = String> {
        Field::editable().filter_map(|field| {
            let old = field.of(self.stored?);
            let new = field.of(&self.device);
            (old != new).then(|| format!("{field}: {} -> {}", quoted(&old), quoted(&new)))
        })
    }

    fn manifest(&self) -> serde_json::Value {
        let device = &self.device;
        let metadata = json!({"name": device.name_any(), "namespace": device.namespace(), "labels": device.labels()});
        json!({"apiVersion": "edge.arpscope.dev/v1alpha1", "kind": "Device", "metadata": metadata, "spec": device.spec})
    }
}

impl DeclareArgs {
    pub(crate) fn is_dry_run(&self) -> bool {
        self.dry_run == DryRun::Client
    }

    /// Prints a line such as `device/till-1 created`, unless standard output is for a document.
    pub(crate) fn report(&self, device: &Device, done: &str) {
        if self.output.is_none() {
            // A closed pipe must not stop the remaining Devices from being written.
            drop(say(format_args!(
                "device/{} {done}{}",
                device.name_any(),
                if self.is_dry_run() { " (dry run)" } else { "" }
            )));
        }
    }

    /// Creates or updates each Device. With `lists_changes`, each changed field goes on standard output too.
    pub(crate) async fn declare(
        &self,
        cluster: &Cluster,
        devices: &[DesiredDevice<'_>],
        lists_changes: bool,
    ) -> anyhow::Result<()> {
        let bar = progress_bar(devices.len());
        let has_failed = Cell::new(false);
        let write = async |wanted| {
            let write = DesiredDevice::write(wanted);
            let result = match &write {
                Some(write) if !self.is_dry_run() => cluster.writer.send(write).await.map(drop),
                _ => Ok(()),
            };
            (wanted, write.is_some(), result)
        };
        // After a failure, the writes that are under way are still waited for and reported.
        let mut results =
            stream::iter(devices).take_while(|_| ready(!has_failed.get())).map(write).buffered(WRITES_IN_FLIGHT);
        let mut failure = None;
        while let Some((wanted, was_written, result)) = results.next().await {
            match result {
                Ok(()) => bar.suspend(|| self.report_in_full(wanted, was_written, lists_changes)),
                Err(error) => {
                    has_failed.set(true);
                    failure.get_or_insert(error);
                }
            }
            bar.inc(1);
        }
        bar.finish_and_clear();
        if let Some(error) = failure {
            anyhow::bail!("{error}; once that is put right, it is safe to run this again");
        }
        let Some(document) = self.output else { return Ok(()) };
        document.print(&json!({"apiVersion": "v1", "kind": "List", "items": devices.iter().map(DesiredDevice::manifest).collect::<Vec<_>>()}))
    }

    fn report_in_full(&self, wanted: &DesiredDevice<'_>, was_written: bool, lists_changes: bool) {
        let done = match wanted.stored {
            None => "created",
            Some(_) if was_written => "configured",
            Some(_) => "unchanged",
        };
        self.report(&wanted.device, done);
        for difference in wanted.differences() {
            if lists_changes && self.output.is_none() {
                drop(say(format_args!("  {}", printable(&difference))));
            } else {
                tell("note", &format!("{}: {difference}", wanted.device.name_any()));
            }
        }
    }
}
