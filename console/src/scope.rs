//! Which Sites an answer may cover.

use std::collections::BTreeSet;

/// The Sites that someone may see.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Scope {
    All,
    Sites(BTreeSet<String>),
}

impl Scope {
    pub(crate) fn of(site: &str) -> Self {
        Self::Sites([site.to_owned()].into())
    }

    pub(crate) fn includes(&self, site: &str) -> bool {
        match self {
            Self::All => true,
            Self::Sites(sites) => sites.contains(site),
        }
    }
}
