//! The `arpscope` program: `scan` looks once, and `agent` keeps watching. `switches` and `poller` do the same for
//! managed switches.

#![forbid(unsafe_code)]

mod agent;
mod failure;
mod faults;
mod identify;
mod listing;
mod poller;
mod scan;
mod switches;
mod targets;

use std::process::ExitCode;

use clap::Parser;

use crate::failure::{Doing, Failure};

/// For the project's own benchmarks and fuzzers. Not a stable interface.
#[doc(hidden)]
pub mod internals {
    pub use crate::agent::{
        checkpoint::Checkpoint,
        report::{ObjectRef, Outbox, StatusWriter, StatusWriterMetrics},
    };
}

/// Finds the devices on a LAN by ARP.
#[derive(Parser)]
#[command(name = "arpscope", version)]
enum Command {
    Scan(Box<scan::Args>),
    Agent(Box<agent::Args>),
    Switches(switches::Args),
    Poller(poller::Args),
    /// Do nothing until stopped. It keeps a Site's client pod running, since the image has no shell
    Idle,
}

/// Runs the command line.
pub fn main() -> ExitCode {
    let result = match Command::parse() {
        Command::Scan(args) => scan::run(&args),
        Command::Agent(args) => agent::run(*args),
        Command::Switches(args) => switches::run(&args),
        Command::Poller(args) => poller::run(&args),
        Command::Idle => idle(),
    };
    result.map_or_else(|failure| failure.exit(), |()| ExitCode::SUCCESS)
}

fn idle() -> Result<(), Failure> {
    arpscope_notation::text::tell("idle", "waiting to be stopped; see `arpscope --help` for what else it can do");
    let runtime = tokio::runtime::Builder::new_current_thread().enable_io().build().cannot("start")?;
    runtime.block_on(async {
        arpscope_daemon::stop_signal().cannot("listen for signals")?.await;
        Ok(())
    })
}
