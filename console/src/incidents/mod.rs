//! The rules by which a Site's troubles become incidents, one for each cause. There is no I/O and no clock here.
//!
//! [`review`] compares a [`Situation`] with the Site's [`Casebook`], and [`announce`] says who must be told what. Times are
//! seconds since 1970.

mod alarm;
mod announce;
mod casebook;
mod culprit;
mod diagnosis;
mod incident;
mod outage;
mod review;
mod situation;
mod standing;
mod summary;
#[cfg(test)]
mod tests;

pub(crate) use self::{
    announce::{Audience, Message, News, announce},
    casebook::{Casebook, Maintenance, Memory, REOPENS_WITHIN},
    incident::{Acknowledgement, Incident, Severity},
    review::review,
    situation::{Contact, Situation},
    summary::{Kind, Summary},
};
