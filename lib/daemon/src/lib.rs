//! The code that arpscope's daemons share: logging, the metrics port, and stopping on a signal.

#![forbid(unsafe_code)]

mod connection;
mod logging;
mod metrics;
mod server;

use std::io;

pub use connection::Connection;
pub use logging::LogArgs;
pub use metrics::{Registry, outcome};
pub use server::{ConnectionLimits, Health, listen, routes, serve, serve_within};
use tokio::signal::unix::{SignalKind, signal};

/// Starts to listen for SIGTERM and SIGINT. The future ends when one arrives.
pub fn stop_signal() -> io::Result<impl Future<Output = ()>> {
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    Ok(async move {
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
        }
        tracing::info!("stopping");
    })
}
