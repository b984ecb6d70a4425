//! Reads managed switches by SNMP, and works out which port each machine is on. Nothing here can send a SET.
//!
//! | Part | Its job |
//! |---|---|
//! | [`Reader`] | Polls one switch: gently, within bounds, and only for the tables that may have changed |
//! | `decode`, `vendors` | Turn its tables into a [`Reading`], with no I/O. A vendor overrides only what it does differently |
//! | [`Survey`] | Keeps a Site's readings, links its switches, and places each MAC. It has no I/O and no clock |

#![forbid(unsafe_code)]

mod agent;
mod credentials;
mod decode;
mod mib;
mod reader;
mod reading;
mod survey;
mod tables;
#[cfg(test)]
mod tests;
mod turns;
mod udp;
mod vendors;
mod walk;

pub use self::{
    credentials::{Credentials, CredentialsError},
    reader::{Poll, Reader},
    reading::{Learnt, PortReading, Reading},
    survey::Survey,
    turns::Turns,
    udp::UdpAgent,
};

/// For the project's own fuzzers. Not a stable interface.
#[doc(hidden)]
pub mod internals {
    use crate::{Reading, mib::Column, tables::Tables};
    pub use crate::{reader::every_column, tables::Value};

    /// Decodes rows, each with the VLAN of its view, its column, its index and its value.
    pub fn decode(rows: impl IntoIterator<Item = (Option<u16>, Column, Vec<u32>, Value)>) -> Reading {
        let mut tables = Tables::default();
        for (vlan, column, index, value) in rows {
            tables.view_mut(vlan).column_mut(column).insert(index.into(), value);
        }
        crate::decode::decode(&tables, crate::vendors::of(&tables.main))
    }
}
