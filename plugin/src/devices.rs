//! `devices`: the fleet's merged inventory.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_fleet::LanId;
use serde_json::json;

use crate::{
    cluster::Cluster,
    filter::Filter,
    fleet::Following,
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
    fn print(&self, mut lines: Vec<Line>, doubts: &BTreeSet<String>, part: Part) -> anyhow::Result<()> {
        self.layout.sort(&mut lines);
        // Scripts that read the released formats expect an IPv4 address in each row, unless they asked for strays.
        let is_bound_only =
            matches!(self.output, Format::Document(_) | Format::JsonPath(_) | Format::Csv) && !self.filter.stray;
        let (lines, unbound): (Vec<&Line>, Vec<&Line>) = lines.iter().partition(|line| line.is_bound || !is_bound_only);
        self.layout.print(&self.output, &lines, json!({"unbound": unbound, "warnings": doubts}), part)
    }
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let mut following = Following::load(cluster, args.site.as_deref()).await?;
    args.filter.check(&following.fleet)?;
    let mut shown: BTreeMap<LanId, (Vec<Line>, Vec<String>)> = BTreeMap::new();
    let mut lan_ids = following.lan_ids();
    let mut part = if args.watch { Part::StartOfWatch } else { Part::Whole };
    loop {
        let mut news = Vec::new();
        let mut new_doubts = BTreeSet::new();
        for lan_id in lan_ids {
            let fleet = &following.fleet;
            let (lines, doubts) = if args.filter.concerns(fleet, &lan_id) {
                (args.filter.lines(fleet, &following.view(&lan_id)), following.doubts(&lan_id))
            } else {
                Default::default()
            };
            let (old_lines, old_doubts) = shown.remove(&lan_id).unwrap_or_default();
            let mut old_lines: BTreeMap<_, _> = old_lines.into_iter().map(|line| (line.key(), line)).collect();
            news.extend(lines.iter().filter(|&line| old_lines.remove(&line.key()).as_ref() != Some(line)).cloned());
            news.extend(old_lines.into_values().map(|line| Line { removed: true, ..line }));
            new_doubts.extend(doubts.iter().filter(|doubt| !old_doubts.contains(doubt)).cloned());
            if args.watch {
                shown.insert(lan_id, (lines, doubts));
            }
        }
        for doubt in &new_doubts {
            tell("warning", doubt);
        }
        args.print(news, &new_doubts, part)?;
        if !args.watch {
            return Ok(());
        }
        lan_ids = following.next().await;
        part = Part::RestOfWatch;
    }
}
