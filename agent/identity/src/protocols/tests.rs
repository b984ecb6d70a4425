//! Frames that are laid out by hand from each protocol's specification.

use etherparse::PacketBuilder;

use super::*;
use crate::{Addressee, Asker, Request, ReverseQuery};

pub(crate) const MAC: Mac = Mac([0x00, 0x40, 0x8c, 0, 0, 0x50]);
pub(crate) const IP: [u8; 4] = [198, 18, 0, 50];
const LINK_LOCAL: [u8; 16] = [0xfe, 0x80, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0x50];

fn ethernet(ether_type: u16, parts: &[&[u8]]) -> Vec<u8> {
    [&[0xff; 6][..], &MAC.0, &ether_type.to_be_bytes(), &parts.concat()].concat()
}

fn udp_with(ttl: u8, port: u16, parts: &[&[u8]]) -> Vec<u8> {
    let mut frame = Vec::new();
    let headers = PacketBuilder::ethernet2(MAC.0, [0xff; 6]).ipv4(IP, [198, 18, 0, 255], ttl);
    headers.udp(port, port).write(&mut frame, &parts.concat()).unwrap();
    frame
}

fn udp(port: u16, parts: &[&[u8]]) -> Vec<u8> {
    udp_with(64, port, parts)
}

/// The frame's facts and then its traits, separated by bars.
fn said(frame: &[u8]) -> Option<String> {
    let said = Announcement::parse(frame)?.said;
    let fields = [said.facts.name, said.facts.model, said.facts.serial, said.facts.firmware]
        .map(|fact| fact.as_deref().unwrap_or("").to_owned());
    Some(fields.into_iter().chain(said.traits.iter().map(Label::to_string)).collect::<Vec<_>>().join("|"))
}

pub(crate) fn dhcp(client: Mac, relay: [u8; 4], options: &[(u8, &[u8])]) -> Vec<u8> {
    let options =
        options.iter().flat_map(|&(code, value)| [&[code, value.len() as u8], value].concat()).collect::<Vec<_>>();
    udp(67, &[&[1, 1, 6, 0], &[0; 20], &relay, &client.0, &[0; 202], &[99, 130, 83, 99], &options, &[255]])
}

fn dns_name(name: &str) -> Vec<u8> {
    name.split('.').flat_map(|label| [&[label.len() as u8], label.as_bytes()].concat()).chain([0]).collect()
}

fn record(name: &str, kind: u8, data: &[u8]) -> Vec<u8> {
    [&dns_name(name)[..], &[0, kind, 0x80, 1, 0, 0, 0, 120, 0, data.len() as u8], data].concat()
}

fn mdns(flags: u8, address: [u8; 4]) -> Vec<u8> {
    let service = |host: &str| [&[0, 0, 0, 0, 2, 119][..], &dns_name(host)].concat();
    let records = [
        record("Other._airplay._tcp.local", 33, &service("other.local")),
        record("Other._airplay._tcp.local", 16, b"\x0busb_MDL=TV1"),
        record("Front desk._ipp._tcp.local", 33, &service("desk.local")),
        record("Front desk._ipp._tcp.local", 16, b"\x11product=(TM-T88V)\x06sn=X42"),
        record("desk.local", 1, &address),
        record("desk.local", 28, &LINK_LOCAL),
    ];
    udp(5353, &[&[0, 0, flags, 0, 0, 0, 0, 6, 0, 0, 0, 0], &records.concat()])
}

/// An mDNS response from the host of this name, with these services and their TXT records.
pub(crate) fn host(name: &str, services: &[(&str, &[&str])]) -> Vec<u8> {
    let host = format!("{name}.local");
    let mut records = vec![record(&host, 1, &IP)];
    for (service, pairs) in services {
        let service = format!("{service}._tcp.local");
        let text: Vec<u8> = pairs.iter().flat_map(|pair| [&[pair.len() as u8], pair.as_bytes()].concat()).collect();
        records.push(record(&service, 33, &[&[0, 0, 0, 0, 2, 119][..], &dns_name(&host)].concat()));
        records.push(record(&service, 16, &text));
    }
    udp(5353, &[&[0, 0, 0x84, 0, 0, 0, 0, records.len() as u8, 0, 0, 0, 0], &records.concat()])
}

fn netbios_name(name: &str, suffix: u8) -> Vec<u8> {
    let bytes = format!("{name:15}").into_bytes().into_iter().chain([suffix]);
    [32].into_iter().chain(bytes.flat_map(|byte| [b'A' + (byte >> 4), b'A' + (byte & 15)])).chain([0]).collect()
}

fn netbios(opcode: u8, name: &str, flags: u8) -> Vec<u8> {
    let record = [0, 32, 0, 1, 0xc0, 12, 0, 32, 0, 1, 0, 0, 0, 0, 0, 6, flags, 0];
    udp(137, &[&[0, 1, opcode << 3 | 1, 0x10, 0, 1, 0, 0, 0, 0, 0, 1], &netbios_name(name, 0), &record, &IP])
}

fn node_status() -> Vec<u8> {
    let names = [&b"WORKGROUP      \0\x84\0"[..], b"TILL-3         \x03\x04\0", b"TILL-3         \x20\x04\0"].concat();
    let record = [0, 0x21, 0, 1, 0, 0, 0, 0, 0, 101, 3];
    udp(137, &[&[0, 1, 0x84, 0, 0, 0, 0, 1, 0, 0, 0, 0], &netbios_name("*", 0), &record, &names, &[0; 46]])
}

fn ssdp(start: &str, host: &str, server: &str) -> Vec<u8> {
    let kind = "NT: urn:schemas-upnp-org:device:MediaRenderer:1";
    udp(1900, &[format!("{start}\r\nLocation: http://{host}:80/d.xml\r\n{kind}\r\nSERVER: {server}\r\n").as_bytes()])
}

fn ws_discovery(message: &str, host: &str) -> Vec<u8> {
    let scopes = "onvif://www.onvif.org/name/Back%20door onvif://www.onvif.org/hardware/DS-2CD&amp;1";
    let body = format!(
        "<d:Types>dn:NetworkVideoTransmitter</d:Types><d:Scopes>{scopes}</d:Scopes><d:XAddrs>http://{host}/x</d:XAddrs>"
    );
    udp(3702, &[format!("<s:Envelope><s:Body><d:{message}>{body}</d:{message}></s:Body></s:Envelope>").as_bytes()])
}

/// An LLDP frame with these capabilities enabled.
pub(crate) fn lldp(name: &str, capabilities: u8, more: &[(u8, &[u8])]) -> Vec<u8> {
    let chassis = [&[4][..], &MAC.0].concat();
    let enabled = [0, 0xff, 0, capabilities];
    let tlvs = [(1, &chassis[..]), (2, b"\x05Gi0/5"), (3, &[0, 120]), (5, name.as_bytes()), (7, &enabled)];
    let tlvs = tlvs.iter().chain(more).map(|&(kind, value)| [&[kind << 1, value.len() as u8], value].concat());
    ethernet(0x88cc, &[&tlvs.collect::<Vec<_>>().concat(), &[0, 0]])
}

pub(crate) fn cdp(capabilities: u8) -> Vec<u8> {
    let software = b"Cisco IOS Software, Version 15.2(7)E, RELEASE";
    let tlvs: [(u8, &[u8]); 6] = [
        (1, b"core"),
        (3, b"Gi0/7"),
        (4, &[0, 0, 0, capabilities]),
        (5, software),
        (6, b"cisco C1000-8T"),
        (10, &[0, 10]),
    ];
    let tlvs = tlvs.map(|(kind, value)| [&[0, kind, 0, value.len() as u8 + 4], value].concat());
    ethernet(200, &[&[0xaa, 0xaa, 3, 0, 0, 0x0c, 0x20, 0, 2, 180, 0, 0], &tlvs.concat(), &[0; 5]])
}

fn dcp(service: [u8; 4]) -> Vec<u8> {
    ethernet(
        0x8100,
        &[
            &[0, 0, 0x88, 0x92],
            &service,
            &[0, 0, 0, 1, 0, 0, 0, 22],
            b"\x02\x01\0\x05\0\0ET2\0",
            b"\x02\x02\0\x08\0\0line-1",
        ],
    )
}

fn bacnet(function: u8, npdu: &[u8]) -> Vec<u8> {
    udp(47808, &[&[0x81, function, 0, 25], npdu, &[0x10, 0, 0xc4, 2, 0, 0, 123, 0x22, 5, 0xc4, 0x91, 3, 0x21, 7]])
}

fn enip(ttl: u8) -> Vec<u8> {
    let identity = [1, 0, 14, 0, 55, 0, 20, 3, 0, 0, 0x8e, 0x4d, 0x52, 0];
    udp_with(
        ttl,
        44818,
        &[&[0x63, 0], &[0; 22], &[1, 0, 0x0c, 0, 42, 0, 1, 0], &[0; 16], &identity, b"\x081769-L33\x03"],
    )
}

fn ndp(hop_limit: u8, from: [u8; 16], icmp: [u8; 8]) -> Vec<u8> {
    let target = "2001:db8::50".parse::<std::net::Ipv6Addr>().unwrap().octets();
    ethernet(0x86dd, &[&[0x60, 0, 0, 0, 0, 24, 58, hop_limit], &from, &[0xff; 16], &icmp, &target])
}

/// Sample frames, each with what it says of its sender.
fn samples() -> Vec<(Vec<u8>, Option<&'static str>)> {
    let profinet: [(u8, &[u8]); 2] =
        [(6, b"Siemens, ET 200SP, 6ES7, FW: Version V4.2"), (127, &[0, 0x0e, 0xcf, 2, 0, 0])];
    let inventory: [(u8, &[u8]); 3] =
        [(127, b"\0\x12\xbb\x0aT54W"), (127, b"\0\x12\xbb\x08S1"), (127, b"\0\x12\xbb\x0796.86")];
    vec![
        (
            dhcp(MAC, [0; 4], &[(12, b"cam\0"), (60, b"AXIS,Dome Camera,M3045-V,9.80.3")]),
            Some("cam|M3045-V||9.80.3|AXIS,Dome Camera,M3045-V,9.80.3"),
        ),
        (dhcp(MAC, [0; 4], &[(81, b"\x05\0\0\x04till\x04shop\0")]), Some("till|||")),
        (dhcp(MAC, [0; 4], &[(12, b"localhost")]), Some("|||")),
        (dhcp(MAC, [198, 18, 9, 1], &[(12, b"relayed")]), None),
        (mdns(0x84, IP), Some("desk|TM-T88V|X42||_ipp._tcp")),
        (mdns(0x84, [198, 18, 9, 9]), None),
        (mdns(0, IP), None),
        (netbios(5, "TILL-3", 0), Some("TILL-3|||")),
        (netbios(5, "WORKGROUP", 0x80), None),
        (netbios(0, "SOUGHT", 0), None),
        (node_status(), Some("TILL-3|||")),
        (udp(138, &[&[0x11, 2, 0, 1], &IP, &[0, 138, 0, 200, 0, 0], &netbios_name("NAS", 0x20)]), Some("NAS|||")),
        (
            ssdp("NOTIFY * HTTP/1.1", "198.18.0.50", "os/1 UPnP/1.0 XD1035/9"),
            Some("|XD1035|||os/1 UPnP/1.0 XD1035/9|schemas-upnp-org:device:MediaRenderer:1"),
        ),
        (
            ssdp("HTTP/1.1 200 OK", "198.18.0.50", "a UPnP/1.1 MiniUPnPd/2"),
            Some("||||a UPnP/1.1 MiniUPnPd/2|schemas-upnp-org:device:MediaRenderer:1"),
        ),
        (ssdp("NOTIFY * HTTP/1.1", "198.18.9.9", "relayed"), None),
        (ssdp("M-SEARCH * HTTP/1.1", "198.18.0.50", "seeker"), None),
        (ws_discovery("Hello", "198.18.0.50"), Some("Back door|DS-2CD&1|||NetworkVideoTransmitter")),
        (ws_discovery("ProbeMatch", "198.18.9.9"), None),
        (ws_discovery("Probe", "198.18.0.50"), None),
        (lldp("sw", 0x14, &[]), Some("sw||||switch|router")),
        (lldp("desk", 0x24, &inventory), Some("desk|T54W|S1|96.86|telephone")),
        (lldp("io", 0x84, &profinet), Some("io|ET 200SP||V4.2|Siemens, ET 200SP, 6ES7, FW: Version V4.2|PROFINET")),
        (cdp(0x28), Some("core|C1000-8T||15.2(7)E|switch")),
        (dcp([0xfe, 0xff, 5, 1]), Some("line-1|ET2||")),
        (dcp([0xfe, 0xfe, 5, 0]), None),
        (bacnet(0x0b, &[1, 0x20, 0xff, 0xff, 0, 255]), Some("|BACnet device 123||")),
        (bacnet(0x0b, &[1, 0x08, 0, 5, 1, 7]), None),
        (bacnet(0x04, &[1, 0]), None),
        (enip(64), Some("|1769-L33|00524d8e|20.03|CIP device type 14")),
        (enip(63), None),
        (ndp(255, LINK_LOCAL, [134, 0, 0, 0, 64, 0, 7, 8]), Some("||||router")),
        (ndp(254, LINK_LOCAL, [134, 0, 0, 0, 64, 0, 7, 8]), None),
    ]
}

#[test]
fn each_protocol_gives_its_senders_facts_and_nobody_elses() {
    for (index, (frame, expected)) in samples().into_iter().enumerate() {
        assert_eq!(said(&frame).as_deref(), expected, "sample {index}");
    }
}

#[test]
fn a_dhcp_request_through_a_repeater_is_about_its_client() {
    let client = Mac([2, 0, 0, 0, 0, 9]);
    let announcement = Announcement::parse(&dhcp(client, [0; 4], &[(53, &[1]), (12, b"behind")])).unwrap();
    assert_eq!((announcement.mac, announcement.lease), (client, None));
}

#[test]
fn a_target_address_is_the_senders_only_in_detection_or_with_override() {
    let addresses = |from, icmp| format!("{:?}", Announcement::parse(&ndp(255, from, icmp)).unwrap().ipv6);
    assert_eq!(addresses([0; 16], [135, 0, 0, 0, 0, 0, 0, 0]), "[2001:db8::50]");
    assert_eq!(addresses(LINK_LOCAL, [135, 0, 0, 0, 0, 0, 0, 0]), "[fe80::50]");
    assert_eq!(addresses(LINK_LOCAL, [136, 0, 0, 0, 0x60, 0, 0, 0]), "[fe80::50, 2001:db8::50]");
    assert_eq!(addresses(LINK_LOCAL, [136, 0, 0, 0, 0x40, 0, 0, 0]), "[fe80::50]");
}

#[test]
fn a_resolvers_answer_counts_only_for_its_question() {
    let query = ReverseQuery::new(IP.into(), MAC);
    let answer = |name: &str| {
        let mut message = query.to_bytes();
        message[2] = 0x81;
        message[7] = 1;
        [message, record("50.0.18.198.in-addr.arpa", 12, &dns_name(name))].concat()
    };
    let name = |query: &ReverseQuery, name| query.read_answer(&answer(name))?.said.facts.name;
    assert_eq!(name(&query, "till-3.shop.test").as_deref(), Some("till-3"));
    assert_eq!(name(&query, "ip-198-18-0-50.provider.test"), None);
    assert_eq!(name(&ReverseQuery::new([198, 18, 0, 51].into(), MAC), "till-3.shop.test"), None);
}

#[test]
fn a_request_goes_to_one_machine_and_names_nobody() {
    let asker = Asker::new(Mac([2, 0, 0, 0, 0, 1]), [198, 18, 0, 1].into(), 40_000, Vlan::new(30));
    for request in Request::ALL {
        let Some(frame) = request.frame(&asker, Addressee::new(IP.into(), MAC)) else { continue };
        assert_eq!((&frame[..6], &frame[12..16]), (&MAC.0[..], &[0x81, 0, 0, 30][..]), "{request:?}");
        assert!(
            frame.len() >= 64 && SlicedPacket::from_ethernet(&frame).is_ok() && Announcement::parse(&frame).is_none()
        );
    }
}

#[test]
fn no_damage_to_a_frame_panics() {
    let mut random = fastrand::Rng::with_seed(1);
    for (frame, _) in samples() {
        for length in 0..frame.len() {
            said(&frame[..length]);
        }
        for _ in 0..2000 {
            let mut damaged = frame.clone();
            for _ in 0..random.usize(1..4) {
                damaged[random.usize(12..frame.len())] = random.u8(..);
            }
            assert!(said(&damaged).is_none_or(|text| !text.contains(char::is_control)));
        }
    }
}

/// `$FUZZ_CORPUS` names the folder of the fuzzers' corpora.
#[test]
fn the_samples_differ_and_can_seed_a_fuzzer() {
    let frames: std::collections::BTreeSet<_> = samples().into_iter().map(|(frame, _)| frame).collect();
    assert_eq!(frames.len(), samples().len());
    if let Some(folder) = std::env::var_os("FUZZ_CORPUS").map(|root| std::path::Path::new(&root).join("announcement")) {
        std::fs::create_dir_all(&folder).unwrap();
        for (index, frame) in frames.iter().enumerate() {
            std::fs::write(folder.join(format!("sample-{index}")), frame).unwrap();
        }
    }
}

#[test]
fn a_shared_printer_is_not_its_host_and_an_empty_txt_record_spoils_nothing() {
    let records = [
        record("desk._smb._tcp.local", 16, b""),
        record("HP @ desk._ipp._tcp.local", 33, &[&[0, 0, 0, 0, 2, 119][..], &dns_name("desk.local")].concat()),
        record("HP @ desk._ipp._tcp.local", 16, b"\x0bty=LaserJet"),
        record("desk._device-info._tcp.local", 16, b"\x0amodel=iMac"),
        record("desk.local", 1, &IP),
    ];
    let frame = udp(5353, &[&[0, 0, 0x84, 0, 0, 0, 0, 5, 0, 0, 0, 0], &records.concat()]);
    assert_eq!(said(&frame).unwrap(), "desk|iMac|||computer");
}

#[test]
fn a_routed_renewal_is_about_another_segment() {
    let mut frame = dhcp(Mac([2, 0, 0, 0, 0, 9]), [0; 4], &[(12, b"far-away")]);
    assert!(said(&frame).is_some());
    frame[22] = 63;
    assert_eq!(said(&frame), None);
}
