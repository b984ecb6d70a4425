//! The packet-socket calls that no safe crate wraps. All of the project's `unsafe` is here.

use std::{
    ffi::c_int,
    io,
    os::fd::{AsRawFd, BorrowedFd},
    ptr,
};

use super::{BATCH, SNAP_LEN};
use crate::Frame;

fn checked(result: c_int) -> io::Result<usize> {
    usize::try_from(result).map_err(|_| io::Error::last_os_error())
}

pub(super) fn bind(socket: BorrowedFd<'_>, interface_index: u32, protocol: u16) -> io::Result<()> {
    let address = libc::sockaddr_ll {
        sll_family: libc::AF_PACKET as u16,
        sll_protocol: protocol.to_be(),
        sll_ifindex: interface_index.cast_signed(),
        sll_hatype: 0,
        sll_pkttype: 0,
        sll_halen: 0,
        sll_addr: [0; 8],
    };
    // SAFETY: the pointer and the length describe `address`, which outlives the call.
    checked(unsafe { libc::bind(socket.as_raw_fd(), (&raw const address).cast(), size_of_val(&address) as _) })
        .map(drop)
}

pub(super) fn ignore_outgoing(socket: BorrowedFd<'_>) -> io::Result<()> {
    let fd = socket.as_raw_fd();
    let on: c_int = 1;
    let option = libc::PACKET_IGNORE_OUTGOING;
    // SAFETY: the pointer and the length describe `on`, which outlives the call.
    checked(unsafe { libc::setsockopt(fd, libc::SOL_PACKET, option, (&raw const on).cast(), size_of_val(&on) as _) })
        .map(drop)
}

pub(super) fn add_membership(
    socket: BorrowedFd<'_>,
    interface_index: u32,
    [a, b, c, d, e, f]: [u8; 6],
) -> io::Result<()> {
    let request = libc::packet_mreq {
        mr_ifindex: interface_index.cast_signed(),
        mr_type: libc::PACKET_MR_MULTICAST as u16,
        mr_alen: 6,
        mr_address: [a, b, c, d, e, f, 0, 0],
    };
    let fd = socket.as_raw_fd();
    let option = libc::PACKET_ADD_MEMBERSHIP;
    let len = size_of_val(&request) as libc::socklen_t;
    // SAFETY: the pointer and the length describe `request`, which outlives the call.
    checked(unsafe { libc::setsockopt(fd, libc::SOL_PACKET, option, (&raw const request).cast(), len) }).map(drop)
}

pub(super) fn take_dropped(socket: BorrowedFd<'_>) -> io::Result<u32> {
    let mut stats = libc::tpacket_stats { tp_packets: 0, tp_drops: 0 };
    let fd = socket.as_raw_fd();
    let mut len = size_of_val(&stats) as libc::socklen_t;
    let option = libc::PACKET_STATISTICS;
    // SAFETY: the kernel writes at most `len` bytes into `stats`, for which any bytes are valid.
    checked(unsafe { libc::getsockopt(fd, libc::SOL_PACKET, option, (&raw mut stats).cast(), &raw mut len) })?;
    Ok(stats.tp_drops)
}

pub(super) fn queued_bytes(socket: BorrowedFd<'_>) -> io::Result<c_int> {
    let mut bytes: c_int = 0;
    // SAFETY: this request writes one `int`, into `bytes`.
    checked(unsafe { libc::ioctl(socket.as_raw_fd(), libc::TIOCOUTQ, &raw mut bytes) })?;
    Ok(bytes)
}

/// One message for each buffer. The messages point into `buffers`, which must stay where it is.
fn messages(buffers: &mut [libc::iovec; BATCH]) -> [libc::mmsghdr; BATCH] {
    buffers.each_mut().map(|buffer| {
        // SAFETY: `mmsghdr` holds only integers and raw pointers, for which zero is valid.
        let mut message: libc::mmsghdr = unsafe { std::mem::zeroed() };
        message.msg_hdr.msg_iov = buffer;
        message.msg_hdr.msg_iovlen = 1;
        message
    })
}

pub(super) fn send_many(socket: BorrowedFd<'_>, frames: &[Frame]) -> io::Result<usize> {
    let mut buffers = std::array::from_fn(|index| {
        let bytes = frames.get(index).map_or(&[][..], Frame::bytes);
        libc::iovec { iov_base: bytes.as_ptr().cast_mut().cast(), iov_len: bytes.len() }
    });
    let mut messages = messages(&mut buffers);
    let count = frames.len().min(BATCH) as u32;
    // SAFETY: each of the first `count` messages describes one frame, which outlives the call and is only read.
    checked(unsafe { libc::sendmmsg(socket.as_raw_fd(), messages.as_mut_ptr(), count, 0) })
}

pub(super) fn receive_many(
    socket: BorrowedFd<'_>,
    frames: &mut [[u8; SNAP_LEN]; BATCH],
    visit: &mut dyn FnMut(&[u8]),
) -> io::Result<usize> {
    let mut buffers =
        frames.each_mut().map(|frame| libc::iovec { iov_base: frame.as_mut_ptr().cast(), iov_len: SNAP_LEN });
    let mut messages = messages(&mut buffers);
    // SAFETY: each message describes its own part of `frames`, which is borrowed exclusively for the call.
    let count = checked(unsafe {
        libc::recvmmsg(socket.as_raw_fd(), messages.as_mut_ptr(), BATCH as u32, 0, ptr::null_mut())
    })?;
    for (frame, message) in frames.iter().zip(&messages).take(count) {
        visit(&frame[..SNAP_LEN.min(message.msg_len as usize)]);
    }
    Ok(count)
}
