//! The target and VLAN flags that `scan` and a standalone agent share.

use std::path::Path;

use arpscope_model::Vlan;
use arpscope_notation::Target;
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
