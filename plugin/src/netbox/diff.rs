//! `netbox diff`: where NetBox and the LAN disagree.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    net::{IpAddr, Ipv4Addr},
    process::ExitCode,
};

use arpscope_fleet::{Finding, LanId, LanView, Line, MergedBinding, Role};
use arpscope_model::Attachment;
use arpscope_notation::{Mac, table};
use serde::Serialize;

use super::{
    Connection, NetboxSite, Vrf, addresses_around,
    records::{Address, Asset},
};
use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    output::{Document, say, tell},
};

/// Show what is in NetBox and doesn't answer, what answers and is not in NetBox, and what has another address
#[derive(clap::Args)]
#[command(after_help = "Exit status: 0 no drift, 1 drift, 2 failed.")]
pub(super) struct Args {
    #[command(flatten)]
    connection: Connection,

    #[command(flatten)]
    netbox_site: NetboxSite,

    #[command(flatten)]
    vrf: Vrf,

    /// Print json or yaml instead of a table
    #[arg(short, long, value_name = "FORMAT")]
    output: Option<Document>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
enum DriftKind {
    /// The device is Active in NetBox and an agent would hear it, but it is silent.
    Missing,
    /// The device answers, but not at its primary address.
    Moved,
    NotInNetBox,
    /// No agent could have seen the device. This does not count as drift.
    Unobserved,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct DriftItem {
    kind: DriftKind,
    name: Option<String>,
    netbox_id: Option<u64>,
    mac: Option<Mac>,
    #[serde(rename = "netboxIP")]
    netbox_ip: Option<Ipv4Addr>,
    ip: Option<IpAddr>,
    detail: String,
    /// The switch port that the machine was last seen on.
    #[serde(skip_serializing_if = "Option::is_none")]
    attachment: Option<Attachment>,
}

/// Why a device's silence proves nothing. None if an agent would have heard the device.
fn why_unobserved(view: &LanView, asset: &Asset) -> Option<&'static str> {
    let lan = view.lan();
    let address = asset.likely_address(Some(view), asset.macs.iter().find_map(|&mac| view.device_with_mac(mac)));
    let reason = |&mac: &Mac| match lan.find(mac, address.as_slice()) {
        Finding::Unknown(reason, _) => Some(reason),
        Finding::Present(_) | Finding::Absent(_) => None,
    };
    let was_heard = asset.macs.iter().any(|&mac| lan.of(mac).next().is_some());
    match address {
        // The device may be on a VLAN that no agent watches, or have no IP address at all.
        None => Some("it has no primary IPv4 address, and has never been heard"),
        Some(ip) if asset.macs.is_empty() => lan.could_see(ip, None).err().map(|reason| reason.explain().1),
        _ => asset
            .macs
            .iter()
            .filter(|&&mac| !was_heard || lan.of(mac).next().is_some())
            .find_map(reason)
            .map(|reason| reason.explain().1),
    }
}

/// Compares one NetBox device with the LAN, and returns None if they agree. A device with no MAC in NetBox is judged by
/// its address alone.
fn compare(view: &LanView, asset: &Asset) -> Option<DriftItem> {
    let lan = view.lan();
    let is_present = |binding: &&MergedBinding| binding.state.is_present();
    let own: Vec<&MergedBinding> = asset.macs.iter().flat_map(|&mac| lan.of(mac)).filter(is_present).collect();
    let holder = asset.address.and_then(|ip| lan.at(ip).iter().find(is_present));
    let item = |kind: DriftKind, seen: Option<&MergedBinding>, detail: String| DriftItem {
        kind,
        name: asset.name.clone(),
        netbox_id: Some(asset.id),
        mac: seen.map(|binding| binding.mac).or(asset.macs.first().copied()),
        netbox_ip: asset.address,
        ip: seen.map(|binding| binding.ip.into()),
        detail,
        attachment: seen
            .map(|binding| binding.mac)
            .iter()
            .chain(&asset.macs)
            .find_map(|&mac| view.wiring().attachment(mac)),
    };
    if let Some(&seen) = own.first() {
        // A second interface on this LAN says nothing about a primary address that no agent can see.
        let is_elsewhere = |ip: &Ipv4Addr| {
            own.iter().all(|binding| binding.ip != *ip)
                && (asset.macs.first() == Some(&seen.mac) || lan.could_see(*ip, None).is_ok())
        };
        return asset.address.filter(is_elsewhere).map(|_| item(DriftKind::Moved, Some(seen), String::new()));
    }
    if !asset.is_active || (asset.macs.is_empty() && (asset.address.is_none() || holder.is_some())) {
        return None;
    }
    Some(match (why_unobserved(view, asset), holder) {
        (Some(reason), _) => item(DriftKind::Unobserved, None, reason.to_owned()),
        (None, Some(other)) => item(DriftKind::Missing, None, format!("{} answers at its address", other.mac)),
        (None, None) => item(DriftKind::Missing, None, String::new()),
    })
}

/// The machines that answer, and that NetBox has neither by MAC nor by an address that somebody recorded.
fn unlisted(lines: &[Line], assets: &[Asset], addresses: &[Address]) -> Vec<DriftItem> {
    let macs: HashSet<Mac> =
        assets.iter().flat_map(|asset| asset.macs.iter().chain(&asset.management_macs)).copied().collect();
    let recorded =
        addresses.iter().filter(|address| address.pushed_by().is_none()).map(|address| address.address.addr());
    // For each address, whether holding it is enough to count as being in NetBox. A device that has a MAC in NetBox is
    // matched only by that MAC.
    let mut matches_by_address: HashMap<IpAddr, bool> = recorded.map(|ip| (ip.into(), true)).collect();
    matches_by_address
        .extend(assets.iter().filter_map(|asset| Some((IpAddr::from(asset.address?), asset.macs.is_empty()))));
    let is_vouched_for = |line: &&Line| line.ip.is_some_and(|ip| matches_by_address.get(&ip) == Some(&true));
    let mut settled: HashSet<Mac> = lines.iter().filter(is_vouched_for).map(|line| line.mac).chain(macs).collect();
    let item = |line: &Line| DriftItem {
        kind: DriftKind::NotInNetBox,
        name: line.name.clone().or(line.host_name().map(String::from)),
        netbox_id: None,
        mac: Some(line.mac),
        netbox_ip: None,
        ip: line.ip,
        detail: line.vendor.clone().unwrap_or_default(),
        attachment: line.attachment.clone(),
    };
    lines.iter().filter(|line| settled.insert(line.mac)).map(item).collect()
}

fn print_table(drift: &[DriftItem]) -> std::io::Result<()> {
    let or_none = |text: Option<String>| text.unwrap_or_else(|| "<none>".to_owned());
    let cells = |item: &DriftItem| {
        let [name, mac, netbox_ip, ip] = [
            item.name.clone(),
            item.mac.map(|mac| mac.to_string()),
            item.netbox_ip.map(|ip| ip.to_string()),
            item.ip.map(|ip| ip.to_string()),
        ]
        .map(or_none);
        let place = item.attachment.as_ref().map(|place| format!("last seen on {place}"));
        let details: Vec<String> =
            [item.detail.clone()].into_iter().chain(place).filter(|detail| !detail.is_empty()).collect();
        [format!("{:?}", item.kind), name, mac, netbox_ip, ip, details.join(", ")]
    };
    let header = ["DRIFT", "NAME", "MAC", "IN-NETBOX", "ANSWERS-AT", "DETAIL"];
    table::aligned(header, &drift.iter().map(cells).collect::<Vec<_>>()).iter().try_for_each(say)
}

pub(super) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<ExitCode> {
    let site = &args.connection.site;
    let netbox = args.connection.open()?;
    let fleet_watch = FleetWatch::load(cluster, Some(site)).await?;
    let lan_id = LanId::Site(site.clone());
    let view = fleet_watch.view(&lan_id);
    let warnings = fleet_watch.warnings(&lan_id);
    for warning in &warnings {
        tell("warning", warning);
    }
    let is_equipment = |line: &Line| {
        line.is_bound
            && line.state.is_present()
            && matches!(line.role, Role::Node | Role::Switch | Role::Device | Role::Unknown)
    };
    let lines: Vec<Line> = Line::all(&view).into_iter().filter(is_equipment).collect();
    let assets = args.netbox_site.assets(&netbox, site)?;
    let addresses =
        addresses_around(&netbox, args.vrf.id(&netbox)?, view.lan().bindings().iter().map(|binding| binding.ip))?;

    let items = assets.iter().filter_map(|asset| compare(&view, asset)).chain(unlisted(&lines, &assets, &addresses));
    let (unobserved, mut drift): (Vec<DriftItem>, Vec<DriftItem>) =
        items.partition(|item| item.kind == DriftKind::Unobserved);
    drift.sort_by_key(|item| item.kind);
    for why in unobserved.iter().map(|item| &item.detail).collect::<BTreeSet<_>>() {
        let count = unobserved.iter().filter(|item| item.detail == *why).count();
        tell("note", &format!("{count} in NetBox can't be checked, since for each {why}"));
    }
    match args.output {
        Some(document) => {
            document.print(&serde_json::json!({"drift": drift, "unobserved": unobserved, "warnings": warnings}))?
        }
        None if drift.is_empty() => tell("result", "no drift"),
        // The exit status tells of the drift even if the reader has closed the pipe.
        None => drop(print_table(&drift)),
    }
    Ok(if drift.is_empty() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
