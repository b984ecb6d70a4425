//! An SNMPv2c agent that serves whatever tables it is given. It shares no code with the poller's library.

use std::{
    collections::BTreeMap,
    net::UdpSocket,
    ops::Bound,
    sync::{Arc, Mutex},
    time::Duration,
};

use arpscope_notation::Mac;

use crate::Host;

const INTEGER: u8 = 0x02;
const OCTETS: u8 = 0x04;
const OID: u8 = 0x06;
const SEQUENCE: u8 = 0x30;
const NO_SUCH_OBJECT: u8 = 0x80;
const END_OF_VIEW: u8 = 0x82;
const GET: u8 = 0xa0;
const GET_NEXT: u8 = 0xa1;
const RESPONSE: u8 = 0xa2;
const GET_BULK: u8 = 0xa5;

/// Objects by their OIDs, each as it is encoded.
#[derive(Clone, Default)]
pub struct Mib(BTreeMap<Vec<u32>, Vec<u8>>);

fn encode(tag: u8, content: &[u8]) -> Vec<u8> {
    match content.len() {
        short @ ..128 => [&[tag, short as u8], content].concat(),
        long => [&[tag, 0x82, (long >> 8) as u8, long as u8], content].concat(),
    }
}

fn encode_oid(arcs: &[u32]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for arc in [arcs[0] * 40 + arcs[1]].iter().chain(&arcs[2..]) {
        bytes.extend(
            (1..5).rev().map(|group| arc >> (7 * group)).filter(|&high| high > 0).map(|high| high as u8 | 0x80),
        );
        bytes.push(*arc as u8 & 0x7f);
    }
    encode(OID, &bytes)
}

/// The tags and contents of the elements that some bytes hold.
fn elements(mut bytes: &[u8]) -> Vec<(u8, &[u8])> {
    let mut all = Vec::new();
    while let [tag, first, rest @ ..] = bytes {
        let (digits, rest) = rest.split_at(if *first < 128 { 0 } else { usize::from(first - 128) });
        let (content, rest) = rest.split_at(if digits.is_empty() { usize::from(*first) } else { number(digits) });
        all.push((*tag, content));
        bytes = rest;
    }
    all
}

fn number(digits: &[u8]) -> usize {
    digits.iter().fold(0, |number, &digit| number << 8 | usize::from(digit))
}

fn decode_oid(bytes: &[u8]) -> Vec<u32> {
    let groups = bytes[1..].split_inclusive(|&byte| byte < 128);
    let arcs = groups.map(|group| group.iter().fold(0, |arc, &byte| arc << 7 | u32::from(byte & 0x7f)));
    [u32::from(bytes[0] / 40), u32::from(bytes[0] % 40)].into_iter().chain(arcs).collect()
}

impl Mib {
    /// Sets an object, whose OID is given from mib-2 on.
    fn set(&mut self, column: &str, index: &[u32], value: Vec<u8>) {
        let arcs = format!("1.3.6.1.2.1.{column}");
        self.0.insert(
            arcs.split('.').map(|arc| arc.parse().expect("an OID")).chain(index.iter().copied()).collect(),
            value,
        );
    }

    /// Sets an integer.
    pub fn number(&mut self, column: &str, index: &[u32], value: u32) {
        let digits = u64::from(value).to_be_bytes();
        self.set(column, index, encode(INTEGER, &digits[7 - (32 - value.leading_zeros()) as usize / 8..]));
    }

    /// Sets an octet string.
    pub fn bytes(&mut self, column: &str, index: &[u32], value: impl AsRef<[u8]>) {
        self.set(column, index, encode(OCTETS, value.as_ref()));
    }

    /// Adds an entry to the MAC table of VLAN 1.
    pub fn learn(&mut self, mac: Mac, bridge_port: u32, is_own: bool) {
        let index: Vec<u32> = [1].into_iter().chain(mac.0.map(u32::from)).collect();
        self.number("17.7.1.2.2.1.2", &index, bridge_port);
        self.number("17.7.1.2.2.1.3", &index, if is_own { 4 } else { 3 });
    }

    /// A switch whose ports `Gi1` and so on are all up, and have learnt nothing.
    pub fn switch(name: &str, mac: Mac, ports: u32) -> Self {
        let mut mib = Self::default();
        mib.bytes("1.1", &[0], "Made-up switch");
        mib.bytes("1.5", &[0], name);
        mib.bytes("17.1.1", &[0], mac.0);
        for port in 1..=ports {
            let texts = [
                ("2.2.1.2", format!("GigabitEthernet{port}")),
                ("31.1.1.1.1", format!("Gi{port}")),
                ("31.1.1.1.18", format!("Desk {port}")),
            ];
            texts.into_iter().for_each(|(column, text)| mib.bytes(column, &[port], text));
            mib.bytes("2.2.1.6", &[port], mac.0);
            let state =
                [("2.2.1.3", 6), ("2.2.1.7", 1), ("2.2.1.8", 1), ("2.2.1.9", 0), ("2.2.1.14", 0), ("2.2.1.20", 0)];
            let settings = [("10.7.2.1.19", 3), ("31.1.1.1.15", 1000), ("17.1.4.1.2", port), ("17.7.1.4.5.1.1", 1)];
            state.into_iter().chain(settings).for_each(|(column, value)| mib.number(column, &[port], value));
            mib.number("105.1.1.1.6", &[1, port], 3);
        }
        mib
    }

    fn answer(&self, kind: u8, oid: Vec<u32>, repetitions: usize) -> Vec<u8> {
        let variable = |oid: &[u32], value: &[u8]| encode(SEQUENCE, &[&encode_oid(oid), value].concat());
        if kind == GET {
            return variable(&oid, self.0.get(&oid).map_or(&[NO_SUCH_OBJECT, 0], Vec::as_slice));
        }
        let later =
            self.0.range((Bound::Excluded(oid.clone()), Bound::Unbounded)).map(|(oid, value)| variable(oid, value));
        later
            .chain([variable(&oid, &[END_OF_VIEW, 0])])
            .take(if kind == GET_NEXT { 1 } else { repetitions })
            .flatten()
            .collect()
    }
}

/// Answers the community [`SnmpAgent::COMMUNITY`] until it is dropped.
pub struct SnmpAgent {
    /// The type of each request.
    requests: Arc<Mutex<Vec<u8>>>,
}

impl SnmpAgent {
    /// The community of every switch in the lab.
    pub const COMMUNITY: &str = "lab-community";

    /// Listens on a port of a machine. `mib` is called for each request.
    pub fn start(host: &Host, port: u16, mut mib: impl FnMut() -> Arc<Mib> + Send + 'static) -> Self {
        let socket = host.inside(|| UdpSocket::bind(("0.0.0.0", port))).expect("the agent's port");
        socket.set_read_timeout(Some(Duration::from_secs(1))).expect("a timeout");
        let requests = Arc::<Mutex<Vec<u8>>>::default();
        let watched = Arc::downgrade(&requests);
        std::thread::spawn(move || {
            let mut buffer = [0; 2048];
            while watched.strong_count() > 0 {
                let Ok((length, caller)) = socket.recv_from(&mut buffer) else { continue };
                let Some(requests) = watched.upgrade() else { return };
                let [(_, version), (_, community), (kind, request)] = elements(elements(&buffer[..length])[0].1)[..]
                else {
                    continue;
                };
                requests.lock().expect("the requests").push(kind);
                let [(_, id), _, (_, repetitions), (_, variables)] = elements(request)[..] else { continue };
                if community != Self::COMMUNITY.as_bytes() {
                    continue;
                }
                let mib = mib();
                let oids = elements(variables).into_iter().map(|(_, variable)| decode_oid(elements(variable)[0].1));
                let answers: Vec<u8> = oids.flat_map(|oid| mib.answer(kind, oid, number(repetitions))).collect();
                let response =
                    [encode(INTEGER, id), encode(INTEGER, &[0]), encode(INTEGER, &[0]), encode(SEQUENCE, &answers)];
                let message =
                    [encode(INTEGER, version), encode(OCTETS, community), encode(RESPONSE, &response.concat())];
                drop(socket.send_to(&encode(SEQUENCE, &message.concat()), caller));
            }
        });
        Self { requests }
    }

    /// How many requests have come. Panics if any of them could have changed something.
    pub fn requests(&self) -> usize {
        let requests = self.requests.lock().expect("the requests");
        assert!(requests.iter().all(|kind| [GET, GET_NEXT, GET_BULK].contains(kind)), "{requests:x?}");
        requests.len()
    }

    /// How many requests were GETs.
    pub fn gets(&self) -> usize {
        self.requests.lock().expect("the requests").iter().filter(|&&kind| kind == GET).count()
    }
}
