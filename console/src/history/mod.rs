//! The rules by which reports become history, and by which history is read back. There is no I/O and no clock here.
//!
//! Times are seconds since 1970.

mod cursor;
mod erased;
mod faults;
mod gaps;
mod inbox;
mod ledger;
mod overruled;
mod pass;
mod reconcile;
mod record;
mod silence;
mod snapshot;
mod stays;
mod swaps;
#[cfg(test)]
mod tests;
mod timeline;

pub(crate) use self::{
    cursor::Cursor,
    inbox::{Inbox, Position, Request, asked_of},
    ledger::Ledger,
    pass::record,
    record::Record,
    snapshot::{Liveness, ObserverJournal, SiteSnapshot},
    stays::{Stay, stays},
    timeline::{Availability, Interval, MachineHistory, Outage, Timeline},
};
