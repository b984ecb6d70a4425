//! A device in JSON, as `scan -o json` and the agent's `/devices` both give it.

use std::{borrow::Cow, net::Ipv4Addr};

use arpscope_model::{Binding, Flags, Machine, Vlan};
use arpscope_notation::Mac;
use arpscope_scan::Vendors;

#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing<'a> {
    pub(crate) ip: Ipv4Addr,
    pub(crate) mac: Mac,
    pub(crate) vendor: Option<Cow<'a, str>>,
    pub(crate) interface: Option<&'a str>,
    pub(crate) vlan: Option<u16>,
    pub(crate) rtt_micros: Option<u32>,
    pub(crate) flags: Flags,
}

impl<'a> Listing<'a> {
    pub(crate) fn new(binding: &Binding, interface: Option<&'a str>, vlan: Option<Vlan>, vendors: &'a Vendors) -> Self {
        let Binding { ip, mac, rtt_micros, flags, .. } = *binding;
        Self { ip, mac, vendor: vendors.lookup(mac), interface, vlan: vlan.map(Vlan::id), rtt_micros, flags }
    }
}

/// A machine in JSON, as `scan -o json` and the agent's `/devices` both give it.
#[derive(Debug, serde::Serialize)]
pub(crate) struct MachineListing<'a> {
    pub(crate) mac: Mac,
    pub(crate) interface: Option<&'a str>,
    pub(crate) vlan: Option<u16>,
    #[serde(flatten)]
    pub(crate) machine: &'a Machine,
}
