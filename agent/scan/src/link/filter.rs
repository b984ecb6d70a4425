//! The classic BPF program that keeps other traffic in the kernel (the kernel's `networking/filter.rst`).
//!
//! The kernel takes the outer VLAN tag off before a socket sees the frame, and pnet doesn't pass it
//! on. So the filter is also where a link picks its VLAN.

use arpscope_model::Vlan;
use libc::{BPF_ABS, BPF_ALU, BPF_AND, BPF_H, BPF_JEQ, BPF_JGT, BPF_JMP, BPF_K, BPF_LD, BPF_RET, BPF_W};
use socket2::SockFilter;

use super::SNAP_LEN;
use crate::frame::{MAX_802_3_LENGTH, TAG_TYPES};

/// An operation, its operand, and for a comparison the lines to go to if it holds and if it doesn't.
type Instruction = (u32, u32, Option<(u8, u8)>);

pub(super) fn arp_only(vlan: Option<Vlan>) -> Vec<SockFilter> {
    const ACCEPT: u8 = 15;
    const DROP: u8 = 16;
    const ARP: u32 = libc::ETH_P_ARP as u32;
    let metadata = |field: i32| (BPF_LD | BPF_W | BPF_ABS, (libc::SKF_AD_OFF + field).cast_unsigned(), None);
    let half_word = |offset: u32| (BPF_LD | BPF_H | BPF_ABS, offset, None);
    let equals = |value: u32, then: u8, otherwise: u8| (BPF_JMP | BPF_JEQ | BPF_K, value, Some((then, otherwise)));
    let program = [
        /*  0 */ metadata(libc::SKF_AD_PKTTYPE),
        /*  1 */ equals(libc::PACKET_OUTGOING.into(), DROP, 2),
        // The tag's field keeps a stale value when there is no tag. No tag counts as VLAN 0.
        /*  2 */
        metadata(libc::SKF_AD_VLAN_TAG_PRESENT),
        /*  3 */ equals(0, 6, 4),
        /*  4 */ metadata(libc::SKF_AD_VLAN_TAG),
        /*  5 */ (BPF_ALU | BPF_AND | BPF_K, 0xfff, None),
        /*  6 */ equals(vlan.map_or(0, Vlan::id).into(), 7, DROP),
        /*  7 */ half_word(12),
        /*  8 */ equals(ARP, ACCEPT, 9),
        // ARP under a second tag passes, to be counted.
        /*  9 */ equals(TAG_TYPES[0].0.into(), 10, 12),
        /* 10 */ half_word(16),
        /* 11 */ equals(ARP, ACCEPT, DROP),
        // After an IEEE 802.3 length, the EtherType ends the SNAP header.
        /* 12 */
        (BPF_JMP | BPF_JGT | BPF_K, MAX_802_3_LENGTH.into(), Some((DROP, 13))),
        /* 13 */ half_word(20),
        /* 14 */ equals(ARP, ACCEPT, DROP),
        /* 15 */ (BPF_RET | BPF_K, SNAP_LEN as u32, None),
        /* 16 */ (BPF_RET | BPF_K, 0, None),
    ];
    let assemble = |(next, (code, value, jump)): (u8, Instruction)| {
        let (then, otherwise) = jump.unwrap_or((next, next));
        SockFilter::new(code as u16, then - next, otherwise - next, value)
    };
    (1..).zip(program).map(assemble).collect()
}
