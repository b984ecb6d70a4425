//! The page at which the maintenance of a Site or its Devices is begun and ended.

use arpscope_api::ObjectKey;
use askama::Template;
use axum::{
    Extension, Form,
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};

use super::{Answer, Frame, Reader, render, site_rows, wording};
use crate::{
    access::Response,
    incidents::Maintenance,
    web::{
        Shared,
        params::{Params, require_site_access},
        responses::MAX_NOTE,
    },
};

#[derive(Template)]
#[template(path = "maintenance.html")]
struct MaintenancePage {
    frame: Frame,
    site: String,
    params: Params,
    /// The Site's Devices, as `namespace/name`.
    devices: Vec<String>,
    windows: Vec<Maintenance>,
    may_maintain: bool,
}

pub(super) async fn page(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(site): Path<String>,
    params: Params,
) -> Answer {
    let scope = require_site_access(&viewer, &site)?;
    let frame =
        Frame { revision: None, ..Frame::new(&console, &viewer, &format!("Maintenance at {site}"), Some(&site)) };
    let devices =
        site_rows::view(&console, &site)?.devices().map(|device| ObjectKey::of(&device.metadata).to_string()).collect();
    let may_maintain = console.may_respond(&viewer, Response::Maintain, &site).await?;
    Ok(render(&MaintenancePage { frame, params, devices, windows: console.windows(&scope).await, may_maintain, site }))
}

pub(super) async fn set(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(site): Path<String>,
    Form(typed): Form<Params>,
) -> Answer {
    console.maintain(&viewer, typed.with("site", &site).parse()?).await?;
    Ok(Redirect::to(&wording::maintenance_url(&site)).into_response())
}
