//! Logs on standard error, as text or JSON.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::{
    Layer,
    filter::{LevelFilter, Targets},
    fmt,
    layer::SubscriberExt,
    util::SubscriberInitExt,
};

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

/// The logging flags.
#[derive(Debug, clap::Args)]
pub struct LogArgs {
    /// The form of each log line
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: Format,

    /// The least severe lines to log: error, warn, info, debug or trace
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

impl LogArgs {
    /// Starts logging.
    pub fn init(&self) {
        // kube logs every failed request, which the callers already report once, with more context.
        let libraries = (self.log_level > Level::INFO).then_some(self.log_level);
        let filter = Targets::new().with_default(libraries).with_target("arpscope", self.log_level);
        // Whatever the level, nothing of an SNMP message is logged, since it holds credentials.
        let filter = filter.with_target("async_snmp", LevelFilter::OFF);
        // A closed standard error is no reason to stop.
        let lines = fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
        let lines = match self.log_format {
            Format::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
            Format::Json => lines.json().flatten_event(true).boxed(),
        };
        tracing_subscriber::registry().with(lines.with_filter(filter)).init();
    }
}
