//! radvd, keepalived, and a cable with both ends in one switch.

use arpscope_lab::{Agent, until};
use serde_json::json;

use super::{CLUSTER, Shop, assert_no_fault, mac};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![
        a_failover_is_no_fault_but_an_impostor_is,
        only_a_router_that_is_not_the_gateway_is_a_fault,
        a_loop_silences_the_agent_and_makes_no_conflict_or_move
    ]
}

#[track_caller]
fn wait_for_gateway(agent: &Agent, mac: &str) {
    let answering = || {
        let holders = agent.devices().into_iter().filter(|device| device.text("ip") == "198.18.0.1");
        Vec::from_iter(
            holders.filter(|device| device.text("state") == "Online").map(|device| device.text("mac").to_owned()),
        )
    };
    until(answering, |macs| macs == &[mac]);
}

fn a_failover_is_no_fault_but_an_impostor_is() {
    let shop = Shop::open("failover", "4s", json!({}));
    let routers = [shop.machine(2), shop.machine(3)];
    let _both = [routers[0].keepalived("198.18.0.1/24", 200, ""), routers[1].keepalived("198.18.0.1/24", 100, "")];
    let agent = shop.agent(&shop.node(1), 1);
    wait_for_gateway(&agent, &mac(2));
    shop.lan.set_cable(&routers[0], false);
    wait_for_gateway(&agent, &mac(3));
    assert_no_fault(&agent);

    let impostor = shop.lan.plug("198.18.0.1/24", &mac(66));
    impostor.announce();
    let fault =
        shop.wait_for(&[("GatewayChanged", &format!("and {} answer for the gateway's address", mac(3)))]).remove(0);
    assert_eq!([fault.text("ip"), fault.text("mac")], ["198.18.0.1", &mac(66)]);
    shop.lan.set_cable(&impostor, false);
    shop.wait_for(&[]);
}

fn only_a_router_that_is_not_the_gateway_is_a_fault() {
    let shop = Shop::open("adverts", "2s", json!({}));
    let _own = shop.machine(1).radvd("2001:db8:1::/64");
    let agent = shop.agent(&shop.node(1), 1);
    agent.wait_for("announcements_received_total", &[], 3.0);
    assert_no_fault(&agent);

    let rogue = shop.machine(7).radvd("2001:db8:7::/64");
    let fault = shop.wait_for(&[("RogueRouter", "advertises itself as an IPv6 router")]).remove(0);
    assert_eq!([fault.text("ip"), fault.text("mac")], ["fe80::240:8cff:fe00:7", &mac(7)]);
    drop(rogue);
    shop.wait_for(&[]);
}

fn a_loop_silences_the_agent_and_makes_no_conflict_or_move() {
    let shop = Shop::open("looped", "4s", json!({}));
    let (_gateway, camera, node) = (shop.machine(1), shop.machine(50), shop.node(1));
    let agent = shop.agent(&node, 1);
    shop.lan.set_hairpin(&node, true);
    agent.wait_for("frames_ignored_total", &["reason=\"own_frame\""], 254.0);
    assert_no_fault(&agent);
    shop.lan.set_hairpin(&node, false);

    shop.lan.set_loop(true);
    shop.wait_for(&[("Loop", "Look for a cable with both ends in switches")]);
    CLUSTER.wait("sites/looped", |site| site.condition("Observed").starts_with("False Loop"));
    let sent = agent.metric("probes_sent_total", &[]);
    // These claims are withdrawn at once, but their copies go on.
    camera.announce();
    camera.sh("ip address add 198.18.0.51/24 dev eth0; ip address add 198.18.0.1/24 dev eth0");
    camera.announce();
    camera.sh("ip address delete 198.18.0.51/24 dev eth0; ip address delete 198.18.0.1/24 dev eth0");
    let copies = agent.metric("frames_ignored_total", &["reason=\"loop\""]);
    agent.wait_for("frames_ignored_total", &["reason=\"loop\""], copies + 20_000.0);
    assert_eq!(agent.metric("probes_sent_total", &[]), sent);

    shop.lan.set_loop(false);
    shop.wait_for(&[]);
    agent.wait_for_states("198.18.0.50", &["Online"]);
    for (reason, count) in [("LanFault", 1.0), ("AddressConflict", 0.0), ("AddressChanged", 0.0), ("MacChanged", 0.0)] {
        assert_eq!(agent.metric("changes_total", &[&format!("reason=\"{reason}\"")]), count, "{reason}");
    }
}
