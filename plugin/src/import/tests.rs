use arpscope_api::{Device, DeviceSpec};
use clap::Parser;
use kube::ResourceExt;
use proptest::prelude::*;
use serde_json::{Value, json};

use super::*;
use crate::{declare::DesiredDevice, export};

#[derive(Parser)]
struct Command {
    #[command(flatten)]
    args: Args,
}

fn device(name: &str, spec: Value) -> Device {
    DesiredDevice::new("shop", "ns", name, serde_json::from_value(spec).unwrap()).device
}

/// The Devices that a file leaves, or its faults.
fn import(bytes: impl AsRef<[u8]>, flags: &str, stored: &[Device]) -> Result<Vec<Device>, Vec<String>> {
    let args = Command::parse_from(format!("import - {flags}").split_whitespace()).args;
    let mut sheet = sheet::read(bytes.as_ref(), &args.sheet).unwrap();
    let mut rows: Vec<PlacedRow> = args.place(&mut sheet).into_iter().map(with_destination).collect();
    for row in &mut rows {
        "ns".clone_into(&mut row.to.namespace);
    }
    let names = [("ns".to_owned(), stored.iter().map(ResourceExt::name_any).collect())].into();
    let existing = Existing { devices: stored.to_vec(), names, ..Existing::default() };
    let plan = ImportPlan::new(&rows, &existing, &args.policy);
    let faults: BTreeSet<_> = plan.faults.into_iter().chain(sheet.faults).collect();
    if faults.is_empty() {
        Ok(plan.devices.into_iter().map(|wanted| wanted.device).collect())
    } else {
        Err(faults.into_iter().map(|Fault { line, message }| format!("{line}: {message}")).collect())
    }
}

fn specs(text: &str, flags: &str, stored: &[Device]) -> Value {
    import(text, flags, stored).unwrap().iter().map(|device| (device.name_any(), json!(device.spec))).collect()
}

#[test]
fn a_sheet_as_really_saved_reads_as_a_clean_one() {
    let essentials = |text: &str| {
        let devices = import(text, "--site shop", &[]).unwrap();
        devices
            .iter()
            .map(|device| (device.name_any(), device.spec.mac.to_string(), device.spec.expected()))
            .collect::<Vec<_>>()
    };
    let clean =
        essentials("name,mac,ip\nkuhlraum-1,00:40:8c:00:00:50,198.18.0.50\ndevice-2nd-till,00:40:8c:00:00:51,\n");
    assert_eq!(clean.len(), 2);
    for text in [
        "sep=;\nAssets, store 12;;\n;;\nIP Address (optional);MAC-Address;Device Name\n198.18.0.50/24;0040.8C00.0050;\"Kühlraum\n#1\"\n;;\n\nDHCP;=\"00408C000051\";2nd till\n",
        "Name\tNotes\tMAC\tAddress\n Kühlraum 1 \tx, y\t00-40-8C-00-00-50\t198.18.0.50\n2nd_till\t\t'00408c000051\n",
        "Hostname,Name (owner),MAC,Address,Static IP,Notes\nKühlraum 1,Bob,00408c000050,1 High St,198.18.0.50,\"Serial:\n123456789012\"\n2nd till,,00408c000051\n",
    ] {
        assert_eq!(essentials(text), clean);
    }
}

#[test]
fn every_bad_row_is_reported_by_its_line() {
    let text = "name,mac,ip,serial\n\n\na,4.08E+09,\nb,00408c000050,\n\nB,00408c000051,x\nc,00408c000050\nd,00408c000054,255.255.255.255,1.2E+11\ne,000000000000\n\"f,00408c000052\ng,00408c000053";
    let faults = import(text, "--site shop", &[]).unwrap_err();
    let expected = [
        "4: format the column as text",
        "7: not an IPv4 address",
        "7: line 5 also has the name b",
        "8: line 5 also has the MAC",
        "9: format the column as text",
        "9: no device can have the address",
        "10: no device can have the MAC",
        "11: quote",
    ];
    assert_eq!(faults.len(), expected.len(), "{faults:?}");
    for (fault, (line, part)) in faults.iter().zip(expected.map(|expected| expected.split_once(' ').unwrap())) {
        assert!(fault.starts_with(line) && fault.contains(part), "{fault}");
    }
}

#[test]
fn a_row_keeps_its_fields_and_one_with_no_name_gets_adopts() {
    let text = "Hostname,MAC Address,Owner,Room,Asset No.,S/N,Notes\nTill 3,1866da000003,Retail,Lane 3,0042,X1,spare\n[n/a],00408c000050\n[n/s],[n/s]\n";
    let till = json!({
        "mac": "18:66:da:00:00:03", "displayName": "Till 3", "owner": "Retail", "location": "Lane 3", "assetTag": "0042",
        "serial": "X1", "description": "spare",
    });
    assert_eq!(
        specs(text, "--site shop", &[]),
        json!({"till-3": till, "shop-axis-000050": {"mac": "00:40:8c:00:00:50"}})
    );
}

#[test]
fn a_row_never_goes_to_a_site_other_than_its_own() {
    let text = "site,name,mac\nStore 12,a,00408c000050\nstore-13,b,00408c000050\n,c,00408c000052\n";
    let sites = |flags: &str, text: &str| {
        let devices = import(text, flags, &[]).unwrap();
        devices
            .iter()
            .map(|device| format!("{} {}", device.name_any(), device.labels()["arpscope.dev/site"]))
            .collect::<Vec<_>>()
    };
    assert_eq!(import(text, "--site store-12", &[]).unwrap_err(), ["4: it names no Site, where other rows do"]);
    assert_eq!(sites("--site store-12", &text.replace("store-13,b,00408c000050\n", "")), ["a store-12", "c store-12"]);
    assert_eq!(sites("--site store-12", &text.replace("\n,c", "\nx,c")), ["a store-12"]);
    assert_eq!(sites("", &text.replace("\n,c", "\nx,c")), ["a store-12", "b store-13", "c x"]);
}

#[test]
fn only_an_update_changes_a_mac_or_a_name_or_clears_a_field() {
    let stored = [
        device("till-1", json!({"mac": "1866.DA00.0001", "owner": "Retail"})),
        device("shop-dell-000002", json!({"mac": "18:66:da:00:00:02"})),
    ];
    let text = "name,mac,owner\ntill-1,1866da000009,\nTill 2,1866da000002,\n";
    assert!(import(text, "--site shop", &stored).unwrap_err().iter().all(|fault| fault.ends_with("pass --update")));
    let renamed = json!({"mac": "18:66:da:00:00:02", "displayName": "Till 2"});
    assert_eq!(
        specs(text, "--site shop --update", &stored),
        json!({"till-1": {"mac": "18:66:da:00:00:09"}, "shop-dell-000002": renamed})
    );
    assert_eq!(import("name,mac,owner\ntill-1,1866da000001,\n", "--site shop", &stored).unwrap(), stored[..1]);

    assert_eq!(
        import("name,mac,owner,ip\ntill-1,1866da000001,#REF!,[n/a]\n", "--site shop --update", &stored).unwrap(),
        stored[..1]
    );

    let updated = import(text, "--site shop --update", &stored).unwrap();
    assert_eq!(import(text, "--site shop", &updated).unwrap(), updated);
    let swapped = specs("name,mac\ntill-1,1866da000002\nTill 2,1866da000009\n", "--site shop --update", &updated);
    assert_eq!(swapped["shop-dell-000002"]["mac"], "18:66:da:00:00:09");
    let faults = import("name,mac\ntill-1,1866da000002\n", "--site shop --update", &updated).unwrap_err();
    assert_eq!(faults, ["2: Device shop-dell-000002 also has the MAC 18:66:da:00:00:02"]);
}

#[test]
fn a_name_under_another_prefix_is_another_device() {
    let first = import("name,mac\nPrinter,00408c000050\n", "--site shop --prefix floor1", &[]).unwrap();
    let second = import("name,mac\nPrinter,00408c000051\n", "--site shop --prefix floor2 --update", &first).unwrap();
    assert_eq!(second[0].name_any(), "floor2-printer");
}

fn exported(devices: &[Device]) -> arpscope_fleet::Export {
    let mut export = arpscope_fleet::Export::default();
    for device in devices {
        let site = &device.metadata.labels.as_ref().unwrap()[arpscope_api::SITE_LABEL];
        export.push(site, &arpscope_fleet::MachineView::of_unobserved(device), Some(device));
    }
    export
}

#[test]
fn an_export_restores_what_looks_like_a_placeholder_or_a_formula() {
    let ports = json!([{"name": "rtsp", "port": 554}, {"name": "snmp", "port": 161, "protocol": "UDP"}]);
    let mut stored = [device(
        "a",
        json!({"mac": "00:40:8c:00:00:50", "owner": "Unknown", "serial": "-", "description": "=1;+2\n\"x\"", "ports": ports}),
    )];
    stored[0].labels_mut().insert("arpscope.dev/netbox-id".to_owned(), "17".to_owned());
    for format in [export::Format::Csv, export::Format::Json, export::Format::Xlsx] {
        let restored = import(format.write(&exported(&stored)).unwrap(), "", &[]).unwrap();
        assert_eq!((&restored[0].spec, restored[0].labels()), (&stored[0].spec, stored[0].labels()));
    }
}

fn csv_of(devices: &[Device]) -> String {
    String::from_utf8(exported(devices).csv().unwrap()).unwrap()
}

#[test]
fn an_export_that_excel_has_saved_changes_nothing() {
    let stored = [device("a", json!({"mac": "00408c000050", "location": "Kühlraum", "assetTag": "000123"}))];
    assert!(csv_of(&stored).starts_with("\u{feff}site,"));
    let saved = csv_of(&stored).replace("000123", "123").replace("Kühlraum", "KÃ¼hlraum");
    assert_eq!(import(saved, "--update", &stored).unwrap(), stored);
}

#[test]
fn a_row_that_is_older_than_its_device_is_a_clash() {
    let sheet = "site,name,mac,owner\nshop,till,1866da000001,Retail\n";
    let first = import(sheet, "", &[]).unwrap();
    let swapped = import("site,name,mac\nshop,till,1866da000002\n", "--update", &first).unwrap();
    let mut edited = first.clone();
    edited[0].spec.owner = "Facilities".to_owned();
    for old in [sheet.to_owned(), csv_of(&first)] {
        for (stored, now) in
            [(&swapped, r#"mac is now "18:66:da:00:00:02""#), (&edited, r#"owner is now "Facilities""#)]
        {
            for flags in ["", "--update"] {
                let faults = import(&old, flags, stored).unwrap_err();
                assert!(faults.len() == 1 && faults[0].contains(now) && !faults[0].contains("--update"), "{faults:?}");
            }
            assert_eq!(import(&old, "--update --overwrite", stored).unwrap()[0].spec, first[0].spec);
        }
        // The same file may be edited and imported again and again.
        let mut stored = first.clone();
        for owner in ["Anna", "Ben", "Anna"] {
            stored = import(old.replace("Retail", owner), "", &stored).unwrap();
            assert_eq!(stored[0].spec.owner, owner);
        }
    }
    assert!(import(csv_of(&first).replace("Retail", "Anna"), "", &edited).unwrap_err()[0].contains("edited since"));
}

#[test]
fn a_lease_is_matched_by_its_mac_and_never_by_its_name() {
    let stored = import("name,mac,expires\niPad,001422000202,1h\n", "--site shop", &[]).unwrap();
    let leases = "name,mac,expires\nRenamed,001422000202,1h\niPad,001422000204,1h\n";
    let names: Vec<_> =
        import(leases, "--site shop --update", &stored).unwrap().iter().map(ResourceExt::name_any).collect();
    assert_eq!(names, ["ipad", "ipad-000204"]);
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn importing_an_export_changes_nothing(
        name in "unknown|[a-z][-a-z0-9]{0,20}",
        macs in prop::collection::vec(any::<[u8; 6]>(), 1..4),
        texts in prop::array::uniform6("n/a|_x000D_|[-=+@'\" ;,|\t\r\n\u{1b}\u{a0}\u{feff}aü1]{0,8}|1E\\+9"),
    ) {
        let mut spec = DeviceSpec::new(arpscope_notation::Mac(macs[0]));
        spec.other_macs = macs[1..].iter().map(|&mac| arpscope_notation::Mac(mac).into()).collect();
        [spec.display_name, spec.description, spec.owner, spec.location, spec.asset_tag, spec.serial] = texts;
        let stored = [device(&name, json!(spec)), device("twin-of-the-first-device", json!({"mac": "00408c000050"}))];
        for format in [export::Format::Csv, export::Format::Json, export::Format::Xlsx] {
            let bytes = format.write(&exported(&stored)).unwrap();
            prop_assert_eq!(import(&bytes, "--update", &stored), Ok(stored.to_vec()));
        }
    }
}
