//! The controller, the console or the plugin, going by the name that it is run under.
//!
//! The programs have their Kubernetes client and TLS in common, and every node pulls the image, so it holds those once. The agent
//! stays apart, because its file has a capability.

#![forbid(unsafe_code)]

use std::{ffi::OsStr, path::PathBuf, process::ExitCode};

fn main() -> ExitCode {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    match program.file_name().and_then(OsStr::to_str) {
        Some("arpscope-controller") => arpscope_controller::main(),
        Some("arpscope-console") => arpscope_console::main(),
        _ => kubectl_arpscope::main(),
    }
}
