//! Sessions. The browser holds a random key, and the database holds its hash and a credential sealed with it. So a
//! copy of the database signs nobody in, and signing out ends the session for every copy of the cookie.

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use hashlink::LruCache;
use parking_lot::Mutex;
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, NONCE_LEN, Nonce, UnboundKey},
    digest::{SHA256, digest},
    rand::{SystemRandom, generate},
};

use serde::{Deserialize, Serialize};

use super::{
    Credential,
    oidc::{Oidc, Voucher},
};
use crate::store::{Store, StoredSession};

/// How long a session lasts, in seconds. This covers a long shift.
const LIFETIME: i64 = 12 * 3600;
const MAX_REMEMBERED: usize = 4096;

/// What a session holds.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) enum Session {
    /// A bearer token, which the API server checks again and again.
    Token(String),
    Vouched(Voucher),
}

/// What a cookie is worth.
pub(crate) enum Resumed {
    Valid(Credential),
    /// The provider's word has run out, and the browser has to fetch a new one.
    Lapsed,
    /// The provider's word has run out, and the provider can't be asked.
    ProviderDown(anyhow::Error),
    Ended,
}

/// The random key that the cookie holds.
struct Key([u8; 32]);

impl Key {
    fn read(cookie: &str) -> Option<Self> {
        Some(Self(BASE64.decode(cookie).ok()?.try_into().ok()?))
    }

    fn id(&self) -> String {
        BASE64.encode(digest(&SHA256, &self.0))
    }

    fn cipher(&self) -> Option<LessSafeKey> {
        Some(LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &self.0).ok()?))
    }

    /// A random nonce, followed by the encrypted session.
    fn seal(&self, session: &Session) -> anyhow::Result<String> {
        let seal = || {
            let nonce: [u8; NONCE_LEN] = generate(&SystemRandom::new()).ok()?.expose();
            let mut bytes = serde_json::to_vec(session).ok()?;
            self.cipher()?
                .seal_in_place_append_tag(Nonce::assume_unique_for_key(nonce), Aad::empty(), &mut bytes)
                .ok()?;
            Some(BASE64.encode([&nonce[..], &bytes].concat()))
        };
        seal().ok_or_else(|| anyhow!("the session can't be sealed"))
    }

    fn open(&self, sealed: &str) -> Option<Session> {
        let mut bytes = BASE64.decode(sealed).ok()?;
        let (nonce, rest) = bytes.split_first_chunk_mut()?;
        let nonce = Nonce::assume_unique_for_key(*nonce);
        serde_json::from_slice(self.cipher()?.open_in_place(nonce, Aad::empty(), rest).ok()?).ok()
    }
}

pub(crate) struct Sessions {
    store: Store,
    /// Recently read sessions by id, so that people stay signed in while the database is down.
    remembered: Mutex<LruCache<String, StoredSession>>,
    /// A session is renewed under the lock that its key picks, because a refresh token may work only once.
    renewals: [tokio::sync::Mutex<()>; 16],
}

impl Sessions {
    pub(super) fn new(store: Store) -> Self {
        Self { store, remembered: Mutex::new(LruCache::new(MAX_REMEMBERED)), renewals: Default::default() }
    }

    /// Begins a session, and returns the value for its cookie.
    pub(crate) async fn begin(&self, owner: &str, session: &Session, now: i64) -> anyhow::Result<String> {
        let key = Key(generate(&SystemRandom::new()).map_err(|_| anyhow!("there are no random numbers"))?.expose());
        let sealed = key.seal(session)?;
        self.store.add_session(&key.id(), owner, &sealed, now + LIFETIME).await?;
        Ok(BASE64.encode(key.0))
    }

    /// Finds a cookie's session. If the provider's word for it has run out, the provider is asked again.
    pub(crate) async fn resume(
        &self,
        cookie: &str,
        oidc: Option<&Oidc>,
        is_store_down: bool,
        now: i64,
    ) -> anyhow::Result<Resumed> {
        let Some(key) = Key::read(cookie) else { return Ok(Resumed::Ended) };
        let mut turn = None;
        loop {
            let (old, oidc) = match (self.read(&key, is_store_down, now).await?, oidc) {
                (Some(Session::Token(token)), _) => return Ok(Resumed::Valid(Credential::Token(token))),
                (Some(Session::Vouched(voucher)), Some(oidc)) => (voucher, oidc),
                _ => return Ok(Resumed::Ended),
            };
            if now < old.until {
                return Ok(Resumed::Valid(Credential::User(old.user)));
            }
            if old.refresh_token.is_none() {
                return Ok(Resumed::Lapsed);
            }
            if turn.is_some() {
                return self.renew(&key, old, oidc, now).await;
            }
            // Whoever had the lock before may have renewed this session, so it is read again.
            turn = Some(self.renewals[usize::from(key.0[0]) % self.renewals.len()].lock().await);
        }
    }

    async fn renew(&self, key: &Key, mut old: Voucher, oidc: &Oidc, now: i64) -> anyhow::Result<Resumed> {
        let (voucher, resumed) = match oidc.renew(old.clone(), now).await {
            Ok(Some(new)) => (new.clone(), Resumed::Valid(Credential::User(new.user))),
            Ok(None) => {
                old.refresh_token = None;
                (old, Resumed::Lapsed)
            }
            Err(error) => return Ok(Resumed::ProviderDown(error)),
        };
        let sealed = key.seal(&Session::Vouched(voucher))?;
        if let Some(remembered) = self.remembered.lock().get_mut(&key.id()) {
            remembered.sealed.clone_from(&sealed);
        }
        if let Err(error) = self.store.update_session(&key.id(), &sealed).await {
            tracing::warn!("cannot store a renewed session: {error:#}");
        }
        Ok(resumed)
    }

    /// A session. None if it has ended or never existed. With `is_store_down`, a remembered session is used without
    /// waiting for the database.
    async fn read(&self, key: &Key, is_store_down: bool, now: i64) -> anyhow::Result<Option<Session>> {
        let known = self.remembered.lock().get(&key.id()).cloned();
        let row = match known {
            Some(row) if is_store_down => Some(row),
            Some(row) => self.store.session(&key.id()).await.unwrap_or(Some(row)),
            None => self.store.session(&key.id()).await?,
        };
        let mut remembered = self.remembered.lock();
        let Some(session) = row.filter(|session| now < session.expires) else {
            remembered.remove(&key.id());
            return Ok(None);
        };
        let opened = key.open(&session.sealed);
        remembered.insert(key.id(), session);
        Ok(opened)
    }

    pub(crate) async fn end(&self, cookie: &str) -> anyhow::Result<()> {
        let Some(key) = Key::read(cookie) else { return Ok(()) };
        self.remembered.lock().remove(&key.id());
        self.store.remove_session(&key.id()).await
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_cookie_opens_a_stored_credential() {
        let key = Key([1; 32]);
        let token = Session::Token("secret".to_owned());
        let sealed = key.seal(&token).unwrap();
        assert!(matches!(key.open(&sealed), Some(Session::Token(token)) if token == "secret"));
        assert_ne!(key.seal(&token).unwrap(), sealed, "a key seals a session again at each renewal");
        assert!(Key([2; 32]).open(&sealed).is_none());
        assert!(Key::read(&key.id()).unwrap().open(&sealed).is_none());
    }
}
