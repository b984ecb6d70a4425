//! An edit, worked out from a Device as it was last recorded and as it is now.

use std::collections::{BTreeMap, BTreeSet};

use arpscope_api::{Device, DeviceSpec, REPLACED_ANNOTATION, digest};
use arpscope_fleet::Field;
use arpscope_notation::text::shortened;
use kube::ResourceExt;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Register,
    author::{CONSOLES_TOOLS, Signature, Stamp},
};

/// An edit that the console follows reaches the recorder within this many seconds.
const PROMPT: i64 = 120;

/// The fields of a spec that are set, by name. Each of the user's own is called `fields.HEADING`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Cells(BTreeMap<String, String>);

impl Cells {
    pub(crate) fn of(spec: &DeviceSpec) -> Self {
        let usual =
            Field::editable().filter(|&field| field != Field::Fields).map(|field| (field.to_string(), field.get(spec)));
        let own = spec.fields.iter().map(|(heading, text)| (format!("{}{heading}", Field::OWN_PREFIX), text.clone()));
        Self(usual.chain(own).filter(|(_, text)| !text.is_empty()).collect())
    }

    pub(crate) fn get(&self, field: Field) -> Option<&str> {
        self.0.get(field.heading()).map(String::as_str)
    }

    /// The fields of the user's own, by their headings.
    pub(crate) fn own(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().filter_map(|(name, text)| Some((name.strip_prefix(Field::OWN_PREFIX)?, text.as_str())))
    }

    /// What a [`Signature`] is for.
    pub(crate) fn digest(&self) -> String {
        digest(self)
    }

    fn changes_to(&self, after: &Self) -> Vec<FieldChange> {
        let names: BTreeSet<&String> = self.0.keys().chain(after.0.keys()).collect();
        let change = |name: &String| FieldChange {
            field: name.clone(),
            old: self.0.get(name).cloned(),
            new: after.0.get(name).cloned(),
        };
        names.into_iter().map(change).filter(|change| change.old != change.new).collect()
    }
}

/// One field's values before and after an edit.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) struct FieldChange {
    /// The field's name in the spec, or fields.HEADING.
    pub(crate) field: String,
    /// Null if the field was not set.
    pub(crate) old: Option<String>,
    /// Null if the field is no longer set.
    pub(crate) new: Option<String>,
}

impl FieldChange {
    /// The field's name for people.
    pub(crate) fn label(&self) -> &str {
        let usual = Field::all().find(|field| field.heading() == self.field).map(Field::label);
        usual.or(self.field.strip_prefix(Field::OWN_PREFIX)).unwrap_or(&self.field)
    }
}

/// What happened to a Device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub(crate) enum Action {
    /// It was in the register already when recording began.
    Present,
    /// It was put into the register.
    Declared,
    /// Some of its fields changed.
    Changed,
    /// It was given another MAC.
    Replaced,
    /// It was deleted.
    Removed,
    /// Its cluster no longer reports to this console.
    Unenrolled,
}

impl Action {
    pub(crate) fn label(self) -> &'static str {
        match self {
            Self::Present => "In the register when recording began",
            Self::Declared => "Declared",
            Self::Changed => "Changed",
            Self::Replaced => "Replaced",
            Self::Removed => "Removed",
            Self::Unenrolled => "Its cluster was unenrolled",
        }
    }
}

/// An edit. It is stored as JSON, so a new field needs a default.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Edit {
    pub(crate) at: i64,
    /// Set if the edit was only found at `at`. It, or several, were made since this time.
    pub(crate) since: Option<i64>,
    pub(crate) action: Action,
    pub(crate) person: Option<String>,
    pub(crate) tool: Option<String>,
    pub(crate) reason: Option<String>,
    pub(crate) changes: Vec<FieldChange>,
    /// The Device as the edit left it. Empty if it is gone.
    pub(crate) cells: Cells,
    uid: Option<String>,
    generation: i64,
    stamps: Vec<Stamp>,
}

/// A digest that changes with any edit of a Device.
pub(crate) fn mark(device: &Device) -> String {
    digest(&(&device.metadata.uid, device.metadata.generation, &device.spec))
}

/// The circumstances in which a difference is noticed.
#[derive(Clone, Copy)]
pub(crate) struct Sighting<'a> {
    pub(crate) register: &'a Register,
    /// When the Site was first recorded.
    pub(crate) began: i64,
    pub(crate) now: i64,
}

fn reason_for_replacement(device: &Device, cells: &Cells) -> Option<String> {
    let (mac, reason) = device.annotations().get(REPLACED_ANNOTATION)?.split_once(' ')?;
    (cells.get(Field::Mac) == Some(mac)).then(|| shortened(reason, 2000).into_owned())
}

impl Edit {
    /// `last` is the Device's latest edit, unless that removed it. `signed` says who asked for the Device as it is now.
    pub(crate) fn new(
        last: Option<&Self>,
        device: Option<&Device>,
        signed: Option<Signature>,
        sighting: Sighting<'_>,
    ) -> Self {
        let Sighting { register, began, now } = sighting;
        let cells = device.map(|device| Cells::of(&device.spec)).unwrap_or_default();
        let changes = last.map_or(&Cells::default(), |last| &last.cells).changes_to(&cells);
        let uid = device.and_then(ResourceExt::uid);
        let generation = device.and_then(|device| device.metadata.generation).unwrap_or_default();
        let stamps = device.map(Stamp::all).unwrap_or_default();
        let same = last.filter(|last| last.uid == uid);
        let action = match (device, same) {
            (None, _) if register.is_unenrolled => Action::Unenrolled,
            (None, _) => Action::Removed,
            (Some(_), Some(last)) if last.cells.get(Field::Mac) != cells.get(Field::Mac) => Action::Replaced,
            (Some(_), Some(_)) => Action::Changed,
            (Some(_), None) if last.is_none() && stamps.first().map_or(began == now, |stamp| stamp.at < began) => {
                Action::Present
            }
            (Some(_), None) => Action::Declared,
        };

        let sets_a_value = changes.iter().any(|change| change.new.is_some());
        let stamp = Stamp::of_edit(same.map_or(&[], |last| &last.stamps), &stamps, sets_a_value);
        let is_one_step = device.is_none() || generation == same.map_or(0, |last| last.generation) + 1;
        let earliest = last.map_or(began, |last| last.at).min(now);
        let is_late = |&at: &i64| at < now - PROMPT;
        let since = register.unwatched_since.or(stamp.map(|stamp| stamp.at).filter(is_late));
        let since = since.or((!is_one_step).then_some(now - PROMPT)).map(|since| since.clamp(earliest, now));
        let made_at = stamp.map(|stamp| stamp.at.min(now)).filter(|_| since.is_none());
        let signed =
            signed.filter(|_| is_one_step && stamp.is_none_or(|stamp| CONSOLES_TOOLS.contains(&stamp.tool.as_str())));
        let (person, reason) = signed.map(|signed| (signed.person, signed.reason)).unzip();
        let annotated =
            device.filter(|_| action == Action::Replaced).and_then(|device| reason_for_replacement(device, &cells));
        let edit = Self {
            at: made_at.unwrap_or(now).max(earliest),
            since,
            action,
            person,
            tool: stamp.map(|stamp| stamp.tool.clone()),
            reason: reason.flatten().or(annotated),
            changes,
            cells,
            uid,
            generation,
            stamps,
        };
        match action {
            Action::Present | Action::Unenrolled => Self { at: now, since: None, tool: None, ..edit },
            _ => edit,
        }
    }

    /// The person if that is proved, and otherwise the tool if that is known.
    pub(crate) fn by(&self) -> Option<&str> {
        self.person.as_deref().or(self.tool.as_deref())
    }
}
