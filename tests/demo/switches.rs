//! The first shop's two managed switches. The shop floor's hangs on the back office's.

use std::fs;

use arpscope_lab::{Cluster, Host, Lan, ManagedSwitch, Process, SnmpAgent, is_root, scratch};
use serde_json::json;

use crate::story::resource;

const SWITCHES: [(&str, u8); 2] = [("back-office", 3), ("shop-floor", 4)];

/// The switches answer, and are polled, until this is dropped.
pub(crate) struct Switches {
    _switches: Vec<ManagedSwitch>,
    _poller: Option<Process>,
}

impl Switches {
    pub(crate) fn declare(cluster: &Cluster, lans: [&Lan; 2], node: &Host) -> Self {
        let community = SnmpAgent::COMMUNITY;
        cluster.sh(&format!("kubectl create secret generic snmp --from-literal community={community}"));
        let declare = |((name, n), lan): ((&str, u8), &Lan)| {
            let metadata = json!({"name": name, "labels": {"arpscope.dev/site": "store-12"}});
            let switch =
                ManagedSwitch::start(lan, name, &format!("198.18.0.{n}/24"), &format!("74:ac:b9:5e:20:0{n}"), true);
            cluster.apply(&resource(
                "Switch",
                &metadata,
                &json!({"address": format!("198.18.0.{n}"), "interval": "5s"}),
            ));
            switch
        };
        let switches = SWITCHES.into_iter().zip(lans).map(declare).collect();
        // Without root there are no kubelets, so the controller's Deployment gets no pod.
        let poller = (!is_root()).then(|| {
            let secrets = scratch("secrets");
            fs::create_dir(secrets.join("snmp"))
                .and_then(|()| fs::write(secrets.join("snmp/community"), community))
                .expect("a key");
            node.start(&format!(
                "arpscope poller --site store-12 --namespace arpscope --credentials {}",
                secrets.display()
            ))
        });
        Self { _switches: switches, _poller: poller }
    }
}
