//! Applying the edits that people made at the hub. An edit can set only the fields of the console's form, and applying it
//! twice changes nothing.

use std::{collections::BTreeMap, time::Duration};

use anyhow::anyhow;
use arpscope_api::{
    Client, Device, DeviceSpec, Guarded, Handle, ObjectKey, SITE_LABEL, Write, explain, within_deadline,
};
use arpscope_notation::{Mac, text::quoted};
use kube::{Api, ResourceExt, api::ListParams};
use tokio::time::{sleep, timeout};

use super::{Relay, trim::Relayed};
use crate::{
    fields::{self, EDITABLE, Values},
    wire::{Action, Edit, Key, Kind, Outcome},
};

/// The wait before an edit is tried again, when the API server gave no verdict.
const RETRY: Duration = Duration::from_secs(2);
/// The pause after each edit, which limits the writes that a hub can cause.
const PAUSE: Duration = Duration::from_millis(100);

#[derive(Debug, Default)]
pub(super) struct Edits {
    /// The edits that the hub is waiting for, in order.
    ordered: Vec<Edit>,
    /// What came of those that are done with, by their ids.
    done: BTreeMap<String, Done>,
}

#[derive(Debug)]
struct Done {
    refusal: Option<String>,
    is_sent: bool,
}

impl Edits {
    pub(super) fn on_orders(&mut self, edits: Vec<Edit>) {
        self.done.retain(|id, _| edits.iter().any(|edit| edit.id == *id));
        // A hub that still asks has not got the outcome, or has lost it.
        for done in self.done.values_mut() {
            done.is_sent = false;
        }
        self.ordered = edits;
    }

    fn next(&self) -> Option<Edit> {
        self.ordered.iter().find(|edit| !self.done.contains_key(&edit.id)).cloned()
    }

    pub(super) fn unsent(&self) -> Vec<Outcome> {
        let unsent = self.done.iter().filter(|(_, done)| !done.is_sent);
        unsent.map(|(id, done)| Outcome { id: id.clone(), refusal: done.refusal.clone() }).collect()
    }

    pub(super) fn on_sent(&mut self, outcomes: &[Outcome]) {
        for outcome in outcomes {
            if let Some(done) = self.done.get_mut(&outcome.id) {
                done.is_sent = true;
            }
        }
    }
}

/// Lays an edit's values over a spec. The error is for the person who made the edit.
fn merge(stored: &DeviceSpec, seen: &Values, typed: &Values) -> Result<DeviceSpec, String> {
    if let Some(unknown) = typed.keys().find(|&heading| EDITABLE.iter().all(|field| field.heading() != heading)) {
        return Err(format!("The cluster's relay does not take the field {}.", quoted(unknown)));
    }
    let merged = fields::merge(stored, seen, typed);
    let problems = merged.clashes.iter().chain(&merged.invalid);
    let problems: Vec<String> = problems.map(|(field, problem)| format!("{}: {problem}", field.label())).collect();
    if problems.is_empty() { Ok(merged.spec) } else { Err(problems.join(" ")) }
}

/// The Device as an edit leaves it, or None if it is removed. The error is for the person who made the edit.
fn apply(edit: &Edit, stored: Option<&Device>) -> Result<Option<Device>, String> {
    let is_at_site = |device: &&Device| device.labels().get(SITE_LABEL) == Some(&edit.site);
    let meant = |uid: &String| stored.filter(is_at_site).filter(|device| device.metadata.uid.as_ref() == Some(uid));
    match &edit.action {
        Action::Declare { typed } => {
            let blank = DeviceSpec::new(Mac::ZERO);
            let mut seen = fields::values(&blank);
            seen.retain(|heading, _| typed.contains_key(heading));
            let spec = merge(&blank, &seen, typed)?;
            match stored {
                Some(same) if is_at_site(&same) && same.spec == spec => Ok(Some(same.clone())),
                Some(_) => Err(format!("There is a Device named {}. Choose another name.", edit.device)),
                None if spec.mac == blank.mac => Err("The Device has no MAC.".to_owned()),
                None => {
                    let mut device = Device::new(&edit.device.name, spec);
                    device.metadata.namespace = Some(edit.device.namespace.clone());
                    device.labels_mut().insert(SITE_LABEL.to_owned(), edit.site.clone());
                    Ok(Some(device))
                }
            }
        }
        Action::Change { uid, seen, typed } => {
            let device = meant(uid).ok_or("Someone has deleted this Device, or declared it anew.")?;
            Ok(Some(Device { spec: merge(&device.spec, seen, typed)?, ..device.clone() }))
        }
        Action::Remove { uid } if stored.is_none() || meant(uid).is_some() => Ok(None),
        Action::Remove { .. } => Err("Someone has declared this Device anew, so it was not removed.".to_owned()),
        Action::Other => Err("The cluster's relay is too old for this.".to_owned()),
    }
}

impl Relay {
    /// Applies the hub's edits, for ever.
    pub(super) async fn apply_edits(&self) {
        loop {
            let next = self.state.lock().edits.next();
            let Some(edit) = next else {
                self.edits_changed.notified().await;
                continue;
            };
            match self.try_edit(&edit).await {
                Ok(refusal) => {
                    let device = edit.device.to_string();
                    match &refusal {
                        Some(cause) => tracing::info!(user = ?edit.by, ?device, ?cause, "refused an edit from the hub"),
                        None => tracing::info!(user = ?edit.by, ?device, "applied an edit from the hub"),
                    }
                    self.update(|state| state.edits.done.insert(edit.id, Done { refusal, is_sent: false }));
                    sleep(PAUSE).await;
                }
                Err(error) => {
                    tracing::warn!("{error}, and will try again");
                    sleep(RETRY).await;
                }
            }
        }
    }

    /// Returns why the edit was refused, or None if it was applied. An error means that it should be tried again.
    async fn try_edit(&self, edit: &Edit) -> anyhow::Result<Option<String>> {
        let ObjectKey { namespace, name } = &edit.device;
        if !self.state.lock().report.allows_edits {
            return Ok(Some("The cluster takes no edits from here.".to_owned()));
        }
        // The names go into a URL.
        if ![namespace, name, &edit.site].into_iter().all(|name| Key::is_name(name)) || edit.site.len() > 63 {
            return Ok(Some("Kubernetes takes no such name.".to_owned()));
        }
        let stored = match within_deadline(Api::<Device>::namespaced(self.kube.clone(), namespace).get_opt(name)).await
        {
            Ok(stored) => stored,
            Err(kube::Error::SerdeError(_)) => {
                return Ok(Some("The cluster's relay can't read this Device.".to_owned()));
            }
            Err(kube::Error::Api(status)) if status.code == 403 => {
                return Ok(Some(format!("Kubernetes refused it: {}", status.message)));
            }
            Err(error) => return Err(anyhow!("cannot read Device {}: {}", edit.device, explain(&error))),
        };
        let edited = match apply(edit, stored.as_ref()) {
            Ok(edited) => edited,
            Err(refusal) => return Ok(Some(refusal)),
        };
        let has_new_mac = |new: &&Device| stored.as_ref().is_none_or(|old| old.spec.mac != new.spec.mac);
        if let Some(new) = edited.as_ref().filter(has_new_mac)
            && let Some(other) = self.other_with_mac(new, &edit.site).await?
        {
            return Ok(Some(format!("This is the MAC of {other}. Change or remove that Device first.")));
        }
        let write = match (&stored, &edited) {
            (None, Some(new)) => Some(Write::create(new)),
            (Some(old), Some(new)) => Write::patch(old, new).map(Write::if_unchanged),
            (Some(old), None) => Some(Write::delete(Handle::of(old))),
            (None, None) => None,
        };
        if let Some(write) = write {
            match self.writer.send(&write).await {
                Ok(_) => self.catch_up(&edit.device, edited).await,
                Err(error) if error.is_refusal() => {
                    return Ok(Some(format!("Kubernetes refused it: {}", error.cause())));
                }
                Err(error) => return Err(error.into()),
            }
        }
        Ok(None)
    }

    /// Another of the Site's Devices that has this one's MAC. It may have been declared while the edit waited.
    async fn other_with_mac(&self, device: &Device, site: &str) -> anyhow::Result<Option<ObjectKey>> {
        let of_site = ListParams::default().labels(&format!("{SITE_LABEL}={site}"));
        let listed = within_deadline(Api::<Guarded<Device>>::all(self.kube.clone()).list(&of_site)).await;
        let listed = listed.map_err(|error| anyhow!("cannot list Devices: {}", explain(&error)))?;
        let has_mac = |other: &Device| other.spec.macs().any(|mac| Ok(mac) == device.spec.mac.parse());
        let holders = listed.into_iter().filter_map(Guarded::into_readable).filter(has_mac);
        Ok(holders.map(|other| ObjectKey::of(&other.metadata)).find(|other| *other != ObjectKey::of(&device.metadata)))
    }

    /// Waits a moment for the watch, so that the hub gets the new Device no later than the word that the edit is done.
    async fn catch_up(&self, key: &ObjectKey, device: Option<Device>) {
        let key = Key::new(Kind::Devices, key);
        let spec = device.and_then(Device::trimmed).map(|device| serde_json::json!(device.spec));
        let caught_up = async {
            while self.state.lock().mirror.get(&key).map(|mut device| device["spec"].take()) != spec {
                sleep(Duration::from_millis(20)).await;
            }
        };
        drop(timeout(RETRY, caught_up).await);
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    const MAC: &str = "00:40:8c:00:00:50";

    fn edit(action: Value) -> Edit {
        let device = json!({"namespace": "shop", "name": "till"});
        serde_json::from_value(json!({"id": "1", "site": "store", "device": device, "by": "", "action": action}))
            .unwrap()
    }

    fn till(owner: &str) -> Device {
        let metadata = json!({"namespace": "shop", "name": "till", "uid": "u1", "labels": {SITE_LABEL: "store"}});
        serde_json::from_value(json!({"metadata": metadata, "spec": {"mac": MAC, "owner": owner}})).unwrap()
    }

    #[test]
    fn applying_an_edit_twice_changes_nothing() {
        let declare = edit(json!({"kind": "Declare", "typed": {"mac": MAC, "owner": "IT"}}));
        assert_eq!(apply(&declare, None).unwrap().unwrap().spec, till("IT").spec);
        assert_eq!(apply(&declare, Some(&till("IT"))), Ok(Some(till("IT"))));
        let change =
            edit(json!({"kind": "Change", "uid": "u1", "seen": {"owner": "IT"}, "typed": {"owner": "Retail"}}));
        for before in ["IT", "Retail"] {
            assert_eq!(apply(&change, Some(&till(before))), Ok(Some(till("Retail"))));
        }
        let remove = edit(json!({"kind": "Remove", "uid": "u1"}));
        assert_eq!([apply(&remove, Some(&till("IT"))), apply(&remove, None)], [Ok(None), Ok(None)]);
    }

    #[test]
    fn a_hub_changes_only_the_device_and_the_fields_that_a_form_could() {
        for (action, refusal) in [
            (json!({"kind": "Declare", "typed": {"mac": MAC}}), "There is a Device named shop/till"),
            (json!({"kind": "Change", "uid": "u1", "seen": {"owner": ""}, "typed": {"owner": "Retail"}}), "to “IT”"),
            (json!({"kind": "Change", "uid": "u1", "seen": {}, "typed": {"ports": "ssh:22/TCP"}}), "does not take"),
            (json!({"kind": "Change", "uid": "u1", "seen": {}, "typed": {"expectedIP": "x"}}), "Write an IPv4 address"),
            (json!({"kind": "Change", "uid": "u0", "seen": {}, "typed": {}}), "declared it anew"),
            (json!({"kind": "Remove", "uid": "u0"}), "was not removed"),
            (json!({"kind": "SetRate", "rate": 100_000}), "too old"),
        ] {
            let refused = apply(&edit(action), Some(&till("IT"))).unwrap_err();
            assert!(refused.contains(refusal), "{refused}");
        }
    }
}
