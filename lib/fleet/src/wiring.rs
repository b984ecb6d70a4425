//! A Site's Switches as one tree, and each machine's place on it. The poller has worked both out, and this only indexes them.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    net::Ipv4Addr,
    sync::{Arc, LazyLock},
};

use arpscope_api::{DeviceSpec, Switch};
use arpscope_model::{Attachment, Label, NeighbourKind, Parent, Poe, Port, PortLink, SwitchReport, SwitchState};
use arpscope_notation::Mac;
use kube::ResourceExt;

use crate::Lan;

static NO_REPORT: LazyLock<SwitchReport> = LazyLock::new(SwitchReport::default);

/// A Site's Switches.
#[derive(Debug, Default)]
pub struct Wiring {
    /// The Switches with their names, in order.
    switches: Vec<(String, Arc<Switch>)>,
    /// Each MAC's switch, as an index into `switches`, and its port.
    places: HashMap<Mac, (usize, Label)>,
}

/// A Switch in the tree.
pub struct Branch<'a> {
    /// How many Switches are above this one.
    pub depth: usize,
    /// The Switch's name.
    pub name: &'a str,
    /// The Switch.
    pub switch: &'a Switch,
    /// What is known of it.
    pub report: &'a SwitchReport,
}

fn report(switch: &Switch) -> &SwitchReport {
    switch.status.as_ref().map_or(&NO_REPORT, |status| &status.report)
}

impl Wiring {
    /// Indexes a Site's Switches.
    pub fn new(switches: impl Iterator<Item = Arc<Switch>>) -> Self {
        let mut switches: Vec<_> = switches.map(|switch| (switch.name_any(), switch)).collect();
        switches.sort_by(|(one, _), (other, _)| one.cmp(other));
        let mut plugged = Vec::new();
        for (index, (_, switch)) in switches.iter().enumerate() {
            for (name, port) in &report(switch).ports {
                plugged.extend(port.macs.iter().map(|(&mac, how)| (how.since, mac, (index, name.clone()))));
            }
        }
        // A machine that moves is on both switches until both statuses are written. The later place counts.
        plugged.sort_by_key(|&(since, ..)| since);
        Self { places: plugged.into_iter().map(|(_, mac, place)| (mac, place)).collect(), switches }
    }

    /// Whether the Site has no Switch.
    pub fn is_empty(&self) -> bool {
        self.switches.is_empty()
    }

    /// The Switch of this name, as the root of a tree of its own.
    pub fn get(&self, name: &str) -> Option<Branch<'_>> {
        let (name, switch) = self.switches.iter().find(|(own, _)| own == name)?;
        Some(Branch { depth: 0, name, switch, report: report(switch) })
    }

    /// Every Switch, each before those that hang on it.
    pub fn tree(&self) -> Vec<Branch<'_>> {
        let parent = |switch: &'_ Switch| self.get(&report(switch).parent.as_ref()?.switch).map(|parent| parent.name);
        let (roots, others): (Vec<_>, Vec<_>) = self.switches.iter().partition(|(_, switch)| parent(switch).is_none());
        // Statuses that name each other as parents have no root, so each of them may begin a tree as well.
        let mut waiting: Vec<_> =
            roots.into_iter().chain(others.iter().copied()).rev().map(|named| (0, named)).collect();
        let mut listed = BTreeSet::new();
        let mut tree = Vec::new();
        while let Some((depth, (name, switch))) = waiting.pop() {
            if listed.insert(name) {
                tree.push(Branch { depth, name, switch, report: report(switch) });
                let children = others
                    .iter()
                    .rev()
                    .filter(|(_, child)| report(child).parent.as_ref().is_some_and(|parent| parent.switch == *name));
                waiting.extend(children.map(|&child| (depth + 1, child)));
            }
        }
        tree
    }

    /// The Switch at the other end of a port.
    pub fn leads_to(&self, switch: &str, port: &str) -> Option<&str> {
        let parent = self.get(switch)?.report.parent.as_ref();
        let above =
            parent.filter(|parent| parent.own_port.as_deref() == Some(port)).map(|parent| parent.switch.as_str());
        let hangs_here = |child: &Switch| {
            report(child).parent.as_ref().is_some_and(|link| link.switch == switch && *link.port == *port)
        };
        above.or_else(|| self.switches.iter().find(|(_, child)| hangs_here(child)).map(|(name, _)| name.as_str()))
    }

    /// The port that a MAC was last seen on.
    pub fn attachment(&self, mac: Mac) -> Option<Attachment> {
        let (index, port) = self.places.get(&mac)?;
        let (name, switch) = &self.switches[*index];
        let plugged = report(switch).ports.get(port)?.macs.get(&mac)?.clone();
        Some(Attachment { switch: name.clone(), port: port.clone(), plugged })
    }

    /// The port of the MAC by which a Device answers, or else the latest of its MACs' ports.
    pub fn attachment_of_device(&self, lan: &Lan, spec: &DeviceSpec) -> Option<Attachment> {
        if self.places.is_empty() {
            return None;
        }
        let answering = lan.of_declared(spec).into_iter().filter(|binding| binding.state.is_present());
        let latest = || spec.macs().filter_map(|mac| self.attachment(mac)).max_by_key(|place| place.plugged.since);
        answering.filter_map(|binding| self.attachment(binding.mac)).next().or_else(latest)
    }

    /// What the Switches' own ARP tables say.
    pub fn arp_entries(&self) -> impl Iterator<Item = (Ipv4Addr, Mac)> {
        self.switches.iter().flat_map(|(_, switch)| &report(switch).arp_table).map(|(&ip, &mac)| (ip, mac))
    }

    fn port(&self, switch: &str, port: &str) -> Option<&Port> {
        self.get(switch)?.report.ports.get(port)
    }

    pub(crate) fn explain_silence(&self, place: &Attachment) -> Option<String> {
        let port = self.port(&place.switch, &place.port)?;
        let switch = &place.switch;
        // That comes first, since the switch's own state stays as it was until its next poll.
        if let Some(link) = self.broken_link_above(switch) {
            return Some(format!("it was on {place}, and the link to that switch is down, at {link}"));
        }
        Some(match self.get(switch)?.switch.state() {
            SwitchState::Unreachable => format!("it was on {place}, and that switch doesn't answer either"),
            SwitchState::Pending | SwitchState::Partial | SwitchState::BadCredentials | SwitchState::NotPolled => {
                format!("it was on {place}. That switch is not being read in full, so the port's state is not known")
            }
            SwitchState::Ready => match port.link {
                PortLink::Disabled => {
                    format!("it was on {place}, and that port is switched off in the switch's configuration")
                }
                _ if port.poe == Some(Poe::Fault) => {
                    format!("it was on {place}, and that port has a PoE fault: check the cable and the device's power")
                }
                PortLink::Down => format!("it was on {place}, and that link is down: check its cable and its power"),
                PortLink::Up if place.plugged.direct => format!(
                    "it was on {place}. That link is up, but it is silent: it may be frozen, or have other address settings"
                ),
                PortLink::Up => format!("it was behind {place}. That link is up, so look at what is between the two"),
            },
        })
    }

    /// The port nearest to the root at which the way to a Switch is down, according to a Switch that is being read.
    pub fn broken_link_above(&self, switch: &str) -> Option<String> {
        let parent = |switch: &str| self.get(switch)?.report.parent.as_ref();
        let way_up = std::iter::successors(parent(switch), |step| parent(&step.switch)).take(self.switches.len());
        let is_down = |step: &&Parent| {
            self.get(&step.switch).is_some_and(|above| above.switch.state() == SwitchState::Ready)
                && self.port(&step.switch, &step.port).is_some_and(|port| port.link != PortLink::Up)
        };
        way_up.filter(is_down).last().map(|step| Attachment::place(&step.switch, &step.port))
    }

    /// The Switch that a machine is. An address counts only while the credentials work there, since anyone can take one.
    pub(crate) fn switch_that_is(&self, mac: Mac, addresses: &[Ipv4Addr]) -> Option<&str> {
        let is_it = |switch: &Switch| {
            let answers = matches!(switch.state(), SwitchState::Ready | SwitchState::Partial);
            report(switch).mac == Some(mac)
                || (answers && switch.spec.target().is_some_and(|target| addresses.contains(target.ip())))
        };
        self.switches.iter().find(|(_, switch)| is_it(switch)).map(|(name, _)| name.as_str())
    }

    /// The switches that announce themselves to a node or to a Switch, and are not declared. Each has where it was heard.
    pub fn undeclared(&self, lan: &Lan) -> BTreeMap<String, String> {
        let is_declared = |name: &str, mac: Option<Mac>| {
            let fits =
                |known: &SwitchReport| known.name.as_deref() == Some(name) || (mac.is_some() && known.mac == mac);
            self.switches.iter().any(|(_, switch)| fits(report(switch)))
        };
        let mut heard = BTreeMap::new();
        for inventory in lan.current() {
            let names = inventory.segments.iter().filter_map(|segment| segment.uplink.as_ref()?.switch.as_deref());
            for name in names.filter(|name| !is_declared(name, name.parse().ok())) {
                heard.insert(name.to_owned(), format!("the node {}", inventory.name));
            }
        }
        for (switch, port, neighbour) in self.switches.iter().flat_map(|(name, switch)| {
            report(switch).ports.iter().filter_map(move |(port, state)| Some((name, port, state.neighbour.as_ref()?)))
        }) {
            let name = neighbour.name.as_deref().map(String::from).or(neighbour.mac.map(|mac| mac.to_string()));
            let is_new = |name: &String| neighbour.kind == NeighbourKind::Switch && !is_declared(name, neighbour.mac);
            heard.extend(name.filter(is_new).map(|name| (name, Attachment::place(switch, port))));
        }
        heard
    }
}
