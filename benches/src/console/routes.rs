//! How long each page and each route of the API takes, with each of its filters.

use arpscope_lab::Console;

use super::machines::{self, Machine};
use crate::{percentile, row};

const REQUESTS: usize = 100;

/// What is measured, and its paths, each of which is measured by itself.
/// The words in capitals stand for a machine that is picked at random. Every tenth is at the large Site.
const ROUTES: [(&str, &[&str]); 12] = [
    ("Search", &["/search?q=TYPED"]),
    ("A machine's page", &["/sites/SITE/machines/MAC"]),
    ("The fleet page", &["/"]),
    ("A Site's page", &["/sites/SITE"]),
    (
        "An address's page",
        &["/sites/SITE/addresses/IP", "/sites/SITE/addresses/IP?at=100d", "/sites/SITE/addresses/198.18.0.250?at=399d"],
    ),
    (
        "The Changes page",
        &["/changes", "/changes?site=SITE&kind=AddressConflict", "/changes?kind=DeviceOnline&until=100d"],
    ),
    ("`/sites`", &["/api/v1/sites", "/api/v1/sites?site=SITE"]),
    (
        "`/machines`",
        &[
            "/api/v1/machines",
            "/api/v1/machines?site=SITE",
            "/api/v1/machines?q=TYPED",
            "/api/v1/machines?state=Conflict",
            "/api/v1/machines?type=Router",
            "/api/v1/machines?role=stray",
        ],
    ),
    (
        "`/changes`",
        &[
            "/api/v1/changes",
            "/api/v1/changes?site=SITE&since=30d",
            "/api/v1/changes?mac=MAC",
            "/api/v1/changes?site=SITE&device=DEVICE",
            "/api/v1/changes?ip=IP",
            "/api/v1/changes?site=SITE&ip=IP",
            "/api/v1/changes?kind=NameChanged",
            "/api/v1/changes?site=SITE&kind=DeviceOffline&until=100d",
        ],
    ),
    (
        "`/outages`",
        &[
            "/api/v1/outages",
            "/api/v1/outages?since=1h",
            "/api/v1/outages?since=101d&until=100d",
            "/api/v1/outages?site=SITE&since=1h",
            "/api/v1/outages?mac=MAC",
            "/api/v1/outages?site=SITE&device=DEVICE",
        ],
    ),
    (
        "`/gaps`",
        &[
            "/api/v1/gaps",
            "/api/v1/gaps?since=1h",
            "/api/v1/gaps?site=SITE&until=100d",
            "/api/v1/gaps?mac=MAC",
            "/api/v1/gaps?site=SITE&device=DEVICE",
        ],
    ),
    (
        "`/holders`",
        &["/api/v1/holders?ip=IP", "/api/v1/holders?ip=IP&at=100d", "/api/v1/holders?site=SITE&ip=IP&since=30d"],
    ),
];

/// A search that a person might type: a name, an address, a MAC, part of a MAC, a model, two words, or something that
/// isn't there.
fn typed(machine: Machine, form: usize) -> String {
    match form % 7 {
        0 => machine.name(),
        1 => machine.ip().to_string(),
        2 => machine.mac().to_string(),
        3 => machine.mac().to_string()[6..].replace(':', "-"),
        4 => machine.model().replace(' ', "+"),
        5 => format!("store{}+axis", machine.site),
        _ => format!("fridge+{}", machine.number),
    }
}

fn fill(path: &str, machine: Machine, request: usize) -> String {
    let declared = Machine { number: machine.number.max(16) / 16 * 16, ..machine };
    path.replace("SITE", &format!("s{}", machine.site))
        .replace("MAC", &machine.mac().to_string())
        .replace("IP", &machine.ip().to_string())
        .replace("DEVICE", &format!("arpscope/{}", declared.mac()))
        .replace("TYPED", &typed(machine, request))
}

pub(super) fn measure(console: &Console, engine: &str, sites: usize, token: &str) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut time = |path: &str| {
        let urls = (0..REQUESTS).map(|request| {
            let site = if request % 10 == 0 { 0 } else { random.usize(..sites) };
            let path = fill(path, Machine { site, number: random.u32(1..=machines::count(site)) }, request);
            format!(" --output /dev/null 'http://127.0.0.1:9713{path}'")
        });
        let seconds = console.host.sh(&format!(
            "curl --silent --fail --fail-early --write-out '%{{time_total}} ' --header 'Authorization: Bearer {token}'{}",
            urls.collect::<String>()
        ));
        let milliseconds = seconds.split_whitespace().map(|seconds| seconds.parse::<f64>().expect("seconds") * 1000.0);
        percentile(milliseconds, 0.95)
    };
    for (name, paths) in ROUTES {
        let each = paths.iter().map(|path| format!("{:.0} ms for `{path}`", time(path)));
        row(&format!("{engine}: {name}, at the 95th percentile (limit 100 ms)"), each.collect::<Vec<_>>().join(", "));
    }
}
