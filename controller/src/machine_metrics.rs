//! The series that name machines and people, for alerts and dashboards. They are exported only with
//! `--machine-metrics`.

use std::cmp::Reverse;

use arpscope_daemon::Registry;
use arpscope_fleet::{Column, Field, Group, MachineView};
use arpscope_model::Fact;
use jiff::Timestamp;

use crate::cache::Cache;

/// The most unknown machines, and the most strays, that one Site has series for.
const MAX_MACHINES: usize = 32;

/// The labels of a machine's series, each with the column that fills it.
const MACHINE_LABELS: [(&str, Column); 6] = [
    ("site", Column::Register(Field::Site)),
    ("ip", Column::Address),
    ("mac", Column::Register(Field::Mac)),
    ("vendor", Column::Vendor),
    ("name", Column::Fact(Fact::Name)),
    ("type", Column::Fact(Fact::Type)),
];
const DEVICE_LABELS: [(&str, Column); 6] = [
    ("site", Column::Register(Field::Site)),
    ("namespace", Column::Register(Field::Namespace)),
    ("name", Column::Register(Field::Name)),
    ("display_name", Column::Register(Field::DisplayName)),
    ("owner", Column::Register(Field::Owner)),
    ("location", Column::Register(Field::Location)),
];

pub(crate) fn show(registry: &Registry, cache: &Cache, now: Timestamp) {
    let series = |name: &str, help: &str, labels: [(&'static str, Column); 6]| {
        let gauge = registry.gauge(name, help, &labels.map(|(label, _)| label));
        move |site: &str, row: &MachineView| {
            gauge.with_label_values(&labels.map(|(_, column)| column.cell(site, row))).set(1.0);
        }
    };
    let help = "Always 1, for each of a Site's 32 newest machines that nobody declared, guests aside.";
    let show_unknown = series("unknown_machine", help, MACHINE_LABELS);
    let help = "Always 1, for each of up to 32 strays at a Site, guests aside.";
    let show_stray = series("stray_machine", help, MACHINE_LABELS);
    let help = "Always 1, for each Device that is Offline and not Optional.";
    let show_missing = series("missing_device", help, DEVICE_LABELS);
    let port = registry.gauge(
        "machine_port",
        "Always 1, labelled with the switch port of an unknown machine or a stray that has a series.",
        &["site", "mac", "switch", "port"],
    );
    let show_port = |site: &str, row: &MachineView| {
        if let Some(place) = &row.profile.attachment {
            port.with_label_values(&[site, &row.mac.to_string(), &place.switch, &place.port]).set(1.0);
        }
    };

    for (name, site) in cache.fleet.sites() {
        let view = cache.fleet.site_view(name, site.status.as_ref(), now);
        let mut rows: Vec<MachineView> = view.rows().collect();
        // Newest first, so that a new machine gets a series however many older ones there are.
        rows.sort_by_key(|row| Reverse(row.since));
        let members = |group: Group| rows.iter().filter(move |row| group.contains(row));
        for row in members(Group::Unknown).take(MAX_MACHINES) {
            show_unknown(name, row);
            show_port(name, row);
        }
        for row in members(Group::Strays).filter(|row| !view.is_guest_stray(row)).take(MAX_MACHINES) {
            show_stray(name, row);
            show_port(name, row);
        }
        for row in members(Group::Missing) {
            show_missing(name, row);
        }
    }
}

#[cfg(test)]
mod tests {
    use arpscope_model::timestamp;
    use serde_json::{Map, json};

    use super::*;
    use crate::testing::{cache, set_node, set_site};

    #[test]
    fn the_newest_unknown_machines_have_series_and_guests_have_none() {
        let device = |n: u8, prefix: &str| {
            let entry = json!({"mac": format!("{prefix}:00:00:00:00:{n:02x}"), "state": "Online", "since": timestamp(n.into())});
            (format!("198.18.0.{n}"), entry)
        };
        let devices: Map<_, _> = (1..100).map(|n| device(n, "00")).chain((100..200).map(|n| device(n, "02"))).collect();
        let mut cache = cache();
        set_site(&mut cache, "shop", json!({"guests": [{"localMac": true}]}), json!({}));
        set_node(
            &mut cache,
            "edge",
            "shop",
            json!({"site": "shop"}),
            json!({"interfaces": {"eth0": {"devices": devices}}}),
        );
        let registry = Registry::default();
        show(&registry, &cache, timestamp(1000));
        let scrape = registry.render();
        assert_eq!(scrape.matches("arpscope_unknown_machine{").count(), MAX_MACHINES);
        assert!(scrape.contains(r#"ip="198.18.0.99""#) && !scrape.contains(r#"mac="02"#), "{scrape}");
    }
}
