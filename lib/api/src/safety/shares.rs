//! Dividing a Site's `lanRate` among its nodes.
//!
//! A node keeps using its old share until it reads the new one, and a node that is cut off or deleted never reads it.
//! So the Site's status records what each node may be using. A share is raised only when that record shows enough spare
//! rate.

use std::{collections::BTreeMap, time::Duration};

use jiff::Timestamp;

use crate::{HeldRate, RateShare};

/// How long a node has to acknowledge a smaller share before the other nodes' shares are lowered to compensate.
const ACKNOWLEDGE_TIMEOUT: Duration = Duration::from_secs(5);
/// How long a node that has gone is assumed to be still sending.
const DEPARTED_NODE_TIMEOUT: Duration = Duration::from_hours(24);

/// The share of the node at `index` among `nodes`. If there are more nodes than frames a second, the first few nodes
/// get one frame each and the rest only listen.
pub fn equal_share(rate: u32, nodes: usize, index: usize) -> u32 {
    match rate as usize / nodes.max(1) {
        0 => (index < rate as usize).into(),
        share => share as u32,
    }
}

/// The facts about one of a Site's nodes that decide its share.
#[derive(Clone, Debug, Default)]
pub struct Member {
    /// The share that the node would get if no node held more than its own share.
    pub entitled: u32,
    /// The share that the node already has, for use if the record does not list the node yet.
    pub unrecorded: u32,
    /// The most that the node's agent would send with no share limiting it. None if the agent has never reported.
    pub demand: Option<u32>,
    /// The share in the node's spec, if its agent has acknowledged that spec.
    pub acknowledged: Option<u32>,
    /// Whether the Node is unreachable. If so, its acknowledgement is not waited for.
    pub unreachable: bool,
    /// Whether other nodes can tell that this node has left the LAN.
    pub off_lan: bool,
}

/// The outcome of [`deal_shares`].
#[derive(Clone, Debug, Default)]
pub struct Deal {
    /// The new record, for `status.rateShares`.
    pub shares: BTreeMap<String, RateShare>,
    /// The nodes whose old shares leave others with less than they are entitled to.
    pub blocked_by: Vec<String>,
    /// When the result will next change through time alone.
    pub changes_at: Option<Timestamp>,
}

impl RateShare {
    /// The rate that must be reserved for this node.
    fn reserved(&self) -> u32 {
        self.held.filter(|_| !self.off_lan).map_or(self.granted, |held| held.rate.max(self.granted))
    }

    /// Lowers the grant, and records the rate that the node may still be using.
    fn lower(&mut self, granted: u32, demand: u32, now: Timestamp) {
        let in_use = self.granted.min(demand);
        if in_use > granted {
            let held = self.held.get_or_insert(HeldRate { rate: 0, since: now });
            held.rate = held.rate.max(in_use);
        }
        self.granted = granted;
    }
}

fn after(time: Timestamp, wait: Duration) -> Timestamp {
    time.saturating_add(wait).unwrap_or(time)
}

/// Works out the next record of shares. `has_moved_on` says whether a former member has acknowledged settings from
/// elsewhere.
pub fn deal_shares(
    lan_rate: u32,
    before: &BTreeMap<String, RateShare>,
    members: &BTreeMap<&str, Member>,
    has_moved_on: impl Fn(&str) -> bool,
    now: Timestamp,
) -> Deal {
    let mut shares = carry_over(before, members, has_moved_on, now);

    let is_overdue = |node: &str, share: &RateShare| {
        let is_unreachable = members.get(node).is_some_and(|member| member.unreachable);
        !share.off_lan && share.held.is_some_and(|held| is_unreachable || after(held.since, ACKNOWLEDGE_TIMEOUT) <= now)
    };
    let overdue: Vec<String> =
        shares.iter().filter(|(node, share)| is_overdue(node, share)).map(|(node, _)| node.clone()).collect();
    let available = overdue.iter().fold(lan_rate, |rest, node| rest.saturating_sub(shares[node].reserved()));
    let responsive =
        || members.iter().filter(|&(&node, _)| overdue.binary_search_by(|late| late.as_str().cmp(node)).is_err());
    let is_short = responsive().map(|(_, member)| u64::from(member.entitled)).sum::<u64>() > available.into();

    let mut fair: BTreeMap<&str, u32> = BTreeMap::new();
    let count = responsive().count();
    for (index, (&node, member)) in responsive().enumerate() {
        let limit = if is_short { equal_share(available, count, index) } else { u32::MAX };
        fair.insert(node, member.entitled.min(limit));
    }

    for (node, share) in &mut shares {
        let Some(member) = members.get(node.as_str()) else { continue };
        let limit = fair.get(node.as_str()).copied().unwrap_or(member.entitled);
        if limit < share.granted {
            share.lower(limit, member.demand.unwrap_or(0), now);
        }
    }
    let mut room = shares.values().fold(lan_rate, |rest, share| rest.saturating_sub(share.reserved()));
    for (node, share) in &mut shares {
        let Some(&fair) = fair.get(node.as_str()) else { continue };
        if let Some(rest) = room.checked_sub(fair.saturating_sub(share.reserved())) {
            share.granted = fair;
            room = rest;
            share.held.take_if(|held| held.rate <= fair);
        }
    }

    let deadlines = shares
        .values()
        .filter_map(|share| share.held)
        .flat_map(|held| [ACKNOWLEDGE_TIMEOUT, DEPARTED_NODE_TIMEOUT].map(|wait| after(held.since, wait)));
    let changes_at = deadlines.filter(|&at| now < at).min();
    Deal { shares, blocked_by: if is_short { overdue } else { Vec::new() }, changes_at }
}

/// The previous record, with new members added, and without the held shares that are known to have been given back.
fn carry_over(
    before: &BTreeMap<String, RateShare>,
    members: &BTreeMap<&str, Member>,
    has_moved_on: impl Fn(&str) -> bool,
    now: Timestamp,
) -> BTreeMap<String, RateShare> {
    let is_expired = |held: &HeldRate| after(held.since, DEPARTED_NODE_TIMEOUT) <= now;
    let mut shares = BTreeMap::new();
    for (&node, member) in members {
        let mut share =
            before.get(node).copied().unwrap_or(RateShare { granted: member.unrecorded, ..RateShare::default() });
        let is_given_back = member.acknowledged.is_some_and(|acknowledged| acknowledged <= share.granted);
        share.held.take_if(|held| is_given_back || (member.demand.is_none() && is_expired(held)));
        share.off_lan = member.off_lan;
        shares.insert(node.to_owned(), share);
    }
    for (node, share) in before.iter().filter(|(node, _)| !members.contains_key(node.as_str())) {
        let held = if share.granted > 0 { Some(HeldRate { rate: share.reserved(), since: now }) } else { share.held };
        if held.is_some_and(|held| !is_expired(&held)) && !share.off_lan && !has_moved_on(node) {
            shares.insert(node.clone(), RateShare { held, ..RateShare::default() });
        }
    }
    shares
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;

    use super::*;

    /// A Site with a `lanRate` of 12, whose agents would each send 10.
    #[derive(Default)]
    struct Rig(Deal);

    impl Rig {
        /// Deals shares among these nodes, and returns their grants. A node named in capitals acknowledges nothing.
        fn deal(&mut self, second: i64, nodes: &[&str]) -> Vec<u32> {
            let names: Vec<String> = nodes.iter().map(|node| node.to_lowercase()).collect();
            let member = |index: usize| Member {
                entitled: equal_share(12, nodes.len(), index),
                demand: Some(10),
                acknowledged: self.0.shares.get(nodes[index]).map(|share| share.granted),
                ..Member::default()
            };
            let members = names.iter().enumerate().map(|(index, name)| (name.as_str(), member(index))).collect();
            self.0 = deal_shares(12, &self.0.shares, &members, |_| false, timestamp(second));
            names.iter().map(|name| self.0.shares[name].granted).collect()
        }
    }

    #[test]
    fn a_newcomer_gets_its_share_once_the_others_have_made_room() {
        let mut rig = Rig::default();
        assert_eq!(rig.deal(0, &["a"]), [12]);
        assert_eq!(rig.deal(1, &["a", "b", "c"]), [4, 0, 0]);
        assert_eq!(rig.deal(1, &["a", "b", "c"]), [4, 4, 4]);
        assert_eq!(rig.0.changes_at, None);
    }

    #[test]
    fn the_others_share_what_a_cut_off_node_leaves() {
        let mut rig = Rig::default();
        rig.deal(0, &["a"]);
        assert_eq!((rig.deal(1, &["A", "b", "c"]), rig.0.changes_at), (vec![4, 0, 0], Some(timestamp(6))));
        for second in [6, 1_000_000] {
            assert_eq!((rig.deal(second, &["A", "b", "c"]), &rig.0.blocked_by), (vec![4, 1, 1], &vec!["a".to_owned()]));
        }
        assert_eq!(rig.deal(1_000_001, &["a", "b", "c"]), [4, 4, 4]);
    }

    #[test]
    fn a_deleted_node_keeps_its_share_for_a_day() {
        let mut rig = Rig::default();
        rig.deal(0, &["a", "b", "c"]);
        for (second, expected) in [(10, [4, 4]), (20, [4, 4]), (86_409, [4, 4]), (86_410, [6, 6])] {
            assert_eq!(rig.deal(second, &["a", "b"]), expected);
        }
        assert_eq!(rig.0.shares.len(), 2);
    }
}
