//! Sessions. The browser holds a random key, and the database holds its hash and a credential sealed with it. So a
//! copy of the database signs nobody in, and signing out ends the session for every copy of the cookie.

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use hashlink::LruCache;
use parking_lot::Mutex;
use ring::{
    aead::{Aad, CHACHA20_POLY1305, LessSafeKey, Nonce, UnboundKey},
    digest::{SHA256, digest},
    rand::{SystemRandom, generate},
};

use super::Credential;
use crate::store::{Store, StoredSession};

/// How long a session lasts, in seconds. This covers a long shift.
const LIFETIME: i64 = 12 * 3600;
const MAX_REMEMBERED: usize = 4096;

/// The random key that the cookie holds. A key seals only one message, so the nonce can be a constant.
struct Key([u8; 32]);

impl Key {
    fn read(cookie: &str) -> Option<Self> {
        Some(Self(BASE64.decode(cookie).ok()?.try_into().ok()?))
    }

    fn id(&self) -> String {
        BASE64.encode(digest(&SHA256, &self.0))
    }

    fn cipher(&self) -> Option<(LessSafeKey, Nonce)> {
        Some((
            LessSafeKey::new(UnboundKey::new(&CHACHA20_POLY1305, &self.0).ok()?),
            Nonce::assume_unique_for_key([0; 12]),
        ))
    }

    fn seal(&self, credential: &Credential) -> Option<String> {
        let (key, nonce) = self.cipher()?;
        let mut bytes = serde_json::to_vec(credential).ok()?;
        key.seal_in_place_append_tag(nonce, Aad::empty(), &mut bytes).ok()?;
        Some(BASE64.encode(bytes))
    }

    fn open(&self, sealed: &str) -> Option<Credential> {
        let (key, nonce) = self.cipher()?;
        let mut bytes = BASE64.decode(sealed).ok()?;
        serde_json::from_slice(key.open_in_place(nonce, Aad::empty(), &mut bytes).ok()?).ok()
    }
}

pub(crate) struct Sessions {
    store: Store,
    /// Recently read sessions by id, so that people stay signed in while the database is down.
    remembered: Mutex<LruCache<String, StoredSession>>,
}

impl Sessions {
    pub(super) fn new(store: Store) -> Self {
        Self { store, remembered: Mutex::new(LruCache::new(MAX_REMEMBERED)) }
    }

    /// Begins a session, and returns the value for its cookie.
    pub(crate) async fn begin(&self, owner: &str, credential: &Credential, now: i64) -> anyhow::Result<String> {
        let key = Key(generate(&SystemRandom::new()).map_err(|_| anyhow!("there are no random numbers"))?.expose());
        let sealed = key.seal(credential).ok_or_else(|| anyhow!("the credential can't be sealed"))?;
        self.store.add_session(&key.id(), owner, &sealed, now + LIFETIME).await?;
        Ok(BASE64.encode(key.0))
    }

    /// The credential of a cookie's session. None if the session has ended or never existed. With `is_store_down`, a
    /// remembered session is used without waiting for the database.
    pub(crate) async fn credential(
        &self,
        cookie: &str,
        is_store_down: bool,
        now: i64,
    ) -> anyhow::Result<Option<Credential>> {
        let Some(key) = Key::read(cookie) else { return Ok(None) };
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
        let credential = key.open(&session.sealed);
        remembered.insert(key.id(), session);
        Ok(credential)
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
        let token = Credential::Token("secret".to_owned());
        let sealed = key.seal(&token).unwrap();
        assert!(key.open(&sealed) == Some(token));
        assert!(Key([2; 32]).open(&sealed).is_none());
        assert!(Key::read(&key.id()).unwrap().open(&sealed).is_none());
    }
}
