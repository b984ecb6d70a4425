//! Rollouts in simulated time.

use std::collections::BTreeMap;

use arpscope_api::{RateShare, Rollout, RolloutPhase};
use arpscope_model::timestamp;
use serde_json::{Value, json};

use super::shares::deal;
use crate::{
    cache::Cache,
    desired::node_spec,
    plan::ReconcilePlan,
    reconcile::rollout::of_site,
    testing::{cache, set_node, set_site},
};

/// A Site of eight nodes, whose agents accept and sweep with whatever settings they are given.
struct Rig {
    cache: Cache,
    rollout: Option<Rollout>,
    shares: BTreeMap<String, RateShare>,
}

impl Rig {
    fn new() -> Self {
        let mut rig = Self { cache: cache(), rollout: None, shares: BTreeMap::new() };
        for n in 0..8 {
            set_node(&mut rig.cache, &format!("n{n}"), "s", json!({}), json!({}));
        }
        assert_eq!(rig.step(0, json!({"scan": {"rate": 10}})), (RolloutPhase::Complete, vec![10; 8]));
        rig
    }

    /// Reconciles at this second, and returns the phase and each node's rate.
    fn step(&mut self, second: i64, spec: Value) -> (RolloutPhase, Vec<u32>) {
        let now = timestamp(second);
        let plan = &mut ReconcilePlan::default();
        let store = |rig: &mut Self| {
            set_site(&mut rig.cache, "s", spec.clone(), json!({"rollout": rig.rollout, "rateShares": rig.shares}))
        };
        store(self);
        self.rollout = of_site(&self.cache, self.cache.fleet.site("s").unwrap(), now, plan);
        store(self);
        self.shares = deal(&self.cache, self.cache.fleet.site("s").unwrap(), now, plan).shares;
        store(self);
        let nodes: Vec<String> = self.cache.members("s").map(String::from).collect();
        let rates = nodes.iter().map(|node| {
            let spec = node_spec(
                &self.cache,
                node,
                &self.cache.node_config(node).map(|config| config.spec.clone()).unwrap_or_default(),
            );
            set_node(
                &mut self.cache,
                node,
                "s",
                json!(spec),
                json!({"appliedHash": spec.hash, "observedGeneration": 1, "sweptGeneration": 1}),
            );
            spec.scan.unwrap().rate.unwrap().min(spec.rate_share.unwrap_or(u32::MAX))
        });
        let rates = rates.collect();
        (self.rollout.as_ref().unwrap().phase, rates)
    }
}

#[test]
fn the_rest_follow_only_after_the_whole_soak() {
    let mut rig = Rig::new();
    let spec = json!({"scan": {"rate": 50}, "rollout": {"canary": "20%"}});
    let on_canaries = vec![50, 50, 10, 10, 10, 10, 10, 10];
    assert_eq!(rig.step(1, spec.clone()), (RolloutPhase::Progressing, on_canaries.clone()));
    assert_eq!(rig.step(10, spec.clone()), (RolloutPhase::Soaking, on_canaries.clone()));
    assert_eq!(rig.step(130, spec.clone()), (RolloutPhase::Soaking, on_canaries));
    assert_eq!(rig.step(131, spec), (RolloutPhase::Complete, vec![50; 8]));
}

#[test]
fn an_acknowledgement_without_a_sweep_starts_no_soak() {
    let mut rig = Rig::new();
    let spec = json!({"scan": {"rate": 50}});
    rig.step(1, spec.clone());
    let given = rig.cache.node_config("n0").unwrap().spec.clone();
    set_node(&mut rig.cache, "n0", "s", json!(given), json!({"appliedHash": given.hash, "observedGeneration": 1}));
    assert_eq!(rig.step(9999, spec).0, RolloutPhase::Progressing);
}

#[test]
fn a_dead_canary_is_never_replaced_and_a_revert_rolls_back() {
    let mut rig = Rig::new();
    let spec = json!({"scan": {"rate": 50}});
    rig.step(1, spec.clone());
    rig.cache.set_node("n0", None);
    for second in [2, 9999] {
        assert_eq!(rig.step(second, spec.clone()), (RolloutPhase::Halted, vec![10; 7]));
    }
    assert_eq!(rig.step(10_000, json!({"scan": {"rate": 10}})), (RolloutPhase::Complete, vec![10; 7]));
}

#[test]
fn a_lan_rate_is_lowered_at_once_and_raised_through_the_gate() {
    let mut rig = Rig::new();
    assert_eq!(
        rig.step(1, json!({"scan": {"rate": 10}, "lanRate": 3})),
        (RolloutPhase::Complete, vec![1, 1, 1, 0, 0, 0, 0, 0])
    );
    assert_eq!(
        rig.step(2, json!({"scan": {"rate": 10}, "lanRate": 40})),
        (RolloutPhase::Progressing, vec![5, 1, 1, 0, 0, 0, 0, 0])
    );
}

#[test]
fn editing_a_halted_rollout_finds_no_new_victim_but_its_exclusions_reach_everyone() {
    let mut rig = Rig::new();
    rig.step(1, json!({"scan": {"rate": 50}}));
    rig.cache.set_node("n0", None);
    let edited = json!({"scan": {"rate": 50, "exclude": ["198.18.0.7"]}});
    rig.step(2, edited.clone());
    assert_eq!(rig.step(3, edited), (RolloutPhase::Halted, vec![10; 7]));
    assert_eq!(json!(rig.cache.node_config("n5").unwrap().spec.scan), json!({"rate": 10, "exclude": ["198.18.0.7"]}));
}

#[test]
fn a_site_that_loses_its_nodes_does_not_promote_what_was_on_trial() {
    let mut rig = Rig::new();
    let spec = json!({"scan": {"rate": 50}});
    rig.step(1, spec.clone());
    for n in 0..8 {
        rig.cache.set_node(&format!("n{n}"), None);
    }
    assert_eq!(rig.step(2, spec).0, RolloutPhase::Halted);
}

#[test]
fn a_bad_edit_during_a_rollout_takes_back_no_exclusion() {
    let mut rig = Rig::new();
    rig.step(1, json!({"scan": {"rate": 50, "exclude": ["198.18.0.7"]}}));
    rig.step(2, json!({"scan": {"rate": 50, "exclude": ["198.18.0.8"], "forgetAfter": "99999d"}}));
    let given = json!(rig.cache.node_config("n5").unwrap().spec.scan);
    assert_eq!(given, json!({"rate": 10, "exclude": ["198.18.0.7", "198.18.0.8"]}));
}

/// The canaries for a raised rate and a new exclusion, where the first nodes have these overrides and Ready statuses.
fn canaries(nodes: &[(Value, bool)]) -> Vec<String> {
    let mut rig = Rig::new();
    for (n, (overrides, ready)) in nodes.iter().enumerate() {
        let status = if *ready { "True" } else { "False" };
        let time = timestamp(0);
        let ready = json!({"type": "Ready", "status": status, "reason": "", "message": "", "lastTransitionTime": time});
        set_node(&mut rig.cache, &format!("n{n}"), "s", json!({"override": overrides}), json!({"conditions": [ready]}));
    }
    // The remaining nodes are in the Site, but have no agent.
    for n in nodes.len()..8 {
        rig.cache.set_config(&format!("n{n}"), None);
    }
    rig.step(1, json!({"scan": {"rate": 50, "exclude": ["198.18.0.7"]}}));
    rig.rollout.unwrap().canaries
}

#[test]
fn a_canary_must_really_try_the_change() {
    let masked = [(json!({"rate": 5}), true), (json!({"mode": "Passive"}), true)];
    assert_eq!(canaries(&masked), [""; 0]);
    assert_eq!(canaries(&[&masked[..], &[(json!({"exclude": ["198.18.0.9"]}), true)]].concat()), ["n2"]);
    assert_eq!(canaries(&vec![masked[0].clone(); 8]), ["n0"]);
}

#[test]
fn no_rate_gets_past_the_gate_behind_a_canarys_override() {
    let last_canaries = |overrides: &[Value], scans: &[Value]| {
        let mut rig = Rig::new();
        for scan in scans {
            for (n, overrides) in overrides.iter().cycle().take(8).enumerate() {
                set_node(&mut rig.cache, &format!("n{n}"), "s", json!({"override": overrides}), json!({}));
            }
            rig.step(1, json!({"scan": scan}));
        }
        rig.rollout.unwrap().canaries
    };
    let slow = json!({"rate": 5});
    let own_interval = json!({"sweepInterval": "9m"});
    let woken = [json!({"mode": "Passive", "rate": 200}), json!({"mode": "Active", "rate": 200})];
    assert_eq!(last_canaries(&[slow.clone(), Value::Null], &woken), ["n1"]);
    let edits = [json!({"rate": 10, "sweepInterval": "1m"}), json!({"rate": 200, "sweepInterval": "1m"})];
    assert_eq!(last_canaries(&[slow.clone(), own_interval.clone()], &edits[1..]), ["n1"]);
    assert_eq!(last_canaries(&[slow, own_interval], &edits), ["n0", "n1"]);
}

#[test]
fn a_canary_whose_override_comes_to_hide_the_change_is_joined_by_another() {
    let mut rig = Rig::new();
    let spec = json!({"scan": {"rate": 50}});
    rig.step(1, spec.clone());
    set_node(&mut rig.cache, "n0", "s", json!({"override": {"mode": "Passive"}}), json!({}));
    assert_eq!(rig.step(2, spec).0, RolloutPhase::Progressing);
    assert_eq!(rig.rollout.unwrap().canaries, ["n0", "n1"]);
}

#[test]
fn a_change_that_halted_is_not_promoted_when_its_only_victim_is_deleted() {
    let mut rig = Rig::new();
    let spec = json!({"scan": {"mode": "Passive", "rate": 1000}});
    rig.step(1, json!({"scan": {"mode": "Passive", "rate": 10}}));
    set_node(&mut rig.cache, "n3", "s", json!({"override": {"mode": "Active"}}), json!({}));
    rig.step(2, spec.clone());
    rig.cache.set_node("n3", None);
    assert_eq!(rig.step(3, spec).0, RolloutPhase::Halted);
}

#[test]
fn a_share_that_a_deleted_node_holds_delays_no_other_change() {
    let mut rig = Rig::new();
    let spec = json!({"scan": {"rate": 10, "sweepInterval": "1m"}, "lanRate": 56});
    for second in [1, 2] {
        rig.step(second, json!({"scan": {"rate": 10}, "lanRate": 56}));
    }
    rig.cache.set_node("n7", None);
    rig.step(3, spec.clone());
    assert_eq!(rig.step(20, spec), (RolloutPhase::Soaking, vec![7; 7]));
}

#[test]
fn a_canary_is_ready_unless_none_is() {
    assert_eq!(canaries(&[(Value::Null, false), (Value::Null, true)]), ["n1"]);
    assert_eq!(canaries(&[(Value::Null, false), (Value::Null, false)]), ["n0"]);
}

#[test]
fn a_new_lan_rate_counts_as_updated_only_where_it_has_arrived() {
    let mut rig = Rig::new();
    for (second, lan_rate, updated) in [(1, 16, 8), (2, 80, 1)] {
        rig.step(second, json!({"scan": {"rate": 10}, "lanRate": lan_rate}));
        assert_eq!(super::count_nodes(&rig.cache, "s", rig.cache.fleet.site("s").unwrap()).updated, updated);
    }
}
