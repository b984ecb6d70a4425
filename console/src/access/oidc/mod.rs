//! Signing in through an OpenID Connect provider, by the authorization code flow with PKCE.

mod args;
mod claims;
mod provider;

use std::sync::Arc;

use openidconnect::url::Url;
use tokio::sync::Semaphore;

use self::provider::Provider;
pub(crate) use self::{
    args::OidcArgs,
    provider::{Attempt, Scopes, Voucher},
};

/// The most exchanges with the provider at once. There is a limit because anyone can begin to sign in.
const IN_FLIGHT: usize = 4;

pub(crate) struct Oidc {
    provider: Arc<Provider>,
    turns: Arc<Semaphore>,
}

impl Oidc {
    /// Sets up sign-in by OIDC, or returns None if no provider is configured. The provider is first contacted when
    /// someone signs in.
    pub(crate) fn new(args: OidcArgs, console_url: Option<&Url>) -> anyhow::Result<Option<Self>> {
        let (Some(issuer), Some(url)) = (args.oidc_issuer.clone(), console_url) else { return Ok(None) };
        let provider = Arc::new(Provider::new(args, &issuer, url)?);
        Ok(Some(Self { provider, turns: Arc::new(Semaphore::new(IN_FLIGHT)) }))
    }

    async fn exchange<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Provider) -> anyhow::Result<T> + Send + 'static,
    ) -> anyhow::Result<T> {
        let provider = self.provider.clone();
        let turn = self.turns.clone().acquire_owned().await?;
        let work = move || {
            let _turn = turn;
            work(&provider)
        };
        tokio::task::spawn_blocking(work).await?
    }

    /// Begins a sign-in. Returns the URL of the provider's page, and what the browser must bring back.
    pub(crate) async fn begin(&self, destination: String, scopes: Scopes) -> anyhow::Result<(Url, Attempt)> {
        self.exchange(move |provider| provider.begin(destination, scopes)).await
    }

    /// Completes a sign-in.
    pub(crate) async fn finish(&self, attempt: Attempt, code: String, now: i64) -> anyhow::Result<Voucher> {
        self.exchange(move |provider| provider.finish(attempt, code, now)).await
    }

    /// Asks the provider whether it still vouches for someone. None if it doesn't, and an error if it can't be asked.
    pub(super) async fn renew(&self, old: Voucher, now: i64) -> anyhow::Result<Option<Voucher>> {
        self.exchange(move |provider| provider.renew(&old, now)).await
    }
}
