//! `history`: what the console has recorded, of the fleet, an address or a machine.

mod items;
mod print;

use std::{collections::HashSet, net::Ipv4Addr, time::Duration};

use anyhow::bail;
use arpscope_fleet::Search;
use arpscope_notation::{Span, text::quoted};
use jiff::{Timestamp, civil::DateTime, tz::TimeZone};

use self::items::{Holding, Interval, Machine, RecordedChange};
use crate::{
    lists::{Console, Item, MAX_ITEMS, Query, list},
    source::Source,
};

/// A name that matches more machines than this is refused.
const MAX_MACHINES: usize = 10;
const DEFAULT_PERIOD: Duration = Duration::from_hours(30 * 24);

/// Say what happened: outages, moves and conflicts, and who held an address
///
/// It needs the chart's console.enabled. A time with no zone is in yours.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to tell of [default: everything]
    #[arg(value_name = "ADDRESS|MAC|NAME")]
    what: Vec<String>,

    /// Look only at this Site
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// How far back to go: an age, or a time such as "2026-01-05 09:30" [default: 30d]
    #[arg(long, value_name = "TIME", value_parser = time)]
    since: Option<Timestamp>,

    /// Say who held the address, or whether the machine was there, at this time
    #[arg(long, value_name = "TIME", value_parser = time)]
    at: Option<Timestamp>,

    /// Print json or csv
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Format>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Json,
    Csv,
}

pub(crate) fn time(text: &str) -> Result<Timestamp, &'static str> {
    let text = text.trim();
    let local = || TimeZone::system().to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let age = || arpscope_api::now().checked_sub(Duration::from(text.parse::<Span>().ok()?)).ok();
    text.parse()
        .ok()
        .or_else(local)
        .or_else(age)
        .ok_or("write an age such as 30d, or a time such as \"2026-01-05 09:30\"")
}

/// A machine or a Device, with its outages and gaps.
struct Subject {
    machine: Item<Machine>,
    /// When it was first heard. A Device that was swapped is older than its machine.
    known_since: Option<Timestamp>,
    outages: Vec<Item<Interval>>,
    gaps: Vec<Item<Interval>>,
}

/// Everything that was fetched from the console. All the lists have the latest item first.
#[derive(Default)]
struct History {
    /// The holders of the address. None unless an address was asked about.
    holders: Option<Vec<Item<Holding>>>,
    /// Whether the address was watched at the time asked about. None if the console does not say.
    was_observed: Option<bool>,
    subjects: Vec<Subject>,
    changes: Vec<Item<RecordedChange>>,
}

/// The machines that match a name or a MAC. A Device appears once, however many MACs it has.
async fn find(console: &Console, what: &str, mut query: Query) -> anyhow::Result<Vec<Item<Machine>>> {
    query.push(("q", what.to_owned()));
    let mut machines: Vec<Item<Machine>> = list(console, "machines", &query, 2000).await?;
    let search = Search::new(what, []);
    // `till-3` must not be answered with `till-30` too.
    if machines.iter().any(|machine| search.names(&machine.profile)) {
        machines.retain(|machine| search.names(&machine.profile));
    }
    machines.sort_by_key(|machine| (machine.site.clone(), machine.selector(), !machine.profile.state.is_present()));
    machines.dedup_by_key(|machine| (machine.site.clone(), machine.selector()));
    match machines.as_slice() {
        [] => bail!("nothing like {} has been recorded", quoted(what)),
        many @ [first, ..] if many.len() > MAX_MACHINES => bail!(
            "more than {MAX_MACHINES} machines match {}, such as {} at {}: give more of the name, or --site",
            quoted(what),
            first.title(),
            first.site
        ),
        _ => Ok(machines),
    }
}

pub(crate) async fn run(args: &Args, source: &Source) -> anyhow::Result<()> {
    let end = args.at.unwrap_or_else(arpscope_api::now);
    let since = args.since.unwrap_or_else(|| end.saturating_sub(DEFAULT_PERIOD).unwrap_or(end));
    anyhow::ensure!(since <= end, "--since must be before --at, and in the past");
    anyhow::ensure!(end <= arpscope_api::now(), "--at is in the future");
    let site: Query = args.site.iter().map(|site| ("site", site.clone())).collect();
    let mut period = vec![("since", since.to_string())];
    if let Some(at) = args.at {
        period.push(("until", at.to_string()));
    }
    let console = Console::of(source).await;
    let what = args.what.join(" ");
    let mut history = History::default();
    let what = what.trim();
    if what.is_empty() {
        history.changes = list(&console, "changes", &[site, period].concat(), MAX_ITEMS).await?;
    } else if let Ok(ip) = what.parse::<Ipv4Addr>() {
        let address = [site, vec![("ip", ip.to_string())]].concat();
        let when = args.at.map_or_else(|| period.clone(), |at| vec![("at", at.to_string())]);
        let query = [address.clone(), when].concat();
        let holders = list(&console, "holders", &query, MAX_ITEMS).await?;
        if holders.is_empty() && args.at.is_some() {
            let path = format!("/api/v1/holders?{}", serde_urlencoded::to_string(query)?);
            history.was_observed = console.get(&path).await?["observed"].as_bool();
        }
        history.holders = Some(holders);
        history.changes = list(&console, "changes", &[address, period].concat(), MAX_ITEMS).await?;
    } else {
        for machine in find(&console, what, site).await? {
            let whose = vec![("site", machine.site.clone()), machine.selector()];
            let query = [whose.clone(), period.clone()].concat();
            let changes: Vec<Item<RecordedChange>> = list(&console, "changes", &query, MAX_ITEMS).await?;
            let outages: Vec<Item<Interval>> = list(&console, "outages", &query, MAX_ITEMS).await?;
            let gaps = list(&console, "gaps", &query, MAX_ITEMS).await?;
            let earlier = list(&console, "changes", &[whose, vec![("until", since.to_string())]].concat(), 1).await?;
            let of_its_own = changes.iter().chain(&earlier).filter(|change| change.mac.is_some());
            let times = of_its_own.map(|change| change.at).chain(outages.iter().map(|outage| outage.from));
            let known_since = times.chain(machine.first_seen).min();
            history.changes.extend(changes);
            history.subjects.push(Subject { machine, known_since, outages, gaps });
        }
        // Two Devices that share a MAC have the same changes.
        let mut listed = HashSet::new();
        history.changes.retain(|change| listed.insert(change.json.to_string()));
        history.changes.sort_by_key(|change| std::cmp::Reverse(change.at));
    }
    match args.output {
        Some(Format::Json) => history.print_json(args.at),
        Some(Format::Csv) => history.print_csv(args.at),
        None => history.print_text(since, args.at),
    }
}
