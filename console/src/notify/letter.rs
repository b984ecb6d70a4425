//! What people read of a message, or of a digest of several. It is plain text, which each output escapes.

use std::time::Duration;

use arpscope_notation::{
    roughly,
    text::{listed, printable, shortened},
};
use openidconnect::url::Url;

use crate::incidents::{Message, News};

/// Escaping can make a text six times as long, and Teams takes 28 kB.
const MAX_PARAGRAPH_BYTES: usize = 1000;
const MAX_SUBJECT_BYTES: usize = 300;
const SITES_NAMED: usize = 15;

pub(super) struct Letter {
    /// The letter's id, which is the same at each try.
    pub(super) id: String,
    /// The incident that it is about. None for a digest.
    pub(super) thread: Option<String>,
    pub(super) subject: String,
    pub(super) paragraphs: Vec<String>,
    pub(super) link: Option<String>,
}

pub(super) fn link(console: Option<&Url>, path: &str) -> Option<String> {
    Some(console?.join(path).ok()?.into())
}

fn of_one(message: &Message) -> (String, Vec<String>) {
    let incident = &message.incident;
    let lead = match message.news {
        News::Opened => incident.severity.to_string(),
        News::Updated => "Update".to_owned(),
        News::Acknowledged => "Acknowledged".to_owned(),
        News::Closed => "Closed".to_owned(),
        News::Test => return (incident.title.clone(), vec![incident.cause.text.clone()]),
    };
    let note = incident.note.as_ref().map_or_else(|| ".".to_owned(), |note| format!(": {note}"));
    let lasted =
        incident.closed_at.map(|at| Duration::try_from(at.duration_since(incident.opened_at)).unwrap_or_default());
    let paragraphs = [
        incident.acknowledged_by.as_ref().map(|by| format!("Acknowledged by {by}{note}")),
        lasted.map(|lasted| format!("It was open for {}.", roughly(lasted))),
        Some(incident.cause.text.clone()),
        incident.device_names().map(|names| format!("Devices: {names}")),
    ];
    (format!("{lead}: {} at {}", incident.title, incident.place()), paragraphs.into_iter().flatten().collect())
}

fn of_several(messages: &[Message]) -> (String, Vec<String>) {
    let count = messages.len();
    let sites = format!("Sites: {}", listed(messages.iter().map(|message| message.incident.place()), SITES_NAMED));
    if messages.iter().all(|message| message.news == News::Closed) {
        return (format!("Closed: {count} Sites are no longer dark"), vec![sites]);
    }
    let advice =
        "They went together, so the cause may be central: check the hub, the control plane and the wide-area network.";
    (format!("Critical: {count} Sites are dark"), vec![advice.to_owned(), sites])
}

impl Letter {
    pub(super) fn new(messages: &[Message], console: Option<&Url>) -> Self {
        let (id, thread, path, (subject, paragraphs)) = match messages {
            [one] => (one.id(), Some(one.incident.id.clone()), one.incident.path(), of_one(one)),
            several => {
                let id = arpscope_api::digest(&Vec::from_iter(several.iter().map(Message::id)));
                (format!("digest_{id}"), None, "/incidents".to_owned(), of_several(several))
            }
        };
        let tame = |text: &str, bytes| shortened(&printable(text), bytes).into_owned();
        Self {
            id,
            thread,
            subject: tame(&subject, MAX_SUBJECT_BYTES),
            paragraphs: paragraphs.iter().map(|text| tame(text, MAX_PARAGRAPH_BYTES)).collect(),
            link: link(console, &path),
        }
    }
}
