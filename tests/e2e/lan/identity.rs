//! What machines say of themselves, from real programs.

use std::net::Ipv4Addr;

use arpscope_lab::{Agent, FAST, FakeDevice, Host, Json, Lan, Process, Tap, eventually, scratch, until};

use super::{ip, lan_and_node, scan};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        asking_stays_within_the_rate_and_leaves_the_excluded_and_strays_alone,
        listening_names_what_real_programs_announce,
        a_scan_asks_what_it_has_found,
        no_look_up_passes_through_an_excluded_gateway,
        only_listening_joins_groups_and_never_in_passive_mode,
        each_vlan_hears_only_its_own_announcements,
        a_flood_of_announcements_costs_no_arp_frame_and_no_identity,
        added_rules_come_first_and_a_bad_one_stops_the_start,
    ]
}

fn machines(agent: &Agent) -> Vec<Json> {
    Json::parse(&agent.host.get("127.0.0.1:9711/devices").1).list("machines")
}

/// Waits until the JSON of the machine whose MAC ends in `n` holds each of these.
#[track_caller]
fn wait_for_machine(agent: &Agent, n: u8, parts: &[&str]) {
    let machine = || machines(agent).into_iter().find(|machine| machine.text("mac").ends_with(&format!(":{n:02}")));
    until(
        || (n, machine()),
        |(_, machine)| {
            machine.as_ref().is_some_and(|machine| parts.iter().all(|part| machine.0.to_string().contains(part)))
        },
    );
}

fn listening_names_what_real_programs_announce() {
    let (lan, node) = lan_and_node(24);
    let agent = Agent::start(&node, &format!("--standalone {FAST}"));
    agent.sweeps(1);
    lan.switch().sh("ip link set switch type bridge group_fwd_mask 0x4000");
    let [server, mac, windows, drive] = [2, 21, 22, 23].map(|n| lan.camera(n));
    let [camera, modern] = [24, 25].map(|n| lan.plug("", &format!("00:40:8c:00:00:{n}")));
    let _programs = [
        server.dnsmasq("198.18.0.100,198.18.0.120", ""),
        server.radvd("2001:db8:1::/64"),
        mac.avahi("back-office"),
        windows.wsdd("till-3"),
        drive.lldpd("conveyor", "-I eth0 -S 'Drive, Version 4.2'"),
        camera.udhcpc("lobby-cam", "AXIS,Dome Camera,M3045-V,9.80.3"),
    ];
    modern.enable_ipv6();

    wait_for_machine(&agent, 2, &[r#""addresses":["198.18.0.2","fe80::240:8cff:fe00:2"]"#, r#""type":"Network""#]);
    wait_for_machine(&agent, 21, &[r#""name":"back-office""#, r#""type":"Computer""#, "mDNS"]);
    wait_for_machine(&agent, 22, &["WS-Discovery"]);
    wait_for_machine(&agent, 23, &[r#""name":"conveyor""#, r#""firmware":"4.2""#, "LLDP"]);
    wait_for_machine(
        &agent,
        24,
        &[r#""name":"lobby-cam""#, r#""type":"Camera""#, r#""model":"M3045-V""#, "198.18.0.1"],
    );
    wait_for_machine(&agent, 25, &[r#""addresses":["2001:db8:1:0:240:8cff:fe00:25","fe80::240:8cff:fe00:25"]"#]);
    assert!(machines(&agent).iter().all(|machine| machine.at("stray").is_null()));
    assert!(node.sh("ip -details link show eth0").contains("promiscuity 0"));
    assert_eq!(agent.metric("identify_requests_total", &[]), 0.0);
}

/// Machines from .2 to .6 that say nothing until they are asked.
fn quiet_machines(lan: &Lan) -> Vec<Process> {
    let [resolver, mac, windows, plc, hvac] = [2, 3, 4, 5, 6].map(|n| lan.camera(n));
    let tap = lan.tap_everything(&mac);
    let programs = vec![
        mac.avahi("back-office"),
        windows.wsdd("till-3"),
        resolver.dnsmasq("198.18.0.100,198.18.0.120", "--host-record=line-1.shop.test,198.18.0.5"),
        plc.ethernet_ip(),
        hvac.bacnet("198.18.0.6/24", 4711),
    ];
    programs[0].wait_for_log("startup complete");
    windows.wait_for_udp_port(3702);
    eventually(|| !tap.frames().is_empty());
    programs
}

/// A command whose resolver is 198.18.0.2.
fn with_resolver(command: &str) -> String {
    let file = scratch("resolver").join("resolv.conf");
    std::fs::write(&file, "nameserver 198.18.0.2\n").unwrap();
    format!("unshare --mount sh -ec 'mount --bind {} /etc/resolv.conf; exec {command}'", file.display())
}

const ANSWERS: [(u8, &[&str]); 4] = [
    (3, &["back-office"]),
    (4, &["WS-Discovery", "Computer"]),
    (5, &["1756-L61", "Industrial", "line-1"]),
    (6, &["BACnet device 4711", "Building"]),
];

fn asking_stays_within_the_rate_and_leaves_the_excluded_and_strays_alone() {
    let (lan, node) = lan_and_node(27);
    let (_programs, _fragile, fakes) = (quiet_machines(&lan), lan.camera(7), lan.fake_devices(None));
    let (tap, stray) = (lan.tap_everything(&node), Ipv4Addr::new(192, 168, 0, 90));
    // The agent sweeps without a pause, so the port is always at its limit.
    let flags = "--standalone --identify Ask --sweep-interval 1s --exclude 198.18.0.7";
    let agent = Agent { process: node.start(&with_resolver(&format!("arpscope agent {flags}"))), host: node };
    agent.wait_for("probes_sent_total", &[], 1.0);
    fakes.announce([(stray, FakeDevice::new("00:40:8c:00:00:90"))]);
    for (n, parts) in ANSWERS {
        wait_for_machine(&agent, n, parts);
    }
    wait_for_machine(&agent, 90, &[r#""stray":true"#]);
    agent.wait_for("identify_requests_total", &[], 5.0 * 8.0);
    agent.sweeps(2);
    assert_eq!(agent.metric("identify_requests_total", &[]), 5.0 * 8.0, "a machine was asked twice");

    let (is_arp, is_igmp) =
        (|frame: &[u8]| frame[12..14] == [8, 6], |frame: &[u8]| frame[12..14] == [8, 0] && frame[23] == 2);
    let sent: Vec<_> = tap.times().into_iter().zip(tap.frames()).filter(|(_, frame)| !is_igmp(frame)).collect();
    assert!(sent.windows(11).all(|run| (run[10].0 - run[0].0).as_secs() >= 1), "eleven frames in a second");
    assert!(sent.iter().any(|(_, frame)| is_arp(frame) && frame[21] == 2), "no ARP was provoked, so none was counted");
    for (_, frame) in &sent {
        if is_arp(frame) {
            assert!(![ip(7), stray].contains(&<[u8; 4]>::try_from(&frame[38..42]).unwrap().into()));
        } else {
            let is_udp_or_dcp = (frame[12..14] == [8, 0] && frame[23] == 17) || frame[12..14] == [0x88, 0x92];
            assert!(
                is_udp_or_dcp && frame[..5] == [0, 0x40, 0x8c, 0, 0] && (2..=6).contains(&frame[5]),
                "{frame:02x?}"
            );
        }
    }
}

fn a_scan_asks_what_it_has_found() {
    let (lan, node) = lan_and_node(27);
    let (_programs, tap) = (quiet_machines(&lan), lan.tap_everything(&node));
    let found = node.run(&with_resolver("arpscope scan --identify --rate 50 -o json")).json().list("machines");
    for (n, parts) in ANSWERS {
        let machine = found.iter().find(|machine| machine.text("addresses/0") == ip(n.into()).to_string());
        assert!(
            machine.is_some_and(|machine| parts.iter().all(|part| machine.0.to_string().contains(part))),
            "{found:?}"
        );
    }
    // Two of them are the kernel's reports of the joins.
    assert!(Tap::busiest_second([&tap]) <= 50 + 2);

    let csv = node.sh("arpscope scan --identify -o csv 198.18.0.6");
    assert!(csv.starts_with("ip,mac,vendor,interface,vlan,rttMicros,flags,name,type,model\n"), "{csv}");
    assert!(csv.ends_with(",,Building,BACnet device 4711\n") && csv.lines().count() == 2, "{csv}");
    assert!(scan(&node, "").at("machines").is_null());
    node.run("arpscope scan --identify --rate 3").fails_with(&["a rate of 4 or more"]);
}

fn no_look_up_passes_through_an_excluded_gateway() {
    let (lan, node) = lan_and_node(27);
    let (_machines, tap) = ([1, 5].map(|n| lan.camera(n)), lan.tap_everything(&node));
    node.sh("ip route add 198.18.0.2 via 198.18.0.1");
    node.sh(&with_resolver("arpscope scan --identify --exclude 198.18.0.1 198.18.0.5"));
    let frames = until(|| tap.frames(), |frames| frames.len() > 7);
    assert!(frames.iter().all(|frame| frame[5] != 1 && frame[38..42] != ip(1).octets()));
}

fn only_listening_joins_groups_and_never_in_passive_mode() {
    for (flags, listens, joins) in
        [("", true, true), ("--mode Passive --identify Ask", true, false), ("--identify Off", false, false)]
    {
        let (lan, node) = lan_and_node(24);
        let (tap, agent) = (lan.tap_everything(&node), Agent::start(&node, &format!("--standalone {FAST} {flags}")));
        let (fakes, device) = (lan.fake_devices(None), FakeDevice::at(ip(50)));
        until(|| (fakes.announce([(ip(50), device)]), agent.devices()).1, |devices| devices.len() == 2);
        fakes.say([(device.mac, "cam", "")]);
        let groups = node.sh("ip maddress show dev eth0");
        assert_eq!(
            [groups.contains("01:80:c2:00:00:0e"), groups.contains("239.255.255.250")],
            [listens, joins],
            "{flags}"
        );
        until(|| machines(&agent).len(), |&count| count == usize::from(listens));
        assert!(!flags.contains("Passive") || tap.frames().is_empty());
    }
}

fn each_vlan_hears_only_its_own_announcements() {
    let (lan, node) = lan_and_node(24);
    let (untagged, tagged) = (lan.fake_devices(None), lan.fake_devices(Some(30)));
    let vlan = r#"{"name": "eth0", "vlan": 30, "sourceIP": "198.18.30.5", "targets": ["198.18.30.0/28"]}"#;
    let agent =
        Agent::start(&node, &format!(r#"--standalone {FAST} --scan '{{"interfaces": [{{"name": "eth0"}}, {vlan}]}}'"#));
    agent.sweeps(2);
    untagged.say([(FakeDevice::at(ip(1)).mac, "untagged", "")]);
    tagged.say([(FakeDevice::at(ip(2)).mac, "tagged", "")]);
    let heard = || {
        machines(&agent)
            .iter()
            .map(|machine| format!("{} {}", machine.text("name"), machine.at("vlan")))
            .collect::<Vec<_>>()
    };
    until(heard, |heard| heard == &["untagged null", "tagged 30"]);
}

fn a_flood_of_announcements_costs_no_arp_frame_and_no_identity() {
    let (lan, node) = lan_and_node(24);
    let (fakes, flood) = (lan.fake_devices(None), lan.fake_devices(None));
    fakes.crowd([ip(50)]);
    let agent = Agent::start(&node, "--standalone --rate 1000");
    agent.sweeps(1);
    fakes.say([(FakeDevice::at(ip(50)).mac, "real", "")]);
    until(|| machines(&agent).len(), |&count| count == 1);
    for (batch, n) in (0..20).zip(100..) {
        flood.say((0..5000).map(|index| (FakeDevice::at(ip(0x1_0000 + batch * 5000 + index)).mac, "forged", "")));
        fakes.announce([(ip(n), FakeDevice::at(ip(n)))]);
    }
    until(|| agent.devices().len(), |&count| count == 22);
    assert!(
        agent.metric("announcements_received_total", &[]) > 1024.0 && agent.metric("frames_dropped_total", &[]) == 0.0
    );
    assert!(machines(&agent).iter().any(|machine| machine.text("name") == "real"));
}

fn added_rules_come_first_and_a_bad_one_stops_the_start() {
    let ((lan, node), file) = (lan_and_node(24), scratch("rules").join("rules"));
    std::fs::write(&file, "\u{feff}# Ours\r\nScale: name = deli-*\r\n").unwrap();
    let flags = format!("--standalone {FAST} --rules-file {}", file.display());
    let (agent, fakes) = (Agent::start(&node, &flags), lan.fake_devices(None));
    agent.sweeps(1);
    fakes.say([(FakeDevice::new("00:40:8c:00:00:09").mac, "deli-1", "MSFT 5.0")]);
    wait_for_machine(&agent, 9, &[r#""type":"Scale""#]);
    std::fs::write(&file, "Scale: weight = 9\n").unwrap();
    Host::bare().run(&format!("arpscope agent {flags}")).fails_with(&["line 1", "\"weight\" is not vendor"]);
}
