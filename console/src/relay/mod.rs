//! `arpscope-console relay`: reports this cluster to another cluster's console, the hub.
//!
//! The `watches` keep a `mirror` of what the hub should hold, and the `exchange` sends what differs, over the `link`. The
//! hub's orders come back the same way: requests for `backlogs`, `edits`, and answers to `erasures`. The relay stores nothing.

mod backlogs;
mod edits;
mod erasures;
mod exchange;
mod link;
mod mirror;
mod trim;
mod watches;

use std::{path::PathBuf, time::Duration};

use anyhow::Context;
use arpscope_api::{Backoff, ConsoleUrl, Live};
use arpscope_daemon::{LogArgs, stop_signal};
use parking_lot::Mutex;
use tokio::{sync::Notify, time::sleep};

pub(crate) use self::mirror::Mirror;
use self::{backlogs::Backlogs, edits::Edits, link::Link};
use crate::{
    cluster::{cluster_uid, connect},
    wire::{Erased, Key, RelayReport},
};

/// The field manager of the relay's writes.
const NAME: &str = "arpscope-relay";
/// How long the relay waits after failures. With the longest wait, a hub that restarts hears from every relay well before
/// it would take one for silent.
const RETRIES: Backoff = Backoff { first: Duration::from_secs(1), longest: Duration::from_secs(40) };

/// Report this cluster to another cluster's console
///
/// The variables HTTPS_PROXY and NO_PROXY are honoured.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The other console, such as https://lan.example.com
    #[arg(long, value_name = "URL")]
    hub: ConsoleUrl,

    /// The token from `kubectl arpscope enroll`. The file is read again for every request
    #[arg(long, value_name = "FILE")]
    token_file: PathBuf,

    /// The certificates to trust for the hub [default: the public authorities]
    #[arg(long, value_name = "FILE")]
    ca_file: Option<PathBuf>,

    /// Let people at the hub declare, edit and remove this cluster's Devices
    #[arg(long)]
    allow_edits: bool,

    #[command(flatten)]
    pub(crate) log: LogArgs,
}

/// What the relay's tasks share.
struct Relay {
    kube: kube::Client,
    writer: Live,
    link: Link,
    state: Mutex<State>,
    /// Wakes the task that pushes.
    has_news: Notify,
    /// Wakes the task that asks agents for their backlogs.
    backlogs_changed: Notify,
    /// Wakes the task that applies edits.
    edits_changed: Notify,
}

#[derive(Default)]
struct State {
    mirror: Mirror,
    report: RelayReport,
    backlogs: Backlogs,
    edits: Edits,
    /// The hub's answers to the markers of machines to forget.
    erased: Vec<Erased>,
    /// Whether every watch has caught up once. Before that, a push would delete what has yet to be read.
    has_loaded: bool,
}

impl Relay {
    /// Changes the state, and has the hub told of whatever follows from that.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.state.lock();
        let result = change(&mut state);
        let State { mirror, report, backlogs, .. } = &mut *state;
        mirror.set(Key::of_relay(), Some(report));
        for (key, part) in backlogs.take_changes() {
            mirror.set(key, part.as_ref());
        }
        self.has_news.notify_one();
        result
    }
}

async fn wait_for_uid(kube: &kube::Client) -> String {
    let mut failures = 0;
    loop {
        match cluster_uid(kube).await {
            Ok(uid) => return uid,
            Err(error) => tracing::warn!("{error:#}, and will try again"),
        }
        failures += 1;
        sleep(RETRIES.after(failures)).await;
    }
}

pub(crate) async fn run(args: Args) -> anyhow::Result<()> {
    let stop = stop_signal().context("cannot listen for signals")?;
    let mut link = Link::new(args.hub.clone(), args.token_file, args.ca_file.as_deref())?;
    let kube = connect().await?;
    let version = env!("CARGO_PKG_VERSION");
    tracing::info!(version, hub = %args.hub, allow_edits = args.allow_edits, "started");
    let work = async {
        let cluster_uid = wait_for_uid(&kube).await;
        link.cluster_uid.clone_from(&cluster_uid);
        let report = RelayReport {
            version: version.to_owned(),
            cluster_uid,
            allows_edits: args.allow_edits,
            ..Default::default()
        };
        let relay = Relay {
            writer: Live::new(kube.clone(), NAME),
            kube,
            link,
            state: Mutex::new(State { report, ..State::default() }),
            has_news: Notify::new(),
            backlogs_changed: Notify::new(),
            edits_changed: Notify::new(),
        };
        tokio::join!(
            relay.follow(),
            relay.push(),
            relay.take_orders(),
            relay.ask_for_backlogs(),
            relay.apply_edits(),
            relay.answer_markers()
        );
    };
    tokio::select! {
        () = work => {}
        () = stop => {}
    }
    Ok(())
}
