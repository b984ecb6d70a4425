//! A Site's faults: its observers' evidence, merged, without what is declared.

use std::{
    collections::{BTreeMap, BTreeSet},
    net::IpAddr,
};

use arpscope_api::{DeviceSpec, Written};
use arpscope_model::{Evidence, Fault, FaultId, FaultKind, Label};
use arpscope_notation::{AddressOrMac, Mac, text::shortened};
use kube::ResourceExt;

use super::LanView;
use crate::Inventory;

/// A flood of forged servers must not push a loop out of the list.
const MAX_OF_A_KIND: usize = 5;
const MAX_MESSAGE_BYTES: usize = 1000;

/// Which names a message may give a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Naming {
    /// A Device's name, or else a host name.
    Any,
    /// Only a Device's. A host name is often a person's, and Kubernetes' built-in `view` role reads Events.
    Declared,
}

/// The servers and routers that a Site has declared, in its spec or as Devices.
#[derive(Debug, Default)]
pub struct Intended {
    dhcp_servers: Vec<AddressOrMac>,
    routers: Vec<AddressOrMac>,
    devices: Vec<IntendedDevice>,
}

#[derive(Debug)]
struct IntendedDevice {
    macs: BTreeSet<Mac>,
    expected: Option<IpAddr>,
}

impl IntendedDevice {
    fn of(spec: &DeviceSpec) -> Self {
        Self { macs: spec.macs().collect(), expected: spec.expected().map(IpAddr::V4) }
    }

    fn has(&self, mac: Option<Mac>) -> bool {
        mac.is_some_and(|mac| self.macs.contains(&mac))
    }

    fn is_expected_at(&self, ip: Option<IpAddr>) -> bool {
        ip.is_some() && ip == self.expected
    }

    fn accounts_for(&self, evidence: &Evidence) -> bool {
        let Fault { kind, ip, mac, .. } = evidence.fault;
        match kind {
            FaultKind::RogueDhcpServer => self.has(mac) || (mac.is_none() && self.is_expected_at(ip)),
            FaultKind::RogueRouter => self.has(mac),
            // A till that was given the gateway's address is at fault, however well it is declared.
            FaultKind::GatewayChanged => {
                self.has(mac) && (self.has(evidence.other_mac) || (self.is_expected_at(ip) && !evidence.both_answer))
            }
            FaultKind::Loop | FaultKind::DhcpSilent | FaultKind::Other => false,
        }
    }
}

impl Intended {
    /// Whether the evidence is of something that is meant to be there.
    pub fn accounts_for(&self, evidence: &Evidence) -> bool {
        let Fault { kind, ip, mac, .. } = evidence.fault;
        let has_mac =
            |list: &[AddressOrMac], mac: Option<Mac>| mac.is_some_and(|mac| list.contains(&AddressOrMac::Mac(mac)));
        let has_ip = |list: &[AddressOrMac]| ip.is_some_and(|ip| list.contains(&AddressOrMac::Address(ip)));
        let is_listed = match kind {
            FaultKind::RogueDhcpServer => has_mac(&self.dhcp_servers, mac) || has_ip(&self.dhcp_servers),
            FaultKind::RogueRouter => has_mac(&self.routers, mac) || has_ip(&self.routers),
            FaultKind::GatewayChanged => {
                has_mac(&self.routers, mac) && (!evidence.both_answer || has_mac(&self.routers, evidence.other_mac))
            }
            FaultKind::Loop | FaultKind::DhcpSilent | FaultKind::Other => false,
        };
        is_listed || self.devices.iter().any(|device| device.accounts_for(evidence))
    }
}

impl LanView {
    /// What the Site has declared. An IPv4 address in its lists also stands for the MAC that has it.
    pub fn intended(&self) -> Intended {
        let resolve = |list: &[Written<AddressOrMac>]| {
            let mut entries: Vec<AddressOrMac> = list.iter().filter_map(|entry| entry.parse().ok()).collect();
            let holders: Vec<Mac> = entries.iter().filter_map(|&entry| self.sole_holder(entry)).collect();
            entries.extend(holders.into_iter().map(AddressOrMac::Mac));
            entries
        };
        let spec = self.site().map(|site| &site.spec);
        Intended {
            dhcp_servers: spec.map(|spec| resolve(&spec.dhcp_servers)).unwrap_or_default(),
            routers: spec.map(|spec| resolve(&spec.routers)).unwrap_or_default(),
            devices: self.devices().map(|device| IntendedDevice::of(&device.spec)).collect(),
        }
    }

    /// The MAC that answers at an address, unless another does or did, as at a gateway that was taken over.
    fn sole_holder(&self, entry: AddressOrMac) -> Option<Mac> {
        let AddressOrMac::Address(IpAddr::V4(ip)) = entry else { return None };
        let [holder] = self.lan.at(ip) else { return None };
        Some(holder.mac)
    }

    /// The faults that any current report has, declared or not.
    pub fn reported_faults(&self) -> impl Iterator<Item = FaultId> {
        self.lan.current().flat_map(|inventory| &inventory.faults).map(|evidence| evidence.fault.id())
    }

    /// One entry for each fault that is not declared, the worst first. While no report is current, the last ones stand.
    pub fn evidence(&self) -> Vec<Evidence> {
        let mut inventories: Vec<&Inventory> = self.lan.current().collect();
        if inventories.is_empty() {
            inventories.extend(self.lan.inventories());
        }
        let all = || inventories.iter().flat_map(|inventory| &inventory.faults);
        if all().next().is_none() {
            return Vec::new();
        }
        let intended = self.intended();
        // One node may know the MAC that is declared, and another not.
        let declared: BTreeSet<FaultId> = all()
            .filter(|evidence| intended.accounts_for(&self.completed(evidence)))
            .map(|evidence| evidence.fault.id())
            .collect();
        let is_at_fault = |evidence: &&Evidence| {
            let other = FaultId::new(evidence.fault.kind, evidence.other_server.map(IpAddr::V4), None);
            !declared.contains(&evidence.fault.id()) && (!evidence.came_first || declared.contains(&other))
        };
        let mut by_id: BTreeMap<FaultId, Vec<&Evidence>> = BTreeMap::new();
        for evidence in all().filter(is_at_fault) {
            by_id.entry(evidence.fault.id()).or_default().push(evidence);
        }
        let mut merged: Vec<Evidence> = by_id.values().filter_map(|accounts| self.merge_accounts(accounts)).collect();
        merged.sort_by_key(|evidence| (evidence.fault.kind, evidence.fault.since));
        let of_kinds = merged.chunk_by(|one, other| one.fault.kind == other.fault.kind);
        of_kinds.flat_map(|of_kind| of_kind.iter().take(MAX_OF_A_KIND).cloned()).collect()
    }

    /// The fullest account of one fault, dated from the earliest.
    fn merge_accounts(&self, accounts: &[&Evidence]) -> Option<Evidence> {
        let fullest =
            accounts.iter().rev().max_by_key(|evidence| (evidence.fault.mac.is_some(), evidence.clients.len()))?;
        let mut merged = self.completed(fullest);
        merged.fault.since = accounts.iter().map(|evidence| evidence.fault.since).min()?;
        merged.has_ceased = accounts.iter().all(|evidence| evidence.has_ceased);
        Some(merged)
    }

    /// Adds the MAC of a server whose address only another node watches.
    fn completed(&self, evidence: &Evidence) -> Evidence {
        let mut evidence = evidence.clone();
        if let (None, Some(IpAddr::V4(ip))) = (evidence.fault.mac, evidence.fault.ip)
            && let [holder] = self.lan.at(ip)
            && holder.state.is_present()
        {
            evidence.fault.mac = Some(holder.mac);
            evidence.vendor = holder.vendor.as_deref().and_then(Label::new);
        }
        evidence
    }

    /// The fault, with a message that has all that the Site knows.
    pub fn fault(&self, evidence: &Evidence, naming: Naming) -> Fault {
        let place = evidence.fault.mac.and_then(|mac| self.wiring.attachment(mac)).map(|place| place.to_string());
        let clients = || evidence.clients.iter().copied();
        let host_name =
            || clients().find_map(|mac| self.lan.machine(mac)?.facts.name).filter(|_| naming == Naming::Any);
        let client = clients().find_map(|mac| self.device_with_mac(mac)).map(ResourceExt::name_any);
        let client = client.or_else(|| host_name().map(|name| name.to_string()));
        let message = evidence.explain(place.as_deref(), client.as_deref());
        Fault { message: shortened(&message, MAX_MESSAGE_BYTES).into_owned(), ..evidence.fault.clone() }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use arpscope_model::timestamp;
    use serde_json::{Value, json};

    use super::*;
    use crate::{
        Currency, LanId, LanSnapshot,
        testing::{CURRENT, inventory, ip, mac},
    };

    /// Each node reports some faults. The machine N answers at the address N, for N of 5 and 6.
    fn view(nodes: &[(Value, Currency)], spec: Value, devices: &[Value]) -> LanView {
        let node = |(n, (faults, currency)): (u8, &(Value, Currency))| {
            let mut faults = faults.clone();
            faults.as_array_mut().unwrap().iter_mut().for_each(|fault| fault["since"] = json!(timestamp(n.into())));
            let machines = json!({mac(50).to_string(): {"name": "annas-phone"}});
            let report = json!({"faults": faults, "interfaces": {"eth0": {"machines": machines}}});
            (inventory(n, &[(5, 5, "Online"), (6, 6, "Online")], report), *currency)
        };
        let device =
            |(n, spec)| json!({"metadata": {"namespace": "shop", "name": format!("device-{n}")}, "spec": spec});
        let devices =
            devices.iter().enumerate().map(device).map(|json| Arc::new(serde_json::from_value(json).unwrap()));
        let site = Some(Arc::new(serde_json::from_value(json!({"metadata": {}, "spec": spec})).unwrap()));
        let inventories = (11..).zip(nodes).map(node).collect();
        LanSnapshot {
            id: LanId::Site("a".to_owned()),
            site,
            devices: devices.collect(),
            inventories,
            wiring: Default::default(),
        }
        .merge(timestamp(1000))
    }

    fn culprits(faults: &Value, spec: Value, devices: &[Value]) -> Vec<Option<u8>> {
        let evidence = view(&[(faults.clone(), CURRENT)], spec, devices).evidence();
        evidence.iter().map(|evidence| evidence.fault.mac.map(|mac| mac.0[5])).collect()
    }

    #[test]
    fn nodes_that_see_one_fault_report_it_once_and_a_lost_nodes_counts_only_while_no_other_reports() {
        let server = json!([{"kind": "RogueDhcpServer", "ip": "192.168.0.1"}]);
        let fuller = json!([{"kind": "RogueDhcpServer", "ip": "192.168.0.1", "mac": mac(77), "clients": [mac(50)]}]);
        let merged = view(&[(server.clone(), CURRENT), (fuller, CURRENT)], json!({}), &[]);
        let [evidence] = &merged.evidence()[..] else { panic!("not one fault") };
        assert_eq!((evidence.fault.mac, evidence.fault.since), (Some(mac(77)), timestamp(11)));
        assert!(merged.fault(evidence, Naming::Any).message.contains("One machine took one: annas-phone."));
        assert!(merged.fault(evidence, Naming::Declared).message.contains("One machine took one: 00:40:8c:00:00:32."));

        let lost = (server, Currency::Stale { since: None });
        assert_eq!(view(std::slice::from_ref(&lost), json!({}), &[]).evidence().len(), 1);
        assert_eq!(view(&[lost, (json!([]), CURRENT)], json!({}), &[]).evidence(), []);
    }

    #[test]
    fn of_two_servers_the_later_is_at_fault_unless_it_is_declared_and_a_declared_pair_is_no_fault() {
        let pair = json!([
            {"kind": "RogueDhcpServer", "ip": ip(5), "otherServer": ip(6), "cameFirst": true},
            {"kind": "RogueDhcpServer", "ip": ip(6), "otherServer": ip(5)},
        ]);
        assert_eq!(culprits(&pair, json!({}), &[]), [Some(6)]);
        assert_eq!(culprits(&pair, json!({"dhcpServers": [ip(5)]}), &[]), [Some(6)]);
        assert_eq!(culprits(&pair, json!({}), &[json!({"mac": mac(6)})]), [Some(5)]);
        assert_eq!(culprits(&pair, json!({"dhcpServers": [ip(5), "00-40-8C-00-00-06"]}), &[]), []);
        assert_eq!(culprits(&pair, json!({}), &[json!({"mac": mac(5)}), json!({"mac": mac(6)})]), []);
    }

    #[test]
    fn a_router_can_be_declared_by_any_of_its_addresses() {
        let router = json!([{"kind": "RogueRouter", "ip": "fe80::6", "mac": mac(6)}]);
        assert_eq!(culprits(&router, json!({"dhcpServers": [mac(6)], "routers": [ip(5)]}), &[]), [Some(6)]);
        for entry in [json!(mac(6)), json!("FE80::6"), json!(ip(6))] {
            assert_eq!(culprits(&router, json!({"routers": [entry]}), &[]), []);
        }
    }

    #[test]
    fn a_gateways_new_mac_is_no_fault_if_it_is_of_the_same_device_but_being_declared_is_not_enough() {
        let change = |both| json!([{"kind": "GatewayChanged", "ip": ip(1), "mac": mac(2), "otherMac": mac(1), "bothAnswer": both}]);
        let pair = [json!({"mac": mac(1), "otherMacs": [mac(2)]})];
        let successor = [json!({"mac": mac(2), "expectedIP": ip(1)})];
        for (both, spec, devices, is_fault) in [
            (true, json!({}), &pair[..], false),
            (false, json!({}), &[json!({"mac": mac(2)})], true),
            (false, json!({}), &successor, false),
            (true, json!({}), &successor, true),
            (false, json!({"routers": [mac(2)]}), &[], false),
            (true, json!({"routers": [mac(2)]}), &[], true),
            (false, json!({"routers": [ip(1)]}), &[], true),
        ] {
            assert_eq!(
                !culprits(&change(both), spec.clone(), devices).is_empty(),
                is_fault,
                "{both} {spec} {devices:?}"
            );
        }
    }
}
