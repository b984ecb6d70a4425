//! The resources of `edge.arpscope.dev/v1alpha1`.
//!
//! The doc comments on these types and their fields become the CRDs' descriptions, so write them for users. Put notes
//! for programmers in `//` comments.
//!
//! For a field of type `Option<SomeEnum>`, kube's `OptionalEnum` transform replaces the field's description with the
//! enum's. Such a field keeps its own with `#[schemars(with = "SomeEnum", default)]`, where `default` keeps it optional.

// Clippy takes two printer columns of one type for a repeated attribute.
#![allow(clippy::duplicated_attributes)]

mod arpscan;
mod backlog;
mod crd;
mod device;
mod edge_cluster;
mod erasure;
mod guests;
mod journal;
mod node_config;
mod overview;
mod report;
mod settings;
mod site;
mod switch;
mod written;

use arpscope_model::is_default;

pub use self::{
    arpscan::*,
    backlog::BacklogPart,
    crd::crds,
    device::*,
    edge_cluster::*,
    erasure::{Erasure, ErasureOutcome, Historian},
    guests::GuestRule,
    journal::*,
    node_config::*,
    overview::Overview,
    report::*,
    settings::*,
    site::*,
    switch::*,
    written::{Written, addresses, ranges},
};
