//! When there is more to ask than the rate allows.

use std::{collections::BTreeMap, sync::Arc};

use super::*;

/// Runs second by second, and checks that nothing stays Online past the bound. `left` holds each device's time of
/// departure.
fn run_within_bound(rig: &mut Rig, length: u64, left: &BTreeMap<Ipv4Addr, Instant>) -> Vec<Change> {
    let mut changes = Vec::new();
    for _ in 0..length {
        changes.extend(rig.run(1));
        let online = rig.everything().into_iter().filter(|binding| binding.state == State::Online);
        let longest = online.filter_map(|binding| left.get(&binding.ip)).min().map(|&at| rig.mono - at);
        assert!(longest.unwrap_or_default() <= rig.monitor.offline_within(), "{longest:?}");
    }
    changes
}

#[test]
fn after_a_power_cut_nothing_is_online_past_the_bound_and_the_survivors_stay_online() {
    let mut rig = Rig::with(policy(1022), 1);
    rig.plug(20..1020);
    rig.run(1000);
    assert_eq!(rig.monitor.offline_within(), seconds(330));

    let left: BTreeMap<_, _> = (20..1020).filter(|n| n % 10 != 0).map(|n| (ip(n), rig.mono)).collect();
    rig.lan.stations.retain(|address, _| !left.contains_key(address));
    let since = |rig: &Rig| (20..1020).step_by(10).map(|n| rig.monitor.bindings_at(ip(n))[0].since).collect::<Vec<_>>();
    let before = since(&rig);
    let mut changes = run_within_bound(&mut rig, 300, &left);
    assert_eq!(rig.count(State::Online), 101, "the status has no time to catch up");
    changes.extend(run_within_bound(&mut rig, 30, &left));
    assert_eq!((rig.count(State::Online), rig.monitor.is_behind()), (101, true));

    changes.extend(rig.run(3600));
    assert_eq!((changes, since(&rig)), (vec![Change::DeviceOffline; 900], before));
    assert_eq!((rig.monitor.offline_within(), rig.monitor.is_behind()), (seconds(150), false));
}

#[test]
fn the_survivors_stay_online_even_if_all_come_due_at_once_during_a_sweep() {
    let mut rig = Rig::with(Policy { rate: Rate::at_least_one(1000), ..policy(1022) }, 1);
    rig.plug(20..1020);
    rig.run(5);
    rig.watch(policy(1022));
    rig.monitor.start_sweep(rig.now());
    rig.lan.stations.retain(|address, _| (20..1020).step_by(10).any(|n| ip(n) == *address));
    for _ in 0..60 {
        rig.run(10);
        assert!((20..1020).step_by(10).all(|n| rig.holders(n) == [(mac(n), State::Online)]));
    }
}

/// A /19 with 100 fixed devices, where 3,830 guests have come and gone and a new one stays a minute every 2 s.
struct Guests {
    rig: Rig,
    arrived: u32,
    left: BTreeMap<Ipv4Addr, Instant>,
}

impl Guests {
    fn new() -> Self {
        let mut rig = Rig::with(policy(8190), 1);
        rig.plug(20..120);
        rig.run(2000);
        let mut guests = Self { rig, arrived: 0, left: BTreeMap::new() };
        guests.churn(7720);
        guests
    }

    fn churn(&mut self, length: u64) -> Vec<Change> {
        let address = |guest: u32| ip(200 + guest % 7000);
        let mut changes = Vec::new();
        for _ in 0..length / 2 {
            self.rig.lan.plug(address(self.arrived), mac(10_000 + self.arrived));
            self.rig.announce(address(self.arrived), mac(10_000 + self.arrived)).unwrap();
            if let Some(leaver) = self.arrived.checked_sub(30) {
                self.rig.lan.stations.remove(&address(leaver));
                self.left.insert(address(leaver), self.rig.mono);
            }
            self.arrived += 1;
            changes.extend(self.rig.run(2));
        }
        changes
    }
}

#[test]
fn under_guest_churn_the_bound_holds_and_long_known_devices_come_first() {
    let Guests { mut rig, left, .. } = Guests::new();
    assert!(rig.monitor.offline_within() <= seconds(210) && rig.count(State::Online) <= 131 + 105);
    assert!((20..120).all(|n| rig.monitor.bindings_at(ip(n))[0].since < start().unix + 2000));

    rig.lan.unplug(ip(50), mac(50));
    run_within_bound(&mut rig, 150, &left);
    assert_eq!(rig.holders(50), [(mac(50), State::Offline)]);
}

#[test]
fn the_bound_shrinks_soon_after_a_crowd_has_left() {
    let mut rig = Rig::with(Policy { rate: Rate::at_least_one(1000), ..policy(8190) }, 1);
    rig.plug(20..120);
    rig.run(30);
    rig.plug(4000..7830);
    rig.monitor.start_sweep(rig.now());
    rig.run(30);
    rig.watch(policy(8190));
    rig.lan.stations.retain(|address, _| *address < ip(4000));
    assert_eq!(rig.monitor.offline_within(), seconds(930));

    let mut guests = Guests { rig, arrived: 0, left: BTreeMap::new() };
    guests.churn(930);
    assert!(guests.rig.count(State::Online) <= 131 + 465, "the bound that was stated as they left did not hold");
    guests.churn(420);
    let bound = guests.rig.monitor.offline_within();
    let online = guests.rig.count(State::Online);
    assert!(bound <= seconds(240) && online <= 131 + 120, "{bound:?} {online}");
}

#[test]
fn under_guest_churn_a_conflict_is_reported_within_fifteen_seconds() {
    let mut guests = Guests::new();
    for fixed in [Some(30), Some(60), Some(90), None] {
        guests.churn(20);
        let address = fixed.unwrap_or(200 + guests.arrived - 5);
        guests.rig.lan.plug(ip(address), mac(9000 + address));
        guests.rig.announce(ip(address), mac(9000 + address)).unwrap();
        let conflicts = guests.churn(14).into_iter().filter(|kind| matches!(kind, Change::AddressConflict { .. }));
        assert_eq!(conflicts.count(), 1, "{address}");
    }
}

#[test]
fn under_guest_churn_a_declared_newcomer_is_timed_like_a_long_known_device() {
    let mut guests = Guests::new();
    guests.rig.watch(Policy { priority_macs: Arc::new([mac(150)].into()), ..policy(8190) });
    guests.rig.announce(ip(150), mac(150)).unwrap();
    guests.churn(150);
    assert_eq!(guests.rig.holders(150), [(mac(150), State::Offline)]);
}

/// A /21 whose 1,500 devices, every thirtieth of them declared, have just vanished. Only the router is left.
fn after_a_power_cut(seed: u64) -> Rig {
    let declared = Arc::new((20..1520).step_by(30).map(mac).collect());
    let mut rig = Rig::with(Policy { priority_macs: declared, ..policy(2046) }, seed);
    rig.plug([1].into_iter().chain(20..1520));
    rig.run(2000 + 37 * seed);
    assert_eq!(rig.count(State::Online), 1502);
    rig.lan.stations.retain(|&address, _| address == ip(1));
    rig
}

#[test]
fn a_crowd_is_settled_in_little_more_than_its_probes_need_and_declared_devices_first() {
    for seed in 0..8 {
        let mut rig = after_a_power_cut(seed);
        let mut changes = rig.run(120 + 43);
        assert!((20..1520).step_by(30).all(|n| rig.holders(n) == [(mac(n), State::Offline)]), "seed {seed}");
        changes.extend(rig.run(575 - 163));
        assert_eq!(changes.len(), 1500, "seed {seed}");
        assert_eq!((rig.count(State::Offline), rig.count(State::Online)), (1500, 2), "seed {seed}");
    }
}

#[test]
fn a_crowd_that_returns_without_a_word_is_asked_for() {
    let mut rig = after_a_power_cut(1);
    rig.run(3600);
    rig.plug(20..1520);
    while rig.count(State::Online) < 10 {
        rig.run(1);
    }
    rig.run(230);
    assert_eq!(rig.count(State::Online), 1502);
}
