//! The machines that ask for DHCP and get no answer.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use arpscope_model::{Evidence, FaultKind};
use arpscope_notation::Mac;

use crate::Terms;

const MAX_ASKERS: usize = 256;
/// Fewer machines than this are strays.
const CROWD: usize = 3;
/// A machine asks in vain once it has asked this often, over this long. Windows asks at 0, 4, 12 and 28 seconds.
const TRIES: u32 = 3;
const PATIENCE: Duration = Duration::from_secs(25);
/// A client waits at most 65 seconds between tries (RFC 2131, section 4.1).
const LONGEST_BACKOFF: Duration = Duration::from_secs(70);

struct Asker {
    first: Instant,
    last: Instant,
    tries: u32,
    /// Another machine has had a lease meanwhile, so the server is refusing this one, and is not silent.
    is_passed_over: bool,
}

impl Asker {
    fn asks_in_vain(&self) -> bool {
        self.tries >= TRIES && self.last >= self.first + PATIENCE
    }
}

#[derive(Default)]
pub(crate) struct Askers(BTreeMap<Mac, Asker>);

impl Askers {
    pub(crate) fn on_discover(&mut self, client: Mac, now: Instant) {
        if self.0.len() >= MAX_ASKERS && !self.0.contains_key(&client) {
            let Some((&newest, _)) = self.0.iter().find(|(_, asker)| asker.tries == 1) else { return };
            self.0.remove(&newest);
        }
        let asker = self.0.entry(client).or_insert(Asker { first: now, last: now, tries: 0, is_passed_over: false });
        asker.last = now;
        asker.tries = asker.tries.saturating_add(1);
    }

    /// Notes that a machine was offered an address, whether or not it takes it.
    pub(crate) fn on_answered(&mut self, client: Mac) {
        self.0.remove(&client);
    }

    /// Notes that some machine has taken one of the segment's addresses.
    pub(crate) fn on_lease_taken(&mut self) {
        for asker in self.0.values_mut() {
            asker.is_passed_over |= asker.asks_in_vain();
        }
    }

    pub(crate) fn review(&mut self, terms: &Terms, now: Instant) -> Option<Evidence> {
        self.0.retain(|_, asker| now < asker.last + terms.lull().max(LONGEST_BACKOFF));
        let unanswered = self.0.iter().filter(|(_, asker)| asker.asks_in_vain() && !asker.is_passed_over);
        let mut unanswered: Vec<(Instant, Mac)> = unanswered.map(|(&mac, asker)| (asker.first, mac)).collect();
        unanswered.sort_unstable();
        let clients: Vec<Mac> = unanswered.into_iter().take(Evidence::MAX_CLIENTS).map(|(_, mac)| mac).collect();
        (clients.len() >= CROWD).then(|| Evidence { clients, ..Evidence::new(FaultKind::DhcpSilent, None, None) })
    }
}
