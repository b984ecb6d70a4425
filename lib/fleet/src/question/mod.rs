//! The questions that the plugin asks of each LAN. The plugin answers them from its own index, or has a console answer
//! them from a whole chain's. Both run this code, so the answers can't differ.

mod filter;
mod line;
mod lookup;
mod register;
mod selector;

use arpscope_model::is_default;
use serde::{Deserialize, Serialize, de::DeserializeOwned};

pub use self::{
    filter::Filter,
    line::{Line, Lines},
    lookup::{Candidate, Candidates, Lookup},
    register::Register,
    selector::LabelSelector,
};
use crate::{Fleet, LanId, LanView};

/// A question about a LAN. It travels as JSON that leaves out what is not set, and an unknown field is refused, so an
/// older console never ignores a newer plugin's filter.
pub trait Question: Serialize + DeserializeOwned {
    /// The console's route for this question.
    const PATH: &'static str;

    /// What one LAN gives.
    type Answer: Serialize + DeserializeOwned;

    /// Whether the question is about this LAN at all.
    fn concerns(&self, _fleet: &Fleet, _lan_id: &LanId) -> bool {
        true
    }

    /// Answers for one LAN.
    fn answer(&self, fleet: &Fleet, view: &LanView) -> Self::Answer;
}

/// One LAN's answer.
#[derive(Debug, Serialize, Deserialize)]
pub struct Answered<A> {
    /// The LAN's Site, if it has one.
    pub site: Option<String>,
    /// Why the answer may be incomplete or out of date.
    pub warnings: Vec<String>,
    /// The answer itself.
    pub answer: A,
}

/// The answers of some of a console's Sites.
#[derive(Debug, Serialize, Deserialize)]
pub struct AnswerPage<A> {
    /// The answers, in order of Site.
    pub items: Vec<Answered<A>>,
    /// The path and query of the next page.
    pub next: Option<String>,
}
