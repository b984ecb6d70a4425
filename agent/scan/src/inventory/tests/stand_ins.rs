//! Several MACs at one address that are no conflict.

use super::*;

#[test]
fn a_gateway_that_names_its_forwarders_in_turn_is_quiet() {
    let forwarders = [1, 2, 3, 4].map(|n| Mac([0, 0x07, 0xb4, 0, 1, n]));
    let mut rig = Rig::with(policy(254), 1);
    let mut random = fastrand::Rng::with_seed(1);
    let mut changes = Vec::new();
    for _ in 0..72_000 {
        // Other stations' requests take turns too, and a probe for a forwarder is not answered.
        rig.lan.stations.clear();
        rig.lan.plug(ip(250), forwarders[random.usize(..4)]).ignores_unicast = true;
        changes.extend(rig.run_for(Duration::from_millis(100)));
    }
    assert_eq!(changes, [Change::FirstSweepDone { online: 2 }]);
    assert_eq!(rig.holders(250), forwarders.map(|mac| (mac, State::Online)));
    assert!(rig.monitor.bindings_at(ip(250)).iter().all(|holder| holder.flags == vec![Flag::Virtual].into()));

    rig.lan.stations.clear();
    assert_eq!(rig.run(150), [Change::DeviceOffline]);
}

#[test]
fn a_laptop_and_its_sleep_proxy_only_change_the_mac_however_long_it_wakes() {
    let proxy = mac(3);
    let laptop = mac(99);
    let mut rig = Rig::settled([3]);
    for awake in (100..8000).step_by(100) {
        let mut changes = Vec::new();
        for (old, new, length) in [(proxy, laptop, awake), (laptop, proxy, 200_000)] {
            rig.lan.unplug(ip(3), old);
            rig.lan.plug(ip(3), new);
            rig.announce(ip(3), new).unwrap();
            changes.extend(rig.run_for(Duration::from_millis(length)));
        }
        assert!(changes.iter().all(|kind| matches!(kind, Change::MacChanged { .. })), "{awake} ms: {changes:?}");
        assert!(awake < 2000 || changes.last() == Some(&Change::MacChanged { from: laptop }), "{awake} ms");
        assert_eq!(rig.holders(3)[0], (proxy, State::Online), "{awake} ms");
        assert!(!rig.holders(3).contains(&(laptop, State::Online)), "{awake} ms");
    }
}

#[test]
fn a_bond_that_answers_as_one_mac_and_asks_as_another_is_online_under_both() {
    let asks = mac(1);
    let answers = mac(2);
    for (asks_first, asks_every) in [(false, 3600), (true, 3600), (false, 1), (true, 1)] {
        let mut rig = Rig::settled([]);
        rig.lan.plug(ip(60), answers).second_mac = Some(asks);
        let mut changes = if asks_first { Vec::new() } else { rig.run(400) };
        for _ in 0..3600 / asks_every {
            rig.announce(ip(60), asks).unwrap();
            changes.extend(rig.run(asks_every));
        }
        assert_eq!(changes, [Change::DeviceDiscovered], "{asks_first} {asks_every}");
        assert_eq!(rig.holders(60), [(asks, State::Online), (answers, State::Online)]);
        assert_eq!(rig.monitor.bindings_at(ip(60))[0].flags, vec![Flag::Multihomed].into());

        let before = rig.everything();
        rig.restart(Remembered::exact(before.clone(), true).having_asked(policy(254).probe));
        assert_eq!(rig.run(3600), []);
        assert!(
            rig.everything().iter().zip(&before).all(|(now, then)| (now.since, now.flags) == (then.since, then.flags))
        );

        rig.lan.stations.clear();
        assert_eq!(rig.run(150), [Change::DeviceOffline]);
    }
}
