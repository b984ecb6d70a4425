//! `netbox push`: record the addresses that answer.

use std::{
    collections::{BTreeMap, HashMap},
    net::Ipv4Addr,
};

use anyhow::Context;
use arpscope_fleet::{LanId, LanView, Line, MergedBinding, Role};
use arpscope_model::State;
use arpscope_notation::{
    Mac,
    text::{printable, shortened},
};
use http::Method;
use ipnet::Ipv4Net;
use serde_json::{Value, json};

use super::{
    Connection, Vrf, addresses_around,
    client::Netbox,
    in_vrf,
    records::{self, Address, IP_ADDRESSES, IP_RANGES, Range, Reference, TAGS},
};
use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    naming::slug,
    output::{progress_bar, say, tell},
};

/// Addresses in one request. NetBox takes some 30 ms for each, so a batch stays well inside a proxy's timeout.
const BATCH: usize = 100;
const MAX_DESCRIPTION: usize = 200;

/// Record the addresses that answer at a Site in NetBox, under the tag arpscope-SITE
///
/// It skips guests, undeclared machines with local MACs, conflicts and proxied addresses, and changes no record but its own.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    connection: Connection,

    #[command(flatten)]
    vrf: Vrf,

    /// Write nothing
    #[arg(long)]
    dry_run: bool,
}

/// The values to record in NetBox for an address that answers.
struct AddressFields {
    address: Ipv4Net,
    dns_name: String,
    description: String,
}

impl AddressFields {
    fn new(view: &LanView, binding: &MergedBinding, line: &Line) -> Self {
        let subnets = view.lan().current_segments().flat_map(|segment| &segment.subnets);
        // A virtual address's /32 says nothing of the subnet.
        let holding = subnets.filter(|subnet| subnet.contains(&binding.ip) && subnet.prefix_len() < 32);
        let length = holding.map(Ipv4Net::prefix_len).max().unwrap_or(32);
        let declared = line.device.as_ref().map(|spec| spec.display_name.as_str()).filter(|name| !name.is_empty());
        let name = declared.or(line.name.as_deref().and_then(|name| name.rsplit('/').next())).or(line.host_name());
        let parts: Vec<String> = [Some(binding.mac.to_string()), name.map(String::from), line.vendor.clone()]
            .into_iter()
            .flatten()
            .collect();
        let labels = line.host_name().unwrap_or_default().split('.').map(slug).filter(|label| !label.is_empty());
        Self {
            address: Ipv4Net::new_assert(binding.ip, length),
            dns_name: format!("{:.200}", labels.collect::<Vec<_>>().join(".")).trim_end_matches('.').to_owned(),
            description: shortened(&printable(&parts.join(", ")), MAX_DESCRIPTION).trim().to_owned(),
        }
    }

    fn is_recorded_in(&self, record: &Address) -> bool {
        (record.address, record.status.value.as_str(), &record.dns_name, &record.description)
            == (self.address, "active", &self.dns_name, &self.description)
    }

    fn fields(&self) -> Value {
        json!({"address": self.address, "status": "active", "dns_name": self.dns_name, "description": self.description})
    }
}

struct AddressWrite {
    address: Ipv4Net,
    done: &'static str,
    fields: Value,
}

#[derive(Default)]
struct PushPlan {
    creations: Vec<AddressWrite>,
    updates: Vec<AddressWrite>,
    /// How many addresses need no write, by the reason.
    untouched: BTreeMap<&'static str, usize>,
}

impl PushPlan {
    fn new(
        view: &LanView,
        site: &str,
        vrf: Option<u64>,
        records: &[Address],
        ranges: &[Range],
    ) -> anyhow::Result<Self> {
        let mut plan = Self::default();
        let mut by_ip = HashMap::<Ipv4Addr, Vec<&Address>>::new();
        for record in records {
            by_ip.entry(record.address.addr()).or_default().push(record);
        }
        let lines = Line::all(view);
        let mut line_of: HashMap<_, &Line> = HashMap::new();
        for line in lines.iter().filter(|line| line.is_bound) {
            line_of.entry((line.ip, line.mac)).or_insert(line);
        }
        for (holders, state) in view.lan().addresses() {
            let Some(binding) = holders.iter().find(|binding| binding.state.is_present()) else { continue };
            let Some(line) = line_of.get(&(Some(binding.ip.into()), binding.mac)) else { continue };
            let stored = by_ip.get(&binding.ip).map(Vec::as_slice).unwrap_or_default();
            if let Some(other) = stored.iter().filter_map(|record| record.pushed_by()).find(|&other| other != site) {
                anyhow::bail!(
                    "{} in NetBox was pushed from the Site {other}: give each Site its own --vrf",
                    binding.ip
                );
            }
            let seen = AddressFields::new(view, binding, line);
            let own = stored.iter().find(|record| record.pushed_by().is_some());
            let address = seen.address;
            let mut fields = seen.fields();
            let reason = match own {
                _ if state == State::Conflict => "in conflict",
                _ if line.role == Role::Guest => "of guests",
                _ if line.role == Role::Proxied => "proxied",
                _ if line.role == Role::Unknown && binding.mac.is_local() => "undeclared with local MACs",
                None if !stored.is_empty() => "recorded by someone else",
                None if ranges.iter().any(|range| range.forbids(binding.ip)) => "in populated ranges",
                Some(own) if seen.is_recorded_in(own) => "unchanged",
                Some(own) => {
                    fields["id"] = json!(own.id);
                    plan.updates.push(AddressWrite { address, done: "updated", fields });
                    continue;
                }
                None => {
                    fields["vrf"] = json!(vrf);
                    fields["tags"] = json!([{"slug": records::tag(site)}]);
                    plan.creations.push(AddressWrite { address, done: "created", fields });
                    continue;
                }
            };
            *plan.untouched.entry(reason).or_default() += 1;
        }
        plan.deprecate_silent(view, site, records);
        plan.clear_passers_by(view, site, records);
        Ok(plan)
    }

    /// Blanks the records of undeclared machines with local MACs, as an earlier release pushed them. They are mostly
    /// phones, which are often named after people.
    fn clear_passers_by(&mut self, view: &LanView, site: &str, records: &[Address]) {
        for record in records.iter().filter(|record| record.pushed_by() == Some(site)) {
            let Some(mac) = record.description.split(',').next().and_then(|mac| mac.parse::<Mac>().ok()) else {
                continue;
            };
            let is_accounted_for = view.device_with_mac(mac).is_some()
                || view.row_of_mac(mac).is_some_and(|row| matches!(row.profile.role, Role::Node | Role::Pod));
            let is_reused =
                self.updates.iter().any(|update| update.fields["id"] == record.id && update.done == "updated");
            if mac.is_local() && !is_accounted_for && !is_reused {
                self.updates.retain(|update| update.fields["id"] != record.id);
                let fields = json!({"id": record.id, "status": "deprecated", "dns_name": "", "description": ""});
                self.updates.push(AddressWrite { address: record.address, done: "cleared", fields });
            }
        }
    }

    fn deprecate_silent(&mut self, view: &LanView, site: &str, records: &[Address]) {
        for record in
            records.iter().filter(|record| record.pushed_by() == Some(site) && record.status.value == "active")
        {
            let ip = record.address.addr();
            if view.lan().could_see(ip, None).is_ok()
                && view.lan().at(ip).iter().all(|binding| binding.state == State::Offline)
            {
                let fields = json!({"id": record.id, "status": "deprecated"});
                self.updates.push(AddressWrite { address: record.address, done: "deprecated", fields });
            }
        }
    }
}

fn ensure_tag(netbox: &Netbox, site: &str) -> anyhow::Result<()> {
    let slug = records::tag(site);
    if netbox.list::<Reference>(TAGS, &[("slug", slug.clone())])?.is_empty() {
        let tag = json!({"name": slug, "slug": slug, "description": format!("Found by arpscope at {site}")});
        netbox.write(&Method::POST, TAGS, &[tag])?;
    }
    Ok(())
}

pub(super) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let site = &args.connection.site;
    let netbox = args.connection.open()?;
    let fleet_watch = FleetWatch::load(cluster, Some(site)).await?;
    let lan_id = LanId::Site(site.clone());
    for warning in fleet_watch.warnings(&lan_id) {
        tell("warning", &warning);
    }
    let view = fleet_watch.view(&lan_id);
    let vrf = args.vrf.id(&netbox)?;
    let records = addresses_around(&netbox, vrf, view.lan().bindings().iter().map(|binding| binding.ip))?;
    let ranges = netbox.list(IP_RANGES, &[in_vrf(vrf), ("mark_populated", "true".to_owned())])?;
    let PushPlan { creations, updates, untouched } = PushPlan::new(&view, site, vrf, &records, &ranges)?;
    let unmasked = creations.iter().filter(|change| change.address.prefix_len() == 32).count();
    if unmasked > 0 {
        tell("warning", &format!("{unmasked} go in as /32, because no node has an address in their subnet"));
    }
    if !creations.is_empty() && !args.dry_run {
        ensure_tag(&netbox, site)?;
    }
    let bar = progress_bar(creations.len() + updates.len());
    let suffix = if args.dry_run { " (dry run)" } else { "" };
    let mut changed = 0;
    let mut skipped = 0;
    for (method, changes) in [(Method::POST, &creations), (Method::PATCH, &updates)] {
        for batch in changes.chunks(BATCH) {
            let mut objects: Vec<Value> = batch.iter().map(|change| change.fields.clone()).collect();
            if !args.dry_run {
                objects =
                    netbox.write(&method, IP_ADDRESSES, &objects).context("the push stopped, and is safe to repeat")?;
            }
            for AddressWrite { address, done, fields } in batch {
                let is_update = method == Method::PATCH;
                if is_update && objects.iter().all(|stored| stored["id"] != fields["id"]) {
                    skipped += 1;
                    continue;
                }
                changed += usize::from(is_update);
                // A closed pipe must not stop the remaining addresses from being written.
                bar.suspend(|| drop(say(format_args!("{address} {done}{suffix}"))));
            }
            bar.inc(batch.len() as u64);
        }
    }
    bar.finish_and_clear();
    let rest: String = untouched.iter().map(|(reason, count)| format!(", {count} {reason}")).collect();
    tell("result", &format!("{} created, {changed} changed{rest}{suffix}", creations.len()));
    anyhow::ensure!(
        skipped == 0,
        "NetBox left {skipped} as they were: check that the token may change those addresses"
    );
    Ok(())
}
