//! Query parameters, as types. Pages and the API read them, and the OpenAPI description is generated from them, so the
//! doc comments on their fields are for users.

use std::{borrow::Cow, net::IpAddr, num::NonZeroU32, time::Duration};

use arpscope_api::ObjectKey;
use arpscope_fleet::{Role, Search};
use arpscope_model::{EventKind, State};
use arpscope_notation::{Mac, Span, text::quoted};
use jiff::{
    Timestamp,
    civil::{Date, DateTime},
    tz::TimeZone,
};
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de::Error};

use super::{Failure, now};
use crate::reports::Month;

const DEFAULT_LIMIT: usize = 500;
const MAX_LIMIT: usize = 2000;

/// A type that a parameter can have.
pub(super) trait Parameter: Sized {
    /// A description of a valid value, which completes the sentence "NAME must be".
    fn expected() -> String;

    fn read(text: &str) -> Option<Self>;

    fn schema() -> Schema {
        json_schema!({"type": "string"})
    }
}

/// A parameter's value. A bad one is refused with what was expected.
#[derive(Clone, Copy, Debug)]
pub(super) struct Given<T>(pub(super) T);

impl<'de, T: Parameter> Deserialize<'de> for Given<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let text = String::deserialize(deserializer)?;
        let refusal = || D::Error::custom(format!("must be {}, not {}", T::expected(), quoted(&text)));
        T::read(&text).map(Self).ok_or_else(refusal)
    }
}

impl<T: Parameter> JsonSchema for Given<T> {
    fn schema_name() -> Cow<'static, str> {
        std::any::type_name::<T>().into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        T::schema()
    }
}

/// Implements [`Parameter`] for a type that has `FromStr`.
macro_rules! parsed_parameter {
    ($type:ty, $expected:literal) => {
        impl Parameter for $type {
            fn expected() -> String {
                $expected.to_owned()
            }

            fn read(text: &str) -> Option<Self> {
                text.parse().ok()
            }
        }
    };
}

parsed_parameter!(Mac, "a MAC address");
parsed_parameter!(IpAddr, "an address");
parsed_parameter!(Span, "a length of time such as 30m, 2h or 1d");
parsed_parameter!(NonZeroU32, "a number from 1");
parsed_parameter!(Month, "a month such as 2027-01");
parsed_parameter!(Date, "a date such as 2027-01-31");

impl Parameter for State {
    fn expected() -> String {
        "Online, Offline, Conflict or Unknown".to_owned()
    }

    fn read(text: &str) -> Option<Self> {
        text.parse().ok()
    }

    fn schema() -> Schema {
        let states = [Self::Online, Self::Offline, Self::Conflict, Self::Unknown];
        json_schema!({"type": "string", "enum": states.map(Self::name)})
    }
}

impl Parameter for EventKind {
    fn expected() -> String {
        format!("one of {}", Vec::from_iter(Self::recorded().map(Self::name)).join(", "))
    }

    fn read(text: &str) -> Option<Self> {
        Self::recorded().find(|kind| kind.name() == text)
    }

    fn schema() -> Schema {
        json_schema!({"type": "string", "enum": Vec::from_iter(Self::recorded().map(Self::name))})
    }
}

impl Parameter for Role {
    fn expected() -> String {
        format!("one of {}", Vec::from_iter(Self::all().map(|role| role.to_string())).join(", "))
    }

    fn read(text: &str) -> Option<Self> {
        Self::all().find(|role| role.to_string().eq_ignore_ascii_case(text))
    }

    fn schema() -> Schema {
        json_schema!({"type": "string", "enum": Vec::from_iter(Self::all())})
    }
}

impl Parameter for ObjectKey {
    fn expected() -> String {
        "NAMESPACE/NAME".to_owned()
    }

    fn read(text: &str) -> Option<Self> {
        Self::from_path(text)
    }
}

/// Seconds since 1970.
#[derive(Clone, Copy, Debug)]
pub(super) struct Time(pub(super) i64);

impl Parameter for Time {
    fn expected() -> String {
        "a time such as 2026-01-05T09:30:00Z, or an age such as 30d".to_owned()
    }

    fn read(text: &str) -> Option<Self> {
        time(text, now()).map(Self)
    }
}

/// The last second of a time. A time that is given to the minute includes that minute's seconds.
#[derive(Clone, Copy, Debug)]
pub(super) struct EndTime(pub(super) i64);

impl Parameter for EndTime {
    fn expected() -> String {
        Time::expected()
    }

    fn read(text: &str) -> Option<Self> {
        let is_a_minute = text.split_once(':').is_some_and(|(_, minutes)| minutes.as_bytes().get(2) != Some(&b':'));
        Time::read(text).map(|Time(start)| Self(start + if is_a_minute { 59 } else { 0 }))
    }
}

pub(super) fn seconds(time: Option<Given<Time>>) -> Option<i64> {
    time.map(|Given(Time(seconds))| seconds)
}

/// A time with no zone is in UTC. A `+` that was not escaped in a URL arrives as a space.
fn time(text: &str, now: i64) -> Option<i64> {
    let exact = |text: &str| text.parse::<Timestamp>().ok();
    let with_plus = || text.rsplit_once(' ').and_then(|(time, offset)| exact(&format!("{time}+{offset}")));
    let civil = || TimeZone::UTC.to_timestamp(text.parse::<DateTime>().ok()?).ok();
    let age = || Some(now - Duration::from(text.parse::<Span>().ok()?).as_secs().cast_signed());
    exact(text).or_else(with_plus).or_else(civil).map(Timestamp::as_second).or_else(age)
}

/// The text that someone typed into a search box.
#[derive(Clone, Debug)]
pub(super) struct Typed(pub(super) String);

impl Parameter for Typed {
    fn expected() -> String {
        format!("at most {} characters", Search::MAX_LENGTH)
    }

    fn read(text: &str) -> Option<Self> {
        (text.chars().count() <= Search::MAX_LENGTH).then(|| Self(text.to_owned()))
    }

    fn schema() -> Schema {
        json_schema!({"type": "string", "maxLength": Search::MAX_LENGTH})
    }
}

#[derive(Clone, Copy, Debug)]
struct Limit(usize);

impl Parameter for Limit {
    fn expected() -> String {
        format!("from 1 to {MAX_LIMIT}")
    }

    fn read(text: &str) -> Option<Self> {
        text.parse().ok().filter(|limit| (1..=MAX_LIMIT).contains(limit)).map(Self)
    }

    fn schema() -> Schema {
        json_schema!({"type": "integer", "minimum": 1, "maximum": MAX_LIMIT, "default": DEFAULT_LIMIT})
    }
}

/// The parameters that every list takes.
#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct ListQuery {
    /// Only this Site. Write another cluster's as SITE@CLUSTER.
    pub(super) site: Option<String>,
    /// Only the Sites that are in this group now.
    pub(super) group: Option<String>,
    /// Only the present Sites of this EdgeCluster.
    pub(super) cluster: Option<String>,
    /// The most items in a page.
    limit: Option<Given<Limit>>,
    /// Where the page before ended. Follow next instead of setting this.
    pub(super) after: Option<String>,
}

impl ListQuery {
    pub(super) fn limit(&self) -> usize {
        self.limit.map_or(DEFAULT_LIMIT, |Given(Limit(limit))| limit)
    }

    /// Reads `after`, which is some parts between commas.
    pub(super) fn position<T, const N: usize>(
        &self,
        read: impl Fn([&str; N]) -> Option<T>,
    ) -> Result<Option<T>, Failure> {
        let Some(after) = &self.after else { return Ok(None) };
        let position = Vec::from_iter(after.split(',')).try_into().ok().and_then(read);
        let refusal = || format!("after must be as the page before gave it, not {}.", quoted(after));
        position.map(Some).ok_or_else(|| Failure::bad_request(refusal()))
    }
}

#[derive(Debug, Deserialize)]
pub(super) struct PageQuery {
    /// The page's number, from 1.
    pub(super) page: Option<Given<NonZeroU32>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct SiteQuery {}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct MachineQuery {
    /// Any part of any column, past addresses and names included. A Site's name among the words keeps the search there.
    pub(super) q: Option<Given<Typed>>,
    /// Online, Offline, Conflict or Unknown.
    pub(super) state: Option<Given<State>>,
    /// Such as Camera.
    #[serde(rename = "type")]
    pub(super) kind: Option<String>,
    /// Only machines with this role.
    pub(super) role: Option<Given<Role>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct HistoryQuery {
    /// Only this MAC, in any spelling.
    pub(super) mac: Option<Given<Mac>>,
    /// Only this Device, as NAMESPACE/NAME, across all the MACs that it has had. This needs site.
    pub(super) device: Option<Given<ObjectKey>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct EditQuery {
    /// Only this Device, as NAMESPACE/NAME. It may have been removed.
    pub(super) device: Option<Given<ObjectKey>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct PeriodQuery {
    /// Only from this time on. Write a time such as 2026-01-05T09:30:00Z, or an age such as 30d.
    pub(super) since: Option<Given<Time>>,
    /// Only up to this time, written in the same way. A time with no seconds includes its whole minute.
    until: Option<Given<EndTime>>,
}

impl PeriodQuery {
    pub(super) fn until(&self) -> Option<i64> {
        self.until.map(|Given(EndTime(seconds))| seconds)
    }
}

/// Whether an incident is open.
#[derive(Clone, Copy, Debug)]
pub(super) struct IsOpen(pub(super) bool);

impl Parameter for IsOpen {
    fn expected() -> String {
        "open or closed".to_owned()
    }

    fn read(text: &str) -> Option<Self> {
        ["open", "closed"].contains(&text).then_some(Self(text == "open"))
    }

    fn schema() -> Schema {
        json_schema!({"type": "string", "enum": ["open", "closed"]})
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct IncidentQuery {
    /// Only those that are open, or only those that are closed.
    pub(super) state: Option<Given<IsOpen>>,
    /// Only those that were open at some time from this one on. Write a time such as 2026-01-05T09:30:00Z, or an age such as 30d.
    pub(super) since: Option<Given<Time>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct MaintenanceQuery {
    /// Also the windows that have ended since this time. Write a time such as 2026-01-05T09:30:00Z, or an age such as 30d.
    pub(super) since: Option<Given<Time>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct ChangeQuery {
    /// Only this address.
    pub(super) ip: Option<Given<IpAddr>>,
    /// Only this kind of change.
    pub(super) kind: Option<Given<EventKind>>,
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct HolderQuery {
    /// The address.
    #[schemars(required)]
    pub(super) ip: Option<Given<IpAddr>>,
    /// Only at this time. Write a time such as 2026-01-05T09:30:00Z, or an age such as 30d.
    at: Option<Given<Time>>,
}

impl HolderQuery {
    /// The moment that is asked about, unless that is now. The caller's clock may be a little ahead.
    pub(super) fn at(&self) -> Result<Option<i64>, Failure> {
        match seconds(self.at) {
            Some(at) if at > now() + 60 => {
                Err(Failure::bad_request("That time is in the future, so nobody can tell yet."))
            }
            at => Ok(at),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_time_may_have_a_zone_or_none_or_be_an_age() {
        for text in ["1970-01-02T00:00:00Z", "1970-01-02T01:00+01:00", "1970-01-02T01:00:00 01:00", "1970-01-02", "1d"]
        {
            assert_eq!(time(text, 2 * 86_400), Some(86_400), "{text}");
        }
        assert_eq!(time("last Tuesday", 0), None);
    }

    #[test]
    fn an_end_that_is_given_to_the_minute_includes_its_seconds() {
        let ends = ["1970-01-01T00:01", "1970-01-01T01:01+01:00", "1970-01-01T00:01:00Z", "1970-01-02"];
        assert_eq!(ends.map(|text| EndTime::read(text).unwrap().0), [119, 119, 60, 86_400]);
    }
}
