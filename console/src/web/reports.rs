//! Answering a request for a report, from a page or through the API. The doc comments on the query's fields are for users.

use std::collections::BTreeMap;

use arpscope_fleet::Report;
use arpscope_notation::text::quoted;
use futures::{Stream, StreamExt, TryStreamExt, stream};
use jiff::civil::Date;
use schemars::JsonSchema;
use serde::Deserialize;
use strum::{Display, EnumIter, EnumString, IntoEnumIterator};
use tokio::{sync::Semaphore, task::spawn_blocking};

use super::{
    Console, Failure, now,
    params::Params,
    query::{Given, Parameter, Time, seconds},
};
use crate::{
    access::Viewer,
    register::{Edit, SitePast},
    reports::{AvailabilityReport, By, FlakiestReport, ModelsReport, Month, Period, Question, RegisterReport},
    scope::Scope,
};

/// How many Sites are read at once.
const SITES_A_STEP: usize = 25;
/// How many steps are read ahead. Each uses one of the database's connections.
const STEPS_AHEAD: usize = 3;

/// A large fleet's report takes seconds and megabytes, so only a few are worked out at once.
static TURNS: Semaphore = Semaphore::const_new(2);

#[derive(Clone, Copy, Debug, PartialEq, Eq, Display, EnumIter, EnumString)]
#[strum(serialize_all = "lowercase")]
pub(super) enum Kind {
    Availability,
    Flakiest,
    Models,
    Register,
}

impl Kind {
    pub(super) fn summary(self) -> &'static str {
        match self {
            Self::Availability => "For how much of the time Devices answered when they should have, the worst first.",
            Self::Flakiest => "Which Devices and switch ports failed most often, and for longest.",
            Self::Models => "How many Devices there are now of each model and firmware, and where.",
            Self::Register => "The register as it stood at the end of a date or a month, with the changes since.",
        }
    }

    /// The parameters that the report takes.
    pub(super) fn parameters(self) -> Vec<&'static str> {
        let own: &[&str] = match self {
            Self::Availability => &["month", "date", "since", "until", "by"],
            Self::Flakiest => &["month", "date", "since", "until"],
            Self::Models => &[],
            Self::Register => &["month", "date", "until"],
        };
        [&["site", "group", "category"], own].concat()
    }
}

impl Parameter for By {
    fn expected() -> String {
        format!("one of {}", Vec::from_iter(Self::iter().map(|by| by.to_string())).join(", "))
    }

    fn read(text: &str) -> Option<Self> {
        text.parse().ok()
    }
}

#[derive(Debug, Deserialize, JsonSchema)]
pub(super) struct ReportQuery {
    /// Only this Site. Write another cluster's as SITE@CLUSTER.
    site: Option<String>,
    /// Only what was in this group at the time.
    group: Option<String>,
    /// Only the Devices that were of this category at the time.
    category: Option<String>,
    /// A month such as 2027-01, in each Site's own time zone. The default is this month, and for the register now.
    month: Option<Given<Month>>,
    /// A day such as 2027-01-31, in each Site's own time zone.
    date: Option<Given<Date>>,
    /// From this time on. Write a time such as 2026-01-05T09:30:00Z, or an age such as 30d.
    since: Option<Given<Time>>,
    /// Up to this time, written in the same way. The default is now.
    until: Option<Given<Time>>,
    /// What a row stands for: device, which is the default, site, group or category.
    by: Option<Given<By>>,
}

impl ReportQuery {
    fn period(&self, kind: Kind, now: i64) -> Result<Period, Failure> {
        let (since, until) = (seconds(self.since), seconds(self.until));
        let period = match (self.month, self.date, since, until) {
            (Some(Given(month)), None, None, None) => Period::Month(month),
            (None, Some(Given(day)), None, None) => Period::Day(day),
            (None, None, None, _) if kind == Kind::Register => Period::Times(0..until.unwrap_or(now).min(now) + 1),
            (None, None, None, None) => Period::Month(Month::at(now)),
            (None, None, Some(since), _) if since < until.unwrap_or(now) => Period::Times(since..until.unwrap_or(now)),
            (None, None, ..) => return Err(Failure::bad_request("since is needed, and must be before until.")),
            _ => return Err(Failure::bad_request("Give a month, a date, or since and until, and only one of those.")),
        };
        if period.anywhere().start > now {
            return Err(Failure::bad_request("That is in the future, so nobody can tell yet."));
        }
        Ok(period)
    }
}

type Pasts = BTreeMap<String, SitePast>;

impl Console {
    pub(super) async fn report(&self, viewer: &Viewer, kind: Kind, params: &Params) -> Result<Report, Failure> {
        params.refuse_unknown(&kind.parameters()).map_err(|Failure { status, message }| {
            Failure::new(status, format!("The report {kind} has no such filter: {message}"))
        })?;
        let query: ReportQuery = params.parse()?;
        let scope = params.scope(viewer)?;
        if let Some(site) = &query.site {
            self.require_site(site).await?;
        }
        let now = now();
        let question = Question {
            period: query.period(kind, now)?,
            group: query.group,
            category: query.category,
            horizon: self.store.retention.horizon(false, now),
            now,
        };
        let _turn = TURNS.acquire().await;
        let mut sites = self.store.terms(&scope).await.map_err(Failure::of_store)?;
        if let Some(group) = &question.group {
            sites.retain(|_, site| site.terms.iter().any(|terms| terms.what.group.as_ref() == Some(group)));
            // A misspelt name must not pass for a quiet one.
            if sites.is_empty() {
                return Err(Failure::not_found(format!(
                    "Nothing that you may see was in a group named {}.",
                    quoted(group)
                )));
            }
        }
        let by = query.by.map(|Given(by)| by).unwrap_or_default();
        match kind {
            Kind::Availability => self.availability(sites, question, by).await,
            Kind::Flakiest => self.flakiest(sites, question).await,
            Kind::Models => Ok(self.models(&scope, question)),
            Kind::Register => self.register(sites, question).await,
        }
        .map_err(Failure::of_store)
    }

    /// Reads Sites a few at a time. The next ones are read while these are counted.
    fn filled_in(&self, sites: Pasts, question: &Question) -> impl Stream<Item = anyhow::Result<Pasts>> {
        let window = question.period.anywhere();
        let fill = move |some: Vec<(String, SitePast)>| {
            let (store, window) = (self.store.clone(), window.clone());
            let filling = tokio::spawn(async move {
                let mut some = Pasts::from_iter(some);
                store.fill_in(&mut some, &window).await.map(|()| some)
            });
            async { filling.await? }
        };
        stream::iter(sites).chunks(SITES_A_STEP).map(fill).buffered(STEPS_AHEAD)
    }

    async fn availability(&self, sites: Pasts, question: Question, by: By) -> anyhow::Result<Report> {
        let mut report = AvailabilityReport::new(question.clone(), by);
        let mut steps = std::pin::pin!(self.filled_in(sites, &question));
        while let Some(some) = steps.try_next().await? {
            let count = move || {
                some.iter().for_each(|(name, site)| report.add(name, site));
                report
            };
            report = spawn_blocking(count).await?;
        }
        Ok(spawn_blocking(|| report.finish()).await?)
    }

    async fn flakiest(&self, sites: Pasts, question: Question) -> anyhow::Result<Report> {
        let mut report = FlakiestReport::new(question.clone());
        let mut steps = std::pin::pin!(self.filled_in(sites, &question));
        while let Some(some) = steps.try_next().await? {
            for (name, site) in &some {
                report.add(name, site, &self.store.incidents_within(name, &question.period.anywhere()).await?);
            }
        }
        Ok(report.finish())
    }

    fn models(&self, scope: &Scope, question: Question) -> Report {
        let mut report = ModelsReport::new(question);
        let state = self.index.lock();
        for (site, _) in state.fleet.sites().filter(|(site, _)| scope.includes(site)) {
            for (_, device) in state.fleet.devices().group(site) {
                report.add(site, state.group_of(site), device);
            }
        }
        report.finish()
    }

    async fn register(&self, sites: Pasts, question: Question) -> anyhow::Result<Report> {
        let mut report = RegisterReport::new(question);
        for (name, site) in &sites {
            let mut edits: BTreeMap<String, Vec<Edit>> = BTreeMap::new();
            for stored in self.store.edits_from(name, report.moment(site)).await? {
                edits.entry(stored.device).or_default().push(stored.edit);
            }
            report.add(name, site, &edits);
        }
        Ok(report.finish())
    }
}
