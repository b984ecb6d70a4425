//! What becomes of a Site's Devices when the Site is deleted.
//!
//! No Device is owned by its Site. An owner reference names a UID, so after a restore the garbage collector would take
//! the Device for an orphan. `deletionPolicy: DeleteDevices` works by a finalizer on the Site instead.

use arpscope_api::{DeletionPolicy, Device, Handle, Site, Write};
use kube::{Resource, ResourceExt};

use crate::{
    cache::Cache,
    plan::{ReconcilePlan, Step},
};

const FINALIZER: &str = "arpscope.dev/delete-devices";

/// The write that gives a Site the finalizer, or takes it away. None if the Site is as wanted.
pub(crate) fn set_finalizer(site: &Site, is_wanted: bool) -> Option<Write> {
    if site.finalizers().iter().any(|finalizer| finalizer == FINALIZER) == is_wanted {
        return None;
    }
    let mut changed = site.clone();
    changed.finalizers_mut().retain(|finalizer| finalizer != FINALIZER);
    changed.finalizers_mut().extend(is_wanted.then(|| FINALIZER.to_owned()));
    // A merge patch replaces the whole list, and others add finalizers too.
    Write::patch(site, &changed).map(Write::if_unchanged)
}

/// Keeps a Site's finalizer in step with its policy, and carries the policy out. Returns false if nothing else may be
/// planned for the Site now.
pub(super) fn follow_policy(cache: &Cache, site: &Site, plan: &mut ReconcilePlan) -> bool {
    let deletes_devices = site.spec.deletion_policy == DeletionPolicy::DeleteDevices;
    if site.metadata.deletion_timestamp.is_none() {
        let write = set_finalizer(site, deletes_devices);
        let is_settled = write.is_none();
        plan.write(write);
        return is_settled;
    }
    if let Some(release) = set_finalizer(site, false) {
        let devices = cache.fleet.devices().group(&site.name_any()).filter(|_| deletes_devices);
        let deletions = devices.map(|(_, device)| Write::delete(Handle::of(device.as_ref())));
        plan.steps.push(Step { unless_node_exists: None, writes: deletions.chain([release]).collect() });
    }
    false
}

/// The write that frees a Device from any Site that owns it, as one from an earlier release or its dump does.
pub(super) fn disown(device: &Device) -> Option<Write> {
    let mut owners = device.owner_references().to_vec();
    owners.retain(|owner| owner.kind != Site::kind(&()) || owner.api_version != Site::api_version(&()));
    if owners.len() == device.owner_references().len() {
        return None;
    }
    let mut freed = device.clone();
    freed.metadata.owner_references = Some(owners).filter(|owners| !owners.is_empty());
    Write::patch(device, &freed)
}
