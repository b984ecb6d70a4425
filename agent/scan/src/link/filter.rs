//! The classic BPF programs that keep other traffic in the kernel (the kernel's `networking/filter.rst`).
//!
//! The kernel takes the outer VLAN tag off before a socket sees the frame, and pnet doesn't pass it
//! on. So the filter is also where a link picks its VLAN.

use arpscope_model::Vlan;
use libc::{
    BPF_ABS, BPF_ALU, BPF_AND, BPF_B, BPF_H, BPF_IMM, BPF_IND, BPF_JA, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_JSET, BPF_K,
    BPF_LD, BPF_LDX, BPF_MSH, BPF_RET, BPF_W,
};
use socket2::SockFilter;

use self::Line::{Do, Label, Unless, When};
use crate::frame::{MAX_802_3_LENGTH, TAG_TYPES};

/// DHCP's server, NetBIOS's names and datagrams, SSDP, WS-Discovery, mDNS, EtherNet/IP and BACnet.
const ANNOUNCING_PORTS: [u32; 8] = [67, 137, 138, 1900, 3702, 5353, 44818, 47808];

/// One line of a program. Every program ends in the labels `drop` and `accept`.
#[derive(Clone, Copy)]
enum Line {
    /// An operation and its operand.
    Do(u32, u32),
    /// Goes to a label if a comparison with an operand holds.
    When(u32, u32, &'static str),
    /// Goes to a label unless a comparison with an operand holds.
    Unless(u32, u32, &'static str),
    Label(&'static str),
}

fn load(size: u32, offset: u32) -> Line {
    Do(BPF_LD | size | BPF_ABS, offset)
}

fn go_to(label: &'static str) -> Line {
    When(BPF_JA, 0, label)
}

pub(super) fn arp_only(vlan: Option<Vlan>, snap_len: usize) -> Vec<SockFilter> {
    const ARP: u32 = libc::ETH_P_ARP as u32;
    let program = [
        When(BPF_JEQ, ARP, "accept"),
        // ARP under a second tag passes, to be counted.
        Unless(BPF_JEQ, TAG_TYPES[0].0.into(), "untagged"),
        load(BPF_H, 16),
        go_to("inner type"),
        Label("untagged"),
        // After an IEEE 802.3 length, the EtherType ends the SNAP header.
        When(BPF_JGT, MAX_802_3_LENGTH.into(), "drop"),
        load(BPF_H, 20),
        Label("inner type"),
        When(BPF_JEQ, ARP, "accept"),
    ];
    assemble(vlan, &program, snap_len)
}

/// Passes only the discovery protocols, in which machines describe themselves, and VRRP.
pub(super) fn announcements_only(vlan: Option<Vlan>, snap_len: usize) -> Vec<SockFilter> {
    const UDP: u32 = libc::IPPROTO_UDP as u32;
    const VRRP: u32 = 112;
    let mut program = vec![
        When(BPF_JEQ, libc::ETH_P_IP as u32, "IPv4"),
        When(BPF_JEQ, libc::ETH_P_IPV6 as u32, "IPv6"),
        // LLDP.
        When(BPF_JEQ, 0x88cc, "accept"),
        When(BPF_JEQ, 0x8892, "PROFINET"),
        When(BPF_JGT, MAX_802_3_LENGTH.into(), "drop"),
        // BACnet's LLC header, and the end of CDP's SNAP header.
        load(BPF_H, 14),
        When(BPF_JEQ, 0x8282, "accept"),
        load(BPF_W, 18),
        When(BPF_JEQ, 0x000c_2000, "accept"),
        go_to("drop"),
        // Accepts only DCP's Hello and Identify response. Other PROFINET is mostly cyclic I/O, a thousand frames a
        // second.
        Label("PROFINET"),
        load(BPF_H, 14),
        When(BPF_JEQ, 0xfefc, "accept"),
        When(BPF_JEQ, 0xfeff, "accept"),
        go_to("drop"),
        Label("IPv6"),
        Do(BPF_LDX | BPF_IMM, 40),
        load(BPF_B, 20),
        When(BPF_JEQ, UDP, "UDP"),
        Unless(BPF_JEQ, libc::IPPROTO_ICMPV6 as u32, "drop"),
        // Solicitations and advertisements, of routers and of neighbours.
        load(BPF_B, 54),
        When(BPF_JGT, 136, "drop"),
        When(BPF_JGT, 132, "accept"),
        go_to("drop"),
        Label("IPv4"),
        load(BPF_B, 23),
        When(BPF_JEQ, VRRP, "accept"),
        Unless(BPF_JEQ, UDP, "drop"),
        // Drops IP fragments.
        load(BPF_H, 20),
        When(BPF_JSET, 0x3fff, "drop"),
        Do(BPF_LDX | BPF_B | BPF_MSH, 14),
        Label("UDP"),
    ];
    // Checks the destination port, and then the source port, which is the well-known one in an answer to a request.
    for offset in [16, 14] {
        program.push(Do(BPF_LD | BPF_H | BPF_IND, offset));
        program.extend(ANNOUNCING_PORTS.map(|port| When(BPF_JEQ, port, "accept")));
    }
    assemble(vlan, &program, snap_len)
}

/// `program` sees the frames that arrive on the VLAN, and begins with the EtherType loaded.
fn assemble(vlan: Option<Vlan>, program: &[Line], snap_len: usize) -> Vec<SockFilter> {
    let metadata = |field: i32| load(BPF_W, (libc::SKF_AD_OFF + field).cast_unsigned());
    let prologue = [
        metadata(libc::SKF_AD_PKTTYPE),
        When(BPF_JEQ, libc::PACKET_OUTGOING.into(), "drop"),
        // The tag's field keeps a stale value when there is no tag. No tag counts as VLAN 0.
        metadata(libc::SKF_AD_VLAN_TAG_PRESENT),
        When(BPF_JEQ, 0, "VLAN"),
        metadata(libc::SKF_AD_VLAN_TAG),
        Do(BPF_ALU | BPF_AND | BPF_K, 0xfff),
        Label("VLAN"),
        Unless(BPF_JEQ, vlan.map_or(0, Vlan::id).into(), "drop"),
        load(BPF_H, 12),
    ];
    let epilogue = [Label("drop"), Do(BPF_RET | BPF_K, 0), Label("accept"), Do(BPF_RET | BPF_K, snap_len as u32)];
    let lines = [&prologue, program, &epilogue].concat();

    let instruction = |(index, line): (usize, &Line)| {
        let distance = |wanted: &str| {
            let skipped = lines[index + 1..].iter().take_while(|line| !matches!(line, Label(name) if *name == wanted));
            skipped.filter(|line| !matches!(line, Label(_))).count() as u8
        };
        let jump = |test: u32| (BPF_JMP | test | BPF_K) as u16;
        Some(match *line {
            Do(code, operand) => SockFilter::new(code as u16, 0, 0, operand),
            When(BPF_JA, _, label) => SockFilter::new(jump(BPF_JA), 0, 0, distance(label).into()),
            When(test, operand, label) => SockFilter::new(jump(test), distance(label), 0, operand),
            Unless(test, operand, label) => SockFilter::new(jump(test), 0, distance(label), operand),
            Label(_) => return None,
        })
    };
    lines.iter().enumerate().filter_map(instruction).collect()
}
