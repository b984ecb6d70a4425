//! The controller's flags, which the chart sets for the whole fleet.

use arpscope_api::{
    DEFAULT_MAX_RATE, Labels, Revision, ScanSettings, SwitchSpec, WITH_DEFAULTS, digest, safety::Baseline,
};

/// The name of the field manager, the Event source and the Lease, and the value of the `managed-by` label.
pub(crate) const NAME: &str = arpscope_api::CONTROLLER_LEASE;

#[derive(Clone, Debug, clap::Args)]
pub(crate) struct Config {
    /// The namespace of the agents, the Lease and each Site's objects [default: the kubeconfig's, or the pod's]
    #[arg(long, value_name = "NS", default_value = "", hide_default_value = true)]
    pub(crate) namespace: String,

    /// The namespaces in which Devices and StatefulSets are honoured [default: --namespace]
    #[arg(long, value_name = "NS", value_delimiter = ',')]
    pub(crate) namespaces: Vec<String>,

    /// The namespaces in which Arpscans are honoured [default: --namespace]
    #[arg(long, value_name = "NS", value_delimiter = ',')]
    pub(crate) scanner_namespaces: Vec<String>,

    /// Keep a ServiceAccount for each node in this namespace, and let it read and report into only that node's object
    #[arg(long, value_name = "NS")]
    pub(crate) account_namespace: Option<String>,

    /// The image for scanners, clients, pollers and baseline Jobs
    #[arg(long, default_value = "localhost/arpscope:dev")]
    pub(crate) image: String,

    /// Its pull policy
    #[arg(long, value_name = "POLICY", default_value = "IfNotPresent", value_parser = ["Always", "IfNotPresent", "Never"])]
    pub(crate) image_pull_policy: String,

    /// Secrets for pulling it, which must exist in each namespace where it runs
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) image_pull_secrets: Vec<String>,

    /// Give its pods no user or group ID, for a platform that assigns them, as OpenShift does
    #[arg(long)]
    pub(crate) assigned_user: bool,

    /// Other images that a Site's client may name
    #[arg(long, value_name = "IMAGE", value_delimiter = ',')]
    pub(crate) client_images: Vec<String>,

    /// The Secrets that a Site's client may mount
    #[arg(long, value_name = "NAME", value_delimiter = ',')]
    pub(crate) client_secrets: Vec<String>,

    /// The Secrets that a Site's poller may mount
    #[arg(long, value_name = "NAME", value_delimiter = ',', default_value = SwitchSpec::DEFAULT_SECRET)]
    pub(crate) poller_secrets: Vec<String>,

    /// The agents' own scan settings, which lie under each Site's
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = ScanSettings::from_json)]
    pub(crate) scan: ScanSettings,

    /// Scan settings to give every node, below its Site's. A risky change of them goes to canaries first
    #[arg(long, value_name = "JSON", value_parser = ScanSettings::from_json)]
    pub(crate) default_scan: Option<ScanSettings>,

    /// The labels of the nodes that should have an agent
    #[arg(long, value_name = "JSON", default_value = "{}", value_parser = |json: &str| serde_json::from_str::<Labels>(json))]
    pub(crate) agent_node_selector: Labels,

    /// A ceiling on every rate
    #[arg(long, value_name = "PPS", default_value_t = DEFAULT_MAX_RATE, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) max_rate: u32,

    /// Export series that name unknown machines, strays and missing Devices' owners, to anyone who can reach the port
    #[arg(long)]
    pub(crate) machine_metrics: bool,

    /// Say in a metric that a console should be running, so that an alert fires if none is, and keep each marker of
    /// `forget` until it has acted
    #[arg(long)]
    pub(crate) expect_console: bool,

    /// Keep each marker of `forget` until the hub that this cluster reports to has acted on it
    #[arg(long)]
    pub(crate) expect_hub: bool,

    /// The cluster's DNS domain, for the hosts files
    #[arg(long, value_name = "DOMAIN", default_value = "cluster.local")]
    pub(crate) cluster_domain: String,
}

impl Config {
    pub(crate) fn with_default_namespace(mut self, default: &str) -> Self {
        if self.namespace.is_empty() {
            default.clone_into(&mut self.namespace);
        }
        for list in [&mut self.namespaces, &mut self.scanner_namespaces] {
            if list.is_empty() {
                list.push(self.namespace.clone());
            }
        }
        self
    }

    /// The lowest layer of settings, below each Site's.
    pub(crate) fn baseline(&self) -> Baseline {
        Baseline::new(self.scan.clone(), self.max_rate)
    }

    /// These settings, with what they leave out taken from `--default-scan`.
    pub(crate) fn with_defaults(&self, scan: &ScanSettings) -> ScanSettings {
        self.default_scan.as_ref().map_or_else(|| scan.clone(), |defaults| scan.over(defaults))
    }

    /// A revision of settings that include the defaults.
    pub(crate) fn revision(&self, scan: ScanSettings, lan_rate: Option<u32>) -> Revision {
        let mark = if self.default_scan.is_some() { WITH_DEFAULTS } else { "" };
        Revision { hash: format!("{}{mark}", digest(&scan)), scan, lan_rate }
    }

    /// A stored revision, with the defaults added if the controller that stored it left them to the agents' flags.
    pub(crate) fn completed(&self, stored: &Revision) -> Revision {
        if self.default_scan.is_none() || stored.hash.ends_with(WITH_DEFAULTS) {
            return stored.clone();
        }
        self.revision(self.with_defaults(&stored.scan), stored.lan_rate)
    }

    /// The part of a Site's settings that makes a node send less than it would with no Site. None if no part does.
    pub(crate) fn protection(&self, scan: &ScanSettings) -> Option<ScanSettings> {
        let none = ScanSettings::default();
        let without_site = Baseline::new(self.with_defaults(&none).over(&self.scan), self.max_rate);
        Some(without_site.tighten(&none, scan)).filter(|protection| *protection != none)
    }
}
