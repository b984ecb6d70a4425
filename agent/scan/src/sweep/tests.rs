use std::collections::BTreeSet;

use super::*;
use crate::sim::{Cycle, Lan, clustered, ip, mac};

const DEFAULTS: SweepConfig = SweepConfig {
    rate: Rate::PerSecond(std::num::NonZeroU32::new(500).unwrap()),
    attempts: None,
    timeout: Duration::from_millis(500),
    seed: 1,
};

struct Run {
    found: usize,
    seconds: f64,
    outcome: Outcome,
}

/// A LAN with `devices` spread evenly over its first `size` addresses.
fn lan(seed: u64, size: u32, devices: u32) -> Lan {
    let mut lan = Lan::new(seed);
    for n in 0..devices {
        lan.plug(ip(1 + n * size / devices), mac(n));
    }
    lan
}

fn run(lan: &mut Lan, size: u32, config: SweepConfig) -> Run {
    let mut now = lan.start;
    let mut sweep = Sweep::new((1..=size).map(ip).collect(), config, now).unwrap();
    let mut found = BTreeSet::new();
    while let Some(wake) = sweep.wake_at() {
        now = now.max(lan.next_reply_at().map_or(wake, |reply| reply.min(wake)));
        while let Some(observation) = lan.take_reply(now) {
            sweep.hear(&observation, true);
            if found.insert(observation.ip) {
                sweep.note_newcomer(now);
            }
        }
        while let Some(probe) = sweep.poll(now) {
            lan.send(probe, now);
        }
    }
    assert!(lan.busiest_second() <= config.rate.per_second().unwrap() as usize);
    Run { found: found.len(), seconds: (now - lan.start).as_secs_f64(), outcome: sweep.outcome() }
}

/// Sweeps a /22 with 300 devices on forty differently seeded LANs.
fn impaired(impair: impl Fn(&mut Lan)) -> impl Iterator<Item = Run> {
    (0..40).map(move |seed| {
        let mut lan = lan(seed, 1022, 300);
        impair(&mut lan);
        run(&mut lan, 1022, SweepConfig { seed, ..DEFAULTS })
    })
}

#[test]
fn a_clean_lan_costs_two_probes_for_each_silent_address() {
    let Run { found, seconds, outcome } = run(&mut lan(1, 254, 64), 254, DEFAULTS);
    assert_eq!((found, outcome.complete, outcome.loss_ratio), (64, true, 0.0));
    assert_eq!(outcome.probes - u64::from(outcome.loss_checks), 444);
    assert!((10..=22).contains(&outcome.loss_checks), "{outcome:?}");
    assert!(seconds < (outcome.probes as f64 / 500.0 + 0.5) * 1.01, "{seconds}");
}

#[test]
fn a_named_number_of_attempts_is_kept() {
    let mut lan = lan(1, 254, 1);
    run(&mut lan, 254, SweepConfig { attempts: NonZeroU8::new(5), ..DEFAULTS });
    assert_eq!(lan.sent.iter().filter(|(_, probe)| probe.ip == ip(200)).count(), 5);
}

#[test]
fn a_slow_device_is_found_and_is_not_loss() {
    let mut lan = Lan::new(1);
    for n in [1, 254] {
        lan.plug(ip(n), mac(n)).delay = Duration::from_millis(400);
    }
    let run = run(&mut lan, 254, DEFAULTS);
    assert_eq!((run.found, run.outcome.loss_ratio), (2, 0.0));
}

#[test]
fn a_lone_device_is_not_pestered() {
    let mut lan = lan(1, 4094, 1);
    run(&mut lan, 4094, DEFAULTS);
    lan.sent.retain(|(_, probe)| probe.ip == ip(1));
    assert!(lan.busiest_second() <= 3);
}

#[test]
fn lost_requests_bring_more_attempts_at_the_same_rate() {
    for run in impaired(|lan| lan.request_loss = 0.3) {
        assert!(run.found >= 299 && run.seconds < 25.0, "{} in {}", run.found, run.seconds);
        assert!(run.outcome.complete && run.outcome.slowed_to.is_none(), "{:?}", run.outcome);
        assert!((0.25..0.35).contains(&run.outcome.loss_ratio));
    }
}

#[test]
fn lost_replies_count_like_lost_requests() {
    assert!(impaired(|lan| lan.reply_loss = 0.4).all(|run| run.found >= 299 && run.outcome.complete));
}

#[test]
fn bursts_of_loss_hide_nothing() {
    for (length, period) in [(300, 1000), (500, 2000), (100, 1500)] {
        let outages = Cycle { length: Duration::from_millis(length), period: Duration::from_millis(period) };
        for run in impaired(|lan| lan.outages = Some(outages)) {
            assert!(run.found >= 298, "{} with {length} of every {period} ms lost", run.found);
        }
    }
}

#[test]
fn a_policer_slows_the_sweep_until_all_answer() {
    for (policer, limit) in [(20.0, 300.0), (50.0, 90.0), (100.0, 40.0), (250.0, 25.0), (400.0, 25.0)] {
        for run in impaired(|lan| lan.policer = Some(policer)) {
            assert!(run.found == 300 && run.seconds < limit, "{policer}/s: {} in {}", run.found, run.seconds);
            assert!(run.outcome.complete, "{policer}/s: {:?}", run.outcome);
        }
    }
}

#[test]
fn a_hopeless_link_ends_and_says_so() {
    assert!(impaired(|lan| lan.request_loss = 0.85).all(|run| !run.outcome.complete && run.seconds < 120.0));
}

#[test]
fn too_few_attempts_for_the_loss_is_incomplete() {
    let mut lan = lan(1, 1022, 300);
    lan.request_loss = 0.3;
    assert!(!run(&mut lan, 1022, SweepConfig { attempts: NonZeroU8::new(2), ..DEFAULTS }).outcome.complete);
}

#[test]
fn more_than_the_limit_is_refused() {
    let targets = AddressSet::usable(["198.0.0.0/11".parse().unwrap()]);
    assert!(Sweep::new(targets, DEFAULTS, Instant::now()).is_none());
}

#[test]
fn the_wait_goes_on_while_replies_stream_in() {
    let mut lan = Lan::new(1);
    for n in 1..=20 {
        lan.plug(ip(n), mac(n)).delay = Duration::from_millis(100) * n;
    }
    assert_eq!(run(&mut lan, 20, DEFAULTS).found, 20);
}

#[test]
fn a_sweep_too_short_for_checks_takes_a_late_find_for_loss() {
    let wrongly_complete = (0..400).filter(|&seed| {
        let mut lan = lan(seed, 14, 10);
        lan.request_loss = 0.3;
        let run = run(&mut lan, 14, SweepConfig { seed, ..DEFAULTS });
        run.found < 10 && run.outcome.complete
    });
    // In 6.6% of runs every retry is lost too, and nothing sets such a LAN apart from a clean one with fewer devices.
    assert!(wrongly_complete.count() < 40);
}

#[test]
fn a_slow_device_that_crosses_its_retry_costs_a_short_sweep_nothing() {
    let mut lan = lan(1, 14, 10);
    lan.plug(ip(14), mac(14)).delay = Duration::from_millis(400);
    let Run { found, outcome, .. } = run(&mut lan, 14, DEFAULTS);
    assert_eq!((found, outcome.probes, outcome.complete), (11, 14 + 4, true));
}

/// The probes until nine in ten of the devices at these places in a /16 have been asked for, and all the probes.
fn probes_for(devices: &BTreeSet<u32>, seed: u64) -> (usize, u64) {
    let mut lan = Lan::new(seed);
    for &n in devices {
        lan.plug(ip(n), mac(n));
    }
    let Run { found, outcome, .. } = run(&mut lan, 65_534, SweepConfig { seed, ..DEFAULTS });
    assert_eq!(found, devices.len());
    let mut asked = BTreeSet::new();
    let is_enough = |(_, probe): &(Instant, Probe)| {
        lan.stations.contains_key(&probe.ip) && asked.insert(probe.ip) && asked.len() * 10 >= devices.len() * 9
    };
    (lan.sent.iter().position(is_enough).unwrap(), outcome.probes - u64::from(outcome.loss_checks))
}

#[test]
fn clusters_are_found_early_wherever_they_are() {
    let mut needed: Vec<usize> = (0..15).map(|seed| probes_for(&clustered(seed), seed).0).collect();
    needed.sort_unstable();
    assert!(needed[7] <= 5000 && needed[14] <= 8000, "{needed:?}");
}

#[test]
fn scattered_devices_cost_no_more_than_in_address_order() {
    let mut random = fastrand::Rng::with_seed(1);
    let devices: BTreeSet<u32> = (0..280).map(|_| random.u32(1..65_535)).collect();
    assert_eq!(probes_for(&devices, 1).1, 2 * 65_534 - devices.len() as u64);
}

#[test]
fn an_address_that_a_station_asks_for_comes_first_but_a_scanner_steers_nothing() {
    let now = Instant::now();
    let mut sweep = Sweep::new((1..=65_534).map(ip).collect(), DEFAULTS, now).unwrap();
    for n in 1000..9000 {
        sweep.note_sought(mac(1), ip(n));
    }
    sweep.note_sought(mac(2), ip(40_000));
    let asked: Vec<_> = (0..100).map(|n| sweep.poll(now + Duration::from_secs(n)).unwrap().ip).collect();
    assert_eq!(asked[32], ip(40_000));
    assert!(asked[33..].iter().filter(|&&asked| (ip(1000)..ip(9000)).contains(&asked)).count() < 12);
}

#[test]
fn a_link_local_range_comes_after_the_lan() {
    let lan: AddressSet = (1..=254).map(ip).collect();
    let now = Instant::now();
    let mut sweep = Sweep::new(lan.union(&[LINK_LOCAL].into_iter().collect()), DEFAULTS, now).unwrap();
    let first: AddressSet = (0..254).map(|n| sweep.poll(now + Duration::from_secs(n)).unwrap().ip).collect();
    assert_eq!(first, lan);
}

#[test]
fn however_often_it_is_resumed_each_silent_address_is_asked_for_twice() {
    let mut random = fastrand::Rng::with_seed(1);
    for size in [1, 2, 254, 1000] {
        let mut now = Instant::now();
        let mut places = Vec::new();
        let mut asked = Vec::new();
        for seed in 0..1000 {
            let config = SweepConfig { seed, ..DEFAULTS };
            let mut sweep = Sweep::resume((1..=size).map(ip).collect(), config, &places, now).unwrap();
            for _ in 0..random.u32(..20) {
                now += Duration::from_secs(1);
                asked.extend(sweep.poll(now).map(|probe| probe.ip));
            }
            places = vec![sweep.place()];
        }
        asked.sort_unstable();
        assert_eq!(asked, (1..=size).flat_map(|n| [ip(n); 2]).collect::<Vec<_>>());
    }
}
