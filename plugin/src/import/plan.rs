//! Matching each row to a Device, and deciding what to write. This module does no I/O.

use std::collections::{BTreeSet, HashMap};

use arpscope_api::{Device, DeviceSpec, SITE_LABEL};
use arpscope_fleet::{Field, own_fields};
use arpscope_notation::{Mac, text::quoted};
use kube::ResourceExt;

use super::clash;
use crate::{
    declare::DesiredDevice,
    naming,
    naming::{MAX_NAME, as_name, slug},
    sheet::{Fault, Remark, Row, cell::is_as_exported, is_spoilt, store},
};

/// How rows become Devices.
#[derive(clap::Args)]
pub(super) struct Policy {
    /// Also change a Device's MAC or display name to the row's, and clear the fields whose cells are empty
    #[arg(long)]
    pub(super) update: bool,

    /// Take a row's values even where they undo a later edit of its Device
    #[arg(long)]
    overwrite: bool,

    /// Put this in front of each name, since all Sites' Devices in a namespace share their names
    #[arg(long, value_name = "TEXT", default_value = "", hide_default_value = true)]
    prefix: String,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Destination {
    pub(super) site: String,
    pub(super) namespace: String,
}

impl Destination {
    fn of(device: &Device) -> Self {
        Self {
            site: device.labels().get(SITE_LABEL).cloned().unwrap_or_default(),
            namespace: device.namespace().unwrap_or_default(),
        }
    }
}

pub(super) struct PlacedRow {
    pub(super) to: Destination,
    pub(super) row: Row,
}

/// The observed facts from which `adopt` would name a machine.
#[derive(Default)]
pub(super) struct NamingFacts {
    pub(super) vendor: Option<String>,
    pub(super) host_name: Option<String>,
}

/// The objects that the cluster already holds.
#[derive(Default)]
pub(super) struct Existing {
    /// The Devices of the Sites that the rows name.
    pub(super) devices: Vec<Device>,
    /// The names of all Devices, whatever their Site, by namespace.
    pub(super) names: HashMap<String, BTreeSet<String>>,
    /// The namespaces in which Devices are honoured, if that is known.
    pub(super) honoured: Vec<String>,
    /// The facts for naming machines, by Site and MAC.
    pub(super) observed: HashMap<(String, Mac), NamingFacts>,
}

/// The stored Devices of one Site and namespace, indexed for matching rows.
#[derive(Default)]
struct DeviceIndex<'a> {
    by_name: HashMap<String, &'a Device>,
    /// The Devices, by the slug of their display name.
    by_display_name: HashMap<String, Vec<&'a Device>>,
    by_mac: HashMap<Mac, &'a Device>,
}

#[derive(Default)]
pub(super) struct ImportPlan<'a> {
    pub(super) devices: Vec<DesiredDevice<'a>>,
    pub(super) faults: Vec<Fault>,
    pub(super) remarks: Vec<Remark>,
}

struct Planner<'a, 'b> {
    existing: &'a Existing,
    indices: HashMap<Destination, DeviceIndex<'a>>,
    policy: &'b Policy,
    /// The namespaces and names that rows of several Sites have.
    shared_names: BTreeSet<(String, String)>,
    /// The line number of the row that claimed each Device, by namespace and name.
    lines: HashMap<(String, String), usize>,
    remarks: Vec<Remark>,
}

fn shared_names(rows: &[PlacedRow]) -> BTreeSet<(String, String)> {
    let mut sites = HashMap::new();
    let mut shared = BTreeSet::new();
    for PlacedRow { to, row } in rows {
        let name = (to.namespace.clone(), slug(row.get(Field::Name)));
        if *sites.entry(name.clone()).or_insert(&to.site) != &to.site {
            shared.insert(name);
        }
    }
    shared
}

impl<'a> ImportPlan<'a> {
    pub(super) fn new(rows: &[PlacedRow], existing: &'a Existing, policy: &Policy) -> Self {
        let mut planner = Planner {
            existing,
            indices: HashMap::new(),
            policy,
            shared_names: shared_names(rows),
            lines: HashMap::new(),
            remarks: Vec::new(),
        };
        for device in &existing.devices {
            let index = planner.indices.entry(Destination::of(device)).or_default();
            index.by_name.insert(device.name_any(), device);
            index.by_display_name.entry(slug(&device.spec.display_name)).or_default().push(device);
            index.by_mac.extend(device.spec.mac.parse().map(|mac| (mac, device)));
        }
        let mut plan = Self::default();
        let mut lines = Vec::new();
        for placed in rows {
            match planner.row(placed) {
                Ok(wanted) => {
                    plan.devices.push(wanted);
                    lines.push(placed.row.line);
                }
                Err(faults) => plan.faults.extend(faults.into_iter().map(|fault| Fault::new(placed.row.line, fault))),
            }
        }
        plan.remarks = planner.remarks;
        plan.check_macs(&lines, existing);
        plan.warn_of_shared_addresses(&lines);
        plan
    }

    /// Reports each row whose new MAC would also belong to another Device. The check is made on the outcome of all
    /// rows, so that two Devices can swap MACs.
    fn check_macs(&mut self, lines: &[usize], existing: &Existing) {
        let key = |device: &Device| (Destination::of(device).site, Field::Mac.get(&device.spec));
        let id = |device: &Device| (device.namespace(), device.name_any());
        let listed: BTreeSet<_> = self.devices.iter().map(|wanted| id(&wanted.device)).collect();
        let unlisted = existing.devices.iter().filter(|device| !listed.contains(&id(device)));
        let mut holders: HashMap<_, _> =
            unlisted.map(|device| (key(device), format!("Device {}", device.name_any()))).collect();
        let (kept, brought): (Vec<_>, Vec<_>) = self
            .devices
            .iter()
            .zip(lines)
            .partition(|(wanted, _)| wanted.stored.is_some_and(|stored| key(stored) == key(&wanted.device)));
        holders.extend(kept.into_iter().map(|(wanted, line)| (key(&wanted.device), format!("line {line}"))));
        for (DesiredDevice { device, .. }, &line) in brought {
            match holders.get(&key(device)) {
                Some(holder) => {
                    self.faults.push(Fault::new(line, format!("{holder} also has the MAC {}", device.spec.mac)))
                }
                None => drop(holders.insert(key(device), format!("line {line}"))),
            }
        }
    }

    /// Warns of rows that share an address. That is not an error: a spare may have the address of the device that it
    /// would replace.
    fn warn_of_shared_addresses(&mut self, lines: &[usize]) {
        let mut first = HashMap::new();
        for (DesiredDevice { device, .. }, &line) in self.devices.iter().zip(lines) {
            let Some(ip) = device.spec.expected() else { continue };
            let first = *first.entry((Destination::of(device).site, ip)).or_insert(line);
            if first != line {
                self.remarks.push(Remark::warning(format!("lines {first} and {line} both have {ip}")));
            }
        }
    }
}

impl<'a> Planner<'a, '_> {
    fn name(&self, cell: &str) -> String {
        as_name(slug(&format!("{} {cell}", self.policy.prefix)))
    }

    /// The name of a Device that other Sites have too, such as `store-12-till-1`.
    fn name_at(&self, site: &str, cell: &str) -> String {
        self.name(&format!("{site} {cell}"))
    }

    /// The stored Device that has the row's name, as its own or as its display name.
    fn named(&self, PlacedRow { to, row }: &PlacedRow, mac: Option<Mac>) -> Option<&'a Device> {
        let index = self.indices.get(to)?;
        let cell = Some(row.get(Field::Name)).filter(|cell| !slug(cell).is_empty() && !row.is_observed)?;
        let as_typed = index.by_name.get(cell).filter(|_| self.policy.prefix.is_empty());
        let made = || [self.name(cell), self.name_at(&to.site, cell)].iter().find_map(|name| index.by_name.get(name));
        as_typed.or_else(made).copied().or_else(|| {
            match &index.by_display_name.get(&slug(cell))?[..] {
                // A Device that was imported with another prefix is a different device with the same name.
                &[only] if row.get(Field::DisplayName).is_empty() && !only.name_any().ends_with(&slug(cell)) => {
                    Some(only)
                }
                several => several.iter().copied().find(|device| device.spec.mac.parse().ok() == mac),
            }
        })
    }

    fn row(&mut self, placed @ PlacedRow { to, row }: &PlacedRow) -> Result<DesiredDevice<'a>, Vec<String>> {
        let mac = row.get(Field::Mac).parse().ok();
        let name_cell = row.get(Field::Name);
        let named = self.named(placed, mac);
        let with_mac = mac.and_then(|mac| self.indices.get(to)?.by_mac.get(&mac).copied());
        let mut faults = Vec::new();
        let mut wanted = match named.or(with_mac) {
            Some(stored) => DesiredDevice::as_stored(stored),
            None => {
                let name = self.new_name(placed, mac).unwrap_or_else(|fault| {
                    faults.push(fault);
                    String::new()
                });
                DesiredDevice::new(&to.site, &to.namespace, &name, DeviceSpec::new(mac.unwrap_or_default()))
            }
        };
        let name = wanted.device.name_any();
        let is_renamed = named.is_none() && with_mac.is_some() && !slug(name_cell).is_empty() && !row.is_observed;
        let line = *self.lines.entry((to.namespace.clone(), name.clone())).or_insert(row.line);
        if line != row.line && !name.is_empty() {
            let shared = if named.is_none() && with_mac.is_some() {
                format!("MAC {}", row.get(Field::Mac))
            } else {
                format!("name {name}")
            };
            faults.push(format!("line {line} also has the {shared}"));
        } else if let Some(stored) =
            named.filter(|stored| mac.is_some() && stored.spec.mac.parse().ok() != mac && !self.policy.update)
        {
            faults.push(format!(
                "Device {name} exists with the MAC {}: if it has been replaced, pass --update",
                stored.spec.mac
            ));
        } else if is_renamed && self.policy.update && !row.get(Field::DisplayName).is_empty() {
            self.remarks.push(Remark::warning(format!(
                "line {line}: Device {name} keeps its name, and only its displayName can change"
            )));
        } else if is_renamed && !self.policy.update {
            faults.push(format!(
                "{} is declared already, as Device {name}: to update that from this row, pass --update",
                row.get(Field::Mac)
            ));
        }
        faults.extend(self.fill(&mut wanted, row, is_renamed));
        // A clash stands alone, since the other faults advise --update, which is not the remedy.
        let clashes =
            wanted.stored.filter(|_| !self.policy.overwrite).map(|stored| clash::find(row, stored, &wanted.device));
        if let Some(clashes) = clashes.filter(|clashes| !clashes.is_empty()) {
            return Err(clashes);
        }
        if wanted.stored != Some(&wanted.device) {
            clash::remember(row, &mut wanted.device);
        }
        if faults.is_empty() { Ok(wanted) } else { Err(faults) }
    }

    fn new_name(&self, PlacedRow { to, row }: &PlacedRow, mac: Option<Mac>) -> Result<String, String> {
        let cell = row.get(Field::Name);
        let honoured = &self.existing.honoured;
        let is_stored = |name: &str| self.existing.names.get(&to.namespace).is_some_and(|names| names.contains(name));
        if !honoured.is_empty() && !honoured.contains(&to.namespace) {
            return Err(format!("a Device in {} would be ignored: use one of {}", to.namespace, honoured.join(", ")));
        }
        if slug(cell).is_empty() {
            let mac = mac.unwrap_or_default();
            let unseen = NamingFacts::default();
            let NamingFacts { vendor, host_name } =
                self.existing.observed.get(&(to.site.clone(), mac)).unwrap_or(&unseen);
            let is_taken =
                |name: &str| is_stored(name) || self.lines.contains_key(&(to.namespace.clone(), name.to_owned()));
            return Ok(naming::adopted(&to.site, mac, vendor.as_deref(), host_name.as_deref(), is_taken));
        }
        let is_shared = self.shared_names.contains(&(to.namespace.clone(), slug(cell)));
        let mut name = if is_shared { self.name_at(&to.site, cell) } else { self.name(cell) };
        if let Some(mac) = mac.filter(|_| row.is_observed && (is_stored(&name) || name.len() > MAX_NAME)) {
            name = slug(&format!("{name:.56}-{}", naming::last_digits(mac)));
        }
        match name {
            name if name.len() > MAX_NAME => {
                Err(format!("the name {} is longer than {MAX_NAME} characters", quoted(&name)))
            }
            name if is_stored(&name) => Err(format!(
                "another Site has a Device named {name}: use --prefix {} or, if it has moved, delete it there",
                to.site
            )),
            name => Ok(name),
        }
    }

    /// Copies the row's values into the spec. Returns a message for each invalid value.
    fn fill(&mut self, wanted: &mut DesiredDevice<'_>, row: &Row, is_renamed: bool) -> Vec<String> {
        let name = wanted.device.name_any();
        let name_cell = row.get(Field::Name);
        // A name such as "Kühlraum #1" keeps its spelling as the display name, unless that has been set otherwise.
        let is_spelt_out = name_cell != name && !slug(name_cell).is_empty();
        let mut faults = Vec::new();
        for field in Field::editable() {
            let stands_in = field == Field::DisplayName && is_spelt_out && row.get(field).is_empty();
            let cell = match row.values.get(&field) {
                _ if stands_in && (is_renamed || wanted.device.spec.display_name.is_empty()) => {
                    name_cell.split_whitespace().collect::<Vec<_>>().join(" ")
                }
                _ if stands_in => continue,
                _ if field == Field::Mac => row.get(field).to_owned(),
                Some(cell) if !cell.is_empty() || self.policy.update => cell.clone(),
                _ => continue,
            };
            let stored = wanted.stored.map(|stored| field.of(stored));
            if stored.as_ref().is_some_and(|stored| is_as_exported(field, &cell, stored)) {
                continue;
            }
            if let Some(stored) = stored.filter(|stored| !self.policy.overwrite && is_spoilt(&cell, stored)) {
                let [stored, cell] = [&stored, &cell].map(|text| quoted(text));
                let line = row.line;
                self.remarks.push(Remark::note(format!(
                    "line {line}: keeping the {field} {stored}, of which a spreadsheet seems to have made {cell}"
                )));
            } else {
                let way_out = if [Field::Mac, Field::Address].contains(&field) {
                    String::new()
                } else {
                    format!(" (--column {field}= ignores it)")
                };
                faults.extend(store(field, &mut wanted.device, &cell).err().map(|fault| fault + &way_out));
            }
        }
        let own = &mut wanted.device.spec.fields;
        for (heading, cell) in &row.own {
            let is_kept = |stored: &String| {
                is_as_exported(Field::Description, cell, stored) || (!self.policy.overwrite && is_spoilt(cell, stored))
            };
            if cell.is_empty() && self.policy.update {
                own.remove(heading);
            } else if !cell.is_empty() && !own.get(heading).is_some_and(is_kept) {
                own.insert(heading.clone(), cell.clone());
            }
        }
        faults.extend(own_fields::check(own).err());
        faults
    }
}
