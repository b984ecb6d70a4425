//! ARP over Ethernet: RFC 826, inside IEEE 802.1Q tags or an RFC 1042 LLC/SNAP header.

use std::net::Ipv4Addr;

use arpscope_model::Vlan;
use arpscope_notation::Mac;
use pnet::packet::{
    arp::{ArpHardwareTypes, ArpOperations, ArpPacket, MutableArpPacket},
    ethernet::{EtherType, EtherTypes, EthernetPacket, MutableEthernetPacket},
    vlan::{MutableVlanPacket, VlanPacket},
};

const ETHERNET_LEN: usize = 14;
const TAG_LEN: usize = 4;
/// Ethernet's shortest frame. Not every driver pads, and some switches drop a runt.
const PADDED_LEN: usize = 60;
/// An EtherType field with a value up to this is an IEEE 802.3 length instead.
pub(crate) const MAX_802_3_LENGTH: u16 = 1500;
const SNAP: [u8; 6] = [0xaa, 0xaa, 0x03, 0, 0, 0];
pub(crate) const TAG_TYPES: [EtherType; 3] = [EtherTypes::Vlan, EtherTypes::PBridge, EtherTypes::QinQ];

/// Why a frame says nothing about a device. One enum serves tests, logs and a metric's label.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ignored {
    /// The frame ends before its ARP packet does.
    Truncated,
    /// The frame carries another protocol.
    NotArp,
    /// ARP for another kind of hardware or protocol address.
    NotEthernetIpv4,
    /// Neither a request nor a reply.
    UnknownOperation,
    /// The sender's MAC is a group address, and not that of a Microsoft NLB cluster.
    MulticastSender,
    /// The sender's MAC is all zeros.
    ZeroMac,
    /// The sender's address is 0.0.0.0. The device is checking that an address is free, and doesn't hold it yet.
    UnspecifiedSender,
    /// The frame has a further VLAN tag, inside the VLAN that the link listens on.
    OtherVlan,
    /// The sender's address is not among the targets.
    OutsideTargets,
    /// The frame is from one of this host's own interfaces.
    OwnFrame,
    /// The frame is a router's request, sent from its real MAC but with the address of its router group.
    RouterGroupMember,
    /// The frame is from a new device, and there is no room to store or to verify that device.
    InventoryFull,
    /// The LAN has a loop, so the frame may be a copy of an old one.
    Loop,
}

impl Ignored {
    /// Every reason, in the order of declaration.
    pub const ALL: [Self; 13] = [
        Self::Truncated,
        Self::NotArp,
        Self::NotEthernetIpv4,
        Self::UnknownOperation,
        Self::MulticastSender,
        Self::ZeroMac,
        Self::UnspecifiedSender,
        Self::OtherVlan,
        Self::OutsideTargets,
        Self::OwnFrame,
        Self::RouterGroupMember,
        Self::InventoryFull,
        Self::Loop,
    ];

    /// The reason as it appears in logs and in the metric's label.
    pub fn name(self) -> &'static str {
        match self {
            Self::Truncated => "truncated",
            Self::NotArp => "not_arp",
            Self::NotEthernetIpv4 => "not_ethernet_ipv4",
            Self::UnknownOperation => "unknown_operation",
            Self::MulticastSender => "multicast_sender",
            Self::ZeroMac => "zero_mac",
            Self::UnspecifiedSender => "unspecified_sender",
            Self::OtherVlan => "other_vlan",
            Self::OutsideTargets => "outside_targets",
            Self::OwnFrame => "own_frame",
            Self::RouterGroupMember => "router_group_member",
            Self::InventoryFull => "inventory_full",
            Self::Loop => "loop",
        }
    }
}

/// The claim that one ARP frame makes: `mac` holds `ip`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Observation {
    /// The sender's IP address.
    pub ip: Ipv4Addr,
    /// The sender's MAC, from the ARP packet and not from the Ethernet header.
    pub mac: Mac,
    /// For a reply, the station that it answers.
    pub reply_to: Option<Mac>,
    /// For a request, the address at which the sender expects a device.
    pub sought: Option<Ipv4Addr>,
    /// The innermost tag among the frame's bytes.
    pub vlan: Option<Vlan>,
}

impl Observation {
    /// Reads an Ethernet frame.
    pub fn parse(frame: &[u8]) -> Result<Self, Ignored> {
        let ethernet = EthernetPacket::new(frame).ok_or(Ignored::Truncated)?;
        Self::parse_payload(ethernet.get_ethertype(), &frame[ETHERNET_LEN..])
    }

    /// Reads a frame from a live link. The kernel has already removed the link's own VLAN tag, so any tag that remains
    /// belongs to a VLAN stacked inside the link's.
    pub fn parse_live(frame: &[u8]) -> Result<Self, Ignored> {
        Self::parse(frame)
            .and_then(|observation| if observation.vlan.is_some() { Err(Ignored::OtherVlan) } else { Ok(observation) })
    }

    /// Reads what follows a link-layer header.
    pub(crate) fn parse_payload(mut kind: EtherType, mut payload: &[u8]) -> Result<Self, Ignored> {
        let mut vlan = None;
        while TAG_TYPES.contains(&kind) {
            let tag = VlanPacket::new(payload).ok_or(Ignored::Truncated)?;
            vlan = Vlan::in_tag(tag.get_vlan_identifier()).or(vlan);
            kind = tag.get_ethertype();
            payload = &payload[TAG_LEN..];
        }
        if kind.0 <= MAX_802_3_LENGTH {
            let (&[llc @ .., high, low], rest) = payload.split_first_chunk::<8>().ok_or(Ignored::Truncated)?;
            if llc != SNAP {
                return Err(Ignored::NotArp);
            }
            kind = EtherType(u16::from_be_bytes([high, low]));
            payload = rest;
        }
        if kind != EtherTypes::Arp {
            return Err(Ignored::NotArp);
        }
        let arp = ArpPacket::new(payload).ok_or(Ignored::Truncated)?;
        // A station that uses SNAP gives hardware type 6 (IEEE 802) for Ethernet.
        if !matches!(arp.get_hardware_type().0, 1 | 6)
            || arp.get_protocol_type() != EtherTypes::Ipv4
            || (arp.get_hw_addr_len(), arp.get_proto_addr_len()) != (6, 4)
        {
            return Err(Ignored::NotEthernetIpv4);
        }
        let reply_to = match arp.get_operation() {
            ArpOperations::Request => None,
            ArpOperations::Reply => Some(Mac(arp.get_target_hw_addr().octets())),
            _ => return Err(Ignored::UnknownOperation),
        };
        let sought = reply_to.is_none().then(|| arp.get_target_proto_addr());
        match (Mac(arp.get_sender_hw_addr().octets()), arp.get_sender_proto_addr()) {
            (Mac::ZERO, _) => Err(Ignored::ZeroMac),
            (mac, ip) if mac.is_multicast() && !is_nlb_cluster(mac, ip) => Err(Ignored::MulticastSender),
            (_, Ipv4Addr::UNSPECIFIED) => Err(Ignored::UnspecifiedSender),
            (mac, ip) => Ok(Self { ip, mac, reply_to, sought, vlan }),
        }
    }
}

/// Whether a multicast sender MAC belongs to a Microsoft NLB cluster. NLB answers with a multicast MAC, so that every
/// member gets the cluster's traffic. In IGMP mode that MAC is in IPv4's ordinary multicast range, and can be
/// recognised only because it ends in the last two bytes of the cluster's address.
fn is_nlb_cluster(mac: Mac, ip: Ipv4Addr) -> bool {
    mac.is_virtual() && (mac.is_local() || mac.0[4..] == ip.octets()[2..])
}

/// An ARP request to send: who has `ip`?
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Probe {
    /// The address that is asked for.
    pub ip: Ipv4Addr,
    /// One device, or [`Mac::BROADCAST`].
    pub to: Mac,
}

impl Probe {
    /// A probe that every device on the LAN receives.
    pub fn broadcast(ip: Ipv4Addr) -> Self {
        Self { ip, to: Mac::BROADCAST }
    }
}

/// The bytes of one frame to send.
#[derive(Clone, Copy, Debug)]
pub struct Frame {
    bytes: [u8; PADDED_LEN + TAG_LEN],
    len: usize,
}

impl Frame {
    /// Builds a well-formed ARP request.
    pub fn request(probe: Probe, mac: Mac, source: Ipv4Addr, vlan: Option<Vlan>) -> Self {
        const FITS: &str = "the buffer is longer than all headers together";
        let mut bytes = [0; PADDED_LEN + TAG_LEN];
        let tag_len = vlan.map_or(0, |_| TAG_LEN);

        let mut ethernet = MutableEthernetPacket::new(&mut bytes).expect(FITS);
        ethernet.set_destination(probe.to.0.into());
        ethernet.set_source(mac.0.into());
        ethernet.set_ethertype(vlan.map_or(EtherTypes::Arp, |_| EtherTypes::Vlan));
        if let Some(vlan) = vlan {
            let mut tag = MutableVlanPacket::new(&mut bytes[ETHERNET_LEN..]).expect(FITS);
            tag.set_vlan_identifier(vlan.id());
            tag.set_ethertype(EtherTypes::Arp);
        }
        let mut arp = MutableArpPacket::new(&mut bytes[ETHERNET_LEN + tag_len..]).expect(FITS);
        arp.set_hardware_type(ArpHardwareTypes::Ethernet);
        arp.set_protocol_type(EtherTypes::Ipv4);
        arp.set_hw_addr_len(6);
        arp.set_proto_addr_len(4);
        arp.set_operation(ArpOperations::Request);
        arp.set_sender_hw_addr(mac.0.into());
        arp.set_sender_proto_addr(source);
        arp.set_target_proto_addr(probe.ip);
        Self { bytes, len: PADDED_LEN + tag_len }
    }

    /// Wraps bytes that were laid out elsewhere, if there are at most 64.
    pub fn from_bytes(frame: &[u8]) -> Option<Self> {
        let mut bytes = [0; PADDED_LEN + TAG_LEN];
        bytes.get_mut(..frame.len())?.copy_from_slice(frame);
        Some(Self { bytes, len: frame.len() })
    }

    /// The frame as it is sent, from its Ethernet header on.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..self.len]
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use proptest::{prelude::*, test_runner::RngSeed};

    use super::*;

    const CAMERA: Mac = Mac([0x00, 0x40, 0x8c, 0, 0, 0x50]);
    const ADDRESS: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 50);

    /// The camera's reply, with `framing` between the Ethernet addresses and the ARP packet.
    pub(crate) fn reply(framing: &[u8]) -> Vec<u8> {
        let node = [2, 0, 0, 0, 0, 1];
        let arp = [0, 1, 8, 0, 6, 4, 0, 2];
        [&node[..], &CAMERA.0, framing, &arp, &CAMERA.0, &ADDRESS.octets(), &node, &[198, 18, 0, 1]].concat()
    }

    #[test]
    fn every_framing_gives_the_sender() {
        for (framing, vlan) in [
            (&[8, 6][..], 0),
            (&[0x81, 0, 0x20, 10, 8, 6], 10),
            (&[0x81, 0, 0xc0, 0, 8, 6], 0),
            (&[0x81, 0, 0x0f, 0xff, 8, 6], 4095),
            (&[0x88, 0xa8, 0, 7, 0x81, 0, 0, 10, 8, 6], 10),
            (&[0, 36, 0xaa, 0xaa, 3, 0, 0, 0, 8, 6], 0),
            (&[0x81, 0, 0, 100, 0, 36, 0xaa, 0xaa, 3, 0, 0, 0, 8, 6], 100),
        ] {
            let observation = Observation::parse(&reply(framing)).unwrap();
            assert_eq!(
                (observation.ip, observation.mac, observation.vlan.map_or(0, Vlan::id)),
                (ADDRESS, CAMERA, vlan),
                "{framing:?}"
            );
        }
    }

    #[test]
    fn anything_else_is_ignored_with_its_reason() {
        for (offset, bytes, reason) in [
            (12, &[8, 0][..], Ignored::NotArp),
            (12, &[0, 38, 0x42, 0x42], Ignored::NotArp),
            (14, &[0, 32], Ignored::NotEthernetIpv4),
            (16, &[0x86, 0xdd], Ignored::NotEthernetIpv4),
            (18, &[8], Ignored::NotEthernetIpv4),
            (20, &[0, 3], Ignored::UnknownOperation),
            (22, &[1], Ignored::MulticastSender),
            (22, &[0x01, 0x00, 0x5e, 0x7f, 0xff, 0xfa], Ignored::MulticastSender),
            (22, &[0; 6], Ignored::ZeroMac),
            (28, &[0; 4], Ignored::UnspecifiedSender),
        ] {
            let mut frame = reply(&[8, 6]);
            frame[offset..offset + bytes.len()].copy_from_slice(bytes);
            assert_eq!(Observation::parse(&frame), Err(reason));
        }
        assert_eq!(Observation::parse_live(&reply(&[0x81, 0, 0, 10, 8, 6])), Err(Ignored::OtherVlan));
    }

    #[test]
    fn a_load_balancing_cluster_may_name_its_group_address() {
        for mac in [[0x03, 0xbf, 198, 18, 0, 50], [0x01, 0x00, 0x5e, 0x7f, 0, 50]] {
            let mut frame = reply(&[8, 6]);
            frame[22..28].copy_from_slice(&mac);
            assert_eq!(Observation::parse(&frame).unwrap().mac, Mac(mac));
        }
    }

    #[test]
    fn a_frame_cut_anywhere_is_truncated() {
        let frame = reply(&[0x81, 0, 0, 100, 0, 36, 0xaa, 0xaa, 3, 0, 0, 0, 8, 6]);
        for len in 0..frame.len() {
            assert_eq!(Observation::parse(&frame[..len]), Err(Ignored::Truncated), "{len}");
        }
    }

    #[test]
    fn a_request_is_well_formed_and_padded() {
        let frame = Frame::request(Probe::broadcast(Ipv4Addr::new(198, 18, 0, 9)), CAMERA, ADDRESS, None);
        let header = [8, 6, 0, 1, 8, 0, 6, 4, 0, 1];
        let parts: [&[u8]; 8] =
            [&[0xff; 6], &CAMERA.0, &header, &CAMERA.0, &ADDRESS.octets(), &[0; 6], &[198, 18, 0, 9], &[0; 18]];
        assert_eq!(frame.bytes(), parts.concat());
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(826), ..ProptestConfig::default() })]

        #[test]
        fn a_request_reads_back(ip in 1..=u32::MAX, id in 0..4095u16) {
            let frame = Frame::request(Probe::broadcast(ADDRESS), CAMERA, ip.into(), Vlan::new(id));
            let expected = Observation { ip: ip.into(), mac: CAMERA, reply_to: None, sought: Some([198, 18, 0, 50].into()), vlan: Vlan::new(id) };
            prop_assert_eq!(Observation::parse(frame.bytes()), Ok(expected));
        }

        #[test]
        fn damage_never_yields_an_impossible_sender(damage in prop::collection::vec((0..54usize, any::<u8>()), 0..8)) {
            let mut frame = reply(&[0x81, 0, 0, 100, 0, 36, 0xaa, 0xaa, 3, 0, 0, 0, 8, 6]);
            for (offset, byte) in damage {
                frame[offset] = byte;
            }
            if let Ok(observation) = Observation::parse(&frame) {
                prop_assert!(observation.mac.can_be_held() && !observation.ip.is_unspecified());
            }
        }
    }
}
