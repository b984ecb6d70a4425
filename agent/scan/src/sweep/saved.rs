//! A sweep's saved progress, which another sweep can resume from, even with other targets.

use std::net::Ipv4Addr;

use arpscope_notation::AddressSet;
use serde::{Deserialize, Serialize};

use super::marks::Mark;

/// The code for an address that has been probed and has answered. A lower code is the number of probes for a silent
/// address.
const ANSWERED: u8 = 3;

/// A sweep's saved progress. Every target takes half a byte.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SavedSweep {
    /// The first and the last address of each range.
    targets: Vec<(Ipv4Addr, Ipv4Addr)>,
    /// A hexadecimal digit for each two targets, with the first one's code in its low two bits.
    marks: String,
}

impl SavedSweep {
    pub(super) fn new(targets: &AddressSet, marks: &[Mark]) -> Self {
        let code = |mark: &Mark| {
            if mark.has_answered() && mark.probe_count() > 0 { ANSWERED } else { mark.probe_count().min(2) }
        };
        let digits = marks.chunks(2).map(|pair| code(&pair[0]) | pair.get(1).map_or(0, code) << 2);
        let ranges = targets.targets().map(|target| target.all());
        Self {
            targets: ranges.map(|range| ((*range.start()).into(), (*range.end()).into())).collect(),
            marks: digits.filter_map(|digit| char::from_digit(digit.into(), 16)).collect(),
        }
    }

    /// The place of a sweep that has finished with all of these targets.
    pub(crate) fn finished(targets: &AddressSet) -> Self {
        Self::new(targets, &vec![Mark::resumed(2, true); targets.len() as usize])
    }

    fn addresses(&self) -> AddressSet {
        self.targets.iter().map(|&(first, last)| first.into()..=last.into()).collect()
    }

    pub(crate) fn has_any_of(&self, targets: &AddressSet) -> bool {
        !self.addresses().intersection(targets).is_empty()
    }

    /// The marks for these targets. A target that is in none of the places counts as never probed.
    pub(super) fn marks(places: &[Self], targets: &AddressSet) -> Vec<Mark> {
        let mut marks = vec![Mark::default(); targets.len() as usize];
        for place in places {
            let known = place.addresses();
            for ip in known.intersection(targets).iter() {
                if let Some((position, code)) =
                    targets.position(ip).zip(known.position(ip).and_then(|at| place.code(at)))
                {
                    marks[position as usize] = Mark::resumed(code.min(2), code == ANSWERED);
                }
            }
        }
        marks
    }

    fn code(&self, position: u64) -> Option<u8> {
        let digit = char::from(*self.marks.as_bytes().get(position as usize / 2)?).to_digit(16)?;
        Some((digit >> (position % 2 * 2)) as u8 & 3)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_text_and_any_ranges_give_a_mark_for_each_target_and_a_true_place_comes_back() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let targets: AddressSet = (0..3).map(|_| random.u32(..300)..=random.u32(..300)).collect();
            let mut end = || Ipv4Addr::from(if random.bool() { random.u32(..300) } else { random.u32(..) });
            let ranges = (0..3).map(|_| (end(), end())).collect();
            let damaged = SavedSweep {
                targets: ranges,
                marks: (0..random.u8(..)).map(|_| random.char('\0'..'\u{100}')).collect(),
            };
            let marks = SavedSweep::marks(&[damaged], &targets);
            assert_eq!(marks.len() as u64, targets.len());
            assert_eq!(SavedSweep::marks(&[SavedSweep::new(&targets, &marks)], &targets), marks);
        }
    }
}
