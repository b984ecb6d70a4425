//! One agent, with a node and a LAN of its own.

use std::{
    collections::BTreeSet,
    thread::sleep,
    time::{Duration, Instant},
};

use arpscope_lab::{Agent, Cluster, FakeDevices, Json, Lan, ip, scratch};
use serde_json::json;

use crate::wait_long;

pub(crate) struct Rig<'a> {
    cluster: &'a Cluster,
    object: String,
    pub(crate) fakes: FakeDevices,
    pub(crate) agent: Agent,
}

impl<'a> Rig<'a> {
    /// A rig with this many devices on the lowest addresses.
    pub(crate) fn new(cluster: &'a Cluster, name: &str, prefix: u8, devices: u32, launcher: &str) -> Self {
        Self::with_devices(cluster, name, prefix, &(2..2 + devices).collect(), launcher)
    }

    /// An agent at the defaults, after a first sweep that was hurried along.
    pub(crate) fn with_devices(
        cluster: &'a Cluster,
        name: &str,
        prefix: u8,
        devices: &BTreeSet<u32>,
        launcher: &str,
    ) -> Self {
        let lan = Lan::empty();
        let host = lan.plug(&format!("198.18.0.1/{prefix}"), "");
        let fakes = lan.fake_devices(None);
        fakes.crowd(devices.iter().copied().map(ip));
        cluster.connect(&host);
        cluster.add_node(name, &json!({}));
        let object = format!("cnc/{name}");
        cluster.wait(&object, Json::exists);
        cluster.patch(&object, &json!({"spec": {"override": {"rate": 1000}}}));
        let process = host.start(&format!(
            "env {launcher} arpscope agent --node-name {name} --state-dir {}",
            scratch("state").display()
        ));
        let rig = Self { cluster, object, fakes, agent: Agent { host, process } };
        wait_long(|| rig.online() == devices.len() as u64 + 1);
        if prefix > 16 {
            cluster.wait_for_event(name, "FirstSweepDone");
        }
        rig.hurry(false);
        rig
    }

    /// Sets a rate of 1,000, or the default.
    pub(crate) fn hurry(&self, hurry: bool) {
        self.cluster.patch(&self.object, &json!({"spec": {"override": hurry.then(|| json!({"rate": 1000}))}}));
        self.cluster.wait_for(&self.object, "status/interfaces/eth0/coverage/rate", if hurry { 1000 } else { 10 });
    }

    pub(crate) fn online(&self) -> u64 {
        self.cluster.get(&self.object).at("status/summary/online").as_u64().unwrap_or(0)
    }

    pub(crate) fn coverage(&self, field: &str) -> u64 {
        self.cluster
            .get(&self.object)
            .at(&format!("status/interfaces/eth0/coverage/{field}"))
            .as_u64()
            .expect("a figure")
    }

    /// The seconds until the status gives an address this state.
    pub(crate) fn time_until(&self, n: u32, state: &str) -> f64 {
        let began = Instant::now();
        while self.cluster.get(&self.object).device(&ip(n).to_string(), "state") != state {
            assert!(began.elapsed() < Duration::from_mins(15));
            sleep((began.elapsed() / 20).clamp(Duration::from_millis(10), Duration::from_millis(200)));
        }
        began.elapsed().as_secs_f64()
    }
}
