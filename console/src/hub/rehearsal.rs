//! A hub with no database and no network, for tests and fuzzers. It takes a push through all that a real one does, from
//! decoding the body to recording history.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_api::{ClusterName, EdgeCluster};
use arpscope_fleet::{AddressMap, Claim};

use crate::{
    history::{self, Ledger},
    incidents::{self, Casebook},
    index::Index,
    intake::{
        Heard, Limits, Object, Refusal,
        amend::{self, Holding, Tally},
    },
    scope::Scope,
    store::ClusterRows,
    wire::{Digest, Key},
};

pub(crate) struct Rehearsal {
    pub(super) index: Index,
    pub(super) cluster: ClusterName,
    limits: Limits,
    pub(super) objects: BTreeMap<Key, (Tally, String)>,
    named_sites: BTreeSet<String>,
    ledgers: BTreeMap<String, Ledger>,
    casebooks: BTreeMap<String, Casebook>,
}

impl Rehearsal {
    /// A hub at which the cluster `shop` is enrolled.
    pub(crate) fn new(limits: Limits) -> Self {
        let index = Index::new(limits);
        let cluster = ClusterName::new("shop");
        index.set_enrolment(&cluster, Some(EdgeCluster::new(&cluster, Default::default())));
        Self {
            index,
            cluster,
            limits,
            objects: BTreeMap::new(),
            casebooks: BTreeMap::new(),
            named_sites: BTreeSet::new(),
            ledgers: BTreeMap::new(),
        }
    }

    /// Takes the body of a push, and gives the digest of all that the hub then holds.
    pub(crate) fn push(&mut self, body: &[u8], now: i64) -> Result<Digest, Refusal> {
        let push = amend::decode(body, &mut 0)?;
        let tallies = self.objects.iter().map(|(key, (tally, _))| (key.clone(), tally.clone())).collect();
        let keys = amend::patched(&push.changes, &tallies)?;
        let patched = keys.into_iter().map(|key| (key.clone(), self.objects[key].1.clone())).collect();
        let holding = Holding { tallies, patched, named_sites: self.named_sites.clone() };
        let amended = amend::amend(push.changes, holding, self.limits, &mut 0)?;

        self.named_sites = amended.named_sites;
        for key in amended.deleted {
            self.index.set_relayed(&self.cluster, &key, None, Object::decode(&self.cluster, &key, None));
            self.objects.remove(&key);
        }
        for (key, (tally, json)) in amended.stored {
            let object = Object::decode(&self.cluster, &key, Some(&json));
            self.index.set_relayed(&self.cluster, &key, Some(tally.digest.clone()), object);
            self.objects.insert(key, (tally, json));
        }
        self.index.change_cluster(&self.cluster, |cluster| {
            cluster.on_loaded(ClusterRows::default());
            cluster.on_heard(Heard { at: now, token: String::new() });
        });
        self.record(now);
        Ok(amended.holds)
    }

    fn record(&mut self, now: i64) {
        let sites = self.index.lock().take_unrecorded();
        for site in sites {
            assert_eq!(ClusterName::of(&site), Some(&*self.cluster), "a cluster spoke for another");
            let (observed, situation) = self.index.observe(&site, now);
            incidents::review(self.casebooks.entry(site.clone()).or_default(), &situation, |_| None, now);
            assert!(observed.observers.iter().all(|observer| ClusterName::of(&observer.name) == Some(&self.cluster)));
            let ledger = self.ledgers.entry(site.clone()).or_default();
            history::record(ledger, &observed, None, now);
            self.index
                .acknowledge(ledger.cursors.iter().filter_map(|(name, cursor)| Some((name.clone(), cursor.position?))));
            self.index.requests(&site, now);
        }
        for site in self.index.site_names(&Scope::All) {
            let view = self.index.view(&site);
            AddressMap::of(&view, &Claim::all(&view, arpscope_model::timestamp(now)));
            view.rows().for_each(drop);
        }
    }
}
