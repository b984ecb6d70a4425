//! Multicast DNS (RFC 6762) with service discovery (RFC 6763), and reverse look-ups (RFC 1035, section 3.5).
//!
//! Reflectors and sleep proxies send other hosts' records. So a host name is the sender's only if the same packet ties it
//! to the sender's address, and a service is the sender's only if it runs on that host.

use std::net::{IpAddr, Ipv4Addr};

use arpscope_model::{Label, NameQuality, Source};
use arpscope_notation::Mac;
use hickory_proto::{
    op::{Header, Message, MessageType, OpCode, Query},
    rr::{Name, RData, Record, RecordType},
    serialize::binary::{BinDecodable, BinDecoder, DecodeError},
};

use super::Datagram;
use crate::{Announcement, announcement::SelfDescription};

pub(crate) const MDNS_PORT: u16 = 5353;
/// How many of the host names in one packet are considered.
const MAX_HOSTS: usize = 8;
/// The models that file servers give so that Finder draws them as servers.
const ICONS: [&str; 4] = ["MacSamba", "Xserve", "RackMac", "TimeCapsule"];
/// The keys of TXT records that give each fact, the best first.
const MODEL_KEYS: [&str; 6] = ["usb_MDL", "ty", "model", "md", "product", "am"];
const SERIAL_KEYS: [&str; 4] = ["serialNumber", "serial", "serial_number", "sn"];
const FIRMWARE_KEYS: [&str; 5] = ["firmware", "fw", "fwver", "fw_version", "fv"];

/// A response's answers and additional records. An empty TXT record is legal (RFC 6763, section 6.1), and is left out.
fn response_records(payload: &[u8]) -> Option<Vec<Record>> {
    let mut decoder = BinDecoder::new(payload);
    let counts = Header::read(&mut decoder).ok()?.counts;
    for _ in 0..counts.queries {
        Query::read(&mut decoder).ok()?;
    }
    let mut records = Vec::new();
    for (count, is_wanted) in [(counts.answers, true), (counts.authorities, false), (counts.additionals, true)] {
        for _ in 0..count {
            match Record::read(&mut decoder) {
                Ok(record) if is_wanted => records.push(record),
                Ok(_) | Err(DecodeError::InvalidEmptyRecord) => {}
                Err(_) => return None,
            }
        }
    }
    Some(records)
}

/// CUPS and macOS name a queue that they share `PRINTER @ HOST`. Its facts are the printer's.
fn is_shared_queue(instance: &[u8]) -> bool {
    instance.windows(3).any(|part| part == b" @ ")
}

pub(super) fn parse_mdns(datagram: &Datagram<'_>) -> Option<Announcement> {
    // Most mDNS traffic is queries, which don't describe the sender. Checking the response flag avoids decoding them.
    datagram.payload.get(2).filter(|&flags| flags & 0x80 != 0)?;
    let all = response_records(datagram.payload)?;
    // A TTL of zero withdraws a record.
    let records = || all.iter().filter(|record| record.ttl > 0);
    let hosts = records().filter_map(|record| match &record.data {
        RData::A(address) if datagram.from == address.0 => Some(&record.name),
        RData::AAAA(address) if datagram.from == address.0 => Some(&record.name),
        RData::PTR(host) if record.name == Name::from(datagram.from) => Some(&host.0),
        _ => None,
    });
    // Services and the reverse name point to a host's own name, and to none of its aliases.
    let is_pointed_to = |host: &Name| {
        records().any(|record| match &record.data {
            RData::SRV(service) => service.target == *host,
            RData::PTR(target) => target.0 == *host,
            _ => false,
        })
    };
    let host = hosts.take(MAX_HOSTS).min_by_key(|host| !is_pointed_to(host))?;

    let mut announcement = datagram.announcement(Source::Mdns);
    let said = &mut announcement.said;
    said.set_name(host.iter().next()?);
    said.may_be_alias = !is_pointed_to(host);
    // A browser makes up a UUID for each call, to hide the address from the other party.
    said.facts
        .name
        .take_if(|name| said.may_be_alias && NameQuality::of_host_name(name, None, None) == NameQuality::Unreadable);
    let mut instances = vec![host.iter().next()?];
    for record in records() {
        match &record.data {
            RData::A(address) if record.name == *host && datagram.from.is_ipv6() => {
                announcement.claimed = Some(address.0)
            }
            RData::AAAA(address) if record.name == *host => announcement.add_ipv6(address.0),
            RData::SRV(service)
                if service.target == *host && record.name.iter().next().is_some_and(is_shared_queue) =>
            {
                announcement.said.add_trait("computer");
            }
            RData::SRV(service) if service.target == *host => {
                let mut labels = record.name.iter();
                instances.extend(labels.next());
                let kind: Vec<_> = labels.take(2).map(String::from_utf8_lossy).collect();
                announcement.said.add_trait(&kind.join("."));
            }
            _ => {}
        }
    }
    // Apple's `_device-info` has no SRV record, and takes the name of one of the host's other services.
    let own = records().filter(|record| record.name.iter().next().is_some_and(|label| instances.contains(&label)));
    let texts = own.filter_map(|record| if let RData::TXT(text) = &record.data { Some(&text.txt_data) } else { None });
    // A speaker also announces each group that it leads, under the group's name.
    let texts = texts.filter(|pairs| pairs.iter().all(|pair| **pair != *b"md=Google Cast Group"));
    read_txt(
        &texts.flatten().filter_map(|pair| str::from_utf8(pair).ok()?.split_once('=')).collect::<Vec<_>>(),
        &mut announcement.said,
    );
    Some(announcement)
}

fn read_txt(pairs: &[(&str, &str)], said: &mut SelfDescription) {
    let find = |keys: &[&str]| {
        let values = keys.iter().flat_map(|wanted| pairs.iter().filter(|(key, _)| key.eq_ignore_ascii_case(wanted)));
        // A printer's `product` is in brackets, and AirPlay's `md` is a list of numbers.
        let mut values = values.map(|(_, value)| value.trim_matches(['(', ')']));
        Label::new(values.find(|value| value.len() > 1 && !value.starts_with("0,"))?)
    };
    // A real Mac that takes backups also gives its system's version.
    let imitates_a_mac = said.traits.iter().any(|service| &**service == "_adisk._tcp") && find(&["osxvers"]).is_none();
    let is_icon = |model: &Label| {
        let is_a_macs = model.starts_with("Mac") || model.starts_with("iMac");
        model.contains("@ECOLOR") || ICONS.iter().any(|icon| model.starts_with(icon)) || (is_a_macs && imitates_a_mac)
    };
    said.facts.model = find(&MODEL_KEYS).filter(|model| !is_icon(model));
    said.chosen_name = find(&["fn"]);
    said.facts.serial = find(&SERIAL_KEYS);
    said.facts.firmware = find(&FIRMWARE_KEYS);
}

/// A question for the name of one machine's address.
#[derive(Clone, Copy, Debug)]
pub struct ReverseQuery {
    id: u16,
    ip: Ipv4Addr,
    mac: Mac,
}

impl ReverseQuery {
    /// A query with a random ID.
    pub fn new(ip: Ipv4Addr, mac: Mac) -> Self {
        Self { id: fastrand::u16(..), ip, mac }
    }

    /// The message for a resolver.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.message(true)
    }

    /// The query's bytes. Sent to a host's mDNS port from any other port, this is a legacy unicast query (RFC 6762,
    /// section 6.7).
    pub(crate) fn message(&self, recursion_desired: bool) -> Vec<u8> {
        let mut message = Message::new(self.id, MessageType::Query, OpCode::Query);
        message.metadata.recursion_desired = recursion_desired;
        message.add_query(Query::query(self.ip.into(), RecordType::PTR));
        message.to_vec().unwrap_or_default()
    }

    /// The name in a resolver's answer. None if the answer has no name, or is for another question.
    pub fn read_answer(&self, payload: &[u8]) -> Option<Announcement> {
        payload.strip_prefix(&self.id.to_be_bytes())?;
        let message = Message::from_vec(payload).ok()?;
        message.queries.first().filter(|query| *query.name() == Name::from(IpAddr::V4(self.ip)))?;
        // Any records before the PTR are aliases, as in a classless delegation.
        let name = message
            .answers
            .iter()
            .find_map(|record| if let RData::PTR(name) = &record.data { Some(name) } else { None })?;
        let mut announcement = Announcement::new(self.mac, Source::Dns);
        announcement.sender = Some(self.ip);
        // A provider's made-up name, such as `ip-198-18-0-50`, says nothing. Nor does systemd's `_gateway`.
        let label = String::from_utf8_lossy(name.iter().next()?);
        if label.starts_with('_') || label.contains(&self.ip.to_string().replace('.', "-")) {
            return None;
        }
        announcement.said.set_name(label.as_bytes());
        Some(announcement)
    }
}
