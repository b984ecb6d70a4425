//! `devices`: the fleet's merged inventory.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_fleet::LanId;
use serde_json::json;

use crate::{
    cluster::Cluster,
    filter::Filter,
    fleet::FleetWatch,
    line::Line,
    listing::{Format, FormatParser, Layout, Part},
    output::tell,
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

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let mut fleet_watch = FleetWatch::load(cluster, args.site.as_deref()).await?;
    args.filter.check(&fleet_watch.fleet)?;
    let mut shown: BTreeMap<LanId, (Vec<Line>, Vec<String>)> = BTreeMap::new();
    let mut lan_ids = fleet_watch.lan_ids();
    let mut part = if args.watch { Part::StartOfWatch } else { Part::Whole };
    loop {
        let mut news = Vec::new();
        let mut new_warnings = BTreeSet::new();
        for lan_id in lan_ids {
            let fleet = &fleet_watch.fleet;
            let (lines, warnings) = if args.filter.concerns(fleet, &lan_id) {
                (args.filter.lines(fleet, &fleet_watch.view(&lan_id)), fleet_watch.warnings(&lan_id))
            } else {
                Default::default()
            };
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
