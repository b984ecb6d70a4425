//! A machine's link to the API server.

use crate::{Cluster, Host, sh};

impl Cluster {
    /// Cuts or restores a machine's uplink. A cut uplink keeps its carrier and silently drops everything.
    pub fn set_uplink(&self, host: &Host, works: bool) {
        sh(&format!("ip link set {}-up {}", host.name, if works { "master uplinks" } else { "nomaster" }));
    }

    /// Limits a machine's uplink to this many kbit/s each way, with a queue of two seconds.
    pub fn shape_uplink(&self, host: &Host, kbits: u32) {
        let name = &host.name;
        let tbf = format!("root tbf rate {kbits}kbit burst 3200 latency 2s");
        sh(&format!(
            "ip link set {name}-up gso_max_segs 1; tc qdisc replace dev {name}-up {tbf}
             ip -n {name} link set uplink gso_max_segs 1; tc -n {name} qdisc replace dev uplink {tbf}"
        ));
    }

    /// The bytes that a machine has sent on its uplink, and those that it has received.
    pub fn uplink_bytes(&self, host: &Host) -> [u64; 2] {
        let link = host.run("ip -json -statistics link show uplink").json();
        ["tx", "rx"].map(|way| link.at(&format!("0/stats64/{way}/bytes")).as_u64().expect("a count"))
    }
}
