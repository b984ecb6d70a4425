//! The flags of `arpscope agent`.

use std::{
    net::{Ipv4Addr, Ipv6Addr, SocketAddr},
    path::PathBuf,
};

use arpscope_api::{DEFAULT_MAX_RATE, InterfaceSettings, ObjectKey, ScanSettings, node_account};
use arpscope_daemon::LogArgs;
use arpscope_model::Vlan;
use arpscope_notation::Target;
use arpscope_scan::{link::Io, netlink};

use super::{report::ObjectRef, settings::Flags};
use crate::{
    failure::{Doing, Failure},
    targets::{named_targets, vlan},
};

const STANDALONE: &str = "With --standalone, as for scan";

const SETTINGS: &str = "Scan settings, below the Site's and the node's own";

/// Watch the LAN for good, and report into this node's CustomNodeConfig
#[derive(Debug, clap::Args)]
pub(crate) struct Args {
    /// The node whose CustomNodeConfig to report into
    #[arg(long, value_name = "NAME", env = "NODE_NAME")]
    node_name: Option<String>,

    /// Report into this Arpscan instead
    #[arg(long, value_name = "NAMESPACE/NAME", value_parser = object_key, conflicts_with = "standalone")]
    arpscan: Option<ObjectKey>,

    /// Act as the ServiceAccount node-NAME in this namespace, and use the agent's own credentials only to ask for its token
    #[arg(long, value_name = "NS", conflicts_with_all = ["standalone", "arpscan"])]
    account_namespace: Option<String>,

    /// Run with no cluster
    #[arg(long)]
    standalone: bool,

    /// Log each write to the cluster or the state folder, and make none. Probes are still sent
    #[arg(long)]
    pub(super) dry_run: bool,

    /// Where to serve /metrics, /healthz, /readyz and, to loopback callers, /devices
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:9711")]
    listen: SocketAddr,

    /// The pod's own address. If it is IPv6, a --listen of 0.0.0.0 covers IPv6 too
    #[arg(long, value_name = "IP", env = "POD_IP")]
    pod_ip: Option<String>,

    /// If another agent holds the port, wait for it to stop, and then carry on from its report
    #[arg(long)]
    pub(super) take_over: bool,

    /// The folder for the checkpoint of settings and inventory [default: keep none]
    #[arg(long, value_name = "DIR")]
    pub(super) state_dir: Option<PathBuf>,

    /// Only listen while the node belongs to no Site
    #[arg(long)]
    require_site: bool,

    /// Take only settings to which the controller has added its --default-scan, and listen until there are some
    #[arg(long, conflicts_with_all = ["standalone", "arpscan"])]
    pub(super) require_defaults: bool,

    /// A ceiling on the rate, whichever layer sets it
    #[arg(long, value_name = "PPS", default_value_t = DEFAULT_MAX_RATE, value_parser = clap::value_parser!(u32).range(1..))]
    max_rate: u32,

    /// The most bindings to hold in memory, shared evenly among the interfaces
    #[arg(long, value_name = "N", default_value_t = 65_536, value_parser = clap::value_parser!(u32).range(64..))]
    pub(super) max_bindings: u32,

    /// Export a series for each listed device. Anyone who can reach the port can then read the inventory
    #[arg(long)]
    pub(super) device_metrics: bool,

    /// Lines of PREFIX NAME that override the built-in vendor names. Wireshark's manuf and the IEEE's oui.txt work too
    #[arg(long, value_name = "PATH")]
    pub(super) vendor_file: Option<PathBuf>,

    /// Rules that give machines their types, before the built-in ones
    #[arg(long, value_name = "PATH")]
    pub(super) rules_file: Option<PathBuf>,

    /// How frames are moved: auto, pnet or batched
    #[arg(long, value_name = "LINK", default_value = "auto")]
    pub(super) io: Io,

    #[command(flatten)]
    pub(super) log: LogArgs,

    #[command(flatten, next_help_heading = SETTINGS)]
    settings: ScanSettings,

    /// A whole block of scan settings, below the flags above. It can name VLANs, sources and targets
    #[arg(long, value_name = "JSON", value_parser = ScanSettings::from_json, help_heading = SETTINGS)]
    scan: Option<ScanSettings>,

    /// An address, a CIDR or a range to watch [default: every subnet on the interface]
    #[arg(value_name = "TARGET", value_delimiter = ',', requires = "standalone", help_heading = STANDALONE)]
    targets: Vec<Target>,

    /// Read more targets from a file
    #[arg(short, long, value_name = "PATH", requires = "standalone", help_heading = STANDALONE)]
    file: Option<PathBuf>,

    /// Tag probes with this 802.1Q VLAN, and listen only to it
    #[arg(short = 'Q', long, value_name = "ID", value_parser = vlan, requires = "standalone", help_heading = STANDALONE)]
    vlan: Option<Vlan>,

    /// The address to ask from [default: the interface's own in each target's subnet]
    #[arg(long, value_name = "IP", requires = "standalone", help_heading = STANDALONE)]
    source_ip: Option<Ipv4Addr>,
}

fn object_key(text: &str) -> Result<ObjectKey, &'static str> {
    ObjectKey::from_path(text).ok_or("write NAMESPACE/NAME")
}

impl Args {
    /// The object to report into. None if the agent runs standalone.
    pub(super) fn object_ref(&self) -> Result<Option<ObjectRef>, Failure> {
        match (&self.arpscan, self.node_name.as_deref()) {
            _ if self.standalone => Ok(None),
            (Some(key), _) => Ok(Some(ObjectRef::Arpscan(key.clone()))),
            (None, Some(name)) if !name.is_empty() => Ok(Some(ObjectRef::Node(name.to_owned()))),
            _ => Err(Failure::usage("the node's name is not known")
                .help("pass --node-name, set $NODE_NAME, or use --standalone")),
        }
    }

    /// The node's own account, if the agent is to act as that.
    pub(super) fn account(&self) -> Option<ObjectKey> {
        Some(node_account(self.account_namespace.as_ref()?, self.node_name.as_ref()?))
    }

    /// The address to serve on. The wildcard covers IPv6 in an IPv6 pod, since Prometheus and the kubelet call the
    /// pod's own address.
    pub(super) fn listen(&self) -> SocketAddr {
        let is_ipv6 = self.pod_ip.as_ref().is_some_and(|ip| ip.parse::<Ipv6Addr>().is_ok());
        let widens = is_ipv6 && self.listen.ip() == Ipv4Addr::UNSPECIFIED;
        if widens { (Ipv6Addr::UNSPECIFIED, self.listen.port()).into() } else { self.listen }
    }

    /// Whether the agent runs in a pod. The pod's IP counts too, since KubeEdge sets no `$KUBERNETES_SERVICE_HOST`.
    pub(super) fn is_in_pod(&self) -> bool {
        self.pod_ip.is_some() || std::env::var_os("KUBERNETES_SERVICE_HOST").is_some()
    }

    /// Applies the command line's targets, VLAN and source address to the one interface that is watched.
    fn apply_target_flags(&self, interfaces: &mut Vec<InterfaceSettings>) -> Result<(), Failure> {
        let targets = named_targets(&self.targets, self.file.as_deref())?;
        if targets.is_empty() && self.vlan.is_none() && self.source_ip.is_none() {
            return Ok(());
        }
        if interfaces.is_empty() {
            let host = netlink::host().cannot("list the interfaces")?;
            let name = host.eth0().or(host.default_routes()).map_or("eth0", |interface| &interface.name);
            interfaces.push(InterfaceSettings { name: name.to_owned(), ..InterfaceSettings::default() });
        }
        let [interface] = interfaces.as_mut_slice() else {
            return Err(Failure::usage("targets, --vlan and --source-ip are for one interface")
                .help("give each its own in --scan"));
        };
        if !targets.is_empty() {
            interface.targets = targets.into_iter().map(Into::into).collect();
        }
        interface.vlan = self.vlan.map(Vlan::id).or(interface.vlan);
        interface.source_ip = self.source_ip.map(Into::into).or(interface.source_ip.take());
        Ok(())
    }

    pub(super) fn flags(&self) -> Result<Flags, Failure> {
        let mut scan = self.settings.over(&self.scan.clone().unwrap_or_default());
        self.apply_target_flags(&mut scan.interfaces)?;
        Flags::new(scan, self.max_rate, self.require_site && !self.standalone).map_err(Failure::usage)
    }
}
