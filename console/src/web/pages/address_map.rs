//! A subnet as a picture: a square for each address.

use std::{collections::BTreeMap, net::Ipv4Addr};

use arpscope_fleet::{AddressMap, Claim};
use arpscope_notation::AddressSet;

use super::wording::{MachineRow, Moment};

const COLUMNS: u32 = 16;
/// The most blocks of 256 addresses that are shown. A larger subnet shows only blocks that hold something.
const MAX_BLOCKS: usize = 16;
/// How many of the longest runs of free addresses are named.
const MAX_FREE_RANGES: usize = 4;
/// How many of the claims on silent addresses are listed under the picture.
const MAX_CLAIMS: usize = 8;

pub(super) struct Cell {
    pub(super) ip: Ipv4Addr,
    pub(super) x: u32,
    pub(super) y: u32,
    pub(super) usage: &'static str,
    /// The usage in words.
    pub(super) title: String,
}

/// An address at which nothing answers, and who may want it.
pub(super) struct Claimed {
    pub(super) ip: Ipv4Addr,
    pub(super) claimant: MachineRow,
    pub(super) left: Option<Moment>,
}

impl Claimed {
    fn new(site: &str, ip: Ipv4Addr, claim: &Claim) -> Self {
        let claimant = MachineRow { site: site.to_owned(), view: claim.claimant.clone() };
        Self { ip, claimant, left: claim.left_at.map(Moment) }
    }
}

pub(super) struct Block {
    pub(super) first: Ipv4Addr,
    pub(super) rows: u32,
    pub(super) cells: Vec<Cell>,
}

pub(super) struct Picture {
    pub(super) subnet: String,
    /// The legend: each kind of usage, its label, and how many addresses have it.
    pub(super) legend: Vec<(&'static str, &'static str, u64)>,
    pub(super) blocks: Vec<Block>,
    pub(super) is_partial: bool,
    pub(super) free: Vec<String>,
    pub(super) claimed: Vec<Claimed>,
}

impl Picture {
    pub(super) fn new(site: &str, map: &AddressMap, claims: &BTreeMap<Ipv4Addr, Claim>) -> Self {
        let mut silent: Vec<_> = claims.iter().filter(|&(&ip, _)| map.offline.contains(ip)).collect();
        silent.sort_by_key(|(_, claim)| std::cmp::Reverse(claim.left_at));
        let claimed = |has_left: bool| -> AddressSet {
            silent.iter().filter(|(_, claim)| claim.left_at.is_some() == has_left).map(|&(&ip, _)| ip).collect()
        };
        let [left, expected] = [true, false].map(claimed);
        let offline = map.offline.without(&left).without(&expected);
        let usages: [(&str, &str, &AddressSet); 7] = [
            ("used", "In use", &map.used),
            ("conflict", "Conflict", &map.conflict),
            ("offline", "Offline", &offline),
            ("expected", "Expected by a Device", &expected),
            ("left", "Just left", &left),
            ("free", "Free", &map.free),
            ("unknown", "Not observed", &map.unknown),
        ];
        let first = u32::from(map.subnet.network());
        let last = u32::from(map.subnet.broadcast());
        let taken = map.used.union(&map.conflict).union(&map.offline);
        let mut starts: Vec<u32> = taken.iter().map(|ip| (u32::from(ip) & !0xff).max(first)).collect();
        starts.dedup();
        if starts.is_empty() {
            starts.push(first);
        }
        starts.truncate(MAX_BLOCKS);
        let block = |&start: &u32| {
            let addresses = start..=last.min(start | 0xff);
            let cells = addresses.clone().filter_map(|address| {
                let ip = Ipv4Addr::from(address);
                let offset = address - start;
                let &(usage, words, _) = usages.iter().find(|(.., set)| set.contains(ip))?;
                let claim = claims.get(&ip).filter(|_| map.offline.contains(ip));
                let title =
                    claim.map_or_else(|| words.to_owned(), |claim| format!("{words}, {}", claim.claimant.title()));
                Some(Cell { ip, x: offset % COLUMNS, y: offset / COLUMNS, usage, title })
            });
            Block { first: start.into(), rows: (addresses.end() - start) / COLUMNS + 1, cells: cells.collect() }
        };
        let mut free: Vec<_> = map.free.targets().collect();
        free.sort_by_key(|range| std::cmp::Reverse(range.all().end() - range.all().start()));
        Self {
            subnet: map.subnet.to_string(),
            legend: usages
                .iter()
                .map(|&(usage, word, set)| (usage, word, set.len()))
                .filter(|&(.., count)| count > 0)
                .collect(),
            is_partial: starts.len() as u32 <= (last - first) / 256,
            blocks: starts.iter().map(block).collect(),
            free: free.iter().take(MAX_FREE_RANGES).map(ToString::to_string).collect(),
            claimed: silent.iter().take(MAX_CLAIMS).map(|&(&ip, claim)| Claimed::new(site, ip, claim)).collect(),
        }
    }
}
