//! Declaring the machines that someone has ticked on a Site's page.

use arpscope_api::ClusterName;
use arpscope_fleet::Field;
use arpscope_notation::{
    Mac,
    name::{as_name, slug},
};
use axum::{
    Extension, Form,
    extract::{Path, State},
    response::{IntoResponse, Redirect},
};

use super::{Answer, Reader, form, site_rows, subject::Named, wording};
use crate::web::{Failure, Shared, params::Params};

pub(super) async fn post(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(site): Path<String>,
    Form(typed): Form<Params>,
) -> Answer {
    // Each box is named after its machine's MAC.
    let macs: Vec<Mac> = typed.names().filter_map(|name| name.parse().ok()).collect();
    if !(1..=site_rows::A_PAGE).contains(&macs.len()) {
        return Err(Failure::bad_request(format!(
            "Go back, and tick from 1 to {} machines to declare.",
            site_rows::A_PAGE
        )));
    }
    let shared = [Field::Category, Field::Owner, Field::Presence].map(Field::heading).into_iter();
    let shared = shared.fold(Params::default(), |shared, name| shared.with(name, typed.text(name)));
    for (done, mac) in macs.into_iter().enumerate() {
        let found = Named::machine(&site, mac).find(&console, &viewer)?;
        // The form may have been sent twice, and a machine may have left since the page was shown.
        let Some(machine) = found.machine.as_ref().filter(|_| found.device.is_none()) else { continue };
        let profile = &machine.view.profile;
        let what = slug(profile.title().or(profile.vendor.as_deref()).unwrap_or("device"));
        let digits = mac.to_string()[9..].replace(':', "");
        let name = as_name(slug(&format!("{:.30}-{what:.24}-{digits}", ClusterName::strip(&site))));
        let values = shared.with("name", name).with(Field::DisplayName.heading(), profile.title().unwrap_or_default());
        form::save_fields(&console, &viewer, &found, values).await.map_err(|Failure { status, message }| {
            Failure::new(status, format!("It stopped at {mac}, after {}. {message}", wording::count(done, "machine")))
        })?;
    }
    Ok(Redirect::to(&wording::site_url(&site)).into_response())
}
