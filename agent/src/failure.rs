//! How the program ends badly: what failed, on what, and what to do.

use std::{fmt::Display, fs::File, io, path::Path, process::ExitCode};

use arpscope_notation::text::{self, tell};
use arpscope_scan::Vendors;

#[derive(Debug)]
pub(crate) struct Failure {
    message: String,
    help: Option<String>,
    status: u8,
}

impl Failure {
    pub(crate) fn new(message: impl Display) -> Self {
        Self { message: message.to_string(), help: None, status: 1 }
    }

    /// The user asked for something that can't be done anywhere.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, ..Self::new(message) }
    }

    pub(crate) fn help(self, help: impl Display) -> Self {
        Self { help: Some(help.to_string()), ..self }
    }

    pub(crate) fn exit(&self) -> ExitCode {
        tell("error", &self.message);
        self.help.iter().for_each(|help| tell("help", help));
        self.status.into()
    }
}

/// Puts what was being done in front of an error.
pub(crate) trait Doing<T> {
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

/// Reads a text file that the user named. What `parse` refuses is bad usage.
pub(crate) fn parse_file<T, E: Display>(path: &Path, parse: fn(&str) -> Result<T, E>) -> Result<T, Failure> {
    let text = text::read(open(path)?).cannot(format_args!("read {}", path.display()))?;
    parse(&text).map_err(|error| Failure::usage(format!("{}: {error}", path.display())))
}

pub(crate) fn vendors(file: Option<&Path>) -> Result<Vendors, Failure> {
    file.map_or_else(|| Ok(Vendors::default()), |path| parse_file(path, Vendors::with_overrides))
}
