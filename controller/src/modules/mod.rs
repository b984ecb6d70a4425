//! The module pipeline, which serves Sites and Arpscans alike.
//!
//! A module renders its objects and reads their state. The pipeline does the rest: ordering,
//! ownership, applying, and removing. To add one, write its file and name it in a list below.

mod baseline;
mod client;
mod hosts;
mod node_settings;
mod pod;
mod scanner;
mod scanner_access;

use arpscope_api::{Arpscan, Handle, ModuleState, ModuleStatus, Site};
use kube::{Resource, core::object::HasStatus};

use crate::{
    children::{Rendered, Standing},
    plan::Plan,
    world::World,
};

pub(crate) const FOR_SITE: &[&dyn Module<Site>] =
    &[&node_settings::NodeSettings, &hosts::Hosts, &client::Client, &baseline::Baseline];
pub(crate) const FOR_ARPSCAN: &[&dyn Module<Arpscan>] = &[&scanner_access::ScannerAccess, &scanner::Scanner];

pub(crate) struct Context<'a, P> {
    pub(crate) world: &'a World,
    pub(crate) parent: &'a P,
}

/// Whether a module's objects should exist.
pub(crate) enum Demand {
    On,
    Off,
    /// They have done their job: leave them as they are, or gone.
    Done,
    /// The spec asks for something that is not allowed, for this reason.
    Refused(String),
}

/// Why a module is not ready.
pub(crate) enum Unready {
    Waiting(String),
    Failed(String),
}

pub(crate) trait Module<P: HasStatus> {
    fn name(&self) -> &'static str;

    /// The earlier modules that must be ready before this one writes anything.
    fn needs(&self) -> &'static [&'static str] {
        &[]
    }

    fn demand(&self, _: &Context<'_, P>) -> Demand {
        Demand::On
    }

    fn render(&self, _: &Context<'_, P>) -> Vec<Rendered> {
        Vec::new()
    }

    /// Copies the objects' state into the parent's status, and says whether the module is ready.
    /// `held` is whatever already keeps it from being so.
    fn observe(
        &self,
        _: &Context<'_, P>,
        held: Option<Unready>,
        _: &mut P::Status,
        _: &mut Plan,
    ) -> Result<(), Unready> {
        held.map_or(Ok(()), Err)
    }
}

/// Runs the modules in order, and says where each stands.
pub(crate) fn run<P: HasStatus + Resource<DynamicType = ()>>(
    modules: &[&dyn Module<P>],
    context: &Context<'_, P>,
    status: &mut P::Status,
    plan: &mut Plan,
) -> Vec<ModuleStatus> {
    let (owner, world) = (Handle::of(context.parent), context.world);
    let mut statuses: Vec<ModuleStatus> = Vec::new();
    for module in modules {
        let (objects, demand) = (module.render(context), module.demand(context));
        if matches!(demand, Demand::Off | Demand::Refused(_)) {
            objects.iter().for_each(|object| object.remove(&owner, world, plan));
        }
        let awaited =
            statuses.iter().find(|it| module.needs().contains(&it.name.as_str()) && it.state != ModuleState::Ready);
        let held = match (demand, awaited) {
            (Demand::Off, _) => {
                statuses.push(ModuleStatus {
                    name: module.name().to_owned(),
                    state: ModuleState::Disabled,
                    message: String::new(),
                });
                continue;
            }
            (Demand::Done, _) => None,
            (Demand::Refused(reason), _) => Some(Unready::Failed(reason)),
            (Demand::On, Some(awaited)) => Some(Unready::Waiting(format!("waiting for the module {}", awaited.name))),
            (Demand::On, None) => ensure(&objects, &owner, world, plan),
        };
        let (state, message) = match module.observe(context, held, status, plan) {
            Ok(()) => (ModuleState::Ready, String::new()),
            Err(Unready::Waiting(message)) => (ModuleState::Waiting, message),
            Err(Unready::Failed(message)) => (ModuleState::Failed, message),
        };
        statuses.push(ModuleStatus { name: module.name().to_owned(), state, message });
    }
    statuses
}

/// Stops at an object that is someone else's or is refused, since the later ones would refer to it.
fn ensure(objects: &[Rendered], owner: &Handle, world: &World, plan: &mut Plan) -> Option<Unready> {
    let mut held = None;
    for object in objects {
        match object.ensure(owner, world, plan) {
            Standing::Settled => {}
            Standing::Changing(message) => held = held.or(Some(Unready::Waiting(message))),
            Standing::Foreign(message) | Standing::Refused(message) => return Some(Unready::Failed(message)),
        }
    }
    held
}
