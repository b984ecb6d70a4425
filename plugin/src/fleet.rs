//! The fleet as the plugin reads it: page by page, keeping only a digest of each report.

use std::{
    collections::{BTreeMap, BTreeSet, HashMap},
    sync::Arc,
};

use anyhow::{Context, bail};
use arpscope_api::{
    Arpscan, Change, CustomNodeConfig, Device, Liveness, LivenessState, ObjectKey, Phase, Report, SITE_LABEL, Site,
    SiteStatus, changes,
    lan::{Known, Lan, Observer},
    within_deadline,
};
use arpscope_notation::text::quoted;
use futures::{
    Stream, StreamExt,
    stream::{BoxStream, SelectAll, select_all},
};
use kube::{Api, Resource, ResourceExt, runtime::watcher};

use crate::{cluster::Cluster, output::tell};

/// A LAN: a Site's, or that of one node or scanner that has no Site.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Place {
    Site(String),
    Alone(String),
}

impl Place {
    pub(crate) fn site(&self) -> Option<&str> {
        if let Self::Site(name) = self { Some(name) } else { None }
    }
}

/// A node's agent or an Arpscan's scanner.
pub(crate) struct Reporter {
    pub(crate) place: Place,
    pub(crate) observer: Arc<Observer>,
    /// Why its report is not current.
    pub(crate) stale: Option<String>,
    /// Without its devices.
    pub(crate) report: Report,
    /// A node's object, with only `liveness` left of its status.
    pub(crate) config: Option<CustomNodeConfig>,
}

impl Reporter {
    fn new(name: String, site: Option<String>, stale: Option<String>, mut report: Report) -> Self {
        let observer = Arc::new(Observer::new(name.clone(), &report));
        report.interfaces.values_mut().for_each(|interface| interface.devices.clear());
        report.recent_changes = Vec::new();
        Self { place: site.map_or(Place::Alone(name), Place::Site), observer, stale, report, config: None }
    }

    pub(crate) fn liveness(&self) -> Option<&Liveness> {
        self.config.as_ref()?.status.as_ref()?.liveness.as_ref()
    }

    /// Whether it is a node that the chart gives no agent.
    pub(crate) fn is_left_out(&self) -> bool {
        self.liveness().is_some_and(|liveness| liveness.left_out)
    }

    fn of_node(mut config: CustomNodeConfig) -> Self {
        let status = config.status.get_or_insert_default();
        let stale = match status.liveness.as_ref().map(|liveness| liveness.state) {
            Some(LivenessState::Reporting) => None,
            state => {
                Some(state.map_or_else(|| "not yet seen by the controller".to_owned(), |state| format!("{state:?}")))
            }
        };
        let report = status.report.take().unwrap_or_default();
        let reporter = Self::new(config.name_any(), config.spec.site.clone(), stale, report);
        Self { config: Some(config), ..reporter }
    }

    fn of_scanner(key: &ObjectKey, arpscan: Arpscan) -> Self {
        let (site, status) = (arpscan.labels().get(SITE_LABEL).cloned(), arpscan.status.unwrap_or_default());
        let stale = Some(status.phase.unwrap_or(Phase::Pending)).filter(|&phase| phase != Phase::Running);
        Self::new(key.to_string(), site, stale.map(|phase| format!("{phase:?}")), status.report.unwrap_or_default())
    }
}

/// One place's merged inventory.
pub(crate) struct View {
    pub(crate) lan: Lan,
    pub(crate) known: Known,
}

#[derive(Default)]
pub(crate) struct Fleet {
    pub(crate) reporters: BTreeMap<String, Reporter>,
    pub(crate) sites: BTreeMap<String, Site>,
    /// By the Site that each names.
    pub(crate) devices: BTreeMap<String, BTreeMap<ObjectKey, Device>>,
    site_of_device: HashMap<ObjectKey, String>,
    /// The one Site that was asked about.
    only: Option<String>,
}

impl Fleet {
    pub(crate) fn places(&self) -> BTreeSet<Place> {
        self.reporters.values().map(|reporter| reporter.place.clone()).filter(|place| self.includes(place)).collect()
    }

    fn includes(&self, place: &Place) -> bool {
        self.only.as_deref().is_none_or(|only| place.site() == Some(only))
    }

    pub(crate) fn at<'a>(&'a self, place: &'a Place) -> impl Iterator<Item = (&'a String, &'a Reporter)> {
        self.reporters.iter().filter(move |(_, reporter)| reporter.place == *place)
    }

    pub(crate) fn status(&self, site: &str) -> Option<&SiteStatus> {
        self.sites.get(site)?.status.as_ref()
    }

    pub(crate) fn devices_of<'a>(&'a self, site: &str) -> impl Iterator<Item = (&'a ObjectKey, &'a Device)> + use<'a> {
        let (honoured, devices) = (self.status(site).map(|status| &status.namespaces), self.devices.get(site));
        devices.into_iter().flatten().filter(move |(key, _)| honoured.is_none_or(|list| list.contains(&key.namespace)))
    }

    /// Merges with the same code as the controller.
    pub(crate) fn view(&self, place: &Place) -> View {
        let blank = SiteStatus::default();
        let status = place.site().and_then(|site| self.status(site)).unwrap_or(&blank);
        let observers = self.at(place).map(|(_, it)| (it.observer.clone(), it.stale.is_none())).collect();
        let lan = Lan::merge(observers, arpscope_api::now());
        let declared = place.site().into_iter().flat_map(|site| self.devices_of(site));
        let declared = declared.filter_map(|(key, device)| Some((key, device.spec.mac.parse().ok()?)));
        View { known: Known::new(&lan, status, declared), lan }
    }

    /// Why a place's inventory may not be the whole truth.
    pub(crate) fn doubts(&self, place: &Place) -> Vec<String> {
        let doubt = |(name, reporter): (&String, &Reporter)| {
            let doubt = match &reporter.stale {
                Some(_) if reporter.is_left_out() && reporter.report.summary.is_none() => return None,
                Some(why) => format!("stale ({why}), so what only it lists is Unknown"),
                None if reporter.observer.truncated => "truncated, so devices are missing here".to_owned(),
                None if reporter.observer.views.iter().any(|view| view.lossy) => {
                    "from a lossy sweep, so devices may be missing here".to_owned()
                }
                None => return None,
            };
            Some(format!("the report of {name} is {doubt}"))
        };
        self.at(place).filter_map(doubt).collect()
    }

    fn set_reporter(&mut self, name: String, reporter: Option<Reporter>) -> Vec<Place> {
        let places = self.reporters.remove(&name).iter().chain(&reporter).map(|it| it.place.clone()).collect();
        self.reporters.extend(reporter.map(|reporter| (name, reporter)));
        places
    }

    fn set_site(&mut self, key: ObjectKey, site: Option<Site>) -> Vec<Place> {
        self.sites.remove(&key.name);
        self.sites.extend(site.map(|site| (key.name.clone(), site)));
        vec![Place::Site(key.name)]
    }

    fn set_device(&mut self, key: ObjectKey, device: Option<Device>) -> Vec<Place> {
        let (old, new) =
            (self.site_of_device.remove(&key), device.as_ref().and_then(|it| it.labels().get(SITE_LABEL).cloned()));
        old.as_ref().and_then(|site| self.devices.get_mut(site)?.remove(&key));
        if let Some((site, device)) = new.clone().zip(device) {
            self.devices.entry(site.clone()).or_default().insert(key.clone(), device);
            self.site_of_device.insert(key, site);
        }
        old.into_iter().chain(new).map(Place::Site).collect()
    }
}

/// Changes the fleet, and gives the places that it concerns.
type Edit = Box<dyn FnOnce(&mut Fleet) -> Vec<Place> + Send>;

enum Input {
    Apply(Edit),
    Synced,
    Failed(String),
}

fn feed<K: Resource + Send + 'static>(
    changes: impl Stream<Item = Change<K>> + Send + 'static,
    set: fn(&mut Fleet, ObjectKey, Option<K>) -> Vec<Place>,
) -> BoxStream<'static, Input> {
    let apply = move |key: ObjectKey, object: Option<K>| Input::Apply(Box::new(move |fleet| set(fleet, key, object)));
    let inputs = changes.map(move |change| match change {
        Change::Upsert(object) => apply(ObjectKey::of(object.meta()), Some(object)),
        Change::Remove(key, _) => apply(key, None),
        Change::Synced => Input::Synced,
        Change::Failed(cause) => Input::Failed(cause),
    });
    inputs.boxed()
}

/// A fleet, and the watches that can keep it up to date.
pub(crate) struct Following {
    pub(crate) fleet: Fleet,
    inputs: SelectAll<BoxStream<'static, Input>>,
}

impl Following {
    /// Reads the whole fleet, or only what concerns one Site.
    pub(crate) async fn load(cluster: &Cluster, site: Option<&str>) -> anyhow::Result<Self> {
        let (kube, all) = (&cluster.kube, watcher::Config::default().page_size(100));
        let (mut nodes, mut sites, mut labelled) = (all.clone(), all.clone(), all);
        if let Some(name) = site {
            let found =
                within_deadline(Api::<Site>::all(kube.clone()).get_opt(name)).await.context("cannot read the Site")?;
            let found =
                found.with_context(|| format!("there is no Site named {}: see `kubectl get sites`", quoted(name)))?;
            // A CustomNodeConfig has its Node's labels, so the server can leave out other Sites' reports.
            nodes.label_selector = found
                .spec
                .node_selector
                .and_then(|it| kube::core::Selector::try_from(it).ok())
                .map(|it| it.to_string());
            (sites, labelled) =
                (sites.fields(&format!("metadata.name={name}")), labelled.labels(&format!("{SITE_LABEL}={name}")));
        }
        let configs = feed(changes(Api::all(kube.clone()), nodes), |fleet, key, config| {
            fleet.set_reporter(key.name, config.map(Reporter::of_node))
        });
        let scanners = feed(changes(Api::all(kube.clone()), labelled.clone()), |fleet, key, arpscan| {
            fleet.set_reporter(key.to_string(), arpscan.map(|arpscan| Reporter::of_scanner(&key, arpscan)))
        });
        let sites = feed(changes(Api::all(kube.clone()), sites), Fleet::set_site);
        let devices = feed(changes(Api::all(kube.clone()), labelled), Fleet::set_device);

        let mut fleet = Fleet { only: site.map(String::from), ..Fleet::default() };
        let mut feeds =
            [("CustomNodeConfigs", configs), ("Sites", sites), ("Devices", devices), ("Arpscans", scanners)];
        for (kind, inputs) in &mut feeds {
            loop {
                match inputs.next().await {
                    Some(Input::Apply(apply)) => drop(apply(&mut fleet)),
                    Some(Input::Failed(cause)) => {
                        bail!("cannot list {kind}: {cause}; is arpscope installed, and do you have its viewer role?")
                    }
                    Some(Input::Synced) | None => break,
                }
            }
        }
        Ok(Self { fleet, inputs: select_all(feeds.map(|(_, inputs)| inputs)) })
    }

    /// Waits for a change, and gives the places that it concerns.
    pub(crate) async fn next(&mut self) -> BTreeSet<Place> {
        match self.inputs.next().await {
            Some(Input::Apply(apply)) => {
                return apply(&mut self.fleet).into_iter().filter(|it| self.fleet.includes(it)).collect();
            }
            Some(Input::Failed(cause)) => {
                tell("warning", &format!("lost contact with the cluster, and will try again: {cause}"))
            }
            Some(Input::Synced) | None => {}
        }
        BTreeSet::new()
    }
}
