//! `netbox`: NetBox says what should be at a Site, and the agents say what is.

mod client;
mod diff;
mod pull;
mod push;
mod records;

use std::{net::Ipv4Addr, path::PathBuf, process::ExitCode};

use anyhow::Context;
use arpscope_notation::text::quoted;
use ipnet::Ipv4Net;

use self::{
    client::{Netbox, Url},
    records::{Address, Asset, IP_ADDRESSES, Reference, VRFS},
};
use crate::{cluster::Cluster, naming};

/// Compare a Site with NetBox, and copy between them
///
/// The API token comes from $NETBOX_TOKEN.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Diff(diff::Args),
    Pull(pull::Args),
    Push(push::Args),
}

#[derive(clap::Args)]
struct Connection {
    /// The Site
    #[arg(long, value_name = "NAME", value_parser = naming::site_name)]
    site: String,

    /// Where NetBox is. The token comes from $NETBOX_TOKEN
    #[arg(long, env = "NETBOX_URL", hide_env_values = true)]
    url: String,

    /// Trust the CA in this PEM file, in place of the system's
    #[arg(long, value_name = "PATH")]
    ca_file: Option<PathBuf>,
}

impl Connection {
    /// Makes the NetBox client. Call this after connecting to the cluster, which chooses the TLS provider for the whole
    /// program.
    fn open(&self) -> anyhow::Result<Netbox> {
        let token = std::env::var("NETBOX_TOKEN").ok().filter(|token| !token.trim().is_empty());
        Netbox::new(
            Url::parse(&self.url)?,
            &token.context("put an API token in $NETBOX_TOKEN")?,
            self.ca_file.as_deref(),
        )
    }
}

#[derive(clap::Args)]
struct NetboxSite {
    /// The slug of the site in NetBox [default: the Site's name]
    #[arg(long, value_name = "SLUG")]
    netbox_site: Option<String>,
}

impl NetboxSite {
    fn assets(&self, netbox: &Netbox, site: &str) -> anyhow::Result<Vec<Asset>> {
        records::assets(netbox, self.netbox_site.as_deref().unwrap_or(site))
    }
}

#[derive(clap::Args)]
struct Vrf {
    /// The VRF of the Site's addresses [default: the global table]
    #[arg(long, value_name = "NAME")]
    vrf: Option<String>,
}

impl Vrf {
    fn id(&self, netbox: &Netbox) -> anyhow::Result<Option<u64>> {
        let Some(name) = &self.vrf else { return Ok(None) };
        match netbox.list::<Reference>(VRFS, &[("name", name.clone())])?[..] {
            [Reference { id }] => Ok(Some(id)),
            [] => anyhow::bail!("NetBox has no VRF named {}: make it first", quoted(name)),
            _ => anyhow::bail!("NetBox has several VRFs named {}: rename one", quoted(name)),
        }
    }
}

/// NetBox's records in a VRF for these addresses, and for others near them.
fn addresses_around(
    netbox: &Netbox,
    vrf: Option<u64>,
    ips: impl Iterator<Item = Ipv4Addr>,
) -> anyhow::Result<Vec<Address>> {
    let networks = Ipv4Net::aggregate(&ips.map(|ip| Ipv4Net::new_assert(ip, 24).trunc()).collect());
    netbox.list_any(IP_ADDRESSES, "parent", &networks, &[in_vrf(vrf)])
}

/// The filter for one VRF, or for the global table.
fn in_vrf(vrf: Option<u64>) -> (&'static str, String) {
    ("vrf_id", vrf.map_or_else(|| "null".to_owned(), |id| id.to_string()))
}

impl Args {
    /// The exit status for a failure. `diff` uses 2 because, as with `kubectl diff`, 1 means a difference.
    pub(crate) fn status_on_failure(&self) -> ExitCode {
        if matches!(self.command, Command::Diff(_)) { ExitCode::from(2) } else { ExitCode::FAILURE }
    }
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<ExitCode> {
    match &args.command {
        Command::Diff(args) => return diff::run(args, cluster).await,
        Command::Pull(args) => pull::run(args, cluster).await?,
        Command::Push(args) => push::run(args, cluster).await?,
    }
    Ok(ExitCode::SUCCESS)
}
