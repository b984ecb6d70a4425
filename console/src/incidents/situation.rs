//! What a review is given: how a Site stands at one moment.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::Ipv4Addr,
    sync::Arc,
};

use arpscope_api::Presence;
use arpscope_fleet::{Blindness, LanView, MachineView, Role, Wiring};
use arpscope_model::{State, timestamp};
use arpscope_notation::Mac;
use jiff::tz::TimeZone;

use super::{
    alarm::Alarm,
    standing::{Standing, Stranger, key_of},
};

/// For how long a machine counts as a newcomer.
pub(super) const NEW_FOR: i64 = 86_400;

/// The `offline_within` of a Site whose reports have no segment.
const USUAL_OFFLINE_WITHIN: i64 = 150;

/// Whether the console has a Site's latest reports.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Contact {
    /// The reports are the latest, and a controller vouches for them.
    Followed,
    /// The reports may be old, for a reason that is not the Site's, such as the console's own restart.
    Unsure,
    /// The Site's cluster is out of reach, for this reason.
    Lost(String),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(super) enum Sight {
    #[default]
    Clear,
    /// Nobody sees the LAN, for this reason.
    Dark(String),
    /// A loop hides everything but itself.
    Looped,
    /// Nothing may be concluded.
    Undecided,
    /// There is no such Site.
    Deleted,
}

#[derive(Debug, Default)]
pub(crate) struct Situation {
    pub(super) site: String,
    pub(super) display_name: Option<String>,
    pub(super) group: Option<String>,
    pub(super) zone: Option<TimeZone>,
    pub(super) sight: Sight,
    /// When the Site next opens or closes, if that matters now.
    pub(super) changes_at: Option<i64>,
    /// For how many seconds a node may go on listing a machine that has gone. Every wait is in proportion to this.
    pub(super) offline_within: i64,
    pub(super) has_swept: bool,
    /// Whether some report, however old, lists another machine than a node.
    pub(super) was_seen: bool,
    pub(super) wiring: Arc<Wiring>,
    /// The switches and ports on which some machine answers.
    pub(super) answering: BTreeSet<(String, String)>,
    /// The Devices, by `namespace/name`.
    pub(super) devices: BTreeMap<String, Standing>,
    /// Those of them that are heard as strays.
    pub(super) strays: BTreeSet<String>,
    pub(super) alarms: Vec<Alarm>,
    /// The addresses that were in use, and that nobody watches now.
    pub(super) unobserved: BTreeSet<Ipv4Addr>,
    pub(super) strangers: Vec<Stranger>,
}

impl Situation {
    /// `machines` has a row for each MAC of the view.
    pub(crate) fn new(
        site: &str,
        view: &LanView,
        machines: &BTreeMap<Mac, MachineView>,
        (contact, blindness): (Contact, Option<Blindness>),
        now: i64,
    ) -> Self {
        let Some(spec) = view.site().map(|site| &site.spec) else {
            return Self { site: site.to_owned(), sight: Sight::Deleted, ..Self::default() };
        };
        let duty = spec.duty(now);
        let mut sight = match (contact, blindness) {
            (Contact::Lost(reason), _) => Sight::Dark(reason),
            (Contact::Unsure, _) => Sight::Undecided,
            (Contact::Followed, None) => Sight::Clear,
            (Contact::Followed, Some(Blindness::Loop)) => Sight::Looped,
            (Contact::Followed, Some(blindness)) => Sight::Dark(blindness.advice().to_owned()),
        };
        // A shop may switch everything off at night, its nodes included.
        let is_closed = duty.is_some_and(|duty| duty.since.is_none());
        let changes_at = duty.filter(|_| matches!(sight, Sight::Dark(_))).map(|duty| duty.until);
        let needs_nothing = view.devices().all(|device| device.spec.presence != Presence::Required);
        if changes_at.is_some() && is_closed && needs_nothing {
            sight = Sight::Undecided;
        }
        let expected = view.devices().filter(|device| device.spec.presence != Presence::Optional);
        let due_since = duty.and_then(|duty| duty.since);
        let devices = expected.map(|device| (key_of(device), Standing::of(view, device, due_since, now))).collect();
        let present = machines.values().filter(|row| row.is_heard);
        let places = present.filter_map(|row| row.profile.attachment.as_ref());
        let strays = machines.values().filter(|row| row.is_heard && row.profile.role == Role::Stray);
        let is_stranger = |row: &&MachineView| row.profile.role == Role::Unknown && row.since > Some(now - NEW_FOR);
        let unobserved = view.lan().addresses().filter(|&(_, state)| state == State::Unknown);
        Self {
            site: site.to_owned(),
            display_name: None,
            group: None,
            zone: spec.zone(),
            sight,
            changes_at,
            offline_within: view
                .lan()
                .segments()
                .map(|segment| segment.offline_within.as_secs().cast_signed())
                .max()
                .unwrap_or(USUAL_OFFLINE_WITHIN),
            has_swept: view.lan().current_segments().all(|segment| segment.first_sweep_done || !segment.is_probing()),
            was_seen: machines.values().any(|row| row.profile.role != Role::Node && !row.bindings.is_empty()),
            wiring: view.wiring().clone(),
            answering: places.map(|place| (place.switch.clone(), place.port.to_string())).collect(),
            alarms: Alarm::all(view, machines, &devices),
            devices,
            strays: strays.filter_map(|row| Some(row.profile.device.as_ref()?.key().to_string())).collect(),
            unobserved: unobserved.filter_map(|(bindings, _)| Some(bindings.first()?.ip)).collect(),
            strangers: machines.values().filter(is_stranger).map(Stranger::of).collect(),
        }
    }

    /// Adds what only the console knows of the Site.
    pub(crate) fn known_as(self, display_name: Option<String>, group: Option<String>) -> Self {
        Self { display_name, group, ..self }
    }

    /// How long to wait for more Devices to be confirmed missing, and to see whether a recovery lasts.
    pub(super) fn settling(&self) -> i64 {
        (self.offline_within / 4).clamp(2, 40)
    }

    /// A time as people at the Site would say it, on the day of `seen_from`.
    pub(super) fn clock(&self, at: i64, seen_from: i64) -> String {
        let [at, seen_from] =
            [at, seen_from].map(|time| timestamp(time).to_zoned(self.zone.clone().unwrap_or(TimeZone::UTC)));
        at.strftime(if at.date() == seen_from.date() { "%H:%M %Z" } else { "%H:%M %Z on %-d %b" }).to_string()
    }
}
