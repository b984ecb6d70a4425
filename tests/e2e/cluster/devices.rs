//! Declared Devices.

use arpscope_lab::Lan;
use serde_json::{Value, json};

use super::{CLUSTER, agent, resource, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![status_and_service_follow_the_camera, devices_with_one_mac_name_each_other, anothers_service_is_left_alone]
}

fn declare(name: &str, site: &str, spec: Value) {
    CLUSTER.apply(&resource("Device", name, Some(site), spec));
}

fn status_and_service_follow_the_camera() {
    let (lan, rtsp) = (Lan::empty(), json!([{"name": "rtsp", "port": 554}]));
    let camera = lan.camera(50);
    declare("door", "shop", json!({"mac": "0040.8C00.0050", "expectedIP": "198.18.0.50", "ports": rtsp}));
    declare("ghost", "shop", json!({"mac": "00408C000099"}));
    CLUSTER.wait("devices/door", |device| device.condition("Ready").starts_with("False SiteNotFound"));
    CLUSTER.apply(&site("shop", json!({})));
    CLUSTER.wait("devices/door", |device| device.condition("Ready").starts_with("False NoReportingAgent"));

    let _agent = agent(&CLUSTER, &lan, "shop", 1);
    let door = CLUSTER.wait_for("devices/door", "status/state", "Online");
    assert_eq!(
        ["ip", "vendor", "seenBy/0"].map(|field| door.text(&format!("status/{field}"))),
        ["198.18.0.50", "Axis Communications AB", "shop-1"]
    );
    let endpoint = |ip: &str, ready: bool| {
        CLUSTER.wait_for(
            "endpointslices/door",
            "endpoints",
            json!([{"addresses": [ip], "conditions": {"ready": ready}}]),
        );
    };
    endpoint("198.18.0.50", true);
    assert_eq!(CLUSTER.get("services/door").text("spec/clusterIP"), "None");
    CLUSTER.wait("sites/shop", |site| site.at("status/summary/missing") == 1 && site.at("status/summary/unknown") == 0);

    camera.sh("ip address flush eth0; ip address add 198.18.0.51/24 dev eth0");
    endpoint("198.18.0.51", true);
    CLUSTER.wait("devices/door", |device| {
        device.condition("UnexpectedAddress").ends_with("it has 198.18.0.51, not 198.18.0.50")
    });
    CLUSTER.wait_for_event("door", "AddressChanged");
    let rival = lan.plug("198.18.0.51/24", "");
    CLUSTER.wait_for("devices/door", "status/state", "Conflict");
    endpoint("198.18.0.51", false);
    for host in [&rival, &camera] {
        lan.set_cable(host, false);
    }
    CLUSTER.wait_for_event("door", "DeviceOffline");
    endpoint("198.18.0.51", false);

    CLUSTER.patch("sites/shop", &json!({"spec": {"scan": {"mode": "Passive"}}}));
    CLUSTER.wait("devices/ghost", |device| {
        device.text("status/state") == "Unknown" && device.condition("Ready").starts_with("False Passive")
    });
    CLUSTER.patch("devices/door", &json!({"spec": {"ports": null}}));
    for object in ["services/door", "endpointslices/door"] {
        CLUSTER.wait_until_gone(object);
    }
}

fn devices_with_one_mac_name_each_other() {
    declare("twin-a", "twins", json!({"mac": "00-40-8C-00-00-01"}));
    declare("twin-b", "twins", json!({"mac": "00:40:8c:00:00:01"}));
    for (twin, other) in [("devices/twin-a", "twin-b"), ("devices/twin-b", "twin-a")] {
        CLUSTER.wait(twin, |device| device.condition("DuplicateMac").contains(other));
    }
    CLUSTER.sh("kubectl delete device twin-b");
    CLUSTER.wait("devices/twin-a", |device| device.condition("DuplicateMac").starts_with("False"));
}

fn anothers_service_is_left_alone() {
    let theirs = CLUSTER.run("kubectl create service clusterip taken --tcp 80 -o json").json();
    declare("taken", "nowhere", json!({"mac": "00:40:8c:00:00:02", "ports": [{"name": "web", "port": 8080}]}));
    CLUSTER.wait("devices/taken", |device| device.condition("ServiceReady").starts_with("False NameTaken"));
    assert_eq!(CLUSTER.get("services/taken").at("metadata/resourceVersion"), theirs.at("metadata/resourceVersion"));
    assert!(!CLUSTER.get("endpointslices/taken").exists());
    CLUSTER.sh("kubectl delete service taken");
    CLUSTER.wait_for("services/taken", "spec/ports/0/port", 8080);
}
