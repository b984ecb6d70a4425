//! The modules of Sites and Arpscans. To add one, write its file and name it in a list below.

mod access;
mod baseline;
mod client;
mod hosts;
mod node_settings;
mod pipeline;
mod pod;
mod poller;
mod scanner;
mod scanner_access;

use arpscope_api::{Arpscan, Site};

pub(crate) use self::pipeline::{Context, Module, run};

pub(crate) const FOR_SITE: &[&dyn Module<Site>] =
    &[&node_settings::NodeSettings, &hosts::Hosts, &client::Client, &baseline::Baseline, &poller::Poller];
pub(crate) const FOR_ARPSCAN: &[&dyn Module<Arpscan>] = &[&scanner_access::ScannerAccess, &scanner::Scanner];
