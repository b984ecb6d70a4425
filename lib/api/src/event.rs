//! Kubernetes Events, one object for each thing that happened.
//!
//! kube's Recorder is not used, because it merges Events by reason and keeps the first note. That would hide the second
//! of two devices.

use arpscope_model::EventKind;
use arpscope_notation::text::shortened;
use jiff::Timestamp;
use k8s_openapi::{
    api::core::v1::{Event, EventSource, ObjectReference},
    apimachinery::pkg::apis::meta::v1::Time,
};
use kube::api::ObjectMeta;

use crate::{Handle, Write, digest};

/// The contents of a Kubernetes Event, which `kubectl describe` shows.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Notice {
    /// The Event's reason, in UpperCamelCase.
    pub reason: &'static str,
    /// A description of the event, for a person to read.
    pub message: String,
    /// Whether the Event's type is Warning instead of Normal.
    pub warning: bool,
    /// When the event first happened, which may be long before the Event can be sent.
    pub first: Timestamp,
    /// When the event last happened.
    pub last: Timestamp,
    /// How many times the event happened.
    pub count: u32,
}

impl Notice {
    /// A notice of something that happened once, at `at`.
    pub fn new(reason: &'static str, message: String, warning: bool, at: Timestamp) -> Self {
        Self { reason, message, warning, first: at, last: at, count: 1 }
    }

    /// A notice of one event on a LAN.
    pub fn of_event(kind: EventKind, message: String, at: Timestamp) -> Self {
        Self::new(kind.name(), message, kind.is_warning(), at)
    }

    /// The write that creates the Event. The same notice always gets the same name, so sending it again adds nothing.
    pub fn about(&self, object: &Handle, component: &str) -> Write {
        let name = &object.name[..object.name.floor_char_boundary(200)];
        let name = format!(
            "{}.{}",
            name.trim_end_matches(['.', '-']),
            digest(&(&object.uid, self.reason, &self.message, self.first))
        );
        // kubectl looks for the Events of a cluster-scoped object in the namespace `default`.
        let namespace = object.namespace.clone().or_else(|| Some("default".to_owned()));
        Write::create(&Event {
            metadata: ObjectMeta { name: Some(name), namespace, ..ObjectMeta::default() },
            involved_object: ObjectReference {
                api_version: Some(object.api_version.clone()),
                kind: Some(object.kind.clone()),
                namespace: object.namespace.clone(),
                name: Some(object.name.clone()),
                uid: object.uid.clone(),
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
