//! The troubles that name their own cause.

use arpscope_lab::Hook;

use super::*;
use crate::{console::Engine, switches::machine};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![a_conflict_a_replacement_a_rogue_server_and_newcomers_each_get_their_own_incident]
}

fn a_conflict_a_replacement_a_rogue_server_and_newcomers_each_get_their_own_incident() {
    let lan = Lan::empty();
    let [_scale, terminal, _gateway] = [47, 48, 1].map(|n| machine(&lan, &format!("p{n}"), n));
    let _agent = open_shop(&lan, "deli", json!({"dhcpServers": ["198.18.0.1"]}));
    declare("deli", "scale", 47, json!({}));
    declare("deli", "terminal", 48, json!({}));
    let office = Office::new();
    let hook = Hook::start(&office.host);
    let everything = webhook("all", "deli").replace("sites:", "severity: Info, sites:");
    office.write(&format!("receivers:\n{everything}{}", webhook("usual", "deli")));
    let database = Database::start(Engine::Sqlite, &office.host);
    let _console = office.start_console(&database, 9713);
    wait_until_reviewed(&database, "deli");
    let told = |path: &str, kind: &str| {
        let incidents = hook.posts(path).into_iter().map(|post| Json::parse(&post.body));
        incidents.into_iter().find(|body| body.text("data/kind") == kind)
    };
    let wait_for = |kind: &str| until(|| told("/all", kind), Option::is_some).unwrap();

    let _twin = lan.plug("198.18.0.47/24", "54:ee:75:3b:9a:04");
    let conflict = wait_for("AddressConflict");
    assert_eq!([conflict.text("data/severity"), conflict.text("data/devices/0")], ["Critical", "arpscope/scale"]);

    terminal.sh("ip link set eth0 down");
    CLUSTER.wait_for("devices/terminal", "status/state", "Offline");
    let _successor = lan.plug("198.18.0.48/24", "00:40:8c:00:09:48");
    let replaced = wait_for("Replaced");
    assert!(replaced.text("data/cause/text").contains("00:40:8c:00:09:48 answers at its address"), "{replaced:?}");

    let _server = lan.plug("192.168.0.1/24", "50:c7:bf:3a:90:01").dnsmasq("192.168.0.100,192.168.0.120", "");
    lan.plug("", "18:66:da:07:51:42").sh("busybox udhcpc -f -q -B -T 1 -i eth0 -s /bin/true");
    assert!(wait_for("RogueDhcpServer").text("data/title").ends_with("at 192.168.0.1"));

    assert_eq!(wait_for("UnknownMachine").text("data/severity"), "Info");
    until(|| told("/usual", "RogueDhcpServer"), Option::is_some);
    assert!(told("/usual", "UnknownMachine").is_none());
}
