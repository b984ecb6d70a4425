//! The model of a fleet that the controller, the plugin and the console share, so that they can't disagree.
//!
//! | Type | Is |
//! |---|---|
//! | [`Fleet`] | The index of every report, Site and Device. Watches feed it |
//! | [`Observer`] | A node's agent or an Arpscan's scanner, with the [`Inventory`] that it reported |
//! | [`Lan`] | The inventories of one Site's observers, merged |
//! | [`Blindness`] | Why a LAN is not observed |
//! | [`Wiring`] | A Site's Switches as a tree, and each MAC's port |
//! | [`LanView`] | A LAN together with its Site, Devices and Switches |
//! | [`MachineView`] | A row as people see it: a declared Device, or a machine that no Device claims |
//! | [`Column`], [`Search`], [`Counts`] | The one table, search and set of counts over those rows |
//! | [`Question`] | What the plugin asks of each LAN, of its own index or of a console |

#![forbid(unsafe_code)]

mod address_map;
mod column;
mod counts;
mod diagnosis;
mod export;
mod field;
mod freshness;
mod gauges;
mod grouped;
mod index;
mod lan;
mod observer;
pub mod own_fields;
mod question;
mod report;
mod search;
mod sight;
#[cfg(test)]
mod testing;
mod updates;
mod version;
mod view;
mod wiring;

pub use self::{
    address_map::{AddressMap, Claim},
    column::Column,
    counts::{Counts, Group},
    diagnosis::Diagnosis,
    export::{Export, ExportError},
    field::{Field, TooLong},
    freshness::Freshness,
    gauges::SiteGauges,
    grouped::Grouped,
    index::Fleet,
    lan::{Currency, Finding, Inventory, Lan, MergedBinding, UnknownReason, WatchedSegment},
    observer::{LanId, Observer, Reported, Staleness, unreachable_since},
    question::{
        AnswerPage, Answered, Candidate, Candidates, Filter, LabelSelector, Line, Lines, Lookup, Question, Register,
    },
    report::{CellKind, Heading, Report},
    search::{Reading, Search, Within, Words},
    sight::Blindness,
    updates::{Update, updates},
    version::Version,
    view::{
        Declared, HeldAddress, Intended, LanSnapshot, LanView, MachineView, Naming, PortFinding, PortMachine, PortView,
        Profile, Role,
    },
    wiring::{Branch, Wiring},
};
