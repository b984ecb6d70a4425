//! Identities in the status, on Devices, in Events and in the plugin.

use std::net::Ipv4Addr;

use arpscope_lab::{Agent, FAST, FakeDevice, Json, Lan, ip, until};
use serde_json::json;

use super::{CLUSTER, agent, resource, site};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        an_identity_shows_everywhere_and_outlives_the_agent_and_a_move,
        a_stray_is_counted_and_told_once,
        only_a_managed_switch_is_the_uplink,
        hostile_names_stay_text_and_off_drops_them,
    ]
}

const CAMERA: &str = "status/interfaces/eth0/machines/00:40:8c:00:00:50";

fn an_identity_shows_everywhere_and_outlives_the_agent_and_a_move() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("named", json!({})));
    let (mut first, fakes, camera) =
        (agent(&CLUSTER, &lan, "named", 1), lan.fake_devices(None), FakeDevice::new("00:40:8c:00:00:50"));
    let say = || fakes.say([(camera.mac, "lobby-cam", "AXIS,Dome Camera,M3045-V,9.80.3")]);
    fakes.set(ip(50), &[camera]);
    CLUSTER.wait_for_event("named-1", "FirstSweepDone");
    say();
    let mut expected = json!({
        "addresses": ["198.18.0.50"], "name": "lobby-cam", "type": "Camera", "model": "M3045-V", "firmware": "9.80.3", "sources": "DHCP",
    });
    CLUSTER.wait_for("cnc/named-1", CAMERA, expected.clone());
    assert!(CLUSTER.sh("kubectl describe cnc named-1").contains("lobby-cam"));

    // A new pod has only the status, and the second node has never heard the name.
    first.process.kill();
    let (first, _second) =
        (Agent::start(&first.host, &format!("--node-name named-1 {FAST}")), agent(&CLUSTER, &lan, "named", 2));
    CLUSTER.wait("cnc/named-1", |config| config.device("198.18.0.12", "state") == "Online");
    first.sweeps(2);

    let plugin = |command: &str| CLUSTER.sh(&format!("kubectl arpscope {command} --site named"));
    assert!(plugin("devices --type camera").contains("unknown (lobby-cam, Axis M3045-V, Camera)"));
    assert!(plugin("devices -o wide").contains("lobby-cam   Camera   M3045-V"));
    assert!(plugin("whohas LOBBY-CAM").contains("firmware: 9.80.3"));
    plugin("adopt");
    let device = CLUSTER.wait_for("devices/named-lobby-cam", "status/name", "lobby-cam");
    assert_eq!(
        ["type", "model", "firmware"].map(|field| device.text(&format!("status/{field}")).to_owned()),
        ["Camera", "M3045-V", "9.80.3"]
    );
    assert_eq!(CLUSTER.get("cnc/named-1").at(CAMERA), &expected);
    // The agent acknowledges the new Device's MAC.
    CLUSTER.wait("cnc/named-1", |config| {
        config.list("spec/declaredMacs").len() == 1
            && config.at("status/sweptGeneration") == config.at("metadata/generation")
    });
    first.sweeps(1);
    let patches = first.metric("status_patches_total", &[]);
    for _ in 0..3 {
        say();
        first.sweeps(1);
    }
    assert_eq!(first.metric("status_patches_total", &[]), patches);

    fakes.set(ip(50), &[]);
    fakes.set(ip(60), &[camera]);
    expected["addresses"] = json!(["198.18.0.60"]);
    CLUSTER.wait_for("cnc/named-1", CAMERA, expected);
    fakes.set(ip(60), &[]);
    let gone = CLUSTER.wait("devices/named-lobby-cam", |device| {
        device.text("status/state") == "Offline" && !device.text("status/lastSeen").is_empty()
    });
    assert!(
        gone.text("status/lastSeen") < gone.text("status/since") && gone.text("status/name") == "lobby-cam",
        "{gone:?}"
    );
    let is_told = |event: &Json| event.text("message").ends_with("M3045-V, stopped answering");
    until(|| CLUSTER.events("named-1"), |events| events.iter().any(is_told));
    assert!(CLUSTER.events("named-1").iter().all(|event| !event.text("message").contains("lobby-cam")));
}

fn a_stray_is_counted_and_told_once() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("astray", json!({})));
    let (mut first, fakes) = (agent(&CLUSTER, &lan, "astray", 1), lan.fake_devices(None));
    let (tap, factory) = (lan.tap(&first.host, None), Ipv4Addr::new(192, 168, 0, 90));
    let _unserved = lan.plug("", "00:40:8c:00:00:91").udhcpc("unserved", "");
    let wait_for_strays = |count: u64| {
        let site =
            || (fakes.announce([(factory, FakeDevice::new("00:40:8c:00:00:90"))]), CLUSTER.get("sites/astray")).1;
        until(site, |site| site.at("status/summary/strays") == count);
    };
    wait_for_strays(2);
    let strays = CLUSTER.sh("kubectl arpscope devices --site astray --stray");
    assert!(["192.168.0.90", "stray (unserved)", "Axis"].iter().all(|part| strays.contains(part)), "{strays}");
    let listed = CLUSTER.run("kubectl arpscope devices --site astray -o json").json();
    assert_eq!((listed.list("devices").len(), listed.list("unbound").len()), (1, 2));
    let told = || CLUSTER.events("astray-1").iter().filter(|event| event.text("reason") == "StrayDiscovered").count();
    until(told, |&count| count == 2);
    CLUSTER.wait_for("sites/astray", "status/summary/strays", 1);
    wait_for_strays(2);

    first.process.stop();
    let second = Agent::start(&first.host, &format!("--node-name astray-1 {FAST}"));
    second.sweeps(3);
    wait_for_strays(2);
    assert!(told() == 2 && !tap.targets().contains(&factory));
}

fn only_a_managed_switch_is_the_uplink() {
    let (managed, unmanaged) = (Lan::empty(), Lan::empty());
    unmanaged.switch().sh("ip link set switch type bridge group_fwd_mask 0x4000");
    let _agents = [agent(&CLUSTER, &managed, "wired", 1), agent(&CLUSTER, &unmanaged, "wired", 2)];
    let _programs = [managed.switch().lldpd("core-sw", "-I 'h*'"), unmanaged.camera(50).lldpd("panel", "-I eth0")];
    let uplink = CLUSTER.wait_for("cnc/wired-1", "status/interfaces/eth0/uplink/switch", "core-sw");
    assert!(uplink.text("status/interfaces/eth0/uplink/port").ends_with("-eth0"), "{uplink:?}");
    assert!(
        CLUSTER
            .wait_for("cnc/wired-2", &format!("{CAMERA}/name"), "panel")
            .at("status/interfaces/eth0/uplink")
            .is_null()
    );
}

fn hostile_names_stay_text_and_off_drops_them() {
    let lan = Lan::empty();
    CLUSTER.apply(&site("hostile", json!({})));
    let (agent, fakes, _camera) = (agent(&CLUSTER, &lan, "hostile", 1), lan.fake_devices(None), lan.camera(50));
    CLUSTER.apply(&resource("Device", "hostile", Some("hostile"), json!({"mac": "00:40:8c:00:00:50"})));
    CLUSTER.wait_for("devices/hostile", "status/state", "Online");
    let name = format!("=1+1\u{1b}[2J\u{202e}\"<b>{}", "é".repeat(100));
    fakes.say([(FakeDevice::new("00:40:8c:00:00:50").mac, name.as_str(), "")]);
    let device = CLUSTER.wait("devices/hostile", |device| !device.text("status/name").is_empty());
    assert!(device.text("status/name").starts_with("=1+1 [2J \"<b>é") && device.text("status/name").len() <= 64);
    let shown = ["devices", "devices -o wide", "whohas 198.18.0.50"]
        .map(|command| CLUSTER.sh(&format!("kubectl arpscope {command} --site hostile")));
    assert!(shown.iter().all(|text| text.contains("<b>") && !text.contains(['\u{1b}', '\u{202e}'])), "{shown:?}");

    CLUSTER.patch("sites/hostile", &json!({"spec": {"scan": {"identify": "Off"}}}));
    CLUSTER.wait_for("cnc/hostile-1", "status/interfaces/eth0/machines", json!(null));
    CLUSTER.wait_for("devices/hostile", "status/name", json!(null));
    assert!(!agent.host.get("127.0.0.1:9711/devices").1.contains("<b>"));
    assert!(CLUSTER.events("hostile").iter().all(|event| event.text("reason") != "RolloutStarted"));
}
