//! A simulated LAN for tests. Time jumps to whatever happens next.

use std::{
    collections::BTreeMap,
    net::Ipv4Addr,
    time::{Duration, Instant},
};

use arpscope_notation::Mac;

use crate::{Observation, Probe};

pub(crate) const NODE: Mac = Mac([0x00, 0x1b, 0x21, 0, 0, 1]);

/// The address `n` places into 198.18.0.0.
pub(crate) fn ip(n: u32) -> Ipv4Addr {
    (u32::from(Ipv4Addr::new(198, 18, 0, 0)) + n).into()
}

/// A MAC that is different for each `n`.
pub(crate) fn mac(n: u32) -> Mac {
    let [a, b, c, d] = n.to_be_bytes();
    Mac([0x00, 0x40, a, b, c, d])
}

/// About 280 address offsets in a /16: seven runs of 30 to 75 that are 50 to 90% full, and eight single addresses.
pub(crate) fn clustered(seed: u64) -> std::collections::BTreeSet<u32> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut places: std::collections::BTreeSet<u32> = (0..8).map(|_| random.u32(20..65_500)).collect();
    for _ in 0..7 {
        let first = random.u32(20..65_400);
        let len = random.u32(30..=75);
        let percent = random.u32(50..=90);
        places.extend((first..first + len).filter(|_| random.u32(..100) < percent));
    }
    places
}

/// The most frames in any one second, with both its ends included. `times` is sorted.
pub(crate) fn busiest_second(times: &[Instant]) -> usize {
    let within =
        |(index, &start): (usize, &Instant)| times.partition_point(|&t| t <= start + Duration::from_secs(1)) - index;
    times.iter().enumerate().map(within).max().unwrap_or(0)
}

/// Something that recurs: it takes up the last `length` of every `period`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Cycle {
    pub(crate) length: Duration,
    pub(crate) period: Duration,
}

/// A simulated device.
#[derive(Clone, Debug, Default)]
pub(crate) struct Station {
    /// The MAC that the station answers from.
    pub(crate) mac: Mac,
    /// The time from a probe to its reply.
    pub(crate) delay: Duration,
    /// The share of frames that the station loses, in each direction.
    pub(crate) loss: f64,
    /// Another MAC at which the station receives, as a bond does.
    pub(crate) second_mac: Option<Mac>,
    /// The station answers only broadcast probes.
    pub(crate) ignores_unicast: bool,
    /// When the station sleeps.
    pub(crate) naps: Option<Cycle>,
}

/// The devices, the faults of the network between them and the scanner, and the replies in flight.
pub(crate) struct Lan {
    /// The devices that answer for each address.
    pub(crate) stations: BTreeMap<Ipv4Addr, Vec<Station>>,
    /// The share of probes that is lost.
    pub(crate) request_loss: f64,
    /// The share of replies that is lost.
    pub(crate) reply_loss: f64,
    /// Frames a second that pass, after a burst of 20.
    pub(crate) policer: Option<f64>,
    /// When every probe is lost.
    pub(crate) outages: Option<Cycle>,
    /// Every probe so far, lost or not, with its time.
    pub(crate) sent: Vec<(Instant, Probe)>,
    /// When the simulation began.
    pub(crate) start: Instant,
    /// The tokens left in the policer's bucket.
    tokens: f64,
    /// The replies in flight, keyed by time of arrival and a random number that breaks ties.
    replies: BTreeMap<(Instant, u64), Observation>,
    /// Decides which frames are lost.
    random: fastrand::Rng,
}

impl Lan {
    /// A LAN with no devices and no loss.
    pub(crate) fn new(seed: u64) -> Self {
        Self {
            stations: BTreeMap::new(),
            request_loss: 0.0,
            reply_loss: 0.0,
            policer: None,
            outages: None,
            sent: Vec::new(),
            start: Instant::now(),
            tokens: 20.0,
            replies: BTreeMap::new(),
            random: fastrand::Rng::with_seed(seed),
        }
    }

    /// Adds a device that answers for `ip`.
    pub(crate) fn plug(&mut self, ip: Ipv4Addr, mac: Mac) -> &mut Station {
        self.stations.entry(ip).or_default().push_mut(Station {
            mac,
            delay: Duration::from_micros(200),
            ..Station::default()
        })
    }

    /// Removes the device with this MAC from `ip`.
    pub(crate) fn unplug(&mut self, ip: Ipv4Addr, mac: Mac) {
        self.stations.entry(ip).or_default().retain(|station| station.mac != mac);
    }

    /// Records a probe, and schedules the replies that are not lost.
    pub(crate) fn send(&mut self, probe: Probe, now: Instant) {
        let idle = self.sent.last().map_or(0.0, |&(last, _)| (now - last).as_secs_f64());
        self.sent.push((now, probe));
        let during = |cycle: Option<Cycle>| {
            cycle.is_some_and(|Cycle { length, period }| {
                (now - self.start).as_nanos() % period.as_nanos() >= (period - length).as_nanos()
            })
        };
        if let Some(rate) = self.policer {
            self.tokens = (self.tokens + idle * rate).min(20.0);
            if self.tokens < 1.0 {
                return;
            }
            self.tokens -= 1.0;
        }
        if during(self.outages) || self.random.f64() < self.request_loss {
            return;
        }
        for station in self.stations.get(&probe.ip).into_iter().flatten() {
            let is_its_mac = probe.to == station.mac || Some(probe.to) == station.second_mac;
            let addressed = probe.to == Mac::BROADCAST || (is_its_mac && !station.ignores_unicast);
            let lost = [station.loss, station.loss, self.reply_loss].iter().any(|&loss| self.random.f64() < loss);
            if addressed && !lost && !during(station.naps) {
                let observation =
                    Observation { ip: probe.ip, mac: station.mac, reply_to: Some(NODE), sought: None, vlan: None };
                self.replies.insert((now + station.delay, self.random.u64(..)), observation);
            }
        }
    }

    /// When the next reply arrives, if any is in flight.
    pub(crate) fn next_reply_at(&self) -> Option<Instant> {
        self.replies.keys().next().map(|&(at, _)| at)
    }

    /// The earliest reply that has arrived by `now`.
    pub(crate) fn take_reply(&mut self, now: Instant) -> Option<Observation> {
        self.replies.first_entry().filter(|entry| entry.key().0 <= now).map(|entry| entry.remove())
    }

    /// The most probes that were sent in any one second.
    pub(crate) fn busiest_second(&self) -> usize {
        busiest_second(&self.sent.iter().map(|&(at, _)| at).collect::<Vec<_>>())
    }
}
