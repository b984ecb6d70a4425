//! Sites in simulated time.

use std::{collections::BTreeMap, sync::Arc};

use arpscope_api::{SiteSpec, Switch};
use arpscope_fleet::Wiring;
use arpscope_model::timestamp;
use arpscope_notation::Mac;
use serde_json::json;

use super::{
    situation::Sight,
    standing::{Standing, Whereabouts},
    *,
};

const START: i64 = 1_800_000_000;
const OFFLINE_AFTER: i64 = 120;
const POLL: i64 = 60;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Fault {
    SwitchDies(usize),
    /// The switch stops forwarding and answering, and its links stay up.
    SwitchHangs(usize),
    CablePulled(usize, usize),
    PoeFails(usize),
    Freezes(usize),
    /// The switch works, and no longer answers SNMP.
    AgentStops(usize),
}

struct Plug {
    switch: usize,
    port: usize,
    is_powered_by_it: bool,
    /// How long before a fault it was last heard, and how late it is confirmed missing.
    heard_before: i64,
    late_by: i64,
}

/// A tree of switches, in which the switch N hangs on the port 100 + N of its parent.
#[derive(Default)]
struct Shop {
    parents: Vec<usize>,
    plugs: Vec<Plug>,
    poll_offsets: Vec<i64>,
    faults: Vec<(Fault, std::ops::Range<i64>)>,
    has_switches: bool,
    sight: Sight,
    casebook: Casebook,
    messages: Vec<Message>,
    now: i64,
}

fn key(device: usize) -> String {
    format!("shop/till-{device}")
}

fn mac(device: usize) -> Mac {
    format!("00:40:8c:00:00:{device:02x}").parse().unwrap()
}

fn helpdesk() -> [Audience; 1] {
    [Audience { receiver: "helpdesk".into(), groups: [].into(), sites: [].into(), least: Severity::Warning }]
}

impl Shop {
    fn random(seed: u64) -> Self {
        let mut random = fastrand::Rng::with_seed(seed);
        let switches = random.usize(2..7);
        let mut shop = Self { has_switches: true, now: START, ..Self::default() };
        for switch in 0..switches {
            shop.parents.push(random.usize(..switch.max(1)));
            shop.poll_offsets.push(random.i64(0..POLL));
            for port in 0..random.usize(3..7) {
                // Port 0 has an unmanaged switch.
                for _ in 0..if port == 0 { 3 } else { 1 } {
                    let late_by = if random.u8(..10) == 0 { random.i64(30..90) } else { random.i64(0..5) };
                    shop.plugs.push(Plug {
                        switch,
                        port,
                        is_powered_by_it: port % 2 == 1,
                        heard_before: random.i64(0..30),
                        late_by,
                    });
                }
            }
        }
        shop.run(1);
        shop
    }

    fn is_below(&self, mut switch: usize, above: usize) -> bool {
        while switch != above && switch != 0 {
            switch = self.parents[switch];
        }
        switch == above
    }

    fn hits(&self, fault: Fault, device: usize) -> bool {
        let plug = &self.plugs[device];
        match fault {
            Fault::SwitchDies(switch) | Fault::SwitchHangs(switch) => self.is_below(plug.switch, switch),
            Fault::CablePulled(switch, port) => (plug.switch, plug.port) == (switch, port),
            Fault::PoeFails(switch) => plug.switch == switch && plug.is_powered_by_it,
            Fault::Freezes(frozen) => frozen == device,
            Fault::AgentStops(_) => false,
        }
    }

    /// When the first of the faults that fit, and that hold at a time, began.
    fn began(&self, at: i64, fits: impl Fn(Fault) -> bool) -> Option<i64> {
        self.faults.iter().filter(|(fault, time)| time.contains(&at) && fits(*fault)).map(|(_, time)| time.start).min()
    }

    /// A switch's status, as its latest poll left it.
    fn switch(&self, switch: usize) -> Arc<Switch> {
        let poll_before = |at: i64| at - (at - self.poll_offsets[switch]).rem_euclid(POLL);
        let found = |began: i64| timestamp(poll_before(began - 1) + POLL);
        let silent_since = self.began(poll_before(self.now), |fault| match fault {
            Fault::SwitchDies(above) | Fault::SwitchHangs(above) => self.is_below(switch, above),
            other => other == Fault::AgentStops(switch),
        });
        let read_at = poll_before(silent_since.map_or(self.now, |since| since - 1));
        let link =
            |down: Option<i64>| json!({"link": if down.is_some() { "Down" } else { "Up" }, "since": down.map(found)});
        let mut ports = BTreeMap::new();
        for (device, plug) in self.plugs.iter().enumerate().filter(|(_, plug)| plug.switch == switch) {
            let unpowered = self.began(read_at, |fault| fault == Fault::PoeFails(switch) && plug.is_powered_by_it);
            let down = self.began(read_at, |fault| fault == Fault::CablePulled(switch, plug.port)).or(unpowered);
            let port = ports.entry(plug.port.to_string()).or_insert_with(|| link(down));
            port["poe"] = json!(unpowered.map(|_| "Fault"));
            port["macs"][mac(device).to_string()] = json!({"direct": plug.port != 0, "since": timestamp(0)});
        }
        for child in (1..self.parents.len()).filter(|&child| self.parents[child] == switch) {
            ports.insert(
                (100 + child).to_string(),
                link(self.began(read_at, |fault| fault == Fault::SwitchDies(child))),
            );
        }
        let parent = (switch > 0)
            .then(|| json!({"switch": format!("s{}", self.parents[switch]), "port": (100 + switch).to_string()}));
        let state = if silent_since.is_some() { "Unreachable" } else { "Ready" };
        let status = json!({"state": state, "since": silent_since.map(found), "parent": parent, "ports": ports});
        let spec = json!({"address": "198.18.0.2", "port": 161});
        Arc::new(
            serde_json::from_value(json!({"metadata": {"name": format!("s{switch}")}, "spec": spec, "status": status}))
                .unwrap(),
        )
    }

    fn situation(&self) -> Situation {
        let switches = (0..self.parents.len()).filter(|_| self.has_switches).map(|switch| self.switch(switch));
        let wiring = Arc::new(Wiring::new(switches));
        let mut situation = Situation {
            site: "shop".into(),
            sight: self.sight.clone(),
            offline_within: OFFLINE_AFTER + 30,
            ..Situation::default()
        };
        for (device, plug) in self.plugs.iter().enumerate() {
            let went = self.began(self.now, |fault| self.hits(fault, device)).map(|began| began - plug.heard_before);
            let missing =
                went.map(|went| (went, went + OFFLINE_AFTER + plug.late_by)).filter(|&(_, since)| since <= self.now);
            let whereabouts = missing.map_or(Whereabouts::Present, |(went, since)| Whereabouts::Missing {
                since,
                went,
                last_heard: Some(went),
            });
            let place = wiring.attachment(mac(device));
            situation.answering.extend(
                place.iter().filter(|_| missing.is_none()).map(|place| (place.switch.clone(), place.port.to_string())),
            );
            situation.devices.insert(key(device), Standing { title: format!("till-{device}"), whereabouts, place });
        }
        Situation { wiring, ..situation }
    }

    fn step(&mut self, situation: &Situation) {
        review(&mut self.casebook, situation, |_| None, self.now);
        self.messages.extend(announce(&mut self.casebook, situation, &helpdesk(), self.now).0);
    }

    fn run(&mut self, seconds: i64) {
        let end = self.now + seconds;
        while self.now < end {
            self.step(&self.situation());
            self.now += 10;
        }
    }

    fn suffer(&mut self, fault: Fault, seconds: i64) {
        self.faults.push((fault, self.now..self.now + seconds));
    }

    fn told(&self) -> Vec<String> {
        self.messages.iter().map(|message| format!("{} {}", message.news, message.incident.title)).collect()
    }

    fn maintain(&mut self, device: Option<usize>, seconds: i64) {
        let [id, site, reason, author] = Default::default();
        let (since, until) = (self.now, self.now + seconds);
        self.casebook.maintenance.push(Maintenance { id, site, device: device.map(key), since, until, reason, author });
    }

    /// The switch and the port that a fault should be blamed on.
    fn expected_cause(&self, fault: Fault) -> (Option<String>, Option<String>) {
        let at = |switch: usize, port: Option<usize>| (Some(format!("s{switch}")), port.map(|port| port.to_string()));
        match fault {
            Fault::SwitchDies(switch) => at(self.parents[switch], Some(100 + switch)),
            Fault::SwitchHangs(switch) => at(switch, None),
            Fault::CablePulled(switch, port) => at(switch, Some(port)),
            Fault::PoeFails(switch) => {
                let hit = (0..self.plugs.len()).filter(|&device| self.hits(fault, device)).count();
                at(switch, Some(1).filter(|_| hit == 1))
            }
            Fault::Freezes(_) | Fault::AgentStops(_) => (None, None),
        }
    }
}

#[test]
fn a_thousand_random_faults_are_one_incident_each_and_no_healthy_switch_is_blamed() {
    let mut right = 0;
    for seed in 0..1000 {
        let (mut shop, mut random) = (Shop::random(seed), fastrand::Rng::with_seed(!seed));
        let switch = random.usize(1..shop.parents.len());
        let faults = [
            Fault::SwitchDies(switch),
            Fault::SwitchHangs(switch),
            Fault::CablePulled(switch, random.usize(..3)),
            Fault::PoeFails(switch),
            Fault::Freezes(random.usize(..shop.plugs.len())),
        ];
        let fault = faults[random.usize(..faults.len())];
        if matches!(fault, Fault::Freezes(_)) && random.bool() {
            shop.suffer(Fault::AgentStops(random.usize(..shop.parents.len())), 1000);
        }
        let began = shop.now;
        shop.suffer(fault, 1000);
        shop.now += 60;
        shop.run(240);

        let hit: Vec<String> = (0..shop.plugs.len()).filter(|&device| shop.hits(fault, device)).map(key).collect();
        for message in &shop.messages {
            let blamed = message.incident.title.rsplit_once("the switch s").map(|(_, number)| number.parse().unwrap());
            let is_down = |blamed| matches!(fault, Fault::SwitchDies(dead) | Fault::SwitchHangs(dead) if shop.is_below(blamed, dead));
            assert!(blamed.is_none_or(is_down), "seed {seed}: {fault:?} gave {:?}", shop.told());
        }
        let all_are_punctual =
            (0..shop.plugs.len()).all(|device| !shop.hits(fault, device) || shop.plugs[device].late_by < 5);
        assert!(!all_are_punctual || shop.messages[0].at - began <= OFFLINE_AFTER + 90, "seed {seed}");
        if let [incident] = &shop.casebook.incidents[..] {
            let cause = (incident.cause.switch.clone(), incident.cause.port.clone());
            let has_all =
                hit.len() == incident.members.len() && hit.iter().all(|key| incident.members.contains_key(key));
            right += usize::from(has_all && cause == shop.expected_cause(fault));
        }
    }
    println!("{right} of 1000 are right");
    assert!(right >= 990, "{right}");
}

#[test]
fn a_dead_switch_is_one_message_that_names_it_and_one_when_it_is_back() {
    let mut shop = Shop::random(1);
    shop.plugs.iter_mut().for_each(|plug| plug.late_by = 0);
    let last = shop.parents.len() - 1;
    let count = shop.plugs.iter().filter(|plug| plug.switch == last).count();
    shop.suffer(Fault::SwitchDies(last), 600);
    shop.run(900);
    let title = format!("{count} Devices missing behind the switch s{last}");
    assert_eq!(shop.told(), [format!("opened {title}"), format!("closed {title}")]);
    let [opened, closed] = [0, 1].map(|index| &shop.messages[index].incident.cause.text);
    assert!(
        opened.contains("went at 08:00 UTC, and the link to that switch is down, at s") && closed.contains("was down"),
        "{opened} {closed}"
    );
}

#[test]
fn two_unrelated_faults_stay_two_and_three_links_at_once_are_a_power_cut() {
    for (ports, incidents) in [(&[(0, 1), (1, 1)][..], 2), (&[(0, 1), (0, 2), (1, 1)], 1)] {
        let mut shop = Shop::random(2);
        shop.plugs.iter_mut().for_each(|plug| plug.late_by = 0);
        ports.iter().for_each(|&(switch, port)| shop.suffer(Fault::CablePulled(switch, port), 1000));
        shop.run(400);
        assert_eq!(shop.messages.len(), incidents, "{:?}", shop.told());
    }
}

#[test]
fn with_no_switches_devices_are_grouped_by_when_they_went() {
    let mut shop = Shop { has_switches: false, ..Shop::random(3) };
    shop.suffer(Fault::CablePulled(0, 0), 1000);
    shop.run(120);
    shop.suffer(Fault::Freezes(4), 1000);
    shop.run(400);
    let titles: Vec<_> = shop.casebook.incidents.iter().map(Incident::title).collect();
    assert_eq!(titles, ["3 Devices missing", "till-4 missing"]);
}

#[test]
fn a_device_that_never_answered_and_one_with_a_wrong_address_join_no_other_outage() {
    let mut shop = Shop { has_switches: false, ..Shop::random(3) };
    (1..=3).for_each(|device| shop.suffer(Fault::Freezes(device), 1000));
    for now in (START + 300..START + 400).step_by(10) {
        shop.now = now;
        let mut situation = Situation { strays: [key(2)].into(), ..shop.situation() };
        situation.devices.get_mut(&key(3)).unwrap().whereabouts =
            Whereabouts::Missing { since: START + 130, went: START + 10, last_heard: None };
        shop.step(&situation);
    }
    let mut causes = Vec::from_iter(shop.messages.iter().map(|message| &message.incident.cause.text));
    causes.sort();
    let [frozen, stray, unheard] = causes[..] else { panic!("{causes:?}") };
    assert!(frozen.starts_with("till-1 went at"), "{frozen}");
    assert!(stray.starts_with("till-2 went at") && stray.contains("a wrong address"), "{stray}");
    assert_eq!(unheard, "till-3 never answered. Check the MAC in the register, the power and the cable.");
}

#[test]
fn a_flapping_device_is_one_incident_that_says_so() {
    let mut shop = Shop { has_switches: false, ..Shop::random(4) };
    for _ in 0..10 {
        shop.suffer(Fault::Freezes(3), 300);
        shop.run(600);
    }
    shop.run(1000);
    assert_eq!(shop.casebook.incidents.len(), 1);
    let told = [
        "opened till-3 missing",
        "closed till-3 missing",
        "opened till-3 missing (flapping)",
        "closed till-3 missing (flapping)",
    ];
    assert_eq!(shop.told(), told);
}

#[test]
fn nothing_closes_while_the_site_is_dark() {
    let mut shop = Shop { has_switches: false, ..Shop::random(5) };
    shop.suffer(Fault::Freezes(3), 400);
    shop.run(300);
    shop.sight = Sight::Dark("no agent is reporting".into());
    shop.run(5000);
    assert_eq!(shop.told(), ["opened till-3 missing", "opened The Site is dark"]);
    shop.sight = Sight::Clear;
    shop.run(60);
    assert!(shop.casebook.incidents.iter().all(|incident| !incident.is_open()) && shop.messages.len() == 4);
}

#[test]
fn maintenance_holds_messages_and_what_is_still_wrong_is_sent_at_its_end() {
    for device in [None, Some(3)] {
        let mut shop = Shop { has_switches: false, ..Shop::random(6) };
        shop.maintain(device, 3600);
        shop.suffer(Fault::Freezes(3), 10_000);
        shop.run(600);
        shop.suffer(Fault::Freezes(4), 600);
        shop.run(3000);
        assert_eq!((shop.casebook.incidents.len(), shop.messages.len()), (2, if device.is_some() { 2 } else { 0 }));
        shop.run(10);
        assert_eq!(shop.told().last().unwrap(), "opened till-3 missing");
    }
}

#[test]
fn nobody_is_told_of_what_was_wrong_before_the_first_review() {
    let mut shop = Shop { casebook: Casebook::default(), ..Shop::random(7) };
    shop.faults.push((Fault::Freezes(3), START - 5000..START + 500));
    shop.run(1000);
    assert_eq!((shop.casebook.incidents.len(), shop.told()), (1, vec![]));
}

#[test]
fn a_site_that_is_dark_from_the_first_review_is_shown_if_it_was_ever_seen() {
    for was_seen in [false, true] {
        let mut shop = Shop::default();
        for now in [START, START + 60] {
            shop.now = now;
            shop.step(&Situation {
                sight: Sight::Dark("no agent is reporting".into()),
                was_seen,
                ..Situation::default()
            });
        }
        assert_eq!((shop.casebook.incidents.len(), shop.told()), (usize::from(was_seen), vec![]));
    }
}

#[test]
fn after_a_restore_only_what_the_backup_lacks_and_still_holds_is_told() {
    let mut shop = Shop { has_switches: false, ..Shop::random(9) };
    shop.suffer(Fault::Freezes(3), 900);
    shop.run(300);
    shop.suffer(Fault::Freezes(4), 5000);
    shop.run(300);
    let backup = shop.casebook.clone();
    shop.suffer(Fault::Freezes(6), 300);
    shop.run(120);
    shop.suffer(Fault::Freezes(5), 9000);
    shop.run(900);
    shop.casebook = Casebook { memory: backup.memory.restored(), ..backup };
    shop.messages.clear();
    shop.sight = Sight::Undecided;
    shop.run(20);
    shop.sight = Sight::Clear;
    shop.run(5000);
    assert_eq!(shop.told(), ["opened till-5 missing", "closed till-4 missing"]);
}

#[test]
fn a_quiet_site_changes_nothing_that_is_stored() {
    let mut shop = Shop::random(8);
    shop.suffer(Fault::CablePulled(1, 0), 100_000);
    shop.run(400);
    let before = shop.casebook.clone();
    shop.run(3000);
    assert_eq!(shop.casebook, before);
    assert_eq!(review(&mut shop.casebook.clone(), &shop.situation(), |_| None, shop.now), None);
}

#[test]
fn a_year_of_nightly_switch_offs_sends_nothing_and_one_late_morning_does() {
    let spec = json!({"timeZone": "Europe/London", "hours": ["Mon-Sun 07:00-22:00"]});
    let spec: SiteSpec = serde_json::from_value(spec).unwrap();
    let zone = spec.zone().unwrap();
    let mut shop = Shop::default();
    let mut off_since = None;
    let late_morning = START + 366 * 86_400;
    for now in (START..late_morning + 86_400).step_by(300) {
        let local = timestamp(now).to_zoned(zone.clone());
        let minute = i32::from(local.hour()) * 60 + i32::from(local.minute());
        // The till is switched on ten minutes after opening, and off at closing.
        let is_on = (if now < late_morning { 430 } else { 450 }..1320).contains(&minute);
        off_since = if is_on { None } else { off_since.or(Some(now)) };
        let due_since = spec.duty(now).unwrap().since;
        let whereabouts = match (off_since, due_since) {
            (None, _) => Whereabouts::Present,
            (Some(_), None) => Whereabouts::Unsettled,
            (Some(off), Some(due)) => Whereabouts::Missing { since: due, went: due, last_heard: Some(off) },
        };
        let devices = [(key(1), Standing { title: "till-1".into(), whereabouts, place: None })].into();
        shop.now = now;
        shop.step(&Situation { devices, offline_within: 150, ..Situation::default() });
        assert!(now >= late_morning || shop.messages.is_empty(), "{local}");
    }
    assert_eq!(shop.told(), ["opened till-1 missing", "closed till-1 missing"]);
}
