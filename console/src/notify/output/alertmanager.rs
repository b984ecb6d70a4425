//! Alertmanager's API. An alert's labels are its identity, so they hold nothing that changes.

use std::path::PathBuf;

use arpscope_model::timestamp;
use openidconnect::url::Url;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Delivery, Refusal, http::Endpoint};
use crate::{
    incidents::{Message, News, Severity},
    notify::letter::link,
};

/// An open incident is sent again long before this. If the console dies, the alert must not pass for resolved soon after.
const LASTS: i64 = 86_400;
/// A test resolves by itself.
const TEST_LASTS: i64 = 300;

#[derive(Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(in crate::notify) struct Alertmanager {
    urls: Vec<Endpoint>,
    ca_file: Option<PathBuf>,
}

/// An incident's alert. A severity that has risen makes a new alert, so those of the lower ones are ended.
fn alerts(message: &Message, console: Option<&Url>, now: i64) -> Vec<Value> {
    let incident = &message.incident;
    let opened_at = incident.opened_at.as_second();
    let lasts = if message.news == News::Test { TEST_LASTS } else { LASTS };
    let alert = |severity: Severity, ends_at: i64| {
        json!({
            "labels": {
                "alertname": "ArpscopeIncident", "incident": incident.id, "site": incident.site, "kind": incident.kind,
                "severity": severity.to_string().to_lowercase(),
            },
            "annotations": {
                "summary": format!("{} at {}", incident.title, incident.place()), "description": incident.cause.text,
                "devices": incident.device_names().unwrap_or_default(),
                "acknowledged_by": incident.acknowledged_by.clone().unwrap_or_default(),
            },
            "startsAt": incident.opened_at,
            "endsAt": timestamp(ends_at.max(opened_at)),
            "generatorURL": link(console, &incident.path()).unwrap_or_default(),
        })
    };
    let may_have_risen =
        incident.severity == Severity::Critical && incident.kind.may_be_a_warning() && message.news != News::Opened;
    let ends_at = incident.closed_at.map_or(now + lasts, |at| at.as_second());
    let lower = may_have_risen.then(|| alert(Severity::Warning, message.at));
    lower.into_iter().chain([alert(incident.severity, ends_at)]).collect()
}

impl Alertmanager {
    pub(super) fn check(&self) -> Result<(), &'static str> {
        if (1..=9).contains(&self.urls.len()) { Ok(()) } else { Err("urls must list each Alertmanager, up to 9") }
    }

    /// Sends to every URL, since the replicas of a cluster share no alerts. One that takes it is enough to finish a message,
    /// or a dead replica would hold up the rest. The others catch up by the reminders.
    pub(super) fn send(&self, messages: &[Message], console: Option<&Url>) -> Delivery {
        let alerts: Vec<Value> = messages.iter().flat_map(|message| alerts(message, console, crate::now())).collect();
        let body = Value::Array(alerts).to_string();
        let post = |url: &Endpoint| url.ending_in("/api/v2/alerts").post(&body, &[], &[], self.ca_file.as_deref());
        let answers: Vec<Delivery> = self.urls.iter().map(post).collect();
        let is_taken = answers.iter().any(Result::is_ok);
        let name = |(index, answer): (usize, Delivery)| {
            let others = if is_taken { ", though another took the message" } else { "" };
            answer.map_err(|refusal| Refusal {
                cause: format!("at its URL {}, {}{others}", index + 1, refusal.cause),
                is_final: is_taken,
                ..refusal
            })
        };
        Ok(answers.into_iter().enumerate().map(name).collect::<Result<Vec<_>, _>>()?.join(", "))
    }
}
