//! Kubernetes Events, one object for each thing that happened.
//!
//! kube's Recorder merges by reason and keeps the first note, which would hide the second of two devices.

use arpscope_notation::text::shortened;
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::api::ObjectMeta;

use crate::{Handle, Write, digest};

/// Something for `kubectl describe` to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    pub reason: &'static str,
    pub message: String,
    pub warning: bool,
    /// When it happened, which may be long before it can be sent.
    pub first: Timestamp,
    pub last: Timestamp,
    /// How many happenings it stands for.
    pub count: u32,
}

impl Notice {
    pub fn new(reason: &'static str, message: String, warning: bool, at: Timestamp) -> Self {
        Self { reason, message, warning, first: at, last: at, count: 1 }
    }

    /// The write that records it. The same notice gets the same name, so sending it again adds nothing.
    pub fn about(&self, subject: &Handle, component: &str) -> Write {
        let name = &subject.name[..subject.name.floor_char_boundary(200)];
        let name = format!(
            "{}.{}",
            name.trim_end_matches(['.', '-']),
            digest(&(&subject.uid, self.reason, &self.message, self.first))
        );
        // Where kubectl looks for the Events of a cluster-scoped object.
        let namespace = subject.namespace.clone().or_else(|| Some("default".to_owned()));
        Write::create(&Event {
            metadata: ObjectMeta { name: Some(name), namespace, ..ObjectMeta::default() },
            involved_object: ObjectReference {
                api_version: Some(subject.api_version.clone()),
                kind: Some(subject.kind.clone()),
                namespace: subject.namespace.clone(),
                name: Some(subject.name.clone()),
                uid: subject.uid.clone(),
                ..ObjectReference::default()
            },
            type_: Some(if self.warning { "Warning" } else { "Normal" }.to_owned()),
            reason: Some(self.reason.to_owned()),
            message: Some(shortened(&self.message, 1024).into_owned()),
            first_timestamp: Some(Time(self.first)),
            last_timestamp: Some(Time(self.last)),
            count: Some(self.count.try_into().unwrap_or(i32::MAX)),
            source: Some(EventSource { component: Some(component.to_owned()), host: None }),
            ..Event::default()
        })
    }
}
