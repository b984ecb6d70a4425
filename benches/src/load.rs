//! An agent at the defaults that has more to ask than its rate allows.

use std::{
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Cluster, FakeDevice, Process, ip};

use crate::{order::clustered, rig::Rig, row, table, wait_long};

pub(crate) fn run() {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start("arpscope-controller"));
    table("Measure");
    let cluster = &cluster;
    std::thread::scope(|scope| {
        scope.spawn(|| silent_newcomers(cluster));
        scope.spawn(|| power_cut(cluster));
        scope.spawn(|| guest_churn(cluster));
    });
}

fn silent_newcomers(cluster: &Cluster) {
    let devices = clustered(1);
    let rig = Rig::with_devices(cluster, "clustered", 16, &devices, "");
    let beside = devices.iter().map(|n| n + 2).filter(|n| !devices.contains(n));
    let (newcomers, began): (Vec<u32>, _) = (beside.step_by(8).collect(), Instant::now());
    rig.fakes.crowd(newcomers.iter().copied().map(ip));
    for &n in &newcomers {
        rig.time_until(n, "Online");
    }
    row(
        &format!(
            "{} silent devices are plugged in beside others on a /16, until all are listed (limit 600 s)",
            newcomers.len()
        ),
        format!("{:.0?}", began.elapsed()),
    );
}

fn power_cut(cluster: &Cluster) {
    let rig = Rig::new(cluster, "cut", 22, 1000, "");
    let bound = rig.coverage("offlineWithinSeconds");
    for n in (2..1002).filter(|n| n % 10 != 0) {
        rig.fakes.set(ip(n), &[]);
    }
    sleep(Duration::from_secs(bound));
    row(
        "900 of 1,000 devices are unplugged: Online after `offlineWithinSeconds`",
        format!("{} after {bound} s, where 101 are there", rig.online()),
    );
}

/// A /19 with 100 fixed devices, where 3,830 guests have just left and a new one stays a minute every 2 s.
fn guest_churn(cluster: &Cluster) {
    let rig = Rig::with_devices(cluster, "guests", 19, &(2..102).collect(), "");
    let come = |guests: std::ops::Range<u32>| {
        rig.fakes.crowd(guests.clone().map(ip));
        rig.fakes.announce(guests.map(|n| (ip(n), FakeDevice::at(ip(n)))));
    };
    // The guests stay until every one has answered a probe.
    rig.hurry(true);
    come(200..4030);
    sleep(Duration::from_secs(45));
    for n in 200..4030 {
        rig.fakes.set(ip(n), &[]);
    }
    rig.hurry(false);

    let contest = |n: u32| {
        sleep(Duration::from_secs(30));
        let rival = FakeDevice::at(ip(0x1_0000 + n));
        rig.fakes.set(ip(n), &[FakeDevice::at(ip(n)), rival]);
        rig.fakes.announce([(ip(n), rival)]);
        let began = Instant::now();
        let claim = format!("{} on eth0 is claimed", ip(n));
        wait_long(|| rig.agent.process.log().contains(&claim));
        let logged = began.elapsed().as_secs_f64();
        [logged, logged + rig.time_until(n, "Conflict")]
    };
    let bound = rig.coverage("offlineWithinSeconds");
    std::thread::scope(|scope| {
        scope.spawn(|| report_conflicts([20, 40, 60, 80].map(contest)));
        let mut guests = 4100..;
        for (seconds, when) in
            [(bound, "once the 3,830 have been gone for `offlineWithinSeconds`"), (420, "7 minutes later")]
        {
            for guest in guests.by_ref().take(seconds as usize / 2) {
                come(guest..guest + 1);
                rig.fakes.set(ip(guest - 30), &[]);
                sleep(Duration::from_secs(2));
            }
            let in_agent = rig.agent.metric("devices", &["Online"]) + rig.agent.metric("devices", &["Conflict"]);
            let in_status = rig.online() + 4;
            let bound = rig.coverage("offlineWithinSeconds");
            row(
                &format!("The same: Online {when}, where 131 are there"),
                format!("{in_agent} in the agent and {in_status} in the status, with a bound of {bound} s"),
            );
        }
    });
}

fn report_conflicts(times: [[f64; 2]; 4]) {
    let [logged, stored] = [0, 1].map(|index| times.map(|time| time[index]));
    let what =
        "Under guest churn, four conflicts 30 s apart: until the agent reports each, and until it is in the status";
    row(what, format!("{logged:.1?} s, and {stored:.1?} s"));
}
