//! The console: it records what happens at each Site, and serves that as pages and an API.
//!
//! Watches fill the `index`. The `recorder` compares each changed Site with what the `store` holds, by the rules in
//! `history`, which does no I/O. `web` reads the index and the store, for those whom `access` lets in.

#![forbid(unsafe_code)]

mod access;
mod backlog;
mod history;
mod index;
mod metrics;
mod recorder;
mod scope;
mod store;
mod web;

use std::{net::SocketAddr, process::ExitCode, sync::Arc};

use anyhow::Context;
use arpscope_daemon::{ConnectionLimits, LogArgs, listen, serve_within, stop_signal};
use clap::Parser;
use openidconnect::url::Url;

use crate::{
    access::{Access, Oidc, OidcArgs},
    index::Index,
    metrics::Metrics,
    store::{Retention, Store, ThisCluster},
    web::Console,
};

/// The program's name, and the field manager of its writes.
const NAME: &str = "arpscope-console";

/// Records a fleet's history, and serves it as pages and an API.
#[derive(Parser)]
#[command(name = NAME, version)]
struct Args {
    /// The namespace of the agents' pods [default: the kubeconfig's, or the pod's]
    #[arg(long, value_name = "NS")]
    namespace: Option<String>,

    /// Where history is kept: sqlite:PATH, or postgres://USER:PASSWORD@HOST/DATABASE
    #[arg(long, value_name = "URL", default_value = "sqlite:arpscope-history.db")]
    #[arg(env = "ARPSCOPE_DATABASE", hide_env_values = true)]
    database: String,

    /// Take over a PostgreSQL database from this cluster, which is gone. The console's refusal gives the UID
    #[arg(long, value_name = "UID")]
    replaces_cluster: Option<String>,

    #[command(flatten)]
    retention: Retention,

    /// Where to serve people who sign in, and /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:9713")]
    listen: SocketAddr,

    /// Where to serve everything, read-only and with no sign-in. It must be a loopback address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9714", value_parser = loopback)]
    local_listen: SocketAddr,

    /// Where people open the console. If it is https, a request that a proxy got by plain HTTP is sent there
    #[arg(long, value_name = "URL", value_parser = console_url)]
    url: Option<Url>,

    #[command(flatten)]
    oidc: OidcArgs,

    #[command(flatten)]
    log: LogArgs,
}

fn console_url(text: &str) -> anyhow::Result<Url> {
    let url: Url = text.parse()?;
    anyhow::ensure!(["http", "https"].contains(&url.scheme()), "it must begin with https://");
    anyhow::ensure!(url.path() == "/", "it must have no path: the console needs a host name of its own");
    Ok(url)
}

fn loopback(text: &str) -> anyhow::Result<SocketAddr> {
    let address: SocketAddr = text.parse()?;
    anyhow::ensure!(address.ip().is_loopback(), "this port asks nobody to sign in, so use 127.0.0.1 or [::1]");
    Ok(address)
}

/// Runs the command line.
pub fn main() -> ExitCode {
    let args = Args::parse();
    args.log.init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.context("cannot start").and_then(|runtime| {
        let result = runtime.block_on(run(args));
        runtime.shutdown_background();
        result
    });
    result.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn run(args: Args) -> anyhow::Result<()> {
    let stop = stop_signal().context("cannot listen for signals")?;
    let store = Store::new(&args.database, args.retention)?;
    let mut cluster = kube::Config::infer().await.context("cannot find a cluster: set $KUBECONFIG, or run in a pod")?;
    // The console runs near the API server, so compression gains nothing. Retries are off because a person who waits
    // for a page is better served by an error than by a delay.
    cluster.disable_compression = true;
    cluster.default_retry = false;
    let namespace = args.namespace.unwrap_or_else(|| cluster.default_namespace.clone());
    let kube = arpscope_api::connect(cluster).context("cannot set up a client for the cluster")?;
    let store = store.belonging_to(ThisCluster::new(kube.clone(), args.replaces_cluster));
    let oidc = Oidc::new(args.oidc, args.url.as_ref())?;
    let secure_origin = args.url.filter(|url| url.scheme() == "https").map(|url| url.origin().ascii_serialization());
    let bind = async |address| listen(address).await.with_context(|| format!("cannot listen on {address}"));
    let public = bind(args.listen).await?;
    let local = bind(args.local_listen).await?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace, "started");

    let index = Arc::new(Index::default());
    let metrics = Arc::new(Metrics::new(index.clone()));
    let access = Access::new(kube.clone(), store.clone(), index.clone());
    let console = Arc::new(Console { index, store, access, oidc, secure_origin, metrics, kube, namespace });
    let follow_and_record = async {
        let Console { index, store, metrics, kube, .. } = &*console;
        // Every journal holds entries that are recorded already, and they need not be kept in memory.
        if store.writer().await.is_ok() {
            index.acknowledge(store.positions().await.unwrap_or_default());
        }
        let client = arpscope_api::Live::new(kube.clone(), NAME);
        tokio::join!(index.follow(kube), recorder::run(index, store, metrics, &client));
    };
    tokio::select! {
        () = serve_within(ConnectionLimits::BROWSERS, public, web::public(console.clone())) => {}
        () = serve_within(ConnectionLimits::BROWSERS, local, web::local(console.clone())) => {}
        () = follow_and_record => {}
        () = stop => {}
    }
    Ok(())
}
