//! Many shops that are alike.

use std::fs;

use super::*;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        one_sheet_declares_the_same_names_at_many_sites_and_keeps_its_other_columns,
        a_new_shop_is_checked_against_a_template_and_adopted
    ]
}

fn file(text: &str) -> String {
    let path = scratch("sheet").join("shop.csv");
    fs::write(&path, text).unwrap();
    path.display().to_string()
}

fn one_sheet_declares_the_same_names_at_many_sites_and_keeps_its_other_columns() {
    for name in ["york", "hull"] {
        CLUSTER.apply(&site(name, json!({})));
    }
    let sheet = file(
        "Site,Name,MAC,Manufacturer,Model,Category,Warranty: until\n\
         york,Till 1,18:66:da:00:00:01,NCR,RealPOS,Till,2029-03-31\nhull,Till 1,18:66:da:00:00:02,NCR,RealPOS,Till,\n",
    );
    let plugin = |line: &str| CLUSTER.sh(&format!("kubectl arpscope {line}"));
    assert_eq!(
        plugin(&format!("import {sheet} --keep-columns")),
        "device/york-till-1 created\ndevice/hull-till-1 created\n"
    );
    let expected = json!({
        "mac": "18:66:da:00:00:01", "displayName": "Till 1", "make": "NCR", "model": "RealPOS", "category": "Till",
        "fields": {"Warranty: until": "2029-03-31"},
    });
    assert_eq!(CLUSTER.get("devices/york-till-1").at("spec"), &expected);
    assert_eq!(plugin(&format!("import {sheet} --keep-columns --site york")), "device/york-till-1 unchanged\n");

    for format in ["csv", "xlsx", "json"] {
        plugin(&format!("export --site york -o {format} >{sheet}"));
        CLUSTER.sh("kubectl delete devices.edge.arpscope.dev york-till-1");
        plugin(&format!("import {sheet}"));
        assert_eq!(CLUSTER.get("devices/york-till-1").at("spec"), &expected, "{format}");
    }
    CLUSTER.patch("devices/york-till-1", &json!({"spec": {"fields": {"Warranty: until": "2031"}}}));
    CLUSTER.run(&format!("kubectl arpscope import {sheet} --update")).fails_with(&["has been edited since"]);
}

fn a_new_shop_is_checked_against_a_template_and_adopted() {
    let (lan, host) = (Lan::empty(), office());
    let fakes = lan.fake_devices(None);
    CLUSTER.apply(&site("bath", json!({})));
    let _agent = agent(&CLUSTER, &lan, "bath", 1);
    fakes.crowd([41, 60, 61, 62].map(ip));
    CLUSTER.wait_for("sites/bath", "status/summary/online", 5);
    plug(&fakes, 50, "00:40:8c:00:02:50", "door", "AXIS,Dome Camera,P3245-LVE,10.12.2");
    until(|| CLUSTER.sh("kubectl arpscope devices --site bath -o wide"), |listed| listed.contains("P3245"));

    let template = file(
        "Name,IP,Category,Model\nTill 1,198.18.0.41,Till,\nTill 2,198.18.0.42,Till,\nDoor,198.18.0.50,Camera,M3086\n",
    );
    let check = |flags: &str| CLUSTER.run(&format!("kubectl arpscope template {template} --site bath {flags}"));
    let differences =
        ["till-2: nothing answers at 198.18.0.42", "gives the model", "1 found, 0 declared already, 2 not as"];
    assert_eq!(check("--dry-run").fails_with(&differences).out, "device/bath-till-1 created (dry run)\n");
    assert_eq!(check("").fails_with(&differences).out, "device/bath-till-1 created\n");
    CLUSTER.wait_for("devices/bath-till-1", "status/ip", "198.18.0.41");
    fs::write(&template, fs::read_to_string(&template).unwrap().replace("M3086", "P3245").replace(".42", ".62"))
        .unwrap();
    assert_eq!(check("").ok(), "device/bath-till-2 created\ndevice/bath-door created\n");
    assert_eq!(check("").ok(), "");
    CLUSTER.sh(&format!("kubectl arpscope export --site bath >{template}"));
    assert!(check("").err.contains("0 found, 3 declared already, 0 not"));
    fs::write(
        &template,
        "Name,IP,fields.ID\nTill 1,198.18.0.71,\nTill 2,198.18.0.60,\nScale,198.18.0.61,S-1\nScanner,,\n",
    )
    .unwrap();
    let changed = check("--dry-run -o yaml").fails_with(&[
        "nothing answers at 198.18.0.71",
        "is not the Device bath-till-2",
        "scanner: the template gives it neither",
    ]);
    assert!(changed.out.contains("bath-scale") && !changed.out.contains("S-1"), "{changed:?}");

    let database = Database::start(Engine::Sqlite, &host);
    let console = start_console(&host, &database.url());
    let browser = sign_in(&host);
    browser.open("http://127.0.0.1:9713/sites/bath");
    browser.click("#tick-all");
    browser.fill("#declare [name=category]", "Scale\n");
    let edits =
        console.wait("edits?site=bath", |edits| edits.iter().filter(|edit| edit.text("by") == ADA).count() == 2);
    assert_eq!(edits[0].at("changes/0"), &json!({"field": "category", "old": null, "new": "Scale"}));
    CLUSTER.wait_for("sites/bath", "status/summary/unknown", 0);
}
