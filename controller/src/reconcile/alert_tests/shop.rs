//! A Site with a router and a till, and what its agents and kubelets would report of them.

use arpscope_model::{State, timestamp};
use fastrand::Rng;
use serde_json::{Map, json};

use super::{Fault, MINUTE};
use crate::reconcile::simulated::Cluster;

const OFFLINE_AFTER: i64 = 2 * MINUTE;
/// The delay of the rules about a missing Device and an unobserved Site.
const DELAY: i64 = 5 * MINUTE;
const ROUTER: u8 = 1;
const TILL: u8 = 50;

fn mac(n: u8) -> String {
    format!("00:40:8c:00:00:{n:02}")
}

pub(super) struct Shop {
    pub(super) name: String,
    /// The till is unplugged.
    pub(super) till: Fault,
    /// The switch passes nothing on, though its ports keep their carrier.
    switch: Fault,
    nodes: Vec<Node>,
    /// Since when the scrapes have said that the Site is unobserved, and that the till is missing.
    causes: [Option<i64>; 2],
    was_warned_of: bool,
}

struct Node {
    name: String,
    port: Fault,
    agent: Fault,
    uplink: Fault,
    beliefs: [Belief; 2],
}

struct Belief {
    device: u8,
    state: State,
    since: i64,
    unanswered_since: Option<i64>,
}

impl Shop {
    pub(super) fn new(cluster: &mut Cluster, name: String, nodes: usize) -> Self {
        let router = json!({"addresses": [format!("198.18.0.{ROUTER}")]});
        cluster.patch(
            "Site",
            &name,
            &json!({"spec": {"nodeSelector": {"matchLabels": {"site": name}}, "guests": [router]}}),
        );
        let metadata = json!({"namespace": "shop", "labels": {"arpscope.dev/site": name}});
        cluster.patch("Device", &name, &json!({"metadata": metadata, "spec": {"mac": mac(TILL)}}));
        let nodes = (0..nodes).map(|n| Node::new(cluster, &name, n)).collect();
        cluster.settle(0, &mut Rng::with_seed(0), |_| {});
        Self { name, till: Fault::default(), switch: Fault::default(), nodes, causes: [None; 2], was_warned_of: false }
    }

    pub(super) fn step(&mut self, cluster: &mut Cluster, random: &mut Rng) {
        let now = cluster.second;
        self.till.roll(10, now, random);
        self.switch.roll(90, now, random);
        for node in &mut self.nodes {
            for fault in [&mut node.port, &mut node.agent, &mut node.uplink] {
                fault.roll(40, now, random);
            }
            let link = node.listen(self.switch.is_on(now), self.till.is_on(now), now);
            node.report(cluster, link);
        }
    }

    /// Whether the till is gone, and an alert has had reason and time to fire since it went. From then on one must stand.
    pub(super) fn was_warned_of(&mut self, scrape: &str, is_controller_overdue: bool, now: i64) -> bool {
        let is_zero = |metric: &str| {
            scrape
                .lines()
                .any(|line| line.starts_with(metric) && line.ends_with(&format!("site=\"{}\"}} 0", self.name)))
        };
        let holding = ["arpscope_site_observed{", "arpscope_device_up{"].map(is_zero);
        for (since, holds) in self.causes.iter_mut().zip(holding) {
            *since = since.or(Some(now)).filter(|_| holds);
        }
        let has_fired = is_controller_overdue || self.causes.iter().flatten().any(|since| now - since > DELAY);
        self.was_warned_of = self.till.is_on(now) && (self.was_warned_of || has_fired);
        self.was_warned_of
    }
}

impl Node {
    fn new(cluster: &mut Cluster, site: &str, n: usize) -> Self {
        let name = format!("{site}-{n}");
        cluster.patch("Node", &name, &json!({"metadata": {"labels": {"site": site}}}));
        let metadata = json!({"namespace": "shop", "labels": {"app.kubernetes.io/component": "agent"}});
        cluster.patch("Pod", &name, &json!({"metadata": metadata, "spec": {"nodeName": name, "containers": []}}));
        let beliefs =
            [ROUTER, TILL].map(|device| Belief { device, state: State::Online, since: 0, unanswered_since: None });
        Self { name, port: Fault::default(), agent: Fault::default(), uplink: Fault::default(), beliefs }
    }

    /// Updates the agent's beliefs, and gives the state of its link.
    fn listen(&mut self, is_switch_dead: bool, is_till_gone: bool, now: i64) -> &'static str {
        let mut link = "Up";
        for belief in &mut self.beliefs {
            // A new agent takes up its predecessor's beliefs, and asks for as long as ever before it gives one up.
            let unanswered_since = belief.unanswered_since.take().unwrap_or(now);
            let state = if self.agent.is_on(now) {
                belief.state
            } else if self.port.is_on(now) {
                link = "Down";
                State::Unknown
            } else if is_switch_dead || (is_till_gone && belief.device == TILL) {
                belief.unanswered_since = Some(unanswered_since);
                match now - unanswered_since {
                    ..OFFLINE_AFTER => belief.state,
                    _ if is_switch_dead => State::Unknown,
                    _ => State::Offline,
                }
            } else {
                State::Online
            };
            if std::mem::replace(&mut belief.state, state) != state {
                belief.since = now;
            }
        }
        if link == "Up" && self.beliefs[0].state == State::Unknown { "Silent" } else { link }
    }

    fn report(&self, cluster: &mut Cluster, link: &str) {
        let now = cluster.second;
        let ready = |status: &str, since: i64| json!({"status": {"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": timestamp(since)}]}});
        if self.uplink.has_lasted(MINUTE, now) {
            cluster.patch("Node", &self.name, &ready("Unknown", self.uplink.since + MINUTE));
        }
        if self.uplink.is_on(now) {
            return;
        }
        cluster.patch("Node", &self.name, &ready("True", 0));
        cluster.patch("Pod", &self.name, &ready(if self.agent.is_on(now) { "False" } else { "True" }, 0));
        if self.agent.is_on(now) {
            return;
        }
        let entry = |belief: &Belief| {
            let binding = json!({"mac": mac(belief.device), "state": belief.state, "since": timestamp(belief.since)});
            (format!("198.18.0.{}", belief.device), binding)
        };
        let coverage = json!({
            "link": link, "mode": "Active", "rate": 100, "targets": ["198.18.0.0/24"], "firstSweepDone": true,
            "offlineWithinSeconds": OFFLINE_AFTER + 30,
        });
        let eth0 = json!({"coverage": coverage, "devices": self.beliefs.iter().map(entry).collect::<Map<_, _>>()});
        let status = json!({"agent": {"version": "", "pod": true}, "summary": {}, "interfaces": {"eth0": eth0}});
        cluster.patch("CustomNodeConfig", &self.name, &json!({"status": status}));
    }
}
