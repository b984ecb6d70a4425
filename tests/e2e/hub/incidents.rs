//! Incidents at another cluster's Site.

use arpscope_lab::{Hook, Json};

use super::*;
use crate::cluster::resource;

pub(super) const TESTS: &[(&str, OfHub)] =
    &[("a_shops_outage_goes_to_its_group_alone", a_shops_outage_goes_to_its_group_alone)];

fn a_shops_outage_goes_to_its_group_alone(hub: Hub) {
    let hook = Hook::start(&hub.host);
    let receiver =
        |group| format!("  - {{name: {group}, groups: [{group}], slack: {{url: 'http://127.0.0.1:8080/{group}'}}}}\n");
    std::fs::write(&hub.notify_file, format!("receivers:\n{}{}", receiver("north"), receiver("south"))).unwrap();
    let shop = &hub.shop.cluster;
    let scale = hub.shop.lan.camera(77);
    shop.apply(&resource("Device", "scale", Some("store"), json!({"mac": "00:40:8c:00:00:77"})));
    shop.wait_for("devices/scale", "status/state", "Online");
    let _relay = hub.connect(&hub.enrolled_relay());
    until(
        || hub.database.run("SELECT record FROM casebooks WHERE name = 'store@leeds'"),
        |record| record.contains("\"sweptAt\":1"),
    );

    scale.sh("ip link set eth0 down");
    let message = &hook.wait("/north", 1)[0].body;
    assert!(message.contains("scale missing") && message.contains("Leeds"), "{message}");
    assert!(hook.posts("/south").is_empty());
    for (group, count) in [("north", 1), ("south", 0)] {
        let token = hub.account(&format!("desk-{group}"), &json!([may_get("groups", &[group])]));
        let ask =
            format!("curl --silent -H 'Authorization: Bearer {token}' 127.0.0.1:9713/api/v1/incidents?state=open");
        assert_eq!(Json::parse(&hub.host.sh(&ask)).list("items").len(), count);
    }
    shop.sh("kubectl delete devices.edge.arpscope.dev scale");
    hub.console().wait("incidents?site=store@leeds&state=open", <[_]>::is_empty);
}
