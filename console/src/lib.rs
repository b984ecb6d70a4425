//! The console: it records what happens at each Site, and serves that as pages and an API.
//!
//! Watches fill the `index`. The `recorder` compares each changed Site with what the `store` holds, by the rules in
//! `history`, which does no I/O. `web` reads the index and the store, for those whom `access` lets in.
//!
//! In the same transaction, `incidents` finds one for each cause and fills an outbox, which `notify` delivers.
//! `register` logs each edit of a Device there too, and `reports` are worked out from all of that.
//!
//! Another cluster's `relay` speaks the protocol in `wire` to the `hub`, which adds that cluster to the same index.

#![forbid(unsafe_code)]

mod access;
mod backlog;
mod backup;
mod cluster;
mod cluster_metrics;
mod erasures;
mod fields;
mod history;
mod hub;
mod incidents;
mod index;
mod intake;
mod metrics;
mod notify;
mod recorder;
mod register;
mod relay;
mod reports;
mod scope;
mod store;
mod tls;
mod web;
mod wire;

use std::{net::SocketAddr, path::PathBuf, process::ExitCode, sync::Arc};

use anyhow::Context;
use arpscope_daemon::{ConnectionLimits, LogArgs, listen, serve, serve_within, stop_signal};
use clap::Parser;
use futures::future::OptionFuture;
use openidconnect::url::Url;
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};

use crate::{
    access::{Access, Oidc, OidcArgs},
    cluster_metrics::AllMetrics,
    hub::Hub,
    index::Index,
    intake::Limits,
    metrics::Metrics,
    notify::{Dispatch, Notifier},
    store::{DatabaseArg, Retention, Store, ThisCluster},
    web::Console,
};

/// The program's name, and the field manager of its writes.
const NAME: &str = "arpscope-console";

/// Records a fleet's history, and serves it as pages and an API.
#[derive(Parser)]
#[command(name = NAME, version, args_conflicts_with_subcommands = true, disable_help_subcommand = true)]
struct Args {
    #[command(subcommand)]
    command: Option<Command>,

    /// The namespace of the agents' pods [default: the kubeconfig's, or the pod's]
    #[arg(long, value_name = "NS")]
    namespace: Option<String>,

    #[command(flatten)]
    database: DatabaseArg,

    /// Take over a PostgreSQL database from this cluster, which is gone. The console's refusal gives the UID
    #[arg(long, value_name = "UID")]
    replaces_cluster: Option<String>,

    #[command(flatten)]
    retention: Retention,

    /// Where to serve people who sign in, relays, and /metrics, /healthz and /readyz
    #[arg(long, value_name = "ADDR", default_value = "0.0.0.0:9713")]
    listen: SocketAddr,

    /// Where to serve everything, read-only and with no sign-in. It must be a loopback address
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:9714", value_parser = loopback)]
    local_listen: SocketAddr,

    /// Where to serve /metrics with the series that name other clusters and their Sites. Keep it from the Ingress
    #[arg(long, value_name = "ADDR")]
    metrics_listen: Option<SocketAddr>,

    /// Where people open the console. If it is https, a request that a proxy got by plain HTTP is sent there
    #[arg(long, value_name = "URL", value_parser = console_url)]
    url: Option<Url>,

    /// The file that names the receivers of incidents. It is read again when it changes
    #[arg(long, value_name = "FILE", env = "ARPSCOPE_NOTIFY_FILE")]
    notify_file: Option<PathBuf>,

    #[command(flatten)]
    limits: Limits,

    #[command(flatten)]
    oidc: OidcArgs,

    #[command(flatten)]
    log: LogArgs,
}

#[derive(clap::Subcommand)]
enum Command {
    Relay(relay::Args),
    NotifyTest(notify::trial::Args),
    Backup(backup::BackupArgs),
    Restore(backup::RestoreArgs),
}

/// For the project's own fuzzers. Not a stable interface.
#[doc(hidden)]
pub mod internals {
    use crate::{hub::Rehearsal, intake::Limits};

    /// Gives a new hub the bodies of these pushes, and has it record history from them. Says how many it took.
    pub fn take_pushes(bodies: impl IntoIterator<Item = Vec<u8>>, now: i64) -> usize {
        let mut hub = Rehearsal::new(Limits::DEFAULT);
        bodies.into_iter().filter(|body| hub.push(body, now).is_ok()).count()
    }

    /// Reads a backup, and says whether it is sound.
    pub fn read_backup(bytes: &[u8]) -> bool {
        crate::backup::is_sound(bytes)
    }

    /// Reads a file of receivers, and says whether it is good.
    pub fn read_receivers(bytes: &[u8]) -> bool {
        crate::notify::accepts(bytes)
    }
}

/// The cluster's time, in seconds since 1970.
fn now() -> i64 {
    arpscope_api::now().as_second()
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
    let mut args = Args::parse();
    let command = args.command.take();
    if let Some(Command::Relay(relay)) = &command { &relay.log } else { &args.log }.init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build();
    let result = runtime.context("cannot start").and_then(|runtime| {
        let result = match command {
            Some(Command::Relay(args)) => runtime.block_on(relay::run(args)),
            Some(Command::NotifyTest(args)) => notify::trial::run(&args),
            Some(Command::Backup(args)) => runtime.block_on(backup::backup(&args)),
            Some(Command::Restore(args)) => runtime.block_on(backup::restore(&args)),
            None => runtime.block_on(run(args)),
        };
        runtime.shutdown_background();
        result
    });
    result.inspect_err(|error| eprintln!("error: {error:#}")).map_or(ExitCode::FAILURE, |()| ExitCode::SUCCESS)
}

async fn run(args: Args) -> anyhow::Result<()> {
    let stop = stop_signal().context("cannot listen for signals")?;
    let store = Store::new(&args.database, args.retention)?;
    let notifier = Arc::new(Notifier::new(args.notify_file, args.url.clone())?);
    let kube = cluster::connect().await?;
    let namespace = args.namespace.unwrap_or_else(|| kube.default_namespace().to_owned());
    let store = store.belonging_to(ThisCluster::new(kube.clone(), args.replaces_cluster));
    let oidc = Oidc::new(args.oidc, args.url.as_ref())?;
    let secure_origin = args.url.filter(|url| url.scheme() == "https").map(|url| url.origin().ascii_serialization());
    let bind = async |address| listen(address).await.with_context(|| format!("cannot listen on {address}"));
    let public = bind(args.listen).await?;
    let local = bind(args.local_listen).await?;
    let for_metrics = OptionFuture::from(args.metrics_listen.map(bind)).await.transpose()?;
    // Each relay keeps a connection or two open, and many runtimes start a container with a soft limit of 1,024.
    let Rlimit { maximum, .. } = getrlimit(Resource::Nofile);
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
    tracing::info!(version = env!("CARGO_PKG_VERSION"), namespace, "started");

    let index = Arc::new(Index::new(args.limits));
    let metrics = Arc::new(Metrics::new(index.clone(), notifier.clone()));
    let access = Access::new(kube.clone(), store.clone(), index.clone());
    let hub = Arc::new(Hub::new(index.clone(), store.clone(), args.limits));
    let console =
        Arc::new(Console { index, store, hub, notifier, access, oidc, secure_origin, metrics, kube, namespace });
    let follow_and_record = async {
        let Console { index, store, hub, notifier, access, metrics, kube, .. } = &*console;
        // Every journal holds entries that are recorded already, and they need not be kept in memory.
        if store.writer().await.is_ok() {
            index.acknowledge(store.positions().await.unwrap_or_default());
        }
        let client = arpscope_api::Live::new(kube.clone(), NAME);
        let tries = metrics.messages.clone();
        let dispatch =
            Arc::new(Dispatch { notifier: notifier.clone(), index: index.clone(), store: store.clone(), tries });
        tokio::join!(
            index.follow(kube),
            access.follow_grants(kube),
            hub.run(&client),
            notify::run(&dispatch),
            recorder::run(&console, &client)
        );
    };
    let all_metrics = arpscope_daemon::routes(Arc::new(AllMetrics(console.clone())));
    let serve_metrics = OptionFuture::from(for_metrics.map(|listener| serve(listener, all_metrics)));
    tokio::select! {
        () = serve_within(ConnectionLimits::BROWSERS, public, web::public(console.clone())) => {}
        () = serve_within(ConnectionLimits::BROWSERS, local, web::local(console.clone())) => {}
        Some(()) = serve_metrics => {}
        () = follow_and_record => {}
        () = stop => {}
    }
    Ok(())
}
