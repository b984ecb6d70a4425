//! A machine that a user names by either kind of address.

use std::{net::IpAddr, str::FromStr};

use crate::{Mac, MacError};

/// An IP address or a MAC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AddressOrMac {
    /// Whichever machine has this address.
    Address(IpAddr),
    /// The machine with this MAC.
    Mac(Mac),
}

impl FromStr for AddressOrMac {
    type Err = MacError;

    fn from_str(text: &str) -> Result<Self, MacError> {
        text.parse().map(Self::Address).or_else(|_| text.parse().map(Self::Mac))
    }
}
