//! NetBIOS over TCP/IP (RFC 1002): name registrations, node status answers, and the senders of datagrams.
//!
//! A query names what is sought, and a group name is a workgroup's. Neither names the sender.

use std::net::Ipv4Addr;

use arpscope_model::Source;

use super::{Datagram, take, take_u16};
use crate::Announcement;

pub(crate) const NAME_PORT: u16 = 137;
pub(super) const DATAGRAM_PORT: u16 = 138;

const RESPONSE: u16 = 0x8000;
const GROUP: u16 = 0x8000;
/// Registration, both numbers that are used for a refresh, and Microsoft's multihomed registration.
const CLAIMING_OPCODES: [u16; 4] = [5, 8, 9, 15];
const NODE_STATUS: u16 = 0x21;
/// A name's last byte gives its service. These two are the workstation and the file server, which have the host's name.
const HOST_SUFFIXES: [u8; 2] = [0x00, 0x20];

/// A node status request for the name `*` (section 4.2.17).
pub(crate) fn request() -> Vec<u8> {
    let header = [0, 0, 0, 1, 0, 0, 0, 0, 0, 0];
    [&fastrand::u16(..).to_be_bytes()[..], &header, b"\x20CK", &[b'A'; 30], &[0, 0, NODE_STATUS as u8, 0, 1]].concat()
}

/// Takes a name in which each half of a byte is a letter from A on (RFC 1001, section 14.1), and its scope.
fn take_name(bytes: &mut &[u8]) -> Option<[u8; 16]> {
    let [32, letters @ ..] = take::<33>(bytes)? else { return None };
    while let [length @ 1..=255] = take(bytes)? {
        bytes.split_off(..usize::from(length))?;
    }
    let half = |index: usize| letters[index].wrapping_sub(b'A') & 0x0f;
    Some(std::array::from_fn(|index| half(2 * index) << 4 | half(2 * index + 1)))
}

fn named(datagram: &Datagram<'_>, [name @ .., suffix]: [u8; 16]) -> Option<Announcement> {
    let mut announcement = datagram.announcement(Source::NetBios);
    announcement.said.set_name(&name);
    (HOST_SUFFIXES.contains(&suffix) && announcement.said.facts.name.is_some()).then_some(announcement)
}

pub(super) fn parse_name_service(datagram: &Datagram<'_>) -> Option<Announcement> {
    let mut rest = datagram.payload.get(2..)?;
    let flags = take_u16(&mut rest)?;
    take::<8>(&mut rest)?;
    let name = take_name(&mut rest)?;
    let kind = take_u16(&mut rest)?;
    if flags & RESPONSE != 0 && kind == NODE_STATUS {
        // The count of names comes after the class, the TTL and the length.
        let [.., count] = take::<9>(&mut rest)?;
        let names = std::iter::from_fn(|| take::<16>(&mut rest).zip(take_u16(&mut rest))).take(count.into());
        return names.filter(|(_, flags)| flags & GROUP == 0).find_map(|(name, _)| named(datagram, name));
    }
    if flags & RESPONSE != 0 || !CLAIMING_OPCODES.contains(&(flags >> 11 & 0x0f)) {
        return None;
    }
    // The record that follows the question ends in its flags and its address.
    let &[high, low, address @ ..] = rest.last_chunk::<6>()?;
    let is_own = u16::from_be_bytes([high, low]) & GROUP == 0 && datagram.from == Ipv4Addr::from(address);
    named(datagram, name).filter(|_| is_own)
}

/// Reads a datagram, in which Windows and Samba hosts announce themselves to their workgroup's browser (section 4.4.2).
pub(super) fn parse_datagram(datagram: &Datagram<'_>) -> Option<Announcement> {
    let mut rest = datagram.payload;
    let [0x10..=0x12, _, _, _, a, b, c, d, ..] = take::<14>(&mut rest)? else { return None };
    named(datagram, take_name(&mut rest)?).filter(|_| datagram.from == Ipv4Addr::new(a, b, c, d))
}
