//! Power over Ethernet (RFC 3621).

use std::collections::BTreeMap;

use arpscope_model::{Label, Poe};

use super::{
    ports::Interfaces,
    vendor::{IfIndex, Vendor},
};
use crate::{mib::POE_STATUS, tables::View};

/// The meaning of pethPsePortDetectionStatus. Its `otherFault` is left out: many switches give that for any device which
/// takes no power.
pub(crate) fn poe_state(status: u32) -> Poe {
    match status {
        3 => Poe::Delivering,
        4 => Poe::Fault,
        _ => Poe::Off,
    }
}

/// Each port's PoE. The standard doesn't say which interface a row is of, so a row counts only if one port's name fits it.
pub(super) fn by_interface(
    main: &View,
    interfaces: &Interfaces<'_>,
    names: &BTreeMap<IfIndex, Label>,
    vendor: &dyn Vendor,
) -> BTreeMap<IfIndex, Poe> {
    if let Some(poe) = vendor.poe(main) {
        return poe;
    }
    // The ports by the last number in their names, each with the first, which in a stack is the member's.
    let mut by_number: BTreeMap<u32, Vec<(IfIndex, u32)>> = BTreeMap::new();
    for (&interface, name) in names.iter().filter(|&(&interface, _)| interfaces.is_ethernet(interface)) {
        let numbers: Vec<u32> =
            name.split(|c: char| !c.is_ascii_digit()).filter_map(|digits| digits.parse().ok()).collect();
        if let (Some(&first), Some(&last)) = (numbers.first(), numbers.last()) {
            by_number.entry(last).or_default().push((interface, first));
        }
    }
    let interface_of = |group: u32, port: u32| {
        let mut fitting = by_number.get(&port)?.clone();
        if fitting.len() > 1 {
            fitting.retain(|&(_, member)| member == group);
        }
        if fitting.len() > 1 {
            fitting.retain(|&(interface, _)| interfaces.of_bridge_port(None, port) == Some(interface));
        }
        if let [(interface, _)] = fitting[..] { Some(interface) } else { None }
    };
    let rows = main.rows(POE_STATUS).filter_map(|(index, status)| match *index {
        [group, port] => Some((interface_of(group, port)?, poe_state(status.number()?))),
        _ => None,
    });
    rows.collect()
}
