//! Which node, pod or Device a MAC or a binding belongs to.

use std::{
    collections::{BTreeMap, HashMap},
    net::Ipv4Addr,
    sync::Arc,
};

use arpscope_api::{Device, ObjectKey, SiteStatus};
use arpscope_notation::Mac;

use crate::{Lan, MergedBinding};

/// A Kubernetes object that accounts for a machine.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Owner<'a> {
    Node(&'a str),
    /// A StatefulSet's pod or an Arpscan's, as `namespace/name`.
    Pod(&'a str),
    /// The first Device that claims the machine.
    Device(&'a ObjectKey),
}

#[derive(Debug)]
struct Pod {
    name: String,
    mac: Option<Mac>,
}

/// Everything at a Site that has a name.
#[derive(Debug, Default)]
pub(super) struct Owners {
    nodes: HashMap<Mac, String>,
    /// Node names by address, for nodes whose MACs are not known.
    node_addresses: BTreeMap<Ipv4Addr, String>,
    scanners: HashMap<Mac, String>,
    pods: HashMap<Ipv4Addr, Pod>,
    devices: HashMap<Mac, ObjectKey>,
    /// Several Devices may be behind one repeater's MAC, each at its expected address.
    relayed: HashMap<(Mac, Ipv4Addr), ObjectKey>,
}

impl Owners {
    pub(super) fn new(lan: &Lan, status: Option<&SiteStatus>, devices: &BTreeMap<ObjectKey, Arc<Device>>) -> Self {
        let mut owners = Self::default();
        for inventory in lan.inventories() {
            let names = if inventory.is_node() { &mut owners.nodes } else { &mut owners.scanners };
            names.extend(inventory.macs().map(|mac| (mac, inventory.name.clone())));
        }
        if let Some(status) = status {
            owners.node_addresses.clone_from(&status.node_addresses);
            for workload in &status.workloads {
                let name = format!("{}/{}", workload.namespace, workload.pod);
                owners.pods.insert(workload.ip, Pod { name, mac: workload.mac });
            }
        }
        // A MAC that is one Device's main MAC and another's second belongs to the first.
        for (key, device) in devices {
            if let Ok(mac) = device.spec.mac.parse() {
                owners.devices.entry(mac).or_insert_with(|| key.clone());
            }
        }
        for (key, device) in devices {
            for mac in device.spec.others() {
                // A repeater's MAC accounts only for the expected address, and hides nothing else behind it.
                match device.spec.expected().filter(|&expected| lan.relays(mac, expected)) {
                    Some(ip) => owners.relayed.entry((mac, ip)).or_insert_with(|| key.clone()),
                    None => owners.devices.entry(mac).or_insert_with(|| key.clone()),
                };
            }
        }
        owners
    }

    /// The first Device that claims a MAC at every address.
    pub(super) fn device_of_mac(&self, mac: Mac) -> Option<&ObjectKey> {
        self.devices.get(&mac)
    }

    /// The first Device that claims a binding.
    pub(super) fn device_of_binding(&self, binding: &MergedBinding) -> Option<&ObjectKey> {
        self.relayed.get(&(binding.mac, binding.ip)).or(self.device_of_mac(binding.mac))
    }

    /// The owner of a machine that has no binding.
    pub(super) fn of_mac(&self, mac: Mac) -> Option<Owner<'_>> {
        let node = self.nodes.get(&mac).map(|name| Owner::Node(name));
        let scanner = self.scanners.get(&mac).map(|name| Owner::Pod(name));
        node.or(scanner).or(self.device_of_mac(mac).map(Owner::Device))
    }

    /// A MAC that a node has reported wins over a pod, a pod over a Device, and a Device over a Node's address.
    pub(super) fn of_binding(&self, binding: &MergedBinding) -> Option<Owner<'_>> {
        let pod = self.pods.get(&binding.ip).filter(|pod| pod.mac.is_none_or(|mac| mac == binding.mac));
        let pod_name = pod.map(|pod| &pod.name).or(self.scanners.get(&binding.mac));
        let node = self.nodes.get(&binding.mac).map(|name| Owner::Node(name));
        node.or(pod_name.map(|name| Owner::Pod(name)))
            .or(self.device_of_binding(binding).map(Owner::Device))
            .or(self.node_addresses.get(&binding.ip).map(|name| Owner::Node(name)))
    }
}
