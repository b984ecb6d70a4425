//! How the agent and a paced scan spend their frames.

use std::collections::BTreeSet;

use arpscope_lab::{Agent, Tap, eventually, scratch};

use super::{ip, lan_and_node};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        an_automatic_link_local_range_does_not_hold_up_the_lan,
        a_sweep_keeps_its_place_through_restarts_and_flaps,
        a_paced_scan_asks_first_around_the_kernels_neighbours,
    ]
}

fn an_automatic_link_local_range_does_not_hold_up_the_lan() {
    let (lan, node) = lan_and_node(24);
    node.sh("ip address add 169.254.77.3/16 dev eth0");
    let (fakes, tap) = (lan.fake_devices(None), lan.tap(&node, None));
    fakes.crowd((20..250).step_by(10).map(ip));
    let agent = Agent::start(&node, "--standalone --rate 200");
    agent.wait_for("sweeps_total", &[], 1.0);
    assert_eq!(agent.metric("devices", &["Online"]), 25.0);

    let first = &tap.targets()[..450];
    assert!((1..20).contains(&first.iter().filter(|target| target.is_link_local()).count()));
    assert!(Tap::busiest_second([&tap]) <= 200);
}

fn a_sweep_keeps_its_place_through_restarts_and_flaps() {
    let (lan, node) = lan_and_node(21);
    let (flags, tap) =
        (format!("--standalone --rate 100 --state-dir {}", scratch("state").display()), lan.tap(&node, None));
    let _camera = lan.camera(50);
    let asked = || tap.targets().into_iter().collect::<BTreeSet<_>>().len();
    let wait_for_probes = |count: usize| eventually(|| tap.targets().len() >= count);
    for round in 1..=2 {
        let mut agent = Agent::start(&node, &flags);
        wait_for_probes(round * 400);
        agent.process.stop();
    }
    assert!(asked() * 10 >= tap.targets().len() * 9, "{} of {}", asked(), tap.targets().len());

    let agent = Agent::start(&node, &flags);
    wait_for_probes(1200);
    lan.set_cable(&node, false);
    agent.process.wait_for_log("LinkDown");
    lan.set_cable(&node, true);
    eventually(|| asked() == 2046);
    // The probes of the last two seconds before the flap are sent again.
    assert!(tap.targets().len() <= 2046 + 400, "{}", tap.targets().len());
}

fn a_paced_scan_asks_first_around_the_kernels_neighbours() {
    let (lan, node) = lan_and_node(20);
    let (fakes, pool) = (lan.fake_devices(None), (3000..3060).step_by(3).map(ip));
    fakes.crowd(pool.clone());
    node.sh(&format!("ip neigh replace {} lladdr 00:40:8c:00:00:01 nud stale dev eth0", ip(3030)));
    let tap = lan.tap(&node, None);
    node.sh("arpscope scan --rate 500 --attempts 1");
    let first = &tap.targets()[..250];
    assert!(pool.into_iter().all(|device| first.contains(&device)), "{first:?}");
}
