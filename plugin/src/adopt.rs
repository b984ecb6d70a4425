//! `adopt`: declare what is online now, so that whatever comes later stands out.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::{IpAddr, Ipv4Addr},
    path::PathBuf,
    str::FromStr,
};

use anyhow::Context;
use arpscope_api::{DeviceSpec, Presence};
use arpscope_fleet::{Filter, Fleet, LanId, Line, Observer, Question, Role, WatchedSegment};
use arpscope_notation::{Mac, Span};

use crate::{
    cluster::Cluster,
    declare::{DeclareArgs, DesiredDevice},
    fleet::FleetWatch,
    naming,
    output::tell,
};

/// Declare the unknown machines that are online at a Site as Devices
///
/// It skips nodes, pods, guests, proxied addresses and what is declared already, so it is safe to repeat.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only these machines, even if they are guests, offline or locally administered
    #[arg(value_name = "ADDRESS|MAC")]
    machines: Vec<Named>,

    /// The Site that the Devices belong to
    #[arg(long, value_name = "NAME", value_parser = naming::site_name)]
    site: String,

    #[command(flatten)]
    filter: Filter,

    #[command(flatten)]
    declare: DeclareArgs,

    /// Also adopt locally administered MACs, such as those of visitors' phones
    #[arg(long)]
    include_local: bool,

    /// Declare them with presence: Optional, so that they are not missed when they are away
    #[arg(long)]
    optional: bool,

    /// How long to wait for the Site's agents to finish their first sweeps
    #[arg(long, value_name = "DURATION", default_value = "5m")]
    timeout: Span,

    /// Also write the one-line result to this file
    #[arg(long, value_name = "PATH")]
    result_file: Option<PathBuf>,
}

#[derive(Clone, Copy)]
enum Named {
    Address(Ipv4Addr),
    Mac(Mac),
}

impl FromStr for Named {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.parse()
            .map(Self::Address)
            .or_else(|_| text.parse().map(Self::Mac))
            .or(Err("write an IPv4 address or a MAC"))
    }
}

impl Named {
    /// Finds the named machine's line. An address stands for the machine that answers there now, or else for its last
    /// holder.
    fn find(self, lines: &[Line]) -> anyhow::Result<&Line> {
        let (text, mut matching): (String, Vec<&Line>) = match self {
            Self::Address(ip) => {
                (ip.to_string(), lines.iter().filter(|line| line.ip == Some(IpAddr::V4(ip))).collect())
            }
            Self::Mac(mac) => (mac.to_string(), lines.iter().filter(|line| line.mac == mac).collect()),
        };
        if matching.iter().any(|line| line.state.is_present()) {
            matching.retain(|line| line.state.is_present());
        }
        let macs: BTreeSet<String> = matching.iter().map(|line| line.mac.to_string()).collect();
        anyhow::ensure!(
            macs.len() <= 1,
            "{text} is held by {}: name one by its MAC",
            Vec::from_iter(macs).join(" and ")
        );
        let line = matching.into_iter().min_by_key(|line| line.role == Role::Proxied);
        line.with_context(|| format!("no agent lists {text} at that Site, among what passes the filters"))
    }
}

/// Describes what must still happen before the inventory is complete enough to adopt. None once it is complete.
fn awaited(fleet: &Fleet, lan_id: &LanId) -> Option<String> {
    let is_uploading = |observer: &Observer| observer.reported().is_some_and(|reported| reported.is_uploading);
    let mut uploading = fleet.observers_at(lan_id).filter(|(_, observer)| is_uploading(observer));
    if let Some((name, _)) = uploading.find(|(_, observer)| observer.staleness().is_none()) {
        return Some(format!("the rest of the report of {name}"));
    }
    let current = fleet.observers_at(lan_id).filter(|(_, observer)| observer.staleness().is_none());
    let inventories = current.filter_map(|(_, observer)| Some(&observer.reported()?.inventory));
    let segments =
        inventories.flat_map(|inventory| inventory.segments.iter().map(|segment| (&inventory.name, segment)));
    // An interface that is down or only listened to has no sweep to finish.
    let sweeping: Vec<_> = segments.filter(|(_, segment)| segment.is_probing()).collect();
    // An automatic link-local /16 beside the LAN takes hours, and is nearly always empty.
    let is_pending = |segment: &WatchedSegment| {
        segment.asked.is_empty() || !segment.probed.without(&segment.asked).iter().all(|ip| ip.is_link_local())
    };
    match sweeping.iter().find(|(_, segment)| is_pending(segment)) {
        Some((name, _)) => Some(format!("the first sweep of {name}")),
        None => sweeping.is_empty().then(|| "an agent that reports and probes".to_owned()),
    }
}

impl Args {
    async fn wait_for_sweeps(&self, fleet_watch: &mut FleetWatch, lan_id: &LanId) -> anyhow::Result<()> {
        let deadline = tokio::time::Instant::now() + self.timeout.into();
        let mut told = None;
        while let Some(what) = awaited(&fleet_watch.fleet, lan_id) {
            if told.replace(what.clone()).as_ref() != Some(&what) {
                tell("note", &format!("waiting for {what}"));
            }
            tokio::time::timeout_at(deadline, fleet_watch.next())
                .await
                .ok()
                .with_context(|| format!("gave up waiting for {what}"))?;
        }
        Ok(())
    }

    fn named<'a>(&self, lines: &'a [Line]) -> anyhow::Result<BTreeMap<Mac, &'a Line>> {
        let mut chosen = BTreeMap::new();
        for machine in &self.machines {
            let line = machine.find(lines)?;
            anyhow::ensure!(
                line.role != Role::Proxied,
                "{} is answered for by a proxy, so its own MAC is not known",
                line.address()
            );
            if line.name.is_some() {
                tell("note", &format!("{} is already {}", line.mac, line.what()));
            } else {
                chosen.insert(line.mac, line);
            }
        }
        Ok(chosen)
    }

    /// The undeclared machines to adopt. Guests, strays and silent machines are included only if a filter asks for
    /// them.
    fn unknown<'a>(&self, lines: &'a [Line]) -> BTreeMap<Mac, &'a Line> {
        let is_wanted = |line: &&Line| {
            let is_undeclared = match line.role {
                Role::Unknown => line.is_bound,
                Role::Guest => line.is_bound && self.filter.guests,
                Role::Stray => line.name.is_none() && self.filter.stray,
                Role::Node | Role::Pod | Role::Switch | Role::Device | Role::Proxied | Role::Overheard => false,
            };
            is_undeclared && (line.state.is_present() || !self.filter.state.is_empty())
        };
        lines.iter().filter(is_wanted).map(|line| (line.mac, line)).collect()
    }
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let site = &args.site;
    let lan_id = LanId::Site(args.site.clone());
    let mut fleet_watch = FleetWatch::load(cluster, Some(site)).await?;
    fleet_watch.check(&args.filter)?;
    let namespace = cluster.namespace_for(site).await?;
    if args.machines.is_empty() {
        args.wait_for_sweeps(&mut fleet_watch, &lan_id).await?;
    }
    for warning in fleet_watch.warnings(&lan_id) {
        tell("warning", &warning);
    }
    let lines = args.filter.answer(&fleet_watch.fleet, &fleet_watch.view(&lan_id)).0;
    let mut chosen = if args.machines.is_empty() { args.unknown(&lines) } else { args.named(&lines)? };
    let takes_local = args.include_local || args.filter.guests || !args.machines.is_empty();
    let skipped = chosen.extract_if(.., |mac, _| mac.is_local() && !takes_local).count();

    let mut names = cluster.taken_names(&namespace).await?;
    let mut devices = Vec::new();
    for line in chosen.into_values() {
        let name =
            naming::adopted(site, line.mac, line.vendor.as_deref(), line.host_name(), |name| names.contains(name));
        let mut spec = DeviceSpec::new(line.mac);
        if args.optional {
            spec.presence = Presence::Optional;
        }
        devices.push(DesiredDevice::new(site, &namespace, &name, spec));
        names.insert(name);
    }
    args.declare.declare(cluster, &devices, false).await?;
    let result = format!("{} adopted, {skipped} skipped as locally administered", devices.len());
    tell("result", &result);
    if let Some(path) = &args.result_file {
        std::fs::write(path, &result).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
