//! What people do about incidents, from a page or through the API. The doc comments on the forms' fields are for users.

use std::time::Duration;

use arpscope_api::ObjectKey;
use arpscope_notation::{Span, text::quoted};
use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Console, Failure, now,
    params::require_site_access,
    query::{Given, IncidentQuery, IsOpen, ListQuery, seconds},
};
use crate::{
    access::{Response, Viewer},
    incidents::{Acknowledgement, Incident, Maintenance},
    scope::Scope,
    store::{IncidentFilter, Page},
};

/// The most characters in a note or a reason.
pub(super) const MAX_NOTE: usize = 500;
/// A window that is forgotten must not silence a Site for good.
const LONGEST_WINDOW: Duration = Duration::from_hours(30 * 24);

#[derive(Deserialize, JsonSchema)]
pub(super) struct Acknowledge {
    /// The incident's id.
    incident: Option<String>,
    /// What is being done, in up to 500 characters.
    note: Option<String>,
}

#[derive(Deserialize, JsonSchema)]
pub(super) struct Maintain {
    /// The Site. Write another cluster's as SITE@CLUSTER.
    site: Option<String>,
    /// Only this Device, as NAMESPACE/NAME.
    device: Option<Given<ObjectKey>>,
    /// How long from now the window lasts, up to 30d. It replaces any earlier one, so 0s ends that.
    #[serde(rename = "for")]
    length: Option<Given<Span>>,
    /// Why, in up to 500 characters. It is needed unless the window is being ended.
    reason: Option<String>,
}

pub(super) fn needed<T>(name: &str, value: Option<T>) -> Result<T, Failure> {
    value.ok_or_else(|| Failure::bad_request(format!("{name} is needed.")))
}

pub(super) fn short(name: &str, text: String) -> Result<String, Failure> {
    if text.chars().count() > MAX_NOTE {
        return Err(Failure::bad_request(format!("{name} must be at most {MAX_NOTE} characters.")));
    }
    Ok(text)
}

impl Console {
    pub(super) async fn incidents(
        &self,
        scope: &Scope,
        list: &ListQuery,
        query: &IncidentQuery,
        limit: usize,
    ) -> Result<Page<Incident>, Failure> {
        let filter = IncidentFilter {
            is_open: query.state.map(|Given(IsOpen(is_open))| is_open),
            since: seconds(query.since),
            after: list.position(|[at, id]| Some((at.parse().ok()?, id.to_owned())))?,
        };
        self.store.incidents(scope, &filter, limit).await.map_err(Failure::of_store)
    }

    /// An incident that the viewer may not see is answered like one that does not exist.
    pub(super) async fn incident(&self, viewer: &Viewer, id: &str) -> Result<Incident, Failure> {
        let incident = self.store.incident(id).await.map_err(Failure::of_store)?;
        let unknown =
            || Failure::not_found(format!("There is no incident {} at the Sites that you may see.", quoted(id)));
        incident.filter(|incident| viewer.scope.includes(&incident.site)).ok_or_else(unknown)
    }

    pub(super) async fn may_respond(&self, viewer: &Viewer, response: Response, site: &str) -> Result<bool, Failure> {
        let Some(user) = &viewer.user else { return Ok(false) };
        self.access.may_respond(user, response, site).await.map_err(Failure::of_cluster)
    }

    /// The name to record of someone who has the right.
    async fn responder(&self, viewer: &Viewer, response: Response, site: &str) -> Result<String, Failure> {
        match &viewer.user {
            Some(user) if self.may_respond(viewer, response, site).await? => {
                Ok(user.shown_as.clone().unwrap_or_else(|| user.name.clone()))
            }
            _ => Err(Failure::forbidden("You may not do that at this Site. Ask for the role arpscope-responder.")),
        }
    }

    pub(super) async fn acknowledge(&self, viewer: &Viewer, form: Acknowledge) -> Result<(), Failure> {
        let id = needed("incident", form.incident)?;
        let site = self.incident(viewer, &id).await?.site;
        let by = self.responder(viewer, Response::Acknowledge, &site).await?;
        let acknowledgement = Acknowledgement { by, note: short("note", form.note.unwrap_or_default())?, at: now() };
        if !self.store.acknowledge(&id, &acknowledgement).await.map_err(Failure::of_store)? {
            let refusal = match self.incident(viewer, &id).await?.acknowledgement {
                Some(first) => format!("{} has acknowledged it already.", first.by),
                None => "It has closed meanwhile.".to_owned(),
            };
            return Err(Failure::new(StatusCode::CONFLICT, refusal));
        }
        tracing::info!(
            user = viewer.user.as_ref().map(|user| user.name.as_str()),
            incident = id,
            "acknowledged an incident"
        );
        self.index.lock().refresh_pages(Some(&site));
        Ok(())
    }

    pub(super) async fn maintain(&self, viewer: &Viewer, form: Maintain) -> Result<(), Failure> {
        let site = needed("site", form.site)?;
        require_site_access(viewer, &site)?;
        let author = self.responder(viewer, Response::Maintain, &site).await?;
        let Given(length) = needed("for", form.length)?;
        let (length, key, since) = (Duration::from(length), form.device.map(|Given(key)| key), now());
        let device = key.as_ref().map(ObjectKey::to_string);
        if length.as_secs() == 0 {
            if !self.store.end_maintenance(&site, device.as_deref(), since).await.map_err(Failure::of_store)? {
                return Err(Failure::new(
                    StatusCode::CONFLICT,
                    "There is no such maintenance. It may have ended already.",
                ));
            }
        } else {
            self.require_subject(&site, key.as_ref())?;
            if length > LONGEST_WINDOW {
                return Err(Failure::bad_request("for must be at most 30d. For longer, make the Device Optional."));
            }
            let reason = short("reason", needed("reason", form.reason)?)?;
            let until = since + length.as_secs().cast_signed();
            let id = format!("{:012x}", fastrand::u64(..1 << 48));
            let window = Maintenance { id, site: site.clone(), device: device.clone(), since, until, reason, author };
            self.store.begin_maintenance(&window).await.map_err(Failure::of_store)?;
        }
        let user = viewer.user.as_ref().map(|user| user.name.as_str());
        tracing::info!(user, site, device, seconds = length.as_secs(), "set maintenance");
        self.index.lock().refresh_pages(Some(&site));
        Ok(())
    }

    fn require_subject(&self, site: &str, device: Option<&ObjectKey>) -> Result<(), Failure> {
        let state = self.index.lock();
        state
            .fleet
            .site(site)
            .ok_or_else(|| Failure::not_found(format!("There is no Site named {}.", quoted(site))))?;
        match device.filter(|key| state.fleet.device(site, key).is_none()) {
            Some(key) => Err(Failure::not_found(format!("That Site has no Device {}.", quoted(&key.to_string())))),
            None => Ok(()),
        }
    }
}
