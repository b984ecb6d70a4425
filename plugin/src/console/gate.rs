//! Keeping the forwarded port to the person who opened it. Every user of a machine can connect to its loopback.

use std::sync::atomic::{AtomicBool, Ordering};

use http::{HeaderMap, Uri, header};
use ring::{
    digest::{SHA256, digest},
    rand::{SystemRandom, generate},
};

/// What to do with a request.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Verdict {
    Forward,
    /// The URL holds a key, which is to be exchanged for this cookie.
    SetCookie(String),
    Refuse,
}

pub(super) struct Gate {
    /// The key that is printed. It works for as long as the command runs.
    pub(super) key: String,
    /// The key that the browser is started with. Others can read a command line, so it works only once.
    pub(super) ticket: String,
    is_ticket_used: AtomicBool,
    /// Browsers don't keep cookies apart by port, so the name holds it.
    cookie_name: String,
}

fn random_key() -> anyhow::Result<String> {
    let bytes = generate(&SystemRandom::new()).map_err(|_| anyhow::anyhow!("there are no random numbers"))?;
    Ok(format!("{:032x}", u128::from_ne_bytes(bytes.expose())))
}

/// Compares digests, so that the time taken says nothing of the secret.
fn is_same(given: &str, secret: &str) -> bool {
    digest(&SHA256, given.as_bytes()).as_ref() == digest(&SHA256, secret.as_bytes()).as_ref()
}

impl Gate {
    pub(super) fn new(port: u16) -> anyhow::Result<Self> {
        let cookie_name = format!("arpscope-{port}");
        Ok(Self { key: random_key()?, ticket: random_key()?, is_ticket_used: AtomicBool::new(false), cookie_name })
    }

    pub(super) fn judge(&self, uri: &Uri, headers: &HeaderMap) -> Verdict {
        let cookie = format!("{}={}", self.cookie_name, self.key);
        if let Some(given) = uri.query().and_then(|query| query.strip_prefix("key="))
            && (is_same(given, &self.key)
                || (is_same(given, &self.ticket) && !self.is_ticket_used.swap(true, Ordering::Relaxed)))
        {
            return Verdict::SetCookie(format!("{cookie}; Path=/; HttpOnly; SameSite=Lax"));
        }
        let values =
            |name: header::HeaderName| headers.get_all(name).into_iter().filter_map(|value| value.to_str().ok());
        let has_cookie =
            values(header::COOKIE).flat_map(|line| line.split(';')).any(|given| is_same(given.trim(), &cookie));
        let has_token = values(header::AUTHORIZATION).any(|given| is_same(given, &format!("Bearer {}", self.key)));
        if has_cookie || has_token { Verdict::Forward } else { Verdict::Refuse }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_browsers_ticket_works_once_and_is_no_token() {
        let gate = Gate::new(9714).unwrap();
        let judge = |query: &str, authorization: &str| {
            let headers = HeaderMap::from_iter([(header::AUTHORIZATION, authorization.parse().unwrap())]);
            gate.judge(&format!("/?{query}").parse().unwrap(), &headers)
        };
        assert_eq!(judge("", &format!("Bearer {}", gate.ticket)), Verdict::Refuse);
        assert!(matches!(judge(&format!("key={}", gate.ticket), ""), Verdict::SetCookie(_)));
        assert_eq!(judge(&format!("key={}", gate.ticket), ""), Verdict::Refuse);
        assert_eq!(judge("", &format!("Bearer {}", gate.key)), Verdict::Forward);
    }
}
