//! A socket for discovery protocols. This socket is separate from ARP's, so that a flood on one can't crowd out the
//! other.

use std::{
    io::{self, Read},
    os::fd::{AsFd, BorrowedFd},
};

use arpscope_model::Vlan;
use socket2::Socket;

use super::{RECEIVE_BUFFER, filter, raw_socket, sys, zero_if_busy};
use crate::Interface;

/// A whole frame at Ethernet's usual MTU.
const SNAP_LEN: usize = 1536;

/// The multicast addresses that announcements go to, which the NIC must let in.
const GROUPS: [[u8; 6]; 10] = [
    [0x01, 0x00, 0x5e, 0x00, 0x00, 0xfb], // mDNS
    [0x01, 0x00, 0x5e, 0x7f, 0xff, 0xfa], // SSDP and WS-Discovery
    [0x01, 0x00, 0x5e, 0x00, 0x00, 0x12], // VRRP
    [0x33, 0x33, 0x00, 0x00, 0x00, 0xfb], // mDNS over IPv6
    [0x33, 0x33, 0x00, 0x00, 0x00, 0x0c], // SSDP and WS-Discovery over IPv6
    [0x33, 0x33, 0x00, 0x00, 0x00, 0x01], // All IPv6 nodes
    [0x33, 0x33, 0x00, 0x00, 0x00, 0x02], // All IPv6 routers
    [0x01, 0x80, 0xc2, 0x00, 0x00, 0x0e], // LLDP
    [0x01, 0x00, 0x0c, 0xcc, 0xcc, 0xcc], // CDP
    [0x01, 0x0e, 0xcf, 0x00, 0x00, 0x01], // PROFINET DCP's Hello
];

/// A non-blocking raw socket on one VLAN of one interface. The socket is never promiscuous, and opening it sends
/// nothing.
#[derive(Debug)]
pub struct AnnouncementSocket(Socket);

impl AnnouncementSocket {
    /// Opens the socket. The error is `PermissionDenied` without CAP_NET_RAW.
    pub fn open(interface: &Interface, vlan: Option<Vlan>) -> io::Result<Self> {
        let socket = raw_socket()?;
        socket.attach_filter(&filter::announcements_only(vlan, SNAP_LEN))?;
        socket.set_recv_buffer_size(RECEIVE_BUFFER)?;
        // Asks for the smallest send queue, because frames that pile up behind a stalled NIC leave as one burst.
        socket.set_send_buffer_size(0)?;
        let _ = sys::ignore_outgoing(socket.as_fd());
        sys::bind(socket.as_fd(), interface.index, libc::ETH_P_ALL as u16)?;
        for group in GROUPS {
            // Broadcasts still arrive where this fails, as under an emulator.
            let _ = sys::add_membership(socket.as_fd(), interface.index, group);
        }
        Ok(Self(socket))
    }

    /// Hands up to `limit` waiting frames to `visit`, and says how many.
    pub fn receive(&self, limit: usize, mut visit: impl FnMut(&[u8])) -> io::Result<usize> {
        let mut frame = [0; SNAP_LEN];
        for received in 0..limit {
            match zero_if_busy((&self.0).read(&mut frame))? {
                0 => return Ok(received),
                length => visit(&frame[..length]),
            }
        }
        Ok(limit)
    }

    /// Sends a whole frame, and says whether the queue took it.
    pub fn send(&self, frame: &[u8]) -> io::Result<bool> {
        Ok(zero_if_busy(self.0.send(frame))? > 0)
    }
}

impl AsFd for AnnouncementSocket {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}
