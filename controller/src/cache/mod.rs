//! Everything that the controller knows, as a plain index that tests drive with no cluster.
//!
//! The cache holds the shared fleet index, plus the Nodes, pods and other objects that only the controller watches. A
//! change marks the keys that it affects as dirty. Only a Node's labels and the selectors of Sites and Arpscans are
//! ever compared with the whole fleet. The cost of any other change is proportional to the size of its own Site.

mod child;
pub(crate) mod default_rollout;
mod dependents;
mod heartbeats;
mod index;
mod membership;
mod node;
mod pods;
mod retained;
#[cfg(test)]
mod tests;
mod unreadable;
mod update;

pub(crate) use self::{
    child::Child,
    index::Cache,
    node::NodeInfo,
    pods::{OwnPod, Purpose, SetInfo, SetPod},
    retained::{FormerSite, Retained},
    unreadable::Damage,
};
