//! `scan --identify`: what the machines of a LAN or a capture say of themselves.

use std::{
    collections::BTreeMap,
    io,
    net::Ipv4Addr,
    os::fd::AsFd,
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering},
    },
    time::{Duration, Instant},
};

use arpscope_identity::{
    Addressee, Announcement, AskingPace, Classifier, Directory, DirectoryLimits, KnownBindings, Rules,
};
use arpscope_model::{Binding, Machine, Vlan};
use arpscope_notation::{AddressSet, Mac};
use arpscope_scan::{
    Census, Host, Observation, Origin, Pacer, Rate, Vendors,
    link::{self, AnnouncementSocket, BATCH},
};
use signal_hook::consts::{SIGINT, SIGTERM};

use crate::identify::{Questioner, classified};

/// The most machines that are recorded, on all VLANs together.
const MAX_MACHINES: usize = 1 << 17;
/// The wait after the last request. WS-Discovery may wait half a second before it answers, and EtherNet/IP two seconds.
const LAST_WAIT: Duration = Duration::from_millis(2100);
/// The highest rate of identify requests, which an uncapped scan uses. Devices answer them in software, far more slowly
/// than ARP.
const HIGHEST_RATE: u32 = 5000;

/// The machines that have an identity, by VLAN and MAC.
pub(super) type Machines = BTreeMap<(Option<Vlan>, Mac), Machine>;

/// One VLAN of a census, as a directory sees it. A single scan reports no strays.
struct Lan<'a> {
    census: &'a Census,
    vlan: Option<Vlan>,
}

impl KnownBindings for Lan<'_> {
    fn answers(&self, mac: Mac) -> Option<bool> {
        self.is_confirmed(mac).then_some(true)
    }

    fn is_confirmed(&self, mac: Mac) -> bool {
        self.census.has_mac(self.vlan, mac)
    }

    fn holders(&self, ip: Ipv4Addr) -> Vec<Mac> {
        self.census.holders(self.vlan, ip).collect()
    }

    fn is_inside(&self, _: Ipv4Addr) -> bool {
        true
    }

    fn is_swept(&self) -> bool {
        false
    }
}

pub(super) struct Identities<'a> {
    directories: BTreeMap<Option<Vlan>, Directory>,
    /// How many machines the directories hold together.
    count: usize,
    classifier: Classifier,
    vendors: &'a Vendors,
}

/// The socket and settings with which a live scan sends identify requests.
pub(super) struct Asking<'a> {
    pub(super) host: &'a Host,
    pub(super) socket: &'a AnnouncementSocket,
    pub(super) origin: &'a Origin,
    pub(super) excluded: &'a AddressSet,
    pub(super) rate: Rate,
}

impl<'a> Identities<'a> {
    pub(super) fn new(rules: Rules, vendors: &'a Vendors) -> Self {
        Self { directories: BTreeMap::new(), count: 0, classifier: Classifier::new(Arc::new(rules)), vendors }
    }

    pub(super) fn hear(&mut self, announcement: Announcement, vlan: Option<Vlan>, census: &Census) {
        if self.count >= MAX_MACHINES {
            return;
        }
        let directory =
            self.directories.entry(vlan).or_insert_with(|| Directory::new(DirectoryLimits::at_once(4 * MAX_MACHINES)));
        let before = directory.len();
        directory.hear(&classified(announcement, &mut self.classifier, self.vendors), &Lan { census, vlan }, 0);
        self.count = self.count + directory.len() - before;
    }

    /// Notes an observation that the census has taken in.
    pub(super) fn hear_arp(&mut self, &Observation { ip, mac, vlan, .. }: &Observation, census: &Census) {
        if let Some(directory) = self.directories.get_mut(&vlan) {
            directory.hear_arp(ip, mac, &Lan { census, vlan }, 0);
        }
    }

    /// Whether the limit of [`MAX_MACHINES`] was reached.
    pub(super) fn overflowed(&self) -> bool {
        self.count >= MAX_MACHINES
    }

    /// Sends identify requests to every machine that the scan found, and records all the announcements that arrive
    /// meanwhile.
    pub(super) fn ask(&mut self, asking: &Asking<'_>, census: &Census) -> io::Result<()> {
        let stop = Arc::new(AtomicBool::new(false));
        for signal in [SIGINT, SIGTERM] {
            signal_hook::flag::register(signal, stop.clone())?;
        }
        let askable = census.bindings().into_iter().filter(|(_, binding)| binding.may_be_asked());
        let mut addressees =
            askable.map(|(_, binding)| (binding.mac, binding.ip)).collect::<BTreeMap<_, _>>().into_iter();
        let rate = asking.rate.per_second().unwrap_or(HIGHEST_RATE).min(HIGHEST_RATE);
        let mut questioner = Questioner::open(asking.origin)?;
        let mut pace = AskingPace::new(rate);
        let mut pacer = Pacer::new(Rate::at_least_one(rate), Instant::now());
        let mut ends_at = Instant::now();
        while !stop.load(Ordering::Relaxed) {
            let mut heard = questioner.take_names();
            asking.socket.receive(BATCH, |frame| heard.extend(Announcement::parse(frame)))?;
            for announcement in
                heard.into_iter().filter(|heard| heard.vlan().is_none() && !asking.host.owns(heard.mac()))
            {
                self.hear(announcement, asking.origin.vlan(), census);
            }

            let now = Instant::now();
            if questioner.addressee().is_none() {
                questioner.turn_to(addressees.next().map(|(mac, ip)| Addressee::new(ip, mac)));
            }
            let due = questioner.addressee().and_then(|_| pace.on_waiting(now));
            pacer.set_rate(Rate::at_least_one(pace.port_rate(now)));
            match due.map(|at| at.max(pacer.ready_at())) {
                None if now >= ends_at => return Ok(()),
                Some(at) if at <= now => {
                    let was_last = questioner.ask(asking.socket, asking.origin, asking.excluded)?;
                    let sent_at = Instant::now();
                    pacer.spend(sent_at);
                    pace.on_sent(was_last, sent_at);
                    ends_at = sent_at + LAST_WAIT;
                }
                due => link::wait([asking.socket.as_fd()], Some(due.unwrap_or(ends_at)))?,
            }
        }
        Err(io::Error::other("interrupted"))
    }

    /// Joins what the machines have said to their bindings.
    pub(super) fn finish(mut self, devices: &[(Option<Vlan>, Binding)]) -> Machines {
        self.directories.values_mut().for_each(Directory::compare_names);
        let said = self.directories.iter().flat_map(|(&vlan, directory)| {
            directory.machines(Mac::ZERO).map(move |(mac, machine, _)| ((vlan, mac), (machine, Vec::new())))
        });
        let mut machines: BTreeMap<_, (Machine, Vec<&Binding>)> = said.collect();
        let mut by_vendor = self.classifier.rules().by_vendor();
        for (vlan, binding) in devices {
            let key = (*vlan, binding.mac);
            if !machines.contains_key(&key)
                && let Some(machine) = self.vendors.lookup(binding.mac).and_then(|vendor| by_vendor(&vendor))
            {
                machines.insert(key, (machine, Vec::new()));
            }
            if let Some((_, bindings)) = machines.get_mut(&key) {
                bindings.push(binding);
            }
        }
        machines.into_iter().map(|(key, (machine, bindings))| (key, machine.with_bindings(&bindings))).collect()
    }
}
