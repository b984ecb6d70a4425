//! `forget`: erase an undeclared machine from everything that arpscope keeps of a Site.

use std::time::Duration;

use anyhow::{Context, bail, ensure};
use arpscope_api::{Client, Erasure, ErasureOutcome, ErasureProgress, Historian, Site, explain};
use arpscope_fleet::LanId;
use arpscope_notation::{Mac, Span};
use kube::ResourceExt;
use tokio::time::{Instant, timeout_at};

use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    naming,
    output::{say, tell},
};

const OUT_OF_REACH: &str = "it stays in backups, exports, logs, Prometheus and messages that were sent, and in the tables of your \
    switches and DHCP server";

/// Erase an undeclared machine, such as a guest's phone, from a Site's reports, Events and history
///
/// Nodes that are offline erase it when they are back. If the machine is heard again, it is a new one. A MAC that a Device
/// ever had is refused. It needs the rights to patch the Site and to delete Events.
#[derive(clap::Args)]
#[command(
    after_help = "Exit status: 0 it is forgotten everywhere, 1 not yet, or it was refused, or nothing was known of it."
)]
pub(crate) struct Args {
    /// The machine
    mac: Mac,

    /// The Site at which it was seen
    #[arg(long, value_name = "NAME", value_parser = naming::site_name)]
    site: String,

    /// How long to wait for everything to have acted
    #[arg(long, value_name = "DURATION", default_value = "30s")]
    timeout: Span,
}

fn progress<'a>(site: &'a Site, marker: &Erasure) -> Option<&'a ErasureProgress> {
    site.status.as_ref()?.erasures.iter().find(|progress| progress.id == marker.id)
}

pub(crate) async fn run(Args { mac, site: name, timeout }: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let mut watch = FleetWatch::load(cluster, Some(name)).await?;
    let view = watch.view(&LanId::Site(name.clone()));
    let site = view.site().with_context(|| format!("there is no Site named {name}"))?;
    if let Some(device) = view.devices().find(|device| device.spec.macs().any(|own| own == *mac)) {
        bail!("{mac} is a MAC of the Device {}, so it stays in the register's past", device.name_any());
    }
    ensure!(
        Erasure::all(site).len() < Erasure::MAX_A_SITE,
        "too many erasures wait at {name}: see its status.erasures"
    );
    let marker = Erasure::new(*mac, arpscope_api::now()).context("the system has no randomness")?;
    if let Some(write) = marker.leave_on(site) {
        cluster.writer.send(&write).await?;
    }

    let deadline = Instant::now() + Duration::from(*timeout);
    let is_done = |site: &Site| progress(site, &marker).is_some_and(|progress| progress.done_at.is_some());
    while !watch.fleet.site(name).is_none_or(is_done) && timeout_at(deadline, watch.next()).await.is_ok() {}
    let site = watch.fleet.site(name).context("the Site has been deleted")?;
    let progress = progress(site, &marker);
    ensure!(
        progress.is_none_or(|progress| !progress.refused),
        "{mac} was once a Device's, so it stays in the register's past"
    );
    let events = marker.delete_events(&cluster.kube, site).await.unwrap_or_else(|error| {
        tell("warning", &format!("its Events are left until they expire: {}", explain(&error)));
        0
    });
    let answers = [Historian::Console, Historian::Hub].map(|historian| marker.answer_of(site, historian));
    if answers.contains(&Some(ErasureOutcome::Declared)) {
        tell("warning", "the hub keeps its history, since the MAC was once a Device's");
    }
    tell("note", OUT_OF_REACH);
    let progress =
        progress.context("the controller has not taken it up: the marker waits for that, so check that it runs")?;
    ensure!(
        progress.waiting_for.is_empty(),
        "{mac} has yet to be forgotten by {}. Each acts once it is back, if that is within 30 days. A console refuses a MAC that \
         was once a Device's",
        progress.waiting_for.join(", ")
    );
    // A mistyped MAC must not pass for an erased one.
    let was_in_history = answers.into_iter().flatten().any(|answer| answer != ErasureOutcome::Unknown);
    ensure!(
        view.row_of_mac(*mac).is_some() || was_in_history || events > 0,
        "nothing was known of {mac} at {name}: unless it was forgotten before, check the MAC and the Site with `whohas`"
    );
    Ok(say(format_args!("{mac} is forgotten at {name}"))?)
}
