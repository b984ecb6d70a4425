//! The controller or the plugin, going by the name that it is run under.
//!
//! The programs have their Kubernetes client and TLS in common, and every node pulls the image, so it holds those once. The agent
//! stays apart, because its file has a capability.

#![forbid(unsafe_code)]

use std::{path::PathBuf, process::ExitCode};

fn main() -> ExitCode {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    if program.ends_with("arpscope-controller") { arpscope_controller::main() } else { kubectl_arpscope::main() }
}
