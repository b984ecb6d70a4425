//! The ways in which a message can be sent. Sending blocks.

mod alertmanager;
mod http;
mod mail;
mod slack;
mod teams;
mod webhook;

use std::{fmt, time::Duration};

use openidconnect::url::Url;
use serde::Deserialize;

pub(super) use self::{alertmanager::Alertmanager, mail::Mail, slack::Slack, teams::Teams, webhook::Webhook};
use super::letter::Letter;
use crate::incidents::Message;

/// A receiver that takes longer than this has failed.
const DEADLINE: Duration = Duration::from_secs(20);

/// A value that is never printed.
#[derive(Clone, PartialEq, Deserialize)]
#[serde(transparent)]
struct Secret<T>(T);

impl<T> fmt::Debug for Secret<T> {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("(secret)")
    }
}

/// Why a message was not delivered. It has nothing of a URL or of what the receiver wrote, since pages show it.
#[derive(Debug)]
pub(super) struct Refusal {
    pub(super) cause: String,
    /// Whether another try would fail too.
    pub(super) is_final: bool,
    /// How long the receiver asks to be left alone.
    pub(super) retry_after: Duration,
}

impl Refusal {
    pub(super) fn passing(cause: impl Into<String>) -> Self {
        Self { cause: cause.into(), is_final: false, retry_after: Duration::ZERO }
    }
}

/// The receiver's answer in a few words, such as `HTTP 200`.
type Delivery = Result<String, Refusal>;

#[derive(Debug, PartialEq)]
pub(super) enum Output {
    Webhook(Webhook),
    Slack(Slack),
    Teams(Teams),
    Alertmanager(Alertmanager),
    Mail(Mail),
}

impl Output {
    /// Checks the settings that depend on each other.
    pub(super) fn check(&self) -> Result<(), &'static str> {
        match self {
            Self::Alertmanager(alertmanager) => alertmanager.check(),
            Self::Mail(mail) => mail.check(),
            Self::Webhook(_) | Self::Slack(_) | Self::Teams(_) => Ok(()),
        }
    }

    /// Whether it is read by people, who get a digest where a program gets each message.
    pub(super) fn is_for_people(&self) -> bool {
        matches!(self, Self::Slack(_) | Self::Teams(_) | Self::Mail(_))
    }

    /// The least time between two messages.
    pub(super) fn spacing(&self) -> Duration {
        Duration::from_secs(matches!(self, Self::Slack(_) | Self::Teams(_)).into())
    }

    pub(super) fn send(&self, messages: &[Message], console: Option<&Url>) -> Delivery {
        match self {
            Self::Webhook(webhook) => messages.iter().try_fold(String::new(), |_, message| webhook.send(message)),
            Self::Alertmanager(alertmanager) => alertmanager.send(messages, console),
            Self::Slack(slack) => slack.send(&Letter::new(messages, console)),
            Self::Teams(teams) => teams.send(&Letter::new(messages, console)),
            Self::Mail(mail) => mail.send(&Letter::new(messages, console)),
        }
    }
}
