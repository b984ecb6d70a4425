//! A line of `devices` and `whohas`: one row of the machine view, at one of its addresses.

use std::net::IpAddr;

use arpscope_api::{DeviceSpec, ObjectKey};
use arpscope_model::{Attachment, Flag, Machine, State, Vlan, timestamp};
use arpscope_notation::{Mac, roughly};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{HeldAddress, LanView, MachineView, MergedBinding, Role};

/// One line of output. Its JSON form is documented, so keep that stable.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Line {
    /// The Site, if the LAN has one.
    pub site: Option<String>,
    /// A binding's address is IPv4. A machine with no binding has its first address of either kind, if it has any.
    pub ip: Option<IpAddr>,
    /// The MAC that has the address, or else the machine's own.
    pub mac: Mac,
    /// Who the MAC's prefix is registered to.
    pub vendor: Option<String>,
    /// Whether the machine answers at the address.
    pub state: State,
    /// When the state began. None for a machine that is heard but has no binding.
    pub since: Option<Timestamp>,
    /// Why the machine is on the LAN.
    #[serde(rename = "kind")]
    pub role: Role,
    /// A node's name, or a pod's or a Device's as `namespace/name`.
    pub name: Option<String>,
    /// The observers that hear the machine now.
    pub seen_by: Vec<String>,
    /// The interface, as the first node that lists the binding has it.
    pub interface: Option<String>,
    /// That interface's VLAN.
    pub vlan: Option<u16>,
    /// The binding's flags.
    pub flags: Vec<Flag>,
    /// The facts that the machine has announced about itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub machine: Option<Machine>,
    /// The switch port that the machine was last seen on.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attachment: Option<Attachment>,
    /// What that port is doing, if the machine has gone.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port_verdict: Option<String>,
    /// The spec of the row's Device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub device: Option<Box<DeviceSpec>>,
    /// Set in a watch, when the line has left the inventory or no longer passes the filters.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub removed: bool,
    /// The row's Device.
    #[serde(skip)]
    pub device_key: Option<ObjectKey>,
    /// Whether a report lists this address and MAC.
    #[serde(skip)]
    pub is_bound: bool,
}

/// Lines as a console sends them, with the fields that their documented form leaves out.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(from = "Vec<WholeLine>", into = "Vec<WholeLine>")]
pub struct Lines(pub Vec<Line>);

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct WholeLine {
    line: Line,
    device_key: Option<ObjectKey>,
    is_bound: bool,
}

impl From<Vec<WholeLine>> for Lines {
    fn from(lines: Vec<WholeLine>) -> Self {
        let line = |WholeLine { line, device_key, is_bound }| Line { device_key, is_bound, ..line };
        Self(lines.into_iter().map(line).collect())
    }
}

impl From<Lines> for Vec<WholeLine> {
    fn from(Lines(lines): Lines) -> Self {
        let whole = |line: Line| WholeLine { device_key: line.device_key.clone(), is_bound: line.is_bound, line };
        lines.into_iter().map(whole).collect()
    }
}

impl Line {
    /// Every line of a LAN, in order.
    pub fn all(view: &LanView) -> Vec<Self> {
        Self::of_rows(view, view.rows())
    }

    /// The lines for these rows: their bindings in address order, and then the machines and Devices that have no
    /// binding.
    pub(super) fn of_rows(view: &LanView, rows: impl Iterator<Item = MachineView>) -> Vec<Self> {
        let mut lines = Vec::new();
        for row in rows {
            let whole = Self::of_row(view, &row);
            lines.extend(row.bindings.iter().filter_map(|held| Some(whole.at(view, &row, held, view.binding(held)?))));
            if row.bindings.is_empty() || row.profile.role == Role::Stray {
                lines.push(whole);
            }
        }
        lines.sort_by_key(Self::order);
        lines
    }

    /// A sort key for the lines of one LAN.
    pub fn order(&self) -> impl Ord + use<> {
        (!self.is_bound, self.ip.filter(|_| self.is_bound), self.mac)
    }

    fn of_row(view: &LanView, row: &MachineView) -> Self {
        let profile = &row.profile;
        let device_key = profile.device.as_ref().map(|device| device.key());
        let device = device_key.as_ref().and_then(|key| view.device(key));
        Self {
            site: view.id().site().map(String::from),
            ip: profile.addresses.first().copied(),
            mac: row.mac,
            vendor: profile.vendor.clone(),
            state: profile.state,
            since: row.since.map(timestamp),
            role: profile.role,
            name: profile.known_as.clone().or(device_key.as_ref().map(ObjectKey::to_string)),
            seen_by: view.seen_by(row),
            interface: None,
            vlan: None,
            flags: Vec::new(),
            machine: view.lan().machine(row.mac),
            device: device.map(|device| Box::new(device.spec.clone())),
            attachment: profile.attachment.clone(),
            port_verdict: view.port_verdict(row),
            removed: false,
            device_key,
            is_bound: false,
        }
    }

    /// The same row, at one of its addresses.
    fn at(&self, view: &LanView, row: &MachineView, held: &HeldAddress, binding: &MergedBinding) -> Self {
        let lan = view.lan();
        let segment = lan.segment_of(binding);
        // Match `kubectl get`: a silent Device shows the state from its status, and any Device shows the age from
        // there.
        let is_declared = row.profile.device.is_some();
        let state = if is_declared && !row.profile.state.is_present() { row.profile.state } else { held.state };
        let declared_since = self.since.filter(|_| is_declared && state == row.profile.state);
        Self {
            ip: Some(held.ip.into()),
            mac: held.mac,
            vendor: binding.vendor.as_deref().map(String::from),
            state,
            since: declared_since.or(Some(binding.since())),
            seen_by: lan.seen_by([binding]),
            interface: segment.map(|segment| segment.key.to_string()),
            vlan: segment.and_then(|segment| segment.vlan).map(Vlan::id),
            flags: binding.flags().iter().collect(),
            // A proxy's identity does not describe the machines that it answers for.
            machine: lan.machine(held.mac).filter(|_| self.role != Role::Proxied).map(|machine| machine.at(held.ip)),
            attachment: view.wiring().attachment(held.mac),
            is_bound: true,
            ..self.clone()
        }
    }

    /// A key that is unique among the lines of one LAN.
    pub fn key(&self) -> impl Ord + use<> {
        (self.ip, self.mac, self.device_key.clone())
    }

    /// The name that the machine has announced.
    pub fn host_name(&self) -> Option<&str> {
        self.machine.as_ref()?.facts.name.as_deref()
    }

    /// The address, as a table shows it.
    pub fn address(&self) -> String {
        self.ip.map_or_else(|| "<none>".to_owned(), |ip| ip.to_string())
    }

    /// How long the state has lasted, as a table shows it.
    pub fn age(&self) -> String {
        let age = |since: Timestamp| roughly(Timestamp::now().duration_since(since).try_into().unwrap_or_default());
        self.since.map_or_else(|| "<none>".to_owned(), age)
    }

    /// The role and the name, such as `device shop/till-3`.
    pub fn what(&self) -> String {
        match (self.role, &self.name, &self.device_key) {
            (Role::Node | Role::Pod, Some(name), Some(device)) => format!("{} {name}, device {device}", self.role),
            (role, Some(name), _) => format!("{role} {name}"),
            (Role::Overheard, None, _) => "no IPv4 address".to_owned(),
            (role, None, _) => role.to_string(),
        }
    }

    /// The display name, host name, model and type, as far as they are known.
    pub fn identity(&self) -> Option<String> {
        let display_name =
            self.device.as_ref().map(|device| device.display_name.clone()).filter(|name| !name.is_empty());
        let title = self.machine.as_ref().and_then(|machine| machine.title(self.vendor.as_deref()));
        let kind = self.machine.as_ref().and_then(|machine| machine.facts.kind.as_deref().map(String::from));
        [display_name, title, kind].into_iter().flatten().reduce(|first, second| format!("{first}, {second}"))
    }

    /// The state, as a table shows it.
    pub fn state_name(&self) -> String {
        if self.removed { "Removed" } else { self.state.name() }.to_owned()
    }
}
