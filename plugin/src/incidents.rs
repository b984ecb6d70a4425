//! `incidents`, `acknowledge` and `maintenance`.

use anyhow::bail;
use arpscope_notation::{Span, text::printable};
use jiff::Timestamp;
use serde::Deserialize;

use crate::{
    history::time,
    lists::{Console, Item, MAX_ITEMS, Query, device_key, list},
    output::{Document, local, say, table, tell},
    remote::Remote,
    source::Source,
};

/// List the open incidents: one for each cause
///
/// It needs the chart's console.enabled.
#[derive(clap::Args)]
pub(crate) struct ListArgs {
    /// Look only at this Site
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// List closed ones too
    #[arg(long)]
    all: bool,

    /// With --all, how far back to go: an age, or a time such as "2026-01-05 09:30" [default: 30d]
    #[arg(long, value_name = "TIME", value_parser = time, requires = "all")]
    since: Option<Timestamp>,

    /// Print json or yaml
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Document>,
}

/// Say that you are seeing to an incident
///
/// It needs --console, and the role arpscope-responder.
#[derive(clap::Args)]
pub(crate) struct AcknowledgeArgs {
    /// The incident, as `incidents` lists it
    #[arg(value_name = "ID")]
    id: String,

    /// What is being done
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    note: String,
}

/// List maintenance windows, or begin or end one. A window holds messages back
///
/// A change needs --console, and the role arpscope-responder.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("change").requires("site"))]
pub(crate) struct MaintenanceArgs {
    /// The Site
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// Only this Device of the Site
    #[arg(long, value_name = "[NAMESPACE/]NAME", requires = "change")]
    device: Option<String>,

    /// Begin a window that lasts this long, such as 2h
    #[arg(long = "for", value_name = "DURATION", group = "change", requires = "reason")]
    length: Option<Span>,

    /// Why. It is needed with --for
    #[arg(long, value_name = "TEXT", requires = "length")]
    reason: Option<String>,

    /// End the window now
    #[arg(long, group = "change")]
    end: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Incident {
    id: String,
    site: String,
    severity: String,
    title: String,
    opened_at: Timestamp,
    closed_at: Option<Timestamp>,
    acknowledged_by: Option<String>,
    cause: Cause,
}

#[derive(Deserialize)]
struct Cause {
    text: String,
}

#[derive(Deserialize)]
struct Window {
    site: String,
    device: Option<String>,
    until: Timestamp,
    reason: String,
    author: String,
}

fn of_site(site: Option<&String>) -> Query {
    site.into_iter().map(|site| ("site", site.clone())).collect()
}

/// The port that the plugin can forward is read-only, since it doesn't know who is asking.
fn signed_in(source: &Source) -> anyhow::Result<&Remote> {
    match source {
        Source::Console(remote) => Ok(remote),
        Source::Cluster(_) => bail!(
            "the console must know who you are: pass its address as --console. If it has no Ingress, run `kubectl -n arpscope \
             port-forward svc/arpscope-console 9713`, and pass http://127.0.0.1:9713"
        ),
    }
}

pub(crate) async fn print(args: &ListArgs, source: &Source) -> anyhow::Result<()> {
    let since = args.since.map_or_else(|| "30d".to_owned(), |since| since.to_string());
    let which = if args.all { ("since", since) } else { ("state", "open".to_owned()) };
    let query = [of_site(args.site.as_ref()), vec![which]].concat();
    let incidents: Vec<Item<Incident>> = list(&Console::of(source).await, "incidents", &query, MAX_ITEMS).await?;
    if let Some(document) = args.output {
        return document.print(&Vec::from_iter(incidents.iter().map(|incident| &incident.json)));
    }
    if incidents.is_empty() {
        tell("note", if args.all { "there were no incidents" } else { "no incident is open" });
        return Ok(());
    }
    let row = |incident: &Item<Incident>| {
        let Incident { id, site, severity, title, opened_at, closed_at, acknowledged_by, cause } = &**incident;
        let state = match (closed_at, acknowledged_by) {
            (Some(_), _) => "Closed".to_owned(),
            (None, Some(by)) => format!("Acknowledged by {by}"),
            (None, None) => "Open".to_owned(),
        };
        [id, site, severity, &local(*opened_at), &state, title, &cause.text].map(|cell| printable(cell).into_owned())
    };
    Ok(table(["ID", "SITE", "SEVERITY", "OPENED", "STATE", "TITLE", "CAUSE"], incidents.iter().rev().map(row))?)
}

pub(crate) async fn acknowledge(args: &AcknowledgeArgs, source: &Source) -> anyhow::Result<()> {
    signed_in(source)?.post("/api/v1/acknowledgements", &[("incident", &args.id), ("note", &args.note)]).await?;
    Ok(say(format_args!("acknowledged {}", printable(&args.id)))?)
}

pub(crate) async fn maintenance(args: &MaintenanceArgs, source: &Source) -> anyhow::Result<()> {
    let (console, site) = (Console::of(source).await, of_site(args.site.as_ref()));
    if args.end || args.length.is_some() {
        let remote = signed_in(source)?;
        let device = match &args.device {
            Some(given) => device_key(&console, &site, given).await?,
            None => String::new(),
        };
        let length = format!("{}s", args.length.map_or(0, |length| std::time::Duration::from(length).as_secs()));
        let [site, reason] = [&args.site, &args.reason].map(|text| text.as_deref().unwrap_or_default());
        remote
            .post("/api/v1/maintenance", &[("site", site), ("device", &device), ("for", &length), ("reason", reason)])
            .await?;
        if args.end {
            return Ok(say("the maintenance has ended")?);
        }
    }
    let windows: Vec<Item<Window>> = list(&console, "maintenance", &site, MAX_ITEMS).await?;
    if windows.is_empty() {
        tell("note", "nothing is in maintenance");
        return Ok(());
    }
    let row = |window: &Item<Window>| {
        let Window { site, device, until, reason, author } = &**window;
        [site, device.as_deref().unwrap_or("(all)"), &local(*until), author, reason]
            .map(|cell| printable(cell).into_owned())
    };
    Ok(table(["SITE", "DEVICE", "UNTIL", "AUTHOR", "REASON"], windows.iter().map(row))?)
}
