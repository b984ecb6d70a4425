//! The form that declares a machine, or edits its Device.

use arpscope_api::{Client, ClusterName, Device, DeviceSpec, Live, ObjectKey, SITE_LABEL, Write, within_deadline};
use arpscope_fleet::Field;
use arpscope_notation::{
    Mac,
    name::{as_name, slug},
};
use askama::Template;
use axum::{
    Extension, Form,
    extract::{Path, State},
    http::StatusCode,
    response::{IntoResponse, Redirect},
};
use kube::{Api, ResourceExt};

use super::{
    Answer, Frame, Reader, relayed_edits, remove, render,
    subject::{Found, Named},
    wording,
};
use crate::{
    access::{Verb, Viewer},
    fields,
    scope::Scope,
    store::Subject,
    web::{
        Console, Failure, Shared,
        params::Params,
        responses::{MAX_NOTE, short},
    },
    wire::Action,
};

/// A Device's name must also serve as a Service's.
const MAX_NAME: usize = 63;
/// The most namespaces that are offered. Each costs a question to the API server, and another cluster says which there are.
const MAX_NAMESPACES: usize = 64;
/// How often a save is tried. The controller may write a Device's status between the read and the write.
const ATTEMPTS: usize = 4;

#[derive(Template)]
#[template(path = "form.html")]
struct FormPage {
    frame: Frame,
    site: String,
    title: String,
    /// The page of the machine.
    url: String,
    /// For a machine that is not yet declared, where the reader may put its Device.
    namespaces: Option<Vec<String>>,
    values: Params,
    /// The values that are stored, for the next save to compare with.
    seen: String,
    /// A MAC that was never heard, and of which the user has now been warned.
    unheard: String,
    /// Where the Device can be removed, if the reader may do that.
    remove_url: Option<String>,
    problem: Option<String>,
    problems: Vec<(Field, String)>,
}

impl FormPage {
    fn new(console: &Console, viewer: &Viewer, found: &Found, stored: &DeviceSpec) -> Self {
        let title = found.machine.as_ref().map_or_else(|| stored.mac.to_string(), wording::MachineRow::title);
        let is_new = matches!(found.subject, Subject::Machine(_));
        let heading = format!("{} {title}", if is_new { "Declare" } else { "Edit" });
        Self {
            // Turn off live reloading, which would replace what is being typed.
            frame: Frame {
                revision: None,
                ..Frame::new(console, viewer, &heading, Some(&found.site)).about_one(&found.url())
            },
            site: found.site.clone(),
            url: found.url(),
            namespaces: is_new.then(|| found.namespaces.clone()),
            values: fields::values(stored).into(),
            seen: Params::from(fields::values(stored)).query(),
            unheard: String::new(),
            remove_url: None,
            problem: None,
            problems: Vec::new(),
            title,
        }
    }

    fn problem_with(&self, field: &Field) -> Option<&str> {
        self.problems.iter().find(|(faulty, _)| faulty == field).map(|(_, problem)| problem.as_str())
    }
}

/// The spec that a form starts from.
fn stored(found: &Found) -> Result<DeviceSpec, Failure> {
    match (&found.device, &found.subject) {
        (Some(device), _) => Ok(device.spec.clone()),
        (None, Subject::Machine(mac)) => Ok(DeviceSpec::new(*mac)),
        (None, Subject::Device(key)) => {
            Err(Failure::not_found(format!("This Site has no Device named {key}. Someone may have removed it.")))
        }
    }
}

const NOT_ALLOWED: &str =
    "You may read this Site, but not write its Devices. Ask for the right to create and patch them.";

/// Where the viewer may write the Device: its own namespace, or any that a new one may be in.
async fn writable(console: &Console, viewer: &Viewer, found: &Found) -> Result<Vec<String>, Failure> {
    let (verb, namespaces, name) = match &found.subject {
        Subject::Device(key) => (Verb::Patch, std::slice::from_ref(&key.namespace), Some(key.name.as_str())),
        Subject::Machine(_) => (Verb::Create, found.namespaces.as_slice(), None),
    };
    let mut allowed = Vec::new();
    for namespace in namespaces.iter().take(MAX_NAMESPACES) {
        if console.access.may_write(viewer, verb, namespace, name).await.map_err(Failure::of_cluster)? {
            allowed.push(namespace.clone());
        }
    }
    if allowed.is_empty() { Err(Failure::forbidden(NOT_ALLOWED)) } else { Ok(allowed) }
}

pub(super) async fn page(State(console): Shared, Extension(viewer): Reader, Path(named): Path<Named>) -> Answer {
    let found = named.find(&console, &viewer)?;
    let mut page = FormPage::new(&console, &viewer, &found, &stored(&found)?);
    relayed_edits::editable_cluster(&console, &found)?;
    let allowed = writable(&console, &viewer, &found).await?;
    if let Some(namespaces) = &mut page.namespaces {
        *namespaces = allowed;
        let name = as_name(slug(&format!("{:.30}-{:.30}", ClusterName::strip(&found.site), slug(&page.title))));
        page.values = page.values.with("name", name);
    }
    page.remove_url = remove::is_allowed(&console, &viewer, &found).await?.then(|| format!("{}/remove", found.url()));
    Ok(render(&page))
}

pub(super) async fn save(
    State(console): Shared,
    Extension(viewer): Reader,
    Path(named): Path<Named>,
    Form(typed): Form<Params>,
) -> Answer {
    let found = named.find(&console, &viewer)?;
    let blank = || DeviceSpec::new(typed.text("mac").parse().unwrap_or_default());
    let mut page = FormPage::new(&console, &viewer, &found, &stored(&found).unwrap_or_else(|_| blank()));
    page.values = typed.clone();
    page.seen = typed.text("seen").to_owned();
    match write(&console, &viewer, &found, &typed, &mut page).await {
        Ok(url) => Ok(Redirect::to(&url).into_response()),
        Err(Failure { status, message }) => {
            page.problem = Some(message);
            Ok((status, render(&page)).into_response())
        }
    }
}

/// Saves some fields as the form would, for a page that has no boxes to mark. Gives the page to show next.
pub(super) async fn save_fields(
    console: &Console,
    viewer: &Viewer,
    found: &Found,
    typed: Params,
) -> Result<String, Failure> {
    let before = stored(found)?;
    let mut page = FormPage::new(console, viewer, found, &before);
    let mut seen = fields::values(&before);
    seen.retain(|name, _| typed.values().contains_key(name));
    let typed = typed.with("seen", Params::from(seen).query());
    write(console, viewer, found, &typed, &mut page).await.map_err(|failure| match &page.problems[..] {
        [] => failure,
        [(field, problem), ..] => Failure::new(failure.status, format!("{}: {problem}", field.label())),
    })
}

/// Lays what was typed over a spec. After a refusal, `page` says which fields are at fault.
async fn merge(
    console: &Console,
    found: &Found,
    before: &DeviceSpec,
    typed: &Params,
    page: &mut FormPage,
) -> Result<DeviceSpec, Failure> {
    let merged = fields::merge(before, Params::read(typed.text("seen")).values(), typed.values());
    let besides = ["name", "namespace", "reason"].into_iter();
    page.values = besides.fold(Params::from(merged.values), |values, name| values.with(name, typed.text(name)));
    page.seen = Params::from(fields::values(before)).query();
    let status = if merged.clashes.is_empty() { StatusCode::UNPROCESSABLE_ENTITY } else { StatusCode::CONFLICT };
    page.problems = [merged.clashes, merged.invalid].concat();
    if let Ok(mac) = merged.spec.mac.parse()
        && before.mac.parse().ok() != Some(mac)
        && let Some(problem) = check_new_mac(console, found, mac, typed, &mut page.unheard).await
    {
        page.problems.push((Field::Mac, problem));
    }
    if page.problems.is_empty() {
        return Ok(merged.spec);
    }
    Err(Failure::new(status, "Nothing was saved. See the marked fields."))
}

/// Saves the form, and gives the page to show next.
async fn write(
    console: &Console,
    viewer: &Viewer,
    found: &Found,
    typed: &Params,
    page: &mut FormPage,
) -> Result<String, Failure> {
    let before = stored(found)?;
    short("The reason", typed.text("reason").to_owned())?;
    let cluster = relayed_edits::editable_cluster(console, found)?;
    let allowed = writable(console, viewer, found).await?;
    let Some(cluster) = cluster else {
        let (key, spec) = write_here(console, viewer, found, &allowed, typed, page).await?;
        tracing::info!(user = viewer.user.as_ref().map(|user| user.name.as_str()), device = %key, "saved a Device");
        console.index.catch_up(&found.site, &key, Some(&spec)).await;
        return Ok(wording::device_url(&found.site, &key.namespace, &key.name));
    };
    let spec = merge(console, found, &before, typed, page).await?;
    let edit = match &found.device {
        Some(_) if spec == before => return Ok(found.url()),
        Some(device) => {
            let [seen, typed] = fields::differences(&before, &spec);
            (ObjectKey::of(&device.metadata), Action::Change { uid: device.uid().unwrap_or_default(), seen, typed })
        }
        None => {
            let key = ObjectKey::of(&new_device(&found.site, &allowed, typed, &spec)?.metadata);
            let [_, typed] = fields::differences(&DeviceSpec::new(Mac::ZERO), &spec);
            (key, Action::Declare { typed })
        }
    };
    let url = wording::device_url(&found.site, &edit.0.namespace, &edit.0.name);
    console.sign(viewer, &found.site, &edit.0, Some(&spec), typed.get("reason")).await;
    let is_applied = relayed_edits::order(console, viewer, found, &cluster, edit).await?;
    Ok(if is_applied { url } else { found.url() })
}

/// Writes a Device of the console's own cluster, and gives its key and its spec.
async fn write_here(
    console: &Console,
    viewer: &Viewer,
    found: &Found,
    allowed: &[String],
    typed: &Params,
    page: &mut FormPage,
) -> Result<(ObjectKey, DeviceSpec), Failure> {
    let blank = stored(found)?;
    let client = Live::new(console.kube.clone(), crate::NAME);
    for _ in 0..ATTEMPTS {
        let old = match &found.subject {
            Subject::Device(key) => Some(read(console, &found.site, key).await?),
            Subject::Machine(_) => None,
        };
        let spec = merge(console, found, old.as_ref().map_or(&blank, |old| &old.spec), typed, page).await?;
        let mut device = old.clone().map_or_else(|| new_device(&found.site, allowed, typed, &blank), Ok)?;
        device.spec = spec;
        let key = ObjectKey::of(&device.metadata);
        let write = old
            .as_ref()
            .map_or(Some(Write::create(&device)), |old| Write::patch(old, &device).map(Write::if_unchanged));
        let Some(write) = write else { return Ok((key, device.spec)) };
        console.sign(viewer, &found.site, &key, Some(&device.spec), typed.get("reason")).await;
        let outcome = client.send(&write).await;
        if outcome.as_ref().is_err_and(|error| error.is_conflict() || error.is_refusal()) {
            console.unsign(viewer.name(), &found.site, &key).await;
        }
        match outcome {
            Ok(_) => return Ok((key, device.spec)),
            Err(error) if error.is_conflict() && old.is_some() => {}
            Err(error) if error.is_conflict() => {
                return Err(Failure::new(
                    StatusCode::CONFLICT,
                    format!("There is a Device named {key}. Choose another name."),
                ));
            }
            Err(error) if error.is_refusal() => {
                let refusal = format!("Kubernetes refused it: {}", error.cause());
                return Err(Failure::new(StatusCode::UNPROCESSABLE_ENTITY, refusal));
            }
            Err(error) => {
                return Err(Failure::unavailable(format!("It may not be saved, so try again: {}", error.cause())));
            }
        }
    }
    Err(Failure::new(StatusCode::CONFLICT, "The Device keeps changing. Try again."))
}

/// What speaks against giving a Device this MAC. One that was never heard is taken once the user has been warned of it.
async fn check_new_mac(
    console: &Console,
    found: &Found,
    mac: Mac,
    typed: &Params,
    unheard: &mut String,
) -> Option<String> {
    let view = console.index.view(&found.site);
    let own_key = found.device.as_ref().map(|device| ObjectKey::of(&device.metadata));
    if let Some(other) = view.device_with_mac(mac).filter(|other| Some(ObjectKey::of(&other.metadata)) != own_key) {
        let title = view.device_row(other).title();
        return Some(format!(
            "This is the MAC of {title} ({}). Change or remove that Device first.",
            ObjectKey::of(&other.metadata)
        ));
    }
    let records = console.store.records(&Scope::of(&found.site), &[mac]).await.unwrap_or_default();
    if view.row_of_mac(mac).is_some() || records.iter().any(|stored| stored.record.first_seen.is_some()) {
        return None;
    }
    *unheard = mac.to_string();
    let warning = format!("{mac} has never been heard at this Site. Check it for a slip, or save again to keep it.");
    (typed.text("unheard") != unheard).then_some(warning)
}

/// The Device as the API server has it, which the index may be behind.
async fn read(console: &Console, site: &str, key: &ObjectKey) -> Result<Device, Failure> {
    let api = Api::<Device>::namespaced(console.kube.clone(), &key.namespace);
    let device = within_deadline(api.get_opt(&key.name)).await.map_err(|error| Failure::of_cluster(error.into()))?;
    let is_here = |device: &Device| device.labels().get(SITE_LABEL).is_some_and(|own| own == site);
    device
        .filter(is_here)
        .ok_or_else(|| Failure::new(StatusCode::CONFLICT, "Someone has deleted or moved this Device."))
}

fn new_device(site: &str, allowed: &[String], typed: &Params, spec: &DeviceSpec) -> Result<Device, Failure> {
    let name = as_name(slug(typed.text("name")));
    if !(1..=MAX_NAME).contains(&name.len()) {
        let problem = format!("Its name in Kubernetes needs from 1 to {MAX_NAME} letters, digits and hyphens.");
        return Err(Failure::new(StatusCode::UNPROCESSABLE_ENTITY, problem));
    }
    let namespace = allowed.iter().find(|allowed| typed.get("namespace").is_none_or(|wanted| wanted == *allowed));
    let mut device = Device::new(&name, spec.clone());
    device.metadata.namespace = Some(namespace.ok_or_else(|| Failure::forbidden(NOT_ALLOWED))?.clone());
    device.labels_mut().insert(SITE_LABEL.to_owned(), site.to_owned());
    Ok(device)
}
