//! The rules by which the register's past becomes reports. There is no I/O and no clock here, and times are seconds
//! since 1970. Each report takes in one Site after another, so that a large fleet is never in memory at once.

mod availability;
mod flakiest;
mod models;
mod period;
mod question;
mod register;
mod tally;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    availability::{AvailabilityReport, By},
    flakiest::FlakiestReport,
    models::ModelsReport,
    period::{Month, Period},
    question::Question,
    register::RegisterReport,
};
