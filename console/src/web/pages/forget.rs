//! Erasing an undeclared machine.

use std::time::Duration;

use arpscope_api::{Client, ClusterName, Erasure, Live, Site, explain};
use arpscope_notation::Mac;
use askama::Template;
use axum::{
    Extension,
    extract::{Path, State},
    http::StatusCode,
};

use super::{Answer, Frame, Reader, render, subject::Named, wording};
use crate::{
    access::{Response, Viewer},
    store::{StoredErasure, Subject},
    web::{Console, Failure, Shared},
};

/// By this time the agents that are in contact have sent their last Event about the machine.
const EVENTS_AGAIN_AFTER: Duration = Duration::from_secs(15);

#[derive(Template)]
#[template(path = "forget.html")]
struct ForgetPage {
    frame: Frame,
    site: String,
    mac: Mac,
    is_done: bool,
    /// The command for the Site's own cluster, if that is another.
    command: Option<String>,
    /// Why the machine's Events may be left.
    trouble: Option<String>,
}

impl ForgetPage {
    /// Fails unless the viewer may forget the machine.
    async fn new(console: &Console, viewer: &Viewer, named: Named) -> Result<Self, Failure> {
        let found = named.find(console, viewer)?;
        let site = found.site;
        console.require_site(&site).await?;
        if !console.may_respond(viewer, Response::Forget, &site).await? {
            return Err(Failure::forbidden(
                "You may not erase machines at this Site. Ask for the role arpscope-eraser.",
            ));
        }
        let mac = match found.subject {
            Subject::Machine(mac) if !console.store.was_declared(&site, mac).await.map_err(Failure::of_store)? => mac,
            _ => {
                return Err(Failure::new(
                    StatusCode::CONFLICT,
                    "This MAC is or was a Device's, so it stays in the register's past.",
                ));
            }
        };
        Ok(Self {
            frame: Frame { revision: None, ..Frame::new(console, viewer, "Forget a machine", Some(&site)) },
            command: ClusterName::of(&site)
                .map(|_| format!("kubectl arpscope forget {mac} --site {}", ClusterName::strip(&site))),
            site,
            mac,
            is_done: false,
            trouble: None,
        })
    }
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, Path(named): Path<Named>) -> Answer {
    Ok(render(&ForgetPage::new(&console, &viewer, named).await?))
}

/// Leaves the marker on one of this cluster's Sites, and deletes the machine's Events. Gives why those may be left.
async fn mark(console: &Console, site: Site, marker: Erasure) -> Result<Option<String>, Failure> {
    if Erasure::all(&site).len() >= Erasure::MAX_A_SITE {
        return Err(Failure::new(
            StatusCode::CONFLICT,
            "Too many erasures at this Site wait for its nodes. Try again once those are back.",
        ));
    }
    if let Some(write) = marker.leave_on(&site) {
        let sent = Live::new(console.kube.clone(), crate::NAME).send(&write).await;
        sent.map_err(|error| {
            Failure::unavailable(format!("It may not be forgotten, so try again: {}", error.cause()))
        })?;
    }
    let trouble = marker.delete_events(&console.kube, &site).await.err().map(|error| explain(&error));
    let kube = console.kube.clone();
    tokio::spawn(async move {
        tokio::time::sleep(EVENTS_AGAIN_AFTER).await;
        marker.delete_events(&kube, &site).await
    });
    Ok(trouble)
}

pub(super) async fn erase(State(console): Shared, Extension(viewer): Reader, Path(named): Path<Named>) -> Answer {
    let mut page = ForgetPage::new(&console, &viewer, named).await?;
    let marker = Erasure::new(page.mac, arpscope_api::now())
        .ok_or_else(|| Failure::unavailable("The system has no randomness."))?;
    let own_site = console.index.lock().fleet.site(&page.site).filter(|_| page.command.is_none()).cloned();
    match own_site {
        Some(site) => page.trouble = mark(&console, site, marker).await?,
        None => {
            let erasure = StoredErasure { site: page.site.clone(), marker, cluster: None, outcome: None };
            console.store.add_erasure(&erasure).await.map_err(Failure::of_store)?;
        }
    }
    tracing::info!(user = viewer.name(), site = page.site, "asked to forget a machine");
    Ok(render(&ForgetPage { is_done: true, ..page }))
}
