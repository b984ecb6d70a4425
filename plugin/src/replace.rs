//! `replace`: give a Device the machine that has replaced its own.

use anyhow::{anyhow, bail, ensure};
use arpscope_api::{Client, Device, DeviceSpec, ObjectKey, REPLACED_ANNOTATION, Write};
use arpscope_fleet::LanId;
use arpscope_notation::{Mac, text::printable};
use kube::ResourceExt;

use crate::{
    cluster::Cluster,
    fleet::FleetWatch,
    lists::{Console, device_key},
    output::say,
    source::Source,
};

/// Say that a Device has been swapped for another machine. Its history goes on
///
/// With --console, the log of edits names you. Otherwise it names this tool.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Device
    #[arg(value_name = "[NAMESPACE/]NAME")]
    device: String,

    /// The new machine [default: the one that answers at the Device's address or port]
    mac: Option<Mac>,

    /// The Device's Site
    #[arg(long, value_name = "NAME")]
    site: String,

    /// The new machine's serial number [default: the one that it gives, or else none]
    #[arg(long, value_name = "TEXT")]
    serial: Option<String>,

    /// Why it was swapped
    #[arg(long, value_name = "TEXT")]
    reason: String,
}

/// Gives what was done.
async fn in_cluster(args: &Args, cluster: &Cluster) -> anyhow::Result<String> {
    let view = FleetWatch::load(cluster, Some(&args.site)).await?.view(&LanId::Site(args.site.clone()));
    let is_meant =
        |device: &&Device| [device.name_any(), ObjectKey::of(&device.metadata).to_string()].contains(&args.device);
    let device = match Vec::from_iter(view.devices().filter(is_meant))[..] {
        [only] => only,
        [] => bail!(
            "that Site has no Device named {}: `kubectl arpscope whohas` gives a Device's name",
            printable(&args.device)
        ),
        _ => bail!("several namespaces have a Device named {}: write NAMESPACE/NAME", printable(&args.device)),
    };
    let (mac, serial) = view.replacement(device, args.mac, args.serial.clone()).map_err(|refusal| anyhow!(refusal))?;
    let done = format!(
        "replaced by {mac}, with {}",
        if serial.is_empty() { "no serial number".to_owned() } else { format!("the serial number {serial}") }
    );
    let mut replaced = Device { spec: DeviceSpec { mac: mac.into(), serial, ..device.spec.clone() }, ..device.clone() };
    replaced.annotations_mut().insert(REPLACED_ANNOTATION.to_owned(), format!("{mac} {}", args.reason));
    if let Some(write) = Write::patch(device, &replaced) {
        cluster.writer.send(&write).await?;
    }
    Ok(done)
}

pub(crate) async fn run(args: &Args, source: &Source) -> anyhow::Result<()> {
    ensure!((1..=500).contains(&args.reason.trim().chars().count()), "--reason must have from 1 to 500 characters");
    let done = match source {
        Source::Cluster(cluster) => in_cluster(args, cluster).await?,
        Source::Console(remote) => {
            let device =
                device_key(&Console::of(source).await, &vec![("site", args.site.clone())], &args.device).await?;
            let mac = args.mac.map(|mac| mac.to_string()).unwrap_or_default();
            let serial = args.serial.as_deref().unwrap_or_default();
            let fields = [
                ("site", &*args.site),
                ("device", &device),
                ("mac", &mac),
                ("serial", serial),
                ("reason", &args.reason),
            ];
            remote.post("/api/v1/replacements", &fields).await?;
            // Another cluster applies the edit once it has it.
            if args.site.contains('@') {
                "is to be replaced: its page shows the edit until its cluster has applied it"
            } else {
                "replaced"
            }
            .to_owned()
        }
    };
    Ok(say(printable(&format!("device/{} {done}", args.device)))?)
}
