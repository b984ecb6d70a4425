//! Finding the cluster as kubectl does.

use std::path::PathBuf;

use anyhow::Context;
use arpscope_api::{Live, connect};
use kube::config::{KubeConfigOptions, Kubeconfig};

const HEADING: &str = "As in kubectl";

#[derive(clap::Args)]
pub(crate) struct ClusterArgs {
    /// The kubeconfig file [default: $KUBECONFIG, else ~/.kube/config, else the pod's own account]
    #[arg(long, global = true, value_name = "PATH", help_heading = HEADING)]
    kubeconfig: Option<PathBuf>,

    /// The kubeconfig context
    #[arg(long, global = true, value_name = "NAME", help_heading = HEADING)]
    context: Option<String>,

    /// The namespace for new Devices [default: the context's]
    #[arg(short, long, global = true, value_name = "NS", help_heading = HEADING)]
    namespace: Option<String>,
}

pub(crate) struct Cluster {
    pub(crate) kube: kube::Client,
    pub(crate) writer: Live,
    pub(crate) namespace: String,
}

impl Cluster {
    pub(crate) async fn connect(args: &ClusterArgs) -> anyhow::Result<Self> {
        let options = KubeConfigOptions { context: args.context.clone(), ..KubeConfigOptions::default() };
        let config = match &args.kubeconfig {
            Some(path) => kube::Config::from_custom_kubeconfig(Kubeconfig::read_from(path)?, &options).await?,
            None if args.context.is_some() => kube::Config::from_kubeconfig(&options).await?,
            None => kube::Config::infer().await.context("cannot find a cluster: pass --kubeconfig")?,
        };
        let namespace = args.namespace.clone().unwrap_or_else(|| config.default_namespace.clone());
        let kube = connect(config).context("cannot set up a client for the cluster")?;
        Ok(Self { writer: Live::new(kube.clone(), "kubectl-arpscope"), kube, namespace })
    }
}
