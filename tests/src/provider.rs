//! An OpenID Connect provider that signs one person in at once, and behaves as it is told to.

use std::{
    collections::HashMap,
    io::{BufRead, BufReader, Read, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, Mutex, MutexGuard},
    time::UNIX_EPOCH,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD as BASE64};
use serde_json::{Value, json};

use crate::{Host, scratch, sh};

/// What a [`Provider`] does. The default is a provider that says nothing of anyone but their subject.
#[derive(Clone, Debug, Default)]
pub struct Behaviour {
    /// More claims for the ID token.
    pub id_token: Value,
    /// More claims for UserInfo.
    pub user_info: Value,
    /// The claims that it gives only if the scope of the same name is asked for. It offers those scopes.
    pub scoped: &'static [&'static str],
    /// A scope that it offers, but refuses to this client.
    pub refused_scope: Option<&'static str>,
    /// The seconds that its tokens last, if not an hour.
    pub lifetime: Option<u64>,
    /// Whether it gives refresh tokens.
    pub refreshes: bool,
    /// Why it turns the person away, if it does.
    pub refusal: Option<&'static str>,
}

/// A provider on a machine's loopback, which runs until the lab ends.
pub struct Provider(Arc<Mutex<State>>);

struct State {
    behaviour: Behaviour,
    key_file: String,
    /// The query of the latest sign-in.
    asked: Query,
    tokens_issued: usize,
}

type Query = HashMap<String, String>;

enum Answer {
    Json(u16, Value),
    Redirect(String),
}

impl Provider {
    /// The provider's issuer.
    pub const URL: &str = "http://localhost:9400";

    /// Starts a provider with the default behaviour.
    pub fn start(host: &Host) -> Self {
        let key_file = scratch("provider").join("key.pem").display().to_string();
        sh(&format!("openssl genrsa -out {key_file} 2048"));
        let state = State { behaviour: Behaviour::default(), key_file, asked: Query::new(), tokens_issued: 0 };
        let provider = Self(Arc::new(Mutex::new(state)));
        let (listener, served) = (host.inside(|| TcpListener::bind("127.0.0.1:9400")), Self(provider.0.clone()));
        std::thread::spawn(move || {
            for client in listener.expect("a free port").incoming().flatten() {
                // A browser opens connections ahead of need, and leaves them idle.
                let served = Self(served.0.clone());
                std::thread::spawn(move || served.serve(&client));
            }
        });
        provider
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.0.lock().expect("the provider's state")
    }

    /// Changes what the provider does from now on.
    pub fn behave(&self, behaviour: Behaviour) {
        self.state().behaviour = behaviour;
    }

    /// How many times the provider has given tokens.
    pub fn tokens_issued(&self) -> usize {
        self.state().tokens_issued
    }

    fn serve(&self, mut client: &TcpStream) -> Option<()> {
        let mut reader = BufReader::new(client);
        let head: Vec<String> =
            reader.by_ref().lines().map_while(Result::ok).take_while(|line| !line.is_empty()).collect();
        let length = head.iter().find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
        let mut body = String::new();
        reader.take(length.unwrap_or(0)).read_to_string(&mut body).ok()?;
        let target = head.first()?.split(' ').nth(1)?;
        let (path, query) = target.split_once('?').unwrap_or((target, &body));
        let answer = self.state().answer(path, form_urlencoded::parse(query.as_bytes()).into_owned().collect());
        let (status, header, body) = match answer {
            Answer::Json(status, body) => (status, "Content-Type: application/json".to_owned(), body.to_string()),
            Answer::Redirect(url) => (303, format!("Location: {url}"), String::new()),
        };
        let length = body.len();
        write!(client, "HTTP/1.1 {status} \r\n{header}\r\nContent-Length: {length}\r\nConnection: close\r\n\r\n{body}")
            .ok()
    }
}

impl State {
    fn answer(&mut self, path: &str, query: Query) -> Answer {
        let body = match path {
            "/.well-known/openid-configuration" => self.configuration(),
            "/keys" => {
                let modulus = sh(&format!(
                    "openssl rsa -in {} -noout -modulus | cut -d= -f2 | basenc -d --base16 | basenc -w0 --base64url",
                    self.key_file
                ));
                json!({"keys": [{"kty": "RSA", "n": modulus.trim_end_matches('='), "e": "AQAB"}]})
            }
            "/authorize" => return self.authorize(query),
            "/token" if self.behaviour.refusal.is_some() => {
                return Answer::Json(400, json!({"error": "invalid_grant"}));
            }
            "/token" => self.tokens(),
            "/user-info" => self.claims(json!({}), &self.behaviour.user_info),
            _ => return Answer::Json(404, Value::Null),
        };
        Answer::Json(200, body)
    }

    fn configuration(&self) -> Value {
        let url = Provider::URL;
        let scopes =
            [&["openid", "email", "profile"], self.behaviour.scoped, self.behaviour.refused_scope.as_slice()].concat();
        json!({
            "issuer": url,
            "authorization_endpoint": format!("{url}/authorize"),
            "token_endpoint": format!("{url}/token"),
            "userinfo_endpoint": format!("{url}/user-info"),
            "jwks_uri": format!("{url}/keys"),
            "scopes_supported": scopes,
            "response_types_supported": ["code"],
            "subject_types_supported": ["public"],
            "id_token_signing_alg_values_supported": ["RS256"],
        })
    }

    fn was_asked_for(&self, scope: &str) -> bool {
        self.asked["scope"].split(' ').any(|asked| asked == scope)
    }

    fn authorize(&mut self, query: Query) -> Answer {
        self.asked = query;
        let outcome = match self.behaviour.refusal {
            Some(why) => vec![("error", "access_denied"), ("error_description", why)],
            None if self.behaviour.refused_scope.is_some_and(|scope| self.was_asked_for(scope)) => {
                vec![("error", "invalid_scope")]
            }
            None => vec![("code", "code")],
        };
        let mut query = form_urlencoded::Serializer::new(String::new());
        query.extend_pairs(outcome).append_pair("state", &self.asked["state"]);
        Answer::Redirect(format!("{}?{}", self.asked["redirect_uri"], query.finish()))
    }

    fn claims(&self, mut claims: Value, more: &Value) -> Value {
        claims["sub"] = json!("7");
        for (name, value) in more.as_object().into_iter().flatten() {
            if !self.behaviour.scoped.contains(&name.as_str()) || self.was_asked_for(name) {
                claims[name] = value.clone();
            }
        }
        claims
    }

    fn tokens(&mut self) -> Value {
        self.tokens_issued += 1;
        let (now, lifetime) =
            (UNIX_EPOCH.elapsed().expect("a clock").as_secs(), self.behaviour.lifetime.unwrap_or(3600));
        let standard = json!({
            "iss": Provider::URL, "aud": self.asked["client_id"], "nonce": self.asked["nonce"], "iat": now, "exp": now + 3600,
        });
        let parts = [json!({"alg": "RS256"}), self.claims(standard, &self.behaviour.id_token)];
        let signed = parts.map(|part| BASE64.encode(part.to_string())).join(".");
        let signature =
            sh(&format!("printf {signed} | openssl dgst -sha256 -sign {} | basenc -w0 --base64url", self.key_file));
        json!({
            "token_type": "Bearer",
            "access_token": "access",
            "expires_in": lifetime,
            "refresh_token": self.behaviour.refreshes.then_some("refresh"),
            "id_token": format!("{signed}.{}", signature.trim_end_matches('=')),
        })
    }
}
