//! Passing on the hub's word that it has forgotten a machine, so that the controller can delete the marker.

use std::time::Duration;

use arpscope_api::{Client, Erasure, Historian, ObjectKey, Site, Write};
use tokio::time::sleep;

use super::{Mirror, Relay};
use crate::wire::{Erased, Key, Kind};

const PAUSE: Duration = Duration::from_secs(1);
const RETRY: Duration = Duration::from_mins(1);

/// None unless the Site has that marker, and lacks that answer.
fn answer(mirror: &Mirror, Erased { site: name, id, outcome }: &Erased) -> Option<Write> {
    let mut site: Site = serde_json::from_value(mirror.get(&Key::new(Kind::Sites, &ObjectKey::new("", name)))?).ok()?;
    site.metadata.name = Some(name.clone());
    Erasure::all(&site).iter().find(|marker| marker.id == *id)?.answer(&site, Historian::Hub, *outcome)
}

impl Relay {
    /// Runs for ever.
    pub(super) async fn answer_markers(&self) {
        loop {
            sleep(PAUSE).await;
            let next = {
                let state = self.state.lock();
                state.erased.iter().find_map(|erased| answer(&state.mirror, erased))
            };
            if let Some(write) = next
                && let Err(error) = self.writer.send(&write).await
            {
                tracing::warn!("{error}, and will try again");
                sleep(RETRY).await;
            }
        }
    }
}
