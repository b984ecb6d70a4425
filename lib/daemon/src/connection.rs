//! One caller's connection: how long it may stay open, and whether it counts towards its port's limit.

use std::{net::IpAddr, sync::Arc, time::Duration};

use parking_lot::Mutex;
use tokio::time::{Instant, sleep_until};

/// The connection that a request came by, as a request extension.
#[derive(Clone, Debug)]
pub struct Connection {
    /// The caller's address.
    pub peer: IpAddr,
    terms: Arc<Mutex<Terms>>,
}

#[derive(Debug)]
struct Terms {
    closes_at: Instant,
    is_apart: bool,
}

impl Connection {
    pub(crate) fn new(peer: IpAddr, lifetime: Duration) -> Self {
        let terms = Terms { closes_at: Instant::now() + lifetime, is_apart: false };
        Self { peer, terms: Arc::new(Mutex::new(terms)) }
    }

    /// Takes the connection out of its port's count, so that it neither displaces another caller nor is displaced. It may
    /// stay open for `lifetime`, and may then serve another request. The handler must limit such connections itself.
    pub fn set_apart(&self, lifetime: Duration) {
        *self.terms.lock() = Terms { closes_at: Instant::now() + lifetime, is_apart: true };
    }

    pub(crate) fn is_apart(&self) -> bool {
        self.terms.lock().is_apart
    }

    /// Notes that a request has begun. A connection that was set apart is closed after it, unless its handler sets the
    /// connection apart again.
    pub(crate) fn on_request(&self) {
        self.terms.lock().is_apart = false;
    }

    /// Ends when the connection has been open for as long as it may.
    pub(crate) async fn expired(&self) {
        loop {
            let closes_at = self.terms.lock().closes_at;
            if closes_at <= Instant::now() {
                return;
            }
            sleep_until(closes_at).await;
        }
    }
}
