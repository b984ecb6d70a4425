//! `kubectl arpscope`: the questions that operators ask, one command each.

#![forbid(unsafe_code)]

mod adopt;
mod blueprint;
mod cluster;
mod completion;
mod console;
mod declare;
mod devices;
mod doctor;
mod enroll;
mod export;
mod fleet;
mod forget;
mod history;
mod import;
mod incidents;
mod kubeconfig;
mod listing;
mod lists;
mod map;
mod naming;
mod netbox;
mod output;
mod ports;
mod remote;
mod replace;
mod report;
mod rescan;
mod sheet;
mod source;
mod template;
mod topology;
mod tunnel;
mod whohas;

use std::{io, process::ExitCode};

use anyhow::Context;
use clap::{CommandFactory, Parser};

use crate::{cluster::Cluster, kubeconfig::ClusterArgs, source::Source};

/// For the project's own fuzzers. Not a stable interface.
#[doc(hidden)]
pub mod internals {
    use crate::{sheet, template::Template};

    /// Gives the bytes to each of the plugin's parsers.
    pub fn parse(bytes: &[u8]) {
        let text = String::from_utf8_lossy(bytes);
        drop(sheet::read(bytes, &sheet::Options::default()));
        drop(text.parse::<arpscope_fleet::LabelSelector>());
        if let Ok(template) = text.parse::<Template>() {
            template.render(&serde_json::json!({"items": [{"ip": "a", "seenBy": ["b"]}]}));
        }
    }
}

/// What is on each site's LAN.
#[derive(Parser)]
#[command(name = "kubectl-arpscope", bin_name = "kubectl arpscope", version)]
struct Args {
    #[command(flatten)]
    cluster: ClusterArgs,

    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Devices(devices::Args),
    Whohas(whohas::Args),
    History(history::Args),
    Incidents(incidents::ListArgs),
    Acknowledge(incidents::AcknowledgeArgs),
    Maintenance(incidents::MaintenanceArgs),
    Console(console::Args),
    Map(map::Args),
    Ports(ports::Args),
    Topology(topology::Args),
    Rescan(rescan::Args),
    Import(import::Args),
    Adopt(adopt::Args),
    Template(blueprint::Args),
    Replace(replace::Args),
    Forget(forget::Args),
    Export(export::Args),
    Report(report::Args),
    Netbox(netbox::Args),
    Enroll(enroll::Args),
    Doctor(doctor::Args),
    Completion(completion::Args),
}

/// Runs the command line.
pub fn main() -> ExitCode {
    let (result, on_failure) = if completion::is_asked_by_kubectl() {
        (completion::answer_kubectl(Args::command()).map(|()| ExitCode::SUCCESS), ExitCode::FAILURE)
    } else {
        let args = Args::parse();
        let on_failure =
            if let Command::Netbox(args) = &args.command { args.status_on_failure() } else { ExitCode::FAILURE };
        (run(args), on_failure)
    };
    result.unwrap_or_else(|error| {
        if error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::BrokenPipe) {
            return ExitCode::SUCCESS;
        }
        output::tell("error", &arpscope_api::explain(error.as_ref()));
        on_failure
    })
}

fn run(Args { cluster, command }: Args) -> anyhow::Result<ExitCode> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().context("cannot start")?;
    let namespace = cluster.only_namespace();
    let source = Source::connect(&cluster);
    let cluster = Cluster::connect(&cluster);
    runtime.block_on(async {
        match command {
            Command::Devices(args) => devices::run(&args, &source.await?).await,
            Command::Whohas(args) => whohas::run(&args, &source.await?).await,
            Command::History(args) => history::run(&args, &source.await?).await,
            Command::Incidents(args) => incidents::print(&args, &source.await?).await,
            Command::Acknowledge(args) => incidents::acknowledge(&args, &source.await?).await,
            Command::Maintenance(args) => incidents::maintenance(&args, &source.await?).await,
            Command::Console(args) => console::run(&args, &cluster.await?).await,
            Command::Map(args) => map::run(&args, &cluster.await?).await,
            Command::Ports(args) => ports::run(&args, &cluster.await?).await,
            Command::Topology(args) => topology::run(&args, &cluster.await?).await,
            Command::Rescan(args) => rescan::run(&args, &cluster.await?).await,
            Command::Import(args) => import::run(&args, cluster).await,
            Command::Adopt(args) => adopt::run(&args, &cluster.await?).await,
            Command::Export(args) => export::run(&args, namespace, &source.await?).await,
            Command::Replace(args) => replace::run(&args, &source.await?).await,
            Command::Template(args) => return blueprint::run(&args, &cluster.await?).await,
            Command::Forget(args) => forget::run(&args, &cluster.await?).await,
            Command::Report(args) => report::run(&args, &source.await?).await,
            Command::Netbox(args) => return netbox::run(&args, &cluster.await?.writing_for_netbox()).await,
            Command::Enroll(args) => enroll::run(&args, &cluster.await?).await,
            Command::Doctor(args) => doctor::run(&args, &cluster.await?).await,
            Command::Completion(args) => completion::run(&args, Args::command()),
        }
        .map(|()| ExitCode::SUCCESS)
    })
}
