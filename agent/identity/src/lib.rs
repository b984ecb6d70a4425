//! Identifies each machine from what it says of itself. There are no sockets and no clock here.
//!
//! A frame becomes an [`Announcement`], [`Rules`] give that a type, and a [`Directory`] keeps the facts. A [`Request`]
//! asks one machine, when an [`AskingPace`] allows.
#![forbid(unsafe_code)]

mod announcement;
mod directory;
mod pace;
mod protocols;
mod request;
mod rules;
mod uplink;

pub use announcement::Announcement;
pub use directory::{Directory, DirectoryLimits, KnownBindings};
pub use pace::AskingPace;
pub use protocols::dns::ReverseQuery;
pub use request::{Addressee, Asker, Request};
pub use rules::{Classifier, Rules, RulesError};
pub use uplink::Neighbours;
