//! How the sweeps spend their part of the rate.

use super::*;
use crate::sim::clustered;

fn broadcasts(rig: &Rig) -> impl Iterator<Item = Ipv4Addr> {
    rig.lan.sent.iter().filter(|(_, probe)| probe.to == Mac::BROADCAST).map(|(_, probe)| probe.ip)
}

#[test]
fn most_of_a_clustered_slash_16_is_listed_within_five_thousand_broadcasts() {
    let mut needed: Vec<usize> = (0..9)
        .map(|seed| {
            let mut rig = Rig::with(policy(65_534), seed);
            let devices = clustered(seed);
            rig.plug(devices.iter().copied());
            while rig.count(State::Online) * 10 < devices.len() * 9 {
                assert!(rig.mono < rig.lan.start + seconds(86_400));
                rig.run(10);
            }
            broadcasts(&rig).count()
        })
        .collect();
    needed.sort_unstable();
    assert!(needed[4] <= 5000, "{needed:?}");
}

#[test]
fn a_silent_device_beside_others_on_a_slash_16_is_found_within_two_intervals() {
    let mut rig = Rig::with(policy(65_534), 1);
    let devices = clustered(1);
    rig.plug(devices.iter().copied());
    rig.run(3600);
    // Through the first sweep, and into the second.
    let known: Vec<u32> = devices.iter().copied().filter(|&n| !rig.holders(n).is_empty()).collect();
    for beside in known.iter().map(|n| n + 2).filter(|n| !devices.contains(n)).step_by(2) {
        rig.plug([beside]);
        rig.run(600);
        assert_eq!(rig.holders(beside).len(), 1, "{beside}");
        rig.run(777);
    }
    assert_eq!(broadcasts(&rig).collect::<BTreeSet<_>>().len(), 65_534, "the empty parts are swept too");
}

#[test]
fn a_sweep_keeps_its_place_through_flaps_changes_and_restarts() {
    for disturbance in 0..4 {
        let mut rig = Rig::with(policy(2046), 1);
        rig.plug(20..30);
        let mut heard = BTreeSet::new();
        let mut finished = false;
        for round in 0..6 {
            rig.run(150);
            heard.extend(broadcasts(&rig));
            finished |= rig.monitor.first_sweep_done();
            match disturbance {
                0 => rig.monitor.lose_link(rig.now()),
                1 => rig.watch(Policy { rate: Rate::at_least_one(9), ..policy(2040 + round) }),
                2 => {
                    let asked = policy(2046).probe.without(rig.monitor.pending());
                    let remembered = Remembered::exact(rig.everything(), false)
                        .having_asked(asked)
                        .with_places(rig.monitor.places());
                    rig.monitor = Monitor::new(rig.now(), 2);
                    rig.watch(policy(2046));
                    rig.monitor.resume(remembered, rig.now());
                }
                _ => {
                    rig.lan.request_loss = 1.0;
                    rig.run(200);
                    assert_eq!(rig.monitor.link_state(), LinkState::Silent);
                    assert!(round > 1 || !rig.monitor.first_sweep_done(), "probes that went nowhere were counted");
                    rig.lan.request_loss = 0.0;
                }
            }
            rig.lan.sent.clear();
            rig.watch(policy(2046));
        }
        assert_eq!((heard.len(), finished), (2046, true), "disturbance {disturbance}");
    }
}

#[test]
fn targets_that_were_added_while_the_agent_was_away_have_not_been_asked_for() {
    let mut rig = Rig::settled([50]);
    rig.restart(Remembered::exact(rig.everything(), true).having_asked(policy(200).probe));
    assert_eq!((rig.monitor.first_sweep_done(), rig.monitor.pending().len()), (false, 54));
    assert_eq!(rig.run(60), [Change::FirstSweepDone { online: 2 }]);
}

#[test]
fn no_large_range_holds_up_the_lan() {
    for other in ["169.254.0.0/16", "10.0.0.0/16"] {
        let other = AddressSet::usable([other.parse().unwrap()]);
        let targets = policy(254).probe.union(&other);
        let mut rig = Rig::with(Policy { listen: targets.clone(), probe: targets, ..policy(254) }, 1);
        rig.plug((20..250).step_by(10));
        rig.run(60);
        assert_eq!((rig.count(State::Online), rig.monitor.pending()), (24, &other));

        rig.plug([251]);
        assert_eq!(rig.run(360), [Change::DeviceDiscovered]);
        assert!(broadcasts(&rig).filter(|&ip| other.contains(ip)).count() > 2000);
    }
}

#[test]
fn a_block_that_a_peer_hands_over_is_pending_until_asked_and_its_devices_are_no_news() {
    let share = |size: u32| Policy { is_shared: true, ..policy(size) };
    let mut rig = Rig::with(share(64), 1);
    rig.plug([50, 100]);
    assert_eq!(rig.run(100), [Change::FirstSweepDone { online: 2 }]);

    rig.lan.sent.clear();
    rig.watch(share(128));
    assert_eq!(rig.monitor.pending().len(), 64);
    assert_eq!((rig.run(20), rig.count(State::Online), rig.monitor.first_sweep_done()), (vec![], 3, true));
    assert!(broadcasts(&rig).all(|asked| asked > ip(64) || asked == ip(50)), "only loss checks go to the old block");

    rig.monitor.lose_link(rig.now());
    rig.watch(share(128));
    assert_eq!(rig.monitor.pending().len(), 128);
    assert_eq!((rig.run(60), rig.monitor.first_sweep_done()), (vec![], true));
}

#[test]
fn a_conflict_that_comes_with_a_peers_block_is_no_news_but_a_new_one_is() {
    let share = |size: u32| Policy { is_shared: true, ..policy(size) };
    let mut rig = Rig::with(share(64), 1);
    rig.plug([50, 100, 110]);
    rig.lan.plug(ip(100), mac(900));
    rig.run(100);
    rig.watch(share(128));
    assert_eq!((rig.run(25), rig.monitor.first_sweep_done()), (vec![], true));

    rig.lan.plug(ip(110), mac(901));
    rig.announce(ip(110), mac(901)).unwrap();
    assert_eq!((rig.run(60), rig.count(State::Conflict)), (vec![Change::AddressConflict { rival: mac(901) }], 2));
}

#[test]
fn dropping_the_range_that_the_first_sweep_had_left_ends_it() {
    let targets = policy(254).probe.union(&AddressSet::usable(["10.0.0.0/16".parse().unwrap()]));
    let mut rig = Rig::with(Policy { listen: targets.clone(), probe: targets, ..policy(254) }, 1);
    rig.plug([50]);
    rig.run(100);
    rig.watch(policy(254));
    assert_eq!((rig.run(60), rig.monitor.first_sweep_done()), (vec![Change::FirstSweepDone { online: 2 }], true));
}

#[test]
fn a_share_that_comes_during_the_first_sweep_costs_no_second_one() {
    for size in [1022, 2046] {
        let mut rig = Rig::with(policy(size), 1);
        rig.plug([50]);
        rig.run(2);
        rig.watch(Policy { is_shared: true, ..policy(256) });
        rig.run(290);
        assert!(rig.monitor.first_sweep_done() && broadcasts(&rig).count() < 560, "{}", broadcasts(&rig).count());
    }
}

#[test]
fn a_node_that_gets_its_share_only_after_it_has_resumed_vouches_for_nothing_until_it_has_asked() {
    let mut rig = Rig::settled([50]);
    rig.restart(Remembered::exact(rig.everything(), true));
    rig.run(5);
    rig.watch(Policy { is_shared: true, ..policy(128) });
    assert_eq!(rig.monitor.pending().len(), 128);
    assert_eq!((rig.run(60), rig.monitor.first_sweep_done()), (vec![], true));
}

#[test]
fn a_silent_link_is_swept_once_an_interval_and_nothing_sent_over_it_counts() {
    let mut rig = Rig::settled(20..30);
    rig.run(300);
    rig.watch(policy(510));
    rig.lan.request_loss = 1.0;
    rig.run(300);
    rig.lan.sent.clear();
    rig.run(3000);
    assert!(broadcasts(&rig).count() < 15_000, "{}", broadcasts(&rig).count());

    rig.watch(policy(1022));
    rig.run(150);
    rig.monitor.lose_link(rig.now());
    rig.lan.request_loss = 0.0;
    rig.plug((600..1000).step_by(20));
    rig.watch(policy(1022));
    rig.run(290);
    assert_eq!((rig.monitor.first_sweep_done(), rig.count(State::Online)), (true, 31));
}
