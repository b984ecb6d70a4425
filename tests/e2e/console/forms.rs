//! Declaring, editing and removing Devices, in a real browser.

use arpscope_lab::{Browser, until};
use serde_json::json;

use super::{
    CLUSTER,
    history::mac,
    pages::{Desk, URL},
};
use crate::cluster::resource;

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_form_keeps_what_was_typed_and_other_peoples_edits,
        a_wrong_mac_or_address_is_stopped_at_its_field_and_a_mistake_can_be_removed,
        going_back_to_a_form_undoes_nobodys_edits,
    ]
}

/// Declares the machine with this number, and gives the URL of its form.
fn declare(browser: &Browser, site: &str, name: &str, n: u32) -> String {
    CLUSTER.apply(&resource("Device", name, Some(site), json!({"mac": mac(n), "displayName": format!("Till {n}")})));
    browser.wait_for("#machines", &format!("Till {n}"));
    format!("{URL}/sites/{site}/devices/arpscope/{name}/edit")
}

fn a_form_keeps_what_was_typed_and_other_peoples_edits() {
    let Desk { browser, .. } = &Desk::new("edited", 1);
    let value = |name: &str| browser.evaluate(&format!("document.querySelector('[name={name}]').value")).0;
    browser.click("tbody a");
    browser.click("#edit");
    browser.fill("[name=displayName]", "Kasse 3 – Süd");
    browser.fill("[name=name]", "Kasse Süd");
    browser.fill("[name=expectedIP]", "198.18.0.500\n");
    browser.wait_for(".problem", "Write an IPv4 address");
    assert_eq!(["displayName", "name", "expectedIP"].map(value), ["Kasse 3 – Süd", "Kasse Süd", "198.18.0.500"]);
    browser.fill("[name=expectedIP]", "198.18.0.50\n");
    browser.wait_for("#register", "arpscope/kasse-sud");

    browser.click("#edit");
    browser.fill("[name=location]", "Lane 3");
    CLUSTER.patch("devices/kasse-sud", &json!({"spec": {"owner": "Facilities", "assetTag": "A-17"}}));
    browser.fill("[name=owner]", "Retail\n");
    browser.wait_for(".problem", "Someone else has changed this to “Facilities”");
    assert_eq!(["owner", "location", "assetTag"].map(value), ["Retail", "Lane 3", "A-17"]);
    assert_eq!(CLUSTER.get("devices/kasse-sud").text("spec/owner"), "Facilities");
    browser.click("#editor button");
    browser.wait_for("#register", "Owner Retail Location Lane 3 Asset tag A-17");
}

fn a_wrong_mac_or_address_is_stopped_at_its_field_and_a_mistake_can_be_removed() {
    const UNHEARD: &str = "00:40:8c:99:99:99";
    let Desk { browser, console, .. } = &Desk::new("checked", 2);
    declare(browser, "checked", "checked-other", 51);
    let form = declare(browser, "checked", "checked", 50);
    for (field, typed, problem) in [
        ("mac", mac(51).as_str(), "This is the MAC of Till 51"),
        ("mac", "ff:ff:ff:ff:ff:ff", "No machine can have the MAC ff:"),
        ("mac", "000000000000", "No machine can have the MAC 00:"),
        ("expectedIP", "0.0.0.0", "No machine can have the address 0.0.0.0"),
        ("mac", UNHEARD, "has never been heard at this Site"),
    ] {
        browser.open(&form);
        browser.fill(&format!("[name={field}]"), &format!("{typed}\n"));
        browser.wait_for(&format!("#note-{field}"), problem);
        assert_eq!(CLUSTER.get("devices/checked").text("spec/mac"), mac(50));
    }
    browser.click("#editor button");
    CLUSTER.wait_for("devices/checked", "spec/mac", UNHEARD);
    let unheard = format!("machines?site=checked&q={UNHEARD}");
    console.wait(&unheard, |found| found.len() == 1);

    browser.open(&form);
    assert_eq!(browser.evaluate("document.querySelectorAll('#editor, #remove').length").0, 1);
    browser.open(&form.replace("/edit", "/remove"));
    browser.wait_for("#failure", "Ask for the right to delete");
    CLUSTER.sh(
        "kubectl create rolebinding remover --clusterrole arpscope-device-remover --serviceaccount arpscope:checked",
    );
    until(|| (browser.open(&form), browser.text("#remove")).1, |button| !button.is_empty());
    browser.click("#remove");
    browser.click("#remover button");
    CLUSTER.wait_until_gone("devices/checked");
    assert!(!browser.wait_for("#machines", "Till 51").contains(UNHEARD));
    console.wait(&unheard, <[_]>::is_empty);
}

fn going_back_to_a_form_undoes_nobodys_edits() {
    let Desk { browser, .. } = &Desk::new("revisited", 1);
    browser.open(&declare(browser, "revisited", "revisited", 50));
    browser.fill("[name=owner]", "Retail\n");
    browser.wait_for("#register", "Retail");
    CLUSTER.patch("devices/revisited", &json!({"spec": {"description": "On loan", "presence": "Optional"}}));
    browser.wait_for("#register", "On loan");

    browser.back();
    browser.fill("[name=location]", "Lane 3\n");
    let device = CLUSTER.wait_for("devices/revisited", "spec/location", "Lane 3");
    assert_eq!(
        ["owner", "description", "presence"].map(|field| device.text(&format!("spec/{field}"))),
        ["Retail", "On loan", "Optional"]
    );
}
