//! How a sheet names the register's fields, and how its cells are read into a Device's spec.

use std::net::Ipv4Addr;

use arpscope_api::{Device, DevicePort, DeviceSpec, Labels, Presence, SITE_LABEL};
use arpscope_fleet::{Field, TooLong};
use arpscope_notation::{Mac, name::letters, text::quoted};
use kube::ResourceExt;

/// The headings that sheets give a field, best first, with everything but letters and digits left out.
pub(super) fn headings(field: Field) -> impl Iterator<Item = &'static str> {
    let headings = match field {
        Field::Site => "site sitename",
        Field::Namespace => "namespace",
        Field::Name => {
            "name devicename devname assetname hostname clientname activehostname clienthostname device asset host"
        }
        Field::DisplayName => "displayname friendlyname",
        Field::Mac => {
            "mac macaddress macaddr macadresse hardwareaddress hwaddress hwaddr physicaladdress clientmac \
                 clientmacaddress activemacaddress devmac uniqueid clientid"
        }
        Field::OtherMacs => "othermacs othermac",
        Field::Address => {
            "expectedip ip ipaddress ipaddr ipadresse ipv4 ipv4address staticip staticipaddress fixedip \
                 fixedipaddress reservedip lanip deviceip clientipaddress clientip devlastip"
        }
        Field::Presence => "presence",
        Field::Owner => "owner assetowner assignedto responsible devowner contact",
        Field::Location => "location devlocation standort room",
        Field::AssetTag => "assettag assetnumber assetno assetid inventorynumber inventoryno inventarnummer",
        Field::Serial => "serial serialnumber serialno seriennummer servicetag sn",
        Field::Description => "description notes note comments comment remarks devcomments",
        Field::Make => "make manufacturer brand hersteller",
        Field::Model => "declaredmodel model modelname modelnumber modelno modell",
        Field::Category => "category assetcategory kategorie",
        Field::Fields => "",
        Field::Declared => "declared",
        Field::Ports => "ports",
        Field::Labels => "labels",
        Field::Version => "version",
    };
    headings.split_whitespace()
}

/// Whether a field is free text, in which quotes and apostrophes may be intended.
pub(super) fn is_prose(field: Field) -> bool {
    matches!(field, Field::DisplayName | Field::Owner | Field::Location | Field::Description)
}

/// Stores a cell in a Device. An empty one clears the field.
pub(crate) fn store(field: Field, device: &mut Device, cell: &str) -> Result<(), String> {
    if field == Field::Labels {
        let mut labels = labels(cell)?;
        labels.extend(device.labels_mut().remove_entry(SITE_LABEL));
        *device.labels_mut() = labels;
        return Ok(());
    }
    let spec = &mut device.spec;
    let mut changed = spec.clone();
    match field {
        Field::Ports => changed.ports = cell.split_whitespace().map(port).collect::<Result<_, _>>()?,
        Field::Mac => changed.mac = hardware_address(cell)?.into(),
        Field::OtherMacs => changed.other_macs = other_macs(cell)?.into_iter().map(Into::into).collect(),
        Field::Address => changed.expected_ip = address(cell)?.map(Into::into),
        Field::Presence => changed.presence = presence(cell)?,
        Field::AssetTag | Field::Serial if is_rounded(cell) => {
            return Err(format!("its {field} is {cell}; {TAKEN_FOR_A_NUMBER}"));
        }
        _ => field.set_text(&mut changed, cell).map_err(|TooLong { length, limit }| {
            format!("its {field} has {length} characters, and the limit is {limit}")
        })?,
    }
    // Another spelling of the same value is no change.
    if field.get(&changed) != field.get(spec) {
        *spec = changed;
    }
    Ok(())
}

const TAKEN_FOR_A_NUMBER: &str = "the spreadsheet seems to have taken it for a number, so format the column as text";

pub(super) fn is_number(cell: &str) -> bool {
    cell.replace(',', ".").parse::<f64>().is_ok()
}

/// Whether a cell is a number in scientific notation, such as `1.23457E+11`, whose last digits are lost.
fn is_rounded(cell: &str) -> bool {
    cell.contains("E+") && is_number(cell)
}

fn hardware_address(cell: &str) -> Result<Mac, String> {
    match cell.parse::<Mac>() {
        Ok(mac) if !mac.can_be_held() => Err(format!("no device can have the MAC {mac}")),
        Ok(mac) => Ok(mac),
        Err(_) if cell.is_empty() => Err("it has no MAC".to_owned()),
        Err(error) if is_number(cell) => Err(format!("{error}; {TAKEN_FOR_A_NUMBER}")),
        Err(error) => Err(error.to_string()),
    }
}

fn other_macs(cell: &str) -> Result<Vec<Mac>, String> {
    let words = cell.split([' ', ',', ';', '\n']).filter(|word| !word.is_empty());
    let macs = words.map(hardware_address).collect::<Result<Vec<_>, _>>()?;
    let limit = DeviceSpec::MAX_OTHER_MACS;
    if macs.len() > limit { Err(format!("it has more than the limit of {limit} other MACs")) } else { Ok(macs) }
}

/// Whether an address cell says that there is no fixed one.
pub(super) fn is_dynamic(cell: &str) -> bool {
    ["dhcp", "dynamic", "na", "none", "null", "0000"].contains(&letters(cell).as_str())
}

fn address(cell: &str) -> Result<Option<Ipv4Addr>, String> {
    if cell.is_empty() || is_dynamic(cell) {
        return Ok(None);
    }
    match cell.parse::<ipnet::Ipv4Net>().map(|with_prefix| with_prefix.addr()).or_else(|_| cell.parse()) {
        Ok(ip) if !arpscope_notation::can_be_held(ip) => Err(format!("no device can have the address {ip}")),
        Ok(ip) => Ok(Some(ip)),
        Err(_) => Err(format!("{} is not an IPv4 address", quoted(cell))),
    }
}

/// A port as an export writes it: `http:80/TCP`.
fn port(text: &str) -> Result<DevicePort, String> {
    let is_name = |name: &str| (1..=63).contains(&name.len()) && letters(name) == name.replace('-', "");
    let read = || {
        let (name, rest) = text.split_once(':').filter(|(name, _)| is_name(name))?;
        let (port, protocol) = rest.split_once('/').unwrap_or((rest, "TCP"));
        let protocol = serde_json::from_value(protocol.to_uppercase().into()).ok()?;
        Some(DevicePort { name: name.to_owned(), port: port.parse().ok().filter(|&port| port > 0)?, protocol })
    };
    read().ok_or_else(|| format!("{} is not a port: write it as http:80/TCP", quoted(text)))
}

fn labels(cell: &str) -> Result<Labels, String> {
    let is_valid = |text: &str| text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./".contains(c));
    let label = |text: &str| match text.split_once('=') {
        Some((key, value)) if !key.is_empty() && is_valid(key) && is_valid(value) && value.len() <= 63 => {
            Ok((key.to_owned(), value.to_owned()))
        }
        _ => Err(format!("{} is not a label: write it as key=value", quoted(text))),
    };
    cell.split_whitespace().map(label).collect()
}

fn presence(cell: &str) -> Result<Presence, String> {
    match cell.to_lowercase().as_str() {
        "" | "required" => Ok(Presence::Required),
        "optional" => Ok(Presence::Optional),
        "duringhours" | "during hours" => Ok(Presence::DuringHours),
        _ => Err(format!("its presence is {}: write Required, Optional or DuringHours", quoted(cell))),
    }
}
