//! Which port each MAC is on.
//!
//! Switches are read at different times, and keep an entry for minutes after its machine has gone. So a place changes
//! only for a sighting that is newer than the one behind it, and it outlasts every entry.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet},
};

use arpscope_model::{Attachment, Label, Move, NeighbourKind, Plugged, Port, PortLink, SwitchReport, timestamp};
use arpscope_notation::Mac;

use super::{
    bridge::Bridge,
    mac_table::{PollNumber, Sighting},
    topology::Topology,
};

/// An entry that has lasted for this many seconds after its machine left the last place is no leftover. That is twice the
/// usual ageing time.
const OUTLASTS_AGEING: i64 = 600;
/// After this many seconds, a machine that has not been seen is forgotten, unless it was the last on its port.
const FORGET_AFTER: i64 = 7 * 86_400;
const MAX_TWINS: usize = 64;

type Bridges = BTreeMap<String, Bridge>;

/// A port and a VLAN of one switch.
#[derive(Clone, PartialEq)]
struct Spot {
    switch: String,
    port: Label,
    vlan: Option<u16>,
}

struct Place {
    spot: Spot,
    direct: bool,
    since: i64,
    moved_from: Option<Label>,
    earlier_moves: Vec<Move>,
    /// The first poll of the sighting that this place rests on.
    first: PollNumber,
    /// The last poll that had that sighting.
    last: PollNumber,
    last_seen: i64,
    /// Where the same MAC has been at the same time in other VLANs, as a router's is. A sighting there is no move.
    twins: Vec<Spot>,
}

/// A sighting that may be a machine's place.
struct Claim<'a> {
    switch: &'a str,
    bridge: &'a Bridge,
    sighting: Sighting<'a>,
    /// Whether the port leads to no other switch that is read. If it does, the machine is somewhere between the two.
    is_edge: bool,
}

impl Claim<'_> {
    fn spot(&self) -> Spot {
        Spot { switch: self.switch.to_owned(), port: self.sighting.port.clone(), vlan: self.sighting.vlan }
    }

    fn is_on_port_of(&self, spot: &Spot) -> bool {
        self.switch == spot.switch && *self.sighting.port == spot.port
    }

    fn is_at(&self, spot: &Spot) -> bool {
        self.is_on_port_of(spot) && self.sighting.vlan == spot.vlan
    }

    /// Whether two switches have an equal claim, as when the link between them has yet to show.
    fn rivals(&self, other: &Self) -> bool {
        let (one, another) = (self.sighting, other.sighting);
        self.is_edge && self.switch != other.switch && (one.first, one.vlan) == (another.first, another.vlan)
    }

    fn is_direct(&self) -> bool {
        let Sighting { mac, port, .. } = self.sighting;
        let Some(port) = self.bridge.report.ports.get(port).filter(|_| self.is_edge) else { return false };
        match &port.neighbour {
            Some(neighbour) if neighbour.kind != NeighbourKind::Other && neighbour.mac == Some(mac) => true,
            Some(neighbour) if matches!(neighbour.kind, NeighbourKind::Switch | NeighbourKind::AccessPoint) => false,
            _ => !port.shared,
        }
    }
}

impl Place {
    fn new(claim: &Claim<'_>, now: i64) -> Self {
        let first = claim.sighting.first;
        Self {
            spot: claim.spot(),
            direct: false,
            since: now,
            moved_from: None,
            earlier_moves: Vec::new(),
            first,
            last: first,
            last_seen: now,
            twins: Vec::new(),
        }
    }

    /// Whether the place says only that the machine is somewhere behind a link to another switch.
    fn is_vague(&self, topology: &Topology) -> bool {
        !self.direct && topology.is_link(&self.spot.switch, &self.spot.port)
    }

    fn may_yield_to(&self, claim: &Claim<'_>, bridges: &Bridges, topology: &Topology, now: i64) -> bool {
        let port = bridges.get(&self.spot.switch).and_then(|bridge| bridge.report.ports.get(&self.spot.port));
        if port.is_some_and(|port| port.link == PortLink::Up) && self.twins.iter().any(|twin| claim.is_at(twin)) {
            return false;
        }
        // A link keeps the entry of a machine that has left, so one that stood beside this place's own tells nothing.
        let is_newer =
            if claim.is_edge { claim.sighting.first >= self.first } else { claim.sighting.first > self.last };
        is_newer || self.is_vague(topology) || now - self.last_seen > OUTLASTS_AGEING
    }

    fn move_to(&mut self, claim: &Claim<'_>, topology: &Topology, now: i64) {
        // A switch that is read for the first time, or again, shows more exactly where a machine has been all along.
        let is_news = claim.bridge.run.is_some_and(|run| claim.sighting.first > run.first);
        let has_moved = is_news || !self.is_vague(topology);
        let left = self.attachment();
        let mut earlier_moves: Vec<Move> = left.moves().collect();
        earlier_moves.drain(..earlier_moves.len().saturating_sub(Move::MAX_A_MACHINE));
        let moved_from = Label::new(&left.to_string()).filter(|_| has_moved);
        *self = Self { moved_from, earlier_moves, ..Self::new(claim, now) };
    }

    fn attachment(&self) -> Attachment {
        let Spot { switch, port, vlan } = self.spot.clone();
        let plugged = Plugged {
            vlan,
            direct: self.direct,
            since: timestamp(self.since),
            moved_from: self.moved_from.clone(),
            earlier_moves: self.earlier_moves.clone(),
        };
        Attachment { switch, port, plugged }
    }

    fn confirm(&mut self, chosen: &Claim<'_>, claims: &[Claim<'_>], now: i64) {
        self.spot.vlan = chosen.sighting.vlan;
        self.direct = chosen.is_direct();
        self.first = chosen.sighting.first;
        self.last = chosen.bridge.run.map_or(self.last, |run| run.last);
        self.last_seen = now;
        let is_twin = |other: &&Claim<'_>| {
            other.sighting.vlan != self.spot.vlan && other.bridge.run.is_some_and(|run| run.last >= self.first)
        };
        for twin in claims.iter().filter(is_twin).map(Claim::spot) {
            if self.twins.len() < MAX_TWINS && !self.twins.contains(&twin) {
                self.twins.push(twin);
            }
        }
    }
}

#[derive(Default)]
pub(super) struct Places(BTreeMap<Mac, Place>);

impl Places {
    /// Takes the places out of an earlier report.
    pub(super) fn restore(&mut self, switch: &str, report: &mut SwitchReport, now: i64) {
        for (name, port) in &mut report.ports {
            for (mac, Plugged { vlan, direct, since, moved_from, earlier_moves }) in std::mem::take(&mut port.macs) {
                let spot = Spot { switch: switch.to_owned(), port: name.clone(), vlan };
                let since = since.as_second();
                // A move from one switch to another takes two writes, and the poller may have stopped between them.
                if self.0.get(&mac).is_none_or(|other| other.since < since) {
                    self.0.insert(
                        mac,
                        Place {
                            spot,
                            direct,
                            since,
                            moved_from,
                            earlier_moves,
                            first: 0,
                            last: 0,
                            last_seen: now,
                            twins: Vec::new(),
                        },
                    );
                }
            }
        }
    }

    pub(super) fn erase(&mut self, is_meant: impl Fn(Mac) -> bool, until: i64) {
        self.0.retain(|&mac, place| place.since > until || !is_meant(mac));
    }

    pub(super) fn forget(&mut self, switch: &str) {
        self.0.retain(|_, place| place.spot.switch != switch);
    }

    /// Adds a switch's places to its report. A port that has gone, as a stack member's does, stays for their sake.
    pub(super) fn fill_in(&self, switch: &str, report: &mut SwitchReport) {
        for (&mac, place) in self.0.iter().filter(|(_, place)| place.spot.switch == switch) {
            if report.ports.len() < SwitchReport::MAX_PORTS && !report.ports.contains_key(&place.spot.port) {
                report.ports.insert(place.spot.port.clone(), Port::default());
            }
            if let Some(port) = report.ports.get_mut(&place.spot.port) {
                port.macs.insert(mac, place.attachment().plugged);
            }
        }
    }

    /// Whether a machine that a switch has on the port to a child is not behind that child.
    fn is_short_of(&self, child: &str, claim: &Claim<'_>, bridges: &Bridges, topology: &Topology) -> bool {
        let mac = claim.sighting.mac;
        let was_behind = self.0.get(&mac).is_some_and(|place| topology.is_below(&place.spot.switch, child));
        let Some((bridge, run)) = bridges.get(child).and_then(|bridge| Some((bridge, bridge.run?))) else {
            return !was_behind;
        };
        let is_from_above = |seen: Sighting<'_>| topology.root_port(child) == Some(seen.port);
        let is_confirmed = |seen: Sighting<'_>| claim.bridge.run.is_some_and(|own| own.last >= seen.first);
        // Each must have been read since the other's entry appeared. An entry that is merely missing may have aged out.
        run.last >= claim.sighting.first
            && bridge.sightings_of(mac).all(|seen| is_from_above(seen) && is_confirmed(seen))
            && (!was_behind || bridge.port_of(mac).is_some())
    }

    fn claims<'a>(&self, bridges: &'a Bridges, topology: &Topology) -> BTreeMap<Mac, Vec<Claim<'a>>> {
        let of_switches: BTreeSet<Mac> = bridges.values().flat_map(|bridge| &bridge.own_macs).copied().collect();
        let mut claims: BTreeMap<Mac, Vec<Claim<'a>>> = BTreeMap::new();
        for (switch, bridge) in bridges {
            let children = topology.children(switch);
            for sighting in bridge.sightings() {
                let claim = Claim { switch, bridge, sighting, is_edge: !topology.is_link(switch, sighting.port) };
                let is_between = |children: &Vec<&str>| {
                    children.iter().all(|child| self.is_short_of(child, &claim, bridges, topology))
                };
                if (claim.is_edge || children.get(sighting.port).is_some_and(is_between))
                    && !of_switches.contains(&sighting.mac)
                {
                    claims.entry(sighting.mac).or_default().push(claim);
                }
            }
        }
        claims
    }

    /// The ports that seem to be part of a loop. A loop's copies make a switch learn machines on its ports, so several
    /// appear there at once, while their own ports stay up with nothing else on them.
    fn looped_ports<'a>(
        &self,
        claims: &BTreeMap<Mac, Vec<Claim<'a>>>,
        bridges: &Bridges,
    ) -> BTreeSet<(&'a str, &'a Label)> {
        let mut arrivals: BTreeMap<(&str, &Label), usize> = BTreeMap::new();
        for (&mac, claims) in claims {
            let Some(Place { spot, .. }) = self.0.get(&mac).filter(|place| place.direct) else { continue };
            let Some(bridge) = bridges.get(&spot.switch) else { continue };
            let is_still_plugged_in = || {
                bridge
                    .report
                    .ports
                    .get(&spot.port)
                    .is_some_and(|port| port.link == PortLink::Up && port.neighbour.is_none())
                    && bridge.sightings().all(|other| *other.port != spot.port || other.mac == mac)
            };
            for claim in
                claims.iter().filter(|claim| claim.is_edge && !claim.is_on_port_of(spot) && is_still_plugged_in())
            {
                *arrivals.entry((claim.switch, claim.sighting.port)).or_default() += 1;
            }
        }
        arrivals.into_iter().filter(|&(_, machines)| machines > 1).map(|(port, _)| port).collect()
    }

    pub(super) fn update(&mut self, bridges: &Bridges, topology: &Topology, now: i64) {
        let claims = self.claims(bridges, topology);
        let looped = self.looped_ports(&claims, bridges);
        for (mac, mut claims) in claims {
            let known = self.0.get(&mac);
            claims.retain(|claim| {
                !looped.contains(&(claim.switch, claim.sighting.port))
                    || known.is_some_and(|place| claim.is_on_port_of(&place.spot))
            });
            let is_current = |claim: &Claim<'_>| known.is_some_and(|place| claim.is_at(&place.spot));
            let may_hold = |claim: &&Claim<'_>| {
                is_current(claim) || known.is_none_or(|place| place.may_yield_to(claim, bridges, topology, now))
            };
            let best = claims
                .iter()
                .rev()
                .filter(may_hold)
                .max_by_key(|claim| (claim.is_edge, claim.sighting.first, is_current(claim)));
            let Some(best) = best else { continue };
            if !is_current(best) && claims.iter().any(|other| other.rivals(best)) {
                continue;
            }
            let place = self.0.entry(mac).or_insert_with(|| Place::new(best, now));
            if !best.is_on_port_of(&place.spot) {
                place.move_to(best, topology, now);
            }
            place.confirm(best, &claims, now);
        }
        // Before a switch was declared, its own MACs were placed like any others.
        for mac in bridges.values().flat_map(|bridge| &bridge.own_macs) {
            self.0.remove(mac);
        }
        self.trim(now);
        self.trim_moves();
    }

    /// Keeps each switch within its limit of earlier moves. Those who move most, such as phones that roam, lose first.
    fn trim_moves(&mut self) {
        let mut trails: BTreeMap<&str, Vec<&mut Vec<Move>>> = BTreeMap::new();
        for Place { spot, earlier_moves, .. } in self.0.values_mut().filter(|place| !place.earlier_moves.is_empty()) {
            trails.entry(&spot.switch).or_default().push(earlier_moves);
        }
        for trails in trails.values_mut() {
            for _ in Move::MAX_A_SWITCH..trails.iter().map(|trail| trail.len()).sum() {
                if let Some(longest) =
                    trails.iter_mut().max_by_key(|trail| (trail.len(), Reverse(trail.first().map(|step| step.at))))
                {
                    longest.remove(0);
                }
            }
        }
    }

    /// Forgets machines that left long ago, and keeps each switch within its limit. The fullest ports lose first, so that
    /// a flood on one port takes no other port's machine away.
    fn trim(&mut self, now: i64) {
        let mut all: Vec<(&Mac, &Place)> = self.0.iter().collect();
        all.sort_by_key(|&(_, place)| (&place.spot.switch, &place.spot.port, Reverse(place.last_seen), place.since));
        let mut dropped = Vec::new();
        for of_switch in all.chunk_by(|(_, one), (_, other)| one.spot.switch == other.spot.switch) {
            let ports = of_switch.chunk_by(|(_, one), (_, other)| one.spot.port == other.spot.port);
            let mut ranked: Vec<_> = ports.flat_map(|of_port| of_port.iter().enumerate()).collect();
            ranked.sort_by_key(|&(rank_on_port, _)| rank_on_port);
            for (rank, (rank_on_port, &(&mac, place))) in ranked.into_iter().enumerate() {
                if rank >= SwitchReport::MAX_MACS || (rank_on_port > 0 && now - place.last_seen > FORGET_AFTER) {
                    dropped.push(mac);
                }
            }
        }
        for mac in dropped {
            self.0.remove(&mac);
        }
    }
}
