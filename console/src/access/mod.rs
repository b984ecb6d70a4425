//! Who is asking, and what Kubernetes lets them see and do. The console keeps no users and no roles of its own.

mod grants;
mod oidc;
mod review;
mod session;
mod user;

use std::{
    collections::BTreeSet,
    sync::Arc,
    time::{Duration, Instant},
};

use hashlink::LruCache;
use parking_lot::Mutex;

use self::{
    grants::Grants,
    review::{Reviewer, Unit},
};
pub(crate) use self::{
    oidc::{Attempt, Oidc, OidcArgs, Scopes},
    review::{Response, Verb},
    session::{Resumed, Session, Sessions},
    user::{Credential, User, bearer_token},
};
use crate::{
    index::{Cluster, Index, State},
    scope::Scope,
    store::Store,
};

/// How long an answer from the API server is cached. A revoked token or permission may still work for this long.
const CACHE_TTL: Duration = Duration::from_secs(10);
/// The most credentials whose answers are kept.
const MAX_CACHED: usize = 1024;

#[derive(Debug)]
pub(crate) struct Viewer {
    /// The signed-in user. None on the local port, which has no sign-in.
    pub(crate) user: Option<User>,
    pub(crate) scope: Scope,
    /// The groups that the user is granted. Their Sites are in `scope`.
    groups: BTreeSet<String>,
}

impl Viewer {
    /// Someone who has not signed in, and may see all there is.
    pub(crate) fn of_everything() -> Self {
        Self { user: None, scope: Scope::All, groups: BTreeSet::new() }
    }

    /// The user's name in RBAC. Empty on the local port.
    pub(crate) fn name(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.name)
    }

    /// Whether the viewer may know of another cluster, which may have no Sites yet.
    pub(crate) fn may_see(&self, cluster: &Cluster) -> bool {
        self.scope == Scope::All
            || cluster.group().is_some_and(|group| self.groups.contains(group))
            || cluster.sites.iter().any(|site| self.scope.includes(site))
    }

    /// The groups in which the viewer may see something, in order.
    pub(crate) fn visible_groups(&self, state: &State) -> Vec<String> {
        let Scope::Sites(sites) = &self.scope else { return state.groups().into_iter().collect() };
        let of_sites = sites.iter().filter_map(|site| state.group_of(site));
        let groups: BTreeSet<&str> = of_sites.chain(self.groups.iter().map(String::as_str)).collect();
        groups.into_iter().map(String::from).collect()
    }
}

/// The cached result of checking a credential.
struct CachedViewer {
    viewer: Arc<Viewer>,
    checked: Instant,
}

/// One credential's place in the cache. The lock makes simultaneous requests share one look-up.
type Slot = Arc<tokio::sync::Mutex<Option<CachedViewer>>>;

pub(crate) struct Access {
    reviewer: Reviewer,
    grants: Grants,
    index: Arc<Index>,
    pub(crate) sessions: Sessions,
    cache: Mutex<LruCache<Credential, Slot>>,
}

impl Access {
    pub(crate) fn new(kube: kube::Client, store: Store, index: Arc<Index>) -> Self {
        Self {
            reviewer: Reviewer::new(kube),
            grants: Grants::default(),
            index,
            sessions: Sessions::new(store),
            cache: Mutex::new(LruCache::new(MAX_CACHED)),
        }
    }

    fn slot(&self, credential: &Credential) -> Slot {
        let mut cache = self.cache.lock();
        let slot = cache.get(credential).cloned().unwrap_or_default();
        cache.insert(credential.clone(), slot.clone());
        slot
    }

    /// Finds who a credential belongs to, and what they may see. None for a token that the API server does not accept.
    /// An error means that the API server could not be asked.
    pub(crate) async fn viewer(&self, credential: &Credential) -> anyhow::Result<Option<Arc<Viewer>>> {
        let slot = self.slot(credential);
        let mut cached = slot.lock().await;
        if let Some(fresh) = cached.as_ref().filter(|cached| cached.checked.elapsed() < CACHE_TTL) {
            return Ok(Some(fresh.viewer.clone()));
        }
        let user = match credential {
            Credential::User(user) => Some(user.clone()),
            Credential::Token(token) => self.reviewer.user(token).await?,
        };
        let Some(user) = user else {
            self.cache.lock().remove(credential);
            return Ok(None);
        };
        // Don't cache the result before the fleet has been read, since there were no Sites to ask about.
        let is_fleet_read = self.index.lock().knows_every_site();
        let viewer = Arc::new(self.viewer_for(user).await?);
        if is_fleet_read {
            *cached = Some(CachedViewer { viewer: viewer.clone(), checked: Instant::now() });
        }
        Ok(Some(viewer))
    }

    /// Follows the roles that grant Sites and groups, for ever.
    pub(crate) async fn follow_grants(&self, kube: &kube::Client) {
        self.grants.follow(kube).await;
    }

    /// Asks the API server what a user may see.
    async fn viewer_for(&self, user: User) -> anyhow::Result<Viewer> {
        if self.reviewer.may_see(&user, Unit::Site, None).await? {
            return Ok(Viewer { user: Some(user), ..Viewer::of_everything() });
        }
        let named = self.grants.named_for(&user);
        let mut groups = self.index.lock().groups();
        if !groups.is_empty() && !self.reviewer.may_see(&user, Unit::Group, None).await? {
            groups.retain(|group| named.as_ref().is_none_or(|named| named.groups.contains(group)));
            groups = self.reviewer.visible(&user, Unit::Group, groups).await?;
        }
        let mut sites = BTreeSet::new();
        let mut candidates = BTreeSet::new();
        {
            let state = self.index.lock();
            for (site, _) in state.fleet.sites() {
                if state.group_of(site).is_some_and(|group| groups.contains(group)) {
                    sites.insert(site.to_owned());
                } else if named.as_ref().is_none_or(|named| named.sites.contains(site)) {
                    candidates.insert(site.to_owned());
                }
            }
        }
        sites.append(&mut self.reviewer.visible(&user, Unit::Site, candidates).await?);
        Ok(Viewer { user: Some(user), scope: Scope::Sites(sites), groups })
    }

    pub(crate) async fn may_respond(&self, user: &User, response: Response, site: &str) -> anyhow::Result<bool> {
        self.reviewer.may_respond(user, response, site).await
    }

    /// Whether a viewer may apply `verb` to the named Device. `name` is None when creating one.
    pub(crate) async fn may_write(
        &self,
        viewer: &Viewer,
        verb: Verb,
        namespace: &str,
        name: Option<&str>,
    ) -> anyhow::Result<bool> {
        match &viewer.user {
            Some(user) => self.reviewer.may_write(user, verb, namespace, name).await,
            None => Ok(false),
        }
    }
}
