//! A switch port's view of a machine's ARP frames, with Dynamic ARP Inspection if wanted.

use std::{
    io::IoSliceMut,
    net::Ipv4Addr,
    os::fd::AsRawFd,
    sync::{Arc, Mutex, Weak},
    time::{Duration, Instant},
};

use arpscope_scan::link::{self, Link};
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg, setsockopt, sockopt};

use crate::{Host, fake_devices::open_link};

#[derive(Default)]
struct Record {
    /// The frames, with the kernel's timestamps. With its own timestamps, a reader that runs late would see false
    /// bursts.
    frames: Vec<(Duration, Vec<u8>)>,
    tripped: bool,
}

/// Records the ARP frames that arrive on one switch port, until it is dropped.
pub struct Tap(Arc<Mutex<Record>>);

impl Tap {
    pub(crate) fn start(switch: Host, port: String, vlan: Option<u16>, limit: Option<usize>) -> Self {
        Self::record(open_link(&switch, &port, vlan), switch, port, limit)
    }

    /// Records the first 128 bytes of every frame, ARP or not.
    pub(crate) fn start_unfiltered(switch: Host, port: String) -> Self {
        let link = open_link(&switch, &port, None);
        socket2::SockRef::from(&link.socket()).detach_filter().expect("a filter");
        Self::record(link, switch, port, None)
    }

    fn record(link: Box<dyn Link>, switch: Host, port: String, limit: Option<usize>) -> Self {
        let record = Arc::<Mutex<Record>>::default();
        setsockopt(&link.socket(), sockopt::ReceiveTimestampns, &true).expect("timestamps");
        let watched: Weak<_> = Arc::downgrade(&record);
        std::thread::spawn(move || {
            while let Some(record) = watched.upgrade() {
                let Some(frame) = next_frame(&*link) else { continue };
                let mut record = record.lock().expect("the record");
                let in_the_last_second =
                    record.frames.iter().rev().take_while(|(at, _)| *at + Duration::from_secs(1) > frame.0);
                if limit.is_some_and(|limit| in_the_last_second.count() >= limit) && !record.tripped {
                    record.tripped = true;
                    switch.sh(&format!("ip link set {port} down"));
                }
                record.frames.push(frame);
            }
        });
        Self(record)
    }

    /// The frames so far, oldest first.
    pub fn frames(&self) -> Vec<Vec<u8>> {
        self.0.lock().expect("the record").frames.iter().map(|(_, frame)| frame.clone()).collect()
    }

    /// When each frame came, as time since 1970.
    pub fn times(&self) -> Vec<Duration> {
        self.0.lock().expect("the record").frames.iter().map(|&(at, _)| at).collect()
    }

    /// The address that each request asks for.
    pub fn targets(&self) -> Vec<Ipv4Addr> {
        self.frames()
            .iter()
            .filter(|frame| frame[21] == 1)
            .map(|frame| Ipv4Addr::new(frame[38], frame[39], frame[40], frame[41]))
            .collect()
    }

    /// Whether the rate limit was exceeded, which shut the port.
    pub fn tripped(&self) -> bool {
        self.0.lock().expect("the record").tripped
    }

    /// The most frames that these ports saw together in any one second.
    pub fn busiest_second<'a>(taps: impl IntoIterator<Item = &'a Self>) -> usize {
        let mut times: Vec<Duration> = taps.into_iter().flat_map(Self::times).collect();
        times.sort_unstable();
        let within = |(index, &start): (usize, &Duration)| {
            times.partition_point(|&at| at < start + Duration::from_secs(1)) - index
        };
        times.iter().enumerate().map(within).max().unwrap_or(0)
    }
}

fn next_frame(link: &dyn Link) -> Option<(Duration, Vec<u8>)> {
    link::wait([link.socket()], Some(Instant::now() + Duration::from_millis(200))).ok()?;
    let mut bytes = vec![0; 128];
    let mut control = vec![0; 64];
    let mut buffers = [IoSliceMut::new(&mut bytes)];
    let message = recvmsg::<()>(link.socket().as_raw_fd(), &mut buffers, Some(&mut control), MsgFlags::empty()).ok()?;
    let ControlMessageOwned::ScmTimestampns(at) = message.cmsgs().ok()?.next()? else { return None };
    let length = message.bytes;
    bytes.truncate(length);
    Some((at.into(), bytes))
}
