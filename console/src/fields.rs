//! A Device's fields as a form has them, and how an edit is merged with someone else's.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_api::{DeviceSpec, Presence};
use arpscope_fleet::{Field, TooLong, own_fields};
use arpscope_notation::{Mac, can_be_held};

/// Fields' texts, by their headings.
pub(crate) type Values = BTreeMap<String, String>;

/// The fields of the form, in order.
pub(crate) const EDITABLE: [Field; 13] = [
    Field::DisplayName,
    Field::Location,
    Field::Owner,
    Field::Category,
    Field::Make,
    Field::Model,
    Field::Serial,
    Field::AssetTag,
    Field::Address,
    Field::Mac,
    Field::Presence,
    Field::Description,
    Field::Fields,
];

pub(crate) fn has_lines(field: Field) -> bool {
    matches!(field, Field::Description | Field::Fields)
}

pub(crate) fn label(field: Field) -> &'static str {
    if field == Field::Presence { "When it is away" } else { field.label() }
}

pub(crate) fn hint(field: Field) -> &'static str {
    match field {
        Field::Address => "Leave it empty if any address will do.",
        Field::Mac => "Change it when the machine is replaced. The history goes on.",
        Field::Category => "Such as Card terminal. Reports can be by category.",
        Field::Fields => "One on each line, such as Warranty until: 2029-03-31",
        _ => "",
    }
}

/// A value as a browser sends it back: a box of one line drops line ends, and a larger one makes them CRLF.
fn tidy(field: Field, value: &str) -> String {
    let value = value.replace(['\r', '\0'], "");
    if has_lines(field) { value } else { value.replace('\n', "") }.trim().to_owned()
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
        Field::Presence => {
            spec.presence = match value {
                "Optional" => Presence::Optional,
                "DuringHours" => Presence::DuringHours,
                _ => Presence::Required,
            }
        }
        Field::Fields => {
            spec.fields = own_fields::parse(value, &spec.fields).map_err(|fault| format!("Here {fault}."))?
        }
        _ => field
            .set_text(spec, value)
            .map_err(|TooLong { length, limit }| format!("This has {length} characters, and may have {limit}."))?,
    }
    Ok(())
}

/// A spec as the values of a form.
pub(crate) fn values(spec: &DeviceSpec) -> Values {
    EDITABLE.into_iter().map(|field| (field.heading().to_owned(), tidy(field, &field.get(spec)))).collect()
}

/// The fields that differ between two specs, with the values of each.
pub(crate) fn differences(before: &DeviceSpec, after: &DeviceSpec) -> [Values; 2] {
    let [mut before, mut after] = [before, after].map(values);
    before.retain(|heading, value| after.get(heading) != Some(value));
    after.retain(|heading, _| before.contains_key(heading));
    [before, after]
}

/// The result of laying what someone changed over the spec as it is now.
pub(crate) struct Merged {
    pub(crate) spec: DeviceSpec,
    /// The values to show if the form must be sent again: the user's edits, and the stored values in the other fields.
    pub(crate) values: Values,
    pub(crate) invalid: Vec<(Field, String)>,
    /// The fields that someone else has changed too.
    pub(crate) clashes: Vec<(Field, String)>,
}

/// Applies the user's edits to the stored spec. `seen` is what the form showed when it was opened.
pub(crate) fn merge(stored: &DeviceSpec, seen: &Values, typed: &Values) -> Merged {
    let current = values(stored);
    let mut merged = Merged { spec: stored.clone(), values: current.clone(), invalid: Vec::new(), clashes: Vec::new() };
    for field in EDITABLE {
        let text = |values: &Values| tidy(field, values.get(field.heading()).map_or("", String::as_str));
        let [seen, typed, current] = [seen, typed, &current].map(text);
        if typed == seen || typed == current {
            continue;
        }
        merged.values.insert(field.heading().to_owned(), typed.clone());
        if current != seen {
            let theirs =
                if current.is_empty() { "emptied this".to_owned() } else { format!("changed this to “{current}”") };
            merged.clashes.push((
                field,
                format!("Someone else has {theirs} in the meantime. Make your edit again to replace that."),
            ));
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
        let mut typed = seen.clone();
        typed.extend(
            [("owner", " IT "), ("description", "two\r\nlines")].map(|(name, text)| (name.into(), text.into())),
        );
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
            (merged.clashes[0].0, merged.spec.owner.as_str(), merged.values["owner"].as_str()),
            (Field::Owner, "Facilities", "IT")
        );
    }
}
