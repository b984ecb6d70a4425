//! LLDP (IEEE 802.1AB), with the inventory of LLDP-MED (ANSI/TIA-1057) and the TLVs of IEEE 802.1 and PROFINET.

use std::net::Ipv4Addr;

use arpscope_model::{Label, Source, Uplink, Vlan};
use arpscope_notation::Mac;

use super::{take_u16, version_in};
use crate::{
    Announcement,
    announcement::{LinkInfo, SelfDescription},
};

pub(super) const ETHER_TYPE: u16 = 0x88cc;

const END: u16 = 0;
const CHASSIS_ID: u16 = 1;
const PORT_ID: u16 = 2;
const TIME_TO_LIVE: u16 = 3;
const PORT_DESCRIPTION: u16 = 4;
const SYSTEM_NAME: u16 = 5;
const SYSTEM_DESCRIPTION: u16 = 6;
const CAPABILITIES: u16 = 7;
const MANAGEMENT_ADDRESS: u16 = 8;
const ORGANISATIONAL: u16 = 127;

const IEEE_802_1: [u8; 3] = [0x00, 0x80, 0xc2];
const MED: [u8; 3] = [0x00, 0x12, 0xbb];
const PROFINET: [u8; 3] = [0x00, 0x0e, 0xcf];

const BRIDGE: u16 = 1 << 2;
const ACCESS_POINT: u16 = 1 << 3;
const ROUTER: u16 = 1 << 4;
const TELEPHONE: u16 = 1 << 5;
const STATION: u16 = 1 << 7;

/// The fields that have been read from a frame's TLVs so far.
#[derive(Default)]
struct LldpFields {
    said: SelfDescription,
    port: Uplink,
    lifetime: Option<u16>,
    /// The capabilities that are enabled.
    capabilities: u16,
    chassis: Option<Mac>,
    management_address: Option<Ipv4Addr>,
    description: String,
    is_profinet: bool,
}

pub(super) fn parse(mac: Mac, mut tlvs: &[u8]) -> Option<Announcement> {
    let mut frame = LldpFields::default();
    while let Some(header) = take_u16(&mut tlvs).filter(|header| header >> 9 != END) {
        frame.read(header >> 9, tlvs.split_off(..usize::from(header & 0x1ff))?);
    }
    frame.read_description();
    if frame.is_server() {
        frame.capabilities &= !(BRIDGE | ROUTER);
    }
    let LldpFields { mut said, mut port, capabilities, chassis, management_address, .. } = frame;
    // Phones, access points and field devices bridge their own two ports, so they too advertise the bridge capability.
    let is_switch = capabilities & (BRIDGE | ACCESS_POINT | TELEPHONE | STATION) == BRIDGE;
    for (applies, name) in [
        (is_switch, "switch"),
        (capabilities & ACCESS_POINT != 0, "access point"),
        (capabilities & (ROUTER | STATION) == ROUTER, "router"),
        (capabilities & TELEPHONE != 0, "telephone"),
        (frame.is_profinet, "PROFINET"),
    ] {
        if applies {
            said.add_trait(name);
        }
    }
    port.switch = said.facts.name.clone().or_else(|| Label::new(&chassis.unwrap_or(mac).to_string()));
    let link =
        LinkInfo { switch_port: is_switch.then_some(port), lifetime: frame.lifetime?, chassis, management_address };
    Some(Announcement { said, link: Some(link), ..Announcement::new(mac, Source::Lldp) })
}

/// Junos names a port by its SNMP index, from 501 up, which is printed nowhere on the switch.
fn is_interface_index(port: &str) -> bool {
    port.len() >= 3 && port.bytes().all(|byte| byte.is_ascii_digit())
}

impl LldpFields {
    /// Whether the frame is from lldpd on an ordinary Linux host, which calls itself a bridge if it has one for its
    /// containers. Its description is then `uname`'s, and its port is named as a NIC is, and not as `swp1` or `lan1`.
    fn is_server(&self) -> bool {
        let is_nic = |port: &str| {
            let number = ["eth", "eno", "enp", "ens", "em", "nic"].iter().find_map(|stem| port.strip_prefix(stem));
            port.starts_with("enx") || number.is_some_and(|number| number.starts_with(|c: char| c.is_ascii_digit()))
        };
        let is_uname = self.description.contains("Linux ") && self.description.contains(" #");
        is_uname && !self.description.contains("OpenWrt") && self.port.port.as_deref().is_some_and(is_nic)
    }

    fn read(&mut self, kind: u16, value: &[u8]) {
        match (kind, value) {
            (CHASSIS_ID, &[4, a, b, c, d, e, f]) => self.chassis = Some(Mac([a, b, c, d, e, f])),
            // The other subtypes are addresses, which say less than the port's description does.
            (PORT_ID, [1 | 2 | 5 | 7, name @ ..]) => self.port.port = Label::from_bytes(name),
            (PORT_DESCRIPTION, name) if self.port.port.as_deref().is_none_or(is_interface_index) => {
                self.port.port = Label::from_bytes(name).or(self.port.port.take());
            }
            (TIME_TO_LIVE, &[high, low]) => self.lifetime = Some(u16::from_be_bytes([high, low])),
            (SYSTEM_NAME, name) => self.said.set_name(name),
            (SYSTEM_DESCRIPTION, text) => self.description = String::from_utf8_lossy(text).into_owned(),
            (CAPABILITIES, &[_, _, high, low]) => self.capabilities = u16::from_be_bytes([high, low]),
            (MANAGEMENT_ADDRESS, &[5, 1, a, b, c, d, ..]) => self.management_address = Some(Ipv4Addr::new(a, b, c, d)),
            (ORGANISATIONAL, &[a, b, c, subtype, ref value @ ..]) => {
                self.read_organisational([a, b, c], subtype, value)
            }
            _ => {}
        }
    }

    fn read_organisational(&mut self, organisation: [u8; 3], subtype: u8, value: &[u8]) {
        self.is_profinet |= organisation == PROFINET;
        match (organisation, subtype, value) {
            (IEEE_802_1, 1, &[high, low]) => self.port.vlan = Vlan::new(u16::from_be_bytes([high, low])).map(Vlan::id),
            (PROFINET, 5, &[a, b, c, d, e, f]) => self.chassis = Some(Mac([a, b, c, d, e, f])),
            // Device class 4 is a network connectivity device. Some switches send this class and no capabilities.
            (MED, 1, [_, _, 4]) if self.capabilities == 0 => self.capabilities = BRIDGE,
            // The firmware's revision, and then the software's, which is the one that gets upgraded.
            (MED, 6 | 7, version) => {
                self.said.facts.firmware = Label::from_bytes(version).or(self.said.facts.firmware.take())
            }
            (MED, 8, serial) => self.said.facts.serial = Label::from_bytes(serial),
            (MED, 10, model) => self.said.facts.model = Label::from_bytes(model),
            _ => {}
        }
    }

    fn read_description(&mut self) {
        let said = &mut self.said;
        said.add_trait(&self.description);
        said.facts.firmware = said.facts.firmware.take().or_else(|| version_in(&self.description));
        // PROFINET devices describe themselves as `maker, product, order number, ...`.
        if self.is_profinet && said.facts.model.is_none() {
            said.facts.model = self.description.split(',').nth(1).and_then(Label::new);
        }
    }
}
