//! `rescan`: sweep now, within the rate.

use std::time::{Duration, Instant};

use anyhow::Context;
use arpscope_api::{Client, Mode, RESCAN_ANNOTATION, Write};
use arpscope_fleet::{LanId, Observer, WatchedSegment};
use arpscope_model::LinkState;
use arpscope_notation::{Span, roughly, text::quoted};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use kube::ResourceExt;

use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    output::{say, tell},
};

/// Have agents sweep now, within their rate, and wait for them
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    which: Which,

    /// How long to wait. The sweeps go on regardless
    #[arg(long, value_name = "DURATION", default_value = "15m")]
    timeout: Span,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Which {
    /// Every node of this Site
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// This node
    #[arg(long, value_name = "NAME")]
    node: Option<String>,
}

fn segments(observer: &Observer) -> impl Iterator<Item = &WatchedSegment> {
    observer.reported().into_iter().flat_map(|reported| &reported.inventory.segments)
}

/// Why a node can't sweep. None if it can.
fn why_cannot_sweep(observer: &Observer) -> Option<String> {
    match observer.staleness() {
        Some(why) => Some(why.to_string()),
        None if segments(observer).any(|segment| segment.mode == Mode::Active && segment.link == LinkState::Up) => None,
        None if segments(observer).any(|segment| segment.link != LinkState::Up) => Some("its link is down".to_owned()),
        None => Some("it only listens".to_owned()),
    }
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let mut fleet_watch = FleetWatch::load(cluster, args.which.site.as_deref()).await?;
    let chosen: Vec<&Observer> = match &args.which.site {
        Some(site) => {
            fleet_watch.fleet.observers_at(&LanId::Site(site.clone())).map(|(_, observer)| observer).collect()
        }
        None => args.which.node.iter().filter_map(|node| fleet_watch.fleet.node(node)).collect(),
    };
    let token = jiff::Timestamp::now().to_string();
    let mut waiting = Vec::new();
    let mut longest = 1;
    for observer in chosen {
        let Some(old) = observer.config().filter(|_| !observer.is_left_out()) else { continue };
        let name = old.name_any();
        if let Some(reason) = why_cannot_sweep(observer) {
            tell("warning", &format!("{name} will not sweep: {reason}"));
            continue;
        }
        let mut new = old.clone();
        new.annotations_mut().insert(RESCAN_ANNOTATION.to_owned(), token.clone());
        if let Some(write) = Write::patch(old, &new) {
            cluster.writer.send(&write).await?;
        }
        longest = segments(observer).filter_map(|segment| segment.sweep_seconds).fold(longest, u32::max);
        waiting.push(name);
    }
    let named = args.which.site.as_ref().or(args.which.node.as_ref()).map_or("", String::as_str);
    anyhow::ensure!(!waiting.is_empty(), "no agent of {} can sweep: see `kubectl get cnc`", quoted(named));

    // Agents don't report progress, since that would load the uplink. Estimate it from how long their last sweeps took.
    let began = Instant::now();
    let expected = Duration::from_secs(longest.into());
    let style = ProgressStyle::with_template("{bar:30} {percent:>3}%  {msg}")?;
    let bar = ProgressBar::new(100).with_style(style).with_finish(ProgressFinish::AndClear);
    while !waiting.is_empty() {
        anyhow::ensure!(began.elapsed() < args.timeout.into(), "{} had not finished in time", waiting.join(", "));
        bar.set_position((began.elapsed().div_duration_f64(expected) * 100.0).min(99.0) as u64);
        bar.set_message(format!("about {} left", roughly(expected.saturating_sub(began.elapsed()))));
        drop(tokio::time::timeout(Duration::from_millis(200), fleet_watch.next()).await);
        for name in std::mem::take(&mut waiting) {
            let observer = fleet_watch.fleet.node(&name).with_context(|| format!("{name} is gone"))?;
            if let Some(reason) = why_cannot_sweep(observer) {
                anyhow::bail!("{name} did not finish: {reason}");
            }
            // Someone else may have asked again since, and that sweep will do.
            let annotation = observer.config().and_then(|config| config.annotations().get(RESCAN_ANNOTATION));
            let awaited = annotation.filter(|&later| *later > token).unwrap_or(&token);
            if let Some(reported) = observer.reported()
                && reported.rescan.as_ref().is_some_and(|rescan| rescan.done && rescan.token == *awaited)
            {
                let counts = reported.summary;
                let took = roughly(began.elapsed());
                let online = counts.online;
                let offline = counts.offline;
                let conflicts = counts.conflicts;
                bar.suspend(|| {
                    say(format_args!(
                        "{name} swept in {took}: {online} online, {offline} offline, {conflicts} in conflict"
                    ))
                })?;
            } else {
                waiting.push(name);
            }
        }
    }
    Ok(())
}
