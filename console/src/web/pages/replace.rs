//! Giving a Device the machine that has replaced its own. The doc comments on the form's fields are for users.

use arpscope_api::ObjectKey;
use arpscope_fleet::Field;
use arpscope_notation::Mac;
use axum::{
    Extension, Form,
    extract::State,
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Answer, Reader, form, subject::Named};
use crate::{
    access::Viewer,
    web::{Console, Failure, Shared, params::Params, query::Given, responses::needed},
};

#[derive(Deserialize, JsonSchema)]
pub(in crate::web) struct Replace {
    /// The Site. Write another cluster's as SITE@CLUSTER.
    site: Option<String>,
    /// The Device, as NAMESPACE/NAME.
    device: Option<Given<ObjectKey>>,
    /// The new machine's MAC. The default is that of the one machine that answers at the Device's address or port.
    mac: Option<Given<Mac>>,
    /// The new machine's serial number. The default is the one that it gives, or else none.
    serial: Option<String>,
    /// Why, in up to 500 characters.
    reason: Option<String>,
}

impl Replace {
    /// Gives the page to show next.
    pub(in crate::web) async fn apply(self, console: &Console, viewer: &Viewer) -> Result<String, Failure> {
        let (site, Given(key)) = (needed("site", self.site)?, needed("device", self.device)?);
        let reason = needed("reason", self.reason)?;
        let found = Named::device(&site, key.clone()).find(console, viewer)?;
        let device =
            found.device.as_ref().ok_or_else(|| Failure::not_found(format!("This Site has no Device named {key}.")))?;
        let view = console.index.view(&site);
        let new = view.replacement(device, self.mac.map(|Given(mac)| mac), self.serial);
        let (mac, serial) =
            new.map_err(|refusal| Failure::new(StatusCode::CONFLICT, format!("Nothing was changed: {refusal}.")))?;
        let typed = Params::default().with(Field::Mac.heading(), mac).with(Field::Serial.heading(), serial);
        form::save_fields(console, viewer, &found, typed.with("reason", reason)).await
    }
}

pub(super) async fn post(State(console): Shared, Extension(viewer): Reader, Form(typed): Form<Params>) -> Answer {
    Ok(Redirect::to(&typed.parse::<Replace>()?.apply(&console, &viewer).await?).into_response())
}
