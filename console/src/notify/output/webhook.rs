//! A webhook that is signed as the Standard Webhooks specification says.

use std::path::PathBuf;

use arpscope_model::timestamp;
use base64::{Engine, prelude::BASE64_STANDARD};
use ring::hmac;
use serde::Deserialize;
use serde_json::json;

use super::{Delivery, Secret, http::Endpoint};
use crate::incidents::Message;

/// The specification's way for a receiver to say that it wants no more.
const GONE: u16 = 410;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
struct SigningKey(Secret<Vec<u8>>);

impl TryFrom<String> for SigningKey {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let key = text.trim().strip_prefix("whsec_").and_then(|key| BASE64_STANDARD.decode(key).ok());
        let key = key.filter(|key| (24..=64).contains(&key.len())).map(|key| Self(Secret(key)));
        key.ok_or("secret must be whsec_ and then 24 to 64 bytes in base64: make one with openssl rand -base64 32")
    }
}

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(in crate::notify) struct Webhook {
    url: Endpoint,
    secret: SigningKey,
    ca_file: Option<PathBuf>,
}

impl Webhook {
    pub(super) fn send(&self, message: &Message) -> Delivery {
        let kind = format!("incident.{}", message.news);
        let body = json!({"type": kind, "timestamp": timestamp(message.at), "data": message.incident}).to_string();
        let (id, sent_at) = (message.id(), crate::now().to_string());
        let key = hmac::Key::new(hmac::HMAC_SHA256, &self.secret.0.0);
        let signature = BASE64_STANDARD.encode(hmac::sign(&key, format!("{id}.{sent_at}.{body}").as_bytes()));
        let headers =
            [("webhook-id", &*id), ("webhook-timestamp", &sent_at), ("webhook-signature", &format!("v1,{signature}"))];
        self.url.post(&body, &headers, &[GONE], self.ca_file.as_deref())
    }
}
