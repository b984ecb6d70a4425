//! A standalone agent against a real kernel.

use std::{
    fs,
    io::{Read, Write},
    net::TcpStream,
    time::Instant,
};

use arpscope_lab::{Agent, FAST, FakeDevice, Json, Tap, eventually, patience, repository, scratch, until};
use serde_json::json;

use super::{ip, lan_and_node};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        the_defaults_never_trip_arp_inspection,
        a_link_that_comes_and_goes_needs_no_restart,
        moves_failovers_and_conflicts_are_told_apart,
        a_virtual_address_comes_and_goes_but_a_split_cluster_conflicts,
        a_host_with_two_interfaces_is_no_conflict,
        a_stuck_send_queue_makes_devices_unknown_and_ends_in_no_burst,
        vlans_and_new_interfaces_share_nothing_but_the_rate,
        a_flood_is_bounded_and_bad_senders_are_counted,
        the_port_gives_nothing_away_and_cannot_be_held_up,
        a_checkpoint_survives_kill_9_damage_and_a_full_disk,
        a_checkpoint_holds_more_than_a_report_and_when_each_device_was_last_seen,
        a_successor_sends_nothing_until_the_old_agent_has_gone,
    ]
}

fn standalone(node: &arpscope_lab::Host, flags: &str) -> Agent {
    Agent::start(node, &format!("--standalone {FAST} {flags}"))
}

fn changes(agent: &Agent, reason: &str) -> f64 {
    agent.metric("changes_total", &[&format!("\"{reason}\"")])
}

fn the_defaults_never_trip_arp_inspection() {
    let (lan, node) = lan_and_node(24);
    let (tap, other) = (lan.tap(&node, Some(15)), lan.camera(99));
    node.sh("ip neighbour add 198.18.0.99 lladdr 00:40:8c:00:00:99 dev eth0");
    // The sample unit's own command.
    let unit = fs::read_to_string(repository("packaging/arpscope.service")).unwrap();
    let flags = unit.lines().find_map(|line| line.strip_prefix("ExecStart=/usr/local/bin/arpscope agent")).unwrap();
    let agent = Agent::start(&node, &flags.replace("%S", scratch("state").to_str().unwrap()));
    eventually(|| tap.frames().len() >= 25);
    assert_eq!(tap.targets()[0], ip(99), "the kernel's neighbours come first");

    agent.process.signal("SIGSTOP");
    other.sh("arpscope scan --rate 10 -r 1 198.18.0.200-198.18.0.220");
    agent.process.signal("SIGCONT");
    node.sh("ip address add 198.18.1.11/24 dev eth0");
    eventually(|| tap.frames().len() >= 60);
    assert_eq!((Tap::busiest_second([&tap]), tap.tripped()), (10, false));
}

fn a_link_that_comes_and_goes_needs_no_restart() {
    for io in ["pnet", "batched"] {
        let (lan, node) = lan_and_node(24);
        let (camera, agent) = (lan.camera(50), standalone(&node, &format!("--io {io}")));
        agent.wait_for_states("198.18.0.50", &["Online"]);
        let outages: [[&dyn Fn(); 2]; 3] = [
            [&|| lan.set_cable(&node, false), &|| lan.set_cable(&node, true)],
            [&|| drop(node.sh("ip link set eth0 down")), &|| drop(node.sh("ip link set eth0 up"))],
            [&|| drop(node.sh("ip link delete eth0")), &|| lan.attach(&node, "eth0", "198.18.0.11/24", "")],
        ];
        for [cut, mend] in outages {
            cut();
            agent.wait_for_states("198.18.0.50", &["Unknown"]);
            let reads = agent.process.figure("syscr");
            camera.sh("arpscope scan -t 1s 198.18.0.200");
            assert!(agent.process.figure("syscr") - reads < 50, "it spins");
            mend();
            agent.wait_for_states("198.18.0.50", &["Online"]);
        }
        assert!(
            changes(&agent, "DeviceOffline") == 0.0 && agent.process.log().lines().count() < 20,
            "{}",
            agent.process.log()
        );
    }
}

fn moves_failovers_and_conflicts_are_told_apart() {
    let (lan, node) = lan_and_node(24);
    let (camera, agent) =
        (lan.camera(50), Agent::start(&node, "--standalone --rate 1000 --refresh-interval 2s --offline-after 5s"));
    agent.wait_for("sweeps_total", &[], 1.0);
    camera.sh("ip address flush eth0; ip address add 198.18.0.51/24 dev eth0");
    camera.announce();
    agent.wait_for_states("198.18.0.50", &[]);

    let standby = lan.plug("198.18.0.51/24", "00:40:8c:00:00:99");
    lan.set_cable(&camera, false);
    standby.announce();
    assert_eq!(agent.wait_for_states("198.18.0.51", &["Online", "Offline"])[0].text("mac"), "00:40:8c:00:00:99");

    lan.set_cable(&camera, true);
    camera.announce();
    agent.wait_for_states("198.18.0.51", &["Conflict", "Conflict"]);
    lan.set_cable(&standby, false);
    agent.wait_for_states("198.18.0.51", &["Online", "Offline"]);

    lan.plug("198.18.0.11/24", "00:40:8c:00:00:11").announce();
    agent.wait_for_states("198.18.0.11", &["Conflict", "Conflict"]);
    let counts = ["AddressChanged", "MacChanged", "AddressConflict", "ConflictResolved", "DeviceOffline"]
        .map(|reason| changes(&agent, reason));
    assert_eq!(counts, [1.0, 1.0, 2.0, 1.0, 0.0], "{}", agent.process.log());
}

fn a_virtual_address_comes_and_goes_but_a_split_cluster_conflicts() {
    let (lan, node) = lan_and_node(24);
    let (peer, agent) = (lan.camera(50), standalone(&node, ""));
    let address = |host: &arpscope_lab::Host, verb: &str| {
        host.sh(&format!("ip address {verb} 198.18.0.100/32 dev eth0"));
        host.announce();
    };
    address(&peer, "add");
    agent.wait_for("sweeps_total", &[], 2.0);
    for (count, from, to) in [(1.0, &peer, &node), (2.0, &node, &peer)] {
        address(from, "delete");
        address(to, "add");
        agent.wait_for("changes_total", &["MacChanged"], count);
    }
    assert_eq!(changes(&agent, "AddressConflict"), 0.0, "{}", agent.process.log());

    address(&node, "add");
    agent.wait_for_states("198.18.0.100", &["Conflict", "Conflict"]);
    agent.sweeps(3);
    assert_eq!(
        ["MacChanged", "AddressConflict", "ConflictResolved"].map(|reason| changes(&agent, reason)),
        [2.0, 1.0, 0.0]
    );
}

fn a_stuck_send_queue_makes_devices_unknown_and_ends_in_no_burst() {
    // A short queue refuses frames, and a long one holds them. Each VLAN has a socket's worth to pile up.
    for (limit, vlans) in [(1, 0), (100_000, 4)] {
        let (lan, node) = lan_and_node(28);
        let tagged = (1..=vlans).map(|id| json!({"name": "eth0", "vlan": id}));
        let settings = json!({"interfaces": tagged.chain([json!({"name": "eth0"})]).collect::<Vec<_>>()});
        let flags = format!("--standalone --sweep-interval 1s --scan '{settings}'");
        let (_camera, agent) = (lan.camera(1), Agent::start(&node, &flags));
        agent.wait_for_states("198.18.0.1", &["Online"]);
        node.sh(&format!("tc qdisc add dev eth0 root tbf rate 8bit burst 64 limit {limit}"));
        agent.wait_for_states("198.18.0.1", &["Unknown"]);
        assert!(agent.process.log().contains("the send queue takes no frames"));

        // The queue moves only once something else is sent, for which the kernel asks once a second.
        let taps = [None, Some(1), Some(2), Some(3), Some(4)].map(|vlan| lan.tap_vlan(&node, vlan));
        node.sh("tc qdisc change dev eth0 root tbf rate 1gbit burst 100000 limit 100000; echo >/dev/udp/198.18.0.14/9");
        agent.wait_for_states("198.18.0.1", &["Online"]);
        eventually(|| taps.iter().map(|tap| tap.frames().len()).sum::<usize>() > 30);
        assert!(Tap::busiest_second(&taps) <= 12, "{}", Tap::busiest_second(&taps));
    }
}

fn a_host_with_two_interfaces_is_no_conflict() {
    let (lan, node) = lan_and_node(24);
    lan.attach(&lan.camera(50), "eth1", "198.18.0.250/24", "00:40:8c:00:02:50");
    let agent = standalone(&node, "");
    for address in ["198.18.0.50", "198.18.0.250"] {
        agent.wait_for_states(address, &["Online", "Online"]);
    }
    agent.sweeps(2);
    assert_eq!(agent.wait_for_states("198.18.0.50", &["Online", "Online"])[0].text("flags/0"), "multihomed");
    assert_eq!(changes(&agent, "AddressConflict"), 0.0);
}

fn vlans_and_new_interfaces_share_nothing_but_the_rate() {
    let (lan, node) = lan_and_node(24);
    let (tagged, _untagged, second) = (lan.fake_devices(Some(10)), lan.camera(50), arpscope_lab::Lan::empty());
    tagged.set(ip(50), &[FakeDevice::new("00:40:8c:00:10:50")]);
    let settings = r#"{"interfaces": [{"name": "eth*"}, {"name": "eth0", "vlan": 10, "sourceIP": "198.18.0.12"}]}"#;
    let agent = standalone(&node, &format!("--scan '{settings}'"));
    let vlans: Vec<_> = agent
        .wait_for_states("198.18.0.50", &["Online", "Online"])
        .iter()
        .map(|device| device.at("vlan").as_u64())
        .collect();
    assert_eq!(vlans, [None, Some(10)]);

    let _plc = second.plug("198.18.1.20/24", "");
    second.attach(&node, "eth1", "198.18.1.11/24", "");
    assert_eq!(agent.wait_for_states("198.18.1.20", &["Online"])[0].text("interface"), "eth1");
    // As while it waits for a new lease.
    node.sh("ip address flush eth1");
    agent.wait_for_states("198.18.1.20", &["Unknown"]);
    node.sh("ip link delete eth1");
    until(|| agent.scrape(), |scrape| !scrape.contains("eth1"));
}

fn a_flood_is_bounded_and_bad_senders_are_counted() {
    let (lan, node) = lan_and_node(20);
    let (fakes, _camera) = (lan.fake_devices(None), lan.camera(50));
    let agent = Agent::start(&node, "--standalone --rate 1000 --max-bindings 500");
    agent.wait_for_states("198.18.0.50", &["Online"]);
    let bad = [
        ("01:00:5e:00:00:01", ip(60)),
        ("00:00:00:00:00:00", ip(60)),
        ("02:00:00:00:00:01", 0.into()),
        ("02:00:00:00:00:01", ip(9000)),
    ];
    fakes.announce(bad.map(|(mac, ip)| (ip, FakeDevice::new(mac))));
    for reason in ["multicast_sender", "zero_mac", "unspecified_sender", "outside_targets"] {
        agent.wait_for("frames_ignored_total", &[reason], 1.0);
    }
    assert_eq!(agent.devices().len(), 2);

    fakes.announce((0..200_000).map(|n| (ip(1 + n % 4000), FakeDevice::at(ip(0x10_0000 + n)))));
    agent.wait_for("frames_ignored_total", &["inventory_full"], 1.0);
    agent.wait_for("sweeps_total", &[], 1.0);
    assert!(agent.devices().len() <= 500 && agent.process.log().lines().count() < 400);
    assert_eq!(agent.wait_for_states("198.18.0.50", &["Online"])[0].text("mac"), "00:40:8c:00:00:50");
}

fn the_port_gives_nothing_away_and_cannot_be_held_up() {
    let (lan, node) = lan_and_node(24);
    let (camera, agent) = (lan.camera(50), standalone(&node, "--log-format json"));
    agent.sweeps(1);
    let (status, scrape) = camera.get("198.18.0.11:9711/metrics");
    assert!(status == 200 && !scrape.contains("198.18") && !scrape.contains("00:40:8c"));
    assert_eq!(camera.get("198.18.0.11:9711/devices").0, 403);
    assert_eq!(camera.get(&format!("198.18.0.11:9711/{}", "x".repeat(100_000))).1, "");

    let connect =
        || TcpStream::connect("198.18.0.11:9711").inspect(|mut stream| drop(stream.write_all(b"GET /metr"))).unwrap();
    let slow: Vec<TcpStream> = camera.inside(|| (0..300).map(|_| connect()).collect());
    agent.sweeps(1);
    for mut stream in slow {
        stream.set_read_timeout(Some(patience())).unwrap();
        assert!(
            stream
                .read_to_end(&mut Vec::new())
                .err()
                .is_none_or(|error| error.kind() == std::io::ErrorKind::ConnectionReset)
        );
    }
    assert!(agent.process.log().lines().all(|line| Json::parse(line).at("level").is_string()));
}

fn a_checkpoint_survives_kill_9_damage_and_a_full_disk() {
    let (lan, node) = lan_and_node(22);
    let (fakes, folder) = (lan.fake_devices(None), scratch("state"));
    let (flags, file) =
        (format!("--standalone --rate 1000 --state-dir {}", folder.display()), folder.join("checkpoint.json"));
    fakes.crowd((20..1020).map(ip));
    let mut agent = Agent::start(&node, &flags);
    agent.wait_for("sweeps_total", &[], 1.0);
    let since =
        |agent: &Agent| agent.devices().iter().map(|device| device.text("since").to_owned()).collect::<Vec<_>>();
    let before = since(&agent);
    agent.process.stop();

    // A new rate makes each start write, and each is killed as its draft appears.
    let (draft, mut caught) = (folder.join("checkpoint.json.new"), 0);
    for rate in 500..700 {
        let (stored, _) = (fs::metadata(&file).unwrap().modified().unwrap(), fs::remove_file(&draft));
        let mut victim =
            node.start(&format!("arpscope agent --standalone --rate {rate} --state-dir {}", folder.display()));
        // The draft exists for about a millisecond, which is too short for the lab's own waits.
        let deadline = Instant::now() + patience();
        while !draft.exists() && fs::metadata(&file).unwrap().modified().unwrap() == stored {
            assert!(!victim.has_ended() && Instant::now() < deadline, "it wrote no checkpoint");
        }
        victim.kill();
        caught += u32::from(draft.exists());
        assert_eq!(Json::parse(&fs::read_to_string(&file).unwrap()).list("segments/eth0/bindings").len(), 1001);
        if caught == 5 {
            break;
        }
    }
    assert_eq!(caught, 5);
    agent = Agent::start(&node, &flags);
    agent.wait_for("sweeps_total", &[], 1.0);
    assert_eq!((since(&agent), agent.metric("changes_total", &[])), (before, 0.0));
    agent.process.stop();

    node.sh(&format!(
        "cd {}; mount -t tmpfs -o size=4k full $PWD; echo '{{\"vers' >$PWD/checkpoint.json",
        folder.display()
    ));
    agent = Agent::start(&node, &flags);
    agent.wait_for("checkpoint_writes_total", &["error"], 1.0);
    agent.wait_for("devices", &["Online"], 1001.0);
    assert!(agent.process.log().contains("damaged") && folder.join("checkpoint.json.damaged").exists());
}

fn a_checkpoint_holds_more_than_a_report_and_when_each_device_was_last_seen() {
    let (lan, node) = lan_and_node(19);
    let (fakes, folder) = (lan.fake_devices(None), scratch("state"));
    fakes.crowd((20..5020).map(ip));
    let settings = "--rate 5000 --max-rate 5000 --refresh-interval 5s --offline-after 10s";
    let mut agent = Agent::start(&node, &format!("--standalone {settings} --state-dir {}", folder.display()));
    agent.wait_for("devices", &["Online"], 5001.0);
    fakes.set(ip(5019), &[]);
    agent.wait_for("devices", &["Offline"], 1.0);
    let gone = agent.wait_for_states(&ip(5019).to_string(), &["Offline"]).remove(0);
    agent.process.stop();

    // The agent only listens, so all that it lists comes from the file.
    agent = Agent::start(&node, &format!("--standalone --mode Passive --state-dir {}", folder.display()));
    let restored = agent.wait_for_states(&ip(5019).to_string(), &["Offline"]).remove(0);
    assert_eq!((agent.devices().len(), restored.at("lastSeen")), (5001, gone.at("lastSeen")));
    assert_ne!(gone.at("lastSeen"), gone.at("since"));
}

fn a_successor_sends_nothing_until_the_old_agent_has_gone() {
    let (lan, node) = lan_and_node(24);
    let (tap, mut old) = (lan.tap(&node, None), Agent::start(&node, "--standalone"));
    node.run("arpscope agent --standalone").fails_with(&["cannot listen on 0.0.0.0:9711"]);
    node.run("setpriv --bounding-set -all arpscope agent --standalone --take-over")
        .fails_with(&["for want of a raw socket"]);
    let new = node.start("arpscope agent --standalone --take-over");
    new.wait_for_log("waiting for the agent");
    eventually(|| tap.frames().len() >= 20);
    old.process.stop();
    eventually(|| tap.frames().len() >= 40);
    assert_eq!(Tap::busiest_second([&tap]), 10);
}
