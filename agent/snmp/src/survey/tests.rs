//! The survey against a simulated LAN of learning bridges, whose cabling is the truth.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_model::{Label, Neighbour, NeighbourKind, Plugged, Port, PortLink, SwitchReport};
use arpscope_notation::Mac;

use crate::{Learnt, PortReading, Reading, Survey};

const NODE: Mac = Mac([0, 0x1b, 0x21, 0, 0, 1]);
/// Each switch's port 0 leads to its parent, and its port `100 + N` to its child N.
const UPLINK: usize = 0;

fn machine(n: usize) -> Mac {
    Mac([0, 0x40, 0x8c, 0, (n >> 8) as u8, n as u8])
}

fn own(switch: usize) -> Mac {
    Mac([0, 0xaa, 0, 0, 0, switch as u8])
}

fn label(port: usize) -> Label {
    Label::new(&format!("p{port}")).unwrap()
}

#[derive(Default)]
struct Shop {
    /// Each switch's parent. The first has none.
    parents: Vec<usize>,
    unread: BTreeSet<usize>,
    has_lldp: BTreeSet<usize>,
    tables: Vec<BTreeMap<Mac, usize>>,
    plugged: BTreeMap<Mac, (usize, usize)>,
    survey: Survey,
    now: i64,
}

impl Shop {
    fn new(parents: &[usize], unread: &[usize], node_on: usize) -> Self {
        let mut shop = Self {
            parents: parents.to_vec(),
            unread: unread.iter().copied().collect(),
            tables: vec![BTreeMap::new(); parents.len()],
            ..Self::default()
        };
        shop.restart_poller();
        shop.plug(NODE, node_on, 50);
        shop
    }

    fn read(&self) -> Vec<usize> {
        (0..self.parents.len()).filter(|switch| !self.unread.contains(switch)).collect()
    }

    fn restart_poller(&mut self) {
        let mut survey = Survey::new(vec![NODE]);
        for name in self.read().iter().map(usize::to_string) {
            survey.declare(&name, self.survey.report(&name).unwrap_or_default(), self.now);
        }
        self.survey = survey;
    }

    /// The port of one switch that leads to another.
    fn way(&self, from: usize, mut to: usize) -> usize {
        while to != 0 {
            if self.parents[to] == from {
                return 100 + to;
            }
            to = self.parents[to];
        }
        UPLINK
    }

    /// A frame from a port to the node, or to everyone.
    fn send(&mut self, mac: Mac, (switch, port): (usize, usize), is_broadcast: bool) {
        let node_on = self.plugged[&NODE].0;
        for other in 0..self.parents.len() {
            if other == switch {
                self.tables[other].insert(mac, port);
            } else if is_broadcast || other == node_on || self.way(other, switch) != self.way(other, node_on) {
                let way = self.way(other, switch);
                self.tables[other].insert(mac, way);
            }
        }
    }

    fn unplug(&mut self, mac: Mac) {
        if let Some((switch, _)) = self.plugged.remove(&mac) {
            self.tables[switch].remove(&mac);
        }
    }

    fn plug(&mut self, mac: Mac, switch: usize, port: usize) {
        self.unplug(mac);
        self.plugged.insert(mac, (switch, port));
        self.send(mac, (switch, port), mac == NODE);
    }

    /// The entries of machines that have gone, or that were silent, age out. The agent's probes bring the others back.
    fn age(&mut self) {
        self.tables.iter_mut().for_each(BTreeMap::clear);
        self.now += 300;
        self.send(NODE, self.plugged[&NODE], true);
    }

    fn refresh(&mut self) {
        for (mac, place) in self.plugged.clone() {
            self.send(mac, place, mac == NODE);
        }
    }

    fn reading(&self, switch: usize) -> Reading {
        let children = (1..self.parents.len()).filter(|&child| self.parents[child] == switch);
        let peers =
            children.map(|child| (100 + child, child)).chain((switch != 0).then(|| (UPLINK, self.parents[switch])));
        let peers: BTreeMap<usize, usize> = peers.collect();
        let port = |port: usize| {
            let is_up = peers.contains_key(&port) || self.plugged.values().any(|&place| place == (switch, port));
            let peer = peers.get(&port).filter(|peer| self.has_lldp.contains(peer) && self.has_lldp.contains(&switch));
            let neighbour = peer.map(|&peer| Neighbour {
                kind: NeighbourKind::Switch,
                name: None,
                mac: Some(own(peer)),
                port: None,
            });
            let state = Port { link: if is_up { PortLink::Up } else { PortLink::Down }, ..Port::default() };
            (
                label(port),
                PortReading { port: state, neighbours: neighbour.into_iter().collect(), ..PortReading::default() },
            )
        };
        let learnt = self.tables[switch].iter().filter(|&(&mac, _)| mac != own(switch));
        Reading {
            mac: Some(own(switch)),
            own_macs: [own(switch)].into(),
            ports: (1..=50).chain(peers.keys().copied()).map(port).collect(),
            learnt: learnt.map(|(&mac, &port)| Learnt { mac, vlan: Some(1), port: label(port) }).collect(),
            ..Reading::default()
        }
    }

    fn poll(&mut self, switch: usize) {
        self.now += 1;
        self.send(own(switch), (switch, 99), false);
        self.survey.record(&switch.to_string(), Some(self.reading(switch)), self.now);
    }

    fn poll_all(&mut self) {
        for switch in self.read() {
            self.poll(switch);
        }
    }

    fn reports(&self) -> Vec<SwitchReport> {
        self.read().iter().map(|switch| self.survey.report(&switch.to_string()).unwrap()).collect()
    }

    /// A machine's place, as `switch port`.
    fn place(&self, mac: Mac) -> Option<(String, Plugged)> {
        let mut places = Vec::new();
        for (switch, mut report) in self.read().into_iter().zip(self.reports()) {
            places.extend(
                report
                    .ports
                    .iter_mut()
                    .filter_map(|(name, port)| Some((format!("{switch} {name}"), port.macs.remove(&mac)?))),
            );
        }
        assert!(places.len() < 2, "{places:?}");
        places.pop()
    }

    fn summary(&self, mac: Mac) -> String {
        let (place, how) = self.place(mac).unwrap();
        let from = how.moved_from.map(|from| format!(" from {from}")).unwrap_or_default();
        format!("{}{place}{from}", if how.direct { "" } else { "behind " })
    }
}

#[test]
fn on_any_tree_a_machine_is_only_ever_placed_where_it_has_been_and_ends_on_its_own() {
    for seed in 0..150 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(2..7);
        let parents: Vec<usize> = (0..count).map(|switch| random.usize(..switch.max(1))).collect();
        let mut shop = Shop::new(&parents, &[], random.usize(..count));
        shop.has_lldp = (0..count).filter(|_| random.bool()).collect();
        let mut has_been = BTreeSet::new();
        // Each machine has a port number of its own.
        let mut replug = |shop: &mut Shop, n: usize, switch: usize| {
            shop.plug(machine(n), switch, n);
            has_been.insert((n, format!("{switch} p{n}")));
            // If its entry has aged out whenever its own switch is read, all that shows is which link it is behind.
            let others = (0..count).filter(|&other| other != switch);
            has_been.extend(others.map(|other| (n, format!("behind {other} p{}", shop.way(other, switch)))));
            has_been.clone()
        };
        let mut allowed = (1..=6).map(|n| replug(&mut shop, n, random.usize(..count))).last().unwrap();
        for switch in 0..count {
            shop.send(own(switch), (switch, 99), false);
        }
        shop.poll_all();
        for _ in 0..60 {
            let n = random.usize(1..=6);
            match random.u8(..12) {
                0 | 1 => allowed = replug(&mut shop, n, random.usize(..count)),
                2 => shop.send(machine(n), shop.plugged[&machine(n)], true),
                3 => shop.age(),
                4 => shop.refresh(),
                5 if random.bool() => shop.restart_poller(),
                _ => shop.poll(random.usize(..count)),
            }
            for (n, (place, how)) in (1..=6).filter_map(|n| Some((n, shop.place(machine(n))?))) {
                let place = if how.direct { place } else { format!("behind {place}") };
                assert!(allowed.contains(&(n, place.clone())), "seed {seed}: {n} is {place}");
            }
        }
        shop.refresh();
        shop.poll_all();
        shop.poll_all();
        for (&mac, (switch, port)) in &shop.plugged {
            let (place, how) = shop.place(mac).unwrap();
            assert_eq!((place, how.direct), (format!("{switch} p{port}"), true), "seed {seed}");
        }

        let settled = shop.reports();
        for step in [Shop::age, Shop::restart_poller, Shop::refresh] {
            step(&mut shop);
            shop.poll_all();
            for (report, settled) in shop.reports().iter().zip(&settled) {
                assert_eq!(report.parent, settled.parent, "seed {seed}");
                assert_eq!(
                    report.ports.iter().zip(&settled.ports).find(|(now, then)| now != then),
                    None,
                    "seed {seed}"
                );
            }
        }
    }
}

#[test]
fn a_move_shows_as_soon_as_its_new_switch_is_read_and_a_place_outlasts_its_link() {
    let mut shop = Shop::new(&[0, 0, 0], &[], 0);
    shop.plug(machine(1), 1, 5);
    // The first switch is read before the second has sent anything, so nothing shows yet which is above the other.
    shop.poll_all();
    assert_eq!(shop.place(machine(1)), None);
    shop.poll_all();
    assert_eq!(shop.summary(machine(1)), "1 p5");
    shop.plug(machine(1), 2, 7);
    shop.poll(2);
    assert_eq!(shop.summary(machine(1)), "2 p7 from 1 port p5");
    shop.unplug(machine(1));
    shop.poll(2);
    shop.survey.record("1", None, shop.now);
    shop.now += 30 * 86_400;
    shop.poll(0);
    assert_eq!(shop.summary(machine(1)), "2 p7 from 1 port p5");
}

#[test]
fn earlier_moves_are_kept_through_a_restart_and_roamers_displace_none_of_another_machines() {
    let mut shop = Shop::new(&[0], &[], 0);
    let trail = |shop: &Shop, n| {
        Vec::from_iter(shop.place(machine(n)).unwrap().1.earlier_moves.iter().map(|step| step.to.to_string()))
    };
    for port in [1, 2, 3, 4] {
        shop.plug(machine(0), 0, port);
        shop.poll_all();
        shop.restart_poller();
    }
    for round in 0..30 {
        (1..=40).for_each(|n| shop.plug(machine(n), 0, 10 + round % 2));
        shop.poll_all();
    }
    assert_eq!(trail(&shop, 0), ["0 port p2", "0 port p3"]);
    assert_eq!((0..=40).map(|n| trail(&shop, n).len()).sum::<usize>(), arpscope_model::Move::MAX_A_SWITCH);
}

#[test]
fn machines_that_a_loop_teaches_to_one_port_do_not_move() {
    let mut shop = Shop::new(&[0], &[], 0);
    (1..=3).for_each(|n| shop.plug(machine(n), 0, n));
    shop.poll_all();
    let mut looped = shop.reading(0);
    looped.learnt.iter_mut().for_each(|learnt| learnt.port = label(50));
    shop.survey.record("0", Some(looped), shop.now);
    assert_eq!([1, 2, 3].map(|n| shop.summary(machine(n))), ["0 p1", "0 p2", "0 p3"]);
}

#[test]
fn a_machine_on_a_switch_that_is_not_read_is_behind_the_port_above_until_that_switch_is_declared() {
    let mut shop = Shop::new(&[0, 0, 1], &[1], 0);
    shop.plug(machine(1), 1, 1);
    shop.plug(machine(2), 2, 2);
    shop.poll_all();
    shop.poll_all();
    assert_eq!([shop.summary(machine(1)), shop.summary(machine(2))], ["behind 0 p101", "2 p2"]);

    shop.unread.clear();
    shop.survey.declare("1", SwitchReport::default(), shop.now);
    shop.poll_all();
    shop.poll_all();
    assert_eq!([shop.summary(machine(1)), shop.summary(machine(2))], ["1 p1", "2 p2"]);
    assert_eq!(shop.reports()[2].parent.as_ref().unwrap().switch, "1");

    // The middle switch can't be read for a while, and nothing moves.
    let before = shop.reports();
    shop.survey.record("1", None, shop.now);
    shop.poll(0);
    shop.poll(2);
    assert!(shop.reports() == before);
}

#[test]
fn a_mac_that_is_in_two_vlans_on_two_ports_does_not_move_as_its_entries_age() {
    let mut shop = Shop::new(&[0], &[], 0);
    shop.plug(machine(2), 0, 1);
    shop.plug(machine(3), 0, 2);
    for entries in [&[(10, 1), (20, 2)][..], &[(20, 2)], &[(10, 1)], &[(10, 1), (20, 2)]] {
        let learnt =
            entries.iter().map(|&(vlan, port)| Learnt { mac: machine(1), vlan: Some(vlan), port: label(port) });
        shop.survey.record("0", Some(Reading { learnt: learnt.collect(), ..shop.reading(0) }), 0);
        assert_eq!(shop.summary(machine(1)), "0 p1");
    }
}

#[test]
fn a_flood_on_one_port_takes_no_other_ports_machine_away() {
    let mut shop = Shop::new(&[0], &[], 0);
    shop.plug(machine(0), 0, 1);
    shop.poll_all();
    shop.unplug(machine(0));
    shop.tables[0].extend((1..6000).map(|n| (machine(n), 2)));
    shop.poll_all();
    let flooded = shop.reports();
    assert_eq!(flooded[0].ports.values().map(|port| port.macs.len()).sum::<usize>(), SwitchReport::MAX_MACS);
    assert_eq!(shop.summary(machine(0)), "0 p1");
    shop.poll_all();
    assert!(shop.reports() == flooded);
}

#[test]
fn counters_that_tick_change_a_report_only_when_they_begin_and_end() {
    let mut shop = Shop::new(&[0], &[], 0);
    let mut verdicts = Vec::new();
    for poll in 0..60u32 {
        let mut reading = shop.reading(0);
        let port = reading.ports.get_mut("p50").unwrap();
        port.error_count = (u32::MAX - 10).wrapping_add(poll.min(30));
        port.last_change = Some(poll.clamp(10, 20));
        shop.survey.record("0", Some(reading), poll.into());
        let port = &shop.reports()[0].ports["p50"];
        verdicts.push((poll, port.errors, port.flapping));
    }
    verdicts.dedup_by_key(|&mut (_, errors, flapping)| (errors, flapping));
    assert_eq!(
        verdicts,
        [(0, false, false), (3, true, false), (14, true, true), (36, true, false), (46, false, false)]
    );
}
