//! The rate and the memory hold, whatever happens.

use super::*;

#[test]
fn no_second_exceeds_the_rate_at_start_on_a_change_or_after_a_stall() {
    let mut rig = Rig::with(policy(254), 1);
    rig.plug(20..220);
    for round in 0..40 {
        rig.run_for(Duration::from_millis(7345));
        match round % 4 {
            0 => rig.watch(policy(200 + round)),
            1 => rig.mono += seconds(400),
            2 => rig.monitor.start_sweep(rig.now()),
            _ => {
                rig.port = Port::new(Rate::at_least_one(10), rig.mono);
                rig.monitor.lose_link(rig.now());
                rig.watch(policy(254));
            }
        }
    }
    assert_eq!(rig.lan.busiest_second(), 10);
}

#[test]
fn vlans_share_their_ports_rate_evenly() {
    let mut now = Now { mono: Instant::now(), unix: 0 };
    let mut port = Port::new(Rate::at_least_one(10), now.mono);
    let mut vlans = [1, 2, 3].map(|seed| Monitor::new(now, seed));
    vlans.iter_mut().for_each(|vlan| vlan.watch(policy(254), now));
    let mut sent = [0; 3];
    for _ in 0..30_400 {
        now.mono += Duration::from_millis(1);
        while let Some((vlan, _)) = port.next_probe(&mut vlans, now) {
            port.sent(now.mono);
            sent[vlan] += 1;
        }
    }
    assert_eq!(sent, [100; 3]);
}

#[test]
fn a_million_senders_push_out_no_established_device() {
    let mut rig = Rig::with(Policy { probe: policy(254).probe, ..policy(1 << 20) }, 1);
    rig.plug(20..120);
    rig.run(100);
    let mut random = fastrand::Rng::with_seed(1);
    for sender in 1000..1_001_000 {
        let _ = rig
            .announce(ip(if sender % 50 == 0 { random.u32(20..120) } else { random.u32(255..1 << 20) }), mac(sender));
        if sender % 1000 == 0 {
            rig.run(1);
            assert!(rig.monitor.binding_count() <= 65_536);
        }
    }
    rig.plug([200]);
    rig.run(900);
    for device in (20..120).chain([200]) {
        assert_eq!(rig.holders(device), [(mac(device), State::Online)]);
    }
    assert_eq!(rig.lan.busiest_second(), 10);
}

#[test]
fn a_lossy_link_is_swept_as_thoroughly_as_in_a_scan() {
    let mut rig = Rig::with(policy(254), 1);
    rig.plug(20..120);
    rig.lan.request_loss = 0.3;
    assert_eq!(rig.run(900).first(), Some(&Change::FirstSweepDone { online: 101 }));
    assert!((0.2..0.4).contains(&rig.monitor.last_sweep().unwrap().outcome.loss_ratio));
}

#[test]
fn any_history_ends_in_the_truth() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut rig = Rig::with(policy(30), seed);
        for _ in 0..150 {
            let address = ip(random.u32(8..20));
            let device = mac(random.u32(..8));
            match random.u8(..12) {
                0..4 => rig.lan.unplug(address, device),
                4..6 => drop(rig.lan.stations.remove(&address)),
                6..8 => _ = rig.lan.plug(address, device),
                8..10 => _ = rig.announce(address, device),
                10 => rig.monitor.lose_link(rig.now()),
                _ => rig.watch(Policy { probe: policy(random.u32(..30)).probe, ..policy(random.u32(30..40)) }),
            }
            rig.run_for(Duration::from_millis(random.u64(..8000)));
        }
        rig.watch(policy(30));
        rig.run(1200);
        let stations =
            rig.lan.stations.iter().flat_map(|(&ip, stations)| stations.iter().map(move |station| (ip, station.mac)));
        let truth: BTreeSet<Key> = stations.chain([(ip(OWN), NODE)]).collect();
        let present = rig.everything().into_iter().filter(|binding| binding.state != State::Offline);
        assert_eq!(present.map(|binding| (binding.ip, binding.mac)).collect::<BTreeSet<_>>(), truth, "seed {seed}");
        assert_eq!(rig.run(1200), [], "seed {seed}");
    }
}

#[test]
fn a_flood_pushes_out_no_established_device_where_none_can_be_asked() {
    let mut rig = Rig::with(Policy { probe: AddressSet::default(), capacity: 100, ..policy(4094) }, 1);
    for _ in 0..2 {
        rig.announce(ip(50), mac(50)).unwrap();
        rig.run(600);
    }
    for sender in 100..4000 {
        let _ = rig.announce(ip(sender), mac(sender));
        rig.run(1);
    }
    assert_eq!(rig.holders(50), [(mac(50), State::Unknown)]);
}

#[test]
fn a_flood_that_repeats_itself_locks_newcomers_out_for_a_day_at_most() {
    let mut rig = Rig::with(Policy { probe: AddressSet::default(), capacity: 100, ..policy(254) }, 1);
    for _ in 0..2 {
        (100..199).for_each(|sender| rig.announce(ip(sender), mac(sender)).unwrap());
        rig.run(600);
    }
    assert_eq!(rig.announce(ip(50), mac(50)), Err(Ignored::InventoryFull));
    rig.run(86_400);
    assert_eq!(rig.announce(ip(50), mac(50)), Ok(()));
}
