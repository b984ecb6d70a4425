//! A line of `devices` and `whohas`: one row of the machine view, at one of its addresses.

use std::net::IpAddr;

use arpscope_api::{DeviceSpec, ObjectKey};
use arpscope_fleet::{HeldAddress, LanView, MachineView, MergedBinding, Role};
use arpscope_model::{Flag, Machine, State, Vlan, timestamp};
use arpscope_notation::{Mac, roughly};
use jiff::Timestamp;
use serde::Serialize;

/// One line of output. Its JSON form is documented, so keep that stable.
#[derive(Clone, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Line {
    pub(crate) site: Option<String>,
    /// A binding's address is IPv4. A machine with no binding has its first address of either kind, if it has any.
    pub(crate) ip: Option<IpAddr>,
    pub(crate) mac: Mac,
    pub(crate) vendor: Option<String>,
    pub(crate) state: State,
    /// When the state began. None for a machine that is heard but has no binding.
    pub(crate) since: Option<Timestamp>,
    #[serde(rename = "kind")]
    pub(crate) role: Role,
    /// A node's name, or a pod's or a Device's as `namespace/name`.
    pub(crate) name: Option<String>,
    pub(crate) seen_by: Vec<String>,
    /// The interface, as the first node that lists the binding has it.
    pub(crate) interface: Option<String>,
    pub(crate) vlan: Option<u16>,
    pub(crate) flags: Vec<Flag>,
    /// The facts that the machine has announced about itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) machine: Option<Machine>,
    /// The spec of the row's Device.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) device: Option<Box<DeviceSpec>>,
    /// Set in a watch, when the line has left the inventory or no longer passes the filters.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(crate) removed: bool,
    #[serde(skip)]
    pub(crate) device_key: Option<ObjectKey>,
    /// Whether a report lists this address and MAC.
    #[serde(skip)]
    pub(crate) is_bound: bool,
}

impl Line {
    /// Every line of a LAN, in order.
    pub(crate) fn all(view: &LanView) -> Vec<Self> {
        Self::of_rows(view, view.rows())
    }

    /// The lines for these rows: their bindings in address order, and then the machines and Devices that have no
    /// binding.
    pub(crate) fn of_rows(view: &LanView, rows: impl Iterator<Item = MachineView>) -> Vec<Self> {
        let mut lines = Vec::new();
        for row in rows {
            let whole = Self::of_row(view, &row);
            lines.extend(row.bindings.iter().filter_map(|held| Some(whole.at(view, &row, held, view.binding(held)?))));
            if row.bindings.is_empty() || row.profile.role == Role::Stray {
                lines.push(whole);
            }
        }
        lines.sort_by_key(|line| (!line.is_bound, line.ip.filter(|_| line.is_bound), line.mac));
        lines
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
            is_bound: true,
            ..self.clone()
        }
    }

    /// A key that is unique among the lines of one LAN.
    pub(crate) fn key(&self) -> impl Ord + use<> {
        (self.ip, self.mac, self.device_key.clone())
    }

    pub(crate) fn host_name(&self) -> Option<&str> {
        self.machine.as_ref()?.facts.name.as_deref()
    }

    pub(crate) fn address(&self) -> String {
        self.ip.map_or_else(|| "<none>".to_owned(), |ip| ip.to_string())
    }

    pub(crate) fn age(&self) -> String {
        let age = |since: Timestamp| roughly(Timestamp::now().duration_since(since).try_into().unwrap_or_default());
        self.since.map_or_else(|| "<none>".to_owned(), age)
    }

    /// The role and the name, such as `device shop/till-3`.
    pub(crate) fn what(&self) -> String {
        match (self.role, &self.name, &self.device_key) {
            (Role::Node | Role::Pod, Some(name), Some(device)) => format!("{} {name}, device {device}", self.role),
            (role, Some(name), _) => format!("{role} {name}"),
            (Role::Overheard, None, _) => "no IPv4 address".to_owned(),
            (role, None, _) => role.to_string(),
        }
    }

    /// The display name, host name, model and type, as far as they are known.
    pub(crate) fn identity(&self) -> Option<String> {
        let display_name =
            self.device.as_ref().map(|device| device.display_name.clone()).filter(|name| !name.is_empty());
        let title = self.machine.as_ref().and_then(|machine| machine.title(self.vendor.as_deref()));
        let kind = self.machine.as_ref().and_then(|machine| machine.facts.kind.as_deref().map(String::from));
        [display_name, title, kind].into_iter().flatten().reduce(|first, second| format!("{first}, {second}"))
    }

    pub(crate) fn state_name(&self) -> String {
        if self.removed { "Removed" } else { self.state.name() }.to_owned()
    }
}
