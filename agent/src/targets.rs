//! The flags for targets, exclusions and VLANs that several commands share.

use std::path::Path;

use arpscope_model::Vlan;
use arpscope_notation::{AddressSet, Target};
use arpscope_scan::parse_targets;

use crate::failure::{Failure, parse_file};

/// The targets on the command line, and those in a file.
pub(crate) fn named_targets(arguments: &[Target], file: Option<&Path>) -> Result<Vec<Target>, Failure> {
    let mut targets = arguments.to_vec();
    if let Some(path) = file {
        targets.extend(parse_file(path, parse_targets)?);
        if targets.is_empty() {
            // Falling back to the whole subnet would probe what the file was meant to leave out.
            return Err(Failure::usage(format!("{} names no targets", path.display())));
        }
    }
    Ok(targets)
}

pub(crate) fn vlan(text: &str) -> Result<Vlan, &'static str> {
    text.parse().ok().and_then(Vlan::new).ok_or("write a VLAN from 1 to 4094")
}

/// Parses an environment variable that stands in for a flag. An empty variable counts as unset.
pub(crate) fn variable<T, E: std::fmt::Display>(
    name: &str,
    parse: fn(&str) -> Result<T, E>,
) -> Result<Option<T>, Failure> {
    let value = std::env::var_os(name)
        .map(|value| value.to_string_lossy().into_owned())
        .filter(|value| !value.trim().is_empty());
    value.map(|value| parse(&value).map_err(|error| Failure::usage(format!("${name}: {error}")))).transpose()
}

/// The excluded addresses. `--exclude` adds to `$ARPSCOPE_EXCLUDE`, so that typing one exclusion can't lift a Site's
/// exclusions.
pub(crate) fn exclusions(typed: &[Target]) -> Result<AddressSet, Failure> {
    let inherited = variable("ARPSCOPE_EXCLUDE", parse_targets)?.unwrap_or_default();
    Ok(AddressSet::all(inherited.into_iter().chain(typed.iter().copied())))
}
