//! Matching a sheet's columns to fields, by their headings and by what their cells hold.

use std::{collections::BTreeMap, str::FromStr};

use arpscope_fleet::{Column, Field};
use arpscope_notation::text::quoted;

use super::{
    HEADER_WITHIN, Remark,
    cell::{is_mac, plain},
    field::headings,
    table::RawRow,
};
use crate::naming::{letters, slug};

/// The prefixes of port names on switches and servers, such as `eth` in `eth0`.
const PORTS: &str = "eth ether ethernet en eno ens enps em igb ix bond vlan lan wan wlan wifi mgmt management idrac ilo ipmi nic port \
                     gi gigabitethernet fa fastethernet ge te xe";

/// `--column FIELD=HEADING`. An empty heading says that the field has no column.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Choice {
    field: Field,
    heading: String,
}

impl FromStr for Choice {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let (name, heading) = text.split_once('=').ok_or("write FIELD=HEADING, such as mac=Hardware")?;
        let field =
            Field::all().find(|&field| headings(field).any(|known| known == letters(name))).ok_or_else(|| {
                let named = Field::all().filter(|&field| field != Field::Fields).map(Field::heading);
                format!("the fields are {}", Vec::from_iter(named).join(", "))
            })?;
        Ok(Self { field, heading: heading.trim().to_owned() })
    }
}

impl Choice {
    pub(crate) fn none_for(field: Field) -> Self {
        Self { field, heading: String::new() }
    }

    /// The columns that this choice names. An exact match of the heading wins over one that only has the same letters.
    fn columns(&self, header: &[String]) -> Vec<usize> {
        let those = |fits: &dyn Fn(&str) -> bool| {
            (0..header.len()).filter(|&index| fits(plain(&header[index]))).collect::<Vec<_>>()
        };
        match those(&|cell| !cell.is_empty() && cell == self.heading) {
            none if none.is_empty() => {
                those(&|cell| !letters(cell).is_empty() && letters(cell) == letters(&self.heading))
            }
            exact => exact,
        }
    }
}

/// How well a heading fits a field. Lower is better, and None is no fit. A heading such as "MAC (LAN)" is matched by
/// the text before the bracket, and ranks below a plain one.
fn rank(field: Field, cell: &str) -> Option<(bool, usize)> {
    let stem = cell.split(['(', '[']).next().filter(|stem| !stem.starts_with(Field::OWN_PREFIX))?;
    let is_qualified = !matches!(slug(&cell[stem.len()..]).as_str(), "" | "required" | "mandatory" | "optional");
    Some((is_qualified, headings(field).position(|heading| heading == letters(stem))?))
}

/// The columns that fit a field best. Every kind of note goes into the description.
fn candidates(field: Field, header: &[String], choices: &[Choice]) -> Vec<usize> {
    let own: Vec<&Choice> = choices.iter().filter(|choice| choice.field == field).collect();
    match own.last() {
        Some(_) if field == Field::Description => {
            return own.iter().flat_map(|choice| choice.columns(header)).collect();
        }
        Some(choice) => return choice.columns(header),
        None => {}
    }
    let chosen: Vec<usize> = choices.iter().flat_map(|choice| choice.columns(header)).collect();
    let free = (0..header.len()).filter(|index| !chosen.contains(index));
    // In an export, `model` is what the machine says of itself.
    let is_export = header.iter().any(|heading| rank(Field::Declared, heading).is_some());
    let free = free.filter(|&index| !(is_export && letters(&header[index]) == "model"));
    let ranked: Vec<_> = free.filter_map(|index| Some((rank(field, &header[index])?, index))).collect();
    let best = ranked.iter().map(|&(rank, _)| rank).min();
    ranked
        .into_iter()
        .filter(|&(rank, _)| field == Field::Description || Some(rank) == best)
        .map(|(_, index)| index)
        .collect()
}

/// The required fields, name and MAC, for which a row has no heading. A row that lacks neither is the header.
pub(super) fn missing_headings(row: &[String], choices: &[Choice]) -> Vec<Field> {
    let needed = [Field::Name, Field::Mac].into_iter().filter(|&field| !choices.contains(&Choice::none_for(field)));
    needed.filter(|&field| candidates(field, row, choices).is_empty()).collect()
}

/// The columns in which most of the first filled cells are MACs.
fn columns_of_macs(header: &[String], data: &[RawRow]) -> Vec<usize> {
    let holds_macs = |&index: &usize| {
        let filled: Vec<&str> = cells(data, index).filter(|cell| !cell.is_empty()).take(HEADER_WITHIN).collect();
        // Twelve decimal digits are more likely a serial number.
        let is_surely_mac = |cell: &&&str| is_mac(cell) && !cell.bytes().all(|byte| byte.is_ascii_digit());
        !is_mac(&header[index]) && 2 * filled.iter().filter(is_surely_mac).count() > filled.len()
    };
    (0..header.len()).filter(holds_macs).collect()
}

/// Where the header is. It has a heading for the name, and either one for the MAC or a single column of MACs below it.
pub(super) fn header_position(lines: &[RawRow], choices: &[Choice]) -> Option<usize> {
    let missing: Vec<_> = lines.iter().take(HEADER_WITHIN).map(|row| missing_headings(&row.cells, choices)).collect();
    let is_above_macs = |&index: &usize| {
        missing[index] == [Field::Mac] && columns_of_macs(&lines[index].cells, &lines[index + 1..]).len() == 1
    };
    missing.iter().position(Vec::is_empty).or_else(|| (0..missing.len()).find(is_above_macs))
}

pub(super) fn listed<'a>(headings: impl IntoIterator<Item = &'a String>) -> String {
    let headings = headings.into_iter().map(|heading| plain(heading)).filter(|heading| !heading.is_empty());
    headings.take(40).map(quoted).collect::<Vec<_>>().join(", ")
}

fn cells(data: &[RawRow], column: usize) -> impl Iterator<Item = &str> {
    data.iter().filter_map(move |row| row.cells.get(column)).map(|cell| plain(cell))
}

/// Whether a cell looks like an IP address. A mistyped address counts too, so that it is reported as a fault and its
/// column is not skipped.
fn is_like_an_address(cell: &str) -> bool {
    let is_number = |part: &&str| (1..=4).contains(&part.len()) && part.bytes().all(|byte| byte.is_ascii_digit());
    cell.eq_ignore_ascii_case("dhcp")
        || (cell.matches('.').count() >= 3 && cell.split('.').filter(is_number).count() >= 3)
}

fn is_like_a_port(cell: &str) -> bool {
    let stem = letters(cell).replace(|c: char| c.is_ascii_digit(), "");
    PORTS.split(' ').any(|port| port == stem) || (stem.is_empty() && cell.contains('/'))
}

/// The columns of each field that has any. Only the description can have several.
pub(super) struct Columns(pub(super) BTreeMap<Field, Vec<usize>>);

impl Columns {
    /// Finds the columns in a header, and never guesses between two that fit equally well.
    pub(super) fn find(
        header: &[String],
        data: &[RawRow],
        choices: &[Choice],
        remarks: &mut Vec<Remark>,
    ) -> anyhow::Result<Self> {
        let is_chosen = |field: Field| choices.iter().any(|choice| choice.field == field);
        if let Some(choice) =
            choices.iter().find(|choice| !choice.heading.is_empty() && choice.columns(header).is_empty())
        {
            anyhow::bail!("it has no column {}, only {}", quoted(&choice.heading), listed(header));
        }
        let with_addresses: Vec<usize> =
            (0..header.len()).filter(|&index| cells(data, index).any(is_like_an_address)).collect();
        let mut columns = Self(BTreeMap::new());
        for field in Field::all() {
            // A scanner's list has a column of open ports, and many lists have one for a version.
            if Field::OF_BACKUP.contains(&field) && columns.first(Field::Declared).is_none() {
                continue;
            }
            let mut found = candidates(field, header, choices);
            if field == Field::Mac && !is_chosen(field) {
                let is_in_vain = |&index: &usize| !cells(data, index).any(is_mac);
                let is_free =
                    |index: &usize| Field::all().all(|other| other == field || rank(other, &header[*index]).is_none());
                let holding: Vec<usize> = columns_of_macs(header, data).into_iter().filter(is_free).collect();
                if found.iter().all(is_in_vain) && holding.len() == 1 {
                    found = holding;
                }
                anyhow::ensure!(
                    !found.is_empty(),
                    "among {}, none is for the MAC: pass --column mac=HEADING",
                    listed(header)
                );
            }
            if field == Field::Address && found.is_empty() && !is_chosen(field) {
                // A column headed "Address" counts only if it holds IP addresses. Otherwise it is a street address.
                found.extend(with_addresses.iter().filter(|&&index| letters(&header[index]) == "address"));
            }
            match found[..] {
                [a, b, ..] if field != Field::Description => {
                    let a = quoted(&header[a]);
                    let b = quoted(&header[b]);
                    let doubt =
                        format!("both {a} and {b} could be the column {field}: choose with --column {field}=HEADING");
                    anyhow::ensure!(![Field::Site, Field::Name, Field::Mac, Field::Address].contains(&field), doubt);
                    remarks.push(Remark::warning(doubt));
                }
                [] => {}
                _ => drop(columns.0.insert(field, found)),
            }
        }
        if !is_chosen(Field::Name) {
            columns.check_names(header, data, remarks)?;
        }
        if let Some(&unused) =
            with_addresses.first().filter(|_| !columns.0.contains_key(&Field::Address) && !is_chosen(Field::Address))
        {
            let heading = quoted(&header[unused]);
            remarks.push(Remark::warning(format!(
                "{heading} holds IP addresses: to import them, pass --column ip={heading}"
            )));
        }
        Ok(columns)
    }

    pub(super) fn first(&self, field: Field) -> Option<usize> {
        self.0.get(&field)?.first().copied()
    }

    /// Checks that the name column names devices. In a list of interfaces, `Name` is the port's name and another column
    /// has the device's.
    fn check_names(&self, header: &[String], data: &[RawRow], remarks: &mut Vec<Remark>) -> anyhow::Result<()> {
        let Some(names) = self.first(Field::Name) else { return Ok(()) };
        let other = (0..header.len()).find(|&index| index != names && rank(Field::Name, &header[index]).is_some());
        match other {
            Some(other) if cells(data, names).filter(|cell| is_like_a_port(cell)).count() * 2 >= data.len().max(1) => {
                anyhow::bail!(
                    "among the headings {}, {} seems to name ports: choose with --column name={} (and --column mac=HEADING for the MAC)",
                    listed(header),
                    quoted(&header[names]),
                    quoted(&header[other]),
                )
            }
            Some(other) if letters(&header[other]) == "device" => {
                let [read, unread] = [names, other].map(|index| quoted(&header[index]));
                remarks.push(Remark::warning(format!(
                    "the names are taken from {read}: if those are ports, pass --column name={unread}"
                )));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn is_read(&self, index: usize) -> bool {
        self.0.values().flatten().any(|&read| read == index)
    }

    /// The columns that are fields of the user's own, by their headings. `keeps_all` takes every column that is left, and `named`
    /// those with such headings.
    pub(super) fn own(
        &self,
        header: &[String],
        keeps_all: bool,
        named: &[&str],
    ) -> anyhow::Result<BTreeMap<String, usize>> {
        let is_export = self.first(Field::Declared).is_some();
        let mut own = BTreeMap::new();
        for (index, cell) in
            header.iter().map(|cell| plain(cell)).enumerate().filter(|&(index, _)| !self.is_read(index))
        {
            let is_observed = is_export && Column::all().any(|column| column.heading() == cell);
            let named = named.iter().copied().find(|name| letters(name) == letters(cell));
            let heading =
                named.or(cell.strip_prefix(Field::OWN_PREFIX)).or(Some(cell).filter(|_| keeps_all && !is_observed));
            if let Some(heading) = heading.filter(|heading| !heading.is_empty()) {
                let is_new = own.insert(heading.to_owned(), index).is_none();
                anyhow::ensure!(is_new, "two columns have the heading {}: rename one", quoted(heading));
            }
        }
        Ok(own)
    }

    pub(super) fn explain(&self, header: &[String], own: &BTreeMap<String, usize>) -> Remark {
        let is_read = |&index: &usize| self.is_read(index) || own.values().any(|&kept| kept == index);
        let [read, others] = [true, false].map(|wanted| {
            listed((0..header.len()).filter(|index| is_read(index) == wanted).map(|index| &header[index]))
        });
        let ignored = if others.is_empty() { others } else { format!(", and ignoring {others}") };
        Remark::note(format!("reading the columns {read}{ignored}"))
    }
}
