//! Slack's incoming webhooks.

use arpscope_notation::text::shortened;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Delivery, http::Endpoint};
use crate::notify::letter::Letter;

/// A bad payload, a revoked hook, and a channel that is gone or archived.
const FINAL: [u16; 4] = [400, 403, 404, 410];
const MAX_BLOCK: usize = 2900;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::notify) struct Slack {
    url: Endpoint,
}

/// Without this, a device that calls itself `<!channel>` would wake everyone.
fn escaped(text: &str) -> String {
    text.replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}

/// Slack has no escape for `*` and `_`, so the text goes in plain blocks.
fn payload(letter: &Letter) -> Value {
    let plain = |text: &String| json!({"type": "section", "text": {"type": "plain_text", "text": shortened(&escaped(text), MAX_BLOCK), "emoji": false}});
    let link = |url: &String| json!({"type": "section", "text": {"type": "mrkdwn", "text": format!("<{}|Open in arpscope>", escaped(url))}});
    let texts = [&letter.subject].into_iter().chain(&letter.paragraphs);
    let blocks: Vec<Value> = texts.map(plain).chain(letter.link.iter().map(link)).collect();
    json!({"text": escaped(&letter.subject), "mrkdwn": false, "unfurl_links": false, "blocks": blocks})
}

impl Slack {
    pub(super) fn send(&self, letter: &Letter) -> Delivery {
        self.url.post(&payload(letter).to_string(), &[], &FINAL, None)
    }
}
