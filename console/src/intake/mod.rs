//! The rules by which a hub takes another cluster's reports: how much, how often, under what names, and when the cluster
//! counts as heard. There is no I/O here.

pub(crate) mod amend;
mod budget;
mod contact;
mod gate;
mod limits;
mod object;
mod refusal;

#[cfg(test)]
pub(crate) use self::limits::weight;
pub(crate) use self::{
    budget::Budget,
    contact::{Contact, Heard},
    gate::Gate,
    limits::{Limits, MAX_BODY_BYTES},
    object::Object,
    refusal::Refusal,
};
