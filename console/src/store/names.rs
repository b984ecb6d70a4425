//! What a machine was called at some time in the past: the host name and the Device that it had then.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_fleet::{Declared, Profile, Role};
use arpscope_model::{Facts, Label};
use arpscope_notation::Mac;
use sqlx::Row;

use super::{
    Store,
    sql::{self, Sql},
    tenures::IDENTITY_CHANGES,
};
use crate::{history::Interval, scope::Scope};

/// The most changes of name that are read at once. The latest are kept.
const MAX_RENAMINGS: usize = 20_000;

/// A MAC at a Site.
type Place = (String, Mac);

/// A time in which a MAC was part of one Device.
struct Membership {
    device: String,
    time: Interval,
    declared_at: i64,
    /// The MAC that the Device has now.
    present_mac: Option<Mac>,
}

/// The names and Devices that some MACs have had.
#[derive(Default)]
pub(super) struct Names {
    /// When each MAC changed its name, latest first, with the name that it had until then.
    renamings: BTreeMap<Place, Vec<(i64, Option<Label>)>>,
    memberships: BTreeMap<Place, Vec<Membership>>,
    /// The profiles of the MACs that were not always what they are now, and of those that took their places.
    profiles: BTreeMap<Place, Profile>,
}

impl Names {
    /// A machine's profile as it was at some time. None if that is its profile now.
    pub(super) fn profile_at(&self, site: &str, mac: Mac, at: i64) -> Option<Profile> {
        let place = (site.to_owned(), mac);
        let mut profile = self.profiles.get(&place)?.clone();
        let renamings = self.renamings.get(&place).into_iter().flatten();
        if let Some((_, name)) = renamings.take_while(|(renamed, _)| at < *renamed).last() {
            // The MAC may have changed hands since, so its other facts may be someone else's.
            profile.facts = Facts { name: name.clone(), ..Facts::default() };
            profile.address_names.clear();
        }
        let Some(memberships) = self.memberships.get(&place) else { return Some(profile) };
        // A MAC's tenure with a later Device may reach back over its time with an earlier one.
        let then = memberships.iter().filter(|membership| membership.time.includes(at));
        match then.min_by_key(|membership| membership.declared_at) {
            Some(membership) if membership.time.until.is_none() => {}
            Some(membership) => profile.device = self.declared(site, membership),
            None => profile.device = None,
        }
        profile.role = match (profile.role, &profile.device) {
            (Role::Device, None) => Role::Unknown,
            (Role::Unknown | Role::Guest, Some(_)) => Role::Device,
            (role, _) => role,
        };
        Some(profile)
    }

    /// The register's entry for a Device that has gone on to another MAC, or has been deleted.
    fn declared(&self, site: &str, Membership { device, present_mac, .. }: &Membership) -> Option<Declared> {
        let present = present_mac.and_then(|mac| self.profiles.get(&(site.to_owned(), mac))?.device.clone());
        let key = arpscope_api::ObjectKey::from_path(device)?;
        present.or_else(|| Some(Declared::named(key)))
    }
}

impl Store {
    /// What these MACs have been called from `since` on.
    pub(super) async fn names(&self, scope: &Scope, macs: &BTreeSet<Mac>, since: i64) -> anyhow::Result<Names> {
        let mut names = Names::default();
        let mut altered = BTreeSet::new();
        let renamings = Sql::new(IDENTITY_CHANGES)
            .push("AND kind || '' = 'NameChanged' AND mac IN")
            .list(macs.iter().copied())
            .filtered_by_scope(scope)
            .with("AND at + 0 > ? ORDER BY at + 0 DESC, id DESC", [since]);
        for row in self.fetch(renamings.page(MAX_RENAMINGS)).await? {
            let mac = sql::parsed(&row, "mac")?;
            let old = row.try_get("old").ok().and_then(Label::new);
            names.renamings.entry((row.try_get("site")?, mac)).or_default().push((row.try_get("at")?, old));
            altered.insert(mac);
        }
        for ((site, device), tenures) in self.tenures_around(scope, macs).await? {
            let present_mac = tenures.iter().find(|tenure| tenure.declared.until.is_none()).map(|tenure| tenure.mac);
            for tenure in tenures.iter().filter(|tenure| macs.contains(&tenure.mac)) {
                let time = tenure.time();
                if since < time.since || time.until.is_some() {
                    altered.extend([tenure.mac].into_iter().chain(present_mac));
                }
                let membership =
                    Membership { device: device.clone(), time, declared_at: tenure.declared.since, present_mac };
                names.memberships.entry((site.clone(), tenure.mac)).or_default().push(membership);
            }
        }
        for stored in self.records(scope, &Vec::from_iter(altered)).await? {
            names.profiles.insert((stored.site, stored.mac), stored.record.profile);
        }
        Ok(names)
    }
}
