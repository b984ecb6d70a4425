//! Assigning blocks of addresses to nodes, by rendezvous hashing with bounded loads.
//!
//! Every block ranks the nodes in its own order, so when a node joins or leaves, little more than that node's blocks
//! move.

use std::{collections::BTreeSet, ops::RangeInclusive};

use arpscope_notation::AddressSet;

/// The smallest block, in addresses. A smaller block would lengthen the lists of ranges, and spread the work no better.
const MIN_BLOCK: u64 = 16;
/// Roughly the most blocks in a range. A larger range gets larger blocks.
const MAX_BLOCKS: u64 = 256;

/// The aligned blocks that hold the addresses.
fn blocks(whole: &AddressSet) -> Vec<RangeInclusive<u32>> {
    let bits = whole.len().div_ceil(MAX_BLOCKS).next_power_of_two().max(MIN_BLOCK).ilog2();
    let runs = whole.targets().map(|run| run.all());
    let numbers: BTreeSet<u32> = runs.flat_map(|run| run.start() >> bits..=run.end() >> bits).collect();
    numbers.into_iter().map(|number| number << bits..=(number << bits) + ((1 << bits) - 1)).collect()
}

/// The blocks that each node owns. Every block gets `count` owners, and `count` must be less than the number of nodes.
pub(super) fn deal(whole: &AddressSet, nodes: &[&str], count: usize) -> Vec<AddressSet> {
    let blocks = blocks(whole);
    // A node may own an eighth more than an even share. With no slack, the last blocks could go only to the nodes with
    // room left, and every change would move them all.
    let most = (blocks.len() * count * 9).div_ceil(nodes.len() * 8);

    let mut bids = Vec::with_capacity(blocks.len() * nodes.len());
    for (node, name) in nodes.iter().enumerate() {
        // This hash must be the same in every release, or an upgrade would move every block.
        let name_hash = name.bytes().fold(0, |hash, byte| mix(hash ^ u64::from(byte)));
        bids.extend(
            blocks.iter().enumerate().map(|(index, block)| (mix(name_hash ^ u64::from(*block.start())), index, node)),
        );
    }
    bids.sort_unstable();

    let mut owned = vec![Vec::new(); nodes.len()];
    let mut owners = vec![0; blocks.len()];
    // The second pass has no bound, for a block whose remaining nodes were all full in the first pass.
    for most in [most, usize::MAX] {
        for &(_, index, node) in &bids {
            if owners[index] < count && owned[node].len() < most && !owned[node].contains(&index) {
                owners[index] += 1;
                owned[node].push(index);
            }
        }
    }
    owned.into_iter().map(|indices| indices.into_iter().map(|index| blocks[index].clone()).collect()).collect()
}

/// The finalizer of the `SplitMix64` generator: every bit of the input changes half of the output's.
fn mix(value: u64) -> u64 {
    let value = (value ^ (value >> 30)).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ (value >> 27)).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ (value >> 31)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_address_has_its_owners_the_loads_are_even_and_a_loss_moves_little() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..50 {
            let whole = AddressSet::usable([format!("198.18.0.0/{}", random.u8(16..=22)).parse().unwrap()]);
            let names: Vec<String> = (0..random.usize(4..30)).map(|_| format!("edge-{}", random.u32(..))).collect();
            let names: Vec<&str> = names.iter().map(String::as_str).collect();
            let count = random.usize(1..3);

            let before = deal(&whole, &names, count);
            let after = deal(&whole, &names[1..], count);
            for ip in whole.iter().step_by(13) {
                assert_eq!(before.iter().filter(|owned| owned.contains(ip)).count(), count);
            }
            let even = whole.len() * count as u64 / names.len() as u64;
            let block = blocks(&whole)[0].clone().count() as u64;
            assert!(before.iter().all(|owned| owned.len() <= even * 9 / 8 + 2 * block));
            let moved: u64 = after.iter().zip(&before[1..]).map(|(now, was)| now.without(was).len()).sum();
            assert!(moved <= even * 3 + 4 * block, "{moved} of {} moved among {}", whole.len(), names.len());
        }
    }
}
