//! `arpscope scan`: one look at a LAN, or at a capture of one.

mod args;
mod confirm;
mod identities;
mod live;
mod output;
mod progress;

use std::{
    io,
    net::IpAddr,
    path::Path,
    time::{Duration, Instant},
};

use arpscope_faults::Inspection;
use arpscope_identity::{Announcement, AskingPace};
use arpscope_model::{Evidence, Vlan};
use arpscope_notation::{AddressSet, roughly, text::tell};
use arpscope_scan::{
    CaptureError, Census, Host, Interface, MAX_TARGETS, Origin, Sweep, Unusable,
    link::{self, AnnouncementSocket},
    netlink, read_frames,
};
use ipnet::Ipv4Net;

pub(crate) use self::args::Args;
use self::{
    identities::{Asking, Identities},
    output::{FaultListing, Format, Stats},
};
use crate::{
    failure::{self, Doing, Failure},
    faults::explained,
    identify::{self, Joins},
};

/// The results of a scan, even one that ended in a failure.
struct Results {
    census: Census,
    interface: Option<String>,
    stats: Stats,
    /// The faults that a capture proves, each with its VLAN.
    faults: Vec<(Option<Vlan>, Evidence)>,
    failure: Option<Failure>,
}

pub(crate) fn run(args: &Args) -> Result<(), Failure> {
    let targets = args.targets()?;
    let exclusions = args.exclusions()?;
    let vendors = failure::vendors(args.vendor_file.as_deref())?;
    if args.identify && args.format() == Format::Plain {
        return Err(Failure::usage("-o plain has no place for identities").help("use -o table, csv or json"));
    }
    let rules = args.identify.then(|| identify::rules(args.rules_file.as_deref())).transpose()?;
    let mut identities = rules.map(|rules| Identities::new(rules, &vendors));
    let Results { census, interface, mut stats, faults, failure } = match &args.read {
        Some(path) => read(path, args, targets.as_ref(), &exclusions, identities.as_mut())?,
        None => sweep(args, targets.clone(), &exclusions, identities.as_mut())?,
    };
    if census.overflowed() || identities.as_ref().is_some_and(Identities::overflowed) {
        stats.complete = false;
        tell("warning", "more MACs answered than can be listed, so the list is incomplete");
    }
    let mut devices = census.bindings();
    drop(census);
    let mut machines = identities.map(|identities| identities.finish(&devices));
    if let Some(machines) = &mut machines {
        machines.retain(|_, machine| is_wanted(&machine.addresses, targets.as_ref(), &exclusions));
    }
    if args.ignoredups {
        devices.dedup_by_key(|(vlan, binding)| (binding.ip, *vlan));
    }
    let faults = faults.into_iter().map(|(vlan, evidence)| FaultListing {
        vlan: vlan.map(Vlan::id),
        evidence: explained(evidence, None, &vendors),
    });
    let faults: Vec<FaultListing> = faults.collect();
    match output::write(args.format(), &devices, machines.as_ref(), interface.as_deref(), &vendors, &stats, &faults) {
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(()),
        written => written.cannot("write the result").and(failure.map_or(Ok(()), Err)),
    }
}

/// Whether a machine with these addresses is among the targets, if any were named, and is not wholly excluded.
fn is_wanted(addresses: &[IpAddr], targets: Option<&AddressSet>, exclusions: &AddressSet) -> bool {
    let mut ipv4 =
        addresses.iter().filter_map(|&address| if let IpAddr::V4(ip) = address { Some(ip) } else { None }).peekable();
    if ipv4.peek().is_none() {
        return targets.is_none();
    }
    ipv4.any(|ip| targets.is_none_or(|targets| targets.contains(ip)) && !exclusions.contains(ip))
}

fn read(
    path: &Path,
    args: &Args,
    targets: Option<&AddressSet>,
    exclusions: &AddressSet,
    mut identities: Option<&mut Identities<'_>>,
) -> Result<Results, Failure> {
    let mut census = Census::default();
    let mut inspection = Inspection::new(Instant::now());
    let is_on_vlan = |vlan| args.vlan.is_none() || vlan == args.vlan;
    let result = read_frames(failure::open(path)?, |frame| {
        if let Some(observation) = frame.observation() {
            inspection.hear_arp(&frame, &observation);
            if is_wanted(&[observation.ip.into()], targets, exclusions) && is_on_vlan(observation.vlan) {
                // The error can be ignored, since the census itself records that it overflowed.
                let _ = census.hear(&observation, None);
                if let Some(identities) = &mut identities {
                    identities.hear_arp(&observation, &census);
                }
            }
            return;
        }
        inspection.hear(&frame);
        if let Some(identities) = &mut identities
            && let Some(announcement) = Announcement::parse_payload(frame.source, frame.ether_type, frame.payload)
            && is_on_vlan(announcement.vlan())
        {
            let vlan = announcement.vlan();
            identities.hear(announcement, vlan, &census);
        }
    });
    let partly_read = matches!(result, Err(CaptureError::Damaged { .. }));
    let failure = match result.cannot(format_args!("read {}", path.display())) {
        Err(failure) if !partly_read => return Err(failure),
        result => result.err(),
    };
    let stats = Stats { replies: census.replies(), complete: failure.is_none(), ..Stats::default() };
    let faults = inspection.finish().filter(|&(vlan, _)| is_on_vlan(vlan)).collect();
    Ok(Results { census, interface: None, stats, faults, failure })
}

fn sweep(
    args: &Args,
    targets: Option<AddressSet>,
    exclusions: &AddressSet,
    identities: Option<&mut Identities<'_>>,
) -> Result<Results, Failure> {
    let config = args.sweep_config()?;
    if args.identify && config.rate.per_second().is_some_and(|rate| rate < AskingPace::MIN_RATE) {
        let cause = "to leave room for the ARP that its requests provoke";
        return Err(Failure::usage(format!("--identify needs a rate of {} or more, {cause}", AskingPace::MIN_RATE)));
    }
    if args.identify && args.source_ip.is_some_and(|ip| ip.is_unspecified()) {
        return Err(Failure::usage("--identify needs a --source-ip that machines can answer"));
    }
    let host = netlink::host().cannot("list the interfaces")?;
    let unusable = |cause: Unusable| Failure::new(cause).help(host.alternatives());
    let interface = choose(&host, args.interface.as_deref()).map_err(unusable)?;
    let on_vlan = args.vlan.and_then(|vlan| host.on_vlan(interface, vlan));
    let interface = on_vlan.as_ref().unwrap_or(interface);
    interface.check(targets.is_none()).map_err(unusable)?;
    let origin = Origin::new(interface, args.vlan, args.source_ip);
    let origin = origin.ok_or_else(|| unusable(Unusable::NoAddress(interface.name.clone())))?;

    let mut borrowed = AddressSet::default();
    if let Some(vlan) = args.vlan.filter(|_| on_vlan.is_none() && args.source_ip.is_none()) {
        borrowed = origin.sources().collect();
        let risk = "so the probes claim its untagged one, which can divert or fault a device that holds it there";
        let name = &interface.name;
        let vlan = vlan.id();
        tell("warning", &format!("{name} has no address on VLAN {vlan}, {risk}: pass --source-ip and targets"));
    }
    if targets.is_none() && interface.is_alone() {
        let cause = "has only a /32 and no on-link route, so there is nothing to scan: name the targets";
        tell("warning", &format!("{} {cause}", interface.name));
    }

    let targets = targets.unwrap_or_else(|| interface.neighbourhood()).without(exclusions);
    let too_many = || {
        // With no cap on the rate, a fast machine sends about this many probes a second.
        let rate = config.rate.per_second().unwrap_or(500_000);
        let time = Duration::from_secs(
            targets.len() * config.attempts.map_or(2, |attempts| attempts.get().into()) / u64::from(rate),
        );
        let example = interface.addresses.first().map_or_else(|| "198.18.0.1".to_owned(), |own| own.addr().to_string());
        let size = format!("{} addresses are more than the limit of {MAX_TARGETS}", targets.len());
        Failure::usage(format!("{size}, and would take about {} at {rate} probes a second", roughly(time)))
            .help(format!("name a narrower target, such as: arpscope scan {example}/24"))
    };
    if targets.len() > MAX_TARGETS {
        return Err(too_many());
    }
    let link = link::open(interface, args.vlan, args.io, config.rate).map_err(|error| no_socket(interface, &error))?;
    // Announcements that arrive during the sweep wait in this socket.
    let announcements = args.identify.then(|| AnnouncementSocket::open(interface, args.vlan)).transpose();
    let announcements = announcements.map_err(|error| no_socket(interface, &error))?;
    let _joins = (args.identify && args.vlan.is_none()).then(|| Joins::new(interface));
    let mut sweep = Sweep::new(targets.clone(), config, Instant::now()).ok_or_else(too_many)?;
    if config.rate.per_second().is_some() && args.vlan.is_none() {
        let own = interface.addresses.iter().map(Ipv4Net::addr);
        let neighbours = netlink::neighbours(interface).unwrap_or_default();
        for ip in neighbours.into_iter().map(|(ip, _)| ip).chain(own) {
            sweep.hint(ip);
        }
    }

    // Probe the borrowed addresses first. If a machine holds one, the scan should find out before many probes have
    // claimed it.
    for ip in borrowed.iter() {
        sweep.hint(ip);
    }

    let mut census = Census::default();
    // The interface's untagged addresses are not on the tagged VLAN.
    for own in interface.addresses.iter().filter(|own| args.vlan.is_none() && targets.contains(own.addr())) {
        census.add_own(own.addr(), interface.mac, None);
    }
    // One thread is enough for a paced scan. A second thread nearly doubles the speed of an uncapped one.
    let two_threads = args.io.is_batched(config.rate) && config.rate.per_second().is_none_or(|rate| rate > 200_000);
    let scan =
        live::Scan { host: &host, interface, vlan: args.vlan, origin, targets: &targets, borrowed: &borrowed, config };
    let live::Finished { census, outcome, dropped, mut result } =
        scan.run(link, sweep, census, two_threads && targets.len() > 4096);
    if let Some((identities, socket)) = identities.zip(announcements.as_ref()).filter(|_| result.is_ok()) {
        let rate = outcome.slowed_to.unwrap_or(config.rate);
        result =
            identities.ask(&Asking { host: &host, socket, origin: &scan.origin, excluded: exclusions, rate }, &census);
    }

    let stats = Stats::of_sweep(targets.len(), census.replies(), dropped, outcome);
    // Losing the carrier causes no error on the socket, and the probes just vanish. So check that the link is still up.
    let still_up = netlink::host().is_ok_and(|host| host.named(&interface.name).is_some_and(|interface| interface.up));
    let failure = match result {
        _ if !still_up => Some(Failure::new(format!("{} went down during the scan", interface.name))),
        result => result.cannot(format_args!("finish the scan of {}", interface.name)).err(),
    };
    if failure.is_none() && !outcome.complete {
        let loss = match (outcome.loss_ratio * 100.0, dropped) {
            (0.0, 0) => "some devices answered only a retry".to_owned(),
            (percent, _) => format!("{percent:.0}% of probes were lost and {dropped} frames dropped"),
        };
        tell("warning", &format!("{loss}, so devices may be missing: try a lower --rate, or more --attempts"));
    }
    let stats = Stats { complete: outcome.complete && failure.is_none(), ..stats };
    Ok(Results { census, interface: Some(interface.name.clone()), stats, faults: Vec::new(), failure })
}

fn choose<'a>(host: &'a Host, name: Option<&str>) -> Result<&'a Interface, Unusable> {
    let chosen = match name {
        Some(name) => host.named(name),
        None => host.eth0().filter(|eth0| eth0.check(true).is_ok()).or(host.default_routes()).or(host.eth0()),
    };
    chosen.ok_or_else(|| Unusable::Missing(name.unwrap_or("eth0").to_owned()))
}

fn no_socket(interface: &Interface, error: &io::Error) -> Failure {
    let failure = |cause: &dyn std::fmt::Display| {
        Failure::new(format!("cannot open a raw socket on {}: {cause}", interface.name))
    };
    if error.kind() != io::ErrorKind::PermissionDenied {
        return failure(error);
    }
    let program = std::env::current_exe().unwrap_or_else(|_| "arpscope".into());
    failure(&"permission denied").help(format!("run as root, or: sudo setcap cap_net_raw=p {}", program.display()))
}
