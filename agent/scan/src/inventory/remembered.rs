//! An inventory from before a restart.

use arpscope_model::Binding;
use arpscope_notation::AddressSet;

use super::entry::Evidence;
use crate::SavedSweep;

/// The saved inventory that a monitor resumes from.
#[derive(Clone, Debug)]
pub struct Remembered {
    pub(super) bindings: Vec<Binding>,
    /// The evidence to assume for the bindings that are not marked as confirmed.
    pub(super) unconfirmed: Evidence,
    /// The addresses that a finished sweep had asked for.
    pub(super) asked: AddressSet,
    /// The sweeps that were under way.
    pub(super) places: Vec<SavedSweep>,
}

impl Remembered {
    /// Resumes from bindings exactly as a monitor gave them.
    pub fn exact(bindings: Vec<Binding>, first_sweep_done: bool) -> Self {
        let asked = first_sweep_done.then_some(0..=u32::MAX).into_iter().collect();
        Self { bindings, unconfirmed: Evidence::Overheard, asked, places: Vec::new() }
    }

    /// Resumes from a report's bindings, which may have been confirmed without being marked so. A binding must answer a
    /// probe to be confirmed again. But if they all stay silent, the link is suspected before the devices are.
    pub fn reported(bindings: Vec<Binding>, first_sweep_done: bool) -> Self {
        Self { unconfirmed: Evidence::Reported, ..Self::exact(bindings, first_sweep_done) }
    }

    /// Sets exactly which addresses had been probed, since the targets may have changed.
    #[must_use]
    pub fn having_asked(self, asked: AddressSet) -> Self {
        Self { asked, ..self }
    }

    /// Adds the sweeps that were under way, from [`Monitor::places`](super::Monitor::places).
    #[must_use]
    pub fn with_places(self, places: Vec<SavedSweep>) -> Self {
        Self { places, ..self }
    }
}
