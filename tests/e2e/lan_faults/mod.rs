//! Faults of the LAN itself, made by real programs.

mod dhcp;
mod routing;

use std::sync::LazyLock;

use arpscope_lab::{Agent, Cluster, Host, Json, Lan, Process};
use serde_json::Value;

use crate::cluster::{node, site};

pub(crate) fn trials() -> Vec<libtest_mimic::Trial> {
    [dhcp::trials(), routing::trials()].into_iter().flatten().collect()
}

static CLUSTER: LazyLock<Cluster> = LazyLock::new(|| {
    let cluster = Cluster::start().with_crds();
    cluster.keep(Process::start("arpscope-controller"));
    cluster
});

/// A Site whose nodes have 198.18.0.1 as their gateway.
struct Shop {
    name: &'static str,
    lan: Lan,
}

impl Shop {
    fn open(name: &'static str, offline_after: &str, mut spec: Value) -> Self {
        for (setting, value) in [("sweepInterval", "5s"), ("refreshInterval", "1s"), ("offlineAfter", offline_after)] {
            spec["scan"][setting] = value.into();
        }
        spec["scan"]["rate"] = 300.into();
        CLUSTER.apply(&site(name, spec));
        Self { name, lan: Lan::empty() }
    }

    fn machine(&self, n: u8) -> Host {
        self.lan.camera(n)
    }

    /// A machine with no address yet.
    fn client(&self, n: u8) -> Host {
        self.lan.plug("", &mac(n))
    }

    fn node(&self, n: u8) -> Host {
        let host = node(&CLUSTER, &self.lan, self.name, n);
        host.sh("ip route replace default via 198.18.0.1");
        host
    }

    /// Starts a node's agent, and waits for its first sweep.
    fn agent(&self, host: &Host, n: u8) -> Agent {
        let agent = Agent::start(host, &format!("--node-name {}-{n}", self.name));
        CLUSTER.wait_for(&format!("cnc/{}-{n}", self.name), "status/interfaces/eth0/coverage/firstSweepDone", true);
        agent
    }

    /// Waits until the Site has exactly these faults, each given by its kind and a part of its message.
    #[track_caller]
    fn wait_for(&self, expected: &[(&str, &str)]) -> Vec<Json> {
        let matches = |(fault, (kind, part)): (&Json, &(&str, &str))| {
            fault.text("kind") == *kind && fault.text("message").contains(part)
        };
        let site = CLUSTER.wait(&format!("sites/{}", self.name), |site| {
            let faults = site.list("status/faults");
            faults.len() == expected.len() && faults.iter().zip(expected).all(matches)
        });
        assert!(site.condition("LanFault").starts_with(if expected.is_empty() { "False" } else { "True" }));
        site.list("status/faults")
    }
}

fn mac(n: u8) -> String {
    format!("00:40:8c:00:00:{n:02}")
}

/// Asserts that an agent has never had evidence of a fault, once it has had time to review what it has heard.
#[track_caller]
fn assert_no_fault(agent: &Agent) {
    agent.sweeps(2);
    assert_eq!(agent.metric("changes_total", &["reason=\"LanFault\""]), 0.0, "{}", agent.process.log());
}
