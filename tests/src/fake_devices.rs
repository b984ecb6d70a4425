//! Devices that are simulated by a thread on a raw socket. Their frames are laid out by hand, not by the code under test.

use std::{
    collections::HashMap,
    net::Ipv4Addr,
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use arpscope_model::Vlan;
use arpscope_notation::Mac;
use arpscope_scan::{
    Frame, Rate,
    link::{self, AnnouncementSocket, BATCH, Io, Link},
    netlink,
};
use nix::sys::socket::{setsockopt, sockopt};

use crate::{Host, dhcp_inform, patience};

/// How one device answers.
#[derive(Clone, Copy, Debug)]
pub struct FakeDevice {
    /// The MAC that the device's ARP packets give.
    pub mac: Mac,
    /// The time from a request to its reply.
    pub delay: Duration,
    /// Whether the device's frames have an LLC/SNAP header.
    pub snap: bool,
}

impl FakeDevice {
    /// A device with this MAC, which answers at once.
    pub fn new(mac: &str) -> Self {
        Self { mac: mac.parse().expect("a MAC"), delay: Duration::ZERO, snap: false }
    }

    /// A device with a camera's MAC, which is made from its address.
    pub fn at(ip: Ipv4Addr) -> Self {
        let [_, b, c, d] = ip.octets();
        Self { mac: Mac([0x00, 0x40, 0x8c, b, c, d]), delay: Duration::ZERO, snap: false }
    }
}

/// The devices that answer for each address.
type DevicesByAddress = HashMap<Ipv4Addr, Vec<FakeDevice>>;

/// Any number of fake devices on one switch port. They stop answering when this is dropped.
pub struct FakeDevices {
    devices: Arc<Mutex<DevicesByAddress>>,
    link: Mutex<Box<dyn Link>>,
    /// The socket for frames that are longer than ARP's.
    large_frames: AnnouncementSocket,
    sender: Sender,
}

/// All fakes leave from one Ethernet address, so that the switch's table stays small.
#[derive(Clone, Copy)]
struct Sender {
    mac: Mac,
    vlan: Option<u16>,
}

impl Sender {
    fn frame(self, to: &[u8], operation: u8, fake: FakeDevice, ip: Ipv4Addr, target: &[u8]) -> Frame {
        let tag = self.vlan.map(|id| [[0x81, 0], id.to_be_bytes()].concat()).unwrap_or_default();
        let snap: &[u8] = if fake.snap { &[0, 36, 0xaa, 0xaa, 3, 0, 0, 0] } else { &[] };
        let header = [8, 6, 0, 1, 8, 0, 6, 4, 0, operation];
        Frame::from_bytes(&[to, &self.mac.0, &tag, snap, &header, &fake.mac.0, &ip.octets(), target].concat())
            .expect("it fits")
    }
}

/// A broadcast datagram from and to one port.
pub fn ipv4_udp_frame(mac: Mac, vlan: Option<u16>, from: Ipv4Addr, port: u16, payload: &[u8]) -> Vec<u8> {
    let tag = vlan.map(|id| [[0x81, 0], id.to_be_bytes()].concat()).unwrap_or_default();
    let mut frame = [&[0xff; 6][..], &mac.0, &tag, &[8, 0]].concat();
    let headers = etherparse::PacketBuilder::ipv4(from.octets(), [255; 4], 64).udp(port, port);
    headers.write(&mut frame, payload).expect("it fits");
    frame
}

pub(crate) fn open_link(host: &Host, interface: &str, vlan: Option<u16>) -> Box<dyn Link> {
    host.inside(|| {
        let interfaces = netlink::host().expect("the interfaces");
        let link = link::open(
            interfaces.named(interface).expect("the interface"),
            vlan.and_then(Vlan::new),
            Io::Batched,
            Rate::Max,
        );
        // Room for a whole uncapped sweep, where the lab has the right to ask for it.
        link.inspect(|link| _ = setsockopt(&link.socket(), sockopt::RcvBufForce, &(128 << 20))).expect("a raw socket")
    })
}

/// Offers frames until the link has taken them all. It panics if that takes longer than [`patience`].
fn send_all(link: &mut dyn Link, mut frames: &[Frame]) {
    let deadline = Instant::now() + patience();
    while !frames.is_empty() {
        assert!(Instant::now() < deadline, "the link's queue stayed full, with {} frames unsent", frames.len());
        // An error is no failure: the test may have taken the LAN down.
        let Ok(sent) = link.send(frames) else { return };
        frames = &frames[sent..];
    }
}

impl FakeDevices {
    pub(crate) fn start(host: &Host, vlan: Option<u16>) -> Self {
        let mut link = open_link(host, "eth0", vlan);
        let eth0 = host.inside(|| netlink::host().expect("the interfaces").named("eth0").expect("eth0").clone());
        let mac = eth0.mac;
        let announcer = host.inside(|| link::open_sender(&eth0).expect("a raw socket"));
        let devices = Arc::<Mutex<DevicesByAddress>>::default();
        let sender = Sender { mac, vlan };
        // This socket listens on a VLAN that no test uses, so it doesn't affect the measurements.
        let large_frames = host.inside(|| AnnouncementSocket::open(&eth0, Vlan::new(4094)).expect("a raw socket"));
        let fakes = Self { link: announcer.into(), large_frames, devices: devices.clone(), sender };
        let watched = Arc::downgrade(&devices);
        std::thread::spawn(move || {
            let mut replies: Vec<(Instant, Frame)> = Vec::new();
            while let Some(devices) = watched.upgrade() {
                let wake =
                    replies.iter().map(|&(at, _)| at).fold(Instant::now() + Duration::from_millis(200), Instant::min);
                link::wait([link.socket()], Some(wake)).expect("poll");
                let devices = devices.lock().expect("the devices");
                let now = Instant::now();
                let _ = link.receive(&mut |request| {
                    let (Some([8, 6, .., 1]), Some(&[a, b, c, d])) = (request.get(12..22), request.get(38..42)) else {
                        return;
                    };
                    let ip = Ipv4Addr::new(a, b, c, d);
                    for &fake in devices
                        .get(&ip)
                        .into_iter()
                        .flatten()
                        .filter(|fake| request[0] == 0xff || request[..6] == fake.mac.0)
                    {
                        replies.push((now + fake.delay, sender.frame(&request[6..12], 2, fake, ip, &request[22..32])));
                    }
                });
                let due: Vec<Frame> = replies.extract_if(.., |(at, _)| *at <= now).map(|(_, frame)| frame).collect();
                send_all(&mut *link, &due);
            }
        });
        fakes
    }

    /// Sets who answers for an address.
    pub fn set(&self, ip: Ipv4Addr, fakes: &[FakeDevice]) {
        self.devices.lock().expect("the devices").insert(ip, fakes.to_vec());
    }

    /// Has each of these addresses answer from a MAC of its own.
    pub fn crowd(&self, addresses: impl IntoIterator<Item = Ipv4Addr>) {
        for ip in addresses {
            self.set(ip, &[FakeDevice::at(ip)]);
        }
    }

    /// Has each MAC give a host name and a vendor class by DHCP, as fast as it can.
    pub fn say(&self, clients: impl IntoIterator<Item = (Mac, impl AsRef<str>, impl AsRef<str>)>) {
        for (mac, name, class) in clients {
            let message = dhcp_inform(mac, name.as_ref().as_bytes(), class.as_ref().as_bytes());
            self.send([ipv4_udp_frame(self.sender.mac, self.sender.vlan, Ipv4Addr::UNSPECIFIED, 67, &message)]);
        }
    }

    /// Sends whole frames, as fast as it can.
    pub fn send(&self, frames: impl IntoIterator<Item = Vec<u8>>) {
        for frame in frames {
            crate::eventually(|| self.large_frames.send(&frame).expect("a link that is up"));
        }
    }

    /// Sends a gratuitous ARP from each device for its address, as fast as it can.
    pub fn announce(&self, senders: impl IntoIterator<Item = (Ipv4Addr, FakeDevice)>) {
        let frame = |(ip, fake): (Ipv4Addr, FakeDevice)| {
            self.sender.frame(&[0xff; 6], 1, fake, ip, &[&[0; 6][..], &ip.octets()].concat())
        };
        let mut frames = senders.into_iter().map(frame).peekable();
        let mut link = self.link.lock().expect("the link");
        while frames.peek().is_some() {
            send_all(&mut **link, &frames.by_ref().take(BATCH).collect::<Vec<_>>());
        }
    }
}
