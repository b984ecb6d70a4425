//! The Cisco Discovery Protocol, versions 1 and 2: TLVs inside an LLC/SNAP header with Cisco's OUI.

use std::net::Ipv4Addr;

use arpscope_model::{Label, Source, Uplink, Vlan};
use arpscope_notation::Mac;

use super::{take, take_u16, version_in};
use crate::{Announcement, announcement::LinkInfo};

const SNAP: [u8; 8] = [0xaa, 0xaa, 0x03, 0x00, 0x00, 0x0c, 0x20, 0x00];

const DEVICE_ID: u16 = 0x01;
const ADDRESSES: u16 = 0x02;
const PORT_ID: u16 = 0x03;
const CAPABILITIES: u16 = 0x04;
const SOFTWARE_VERSION: u16 = 0x05;
const PLATFORM: u16 = 0x06;
const NATIVE_VLAN: u16 = 0x0a;

const ROUTER: u8 = 0x01;
const SWITCH: u8 = 0x08;
const PHONE: u8 = 0x80;

pub(super) fn parse(mac: Mac, llc: &[u8]) -> Option<Announcement> {
    let mut tlvs = llc.strip_prefix(&SNAP)?;
    let [1 | 2, lifetime, _, _] = take(&mut tlvs)? else { return None };
    let mut announcement = Announcement::new(mac, Source::Cdp);
    let mut port = Uplink::default();
    let said = &mut announcement.said;
    let mut capabilities = 0;
    let mut management_address = None;
    // There is no closing TLV. A length below 4 means that the frame's padding has begun.
    while let Some((kind, length @ 4..)) = take_u16(&mut tlvs).zip(take_u16(&mut tlvs)) {
        let Some(value) = tlvs.split_off(..usize::from(length) - 4) else { break };
        match (kind, value) {
            (DEVICE_ID, name) => said.set_name(name),
            // A count, and then the first address, if its protocol is the NLPID for IP.
            (ADDRESSES, &[_, _, _, _, 1, 1, 0xcc, 0, 4, a, b, c, d, ..]) => {
                management_address = Some(Ipv4Addr::new(a, b, c, d));
            }
            (PORT_ID, name) => port.port = Label::from_bytes(name),
            (CAPABILITIES, &[_, _, _, low]) => capabilities = low,
            (SOFTWARE_VERSION, text) => {
                // A phone gives only the name of its firmware load.
                let text = String::from_utf8_lossy(text);
                said.facts.firmware = if text.contains(' ') { version_in(&text) } else { Label::new(&text) };
            }
            (PLATFORM, name) => said.facts.model = Label::from_bytes(name.strip_prefix(b"cisco ").unwrap_or(name)),
            (NATIVE_VLAN, &[high, low]) => port.vlan = Vlan::new(u16::from_be_bytes([high, low])).map(Vlan::id),
            _ => {}
        }
    }
    let is_switch = capabilities & (SWITCH | PHONE) == SWITCH;
    for (applies, name) in
        [(is_switch, "switch"), (capabilities & ROUTER != 0, "router"), (capabilities & PHONE != 0, "telephone")]
    {
        if applies {
            said.add_trait(name);
        }
    }
    port.switch = said.facts.name.clone();
    let link = LinkInfo {
        switch_port: is_switch.then_some(port),
        lifetime: lifetime.into(),
        chassis: None,
        management_address,
    };
    Some(Announcement { link: Some(link), ..announcement })
}
