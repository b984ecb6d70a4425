//! Finds faults of the LAN itself in the frames that a node hears. There are no sockets and no clock here.
//!
//! A frame becomes a [`Signal`], and a [`Lookout`] passes that to its parts. Each part says what the evidence is now, and
//! the docket decides when a fault begins and ends.
//!
//! | Part | Finds |
//! |---|---|
//! | `servers` | `RogueDhcpServer` |
//! | `askers` | `DhcpSilent` |
//! | `routers` | `RogueRouter` |
//! | `gateways` | `GatewayChanged` |
//! | `echoes` | `Loop` |
#![forbid(unsafe_code)]

mod askers;
mod docket;
mod echoes;
mod gateways;
mod inspection;
mod lookout;
mod probe;
mod routers;
mod servers;
mod signal;
mod terms;
#[cfg(test)]
mod tests;

pub use inspection::Inspection;
pub use lookout::Lookout;
pub use probe::discover;
pub use servers::KnownServer;
pub use signal::Signal;
pub use terms::{Inventory, Terms};
