//! arpscope's Kubernetes resources, the client that writes them, watches, and the safety policy.

#![forbid(unsafe_code)]

mod backoff;
mod client;
mod clock;
mod cluster_name;
mod condition;
mod console_url;
mod event;
mod heartbeat;
mod hours;
mod installed;
mod key;
mod resource;
pub mod safety;
mod watch;

pub use backoff::Backoff;
pub use client::{
    Client, DryRun, Handle, Live, Operation, ReadDeadline, Receipt, Write, WriteError, connect, connect_as, explain,
    merge_diff, node_account, read_certificates, retry_after, within_deadline,
};
pub use clock::{clock_error, now};
pub use cluster_name::ClusterName;
pub use condition::{Conditions, condition};
pub use console_url::{ConsoleUrl, is_loopback};
pub use event::Notice;
pub use heartbeat::{Beating, Heartbeat};
pub use hours::{Duty, Hours, Opening};
pub use installed::outdated_crds;
pub use key::ObjectKey;
pub use resource::*;
pub use watch::{
    Guarded, Unreadable, WatchError, WatchEvent, edit_time, watch, watch_if_served, watch_with_edit_times,
};

/// The label that names the Site that a Device, an Arpscan or a StatefulSet belongs to.
pub const SITE_LABEL: &str = "arpscope.dev/site";
/// The label that puts an EdgeCluster, or one of this cluster's Sites, into a group.
pub const GROUP_LABEL: &str = "arpscope.dev/group";
/// The name of the Lease that the leading controller renews.
pub const CONTROLLER_LEASE: &str = "arpscope-controller";
/// An annotation on a CustomNodeConfig or an Arpscan. Giving it a new value starts a sweep.
pub const RESCAN_ANNOTATION: &str = "arpscope.dev/rescan";
/// An annotation on a Device: the MAC of the machine that has replaced its earlier one, a space, and why.
pub const REPLACED_ANNOTATION: &str = "arpscope.dev/replaced";
/// An annotation on a CustomNodeConfig or an Arpscan. Its value is the number of the first change that a reader lacks.
pub const BACKLOG_ANNOTATION: &str = "arpscope.dev/backlog";

/// A short, stable digest of a value's JSON form.
pub fn digest(value: &impl serde::Serialize) -> String {
    let mut digest = sha256(&serde_json::to_vec(value).unwrap_or_default());
    digest.truncate(12);
    digest
}

/// The SHA-256 of some bytes, in lower-case hex.
pub fn sha256(bytes: &[u8]) -> String {
    ring::digest::digest(&ring::digest::SHA256, bytes).as_ref().iter().map(|byte| format!("{byte:02x}")).collect()
}
