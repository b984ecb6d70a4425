//! The module pipeline, which serves Sites and Arpscans alike.
//!
//! A module renders its objects and reads their state. The pipeline does the rest: ordering,
//! ownership, applying, and removing.

use std::fmt;

use arpscope_api::{Handle, ModuleState, ModuleStatus};
use kube::{Resource, core::object::HasStatus};

use crate::{
    cache::Cache,
    children::{ChildState, Rendered},
    plan::ReconcilePlan,
};

/// The inputs to a module.
pub(crate) struct Context<'a, P> {
    pub(crate) cache: &'a Cache,
    pub(crate) parent: &'a P,
}

/// Whether a module's objects should exist.
pub(crate) enum Enablement {
    On,
    Off,
    /// The objects have done their job. Leave them as they are, and don't recreate them if they are gone.
    Done,
    /// The spec asks for something that is not allowed, for this reason.
    Refused(String),
}

/// Why a module is not ready.
pub(crate) struct Unready {
    /// Whether this is a failure, which waiting won't fix.
    pub(crate) has_failed: bool,
    /// The reason that the kubelet or the API server gave, for use as a condition's reason.
    pub(crate) reason: Option<String>,
    message: String,
}

impl Unready {
    pub(super) fn waiting(message: impl Into<String>) -> Self {
        Self { has_failed: false, reason: None, message: message.into() }
    }

    pub(super) fn failed(message: impl Into<String>) -> Self {
        Self { has_failed: true, ..Self::waiting(message) }
    }

    pub(super) fn because(self, reason: Option<String>) -> Self {
        Self { reason, ..self }
    }
}

impl fmt::Display for Unready {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.reason {
            Some(reason) => write!(out, "{reason}: {}", self.message),
            None => out.write_str(&self.message),
        }
    }
}

/// The result of running a parent's modules.
#[derive(Default)]
pub(crate) struct Outcome {
    /// The status of each module, in order.
    pub(crate) statuses: Vec<ModuleStatus>,
    /// Why the first enabled module that is not ready is not ready.
    pub(crate) first_unready: Option<Unready>,
}

pub(crate) trait Module<P: HasStatus> {
    fn name(&self) -> &'static str;

    /// The earlier modules that must be ready before this one writes anything.
    fn needs(&self) -> &'static [&'static str] {
        &[]
    }

    fn enablement(&self, _: &Context<'_, P>) -> Enablement {
        Enablement::On
    }

    fn render(&self, _: &Context<'_, P>) -> Vec<Rendered> {
        Vec::new()
    }

    /// Copies the objects' state into the parent's status, and says whether the module is ready. `blocker` is set if
    /// the pipeline already knows why the module is not ready.
    fn observe(
        &self,
        _: &Context<'_, P>,
        blocker: Option<Unready>,
        _: &mut P::Status,
        _: &mut ReconcilePlan,
    ) -> Result<(), Unready> {
        blocker.map_or(Ok(()), Err)
    }
}

/// Runs the modules in order, and returns the status of each.
pub(crate) fn run<P: HasStatus + Resource<DynamicType = ()>>(
    modules: &[&dyn Module<P>],
    context: &Context<'_, P>,
    status: &mut P::Status,
    plan: &mut ReconcilePlan,
) -> Outcome {
    let owner = Handle::of(context.parent);
    let cache = context.cache;
    let mut outcome = Outcome::default();
    for module in modules {
        let name = module.name().to_owned();
        let objects = module.render(context);
        let enablement = module.enablement(context);
        if matches!(enablement, Enablement::Off | Enablement::Refused(_)) {
            for object in &objects {
                object.remove(&owner, cache, plan);
            }
        }
        let is_awaited = |earlier: &&ModuleStatus| {
            module.needs().contains(&earlier.name.as_str()) && earlier.state != ModuleState::Ready
        };
        let blocker = match enablement {
            Enablement::Off => {
                outcome.statuses.push(ModuleStatus { name, state: ModuleState::Disabled, message: String::new() });
                continue;
            }
            Enablement::Done => None,
            Enablement::Refused(cause) => Some(Unready::failed(cause)),
            Enablement::On => match outcome.statuses.iter().find(is_awaited) {
                Some(awaited) => Some(Unready::waiting(format!("waiting for the module {}", awaited.name))),
                None => ensure(&objects, &owner, cache, plan),
            },
        };
        let unready = module.observe(context, blocker, status, plan).err();
        let state = match &unready {
            None => ModuleState::Ready,
            Some(unready) if unready.has_failed => ModuleState::Failed,
            Some(_) => ModuleState::Waiting,
        };
        let message = unready.as_ref().map(ToString::to_string).unwrap_or_default();
        outcome.statuses.push(ModuleStatus { name, state, message });
        outcome.first_unready = outcome.first_unready.or(unready);
    }
    outcome
}

/// Plans the writes for each object in order. Stops at an object that is someone else's or was refused, because the
/// later objects would refer to it.
fn ensure(objects: &[Rendered], owner: &Handle, cache: &Cache, plan: &mut ReconcilePlan) -> Option<Unready> {
    let mut blocker = None;
    for object in objects {
        match object.ensure(owner, cache, plan) {
            ChildState::Settled => {}
            ChildState::Changing(message) => blocker = blocker.or(Some(Unready::waiting(message))),
            ChildState::Foreign(message) => return Some(Unready::failed(message)),
            ChildState::Refused(cause) => return Some(Unready::failed(cause).because(Some("Refused".to_owned()))),
        }
    }
    blocker
}
