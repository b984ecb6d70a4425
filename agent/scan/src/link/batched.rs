//! A link that moves many frames in each system call.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd},
};

use socket2::Socket;

use super::{BATCH, Link, SNAP_LEN, sys, zero_if_busy};
use crate::Frame;

pub(super) struct Batched {
    socket: Socket,
    buffers: [[u8; SNAP_LEN]; BATCH],
}

impl Batched {
    pub(super) fn new(socket: Socket) -> Self {
        Self { socket, buffers: [[0; SNAP_LEN]; BATCH] }
    }
}

impl Link for Batched {
    fn send(&mut self, frames: &[Frame]) -> io::Result<usize> {
        zero_if_busy(sys::send_many(self.socket.as_fd(), frames))
    }

    fn receive(&mut self, visit: &mut dyn FnMut(&[u8])) -> io::Result<usize> {
        zero_if_busy(sys::receive_many(self.socket.as_fd(), &mut self.buffers, visit))
    }

    fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
