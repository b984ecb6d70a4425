//! A binding: the pairing of an address and a MAC that ARP proves.

use std::net::Ipv4Addr;

use arpscope_notation::Mac;
use serde::{Deserialize, Serialize};

use crate::{Flag, Flags, State};

/// An address and a MAC on one segment. Times are seconds since 1970.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Binding {
    /// The address.
    pub ip: Ipv4Addr,
    /// The MAC that answers for the address, or once did.
    pub mac: Mac,
    /// Whether the MAC answers for the address.
    pub state: State,
    /// The binding's flags, such as conflict or proxy.
    #[serde(default, skip_serializing_if = "Flags::is_empty")]
    pub flags: Flags,
    /// The last change of state.
    pub since: i64,
    /// The time of the binding's last frame. If that is not known, a time at which the binding had not yet gone.
    pub last_seen: i64,
    /// The device has answered a probe or, where none may be sent, its frames span at least a minute. A single frame
    /// may be forged.
    pub confirmed: bool,
    /// The round-trip time of the last answer. This field is not stored.
    #[serde(skip)]
    pub rtt_micros: Option<u32>,
}

impl Binding {
    /// Whether an identify request to this binding would reach one real machine, and not this host.
    pub fn may_be_asked(&self) -> bool {
        let is_shared = [Flag::Own, Flag::Proxy, Flag::Virtual].into_iter().any(|flag| self.flags.contains(flag));
        self.state == State::Online && self.confirmed && !is_shared
    }

    /// An unconfirmed binding with no flags, last seen when its state last changed.
    pub fn new(ip: Ipv4Addr, mac: Mac, state: State, since: i64) -> Self {
        Self { ip, mac, state, flags: Flags::default(), since, last_seen: since, confirmed: false, rtt_micros: None }
    }
}
