//! SSDP's notifications and search responses (UPnP Device Architecture 2.0, chapter 1).
//!
//! The rest of a device's description would take a TCP connection.

use arpscope_model::{Label, Source};
use httparse::{EMPTY_HEADER, Header};

use super::Datagram;
use crate::Announcement;

pub(super) const PORT: u16 = 1900;
/// Words in the names of UPnP libraries, which many devices give in their product's place.
const LIBRARIES: [&str; 12] =
    ["upnp", "sdk", "dlna", "http", "server", "linux", "platinum", "cling", "device", "chromecast", "ssdp", "dial"];

pub(super) fn parse(datagram: &Datagram<'_>) -> Option<Announcement> {
    let (start, rest) = datagram.payload.split_at(datagram.payload.iter().position(|&byte| byte == b'\n')? + 1);
    if !start.starts_with(b"NOTIFY ") && !start.starts_with(b"HTTP/1.1 200") {
        return None;
    }
    // Many devices leave out the empty line at the end. The headers before it are filled in all the same.
    let mut headers = [EMPTY_HEADER; 32];
    httparse::parse_headers(rest, &mut headers).ok()?;
    let value = |name: &str| {
        let header: &Header<'_> = headers.iter().find(|header| header.name.eq_ignore_ascii_case(name))?;
        str::from_utf8(header.value).ok()
    };
    if datagram.points_elsewhere(value("LOCATION")?) {
        return None;
    }
    let mut announcement = datagram.announcement(Source::Ssdp);
    if let Some(server) = value("SERVER") {
        announcement.said.add_trait(server);
        announcement.said.facts.model = product(server);
    }
    if let Some(target) = value("NT").or_else(|| value("ST")).and_then(|target| target.strip_prefix("urn:")) {
        announcement.said.add_trait(target);
    }
    Some(announcement)
}

/// The header is `OS/version UPnP/version product/version`.
fn product(server: &str) -> Option<Label> {
    let (_, product) = server.split_once("UPnP/")?.1.split_once([' ', ','])?;
    let name = Label::new(product.split('/').next()?.trim_start_matches([' ', ',']))?;
    let lower = name.to_lowercase();
    (!LIBRARIES.iter().any(|word| lower.contains(word))).then_some(name)
}
