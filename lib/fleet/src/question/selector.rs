//! Label selectors, as `kubectl -l` takes them.

use std::str::FromStr;

use arpscope_api::{Labels, SITE_LABEL};
use arpscope_notation::text::quoted;
use kube::{
    ResourceExt,
    core::{Expression, Selector, SelectorExt},
};
use serde::{Deserialize, Serialize};

use crate::{Fleet, LanView, MachineView};

/// Picks rows by their labels.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct LabelSelector(Selector);

impl LabelSelector {
    pub(super) fn selects(&self, fleet: &Fleet, view: &LanView, row: &MachineView) -> bool {
        self.0.matches(&labels(fleet, view, row))
    }
}

impl FromStr for LabelSelector {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        parse(text).map(Self)
    }
}

impl TryFrom<String> for LabelSelector {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        text.parse()
    }
}

impl From<LabelSelector> for String {
    fn from(LabelSelector(selector): LabelSelector) -> Self {
        selector.to_string()
    }
}

/// Reads requirements such as `a=b,c!=d,e in (f,g),!h`.
fn parse(text: &str) -> Result<Selector, String> {
    let mut is_in_set = false;
    let requirements = text.split(|c: char| {
        is_in_set = (is_in_set || c == '(') && c != ')';
        c == ',' && !is_in_set
    });
    let explained = |text: &str| {
        requirement(text).ok_or_else(|| {
            format!("{} is not KEY=VALUE, KEY!=VALUE, KEY in (A,B), KEY notin (A,B), KEY or !KEY", quoted(text))
        })
    };
    requirements.filter(|text| !text.trim().is_empty()).map(explained).collect()
}

fn value(text: &str) -> Option<String> {
    let text = text.trim();
    text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./@".contains(c)).then(|| text.to_owned())
}

fn key(text: &str) -> Option<String> {
    value(text).filter(|key| !key.is_empty())
}

fn requirement(text: &str) -> Option<Expression> {
    if let Some((before, set)) = text.split_once('(') {
        let (name, operator) = before.trim_end().rsplit_once(' ')?;
        let values = set.trim_end().strip_suffix(')')?.split(',').map(value).collect::<Option<_>>()?;
        return match operator {
            "in" => Some(Expression::In(key(name)?, values)),
            "notin" => Some(Expression::NotIn(key(name)?, values)),
            _ => None,
        };
    }
    Some(if let Some((name, wanted)) = text.split_once("!=") {
        Expression::NotEqual(key(name)?, value(wanted)?)
    } else if let Some((name, wanted)) = text.split_once("==").or(text.split_once('=')) {
        Expression::Equal(key(name)?, value(wanted)?)
    } else if let Some(name) = text.trim().strip_prefix('!') {
        Expression::DoesNotExist(key(name)?)
    } else {
        Expression::Exists(key(text)?)
    })
}

/// The labels that a selector is matched against: the Site's labels, overridden by those of the row's node or Device.
fn labels(fleet: &Fleet, view: &LanView, row: &MachineView) -> Labels {
    let mut labels = view.site().map(|site| site.labels().clone()).unwrap_or_default();
    labels.extend(view.id().site().map(|name| (SITE_LABEL.to_owned(), name.to_owned())));
    let node = row.profile.known_as.as_ref().and_then(|name| fleet.node(name)?.config());
    let device = row.profile.device.as_ref().and_then(|device| fleet.device(view.id().site()?, &device.key()));
    let own = node.map(ResourceExt::labels).into_iter().chain(device.map(ResourceExt::labels));
    labels.extend(own.flat_map(Labels::clone));
    labels
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_requirement_is_read() {
        let parsed = parse("a=b, c == d,e!=,arpscope.dev/site in (x, y),f notin(z),g, !h").unwrap();
        assert_eq!(parsed.to_string(), "a=b,c=d,e!=,arpscope.dev/site in (x,y),f notin (z),g,!h");
        for bad in ["=b", "a in (b", "a is (b)", "a b", "a=b=c", "!"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }
}
