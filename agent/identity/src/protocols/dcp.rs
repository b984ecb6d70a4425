//! PROFINET's Discovery and Configuration Protocol (IEC 61158-6-10): Hello, and the response to Identify.
//!
//! Identify requests are ignored, because they name the station that is sought and not the sender.

use std::net::Ipv4Addr;

use arpscope_model::{Label, Source};
use arpscope_notation::Mac;

use super::{take, take_u16};
use crate::Announcement;

pub(crate) const ETHER_TYPE: u16 = 0x8892;

/// A message starts with a frame ID, a service ID and a service type.
const HELLO: [u8; 4] = [0xfe, 0xfc, 6, 0];
const IDENTIFY_REQUEST: [u8; 4] = [0xfe, 0xfe, 5, 0];
const IDENTIFY_RESPONSE: [u8; 4] = [0xfe, 0xff, 5, 1];

/// A block starts with an option and a suboption.
const IP_PARAMETER: [u8; 2] = [1, 2];
const TYPE_OF_STATION: [u8; 2] = [2, 1];
const NAME_OF_STATION: [u8; 2] = [2, 2];
const ALL_SELECTOR: [u8; 2] = [0xff, 0xff];

/// An Identify request that any station matches, with a response delay factor of 1, which means at once.
pub(crate) fn request() -> Vec<u8> {
    [&IDENTIFY_REQUEST[..], &fastrand::u32(..).to_be_bytes(), &[0, 1, 0, 4], &ALL_SELECTOR, &[0, 0]].concat()
}

pub(super) fn parse(mac: Mac, mut payload: &[u8]) -> Option<Announcement> {
    take(&mut payload).filter(|service| [HELLO, IDENTIFY_RESPONSE].contains(service))?;
    let [.., high, low] = take::<8>(&mut payload)?;
    let mut blocks = payload.get(..usize::from(u16::from_be_bytes([high, low])))?;
    let mut announcement = Announcement::new(mac, Source::Dcp);
    while let Some((option, length)) = take::<2>(&mut blocks).zip(take_u16(&mut blocks)) {
        // A block's value begins with two bytes of block info, and is padded to an even length.
        match (option, blocks.split_off(..usize::from(length))?) {
            (NAME_OF_STATION, [_, _, name @ ..]) => announcement.said.set_name(name),
            (TYPE_OF_STATION, [_, _, model @ ..]) => announcement.said.facts.model = Label::from_bytes(model),
            (IP_PARAMETER, &[_, _, a, b, c, d, ..]) => {
                announcement.claimed = Some(Ipv4Addr::new(a, b, c, d)).filter(|address| !address.is_unspecified());
            }
            _ => {}
        }
        blocks = blocks.get(usize::from(length % 2)..).unwrap_or_default();
    }
    Some(announcement)
}
