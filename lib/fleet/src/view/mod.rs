//! The machine view: a LAN as rows, each with one role, one state and one title.

mod faults;
mod guests;
mod machine;
mod owner;
mod ports;
mod successors;
#[cfg(test)]
mod tests;

use std::{cmp::Reverse, collections::BTreeMap, net::IpAddr, sync::Arc};

use arpscope_api::{Device, ObjectKey, Site, SiteStatus};
use arpscope_model::{Flag, Machine, State};
use arpscope_notation::Mac;
use jiff::Timestamp;

pub use self::{
    faults::{Intended, Naming},
    machine::{Declared, HeldAddress, MachineView, Profile, Role},
    ports::{PortFinding, PortMachine, PortView},
};
use self::{
    guests::GuestRules,
    owner::{Owner, Owners},
};
use crate::{Currency, Inventory, Lan, LanId, MergedBinding, Wiring};

/// The most IPv4 addresses in a profile. A proxy has thousands.
const MAX_ADDRESSES: usize = 16;

/// One LAN's part of the index, not yet merged.
#[derive(Debug)]
pub struct LanSnapshot {
    pub(crate) id: LanId,
    pub(crate) site: Option<Arc<Site>>,
    pub(crate) devices: Vec<Arc<Device>>,
    pub(crate) inventories: Vec<(Arc<Inventory>, Currency)>,
    pub(crate) wiring: Arc<Wiring>,
}

impl LanSnapshot {
    /// Merges the reports. This takes time in proportion to their size, so don't hold a lock over it.
    pub fn merge(self, now: Timestamp) -> LanView {
        let lan = Arc::new(Lan::merge(self.inventories.clone(), now));
        let site = self.site.clone();
        LanView::new(self, lan, site.as_ref().and_then(|site| site.status.as_ref()))
    }
}

/// A merged LAN, with the Site, the Devices and the names that account for its machines.
#[derive(Debug)]
pub struct LanView {
    id: LanId,
    lan: Arc<Lan>,
    site: Option<Arc<Site>>,
    /// The Site's Devices, in the namespaces where the controller honours them.
    devices: BTreeMap<ObjectKey, Arc<Device>>,
    owners: Owners,
    guests: GuestRules,
    wiring: Arc<Wiring>,
}

/// The binding that gives a machine its state. Of the silent ones the latest counts, or a lost node's old listing would
/// hide what the others have seen since.
fn best_of<'a>(bindings: &[&'a MergedBinding]) -> Option<&'a MergedBinding> {
    let rank = |binding: &&MergedBinding| {
        let state = if binding.state.is_present() { binding.state } else { State::Unknown };
        (state.by_presence(), Reverse(binding.since()))
    };
    bindings.iter().copied().min_by_key(rank)
}

impl LanView {
    pub(crate) fn new(snapshot: LanSnapshot, lan: Arc<Lan>, status: Option<&SiteStatus>) -> Self {
        let LanSnapshot { id, site, devices, wiring, .. } = snapshot;
        let is_honoured = |key: &ObjectKey| status.is_none_or(|status| status.namespaces.contains(&key.namespace));
        let keyed = devices.into_iter().map(|device| (ObjectKey::of(&device.metadata), device));
        let devices = keyed.filter(|(key, _)| is_honoured(key)).collect();
        let owners = Owners::new(&lan, status, &devices);
        let guests = site.as_ref().map(|site| GuestRules::new(&site.spec.guests)).unwrap_or_default();
        Self { id, lan, site, devices, owners, guests, wiring }
    }

    /// The LAN's id.
    pub fn id(&self) -> &LanId {
        &self.id
    }

    /// The merged reports.
    pub fn lan(&self) -> &Lan {
        &self.lan
    }

    /// The Site's Switches.
    pub fn wiring(&self) -> &Arc<Wiring> {
        &self.wiring
    }

    /// The LAN's Site, if that exists.
    pub fn site(&self) -> Option<&Site> {
        self.site.as_deref()
    }

    /// The Site's Devices, in order.
    pub fn devices(&self) -> impl Iterator<Item = &Device> {
        self.devices.values().map(Arc::as_ref)
    }

    /// One of the Site's Devices.
    pub fn device(&self, key: &ObjectKey) -> Option<&Device> {
        self.devices.get(key).map(Arc::as_ref)
    }

    /// The first Device that claims a MAC.
    pub fn device_with_mac(&self, mac: Mac) -> Option<&Device> {
        self.device(self.owners.device_of_mac(mac)?)
    }

    /// One row for each Device, and then one for each machine that no Device claims.
    pub fn rows(&self) -> impl Iterator<Item = MachineView> {
        let declared = self.devices().map(|device| self.device_row(device));
        declared.chain(self.undeclared_rows())
    }

    /// The rows of the machines that no Device claims, in MAC order.
    pub fn undeclared_rows(&self) -> impl Iterator<Item = MachineView> {
        self.lan.macs().into_iter().flat_map(|mac| self.unclaimed(mac))
    }

    /// A Device's row. It covers all of the Device's MACs.
    pub fn device_row(&self, device: &Device) -> MachineView {
        let mac = device.spec.mac.parse().unwrap_or_default();
        let machine = self.lan.declared_machine(&device.spec).unwrap_or_default();
        let mut row = self.describe(mac, &self.lan.of_declared(&device.spec), machine);
        if !matches!(row.profile.role, Role::Node | Role::Pod | Role::Stray) {
            row.profile.role = Role::Device;
        }
        row.profile.attachment = self.wiring.attachment_of_device(&self.lan, &device.spec);
        row.add_device(device, self.lan.current().next().is_some());
        row
    }

    /// The rows for what no Device claims of a MAC. There are several only if the MAC answers for several owners, as a
    /// proxy does for a pod and for addresses that have no name.
    fn unclaimed(&self, mac: Mac) -> Vec<MachineView> {
        if self.owners.device_of_mac(mac).is_some() {
            return Vec::new();
        }
        let is_unclaimed = |binding: &&MergedBinding| self.owners.device_of_binding(binding).is_none();
        let unclaimed: Vec<&MergedBinding> = self.lan.of(mac).filter(is_unclaimed).collect();
        let machine = self.lan.machine(mac);
        let Some(best) = best_of(&unclaimed) else {
            let has_no_binding = self.lan.of(mac).next().is_none();
            return Vec::from_iter(machine.filter(|_| has_no_binding).map(|machine| self.describe(mac, &[], machine)));
        };
        let mut by_owner: BTreeMap<Option<Owner<'_>>, Vec<&MergedBinding>> = BTreeMap::new();
        for binding in unclaimed {
            let owner = self.owners.of_binding(if binding.state.is_present() { binding } else { best });
            by_owner.entry(owner).or_default().push(binding);
        }
        by_owner.values().map(|bindings| self.describe(mac, bindings, machine.clone().unwrap_or_default())).collect()
    }

    /// The row of a MAC that no Device claims. None if no report lists the MAC.
    pub fn row_of_mac(&self, mac: Mac) -> Option<MachineView> {
        // A repeater has no row of its own while Devices claim all of its addresses, but it is still a machine.
        let repeater = || self.lan.of(mac).next().map(|_| self.describe_mac(mac));
        self.unclaimed(mac).into_iter().next().or_else(repeater)
    }

    /// One view for each MAC that is heard or is a Device's main one, in order. History is kept by MAC, so that it goes
    /// on whatever is declared.
    pub fn by_mac(&self) -> impl Iterator<Item = MachineView> {
        let mut macs = self.lan.macs();
        macs.extend(self.devices().filter_map(|device| device.spec.mac.parse().ok()));
        macs.into_iter().map(|mac| self.describe_mac(mac))
    }

    fn describe_mac(&self, mac: Mac) -> MachineView {
        let device = self.device_with_mac(mac);
        let mut bindings: Vec<&MergedBinding> = self.lan.of(mac).collect();
        if let Some(device) = device.filter(|_| bindings.is_empty()) {
            // Behind a repeater, a Device is heard only under the repeater's MAC.
            let is_relayed =
                |binding: &&MergedBinding| self.owners.of_mac(binding.mac) != self.owners.of_binding(binding);
            bindings.extend(self.lan.of_declared(&device.spec).into_iter().find(is_relayed));
        }
        let mut view = self.describe(mac, &bindings, self.lan.machine(mac).unwrap_or_default());
        match device {
            Some(device) => {
                let is_offline = device.status.as_ref().is_some_and(|status| status.state == State::Offline);
                let is_stray = view.profile.role == Role::Stray;
                // Nobody can reach a Device that is a stray, so being heard doesn't make it present.
                if is_stray && view.is_heard {
                    let last = best_of(&bindings);
                    view.profile.state = last.map_or(State::Unknown, |binding| binding.state);
                    view.since = last.map(|binding| binding.since().as_second());
                }
                let has_no_evidence = is_stray || (!view.is_heard && bindings.is_empty());
                if is_offline && has_no_evidence {
                    view.profile.state = State::Offline;
                }
                view.profile.device = Some(Declared::new(device));
            }
            // The MAC is a repeater's, which answers for a Device.
            None if view.profile.role == Role::Device => view.profile.role = Role::Proxied,
            None => {}
        }
        view
    }

    /// A machine as the reports have it.
    fn describe(&self, mac: Mac, bindings: &[&MergedBinding], machine: Machine) -> MachineView {
        let best = best_of(bindings);
        let answers_arp = best.is_some_and(|binding| binding.state.is_present());
        let is_stray = machine.stray && !answers_arp;
        let is_heard = answers_arp || ((is_stray || best.is_none()) && self.lan.heard_by(mac).next().is_some());
        let state = match best.filter(|_| !is_stray) {
            Some(binding) => binding.state,
            None if is_heard => State::Online,
            // Nothing can ask for this machine, so its silence proves nothing.
            None => State::Unknown,
        };

        let owner = best.map_or_else(|| self.owners.of_mac(mac), |binding| self.owners.of_binding(binding));
        let switch = || self.wiring.switch_that_is(mac, &Vec::from_iter(bindings.iter().map(|binding| binding.ip)));
        let switch = (owner.is_none() && !self.wiring.is_empty()).then(switch).flatten();
        let role = match owner {
            _ if is_stray => Role::Stray,
            Some(Owner::Node(_)) => Role::Node,
            Some(Owner::Pod(_)) => Role::Pod,
            Some(Owner::Device(_)) => Role::Device,
            None if best.is_some_and(|binding| binding.has(Flag::Proxy)) => Role::Proxied,
            None if switch.is_some() => Role::Switch,
            None if self.guests.admit(mac, &machine.facts, bindings) => Role::Guest,
            None if best.is_none() => Role::Overheard,
            None => Role::Unknown,
        };
        let known_as = match owner {
            Some(Owner::Node(name) | Owner::Pod(name)) => Some(name.to_owned()),
            Some(Owner::Device(_)) | None => switch.filter(|_| role == Role::Switch).map(String::from),
        };

        let present = bindings.iter().filter(|binding| binding.state.is_present());
        let mut addresses: Vec<IpAddr> = present.take(MAX_ADDRESSES).map(|binding| binding.ip.into()).collect();
        if let Some(last) = best.filter(|_| !answers_arp && !is_stray) {
            addresses.push(last.ip.into());
        }
        addresses.extend(machine.addresses.iter().filter(|ip| ip.is_ipv6() || is_stray || best.is_none()));
        let own = bindings.iter().find(|binding| binding.mac == mac);
        // A Device may be heard only by another of its MACs. One with several addresses may be a repeater's.
        let other = || bindings.iter().find(|binding| self.lan.of(binding.mac).nth(1).is_none());
        let registered = own.or_else(other).and_then(|binding| binding.vendor.as_deref());
        let vendor = registered.or(machine.vendor.as_deref()).map(String::from);

        let mut held: Vec<HeldAddress> = bindings.iter().map(|binding| HeldAddress::of(binding)).collect();
        held.sort_by_key(|binding| binding.ip);
        let last_heard = machine.last_seen.map(Timestamp::as_second);
        let times = held.iter().filter(|binding| binding.state == state).map(|binding| binding.since);
        let since = if state.is_present() { times.min() } else { times.max().or(last_heard) };
        let Machine { facts, names: address_names, sources, .. } = machine;
        let profile = Profile {
            addresses,
            state,
            role,
            known_as,
            facts,
            address_names,
            vendor,
            sources,
            device: None,
            attachment: self.wiring.attachment(mac),
        };
        MachineView { mac, profile, bindings: held, since, last_heard, is_heard, ..MachineView::default() }
    }

    /// Whether a stray would be a guest, if it had an address of this LAN.
    pub fn is_guest_stray(&self, row: &MachineView) -> bool {
        let bindings: Vec<&MergedBinding> = self.lan.of(row.mac).collect();
        self.owners.of_mac(row.mac).is_none() && self.guests.admit(row.mac, &row.profile.facts, &bindings)
    }

    /// The merged binding behind one of a row's addresses.
    pub fn binding(&self, held: &HeldAddress) -> Option<&MergedBinding> {
        self.lan.at(held.ip).iter().find(|binding| binding.mac == held.mac)
    }

    /// The names of the observers that hear a row's machine now, sorted.
    pub fn seen_by(&self, row: &MachineView) -> Vec<String> {
        let by_arp = self.lan.seen_by(row.bindings.iter().filter_map(|held| self.binding(held)));
        if by_arp.is_empty() && row.is_heard { self.lan.heard_by(row.mac).map(String::from).collect() } else { by_arp }
    }
}

impl HeldAddress {
    fn of(binding: &MergedBinding) -> Self {
        Self { ip: binding.ip, mac: binding.mac, state: binding.state, since: binding.since().as_second() }
    }
}

impl MachineView {
    /// The row of a Device that no report is asked about, such as one in a namespace that the controller ignores.
    pub fn of_unobserved(device: &Device) -> Self {
        let profile = Profile { role: Role::Device, ..Profile::default() };
        let mut row = Self { mac: device.spec.mac.parse().unwrap_or_default(), profile, ..Self::default() };
        row.add_device(device, false);
        row
    }

    /// Adds what the register and the controller say. Without a current report of the LAN, nothing is known to be Offline.
    fn add_device(&mut self, device: &Device, has_current_report: bool) {
        self.profile.device = Some(Declared::new(device));
        let answers_arp = self.bindings.iter().any(|binding| binding.state.is_present());
        let Some(status) = &device.status else { return };
        if !answers_arp {
            // The controller decides what silence proves, but its verdict may outlive the last current report.
            let state = match status.state {
                State::Offline if has_current_report => State::Offline,
                State::Offline | State::Unknown => State::Unknown,
                State::Online | State::Conflict => self.profile.state,
            };
            if state != self.profile.state {
                self.profile.state = state;
                self.since = None;
            }
            // The status remembers a machine that the agents have forgotten.
            let remembered = Profile {
                addresses: status.ip.into_iter().map(IpAddr::V4).collect(),
                facts: status.facts.clone(),
                vendor: status.vendor.clone(),
                ..Profile::default()
            };
            self.profile = std::mem::take(&mut self.profile).or(&remembered);
            self.last_heard = self.last_heard.or(status.last_seen.map(Timestamp::as_second));
        }
        if status.state == self.profile.state {
            self.since = status.since.map(Timestamp::as_second).or(self.since);
        }
        self.is_missing = self.profile.state == State::Offline && device.is_missing();
        self.is_unobserved = self.profile.state == State::Unknown && device.must_be_observed();
    }
}
