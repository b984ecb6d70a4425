//! `arpscope poller`: keeps reading one Site's Switches, and reports into their statuses.

mod polls;
mod roster;

use std::{convert::Infallible, path::PathBuf, pin::pin, time::Duration};

use arpscope_api::{Backoff, Client, Guarded, Heartbeat, Live, SITE_LABEL, Switch, WatchEvent, connect, now, watch};
use arpscope_daemon::{LogArgs, stop_signal};
use arpscope_notation::{Mac, Target};
use futures::{Stream, StreamExt, stream};
use kube::{Api, runtime::watcher};
use tokio::{
    sync::mpsc,
    time::{Instant, sleep, sleep_until},
};

use self::{polls::Polls, roster::Roster};
use crate::{
    failure::{Doing, Failure},
    switches::own_macs,
    targets::exclusions,
};

const RETRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_mins(1) };

/// Keep reading a Site's Switches by SNMP. The controller runs this for each Site that has any
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The Site
    #[arg(long, value_name = "SITE")]
    site: String,

    /// The namespace of the Switches
    #[arg(long, value_name = "NS")]
    namespace: String,

    /// A folder with a folder for each Secret, which has a file for each key. It is read again for every poll
    #[arg(long, value_name = "DIR")]
    credentials: PathBuf,

    /// Read only this Switch, for an account that may not list the others [default: all of the Site's]
    #[arg(long = "switch", value_name = "NAME", value_delimiter = ',')]
    switches: Vec<String>,

    /// A node's MAC. The port that has it points to the root [default: this machine's]
    #[arg(long = "node-mac", value_name = "MAC", value_delimiter = ',')]
    node_macs: Vec<Mac>,

    /// Never ask this. $ARPSCOPE_EXCLUDE adds more, separated by commas
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    exclude: Vec<Target>,

    /// Renew no Lease, since the controller can see the pod
    #[arg(long)]
    in_pod: bool,

    #[command(flatten)]
    log: LogArgs,
}

impl Args {
    /// The events of the Switches, each with the index of its watch. RBAC can limit a watch only to one name.
    fn watches(&self, kube: &kube::Client) -> (usize, impl Stream<Item = (usize, WatchEvent<Switch>)>) {
        let of_site = watcher::Config::default().labels(&format!("{SITE_LABEL}={}", self.site)).page_size(10);
        let by_name = self.switches.iter().map(|name| of_site.clone().fields(&format!("metadata.name={name}")));
        let configs: Vec<_> = if self.switches.is_empty() { vec![of_site.clone()] } else { by_name.collect() };
        let api = Api::<Guarded<Switch>>::namespaced(kube.clone(), &self.namespace);
        let numbered = |(index, config)| watch(api.clone(), config).map(move |event| (index, event)).boxed();
        (configs.len(), stream::select_all(configs.into_iter().enumerate().map(numbered)))
    }
}

pub(crate) fn run(args: &Args) -> Result<(), Failure> {
    args.log.init();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start")?;
    let result = runtime.block_on(async {
        let stop = stop_signal().cannot("listen for signals")?;
        let config = kube::Config::infer().await.cannot("find a cluster");
        let config = config.map_err(|failure| failure.help("set $KUBECONFIG, or use `arpscope switches`"))?;
        let kube = connect(config).cannot("set up a client for the cluster")?;
        let client = Live::new(kube.clone(), "arpscope-poller");
        tracing::info!(version = env!("CARGO_PKG_VERSION"), site = args.site, "started");
        tokio::select! {
            failure = report(args, &kube, &client) => failure.map(|never| match never {}),
            never = renew_lease(&args.site, &client), if !args.in_pod => match never {},
            () = stop => Ok(()),
        }
    });
    // Don't wait for blocking tasks: a DNS look-up on a dead uplink would hold up the exit.
    runtime.shutdown_background();
    result
}

async fn renew_lease(site: &str, client: &dyn Client) -> Infallible {
    loop {
        if let Err(error) = client.send(&Heartbeat::pollers_renewal(site, now())).await {
            tracing::warn!("{error}; without that Lease the Switches count as NotPolled");
        }
        sleep(Heartbeat::INTERVAL).await;
    }
}

async fn report(args: &Args, kube: &kube::Client, client: &dyn Client) -> Result<Infallible, Failure> {
    let (sender, mut results) = mpsc::channel(1);
    let polls = Polls::new(args.credentials.clone(), exclusions(&args.exclude)?, sender);
    let mut roster = Roster::new(if args.node_macs.is_empty() { own_macs() } else { args.node_macs.clone() });
    let (count, events) = args.watches(kube);
    let mut events = pin!(events);
    let mut is_synced = vec![false; count];
    let mut failures = 0;
    let mut retry_at = None;
    loop {
        tokio::select! {
            Some((index, event)) = events.next() => {
                is_synced[index] |= matches!(event, WatchEvent::Synced);
                roster.on_event(event, now());
            }
            Some(polled) = results.recv() => roster.on_poll(polled, now()),
            () = sleep_until(retry_at.unwrap_or_else(Instant::now)), if retry_at.is_some() => retry_at = None,
        }
        // Until all the Switches are known, the machines behind one would be taken for its neighbour's.
        if is_synced.contains(&false) {
            continue;
        }
        roster.start_polls(&polls);
        while retry_at.is_none()
            && let Some(write) = roster.next_write()
        {
            match client.send(&write).await {
                Err(error) if !error.is_conflict() => {
                    tracing::warn!("{error}, and will try again");
                    failures += 1;
                    retry_at = Some(Instant::now() + RETRIES.after(failures).max(error.retry_after()));
                    roster.on_failed(&write);
                }
                _ => failures = 0,
            }
        }
    }
}
