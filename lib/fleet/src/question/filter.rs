//! The flags that pick rows of the inventory, for `devices` and `adopt`.

use std::{collections::HashSet, net::IpAddr};

use arpscope_model::State;
use serde::{Deserialize, Serialize};

use super::{LabelSelector, Line, Lines, Question, is_default};
use crate::{Fleet, Group, LanId, LanView, MachineView, Role};

/// Which lines of the inventory to list.
#[derive(Debug, Default, clap::Args, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
#[command(about = None, long_about = None)]
pub struct Filter {
    /// Only those that this node lists
    #[arg(long, value_name = "NAME")]
    #[serde(skip_serializing_if = "is_default")]
    pub node: Option<String>,

    /// Only those in this state: Online, Offline, Conflict or Unknown
    #[arg(long, value_delimiter = ',', value_parser = state)]
    #[serde(skip_serializing_if = "is_default")]
    pub state: Vec<State>,

    /// Only those whose vendor contains this, in any case
    #[arg(long, value_name = "TEXT")]
    #[serde(skip_serializing_if = "is_default")]
    vendor: Option<String>,

    /// Only the machines that the Site counts as unknown. With --state, also those that no longer answer
    #[arg(long)]
    #[serde(skip_serializing_if = "is_default")]
    unknown: bool,

    /// Only the guests that answer. With --state, also those that no longer do
    #[arg(long, conflicts_with_all = ["unknown", "stray"])]
    #[serde(skip_serializing_if = "is_default")]
    pub guests: bool,

    /// Only those of this type, such as Camera or Printer, in any case
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    #[serde(skip_serializing_if = "is_default")]
    kinds: Vec<String>,

    /// Only strays: those heard only from outside the targets, or asking for DHCP in vain. With --state, also those
    /// that are no longer heard
    #[arg(long)]
    #[serde(skip_serializing_if = "is_default")]
    pub stray: bool,

    /// Only those with these labels. Each has its Site's, and its own if it is a Device or a node
    #[arg(short = 'l', long)]
    #[serde(skip_serializing_if = "is_default")]
    selector: Option<LabelSelector>,
}

fn state(text: &str) -> Result<State, &'static str> {
    text.parse().or(Err("write Online, Offline, Conflict or Unknown"))
}

impl Filter {
    /// The groups that `--unknown`, `--guests` and `--stray` ask for, each with its role.
    fn groups(&self) -> impl Iterator<Item = (Group, Role)> {
        let unknown = self.unknown.then_some((Group::Unknown, Role::Unknown));
        let guests = self.guests.then_some((Group::Guests, Role::Guest));
        let strays = self.stray.then_some((Group::Strays, Role::Stray));
        [unknown, guests, strays].into_iter().flatten()
    }

    fn admits_row(&self, fleet: &Fleet, view: &LanView, row: &MachineView) -> bool {
        // A group holds only machines that answer, as in the Site's status. `--state` can ask for the silent ones.
        let is_in = |(group, role): (Group, Role)| {
            if self.state.is_empty() { group.contains(row) } else { row.profile.role == role }
        };
        let is_selected = |selector: &LabelSelector| selector.selects(fleet, view, row);
        self.groups().all(is_in) && self.selector.as_ref().is_none_or(is_selected)
    }

    fn admits_line(&self, line: &Line) -> bool {
        let has_vendor = |wanted: &String| {
            line.vendor.as_ref().is_some_and(|vendor| vendor.to_lowercase().contains(&wanted.to_lowercase()))
        };
        let kind = line.machine.as_ref().and_then(|machine| machine.facts.kind.as_deref());
        let is_of_kind = |wanted: &String| kind.is_some_and(|kind| kind.eq_ignore_ascii_case(wanted));
        let is_former_address = line.is_bound && line.seen_by.is_empty();
        let is_in_state = if self.state.is_empty() {
            !is_former_address || self.groups().next().is_none()
        } else {
            self.state.contains(&line.state)
        };
        is_in_state
            && self.vendor.as_ref().is_none_or(has_vendor)
            && (self.kinds.is_empty() || self.kinds.iter().any(is_of_kind))
    }
}

impl Question for Filter {
    const PATH: &'static str = "/api/plugin/devices";
    type Answer = Lines;

    fn concerns(&self, fleet: &Fleet, lan_id: &LanId) -> bool {
        let is_there = |node: &String| fleet.observer_named(node).is_some_and(|observer| observer.lan_id() == lan_id);
        self.node.as_ref().is_none_or(is_there)
    }

    fn answer(&self, fleet: &Fleet, view: &LanView) -> Lines {
        let mut lines = Line::of_rows(view, view.rows().filter(|row| self.admits_row(fleet, view, row)));
        lines.retain(|line| self.admits_line(line));
        if let Some(node) = &self.node {
            let reported = fleet.observer_named(node).and_then(|observer| observer.reported());
            let listed: HashSet<_> = reported.iter().flat_map(|reported| reported.inventory.bindings()).collect();
            lines.retain(|line| match line.ip {
                Some(IpAddr::V4(ip)) if line.is_bound => listed.contains(&(ip, line.mac)),
                _ => line.seen_by.contains(node),
            });
        }
        Lines(lines)
    }
}
