//! EtherNet/IP's ListIdentity (the CIP Networks Library, volume 2, chapter 2). Its numbers are little-endian.

use arpscope_model::{Label, Source};

use super::{Datagram, take};
use crate::Announcement;

pub(crate) const PORT: u16 = 44818;

const LIST_IDENTITY: [u8; 2] = [0x63, 0];
const IDENTITY_ITEM: [u8; 2] = [0x0c, 0];
const HEADER_LEN: usize = 24;

/// The encapsulation header alone.
pub(crate) fn request() -> Vec<u8> {
    [&LIST_IDENTITY[..], &[0; HEADER_LEN - 2]].concat()
}

pub(super) fn parse(datagram: &Datagram<'_>) -> Option<Announcement> {
    datagram.payload.strip_prefix(&LIST_IDENTITY)?;
    // The first item comes after the header and the count of items.
    let mut item = datagram.payload.get(HEADER_LEN + 2..)?.strip_prefix(&IDENTITY_ITEM)?;
    // Skips the item's length, the protocol's version, a socket address, and the vendor.
    take::<22>(&mut item)?;
    let device_type = u16::from_le_bytes(take(&mut item)?);
    let [_, _, major, minor, _, _] = take(&mut item)?;
    let serial = u32::from_le_bytes(take(&mut item)?);
    let [length] = take(&mut item)?;

    let mut announcement = datagram.announcement(Source::EtherNetIp);
    let said = &mut announcement.said;
    said.facts.model = Label::from_bytes(item.get(..length.into())?);
    said.facts.serial = Label::new(&format!("{serial:08x}"));
    // The top bit of the major revision is reserved.
    said.facts.firmware = Label::new(&format!("{}.{minor:02}", major & 0x7f));
    said.add_trait(&format!("CIP device type {device_type}"));
    Some(announcement)
}
