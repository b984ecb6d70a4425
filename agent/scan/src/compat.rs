//! Names from earlier releases.

// Enums are re-exported, because `use ChangeKind::Online` would not work through a type alias.
#[deprecated(note = "use `arpscope_model::ChangeKind`")]
pub use arpscope_model::ChangeKind;
#[deprecated(note = "use `arpscope_model::LinkState`")]
pub use arpscope_model::LinkState as Hearing;

use crate::{Monitor, Now, Observation};

/// Something that happened to a binding.
#[deprecated(note = "use `arpscope_model::Change`")]
pub type Change = arpscope_model::Change;

/// What one ARP frame says.
#[deprecated(note = "use `Observation`")]
pub type Claim = Observation;

/// An IEEE 802.1Q VLAN identifier.
#[deprecated(note = "use `arpscope_model::Vlan`")]
pub type Vlan = arpscope_model::Vlan;

impl Monitor {
    /// Whether the segment can be watched.
    #[deprecated(note = "use `link_state`")]
    pub fn hearing(&self) -> Hearing {
        self.link_state()
    }

    /// Asks for a few devices now, to see whether probes get through.
    #[deprecated(note = "use `check_link`")]
    pub fn call_roll(&mut self, now: Now) {
        self.check_link(now);
    }

    /// Says that no probe can leave the host.
    #[deprecated(note = "use `on_send_stalled`")]
    pub fn lose_reach(&mut self, now: Now) {
        self.on_send_stalled(now);
    }

    /// Says that probes leave the host again.
    #[deprecated(note = "use `on_send_resumed`")]
    pub fn regain_reach(&mut self, now: Now) {
        self.on_send_resumed(now);
    }
}
