//! Names from earlier releases.

#![allow(deprecated, missing_docs)]

use std::net::Ipv4Addr;

// Enums are re-exported, because `use ChangeKind::Online` would not work through a type alias.
#[deprecated(note = "use `arpscope_model::ChangeKind`")]
pub use arpscope_model::ChangeKind;
#[deprecated(note = "use `arpscope_model::LinkState`")]
pub use arpscope_model::LinkState as Hearing;
use arpscope_model::{self as model, Binding};
use arpscope_notation::Mac;

use crate::{Census, Monitor, Now, Observation, Remembered};

/// Something that happened to a binding.
#[deprecated(note = "use `arpscope_model::Change`")]
pub type Change = arpscope_model::Change;

/// What one ARP frame says.
#[deprecated(note = "use `Observation`")]
pub type Claim = Observation;

/// An IEEE 802.1Q VLAN identifier.
#[deprecated(note = "use `arpscope_model::Vlan`")]
pub type Vlan = arpscope_model::Vlan;

#[deprecated(note = "use `arpscope_model::State`, and sort it `by_presence`")]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum State {
    Conflict,
    Online,
    Unknown,
    Offline,
}

impl State {
    const ALL: [(Self, model::State); 4] = [
        (Self::Conflict, model::State::Conflict),
        (Self::Online, model::State::Online),
        (Self::Unknown, model::State::Unknown),
        (Self::Offline, model::State::Offline),
    ];

    fn of(binding: &Binding) -> Self {
        Self::ALL.into_iter().find(|&(_, new)| new == binding.state).map_or(Self::Unknown, |(old, _)| old)
    }
}

#[deprecated(note = "use `arpscope_model::Flag`")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Flag {
    Own,
    Conflict,
    Proxy,
    Virtual,
    Local,
    Multihomed,
}

impl Flag {
    const ALL: [(Self, model::Flag, &str); 6] = [
        (Self::Own, model::Flag::Own, "self"),
        (Self::Conflict, model::Flag::Conflict, "conflict"),
        (Self::Proxy, model::Flag::Proxy, "proxy"),
        (Self::Virtual, model::Flag::Virtual, "virtual"),
        (Self::Local, model::Flag::Local, "local"),
        (Self::Multihomed, model::Flag::Multihomed, "multihomed"),
    ];

    pub fn name(self) -> &'static str {
        Self::ALL[self as usize].2
    }

    fn of(binding: &Binding) -> Vec<Self> {
        Self::ALL.into_iter().filter(|&(_, new, _)| binding.flags.contains(new)).map(|(old, ..)| old).collect()
    }
}

#[deprecated(note = "use `Census::bindings`")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Found {
    pub ip: Ipv4Addr,
    pub mac: Mac,
    pub vlan: Option<Vlan>,
    pub rtt_micros: Option<u32>,
    pub flags: Vec<Flag>,
}

#[deprecated(note = "use `Monitor::bindings_from`")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub ip: Ipv4Addr,
    pub state: State,
    pub confirmed: bool,
}

#[deprecated(note = "use `arpscope_model::Binding`")]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub ip: Ipv4Addr,
    pub mac: Mac,
    pub state: State,
    pub since: i64,
    pub last_seen: i64,
    pub rtt_micros: Option<u32>,
    pub flags: Vec<Flag>,
}

impl Census {
    #[deprecated(note = "use `bindings`")]
    pub fn devices(&self) -> Vec<Found> {
        let found = |(vlan, binding @ Binding { ip, mac, rtt_micros, .. })| Found {
            ip,
            mac,
            vlan,
            rtt_micros,
            flags: Flag::of(&binding),
        };
        self.bindings().into_iter().map(found).collect()
    }
}

impl Monitor {
    #[deprecated(note = "use `resume`")]
    pub fn restore(&mut self, sightings: impl IntoIterator<Item = Sighting>, first_sweep_done: bool, now: Now) {
        let binding = |old: Sighting| {
            let mut binding = Binding::new(old.ip, old.mac, State::ALL[old.state as usize].1, old.since);
            binding.flags = old.flags.iter().map(|&flag| Flag::ALL[flag as usize].1).collect();
            (binding.last_seen, binding.confirmed) = (old.last_seen, true);
            binding
        };
        self.resume(Remembered::exact(sightings.into_iter().map(binding).collect(), first_sweep_done), now);
    }

    #[deprecated(note = "use `bindings_at`")]
    pub fn holders(&self, ip: Ipv4Addr) -> Vec<Sighting> {
        let sighting = |binding @ Binding { mac, since, last_seen, rtt_micros, .. }| Sighting {
            ip,
            mac,
            state: State::of(&binding),
            since,
            last_seen,
            rtt_micros,
            flags: Flag::of(&binding),
        };
        self.bindings_at(ip).into_iter().map(sighting).collect()
    }

    #[deprecated(note = "use `bindings_from`")]
    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.addresses_from(Ipv4Addr::UNSPECIFIED)
    }

    #[deprecated(note = "use `bindings_from`")]
    pub fn addresses_from(&self, first: Ipv4Addr) -> impl Iterator<Item = Address> {
        self.bindings_from(first).map(|holders| Address {
            ip: holders[0].ip,
            state: State::of(&holders[0]),
            confirmed: holders.iter().any(|holder| holder.confirmed),
        })
    }

    /// Whether the segment can be watched.
    #[deprecated(note = "use `link_state`")]
    pub fn hearing(&self) -> Hearing {
        self.link_state()
    }

    /// Asks for a few devices now, to see whether probes get through.
    #[deprecated(note = "use `check_link`")]
    pub fn call_roll(&mut self, now: Now) {
        self.check_link(now);
    }

    /// Says that no probe can leave the host.
    #[deprecated(note = "use `on_send_stalled`")]
    pub fn lose_reach(&mut self, now: Now) {
        self.on_send_stalled(now);
    }

    /// Says that probes leave the host again.
    #[deprecated(note = "use `on_send_resumed`")]
    pub fn regain_reach(&mut self, now: Now) {
        self.on_send_resumed(now);
    }
}
