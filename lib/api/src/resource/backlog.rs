//! A part of an agent's backlog, as a status carries it.

use base64::{Engine, prelude::BASE64_STANDARD};
use miniz_oxide::{deflate::compress_to_vec, inflate::decompress_to_vec_with_limit};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Journal, Sequence};

/// The most changes in a part.
const MAX_ENTRIES: usize = 2000;
/// The most bytes of data in a part. A link of 32 kbit/s carries that in eight seconds.
const MAX_BYTES: usize = 32_000;
/// No change takes more than this many bytes of JSON.
const MAX_ENTRY_BYTES: usize = 256;

/// Changes that a reader has asked for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct BacklogPart {
    /// The number that was asked for.
    #[schemars(with = "String", length(max = 20))]
    pub from: Sequence,
    /// The last number that this part covers. A change up to it that is not in the data is lost.
    #[schemars(with = "String", length(max = 20))]
    pub through: Sequence,
    /// From this number on, no change of a declared Device is lost.
    #[schemars(with = "String", length(max = 20))]
    pub declared_from: Sequence,
    /// The changes, in the form of the journal, as JSON that is compressed with DEFLATE and written in Base64.
    #[schemars(length(max = MAX_BYTES))]
    data: String,
}

fn encode(entries: &Journal) -> String {
    BASE64_STANDARD.encode(compress_to_vec(&serde_json::to_vec(entries).unwrap_or_default(), 6))
}

impl BacklogPart {
    /// The first part of `entries`, which are all that an agent has from the number `from` on.
    pub fn new(
        from: Sequence,
        declared_from: Sequence,
        entries: impl Iterator<Item = <Journal as IntoIterator>::Item>,
    ) -> Self {
        let mut entries: Journal = entries.take(MAX_ENTRIES).collect();
        let mut data = encode(&entries);
        while data.len() > MAX_BYTES {
            let fitting = entries.len() * MAX_BYTES / data.len() * 19 / 20;
            entries = entries.into_iter().take(fitting).collect();
            data = encode(&entries);
        }
        Self { from, through: entries.keys().next_back().copied().unwrap_or(from), declared_from, data }
    }

    /// The part's changes. There are none if the data is damaged.
    pub fn entries(&self) -> Journal {
        let read = || {
            let json =
                decompress_to_vec_with_limit(&BASE64_STANDARD.decode(&self.data).ok()?, MAX_ENTRIES * MAX_ENTRY_BYTES);
            serde_json::from_slice::<Journal>(&json.ok()?).ok()
        };
        read().filter(|entries| entries.len() <= MAX_ENTRIES).unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::{Change, Event};
    use arpscope_notation::Mac;

    use super::*;

    #[test]
    fn a_part_fits_a_thin_link_even_if_nothing_in_it_repeats_and_no_damage_to_it_panics() {
        let mut random = fastrand::Rng::with_seed(1);
        let numbers = std::iter::successors(Some(Sequence::default().next()), |number| Some(number.next()));
        let all: Journal = numbers
            .take(5000)
            .map(|number| {
                let (mac, ip) = (Mac(std::array::from_fn(|_| random.u8(..))), std::net::Ipv4Addr::from(random.u32(..)));
                (number, Event::of_machine(random.i64(0..1 << 31), Change::DeviceOnline, mac, Some(ip.into())).into())
            })
            .collect();
        let part = BacklogPart::new(Sequence::default(), Sequence::default(), all.clone().into_iter());
        let entries = part.entries();
        assert!(entries.len() > 500 && part.data.len() <= MAX_BYTES && entries.iter().eq(all.range(..=part.through)));
        for _ in 0..100 {
            let mut damaged = part.clone();
            let at = random.usize(..damaged.data.len());
            damaged.data.replace_range(at..=at, &random.alphanumeric().to_string());
            assert!(damaged.entries().len() <= MAX_ENTRIES);
        }
    }
}
