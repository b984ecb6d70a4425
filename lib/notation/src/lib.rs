//! Parsing and printing of what people write: MACs, address ranges, durations, text files and tables.
//!
//! The scanner and the Kubernetes side share no other code, yet both must read `198.18.0.0/24` or `0040.8c00.0050`
//! alike. Text is checked once, here, into a typed value.

#![forbid(unsafe_code)]

mod address_or_mac;
mod address_set;
mod mac;
pub mod name;
mod span;
pub mod table;
mod target;
pub mod text;

pub use address_or_mac::AddressOrMac;
pub use address_set::{AddressSet, can_be_held};
pub use mac::{Mac, MacError, VirtualGroup};
pub use span::{Span, SpanError, roughly};
pub use target::{Target, TargetError};
