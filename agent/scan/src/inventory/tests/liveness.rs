//! When a device is there, and when it is not.

use super::*;

#[test]
fn a_quiet_lan_changes_nothing_for_a_day() {
    let mut rig = Rig::settled(20..84);
    let revision = rig.monitor.revision();
    assert_eq!(rig.run(86_400), []);
    assert_eq!((rig.monitor.revision(), rig.count(State::Online)), (revision, 65));
}

#[test]
fn known_devices_are_refreshed_by_unicast_unless_just_heard() {
    let mut rig = Rig::settled([50, 51]);
    rig.lan.sent.clear();
    for _ in 0..15 {
        rig.announce(ip(51), mac(51)).unwrap();
        rig.run(10);
    }
    assert_eq!(rig.lan.sent.len(), 5);
    assert!(rig.lan.sent.iter().all(|(_, probe)| (probe.ip, probe.to) == (ip(50), mac(50))));
}

#[test]
fn an_unplugged_device_is_offline_on_time_then_returns_or_is_forgotten() {
    for delay in 0..35 {
        let mut rig = Rig::settled(20..84);
        rig.run(190 + delay);
        rig.lan.unplug(ip(50), mac(50));
        assert_eq!(rig.run(117), []);
        assert_eq!(rig.run(32), [Change::DeviceOffline], "after {delay} s");
    }
    let mut rig = Rig::settled([50, 51]);
    rig.lan.stations.clear();
    assert_eq!(rig.run(150), vec![Change::DeviceOffline; 2]);
    rig.plug([50]);
    assert_eq!(rig.run(60), [Change::DeviceOnline]);
    assert_eq!(rig.run(7 * 86_400), []);
    assert_eq!(rig.holders(51), []);
}

#[test]
fn sleeping_device_stays_online() {
    for (seed, loss, nap) in [(1, 0.3, 110), (2, 0.3, 115), (3, 0.5, 90), (4, 0.0, 117)] {
        let mut rig = Rig::with(policy(254), seed);
        rig.plug(20..40);
        let phone = rig.lan.plug(ip(50), mac(50));
        phone.loss = loss;
        phone.delay = Duration::from_millis(300);
        phone.naps = Some(crate::sim::Cycle { length: seconds(nap), period: seconds(nap + 187) });
        rig.run(1800);
        assert_eq!(rig.holders(50), [(mac(50), State::Online)]);
        assert_eq!(rig.run(12 * 3600), [], "loss {loss}, naps of {nap} s");
    }
}

#[test]
fn device_that_ignores_unicast_stays_online() {
    let mut rig = Rig::with(policy(254), 1);
    rig.lan.plug(ip(50), mac(50)).ignores_unicast = true;
    assert_eq!(rig.run(7200), [Change::FirstSweepDone { online: 2 }]);
}

#[test]
fn a_late_probe_takes_nothing_offline() {
    let mut rig = Rig::with(Policy { rate: Rate::at_least_one(2), ..policy(1022) }, 1);
    rig.plug(20..1020);
    assert_eq!(rig.run(6 * 3600), [Change::FirstSweepDone { online: 1001 }]);
    assert!(rig.monitor.last_sweep().unwrap().duration > seconds(600));
}

#[test]
fn passive_sends_nothing_and_calls_silence_unknown() {
    let mut rig = Rig::with(Policy { probe: AddressSet::default(), ..policy(254) }, 1);
    rig.announce(ip(50), mac(50)).unwrap();
    assert_eq!(rig.run(600), [Change::DeviceDiscovered]);
    assert_eq!((rig.holders(50), rig.lan.sent.len()), (vec![(mac(50), State::Unknown)], 0));
}

#[test]
fn an_excluded_address_is_never_probed() {
    let mut rig = Rig::settled([50, 51]);
    rig.announce(ip(50), mac(99)).unwrap();
    rig.monitor.hint([(ip(50), mac(98))]);
    rig.watch(Policy { probe: policy(254).probe.without(&[ip(50)].into_iter().collect()), ..policy(254) });
    rig.lan.sent.clear();
    rig.run(3600);
    assert!(rig.lan.sent.len() > 1000 && rig.lan.sent.iter().all(|(_, probe)| probe.ip != ip(50)));
    assert!(rig.holders(50).iter().all(|&(_, state)| state == State::Unknown));
}

#[test]
fn a_dead_link_makes_devices_unknown_not_offline() {
    let mut rig = Rig::settled(20..30);
    rig.monitor.lose_link(rig.now());
    rig.lan.unplug(ip(20), mac(20));
    assert_eq!(rig.port.wake_at(&rig.monitor), None);
    assert_eq!((rig.run(3600), rig.count(State::Unknown)), (vec![], 11));
    rig.watch(policy(254));
    assert_eq!((rig.run(5), rig.count(State::Online)), (vec![], 10));
    assert_eq!(rig.run(150), [Change::DeviceOffline]);
}

#[test]
fn a_link_that_hears_nothing_makes_devices_unknown_not_offline() {
    let mut rig = Rig::settled(20..30);
    rig.lan.request_loss = 1.0;
    assert_eq!((rig.run(3600), rig.count(State::Unknown), rig.monitor.link_state()), (vec![], 10, LinkState::Silent));
    rig.lan.request_loss = 0.0;
    assert_eq!((rig.run(60), rig.count(State::Online), rig.monitor.link_state()), (vec![], 11, LinkState::Up));
}

#[test]
fn a_clock_step_changes_nothing() {
    let mut rig = Rig::settled([50, 51]);
    rig.lan.unplug(ip(51), mac(51));
    rig.run(200);
    for step in [365 * 86_400, -365 * 86_400] {
        rig.clock_error = step;
        assert_eq!((rig.run(600), rig.count(State::Online), rig.count(State::Offline)), (vec![], 2, 1));
    }
}

#[test]
fn a_restart_announces_nothing_and_keeps_every_since() {
    let mut rig = Rig::settled([50, 51, 250]);
    rig.lan.unplug(ip(51), mac(51));
    rig.lan.plug(ip(50), mac(99));
    rig.run(600);
    let summary = |all: Vec<Binding>| {
        all.into_iter().map(|Binding { ip, mac, state, since, .. }| (ip, mac, state, since)).collect::<Vec<_>>()
    };
    let before = rig.everything();
    assert_eq!((rig.count(State::Conflict), rig.count(State::Offline)), (1, 1));

    rig.clock_error = 365 * 86_400;
    rig.restart(Remembered::exact(before.clone(), true));
    rig.monitor.hint([(ip(240), mac(240))]);
    rig.lan.sent.clear();
    assert_eq!(rig.run(600), []);
    assert_eq!(summary(rig.everything()), summary(before));
    let first: Vec<_> = rig.lan.sent[..6].iter().map(|(_, probe)| probe.ip).collect();
    assert!(first.contains(&ip(250)) && first.contains(&ip(240)), "{first:?}");
}

#[test]
fn a_port_that_hears_others_but_gets_no_probe_through_takes_nothing_offline() {
    // One case is a port on the wrong VLAN, and the other a port behind a filter.
    for talker in [300, 20] {
        let mut rig = Rig::settled(20..30);
        rig.lan.request_loss = 1.0;
        for _ in 0..400 {
            let _ = rig.announce(ip(talker), mac(talker));
            assert_eq!(rig.run(2), []);
        }
        assert_eq!((rig.monitor.link_state(), rig.holders(21)), (LinkState::Silent, vec![(mac(21), State::Unknown)]));
    }
}

#[test]
fn a_dead_link_is_told_from_a_dead_device_however_seldom_devices_are_refreshed() {
    for delay in (0..600).step_by(50) {
        let intervals = Intervals { refresh: seconds(600), sweep: seconds(86_400), ..policy(254).intervals };
        let mut rig = Rig::with(Policy { intervals, ..policy(254) }, 1);
        rig.plug((20..250).step_by(40));
        rig.run(100 + delay);
        rig.lan.unplug(ip(20), mac(20));
        assert_eq!(rig.run(720), [Change::DeviceOffline], "after {delay} s");
        rig.lan.request_loss = 1.0;
        assert_eq!((rig.run(3600), rig.monitor.link_state()), (vec![], LinkState::Silent), "after {delay} s");
    }
}

#[test]
fn a_device_goes_offline_on_time_among_others_that_never_need_asking() {
    let intervals = Intervals { sweep: seconds(86_400), ..policy(254).intervals };
    let mut rig = Rig::with(Policy { intervals, ..policy(254) }, 1);
    rig.plug(20..30);
    rig.run(100);
    rig.announce(ip(20), mac(20)).unwrap();
    rig.lan.unplug(ip(20), mac(20));
    let second = |_| {
        (21..30).for_each(|n| rig.announce(ip(n), mac(n)).unwrap());
        rig.run(1)
    };
    assert_eq!((0..149).flat_map(second).collect::<Vec<_>>(), [Change::DeviceOffline]);
}

#[test]
fn an_offline_device_is_forgotten_on_a_node_that_is_switched_off_each_night() {
    let mut rig = Rig::settled([50]);
    rig.lan.unplug(ip(50), mac(50));
    for day in 0..8 {
        rig.run(3600);
        assert_eq!(rig.holders(50).len(), usize::from(day < 7), "on day {day}");
        let before = rig.everything();
        rig.mono += seconds(23 * 3600);
        rig.restart(Remembered::exact(before, true));
    }
}

#[test]
fn a_lossy_sweep_is_no_longer_reported_once_probing_stops() {
    let mut rig = Rig::settled([50]);
    rig.watch(Policy { probe: AddressSet::default(), ..policy(254) });
    assert_eq!(rig.monitor.last_sweep(), None);
}

#[test]
fn an_outage_of_any_length_takes_nothing_offline() {
    for tenths in (1000..1700).step_by(3) {
        let mut rig = Rig::settled(20..28);
        rig.lan.request_loss = 1.0;
        let during = rig.run_for(Duration::from_millis(tenths * 100));
        rig.lan.request_loss = 0.0;
        assert_eq!(
            (during, rig.run(300), rig.count(State::Online)),
            (vec![], vec![], 9),
            "{tenths} tenths of a second"
        );
    }
}

#[test]
fn devices_that_all_die_are_offline_once_something_else_has_answered() {
    let mut rig = Rig::settled(20..26);
    rig.lan.stations.clear();
    assert_eq!((rig.run(600), rig.monitor.link_state()), (vec![], LinkState::Silent));
    let gateway = Observation { ip: ip(300), mac: mac(300), reply_to: Some(NODE), sought: None, vlan: None };
    let _ = rig.monitor.hear(&gateway, rig.now());
    assert_eq!((rig.run(600), rig.monitor.link_state()), (vec![Change::DeviceOffline; 6], LinkState::Up));
}

#[test]
fn a_restart_confirms_no_forged_sender_and_keeps_when_an_absent_device_was_last_seen() {
    for remember in [Remembered::exact, Remembered::reported] {
        let mut rig = Rig::settled([50, 51]);
        rig.lan.unplug(ip(51), mac(51));
        rig.run(200);
        rig.announce(ip(60), mac(60)).unwrap();
        let absent = rig.monitor.bindings_at(ip(51))[0];
        rig.restart(remember(rig.everything(), true));
        rig.run(5);
        assert_eq!([50, 51, 60].map(|n| rig.monitor.bindings_at(ip(n))[0].confirmed), [true, true, false]);
        assert_eq!(rig.monitor.bindings_at(ip(51))[0].last_seen, absent.last_seen);
    }
}

#[test]
fn a_restart_from_a_report_onto_a_dead_port_takes_nothing_offline() {
    let mut rig = Rig::settled(20..30);
    let mut listed = rig.everything();
    for binding in &mut listed {
        binding.confirmed = false;
    }
    rig.lan.request_loss = 1.0;
    rig.restart(Remembered::reported(listed, true));
    assert_eq!((rig.run(3600), rig.monitor.link_state()), (vec![], LinkState::Silent));
}

#[test]
fn what_is_swept_and_what_is_refreshed_are_separate_parts_of_what_may_be_probed() {
    let range = |first: u32, last: u32| Some((first..=last).map(ip).collect());
    let mut rig = Rig::with(Policy { sweep: range(40, 59), refresh: range(50, 300), ..policy(254) }, 1);
    rig.plug([45, 55, 65, 75]);
    rig.announce(ip(65), mac(65)).unwrap();
    rig.run(3600);
    rig.lan.stations.clear();
    rig.run(600);

    let states = [45, 55, 65, 75].map(|n| rig.holders(n).first().map(|&(_, state)| state));
    assert_eq!(states, [Some(State::Unknown), Some(State::Offline), Some(State::Offline), None]);
    let asked: BTreeSet<Ipv4Addr> = rig.lan.sent.iter().map(|(_, probe)| probe.ip).collect();
    assert_eq!(asked, (40..=59).chain([65]).map(ip).collect());
}
