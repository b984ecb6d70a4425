//! Reading the inventory out.

use std::{cmp::Reverse, net::Ipv4Addr};

use arpscope_model::LinkState;
use arpscope_notation::Mac;

use super::{Monitor, Policy, State, Swept, liveness::Binding};
use crate::{Flag, bindings::Holder};

/// One address in brief, cheap enough to list them all.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Address {
    pub ip: Ipv4Addr,
    /// The best of its holders' states.
    pub state: State,
    /// One of its holders has answered a probe or been heard repeatedly, so it is more than a forged frame.
    pub confirmed: bool,
}

/// One binding in full. Times are seconds since 1970.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Sighting {
    pub ip: Ipv4Addr,
    pub mac: Mac,
    pub state: State,
    /// The last change of state.
    pub since: i64,
    pub last_seen: i64,
    pub rtt_micros: Option<u32>,
    pub flags: Vec<Flag>,
}

impl Monitor {
    pub fn policy(&self) -> &Policy {
        &self.table.policy
    }

    pub fn link_state(&self) -> LinkState {
        self.hearing
    }

    /// Changes whenever an address, a state or a `since` does.
    pub fn revision(&self) -> u64 {
        self.table.revision
    }

    pub fn last_sweep(&self) -> Option<Swept> {
        self.sweeps.last
    }

    /// Whether every target has been asked for, by this process or the one that it was restored from.
    pub fn first_sweep_done(&self) -> bool {
        self.sweeps.first_done
    }

    fn state_of(&self, ip: Ipv4Addr, binding: &Binding) -> Option<State> {
        binding
            .state
            .map(|state| if state == State::Online && self.conflicts.contains(&ip) { State::Conflict } else { state })
    }

    pub fn addresses(&self) -> impl Iterator<Item = Address> {
        self.addresses_from(Ipv4Addr::UNSPECIFIED)
    }

    /// In order, from `first` on.
    pub fn addresses_from(&self, first: Ipv4Addr) -> impl Iterator<Item = Address> {
        let bindings = self.table.starting_at(first);
        let mut bindings = bindings
            .filter_map(|((ip, _), it)| Some(Address { ip, state: self.state_of(ip, it)?, confirmed: it.confirmed }))
            .peekable();
        std::iter::from_fn(move || {
            let mut address = bindings.next()?;
            while let Some(other) = bindings.next_if(|other| other.ip == address.ip) {
                address.state = address.state.min(other.state);
                address.confirmed |= other.confirmed;
            }
            Some(address)
        })
    }

    /// An address's holders, the current one first. The order is the same after a restart.
    pub fn holders(&self, ip: Ipv4Addr) -> Vec<Sighting> {
        let suspected = self.table.sharing(ip).filter(|&flag| flag != Flag::Conflict);
        let sharing = self.conflicts.contains(&ip).then_some(Flag::Conflict).or(suspected);
        let mut holders: Vec<_> = self.table.holders(ip).collect();
        holders.sort_by_key(|&(mac, it)| (it.state, !it.is_own(), (!it.is_live()).then_some(Reverse(it.since)), mac));
        let sightings = holders.into_iter().filter_map(|(mac, binding)| {
            Some(Sighting {
                ip,
                mac,
                state: self.state_of(ip, binding)?,
                since: binding.since,
                last_seen: binding.last_seen,
                rtt_micros: binding.rtt_micros,
                flags: self.table.flags(mac, binding, sharing),
            })
        });
        sightings.collect()
    }
}
