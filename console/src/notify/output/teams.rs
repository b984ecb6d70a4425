//! A Teams workflow, which takes an Adaptive Card.

use serde::Deserialize;
use serde_json::{Value, json};

use super::{Delivery, http::Endpoint};
use crate::notify::letter::Letter;

/// A bad payload, a workflow that is gone, and a payload that is too large.
const FINAL: [u16; 4] = [400, 404, 410, 413];

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields)]
pub(in crate::notify) struct Teams {
    url: Endpoint,
}

/// A TextBlock is Markdown, in which `{{` also begins a date and `<at>` a mention.
fn escaped(text: &str) -> String {
    let mut escaped = String::new();
    for letter in text.chars() {
        if "\\`*_[]<>{}~&".contains(letter) {
            escaped.push('\\');
        }
        escaped.push(letter);
    }
    escaped
}

fn payload(letter: &Letter) -> Value {
    let block =
        |text: &str, weight: &str| json!({"type": "TextBlock", "text": escaped(text), "weight": weight, "wrap": true});
    let paragraphs = letter.paragraphs.iter().map(|text| block(text, "default"));
    let body: Vec<Value> = [block(&letter.subject, "bolder")].into_iter().chain(paragraphs).collect();
    let open = |url| json!({"type": "Action.OpenUrl", "title": "Open in arpscope", "url": url});
    let card = json!({"type": "AdaptiveCard", "version": "1.4", "body": body, "actions": Vec::from_iter(letter.link.iter().map(open))});
    let attachment =
        json!({"contentType": "application/vnd.microsoft.card.adaptive", "contentUrl": null, "content": card});
    json!({"type": "message", "attachments": [attachment]})
}

impl Teams {
    pub(super) fn send(&self, letter: &Letter) -> Delivery {
        self.url.post(&payload(letter).to_string(), &[], &FINAL, None)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::incidents::{Message, News, Summary};

    #[test]
    fn the_worst_text_stays_text_and_under_the_limit() {
        let worst = "[a](b)\\".repeat(9000) + &"\\".repeat(9000);
        let mut incident = Summary::of_test(0);
        [incident.title, incident.cause.text] = [worst.clone(), "\\".repeat(9000)];
        [incident.acknowledged_by, incident.note] = [Some(worst.clone()), Some(worst.clone())];
        incident.devices = vec![worst; 20];
        let message = Message { receiver: String::new(), number: 1, news: News::Opened, at: 0, incident };
        let payload = payload(&Letter::new(&[message], None));
        assert!(payload.to_string().len() < 28_000);
        assert!(
            payload["attachments"][0]["content"]["body"][0]["text"].as_str().unwrap().starts_with(r"Info: \[a\](b)\\")
        );
    }
}
