//! What a scan finds, on LANs that have tripped up other tools.

use std::time::Duration;

use arpscope_lab::{FakeDevice, Host, Tap, scratch};
use serde_json::json;

use super::{ip, lan_and_node, others, scan};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_policed_link_gives_every_device,
        a_lossy_link_gives_every_device,
        the_defaults_find_everything_politely,
        repeats_conflicts_and_slow_devices,
        a_proxy_is_one_line,
        each_subnet_is_asked_from_its_own_address,
        an_unusable_interface_is_explained,
        the_default_interface_is_the_bridge_or_the_default_routes,
        vlans_are_separate_lans,
        a_huge_subnet_is_refused_at_once,
        a_file_capability_is_enough_and_its_lack_is_explained,
    ]
}

fn the_defaults_find_everything_politely() {
    let (lan, node) = lan_and_node(24);
    let (tap, _devices) = (lan.tap(&node, None), [lan.camera(50), lan.plug("198.18.0.9/24", "34:e1:d1:80:00:01")]);
    let result = scan(&node, "");
    let summary: Vec<_> = result
        .list("devices")
        .iter()
        .map(|device| json!([device.at("ip"), device.at("vendor"), device.at("flags")]))
        .collect();
    let expected = json!([
        ["198.18.0.9", "Hubitat Inc.", []],
        ["198.18.0.11", "Intel Corporate", ["self"]],
        ["198.18.0.50", "Axis Communications AB", []]
    ]);
    assert_eq!(json!(summary), expected);
    assert!(result.at("devices/2/rttMicros").is_u64() && result.text("devices/2/interface") == "eth0");
    assert_eq!([result.at("stats/targets"), result.at("stats/complete")], [&json!(254), &json!(true)]);

    let probes = result.at("stats/probes").as_u64().unwrap();
    assert!((506..=531).contains(&probes), "{probes}");
    assert_eq!(tap.frames().len() as u64, probes);
    assert!(Tap::busiest_second([&tap]) <= 500);
    let own = [0x00, 0x1b, 0x21, 0, 0, 0x11];
    assert!(tap.frames().iter().all(|frame| frame.len() == 60
        && frame[6..12] == own
        && frame[22..28] == own
        && frame[28..32] == [198, 18, 0, 11]));
}

fn repeats_conflicts_and_slow_devices() {
    let (lan, node) = lan_and_node(24);
    let (fakes, _rivals) = (lan.fake_devices(None), [lan.camera(20), lan.plug("198.18.0.20/24", "00:40:8c:00:00:99")]);
    fakes.set(ip(1), &[FakeDevice::new("00:00:5e:00:01:01"); 2]);
    fakes.set(ip(2), &[FakeDevice { snap: true, ..FakeDevice::new("02:00:00:00:00:02") }]);
    fakes.set(ip(254), &[FakeDevice { delay: Duration::from_millis(400), ..FakeDevice::new("00:40:8c:00:02:54") }]);
    let expected = [
        r#"198.18.0.1 00:00:5e:00:01:01 ["virtual"]"#,
        r#"198.18.0.2 02:00:00:00:00:02 ["local"]"#,
        r#"198.18.0.20 00:40:8c:00:00:20 ["conflict"]"#,
        r#"198.18.0.20 00:40:8c:00:00:99 ["conflict"]"#,
        "198.18.0.254 00:40:8c:00:02:54 []",
    ];
    assert_eq!(others(&scan(&node, "")), expected);
}

fn a_proxy_is_one_line() {
    let (lan, node) = lan_and_node(24);
    lan.plug("198.18.0.100/24", "00:40:8c:00:01:00").answer_for((101..200).map(ip));
    let found = others(&scan(&node, "--rate 5000"));
    assert!(found.len() == 100 && found.iter().all(|device| device.ends_with(r#"["proxy"]"#)));
    let table = node.sh("arpscope scan --rate 5000");
    assert!(table.matches("00:40:8c:00:01:00").count() == 1 && table.contains("198.18.0.100 and 99 more"), "{table}");
}

fn each_subnet_is_asked_from_its_own_address() {
    let (lan, node) = lan_and_node(24);
    node.sh("ip address add 198.18.1.11/24 dev eth0");
    for device in [lan.camera(50), lan.plug("198.18.1.50/24", "00:40:8c:00:01:50")] {
        device.sh("echo 2 >/proc/sys/net/ipv4/conf/eth0/arp_ignore");
    }
    assert_eq!(others(&scan(&node, "--rate 5000")).len(), 2);
    assert_eq!(others(&scan(&node, "--rate 5000 --source-ip 198.18.1.12")), ["198.18.1.50 00:40:8c:00:01:50 []"]);
}

fn an_unusable_interface_is_explained() {
    let (lan, node) = lan_and_node(24);
    lan.attach(&node, "eth1", "", "");
    lan.attach(&node, "eth2", "198.18.2.1/24", "");
    node.sh("ip link set eth2 down");
    for (name, cause) in [
        ("eth1", "eth1 has no IPv4 address"),
        ("eth2", "eth2 is down"),
        ("eth9", "no interface named"),
        ("lo", "no ARP"),
    ] {
        let run = node
            .run(&format!("arpscope scan -I {name}"))
            .fails_with(&[cause, "usable interfaces: eth0 (198.18.0.11/24)\n"]);
        assert_eq!(run.code, Some(1));
    }
}

fn the_default_interface_is_the_bridge_or_the_default_routes() {
    let (lan, node) = lan_and_node(24);
    let (_camera, other) = (lan.camera(50), Host::bare());
    node.sh("for n in 1 2; do name=$([[ $n == 1 ]] && echo docker0 || echo cni0); ip link add name $name up type bridge
               ip address add 198.19.$n.1/24 dev $name; done
             ip link add name br0 up type bridge; ip address flush eth0; ip link set eth0 master br0; ip address add 198.18.0.11/24 dev br0");
    arpscope_lab::eventually(|| node.sh("ip link show br0").contains("state UP"));
    lan.attach(&other, "enp3s0", "198.18.0.12/24", "");
    other.sh("ip route add default via 198.18.0.1");
    for (host, interface) in [(node, "br0"), (other, "enp3s0")] {
        assert_eq!(scan(&host, "198.18.0.50").text("devices/0/interface"), interface);
    }
}

fn vlans_are_separate_lans() {
    let (lan, node) = lan_and_node(24);
    let (tagged, _untagged) = (lan.fake_devices(Some(10)), lan.camera(50));
    tagged.set(ip(50), &[FakeDevice::new("00:40:8c:00:10:50")]);
    for io in ["pnet", "batched"] {
        let on_vlan = scan(&node, &format!("--io {io} --rate 5000 --vlan 10"));
        assert_eq!(
            (others(&on_vlan), on_vlan.at("devices/0/vlan")),
            (vec!["198.18.0.50 00:40:8c:00:10:50 []".to_owned()], &json!(10))
        );

        // Both scans run at once, so the untagged one has the other's replies on its wire.
        let both = format!(
            "arpscope scan --io {io} -Q 10 -r 9 198.18.0.48/29 >/dev/null & arpscope scan --io {io} -o json 198.18.0.50"
        );
        assert_eq!(others(&node.run(&both).json()), ["198.18.0.50 00:40:8c:00:00:50 []"]);
    }
}

fn a_huge_subnet_is_refused_at_once() {
    let lan = arpscope_lab::Lan::empty();
    let node = lan.plug("240.0.0.11/8", "");
    let tap = lan.tap(&node, None);
    node.run("arpscope scan").fails_with(&["16777214 addresses", "about 18h38m", "arpscope scan 240.0.0.11/24"]);
    assert_eq!(tap.frames().len(), 0);
}

fn a_file_capability_is_enough_and_its_lack_is_explained() {
    let (lan, node) = lan_and_node(24);
    let (_camera, copy) = (lan.camera(50), scratch("capability").join("arpscope"));
    node.sh(&format!("cp $(command -v arpscope) {}", copy.display()));
    let as_nobody =
        format!("setpriv --reuid 65534 --regid 65534 --clear-groups {} scan -x 198.18.0.50", copy.display());
    node.run(&as_nobody).fails_with(&["cannot open a raw socket on eth0: permission denied", "setcap cap_net_raw=p"]);
    node.sh(&format!("setcap cap_net_raw=p {}", copy.display()));
    assert_eq!(node.sh(&as_nobody), "198.18.0.50\t00:40:8c:00:00:50\tAxis Communications AB\n");
}

/// Scans a /22 with 300 devices through an impairment.
fn impaired(rule: &str, flags: &str) -> arpscope_lab::Run {
    let (lan, node) = lan_and_node(22);
    lan.plug("198.18.0.20/22", "").answer_for((1..300).map(|n| ip(20 + n * 3)));
    lan.impair(&node, rule);
    node.run(&format!("arpscope scan -o json {flags}"))
}

fn a_lossy_link_gives_every_device() {
    let rule = "numgen random mod 100 < 30 drop";
    let result = impaired(rule, "").json();
    assert!(others(&result).len() >= 298 && result.at("stats/complete") == true, "{}", result.at("stats"));
    assert!((0.2..0.4).contains(&result.at("stats/lossRatio").as_f64().unwrap()));

    let hasty = impaired(rule, "--attempts 1");
    assert!(hasty.err.contains("devices may be missing") && hasty.json().at("stats/complete") == false);
}

fn a_policed_link_gives_every_device() {
    let result = impaired("limit rate over 100/second burst 20 packets drop", "").json();
    assert!(others(&result).len() == 300 && result.at("stats/complete") == true, "{}", result.at("stats"));
    assert!(result.at("stats/slowedTo").is_u64());
}
