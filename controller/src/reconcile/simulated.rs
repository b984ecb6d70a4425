//! A simulated cluster: the real controller's decisions and the real agents' failsafes, with JSON for an API server.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use arpscope_api::{
    NodeConfigSpec, ObjectKey, Operation, Write,
    safety::{Assignment, Effective, Failsafe, Fallback},
};
use arpscope_model::timestamp;
use serde_json::{Value, json};

use crate::{
    cache::{Cache, Child, Damage, NodeInfo, OwnPod},
    key::Key,
    kind::Kind,
    reconcile,
    testing::{cache, key, object},
};

pub(super) struct Agent {
    pub(super) failsafe: Failsafe,
    pub(super) is_cut_off: bool,
    /// The UID and the generation of the spec that the agent last read.
    read: Option<(Value, Value)>,
}

impl Agent {
    pub(super) fn new() -> Self {
        Self { failsafe: Failsafe::new(cache().config.baseline(), Fallback::default()), is_cut_off: false, read: None }
    }

    pub(super) fn node_rate(&self) -> u32 {
        self.failsafe.effective().as_ref().map_or(0, Effective::node_rate)
    }
}

pub(super) struct Cluster {
    /// The stored objects, by kind and name.
    objects: BTreeMap<(String, String), Value>,
    pub(super) agents: BTreeMap<String, Agent>,
    /// Whether the Site's rollout has a phase from a newer release, which the controller can't decode.
    pub(super) is_unreadable: bool,
    pub(super) cache: Cache,
    /// The keys to reconcile, each with the second at which it is due.
    queue: BTreeSet<(i64, Key)>,
    pub(super) second: i64,
    start: Instant,
    uids: u32,
}

impl Cluster {
    pub(super) fn new() -> Self {
        Self {
            objects: BTreeMap::new(),
            agents: BTreeMap::new(),
            is_unreadable: false,
            cache: cache(),
            queue: BTreeSet::new(),
            second: 0,
            start: Instant::now(),
            uids: 0,
        }
    }

    pub(super) fn now(&self) -> Instant {
        self.start + Duration::from_secs(self.second as u64)
    }

    pub(super) fn get(&self, kind: &str, name: &str) -> &Value {
        self.objects.get(&(kind.to_owned(), name.to_owned())).unwrap_or(&Value::Null)
    }

    /// Creates or merge-patches an object. A null patch deletes the object.
    pub(super) fn patch(&mut self, kind: &str, name: &str, patch: &Value) {
        let id = (kind.to_owned(), name.to_owned());
        let old = self.get(kind, name).clone();
        let mut new = old.clone();
        json_patch::merge(&mut new, patch);
        if new.is_null() {
            self.objects.remove(&id);
        } else {
            self.uids += 1;
            let uid = old["metadata"]["uid"].as_str().map_or_else(|| self.uids.to_string(), String::from);
            let generation =
                old["metadata"]["generation"].as_i64().unwrap_or(0) + i64::from(old["spec"] != new["spec"]);
            json_patch::merge(&mut new, &json!({"metadata": {"name": name, "uid": uid, "generation": generation}}));
            self.objects.insert(id, new);
        }
        if *self.get(kind, name) != old {
            self.deliver(kind, name);
        }
    }

    /// Delivers an object to the controller, as its watch would.
    pub(super) fn deliver(&mut self, kind: &str, name: &str) {
        let mut stored = self.objects.get(&(kind.to_owned(), name.to_owned())).cloned();
        match kind {
            "Node" => self.cache.set_node(name, stored.and_then(object).map(NodeInfo::new)),
            "CustomNodeConfig" => self.cache.set_config(name, stored.and_then(object)),
            "Device" => self.cache.set_device(key(name), stored.and_then(object)),
            "Pod" => self.cache.set_own_pod(key(name), stored.and_then(object).and_then(OwnPod::new)),
            "Site" => {
                let mut damage = None;
                if let Some(site) = stored.as_mut().filter(|_| self.is_unreadable) {
                    site["status"]["rollout"] = Value::Null;
                    damage =
                        Some(Damage { cause: String::new(), in_spec: false, in_status: vec!["rollout".to_owned()] });
                }
                self.cache.set_damage("Site", &ObjectKey::new("", name), damage);
                self.cache.set_site(name, stored.and_then(object));
            }
            _ => {
                let kind = Kind::ALL.into_iter().find(|known| known.resource().kind == kind).unwrap();
                let namespace = kind.namespaces(&self.cache.config).pop_first().unwrap().to_owned();
                let child = stored.and_then(object).map(|stored| Child::new(kind, stored));
                self.cache.set_child(kind, ObjectKey::new(&namespace, name), child);
            }
        }
    }

    pub(super) fn restart_controller(&mut self) {
        self.cache = Cache::new(self.cache.config.clone());
        self.queue = BTreeSet::new();
        for (kind, name) in self.objects.keys().cloned().collect::<Vec<_>>() {
            self.deliver(&kind, &name);
        }
    }

    /// Queues the dirty keys that are wanted, and forgets the rest.
    pub(super) fn take_dirty_where(&mut self, is_wanted: impl Fn(&Key) -> bool) {
        self.queue.extend(self.cache.take_dirty().into_keys().filter(is_wanted).map(|key| (0, key)));
    }

    /// Lets time pass, and then runs the controller and the agents in a random order until none has anything to do.
    pub(super) fn settle(&mut self, seconds: i64, random: &mut fastrand::Rng, mut after_each: impl FnMut(&Self)) {
        self.second += seconds;
        for _ in 0..1000 {
            self.take_dirty_where(|_| true);
            let keys: Vec<_> = self.queue.iter().filter(|&&(at, _)| at <= self.second).cloned().collect();
            let agents: Vec<String> = self.agents.keys().filter(|node| self.has_news(node)).cloned().collect();
            match random.choice(0..keys.len() + agents.len()) {
                None => return,
                Some(index) if index < keys.len() => {
                    self.queue.remove(&keys[index]);
                    self.reconcile(&keys[index].1);
                }
                Some(index) => self.run_agent(&agents[index - keys.len()]),
            }
            after_each(self);
        }
        panic!("it never settles");
    }

    fn reconcile(&mut self, key: &Key) {
        let plan = reconcile::plan(&self.cache, key, timestamp(self.second));
        self.cache.dependents.set(key, plan.children);
        if let Some(at) = plan.requeue_at {
            self.queue.insert((at.as_second(), key.clone()));
        }
        for write in plan.steps.iter().flat_map(|step| &step.writes).filter(|write| write.target().kind != "Event") {
            self.write(write);
        }
    }

    fn write(&mut self, write: &Write) {
        let patch = if write.operation() == Operation::Delete { &Value::Null } else { write.body() };
        self.patch(&write.target().kind, &write.target().name, patch);
    }

    fn has_news(&self, node: &str) -> bool {
        let agent = &self.agents[node];
        let config = self.get("CustomNodeConfig", node);
        let is_read = agent.read == Some((config["metadata"]["uid"].clone(), config["metadata"]["generation"].clone()));
        let is_reported = config["status"]["rollback"].is_null() != agent.failsafe.is_rolled_back();
        !(agent.is_cut_off || config.is_null() || (is_read && is_reported))
    }

    /// Runs an agent, which reads its spec, sweeps with it at once, and reports.
    fn run_agent(&mut self, node: &str) {
        let config = self.get("CustomNodeConfig", node).clone();
        let now = self.now();
        let agent = self.agents.get_mut(node).unwrap();
        let generation = &config["metadata"]["generation"];
        if agent.read.is_none() && !config["status"]["rollback"].is_null() {
            agent.failsafe.inherit(object(config["status"]["rollback"].clone()).unwrap());
        }
        agent.read = Some((config["metadata"]["uid"].clone(), generation.clone()));
        let spec: NodeConfigSpec = object(config["spec"].clone()).unwrap();
        agent.failsafe.on_assignment(Ok(Assignment::from(spec)), now);

        let state = agent.failsafe.state();
        let is_rolled_back = agent.failsafe.is_rolled_back();
        let condition = json!({"type": "RolledBack", "status": "True", "reason": "", "message": "", "lastTransitionTime": timestamp(0)});
        let coverage = json!({"link": "Up", "mode": "Active", "firstSweepDone": true, "rate": agent.node_rate()});
        let status = json!({
            "summary": {},
            "observedGeneration": generation,
            "sweptGeneration": generation,
            "appliedHash": state.in_force.as_ref().and_then(|assignment| assignment.hash.as_ref()),
            "conditions": is_rolled_back.then_some([condition]),
            "rollback": is_rolled_back.then_some(state),
            "interfaces": {"eth0": {"coverage": coverage}},
        });
        self.patch("CustomNodeConfig", node, &json!({"status": {"rollback": null}}));
        self.patch("CustomNodeConfig", node, &json!({"status": status}));
    }
}
