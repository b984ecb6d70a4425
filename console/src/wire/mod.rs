//! What a relay and its hub say to each other. The two may be of different releases, so a field is never renamed, a new
//! one needs a default, and an unknown one is ignored. `docs/clusters.md` describes the exchange.
//!
//! The hub keeps a copy of the cluster's objects, each under a [`Key`] and with a [`Digest`]. The relay pushes merge
//! patches to that copy. Neither side needs to remember the other: either can compare digests and carry on.

mod edit;
mod key;

use std::{collections::BTreeMap, fmt::Write};

use arpscope_api::{Sequence, sha256};
use arpscope_fleet::Freshness;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub(crate) use self::{
    edit::{Action, Edit, Outcome},
    key::{Key, Kind},
};

/// GET gives a [`Listing`]. POST takes a [`Push`], compressed with zlib, and gives a [`Stored`].
pub(crate) const OBJECTS_PATH: &str = "/relay/v1/objects";
/// GET takes a [`Wait`] as its query, and gives a [`Briefing`] when there is something new or the time is up.
pub(crate) const ORDERS_PATH: &str = "/relay/v1/orders";
/// The header with the UID of the relay's `kube-system`, which tells two clusters with one token apart.
pub(crate) const CLUSTER_UID: &str = "arpscope-cluster";
/// The longest that a hub holds a request for orders. Most proxies give up after a minute.
pub(crate) const LONGEST_WAIT: u64 = 50;

/// Stands for one version of something. Only the side that made a digest knows what it is of.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(transparent)]
pub(crate) struct Digest(pub(crate) String);

impl Digest {
    const DIGITS: usize = 16;

    pub(crate) fn of(text: &str) -> Self {
        Self(sha256(text.as_bytes())[..Self::DIGITS].to_owned())
    }

    /// The digest of a whole copy, from its objects in order. Both sides work this one out.
    pub(crate) fn of_all<'a>(objects: impl IntoIterator<Item = (&'a Key, &'a Self)>) -> Self {
        let mut lines = String::new();
        for (key, Self(digest)) in objects {
            _ = writeln!(lines, "{key} {digest}");
        }
        Self::of(&lines)
    }

    pub(crate) fn is_well_formed(&self) -> bool {
        self.0.len() <= 64 && self.0.bytes().all(|digit| digit.is_ascii_hexdigit())
    }
}

/// The object that a relay adds about itself.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RelayReport {
    pub(crate) version: String,
    pub(crate) cluster_uid: String,
    pub(crate) allows_edits: bool,
    pub(crate) freshness: Freshness,
    /// Why the relay's own copy is out of date.
    pub(crate) trouble: Option<Trouble>,
    /// How far the cluster's clock is ahead of the hub's.
    pub(crate) clock_error_minutes: i32,
}

/// Why a cluster's reports are not kept up to date.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Trouble {
    pub(crate) since: Timestamp,
    pub(crate) cause: String,
}

/// The objects that the hub holds.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Listing {
    pub(crate) objects: BTreeMap<Key, Digest>,
}

/// Changes to the hub's copy, which are stored all or none.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Push {
    pub(crate) changes: Vec<Change>,
    /// The digest of all that the relay has. If the hub's copy then has the same, the cluster counts as heard.
    pub(crate) has: Digest,
    /// What came of the hub's edits.
    pub(crate) outcomes: Vec<Outcome>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Change {
    pub(crate) key: Key,
    /// The version that `patch` applies to. None if `patch` is the whole object.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) base: Option<Digest>,
    /// The new version. None if the object is gone.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) digest: Option<Digest>,
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub(crate) patch: Value,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Stored {
    /// The digest of the hub's whole copy.
    pub(crate) holds: Digest,
}

/// A request for orders, which is also the relay's sign of life.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Wait {
    /// As in [`Push`].
    pub(crate) has: Digest,
    /// The digest of the last orders that the relay got.
    pub(crate) seen: Digest,
    /// For how many seconds the hub may hold the request.
    pub(crate) seconds: u64,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Briefing {
    pub(crate) holds: Digest,
    /// The digest of the orders.
    pub(crate) seen: Digest,
    /// The hub's time, in seconds since 1970.
    pub(crate) now: i64,
    #[serde(flatten)]
    pub(crate) orders: Orders,
}

/// All that a hub can ask of a cluster. An order is repeated until it is done with.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Orders {
    /// The first journal entry that the hub lacks, by the name of the node or `namespace/name` of the Arpscan.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) backlogs: BTreeMap<String, Sequence>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) edits: Vec<Edit>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(crate) erased: Vec<Erased>,
}

/// The hub's answer to a marker of a machine to forget.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Erased {
    /// The Site, as its own cluster calls it.
    pub(crate) site: String,
    pub(crate) id: String,
    pub(crate) outcome: arpscope_api::ErasureOutcome,
}

/// The body of any answer but a success.
#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct Refused {
    pub(crate) error: String,
}
