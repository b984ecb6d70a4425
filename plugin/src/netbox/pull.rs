//! `netbox pull`: declare a NetBox site's devices.

use std::collections::{BTreeSet, HashMap};

use arpscope_api::{Client, Device, DeviceSpec, Handle, Presence, Write};
use arpscope_fleet::{LanId, LanView};
use arpscope_notation::{Mac, text::quoted};
use kube::ResourceExt;

use super::{Connection, NetboxSite, records::Asset};
use crate::{
    cluster::Cluster,
    declare::{DeclareArgs, DesiredDevice},
    fleet::FleetWatch,
    naming::{MAX_NAME, as_name, slug},
    output::tell,
};

/// The label on each pulled Device that holds the ID of its device in NetBox.
const ID_LABEL: &str = "arpscope.dev/netbox-id";

/// Declare a NetBox site's devices as Devices
///
/// It changes only the Devices that it has made, and in those only the fields that come from NetBox.
#[derive(clap::Args)]
pub(super) struct Args {
    #[command(flatten)]
    connection: Connection,

    #[command(flatten)]
    netbox_site: NetboxSite,

    #[command(flatten)]
    declare: DeclareArgs,

    /// Delete the Devices that a pull has made, and that the NetBox site no longer has
    #[arg(long)]
    prune: bool,

    /// Refuse to prune more Devices than this [default: a quarter of those that were pulled, and at most 10]
    #[arg(long, value_name = "N", requires = "prune")]
    max_prune: Option<usize>,
}

/// Copies what NetBox has into a spec. What NetBox lacks is left as it is, since someone may have typed it here.
fn fill(spec: &mut DeviceSpec, asset: &Asset, mac: Mac) {
    spec.mac = mac.into();
    if asset.macs.len() > 1 {
        spec.other_macs = asset.macs[1..].iter().take(DeviceSpec::MAX_OTHER_MACS).map(|&mac| mac.into()).collect();
    }
    spec.other_macs
        .retain(|other| !other.parse().is_ok_and(|other| other == mac || asset.management_macs.contains(&other)));
    spec.expected_ip = asset.address.map(Into::into).or(spec.expected_ip.take());
    for (field, value) in [
        (&mut spec.display_name, asset.name.as_deref().unwrap_or_default()),
        (&mut spec.asset_tag, &asset.asset_tag),
        (&mut spec.serial, &asset.serial),
        (&mut spec.location, &asset.location),
        (&mut spec.make, &asset.make),
        (&mut spec.model, &asset.model),
        (&mut spec.category, &asset.role),
    ] {
        if !value.trim().is_empty() {
            *field = value.chars().take(DeviceSpec::MAX_TEXT).collect();
        }
    }
    for (heading, text) in asset.custom_fields.iter().filter(|(_, text)| !text.trim().is_empty()) {
        if spec.fields.len() < DeviceSpec::MAX_FIELDS || spec.fields.contains_key(heading) {
            spec.fields.insert(heading.clone(), text.chars().take(DeviceSpec::MAX_TEXT).collect());
        }
    }
}

/// The most Devices that a pull deletes unless it is told a number. A token that may see only some of a site's devices
/// makes the rest look deleted.
fn usual_prune_limit(pulled: usize) -> usize {
    (pulled / 4).clamp(1, 10)
}

/// Chooses a free name for an asset's Device. NetBox's names are unique only within a site, and a device may have none.
fn name(site: &str, asset: &Asset, taken: &BTreeSet<String>) -> String {
    let own = slug(asset.name.as_deref().unwrap_or_default());
    let by_name = [own.clone(), format!("{site}-{own}")].into_iter().filter(|_| !own.is_empty());
    let mut candidates = by_name.map(as_name);
    let free = candidates.find(|name| name.len() <= MAX_NAME && !taken.contains(name));
    free.unwrap_or_else(|| as_name(slug(&format!("{site:.28}-netbox-{}", asset.id))))
}

struct PullPlan<'a> {
    devices: Vec<DesiredDevice<'a>>,
    /// The Devices that an earlier pull made, and that NetBox no longer has.
    left_over: Vec<&'a Device>,
    notes: Vec<String>,
}

fn plan<'a>(
    site: &str,
    namespace: &str,
    assets: &[Asset],
    view: Option<&LanView>,
    stored: &'a [Device],
    mut taken: BTreeSet<String>,
) -> PullPlan<'a> {
    let id = |device: &Device| device.labels().get(ID_LABEL)?.parse::<u64>().ok();
    let mut pulled: HashMap<u64, &Device> = stored.iter().filter_map(|device| Some((id(device)?, device))).collect();
    let others = stored.iter().filter(|device| id(device).is_none());
    let declared: HashMap<Mac, String> =
        others.filter_map(|device| Some((device.spec.mac.parse().ok()?, device.name_any()))).collect();
    let mut devices = Vec::new();
    let mut notes = Vec::new();
    let mut without_mac = 0;
    for asset in assets {
        let earlier = pulled.remove(&asset.id);
        let title = quoted(&asset.title());
        let Some(&mac) = asset.macs.first() else {
            without_mac += 1;
            if let Some(earlier) =
                earlier.filter(|earlier| earlier.spec.macs().any(|mac| asset.management_macs.contains(&mac)))
            {
                notes.push(format!(
                    "Device {} has only the MAC of a management card: record its own in NetBox",
                    earlier.name_any()
                ));
            }
            continue;
        };
        let mut wanted = match (earlier, asset.macs.iter().find_map(|mac| declared.get(mac))) {
            (Some(earlier), _) => DesiredDevice::as_stored(earlier),
            (None, Some(other)) => {
                notes.push(format!("skipping {title}, which someone has declared as Device {other}"));
                continue;
            }
            (None, None) => DesiredDevice::new(site, namespace, &name(site, asset, &taken), DeviceSpec::new(mac)),
        };
        if asset.macs.len() > DeviceSpec::MAX_OTHER_MACS + 1 {
            notes.push(format!(
                "{title} has {} MACs, and its Device takes the first {}",
                asset.macs.len(),
                DeviceSpec::MAX_OTHER_MACS + 1
            ));
        }
        taken.insert(wanted.device.name_any());
        wanted.device.labels_mut().insert(ID_LABEL.to_owned(), asset.id.to_string());
        fill(&mut wanted.device.spec, asset, mac);
        let should_answer = asset.is_active && asset.likely_address(view, earlier).is_some();
        // NetBox knows nothing of hours.
        let keeps_hours = earlier.is_some_and(|device| device.spec.presence == Presence::DuringHours);
        let expected = if keeps_hours { Presence::DuringHours } else { Presence::Required };
        wanted.device.spec.presence = if should_answer { expected } else { Presence::Optional };
        devices.push(wanted);
    }
    if without_mac > 0 {
        notes.push(format!("skipping {without_mac} with no MAC, or only that of a management card"));
    }
    let left_over = stored.iter().filter(|device| id(device).is_some_and(|id| pulled.contains_key(&id))).collect();
    PullPlan { devices, left_over, notes }
}

pub(super) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<()> {
    let site = &args.connection.site;
    let honoured = cluster.honoured([site.as_str()]).await?;
    let namespace = cluster.namespace_among(&honoured)?;
    let assets = args.netbox_site.assets(&args.connection.open()?, site)?;
    let stored = cluster.devices(&namespace, &[site]).await?;
    let view = match cluster.site(site).await? {
        Some(_) => Some(FleetWatch::load(cluster, Some(site)).await?.view(&LanId::Site(site.clone()))),
        None => None,
    };
    let PullPlan { devices, left_over, notes } =
        plan(site, &namespace, &assets, view.as_ref(), &stored, cluster.taken_names(&namespace).await?);
    // A token with no permission for the site sees no devices, just as if the site were empty.
    anyhow::ensure!(
        !assets.is_empty() || !args.prune,
        "NetBox shows this token no device at that site, so nothing is pruned"
    );
    let pulled = stored.iter().filter(|device| device.labels().contains_key(ID_LABEL)).count();
    anyhow::ensure!(
        !args.prune || left_over.len() <= args.max_prune.unwrap_or(usual_prune_limit(pulled)),
        "NetBox doesn't show {count} of the {pulled} Devices that were pulled, so nothing was changed: check that the \
         token may see them, and if they are really gone pass --max-prune {count}",
        count = left_over.len()
    );
    for note in &notes {
        tell("note", note);
    }
    args.declare.declare(cluster, &devices, true).await?;
    for device in left_over {
        if !args.prune {
            tell(
                "warning",
                &format!("NetBox no longer has Device {} at this site: --prune deletes it", device.name_any()),
            );
            continue;
        }
        if !args.declare.is_dry_run() {
            cluster.writer.send(&Write::delete(Handle::of(device))).await?;
        }
        args.declare.report(device, "deleted");
    }
    Ok(())
}
