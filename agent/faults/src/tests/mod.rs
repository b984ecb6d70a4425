//! A lookout in simulated time, on frames that are built here.

mod dhcp;
mod loops;
mod routing;

use std::{
    collections::BTreeMap,
    net::{Ipv4Addr, Ipv6Addr},
    time::{Duration, Instant},
};

use arpscope_model::{Binding, Evidence, FaultKind, State, Vlan};
use arpscope_notation::{AddressSet, Mac};
use arpscope_scan::{Captured, Now, Observation};
use etherparse::{IpNumber, PacketBuilder};

use crate::{Inspection, Inventory, Lookout, Signal, Terms, discover};

const NODE: Mac = mac(11);
const GATEWAY: Ipv4Addr = ip(1);
const HOME_ROUTER: Ipv4Addr = Ipv4Addr::new(192, 168, 0, 1);
const HOME_LEASE: Ipv4Addr = Ipv4Addr::new(192, 168, 0, 100);
const CENTRAL: Ipv4Addr = Ipv4Addr::new(10, 0, 0, 5);
const NONE: Ipv4Addr = Ipv4Addr::UNSPECIFIED;
const NO_FAULT: [&str; 0] = [];

const fn ip(n: u8) -> Ipv4Addr {
    Ipv4Addr::new(198, 18, 0, n)
}

const fn mac(n: u8) -> Mac {
    Mac([0, 0x40, 0x8c, 0, 0, n])
}

#[derive(Clone)]
struct Dhcp {
    kind: u8,
    sender: (Mac, Ipv4Addr),
    client: Mac,
    has: Ipv4Addr,
    offered: Ipv4Addr,
    relay: Ipv4Addr,
    options: Vec<(u8, Ipv4Addr)>,
}

fn asks(client: u8) -> Dhcp {
    let client = mac(client);
    Dhcp { kind: 1, sender: (client, NONE), client, has: NONE, offered: NONE, relay: NONE, options: Vec::new() }
}

fn takes(client: u8, address: Ipv4Addr, server: Ipv4Addr) -> Dhcp {
    Dhcp { kind: 3, options: vec![(50, address), (54, server)], ..asks(client) }
}

fn offers(sender: Mac, server: Ipv4Addr, offered: Ipv4Addr) -> Dhcp {
    Dhcp { kind: 2, sender: (sender, server), offered, options: vec![(54, server)], ..asks(50) }
}

impl Dhcp {
    fn frame(&self) -> Vec<u8> {
        let (operation, from, to) = if matches!(self.kind, 2 | 5 | 6) { (2, 67, 68) } else { (1, 68, 67) };
        let addresses = [self.has, self.offered, NONE, self.relay].map(|ip| ip.octets()).concat();
        let options = self.options.iter().flat_map(|(code, ip)| [&[*code, 4][..], &ip.octets()].concat());
        let header = [&[operation, 1, 6, 0][..], &[0; 8], &addresses, &self.client.0, &[0; 202], &[99, 130, 83, 99]];
        let message: Vec<u8> =
            header.concat().into_iter().chain([53, 1, self.kind]).chain(options).chain([255]).collect();
        let mut frame = Vec::new();
        let packet = PacketBuilder::ethernet2(self.sender.0.0, [0xff; 6]).ipv4(self.sender.1.octets(), [255; 4], 64);
        packet.udp(from, to).write(&mut frame, &message).unwrap();
        frame
    }
}

fn advert(sender: Mac, lifetime: u16, hop_limit: u8) -> Vec<u8> {
    let [from, to] = [Ipv6Addr::new(0xfe80, 0, 0, 0, 0, 0, 0, sender.0[5].into()), "ff02::1".parse().unwrap()];
    let [high, low] = lifetime.to_be_bytes();
    let mut frame = Vec::new();
    let packet =
        PacketBuilder::ethernet2(sender.0, [0x33, 0x33, 0, 0, 0, 1]).ipv6(from.octets(), to.octets(), hop_limit);
    packet.icmpv6_raw(134, 0, [64, 0, high, low]).write(&mut frame, &[0; 8]).unwrap();
    frame
}

fn vrrp(sender: Mac, address: Ipv4Addr) -> Vec<u8> {
    let mut frame = Vec::new();
    let packet =
        PacketBuilder::ethernet2(sender.0, [1, 0, 0x5e, 0, 0, 0x12]).ipv4(ip(2).octets(), [224, 0, 0, 18], 255);
    packet
        .write(&mut frame, IpNumber::VRRP, &[&[0x21, 1, 100, 1, 0, 1, 0, 0][..], &address.octets()].concat())
        .unwrap();
    frame
}

fn request(mac: Mac, ip: Ipv4Addr, sought: Ipv4Addr) -> Observation {
    Observation { ip, mac, reply_to: None, sought: Some(sought), vlan: None }
}

#[derive(Clone, Default)]
struct Holders(BTreeMap<Ipv4Addr, Vec<(Mac, State)>>);

impl Inventory for Holders {
    fn holders(&self, ip: Ipv4Addr) -> Vec<Binding> {
        self.0.get(&ip).into_iter().flatten().map(|&(mac, state)| Binding::new(ip, mac, state, 0)).collect()
    }

    fn may_have_address(&self, mac: Mac) -> bool {
        self.0.values().flatten().any(|&(holder, _)| holder == mac)
    }

    fn is_swept(&self) -> bool {
        true
    }
}

/// 198.18.0.0/24, on which the machine N has the address N, and the first is the gateway.
struct Shop {
    lookout: Lookout,
    holders: Holders,
    now: Now,
}

fn terms() -> Terms {
    let inside = AddressSet::all(["198.18.0.0/24".parse().unwrap()]);
    Terms { own_mac: Some(NODE), inside: Some(inside), gateways: vec![GATEWAY], ..Terms::default() }
}

impl Shop {
    fn new() -> Self {
        Self::with(terms(), mac(1))
    }

    fn with(terms: Terms, gateway: Mac) -> Self {
        let holders = Holders((2..10).map(|n| (ip(n), vec![(mac(n), State::Online)])).collect());
        let mut shop =
            Self { lookout: Lookout::default(), holders, now: Now { mono: Instant::now(), unix: 1_000_000 } };
        shop.lookout.set_terms(terms);
        shop.answer(GATEWAY, &[gateway]);
        shop
    }

    fn answer(&mut self, ip: Ipv4Addr, macs: &[Mac]) -> Vec<String> {
        let is_contested = macs.iter().filter(|mac| !mac.is_virtual()).count() > 1;
        let state = if is_contested { State::Conflict } else { State::Online };
        self.holders.0.insert(ip, macs.iter().map(|&mac| (mac, state)).collect());
        self.pass(1)
    }

    fn hear(&mut self, frame: &[u8]) -> Vec<String> {
        if let Some(signal) = Signal::parse(frame) {
            self.lookout.hear(&signal, self.now);
        }
        self.pass(1)
    }

    fn dhcp(&mut self, message: Dhcp) -> Vec<String> {
        self.hear(&message.frame())
    }

    fn copies(&mut self, count: usize, sender: Mac, sought: u8) {
        (0..count).for_each(|_| self.lookout.hear_arp(&request(sender, ip(11), ip(sought)), self.now));
    }

    /// Lets time pass, and gives the faults then.
    fn pass(&mut self, seconds: u32) -> Vec<String> {
        for _ in 0..seconds {
            self.now = Now { mono: self.now.mono + Duration::from_secs(1), unix: self.now.unix + 1 };
            self.lookout.review(&self.holders, self.now);
        }
        self.lookout.faults().map(summary).collect()
    }

    /// Has these machines ask for DHCP every ten seconds, for half a minute.
    fn ask_in_vain(&mut self, clients: &[u8]) -> Vec<String> {
        for _ in 0..4 {
            clients
                .iter()
                .for_each(|&client| self.lookout.hear(&Signal::parse(&asks(client).frame()).unwrap(), self.now));
            self.pass(10);
        }
        self.pass(0)
    }

    fn restart(&mut self) {
        let faults: Vec<Evidence> = self.lookout.faults().cloned().collect();
        let servers = self.lookout.known_servers();
        self.lookout = Lookout::default();
        self.lookout.set_terms(terms());
        self.lookout.resume(&faults, &servers, self.now);
    }

    fn events(&mut self) -> Vec<&'static str> {
        self.lookout.take_events().iter().map(|event| event.kind().name()).collect()
    }
}

/// The kind, the address, and the last byte of the MAC.
fn summary(evidence: &Evidence) -> String {
    let parts = [
        Some(evidence.fault.kind.to_string()),
        evidence.fault.ip.map(|ip| ip.to_string()),
        evidence.fault.mac.map(|mac| format!("by {}", mac.0[5])),
        evidence.came_first.then(|| "first".to_owned()),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

#[test]
fn a_flood_of_forgeries_makes_few_faults_and_few_changes() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut shop = Shop::new();
    shop.dhcp(takes(50, ip(100), GATEWAY));
    for _ in 0..3600 {
        for _ in 0..10 {
            let sender = Mac([2, 0, 0, random.u8(..), random.u8(..), random.u8(..)]);
            let server = Ipv4Addr::from_bits(random.u32(0x0a00_0000..0x0b00_0000));
            let forged = Dhcp { client: sender, ..asks(0) };
            for frame in [offers(sender, server, server).frame(), forged.frame(), advert(sender, 1800, 255)] {
                shop.lookout.hear(&Signal::parse(&frame).unwrap(), shop.now);
            }
            shop.lookout.hear_arp(&request(sender, server, server), shop.now);
        }
        assert!(shop.pass(1).len() <= 16);
    }
    assert!(shop.lookout.revision() < 200, "{} changes in an hour", shop.lookout.revision());
    assert_eq!(shop.lookout.known_servers()[0].ip, GATEWAY);
    assert_eq!(shop.pass(3 * 3600), NO_FAULT);
}

fn samples() -> [Vec<u8>; 5] {
    let dhcp = [asks(50), takes(50, HOME_LEASE, HOME_ROUTER), offers(mac(5), ip(5), ip(99))];
    let [discover, request, offer] = dhcp.map(|message| message.frame());
    [discover, request, offer, advert(mac(7), 9, 255), vrrp(mac(2), GATEWAY)]
}

/// `$FUZZ_CORPUS` names the folder of the fuzzers' corpora.
#[test]
fn the_samples_are_read_and_can_seed_a_fuzzer() {
    assert!(samples().iter().all(|frame| Signal::parse(frame).is_some()));
    if let Some(folder) = std::env::var_os("FUZZ_CORPUS").map(|root| std::path::Path::new(&root).join("faults")) {
        std::fs::create_dir_all(&folder).unwrap();
        for (index, frame) in samples().iter().enumerate() {
            std::fs::write(folder.join(format!("sample-{index}")), [&[1], &frame[..]].concat()).unwrap();
        }
    }
}

#[test]
fn no_damaged_frame_panics() {
    let mut random = fastrand::Rng::with_seed(2);
    let mut shop = Shop::new();
    let mut read = 0;
    for mut frame in samples().iter().cycle().take(20_000).cloned() {
        for _ in 0..random.usize(..4) {
            let index = frame.len() - 1 - random.usize(..frame.len()).min(random.usize(..frame.len()));
            frame[index] = random.u8(..);
        }
        frame.truncate(frame.len() - random.usize(..20).saturating_sub(17));
        read += usize::from(Signal::parse(&frame).is_some());
        for evidence in shop.lookout.faults() {
            assert!(evidence.explain(None, None).len() < 400);
        }
        shop.hear(&frame);
    }
    assert!(read > 5000);
}

#[test]
fn a_fault_outlasts_a_restart_with_its_time_and_makes_no_new_event() {
    let mut shop = Shop::new();
    shop.dhcp(takes(50, HOME_LEASE, HOME_ROUTER));
    shop.dhcp(takes(51, ip(100), ip(5)));
    shop.dhcp(takes(52, ip(101), ip(6)));
    shop.hear(&advert(mac(70), 1800, 255));
    assert_eq!(shop.answer(GATEWAY, &[mac(66)]).len(), 5);
    let before: Vec<Evidence> = shop.lookout.faults().cloned().collect();
    shop.restart();
    shop.pass(300);
    assert_eq!(Vec::from_iter(shop.lookout.faults().cloned()), before);
    assert_eq!(shop.events(), NO_FAULT);
    assert_eq!(shop.pass(4000), NO_FAULT);
    assert_eq!(shop.events(), ["LanFaultEnded"; 4]);
}

#[test]
fn no_fault_ends_while_the_link_is_down() {
    let mut shop = Shop::new();
    shop.dhcp(takes(50, HOME_LEASE, HOME_ROUTER));
    shop.now.mono += Duration::from_hours(5);
    shop.lookout.wait_for_link(shop.now);
    assert_eq!(shop.pass(590).len(), 1);
    assert_eq!(shop.pass(20), NO_FAULT);
}

#[test]
fn a_capture_proves_a_second_server_and_a_loop_but_no_lone_server_or_router() {
    let faults = |frames: &[Vec<u8>], copies: usize, is_of_one_link: bool| {
        let mut inspection = Inspection::new(Instant::now());
        let captured = |frame| Captured { source: mac(9), ether_type: 0, payload: frame, second: 100, is_of_one_link };
        for frame in frames {
            inspection
                .hear(&Captured { ether_type: u16::from_be_bytes([frame[12], frame[13]]), ..captured(&frame[14..]) });
        }
        for _ in 0..copies {
            let heard = Observation { vlan: Vlan::new(10), ..request(mac(9), ip(9), ip(8)) };
            inspection.hear_arp(&captured(&[]), &heard);
        }
        Vec::from_iter(inspection.finish().map(|(vlan, evidence)| (vlan.map(Vlan::id), evidence.fault.kind)))
    };
    let frames =
        [advert(mac(9), 1800, 255), takes(50, HOME_LEASE, HOME_ROUTER).frame(), takes(51, ip(100), ip(1)).frame()];
    assert_eq!(faults(&frames[..2], 99, true), []);
    assert_eq!(faults(&frames, 100, true), [(None, FaultKind::RogueDhcpServer), (Some(10), FaultKind::Loop)]);
    assert_eq!(faults(&[], 100, false), []);
}

#[test]
fn another_nodes_probe_is_no_machine_that_asks() {
    let probe = discover(NODE, Vlan::new(10), 1).unwrap();
    assert_eq!((&probe[..6], &probe[12..16], probe.len()), (&[0xff; 6][..], &[0x81, 0, 0, 10][..], 18 + 28 + 300));
    assert_eq!(Signal::parse(&probe), None);
}
