//! The small things that every page shows: times, lengths, links, a machine and a change.

use std::{fmt, net::IpAddr};

use arpscope_api::ObjectKey;
use arpscope_fleet::{Declared, Field, Group, MachineView, Role};
use arpscope_model::{Change, EventKind, NewValue, State, timestamp};
use arpscope_notation::Mac;
use askama::filters::HtmlSafe;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::{
    store::{StoredChange, StoredEdit, StoredMachine},
    web::now,
};

/// A time to the second, which is written in UTC. The page's script converts it to the reader's zone.
#[derive(Clone, Copy, Debug)]
pub(super) struct Exact(pub(super) i64);

fn in_utc(at: i64) -> impl fmt::Display {
    timestamp(at).strftime("%-d %b %Y, %H:%M:%S UTC")
}

impl fmt::Display for Exact {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, r#"<time datetime="{}">{}</time>"#, timestamp(self.0), in_utc(self.0))
    }
}

impl HtmlSafe for Exact {}

/// A time that is shown as an age for its first day, with the exact time at hand. The console works out the age, because
/// the reader's clock may be wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Moment(pub(super) i64);

impl fmt::Display for Moment {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let age = match now() - self.0 {
            -60..60 => "under 1 min ago".to_owned(),
            seconds @ 60..86_400 => format!("{} ago", length(seconds - seconds % 60)),
            _ => return Exact(self.0).fmt(out),
        };
        write!(out, r#"<time class="age" datetime="{}" title="{}">{age}</time>"#, timestamp(self.0), in_utc(self.0))
    }
}

impl HtmlSafe for Moment {}

/// A length of time in its two largest units.
pub(super) fn length(seconds: i64) -> String {
    let (large, large_unit, small, small_unit) = match seconds.max(0) {
        seconds @ 0..60 => (seconds, "s", 0, ""),
        60..3600 => (seconds / 60, "min", seconds % 60, "s"),
        3600..86_400 => (seconds / 3600, "h", seconds / 60 % 60, "min"),
        _ => (seconds / 86_400, "d", seconds / 3600 % 24, "h"),
    };
    if small == 0 { format!("{large} {large_unit}") } else { format!("{large} {large_unit} {small} {small_unit}") }
}

pub(super) fn count(number: usize, thing: &str) -> String {
    format!("{number} {thing}{}", if number == 1 { "" } else { "s" })
}

/// A clause, with a capital and a full stop. A name such as `eth0` keeps its case.
pub(super) fn sentence(clause: &str) -> String {
    if clause.split(' ').next().is_some_and(|word| word.contains(|letter: char| letter.is_ascii_digit())) {
        return format!("{clause}.");
    }
    let (first, rest) = clause.split_at(clause.ceil_char_boundary(1));
    format!("{}{rest}.", first.to_uppercase())
}

fn segment(text: &str) -> impl fmt::Display {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'@');
    utf8_percent_encode(text, ESCAPED)
}

pub(super) fn withdraw_url(site: &str, id: &str) -> String {
    format!("{}/edits/{}/withdraw", site_url(site), segment(id))
}

pub(super) fn site_url(site: &str) -> String {
    format!("/sites/{}", segment(site))
}

pub(super) fn incident_url(id: &str) -> String {
    format!("/incidents/{}", segment(id))
}

pub(super) fn maintenance_url(site: &str) -> String {
    format!("{}/maintenance", site_url(site))
}

pub(super) fn address_url(site: &str, ip: impl Into<IpAddr>) -> String {
    format!("{}/addresses/{}", site_url(site), ip.into())
}

pub(super) fn machine_url(site: &str, mac: Mac) -> String {
    format!("{}/machines/{mac}", site_url(site))
}

pub(super) fn switch_url(site: &str, switch: &str) -> String {
    format!("{}/switches/{}", site_url(site), segment(switch))
}

/// The id of a port's row on its switch's page.
pub(super) fn port_anchor(port: &str) -> String {
    format!("port-{}", segment(port).to_string().replace('%', "_"))
}

/// The page of the Device that an edit is of.
pub(super) fn edited_url(stored: &StoredEdit) -> String {
    let key = ObjectKey::from_path(&stored.device).unwrap_or_default();
    device_url(&stored.site, &key.namespace, &key.name)
}

pub(super) fn device_url(site: &str, namespace: &str, name: &str) -> String {
    format!("{}/devices/{}/{}", site_url(site), segment(namespace), segment(name))
}

/// A word with a shape and a colour, so that the colour is never alone.
#[derive(Clone, Copy)]
pub(super) struct Badge {
    /// The name of a symbol in the layout, and of a class in the style sheet.
    pub(super) shape: &'static str,
    pub(super) word: &'static str,
}

impl Badge {
    fn of_machine(view: &MachineView) -> Self {
        let shape = match view.profile.state {
            State::Offline if view.is_missing => "missing",
            State::Online => "online",
            State::Offline => "offline",
            State::Conflict => "conflict",
            State::Unknown => "unknown",
        };
        Self { shape, word: view.state_label() }
    }

    fn of_kind(kind: EventKind, is_of_guest: bool) -> Self {
        let shape = match kind {
            // Guests come and go, and that needs nobody's attention.
            EventKind::DeviceOffline if is_of_guest => "offline",
            EventKind::DeviceDiscovered if is_of_guest => "changed",
            EventKind::DeviceOffline | EventKind::LanFault => "missing",
            EventKind::DeviceOnline | EventKind::ConflictResolved | EventKind::LanFaultEnded => "online",
            EventKind::AddressConflict | EventKind::StrayDiscovered => "conflict",
            EventKind::Unobserved | EventKind::DeviceUnknown => "unknown",
            EventKind::DeviceDiscovered | EventKind::JournalBegan | EventKind::Erased | EventKind::FirstSweepDone => {
                "new"
            }
            EventKind::AddressChanged
            | EventKind::MacChanged
            | EventKind::DeviceReplaced
            | EventKind::NameChanged
            | EventKind::FirmwareChanged
            | EventKind::PortChanged => "changed",
        };
        Self { shape, word: kind.label() }
    }
}

/// A row of the machine view, with what a template needs to show it.
pub(super) struct MachineRow {
    pub(super) site: String,
    pub(super) view: MachineView,
}

impl MachineRow {
    /// One MAC as history has it.
    pub(super) fn stored(StoredMachine { site, mac, record }: StoredMachine) -> Self {
        Self { site, view: record.own_row(mac) }
    }

    pub(super) fn url(&self) -> String {
        match self.view.profile.device.as_ref().map(Declared::key) {
            Some(key) => device_url(&self.site, &key.namespace, &key.name),
            None => machine_url(&self.site, self.view.mac),
        }
    }

    /// Tells the row from the others of its Site, so that the page's script can keep it in place.
    pub(super) fn anchor(&self) -> String {
        match self.view.profile.device.as_ref().map(Declared::key) {
            Some(key) => format!("{}-{}.{}", self.view.mac, key.namespace, key.name),
            None => self.view.mac.to_string(),
        }
    }

    pub(super) fn title(&self) -> String {
        self.view.title()
    }

    /// A few words that describe the machine.
    pub(super) fn description(&self) -> String {
        let profile = &self.view.profile;
        let location = profile.device.as_ref().map(|device| device.get(Field::Location));
        let parts = [
            profile.known_as.as_deref(),
            profile.facts.kind.as_deref(),
            profile.vendor.as_deref(),
            profile.facts.model.as_deref(),
            location.filter(|location| !location.is_empty()),
        ];
        parts.into_iter().flatten().filter(|&part| Some(part) != profile.title()).collect::<Vec<_>>().join(" · ")
    }

    pub(super) fn badge(&self) -> Badge {
        Badge::of_machine(&self.view)
    }

    /// A guest that is declared by a slip can never be forgotten, so guests are declared only one at a time.
    pub(super) fn can_be_ticked(&self) -> bool {
        let profile = &self.view.profile;
        profile.device.is_none() && matches!(profile.role, Role::Unknown | Role::Stray | Role::Overheard)
    }

    pub(super) fn is_unknown_and_present(&self) -> bool {
        self.view.profile.role == Role::Unknown && self.view.profile.state.is_present()
    }

    pub(super) fn role(&self) -> &'static str {
        self.view.profile.role.label()
    }

    pub(super) fn address(&self) -> Option<Piece> {
        self.view.profile.addresses.first().map(|&ip| Piece::address(&self.site, ip))
    }

    /// The switch port that the machine was last seen on.
    pub(super) fn place(&self) -> Option<Piece> {
        let place = self.view.profile.attachment.as_ref()?;
        let url = format!("{}#{}", switch_url(&self.site, &place.switch), port_anchor(&place.port));
        Some(Piece { text: format!("{}{place}", if place.plugged.direct { "" } else { "behind " }), url: Some(url) })
    }

    /// When the machine was last heard or, while it is there, when it came. None if it was never heard.
    pub(super) fn since(&self) -> Option<Moment> {
        let was_heard = self.view.is_heard || !self.view.profile.addresses.is_empty();
        self.view.last_heard.or(self.view.since.filter(|_| was_heard)).map(Moment)
    }

    /// Whether the machine is heard, and nothing accounts for it.
    pub(super) fn is_unaccounted(&self) -> bool {
        Group::Unknown.contains(&self.view) || Group::Strays.contains(&self.view)
    }
}

/// Part of a line, which may be a link.
pub(super) struct Piece {
    pub(super) text: String,
    pub(super) url: Option<String>,
}

impl Piece {
    pub(super) fn plain(text: impl Into<String>) -> Self {
        Self { text: text.into(), url: None }
    }

    /// Only an IPv4 address has holders.
    pub(super) fn address(site: &str, ip: IpAddr) -> Self {
        Self { text: ip.to_string(), url: ip.is_ipv4().then(|| address_url(site, ip)) }
    }

    pub(super) fn machine(site: &str, mac: Mac, title: Option<&str>) -> Self {
        Self { text: title.map_or_else(|| mac.to_string(), String::from), url: Some(machine_url(site, mac)) }
    }
}

/// A change, as a sentence.
pub(super) struct ChangeRow {
    pub(super) id: i64,
    pub(super) at: i64,
    pub(super) site: String,
    pub(super) badge: Badge,
    pub(super) pieces: Vec<Piece>,
}

impl ChangeRow {
    pub(super) fn new(StoredChange { id, site, event, title, other_title, is_of_guest }: StoredChange) -> Self {
        let machine = |mac: Option<Mac>, title: Option<String>| Some(Piece::machine(&site, mac?, title.as_deref()));
        let named = machine(event.mac, title.clone());
        // Two machines with one name, such as a Device and its replacement, are told apart by their MACs.
        let are_namesakes = title == other_title || matches!(event.change, Change::DeviceReplaced { .. });
        let who = machine(event.mac, title.filter(|_| !are_namesakes));
        let other = machine(event.other_mac(), other_title.filter(|_| !are_namesakes));
        let ip = event.ip.map(|ip| Piece::address(&site, ip));
        let say = |text: &str| Some(Piece::plain(text));
        let after = |words: &str| say(&format!("{words} {}", length(event.at - event.since?)));
        let at_address = ip.as_ref().and(say("at"));
        let from_to = |words: &str, NewValue { old, new }: &NewValue| {
            [say(words), old.as_deref().and_then(say), say("to"), say(new)]
        };
        let pieces = match &event.change {
            Change::DeviceDiscovered => vec![who, say("appeared"), at_address, ip],
            Change::DeviceOffline => vec![who, say("stopped answering"), at_address, ip],
            Change::DeviceOnline => vec![who, say("is back"), at_address, ip, after("after")],
            &Change::AddressChanged { from } => {
                vec![who, say("moved from"), Some(Piece::address(&site, from.into())), say("to"), ip]
            }
            Change::MacChanged { .. } => vec![who, say("took"), ip, say("over from"), other],
            Change::DeviceReplaced { .. } => vec![named, say("was replaced:"), who, say("took the place of"), other],
            Change::AddressConflict { .. } => vec![who, say("and"), other, say("both claim"), ip],
            Change::ConflictResolved { .. } => vec![who, say("and"), other, say("no longer share"), ip, after("after")],
            Change::StrayDiscovered => {
                vec![who, say("is on the wire"), at_address, ip, say("with no address of this LAN")]
            }
            Change::NameChanged(name) => [who].into_iter().chain(from_to("changed its name from", name)).collect(),
            Change::FirmwareChanged(version) => {
                [who].into_iter().chain(from_to("went from firmware", version)).collect()
            }
            Change::PortChanged(place) => [who].into_iter().chain(from_to("moved from", place)).collect(),
            Change::LanFault { kind, .. } => {
                vec![say("A fault began:"), say(kind.label()), at_address, ip, who.as_ref().and(say("by")), who]
            }
            Change::LanFaultEnded { kind } => {
                vec![say("A fault ended:"), say(kind.label()), at_address, ip, after("after")]
            }
            Change::Unobserved { .. } => vec![after("Nothing is known of some machines for the last")],
            Change::JournalBegan | Change::Erased | Change::FirstSweepDone { .. } | Change::DeviceUnknown => {
                vec![who, say(event.kind().label())]
            }
        };
        Self {
            id,
            at: event.at,
            badge: Badge::of_kind(event.kind(), is_of_guest),
            pieces: pieces.into_iter().flatten().collect(),
            site,
        }
    }
}
