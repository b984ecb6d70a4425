//! `whohas`: where something is, who sees it, and since when.

use std::{collections::HashSet, net::IpAddr};

use arpscope_fleet::{Answered, Candidate, Candidates, Field, Line, Lookup, Search};
use arpscope_model::{Fact, State};
use arpscope_notation::text::{printable, quoted};

use crate::{
    listing::{Format, FormatParser, Layout, Part},
    output::{Palette, say, tell},
    source::Source,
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
struct Found<'a> {
    lan: &'a Answered<Candidates>,
    candidate: &'a Candidate,
}

/// Picks the candidates that the search finds, now that all LANs have given theirs.
fn choose<'a>(lans: &'a [Answered<Candidates>], typed: &str) -> Vec<Found<'a>> {
    let search = Search::new(typed, lans.iter().filter_map(|lan| lan.site.as_deref()));
    let of_lan = |lan: &'a Answered<Candidates>| lan.answer.found.iter().map(move |candidate| Found { lan, candidate });
    let mut found: Vec<Found<'a>> = lans.iter().flat_map(of_lan).collect();
    search.narrow(&mut found, |found| (found.lan.site.as_deref().unwrap_or_default(), found.candidate.words()));
    let is_named = |found: &Found<'_>| search.names(&found.candidate.row.profile);
    if found.iter().any(is_named) {
        found.retain(is_named);
    }
    found
}

/// The other machines that claim these lines' addresses.
fn rivals(contested: &[Line], lines: &[Line]) -> Vec<Line> {
    let shares_address = |other: &Line| lines.iter().any(|line| line.state == State::Conflict && line.ip == other.ip);
    contested.iter().filter(|&other| shares_address(other) && !lines.contains(other)).cloned().collect()
}

/// A note on a declared Device that no agent lists, to add to the error message.
fn remark(Found { lan, candidate }: &Found<'_>) -> Option<String> {
    let profile = &candidate.row.profile;
    let key = profile.device.as_ref()?.key();
    Some(format!(": it is declared as Device {key} at {}, which is {}", lan.site.as_ref()?, profile.state.name()))
}

pub(crate) async fn run(args: &Args, source: &Source) -> anyhow::Result<()> {
    let typed = args.more.iter().fold(args.what.clone(), |words, word| format!("{words} {word}"));
    let typed = typed.trim();
    let limit = Search::MAX_LENGTH;
    anyhow::ensure!(typed.chars().count() <= limit, "a search may have at most {limit} characters");
    let lans = source.ask(&Lookup { typed: typed.to_owned() }, args.site.as_deref()).await?.lans;
    let found = choose(&lans, typed);

    let mut lines = Vec::new();
    let mut all_rivals = Vec::new();
    let mut concerned = Vec::new();
    for of_lan in found.chunk_by(|a, b| std::ptr::eq(a.lan, b.lan)) {
        let lan = of_lan[0].lan;
        let mut own: Vec<Line> = of_lan.iter().flat_map(|found| found.candidate.lines.0.clone()).collect();
        own.sort_by_key(Line::order);
        all_rivals.append(&mut rivals(&lan.answer.contested.0, &own));
        lines.append(&mut own);
        concerned.push(lan);
    }
    // With a match, only the warnings about its own Site matter. With none, any Site's warning could be the reason.
    let is_listed = lines.iter().any(|line| line.is_bound || line.machine.is_some());
    if !is_listed {
        concerned = lans.iter().collect();
    }
    let mut told = HashSet::new();
    let warnings = concerned.iter().flat_map(|lan| &lan.warnings);
    for warning in warnings.filter(|warning| told.insert(*warning)).take(10) {
        tell("warning", warning);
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
    if let Some(place) = &line.attachment {
        let way = if place.plugged.direct { "on" } else { "behind" };
        details.push((format!("last seen {way}"), place.to_string()));
        details.extend(line.port_verdict.clone().map(|verdict| ("its port".to_owned(), verdict)));
    }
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
