//! Forgetting a shop's machine at the hub, and at the shop.

use arpscope_lab::FakeDevice;

use super::*;

pub(super) const TESTS: &[(&str, OfHub)] = &[(
    "the_hub_erases_its_copy_and_the_shops_command_does_the_rest",
    the_hub_erases_its_copy_and_the_shops_command_does_the_rest,
)];

fn the_hub_erases_its_copy_and_the_shops_command_does_the_rest(hub: Hub) {
    let (phone, shop) = ("5e:0b:7c:21:90:a1", &hub.shop.cluster);
    let _relay = hub.connect(&hub.enrolled_relay());
    let changes = format!("changes?site=store@leeds&mac={phone}");
    hub.shop.fakes.set(ip(91), &[FakeDevice::new(phone)]);
    hub.console().wait(&changes, |changes| changes.len() == 1);
    hub.shop.fakes.set(ip(91), &[]);
    hub.console().wait(&changes, |changes| changes.len() == 2);

    let erasing = json!({"apiGroups": ["edge.arpscope.dev"], "resources": ["erasures"], "verbs": ["create"]});
    let token = hub.account("eraser", &json!([may_get("groups", &["north"]), erasing]));
    let page = hub.host.sh(&format!("curl --silent -X POST -H 'Authorization: Bearer {token}' 127.0.0.1:9713/sites/store@leeds/machines/{phone}/forget"));
    let command = format!("kubectl arpscope forget {phone} --site store");
    assert!(page.contains(&command), "{page}");
    hub.console().wait(&changes, <[_]>::is_empty);
    let copies = |table: &str, column: &str| {
        hub.database.run(&format!("SELECT COUNT(*) FROM {table} WHERE {column} LIKE '%{phone}%'")).trim().to_owned()
    };
    assert_eq!(copies("relayed_objects", "object"), "1");

    assert!(shop.sh(&format!("{command} --timeout 60s")).contains("is forgotten at store"));
    until(|| copies("relayed_objects", "object"), |count| count == "0");
    // The hub's own cluster is the other test's shop, and has the same phone.
    let rows =
        |table| hub.database.run(&format!("SELECT * FROM {table} WHERE mac = '{phone}' AND site = 'store@leeds'"));
    assert_eq!(["machines", "changes"].map(rows).concat().trim(), "");
    shop.wait("sites/store", |site| !site.0.to_string().contains("forget.arpscope.dev"));
    assert_eq!(["machines", "changes"].map(rows).concat().trim(), "");
}
