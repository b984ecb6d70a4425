//! The lab: closed LANs and a real Kubernetes cluster on one machine, with no Docker engine.
//!
//! Call [`seal`] first. Everything else refuses to work outside the namespaces that it makes, from
//! which no packet can leave. A failure here is a panic, since only tests and demos use it.

#![forbid(unsafe_code)]

mod agent;
mod browser;
mod cluster;
mod console;
mod fake_devices;
mod fake_relay;
mod flaky;
mod host;
mod kubelet;
mod lan;
mod managed_switch;
mod netbox;
mod process;
mod provider;
mod receivers;
mod seal;
mod snmp_agent;
mod talkers;
mod tap;
mod tls_proxy;
mod uplink;
mod wrong_clock;

use std::{
    fmt::Debug,
    net::Ipv4Addr,
    path::{Path, PathBuf},
    time::{Duration, Instant},
};

pub use agent::{Agent, FAST};
pub use browser::Browser;
pub use cluster::{Cluster, NAMESPACE};
pub use console::{Console, Postgres};
pub use fake_devices::{FakeDevice, FakeDevices, ipv4_udp_frame};
pub use fake_relay::FakeRelay;
pub use flaky::FlakyProxy;
pub use host::{Host, metric, try_metric};
pub use kubelet::{Kubelet, PAUSE_IMAGE, cni_folder, image, packaged_chart};
pub use lan::Lan;
pub use managed_switch::ManagedSwitch;
pub use netbox::Netbox;
pub use process::{Process, Run, sh};
pub use provider::{Behaviour, Provider};
pub use receivers::{Alertmanager, Hook, MailServer, Post};
pub use seal::{is_root, is_sealed, run_sealed, run_sealed_into, scratch, seal};
pub use snmp_agent::{Mib, SnmpAgent};
pub use talkers::{dhcp_inform, forged_offer};
pub use tap::Tap;
pub use tls_proxy::TlsProxy;
pub use wrong_clock::WrongClock;

/// How long anything may take: 90 s, or `$LAB_PATIENCE` seconds. A wait ends as soon as its condition holds.
pub fn patience() -> Duration {
    Duration::from_secs(
        std::env::var("LAB_PATIENCE").map_or(90, |value| value.parse().expect("$LAB_PATIENCE is seconds")),
    )
}

/// The address `n` places into 198.18.0.0.
pub fn ip(n: u32) -> Ipv4Addr {
    (u32::from(Ipv4Addr::new(198, 18, 0, 0)) + n).into()
}

/// A path in the repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the lab is in the repository").join(path)
}

/// One of the programs under test: the lab's own build, or the one in `$ARPSCOPE_BIN`.
pub fn program(name: &str) -> PathBuf {
    let path = std::env::var_os("ARPSCOPE_BIN").map_or_else(|| repository("target/lab"), PathBuf::from).join(name);
    assert!(path.exists(), "{} is missing: run this through make, which builds it", path.display());
    path
}

/// Calls `look` until its result is `good`, and gives that. After [`patience`] it panics with the last result.
#[track_caller]
pub fn until<T: Debug>(mut look: impl FnMut() -> T, mut good: impl FnMut(&T) -> bool) -> T {
    let began = Instant::now();
    loop {
        let seen = look();
        if good(&seen) {
            return seen;
        }
        assert!(
            began.elapsed() < patience(),
            "still waiting after {:.0?}; last seen: {seen:.4000}",
            began.elapsed(),
            seen = format!("{seen:?}")
        );
        std::thread::sleep((began.elapsed() / 10).clamp(Duration::from_millis(10), Duration::from_millis(250)));
    }
}

/// Waits until something is true.
#[track_caller]
pub fn eventually(check: impl FnMut() -> bool) {
    until(check, |&holds| holds);
}

/// A JSON value that shows as JSON, with a few shortcuts for Kubernetes objects.
#[derive(Clone, PartialEq)]
pub struct Json(pub serde_json::Value);

impl Json {
    /// Parses JSON. Text that is not JSON gives null.
    pub fn parse(text: &str) -> Self {
        Self(serde_json::from_str(text).unwrap_or_default())
    }

    /// The value at a path such as `status/summary/online`.
    pub fn at(&self, path: &str) -> &serde_json::Value {
        self.0.pointer(&format!("/{path}")).unwrap_or(&serde_json::Value::Null)
    }

    /// The string at a path, or an empty one if there is none.
    pub fn text(&self, path: &str) -> &str {
        self.at(path).as_str().unwrap_or_default()
    }

    /// The items of the array at a path, or none if there is no array.
    pub fn list(&self, path: &str) -> Vec<Self> {
        self.at(path).as_array().into_iter().flatten().cloned().map(Self).collect()
    }

    /// A condition as `Status Reason: message`, or nothing.
    pub fn condition(&self, kind: &str) -> String {
        let found = self.list("status/conditions").into_iter().find(|condition| condition.text("type") == kind);
        found
            .map(|condition| {
                format!("{} {}: {}", condition.text("status"), condition.text("reason"), condition.text("message"))
            })
            .unwrap_or_default()
    }

    /// A field of a device that is listed on eth0.
    pub fn device(&self, ip: &str, field: &str) -> &str {
        self.text(&format!("status/interfaces/eth0/devices/{ip}/{field}"))
    }

    /// Whether this is a stored object, and not an error such as NotFound.
    pub fn exists(&self) -> bool {
        !self.at("metadata/uid").is_null()
    }
}

impl Debug for Json {
    fn fmt(&self, out: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let mut shown = self.0.clone();
        if let Some(serde_json::Value::Object(metadata)) = shown.get_mut("metadata") {
            metadata.remove("managedFields");
        }
        write!(out, "{shown}")
    }
}
