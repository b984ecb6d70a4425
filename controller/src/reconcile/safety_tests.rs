//! The safety policy, end to end, under seeded sequences of edits, overrides, faults and restarts.

use std::{collections::BTreeMap, sync::LazyLock};

use arpscope_api::{
    Revision, ScanSettings,
    safety::{Baseline, Effective},
};
use fastrand::Rng;
use serde_json::{Value, json};

use super::simulated::{Agent, Cluster};
use crate::testing::{cache, object};

const SITE: &str = "s";
const NODES: [&str; 4] = ["a", "b", "c", "d"];

/// A record of what the user did, kept separately from the controller's state.
struct History {
    cluster: Cluster,
    random: Rng,
    overrides: BTreeMap<&'static str, ScanSettings>,
    /// The Site's last settings that either soaked on a canary or could harm no node.
    last_good: Revision,
    /// The rollout's phase at the last check.
    phase: Value,
}

static BASELINE: LazyLock<Baseline> = LazyLock::new(|| cache().config.baseline());

fn effective(revision: &Revision, overrides: Option<&ScanSettings>) -> Effective {
    let layers = overrides.cloned().unwrap_or_default().over(&revision.scan);
    BASELINE.effective(&layers, revision.lan_rate).unwrap()
}

impl History {
    fn new(seed: u64) -> Self {
        let cluster = Cluster::new();
        let random = Rng::with_seed(seed);
        let mut history =
            Self { cluster, random, overrides: BTreeMap::new(), last_good: Revision::default(), phase: Value::Null };
        let spec = json!({"nodeSelector": {}, "scan": history.some_settings(), "lanRate": history.some_lan_rate()});
        history.cluster.patch("Site", SITE, &json!({"spec": spec}));
        history.cluster.settle(0, &mut history.random, |_| ());
        history.last_good = object(history.rollout()["stable"].clone()).unwrap();
        for node in NODES {
            history.cluster.agents.insert(node.to_owned(), Agent::new());
        }
        history.register("a");
        history
    }

    fn rollout(&self) -> &Value {
        &self.cluster.get("Site", SITE)["status"]["rollout"]
    }

    fn register(&mut self, node: &str) {
        self.cluster.patch("Node", node, &json!({}));
    }

    fn pick(&mut self, choices: Value) -> Value {
        self.random.choice(choices.as_array().unwrap()).unwrap().clone()
    }

    /// A merge patch that sets a random choice of scan settings.
    fn some_settings(&mut self) -> Value {
        let fields = [
            ("rate", json!([null, 2, 10, 40, 1000])),
            ("mode", json!([null, "Active", "Passive"])),
            ("exclude", json!([null, ["198.18.0.7"], ["198.18.0.8"], ["198.18.0.0/28"]])),
            ("sweepInterval", json!([null, "1m"])),
        ];
        let mut patch = json!({});
        for (field, choices) in fields {
            if self.random.u8(..5) < 2 {
                patch[field] = self.pick(choices);
            }
        }
        patch
    }

    fn some_lan_rate(&mut self) -> Value {
        self.pick(json!([null, 3, 12, 12, 14, 40]))
    }

    fn do_something(&mut self) {
        let node = self.random.choice(NODES).unwrap();
        let now = self.cluster.now();
        match self.random.u8(..16) {
            0..3 => {
                let scan = self.some_settings();
                self.cluster.patch("Site", SITE, &json!({"spec": {"scan": scan}}));
            }
            3 => {
                let lan_rate = self.some_lan_rate();
                self.cluster.patch("Site", SITE, &json!({"spec": {"lanRate": lan_rate}}));
            }
            4 | 5 if !self.cluster.get("CustomNodeConfig", node).is_null() => {
                let overrides = self.some_settings();
                self.cluster.patch("CustomNodeConfig", node, &json!({"spec": {"override": overrides}}));
                let stored = self.cluster.get("CustomNodeConfig", node)["spec"]["override"].clone();
                self.overrides.insert(node, object(stored).unwrap());
            }
            6 | 7 => {
                self.cluster.agents.get_mut(node).unwrap().failsafe.on_link_lost(now);
            }
            8 => self.cluster.agents.get_mut(node).unwrap().is_cut_off ^= true,
            9 => {
                self.cluster.agents.insert(node.to_owned(), Agent::new());
            }
            10 if node != "a" => {
                self.cluster.patch("Node", node, &Value::Null);
                self.cluster.patch("CustomNodeConfig", node, &Value::Null);
            }
            11 | 12 => self.register(node),
            13 => self.cluster.restart_controller(),
            14 => self.set_unreadable(!self.cluster.is_unreadable),
            15 => self.revert(),
            _ => {}
        }
    }

    fn set_unreadable(&mut self, is_unreadable: bool) {
        self.cluster.is_unreadable = is_unreadable;
        self.cluster.deliver("Site", SITE);
    }

    fn revert(&mut self) {
        self.cluster.patch("Site", SITE, &json!({"spec": {"scan": null}}));
        let spec = json!({"scan": self.last_good.scan, "lanRate": self.last_good.lan_rate});
        self.cluster.patch("Site", SITE, &json!({"spec": spec}));
    }

    /// Lets time pass. Asserts that any settings that become stable have soaked on a canary or could harm no node.
    fn wait(&mut self, seconds: i64) {
        let Self { cluster, random, overrides, last_good, phase } = self;
        cluster.settle(seconds, random, |cluster| {
            let rollout = &cluster.get("Site", SITE)["status"]["rollout"];
            let stable: Revision = object(rollout["stable"].clone()).unwrap();
            let has_soaked = std::mem::replace(phase, rollout["phase"].clone()) == "Soaking";
            if stable != *last_good && !has_soaked {
                for node in NODES.into_iter().filter(|node| !cluster.get("Node", node).is_null()) {
                    let [old, new] = [&*last_good, &stable].map(|revision| effective(revision, overrides.get(node)));
                    assert!(new.is_no_riskier_than(&old), "{node} went from {old:?} to {new:?} with no canary");
                }
            }
            *last_good = stable;
        });
    }

    fn is_in_contact(&self, node: &str) -> bool {
        !self.cluster.agents[node].is_cut_off && !self.cluster.get("Node", node).is_null()
    }

    fn assert_no_node_is_riskier_than_its_last_good_settings(&self) {
        let requested: ScanSettings = object(self.cluster.get("Site", SITE)["spec"]["scan"].clone()).unwrap();
        for node in NODES.into_iter().filter(|node| self.is_in_contact(node)) {
            let failsafe = &self.cluster.agents[node].failsafe;
            let actual = failsafe.effective().unwrap_or_else(|| panic!("{node} has no settings"));
            let allowed = effective(&self.last_good, self.overrides.get(node));
            let excluded = self.overrides.get(node).cloned().unwrap_or_default().over(&requested).excluded();
            assert!(
                excluded.without(&actual.settings().exclude).is_empty(),
                "{node} probes what is excluded: {actual:?}"
            );

            let is_canary =
                self.rollout()["canaries"].as_array().is_some_and(|canaries| canaries.contains(&json!(node)));
            // A node that has rolled back runs its own last good settings, which may be older than the Site's.
            let is_within = if failsafe.is_rolled_back() {
                actual.port_rate() <= allowed.port_rate()
            } else {
                actual.is_no_riskier_than(&allowed)
            };
            assert!(is_canary || is_within, "{node} has {actual:?}, and not {allowed:?}");
        }
    }

    /// Only nodes that are out of contact may keep the total above `lanRate`, and then the other nodes must send
    /// nothing.
    fn assert_lan_rate_holds(&self) {
        let Some(lan_rate) = self.cluster.get("Site", SITE)["spec"]["lanRate"].as_u64() else { return };
        let rate_of = |in_contact: bool| -> u64 {
            let nodes = NODES.into_iter().filter(|node| self.is_in_contact(node) == in_contact);
            nodes.map(|node| u64::from(self.cluster.agents[node].node_rate())).sum()
        };
        assert!(
            rate_of(true) <= lan_rate.saturating_sub(rate_of(false)),
            "{} + {} > {lan_rate}",
            rate_of(true),
            rate_of(false)
        );
    }

    /// Repairs every fault, reverts the Site, and asserts that every node scans again.
    fn assert_a_revert_restores_scanning(&mut self) {
        for node in NODES {
            self.register(node);
            self.cluster.agents.get_mut(node).unwrap().is_cut_off = false;
        }
        self.revert();
        self.set_unreadable(false);
        self.wait(10);
        for node in NODES {
            let failsafe = &self.cluster.agents[node].failsafe;
            let spec = &self.cluster.get("CustomNodeConfig", node)["spec"];
            let share = self
                .last_good
                .lan_rate
                .map(|lan_rate| if lan_rate < 4 { u32::from(node != "d") } else { lan_rate / 4 });
            assert_eq!(spec["rateShare"], json!(share), "{node}");
            let wanted = effective(&Revision { lan_rate: share, ..self.last_good.clone() }, self.overrides.get(node));
            match &failsafe.state().rejected {
                None => assert_eq!(failsafe.effective(), Some(wanted), "{node}"),
                // An agent may keep refusing only the very settings that caused the loss of its link.
                Some(rejected) => {
                    let failed = BASELINE.effective(&rejected.scan, rejected.rate_share).unwrap();
                    let is_same = (failed.settings().rate, failed.settings().sweep_interval)
                        == (wanted.settings().rate, wanted.settings().sweep_interval);
                    assert!(is_same && failsafe.effective().is_some(), "{node}");
                }
            }
        }
    }
}

#[test]
fn no_sequence_of_edits_and_faults_gets_past_the_safety_policy() {
    for seed in 0..100 {
        println!("seed {seed}");
        let mut history = History::new(seed);
        // A node that leaves before a Site has a lanRate is not in any record of shares.
        let mut is_accounted_for = true;
        for _ in 0..40 {
            history.do_something();
            history.wait(0);
            let seconds = history.random.choice([6, 6, 130]).unwrap();
            history.wait(seconds);
            history.wait(6);

            history.assert_no_node_is_riskier_than_its_last_good_settings();
            let is_limited =
                history.last_good.lan_rate.is_some() && !history.cluster.get("Site", SITE)["spec"]["lanRate"].is_null();
            let all_in_contact =
                NODES.iter().all(|node| history.is_in_contact(node) || history.cluster.agents[*node].node_rate() == 0);
            is_accounted_for = all_in_contact || (is_accounted_for && is_limited);
            if is_accounted_for && !history.cluster.is_unreadable {
                history.assert_lan_rate_holds();
            }
        }
        history.assert_a_revert_restores_scanning();
    }
}

#[test]
fn deleting_a_site_lifts_none_of_its_protections_until_the_node_joins_another() {
    for seed in 0..20 {
        let mut cluster = Cluster::new();
        let mut random = Rng::with_seed(seed);
        let protection = json!({"mode": "Passive", "rate": 2, "exclude": ["198.18.0.7"]});
        let scan = |cluster: &Cluster| cluster.get("CustomNodeConfig", "a")["spec"]["scan"].clone();
        cluster.patch("Site", SITE, &json!({"spec": {"nodeSelector": {}, "scan": protection}}));
        cluster.agents.insert("a".to_owned(), Agent::new());
        cluster.patch("Node", "a", &json!({}));
        cluster.settle(6, &mut random, |_| ());

        cluster.patch("Site", SITE, &Value::Null);
        if random.bool() {
            cluster.restart_controller();
        }
        cluster.settle(200_000, &mut random, |cluster| assert_eq!(scan(cluster), protection, "seed {seed}"));
        assert_eq!(cluster.get("CustomNodeConfig", "a")["spec"]["site"], Value::Null);

        cluster.patch("Site", "another", &json!({"spec": {"nodeSelector": {}}}));
        cluster.settle(6, &mut random, |_| ());
        assert_eq!(scan(&cluster)["exclude"], Value::Null);
    }
}
