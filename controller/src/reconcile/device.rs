//! Reconciles a Device: its status from the inventory, and its Service.

use std::{net::Ipv4Addr, sync::Arc};

use arpscope_api::{
    Conditions, Device, DeviceSpec, DeviceStatus, Handle, Notice, ObjectKey, Presence, SITE_LABEL, Write, condition,
};
use arpscope_fleet::{Finding, Lan, MergedBinding, UnknownReason};
use arpscope_model::{Attachment, EventKind, Machine, State, timestamp};
use arpscope_notation::Mac;
use jiff::Timestamp;
use k8s_openapi::api::discovery::v1::Endpoint;
use kube::ResourceExt;
use serde_json::json;

use super::{
    deletion,
    handover::{self, known_state},
    inventory,
};
use crate::{
    cache::Cache,
    children::{ChildState, Rendered},
    kind::Kind,
    message::short_list,
    plan::ReconcilePlan,
};

/// The reason that an Optional Device is not Ready while it is away. This reason causes no Warning Event.
const AWAY: &str = "Away";
/// The same, for a DuringHours Device.
const OUTSIDE_HOURS: &str = "OutsideHours";
/// The most observers that a status names.
const MAX_SEEN_BY: usize = 32;

type Trouble = Option<(&'static str, String)>;

pub(super) fn reconcile(cache: &Cache, key: &ObjectKey, now: Timestamp, plan: &mut ReconcilePlan) {
    let Some(device) =
        cache.fleet.devices().get(key).map(Arc::as_ref).filter(|device| device.metadata.deletion_timestamp.is_none())
    else {
        return;
    };
    let site_name = device.labels().get(SITE_LABEL).map_or("", String::as_str);
    let site = cache.fleet.site(site_name);
    if site.is_none() && cache.frozen_site(site_name).is_some() {
        return;
    }

    let before = device.status.clone().unwrap_or_default();
    let mac = device.spec.mac.parse();
    let expected = device.spec.expected();
    let mut status = DeviceStatus { ip: before.ip, vendor: before.vendor.clone(), ..DeviceStatus::default() };
    let mut trouble = match (site, &mac) {
        (_, Err(error)) => Some(("InvalidMac", error.to_string())),
        (None, _) if site_name.is_empty() => Some(("SiteNotFound", format!("it has no label {SITE_LABEL}"))),
        (None, _) => Some(("SiteNotFound", format!("there is no Site named {site_name}"))),
        (Some(site), &Ok(mac)) => {
            let lan = inventory::lan(cache, site_name, now, plan);
            let overhearing = lan.overhearing(&device.spec);
            // A Device that once had an IPv4 address has lost it, whatever else is heard of it.
            let trouble = if before.ip.is_none() && !overhearing.is_empty() {
                status.state = State::Online;
                status.seen_by = overhearing.into_iter().take(MAX_SEEN_BY).map(String::from).collect();
                None
            } else {
                let likely: Vec<Ipv4Addr> = expected.into_iter().chain(status.ip).collect();
                let mut finding = lan.find_declared(&device.spec, &likely);
                let is_unedited = before.observed_generation == device.metadata.generation;
                let grace_until =
                    handover::offline_grace_until(cache, site, &lan, finding, &before, now).filter(|_| is_unedited);
                if let Some(until) = grace_until {
                    finding = Finding::Unknown(UnknownReason::Unverified, None);
                    plan.requeue_at(until);
                }
                if grace_until.is_some()
                    || handover::explains_finding(site, &lan, finding, &before, likely.last().copied())
                {
                    status.last_known_state = Some(known_state(&before));
                }
                record_state(&lan, &device.spec, mac, finding, &mut status)
            };
            record_identity(lan.declared_machine(&device.spec), &before, &mut status);
            status.attachment = cache.fleet.wiring(site_name).attachment_of_device(&lan, &device.spec);
            if lan.keeps_no_names() {
                status.facts.name = None;
            }
            trouble
        }
    };
    let keeps_hours = device.spec.presence == Presence::DuringHours && !status.state.is_present();
    if let Some(duty) = site.filter(|_| keeps_hours).and_then(|site| site.spec.duty(now.as_second())) {
        plan.requeue_at(timestamp(duty.until));
        status.off_duty = duty.since.is_none();
        if status.off_duty && status.state == State::Offline {
            trouble = Some((OUTSIDE_HOURS, "it doesn't answer, and needn't outside its Site's hours".to_owned()));
        }
    }
    status.since = before.since.filter(|_| before.state == status.state).or(status.since).or(Some(now));
    status.observed_generation = device.metadata.generation;

    let mut conditions = Conditions::after(&before.conditions, now);
    conditions.ready(trouble.clone(), "Online");
    let elsewhere = expected.zip(status.ip).filter(|(expected, ip)| status.state.is_present() && expected != ip);
    conditions.warn(
        "UnexpectedAddress",
        elsewhere.map(|(expected, ip)| ("UnexpectedAddress", format!("it has {ip}, not {expected}"))),
    );
    if !device.spec.serial.is_empty() || !device.spec.model.is_empty() {
        conditions.warn("RecordMismatch", mismatch(&device.spec, &status));
    }
    let twins = mac
        .into_iter()
        .flat_map(|mac| cache.declared.group(&(site_name.to_owned(), mac)))
        .filter(|&(other, ())| other != key)
        .take(5);
    let twins =
        short_list(twins.map(|(other, _)| other)).map(|names| ("DuplicateMac", format!("{names} has the same MAC")));
    conditions.warn("DuplicateMac", twins);
    keep_service(cache, device, &status, &mut conditions, plan);
    status.conditions = conditions.finish();

    let handle = Handle::of(device);
    let notices = notices(&before, &status, trouble, now).map(|notice| (handle.clone(), notice));
    let stored = cache.unreadable.stored_status("Device", key, &device.status);
    // Only one write is sent, because either would make the other's resource version stale. The status goes first, so
    // that a refused change of owner can't block it.
    match Write::patch_status_json(&handle, &stored, &json!(status)) {
        Some(write) => plan.write_with_events(Some(write.if_unchanged()), notices),
        None => plan.write(deletion::disown(device)),
    }
}

/// How the machine differs from the register, which is how a swapped one is caught.
fn mismatch(spec: &DeviceSpec, status: &DeviceStatus) -> Trouble {
    let differences = [
        spec.other_serial(&status.facts).map(|given| ("SerialDiffers", "serial number", given, &spec.serial)),
        spec.other_model(&status.facts).map(|given| ("ModelDiffers", "model", given, &spec.model)),
    ];
    let (reasons, sentences): (Vec<_>, Vec<_>) = (differences.into_iter().flatten())
        .map(|(reason, what, given, declared)| {
            (reason, format!("it gives the {what} {given}, and the register has {declared}"))
        })
        .unzip();
    Some((reasons.first()?, sentences.join("; ")))
}

/// Fills in the status from the inventory. Returns a reason and a message if the Device is not Online.
fn record_state(lan: &Lan, spec: &DeviceSpec, mac: Mac, finding: Finding<'_>, status: &mut DeviceStatus) -> Trouble {
    let (state, binding, trouble) = match finding {
        Finding::Present(binding) if binding.state == State::Conflict => {
            let rivals = lan
                .at(binding.ip)
                .iter()
                .filter(|other| other.mac != binding.mac && other.state.is_present())
                .map(|rival| rival.mac);
            let message = format!("{} is also claimed by {}", binding.ip, short_list(rivals).unwrap_or_default());
            (binding.state, Some(binding), Some(("Conflict", message)))
        }
        Finding::Present(binding) => (binding.state, Some(binding), None),
        Finding::Absent(last) if spec.presence == Presence::Optional => {
            (State::Offline, last, Some((AWAY, format!("nothing answers from {mac}, which is optional"))))
        }
        Finding::Absent(last) => {
            // A repeater or a replacement may be answering in the device's place.
            let mut bindings =
                spec.expected().into_iter().chain(last.map(|binding| binding.ip)).flat_map(|ip| lan.at(ip));
            let message = match bindings.find(|binding| binding.state.is_present()) {
                Some(other) => format!("nothing answers from {mac}, but {} answers at {}", other.mac, other.ip),
                None if lan.machine(mac).is_some_and(|machine| machine.stray && machine.last_seen.is_none()) => {
                    format!("nothing answers from {mac}, but it is heard as a stray: check its address settings")
                }
                None if lan.heard_by(mac).next().is_some() && last.is_none() => {
                    format!(
                        "nothing answers from {mac}, but it is heard with no IPv4 address: check its address settings"
                    )
                }
                None => format!("nothing answers from {mac}"),
            };
            (State::Offline, last, Some(("Offline", message)))
        }
        Finding::Unknown(reason, last) => {
            let (reason, message) = lan.explain(reason, last.map(|binding| binding.ip));
            // When nothing is known, the address already in the status is a better guess than an older binding.
            let last = last.filter(|_| status.ip.is_none());
            (State::Unknown, last, Some((reason, message.to_owned())))
        }
    };
    status.state = state;
    status.since =
        binding.filter(|binding| binding.state == state && state != State::Unknown).map(MergedBinding::since);
    status.seen_by = lan.seen_by(lan.of_declared(spec)).into_iter().take(MAX_SEEN_BY).collect();
    if let Some(binding) = binding {
        status.ip = Some(binding.ip);
        status.vendor = binding.vendor.as_deref().map(String::from);
    }
    trouble
}

/// Copies the machine's identity into the status. A machine that doesn't answer, and that no report lists any more,
/// keeps the identity that it had.
fn record_identity(machine: Option<Machine>, before: &DeviceStatus, status: &mut DeviceStatus) {
    if let Some(machine) = machine {
        status.facts = machine.facts;
        status.last_seen = machine.last_seen;
    } else if !status.state.is_present() && status.ip.is_some() {
        status.facts.clone_from(&before.facts);
        status.last_seen = before.last_seen;
    }
}

fn notices(
    before: &DeviceStatus,
    after: &DeviceStatus,
    trouble: Trouble,
    now: Timestamp,
) -> impl Iterator<Item = Notice> {
    let address = after.ip.map(|ip| ip.to_string()).unwrap_or_default();
    let is_away = trouble.as_ref().is_some_and(|&(reason, _)| [AWAY, OUTSIDE_HOURS].contains(&reason));
    let message = match (trouble, after.ip) {
        (Some((_, message)), _) => message,
        (None, Some(ip)) => format!("it answers at {ip}"),
        (None, None) => "it is heard, with no IPv4 address".to_owned(),
    };
    let kind = match after.state {
        State::Online if known_state(before) == State::Conflict => EventKind::ConflictResolved,
        State::Online => EventKind::DeviceOnline,
        State::Offline => EventKind::DeviceOffline,
        State::Conflict => EventKind::AddressConflict,
        State::Unknown => EventKind::DeviceUnknown,
    };
    let is_overdue = before.off_duty && !after.off_duty && after.state == State::Offline && !is_away;
    let has_changed = known_state(before) != known_state(after) || is_overdue;
    let changed =
        has_changed.then(|| Notice { warning: kind.is_warning() && !is_away, ..Notice::of_event(kind, message, now) });
    let left = before.ip.filter(|&old| after.state.is_present() && Some(old) != after.ip);
    let moved =
        left.map(|old| Notice::of_event(EventKind::AddressChanged, format!("it moved from {old} to {address}"), now));
    // A Device that has just been given its MAC did not make that MAC's last move.
    let is_news = |place: &&Attachment| {
        before.observed_generation == after.observed_generation
            && before.attachment.as_ref().is_none_or(|known| known.plugged.since < place.plugged.since)
    };
    let replugged = after.attachment.as_ref().filter(is_news).and_then(|place| {
        let message = format!("it moved from {} to {place}", place.plugged.moved_from.as_ref()?);
        Some(Notice::of_event(EventKind::PortChanged, message, now))
    });
    let [differed, differs] = [before, after].map(|status| condition(&status.conditions, "RecordMismatch", true));
    let swapped = differs
        .filter(|_| differed.is_none())
        .map(|found| Notice::new("RecordMismatch", found.message.clone(), true, now));
    changed.into_iter().chain(moved).chain(replugged).chain(swapped)
}

/// Keeps a headless Service and its EndpointSlice if the Device has ports, and removes them if it has none.
fn keep_service(
    cache: &Cache,
    device: &Device,
    status: &DeviceStatus,
    conditions: &mut Conditions<'_>,
    plan: &mut ReconcilePlan,
) {
    let owner = Handle::of(device);
    let ports = &device.spec.ports;
    let key = owner.key();
    let ready = match status.state {
        // Keep the endpoint's readiness. An agent's restart must not take a working device out of DNS, nor put a dead
        // one back.
        State::Unknown => cache
            .child(Kind::EndpointSlice, &key)
            .and_then(|live| live.field::<Vec<Endpoint>>("endpoints")?.into_iter().next()?.conditions?.ready)
            .unwrap_or(false),
        state => state == State::Online,
    };
    // The API server refuses these kinds of address in an endpoint.
    let address =
        status.ip.filter(|ip| !(ip.is_link_local() || ip.is_loopback() || ip.is_multicast() || ip.is_unspecified()));
    let endpoints: Vec<_> =
        address.iter().map(|ip| json!({"addresses": [ip], "conditions": {"ready": ready}})).collect();
    let service = Rendered::new(Kind::Service, key.clone(), &json!({"spec": {"clusterIP": "None", "ports": ports}}));
    let labels =
        json!({"kubernetes.io/service-name": key.name, "endpointslice.kubernetes.io/managed-by": "arpscope.dev"});
    let slice = json!({"metadata": {"labels": labels}, "addressType": "IPv4", "ports": ports, "endpoints": endpoints});
    let slice = Rendered::new(Kind::EndpointSlice, key, &slice);
    if ports.is_empty() {
        slice.remove(&owner, cache, plan);
        service.remove(&owner, cache, plan);
        return;
    }
    let state = match service.ensure(&owner, cache, plan) {
        // Someone else owns the Service, and an EndpointSlice would add the device to it.
        foreign @ ChildState::Foreign(_) => {
            slice.remove(&owner, cache, plan);
            foreign
        }
        state => match slice.ensure(&owner, cache, plan) {
            trouble @ (ChildState::Foreign(_) | ChildState::Refused(_)) => trouble,
            ChildState::Settled | ChildState::Changing(_) => state,
        },
    };
    match state {
        ChildState::Foreign(message) => conditions.set("ServiceReady", false, "NameTaken", &message),
        ChildState::Refused(cause) => conditions.set("ServiceReady", false, "Refused", &format!("Refused: {cause}")),
        ChildState::Changing(message) => conditions.set("ServiceReady", false, "Pending", &message),
        ChildState::Settled => conditions.set("ServiceReady", true, "Managed", ""),
    }
}
