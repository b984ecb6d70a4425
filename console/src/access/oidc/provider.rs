//! The exchanges with an OpenID Connect provider. They block, so each runs on a thread of its own.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, NonceVerifier, OAuth2TokenResponse, PkceCodeChallenge, PkceCodeVerifier,
    RedirectUrl, RefreshToken, RequestTokenError, Scope, TokenResponse,
    core::{CoreAuthenticationFlow, CoreClient, CoreIdToken, CoreProviderMetadata, CoreTokenResponse},
    url::Url,
};
use serde::{Deserialize, Serialize};

use super::{
    args::OidcArgs,
    claims::{self, Claims},
};
use crate::access::User;

/// Dex and Authelia give groups only for this scope, and others refuse a scope that they don't know.
const GROUPS_SCOPE: &str = "groups";
/// The most seconds between two renewals, where a refresh token makes them cost the user nothing.
const LONGEST_WITH_REFRESH: i64 = 15 * 60;
/// The fewest seconds that a provider's word holds, so that a browser is not sent round in circles.
const SHORTEST: i64 = 2;

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// The state of a sign-in, which the browser keeps while it visits the provider.
#[derive(Serialize, Deserialize)]
pub(crate) struct Attempt {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    /// The page that was first asked for.
    pub(crate) destination: String,
    pub(crate) scopes: Scopes,
}

/// Which scopes a sign-in asks for.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Scopes {
    Configured,
    /// Also [`GROUPS_SCOPE`], if the provider offers it.
    WithGroups,
}

impl Attempt {
    pub(crate) fn to_cookie(&self) -> String {
        BASE64.encode(serde_json::to_vec(self).unwrap_or_default())
    }

    /// The attempt in a cookie, if the provider's answer has its state.
    pub(crate) fn from_cookie(cookie: &str, state: &str) -> Option<Self> {
        let attempt: Self = serde_json::from_slice(&BASE64.decode(cookie).ok()?).ok()?;
        (attempt.state.secret() == state).then_some(attempt)
    }
}

/// A provider's word for someone. It holds only as long as the provider's token does.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Voucher {
    pub(crate) user: User,
    /// When the provider must be asked again, in seconds since 1970.
    pub(crate) until: i64,
    subject: String,
    /// Without one, only the user's browser can ask the provider again.
    pub(crate) refresh_token: Option<RefreshToken>,
}

pub(super) struct Provider {
    args: OidcArgs,
    issuer: IssuerUrl,
    callback: RedirectUrl,
    agent: ureq::Agent,
}

impl Provider {
    pub(super) fn new(args: OidcArgs, issuer: &str, url: &Url) -> anyhow::Result<Self> {
        let issuer = IssuerUrl::new(issuer.trim().to_owned()).context("--oidc-issuer is not a URL")?;
        let is_local = issuer.url().host_str().is_some_and(arpscope_api::is_loopback);
        ensure!(issuer.url().scheme() == "https" || is_local, "--oidc-issuer must begin with https://");
        let callback = RedirectUrl::from_url(url.join("/sign-in/callback").context("--url is not a web address")?);
        let config = ureq::Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(10)))
            .tls_config(crate::tls::trusting(args.oidc_ca_file.as_deref())?);
        Ok(Self { args, issuer, callback, agent: config.build().into() })
    }

    fn send(&self, request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
        let (head, mut body) = self.agent.run(request)?.into_parts();
        Ok(HttpResponse::from_parts(head, body.with_config().limit(1 << 20).read_to_vec()?))
    }

    /// Reads the provider's settings. Its keys are fetched each time, so a new key needs no restart.
    fn discover(&self) -> anyhow::Result<CoreProviderMetadata> {
        CoreProviderMetadata::discover(&self.issuer, &|request| self.send(request))
            .with_context(|| format!("cannot read the settings of {}", self.issuer.as_str()))
    }

    fn client(&self, metadata: CoreProviderMetadata) -> Client {
        let id = ClientId::new(self.args.oidc_client_id.clone().unwrap_or_default());
        let secret = self.args.oidc_client_secret.as_ref().map(|secret| ClientSecret::new(secret.trim().to_owned()));
        CoreClient::from_provider_metadata(metadata, id, secret).set_redirect_uri(self.callback.clone())
    }

    /// The URL of the provider's page, and what the browser must bring back from there.
    pub(super) fn begin(&self, destination: String, wanted: Scopes) -> anyhow::Result<(Url, Attempt)> {
        let metadata = self.discover()?;
        let mut names = self.args.oidc_scopes.clone();
        let offers_groups =
            metadata.scopes_supported().into_iter().flatten().any(|scope| scope.as_str() == GROUPS_SCOPE);
        let mut scopes = Scopes::Configured;
        if wanted == Scopes::WithGroups && offers_groups && !names.iter().any(|name| name == GROUPS_SCOPE) {
            names.push(GROUPS_SCOPE.to_owned());
            scopes = Scopes::WithGroups;
        }
        let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
        let (url, state, nonce) = self
            .client(metadata)
            .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
            .add_scopes(names.into_iter().map(Scope::new))
            .set_pkce_challenge(challenge)
            .url();
        Ok((url, Attempt { state, nonce, verifier, destination, scopes }))
    }

    pub(super) fn finish(&self, attempt: Attempt, code: String, now: i64) -> anyhow::Result<Voucher> {
        let client = self.client(self.discover()?);
        let request = client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(attempt.verifier);
        let tokens = request.request(&|request| self.send(request)).map_err(|error| match error {
            RequestTokenError::ServerResponse(refusal) => anyhow!("the provider refused the code ({refusal})"),
            other => anyhow::Error::from(other).context("the provider gave no token"),
        })?;
        let token = tokens.id_token().context("the provider gave no ID token")?;
        self.voucher(&client, &tokens, verified(&client, token, &attempt.nonce)?, now)
    }

    /// Asks the provider whether it still vouches for someone. None if it doesn't, and an error if it can't be asked.
    pub(super) fn renew(&self, old: &Voucher, now: i64) -> anyhow::Result<Option<Voucher>> {
        let Some(refresh_token) = &old.refresh_token else { return Ok(None) };
        let client = self.client(self.discover()?);
        let tokens = match client.exchange_refresh_token(refresh_token)?.request(&|request| self.send(request)) {
            Err(RequestTokenError::ServerResponse(refusal)) => {
                tracing::info!(user = old.user.name, "the provider will not renew a session: {refusal}");
                return Ok(None);
            }
            result => result.context("the provider gave no token")?,
        };
        // A renewal need not bring an ID token (OpenID Connect Core 1.0, section 12.2). UserInfo then has to do.
        let claims = match tokens.id_token() {
            Some(token) => verified(&client, token, |_: Option<&Nonce>| Ok(()))?,
            None => Claims::from_iter([("sub".to_owned(), old.subject.as_str().into())]),
        };
        let mut new = self.voucher(&client, &tokens, claims, now)?;
        new.refresh_token.get_or_insert_with(|| refresh_token.clone());
        // If less is known than before, the user's browser had better ask.
        let is_as_good = new.subject == old.subject && new.user.hints.len() <= old.user.hints.len();
        Ok(is_as_good.then_some(new))
    }

    fn voucher(
        &self,
        client: &Client,
        tokens: &CoreTokenResponse,
        mut claims: Claims,
        now: i64,
    ) -> anyhow::Result<Voucher> {
        if !self.args.suffice(&claims)
            && let Some(url) = client.user_info_url()
            && let Err(error) = self.user_info(url, tokens).and_then(|more| claims::add_user_info(&mut claims, more))
        {
            tracing::warn!("cannot use the provider's UserInfo: {error:#}");
        }
        // The lifetime is the difference of two of the provider's times, so its clock may differ from ours.
        let time = |name: &str| claims.get(name)?.as_i64();
        let lifetimes = [
            time("exp").zip(time("iat")).map(|(expires, issued)| expires.saturating_sub(issued)),
            tokens.expires_in().and_then(|lifetime| lifetime.as_secs().try_into().ok()),
            tokens.refresh_token().map(|_| LONGEST_WITH_REFRESH),
        ];
        let lifetime = lifetimes.into_iter().flatten().min().unwrap_or(LONGEST_WITH_REFRESH);
        Ok(Voucher {
            user: self.args.user(&claims)?,
            until: now.saturating_add(lifetime.max(SHORTEST)),
            subject: claims::subject(&claims)?.to_owned(),
            refresh_token: tokens.refresh_token().cloned(),
        })
    }

    fn user_info(&self, url: &str, tokens: &CoreTokenResponse) -> anyhow::Result<Claims> {
        let authorization = format!("Bearer {}", tokens.access_token().secret());
        let request = http::Request::get(url).header(http::header::AUTHORIZATION, authorization);
        let answer = self.send(request.body(Vec::new())?)?;
        ensure!(answer.status().is_success(), "it answers {}", answer.status());
        serde_json::from_slice(answer.body()).context("its answer is not plain JSON, so have the provider not sign it")
    }
}

/// An ID token's claims. Their names are configurable, so they are read from the verified token as plain JSON.
fn verified(client: &Client, token: &CoreIdToken, nonce: impl NonceVerifier) -> anyhow::Result<Claims> {
    let verifier = client.id_token_verifier().set_other_audience_verifier_fn(|_| true);
    token.claims(&verifier, nonce).context("the ID token is not valid")?;
    let claims = serde_json::from_slice(&BASE64.decode(token.to_string().split('.').nth(1).unwrap_or_default())?)?;
    claims::require_issued_to(&claims, client.client_id())?;
    Ok(claims)
}
