//! End-to-end tests of the real binaries.
//!
//! The tests come in tiers. Each tier gets closed namespaces of its own, and its tests share one cluster. Tiers spend
//! most of their time waiting, so several run side by side.

use std::{fs, process::ExitCode, sync::Mutex, thread, time::Instant};

use libtest_mimic::{Arguments, Trial};

/// Lists test functions by their paths.
macro_rules! trials {
    ($($test:path),* $(,)?) => {
        vec![$(libtest_mimic::Trial::test(format!("{}::{}", &module_path!()["e2e::".len()..], stringify!($test)), || {
            $test();
            Ok(())
        })),*]
    };
}

mod alerts;
mod cluster;
mod console;
mod fleet;
mod generated;
mod hub;
mod imports;
mod incidents;
mod lan;
mod lan_faults;
mod netbox;
mod oldest;
mod register;
mod released;
mod restores;
mod soak;
mod switches;
mod upgrade;
mod uplinks;

struct Tier {
    name: &'static str,
    /// How many of its tests run at once. Most of them spend their time waiting.
    threads: usize,
    trials: fn() -> Vec<Trial>,
}

/// How many tiers run at once. Each has an API server of its own, and two cores must keep up with them all.
const LANES: usize = 3;

/// The longest first, so that no lane is left to finish alone.
const TIERS: [Tier; 19] = [
    Tier { name: "fleet", threads: 1, trials: fleet::trials },
    Tier { name: "console", threads: 4, trials: console::trials },
    Tier { name: "hub", threads: 2, trials: hub::trials },
    Tier { name: "controller", threads: 1, trials: cluster::controller::trials },
    Tier { name: "uplinks", threads: 1, trials: uplinks::trials },
    Tier { name: "cluster", threads: 5, trials: cluster::trials },
    Tier { name: "register", threads: 1, trials: register::trials },
    Tier { name: "switches", threads: 4, trials: switches::trials },
    Tier { name: "lan faults", threads: 4, trials: lan_faults::trials },
    Tier { name: "incidents", threads: 3, trials: incidents::trials },
    Tier { name: "restores", threads: 1, trials: restores::trials },
    Tier { name: "lan", threads: 6, trials: lan::trials },
    Tier { name: "released", threads: 1, trials: released::trials },
    Tier { name: "oldest", threads: 1, trials: oldest::trials },
    Tier { name: "chart changes", threads: 1, trials: cluster::chart_changes::trials },
    Tier { name: "soak", threads: 1, trials: soak::trials },
    Tier {
        name: "files",
        threads: 2,
        trials: || [generated::trials(), imports::trials(), alerts::trials()].into_iter().flatten().collect(),
    },
    Tier { name: "upgrade", threads: 1, trials: upgrade::trials },
    Tier { name: "netbox", threads: 1, trials: netbox::trials },
];

/// Holds the tier's name, inside its namespaces.
const TIER: &str = "ARPSCOPE_TIER";

impl Tier {
    /// Runs the tier, and then prints its output in one piece. Gives whether it passed.
    fn run_quietly(&self) -> bool {
        let (log, began) = (tempfile::NamedTempFile::new().unwrap(), Instant::now());
        let status = arpscope_lab::run_sealed_into(log.as_file(), &[(TIER, self.name)]);
        let output = fs::read(log.path()).unwrap();
        println!("== The {} tier took {:.0?}{}", self.name, began.elapsed(), String::from_utf8_lossy(&output));
        status == 0
    }
}

/// Gives the names of the tiers that failed.
fn run_side_by_side(tiers: &[&Tier]) -> Vec<&'static str> {
    let (waiting, failed) = (Mutex::new(tiers.iter()), Mutex::new(Vec::new()));
    let next = || waiting.lock().unwrap().next();
    thread::scope(|scope| {
        for _ in 0..LANES {
            scope.spawn(|| {
                while let Some(tier) = next() {
                    if !tier.run_quietly() {
                        failed.lock().unwrap().push(tier.name);
                    }
                }
            });
        }
    });
    failed.into_inner().unwrap()
}

fn main() -> ExitCode {
    let mut arguments = Arguments::from_args();
    let chosen = std::env::var(TIER).ok().filter(|_| arpscope_lab::is_sealed());
    if let Some(tier) = TIERS.iter().find(|tier| Some(tier.name) == chosen.as_deref()) {
        arpscope_lab::seal();
        arguments.test_threads.get_or_insert(tier.threads);
        return libtest_mimic::run(&arguments, (tier.trials)()).exit_code();
    }
    let is_wanted = |tier: &&Tier| (tier.trials)().iter().any(|trial| !arguments.is_filtered_out(trial));
    let wanted: Vec<&Tier> = TIERS.iter().filter(is_wanted).collect();
    if let [tier] = wanted[..] {
        std::process::exit(arpscope_lab::run_sealed(&[(TIER, tier.name)]));
    }
    let failed = run_side_by_side(&wanted);
    if failed.is_empty() {
        return ExitCode::SUCCESS;
    }
    eprintln!("These tiers failed: {}", failed.join(", "));
    ExitCode::FAILURE
}
