//! Printing: formats, colour and warnings.

use std::io::{self, IsTerminal, Write};

use arpscope_model::State;
pub(crate) use arpscope_notation::text::tell;
use arpscope_notation::{table::aligned, text::printable_json};
use indicatif::{ProgressBar, ProgressStyle};
use jiff::{Timestamp, tz::TimeZone};

/// A machine-readable output format.
#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Document {
    Json,
    Yaml,
}

impl Document {
    /// Prints a value on standard output in this form.
    pub(crate) fn print(self, value: &impl serde::Serialize) -> anyhow::Result<()> {
        let text = match self {
            Self::Json => printable_json(&serde_json::to_string_pretty(value)?),
            Self::Yaml => serde_saphyr::to_string(value)?,
        };
        Ok(say(text.trim_end())?)
    }
}

/// Prints a line that is known to be fit for a terminal.
pub(crate) fn say(line: impl std::fmt::Display) -> io::Result<()> {
    writeln!(io::stdout(), "{line}")
}

pub(crate) fn table<const N: usize>(header: [&str; N], rows: impl Iterator<Item = [String; N]>) -> io::Result<()> {
    aligned(header, &rows.collect::<Vec<_>>()).iter().try_for_each(say)
}

/// A time in the reader's zone.
pub(crate) fn local(time: Timestamp) -> String {
    time.to_zoned(TimeZone::system()).strftime("%Y-%m-%d %H:%M:%S %Z").to_string()
}

/// A bar on standard error, which shows only on a terminal.
pub(crate) fn progress_bar(length: usize) -> ProgressBar {
    let style = ProgressStyle::with_template("{bar:30} {pos}/{len}  about {eta} left");
    ProgressBar::new(length as u64).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()))
}

/// Colours text by state, on a terminal only.
#[derive(Clone, Copy)]
pub(crate) struct Palette {
    is_coloured: bool,
}

impl Palette {
    /// Uses colour if standard output is a terminal and `$NO_COLOR` is unset or empty.
    pub(crate) fn for_stdout() -> Self {
        let is_allowed = std::env::var_os("NO_COLOR").is_none_or(|value| value.is_empty());
        Self { is_coloured: io::stdout().is_terminal() && is_allowed }
    }

    /// The text in the colour of `state`. Online has none.
    pub(crate) fn paint(self, text: &str, state: State) -> String {
        let code = match state {
            State::Conflict if self.is_coloured => "1;31",
            State::Offline if self.is_coloured => "33",
            State::Unknown if self.is_coloured => "2",
            _ => return text.to_owned(),
        };
        format!("\x1b[{code}m{text}\x1b[0m")
    }
}
