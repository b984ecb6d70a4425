//! A Site's rows, filtered and sorted as the query says. The Site page and its exports show the same ones.

use std::cmp::Reverse;

use arpscope_fleet::{Group, LanView, Role, Search, Words};
use arpscope_notation::text::quoted;

use super::wording::MachineRow;
use crate::web::{
    Console, Failure,
    params::Params,
    query::{Given, MachineQuery, Typed},
};

/// How many rows the page shows at once.
pub(super) const A_PAGE: usize = 250;

pub(super) fn view(console: &Console, site: &str) -> Result<LanView, Failure> {
    let view = console.index.view(site);
    if view.site().is_none() {
        let message = format!("There is no Site named {}. Search finds what it once had.", quoted(site));
        return Err(Failure::not_found(message));
    }
    Ok(view)
}

pub(super) fn all(view: &LanView) -> Vec<MachineRow> {
    let site = view.id().site().unwrap_or_default();
    view.rows().map(|row| MachineRow { site: site.to_owned(), view: row }).collect()
}

/// Applies the search, the role and the type.
pub(super) fn narrow(machines: &mut Vec<MachineRow>, site: &str, params: &Params) -> Result<(), Failure> {
    let query: MachineQuery = params.parse()?;
    if let Some(Given(Typed(typed))) = query.q {
        Search::new(&typed, [site]).narrow(machines, |machine| (site, Words::of(&machine.view)));
    }
    if let Some(Given(role)) = query.role {
        machines.retain(|machine| machine.view.profile.role == role);
    }
    if let Some(wanted) = query.kind {
        let is_of_kind = |machine: &MachineRow| {
            machine.view.profile.facts.kind.as_ref().is_some_and(|kind| kind.eq_ignore_ascii_case(&wanted))
        };
        machines.retain(is_of_kind);
    }
    Ok(())
}

/// Applies the group and the order. A minus before a column's name reverses the order.
pub(super) fn arrange(machines: &mut Vec<MachineRow>, params: &Params) {
    if let Ok(group) = params.text("show").parse::<Group>() {
        machines.retain(|machine| group.contains(&machine.view));
    }
    machines.sort_by_key(|machine| {
        let address = machine.view.profile.addresses.first().copied();
        (address.is_none(), address)
    });
    let sort = params.text("sort");
    match sort.trim_start_matches('-') {
        "name" => machines
            .sort_by_cached_key(|machine| (machine.view.profile.title().is_none(), machine.title().to_lowercase())),
        "address" => {}
        "role" => machines.sort_by_key(|machine| machine.view.profile.role),
        "since" => machines.sort_by_key(|machine| Reverse(machine.since())),
        _ => machines.sort_by_key(by_need),
    }
    if sort.starts_with('-') {
        machines.reverse();
    }
}

/// A sort key that puts first what someone should look at.
fn by_need(machine: &MachineRow) -> impl Ord + use<> {
    let view = &machine.view;
    let needs = (Group::Missing.contains(view), Group::Conflicts.contains(view), machine.is_unaccounted());
    (Reverse(needs), view.profile.role == Role::Guest, view.profile.state.by_presence())
}
