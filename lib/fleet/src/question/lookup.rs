//! Looking for a machine, for `whohas`.

use std::net::IpAddr;

use arpscope_model::State;
use serde::{Deserialize, Serialize};

use super::{Line, Lines, Question};
use crate::{Fleet, HeldAddress, LanView, MachineView, Search, Words};

/// A search. Which of its readings counts depends on all the LANs, so each gives what any reading finds.
#[derive(Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Lookup {
    /// The words to look for.
    pub typed: String,
}

/// A row that some reading of the search finds.
#[derive(Debug, Serialize, Deserialize)]
pub struct Candidate {
    /// The row.
    pub row: MachineView,
    /// The row's bindings, which its own JSON leaves out.
    bindings: Vec<HeldAddress>,
    /// The row's lines. If an IPv4 address was typed, only those with that address.
    pub lines: Lines,
}

impl Candidate {
    /// The words that the row can be found by.
    pub fn words(&self) -> Words {
        Words::of(&MachineView { bindings: self.bindings.clone(), ..self.row.clone() })
    }
}

/// What a search finds on one LAN.
#[derive(Debug, Serialize, Deserialize)]
pub struct Candidates {
    /// The rows.
    pub found: Vec<Candidate>,
    /// The lines of all the LAN's conflicts, if a candidate is in one.
    pub contested: Lines,
}

impl Question for Lookup {
    const PATH: &'static str = "/api/plugin/whohas";
    type Answer = Candidates;

    fn answer(&self, _: &Fleet, view: &LanView) -> Candidates {
        let search = Search::new(&self.typed, view.id().site());
        let site = view.id().site().unwrap_or_default();
        let candidate = |row: MachineView| {
            let words = Words::of(&row);
            search.readings().iter().find(|reading| reading.finds(site, &words))?;
            let mut lines = Line::of_rows(view, [row.clone()].into_iter());
            if let Ok(ip @ IpAddr::V4(_)) = self.typed.parse() {
                lines.retain(|line| line.ip == Some(ip));
            }
            Some(Candidate { bindings: row.bindings.clone(), row, lines: Lines(lines) })
        };
        let found: Vec<Candidate> = view.rows().filter_map(candidate).collect();
        let is_contested = |line: &Line| line.state == State::Conflict;
        let mut contested = Vec::new();
        if found.iter().flat_map(|candidate| &candidate.lines.0).any(is_contested) {
            contested.extend(Line::all(view).into_iter().filter(is_contested));
        }
        Candidates { found, contested: Lines(contested) }
    }
}
