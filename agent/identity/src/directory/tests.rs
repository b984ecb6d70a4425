//! A directory in simulated time, beside an inventory of 198.18.0.0/24.

use arpscope_model::{Label, Source};
use serde_json::{Value, json};

use super::*;
use crate::{announcement::Lease, protocols::tests::lldp};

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
    lan.0.push((INSIDE, crate::protocols::tests::MAC, true));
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
