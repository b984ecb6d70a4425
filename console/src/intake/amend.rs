//! Working out what a push makes of the hub's copy of a cluster, and whether that is within the limits. There is no I/O
//! here.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_api::SITE_LABEL;
use arpscope_notation::text::{printable, shortened};
use miniz_oxide::inflate::{TINFLStatus, decompress_to_vec_zlib_with_limit};
use serde_json::Value;

use super::{
    Limits, Object,
    limits::{MAX_JSON_BYTES, MAX_OBSERVERS, MAX_PUSH_WEIGHT, check_sizes, weight},
    refusal::Refusal,
};
use crate::wire::{Change, Digest, Key, Kind, Push};

/// The most outcomes of edits in a push.
const MAX_OUTCOMES: usize = 200;
/// The most bytes that are kept of why an edit was refused.
const MAX_REFUSAL_BYTES: usize = 1000;
/// The least that an object weighs. Each takes a row, and a place in the index.
const LEAST_WEIGHT: usize = 2500;
/// What it costs to go over one stored object, which each push does for all of them.
const COST_OF_A_TALLY: usize = 300;
/// How many times its weight an object costs, if it does not decode at the first try.
const COST_OF_SALVAGE: usize = 32;

/// What one stored object counts for.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tally {
    pub(crate) digest: Digest,
    /// The Site that the object names.
    pub(crate) site: Option<String>,
    pub(crate) machines: usize,
    pub(crate) weight: usize,
}

/// The hub's copy of a cluster, as far as a push needs it.
pub(crate) struct Holding {
    pub(crate) tallies: BTreeMap<Key, Tally>,
    /// The JSON of the objects that the push patches.
    pub(crate) patched: BTreeMap<Key, String>,
    pub(crate) named_sites: BTreeSet<String>,
}

/// What a push changes.
#[derive(Debug, Default)]
pub(crate) struct Amended {
    pub(crate) stored: BTreeMap<Key, (Tally, String)>,
    pub(crate) deleted: Vec<Key>,
    pub(crate) named_sites: BTreeSet<String>,
    /// The digest of the whole copy afterwards.
    pub(crate) holds: Digest,
}

fn too_heavy() -> Refusal {
    Refusal::Excess("a push has more in it than this hub takes at once".to_owned())
}

/// Decodes a push's body, and adds what that took to `cost`.
pub(crate) fn decode(body: &[u8], cost: &mut usize) -> Result<Push, Refusal> {
    let json = decompress_to_vec_zlib_with_limit(body, MAX_JSON_BYTES).map_err(|error| {
        *cost += body.len() + error.output.len();
        match error.status {
            TINFLStatus::HasMoreOutput => {
                Refusal::Excess(format!("a push has more than {} MB once decompressed", MAX_JSON_BYTES >> 20))
            }
            _ => Refusal::Malformed("a push is not compressed with zlib".to_owned()),
        }
    })?;
    let weight = weight(&json);
    *cost += body.len() + weight.min(MAX_PUSH_WEIGHT);
    if weight > MAX_PUSH_WEIGHT {
        return Err(too_heavy());
    }
    let mut push: Push = serde_json::from_slice(&json).map_err(|error| {
        Refusal::Malformed(format!("a push can't be read: {}", printable(&shortened(&error.to_string(), 200))))
    })?;
    let mut keys = BTreeSet::new();
    if !push.changes.iter().all(|change| keys.insert(&change.key)) {
        return Err(Refusal::Malformed("a push changes one object twice".to_owned()));
    }
    if push.outcomes.len() > MAX_OUTCOMES {
        return Err(too_heavy());
    }
    for refusal in push.outcomes.iter_mut().flat_map(|outcome| &mut outcome.refusal) {
        *refusal = shortened(refusal, MAX_REFUSAL_BYTES).into_owned();
    }
    Ok(push)
}

/// The objects that a push patches. Fails unless the hub holds the very versions that the patches are for.
pub(crate) fn patched<'a>(changes: &'a [Change], tallies: &BTreeMap<Key, Tally>) -> Result<Vec<&'a Key>, Refusal> {
    let mut keys = Vec::new();
    let mut weight = 0;
    for Change { key, base, .. } in changes.iter().filter(|change| change.base.is_some()) {
        let held = tallies.get(key).filter(|held| Some(&held.digest) == base.as_ref()).ok_or(Refusal::OutOfStep)?;
        weight += held.weight;
        keys.push(key);
    }
    if weight > MAX_PUSH_WEIGHT { Err(too_heavy()) } else { Ok(keys) }
}

/// The Site that an object belongs to, as its own cluster calls it.
fn site_of(key: &Key, object: &Value) -> Result<Option<String>, Refusal> {
    let named = match key.kind() {
        Some(Kind::Sites) => return Ok(Some(key.object().name)),
        Some(Kind::Nodes) => &object["spec"]["site"],
        Some(Kind::Devices | Kind::Arpscans | Kind::Switches) => &object["metadata"]["labels"][SITE_LABEL],
        Some(Kind::Relay | Kind::Backlogs) | None => return Ok(None),
    };
    let site = named.as_str().filter(|site| Key::is_name(site));
    site.map(|site| Some(site.to_owned()))
        .ok_or_else(|| Refusal::Malformed(format!("{key} names no Site of its own cluster")))
}

fn machines_in(key: &Key, object: &Value) -> usize {
    let count = |map: &Value| map.as_object().map_or(0, serde_json::Map::len);
    let bindings = |devices: &Value| -> usize {
        devices.as_object().into_iter().flatten().map(|(_, device)| 1 + count(&device["others"])).sum()
    };
    let interfaces = object["status"]["interfaces"].as_object().into_iter().flatten();
    let listed = interfaces.map(|(_, watched)| bindings(&watched["devices"]).max(count(&watched["machines"])));
    let ports = object["status"]["ports"].as_object().into_iter().flatten();
    let placed = ports.map(|(_, port)| count(&port["macs"]));
    listed.chain(placed).sum::<usize>() + usize::from(key.kind() == Some(Kind::Devices))
}

/// The plural name of an object's CRD. Empty for an object that has none.
fn plural_of(key: &Key) -> &'static str {
    match key.kind() {
        Some(Kind::Sites) => "sites",
        Some(Kind::Devices) => "devices",
        Some(Kind::Nodes) => "customnodeconfigs",
        Some(Kind::Arpscans) => "arpscans",
        Some(Kind::Switches) => "switches",
        Some(Kind::Relay | Kind::Backlogs) | None => "",
    }
}

/// An object after its patch, with what it counts for.
fn apply(key: &Key, digest: Digest, old: Option<&str>, patch: &Value) -> Result<(Tally, String), Refusal> {
    if !patch.is_object() || !digest.is_well_formed() {
        return Err(Refusal::Malformed(format!("the change to {key} can't be read")));
    }
    let mut object: Value = old.and_then(|old| serde_json::from_str(old).ok()).unwrap_or_default();
    json_patch::merge(&mut object, patch);
    check_sizes(plural_of(key), &object)?;
    let json = object.to_string();
    let weight = weight(json.as_bytes()).max(LEAST_WEIGHT);
    if json.len() > MAX_JSON_BYTES || weight > MAX_PUSH_WEIGHT {
        return Err(Refusal::Excess(format!("{key} is larger than this hub allows")));
    }
    Ok((Tally { digest, site: site_of(key, &object)?, machines: machines_in(key, &object), weight }, json))
}

/// A cluster's totals.
struct Totals {
    sites: usize,
    named_sites: usize,
    observers: usize,
    machines: usize,
    weight: usize,
}

impl Totals {
    fn of(tallies: &BTreeMap<Key, Tally>, named_sites: &BTreeSet<String>) -> Self {
        let observers =
            tallies.keys().filter(|key| matches!(key.kind(), Some(Kind::Nodes | Kind::Arpscans | Kind::Switches)));
        Self {
            sites: BTreeSet::from_iter(tallies.values().filter_map(|tally| tally.site.as_ref())).len(),
            named_sites: named_sites.len(),
            observers: observers.count(),
            machines: tallies.values().map(|tally| tally.machines).sum(),
            weight: tallies.values().map(|tally| tally.weight).sum(),
        }
    }

    /// Refuses a total that has grown past its limit. One that shrinks is taken, so that a cluster can get back under a
    /// limit that was lowered.
    fn check_growth(&self, before: &Self, limits: Limits) -> Result<(), Refusal> {
        const SITES: &str = ": raise the hub's console.maxSites";
        const MACHINES: &str = ": raise the hub's console.maxMachines";
        for (now, before, limit, what, remedy) in [
            (self.sites, before.sites, limits.sites, "Sites", SITES),
            (self.named_sites, before.named_sites, limits.named_sites(), "present and former Sites", SITES),
            (self.observers, before.observers, MAX_OBSERVERS, "nodes, Arpscans and Switches", ""),
            (self.machines, before.machines, limits.machines, "machines", MACHINES),
            (self.weight, before.weight, limits.weight(), "bytes of memory in its objects", MACHINES),
        ] {
            if now > limit && now > before {
                return Err(Refusal::Excess(format!("the cluster has more than {limit} {what}{remedy}")));
            }
        }
        Ok(())
    }
}

/// Applies a push's changes, and adds what that took to `cost`.
pub(crate) fn amend(
    changes: Vec<Change>,
    holding: Holding,
    limits: Limits,
    cost: &mut usize,
) -> Result<Amended, Refusal> {
    let Holding { mut tallies, patched, named_sites } = holding;
    *cost += tallies.len() * COST_OF_A_TALLY;
    let before = Totals::of(&tallies, &named_sites);
    let mut amended = Amended { named_sites, ..Amended::default() };
    let mut work = 0;
    for Change { key, digest, patch, .. } in changes {
        let old = tallies.remove(&key);
        let Some(digest) = digest else {
            amended.deleted.extend(old.map(|_| key));
            continue;
        };
        let base = patched.get(&key);
        *cost += old.filter(|_| base.is_some()).map_or(0, |old| old.weight);
        let (tally, json) = apply(&key, digest, base.map(String::as_str), &patch)?;
        let factor = if Object::is_plain(&key, &json) { 1 } else { COST_OF_SALVAGE };
        *cost += tally.weight * factor;
        work += tally.weight * factor;
        if work > 4 * MAX_PUSH_WEIGHT {
            return Err(too_heavy());
        }
        amended.named_sites.extend(tally.site.clone());
        tallies.insert(key.clone(), tally.clone());
        amended.stored.insert(key, (tally, json));
    }
    Totals::of(&tallies, &amended.named_sites).check_growth(&before, limits)?;
    amended.holds = Digest::of_all(tallies.iter().map(|(key, tally)| (key, &tally.digest)));
    Ok(amended)
}
