//! `arpscope switches`, with no Kubernetes.

use std::sync::Arc;

use arpscope_lab::{Json, Lan, ManagedSwitch, Mib, SnmpAgent, until};

use super::{credentials, gadget, mac, machine, manage};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![each_machine_is_on_its_own_port_of_a_chain, wrong_credentials_are_told_from_silence_and_never_shown]
}

const COMMUNITY: [(&str, &str); 1] = [("community", SnmpAgent::COMMUNITY)];

fn each_machine_is_on_its_own_port_of_a_chain() {
    let [core, office, middle, yard] = [(); 4].map(|()| Lan::empty());
    core.trunk("p8", &office, "p1");
    office.trunk("p8", &middle, "p1");
    middle.trunk("p8", &yard, "p1");
    let node = machine(&core, "p1", 11);
    let _machines =
        [machine(&core, "p2", 20), machine(&office, "p2", 30), machine(&middle, "p2", 40), machine(&yard, "p2", 50)];
    let _gadgets = [gadget(&core, "p3", "wlan,bridge", 60), gadget(&office, "p3", "telephone,bridge", 70)];
    let _switches =
        [manage(&core, "core", 2, true), manage(&office, "office", 3, true), manage(&yard, "yard", 4, false)];

    let expected = [
        (11, "core p1 true"),
        (20, "core p2 true"),
        (60, "core p3 true"),
        (61, "core p3 false"),
        (30, "office p2 true"),
        (70, "office p3 true"),
        (71, "office p3 true"),
        (40, "office p8 false"),
        (50, "yard p2 true"),
    ];
    let places = |found: &Json| -> Vec<String> {
        let place =
            |it: &Json| format!("{} {} {} {}", it.text("mac"), it.text("switch"), it.text("port"), it.at("direct"));
        found.list("machines").iter().filter(|it| it.text("mac").starts_with("00:40:8c")).map(place).collect()
    };
    let mut expected = expected.map(|(n, place)| format!("{} {place}", mac(n)));
    expected.sort();
    for keys in [&COMMUNITY[..], &ManagedSwitch::USER] {
        let line =
            format!("arpscope switches 198.18.0.4 198.18.0.2 198.18.0.3 --credentials {} -o json", credentials(keys));
        let look = || {
            let found = node.run(&format!("arpscope scan >/dev/null; {line}"));
            let mut places = places(&Json::parse(&found.out));
            places.sort();
            (places, found.err, found.out)
        };
        let found = Json::parse(&until(look, |(places, ..)| *places == expected).2);
        let link = |it: &Json| ["switch", "port", "peer", "peerPort"].map(|field| it.text(field)).join(" ");
        assert_eq!(Vec::from_iter(found.list("links").iter().map(link)), ["office p8 yard p1", "core p8 office p1"]);
        let ports = found.list("switches/1/ports");
        let trunk = ports.iter().find(|port| port.text("name") == "p8").unwrap();
        assert!(trunk.at("up") == true && trunk.text("neighbour/name") == "office", "{trunk:?}");
        assert!(trunk.list("macs").iter().any(|entry| entry.text("mac") == mac(50) && entry.at("vlan") == 1));
    }
    let table = node.sh(&format!("arpscope switches 198.18.0.4 --credentials {}", credentials(&COMMUNITY)));
    assert!(
        table.lines().any(|line| line.split_whitespace().take(5).eq(["yard", "p2", "1", "yes", &mac(50)])),
        "{table}"
    );
}

fn wrong_credentials_are_told_from_silence_and_never_shown() {
    let lan = Lan::empty();
    let node = machine(&lan, "p1", 11);
    let _switch = manage(&lan, "core", 2, false);
    let run = |arguments: &str, keys: &[(&str, &str)]| {
        node.run(&format!("arpscope switches {arguments} --credentials {}", credentials(keys)))
    };
    let user_with = |key, value| [&ManagedSwitch::USER[..], &[(key, value)]].concat();
    for (address, keys, told) in [
        ("198.18.0.2", user_with("username", "hunter2"), "BadCredentials: it doesn't know the username"),
        ("198.18.0.2", user_with("authPassword", "hunter2-auth"), "BadCredentials: it refuses the authPassword"),
        ("198.18.0.2", user_with("privPassword", "hunter2-priv"), "the privPassword"),
        ("198.18.0.2", user_with("privProtocol", "DES"), "the privPassword"),
        ("198.18.0.2", ManagedSwitch::USER[..3].to_vec(), "BadCredentials: it"),
        ("198.18.0.2", vec![("community", "hunter2")], "Unreachable: it doesn't answer"),
        ("198.18.0.9", ManagedSwitch::USER.to_vec(), "Unreachable: it doesn't answer"),
    ] {
        let failed = run(address, &keys).fails_with(&[told]);
        assert!(["hunter2", "of-the-lab"].iter().all(|secret| !format!("{failed:?}").contains(secret)), "{failed:?}");
    }

    let fragile = machine(&lan, "p2", 20);
    let mib = Arc::new(Mib::switch("fragile", mac(20).parse().unwrap(), 4));
    let agent = SnmpAgent::start(&fragile, 161, move || mib.clone());
    run("198.18.0.20 --exclude 198.18.0.16/28", &COMMUNITY).fails_with(&["is excluded"]);
    run("255.255.255.255", &COMMUNITY).fails_with(&["one switch's IPv4 address"]);
    run("198.18.0.20", &[]).fails_with(&["neither the key community"]);
    assert_eq!(agent.requests(), 0);
    run("198.18.0.20", &COMMUNITY).ok();
    assert!(agent.requests() > 0);
}
