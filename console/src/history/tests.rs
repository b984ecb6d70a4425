//! One machine's life as several nodes report it, in simulated time.

use std::net::Ipv4Addr;

use arpscope_api::{BacklogPart, JOURNAL_LENGTH, Journal, Sequence};
use arpscope_fleet::{HeldAddress, MachineView, Profile, Role};
use arpscope_model::{Change, Event, EventKind, State};
use arpscope_notation::Mac;

use super::*;

const MAC: Mac = Mac([0, 0x40, 0x8c, 0, 0, 0x50]);
const IP: Ipv4Addr = Ipv4Addr::new(198, 18, 0, 50);

/// A node's journal and its view of the machine.
#[derive(Clone, Default)]
struct Status {
    journal: Journal,
    /// When the machine was last heard. Set only while it is away.
    last_heard: Option<i64>,
    since: i64,
}

#[derive(Default)]
struct Node {
    own: Status,
    /// The status that has reached the API server.
    stored: Status,
    inbox: Inbox,
    is_stale: bool,
    /// Whether the agent is of an earlier release, which has no journal.
    keeps_no_journal: bool,
}

impl Node {
    fn new() -> Self {
        let mut node = Self::default();
        node.note(Change::FirstSweepDone { online: 1 }, 0, 0);
        node.upload();
        node
    }

    fn push(&mut self, entry: Event) {
        let last = self.own.journal.keys().next_back().copied().unwrap_or_else(Sequence::default);
        self.own.journal.insert(last.next(), entry.into());
    }

    fn note(&mut self, change: Change, last_heard: i64, at: i64) {
        self.own.last_heard = (change == Change::DeviceOffline).then_some(last_heard);
        self.own.since = at;
        self.push(Event { since: Some(last_heard), ..Event::of_machine(at, change, MAC, Some(IP.into())) });
    }

    fn upload(&mut self) {
        self.stored = self.own.clone();
        if !self.keeps_no_journal {
            self.inbox.receive(&self.stored.journal, false);
        }
    }
}

fn observe(nodes: &[Node], now: i64) -> SiteSnapshot {
    let current = nodes.iter().filter(|node| !node.is_stale).map(|node| &node.stored);
    let best = current.min_by_key(|status| (status.last_heard.is_some(), status.since));
    let (state, since) = match best {
        Some(status) => (if status.last_heard.is_some() { State::Offline } else { State::Online }, status.since),
        None => (State::Unknown, now),
    };
    let listed = MachineView {
        mac: MAC,
        profile: Profile { state, ..Profile::default() },
        bindings: vec![HeldAddress { mac: MAC, ip: IP, state, since }],
        last_heard: best.and_then(|status| status.last_heard),
        since: Some(since),
        ..MachineView::default()
    };
    let observer = |(n, node): (usize, &Node)| ObserverJournal {
        name: n.to_string(),
        is_current: !node.is_stale,
        liveness: if node.is_stale { Liveness::Unconfirmed { since: now } } else { Liveness::Confirmed },
        is_uploading: false,
        erased: Box::default(),
        segments: [("eth0".to_owned(), [MAC].into())].into(),
        entries: node.inbox.ready().to_vec(),
        whole_until: node.inbox.whole_until(),
    };
    let observers = nodes.iter().enumerate().map(observer).collect();
    SiteSnapshot {
        site: "shop".to_owned(),
        observers,
        machines: [(MAC, listed)].into(),
        offline_within: 150,
        ..SiteSnapshot::default()
    }
}

/// Runs one pass. Entries are never acknowledged, as after a crash, so the ledger alone must tell which are new.
fn pass(ledger: &mut Ledger, nodes: &[Node], now: i64) -> Option<i64> {
    record(ledger, &observe(nodes, now), None, now)
}

fn unobserved(since: i64, at: i64) -> Event {
    Event { since: Some(since), ..Event::new(at, Change::Unobserved { segment: None }) }
}

fn outages(ledger: &Ledger) -> Vec<(i64, Option<i64>)> {
    ledger.rows.outages.iter().map(|(&(_, since), &until)| (since, until)).collect()
}

fn gaps(ledger: &Ledger) -> Vec<(i64, i64)> {
    ledger.rows.gaps.iter().map(|(&(_, since), &until)| (since, until)).collect()
}

#[test]
fn each_outage_is_recorded_once_whichever_uplinks_are_cut_and_whenever_the_console_runs() {
    for seed in 0..500 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut nodes: Vec<Node> = (0..random.usize(1..=3)).map(|_| Node::new()).collect();
        let mut ledger = Ledger::default();
        let mut truth = Vec::new();
        pass(&mut ledger, &nodes, 1);
        for step in 1..=21 {
            let now = step * 1000;
            for node in &mut nodes {
                match step % 2 {
                    _ if step == 21 => {}
                    1 => node.note(Change::DeviceOffline, now, now + random.i64(100..150)),
                    _ => node.note(Change::DeviceOnline, now, now),
                }
                node.is_stale = step < 21 && random.u8(..3) == 0;
            }
            if step % 2 == 0 {
                truth.push((now - 1000, Some(now)));
            }
            let mut order: Vec<usize> = (0..nodes.len()).filter(|&n| !nodes[n].is_stale).collect();
            random.shuffle(&mut order);
            for n in order {
                nodes[n].upload();
                if step == 21 || random.u8(..3) > 0 {
                    pass(&mut ledger, &nodes, now + 200);
                }
            }
            if nodes.iter().all(|node| node.is_stale) {
                pass(&mut ledger, &nodes, now + 200);
            }
        }
        assert_eq!(outages(&ledger), truth, "seed {seed}");
        assert_eq!(
            ledger.rows.events.iter().filter(|event| event.kind() != EventKind::Unobserved).count(),
            21,
            "seed {seed}"
        );
    }
}

#[test]
fn one_nodes_loss_is_no_outage_while_another_hears_the_machine() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new(), Node::new()];
    for (kind, at) in [(Change::DeviceOffline, 200), (Change::DeviceOnline, 300)] {
        nodes[0].note(kind, 100, at);
        nodes[0].upload();
        pass(&mut ledger, &nodes, at);
    }
    assert_eq!((outages(&ledger), ledger.rows.events.len()), (vec![], 1));
}

#[test]
fn a_node_that_restarted_during_a_silence_cannot_vouch_for_the_machine() {
    // Each is when the second node was away, when the first heard the machine again, and the outages and gaps.
    for (away, until, expected) in [
        (200..210, 300, (vec![], vec![(100, 300)])),
        (20..30, 300, (vec![], vec![])),
        (200..210, 9000, (vec![], vec![])),
        (150..8950, 9000, (vec![(100, Some(9000))], vec![])),
    ] {
        for order in [[0, 1], [1, 0]] {
            let mut ledger = Ledger::default();
            let mut nodes = [Node::new(), Node::new()];
            pass(&mut ledger, &nodes, 1);
            nodes[0].note(Change::DeviceOffline, 100, 250);
            nodes[0].note(Change::DeviceOnline, 100, until);
            nodes[1].push(unobserved(away.start, away.end));
            for n in order {
                nodes[n].upload();
                record(&mut ledger, &observe(&nodes, until), Some(1..until), until);
            }
            assert_eq!((outages(&ledger), gaps(&ledger)), expected);
        }
    }
}

#[test]
fn an_outage_that_a_restarted_node_confirms_is_no_gap() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new(), Node::new()];
    pass(&mut ledger, &nodes, 1);
    nodes[1].push(unobserved(200, 210));
    let (gone, back) = (Change::DeviceOffline, Change::DeviceOnline);
    for (n, change, at) in [(0, &gone, 250), (1, &gone, 360), (0, &back, 400), (1, &back, 400)] {
        nodes[n].note(change.clone(), 100, at);
        nodes[n].upload();
        pass(&mut ledger, &nodes, at);
    }
    assert_eq!((outages(&ledger), gaps(&ledger)), (vec![(100, Some(400))], vec![]));
    assert!(ledger.machine(MAC).overruled.is_empty());
}

#[test]
fn a_restart_is_a_gap_only_while_no_other_node_watched() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new(), Node::new()];
    pass(&mut ledger, &nodes, 1);
    for (n, since, at) in [(0, 100, 200), (0, 600, 700), (1, 610, 720)] {
        nodes[n].push(unobserved(since, at));
        nodes[n].upload();
        pass(&mut ledger, &nodes, at);
    }
    assert_eq!(gaps(&ledger), [(610, 700)]);
}

#[test]
fn a_peers_short_blindness_makes_no_gap_of_the_days_that_it_watched() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new(), Node::new()];
    nodes[0].is_stale = true;
    pass(&mut ledger, &nodes, 1);
    for (n, since, at) in [(1, 5000, 5020), (0, 1, 9000)] {
        nodes[n].is_stale = false;
        nodes[n].push(unobserved(since, at));
        nodes[n].upload();
        pass(&mut ledger, &nodes, at);
    }
    assert_eq!(gaps(&ledger), [(5000, 5020)]);
}

#[test]
fn a_power_cut_is_a_gap_from_when_the_node_was_lost_and_not_from_its_last_write() {
    for (lost_at, blind, expected) in [(Some(8000), None, 7880), (None, None, 8880), (None, Some(7000..9000), 6880)] {
        let mut ledger = Ledger::default();
        let mut nodes = [Node::new()];
        pass(&mut ledger, &nodes, 1);
        if let Some(at) = lost_at {
            nodes[0].is_stale = true;
            pass(&mut ledger, &nodes, at);
        }
        nodes[0].is_stale = false;
        nodes[0].push(unobserved(1, 9000));
        nodes[0].upload();
        record(&mut ledger, &observe(&nodes, 9000), blind, 9000);
        assert_eq!(gaps(&ledger), [(expected, 9000)]);
    }
}

/// The machine in this state, with no binding.
fn unbound(nodes: &[Node], state: State, last_heard: Option<i64>) -> SiteSnapshot {
    let listed = MachineView {
        mac: MAC,
        profile: Profile { state, ..Profile::default() },
        last_heard,
        since: last_heard,
        ..MachineView::default()
    };
    SiteSnapshot { machines: [(MAC, listed)].into(), ..observe(nodes, 0) }
}

#[test]
fn a_device_that_is_only_overheard_has_outages_that_end() {
    let mut ledger = Ledger::default();
    let nodes = [Node::new()];
    for (state, last_heard, now) in
        [(State::Online, None, 1), (State::Offline, Some(100), 200), (State::Online, None, 300)]
    {
        record(&mut ledger, &unbound(&nodes, state, last_heard), None, now);
    }
    assert_eq!(outages(&ledger), [(100, Some(300))]);
}

#[test]
fn a_device_that_its_new_watcher_does_not_find_has_a_gap_and_then_an_outage() {
    let mut ledger = Ledger::default();
    let nodes = [Node::new()];
    pass(&mut ledger, &nodes, 1);
    for (state, now) in [(State::Unknown, 100), (State::Offline, 400), (State::Offline, 500)] {
        record(&mut ledger, &unbound(&nodes, state, None), None, now);
    }
    pass(&mut ledger, &[Node { stored: Status { since: 900, ..Status::default() }, ..Node::default() }], 900);
    assert_eq!((gaps(&ledger), outages(&ledger)), (vec![(100, 400)], vec![(400, Some(900))]));
}

#[test]
fn a_machine_that_comes_back_into_sight_holds_its_address_at_once() {
    let mut ledger = Ledger::default();
    let nodes = [Node::new()];
    pass(&mut ledger, &nodes, 1);
    record(&mut ledger, &SiteSnapshot::default(), None, 100);
    pass(&mut ledger, &nodes, 200);
    let holdings: Vec<_> = ledger.rows.holdings.iter().map(|(&(.., since), &until)| (since, until)).collect();
    assert_eq!((holdings, gaps(&ledger)), (vec![(0, Some(100)), (200, None)], vec![(100, 200)]));
}

#[test]
fn a_lost_nodes_old_listing_hides_no_outage() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new()];
    nodes[0].note(Change::DeviceOffline, 500, 600);
    nodes[0].upload();
    pass(&mut ledger, &nodes, 600);
    let mut forgotten = unbound(&nodes, State::Unknown, None);
    forgotten.machines.get_mut(&MAC).unwrap().bindings.push(HeldAddress {
        mac: MAC,
        ip: IP,
        state: State::Unknown,
        since: 100,
    });
    forgotten.machines.get_mut(&MAC).unwrap().since = Some(100);
    record(&mut ledger, &forgotten, None, 9000);
    assert_eq!((outages(&ledger), &ledger.machines[&MAC].gap), (vec![(500, None)], &None));
}

#[test]
fn what_a_node_saw_before_it_came_to_the_site_stays_out() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new()];
    nodes[0].push(Event::of_machine(50, Change::DeviceDiscovered, Mac([0, 0x40, 0x8c, 0, 0, 0x99]), Some(IP.into())));
    nodes[0].upload();
    pass(&mut ledger, &nodes, 100);
    assert!(ledger.machines.keys().eq([&MAC]));
}

#[test]
fn a_mac_that_a_device_once_had_is_kept_longer_than_a_guest() {
    let mut ledger = Ledger::default();
    ledger.machine(MAC).profile.role = Role::Guest;
    assert!(ledger.machine(MAC).is_guest());
    ledger.link(MAC, Some("arpscope/till".to_owned()), 1);
    ledger.link(MAC, None, 2);
    assert!(!ledger.machine(MAC).is_guest());
}

#[test]
fn an_agent_with_no_journal_has_outages_and_its_cut_uplink_is_a_gap() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node { keeps_no_journal: true, ..Node::default() }];
    pass(&mut ledger, &nodes, 1);
    for (kind, at) in [(Change::DeviceOffline, 200), (Change::DeviceOnline, 300)] {
        nodes[0].note(kind, 100, at);
        nodes[0].upload();
        pass(&mut ledger, &nodes, at);
    }
    for (is_stale, now) in [(true, 400), (false, 500)] {
        nodes[0].is_stale = is_stale;
        pass(&mut ledger, &nodes, now);
    }
    record(&mut ledger, &observe(&nodes, 900), Some(600..900), 900);
    assert_eq!((outages(&ledger), gaps(&ledger)), (vec![(100, Some(300))], vec![(400, 500), (600, 900)]));
}

#[test]
fn a_report_that_is_older_than_the_history_is_believed_only_if_it_stands() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new(), Node::new()];
    nodes[1].is_stale = true;
    nodes[0].note(Change::DeviceOffline, 100, 200);
    nodes[0].upload();
    pass(&mut ledger, &nodes, 200);
    nodes[1].is_stale = false;
    assert_eq!((pass(&mut ledger, &nodes, 1000), outages(&ledger)), (Some(1270), vec![(100, None)]));
    assert_eq!((pass(&mut ledger, &nodes, 1270), outages(&ledger)), (None, vec![(100, Some(1270))]));
}

#[test]
fn a_journal_that_starts_afresh_is_read_by_its_times() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new()];
    for round in [0, 1000] {
        nodes[0].note(Change::DeviceOffline, round + 100, round + 200);
        nodes[0].note(Change::DeviceOnline, round + 300, round + 300);
        nodes[0].upload();
        pass(&mut ledger, &nodes, round + 400);
        nodes[0].own.journal.clear();
    }
    assert_eq!(outages(&ledger), [(100, Some(300)), (1100, Some(1300))]);
}

#[test]
fn a_new_address_waits_for_the_agents_verdict() {
    let new = Ipv4Addr::new(198, 18, 0, 51);
    let moved = Event::of_machine(103, Change::AddressChanged { from: IP }, MAC, Some(new.into()));
    let missed = Event::of_machine(103, Change::DeviceOffline, MAC, Some(IP.into()));
    for (verdict, former, expected) in [
        (Some(moved), None, EventKind::AddressChanged),
        (Some(missed), Some(State::Offline), EventKind::AddressChanged),
        (None, Some(State::Offline), EventKind::AddressChanged),
        (None, None, EventKind::AddressChanged),
        (None, Some(State::Online), EventKind::DeviceDiscovered),
    ] {
        let mut ledger = Ledger::default();
        let mut nodes = [Node::new()];
        let with_both = |nodes: &[Node], former: Option<State>, now| {
            let mut observed = observe(nodes, now);
            let taken = HeldAddress { mac: MAC, ip: new, state: State::Online, since: 100 };
            let former = former.map(|state| HeldAddress { mac: MAC, ip: IP, state, since: 0 });
            observed.machines.get_mut(&MAC).unwrap().bindings = former.into_iter().chain([taken]).collect();
            observed
        };
        pass(&mut ledger, &nodes, 1);
        assert_eq!(record(&mut ledger, &with_both(&nodes, Some(State::Online), 100), None, 100), Some(115));
        if let Some(change) = verdict {
            nodes[0].push(Event { since: Some(99), ..change });
            nodes[0].upload();
        }
        record(&mut ledger, &with_both(&nodes, former, 115), None, 115);
        let later: Vec<_> = ledger.rows.events[1..].iter().map(|event| (event.kind(), event.ip)).collect();
        assert_eq!((later, outages(&ledger)), (vec![(expected, Some(new.into()))], vec![]));
    }
}

#[test]
fn a_move_from_one_nodes_share_to_anothers_is_no_loss() {
    let mut ledger = Ledger::default();
    let mut nodes = [Node::new()];
    let new = Ipv4Addr::new(198, 18, 0, 51);
    pass(&mut ledger, &nodes, 1);
    nodes[0].push(Event::of_machine(100, Change::DeviceDiscovered, MAC, Some(new.into())));
    nodes[0].note(Change::DeviceOffline, 60, 210);
    nodes[0].upload();
    let mut observed = observe(&nodes, 210);
    observed.machines.get_mut(&MAC).unwrap().bindings.push(HeldAddress {
        mac: MAC,
        ip: new,
        state: State::Online,
        since: 100,
    });
    record(&mut ledger, &observed, None, 210);
    assert_eq!(ledger.rows.events.last().map(|event| (event.kind(), event.at)), Some((EventKind::AddressChanged, 100)));
}

#[test]
fn a_quiet_site_changes_no_record() {
    let mut ledger = Ledger::default();
    let nodes = [Node::new()];
    pass(&mut ledger, &nodes, 1);
    let before = format!("{ledger:?}");
    assert_eq!((pass(&mut ledger, &nodes, 100_000), format!("{ledger:?}")), (None, before));
}

/// Users have records like this in their databases.
#[test]
fn a_stored_record_reads_back_whole() {
    let stored: serde_json::Value = include_str!("record-v1.json").parse().unwrap();
    let read = serde_json::from_value::<(Record, record::SiteRecord, Cursor)>(stored.clone()).unwrap();
    assert_eq!(serde_json::json!(read), stored);
}

impl Node {
    /// Stores the latest entries, with the part of the backlog that the inbox asks for. Returns whether it asked.
    fn serve(&mut self, declared_from: Sequence, now: i64) -> bool {
        let asked = match self.inbox.request(true, now) {
            Some(Request::From(from)) => Some(from),
            _ => None,
        };
        let all = &self.own.journal;
        let part = asked.map(|from| {
            BacklogPart::new(from, declared_from, all.range(from..).map(|(&number, line)| (number, line.clone())))
        });
        let latest = all.clone().into_iter().rev().take(JOURNAL_LENGTH).collect();
        self.inbox.receive(&latest, true);
        self.inbox.offer(asked, part);
        self.stored = self.own.clone();
        asked.is_some()
    }
}

fn acknowledge(ledger: &Ledger, nodes: &mut [Node]) {
    for (n, node) in nodes.iter_mut().enumerate() {
        node.inbox.acknowledge(ledger.cursors[&n.to_string()].position.unwrap());
    }
}

#[test]
fn backlogs_that_come_in_parts_and_at_different_paces_give_each_outage_once() {
    for seed in 0..5 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut ledger, mut nodes) = (Ledger::default(), [Node::new(), Node::new()]);
        pass(&mut ledger, &nodes, 1);
        acknowledge(&ledger, &mut nodes);
        let truth: Vec<_> = (1..=2500).map(|n| (n * 1000, Some(n * 1000 + 500))).collect();
        for node in &mut nodes {
            for &(left, _) in &truth {
                node.note(Change::DeviceOffline, left, left + random.i64(100..150));
                node.note(Change::DeviceOnline, left + 500, left + 500);
            }
            node.serve(Sequence::default(), 3_000_000);
        }
        for now in 3_000_000..3_000_060 {
            nodes[random.usize(..2)].serve(Sequence::default(), now);
            pass(&mut ledger, &nodes, now);
            acknowledge(&ledger, &mut nodes);
        }
        assert!(outages(&ledger) == truth && gaps(&ledger).is_empty(), "seed {seed}");
        assert_eq!((ledger.rows.events.len(), nodes[0].inbox.len(), nodes[1].inbox.len()), (5001, 0, 0));
    }
}

#[test]
fn what_a_backlog_has_dropped_is_one_gap_and_none_for_a_declared_device() {
    for (is_declared, expected) in [(false, vec![(0, 9000)]), (true, vec![])] {
        let (mut ledger, mut nodes) = (Ledger::default(), [Node::new()]);
        pass(&mut ledger, &nodes, 1);
        acknowledge(&ledger, &mut nodes);
        for at in 1..=9500 {
            nodes[0].push(Event::new(at, Change::Erased));
        }
        nodes[0].own.journal.retain(|_, line| line.parse().is_ok_and(|event| event.at > 9000 || event.at % 100 == 0));
        nodes[0].serve(Sequence::default(), 10_000);
        assert!(nodes[0].serve(Sequence::default(), 10_000));
        let mut observed = observe(&nodes, 10_000);
        if is_declared {
            observed.devices.insert(MAC, Vec::new());
        }
        record(&mut ledger, &observed, None, 10_000);
        assert_eq!(gaps(&ledger), expected);
    }
}

#[test]
fn an_agent_that_never_serves_its_backlog_holds_history_up_only_for_minutes() {
    let (mut ledger, mut nodes) = (Ledger::default(), [Node::new()]);
    pass(&mut ledger, &nodes, 1);
    acknowledge(&ledger, &mut nodes);
    for at in 1..=1000 {
        nodes[0].push(Event::new(at, Change::Erased));
    }
    nodes[0].serve(Sequence::default(), 2000);
    for (now, expected) in [(2000, vec![]), (2301, vec![(0, 745)])] {
        nodes[0].inbox.request(true, now);
        pass(&mut ledger, &nodes, now);
        assert_eq!(gaps(&ledger), expected);
    }
}

#[test]
fn an_outage_after_a_power_cut_does_not_reach_back_to_the_agents_last_write() {
    let (mut ledger, mut nodes) = (Ledger::default(), [Node::new()]);
    pass(&mut ledger, &nodes, 1);
    nodes[0].push(unobserved(5, 90_000));
    nodes[0].note(Change::DeviceOffline, 5, 90_120);
    nodes[0].upload();
    pass(&mut ledger, &nodes, 90_120);
    assert_eq!((outages(&ledger), gaps(&ledger)), (vec![(89_880, None)], vec![(89_880, 90_000)]));
}

#[test]
fn a_late_verdict_is_an_outage_from_the_last_answer_and_no_gap() {
    let (mut ledger, mut nodes) = (Ledger::default(), [Node::new()]);
    pass(&mut ledger, &nodes, 1);
    let mut waiting = SiteSnapshot { probed: [IP].into_iter().collect(), ..observe(&nodes, 400) };
    let listed = waiting.machines.get_mut(&MAC).unwrap();
    (listed.profile.state, listed.bindings[0].state, listed.since) = (State::Unknown, State::Unknown, Some(400));
    record(&mut ledger, &waiting, None, 400);
    nodes[0].note(Change::DeviceOffline, 50, 600);
    nodes[0].upload();
    pass(&mut ledger, &nodes, 600);
    assert_eq!((outages(&ledger), gaps(&ledger)), (vec![(50, None)], vec![]));
}

#[test]
fn nodes_that_share_the_addresses_tell_what_one_node_would() {
    let new = Ipv4Addr::new(198, 18, 0, 51);
    for (has_moved, expected) in [(true, EventKind::AddressChanged), (false, EventKind::DeviceDiscovered)] {
        let (mut ledger, mut nodes) = (Ledger::default(), [Node::new()]);
        pass(&mut ledger, &nodes, 1);
        nodes[0].push(Event::of_machine(100, Change::DeviceDiscovered, MAC, Some(new.into())));
        for now in [100, 210, 400] {
            if has_moved && now == 210 {
                nodes[0].note(Change::DeviceOffline, 60, 210);
            }
            nodes[0].upload();
            let mut observed = SiteSnapshot { is_shared: true, ..observe(&nodes, now) };
            let taken = HeldAddress { mac: MAC, ip: new, state: State::Online, since: 100 };
            let listed = observed.machines.get_mut(&MAC).unwrap();
            listed.bindings.push(taken);
            listed.profile.state = State::Online;
            record(&mut ledger, &observed, None, now);
        }
        assert_eq!(
            Vec::from_iter(ledger.rows.events[1..].iter().map(|event| (event.kind(), event.at))),
            [(expected, 100)]
        );
    }
}

#[test]
fn moves_that_were_made_while_nobody_recorded_are_each_recorded_once() {
    let mac = Mac([0, 0x40, 0x8c, 0, 0, 1]);
    let at = arpscope_model::timestamp;
    let place = |place| serde_json::from_value(place).unwrap();
    let step = |second, from, to| serde_json::json!({"at": at(second), "from": from, "to": to});
    let trail = [step(10, "a port 1", "a port 2"), step(20, "a port 2", "a port 3")];
    let known = serde_json::json!({"switch": "a", "port": "2", "since": at(10), "movedFrom": "a port 1"});
    let last = serde_json::json!({"switch": "a", "port": "4", "since": at(30), "movedFrom": "a port 3", "earlierMoves": trail});
    let mut ledger = Ledger::default();
    ledger.machine(mac).first_seen = Some(0);
    for attachment in [known, last.clone(), last] {
        ledger.set_attachment(mac, &place(attachment), 40);
    }
    let moves = ledger.rows.events.iter().map(|event| match &event.change {
        arpscope_model::Change::PortChanged(port) => (event.at, &*port.new),
        other => panic!("{other:?}"),
    });
    assert_eq!(moves.collect::<Vec<_>>(), [(20, "a port 3"), (30, "a port 4")]);
}
