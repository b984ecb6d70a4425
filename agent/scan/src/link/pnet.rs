//! pnet's datalink channel, on a socket that is already filtered.

use std::{
    io,
    os::fd::{AsFd, BorrowedFd, IntoRawFd},
    time::Duration,
};

use pnet::datalink::{self, Channel, Config, DataLinkReceiver, DataLinkSender, NetworkInterface};
use socket2::Socket;

use super::{BATCH, Link, SNAP_LEN, zero_if_busy};
use crate::{Frame, Interface};

pub(super) struct Pnet {
    sender: Box<dyn DataLinkSender>,
    receiver: Box<dyn DataLinkReceiver>,
    socket: Socket,
}

impl Pnet {
    pub(super) fn new(socket: Socket, interface: &Interface) -> io::Result<Self> {
        let config = Config {
            // pnet closes the descriptor that it is given.
            socket_fd: Some(socket.try_clone()?.into_raw_fd()),
            promiscuous: false,
            read_timeout: Some(Duration::ZERO),
            write_timeout: Some(Duration::ZERO),
            read_buffer_size: SNAP_LEN,
            ..Config::default()
        };
        let interface = NetworkInterface {
            name: interface.name.clone(),
            description: String::new(),
            index: interface.index,
            mac: Some(interface.mac.0.into()),
            ips: Vec::new(),
            flags: 0,
        };
        match datalink::channel(&interface, config)? {
            Channel::Ethernet(sender, receiver) => Ok(Self { sender, receiver, socket }),
            _ => Err(io::Error::new(io::ErrorKind::Unsupported, "pnet gave no Ethernet channel")),
        }
    }

    /// The socket error behind one of pnet's. pnet reports a pending socket error without clearing it, so the same
    /// error would otherwise be reported for ever.
    fn cause(&self, error: io::Error) -> io::Error {
        match error.kind() {
            io::ErrorKind::Other => self.socket.take_error().ok().flatten().unwrap_or(error),
            _ => error,
        }
    }
}

impl Link for Pnet {
    fn send(&mut self, frames: &[Frame]) -> io::Result<usize> {
        for (sent, frame) in frames.iter().enumerate() {
            if let Some(Err(error)) = self.sender.send_to(frame.bytes(), None) {
                return zero_if_busy(Err(self.cause(error))).map(|_| sent);
            }
        }
        Ok(frames.len())
    }

    fn receive(&mut self, visit: &mut dyn FnMut(&[u8])) -> io::Result<usize> {
        for received in 0..BATCH {
            match self.receiver.next() {
                Ok(frame) => visit(frame),
                Err(error) => return zero_if_busy(Err(self.cause(error))).map(|_| received),
            }
        }
        Ok(BATCH)
    }

    fn socket(&self) -> BorrowedFd<'_> {
        self.socket.as_fd()
    }
}
