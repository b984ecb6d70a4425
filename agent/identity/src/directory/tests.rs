//! A directory in simulated time, beside an inventory of 198.18.0.0/24.

use arpscope_model::{Label, Source};
use serde_json::{Value, json};

use super::*;
use crate::{
    announcement::Lease,
    protocols::tests::{MAC, dhcp, host, lldp},
};

/// The LAN's bindings, each with whether it answers.
#[derive(Default)]
struct Lan(Vec<(Ipv4Addr, Mac, bool)>);

impl KnownBindings for Lan {
    fn answers(&self, mac: Mac) -> Option<bool> {
        self.0.iter().filter(|binding| binding.1 == mac).map(|binding| binding.2).max()
    }

    fn is_confirmed(&self, mac: Mac) -> bool {
        self.answers(mac).is_some()
    }

    fn holders(&self, ip: Ipv4Addr) -> Vec<Mac> {
        self.0.iter().filter(|binding| binding.0 == ip && binding.2).map(|binding| binding.1).collect()
    }

    fn is_inside(&self, ip: Ipv4Addr) -> bool {
        ip.octets()[..3] == [198, 18, 0]
    }

    fn is_on_subnet(&self, ip: Ipv4Addr) -> bool {
        ip.octets()[..2] == [198, 18]
    }

    fn is_swept(&self) -> bool {
        true
    }
}

const INSIDE: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 50);
const FACTORY: Ipv4Addr = Ipv4Addr::new(192, 168, 0, 90);
const HOUR: i64 = 3600;

fn mac(n: u32) -> Mac {
    let [a, b, c, d] = n.to_be_bytes();
    Mac([2, 0, a, b, c, d])
}

fn directory() -> Directory {
    Directory::new(DirectoryLimits::new(8192, Duration::from_mins(2), Duration::from_hours(7 * 24)))
}

fn named(n: u32, name: &str, sender: Option<Ipv4Addr>) -> Announcement {
    let mut announcement = Announcement { sender, ..Announcement::new(mac(n), Source::Mdns) };
    announcement.said.facts.name = Label::new(name);
    announcement
}

fn listed(directory: &mut Directory, lan: &Lan, now: i64) -> Value {
    for _ in 0..=directory.len() / REVIEW_BATCH {
        directory.review(lan, now);
    }
    directory.machines(Mac::ZERO).map(|(_, machine, _)| json!(machine)).collect()
}

#[test]
fn a_machine_that_repeats_itself_changes_nothing() {
    let mut directory = directory();
    let lan = Lan(vec![(INSIDE, mac(1), true)]);
    directory.hear(&named(1, "till", Some(INSIDE)), &lan, 0);
    let revision = directory.revision();
    for now in (0..48 * HOUR).step_by(600) {
        directory.hear(&named(1, "till", Some(INSIDE)), &lan, now);
        directory.review(&lan, now);
    }
    assert_eq!(
        (directory.revision(), listed(&mut directory, &lan, 0)),
        (revision, json!([{"name": "till", "sources": "mDNS"}]))
    );
}

#[test]
fn a_router_never_keeps_the_name_of_what_it_forwards() {
    let mut directory = directory();
    let mut lan = Lan::default();
    assert!(directory.hear(&named(1, "far-away", Some(FACTORY)), &lan, 0));
    lan.0.push((INSIDE, mac(1), true));
    directory.hear_arp(INSIDE, mac(1), &lan, 1);
    assert!(!directory.hear(&named(1, "far-away", Some(FACTORY)), &lan, 2));
    assert!(!directory.hear(&named(2, "borrowed", Some(INSIDE)), &lan, 2));
    assert_eq!(listed(&mut directory, &lan, 60), json!([]));
}

#[test]
fn a_camera_at_its_factory_address_is_a_stray_once_and_keeps_its_name_when_it_is_set_up() {
    let mut directory = directory();
    let mut lan = Lan::default();
    let mut strays = Vec::new();
    directory.hear(&named(1, "cam", Some(FACTORY)), &lan, 0);
    for now in (0..HOUR).step_by(5) {
        directory.hear_arp(FACTORY, mac(1), &lan, now);
        strays.extend(directory.take_new_strays().into_iter().map(|mac| (now, mac)));
    }
    assert_eq!(strays, [(10, mac(1))]);
    let mut stray = json!({"addresses": [FACTORY], "name": "cam", "sources": "mDNS", "stray": true});
    assert_eq!(listed(&mut directory, &lan, HOUR)[0], stray);
    stray["lastSeen"] = json!(timestamp(HOUR - 5));
    assert_eq!(listed(&mut directory, &lan, HOUR + 130)[0], stray);

    lan.0.push((INSIDE, mac(1), true));
    directory.hear_arp(INSIDE, mac(1), &lan, 2 * HOUR);
    assert_eq!(listed(&mut directory, &lan, 2 * HOUR), json!([{"name": "cam", "sources": "mDNS"}]));
}

#[test]
fn a_second_address_outside_makes_a_stray_only_once_the_first_has_gone() {
    let mut directory = directory();
    let mut lan = Lan(vec![(INSIDE, mac(1), true)]);
    directory.hear_arp(FACTORY, mac(1), &lan, 0);
    assert_eq!(listed(&mut directory, &lan, 60), json!([]));
    lan.0[0].2 = false;
    directory.hear_arp(FACTORY, mac(1), &lan, 100);
    assert_eq!(listed(&mut directory, &lan, 110), json!([{"addresses": [FACTORY], "stray": true}]));
}

#[test]
fn only_a_client_that_is_never_offered_a_lease_is_a_stray() {
    let mut directory = directory();
    let lan = Lan::default();
    for (n, lease, now) in [(1, Lease::Sought, 0), (2, Lease::Sought, 0), (3, Lease::Sought, 0), (2, Lease::Offered, 1)]
        .into_iter()
        .chain([(1, Lease::Sought, 12), (2, Lease::Sought, 12)])
    {
        directory.hear(&Announcement { lease: Some(lease), ..Announcement::new(mac(n), Source::Dhcp) }, &lan, now);
    }
    directory.review(&lan, 60);
    assert_eq!(directory.take_new_strays(), [mac(1)]);
}

#[test]
fn a_machine_that_speaks_rarely_stops_coming_and_going_and_is_forgotten_in_the_end() {
    let mut directory = directory();
    let lan = Lan::default();
    for now in (0..100 * HOUR).step_by(60) {
        if now % (2 * HOUR) == 0 {
            directory.hear(&named(1, "v6-only", None), &lan, now);
        }
        directory.review(&lan, now);
    }
    assert!(directory.revision() <= 3, "{}", directory.revision());
    assert_eq!(listed(&mut directory, &lan, 300 * HOUR), json!([]));
}

#[test]
fn privacy_addresses_are_bounded_and_so_are_their_changes() {
    let mut directory = directory();
    let lan = Lan(vec![(INSIDE, mac(1), true)]);
    let link_local = "fe80::1".parse().unwrap();
    for minute in 0..3 * 24 * 60 {
        let ipv6 = if minute == 0 { link_local } else { (0x2001_0db8 << 96 | minute as u128).into() };
        directory.hear(&Announcement { ipv6: vec![ipv6], ..Announcement::new(mac(1), Source::Ndp) }, &lan, minute * 60);
    }
    let addresses = directory.machine(mac(1)).unwrap().addresses;
    assert!(addresses.len() == 6 && directory.revision() <= 3 * 6 + 1, "{addresses:?} {}", directory.revision());
}

#[test]
fn a_ports_lldp_is_about_the_machine_that_arp_knows() {
    let mut directory = directory();
    let mut lan = Lan::default();
    let announcement = Announcement { mac: mac(7), ..Announcement::parse(&lldp("sw", 4, &[])).unwrap() };
    directory.hear(&announcement, &lan, 0);
    lan.0.push((INSIDE, MAC, true));
    directory.hear(&announcement, &lan, 30);
    assert_eq!(directory.machines(Mac::ZERO).map(|(mac, ..)| mac).collect::<Vec<_>>(), [lan.0[0].1]);
}

#[test]
fn a_flood_displaces_no_real_machine_and_changes_no_listing() {
    let mut directory = directory();
    let lan = Lan(vec![(INSIDE, mac(1), true)]);
    directory.hear(&named(1, "till", None), &lan, 0);
    directory.hear(&named(2, "v6-only", None), &lan, 0);
    let before = listed(&mut directory, &lan, 10);
    let revision = directory.revision();
    for n in 10..200_000 {
        directory.hear(&named(n, "forged", None), &lan, 10 + i64::from(n) / 5000);
    }
    assert_eq!((directory.revision(), directory.entries.len()), (revision, 1026));
    assert_eq!(listed(&mut directory, &lan, 50), before);
}

#[test]
fn a_resumed_directory_lists_the_same_and_announces_nothing() {
    let lan = Lan(vec![(INSIDE, mac(1), true)]);
    let rules = Rules::default();
    let machines = json!([
        {"addresses": ["fe80::1"], "name": "cam", "type": "Camera", "model": "M1", "sources": "DHCP, mDNS"},
        {"addresses": [FACTORY], "stray": true},
        {"addresses": ["fe80::3"], "sources": "NDP", "lastSeen": timestamp(900)},
    ]);
    let mut directory = directory();
    for (n, machine) in (1..).zip(serde_json::from_value::<Vec<Machine>>(machines.clone()).unwrap()) {
        directory.resume(mac(n), &machine, (&rules, None), &lan, 1000);
    }
    assert_eq!((listed(&mut directory, &lan, 1001), directory.take_new_strays()), (machines, vec![]));
}

#[test]
fn a_stray_that_comes_and_goes_is_told_once() {
    let mut directory = directory();
    let mut lan = Lan(vec![(INSIDE, mac(1), false)]);
    let request = Announcement { lease: Some(Lease::Offered), ..Announcement::new(mac(2), Source::Dhcp) };
    for now in (0..HOUR).step_by(5) {
        lan.0[0].2 = now % 600 < 300;
        directory.hear_arp(FACTORY, mac(1), &lan, now);
        directory.hear_arp(FACTORY, mac(2), &lan, now);
        directory.hear(&request, &lan, now);
        directory.review(&lan, now);
        assert!(now < 10 || directory.machine(mac(2)).unwrap().stray);
    }
    assert_eq!(directory.take_new_strays(), [mac(2), mac(1)]);
}

#[test]
fn a_type_goes_with_the_name_that_it_rested_on() {
    let mut directory = directory();
    let lan = Lan(vec![(INSIDE, mac(1), true)]);
    let mut classifier = crate::Classifier::new(Rules::default().into());
    let types = ["till-3", "office"].map(|name| {
        let mut announcement = named(1, name, None);
        classifier.classify(&mut announcement, None);
        directory.hear(&announcement, &lan, 0);
        json!(directory.machine(mac(1)).unwrap().facts.kind)
    });
    assert_eq!(types, [json!("Payment"), json!(null)]);
}

const UUID: &str = "1c0ffee1-1111-4222-8333-0123456789ab";

/// The facts of the machine at [`INSIDE`] after each of these frames, which are five minutes apart.
fn facts_after(frames: &[Vec<u8>]) -> Vec<Value> {
    let (mut directory, lan) = (directory(), Lan(vec![(INSIDE, MAC, true)]));
    let mut classifier = crate::Classifier::new(Rules::default().into());
    let hear = |(now, frame): (i64, &Vec<u8>)| {
        let mut announcement = Announcement::parse(frame).unwrap();
        classifier.classify(&mut announcement, None);
        directory.hear(&announcement, &lan, now);
        json!(directory.machine(MAC).unwrap().facts)
    };
    (0..).step_by(300).zip(frames).map(hear).collect()
}

#[test]
fn neither_a_browsers_uuid_nor_an_alias_takes_a_name_away() {
    let own = host("till-3", &[("till-3._ssh", &[])]);
    let frames = [own.clone(), host(UUID, &[]), host("shop", &[]), host("wiki", &[]), own, host("shop", &[])];
    assert!(facts_after(&frames).iter().all(|facts| facts["name"] == "till-3"));
    assert_eq!(facts_after(&[host(UUID, &[])]), [json!({})]);
}

#[test]
fn the_best_name_wins_whichever_protocol_gives_it_and_whenever() {
    let speaker = host(UUID, &[("Audio-1._googlecast", &["fn=Canteen speaker", "md=Chromecast Audio"])]);
    let group = host(UUID, &[("Group-1._googlecast", &["fn=Everywhere", "md=Google Cast Group"])]);
    let phone = lldp("SIP-T54W", 0x24, &[(127, b"\0\x12\xbb\x0aT54W")]);
    let by_dhcp = |name: &[u8]| dhcp(MAC, [0; 4], &[(12, name)]);
    for (frames, expected) in [
        ([speaker, group], json!({"name": "Canteen speaker", "model": "Chromecast Audio", "type": "Media"})),
        ([by_dhcp(b"B\x9aRO-PC"), host("BÜRO-PC", &[])], json!({"name": "BÜRO-PC"})),
        ([phone, by_dhcp(b"reception")], json!({"name": "reception", "model": "T54W", "type": "Phone"})),
    ] {
        assert_eq!(facts_after(&frames)[1], expected);
        assert_eq!(facts_after(&[frames[1].clone(), frames[0].clone()])[1], expected);
    }
}

#[test]
fn a_name_that_several_machines_give_counts_for_less() {
    let (mut directory, lan) = (directory(), Lan::default());
    for (n, own) in [(1, "reception"), (2, "stockroom")] {
        directory.hear(&Announcement { source: Source::Lldp, ..named(n, "GXP2170", None) }, &lan, 0);
        directory.hear(&Announcement { source: Source::Dhcp, ..named(n, own, None) }, &lan, 0);
    }
    let machines = listed(&mut directory, &lan, 60);
    assert_eq!([&machines[0]["name"], &machines[1]["name"]], ["reception", "stockroom"]);
}

#[test]
fn a_file_server_is_not_the_mac_whose_icon_it_borrows() {
    let icon = ("nas._device-info", &["model=MacPro7,1@ECOLOR=226,226,224"][..]);
    let frame = host("nas", &[("nas._smb", &[]), ("nas._adisk", &[]), icon]);
    assert_eq!(facts_after(&[frame]), [json!({"name": "nas", "type": "Storage"})]);
}

#[test]
fn facts_go_with_their_owner_when_a_dock_changes_hands() {
    let macbook = host("Design-MBP", &[("Design-MBP._airplay", &["model=MacBookPro18,1", "serialNumber=C02X"])]);
    let windows = dhcp(MAC, [0; 4], &[(12, b"ACCOUNTS-7"), (60, b"MSFT 5.0")]);
    let linux = dhcp(MAC, [0; 4], &[(12, b"ACCOUNTS-7")]);
    assert_eq!(facts_after(&[macbook.clone(), windows])[1], json!({"name": "ACCOUNTS-7", "type": "Computer"}));
    let frames = [dhcp(MAC, [0; 4], &[(12, b"Design-MBP")]), macbook, linux];
    assert_eq!(facts_after(&frames)[2], json!({"name": "ACCOUNTS-7"}));
}

#[test]
fn each_address_of_a_shared_mac_keeps_its_name_also_through_a_restart() {
    let ip = |last: u8| Ipv4Addr::new(198, 18, 0, last);
    let lan = Lan([30, 31, 32].map(|last| (ip(last), mac(1), true)).into());
    let expected = json!({"198.18.0.30": "tower", "198.18.0.31": "music", "198.18.0.32": "homeassistant"});
    let mut earlier = Machine::default();
    for _ in 0..2 {
        let mut directory = directory();
        directory.resume(mac(1), &earlier, (&Rules::default(), None), &lan, 0);
        for (last, name) in [(32, "homeassistant"), (30, "tower"), (31, "music")].repeat(3) {
            directory.hear(&named(1, name, Some(ip(last))), &lan, 0);
        }
        earlier = directory.machine(mac(1)).unwrap();
        assert_eq!((json!(earlier.names), earlier.facts.name.as_deref()), (expected.clone(), Some("tower")));
    }
}

#[test]
fn a_switch_is_one_machine_however_many_of_its_ports_speak() {
    let (mut directory, lan) = (directory(), Lan::default());
    for port in 1..=8 {
        directory.hear(&Announcement { mac: mac(port), ..Announcement::parse(&lldp("sw", 4, &[])).unwrap() }, &lan, 0);
    }
    directory.review(&lan, 60);
    assert_eq!(directory.machines(Mac::ZERO).map(|(mac, ..)| mac).collect::<Vec<_>>(), [MAC]);
}

#[test]
fn the_unwatched_half_of_a_subnet_is_not_listed() {
    let (mut directory, lan) = (directory(), Lan::default());
    let beside = Ipv4Addr::new(198, 18, 1, 50);
    for now in (0..600).step_by(5) {
        directory.hear_arp(beside, mac(1), &lan, now);
        directory.hear(&named(1, "office-pc", Some(beside)), &lan, now);
        directory.review(&lan, now);
    }
    assert_eq!(
        (directory.revision(), listed(&mut directory, &lan, 600), directory.take_new_strays()),
        (0, json!([]), vec![])
    );
}
