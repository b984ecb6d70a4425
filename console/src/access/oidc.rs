//! Signing in through an OpenID Connect provider, by the authorization code flow with PKCE.

use std::{path::PathBuf, sync::Arc, time::Duration};

use anyhow::{Context, bail, ensure};
use arpscope_api::read_certificates;
use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use openidconnect::{
    AuthorizationCode, ClientId, ClientSecret, CsrfToken, EndpointMaybeSet, EndpointNotSet, EndpointSet, HttpRequest,
    HttpResponse, IssuerUrl, Nonce, PkceCodeChallenge, PkceCodeVerifier, RedirectUrl, Scope, TokenResponse,
    core::{CoreAuthenticationFlow, CoreClient, CoreProviderMetadata},
    url::Url,
};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::sync::Semaphore;
use ureq::tls::{Certificate, RootCerts, TlsConfig};

use super::User;

/// The most exchanges with the provider at once. There is a limit because anyone can begin to sign in.
const IN_FLIGHT: usize = 4;

#[derive(Debug, clap::Args)]
#[command(next_help_heading = "Sign-in by OpenID Connect")]
pub(crate) struct OidcArgs {
    /// The provider. Without one, people sign in only with Kubernetes tokens
    #[arg(long, value_name = "URL", requires_all = ["oidc_client_id", "url"])]
    oidc_issuer: Option<String>,

    /// Where people open the console. Register URL/sign-in/callback with the provider
    #[arg(long, value_name = "URL")]
    url: Option<Url>,

    /// The console's name at the provider
    #[arg(long, value_name = "ID", requires = "oidc_issuer")]
    oidc_client_id: Option<String>,

    /// Its secret, unless it is a public client
    #[arg(long, value_name = "SECRET", env = "ARPSCOPE_OIDC_CLIENT_SECRET", hide_env_values = true)]
    oidc_client_secret: Option<String>,

    /// What to ask for besides openid
    #[arg(long, value_name = "SCOPE", value_delimiter = ',', default_value = "email,profile")]
    oidc_scopes: Vec<String>,

    /// The claim that names a user to RBAC
    #[arg(long, value_name = "CLAIM", default_value = "email")]
    oidc_username_claim: String,

    /// The claim that lists their groups
    #[arg(long, value_name = "CLAIM", default_value = "groups")]
    oidc_groups_claim: String,

    /// What goes before each of those names, to keep them apart from the cluster's own
    #[arg(long, value_name = "TEXT", default_value = "oidc:")]
    oidc_prefix: String,

    /// The certificates to trust for the provider [default: the public authorities]
    #[arg(long, value_name = "FILE")]
    oidc_ca_file: Option<PathBuf>,
}

type Client =
    CoreClient<EndpointSet, EndpointNotSet, EndpointNotSet, EndpointNotSet, EndpointMaybeSet, EndpointMaybeSet>;

/// The state of a sign-in, which the browser keeps while it visits the provider.
#[derive(Serialize, Deserialize)]
struct Attempt {
    state: CsrfToken,
    nonce: Nonce,
    verifier: PkceCodeVerifier,
    destination: String,
}

struct Provider {
    args: OidcArgs,
    issuer: IssuerUrl,
    callback: RedirectUrl,
    agent: ureq::Agent,
}

pub(crate) struct Oidc {
    provider: Arc<Provider>,
    turns: Arc<Semaphore>,
}

impl Oidc {
    /// Sets up sign-in by OIDC, or returns None if no provider is configured. The provider is first contacted when
    /// someone signs in.
    pub(crate) fn new(args: OidcArgs) -> anyhow::Result<Option<Self>> {
        let (Some(issuer), Some(url)) = (&args.oidc_issuer, &args.url) else { return Ok(None) };
        let issuer = IssuerUrl::new(issuer.trim().to_owned()).context("--oidc-issuer is not a URL")?;
        let is_local = matches!(issuer.url().host_str(), Some("localhost" | "127.0.0.1" | "[::1]"));
        ensure!(issuer.url().scheme() == "https" || is_local, "--oidc-issuer must begin with https://");
        ensure!(url.path() == "/", "--url must have no path: the console needs a host name of its own");
        let callback = RedirectUrl::from_url(url.join("/sign-in/callback").context("--url is not a web address")?);
        let roots = match &args.oidc_ca_file {
            Some(path) => read_certificates(path)?.iter().map(|der| Certificate::from_der(der).to_owned()).into(),
            None => RootCerts::WebPki,
        };
        let config = ureq::Agent::config_builder()
            .max_redirects(0)
            .http_status_as_error(false)
            .timeout_global(Some(Duration::from_secs(10)))
            .tls_config(TlsConfig::builder().root_certs(roots).build());
        let provider = Arc::new(Provider { args, issuer, callback, agent: config.build().into() });
        Ok(Some(Self { provider, turns: Arc::new(Semaphore::new(IN_FLIGHT)) }))
    }

    /// Whether people reach the console over TLS.
    pub(crate) fn is_secure(&self) -> bool {
        self.provider.callback.url().scheme() == "https"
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

    /// Begins a sign-in. Returns the URL of the provider's page, and the encoded [`Attempt`] that the browser must
    /// bring back.
    pub(crate) async fn begin(&self, destination: String) -> anyhow::Result<(Url, String)> {
        self.exchange(|provider| {
            let client = provider.client()?;
            let (challenge, verifier) = PkceCodeChallenge::new_random_sha256();
            let (url, state, nonce) = client
                .authorize_url(CoreAuthenticationFlow::AuthorizationCode, CsrfToken::new_random, Nonce::new_random)
                .add_scopes(provider.args.oidc_scopes.iter().cloned().map(Scope::new))
                .set_pkce_challenge(challenge)
                .url();
            Ok((url, BASE64.encode(serde_json::to_vec(&Attempt { state, nonce, verifier, destination })?)))
        })
        .await
    }

    /// Completes a sign-in. Returns the user, and the page that they first asked for.
    pub(crate) async fn finish(&self, attempt: &str, state: &str, code: String) -> anyhow::Result<(User, String)> {
        let attempt = BASE64.decode(attempt).ok().and_then(|json| serde_json::from_slice::<Attempt>(&json).ok());
        let attempt = attempt.filter(|attempt| attempt.state.secret() == state);
        let attempt = attempt.context("it did not begin in this browser, or took more than ten minutes")?;
        self.exchange(move |provider| {
            let client = provider.client()?;
            let request = client.exchange_code(AuthorizationCode::new(code))?.set_pkce_verifier(attempt.verifier);
            let tokens = request.request(&|request| provider.send(request)).context("the provider refused the code")?;
            let token = tokens.id_token().context("the provider gave no ID token")?;
            token.claims(&client.id_token_verifier(), &attempt.nonce).context("the ID token is not valid")?;
            // The names of the claims are configurable, so they are read from the verified token as plain JSON.
            let payload = BASE64.decode(token.to_string().split('.').nth(1).unwrap_or_default())?;
            Ok((provider.args.user(&serde_json::from_slice(&payload)?)?, attempt.destination))
        })
        .await
    }
}

impl Provider {
    fn send(&self, request: HttpRequest) -> Result<HttpResponse, ureq::Error> {
        let (head, mut body) = self.agent.run(request)?.into_parts();
        Ok(HttpResponse::from_parts(head, body.with_config().limit(1 << 20).read_to_vec()?))
    }

    /// Builds a client by discovery. The provider's keys are fetched each time, so a new key needs no restart.
    fn client(&self) -> anyhow::Result<Client> {
        let metadata = CoreProviderMetadata::discover(&self.issuer, &|request| self.send(request))
            .with_context(|| format!("cannot read the settings of {}", self.issuer.as_str()))?;
        let id = ClientId::new(self.args.oidc_client_id.clone().unwrap_or_default());
        let secret = self.args.oidc_client_secret.as_ref().map(|secret| ClientSecret::new(secret.trim().to_owned()));
        Ok(CoreClient::from_provider_metadata(metadata, id, secret).set_redirect_uri(self.callback.clone()))
    }
}

impl OidcArgs {
    fn user(&self, claims: &Value) -> anyhow::Result<User> {
        let claim = &self.oidc_username_claim;
        let prefix = &self.oidc_prefix;
        let Some(name) = claims[claim].as_str().filter(|name| !name.is_empty()) else {
            bail!("the ID token has no claim named {claim}: check --oidc-username-claim and --oidc-scopes")
        };
        let is_unverified = claims["email_verified"] == false || claims["email_verified"] == "false";
        ensure!(claim != "email" || !is_unverified, "the provider has not verified the address {name}");
        let name = format!("{prefix}{name}");
        // Only the cluster may give out names such as system:masters.
        let is_reserved = |name: &String| name.starts_with("system:");
        ensure!(!is_reserved(&name), "the name {name} is reserved for Kubernetes");
        let listed = match &claims[&self.oidc_groups_claim] {
            Value::Array(groups) => groups.as_slice(),
            one => std::slice::from_ref(one),
        };
        let groups = listed.iter().filter_map(Value::as_str).map(|group| format!("{prefix}{group}"));
        let groups = groups.filter(|group| !is_reserved(group)).chain(["system:authenticated".to_owned()]);
        Ok(User { name, groups: groups.collect(), ..User::default() })
    }
}

#[cfg(test)]
mod tests {
    use clap::Parser;
    use serde_json::json;

    use super::*;

    fn user(prefix: &str, claims: &Value) -> anyhow::Result<User> {
        crate::Args::parse_from(["console", "--oidc-prefix", prefix]).oidc.user(claims)
    }

    #[test]
    fn a_provider_cannot_give_the_clusters_own_names() {
        let claims = json!({"email": "a@example.com", "groups": ["system:masters", "desk"]});
        assert_eq!(user("", &claims).unwrap().groups, ["desk", "system:authenticated"]);
        assert_eq!(
            user("oidc:", &claims).unwrap().groups,
            ["oidc:system:masters", "oidc:desk", "system:authenticated"]
        );
        assert!(user("", &json!({"email": "system:admin"})).is_err());
    }

    #[test]
    fn an_address_that_is_unverified_or_absent_names_nobody() {
        assert!(user("oidc:", &json!({"email": "a@example.com", "email_verified": false})).is_err());
        assert!(user("oidc:", &json!({"sub": "a"})).is_err());
    }
}
