//! `arpscope agent`: wires the scanner to the cluster, the disk and the metrics port.

mod absence;
mod args;
mod backlog;
pub(crate) mod checkpoint;
mod clock;
mod conditions;
mod devices;
mod follower;
mod heartbeat;
mod journal;
mod journal_log;
mod machines;
mod metrics;
mod overview;
mod publisher;
pub(crate) mod report;
mod resume;
mod scanner;
mod settings;
mod shared;
mod size;
mod snapshot;
mod token_bucket;
mod trouble;
mod unwatched;

use std::{
    cell::RefCell,
    io,
    sync::Arc,
    time::{Duration, Instant},
};

use arpscope_api::{AgentInfo, Client, DryRun, Live, connect, connect_as, safety::Assignment};
use arpscope_daemon::{routes, serve, stop_signal};
use axum::routing::get;
use futures::FutureExt;
use parking_lot::MutexGuard;
use tokio::net::TcpListener;

pub(crate) use self::args::Args;
use self::{
    absence::{Mark, Predecessor},
    backlog::BacklogFile,
    checkpoint::{Checkpoint, CheckpointWriter},
    follower::Follower,
    journal::Journal,
    metrics::Metrics,
    publisher::Publisher,
    report::{ObjectRef, Outbox, StatusWriter},
    scanner::{Options, Scanner},
    shared::Shared,
};
use crate::failure::{self, Doing, Failure};

/// How long the start waits for the agent's object, whose status may be newer than the checkpoint.
const FIRST_CONTACT: Duration = Duration::from_secs(3);

pub(crate) fn run(args: Args) -> Result<(), Failure> {
    args.log.init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start")?;
    let result = runtime.block_on(agent(args));
    // Don't wait for blocking tasks: a DNS look-up on a dead uplink would hold up the exit.
    runtime.shutdown_background();
    result
}

async fn agent(args: Args) -> Result<(), Failure> {
    let object_ref = args.object_ref()?;
    let flags = args.flags()?;
    let vendors = Arc::new(failure::vendors(args.vendor_file.as_deref())?);
    let rules = Arc::new(crate::identify::rules(args.rules_file.as_deref())?);
    let stop = stop_signal().cannot("listen for signals")?.shared();
    let cluster = match object_ref {
        Some(object_ref) => Some((object_ref, cluster(&args).await?)),
        None => None,
    };
    let (listener, has_taken_over) = tokio::select! {
        listener = listen(&args, cluster.as_ref()) => listener?,
        () = stop.clone() => return Ok(()),
    };

    let saved = args.state_dir.as_deref().and_then(|folder| Checkpoint::load(folder, args.dry_run));
    let (backlog_file, backlog) = args.state_dir.as_deref().map(BacklogFile::open).unzip();
    let backlog = backlog.unwrap_or_default();
    let mark = args.state_dir.as_deref().map(Mark::of);
    let latest_change = backlog.entries().last().and_then(|entry| entry.line.parse().ok()).map(|event| event.at);
    let mut predecessor = Predecessor {
        saved_at: saved.as_ref().and_then(Checkpoint::last_heard).max(latest_change),
        marked_at: mark.as_ref().and_then(Mark::time),
        handed_over_at: None,
    };
    // An agent that has waited for its port has heard from the API server already.
    if has_taken_over {
        predecessor.handed_over_at = Some(clock::now().as_second());
    } else if cluster.is_some() {
        clock::guess(predecessor.kept_until());
    }
    let saved_settings = saved.as_ref().filter(|_| cluster.is_some()).map(|saved| saved.settings.clone());
    let mut failsafe = flags.failsafe(saved_settings.unwrap_or_default());
    if cluster.is_none() {
        failsafe.on_assignment(Ok(Assignment::default()), Instant::now());
    }
    let is_arpscan = matches!(cluster, Some((ObjectRef::Arpscan(_), _)));
    let metrics = Arc::new(Metrics::new(args.device_metrics));
    let outbox = Arc::new(Outbox::default());
    let options =
        Options { flags, io: args.io, max_bindings: args.max_bindings as usize, yields: is_arpscan, vendors, rules };
    let default_interface = saved.as_ref().and_then(|saved| saved.default_interface.clone());
    let scanner = Scanner::new(options, failsafe, default_interface, metrics.clone()).cannot("watch the interfaces")?;
    // The ServiceAccount of an Arpscan's scanner may write its status and nothing else.
    let sends_events = cluster.is_some() && !is_arpscan;
    let mut journal = Journal::new(sends_events.then(|| outbox.clone()), Instant::now());
    journal.log.backlog = backlog;
    let shared = Arc::new(Shared::new(scanner, journal, metrics.clone(), cluster.is_none()));
    let has_lease = matches!(cluster, Some((ObjectRef::Node(_), _))) && !args.is_in_pod();
    let agent = AgentInfo {
        version: env!("CARGO_PKG_VERSION").to_owned(),
        pod: args.is_in_pod(),
        lease: has_lease,
        backlog: true,
    };
    let publisher = Publisher::new(shared.clone(), agent);
    let saved_digest = saved.as_ref().map(Checkpoint::digest);
    let follower =
        RefCell::new(Follower::new(&shared, &publisher, outbox.clone(), saved, predecessor, args.require_defaults));

    let (ended, scanner_ended) = tokio::sync::oneshot::channel();
    let scanning = shared.clone();
    std::thread::Builder::new()
        .name("scanner".into())
        .spawn(move || ended.send(scanning.scan()))
        .cannot("start the scanner")?;

    let wait_for_contact = if cluster.is_some() { FIRST_CONTACT } else { Duration::ZERO };
    let start = async {
        tokio::time::sleep(wait_for_contact).await;
        follower.borrow_mut().start();
        std::future::pending::<()>().await;
    };
    // Publish once more on a stop signal, so that the last changes reach the status and the checkpoint.
    let stop = stop.map(|()| publisher.publish()).shared();
    let report = async {
        let Some((object_ref, kube)) = cluster else { return stop.clone().await };
        let client: Arc<dyn Client> =
            if args.dry_run { Arc::new(DryRun) } else { Arc::new(Live::new(kube.clone(), "arpscope-agent")) };
        let status_writer = StatusWriter::new(
            object_ref.clone(),
            kube,
            client.clone(),
            publisher.reports(),
            outbox,
            metrics.status_writer.clone(),
        );
        let heartbeat = heartbeat::run(&*client, status_writer.reporting_into());
        tokio::select! {
            () = status_writer.run(|object| follower.borrow_mut().on_object(&object_ref, object), stop.clone()) => {}
            _ = heartbeat, if has_lease && !args.dry_run => {}
        }
    };
    let built = publisher.built();
    let keep = async {
        let Some(folder) = args.state_dir.clone() else { return };
        let writer = CheckpointWriter {
            folder,
            dry_run: args.dry_run,
            saved: saved_digest,
            writes: metrics.checkpoints.clone(),
        };
        let checkpoints = writer.run(|| publisher.checkpoint(), built.clone(), &shared.erased, stop.clone());
        let (Some(file), Some(mark), false) = (backlog_file, &mark, args.dry_run) else { return checkpoints.await };
        let backlog = || MutexGuard::map(shared.journal(), |journal| &mut journal.log.backlog);
        tokio::select! {
            _ = futures::future::join(checkpoints, file.keep(backlog, built, stop.clone())) => mark.remove(),
            _ = mark.keep() => {}
        }
    };
    let router = routes(shared.clone()).route("/devices", get(devices::list).with_state(shared.clone()));
    // The bound port tells a successor that this agent may still be probing, so the port is held until the process
    // ends.
    tokio::spawn(serve(listener, router));
    tracing::info!(version = env!("CARGO_PKG_VERSION"), listen = %args.listen(), "started");
    tokio::select! {
        _ = futures::future::join(report, keep) => Ok(()),
        _ = futures::future::join(start, publisher.publish_on_change()) => Ok(()),
        ended = scanner_ended => ended.map_err(io::Error::other).flatten().map(drop).cannot("go on scanning"),
    }
}

async fn cluster(args: &Args) -> Result<kube::Client, Failure> {
    let help = |failure: Failure| failure.help("set $KUBECONFIG, run in a pod, or use --standalone");
    let mut config = kube::Config::infer().await.cannot("find a cluster").map_err(help)?;
    // kube would resend a refused upload up to fifteen times, underneath the status writer's own backoff.
    config.default_retry = false;
    let client = match args.account() {
        Some(account) => connect_as(&account, config),
        None => connect(config),
    };
    client.cannot("set up a client for the cluster")
}

/// Binds the metrics port. The port also keeps two agents on one node from probing at once, which would add up their
/// rates.
///
/// In a rolling upgrade the new pod starts beside the old one, and the old agent answers the new pod's health checks.
/// So the new agent checks here that it can open a raw socket and read its object. If it can't, it fails while the old
/// agent is still running. Also returns whether there was such an agent.
async fn listen(args: &Args, cluster: Option<&(ObjectRef, kube::Client)>) -> Result<(TcpListener, bool), Failure> {
    let mut proven = false;
    loop {
        match arpscope_daemon::listen(args.listen()).await {
            Err(error) if args.take_over && error.kind() == io::ErrorKind::AddrInUse => {}
            result => {
                return result.map(|listener| (listener, proven)).cannot(format_args!("listen on {}", args.listen()));
            }
        }
        if !std::mem::replace(&mut proven, true) {
            arpscope_scan::link::check_permission().cannot("take over, for want of a raw socket")?;
            if let Some((object_ref, kube)) = cluster {
                object_ref.check_access(kube.clone()).await.cannot("take over, for want of the API server")?;
            }
            tracing::info!(listen = %args.listen(), "waiting for the agent that holds the port to stop");
        }
        tokio::time::sleep(Duration::from_millis(100)).await;
    }
}
