//! The controller: observe, decide, apply.
//!
//! `sources` feeds watch events into the `cache`, a plain in-memory index that says which keys a change affects.
//! `reconcile` turns a key into a `plan` with no I/O. The `engine` sends the plan's writes.

#![forbid(unsafe_code)]

mod cache;
mod children;
mod config;
mod desired;
mod engine;
mod erasures;
mod key;
mod kind;
mod lease;
mod machine_metrics;
mod message;
mod metrics;
mod modules;
mod plan;
mod polling;
mod priorities;
mod queue;
mod reconcile;
mod sources;
#[cfg(test)]
mod testing;
mod uninstall;
mod watch_sync;
mod watchers;

use std::{net::SocketAddr, process::ExitCode, sync::Arc};

use anyhow::Context;
use arpscope_api::{Client, DryRun, Live, connect};
use arpscope_daemon::{LogArgs, listen, routes, serve, stop_signal};
use clap::Parser;

use crate::{
    config::{Config, NAME},
    engine::Engine,
    lease::Elector,
};

/// Keeps a CustomNodeConfig for each Node, and manages Sites, Devices and Arpscans.
#[derive(Parser)]
#[command(name = NAME, version)]
struct Args {
    #[command(flatten)]
    config: Config,

    /// Where to serve /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:9712")]
    listen: SocketAddr,

    /// Log each write and make none. It takes no Lease
    #[arg(long)]
    dry_run: bool,

    /// Delete the workloads and other objects that the controller made, and exit. Users' resources stay
    #[arg(long)]
    uninstall: bool,

    #[command(flatten)]
    log: LogArgs,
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
    let mut cluster = kube::Config::infer().await.context("cannot find a cluster: set $KUBECONFIG, or run in a pod")?;
    // The controller runs near the API server, whose CPU is scarcer than bandwidth on that link.
    cluster.disable_compression = true;
    // The queue has its own backoff, and a retry inside the client could land after the leader's term has ended.
    cluster.default_retry = args.uninstall;
    let config = args.config.with_default_namespace(&cluster.default_namespace);
    let kube = connect(cluster).context("cannot set up a client for the cluster")?;
    let client: Arc<dyn Client> = if args.dry_run { Arc::new(DryRun) } else { Arc::new(Live::new(kube.clone(), NAME)) };
    if args.uninstall {
        return uninstall::run(&kube, &*client, &config).await;
    }
    let listener = listen(args.listen).await.with_context(|| format!("cannot listen on {}", args.listen))?;
    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace = config.namespace, "started");

    let mut elector = Elector::new(kube.clone(), client.clone(), &config.namespace, args.dry_run);
    let engine = Arc::new(Engine::new(config, kube, client, elector.term()));
    tokio::select! {
        () = serve(listener, routes(engine.clone())) => {}
        () = engine.run() => {}
        () = engine.check_crds() => {}
        () = elector.campaign() => {}
        () = stop => {}
    }
    elector.resign().await;
    Ok(())
}
