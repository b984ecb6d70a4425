//! What a row is: a device or something else, and with a fixed address or a leased one.
//!
//! A person's list has a row for each device, by name. A list that a DHCP server or a scanner made has a row for
//! whatever it met: its names repeat, its MACs may too, and most of its addresses are only lent.

use std::collections::{BTreeMap, HashMap};

use arpscope_fleet::Field;
use arpscope_notation::{Mac, name::letters};

use super::{Row, cell::is_mac, field::is_number};

/// The headings that only a list of leases has.
const LEASE_HEADINGS: &str = "leaseexpiration leaseexpirytime leaseexpiry leaseexpires leaseend leasetime leasetype \
                              leaseablaufdatum addressstate expire expires expiresafter validlifetime";
/// The headings of columns that say yes or no to a fixed address, each with the answer that means fixed.
const FIXED_HEADINGS: [(&str, bool); 3] = [("devstaticip", true), ("usefixedip", true), ("dynamic", false)];
/// How a cell in a list of leases says that the address is reserved.
const RESERVED: [&str; 5] = ["reserv", "static", "never", "infinite", "permanent"];
const ARCHIVED_HEADINGS: [&str; 3] = ["devisarchived", "isarchived", "archived"];
const TOTALS: &str = "total totals subtotal grandtotal totaldevices devicestotal totalassets totalcount count sum summe gesamt \
                      gesamtergebnis totaal totale itogo";

fn is_yes(cell: &str) -> bool {
    ["1", "true", "yes"].contains(&letters(cell).as_str())
}

/// The columns that say what a row is.
pub(super) struct Markers {
    lease: Vec<usize>,
    /// The column in which Kea writes 0 for a lease that has ended.
    lifetime: Option<usize>,
    fixed: Option<(usize, bool)>,
    archived: Option<usize>,
    /// Whether a program made the list from what it met on the network.
    pub(super) is_observed: bool,
}

impl Markers {
    pub(super) fn find(header: &[String]) -> Self {
        let header: Vec<String> = header.iter().map(|heading| letters(heading)).collect();
        let column = |wanted: &str| header.iter().position(|heading| heading == wanted);
        let mut lease: Vec<usize> = LEASE_HEADINGS.split_whitespace().filter_map(column).collect();
        let fixed = FIXED_HEADINGS.iter().find_map(|&(heading, answer)| Some((column(heading)?, answer)));
        if !lease.is_empty() {
            lease.extend(column("type"));
        }
        let is_observed = !lease.is_empty() || fixed.is_some() || column("devmac").is_some();
        Self {
            lease,
            lifetime: column("validlifetime"),
            fixed,
            archived: ARCHIVED_HEADINGS.into_iter().find_map(column),
            is_observed,
        }
    }

    /// Whether the row's address is only lent to its device.
    pub(super) fn is_leased(&self, cells: &[String]) -> bool {
        let says_reserved = |cell: &String| RESERVED.iter().any(|word| letters(cell).contains(word));
        match self.fixed {
            Some((column, answer)) => cells.get(column).is_some_and(|cell| is_yes(cell)) != answer,
            None => {
                let mut terms = self.lease.iter().filter_map(|&column| cells.get(column));
                // A list of reservations may have a column for the state of a lease, and leave it empty.
                let has_a_lease =
                    terms.clone().any(|cell| !["", "both", "dhcp", "bootp"].contains(&letters(cell).as_str()));
                has_a_lease && !terms.any(says_reserved)
            }
        }
    }

    /// Whether the row says that a lease has ended.
    pub(super) fn ends_lease(&self, cells: &[String]) -> bool {
        self.lifetime.and_then(|column| cells.get(column)).is_some_and(|cell| cell.trim() == "0")
    }

    /// Why a row is no device, in words that follow "3 rows". None if it is one, or was meant to be.
    pub(super) fn why_skipped(&self, cells: &[String], row: &Row) -> Option<&'static str> {
        let mac = row.get(Field::Mac);
        let is_total = |cell: &String| {
            // As in `Total: 12 devices`.
            let label = cell.split_once(':').map_or(cell.as_str(), |(label, _)| label);
            let words = letters(label).replace(|c: char| c.is_ascii_digit(), "");
            TOTALS.split_whitespace().any(|total| total == words)
        };
        // A spreadsheet may have made a number of a MAC. That is a fault to report.
        let was_a_mac = is_mac(mac) || (is_number(mac) && mac.len() > 8);
        if self.archived.and_then(|column| cells.get(column)).is_some_and(|cell| is_yes(cell)) {
            Some("marked as archived")
        } else if was_a_mac {
            None
        } else if cells.iter().any(is_total) {
            Some("of totals")
        } else {
            self.is_observed.then_some("with no device's MAC")
        }
    }
}

/// Leaves one row for each MAC of an observed list, and gives each a name of its own. Returns how many rows it dropped.
pub(super) fn merge_observed(rows: &mut Vec<Row>) -> usize {
    let mac = |row: &Row| row.get(Field::Mac).parse::<Mac>().ok();
    // A server appends each renewal, so the last row is the newest. But a reservation says more than any lease.
    let mut best = BTreeMap::new();
    for row in rows.iter() {
        let merit = (!row.get(Field::Address).is_empty(), row.line);
        best.entry((row.get(Field::Site).to_owned(), mac(row)))
            .and_modify(|best| *best = merit.max(*best))
            .or_insert(merit);
    }
    let before = rows.len();
    rows.retain(|row| mac(row).is_none() || best[&(row.get(Field::Site).to_owned(), mac(row))].1 == row.line);

    let mut uses = HashMap::<String, usize>::new();
    for name in rows.iter_mut().filter_map(|row| row.values.get_mut(&Field::Name)) {
        let is_host_name = !name.contains(' ') && !name.starts_with(|c: char| c.is_ascii_digit());
        if let Some(dot) = name.find('.').filter(|_| is_host_name) {
            name.truncate(dot);
        }
        *uses.entry(letters(name)).or_default() += 1;
    }
    for row in rows.iter_mut() {
        if let (Some(mac), Some(name)) = (mac(row), row.values.get_mut(&Field::Name))
            && !letters(name).is_empty()
            && uses[&letters(name)] > 1
        {
            *name = format!("{name} {}", crate::naming::last_digits(mac));
        }
    }
    before - rows.len()
}
