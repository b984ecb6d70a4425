//! BACnet's I-Am (ASHRAE 135, clauses 6 and 16.10), over UDP (annex J) or straight over Ethernet (clause 7).
//!
//! A router passes I-Am on with a source network, and a BBMD in a Forwarded-NPDU. Both are about other devices.

use arpscope_model::{Label, Source};
use arpscope_notation::Mac;

use super::{Datagram, take};
use crate::Announcement;

pub(crate) const PORT: u16 = 47808;

const BVLC: u8 = 0x81;
const ORIGINAL_UNICAST: u8 = 0x0a;
const ORIGINAL_BROADCAST: u8 = 0x0b;
const LLC: [u8; 3] = [0x82, 0x82, 0x03];

const NETWORK_MESSAGE: u8 = 0x80;
const HAS_DESTINATION: u8 = 0x20;
const HAS_SOURCE: u8 = 0x08;
const UNCONFIRMED_REQUEST: u8 = 0x10;
const I_AM: u8 = 0;
const WHO_IS: u8 = 8;
/// An application tag for an object identifier, whose first ten bits are the object's type.
const OBJECT_IDENTIFIER: u8 = 0xc4;
const DEVICE_OBJECT: u32 = 8;

/// A Who-Is for one address. The request has no destination network, so no router forwards it.
pub(crate) const REQUEST: [u8; 8] = [BVLC, ORIGINAL_UNICAST, 0, 8, 1, 0, UNCONFIRMED_REQUEST, WHO_IS];

pub(super) fn parse_ip(datagram: &Datagram<'_>) -> Option<Announcement> {
    let [BVLC, ORIGINAL_UNICAST | ORIGINAL_BROADCAST, _, _, npdu @ ..] = datagram.payload else { return None };
    parse_npdu(npdu, datagram.announcement(Source::Bacnet))
}

pub(super) fn parse_llc(mac: Mac, llc: &[u8]) -> Option<Announcement> {
    parse_npdu(llc.strip_prefix(&LLC)?, Announcement::new(mac, Source::Bacnet))
}

fn parse_npdu(mut npdu: &[u8], mut announcement: Announcement) -> Option<Announcement> {
    let [1, control] = take(&mut npdu)? else { return None };
    if control & (NETWORK_MESSAGE | HAS_SOURCE) != 0 {
        return None;
    }
    if control & HAS_DESTINATION != 0 {
        // The network and the length of the address, then that address and the hop count.
        let [_, _, length] = take(&mut npdu)?;
        npdu.split_off(..usize::from(length) + 1)?;
    }
    let [UNCONFIRMED_REQUEST, I_AM, OBJECT_IDENTIFIER, object @ ..] = take::<7>(&mut npdu)? else { return None };
    let object = Some(u32::from_be_bytes(object)).filter(|object| object >> 22 == DEVICE_OBJECT)?;
    // Reading the device's name or model would take a ReadProperty, which goes beyond an identify request.
    announcement.said.facts.model = Label::new(&format!("BACnet device {}", object & 0x3f_ffff));
    Some(announcement)
}
