//! Which column is which, going by the headings.

use arpscope_notation::text::quoted;

use crate::declare::slug;

/// Each column's headings, best first, with everything but letters and digits left out.
const NAME: &[&str] = &["name", "devicename", "assetname", "hostname", "device", "asset", "host"];
const MAC: &[&str] = &["mac", "macaddress", "macaddr", "macadresse", "hardwareaddress", "physicaladdress"];
const ADDRESS: &[&str] = &[
    "expectedip",
    "ip",
    "ipaddress",
    "ipaddr",
    "ipadresse",
    "ipv4",
    "ipv4address",
    "staticip",
    "staticipaddress",
    "fixedip",
    "fixedipaddress",
    "reservedip",
    "lanip",
    "deviceip",
];
/// These count only over a column with something like an IP address in it, since they may mean a street address.
const MAYBE_ADDRESS: &[&str] = &["address"];

/// The index of each column that is read.
pub(super) struct Columns {
    pub(super) name: usize,
    pub(super) mac: usize,
    pub(super) address: Option<usize>,
}

/// The columns that match best. "MAC (LAN)" is known by what comes before the bracket, if no heading is plain.
fn best(header: &[String], headings: &[&str]) -> Vec<usize> {
    let rank = |cell: &String| {
        let stem = cell.split(['(', '[']).next().unwrap_or_default();
        let letters = slug(stem).replace('-', "");
        let is_qualified = !matches!(slug(&cell[stem.len()..]).as_str(), "" | "required" | "mandatory" | "optional");
        Some((is_qualified, headings.iter().position(|&heading| heading == letters)?))
    };
    let best = header.iter().filter_map(rank).min();
    (0..header.len()).filter(|&index| best.is_some() && rank(&header[index]) == best).collect()
}

/// Whether the row has headings for both a name and a MAC.
pub(super) fn is_header(row: &[String]) -> bool {
    !best(row, NAME).is_empty() && !best(row, MAC).is_empty()
}

impl Columns {
    /// Finds the columns in a row that [`is_header`]. It refuses to guess between two that match equally well.
    pub(super) fn find(header: &[String], has_addresses: impl Fn(usize) -> bool) -> anyhow::Result<Self> {
        let only = |columns: Vec<usize>, heading: &str| match columns[..] {
            [a, b, ..] => {
                let (a, b) = (quoted(&header[a]), quoted(&header[b]));
                anyhow::bail!("both {a} and {b} could be the column {heading}: give that heading to just one")
            }
            _ => Ok(columns.first().copied()),
        };
        let mut addresses = best(header, ADDRESS);
        if addresses.is_empty() {
            let with_addresses =
                |(index, cell): (usize, &String)| if has_addresses(index) { cell.clone() } else { String::new() };
            addresses = best(&header.iter().enumerate().map(with_addresses).collect::<Vec<_>>(), MAYBE_ADDRESS);
        }
        Ok(Self {
            name: only(best(header, NAME), "name")?.unwrap_or_default(),
            mac: only(best(header, MAC), "mac")?.unwrap_or_default(),
            address: only(addresses, "ip")?,
        })
    }
}
