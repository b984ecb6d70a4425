//! Editing a shop's Devices from the hub, in a real browser.

use arpscope_lab::{Browser, until};
use serde_json::json;

use super::{Hub, OfHub, may_get};
use crate::console::history::mac;

pub(super) const TESTS: &[(&str, OfHub)] =
    &[("edits::an_edit_is_pending_until_the_shop_answers", an_edit_is_pending_until_the_shop_answers)];

fn an_edit_is_pending_until_the_shop_answers(hub: Hub) {
    let shop = &hub.shop.cluster;
    let line = hub.enrolled_relay();
    let mut relay = hub.connect(&line);
    let devices =
        json!({"apiGroups": ["edge.arpscope.dev"], "resources": ["devices"], "verbs": ["create", "patch", "delete"]});
    let token = hub.account("editor", &json!([may_get("groups", &["north"]), devices]));
    let browser = Browser::start(&hub.host);
    let site = "http://127.0.0.1:9713/sites/store@leeds";
    let form = format!("{site}/devices/arpscope/till/edit");
    browser.open(&format!("{site}/machines/{}", mac(54)));
    browser.fill("[name=token]", &format!("{token}\n"));
    browser.click("#edit");
    browser.wait_for("#failure", &format!("“kubectl arpscope adopt --site store {}”", mac(54)));

    relay.kill();
    let relay = hub.connect(&format!("{line} --allow-edits"));
    hub.consoles[0].wait("clusters", |clusters| clusters[0].at("allowsEdits") == true);
    browser.open(&format!("{site}/machines/{}/edit", mac(54)));
    browser.fill("[name=displayName]", "Till <b>4</b>");
    browser.fill("[name=name]", "till\n");
    browser.wait_for("#register", "arpscope/till");
    let device = shop.get("devices/till");
    assert_eq!(
        [device.text("spec/displayName"), device.text("metadata/labels/arpscope.dev~1site")],
        ["Till <b>4</b>", "store"]
    );

    let logged = hub.console().wait("edits?site=store@leeds&device=arpscope/till", |edits| !edits.is_empty());
    assert_eq!(
        [logged[0].text("person"), logged[0].text("tool")],
        ["system:serviceaccount:arpscope:editor", "arpscope-relay"]
    );

    // The shop changes the same field while the edit is on its way.
    relay.signal("SIGSTOP");
    browser.open(&form);
    browser.fill("[name=owner]", "Retail\n");
    browser.wait_for("#edits", "Pending: editor asked leeds to change Till <b>4</b>");
    browser.open(&form);
    browser.fill("[name=location]", "Lane 3\n");
    browser.wait_for("[role=alert]", "An earlier edit of this Device is still pending");
    shop.patch("devices/till", &json!({"spec": {"owner": "Facilities"}}));
    relay.signal("SIGCONT");
    browser.open("http://127.0.0.1:9713/");
    let refusal = browser.wait_for("#edits", "Refused:");
    assert!(refusal.contains("changed this to “Facilities”") && refusal.contains("Owner: “Retail”"), "{refusal}");
    assert_eq!(shop.get("devices/till").text("spec/owner"), "Facilities");
    browser.click("#edits button");
    browser.wait_for("#register", "Owner Facilities");
    assert_eq!(browser.text("#edits"), "");

    // It changes another field, and both edits are kept.
    relay.signal("SIGSTOP");
    browser.open(&form);
    browser.fill("[name=owner]", "Retail\n");
    browser.wait_for("#edits", "Pending:");
    shop.patch("devices/till", &json!({"spec": {"assetTag": "A-17"}}));
    relay.signal("SIGCONT");
    browser.wait_for("#register", "Owner Retail Asset tag A-17");
    until(|| browser.text("#edits"), String::is_empty);

    browser.open(&form);
    browser.click("#remove");
    browser.click("#remover button");
    shop.wait_until_gone("devices/till");
    relay.wait_for_log("applied an edit from the hub");

    hub.console().wait("machines?site=store@leeds&role=device", <[_]>::is_empty);

    // The shop declares the same MAC while the edit is on its way.
    let declare = |n: u32| {
        relay.signal("SIGSTOP");
        browser.open(&format!("{site}/machines/{}/edit", mac(n)));
        browser.fill("[name=name]", "late\n");
        browser.wait_for("#edits", "Pending:");
    };
    declare(54);
    shop.apply(&crate::cluster::resource("Device", "first", Some("store"), json!({"mac": mac(54)})));
    relay.signal("SIGCONT");
    browser.open(site);
    browser.wait_for("#edits", "This is the MAC of arpscope/first");
    shop.sh("kubectl delete devices.edge.arpscope.dev first");
    hub.console().wait("machines?site=store@leeds&role=device", <[_]>::is_empty);

    // An edit is not sent to a later cluster of the same name.
    declare(53);
    hub.own.cluster.sh("kubectl delete edgecluster leeds; kubectl arpscope enroll leeds --group north");
    until(
        || hub.console().get("/sites/store@leeds"),
        |(status, page)| *status == 404 || page.contains("enrolled anew"),
    );
    assert!(!shop.get("devices/late").exists());
}
