//! Removing a Device from the register.

use arpscope_api::{Client, Device, Handle, Live, ObjectKey, Write};
use askama::Template;
use axum::{
    Extension, Form,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use kube::ResourceExt;

use super::{
    Answer, Frame, Reader, relayed_edits, render,
    subject::{Found, Named},
    wording,
};
use crate::{
    access::{Verb, Viewer},
    web::{Console, Failure, Shared, params::Params},
    wire::Action,
};

#[derive(Template)]
#[template(path = "remove.html")]
struct RemovePage {
    frame: Frame,
    site: String,
    title: String,
    /// The page of the Device.
    url: String,
    /// Tells this Device from a later one of the same name.
    uid: String,
}

/// Whether the subject is a Device that the viewer may delete.
pub(super) async fn is_allowed(console: &Console, viewer: &Viewer, found: &Found) -> Result<bool, Failure> {
    let Some(device) = &found.device else { return Ok(false) };
    let ObjectKey { namespace, name } = ObjectKey::of(&device.metadata);
    console.access.may_write(viewer, Verb::Delete, &namespace, Some(&name)).await.map_err(Failure::of_cluster)
}

async fn removable<'a>(console: &Console, viewer: &Viewer, found: &'a Found) -> Result<&'a Device, Failure> {
    let device = found.device.as_ref();
    let device =
        device.ok_or_else(|| Failure::not_found("This Site has no such Device. It may have been removed already."))?;
    relayed_edits::editable_cluster(console, found)?;
    if !is_allowed(console, viewer, found).await? {
        return Err(Failure::forbidden("You may not remove this Device. Ask for the right to delete Devices."));
    }
    Ok(device)
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, Path(named): Path<Named>) -> Answer {
    let found = named.find(&console, &viewer)?;
    let device = removable(&console, &viewer, &found).await?;
    let title = found.machine.as_ref().map_or_else(|| device.name_any(), wording::MachineRow::title);
    let frame = Frame {
        revision: None,
        ..Frame::new(&console, &viewer, &format!("Remove {title}"), Some(&found.site)).about_one(&found.url())
    };
    Ok(render(&RemovePage { frame, title, url: found.url(), uid: device.uid().unwrap_or_default(), site: found.site }))
}

pub(super) async fn delete(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(named): Path<Named>,
    Form(typed): Form<Params>,
) -> Answer {
    let found = named.find(&console, &viewer)?;
    let device = removable(&console, &viewer, &found).await?;
    if device.uid().as_deref() != typed.get("uid") {
        return Err(Failure::new(
            StatusCode::CONFLICT,
            "Someone has declared this Device anew, so it was not removed.",
        ));
    }
    let key = ObjectKey::of(&device.metadata);
    console.sign(&viewer, &found.site, &key, None, None).await;
    if let Some(cluster) = relayed_edits::editable_cluster(&console, &found)? {
        let removal = Action::Remove { uid: typed.text("uid").to_owned() };
        relayed_edits::order(&console, &viewer, &found, &cluster, (key, removal)).await?;
        return Ok(Redirect::to(&wording::site_url(&found.site)).into_response());
    }
    let client = Live::new(console.kube.clone(), crate::NAME);
    if let Err(error) = client.send(&Write::delete(Handle::of(device))).await {
        console.unsign(viewer.name(), &found.site, &key).await;
        return Err(Failure::unavailable(format!("It may not be removed, so try again: {}", error.cause())));
    }
    tracing::info!(user = viewer.user.as_ref().map(|user| user.name.as_str()), device = %key, "removed a Device");
    console.index.catch_up(&found.site, &key, None).await;
    Ok(Redirect::to(&wording::site_url(&found.site)).into_response())
}
