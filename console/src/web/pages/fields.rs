//! A Device's fields as a form has them, and how an edit is merged with someone else's.

use std::net::Ipv4Addr;

use arpscope_api::{DeviceSpec, Presence};
use arpscope_fleet::{Field, TooLong};
use arpscope_notation::{Mac, can_be_held};

use crate::web::params::Params;

/// The fields of the form, in order.
pub(super) const EDITABLE: [Field; 9] = [
    Field::DisplayName,
    Field::Location,
    Field::Owner,
    Field::AssetTag,
    Field::Serial,
    Field::Address,
    Field::Mac,
    Field::Presence,
    Field::Description,
];

pub(super) fn label(field: Field) -> &'static str {
    if field == Field::Presence { "When it is away" } else { field.label() }
}

pub(super) fn hint(field: Field) -> &'static str {
    match field {
        Field::Address => "Leave it empty if any address will do.",
        Field::Mac => "Change it when the machine is replaced. The history goes on.",
        _ => "",
    }
}

/// A value as a browser sends it back: a box of one line drops line ends, and a larger one makes them CRLF.
fn tidy(field: Field, value: &str) -> String {
    let value = value.replace(['\r', '\0'], "");
    if field == Field::Description { value } else { value.replace('\n', "") }.trim().to_owned()
}

fn store(field: Field, spec: &mut DeviceSpec, value: &str) -> Result<(), String> {
    match field {
        Field::Address => {
            let address = Some(value).filter(|value| !value.is_empty()).map(str::parse).transpose();
            let address: Option<Ipv4Addr> = address.map_err(|_| "Write an IPv4 address, such as 198.18.0.50.")?;
            if let Some(ip) = address.filter(|&ip| !can_be_held(ip)) {
                return Err(format!("No machine can have the address {ip}. Leave this empty if any will do."));
            }
            spec.expected_ip = address.map(Into::into);
        }
        Field::Mac => {
            let mac: Mac = value.parse().map_err(|_| "Write 12 hex digits, such as 00:40:8c:00:00:50.")?;
            if !mac.can_be_held() {
                return Err(format!("No machine can have the MAC {mac}. Copy it from the machine's label."));
            }
            spec.mac = mac.into();
        }
        Field::Presence => spec.presence = if value == "Optional" { Presence::Optional } else { Presence::Required },
        _ => field
            .set_text(spec, value)
            .map_err(|TooLong { length, limit }| format!("This has {length} characters, and may have {limit}."))?,
    }
    Ok(())
}

/// A spec as the values of a form.
pub(super) fn values(spec: &DeviceSpec) -> Params {
    EDITABLE
        .into_iter()
        .fold(Params::default(), |values, field| values.with(field.heading(), tidy(field, &field.get(spec))))
}

/// The result of laying what someone changed over the spec as it is now.
pub(super) struct Merged {
    pub(super) spec: DeviceSpec,
    /// The values to show if the form must be sent again: the user's edits, and the stored values in the other fields.
    pub(super) values: Params,
    pub(super) invalid: Vec<(Field, String)>,
    /// The fields that someone else has changed too.
    pub(super) clashes: Vec<(Field, String)>,
}

/// Applies the user's edits to the stored spec. `seen` is what the form showed when it was opened.
pub(super) fn merge(stored: &DeviceSpec, seen: &Params, typed: &Params) -> Merged {
    let current = values(stored);
    let mut merged = Merged { spec: stored.clone(), values: current.clone(), invalid: Vec::new(), clashes: Vec::new() };
    for field in EDITABLE {
        let [seen, typed, current] = [seen, typed, &current].map(|values| tidy(field, values.text(field.heading())));
        if typed == seen || typed == current {
            continue;
        }
        merged.values = merged.values.with(field.heading(), &typed);
        if current != seen {
            let theirs =
                if current.is_empty() { "emptied this".to_owned() } else { format!("changed this to “{current}”") };
            merged
                .clashes
                .push((field, format!("Someone else has just {theirs}. Save again to replace that with yours.")));
        } else if let Err(problem) = store(field, &mut merged.spec, &typed) {
            merged.invalid.push((field, problem));
        }
    }
    merged
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_edit_keeps_what_someone_else_changed_and_stops_where_both_did() {
        let mut spec = DeviceSpec::new(Mac([2, 0, 0, 0, 0, 1]));
        spec.description = "two\nlines\n".to_owned();
        let seen = values(&spec);
        let typed = seen.with("owner", " IT ").with("description", "two\r\nlines");
        spec.location = "Lane 3".to_owned();

        let merged = merge(&spec, &seen, &typed);
        assert_eq!(
            [&merged.spec.owner, &merged.spec.location, &merged.spec.description],
            ["IT", "Lane 3", "two\nlines\n"]
        );
        assert!(merged.clashes.is_empty() && merged.invalid.is_empty());

        spec.owner = "Facilities".to_owned();
        let merged = merge(&spec, &seen, &typed);
        assert_eq!(
            (merged.clashes[0].0, merged.spec.owner.as_str(), merged.values.text("owner")),
            (Field::Owner, "Facilities", "IT")
        );
    }
}
