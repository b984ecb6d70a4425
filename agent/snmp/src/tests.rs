//! The reader against made-up switches that have real ones' quirks, in simulated time.

use std::{collections::BTreeMap, time::Duration};

use arpscope_model::{NeighbourKind, Poe, PortLink, SwitchState};
use tokio::time::{Instant, advance, sleep};

use crate::{
    Poll, Reader, Turns,
    agent::{Agent, Fault, Variable},
    mib::{self, Column},
    tables::Value,
};

type Mib = BTreeMap<Vec<u32>, Value>;
/// Changes the answer to a GETBULK, which was for this many objects after this OID.
type Quirk = Box<dyn FnMut(&[u32], u32, Vec<Variable>) -> Result<Vec<Variable>, Fault> + Send>;

#[derive(Default)]
struct Fake {
    views: BTreeMap<Option<u16>, Mib>,
    quirk: Option<Quirk>,
    delay: Duration,
    is_down: bool,
    requests: Vec<Instant>,
}

impl Fake {
    async fn receive(&mut self, vlan: Option<u16>) -> Result<&Mib, Fault> {
        self.requests.push(Instant::now());
        let view = self.views.get(&vlan).filter(|_| !self.is_down);
        sleep(if view.is_some() { self.delay } else { Duration::from_secs(2) }).await;
        view.ok_or(Fault::Silence)
    }
}

impl Agent for Fake {
    async fn get(&mut self, oids: &[Vec<u32>]) -> Result<Vec<Variable>, Fault> {
        let mib = self.receive(None).await?;
        Ok(oids.iter().map(|oid| (oid.clone(), mib.get(oid).cloned().unwrap_or(Value::Other))).collect())
    }

    async fn get_bulk(&mut self, vlan: Option<u16>, after: &[u32], count: u32) -> Result<Vec<Variable>, Fault> {
        let later = self.receive(vlan).await?.iter().filter(|(oid, _)| oid.as_slice() > after);
        let later = later.map(|(oid, value)| (oid.clone(), value.clone())).chain([(after.to_vec(), Value::End)]);
        let answer = later.take(count as usize).collect();
        match &mut self.quirk {
            Some(quirk) => quirk(after, count, answer),
            None => Ok(answer),
        }
    }
}

fn text(text: &str) -> Value {
    Value::Bytes(text.as_bytes().into())
}

fn machine(n: u32) -> [u32; 6] {
    [0, 0x40, 0x8c, 0, n >> 8, n & 0xff]
}

impl Fake {
    /// A switch of this vendor with these interfaces, all up. It has no port map yet.
    fn new(enterprise: u32, interfaces: &[(u32, &str)]) -> Self {
        let mut fake = Self::default();
        fake.set(mib::SYS_OBJECT_ID, &[0], Value::Oid([1, 3, 6, 1, 4, 1, enterprise, 1].into()));
        fake.number(mib::SYS_UP_TIME, &[0], 1000);
        for &(index, name) in interfaces {
            fake.set(mib::IF_NAME, &[index], text(name));
            fake.set(
                mib::IF_PHYS_ADDRESS,
                &[index],
                Value::Bytes([2, 0, 0, 0, (index >> 8) as u8, index as u8].into()),
            );
            fake.number(mib::IF_TYPE, &[index], 6);
            fake.number(mib::IF_OPER_STATUS, &[index], 1);
        }
        fake
    }

    /// A standard switch whose bridge port N is the interface 100 + N, with machine N on each.
    fn standard(ports: u32) -> Self {
        let names: Vec<String> = (1..=ports).map(|n| format!("Gi{n}")).collect();
        let mut fake = Self::new(99, &Vec::from_iter((101..).zip(names.iter().map(String::as_str))));
        for n in 1..=ports {
            fake.number(mib::BASE_PORT_IF_INDEX, &[n], 100 + n);
            fake.learn(10, n, n);
        }
        fake
    }

    fn set_in(&mut self, vlan: Option<u16>, column: Column, index: &[u32], value: Value) {
        self.views.entry(vlan).or_default().insert([&column.arcs(), index].concat(), value);
    }

    fn set(&mut self, column: Column, index: &[u32], value: Value) {
        self.set_in(None, column, index, value);
    }

    fn number(&mut self, column: Column, index: &[u32], number: u32) {
        self.set(column, index, Value::Number(number.into()));
    }

    fn learn(&mut self, database: u32, n: u32, port: u32) {
        self.number(mib::Q_FDB_PORT, &[&[database][..], &machine(n)].concat(), port);
    }

    async fn poll(&mut self, reader: &mut Reader) -> Poll {
        self.requests.clear();
        reader.poll(self, &Turns::default()).await
    }

    /// The MAC table, as `machine port vlan`.
    async fn table(&mut self) -> Vec<String> {
        let poll = self.poll(&mut Reader::default()).await;
        assert_eq!(poll.state, SwitchState::Ready, "{}", poll.message);
        let learnt = poll.reading.unwrap().learnt.into_iter();
        learnt.map(|entry| format!("{} {} {}", entry.mac.0[5], entry.port, entry.vlan.unwrap_or(0))).collect()
    }
}

#[tokio::test(start_paused = true)]
async fn only_machines_on_live_ports_are_learnt_and_a_shared_database_has_no_vlan() {
    let mut switch = Fake::standard(5);
    switch.number(mib::VLAN_FDB_ID, &[0, 70], 10);
    switch.number(mib::VLAN_FDB_ID, &[0, 80], 11);
    switch.number(mib::VLAN_FDB_ID, &[0, 81], 11);
    switch.learn(11, 6, 1);
    switch.learn(10, 7, 0);
    switch.number(mib::Q_FDB_PORT, &[&[10, 6][..], &machine(8)].concat(), 2);
    switch.number(mib::IF_OPER_STATUS, &[103], 2);
    for (n, status) in [(4, 2), (5, 4)] {
        switch.number(mib::Q_FDB_STATUS, &[&[10][..], &machine(n)].concat(), status);
    }
    assert_eq!(switch.table().await, ["1 Gi1 70", "2 Gi2 70", "6 Gi1 0", "8 Gi2 70"]);
}

#[tokio::test(start_paused = true)]
async fn a_catalyst_is_asked_for_each_ethernet_vlan() {
    let mut switch = Fake::new(9, &[(10001, "Fa0/1"), (10002, "Fa0/2")]);
    for vlan in [1, 20, 1002] {
        switch.number(Column("1.3.6.1.4.1.9.9.46.1.3.1.1.2"), &[1, vlan], 1);
    }
    for (view, n) in [(None, 1), (Some(20), 2)] {
        switch.set_in(view, mib::BASE_PORT_IF_INDEX, &[3], Value::Number((10000 + n).into()));
        switch.set_in(view, mib::TP_FDB_PORT, &machine(n), Value::Number(3));
    }
    switch.number(mib::POE_STATUS, &[1, 4], 4);
    switch.number(Column("1.3.6.1.4.1.9.9.402.1.2.1.11"), &[1, 4], 1008);
    switch.set(mib::ENT_NAME, &[1008], text("Fa0/2"));
    assert_eq!(switch.table().await, ["1 Fa0/1 1", "2 Fa0/2 20"]);
    let ports = switch.poll(&mut Reader::default()).await.reading.unwrap().ports;
    assert_eq!([ports["Fa0/1"].port.poe, ports["Fa0/2"].port.poe], [None, Some(Poe::Fault)]);

    switch.views.remove(&Some(20));
    let poll = switch.poll(&mut Reader::default()).await;
    assert!(poll.reading.is_none() && poll.message.contains("of VLAN 20"), "{poll:?}");
}

#[tokio::test(start_paused = true)]
async fn vendors_that_number_their_ports_otherwise_are_understood() {
    let mut mikrotik = Fake::new(14988, &[(1, "ether1"), (2, "ether2")]);
    mikrotik.number(mib::BASE_PORT_IF_INDEX, &[1], 2);
    mikrotik.number(mib::BASE_PORT_IF_INDEX, &[2], 1);
    mikrotik.number(mib::TP_FDB_PORT, &machine(1), 1);
    assert_eq!(mikrotik.table().await, ["1 ether2 0"]);
    mikrotik.number(mib::TP_FDB_PORT, &[2, 0, 0, 0, 0, 2], 2);
    assert_eq!(mikrotik.table().await, ["1 ether1 0"]);

    let mut tplink = Fake::new(11863, &[(1, "Vlan1"), (49153, "1/0/1")]);
    tplink.number(mib::BASE_PORT_IF_INDEX, &[49153], 49153);
    tplink.learn(5, 1, 1);
    assert_eq!(tplink.table().await, ["1 1/0/1 5"]);

    let mut juniper = Fake::new(2636, &[(500, "ge-0/0/1"), (501, "ge-0/0/1.0")]);
    juniper.number(mib::BASE_PORT_IF_INDEX, &[7], 501);
    juniper.number(Column("1.3.6.1.4.1.2636.3.48.1.3.1.1.3"), &[3], 250);
    juniper.learn(3 << 16, 1, 7);
    assert_eq!(juniper.table().await, ["1 ge-0/0/1 250"]);
}

#[tokio::test(start_paused = true)]
async fn a_neighbour_is_on_the_port_that_lldp_names_and_is_listed_once() {
    let mut switch = Fake::standard(2);
    switch.set(mib::LLDP_LOC_PORT_ID, &[1], text("Gi2"));
    for index in [[0, 1, 1], [0, 1, 2]] {
        switch.set(mib::LLDP_REM_CHASSIS_ID, &index, Value::Bytes([0, 4, 0x13, 0, 0, 1].into()));
        switch.set(mib::LLDP_REM_PORT_ID, &index, text("512"));
        switch.set(mib::LLDP_REM_PORT_DESC, &index, text("LAN\u{1b}[2J"));
        switch.set(mib::LLDP_REM_CAP_ENABLED, &index, Value::Bytes([0x24, 0].into()));
    }
    let ports = switch.poll(&mut Reader::default()).await.reading.unwrap().ports;
    let [phone] = &ports["Gi2"].neighbours[..] else { panic!("{ports:?}") };
    assert_eq!((phone.kind, phone.port.as_deref()), (NeighbourKind::Phone, Some("LAN [2J")));
}

#[tokio::test(start_paused = true)]
async fn a_switch_that_chokes_on_large_requests_or_answers_out_of_order_is_read_whole() {
    let expected = Fake::standard(40).table().await;
    let quirks: [Quirk; 4] = [
        Box::new(|_, count, answer| if count > 5 { Err(Fault::TooBig) } else { Ok(answer) }),
        Box::new(|_, count, answer| if count > 5 { Err(Fault::Silence) } else { Ok(answer) }),
        Box::new(|_, count, answer| Ok(if count > 5 { Vec::new() } else { answer })),
        Box::new(|_, _, mut answer| {
            if answer.len() > 3 && answer[..3].iter().all(|(oid, _)| oid.starts_with(&mib::Q_FDB_PORT.arcs())) {
                answer.swap(0, 1);
            }
            Ok(answer)
        }),
    ];
    for quirk in quirks {
        assert_eq!(Fake { quirk: Some(quirk), ..Fake::standard(40) }.table().await, expected);
    }
}

#[tokio::test(start_paused = true)]
async fn a_mac_table_that_loops_stalls_or_never_ends_gives_no_reading() {
    let is_inside =
        |after: &[u32]| after.starts_with(&mib::Q_FDB_PORT.arcs()) && after.len() > mib::Q_FDB_PORT.arcs().len();
    let endless = |after: &[u32], count: u32| {
        let row = |step| ([&after[..after.len() - 1], &[after[after.len() - 1] + step]].concat(), Value::Number(1));
        (1..=count).map(row).collect()
    };
    let quirks: [(Quirk, &str); 4] = [
        (
            Box::new(move |after, _, answer| {
                Ok(if is_inside(after) { vec![(after.to_vec(), Value::Number(1))] } else { answer })
            }),
            "circle",
        ),
        (
            Box::new(move |after, _, answer| {
                Ok(if is_inside(after) { vec![(vec![1, 3], Value::Other)] } else { answer })
            }),
            "circle",
        ),
        (
            Box::new(move |after, _, answer| if is_inside(after) { Err(Fault::Silence) } else { Ok(answer) }),
            "no answer",
        ),
        (
            Box::new(move |after, count, answer| Ok(if is_inside(after) { endless(after, count) } else { answer })),
            "more rows",
        ),
    ];
    for (quirk, cause) in quirks {
        let poll = Fake { quirk: Some(quirk), ..Fake::standard(40) }.poll(&mut Reader::default()).await;
        assert!(
            poll.state == SwitchState::Partial && poll.reading.is_none() && poll.message.contains(cause),
            "{poll:?}"
        );
    }
}

#[tokio::test(start_paused = true)]
async fn a_table_that_places_nothing_may_fail_without_losing_the_rest() {
    let stalls: Quirk =
        Box::new(|after, _, answer| if after == mib::POE_STATUS.arcs() { Err(Fault::Silence) } else { Ok(answer) });
    let poll = Fake { quirk: Some(stalls), ..Fake::standard(3) }.poll(&mut Reader::default()).await;
    assert_eq!((poll.state, poll.reading.unwrap().learnt.len()), (SwitchState::Partial, 3));
}

#[tokio::test(start_paused = true)]
async fn requests_are_under_twenty_a_second_and_a_slow_switch_gets_a_rest() {
    for (delay, least) in [(0, 51), (300, 600)] {
        let mut switch = Fake { delay: Duration::from_millis(delay), ..Fake::standard(48) };
        switch.table().await;
        assert!(switch.requests.windows(2).all(|pair| pair[1] - pair[0] >= Duration::from_millis(least)));
    }
}

#[tokio::test(start_paused = true)]
async fn later_polls_skip_what_rarely_changes_until_something_says_that_it_has() {
    let mut switch = Fake::standard(48);
    let mut reader = Reader::default();
    let mut poll = async |switch: &mut Fake| {
        let reading = switch.poll(&mut reader).await.reading.unwrap();
        (switch.requests.len(), reading)
    };
    let (first, _) = poll(&mut switch).await;
    let (later, reading) = poll(&mut switch).await;
    assert!(later * 2 <= first && reading.learnt.len() == 48, "{first} and {later}");

    switch.number(mib::IF_OPER_STATUS, &[101], 2);
    switch.number(mib::IF_ADMIN_STATUS, &[101], 2);
    assert_eq!(poll(&mut switch).await.1.ports["Gi1"].port.link, PortLink::Disabled);
    switch.set(mib::IF_NAME, &[102], text("renamed"));
    switch.number(mib::SYS_UP_TIME, &[0], 5);
    assert!(poll(&mut switch).await.1.ports.contains_key("renamed"));
    switch.set(mib::IF_ALIAS, &[103], text("Till 3"));
    advance(Duration::from_mins(16)).await;
    assert_eq!(poll(&mut switch).await.1.ports["Gi3"].port.description.as_deref(), Some("Till 3"));
}

#[tokio::test(start_paused = true)]
async fn switches_that_are_down_take_turns_and_hold_up_no_other() {
    let turns = Turns::default();
    let mut live = Fake::standard(2);
    let mut reader = Reader::default();
    reader.poll(&mut live, &turns).await;
    let began = Instant::now();
    let dead = async || {
        let mut switch = Fake { is_down: true, ..Fake::standard(2) };
        assert_eq!(Reader::default().poll(&mut switch, &turns).await.state, SwitchState::Unreachable);
        switch.requests
    };
    live.requests.clear();
    let (first, second, _) = tokio::join!(dead(), dead(), reader.poll(&mut live, &turns));
    assert!(second[0] >= first[1] + Duration::from_secs(2));
    assert_eq!(live.requests[0], began);
}
