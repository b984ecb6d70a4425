//! `import`: turn an asset spreadsheet into Devices.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    path::PathBuf,
};

use anyhow::Context;
use arpscope_api::Device;
use arpscope_notation::{Mac, text};

use crate::{
    cluster::Cluster,
    declare::{self, DeclareArgs},
    output::tell,
    sheet::{self, Address, Asset, Fault, Sheet},
};

/// Declare the rows of a CSV file as Devices
///
/// The file needs the columns name and mac, and may have ip. Nothing is created until every row is good.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The file, or - for standard input
    file: PathBuf,

    #[command(flatten)]
    declare: DeclareArgs,

    /// Put this in front of each name, since all Sites' Devices in a namespace share their names
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    prefix: String,
}

/// What the namespace holds already.
#[derive(Default)]
struct Existing {
    /// This Site's Devices, by name.
    at_site: BTreeMap<String, Device>,
    /// The names of every Site's Devices.
    all_names: BTreeSet<String>,
}

/// The rows that clash with each other, or with what is declared already.
fn clashes(assets: &[Asset], existing: &Existing) -> Vec<Fault> {
    let declared: HashMap<Mac, &String> =
        existing.at_site.iter().filter_map(|(name, device)| Some((device.spec.mac.parse().ok()?, name))).collect();
    let (mut names, mut macs) = (HashMap::new(), HashMap::new());
    let mut clash = |Asset { line, name, mac, .. }: &Asset| {
        let (same_name, same_mac) = (*names.entry(name.clone()).or_insert(*line), *macs.entry(*mac).or_insert(*line));
        match (existing.at_site.get(name), declared.get(mac)) {
            _ if same_name != *line => Some(format!("line {same_name} also has the name {name}")),
            _ if same_mac != *line => Some(format!("line {same_mac} also has the MAC {mac}")),
            (None, _) if existing.all_names.contains(name) => {
                Some(format!("another Site has a Device named {name}: use --prefix"))
            }
            (Some(other), _) if other.spec.mac.parse() != Ok(*mac) => {
                Some(format!("Device {name} exists with the MAC {}", other.spec.mac))
            }
            (None, Some(other)) => Some(format!("{mac} is declared already, as Device {other}")),
            _ => None,
        }
    };
    assets.iter().filter_map(|asset| Some((asset.line, clash(asset)?))).collect()
}

/// Runs `import`. Bad rows are reported even if the cluster can't be reached.
pub(crate) async fn run(args: &Args, cluster: impl Future<Output = anyhow::Result<Cluster>>) -> anyhow::Result<()> {
    let file = args.file.display();
    let text = if args.file == *"-" {
        text::read(std::io::stdin())
    } else {
        std::fs::File::open(&args.file).and_then(text::read)
    };
    let sheet = text.map_err(anyhow::Error::from).and_then(|text| sheet::read(&text, &args.prefix));
    let Sheet { assets, mut faults, remarks } = sheet.with_context(|| format!("cannot read {file}"))?;
    for (level, remark) in &remarks {
        tell(level, remark);
    }
    let connected = async {
        let cluster = cluster.await?.for_devices_of(&args.declare.site).await?;
        let at_site = declare::existing(&cluster, &args.declare.site).await?;
        anyhow::Ok((Existing { at_site, all_names: declare::taken_names(&cluster).await? }, cluster))
    };
    let connected = connected.await;
    faults.extend(clashes(&assets, connected.as_ref().map_or(&Existing::default(), |(existing, _)| existing)));
    faults.sort();
    for (line, fault) in &faults {
        tell("error", &format!("{file}: line {line}: {fault}"));
    }
    anyhow::ensure!(faults.is_empty(), "nothing was created");
    anyhow::ensure!(!assets.is_empty(), "{file} has no rows under its header");

    let (existing, cluster) = connected?;
    let pair = |asset: &Asset| match existing.at_site.get(&asset.name) {
        Some(stored) => {
            let mut device = stored.clone();
            if asset.address != Address::Unstated {
                device.spec.expected_ip = asset.address.fixed().map(Into::into);
            }
            (Some(stored), device)
        }
        None => (None, args.declare.device(&cluster, &asset.name, asset.mac, asset.address.fixed())),
    };
    args.declare.declare(&cluster, &assets.iter().map(pair).collect::<Vec<_>>()).await
}
