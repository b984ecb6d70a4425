//! `whohas`: where something is, who sees it, and since when.

use std::{collections::HashSet, net::IpAddr};

use arpscope_fleet::{Field, LanId, LanView, MachineView, Search, Words};
use arpscope_model::{Fact, State};
use arpscope_notation::text::{printable, quoted};

use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    line::Line,
    listing::{Format, FormatParser, Layout, Part},
    output::{Palette, say, tell},
};

/// Find a machine by its address, its MAC, or anything else that is known of it
///
/// Part of a name, a MAC, a model, an owner or any other column is enough, as in the console's search. A whole name,
/// asset tag or serial number finds only the machines that have it.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to look for
    #[arg(value_name = "ADDRESS|MAC|NAME")]
    what: String,

    /// More words of a name
    #[arg(hide = true)]
    more: Vec<String>,

    /// Look only at this Site
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// Print a list instead of sentences
    #[arg(short, long, value_name = "FORMAT", value_parser = FormatParser)]
    output: Option<Format>,

    #[command(flatten)]
    layout: Layout,
}

/// A row that the search found.
struct Found {
    lan_id: LanId,
    row: MachineView,
}

fn search(fleet_watch: &FleetWatch, typed: &str) -> Vec<Found> {
    let lan_ids = fleet_watch.lan_ids();
    let search = Search::new(typed, lan_ids.iter().filter_map(LanId::site));
    let mut found = Vec::new();
    // Only one LAN is merged at a time, and only the rows that some reading finds are kept.
    for lan_id in &lan_ids {
        let site = lan_id.site().unwrap_or_default();
        let may_be_found = |row: &MachineView| {
            let words = Words::of(row);
            search.readings().iter().any(|reading| reading.finds(site, &words))
        };
        found.extend(fleet_watch.view(lan_id).rows().filter(may_be_found).map(|row| (site, lan_id, row)));
    }
    search.narrow(&mut found, |(site, _, row)| (site, Words::of(row)));
    if found.iter().any(|(.., row)| search.names(&row.profile)) {
        found.retain(|(.., row)| search.names(&row.profile));
    }
    found.into_iter().map(|(_, lan_id, row)| Found { lan_id: lan_id.clone(), row }).collect()
}

/// The lines of the rows that were found. If an IPv4 address was typed, only the lines with that address are kept.
fn lines_of(view: &LanView, found: &[Found], typed: &str) -> Vec<Line> {
    let mut lines = Line::of_rows(view, found.iter().map(|found| found.row.clone()));
    if let Ok(ip @ IpAddr::V4(_)) = typed.parse() {
        lines.retain(|line| line.ip == Some(ip));
    }
    lines
}

/// The other machines that claim these lines' addresses.
fn rivals(view: &LanView, lines: &[Line]) -> Vec<Line> {
    let is_contested = |line: &Line| line.state == State::Conflict;
    if !lines.iter().any(is_contested) {
        return Vec::new();
    }
    let shares_address = |other: &Line| lines.iter().any(|line| is_contested(line) && line.ip == other.ip);
    let is_rival = |other: &Line| is_contested(other) && shares_address(other) && !lines.contains(other);
    Line::all(view).into_iter().filter(is_rival).collect()
}

/// A note on a declared Device that no agent lists, to add to the error message.
fn remark(Found { lan_id, row }: &Found) -> Option<String> {
    let key = row.profile.device.as_ref()?.key();
    let site = lan_id.site()?;
    let state = row.profile.state.name();
    Some(format!(": it is declared as Device {key} at {site}, which is {state}"))
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let typed = args.more.iter().fold(args.what.clone(), |words, word| format!("{words} {word}"));
    let typed = typed.trim();
    let limit = Search::MAX_LENGTH;
    anyhow::ensure!(typed.chars().count() <= limit, "a search may have at most {limit} characters");
    let fleet_watch = FleetWatch::load(cluster, args.site.as_deref()).await?;
    let found = search(&fleet_watch, typed);

    let mut lines = Vec::new();
    let mut all_rivals = Vec::new();
    let mut concerned = Vec::new();
    for of_lan in found.chunk_by(|a, b| a.lan_id == b.lan_id) {
        let view = fleet_watch.view(&of_lan[0].lan_id);
        let mut own = lines_of(&view, of_lan, typed);
        all_rivals.append(&mut rivals(&view, &own));
        lines.append(&mut own);
        concerned.push(view.id().clone());
    }
    // With a match, only the warnings about its own Site matter. With none, any Site's warning could be the reason.
    let is_listed = lines.iter().any(|line| line.is_bound || line.machine.is_some());
    if !is_listed {
        concerned = fleet_watch.lan_ids().into_iter().collect();
    }
    let mut told = HashSet::new();
    let warnings = concerned.iter().flat_map(|lan_id| fleet_watch.warnings(lan_id));
    for warning in warnings.filter(|warning| told.insert(warning.clone())).take(10) {
        tell("warning", &warning);
    }
    args.layout.sort(&mut lines);
    match &args.output {
        _ if lines.is_empty() => {}
        Some(format) => {
            let lines: Vec<&Line> = lines.iter().collect();
            args.layout.print(format, &lines, serde_json::json!({"rivals": all_rivals}), Part::Whole)?;
        }
        None => lines.iter().try_for_each(|line| describe(line, &all_rivals))?,
    }
    anyhow::ensure!(is_listed, "no agent lists {}{}", quoted(typed), found.iter().find_map(remark).unwrap_or_default());
    Ok(())
}

fn who(line: &Line) -> String {
    let vendor = line.vendor.as_ref().map(|vendor| format!(" ({vendor})")).unwrap_or_default();
    format!("{}{vendor}: {}", line.mac, line.what())
}

fn describe(line: &Line, rivals: &[Line]) -> std::io::Result<()> {
    let site = line.site.as_ref().map(|site| format!(" at {site}")).unwrap_or_default();
    let seen_by = if line.seen_by.is_empty() { "no node".to_owned() } else { line.seen_by.join(", ") };
    let since = line.since.map(|since| format!(" since {since} ({})", line.age())).unwrap_or_default();
    let state = format!("{}{since}, seen by {seen_by}", line.state.name());
    let subject = line.ip.map_or_else(|| "A machine with no address".to_owned(), |ip| ip.to_string());
    say(printable(&format!("{subject}{site} is {}", who(line))))?;
    say(format_args!("  {}", Palette::for_stdout().paint(&printable(&state), line.state)))?;
    let claims = rivals.iter().filter(|rival| (&rival.site, rival.ip) == (&line.site, line.ip)).map(|rival| {
        format!(
            "also claimed by {}{}",
            who(rival),
            rival.identity().map(|identity| format!(" ({identity})")).unwrap_or_default()
        )
    });
    claims.chain(line.identity()).chain(details(line)).try_for_each(|line| say(format_args!("  {}", printable(&line))))
}

/// The remaining facts about a machine, a line for each.
fn details(line: &Line) -> impl Iterator<Item = String> {
    let machine = line.machine.clone().unwrap_or_default();
    let declared = |field: Field| line.device.as_ref().map(|spec| field.get(spec)).unwrap_or_default();
    let mut details = vec![("last heard".to_owned(), machine.last_seen.map(|at| at.to_string()).unwrap_or_default())];
    for field in [Field::Owner, Field::Location, Field::AssetTag] {
        details.push((field.label().to_lowercase(), declared(field)));
    }
    // The name, the type and the model are in the line above these.
    for fact in Fact::all().filter(|fact| ![Fact::Name, Fact::Type, Fact::Model].contains(fact)) {
        let said = machine.facts[fact].as_deref().map(String::from);
        let recorded = (fact == Fact::Serial).then(|| declared(Field::Serial));
        details.push((fact.label().to_lowercase(), said.or(recorded).unwrap_or_default()));
    }
    let ipv6: Vec<String> = machine.addresses.iter().filter(|ip| ip.is_ipv6()).map(IpAddr::to_string).collect();
    details.push(("IPv6".to_owned(), ipv6.join(", ")));
    details.push(("heard by".to_owned(), machine.sources.to_string()));
    details.into_iter().filter(|(_, value)| !value.is_empty()).map(|(label, value)| format!("{label}: {value}"))
}
