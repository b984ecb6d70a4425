//! The error that ends the program: what failed, on what, and what to do.

use std::{fmt::Display, fs::File, io, path::Path, process::ExitCode};

use arpscope_notation::text::{self, tell};
use arpscope_scan::Vendors;

/// An error message, advice if there is any, and the exit status.
#[derive(Debug)]
pub(crate) struct Failure {
    message: String,
    help: Option<String>,
    status: u8,
}

impl Failure {
    /// A failure with exit status 1.
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None, status: 1 }
    }

    /// Bad usage, with exit status 2: what was asked for could not work on any machine.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, ..Self::new(message) }
    }

    /// Adds a `help:` line that says what to do.
    pub(crate) fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    /// Prints the failure on standard error, and returns its exit status.
    pub(crate) fn exit(&self) -> ExitCode {
        tell("error", &self.message);
        if let Some(help) = &self.help {
            tell("help", help);
        }
        self.status.into()
    }
}

/// Adds the action that failed to an error's message.
pub(crate) trait Doing<T> {
    /// Makes an error into the failure `cannot WHAT: ERROR`.
    fn cannot(self, what: impl Display) -> Result<T, Failure>;
}

impl<T, E: Display> Doing<T> for Result<T, E> {
    fn cannot(self, what: impl Display) -> Result<T, Failure> {
        self.map_err(|error| Failure::new(format!("cannot {what}: {error}")))
    }
}

/// Opens a file that the user named, where `-` is standard input.
pub(crate) fn open(path: &Path) -> Result<Box<dyn io::Read>, Failure> {
    if path == "-" {
        return Ok(Box::new(io::stdin()));
    }
    Ok(Box::new(File::open(path).cannot(format_args!("read {}", path.display()))?))
}

/// Reads and parses a text file that the user named. An error from `parse` counts as bad usage.
pub(crate) fn parse_file<T, E: Display>(path: &Path, parse: fn(&str) -> Result<T, E>) -> Result<T, Failure> {
    let text = text::read(open(path)?).cannot(format_args!("read {}", path.display()))?;
    parse(&text).map_err(|error| Failure::usage(format!("{}: {error}", path.display())))
}

/// The built-in vendor names, with the overrides in `file` if one is named.
pub(crate) fn vendors(file: Option<&Path>) -> Result<Vendors, Failure> {
    file.map_or_else(|| Ok(Vendors::default()), |path| parse_file(path, Vendors::with_overrides))
}
