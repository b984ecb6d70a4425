//! Who holds which address.

use super::*;

#[test]
fn a_device_that_announces_itself_is_listed_at_once() {
    let mut rig = Rig::settled([]);
    rig.announce(ip(50), mac(50)).unwrap();
    assert_eq!(rig.holders(50), [(mac(50), State::Online)]);
    assert_eq!(rig.run(0), [Change::DeviceDiscovered]);
}

#[test]
fn a_moved_device_leaves_its_old_address_and_a_second_one_is_added() {
    let mut rig = Rig::settled([50]);
    rig.lan.unplug(ip(50), mac(50));
    rig.lan.plug(ip(51), mac(50));
    rig.announce(ip(51), mac(50)).unwrap();
    assert_eq!(rig.run(600), [Change::AddressChanged { from: ip(50) }]);
    assert_eq!(rig.holders(50), []);

    rig.lan.plug(ip(52), mac(50));
    assert_eq!(rig.run(600), [Change::DeviceDiscovered]);
    assert_eq!([rig.holders(51), rig.holders(52)], [[(mac(50), State::Online)]; 2]);
}

#[test]
fn a_failover_is_no_conflict_and_neither_is_failing_back() {
    let mut rig = Rig::settled([50]);
    for (old, new) in [(mac(50), mac(99)), (mac(99), mac(50))] {
        rig.lan.plug(ip(50), new);
        rig.announce(ip(50), new).unwrap();
        rig.run_for(Duration::from_millis(300));
        rig.lan.unplug(ip(50), old);
        assert_eq!(rig.run(600), [Change::MacChanged { from: old }]);
        assert_eq!(rig.holders(50), [(new, State::Online), (old, State::Offline)]);
    }
}

#[test]
fn a_conflict_is_announced_once_and_resolved_once() {
    let mut rig = Rig::settled([50]);
    rig.lan.plug(ip(50), mac(99));
    assert_eq!(rig.run(7200), [Change::AddressConflict { rival: mac(99) }]);
    assert_eq!(rig.holders(50), [(mac(50), State::Conflict), (mac(99), State::Conflict)]);
    rig.lan.unplug(ip(50), mac(50));
    assert_eq!(rig.run(7200), [Change::ConflictResolved { rival: None }]);
    assert_eq!(rig.holders(50), [(mac(99), State::Online), (mac(50), State::Offline)]);
}

#[test]
fn a_passive_monitor_tells_a_conflict_from_a_takeover() {
    let mut rig = Rig::with(Policy { probe: AddressSet::default(), ..policy(254) }, 1);
    let mut changes = Vec::new();
    for device in [50, 99, 50, 99, 50, 99] {
        rig.announce(ip(50), mac(device)).unwrap();
        changes.extend(rig.run(20));
    }
    let expected =
        [Change::DeviceDiscovered, Change::MacChanged { from: mac(50) }, Change::AddressConflict { rival: mac(99) }];
    assert_eq!(changes, expected);
}

#[test]
fn one_stray_claim_leaves_no_trace() {
    let mut rig = Rig::settled([50]);
    let revision = rig.monitor.revision();
    rig.announce(ip(50), mac(99)).unwrap();
    assert_eq!((rig.run(600), rig.monitor.revision()), (vec![], revision));
}

#[test]
fn a_gateway_that_asks_from_its_real_mac_is_stable() {
    let group = Mac([0, 0, 0x5e, 0, 1, 1]);
    let mut rig = Rig::with(policy(254), 1);
    rig.lan.plug(ip(1), group);
    rig.announce(ip(1), mac(7)).unwrap();
    assert_eq!(rig.run(100), [Change::FirstSweepDone { online: 2 }]);
    for _ in 0..500 {
        assert_eq!(rig.announce(ip(1), mac(7)), Err(Ignored::RouterGroupMember));
        assert_eq!(rig.run(7), []);
    }
    assert_eq!(rig.holders(1), [(group, State::Online)]);
    assert_eq!(rig.monitor.bindings_at(ip(1))[0].flags, vec![Flag::Virtual].into());
}

#[test]
fn a_host_with_two_interfaces_is_no_conflict_whenever_it_arrives() {
    for arrival in [0, 10, 30, 100, 310, 330] {
        let mut rig = Rig::with(policy(254), 1);
        rig.plug(100..140);
        rig.run(arrival);
        for (address, device) in [(20, 1), (20, 2), (250, 1), (250, 2)] {
            rig.lan.plug(ip(address), mac(device));
        }
        rig.announce(ip(250), mac(1)).unwrap();
        let changes = rig.run(3600);
        assert!(
            !changes.iter().any(|kind| matches!(kind, Change::AddressConflict { .. })),
            "at {arrival} s: {changes:?}"
        );
        for address in [20, 250] {
            assert_eq!(rig.holders(address), [(mac(1), State::Online), (mac(2), State::Online)]);
            assert_eq!(rig.monitor.bindings_at(ip(address))[1].flags, vec![Flag::Multihomed].into());
        }
    }
}

#[test]
fn a_claim_on_the_nodes_own_address_is_a_conflict() {
    let mut rig = Rig::settled([50]);
    rig.announce(ip(OWN), mac(99)).unwrap();
    assert_eq!(rig.run(1), [Change::AddressConflict { rival: mac(99) }]);
    assert_eq!(rig.holders(OWN), [(NODE, State::Conflict), (mac(99), State::Conflict)]);
    assert_eq!(rig.run(600), [Change::ConflictResolved { rival: None }]);
}

#[test]
fn a_sender_outside_the_targets_is_no_device() {
    let mut rig = Rig::settled([]);
    assert_eq!(rig.announce(ip(300), mac(1)), Err(Ignored::OutsideTargets));
    assert_eq!(rig.announce(ip(30), NODE), Err(Ignored::OwnFrame));
    assert_eq!(rig.everything().len(), 1);
}

#[test]
fn a_holder_that_is_only_remembered_is_no_rival() {
    let mut rig = Rig::with(Policy { probe: AddressSet::default(), ..policy(254) }, 1);
    for device in [99, 50] {
        rig.announce(ip(50), mac(device)).unwrap();
        rig.run(20);
    }
    rig.plug([50]);
    rig.watch(policy(254));
    assert_eq!(rig.run(600), [Change::FirstSweepDone { online: 2 }]);
}

#[test]
fn an_old_failover_does_not_excuse_a_new_conflict() {
    let mut rig = Rig::settled([50]);
    rig.lan.unplug(ip(50), mac(50));
    rig.lan.plug(ip(50), mac(99));
    rig.lan.plug(ip(60), mac(50));
    rig.lan.plug(ip(61), mac(50));
    rig.run(600);
    rig.lan.plug(ip(60), mac(99));
    assert_eq!(rig.run(600), [Change::AddressConflict { rival: mac(99) }]);
}

fn holding(extra: &[u32]) -> Policy {
    Policy { own_addresses: [OWN].iter().chain(extra).copied().map(ip).collect(), ..policy(254) }
}

#[test]
fn a_virtual_address_that_comes_to_this_host_and_leaves_it_is_no_conflict() {
    for netlink_is_first in [true, false] {
        let mut rig = Rig::settled([100]);
        rig.lan.unplug(ip(100), mac(100));
        rig.watch(holding(&[100]));
        assert_eq!(rig.run(600), [Change::MacChanged { from: mac(100) }]);

        rig.plug([100]);
        if netlink_is_first {
            rig.watch(holding(&[]));
        }
        rig.announce(ip(100), mac(100)).unwrap();
        let mut changes = rig.run_for(Duration::from_millis(60));
        rig.watch(holding(&[]));
        changes.extend(rig.run(600));
        assert_eq!(
            (changes, rig.holders(100)),
            (vec![Change::MacChanged { from: NODE }], vec![(mac(100), State::Online)])
        );
    }
}

#[test]
fn taking_an_address_that_another_still_answers_for_is_a_conflict() {
    let mut rig = Rig::settled([100]);
    rig.watch(holding(&[100]));
    assert_eq!(rig.run(5), [Change::AddressConflict { rival: mac(100) }]);
    assert_eq!(rig.run(600), []);
}

#[test]
fn a_rival_for_the_nodes_address_that_ignores_probes_stops_coming_and_going() {
    let mut rig = Rig::settled([50]);
    let spell = |_| {
        rig.announce(ip(OWN), mac(99)).unwrap();
        rig.run(900)
    };
    let conflict = Change::AddressConflict { rival: mac(99) };
    assert_eq!(
        (0..50).flat_map(spell).collect::<Vec<_>>(),
        [conflict.clone(), Change::ConflictResolved { rival: None }, conflict.clone()]
    );
    assert_eq!(rig.run(3600), [Change::ConflictResolved { rival: None }]);

    // Once the rival answers probes, it times out like any other device.
    rig.lan.plug(ip(OWN), mac(99));
    assert_eq!(rig.run(600), [conflict]);
    rig.lan.unplug(ip(OWN), mac(99));
    assert_eq!(rig.run(150), [Change::ConflictResolved { rival: None }]);
}

#[test]
fn two_virtual_addresses_fail_over_and_back_with_neither_having_moved() {
    for gap in [0, 60] {
        let mut rig = Rig::settled([12, 13]);
        for address in [100, 101] {
            rig.lan.plug(ip(address), mac(12));
        }
        rig.run(600);
        for (old, new) in [(mac(12), mac(13)), (mac(13), mac(12))] {
            let mut changes = Vec::new();
            for address in [100, 101] {
                rig.lan.unplug(ip(address), old);
                rig.lan.plug(ip(address), new);
                rig.announce(ip(address), new).unwrap();
                changes.extend(rig.run(gap));
            }
            changes.extend(rig.run(600));
            assert_eq!(changes, vec![Change::MacChanged { from: old }; 2]);
        }
    }
}

#[test]
fn a_split_cluster_is_a_conflict_on_each_of_its_virtual_addresses() {
    // The cluster's hosts have addresses of their own, which are found before the virtual ones in one case and after
    // them in the other.
    for (a, b) in [(12, 13), (212, 213)] {
        let mut rig = Rig::with(policy(254), 1);
        rig.plug([a, b]);
        for (address, device) in [(100, a), (100, b), (101, a), (101, b)] {
            rig.lan.plug(ip(address), mac(device));
        }
        let conflicts = rig.run(3600).into_iter().filter(|change| *change == Change::AddressConflict { rival: mac(b) });
        assert_eq!((conflicts.count(), rig.count(State::Conflict)), (2, 2));
    }
}

#[test]
fn a_host_whose_containers_stop_and_start_has_not_moved() {
    let mut rig = Rig::with(policy(254), 1);
    for n in [30, 31, 32] {
        rig.lan.plug(ip(n), mac(30));
    }
    rig.run(100);
    rig.lan.unplug(ip(31), mac(30));
    rig.lan.plug(ip(33), mac(30));
    rig.announce(ip(33), mac(30)).unwrap();
    assert_eq!((rig.run(30), rig.holders(31)), (vec![Change::DeviceDiscovered], vec![(mac(30), State::Offline)]));
}
