//! Names from earlier releases.

// Enums are re-exported, because `use DeviceState::Online` would not work through a type alias.
#[deprecated(note = "use `arpscope_model::Flag`")]
pub use arpscope_model::Flag as DeviceFlag;
#[deprecated(note = "use `arpscope_model::LinkState`")]
pub use arpscope_model::LinkState;
#[deprecated(note = "use `arpscope_model::State`")]
pub use arpscope_model::State as DeviceState;

/// From seconds since 1970.
#[deprecated(note = "use `arpscope_model::timestamp`")]
pub fn timestamp(unix: i64) -> jiff::Timestamp {
    arpscope_model::timestamp(unix)
}

pub(crate) mod lan {
    #[deprecated(note = "use `UnknownReason`")]
    pub use crate::lan::UnknownReason as Blindness;
}
