//! Sending the identify requests to one machine after another.

use std::{
    collections::VecDeque,
    io,
    net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, UdpSocket},
};

use arpscope_identity::{Addressee, Announcement, Asker, Request, ReverseQuery};
use arpscope_notation::AddressSet;
use arpscope_scan::{Origin, link::AnnouncementSocket, netlink};

/// How many look-ups may await their answers.
const OPEN_QUERIES: usize = 256;

pub(crate) struct Questioner {
    /// Holds the UDP port that answers go to. The answers are read from the raw socket, but without a bound port the
    /// kernel would refuse each one by ICMP, and send ARP to do so.
    answers: UdpSocket,
    /// The first name server, and a socket to ask it from.
    resolver: Option<(SocketAddr, UdpSocket)>,
    queries: VecDeque<ReverseQuery>,
    /// The machine that is being asked, and the requests that it has yet to get.
    current: Option<(Addressee, &'static [Request])>,
}

fn resolver() -> Option<(SocketAddr, UdpSocket)> {
    let config = resolv_conf::Config::parse(std::fs::read("/etc/resolv.conf").ok()?).ok()?;
    let server = IpAddr::from(config.nameservers.first()?);
    let any: IpAddr = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).ok()?;
    socket.set_nonblocking(true).ok()?;
    Some(((server, 53).into(), socket))
}

/// Whether a packet for `server` would go to any of `addresses`, as its destination or as its first router.
fn is_reached_through(server: IpAddr, addresses: &AddressSet) -> bool {
    let IpAddr::V4(server) = server else { return false };
    let passes_one =
        || netlink::gateway_to(server).map_or(true, |gateway| gateway.is_some_and(|ip| addresses.contains(ip)));
    addresses.contains(server) || (!addresses.is_empty() && passes_one())
}

impl Questioner {
    /// Opens the sockets. A VLAN that only arpscope is on gets no DNS look-ups, since the host's resolver knows nothing
    /// of it.
    pub(crate) fn open(origin: &Origin) -> io::Result<Self> {
        let answers = UdpSocket::bind((Ipv4Addr::UNSPECIFIED, 0))?;
        socket2::SockRef::from(&answers).set_recv_buffer_size(0)?;
        let resolver = if origin.vlan().is_none() { resolver() } else { None };
        Ok(Self { answers, resolver, queries: VecDeque::new(), current: None })
    }

    /// Starts asking a machine, or with None stops asking the current one.
    pub(crate) fn turn_to(&mut self, addressee: Option<Addressee>) {
        self.current = addressee.map(|addressee| (addressee, Request::ALL));
    }

    /// The current machine, while it has requests still to come.
    pub(crate) fn addressee(&self) -> Option<Addressee> {
        self.current.map(|(addressee, _)| addressee)
    }

    /// Whether the current machine has had some of its requests already.
    pub(crate) fn has_begun(&self) -> bool {
        self.current.is_some_and(|(_, left)| left.len() < Request::ALL.len())
    }

    /// Sends the next request. Returns true if that was the machine's last. A request that can't be sent is not
    /// retried.
    pub(crate) fn ask(
        &mut self,
        socket: &AnnouncementSocket,
        origin: &Origin,
        excluded: &AddressSet,
    ) -> io::Result<bool> {
        let Some((to, [request, left @ ..])) = self.current.take() else { return Ok(true) };
        self.current = (!left.is_empty()).then_some((to, left));
        let from = Asker::new(origin.mac(), origin.source_for(to.ip), self.answers.local_addr()?.port(), origin.vlan());
        if let Some(frame) = request.frame(&from, to) {
            socket.send(&frame)?;
        } else if let Some((server, socket)) = &self.resolver
            && !is_reached_through(server.ip(), excluded)
        {
            let query = ReverseQuery::new(to.ip, to.mac);
            let _ = socket.send_to(&query.to_bytes(), server);
            self.queries.drain(..self.queries.len().saturating_sub(OPEN_QUERIES - 1));
            self.queries.push_back(query);
        }
        Ok(left.is_empty())
    }

    /// The names that the resolver has given since the last call.
    pub(crate) fn take_names(&mut self) -> Vec<Announcement> {
        let Some((server, socket)) = &self.resolver else { return Vec::new() };
        let mut payload = [0; 512];
        let mut names = Vec::new();
        for _ in 0..self.queries.len() {
            let Ok((length, from)) = socket.recv_from(&mut payload) else { break };
            if from == *server {
                names.extend(self.queries.iter().find_map(|query| query.read_answer(&payload[..length])));
            }
        }
        names
    }
}
