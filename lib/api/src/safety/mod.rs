//! The safety policy: what a node may send, and when that may change. The controller and the agent both decide here.
//!
//! | Question | Answered by |
//! |---|---|
//! | What does a node really do, with all its layers and limits? | [`Baseline::effective`] |
//! | Could a change harm the LAN? | [`Effective::is_no_riskier_than`] |
//! | Which part of a risky change can't, and so applies at once? | [`Baseline::tighten`] |
//! | May a Site's change skip the canaries? | [`Baseline::needs_canary`] |
//! | Which node would really try it? | [`Effective::exposure_since`] |
//! | How much of `lanRate` may each node have now? | [`deal_shares`] |
//! | What does an agent do when a change costs it its link? | [`Failsafe`] |

mod effective;
mod failsafe;
mod shares;

pub use self::{
    effective::{Baseline, Effective, Exposure},
    failsafe::{Assignment, Failsafe, Fallback},
    shares::{Deal, Member, deal_shares, equal_share},
};
