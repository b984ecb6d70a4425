//! Runs the program that it is named after. The tests and the demo link this one file in place of five.

#![forbid(unsafe_code)]

use std::{path::PathBuf, process::ExitCode};

fn main() -> ExitCode {
    let path = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    match path.file_name().and_then(|name| name.to_str()) {
        Some("arpscope-controller") => arpscope_controller::main(),
        Some("arpscope-console") => arpscope_console::main(),
        Some("kubectl-arpscope" | "kubectl_complete-arpscope") => kubectl_arpscope::main(),
        _ => arpscope::main(),
    }
}
