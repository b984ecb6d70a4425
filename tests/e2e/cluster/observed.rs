//! Nothing says that all is well unless an agent is alive, has a link, and hears the LAN.

use arpscope_lab::{Lan, until};
use serde_json::json;

use super::{CLUSTER, agent, resource, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![an_agent_that_is_no_pod_is_missed, a_site_whose_link_or_switch_dies_is_not_ready]
}

fn a_site_whose_link_or_switch_dies_is_not_ready() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("blind", json!({})));
    CLUSTER.apply(&resource("Device", "blind", Some("blind"), json!({"mac": "00:40:8c:00:00:50"})));
    let agent = agent(&CLUSTER, &lan, "blind", 1);
    let expect = |observed: &str, ready: &str| {
        CLUSTER.wait("sites/blind", |site| {
            site.condition("Observed").starts_with(observed) && site.condition("Ready").starts_with(ready)
        })
    };
    expect("False NothingHeard", "False NothingHeard");
    let _cameras = [50, 51, 52, 53].map(|n| lan.camera(n));
    expect("True", "True");

    lan.set_cable(&agent.host, false);
    expect("False LinkDown", "False LinkDown");
    CLUSTER.wait_for("sites/blind", "status/summary/unobserved", 1);
    CLUSTER.wait_for_event("blind", "SiteUnobserved");
    let plugin = |command: &str| CLUSTER.run(&format!("kubectl arpscope {command}"));
    until(|| plugin("devices --site blind").err, |warnings| warnings.contains("the LAN of blind is not observed"));
    let doctor = plugin("doctor");
    let names_it = |line: &str| line.contains("blind") && line.contains("the link to the LAN is down");
    assert!(doctor.code == Some(1) && doctor.out.lines().any(names_it), "{doctor:?}");
    lan.set_cable(&agent.host, true);
    expect("True", "True");

    lan.impair(&agent.host, "drop");
    expect("False", "False");
    lan.repair(&agent.host);
    expect("True", "True");
    CLUSTER.wait_for("devices/blind", "status/state", "Online");
}

fn an_agent_that_is_no_pod_is_missed() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("killed", json!({})));
    CLUSTER.apply(&resource("Device", "killed", Some("killed"), json!({"mac": "00:40:8c:00:00:50"})));
    let (mut agent, _camera) = (agent(&CLUSTER, &lan, "killed", 1), lan.camera(50));
    CLUSTER.wait_for("devices/killed", "status/state", "Online");
    agent.process.kill();
    CLUSTER.wait_for("cnc/killed-1", "status/liveness/state", "AgentDown");
    CLUSTER.wait_for("devices/killed", "status/state", "Unknown");
}
