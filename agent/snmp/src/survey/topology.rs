//! How a Site's switches are linked.
//!
//! A port leads to another switch if it has that switch's own MAC or its announcement. The port that has a node's MAC
//! leads to the root. So no LLDP is needed, and a switch that isn't read may stand between two that are.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use arpscope_model::{Label, Neighbour, Parent, PortLink};
use arpscope_notation::Mac;

use super::bridge::Bridge;

type Bridges = BTreeMap<String, Bridge>;

#[derive(Default)]
pub(super) struct Topology {
    parents: BTreeMap<String, Parent>,
    /// Each switch's port towards the root.
    root_ports: BTreeMap<String, Label>,
    /// Each switch's ports that lead to another switch that is read.
    links: BTreeMap<String, BTreeSet<Label>>,
}

/// A MAC by which the switches can be turned the same way up: a node's, or else any that several switches have.
fn landmark(bridges: &Bridges, node_macs: &[Mac]) -> Option<Mac> {
    let reach = |mac: Mac| bridges.values().filter(|bridge| bridge.port_of(mac).is_some()).count();
    let furthest = |macs: &mut dyn Iterator<Item = Mac>, least: usize| {
        macs.map(|mac| (reach(mac), mac)).filter(|&(reach, _)| reach >= least).min_by_key(|&(reach, mac)| (!reach, mac))
    };
    let of_a_node = furthest(&mut node_macs.iter().copied(), 1);
    let found = of_a_node.or_else(|| {
        let fullest = bridges.values().max_by_key(|bridge| bridge.sightings().count())?;
        furthest(&mut fullest.sightings().map(|sighting| sighting.mac), 2)
    });
    found.map(|(_, mac)| mac)
}

/// What the readings show of the way from each switch to each other.
struct Evidence<'a> {
    bridges: &'a Bridges,
    /// The port of the first switch that leads to the second.
    towards: BTreeMap<(&'a str, &'a str), &'a Label>,
    /// The ports on which a switch hears another's announcement, with that other switch.
    announced: Vec<(&'a str, &'a Label, &'a str)>,
    root_ports: BTreeMap<&'a str, &'a Label>,
}

impl<'a> Evidence<'a> {
    fn gather(bridges: &'a Bridges, landmark: Option<Mac>) -> Self {
        let owners: HashMap<Mac, &str> = bridges
            .iter()
            .flat_map(|(name, bridge)| bridge.own_macs.iter().map(move |&mac| (mac, name.as_str())))
            .collect();
        let identify = |neighbour: &Neighbour| match neighbour.mac {
            Some(mac) => owners.get(&mac).copied(),
            // CDP gives only a name, and many switches have the name that they were sold with.
            None => {
                let mut named = bridges
                    .iter()
                    .filter(|(_, bridge)| bridge.report.name.is_some() && bridge.report.name == neighbour.name);
                named.next().filter(|_| named.next().is_none()).map(|(name, _)| name.as_str())
            }
        };
        let mut evidence =
            Self { bridges, towards: BTreeMap::new(), announced: Vec::new(), root_ports: BTreeMap::new() };
        for (name, bridge) in bridges.iter().filter(|(_, bridge)| bridge.run.is_some()) {
            let seen = bridge.sightings().filter_map(|seen| Some((*owners.get(&seen.mac)?, seen.port)));
            let heard = bridge.neighbours.iter().filter_map(|(port, neighbour)| Some((identify(neighbour)?, port)));
            let heard: Vec<_> = heard.filter(|(other, _)| other != name).collect();
            // The MAC table comes first, since it follows the way that frames take, and LLDP also crosses a blocked link.
            for (other, port) in seen.chain(heard.iter().copied()).filter(|(other, _)| other != name) {
                evidence.towards.entry((name, other)).or_insert(port);
            }
            evidence.announced.extend(heard.into_iter().map(|(other, port)| (name.as_str(), port, other)));
        }
        for (name, bridge) in bridges {
            let last_known = || bridge.report.parent.as_ref()?.own_port.as_ref();
            if let Some(port) = landmark.and_then(|mac| bridge.port_of(mac)).or_else(last_known) {
                evidence.root_ports.insert(name, port);
            }
        }
        evidence.add_ways_by_machines();
        evidence
    }

    /// Finds the way to a switch whose own MAC no other has, as when it is managed through a separate network. Most of
    /// the machines below that switch are then on one port of each switch above it.
    fn add_ways_by_machines(&mut self) {
        for (name, bridge) in self.bridges {
            let Some(&root_port) = self.root_ports.get(name.as_str()) else { continue };
            if self.towards.keys().any(|&(_, to)| to == name) {
                continue;
            }
            let below: Vec<_> = bridge.sightings().filter(|seen| seen.port != root_port).collect();
            for (other_name, other) in self.bridges {
                if !self.may_be_above(other_name, name) {
                    continue;
                }
                let mut by_port: BTreeMap<&Label, Vec<&Label>> = BTreeMap::new();
                for seen in &below {
                    if let Some(port) =
                        other.port_of(seen.mac).filter(|port| self.root_ports.get(other_name.as_str()) != Some(port))
                    {
                        by_port.entry(port).or_default().push(seen.port);
                    }
                }
                let holds_most =
                    |ports: &Vec<&Label>| ports.len() * 2 > below.len() && ports.iter().any(|port| *port != ports[0]);
                if let Some((port, _)) = by_port.into_iter().find(|(_, ports)| holds_most(ports)) {
                    self.towards.insert((other_name, name), port);
                }
            }
        }
    }

    /// The last known links from a switch to the root.
    fn way_up(&self, switch: &str) -> impl Iterator<Item = &Parent> {
        let parent = |switch: &str| self.bridges.get(switch)?.report.parent.as_ref();
        std::iter::successors(parent(switch), move |step| parent(&step.switch)).take(self.bridges.len())
    }

    /// Whether the last known links allow that. Machines move, so they are too weak a sign to overturn a link that is up.
    fn may_be_above(&self, upper: &str, lower: &str) -> bool {
        let is_up = |link: &&Parent| {
            let port = self.bridges.get(&link.switch).and_then(|bridge| bridge.report.ports.get(&link.port));
            port.is_some_and(|port| port.link == PortLink::Up)
        };
        let hangs_on =
            |link: &Parent| self.way_up(upper).any(|step| (&step.switch, &step.port) == (&link.switch, &link.port));
        upper != lower
            && !self.way_up(upper).any(|step| step.switch == lower)
            && self.way_up(lower).next().filter(is_up).is_none_or(hangs_on)
    }

    /// Whether the first switch is on the way from the second to the root.
    fn is_above(&self, upper: &str, lower: &str) -> bool {
        let leads_down = self.towards.get(&(upper, lower)).is_some_and(|port| self.root_ports.get(upper) != Some(port));
        let way_back = self.towards.get(&(lower, upper)).zip(self.root_ports.get(lower));
        leads_down && way_back.is_none_or(|(port, root_port)| port == root_port)
    }

    /// The nearest switch above this one.
    fn parent_of(&self, name: &str) -> Option<Parent> {
        let above: Vec<&str> =
            self.bridges.keys().map(String::as_str).filter(|upper| self.is_above(upper, name)).collect();
        let depth = |lower: &&str| above.iter().filter(|upper| self.is_above(upper, lower)).count();
        let nearest = above.iter().copied().max_by_key(depth)?;
        Some(Parent {
            switch: nearest.to_owned(),
            port: (*self.towards.get(&(nearest, name))?).clone(),
            own_port: self.root_ports.get(name).or(self.towards.get(&(name, nearest))).map(|&port| port.clone()),
        })
    }

    /// Whether a switch's last known parent still holds, although the readings show another or none. A link that goes
    /// down, or a parent that can't be read, takes the evidence away and changes no cable.
    fn keeps(&self, name: &str, last_known: &Parent, found: Option<&Parent>) -> bool {
        let Some(found) = found else {
            let is_turned_round = self.root_ports.get(name).copied() != last_known.own_port.as_ref();
            return !is_turned_round && !self.is_above(name, &last_known.switch);
        };
        let is_announced = self.announced.iter().any(|&(from, _, to)| from == name && to == found.switch);
        !is_announced
            && self.way_up(&last_known.switch).any(|step| (&step.switch, &step.port) == (&found.switch, &found.port))
    }
}

impl Topology {
    pub(super) fn of(bridges: &Bridges, node_macs: &[Mac]) -> Self {
        let landmark = landmark(bridges, node_macs);
        let evidence = Evidence::gather(bridges, landmark);
        let mut topology = Self::default();
        for (name, bridge) in bridges {
            let found = evidence.parent_of(name);
            let last_known = bridge.report.parent.as_ref().filter(|parent| bridges.contains_key(&parent.switch));
            let kept = last_known.filter(|parent| evidence.keeps(name, parent, found.as_ref())).cloned();
            if let Some(parent) = kept.or(found).filter(|parent| !topology.is_below(&parent.switch, name)) {
                topology.add_link(&parent.switch, &parent.port);
                topology.root_ports.extend(parent.own_port.clone().map(|port| (name.clone(), port)));
                topology.parents.insert(name.clone(), parent);
            }
        }
        for (&(name, _), port) in &evidence.towards {
            topology.add_link(name, port);
        }
        for &(name, port, _) in &evidence.announced {
            topology.add_link(name, port);
        }
        // Several switches at the top hang on one that isn't read, so their root ports lead to each other.
        let has_landmark = |bridge: &Bridge| landmark.and_then(|mac| bridge.port_of(mac)).cloned();
        let tops = bridges.iter().filter(|(name, _)| !topology.parents.contains_key(*name));
        let tops: Vec<(String, Label)> =
            tops.filter_map(|(name, bridge)| Some((name.clone(), has_landmark(bridge)?))).collect();
        if tops.len() > 1 {
            topology.root_ports.extend(tops);
        }
        for (name, port) in topology.root_ports.clone() {
            topology.add_link(&name, &port);
        }
        topology
    }

    fn add_link(&mut self, switch: &str, port: &Label) {
        self.links.entry(switch.to_owned()).or_default().insert(port.clone());
    }

    pub(super) fn parent(&self, switch: &str) -> Option<&Parent> {
        self.parents.get(switch)
    }

    pub(super) fn root_port(&self, switch: &str) -> Option<&Label> {
        self.root_ports.get(switch)
    }

    pub(super) fn is_link(&self, switch: &str, port: &str) -> bool {
        self.links.get(switch).is_some_and(|ports| ports.contains(port))
    }

    /// Whether the first switch is the second, or hangs on it.
    pub(super) fn is_below(&self, lower: &str, upper: &str) -> bool {
        std::iter::successors(Some(lower), |switch| Some(self.parent(switch)?.switch.as_str()))
            .any(|switch| switch == upper)
    }

    /// The switches that hang on each of a switch's ports.
    pub(super) fn children(&self, switch: &str) -> BTreeMap<&Label, Vec<&str>> {
        let mut children: BTreeMap<&Label, Vec<&str>> = BTreeMap::new();
        for (name, parent) in self.parents.iter().filter(|(_, parent)| parent.switch == switch) {
            children.entry(&parent.port).or_default().push(name);
        }
        children
    }
}
