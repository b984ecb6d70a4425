//! `ports`: each switch port, with what is on it and what is amiss.

use std::collections::BTreeSet;

use arpscope_fleet::{Branch, LanId, LanView, PortMachine, PortView};
use arpscope_model::SwitchState;
use arpscope_notation::{table::aligned, text::quoted};
use serde_json::{Value, json};

use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    output::{Document, say, tell},
};

/// The most machines that a line of the table names, unless one Switch was asked for.
const MAX_NAMED: usize = 3;

/// List the ports of the Switches, with the machines on each
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Switch [default: all]
    #[arg(value_name = "SWITCH")]
    switch: Option<String>,

    /// Only this Site's
    #[arg(long, value_name = "NAME")]
    site: Option<String>,

    /// Print json or yaml instead of a table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Document>,
}

/// Warns if what is shown of a Switch may be out of date.
pub(crate) fn warn_unless_ready(branch: &Branch<'_>) {
    let state = branch.switch.state();
    if state != SwitchState::Ready {
        let cause = branch.switch.status.as_ref().map(|status| &status.message).filter(|message| !message.is_empty());
        let cause = cause.map(|message| format!(": {message}")).unwrap_or_default();
        let effect = if branch.report.ports.is_empty() { "" } else { ", so its ports are as they were last read" };
        tell("warning", &format!("{} is {state}{effect}{cause}", branch.name));
    }
}

fn title(machine: &PortMachine<'_>) -> String {
    match &machine.row {
        Some(row) if row.profile.state.is_present() => row.title(),
        Some(row) => format!("{} ({})", row.title(), row.state_label().to_lowercase()),
        None => machine.mac.to_string(),
    }
}

fn cells(site: &str, switch: &str, view: &PortView<'_>, most: usize) -> [String; 7] {
    let or_none = |parts: Vec<String>| if parts.is_empty() { "<none>".to_owned() } else { parts.join(", ") };
    let mut on_it: Vec<String> = view.leads_to.map(|other| format!("switch {other}")).into_iter().collect();
    on_it.extend(view.machines.iter().take(most).map(title));
    if view.machines.len() > most {
        on_it.push(format!("and {} more", view.machines.len() - most));
    }
    let vlan = or_none(view.port.vlan.iter().map(u16::to_string).collect());
    let findings = or_none(view.findings.iter().map(|finding| finding.label().to_owned()).collect());
    [site.to_owned(), switch.to_owned(), view.name.to_string(), view.link(), vlan, or_none(on_it), findings]
}

fn to_json(site: &str, switch: &str, view: &PortView<'_>) -> Value {
    let machine = |machine: &PortMachine<'_>| {
        let mut json = json!(machine.plugged);
        json["mac"] = json!(machine.mac);
        json["name"] = json!(machine.row.as_ref().and_then(|row| row.profile.title()));
        json["state"] = json!(machine.row.as_ref().map(|row| row.profile.state));
        json
    };
    let mut json = json!(view.port);
    json["site"] = json!(site);
    json["switch"] = json!(switch);
    json["name"] = json!(view.name);
    json["leadsTo"] = json!(view.leads_to);
    json["findings"] = json!(view.findings);
    json["macs"] = view.machines.iter().map(machine).collect();
    json
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let fleet_watch = FleetWatch::load(cluster, args.site.as_deref()).await?;
    let sites: BTreeSet<&String> = fleet_watch.fleet.switches().groups().collect();
    let views: Vec<LanView> = sites.into_iter().map(|site| fleet_watch.view(&LanId::Site(site.clone()))).collect();
    if let Some(warning) = fleet_watch.freshness.warning() {
        tell("warning", &warning);
    }
    let mut has_found = false;
    let mut ports = Vec::new();
    for view in &views {
        let site = view.id().site().unwrap_or_default();
        for branch in &view.wiring().tree() {
            if args.switch.as_ref().is_some_and(|name| branch.name != name) {
                continue;
            }
            has_found = true;
            warn_unless_ready(branch);
            ports.extend(view.ports(branch).into_iter().map(|port| (site, branch.name, port)));
        }
    }
    if let Some(name) = args.switch.as_ref().filter(|_| !has_found) {
        anyhow::bail!(
            "no Site has a Switch named {}: if you have declared it, `kubectl arpscope doctor` says what is wrong",
            quoted(name)
        );
    }
    match args.output {
        Some(document) => {
            let ports: Value = ports.iter().map(|(site, switch, port)| to_json(site, switch, port)).collect();
            document.print(&json!({"ports": ports}))?;
        }
        None if !has_found => {
            tell("note", "no Switch is declared: `kubectl arpscope doctor` names those that LLDP has shown")
        }
        None => {
            let most = if args.switch.is_some() { usize::MAX } else { MAX_NAMED };
            let rows: Vec<_> = ports.iter().map(|(site, switch, port)| cells(site, switch, port, most)).collect();
            aligned(["SITE", "SWITCH", "PORT", "LINK", "VLAN", "ON-IT", "FINDINGS"], &rows).iter().try_for_each(say)?;
        }
    }
    Ok(())
}
