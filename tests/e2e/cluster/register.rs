//! The asset register: Devices' fields, guests, sheets, and kubectl's habits in the plugin.

use std::fs;

use arpscope_lab::{FakeDevice, Json, Lan, ip, scratch};
use serde_json::json;

use super::{CLUSTER, agent, resource, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    // Only `make test-slow` installs LibreOffice.
    let slow = trials![a_round_trip_through_libreoffice_changes_nothing]
        .into_iter()
        .map(|trial| trial.with_ignored_flag(true));
    let others = trials![
        a_device_is_found_by_any_mac_and_an_optional_one_is_never_missing,
        guests_are_listed_and_counted_apart,
        a_register_is_imported_updated_and_exported,
        the_plugin_has_kubectls_habits,
    ];
    slow.chain(others).collect()
}

fn plugin(command: &str) -> String {
    CLUSTER.sh(&format!("kubectl arpscope {command}"))
}

fn wait_for_first_sweep(node: &str) {
    CLUSTER.wait_for(&format!("cnc/{node}"), "status/interfaces/eth0/coverage/firstSweepDone", true);
}

fn a_device_is_found_by_any_mac_and_an_optional_one_is_never_missing() {
    let (lan, repeater) = (Lan::empty(), FakeDevice::new("00:40:8c:00:03:00"));
    let fakes = lan.fake_devices(None);
    fakes.set(ip(20), &[FakeDevice::new("00:40:8c:00:03:d0")]);
    for n in [30, 31, 32] {
        fakes.set(ip(n), &[repeater]);
    }
    CLUSTER.apply(&site("macs", json!({})));
    for (name, spec) in [
        (
            "laptop",
            json!({"mac": "00:40:8c:00:03:01", "otherMacs": ["0040.8C00.03D0"], "owner": "Office", "location": "Desk 2"}),
        ),
        ("scale", json!({"mac": "00:40:8c:00:03:02", "otherMacs": [repeater.mac], "expectedIP": ip(31)})),
        ("sign", json!({"mac": "00:40:8c:00:03:03", "otherMacs": [repeater.mac], "expectedIP": ip(32)})),
        ("spare", json!({"mac": "00:40:8c:00:03:04", "presence": "Optional"})),
    ] {
        CLUSTER.apply(&resource("Device", name, Some("macs"), spec));
    }
    let _agent = agent(&CLUSTER, &lan, "macs", 1);
    for (name, n) in [("laptop", 20), ("scale", 31), ("sign", 32)] {
        CLUSTER.wait_for(&format!("devices/{name}"), "status/ip", json!(ip(n)));
    }
    assert!(CLUSTER.wait_for("devices/spare", "status/state", "Offline").condition("Ready").starts_with("False Away"));
    assert_eq!(CLUSTER.wait_for_event("spare", "DeviceOffline").text("type"), "Normal");
    assert!(plugin("whohas 198.18.0.32 --site macs").contains("device arpscope/sign"));
    assert!(CLUSTER.sh("kubectl get devices.edge.arpscope.dev laptop -o wide").contains("Office   Desk 2"));

    // The repeater goes on answering for the others.
    fakes.set(ip(31), &[]);
    CLUSTER.wait_for("devices/scale", "status/state", "Offline");
    assert_eq!(CLUSTER.wait_for("sites/macs", "status/summary/missing", 1).at("status/summary/unknown"), 1);
    assert_eq!(plugin("devices --site macs --unknown -o 'jsonpath={.items[*].ip}'"), "198.18.0.30");
    let scrape = CLUSTER.sh("curl --silent 127.0.0.1:9712/metrics");
    assert!(
        scrape.contains(r#"device_up{name="scale""#)
            && !scrape.contains(r#"name="spare""#)
            && !scrape.contains("_machine{")
    );
    CLUSTER.patch("devices/spare", &json!({"spec": {"presence": "Required"}}));
    CLUSTER.wait_for("sites/macs", "status/summary/missing", 2);
}

fn guests_are_listed_and_counted_apart() {
    let lan = Lan::empty();
    let fakes = lan.fake_devices(None);
    let machines = [
        (20, "da:a1:19:00:04:20"),
        (21, "da:a1:19:00:04:21"),
        (110, "00:40:8c:00:04:01"),
        (111, "b8:27:eb:00:04:11"),
        (22, "00:40:8c:00:04:22"),
    ];
    for (n, mac) in machines {
        fakes.set(ip(n), &[FakeDevice::new(mac)]);
    }
    CLUSTER.try_apply(&site("cafe", json!({"guests": [{}]}))).fails_with(&["spec.guests[0]"]);
    CLUSTER.apply(&site(
        "cafe",
        json!({"guests": [{"localMac": true}, {"addresses": ["198.18.0.100-199"], "type": "phone"}]}),
    ));
    let _agent = agent(&CLUSTER, &lan, "cafe", 1);
    wait_for_first_sweep("cafe-1");
    fakes.say([2, 4].map(|index| (FakeDevice::new(machines[index].1).mac, "iPhone", "")));
    let agree_on = |guests: &str, unknown: &str| {
        let counts = [guests, unknown].map(|list| json!(list.split_whitespace().count()));
        CLUSTER.wait("sites/cafe", |site| {
            [site.at("status/summary/guests"), site.at("status/summary/unknown")] == counts.each_ref()
        });
        let listed = |flag: &str| {
            plugin(&format!("devices --site cafe {flag} -o 'jsonpath={{.items[*].ip}}'")).replace("198.18.0.", "")
        };
        assert_eq!([listed("--guests"), listed("--unknown")], [guests, unknown]);
    };
    agree_on("20 21 110", "22 111");

    assert_eq!(plugin("adopt --site cafe --vendor raspberry"), "device/cafe-raspberry-000411 created\n");
    assert_eq!(plugin("adopt --site cafe --optional 198.18.0.21"), "device/cafe-device-000421 created\n");
    assert_eq!(CLUSTER.get("devices/cafe-device-000421").text("spec/presence"), "Optional");
    CLUSTER
        .run("kubectl arpscope adopt --site cafe 0040.8c00.0422 198.18.0.99")
        .fails_with(&["no agent lists 198.18.0.99"]);
    agree_on("20 110", "22");
    assert_eq!(plugin("adopt --site cafe --include-local"), "device/cafe-iphone created\n");
}

fn a_register_is_imported_updated_and_exported() {
    let (lan, folder) = (Lan::empty(), scratch("register"));
    let fakes = lan.fake_devices(None);
    for n in [1, 2, 3] {
        fakes.set(ip(20 + n), &[FakeDevice::new(&format!("18:66:da:00:05:0{n}"))]);
    }
    for name in ["kept", "kept-too"] {
        CLUSTER.apply(&site(name, json!({})));
    }
    let _agent = agent(&CLUSTER, &lan, "kept", 1);
    wait_for_first_sweep("kept-1");
    plugin("adopt --site kept 198.18.0.22");
    let import = |text: &str, flags: &str| {
        fs::write(folder.join("list.csv"), text).unwrap();
        CLUSTER.run(&format!("kubectl arpscope import {}/list.csv {flags}", folder.display()))
    };
    let list = "Site,Name,MAC,Owner,Notes\nkept,Lane 1,1866da000599,Retail,\"=1+1\n- second line\"\nkept-too,Lane 9,1866da000509,,\n";
    let first = import(list, "--site kept");
    assert!(first.err.contains("skipping 1 row of the Site \"kept-too\"") && first.ok() == "device/lane-1 created\n");
    assert_eq!(import(list, "").ok(), "device/lane-1 unchanged\ndevice/lane-9 created\n");

    let list = "Name,MAC\nLane 1,1866da000501\nLane 2,1866da000502\n";
    import(list, "--site kept").fails_with(&["line 2", "if it has been replaced, pass --update", "line 3"]);
    let changes = "device/lane-1 configured\n  mac: \"18:66:da:00:05:99\" -> \"18:66:da:00:05:01\"\n\
                   device/kept-dell-000502 configured\n  displayName: \"\" -> \"Lane 2\"\n";
    assert_eq!(import(list, "--site kept --update --dry-run").ok().replace(" (dry run)", ""), changes);
    assert_eq!(import(list, "--site kept --update").ok(), changes);
    CLUSTER.wait_for("devices/lane-1", "status/state", "Online");
    assert!(plugin("whohas lane 2 --site kept").starts_with("198.18.0.22 at kept"));

    let exported = CLUSTER
        .run("kubectl arpscope export -l 'arpscope.dev/site in (kept,kept-too)' --undeclared -o json")
        .json()
        .list("devices");
    let brief = |row: &Json| ["name", "kind", "state", "observedIP", "owner"].map(|field| row.text(field)).join(" ");
    assert_eq!(
        exported.iter().map(brief).collect::<Vec<_>>(),
        [
            "kept-dell-000502 device Online 198.18.0.22 ",
            "lane-1 device Online 198.18.0.21 Retail",
            " unknown Online 198.18.0.23 ",
            "lane-9 device Unknown  "
        ]
    );
    assert!(plugin("export --site kept").contains("\"'=1+1\n'- second line\""));
    for format in ["csv", "json", "xlsx"] {
        let again =
            plugin(&format!("export --site kept --undeclared -o {format} | kubectl arpscope import - --update"));
        assert_eq!(again, "device/kept-dell-000502 unchanged\ndevice/lane-1 unchanged\n");
    }
    let (spec, saved) = (CLUSTER.get("devices/lane-1").at("spec").clone(), plugin("export --site kept"));
    CLUSTER.sh("kubectl delete devices.edge.arpscope.dev lane-1");
    import(&saved, "").ok();
    assert_eq!(CLUSTER.get("devices/lane-1").at("spec"), &spec);
}

fn a_round_trip_through_libreoffice_changes_nothing() {
    let folder = scratch("libreoffice").display().to_string();
    CLUSTER.apply(&site("calc", json!({})));
    let specs = [
        json!({"mac": "00:14:22:00:02:01", "displayName": "Kühlraum", "assetTag": "000123", "serial": "12345678901234567890"}),
        json!({"mac": "00:14:22:00:02:02", "displayName": "Касса 1", "location": "3-4", "serial": "1E5", "owner": "TRUE"}),
        json!({"mac": "00:14:22:00:02:03", "description": "=1+1\n- a; \"b\"", "location": "2026-01-05", "assetTag": "1.50"}),
    ];
    for (n, spec) in specs.into_iter().enumerate() {
        CLUSTER.apply(&resource("Device", &format!("calc-{n}"), Some("calc"), spec));
    }
    // 59 is a semicolon, and 76 is UTF-8.
    let conversions =
        [("csv", "csv"), ("csv", "xlsx"), ("xlsx", "xlsx"), ("xlsx", "csv:Text - txt - csv (StarCalc):59,34,76")];
    for (from, to) in conversions {
        // The dialog for opening a CSV file sees the byte-order mark, but there is no dialog here.
        let dialog = if from == "csv" { "--infilter=CSV:44,34,76" } else { "" };
        let printed = CLUSTER.sh(&format!(
            "cd {folder}; rm -rf saved; kubectl arpscope export --site calc -o {from} >register.{from}
             HOME={folder} localc --headless {dialog} --convert-to '{to}' --outdir saved register.{from} >&2
             kubectl arpscope import saved/* --update"
        ));
        assert_eq!(
            printed, "device/calc-0 unchanged\ndevice/calc-1 unchanged\ndevice/calc-2 unchanged\n",
            "{from} to {to}"
        );
    }
}

fn the_plugin_has_kubectls_habits() {
    let lan = Lan::empty();
    let fakes = lan.fake_devices(None);
    let machine = |n: u32| FakeDevice::new(&format!("18:66:da:00:06:{n:02}"));
    fakes.set(ip(9), &[machine(30)]);
    fakes.set(ip(100), &[machine(3), machine(66)]);
    let mut habits = site("habits", json!({}));
    habits["metadata"]["labels"] = json!({"region": "north"});
    CLUSTER.apply(&habits);
    for n in [3, 30, 4] {
        let mut device = resource("Device", &format!("kiosk-{n}"), Some("habits"), json!({"mac": machine(n).mac}));
        device["metadata"]["labels"]["aisle"] = json!(n.to_string());
        CLUSTER.apply(&device);
    }
    let _agent = agent(&CLUSTER, &lan, "habits", 1);
    CLUSTER.wait_for("devices/kiosk-3", "status/state", "Conflict");
    CLUSTER.wait_for("devices/kiosk-4", "status/state", "Offline");

    let columns = "-o custom-columns=IP:.ip,ON:.interface,VLAN:.vlan --no-headers";
    assert_eq!(
        plugin(&format!("devices -A -l region=north,aisle {columns}")),
        "198.18.0.9     eth0     <none>\n198.18.0.100   eth0     <none>\n<none>         <none>   <none>\n"
    );
    let names =
        "node/habits-1\ndevice.edge.arpscope.dev/kiosk-3\n18:66:da:00:06:66\ndevice.edge.arpscope.dev/kiosk-4\n";
    assert_eq!(plugin("devices --site habits -l 'aisle notin (30)' -o name"), names);
    assert!(plugin("devices --site habits --sort-by '{.mac}' -o name").ends_with("kiosk-30\n18:66:da:00:06:66\n"));
    let wide = plugin("devices --site habits -o wide");
    let headings: Vec<&str> = wide.lines().next().unwrap().split_whitespace().collect();
    assert!(headings.ends_with(&["INTERFACE", "VLAN", "FLAGS", "SWITCH", "PORT"]), "{headings:?}");

    let found = |what: &str| {
        plugin(&format!("whohas {what} --site habits -o 'jsonpath={{.devices[*].mac}}'")).replace("18:66:da:00:06:", "")
    };
    assert_eq!(["'Kiosk 3'", "kiosk", "18:66:da"].map(found), ["03", "30 03 04", "30 03 66 04"]);
    assert!(plugin("whohas kiosk-3").contains("\n  also claimed by 18:66:da:00:06:66 (Dell Inc.): unknown\n"));
    CLUSTER
        .run("kubectl arpscope whohas kiosk 4")
        .fails_with(&["declared as Device arpscope/kiosk-4 at habits, which is Offline"]);

    let direct = "KUBECONFIG=/nonesuch kubectl arpscope devices --site habits --certificate-authority /run/lab/certificates/apiserver.crt --server 192.0.2.1";
    assert!(CLUSTER.sh(&format!("{direct} --token $(cut -d, -f1 /run/lab/tokens)")).contains("kiosk-3"));
    CLUSTER.run(&format!("{direct} --token wrong")).fails_with(&["Unauthorized"]);
    CLUSTER.run("kubectl arpscope devices --as nobody").fails_with(&["User \"nobody\" cannot list"]);
    plugin("devices --as nobody --as-group system:masters --request-timeout 60");
    let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let late =
        format!("kubectl arpscope devices --server http://{} --request-timeout 200ms", silent.local_addr().unwrap());
    CLUSTER.run(&late).fails_with(&["no answer within 200ms"]);
}
