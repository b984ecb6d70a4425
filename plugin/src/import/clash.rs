//! Telling a row that edits its Device from one that is older than the Device, and would undo someone's edit.
//!
//! An export's row says what the Device held when it was exported. For any other sheet, the Device itself records what
//! imports have given it.

use arpscope_api::Device;
use arpscope_fleet::{Field, Version};
use arpscope_notation::text::quoted;
use kube::ResourceExt;

use crate::sheet::Row;

const IMPORTED: &str = "arpscope.dev/imported";

fn imported(device: &Device) -> Version {
    device.annotations().get(IMPORTED).and_then(|text| Version::parse(text)).unwrap_or_default()
}

/// A message for each field in which `wanted`, which is the row's outcome, would undo a later edit.
pub(super) fn find(row: &Row, stored: &Device, wanted: &Device) -> Vec<String> {
    let imported = imported(stored);
    let exported = Version::parse(row.get(Field::Version));
    let is_out_of_date = |&field: &Field| {
        let was_edited_by_hand = !imported.has(field, stored);
        match &exported {
            Some(exported) => !exported.has(field, stored) && (exported.has(field, wanted) || was_edited_by_hand),
            // A sheet may well go back on its own word, but a device that was replaced hardly comes back.
            None => imported.has(field, wanted) && (was_edited_by_hand || field == Field::Mac),
        }
    };
    let clashing = Field::editable().filter(|field| field.of(stored) != field.of(wanted)).filter(is_out_of_date);
    let message = |field: Field| {
        let [now, then] = [stored, wanted].map(|device| quoted(&field.of(device)));
        let name = stored.name_any();
        format!("Device {name} has been edited since: its {field} is now {now}, and --overwrite would make it {then}")
    };
    clashing.map(message).collect()
}

/// Records on a Device the values that this row has given it.
pub(super) fn remember(row: &Row, device: &mut Device) {
    let mut imported = imported(device);
    let has_given = |field: &Field| match field {
        Field::Fields => !row.own.is_empty(),
        _ => row.values.get(field).is_some_and(|cell| !cell.is_empty() || field.of(device).is_empty()),
    };
    for field in Field::editable().filter(has_given) {
        imported.add(field, device);
    }
    device.annotations_mut().insert(IMPORTED.to_owned(), imported.to_string());
}
