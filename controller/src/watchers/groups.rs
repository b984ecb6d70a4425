//! Groups the watchers that can replace each other: those that have the same targets and all hear one another.

use std::{cmp::Reverse, collections::HashSet};

use arpscope_notation::Mac;

use super::watcher::Watcher;

pub(super) fn group_peers<'a>(watchers: &'a [Watcher<'a>]) -> Vec<Vec<&'a Watcher<'a>>> {
    let macs: HashSet<Mac> = watchers.iter().map(|watcher| watcher.mac).collect();
    let heard_by = |watcher: &Watcher<'_>| -> HashSet<Mac> {
        watcher.inventory.present_in(watcher.segment).map(|(_, mac)| mac).filter(|mac| macs.contains(mac)).collect()
    };
    let heard: Vec<HashSet<Mac>> = watchers.iter().map(heard_by).collect();
    // A node that doesn't list its own MAC has no address on the segment to answer for, so it would be heard only while
    // it sweeps.
    let hears = |a: usize, b: usize| heard[a].contains(&watchers[b].mac) && heard[b].contains(&watchers[b].mac);
    let are_peers = |a: usize, b: usize| {
        let first = &watchers[a];
        let second = &watchers[b];
        first.inventory.name != second.inventory.name
            && first.mac != second.mac
            && first.segment.whole == second.segment.whole
            && hears(a, b)
            && hears(b, a)
    };

    // The watchers with the most peers go first, so that a new node that only some have heard does not split a group.
    let mut order: Vec<usize> = (0..watchers.len()).collect();
    order.sort_by_cached_key(|&a| Reverse((0..watchers.len()).filter(|&b| are_peers(a, b)).count()));
    let mut groups: Vec<Vec<usize>> = Vec::new();
    for a in order {
        match groups.iter_mut().find(|group| group.iter().all(|&b| are_peers(a, b))) {
            Some(group) => group.push(a),
            None => groups.push(vec![a]),
        }
    }
    groups.into_iter().map(|group| group.into_iter().map(|index| &watchers[index]).collect()).collect()
}
