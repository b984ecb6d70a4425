//! What it means that history has no holder for an address at some time.

use std::net::IpAddr;

use super::{Console, Failure, now};
use crate::store::StoredHolding;

/// Why nobody can tell whether anything had the address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Doubt {
    /// The address is not among those that the Site's agents watch.
    NotWatched,
    /// No agent was watching then, or history does not reach back so far.
    NotRecorded,
    /// The last holder was in a gap.
    HolderUnobserved,
}

#[derive(Default)]
pub(super) struct Silence {
    /// None if the address was watched, and nothing answered.
    pub(super) doubt: Option<Doubt>,
    pub(super) last_holder: Option<StoredHolding>,
}

impl Silence {
    pub(super) fn is_observed(&self) -> bool {
        self.doubt.is_none()
    }
}

impl Console {
    /// Explains why an address has no holder at a time. None means now.
    pub(super) async fn silence(&self, site: &str, ip: IpAddr, at: Option<i64>) -> Result<Silence, Failure> {
        let now = now();
        let moment = at.unwrap_or(now);
        let last_holder = self.store.last_holder(site, ip, moment).await.map_err(Failure::of_store)?;
        let view = self.index.view(site);
        let lan = view.lan();
        let doubt = match ip {
            IpAddr::V6(_) => Some(Doubt::NotWatched),
            // With no report to go by, the targets are not known.
            IpAddr::V4(ip) if lan.segments().count() > 0 && !lan.segments().any(|own| own.whole.contains(ip)) => {
                Some(Doubt::NotWatched)
            }
            IpAddr::V4(ip) if at.is_none() && !lan.vouched_for().contains(ip) => Some(Doubt::NotRecorded),
            _ if at.is_some() && !self.store.was_observed(site, moment, now).await.map_err(Failure::of_store)? => {
                Some(Doubt::NotRecorded)
            }
            _ => last_holder.as_ref().filter(|held| held.is_unobserved).map(|_| Doubt::HolderUnobserved),
        };
        Ok(Silence { doubt, last_holder })
    }
}
