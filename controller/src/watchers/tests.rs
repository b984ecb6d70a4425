use arpscope_api::{NodeConfigSpec, addresses, ranges};
use arpscope_model::timestamp;
use serde_json::{Value, json};

use super::*;
use crate::{
    cache::Cache,
    priorities,
    testing::{cache, set_node, set_site},
};

fn whole() -> AddressSet {
    AddressSet::usable(["198.18.0.0/22".parse().unwrap()])
}

fn listed(n: u8) -> Value {
    json!({"mac": format!("00:1b:21:00:00:{n:02x}"), "state": "Online", "since": timestamp(0)})
}

/// Stores the report of node `n`, at 198.18.0.`n`. The node hears the nodes in `hears`, leaves `left` to them, and has
/// swept `asked`.
fn report(cache: &mut Cache, n: u8, hears: &[u8], left: &AddressSet, asked: &AddressSet) {
    let share = whole().without(left);
    let pending = if asked.is_empty() { AddressSet::default() } else { share.without(asked) };
    let coverage = json!({
        "link": "Up", "mode": "Active", "targets": ranges(&share), "sharedFrom": ranges(&whole()),
        "firstSweepDone": share.without(asked).is_empty(), "pending": ranges(&pending),
    });
    let devices: BTreeMap<_, _> = hears.iter().map(|&peer| (format!("198.18.0.{peer}"), listed(peer))).collect();
    let eth0 = json!({"mac": listed(n)["mac"], "coverage": coverage, "devices": devices});
    let spec = json!({"site": "shop", "leftToPeers": {"eth0": ranges(left)}});
    set_node(cache, &format!("edge-{n}"), "shop", spec, json!({"observedGeneration": 1, "interfaces": {"eth0": eth0}}));
}

fn left(cache: &Cache, n: u8) -> AddressSet {
    let name = format!("edge-{n}");
    let current = &cache.node_config(&name).unwrap().spec;
    let mut wanted = NodeConfigSpec { site: current.site.clone(), ..NodeConfigSpec::default() };
    priorities::assign(cache, &name, current, &mut wanted, timestamp(0));
    wanted.left_to_peers.get("eth0").map(|left| addresses(left)).unwrap_or_default()
}

fn site_with(watchers: u32, nodes: &[u8]) -> Cache {
    let mut cache = cache();
    set_site(&mut cache, "shop", json!({"watchers": watchers}), json!({}));
    for &n in nodes {
        report(&mut cache, n, nodes, &AddressSet::default(), &AddressSet::default());
    }
    cache
}

#[test]
fn each_address_has_its_watchers_and_every_node_watches_its_peers() {
    let cache = site_with(2, &[1, 2, 3, 4, 5]);
    let left = [1, 2, 3, 4, 5].map(|n| left(&cache, n));
    for (index, ip) in whole().iter().enumerate() {
        assert_eq!(left.iter().filter(|left| !left.contains(ip)).count(), if index < 5 { 5 } else { 2 }, "{ip}");
    }
}

#[test]
fn a_node_that_not_all_the_others_hear_shares_nothing_but_they_all_look_for_it() {
    let mut cache = site_with(1, &[2, 3, 4]);
    let before = [2, 3, 4].map(|n| left(&cache, n).without(&[Ipv4Addr::new(198, 18, 0, 1)].into_iter().collect()));
    report(&mut cache, 1, &[1, 2, 3, 4], &AddressSet::default(), &AddressSet::default());
    report(&mut cache, 2, &[1, 2, 3, 4], &AddressSet::default(), &AddressSet::default());
    assert_eq!((left(&cache, 1), [2, 3, 4].map(|n| left(&cache, n))), (AddressSet::default(), before));
}

#[test]
fn no_block_is_let_go_of_before_its_new_owner_has_swept_it() {
    let nodes = [1, 2, 3, 4];
    for seed in 0..20 {
        let mut cache = site_with(1, &nodes);
        let mut random = fastrand::Rng::with_seed(seed);
        let mut asked = [whole(), AddressSet::default(), AddressSet::default(), AddressSet::default()];
        report(&mut cache, 1, &nodes, &AddressSet::default(), &whole());
        for _ in 0..100 {
            let index = random.usize(..4);
            let left = left(&cache, nodes[index]);
            asked[index] = if random.bool() { whole() } else { asked[index].clone() }.without(&left);
            report(&mut cache, nodes[index], &nodes, &left, &asked[index]);
            assert_eq!(cache.lan("shop", timestamp(0)).vouched_for(), whole());
        }
        assert_eq!(asked.iter().map(AddressSet::len).sum::<u64>(), 1022 + 3 * 4);
    }
}
