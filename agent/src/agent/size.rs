//! Measuring and bounding the parts of a status.

use arpscope_api::Written;
use arpscope_notation::{AddressSet, Target};

/// How many bytes a value takes as JSON.
pub(super) fn json_len(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(0, |json| json.len())
}

/// At most `limit` ranges that cover the set. If the set has more, the last range spans all the remaining ones.
pub(super) fn ranges(set: &AddressSet, limit: usize) -> Vec<Written<Target>> {
    let mut ranges: Vec<Target> = set.targets().collect();
    if let [first, .., last] = ranges.get(limit - 1..).unwrap_or_default() {
        let rest = Target::Range((*first.all().start()).into(), (*last.all().end()).into());
        ranges.splice(limit - 1.., [rest]);
    }
    ranges.into_iter().map(Written::from).collect()
}

#[cfg(test)]
mod tests {
    use std::net::Ipv4Addr;

    use super::*;

    #[test]
    fn many_ranges_are_covered_by_few() {
        let ranges = ranges(&(0..100).map(|n| Ipv4Addr::new(198, 18, 0, n * 2)).collect(), 64);
        assert_eq!((ranges.len(), ranges[63].to_string()), (64, "198.18.0.126-198.18.0.198".to_owned()));
    }
}
