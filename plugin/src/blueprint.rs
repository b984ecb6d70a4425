//! `template`: check Sites against a sheet of what each should have, and declare what is found.

use std::{collections::BTreeSet, net::Ipv4Addr, path::PathBuf, process::ExitCode};

use anyhow::{Context, bail, ensure};
use arpscope_api::{Device, DeviceSpec};
use arpscope_fleet::{Column, Field, LanId, LanView, MachineView, Role, own_fields};
use arpscope_model::Attachment;
use arpscope_notation::{Mac, text::listed};
use kube::ResourceExt;

use crate::{
    cluster::Cluster,
    declare::{DeclareArgs, DesiredDevice},
    fleet::FleetWatch,
    naming::{self, MAX_NAME, as_name, letters, slug},
    output::tell,
    sheet::{self, Choice, Remark, Row},
};

/// The fields that belong to one unit, and are not taken from a template.
const OF_A_UNIT: [Field; 4] = [Field::Mac, Field::OtherMacs, Field::Serial, Field::AssetTag];

/// Check Sites against a template of what each should have, and declare what is found
///
/// The template is a sheet with the column name, and for each row an address or a switchPort. Its Devices are called
/// SITE-NAME. Those that are declared already stay as they are, so it is safe to repeat.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("which").args(["sites", "all_sites"]).required(true))]
#[command(after_help = "Exit status: 0 every Site has all that the template names, 1 some differ, or it failed.")]
pub(crate) struct Args {
    /// The template, or - for standard input. The export of a Site is one
    file: PathBuf,

    /// The Sites
    #[arg(long = "site", value_name = "NAME", value_delimiter = ',', value_parser = naming::site_name)]
    sites: Vec<String>,

    /// Every Site of the cluster
    #[arg(long)]
    all_sites: bool,

    #[command(flatten)]
    declare: DeclareArgs,

    #[command(flatten)]
    sheet: sheet::Options,
}

/// A row: something that each Site should have.
struct Slot {
    name: String,
    switch: String,
    port: String,
    /// All but the MAC of the Device to declare.
    spec: DeviceSpec,
}

/// What a Site has for a slot.
enum Finding {
    Declared,
    Found(Mac),
    Differs(String),
}

impl Slot {
    /// Fields of the user's own often belong to one unit, so they are taken only with `keeps_fields`.
    fn new(row: &Row, keeps_fields: bool) -> Result<Self, String> {
        let cell = row.get(Field::Name);
        let name = slug(cell);
        let name = name.strip_prefix(&format!("{}-", slug(row.get(Field::Site)))).unwrap_or(&name).to_owned();
        let mut device = Device::new(&name, DeviceSpec::new(Mac::ZERO));
        if cell != slug(cell) {
            sheet::store(Field::DisplayName, &mut device, cell)?;
        }
        for field in Field::editable().filter(|field| !row.get(*field).is_empty()) {
            sheet::store(field, &mut device, row.get(field))?;
        }
        let mut spec = device.spec;
        spec.fields = row.own.clone().into_iter().filter(|(_, text)| !text.is_empty()).collect();
        let [switch, port] =
            [Column::Switch, Column::SwitchPort].map(|column| spec.fields.remove(column.heading()).unwrap_or_default());
        spec.fields.retain(|_, _| keeps_fields);
        own_fields::check(&spec.fields)?;
        if name.is_empty() {
            return Err("it has no name".to_owned());
        }
        Ok(Self { name, switch: slug(&switch), port, spec })
    }

    fn name_at(&self, site: &str) -> String {
        as_name(slug(&format!("{site}-{}", self.name)))
    }

    /// All Switches of a cluster share their names, so each may have its Site's in front.
    fn is_on_its_port(&self, site: &str, place: &Attachment) -> bool {
        let is_the_switch =
            self.switch.is_empty() || [self.switch.clone(), format!("{site}-{}", self.switch)].contains(&place.switch);
        is_the_switch && letters(&place.port) == letters(&self.port)
    }

    fn find(&self, site: &str, view: &LanView, machines: &[MachineView]) -> Finding {
        let name = self.name_at(site);
        let declared = view.devices().find(|device| device.name_any() == name);
        let address: Option<Ipv4Addr> = self.spec.expected();
        if address.is_none() && self.port.is_empty() {
            return match declared {
                Some(_) => Finding::Declared,
                None => Finding::Differs("the template gives it neither an address nor a switchPort".to_owned()),
            };
        }
        let is_there = |row: &&MachineView| match address {
            Some(ip) => row.at(ip).is_some_and(|held| held.state.is_present()),
            None => {
                row.profile.state.is_present()
                    && row.profile.attachment.as_ref().is_some_and(|place| self.is_on_its_port(site, place))
            }
        };
        let place = address.map_or_else(|| format!("on the port {}", self.port), |ip| format!("at {ip}"));
        match Vec::from_iter(machines.iter().filter(is_there))[..] {
            [] if address.is_none() && machines.iter().all(|row| row.profile.attachment.is_none()) => {
                Finding::Differs("no machine's port is known here: declare the Site's Switches".to_owned())
            }
            [] => Finding::Differs(format!("nothing answers {place}")),
            [only] if declared.is_some_and(|device| device.spec.macs().all(|mac| mac != only.mac)) => {
                Finding::Differs(format!("{} answers {place}, and is not the Device {name}", only.mac))
            }
            [only] if ![Role::Unknown, Role::Device].contains(&only.profile.role) => {
                Finding::Differs(format!("what answers {place} is a {}", only.profile.role))
            }
            [only] if let Some(model) = self.spec.other_model(&only.profile.facts) => {
                Finding::Differs(format!("{} answers {place}, and gives the model {model}", only.mac))
            }
            [only] => match view.device_with_mac(only.mac) {
                Some(device) if !self.spec.admits_model(&device.spec.model) => {
                    Finding::Differs(format!("the Device {} has the model {}", device.name_any(), device.spec.model))
                }
                Some(_) => Finding::Declared,
                None => Finding::Found(only.mac),
            },
            ref several => Finding::Differs(format!(
                "several machines answer {place}: {}",
                listed(several.iter().map(|row| row.mac), 5)
            )),
        }
    }
}

fn read(args: &Args) -> anyhow::Result<Vec<Slot>> {
    let mut options = args.sheet.clone();
    options.choices.extend(OF_A_UNIT.map(Choice::none_for));
    options.also_keeps = vec![Column::Switch.heading(), Column::SwitchPort.heading()];
    let sheet = sheet::read_file(&args.file, &options)?;
    for Remark { level, message } in &sheet.remarks {
        tell(level, message);
    }
    let mut faults = Vec::from_iter(sheet.faults.iter().map(|fault| (fault.line, fault.message.clone())));
    let mut slots: Vec<Slot> = Vec::new();
    for row in &sheet.rows {
        match Slot::new(row, options.keep_columns) {
            Ok(slot) if slots.iter().any(|other| other.name == slot.name) => {
                faults.push((row.line, format!("another row has the name {}", slot.name)))
            }
            Ok(slot) => slots.push(slot),
            Err(fault) => faults.push((row.line, fault)),
        }
    }
    for (line, fault) in &faults {
        tell("error", &format!("{}: line {line}: {fault}", args.file.display()));
    }
    ensure!(faults.is_empty(), "nothing was declared: correct those rows");
    ensure!(!slots.is_empty(), "{} has no rows under its header", args.file.display());
    Ok(slots)
}

pub(crate) async fn run(args: &Args, cluster: &Cluster) -> anyhow::Result<ExitCode> {
    let slots = read(args)?;
    let only = if let [only] = &args.sites[..] { Some(only.as_str()) } else { None };
    let watch = FleetWatch::load(cluster, only).await?;
    let known: BTreeSet<&str> = watch.fleet.sites().map(|(name, _)| name).collect();
    if let Some(unknown) = args.sites.iter().find(|site| !known.contains(site.as_str())) {
        bail!("there is no Site named {unknown}");
    }
    let sites = Vec::from_iter(
        known.into_iter().filter(|&site| args.all_sites || args.sites.iter().any(|named| named == site)),
    );
    let namespace = cluster.namespace_for(sites.first().context("the cluster has no Site")?).await?;
    let taken = cluster.taken_names(&namespace).await?;

    let (mut devices, mut declared, mut differences) = (Vec::new(), 0, 0);
    for site in sites {
        let lan_id = LanId::Site(site.to_owned());
        let view = watch.view(&lan_id);
        let is_sweeping =
            view.lan().current_segments().any(|segment| segment.is_probing() && !segment.first_sweep_done);
        let sweeping = is_sweeping.then(|| format!("the first sweep of {site} is not over, so more may answer"));
        watch.warnings(&lan_id).into_iter().chain(sweeping).for_each(|warning| tell("warning", &warning));
        let machines = Vec::from_iter(view.rows());
        let mut found = BTreeSet::new();
        for slot in &slots {
            let name = slot.name_at(site);
            let difference = match slot.find(site, &view, &machines) {
                Finding::Declared => {
                    declared += 1;
                    continue;
                }
                Finding::Differs(difference) => difference,
                Finding::Found(_) if name.len() > MAX_NAME || taken.contains(&name) => {
                    format!("the name {name} is taken, or too long")
                }
                Finding::Found(mac) if !found.insert(mac) => format!("{mac} answers for another row too"),
                Finding::Found(mac) => {
                    devices.push(DesiredDevice::new(
                        site,
                        &namespace,
                        &name,
                        DeviceSpec { mac: mac.into(), ..slot.spec.clone() },
                    ));
                    continue;
                }
            };
            differences += 1;
            tell("differs", &format!("{site}: {}: {difference}", slot.name));
        }
        let others = Vec::from_iter(machines.iter().filter(|row| {
            row.profile.role == Role::Unknown && row.profile.state.is_present() && !found.contains(&row.mac)
        }));
        if !others.is_empty() {
            tell(
                "note",
                &format!("{site} also has undeclared machines: {}", listed(others.iter().map(|row| row.title()), 10)),
            );
        }
    }
    args.declare.declare(cluster, &devices, false).await?;
    tell(
        "result",
        &format!("{} found, {declared} declared already, {differences} not as the template says", devices.len()),
    );
    Ok(if differences == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}
