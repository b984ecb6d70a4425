//! A node's own ServiceAccount.
//!
//! Only RBAC can keep an agent from reading other nodes' objects, and RBAC can't tell a DaemonSet's pods apart. So the
//! controller makes an account for each node, and the pod's own account may do nothing but ask for a token of that one.

use std::{sync::Arc, time::Duration};

use http::{HeaderValue, Request, StatusCode, header::AUTHORIZATION};
use k8s_openapi::api::{
    authentication::v1::{TokenRequest, TokenRequestSpec},
    core::v1::ServiceAccount,
};
use kube::{Api, api::PostParams, client::Body, config::AuthInfo};
use tokio::{sync::Mutex, time::Instant};

use super::connection::{cause, connect, within_deadline};
use crate::ObjectKey;

/// The seconds for which a token is asked. The chart's admission policy allows no more.
const LIFETIME: i64 = 24 * 60 * 60;

/// The account of a node's agent. The chart's admission policies read the node's name from it.
pub fn node_account(namespace: &str, node: &str) -> ObjectKey {
    ObjectKey::new(namespace, &format!("node-{node}"))
}

/// A client that acts as `account`, and uses the credentials in `config` only to ask for that account's tokens. It
/// asks for none until its first request, so it can be set up with no API server.
pub fn connect_as(account: &ObjectKey, mut config: kube::Config) -> kube::Result<kube::Client> {
    let accounts = Api::namespaced(connect(config.clone())?, &account.namespace);
    let tokens = Arc::new(Tokens { accounts, account: account.clone(), current: Mutex::default() });
    config.auth_info = AuthInfo::default();
    let anonymous = connect(config)?;
    let send = move |mut request: Request<Body>| {
        let (tokens, anonymous) = (tokens.clone(), anonymous.clone());
        async move {
            request.headers_mut().insert(AUTHORIZATION, tokens.header().await?);
            let response = anonymous.send(request).await?;
            if response.status() == StatusCode::UNAUTHORIZED {
                // A token is void once its account has been deleted, even if another of that name exists.
                *tokens.current.lock().await = None;
            }
            Ok::<_, kube::Error>(response)
        }
    };
    Ok(kube::Client::new(tower::service_fn(send), &account.namespace))
}

struct Tokens {
    accounts: Api<ServiceAccount>,
    account: ObjectKey,
    current: Mutex<Option<Token>>,
}

struct Token {
    header: HeaderValue,
    renew_at: Instant,
}

impl Tokens {
    async fn header(&self) -> kube::Result<HeaderValue> {
        let mut current = self.current.lock().await;
        match current.as_ref().filter(|token| Instant::now() < token.renew_at) {
            Some(token) => Ok(token.header.clone()),
            None => Ok(current.insert(self.request().await?).header.clone()),
        }
    }

    async fn request(&self) -> kube::Result<Token> {
        let spec = TokenRequestSpec { expiration_seconds: Some(LIFETIME), ..TokenRequestSpec::default() };
        let (request, options) = (TokenRequest { spec, ..TokenRequest::default() }, PostParams::default());
        let answer = within_deadline(self.accounts.create_token_request(&self.account.name, &options, &request)).await;
        let answer = answer.map_err(|error| match error {
            kube::Error::Api(status) if status.code == StatusCode::TOO_MANY_REQUESTS => kube::Error::Api(status),
            // The caller would take any other status for the answer to its own request.
            error => kube::Error::Service(format!("no token for {}: {}", self.account, cause(&error)).into()),
        })?;
        let bearer = format!("Bearer {}", answer.status.map(|status| status.token).unwrap_or_default());
        let mut header = HeaderValue::try_from(bearer).map_err(|error| kube::Error::HttpError(error.into()))?;
        header.set_sensitive(true);
        // The API server may grant less time than was asked for.
        let seconds = answer.spec.expiration_seconds.unwrap_or(LIFETIME).clamp(0, LIFETIME).unsigned_abs();
        Ok(Token { header, renew_at: Instant::now() + Duration::from_secs(seconds / 2) })
    }
}
