//! `devices`: the fleet's merged inventory.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_fleet::{Answered, Filter, LanId, Line};
use arpscope_notation::text::quoted;
use serde_json::json;

use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    listing::{Format, FormatParser, Layout, Part},
    output::tell,
    source::Source,
};

/// List the devices on every site's LAN
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this Site's
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    #[command(flatten)]
    filter: Filter,

    /// The form of the list
    #[arg(short, long, value_name = "FORMAT", default_value = "table", value_parser = FormatParser)]
    output: Format,

    #[command(flatten)]
    layout: Layout,

    /// After listing, print each device again whenever it changes
    #[arg(short, long)]
    watch: bool,
}

impl Args {
    fn print(&self, mut lines: Vec<Line>, warnings: &BTreeSet<String>, part: Part) -> anyhow::Result<()> {
        self.layout.sort(&mut lines);
        // Scripts that read the released formats expect an IPv4 address in each row, unless they asked for strays.
        let is_bound_only =
            matches!(self.output, Format::Document(_) | Format::JsonPath(_) | Format::Csv) && !self.filter.stray;
        let (lines, unbound): (Vec<&Line>, Vec<&Line>) = lines.iter().partition(|line| line.is_bound || !is_bound_only);
        self.layout.print(&self.output, &lines, json!({"unbound": unbound, "warnings": warnings}), part)
    }
}

pub(crate) async fn run(args: &Args, source: &Source) -> anyhow::Result<()> {
    if let Source::Cluster(cluster) = source {
        return list_and_watch(args, cluster).await;
    }
    anyhow::ensure!(!args.watch, "--watch needs the cluster itself: pass its --context in place of --console");
    let lans = source.ask(&args.filter, args.site.as_deref()).await?.lans;
    if let Some(node) = args.filter.node.as_ref().filter(|_| lans.is_empty()) {
        anyhow::bail!("the console has no report from {}: write another cluster's node as NODE@CLUSTER", quoted(node));
    }
    let warnings: BTreeSet<String> = lans.iter().flat_map(|lan| lan.warnings.clone()).collect();
    for warning in &warnings {
        tell("warning", warning);
    }
    args.print(lans.into_iter().flat_map(|lan| lan.answer.0).collect(), &warnings, Part::Whole)
}

async fn list_and_watch(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let mut fleet_watch = FleetWatch::load(cluster, args.site.as_deref()).await?;
    fleet_watch.check(&args.filter)?;
    let mut shown: BTreeMap<LanId, (Vec<Line>, Vec<String>)> = BTreeMap::new();
    let mut lan_ids = fleet_watch.lan_ids();
    let mut part = if args.watch { Part::StartOfWatch } else { Part::Whole };
    loop {
        let mut news = Vec::new();
        let mut new_warnings = BTreeSet::new();
        for lan_id in lan_ids {
            let answered = fleet_watch.answer(&args.filter, &lan_id);
            let (lines, warnings) =
                answered.map(|Answered { answer, warnings, .. }| (answer.0, warnings)).unwrap_or_default();
            let (old_lines, old_warnings) = shown.remove(&lan_id).unwrap_or_default();
            let mut old_lines: BTreeMap<_, _> = old_lines.into_iter().map(|line| (line.key(), line)).collect();
            news.extend(lines.iter().filter(|&line| old_lines.remove(&line.key()).as_ref() != Some(line)).cloned());
            news.extend(old_lines.into_values().map(|line| Line { removed: true, ..line }));
            new_warnings.extend(warnings.iter().filter(|warning| !old_warnings.contains(warning)).cloned());
            if args.watch {
                shown.insert(lan_id, (lines, warnings));
            }
        }
        for warning in &new_warnings {
            tell("warning", warning);
        }
        args.print(news, &new_warnings, part)?;
        if !args.watch {
            return Ok(());
        }
        lan_ids = fleet_watch.next().await;
        part = Part::RestOfWatch;
    }
}
