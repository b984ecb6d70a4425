//! The objects that are read from NetBox, and a site's devices put together from them.

use std::{
    collections::{BTreeMap, HashMap},
    net::Ipv4Addr,
};

use arpscope_api::Device;
use arpscope_fleet::LanView;
use arpscope_notation::{Mac, text::quoted};
use ipnet::{IpNet, Ipv4Net};
use serde::Deserialize;
use serde_json::Value;

use super::client::{Endpoint, Netbox};

const DEVICES: Endpoint = Endpoint {
    app: "dcim",
    path: "devices",
    model: "device",
    fields: "id,name,status,serial,asset_tag,location,rack,primary_ip4,oob_ip,device_type,role,custom_fields",
};
const INTERFACES: Endpoint = Endpoint {
    app: "dcim",
    path: "interfaces",
    model: "interface",
    fields: "id,device,mac_address,mac_addresses,mgmt_only",
};
pub(super) const IP_ADDRESSES: Endpoint = Endpoint {
    app: "ipam",
    path: "ip-addresses",
    model: "ipaddress",
    fields: "id,address,status,dns_name,description,tags,assigned_object_id",
};
pub(super) const IP_RANGES: Endpoint = Endpoint {
    app: "ipam",
    path: "ip-ranges",
    model: "iprange",
    fields: "id,start_address,end_address,mark_populated",
};
pub(super) const VRFS: Endpoint = Endpoint { app: "ipam", path: "vrfs", model: "vrf", fields: "id" };
pub(super) const TAGS: Endpoint = Endpoint { app: "extras", path: "tags", model: "tag", fields: "id" };

/// A pushed address is tagged with this prefix and its Site's name.
const TAG_PREFIX: &str = "arpscope-";

pub(super) fn tag(site: &str) -> String {
    format!("{TAG_PREFIX}{site}")
}

#[derive(Deserialize)]
pub(super) struct Reference {
    pub(super) id: u64,
}

#[derive(Deserialize)]
struct Named {
    name: String,
}

#[derive(Deserialize)]
pub(super) struct Status {
    pub(super) value: String,
}

#[derive(Deserialize)]
struct Tag {
    slug: String,
}

/// An IP address in NetBox.
#[derive(Deserialize)]
pub(super) struct Address {
    pub(super) id: u64,
    pub(super) address: Ipv4Net,
    pub(super) status: Status,
    pub(super) dns_name: String,
    pub(super) description: String,
    tags: Vec<Tag>,
    assigned_object_id: Option<u64>,
}

impl Address {
    /// The Site whose `push` maintains this record. Whoever assigns the address to an interface, or removes the tag,
    /// has taken the record over.
    pub(super) fn pushed_by(&self) -> Option<&str> {
        self.tags.iter().find_map(|tag| tag.slug.strip_prefix(TAG_PREFIX)).filter(|_| self.assigned_object_id.is_none())
    }
}

#[derive(Deserialize)]
pub(super) struct Range {
    start_address: IpNet,
    end_address: IpNet,
    #[serde(default)]
    mark_populated: bool,
}

impl Range {
    /// Whether the range forbids a record for `ip`. NetBox accepts no record inside a range that is marked as
    /// populated, as a DHCP pool often is.
    pub(super) fn forbids(&self, ip: Ipv4Addr) -> bool {
        self.mark_populated && (self.start_address.addr()..=self.end_address.addr()).contains(&ip)
    }
}

#[derive(Deserialize)]
struct PrimaryAddress {
    id: u64,
    address: IpNet,
}

#[derive(Deserialize)]
struct NetboxDevice {
    id: u64,
    name: Option<String>,
    status: Status,
    serial: String,
    asset_tag: Option<String>,
    location: Option<Named>,
    rack: Option<Named>,
    primary_ip4: Option<PrimaryAddress>,
    /// The address of the device's management card.
    oob_ip: Option<Reference>,
    device_type: Option<DeviceType>,
    role: Option<Named>,
    #[serde(default)]
    custom_fields: BTreeMap<String, Value>,
}

#[derive(Deserialize)]
struct DeviceType {
    model: String,
    manufacturer: Named,
}

/// A custom field's value as text. None if it is not set.
fn custom_text(value: &Value) -> Option<String> {
    match value {
        Value::Null => None,
        Value::String(text) => Some(text.clone()),
        Value::Array(items) => Some(Vec::from_iter(items.iter().filter_map(custom_text)).join(", ")),
        // A reference to another object.
        Value::Object(object) if object.contains_key("display") => custom_text(&value["display"]),
        other => Some(other.to_string()),
    }
}

#[derive(Deserialize)]
struct MacAddress {
    mac_address: String,
}

#[derive(Deserialize)]
struct Interface {
    id: u64,
    device: Reference,
    /// The interface's primary MAC. Before NetBox 4.2 an interface has no others.
    mac_address: Option<String>,
    mac_addresses: Option<Vec<MacAddress>>,
    #[serde(default)]
    mgmt_only: bool,
}

impl Interface {
    fn macs(&self) -> impl Iterator<Item = Mac> {
        let all = self.mac_address.iter().chain(self.mac_addresses.iter().flatten().map(|other| &other.mac_address));
        all.filter_map(|mac| mac.parse::<Mac>().ok()).filter(|mac| mac.can_be_held())
    }
}

/// A device in NetBox, with what its interfaces and addresses say.
#[derive(Default)]
pub(super) struct Asset {
    pub(super) id: u64,
    pub(super) name: Option<String>,
    /// Whether the device's status is Active, so that it should answer.
    pub(super) is_active: bool,
    /// The device's MACs. The MAC of the interface with the primary address comes first.
    pub(super) macs: Vec<Mac>,
    /// The MACs of its management cards. They answer while the device is switched off, so they are not among `macs`.
    pub(super) management_macs: Vec<Mac>,
    pub(super) address: Option<Ipv4Addr>,
    pub(super) serial: String,
    pub(super) asset_tag: String,
    pub(super) location: String,
    pub(super) make: String,
    pub(super) model: String,
    pub(super) role: String,
    pub(super) custom_fields: BTreeMap<String, String>,
}

impl Asset {
    pub(super) fn title(&self) -> String {
        self.name.clone().unwrap_or_else(|| format!("device {}", self.id))
    }

    /// Where the device should answer: its primary address, or else where its Device is expected or was last heard.
    /// None if nothing shows that it is on this LAN at all, so that its silence proves nothing.
    pub(super) fn likely_address(&self, view: Option<&LanView>, declared: Option<&Device>) -> Option<Ipv4Addr> {
        let registered = || declared?.spec.expected().or(declared?.status.as_ref()?.ip);
        let heard = || self.macs.iter().find_map(|&mac| Some(view?.lan().of(mac).next()?.ip));
        self.address.or_else(registered).or_else(heard)
    }

    /// `primary` is the ID of the interface that has the primary address.
    fn new(device: NetboxDevice, interfaces: &[&Interface], primary: Option<u64>) -> Self {
        // A switch or a PDU has its primary address on its management port, and answers nowhere else.
        let is_out_of_band =
            device.oob_ip.as_ref().map(|address| address.id) == device.primary_ip4.as_ref().map(|address| address.id);
        let is_a_card =
            |interface: &Interface| interface.mgmt_only && (is_out_of_band || Some(interface.id) != primary);
        let mut macs = Vec::new();
        let mut management_macs = Vec::new();
        for interface in interfaces {
            let list = if is_a_card(interface) { &mut management_macs } else { &mut macs };
            for mac in interface.macs() {
                if !list.contains(&mac) {
                    list.push(mac);
                }
            }
        }
        let places: Vec<String> =
            [device.location, device.rack].into_iter().flatten().map(|place| place.name).collect();
        let (make, model) = device.device_type.map(|kind| (kind.manufacturer.name, kind.model)).unwrap_or_default();
        let custom_fields =
            device.custom_fields.into_iter().filter_map(|(name, value)| Some((name, custom_text(&value)?)));
        Self {
            make,
            model,
            role: device.role.map(|role| role.name).unwrap_or_default(),
            custom_fields: custom_fields.collect(),
            id: device.id,
            name: device.name.filter(|name| !name.trim().is_empty()),
            is_active: device.status.value == "active",
            macs,
            management_macs,
            address: device
                .primary_ip4
                .and_then(|primary| if let IpNet::V4(net) = primary.address { Some(net.addr()) } else { None }),
            serial: device.serial,
            asset_tag: device.asset_tag.unwrap_or_default(),
            location: places.join(", "),
        }
    }
}

/// The devices of the site with this slug, in the order of their IDs.
pub(super) fn assets(netbox: &Netbox, slug: &str) -> anyhow::Result<Vec<Asset>> {
    let of_site = [("site", slug.to_owned())];
    let devices: Vec<NetboxDevice> = netbox.list(DEVICES, &of_site).map_err(|error| {
        let is_unknown = error.to_string().contains(r#"{"site":"#);
        if is_unknown {
            anyhow::anyhow!("NetBox has no site with the slug {}: pass --netbox-site", quoted(slug))
        } else {
            error
        }
    })?;
    let interfaces: Vec<Interface> = netbox.list(INTERFACES, &of_site)?;
    let mut by_device: HashMap<u64, Vec<&Interface>> = HashMap::new();
    for interface in interfaces.iter().filter(|interface| interface.macs().next().is_some()) {
        by_device.entry(interface.device.id).or_default().push(interface);
    }
    // Look up which interface has the primary address only where that matters.
    let has_a_choice = |device: &&NetboxDevice| {
        by_device.get(&device.id).is_some_and(|interfaces| interfaces.len() > 1 || interfaces[0].mgmt_only)
    };
    let ids: Vec<u64> =
        devices.iter().filter(has_a_choice).filter_map(|device| Some(device.primary_ip4.as_ref()?.id)).collect();
    let addresses: Vec<Address> = netbox.list_any(IP_ADDRESSES, "id", &ids, &[])?;
    let assigned_to: HashMap<u64, u64> =
        addresses.iter().filter_map(|address| Some((address.id, address.assigned_object_id?))).collect();
    let asset = |device: NetboxDevice| {
        let primary = device.primary_ip4.as_ref().and_then(|address| assigned_to.get(&address.id));
        let mut interfaces = by_device.remove(&device.id).unwrap_or_default();
        interfaces.sort_by_key(|interface| Some(&interface.id) != primary);
        Asset::new(device, &interfaces, primary.copied())
    };
    Ok(devices.into_iter().map(asset).collect())
}
