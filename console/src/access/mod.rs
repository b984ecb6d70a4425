//! Who is asking, and what Kubernetes lets them see and do. The console keeps no users and no roles of its own.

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

use self::review::Reviewer;
pub(crate) use self::{
    oidc::{Attempt, Oidc, OidcArgs, Scopes},
    review::Verb,
    session::{Resumed, Session, Sessions},
    user::{Credential, User},
};
use crate::{index::Index, scope::Scope, store::Store};

/// How long an answer from the API server is cached. A revoked token or permission may still work for this long.
const CACHE_TTL: Duration = Duration::from_secs(10);
/// Limits surveys, in Sites a second. RBAC can't list the Sites that someone may see, so for a person who may not see
/// them all, a survey asks about every Site in turn. Between surveys, only the Sites that they could already see are
/// checked again.
const SURVEY_RATE: u32 = 5;
/// The most credentials whose answers are kept.
const MAX_CACHED: usize = 1024;

#[derive(Debug)]
pub(crate) struct Viewer {
    /// The signed-in user. None on the local port, which has no sign-in.
    pub(crate) user: Option<User>,
    pub(crate) scope: Scope,
}

/// The cached result of checking a credential.
struct CachedViewer {
    viewer: Arc<Viewer>,
    checked: Instant,
    /// When every Site was last asked about.
    surveyed: Instant,
}

/// One credential's place in the cache. The lock makes simultaneous requests share one look-up.
type Slot = Arc<tokio::sync::Mutex<Option<CachedViewer>>>;

pub(crate) struct Access {
    reviewer: Reviewer,
    index: Arc<Index>,
    pub(crate) sessions: Sessions,
    cache: Mutex<LruCache<Credential, Slot>>,
}

impl Access {
    pub(crate) fn new(kube: kube::Client, store: Store, index: Arc<Index>) -> Self {
        Self {
            reviewer: Reviewer::new(kube),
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
        let (scope, surveyed) = self.scope(&user, cached.as_ref()).await?;
        let viewer = Arc::new(Viewer { user: Some(user), scope });
        // Don't cache the result before the fleet has been read, since there were no Sites to ask about.
        if self.index.lock().can_serve() {
            *cached = Some(CachedViewer { viewer: viewer.clone(), checked: Instant::now(), surveyed });
        }
        Ok(Some(viewer))
    }

    /// The Sites that a user may see, and the time at which every Site was last asked about.
    async fn scope(&self, user: &User, last: Option<&CachedViewer>) -> anyhow::Result<(Scope, Instant)> {
        if self.reviewer.may_see(user, None).await? {
            return Ok((Scope::All, Instant::now()));
        }
        let all: BTreeSet<String> = self.index.lock().fleet.sites().map(|(name, _)| name.to_owned()).collect();
        let survey_interval = Duration::from_secs(all.len() as u64) / SURVEY_RATE;
        let (candidates, surveyed) = match last.map(|last| (&last.viewer.scope, last.surveyed)) {
            Some((Scope::Sites(sites), surveyed)) if surveyed.elapsed() < survey_interval => (sites.clone(), surveyed),
            _ => (all, Instant::now()),
        };
        Ok((Scope::Sites(self.reviewer.visible(user, candidates).await?), surveyed))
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
