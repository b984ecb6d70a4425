//! Random changes on the LAN under random faults. After each round, every status must be the truth, and so must
//! the history of a console on each database.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    process::Command,
};

use arpscope_lab::{
    Agent, Cluster, Console, FakeDevice, FakeDevices, FlakyProxy, Host, Json, Lan, Process, Run, WrongClock,
    eventually, ip, scratch,
};
use rangemap::RangeSet;
use serde_json::json;

use crate::{
    cluster::{node, resource, site},
    console::{Database, Engine, now, time},
};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![every_status_returns_to_the_truth]
}

/// The first few never change, so any Offline among them is false.
const STEADY: Range<u32> = 20..24;
const RESTLESS: Range<u32> = 30..42;
/// Seconds by which a recorded time may differ from the true one: five, and the refresh interval.
const SLACK: i64 = 6;

#[derive(Clone, Copy, Debug)]
enum Fault {
    AgentKilled,
    ControllerKilled,
    ApiServerCrashed,
    EtcdCrashed,
    UplinkCut,
    WatchesExpired,
    WritesRefused,
    ConsolesKilled,
    DatabasesDown,
    ClockStepped,
    /// The earlier faults last long enough for devices to go Offline.
    TimePasses,
}

const FAULTS: [Fault; 11] = [
    Fault::AgentKilled,
    Fault::ControllerKilled,
    Fault::ApiServerCrashed,
    Fault::EtcdCrashed,
    Fault::UplinkCut,
    Fault::WatchesExpired,
    Fault::WritesRefused,
    Fault::ConsolesKilled,
    Fault::DatabasesDown,
    Fault::ClockStepped,
    Fault::TimePasses,
];

/// For each device, the times at which it arrived and left, in turn.
type Truth = BTreeMap<u32, Vec<i64>>;

/// A node, with what outlives its agent.
struct Node {
    name: String,
    host: Host,
    state: std::path::PathBuf,
    clock: WrongClock,
}

impl Node {
    fn start_agent(&self) -> Agent {
        let flags = "--rate 500 --sweep-interval 2s --refresh-interval 1s --offline-after 3s";
        let line = format!(
            "env KUBECONFIG={} {} arpscope agent --node-name {} {flags} --state-dir {}",
            FlakyProxy::KUBECONFIG,
            self.clock.variables(),
            self.name,
            self.state.display()
        );
        Agent { host: self.host.clone(), process: self.host.start(&line) }
    }
}

fn start_console(cluster: &Cluster, engine: Engine) -> (Console, Database) {
    let desk = Host::bare();
    cluster.connect(&desk);
    let database = Database::start(engine, &desk);
    let line = format!("env KUBECONFIG={} arpscope-console --database '{}'", FlakyProxy::KUBECONFIG, database.url());
    let console = Console::start(&desk, &line, 9713);
    console.process.wait_for_log("recording");
    (console, database)
}

fn start_controller() -> Process {
    Process::start(&format!("env KUBECONFIG={} arpscope-controller", FlakyProxy::KUBECONFIG))
}

fn compact_history(cluster: &Cluster) {
    let body = json!({"revision": cluster.get("sites").at("metadata/resourceVersion"), "physical": true}).to_string();
    Run::shell(
        Command::new("env"),
        "curl --silent --fail-with-body --data @- http://127.0.0.1:2379/v3/kv/compaction",
        &body,
    )
    .ok();
}

fn shuffle(fakes: &FakeDevices, present: &mut BTreeSet<u32>, truth: &mut Truth, random: &mut fastrand::Rng) {
    for n in RESTLESS.filter(|_| random.u8(..3) == 0) {
        let arrives = present.insert(n) || !present.remove(&n);
        truth.entry(n).or_default().push(now());
        fakes.set(ip(n), Some(FakeDevice::at(ip(n))).filter(|_| arrives).as_slice());
    }
}

fn every_status_returns_to_the_truth() {
    let setting = |name: &str, default: u64| std::env::var(name).map_or(default, |value| value.parse().unwrap());
    let (seed, rounds) = (setting("SOAK_SEED", 1), setting("SOAK_ROUNDS", 4));
    let (cluster, lan, mut random) = (Cluster::start().with_crds(), Lan::empty(), fastrand::Rng::with_seed(seed));
    let (proxy, fakes, mut present) = (FlakyProxy::start(), lan.fake_devices(None), STEADY.collect::<BTreeSet<_>>());
    fakes.crowd(STEADY.map(ip));
    cluster.apply(&site("soak", json!({})));
    let declared = || STEADY.chain(RESTLESS).step_by(2);
    for n in declared() {
        cluster.apply(&resource(
            "Device",
            &format!("d{n}"),
            Some("soak"),
            json!({"mac": FakeDevice::at(ip(n)).mac, "expectedIP": ip(n)}),
        ));
    }
    let nodes = [1, 2].map(|n| Node {
        name: format!("soak-{n}"),
        host: node(&cluster, &lan, "soak", n),
        state: scratch("state"),
        clock: WrongClock::new(0),
    });
    let (mut controller, mut agents) = (start_controller(), nodes.each_ref().map(Node::start_agent));
    let mut consoles = [Engine::Sqlite, Engine::Postgres].map(|engine| start_console(&cluster, engine));
    let mut truth: Truth = STEADY.map(|n| (n, vec![0])).collect();
    cluster.wait("cnc/soak-1", Json::exists);
    cluster.patch("cnc/soak-1", &json!({"spec": {"override": {"forgetAfter": "9d"}}}));

    for (console, _) in &consoles {
        console.wait("machines?site=soak&state=Online&q=axis", |machines| machines.len() == STEADY.len());
    }
    let bound = cluster.get("cnc/soak-1").at("status/interfaces/eth0/coverage/offlineWithinSeconds").as_i64().unwrap();

    // Dealt like cards, so that even a short run has every fault. The three of a round are undone together.
    let mut deck = Vec::new();
    for round in 0..rounds {
        let mut are_databases_down = false;
        for _ in 0..3 {
            if deck.is_empty() {
                deck.extend(FAULTS);
                random.shuffle(&mut deck);
            }
            let (fault, index) = (deck.pop().unwrap(), random.usize(..2));
            println!("seed {seed}, round {round}, at {}: {fault:?}, {}", now(), nodes[index].name);
            shuffle(&fakes, &mut present, &mut truth, &mut random);
            match fault {
                Fault::AgentKilled => {
                    agents[index].process.kill();
                    agents[index] = nodes[index].start_agent();
                }
                Fault::ControllerKilled => {
                    controller.kill();
                    controller = start_controller();
                }
                Fault::ApiServerCrashed => cluster.crash(false),
                Fault::EtcdCrashed => cluster.crash(true),
                Fault::UplinkCut => nodes[..=index].iter().for_each(|node| cluster.set_uplink(&node.host, false)),
                Fault::WatchesExpired => compact_history(&cluster),
                Fault::WritesRefused => proxy.refuse(50),
                Fault::ConsolesKilled => consoles.iter_mut().for_each(|(console, _)| console.process.kill()),
                Fault::DatabasesDown if are_databases_down => {}
                Fault::DatabasesDown => {
                    are_databases_down = true;
                    consoles.iter_mut().for_each(|(_, database)| database.set_up(false));
                }
                Fault::ClockStepped => nodes[index].clock.set(random.i32(-3..=3)),
                Fault::TimePasses => agents[1 - index].sweeps(4),
            }
            agents[1 - index].sweeps(1);
        }
        for node in &nodes {
            cluster.set_uplink(&node.host, true);
        }
        proxy.refuse(0);
        for (console, database) in &mut consoles {
            if are_databases_down {
                database.set_up(true);
            }
            if console.process.has_ended() {
                console.restart();
            }
        }
        expect_truth(&cluster, &present, declared());
        for (console, _) in &consoles {
            arpscope_lab::until(|| compare_history(console, &truth, bound), Result::is_ok).unwrap();
        }
        eventually(|| agents.iter().all(|agent| agent.metric("api_connected", &[]) == 1.0));
    }
    let outages = consoles.each_ref().map(|(console, _)| console.items("outages?site=soak").len());
    println!("{outages:?} outages on SQLite and PostgreSQL agree with the truth");
    let steady = |event: &Json| {
        STEADY.into_iter().any(|n| event.text("message").contains(&FakeDevice::at(ip(n)).mac.to_string()))
    };
    let events = cluster.get("events").list("items");
    assert_eq!(events.iter().find(|event| event.text("reason") == "DeviceOffline" && steady(event)), None);
    assert_eq!(events.iter().find(|event| event.text("reason") == "LanFault"), None);
}

fn expect_truth(cluster: &Cluster, present: &BTreeSet<u32>, declared: impl Iterator<Item = u32>) {
    for name in ["cnc/soak-1", "cnc/soak-2"] {
        let is_true = |config: &Json, n: u32| match config.device(&ip(n).to_string(), "state") {
            "Online" => present.contains(&n),
            state => !present.contains(&n) && ["", "Offline"].contains(&state),
        };
        cluster.wait(name, |config| STEADY.chain(RESTLESS).all(|n| is_true(config, n)));
    }
    let mut missing = 0;
    for n in declared {
        let device = cluster.wait_for(
            &format!("devices/d{n}"),
            "status/state",
            if present.contains(&n) { "Online" } else { "Offline" },
        );
        assert_eq!(device.text("spec/expectedIP"), ip(n).to_string());
        missing += u32::from(!present.contains(&n));
    }
    cluster.wait("sites/soak", |site| {
        site.at("status/summary/online") == present.len() + 2 && site.at("status/summary/missing") == missing
    });
    assert_eq!(cluster.get("cnc/soak-1").text("spec/override/forgetAfter"), "9d");
}

/// Compares each device's recorded outages with its true absences. `bound` is the longest that may go unnoticed.
fn compare_history(console: &Console, truth: &Truth, bound: i64) -> Result<(), String> {
    for (&n, turns) in truth {
        let stretches = |route: &str| -> Vec<Range<i64>> {
            console.items(route).iter().rev().map(|item| time(item, "from")..time(item, "until")).collect()
        };
        let [recorded, gaps] =
            ["outages", "gaps"].map(|route| stretches(&format!("{route}?site=soak&mac={}", FakeDevice::at(ip(n)).mac)));
        let absences: Vec<_> =
            turns[1..].chunks(2).map(|turn| turn[0]..turn.get(1).copied().unwrap_or(i64::MAX)).collect();
        // A device that came and went between two sweeps has no history yet.
        let Some(first_seen) = stretches(&format!("holders?site=soak&ip={}", ip(n))).first().map(|held| held.start)
        else {
            continue;
        };
        compare_outages(&absences, &recorded, &gaps, first_seen, bound)
            .map_err(|fault| format!("device {n} {fault}: true {absences:?}, recorded {recorded:?}, gaps {gaps:?}"))?;
    }
    Ok(())
}

fn compare_outages(
    absences: &[Range<i64>],
    recorded: &[Range<i64>],
    gaps: &[Range<i64>],
    first_seen: i64,
    bound: i64,
) -> Result<(), &'static str> {
    let is_near = |one: i64, other: i64| one.abs_diff(other) <= SLACK.unsigned_abs();
    let is_at_a_gap = |at: i64| gaps.iter().any(|gap| (gap.start..=gap.end).contains(&at));
    let with_gaps = |times: &[Range<i64>]| -> RangeSet<i64> {
        times.iter().chain(gaps).filter(|time| !time.is_empty()).cloned().collect()
    };
    let longest_hole =
        |cover: &RangeSet<i64>, time: &Range<i64>| cover.gaps(time).map(|hole| hole.end - hole.start).max();
    let touch = |one: &Range<i64>, other: &Range<i64>| one.start <= other.end && other.start <= one.end;
    for outage in recorded {
        if !absences.iter().any(|absence| touch(absence, outage))
            || longest_hole(&with_gaps(absences), outage) > Some(SLACK)
        {
            return Err("has a false outage");
        }
        if !is_at_a_gap(outage.start) && !absences.iter().any(|absence| is_near(absence.start, outage.start)) {
            return Err("has an outage with a wrong start");
        }
        if !is_at_a_gap(outage.end) && !absences.iter().any(|absence| is_near(absence.end, outage.end)) {
            return Err("has an outage with a wrong end");
        }
    }
    if recorded.len() > absences.len() || recorded.windows(2).any(|pair| pair[0].end > pair[1].start) {
        return Err("has an outage twice");
    }
    // The true times are in whole seconds, so an absence may be up to a second shorter than they say.
    for absence in
        absences.iter().filter(|absence| absence.start >= first_seen && absence.end - absence.start > bound + 1)
    {
        let cover = with_gaps(recorded);
        if !cover.overlaps(absence) || longest_hole(&cover, absence) > Some(SLACK) {
            return Err("lacks an outage");
        }
    }
    Ok(())
}
