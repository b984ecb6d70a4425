//! The resources of `edge.arpscope.dev/v1alpha1`. Doc comments here become the CRDs' field descriptions.

// Clippy takes two printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

mod arpscan;
mod crd;
mod device;
mod guests;
mod journal;
mod node_config;
mod report;
mod settings;
mod site;
mod written;

pub use self::{
    arpscan::*,
    crd::crds,
    device::*,
    guests::GuestRule,
    journal::*,
    node_config::*,
    report::*,
    settings::*,
    site::*,
    written::{Written, addresses, ranges},
};

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
