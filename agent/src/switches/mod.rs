//! `arpscope switches`: reads some switches once, with no Kubernetes, and says which port each machine is on.

mod output;

use std::{
    collections::BTreeSet,
    io,
    net::{Ipv4Addr, SocketAddrV4},
    path::PathBuf,
};

use arpscope_api::SwitchSpec;
use arpscope_model::{SwitchReport, SwitchState};
use arpscope_notation::{Mac, Target, text::tell};
use arpscope_scan::netlink;
use arpscope_snmp::{Credentials, Poll, Reader, Survey, Turns, UdpAgent};
use futures::future::join_all;

use crate::{
    failure::{Doing, Failure},
    targets::exclusions,
};

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Table,
    Json,
}

/// Read managed switches by SNMP, and list the port that each machine is on
///
/// Name all of a LAN's switches at once, so that a machine is shown on its own port, and not on the links between them. The
/// exit status is 1 if a switch could not be read in full.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Each switch's IPv4 address, with :PORT if that is not 161
    #[arg(value_name = "ADDRESS", required = true, num_args = 1..=SwitchSpec::MAX_A_SITE, value_parser = address)]
    addresses: Vec<SocketAddrV4>,

    /// A folder with the file community, or the files username, authProtocol, authPassword, privProtocol and privPassword
    #[arg(long, value_name = "DIR")]
    credentials: PathBuf,

    /// Never ask this. $ARPSCOPE_EXCLUDE adds more, separated by commas
    #[arg(long, value_name = "TARGET", value_delimiter = ',')]
    exclude: Vec<Target>,

    /// The form of the result
    #[arg(short, long, value_name = "FORMAT", default_value = "table")]
    output: Format,
}

fn address(text: &str) -> Result<SocketAddrV4, &'static str> {
    let bare = text.parse::<Ipv4Addr>().map(|ip| SocketAddrV4::new(ip, SwitchSpec::DEFAULT_PORT));
    let address = bare
        .or_else(|_| text.parse())
        .ok()
        .filter(|address| address.port() != 0 && SwitchSpec::is_unicast(*address.ip()));
    address.ok_or("write one switch's IPv4 address, such as 192.168.1.2 or 192.168.1.2:1161")
}

/// One switch, once all have been read.
struct Surveyed {
    /// The address as it was typed, which the survey knows the switch by.
    address: String,
    poll: Poll,
    report: SwitchReport,
}

/// The MACs of this machine's interfaces.
pub(crate) fn own_macs() -> Vec<Mac> {
    netlink::host().map(|host| host.macs().collect()).unwrap_or_default()
}

/// A switch that the command is reading.
struct Source {
    address: String,
    reader: Reader,
    agent: UdpAgent,
    poll: Poll,
}

impl Source {
    async fn read(target: SocketAddrV4, credentials: &Credentials, turns: &Turns) -> Self {
        let address =
            if target.port() == SwitchSpec::DEFAULT_PORT { target.ip().to_string() } else { target.to_string() };
        let mut reader = Reader::default();
        let mut agent = UdpAgent::new(target, credentials.clone());
        let poll = reader.poll(&mut agent, turns).await;
        Self { address, reader, agent, poll }
    }

    async fn read_again(&mut self, turns: &Turns) -> &Self {
        self.poll = self.reader.poll(&mut self.agent, turns).await;
        self
    }
}

async fn survey(addresses: &[SocketAddrV4], credentials: &Credentials) -> Vec<Surveyed> {
    let turns = Turns::default();
    let mut sources = join_all(addresses.iter().map(|&address| Source::read(address, credentials, &turns))).await;
    let mut survey = Survey::new(own_macs());
    for source in &sources {
        survey.declare(&source.address, SwitchReport::default(), 0);
    }
    for source in &sources {
        survey.record(&source.address, source.poll.reading.clone(), 0);
    }

    // A switch that was read before another had sent anything lacks that one's MAC, which shows the link between them.
    let reports = sources.iter().filter_map(|source| survey.report(&source.address));
    if reports.filter(|report| report.mac.is_some() && report.parent.is_none()).count() > 1 {
        let answered = sources.iter_mut().filter(|source| source.poll.reading.is_some());
        for source in join_all(answered.map(|source| source.read_again(&turns))).await {
            survey.record(&source.address, source.poll.reading.clone(), 0);
        }
    }
    let surveyed =
        |Source { address, poll, .. }| Surveyed { report: survey.report(&address).unwrap_or_default(), address, poll };
    sources.into_iter().map(surveyed).collect()
}

pub(crate) fn run(args: &Args) -> Result<(), Failure> {
    let excluded = exclusions(&args.exclude)?;
    if let Some(address) = args.addresses.iter().find(|address| excluded.contains(*address.ip())) {
        return Err(Failure::usage(format!(
            "{} is excluded, and an excluded address is never asked anything",
            address.ip()
        )));
    }
    let credentials = Credentials::read(&args.credentials)
        .map_err(|error| Failure::usage(format!("cannot use the folder that --credentials names: {error}")))?;
    let mut named = BTreeSet::new();
    let addresses: Vec<SocketAddrV4> =
        args.addresses.iter().copied().filter(|&address| named.insert(address)).collect();
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().cannot("start")?;
    let switches = runtime.block_on(survey(&addresses, &credentials));

    let printed = match args.output {
        Format::Table => output::table(&switches),
        Format::Json => output::json(&switches),
    };
    printed
        .or_else(|error| if error.kind() == io::ErrorKind::BrokenPipe { Ok(()) } else { Err(error) })
        .cannot("print")?;
    let failed: Vec<&Surveyed> = switches.iter().filter(|switch| switch.poll.state != SwitchState::Ready).collect();
    for Surveyed { address, poll, .. } in &failed {
        tell("warning", &format!("{address} is {}: {}", poll.state, poll.message));
    }
    match failed.len() {
        0 => Ok(()),
        count => Err(Failure::new(format!("{count} of {} switches could not be read in full", switches.len()))),
    }
}
