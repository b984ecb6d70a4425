//! WS-Discovery (April 2005), with the scopes of the ONVIF Core Specification's chapter on device discovery.
//!
//! A Probe names what is sought, and a discovery proxy's matches give other machines' addresses.

use std::net::Ipv4Addr;

use arpscope_model::{Label, Source};
use quick_xml::{Reader, events::Event};

use super::Datagram;
use crate::{Announcement, announcement::SelfDescription};

pub(crate) const PORT: u16 = 3702;
pub(crate) const GROUP: Ipv4Addr = Ipv4Addr::new(239, 255, 255, 250);

/// The type of device that a Probe asks for.
#[derive(Clone, Copy, Debug)]
pub(crate) enum ProbeType {
    /// `wsdp:Device`, which Windows hosts and printers are.
    Device,
    /// ONVIF's `NetworkVideoTransmitter`.
    VideoTransmitter,
}

/// A Probe for one type. A target matches only if it has all the types in a Probe, and some targets ignore a Probe
/// that names none.
pub(crate) fn request(probe_type: ProbeType) -> Vec<u8> {
    let id = uuid::Builder::from_random_bytes(fastrand::u128(..).to_be_bytes()).into_uuid();
    let (prefix, namespace, kind) = match probe_type {
        ProbeType::Device => ("wsdp", "http://schemas.xmlsoap.org/ws/2006/02/devprof", "Device"),
        ProbeType::VideoTransmitter => ("dn", "http://www.onvif.org/ver10/network/wsdl", "NetworkVideoTransmitter"),
    };
    let discovery = "http://schemas.xmlsoap.org/ws/2005/04/discovery";
    format!(
        "<?xml version=\"1.0\" encoding=\"utf-8\"?><soap:Envelope xmlns:soap=\"http://www.w3.org/2003/05/soap-envelope\" \
         xmlns:wsa=\"http://schemas.xmlsoap.org/ws/2004/08/addressing\" xmlns:wsd=\"{discovery}\" xmlns:{prefix}=\"{namespace}\">\
         <soap:Header><wsa:To>urn:schemas-xmlsoap-org:ws:2005:04:discovery</wsa:To><wsa:Action>{discovery}/Probe</wsa:Action>\
         <wsa:MessageID>{}</wsa:MessageID></soap:Header>\
         <soap:Body><wsd:Probe><wsd:Types>{prefix}:{kind}</wsd:Types></wsd:Probe></soap:Body></soap:Envelope>",
        id.urn()
    )
    .into_bytes()
}

pub(super) fn parse(datagram: &Datagram<'_>) -> Option<Announcement> {
    let mut reader = Reader::from_str(str::from_utf8(datagram.payload).ok()?);
    let mut announcement = datagram.announcement(Source::WsDiscovery);
    let mut targets = 0;
    loop {
        let element = match reader.read_event().ok()? {
            Event::Start(element) => element,
            // A message about several targets is a proxy's.
            Event::Eof => return (targets == 1).then_some(announcement),
            _ => continue,
        };
        let name = element.local_name().into_inner();
        if ["Hello", "ProbeMatch", "ResolveMatch"].contains(&name) {
            targets += 1;
        } else if targets > 0 && ["Types", "Scopes", "XAddrs"].contains(&name) {
            let text = reader.read_text(element.name()).ok()?.into_inner();
            let text = quick_xml::escape::unescape(&text).ok()?;
            match name {
                "XAddrs" if datagram.points_elsewhere(&text) => return None,
                "Types" => {
                    for kind in text.split_whitespace().filter_map(|name| name.rsplit(':').next()) {
                        announcement.said.add_trait(kind);
                    }
                }
                "Scopes" => read_scopes(&text, &mut announcement.said),
                _ => {}
            }
        }
    }
}

fn read_scopes(scopes: &str, said: &mut SelfDescription) {
    let scopes =
        scopes.split_whitespace().filter_map(|scope| scope.strip_prefix("onvif://www.onvif.org/")?.split_once('/'));
    for (category, value) in scopes {
        let value = percent_encoding::percent_decode_str(value).decode_utf8_lossy();
        match category {
            "name" => said.facts.name = Label::new(&value),
            "hardware" => said.facts.model = Label::new(&value),
            "type" | "Profile" => said.add_trait(&format!("onvif {value}")),
            _ => {}
        }
    }
    // A camera's factory-default name is its model, so such a name is dropped.
    if let Some(model) = &said.facts.model {
        said.facts.name.take_if(|name| name.ends_with(&**model));
    }
}
