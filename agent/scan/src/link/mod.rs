//! Raw Ethernet links (packet(7)). Two ways of doing I/O implement one small trait.

mod announcements;
mod batched;
mod filter;
mod pnet;
#[allow(unsafe_code)]
mod sys;

use std::{
    io,
    os::fd::{AsFd, BorrowedFd},
    str::FromStr,
    time::{Duration, Instant},
};

use arpscope_model::Vlan;
use rustix::{
    event::{PollFd, PollFlags, Timespec},
    thread::CapabilitySet,
};
use socket2::{Domain, Socket, Type};

pub use self::announcements::AnnouncementSocket;
use crate::{Frame, Interface, Rate};

/// How many frames a link moves in one call.
pub const BATCH: usize = 64;
/// How many bytes of a frame are kept: enough for ARP and every header before it, with stacked tags. The kernel cuts
/// off the rest.
const SNAP_LEN: usize = 128;
/// Room for about 5,000 queued replies. Without CAP_NET_ADMIN the kernel caps the buffer at `net.core.rmem_max`.
const RECEIVE_BUFFER: usize = 2 << 20;
/// The highest rate at which pnet is chosen. pnet makes two system calls a frame, which up to this rate costs little,
/// even on a small ARM core.
const PNET_RATE: u32 = 5000;

/// A non-blocking raw link to one VLAN of one interface. A link receives only ARP, and is never promiscuous.
pub trait Link: Send {
    /// Sends frames from the front and says how many. Zero means that the queue is full: offer them again.
    fn send(&mut self, frames: &[Frame]) -> io::Result<usize>;

    /// Hands up to [`BATCH`] waiting frames to `visit`, and says how many.
    fn receive(&mut self, visit: &mut dyn FnMut(&[u8])) -> io::Result<usize>;

    /// The socket, to wait on.
    fn socket(&self) -> BorrowedFd<'_>;

    /// How many frames the kernel has dropped since the last call, because the receive buffer was full.
    fn take_dropped(&self) -> io::Result<u32> {
        // An emulator such as qemu-user has no such counter. The loss checks still notice what is dropped.
        sys::take_dropped(self.socket())
            .or_else(|error| if error.kind() == io::ErrorKind::Unsupported { Ok(0) } else { Err(error) })
    }

    /// Whether frames that [`Self::send`] accepted have yet to leave the host.
    fn has_queued(&self) -> io::Result<bool> {
        Ok(sys::queued_bytes(self.socket())? > 0)
    }
}

/// Which link to use.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Io {
    /// `Pnet` for paced work, and `Batched` above the rate that it can hold.
    Auto,
    /// pnet's datalink channel, which moves one frame at a time.
    Pnet,
    /// `sendmmsg` and `recvmmsg`, which move up to [`BATCH`] frames in a call.
    Batched,
}

impl Io {
    /// Whether a link for this rate is the batched one.
    pub fn is_batched(self, rate: Rate) -> bool {
        self == Self::Batched || (self == Self::Auto && rate > Rate::at_least_one(PNET_RATE))
    }
}

impl FromStr for Io {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match text {
            "auto" => Ok(Self::Auto),
            "pnet" => Ok(Self::Pnet),
            "batched" => Ok(Self::Batched),
            _ => Err("write auto, pnet or batched"),
        }
    }
}

/// Opens a link. The error is `PermissionDenied` without CAP_NET_RAW.
pub fn open(interface: &Interface, vlan: Option<Vlan>, io: Io, rate: Rate) -> io::Result<Box<dyn Link>> {
    let socket = raw_socket()?;
    socket.attach_filter(&filter::arp_only(vlan, SNAP_LEN))?;
    socket.set_recv_buffer_size(RECEIVE_BUFFER)?;
    // Spares the kernel a copy of each frame that the host sends. Before Linux 4.20 the filter does the job.
    let _ = sys::ignore_outgoing(socket.as_fd());
    if io.is_batched(rate) {
        // Binds to every protocol, because SNAP frames and VLAN tags don't reach a socket that is bound to ARP.
        sys::bind(socket.as_fd(), interface.index, libc::ETH_P_ALL as u16)?;
        Ok(Box::new(batched::Batched::new(socket)))
    } else {
        if rate.per_second().is_some() {
            // Asks for the smallest send queue, because frames that pile up behind a stalled NIC leave as one burst.
            socket.set_send_buffer_size(0)?;
        }
        Ok(Box::new(pnet::Pnet::new(socket, interface)?))
    }
}

/// Opens a send-only batched link, for a second thread. Two threads that share a socket contend for it.
pub fn open_sender(interface: &Interface) -> io::Result<Box<dyn Link>> {
    let socket = raw_socket()?;
    sys::bind(socket.as_fd(), interface.index, 0)?;
    Ok(Box::new(batched::Batched::new(socket)))
}

/// Fails if this process could not open a link.
pub fn check_permission() -> io::Result<()> {
    raw_socket().map(drop)
}

/// Opens a packet socket with no protocol, which receives nothing until it is filtered and bound.
///
/// The binary carries `cap_net_raw=p`, so that it can start where the capability is not granted. The capability is made
/// effective only for this one call.
fn raw_socket() -> io::Result<Socket> {
    let before = rustix::thread::capabilities(None)?;
    let mut raised = before;
    raised.effective |= before.permitted & CapabilitySet::NET_RAW;
    rustix::thread::set_capabilities(None, raised)?;
    let socket = Socket::new(Domain::PACKET, Type::RAW.nonblocking(), None);
    rustix::thread::set_capabilities(None, before)?;
    socket
}

/// Turns the errors that only mean "try again later" into a count of zero.
fn zero_if_busy(result: io::Result<usize>) -> io::Result<usize> {
    use io::ErrorKind::{Interrupted, TimedOut, WouldBlock};
    match result {
        Err(error) if matches!(error.kind(), WouldBlock | Interrupted | TimedOut) => Ok(0),
        Err(error) if error.raw_os_error() == Some(libc::ENOBUFS) => Ok(0),
        other => other,
    }
}

/// Sleeps until one of `sources` has something to read, a signal arrives, or `until` has passed.
pub fn wait<'a>(sources: impl IntoIterator<Item = BorrowedFd<'a>>, until: Option<Instant>) -> io::Result<()> {
    let mut sources: Vec<PollFd<'_>> =
        sources.into_iter().map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
    let timeout = until.map_or(Duration::MAX, |until| until.saturating_duration_since(Instant::now()));
    match rustix::event::poll(&mut sources, Timespec::try_from(timeout).ok().as_ref()) {
        Ok(_) | Err(rustix::io::Errno::INTR) => Ok(()),
        Err(error) => Err(error.into()),
    }
}
