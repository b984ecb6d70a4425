//! Planning: works out from the settings and the host's interfaces what to watch, and why anything can't be watched.

use std::{collections::BTreeMap, net::Ipv4Addr, time::Duration};

use arpscope_api::{Identify, MAX_INTERFACES, Mode, ResolvedInterface};
use arpscope_identity::AskingPace;
use arpscope_model::{Segment, Vlan};
use arpscope_notation::{AddressSet, Mac, Target};
use arpscope_scan::{Host, Interface, Intervals, MAX_TARGETS, Origin, Policy, Rate, Unusable};
use ipnet::Ipv4Net;

use crate::agent::{
    settings::{Priorities, ScanConfig},
    trouble::Trouble,
};

/// The IANA special-purpose ranges (RFC 6890) that a LAN can be in and the internet can't.
const NOT_PUBLIC: [Ipv4Net; 11] = {
    const fn net(a: u8, b: u8, c: u8, length: u8) -> Ipv4Net {
        Ipv4Net::new_assert(Ipv4Addr::new(a, b, c, 0), length)
    }
    [
        net(10, 0, 0, 8),
        net(100, 64, 0, 10),
        net(169, 254, 0, 16),
        net(172, 16, 0, 12),
        net(192, 0, 0, 24),
        net(192, 0, 2, 24),
        net(192, 168, 0, 16),
        net(198, 18, 0, 15),
        net(198, 51, 100, 24),
        net(203, 0, 113, 24),
        net(240, 0, 0, 4),
    ]
};

/// The plan for one segment, which is one VLAN of one interface.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct SegmentPlan {
    pub(super) segment: Segment,
    /// The segment as reports and metrics name it.
    pub(super) key: String,
    pub(super) identify: Identify,
    /// None while the interface can't be used.
    pub(super) watch: Option<Watch>,
}

impl SegmentPlan {
    /// Applies the controller's priorities, narrowing the targets to this node's share. The share always includes the
    /// node's own addresses and its gateways.
    pub(super) fn apply_priorities(&mut self, priorities: &Priorities) {
        let Some(Watch { policy, shared_from, gateways, .. }) = &mut self.watch else { return };
        policy.priority_macs = priorities.declared_macs.clone();
        let Some(left) = priorities.left_to_peers.get(&self.key) else { return };
        let left = left.without(&policy.own_addresses.iter().chain(&*gateways).copied().collect());
        let probe = policy.probe.without(&left);
        // An empty share is ignored: with nothing to probe, the agent could not tell whether its link works.
        if !probe.is_empty() {
            let listen = policy.listen.without(&left);
            *shared_from = Some(std::mem::replace(&mut policy.listen, listen));
            policy.probe = probe;
            policy.is_shared = true;
        }
    }

    fn give_up_asking_if_too_slow(&mut self) -> Option<Trouble> {
        let policy = &self.watch.as_ref().filter(|_| self.identify == Identify::Ask)?.policy;
        policy.rate.per_second().filter(|&rate| rate < AskingPace::MIN_RATE && !policy.probe.is_empty())?;
        self.identify = Identify::Listen;
        let remedy = format!("identify: Ask needs {} frames a second, so raise rate or lanRate", AskingPace::MIN_RATE);
        let message = format!("machines on {} are not asked what they are: {remedy}", self.key);
        Some(Trouble::new("NoRateToIdentify", message))
    }

    /// Stops probing if `holder_of` finds a machine that holds one of the source addresses that the probes borrow.
    pub(super) fn stop_if_source_taken(
        &mut self,
        holder_of: impl FnOnce(&[Ipv4Addr]) -> Option<(Ipv4Addr, Mac)>,
    ) -> Option<Trouble> {
        let watch = self.watch.as_mut().filter(|watch| !watch.policy.probe.is_empty())?;
        let (ip, mac) = holder_of(&watch.borrowed)?;
        watch.policy.probe = AddressSet::default();
        let cause = format!("{mac} holds {ip} there, which the probes would claim: set its sourceIP and targets");
        Some(Trouble::new("SourceAddressTaken", format!("{} is only listened to, since {cause}", self.key)))
    }
}

/// How a segment is watched while its interface is usable.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Watch {
    pub(super) interface: Interface,
    pub(super) port: u32,
    pub(super) origin: Option<Origin>,
    /// The untagged addresses that probes are sent from, when the node has no address on the VLAN.
    pub(super) borrowed: Vec<Ipv4Addr>,
    /// The subnets in which the node has an address on this segment.
    pub(super) subnets: Vec<Ipv4Net>,
    /// Every address that the settings exclude, whether or not it is a target.
    pub(super) excluded: AddressSet,
    /// The node's default gateways, on this segment or any other.
    pub(super) gateways: Vec<Ipv4Addr>,
    pub(super) dhcp_probe: Option<Duration>,
    pub(super) policy: Policy,
    /// If the policy covers only this node's share, all the addresses that the node would watch without peers.
    pub(super) shared_from: Option<AddressSet>,
}

/// The plans for all segments, and the problems that planning found.
#[derive(Debug, Default)]
pub(super) struct NodePlan {
    pub(super) plans: Vec<SegmentPlan>,
    /// The limit for all ports together. It is set only if the node's share is less than one frame a second for each
    /// port.
    pub(super) node_rate: Option<Rate>,
    /// The problems that keep the agent from being Ready.
    pub(super) not_ready: Vec<Trouble>,
    /// The reasons why some targets are not probed. They set `ListenOnly`.
    pub(super) listen_only: Vec<Trouble>,
    /// Valid settings that look like a mistake. They set `SettingsSuspect`.
    pub(super) settings_warnings: Vec<Trouble>,
}

pub(super) struct Planner<'a> {
    pub(super) config: &'a ScanConfig,
    pub(super) host: &'a Host,
    pub(super) gateways: &'a [Ipv4Addr],
    /// The interfaces that are watched already. They stay in the plan through an outage, even if only a glob or the
    /// default chose them: a dead LAN port must not make the agent scan an LTE uplink instead.
    pub(super) watched: &'a [String],
    pub(super) previous_default: Option<&'a str>,
    pub(super) max_bindings: usize,
}

impl Planner<'_> {
    pub(super) fn default_name(&self) -> &str {
        let [eth0, default_routes] =
            [self.host.eth0(), self.host.default_routes()].map(|found| found.map(|interface| interface.name.as_str()));
        // The first release may have stored `ovs-system`, the master of Open vSwitch's ports, which is on no LAN.
        eth0.or(self.previous_default.filter(|&name| name != "ovs-system")).or(default_routes).unwrap_or("eth0")
    }

    pub(super) fn plan(&self) -> NodePlan {
        let mut out = NodePlan::default();
        let default = [ResolvedInterface { name: self.default_name().to_owned(), ..ResolvedInterface::default() }];
        let wanted = &self.config.settings.interfaces;
        for entry in if wanted.is_empty() { &default[..] } else { wanted } {
            if entry.is_glob() {
                self.add_matches(entry, &mut out);
            } else if let Err(trouble) = self.add(entry, &entry.name, &mut out) {
                out.not_ready.push(trouble);
            }
        }
        if out.plans.len() > MAX_INTERFACES {
            out.plans.truncate(MAX_INTERFACES);
            let message = format!("only the first {MAX_INTERFACES} are watched: narrow the globs");
            out.not_ready.push(Trouble::new("TooManyInterfaces", message));
        }
        out.node_rate = self.divide_memory_and_rate(&mut out.plans);
        for plan in &mut out.plans {
            out.settings_warnings.extend(plan.give_up_asking_if_too_slow());
        }
        if self.config.settings.dhcp_probe.is_some() && self.config.settings.identify == Identify::Off {
            let message =
                "no DHCP probe is sent, since identify: Off reads no answer: set it to Listen, or drop dhcpProbe";
            out.settings_warnings.push(Trouble::new("DhcpNotRead", message));
        }
        out.listen_only.extend(self.config.listen_only.clone());
        out
    }

    /// Adds the interfaces that a glob matches. The agent is Ready as long as any one of them is usable.
    fn add_matches(&self, entry: &ResolvedInterface, out: &mut NodePlan) {
        let matching = self.host.matching(&entry.name);
        let glob = wildmatch::WildMatch::new(&entry.name);
        let usable = matching
            .iter()
            .filter(|interface| self.check(entry, interface).is_ok())
            .map(|interface| interface.name.as_str());
        let could_return = |name: &&str| match self.host.named(name) {
            Some(interface) => matching.contains(&interface) && self.check(entry, interface).is_err(),
            None => glob.matches(name),
        };
        let names = usable.chain(self.watched.iter().map(String::as_str).filter(could_return));
        let results: Vec<_> = names.map(|name| self.add(entry, name, out)).collect();
        if results.iter().all(Result::is_err) {
            let never_usable = matching.iter().find_map(|interface| self.check(entry, interface).err());
            let never_usable =
                || self.trouble_for(&never_usable.unwrap_or_else(|| Unusable::Missing(entry.name.clone())));
            out.not_ready.push(results.into_iter().find_map(Result::err).unwrap_or_else(never_usable));
        }
    }

    fn is_active(&self) -> bool {
        self.config.settings.mode == Mode::Active && self.config.listen_only.is_none()
    }

    fn check(&self, entry: &ResolvedInterface, interface: &Interface) -> Result<(), Unusable> {
        let needs_address = entry.targets.is_none() || (self.is_active() && entry.source_ip.is_none());
        self.on_vlan(entry, interface).as_ref().unwrap_or(interface).check(needs_address)
    }

    /// The interface with the node's addresses on the entry's VLAN, if it has any there.
    fn on_vlan(&self, entry: &ResolvedInterface, interface: &Interface) -> Option<Interface> {
        self.host.on_vlan(interface, Vlan::new(entry.vlan?)?)
    }

    fn trouble_for(&self, cause: &Unusable) -> Trouble {
        let (reason, remedy) = match cause {
            Unusable::Missing(_) | Unusable::NoArp(_) => ("InterfaceNotFound", "name another in interfaces"),
            Unusable::Down(_) => ("LinkDown", "check its cable, and whether the switch has shut its port"),
            Unusable::NoAddress(_) => ("NoAddress", "give it one, or set its sourceIP and targets"),
        };
        Trouble::new(reason, format!("{cause}: {remedy} ({})", self.host.alternatives()))
    }

    fn add(&self, entry: &ResolvedInterface, name: &str, out: &mut NodePlan) -> Result<(), Trouble> {
        let NodePlan { plans, listen_only, settings_warnings, .. } = out;
        let vlan = entry.vlan.and_then(Vlan::new);
        let segment = Segment::new(name, vlan);
        let key = segment.to_string();
        let index = plans.iter().position(|plan| plan.key == key).unwrap_or_else(|| {
            plans.push(SegmentPlan { segment, key, identify: self.config.settings.identify, watch: None });
            plans.len() - 1
        });
        let interface = self.host.named(name).ok_or_else(|| self.trouble_for(&Unusable::Missing(name.to_owned())))?;
        self.check(entry, interface).map_err(|cause| self.trouble_for(&cause))?;
        // If two entries name one interface, their targets are combined.
        let watch = plans[index].watch.get_or_insert_with(|| self.watch(entry, interface, vlan));
        if watch.origin != Origin::new(&watch.interface, vlan, entry.source_ip) {
            return Err(Trouble::new(
                "InvalidSettings",
                format!("two entries of interfaces give {name} different sourceIPs: keep one"),
            ));
        }
        self.add_targets(entry, watch, listen_only);
        if let Some(warning) = settings_warning(entry, watch).filter(|warning| !settings_warnings.contains(warning)) {
            settings_warnings.push(warning);
        }
        Ok(())
    }

    fn watch(&self, entry: &ResolvedInterface, interface: &Interface, vlan: Option<Vlan>) -> Watch {
        let settings = &self.config.settings;
        let intervals = Intervals {
            sweep: settings.sweep_interval,
            refresh: settings.refresh_interval,
            offline_after: settings.offline_after,
            forget_after: settings.forget_after,
        };
        // The interface's untagged addresses are not on the tagged VLAN.
        let own_addresses = interface.addresses.iter().map(Ipv4Net::addr).filter(|_| vlan.is_none()).collect();
        let on_vlan = self.on_vlan(entry, interface);
        let borrows = vlan.is_some() && on_vlan.is_none() && entry.source_ip.is_none();
        let interface = on_vlan.as_ref().unwrap_or(interface);
        Watch {
            interface: interface.clone(),
            subnets: if vlan.is_none() || on_vlan.is_some() { interface.addresses.clone() } else { Vec::new() },
            excluded: settings.exclude.clone(),
            gateways: self.gateways.to_vec(),
            dhcp_probe: settings.dhcp_probe.filter(|_| settings.identify != Identify::Off),
            port: self.host.port(interface),
            origin: Origin::new(interface, vlan, entry.source_ip),
            borrowed: interface.addresses.iter().map(Ipv4Net::addr).filter(|_| borrows).collect(),
            policy: Policy { mac: interface.mac, own_addresses, intervals, ..Policy::default() },
            shared_from: None,
        }
    }

    fn add_targets(&self, entry: &ResolvedInterface, watch: &mut Watch, listen_only: &mut Vec<Trouble>) {
        let name = &watch.interface.name;
        let subnet = |subnet: Ipv4Net| (Some(subnet), AddressSet::usable([Target::Network(subnet)]));
        let parts = match &entry.targets {
            Some(targets) => vec![(None, targets.clone())],
            None => watch.interface.subnets().into_iter().map(subnet).collect(),
        };
        for (subnet, addresses) in parts {
            watch.policy.listen = watch.policy.listen.union(&addresses);
            let probe = watch.policy.probe.union(&addresses.without(&self.config.settings.exclude));
            let what = subnet.map_or_else(|| "the list of targets".to_owned(), |subnet| subnet.to_string());
            if !self.is_active() {
                continue;
            } else if subnet.is_some_and(|subnet| !NOT_PUBLIC.iter().any(|range| range.contains(&subnet))) {
                listen_only.push(Trouble::new(
                    "PublicSubnet",
                    format!("{what} on {name} is publicly routable: name it in targets to probe it"),
                ));
            } else if probe.len() > MAX_TARGETS {
                let message =
                    format!("{what} on {name} is past the limit of {MAX_TARGETS} addresses: name narrower targets");
                listen_only.push(Trouble::new("TooManyTargets", message));
            } else {
                watch.policy.probe = probe;
            }
        }
    }

    /// Divides the memory among the segments, and the node's share of the Site's rate among the ports. If a port would
    /// get less than one frame a second, returns the rate that all ports must keep to together.
    fn divide_memory_and_rate(&self, plans: &mut [SegmentPlan]) -> Option<Rate> {
        let capacity = self.max_bindings / plans.len().max(1);
        let probing =
            plans.iter().filter_map(|plan| plan.watch.as_ref()).filter(|watch| !watch.policy.probe.is_empty());
        let mut segments_by_port: BTreeMap<u32, u32> = BTreeMap::new();
        for watch in probing {
            *segments_by_port.entry(watch.port).or_default() += 1;
        }
        let ports = segments_by_port.len().max(1) as u32;
        let rate = self.config.settings.rate.min(self.config.rate_share.map_or(u32::MAX, |share| share / ports));
        let node_rate = self.config.rate_share.filter(|&share| share < ports).map(Rate::at_least_one);
        for watch in plans.iter_mut().filter_map(|plan| plan.watch.as_mut()) {
            watch.policy.capacity = capacity;
            watch.policy.rate = Rate::at_least_one(rate);
            let sharing = segments_by_port.iter().filter(|&(&port, _)| node_rate.is_some() || port == watch.port);
            watch.policy.sharers = sharing.map(|(_, segments)| segments).sum();
        }
        node_rate
    }
}

fn settings_warning(entry: &ResolvedInterface, watch: &Watch) -> Option<Trouble> {
    let name = &watch.interface.name;
    if let Some((vlan, ip)) = entry.vlan.zip(watch.borrowed.first()).filter(|_| !watch.policy.probe.is_empty()) {
        let risk = "which can divert or fault a device that holds it there: set its sourceIP and targets";
        return Some(Trouble::new(
            "BorrowedAddress",
            format!("{name} has no address on VLAN {vlan}, so its probes claim {ip}, {risk}"),
        ));
    }
    (entry.targets.is_none() && watch.interface.is_alone()).then(|| {
        Trouble::new(
            "NothingToScan",
            format!("{name} has only a /32 and no on-link route, so there is nothing to scan: set its targets"),
        )
    })
}

#[cfg(test)]
mod tests {
    use arpscope_api::ScanSettings;

    use super::*;

    fn host(interfaces: &[(&str, &[&str])]) -> Host {
        let interface = |(index, (name, addresses)): (u32, &(&str, &[&str]))| {
            Interface::ethernet(
                name,
                index,
                Mac([2, 0, 0, 0, 0, 1]),
                addresses.iter().map(|address| address.parse().unwrap()).collect(),
            )
        };
        Host { interfaces: (1..).zip(interfaces).map(interface).collect(), default_route: Some(1) }
    }

    fn plan(host: &Host, json: &str, previous_default: Option<&str>) -> NodePlan {
        let config = ScanConfig {
            settings: ScanSettings::from_json(json).unwrap().parse().unwrap(),
            rate_share: None,
            listen_only: None,
        };
        Planner {
            gateways: &[[198, 18, 0, 1].into()],
            config: &config,
            host,
            watched: &[],
            previous_default,
            max_bindings: 1000,
        }
        .plan()
    }

    fn sizes(plans: &NodePlan) -> Vec<(&str, u64, u64)> {
        let policies = plans.plans.iter().map(|plan| (plan.key.as_str(), &plan.watch.as_ref().unwrap().policy));
        policies.map(|(key, policy)| (key, policy.listen.len(), policy.probe.len())).collect()
    }

    #[test]
    fn a_public_subnet_is_probed_only_if_targets_names_it() {
        let host = host(&[("eth0", &["198.20.0.5/24", "198.18.0.5/24"])]);
        let plans = plan(&host, "{}", None);
        assert_eq!((sizes(&plans), plans.listen_only[0].reason), (vec![("eth0", 508, 254)], "PublicSubnet"));
        let plans = plan(&host, r#"{"interfaces": [{"name": "eth0", "targets": ["198.20.0.0/25"]}]}"#, None);
        assert_eq!((sizes(&plans), plans.listen_only.len()), (vec![("eth0", 126, 126)], 0));
    }

    #[test]
    fn a_subnet_past_the_limit_is_only_listened_to() {
        let plans = plan(&host(&[("eth0", &["10.0.0.5/8"])]), "{}", None);
        assert_eq!((sizes(&plans), plans.listen_only[0].reason), (vec![("eth0", 16_777_214, 0)], "TooManyTargets"));
    }

    #[test]
    fn globs_and_vlans_each_get_a_plan() {
        let host = host(&[("en1", &["198.18.0.5/24"]), ("en2", &[]), ("cni0", &["198.19.0.1/24"])]);
        let json = r#"{"interfaces": [{"name": "*"}, {"name": "en1", "vlan": 10}], "exclude": ["198.18.0.16/28"]}"#;
        let plans = plan(&host, json, None);
        assert_eq!((sizes(&plans), plans.not_ready.len()), (vec![("en1", 254, 238), ("en1.10", 254, 238)], 0));
    }

    #[test]
    fn a_share_keeps_the_nodes_own_address_and_its_gateway_and_is_never_empty() {
        let host = host(&[("eth0", &["198.18.0.5/24"])]);
        for (settings, left, expected) in
            [("{}", "198.18.0.0/25", (129, 129)), (r#"{"exclude": ["198.18.0.0/28"]}"#, "198.18.0.0/24", (254, 239))]
        {
            let left_to_peers = [("eth0".to_owned(), AddressSet::all([left.parse().unwrap()]))].into();
            let mut plans = plan(&host, settings, None);
            plans.plans[0].apply_priorities(&Priorities { left_to_peers, ..Priorities::default() });
            assert_eq!(sizes(&plans), [("eth0", expected.0, expected.1)]);
        }
    }

    #[test]
    fn a_vanished_eth0_does_not_turn_the_agent_on_the_uplink() {
        let host = host(&[("wwan0", &["100.64.0.9/24"])]);
        assert_eq!(plan(&host, "{}", None).plans[0].key, "wwan0");
        let plans = plan(&host, "{}", Some("eth0"));
        assert_eq!((plans.plans[0].key.as_str(), plans.not_ready[0].reason), ("eth0", "InterfaceNotFound"));
    }

    #[test]
    fn an_interface_that_a_glob_chose_is_kept_while_it_waits_for_a_lease() {
        let settings = ScanSettings::from_json(r#"{"interfaces": [{"name": "eth*"}]}"#).unwrap().parse().unwrap();
        let config = ScanConfig { settings, rate_share: None, listen_only: None };
        let watched = ["eth1".to_owned()];
        let host = host(&[("eth0", &[]), ("eth1", &[])]);
        let plans = Planner {
            gateways: &[],
            config: &config,
            host: &host,
            watched: &watched,
            previous_default: None,
            max_bindings: 1,
        }
        .plan();
        assert_eq!(
            plans.plans,
            [SegmentPlan {
                segment: Segment::new("eth1", None),
                key: "eth1".into(),
                identify: Identify::Listen,
                watch: None
            }]
        );
        assert!(plans.not_ready[0].message.starts_with("eth1 has no IPv4 address"));
    }
}
