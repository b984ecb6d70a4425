//! Deciding which receivers must be told what.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};
use strum::Display;

use super::{Casebook, Incident, Kind, Maintenance, Severity, Situation, Summary, casebook::Timer};

/// The least time between an incident's last message and an update.
const BETWEEN_UPDATES: i64 = 60;

/// Which incidents a receiver gets.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Audience {
    pub(crate) receiver: String,
    pub(crate) groups: BTreeSet<String>,
    pub(crate) sites: BTreeSet<String>,
    pub(crate) least: Severity,
}

impl Audience {
    fn includes(&self, situation: &Situation, severity: Severity) -> bool {
        let is_named = self.sites.contains(&situation.site)
            || situation.group.as_ref().is_some_and(|group| self.groups.contains(group));
        severity >= self.least && (is_named || (self.sites.is_empty() && self.groups.is_empty()))
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub(crate) enum News {
    Opened,
    Updated,
    Acknowledged,
    Closed,
    /// Nothing is wrong: someone is trying the receivers.
    Test,
}

/// News of an incident, for one receiver. The outbox stores it as JSON.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Message {
    pub(crate) receiver: String,
    /// Counts the incident's messages, from 1.
    pub(crate) number: u32,
    pub(crate) news: News,
    pub(crate) at: i64,
    pub(crate) incident: Summary,
}

impl Message {
    /// The message's id, which is the same at each try. It has the time, since a restore takes the numbers back.
    pub(crate) fn id(&self) -> String {
        format!("msg_{}_{}_{}", self.incident.id, self.number, self.at)
    }

    /// Whether people get this together with the same news of other Sites.
    pub(crate) fn joins_a_digest(&self) -> bool {
        self.incident.kind == Kind::SiteDark && matches!(self.news, News::Opened | News::Closed)
    }
}

/// Whether maintenance covers the Site, or every Device that an incident still touches.
fn is_held(incident: &Incident, windows: &[Maintenance], timer: &mut Timer) -> bool {
    let lasting: Vec<&Maintenance> = windows.iter().filter(|window| !timer.has_reached(window.until)).collect();
    let covers = |device: Option<&String>| lasting.iter().any(|window| window.device.as_ref() == device);
    let is_of_devices = matches!(incident.kind(), Kind::Outage | Kind::Replaced);
    covers(None) || (is_of_devices && incident.absent().all(|(key, _)| covers(Some(key))) && !lasting.is_empty())
}

/// What each receiver has yet to be told of an incident.
fn untold(incident: &mut Incident, wanted: BTreeSet<String>, timer: &mut Timer) -> Vec<(String, News)> {
    let gist = format!("{} {}", incident.severity, incident.title());
    let is_open = incident.is_open();
    let told = &mut incident.told;
    let mut news: Vec<(String, News)> = Vec::new();
    let informed = told.receivers.clone();
    let mut tell_all = |what| news.extend(informed.iter().map(|receiver| (receiver.clone(), what)));
    if incident.acknowledgement.is_some() && !std::mem::replace(&mut told.of_acknowledgement, true) {
        tell_all(News::Acknowledged);
    }
    if !is_open {
        tell_all(News::Closed);
        told.receivers.clear();
        return news;
    }
    if wanted.is_empty() {
        return news;
    }
    if informed.is_empty() || (told.gist != gist && timer.has_reached(told.at + BETWEEN_UPDATES)) {
        tell_all(News::Updated);
        (told.gist, told.at) = (gist, timer.now);
    }
    news.extend(wanted.difference(&informed).map(|receiver| (receiver.clone(), News::Opened)));
    told.receivers.extend(wanted);
    news
}

/// The messages that are due, in order, and when to ask again. The casebook notes them as told.
pub(crate) fn announce(
    casebook: &mut Casebook,
    situation: &Situation,
    audiences: &[Audience],
    now: i64,
) -> (Vec<Message>, Option<i64>) {
    let mut timer = Timer::new(now);
    let mut messages = Vec::new();
    for incident in &mut casebook.incidents {
        // Whoever was told that it opened is always told that it was acknowledged, and that it closed.
        let is_quiet = incident.is_inherited
            || incident.calm_since.is_some()
            || is_held(incident, &casebook.maintenance, &mut timer);
        let wanted = audiences.iter().filter(|audience| !is_quiet && audience.includes(situation, incident.severity));
        let wanted = wanted.map(|audience| audience.receiver.clone()).collect();
        for (receiver, news) in untold(incident, wanted, &mut timer) {
            incident.told.count += 1;
            let summary = incident.summary(situation.display_name.clone());
            messages.push(Message { receiver, number: incident.told.count, news, at: now, incident: summary });
        }
    }
    (messages, timer.next)
}
