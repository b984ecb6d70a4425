//! A device in JSON, as `scan -o json` and the agent's `/devices` both give it.

use std::{borrow::Cow, net::Ipv4Addr};

use arpscope_model::Vlan;
use arpscope_notation::Mac;
use arpscope_scan::{Found, Vendors};

#[derive(Debug, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Listing<'a> {
    pub(crate) ip: Ipv4Addr,
    pub(crate) mac: Mac,
    pub(crate) vendor: Option<Cow<'a, str>>,
    pub(crate) interface: Option<&'a str>,
    pub(crate) vlan: Option<u16>,
    pub(crate) rtt_micros: Option<u32>,
    pub(crate) flags: Vec<&'static str>,
}

impl<'a> Listing<'a> {
    pub(crate) fn new(found: &Found, interface: Option<&'a str>, vendors: &'a Vendors) -> Self {
        Self {
            ip: found.ip,
            mac: found.mac,
            vendor: vendors.lookup(found.mac),
            interface,
            vlan: found.vlan.map(Vlan::id),
            rtt_micros: found.rtt_micros,
            flags: found.flags.iter().map(|flag| flag.name()).collect(),
        }
    }
}
