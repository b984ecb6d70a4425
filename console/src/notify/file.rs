//! The file of receivers. It is full of secrets, so no refusal repeats a value from it.

use std::collections::BTreeSet;

use arpscope_notation::text::printable;
use serde::Deserialize;
use serde_saphyr::{Error, Spanned};

use super::output::{Alertmanager, Mail, Output, Slack, Teams, Webhook};
use crate::incidents::{Audience, Severity};

const MAX_RECEIVERS: usize = 200;
const MAX_BYTES: usize = 1 << 20;

#[derive(Debug, PartialEq)]
pub(super) struct Receiver {
    pub(super) audience: Audience,
    pub(super) output: Output,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    receivers: Vec<Spanned<Entry>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    name: String,
    groups: Option<BTreeSet<String>>,
    sites: Option<BTreeSet<String>>,
    severity: Option<Severity>,
    webhook: Option<Webhook>,
    slack: Option<Slack>,
    teams: Option<Teams>,
    alertmanager: Option<Alertmanager>,
    email: Option<Mail>,
}

impl Entry {
    fn check(self) -> Result<Receiver, &'static str> {
        if self.name.is_empty() || self.name.len() > 63 || printable(&self.name) != self.name {
            return Err("name must be plain text of up to 63 bytes");
        }
        let names_none = |list: &Option<BTreeSet<String>>| list.as_ref().is_none_or(BTreeSet::is_empty);
        // An empty list could mean no Site or every Site.
        if (self.groups.is_some() || self.sites.is_some()) && names_none(&self.groups) && names_none(&self.sites) {
            return Err("groups and sites name nothing: for every Site, leave both out");
        }
        let outputs = [
            self.webhook.map(Output::Webhook),
            self.slack.map(Output::Slack),
            self.teams.map(Output::Teams),
            self.alertmanager.map(Output::Alertmanager),
            self.email.map(Output::Mail),
        ];
        let Ok([output]) = <[Output; 1]>::try_from(Vec::from_iter(outputs.into_iter().flatten())) else {
            return Err("a receiver needs exactly one of webhook, slack, teams, alertmanager and email");
        };
        output.check()?;
        let audience = Audience {
            receiver: self.name,
            groups: self.groups.unwrap_or_default(),
            sites: self.sites.unwrap_or_default(),
            least: self.severity.unwrap_or(Severity::Warning),
        };
        Ok(Receiver { audience, output })
    }
}

fn refusal(error: &Error) -> String {
    let cause = match error.without_snippet() {
        Error::Message { msg, .. } => msg.clone(),
        Error::SerdeMissingField { field, .. } => format!("{field} is missing"),
        Error::SerdeUnknownField { expected, .. } => format!("a key is not one of {}", expected.join(", ")),
        Error::SerdeUnknownVariant { .. } => "severity must be Critical, Warning or Info".to_owned(),
        Error::SerdeInvalidType { expected, .. } => format!("{expected} is expected here"),
        Error::Unexpected { expected: "sequence start", .. } => {
            "a list is expected here, such as [one, other]".to_owned()
        }
        Error::Unexpected { expected: "mapping start", .. } => "keys are expected here, such as {url: ...}".to_owned(),
        Error::DuplicateMappingKey { .. } => "a key is given twice".to_owned(),
        _ => "this is not the YAML that is expected: check its indentation, brackets and quotes".to_owned(),
    };
    error.location().map_or_else(|| cause.clone(), |location| format!("line {}: {cause}", location.line()))
}

pub(super) fn parse(text: &str) -> Result<Vec<Receiver>, String> {
    if text.trim().is_empty() {
        return Err("it is empty: for no receivers, write receivers: []".to_owned());
    }
    if text.len() > MAX_BYTES {
        return Err("it is larger than the limit of 1 MiB".to_owned());
    }
    let file: File = serde_saphyr::from_str(text).map_err(|error| refusal(&error))?;
    if file.receivers.len() > MAX_RECEIVERS {
        return Err(format!("it has more than the limit of {MAX_RECEIVERS} receivers"));
    }
    let mut names = BTreeSet::new();
    let check = |entry: Spanned<Entry>| {
        let is_new = names.insert(entry.value.name.clone());
        let checked = if is_new { entry.value.check() } else { Err("an earlier receiver has the same name") };
        checked.map_err(|cause| format!("line {}: {cause}", entry.referenced.line()))
    };
    file.receivers.into_iter().map(check).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "receivers:
  - name: helpdesk
    groups: [north]
    webhook: {url: 'https://example.com/hush', secret: whsec_aHVzaGh1c2hodXNoaHVzaGh1c2hodXNo}
  - name: managers
    severity: Critical
    email: {server: 'mail.example.com:587', from: lan@example.com, to: [a@example.com], username: lan, password: hush}
";

    #[test]
    fn a_mistake_is_refused_with_its_line_and_without_a_secret() {
        assert_eq!(parse(GOOD).unwrap().len(), 2);
        for (good, bad, refusal) in [
            ("groups", "group", "line 3: a key is not one of name, groups"),
            ("[north]", "north", "line 3: a list is expected"),
            ("[north]", "[]", "line 2: groups and sites name nothing"),
            (
                "url: 'https://example.com/hush'",
                "url https://example.com/hush",
                "line 4: a key is not one of url, secret",
            ),
            ("https:", "hush:", "line 4: a URL must"),
            ("whsec_a", "whsec_!hush", "line 4: secret must"),
            ("Critical", "hush", "line 6: severity must"),
            ("managers", "helpdesk", "line 5: an earlier receiver"),
            ("severity: Critical", "slack: {url: 'https://example.com/hush'}", "line 5: a receiver needs exactly one"),
            ("a@example.com", "hush", "line 7: a mail address must"),
            (", password: hush", "", "line 5: username and password"),
            ("password: hush}", "password: 'hush}", "line 7: this is not the YAML"),
        ] {
            let told = parse(&GOOD.replace(good, bad)).unwrap_err();
            assert!(told.starts_with(refusal) && !told.contains("hush"), "{bad}: {told}");
        }
    }

    #[test]
    fn no_damage_to_a_file_panics_or_shows_a_secret() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..3000 {
            let mut text = GOOD.to_owned();
            let at = random.usize(..text.len());
            text.replace_range(
                at..(at + random.usize(..3)).min(text.len()),
                ["", ":", " ", "\n", "{", "'", "*", "&", "!", "\t"][random.usize(..10)],
            );
            assert!(parse(&text).err().is_none_or(|told| !told.contains("hush") && !told.contains("aHVz")), "{text}");
        }
    }
}
