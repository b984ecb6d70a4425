//! Editing another cluster's Devices. The edit goes to that cluster as an order, and shows on pages until it is applied.

use arpscope_api::{ClusterName, ObjectKey};
use arpscope_fleet::Field;
use axum::{
    Extension,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Redirect},
};

use super::{
    Answer, Reader,
    subject::Found,
    wording::{self, Moment},
};
use crate::{
    access::{Verb, Viewer},
    fields::{self, EDITABLE},
    hub::Fate,
    index,
    store::RelayedEdit,
    web::{Console, Failure, Shared, now, params::require_site_access},
    wire::{Action, Edit},
};

/// The most edits that a page shows.
const MAX_NOTICES: usize = 10;

/// An edit that is pending, or was refused.
pub(super) struct EditNotice {
    pub(super) id: String,
    pub(super) cluster: ClusterName,
    /// What was asked for, up to the machine's name: "to remove".
    pub(super) verb: &'static str,
    pub(super) title: String,
    pub(super) url: String,
    /// The values that were typed.
    pub(super) values: String,
    pub(super) by: String,
    pub(super) at: Moment,
    pub(super) refusal: Option<String>,
    /// None for someone who has not signed in.
    pub(super) withdraw_url: Option<String>,
}

fn verb(action: &Action) -> Verb {
    match action {
        Action::Declare { .. } => Verb::Create,
        Action::Change { .. } | Action::Other => Verb::Patch,
        Action::Remove { .. } => Verb::Delete,
    }
}

fn typed_values(action: &Action) -> String {
    let (Action::Declare { typed } | Action::Change { typed, .. }) = action else { return String::new() };
    let value = |field: Field| Some(format!("{}: “{}”", fields::label(field), typed.get(field.heading())?));
    EDITABLE.into_iter().filter_map(value).collect::<Vec<_>>().join(", ")
}

impl EditNotice {
    fn new(cluster: &ClusterName, edit: &RelayedEdit, viewer: &Viewer) -> Self {
        let order = &edit.order;
        Self {
            id: order.id.clone(),
            cluster: cluster.clone(),
            verb: match verb(&order.action) {
                Verb::Create => "to declare",
                Verb::Patch => "to change",
                Verb::Delete => "to remove",
            },
            title: edit.title.clone(),
            url: edit.url.clone(),
            values: typed_values(&order.action),
            by: order.by.rsplit(':').next().unwrap_or_default().to_owned(),
            at: Moment(edit.at),
            refusal: edit.refusal.clone(),
            withdraw_url: viewer.user.as_ref().map(|_| wording::withdraw_url(&cluster.qualify(&order.site), &order.id)),
        }
    }

    /// A Site's pages show all its edits. Every page shows someone those of their own that were refused.
    pub(super) fn all(state: &index::State, viewer: &Viewer, site: Option<&str>) -> Vec<Self> {
        let is_shown = |&(cluster, edit): &(&ClusterName, &RelayedEdit)| {
            let own_site = cluster.qualify(&edit.order.site);
            let is_own = viewer.user.as_ref().is_some_and(|user| user.name == edit.order.by);
            viewer.scope.includes(&own_site) && (site == Some(&own_site) || (is_own && edit.refusal.is_some()))
        };
        let edits =
            state.clusters.iter().flat_map(|(name, cluster)| cluster.rows.edits.iter().map(move |edit| (name, edit)));
        edits.filter(is_shown).take(MAX_NOTICES).map(|(cluster, edit)| Self::new(cluster, edit, viewer)).collect()
    }
}

/// The other cluster that a Site is in, if it is in one. Fails, with where to edit, if that cluster takes no edits.
pub(super) fn editable_cluster(console: &Console, found: &Found) -> Result<Option<ClusterName>, Failure> {
    let Some(name) = ClusterName::of(&found.site) else { return Ok(None) };
    let allows_edits = console.index.lock().clusters.get(name).map(|cluster| cluster.relay.allows_edits);
    let command = match &found.device {
        Some(device) => {
            let ObjectKey { namespace, name } = ObjectKey::of(&device.metadata);
            format!("kubectl -n {namespace} edit devices.edge.arpscope.dev {name}")
        }
        None => {
            let mac = found.machine.as_ref().map_or("MAC".to_owned(), |machine| machine.view.mac.to_string());
            format!("kubectl arpscope adopt --site {} {mac}", ClusterName::strip(&found.site))
        }
    };
    match allows_edits {
        Some(true) => Ok(Some(ClusterName::new(name))),
        Some(false) => Err(Failure::forbidden(format!(
            "The cluster {name} takes no edits from this console. Make the change in that cluster, in its own console or \
             with “{command}”. To edit from here, set relay.allowEdits in its chart."
        ))),
        None => Err(Failure::not_found(format!("The cluster {name} is no longer enrolled."))),
    }
}

/// Sends an edit to its cluster. Gives whether it was applied at once, and fails if it was refused at once.
pub(super) async fn order(
    console: &Console,
    viewer: &Viewer,
    found: &Found,
    cluster: &ClusterName,
    (device, action): (ObjectKey, Action),
) -> Result<bool, Failure> {
    let order = Edit {
        id: format!("{:016x}", fastrand::u64(..)),
        site: ClusterName::strip(&found.site).to_owned(),
        by: viewer.name().to_owned(),
        device: device.clone(),
        action,
    };
    tracing::info!(user = order.by, device = %order.device, %cluster, "sent an edit of a Device");
    let title = found.machine.as_ref().map_or_else(|| order.device.name.clone(), wording::MachineRow::title);
    let enrolment = console.index.lock().clusters.get(cluster).and_then(|known| known.enrolment.metadata.uid.clone());
    let edit = RelayedEdit { order, at: now(), title, url: found.url(), enrolment, refusal: None };
    match console.hub.order(cluster, edit).await.map_err(Failure::of_store)? {
        Fate::Applied => Ok(true),
        Fate::Pending => Ok(false),
        Fate::Refused(cause) => {
            console.unsign(viewer.name(), &found.site, &device).await;
            Err(Failure::new(StatusCode::CONFLICT, format!("Nothing was changed at {cluster}. {cause}")))
        }
    }
}

/// Takes back a pending edit, or dismisses a refused one. Its author may, and so may whoever could have made it.
pub(super) async fn withdraw(
    State(console): Shared,
    Extension(viewer): Reader,
    Path((site, id)): Path<(String, String)>,
) -> Answer {
    require_site_access(&viewer, &site)?;
    let found = console.index.lock().clusters.of(&site).and_then(|(name, cluster)| {
        let is_meant = |edit: &&RelayedEdit| edit.order.id == id && edit.order.site == ClusterName::strip(&site);
        Some((name.clone(), cluster.rows.edits.iter().find(is_meant)?.clone()))
    });
    let (cluster, RelayedEdit { order, url, .. }) =
        found.ok_or_else(|| Failure::not_found("That edit is no longer pending. It may have been applied already."))?;
    let is_own = viewer.user.as_ref().is_some_and(|user| user.name == order.by);
    let ObjectKey { namespace, name } = &order.device;
    let may_write = console.access.may_write(&viewer, verb(&order.action), namespace, Some(name));
    if !is_own && !may_write.await.map_err(Failure::of_cluster)? {
        return Err(Failure::forbidden("This is someone else's edit, and you may not write its Device."));
    }
    console.hub.withdraw(&cluster, &id).await.map_err(Failure::of_store)?;
    console.unsign(&order.by, &site, &order.device).await;
    Ok(Redirect::to(&url).into_response())
}
