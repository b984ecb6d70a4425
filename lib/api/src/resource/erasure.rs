//! The marker by which everything that knows of a machine is asked to forget it.
//!
//! It is an annotation on the Site. The controller passes it on to agents and the poller, and the console and a hub each
//! answer with an annotation beside it. A MAC can be guessed from its hash, so the marker is deleted once all have acted.

use std::time::Duration;

use arpscope_model::{Change, Event};
use arpscope_notation::Mac;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Event as KubeEvent;
use kube::{
    Api, Resource, ResourceExt,
    api::{DeleteParams, ListParams},
};
use ring::rand::SystemRandom;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use strum::{Display, EnumString};

use super::Site;
use crate::{Write, sha256, within_deadline};

/// A request to erase what was known of one machine up to a time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Erasure {
    /// A random name, which is also the salt of the hash.
    #[schemars(length(max = 32))]
    pub id: String,
    /// The SHA-256 of the salt and the machine's MAC address.
    #[schemars(length(max = 64))]
    pub hash: String,
    /// When the request was made. What is heard of the machine later is new.
    pub at: Timestamp,
}

/// Who keeps a history of a Site, and answers a marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display)]
#[strum(serialize_all = "lowercase")]
pub enum Historian {
    /// The console of the Site's own cluster.
    Console,
    /// The console that the cluster's relay reports to.
    Hub,
}

/// What a historian has done about a marker.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumString, Serialize, Deserialize)]
pub enum ErasureOutcome {
    /// It has nothing of the machine any more.
    Erased,
    /// It had nothing of the machine.
    Unknown,
    /// It has kept everything, because the MAC is or was a Device's.
    Declared,
}

impl Erasure {
    /// What the keys of markers and of their answers begin with.
    pub const PREFIX: &str = "forget.arpscope.dev/";
    /// The most markers of a Site that are in force at once. Later ones wait.
    pub const MAX_A_SITE: usize = 32;
    /// A marker is deleted after this long, whoever has yet to act.
    pub const LONGEST: Duration = Duration::from_hours(30 * 24);

    /// A new marker. None if the system has no randomness.
    pub fn new(mac: Mac, now: Timestamp) -> Option<Self> {
        let salt: [u8; 16] = ring::rand::generate(&SystemRandom::new()).ok()?.expose();
        let id = format!("{:032x}", u128::from_be_bytes(salt));
        Some(Self { hash: sha256(format!("{id}{mac}").as_bytes()), id, at: arpscope_model::timestamp(now.as_second()) })
    }

    fn read(key: &str, value: &str) -> Option<Self> {
        let (id, (at, hash)) = (key.strip_prefix(Self::PREFIX)?, value.split_once(' ')?);
        let is_hex =
            |text: &str, length: usize| text.len() == length && text.bytes().all(|digit| digit.is_ascii_hexdigit());
        (is_hex(id, 32) && is_hex(hash, 64)).then_some(Self {
            id: id.to_owned(),
            hash: hash.to_owned(),
            at: at.parse().ok()?,
        })
    }

    /// A Site's markers, the oldest first. One that is dated in the future must wait, or it would hide a machine until then.
    pub fn all(site: &Site) -> Vec<Self> {
        let mut all = Vec::from_iter(site.annotations().iter().filter_map(|(key, value)| Self::read(key, value)));
        all.sort_by_key(|erasure| erasure.at);
        all.truncate(Self::MAX_A_SITE);
        all
    }

    /// Whether this is the machine.
    pub fn is_of(&self, mac: Mac) -> bool {
        sha256(format!("{}{mac}", self.id).as_bytes()) == self.hash
    }

    /// The machine's MAC, if a text has it as arpscope writes MACs.
    pub fn find_in(&self, text: &str) -> Option<Mac> {
        let runs = text.split(|c: char| c != ':' && !c.is_ascii_hexdigit()).map(|run| run.trim_matches(':'));
        runs.filter(|run| run.len() == 17).filter_map(|run| run.parse().ok()).find(|&mac| self.is_of(mac))
    }

    /// Whether an event tells of the machine as it was before the marker. Its going may be noticed only afterwards.
    pub fn covers(&self, event: &Event) -> bool {
        let is_a_departure = matches!(event.change, Change::DeviceOffline | Change::MacChanged { .. });
        let last_heard = event.since.filter(|_| is_a_departure).unwrap_or(event.at);
        last_heard <= self.at.as_second() && event.macs().any(|mac| self.is_of(mac))
    }

    fn annotate(site: &Site, key: String, value: String) -> Option<Write> {
        let mut marked = site.clone();
        marked.annotations_mut().insert(key, value);
        Write::patch(site, &marked)
    }

    /// The write that leaves the marker on a Site.
    pub fn leave_on(&self, site: &Site) -> Option<Write> {
        Self::annotate(site, format!("{}{}", Self::PREFIX, self.id), format!("{} {}", self.at, self.hash))
    }

    /// The write that answers the marker. None if it has been answered.
    pub fn answer(&self, site: &Site, historian: Historian, outcome: ErasureOutcome) -> Option<Write> {
        let key = Some(format!("{}{}.{historian}", Self::PREFIX, self.id))
            .filter(|key| !site.annotations().contains_key(key))?;
        Self::annotate(site, key, outcome.to_string())
    }

    /// What a historian has answered.
    pub fn answer_of(&self, site: &Site, historian: Historian) -> Option<ErasureOutcome> {
        site.annotations().get(&format!("{}{}.{historian}", Self::PREFIX, self.id))?.parse().ok()
    }

    /// The write that deletes the markers that are `done`, with their answers, and any answers that have no marker.
    pub fn remove(site: &Site, done: &[Self]) -> Option<Write> {
        let mut cleared = site.clone();
        cleared.metadata.annotations.as_mut()?.retain(|key, _| {
            let Some(id) = key.strip_prefix(Self::PREFIX).and_then(|rest| rest.split('.').next()) else { return true };
            site.annotations().contains_key(&format!("{}{id}", Self::PREFIX))
                && done.iter().all(|erasure| erasure.id != id)
        });
        Write::patch(site, &cleared)
    }

    /// Deletes arpscope's Events that name the machine, and says how many there were.
    pub async fn delete_events(&self, kube: &kube::Client, site: &Site) -> kube::Result<usize> {
        let of_devices = site.status.iter().flat_map(|status| &status.namespaces).map(String::as_str);
        let mut deleted = 0;
        // Those of nodes and Sites are in `default`.
        for namespace in of_devices.filter(|&namespace| namespace != "default").chain(["default"]) {
            let api = Api::<KubeEvent>::namespaced(kube.clone(), namespace);
            let mut page = ListParams::default()
                .fields(&format!("involvedObject.apiVersion={}", Site::api_version(&())))
                .limit(500);
            loop {
                let events = within_deadline(api.list(&page)).await?;
                for event in events
                    .iter()
                    .filter(|event| event.message.as_ref().is_some_and(|text| self.find_in(text).is_some()))
                {
                    match within_deadline(api.delete(&event.name_any(), &DeleteParams::default())).await {
                        Err(kube::Error::Api(status)) if status.code == 404 => {}
                        result => deleted += result.map(|_| 1)?,
                    }
                }
                page.continue_token = events.metadata.continue_.filter(|token| !token.is_empty());
                if page.continue_token.is_none() {
                    break;
                }
            }
        }
        Ok(deleted)
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;

    use super::*;

    #[test]
    fn a_marker_covers_only_its_own_machine_and_only_what_is_older() {
        let [guest, other] = ["5e:0b:7c:21:90:a1", "5e:0b:7c:21:90:a2"].map(|mac| mac.parse::<Mac>().unwrap());
        let marker = Erasure::new(guest, timestamp(100)).unwrap();
        assert_ne!(marker.hash, Erasure::new(guest, timestamp(100)).unwrap().hash);
        let event = |at, change, mac, since| Event { since, ..Event::of_machine(at, change, mac, None) };
        for (event, is_covered) in [
            (event(100, Change::DeviceDiscovered, guest, None), true),
            (event(101, Change::DeviceOnline, guest, Some(50)), false),
            (event(200, Change::DeviceOffline, guest, Some(90)), true),
            (event(200, Change::DeviceOffline, guest, Some(110)), false),
            (event(50, Change::DeviceDiscovered, other, None), false),
            (event(50, Change::AddressConflict { rival: guest }, other, None), true),
        ] {
            assert_eq!(marker.covers(&event), is_covered, "{event:?}");
        }
        assert_eq!(marker.find_in(&format!("12:00 {other}, and ({guest}): gone")), Some(guest));
        assert_eq!(marker.find_in(&other.to_string()), None);
    }
}
