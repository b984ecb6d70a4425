use super::*;

#[test]
fn a_request_names_a_home_router_and_only_its_own_frame_gives_its_mac() {
    let mut shop = Shop::new();
    assert_eq!(shop.dhcp(takes(50, HOME_LEASE, HOME_ROUTER)), ["RogueDhcpServer 192.168.0.1"]);
    shop.dhcp(takes(51, Ipv4Addr::new(192, 168, 1, 7), HOME_ROUTER));
    shop.dhcp(takes(51, Ipv4Addr::new(192, 168, 1, 7), HOME_ROUTER));
    let evidence = shop.lookout.faults().next().unwrap();
    assert_eq!((evidence.leases, &evidence.clients[..]), ("192.168.0.0/23".parse().ok(), &[mac(50), mac(51)][..]));
    shop.lookout.hear_arp(&request(mac(77), HOME_ROUTER, HOME_LEASE), shop.now);
    assert_eq!(shop.pass(1), ["RogueDhcpServer 192.168.0.1 by 77"]);
    assert_eq!(shop.events(), ["LanFault"]);
    assert_eq!(Shop::new().dhcp(offers(mac(77), HOME_ROUTER, HOME_LEASE)), ["RogueDhcpServer 192.168.0.1 by 77"]);
}

#[test]
fn a_server_far_from_its_leases_is_rogue_once_it_is_heard_on_the_lan() {
    let mut shop = Shop::new();
    assert_eq!(shop.dhcp(takes(50, Ipv4Addr::new(10, 37, 0, 9), CENTRAL)), NO_FAULT);
    shop.lookout.hear_arp(&request(mac(77), CENTRAL, NONE), shop.now);
    assert_eq!(shop.pass(1), ["RogueDhcpServer 10.0.0.5 by 77"]);
}

#[test]
fn a_second_server_is_rogue_beside_the_gateway_a_relayed_one_or_an_earlier_one() {
    for own in [GATEWAY, CENTRAL] {
        for order in [[own, ip(6)], [ip(6), own]] {
            let mut shop = Shop::new();
            assert_eq!(shop.dhcp(takes(50, ip(100), order[0])), NO_FAULT);
            assert_eq!(shop.dhcp(takes(51, ip(101), order[1])), ["RogueDhcpServer 198.18.0.6 by 6"]);
        }
    }
    let mut shop = Shop::new();
    shop.dhcp(takes(50, ip(100), ip(5)));
    shop.restart();
    assert_eq!(shop.dhcp(takes(51, ip(101), ip(6))), ["RogueDhcpServer 198.18.0.6 by 6"]);
    assert_eq!(
        shop.dhcp(takes(52, ip(102), ip(5))),
        ["RogueDhcpServer 198.18.0.5 by 5 first", "RogueDhcpServer 198.18.0.6 by 6"]
    );
    assert_eq!(shop.events(), ["LanFault"]);
}

#[test]
fn a_home_router_does_not_make_the_lans_own_server_a_second_one() {
    let mut shop = Shop::new();
    shop.dhcp(takes(50, HOME_LEASE, HOME_ROUTER));
    assert_eq!(shop.dhcp(takes(51, ip(100), ip(5))), ["RogueDhcpServer 192.168.0.1"]);
}

#[test]
fn these_are_no_rogue_servers() {
    let own = takes(50, ip(100), GATEWAY);
    let relayed = |server, offered| Dhcp { sender: (mac(2), ip(2)), relay: ip(2), ..offers(mac(2), server, offered) };
    let second_subnet = Ipv4Addr::new(198, 18, 9, 1);
    let cases = [
        ("a sole server inside the subnet", vec![takes(50, ip(100), ip(5)), offers(mac(5), ip(5), ip(101))]),
        ("a relayed server", vec![relayed(CENTRAL, ip(100)), takes(50, ip(100), CENTRAL)]),
        ("a relayed pair", vec![takes(50, ip(100), CENTRAL), takes(51, ip(101), Ipv4Addr::new(10, 0, 0, 6))]),
        ("a relayed server in the next subnet", vec![own.clone(), takes(51, ip(101), Ipv4Addr::new(198, 18, 1, 5))]),
        ("a relayed server with a second scope", vec![takes(50, Ipv4Addr::new(172, 16, 5, 20), CENTRAL)]),
        ("a relay that names itself", vec![own.clone(), relayed(ip(2), ip(101)), takes(51, ip(101), ip(2))]),
        (
            "a wireless controller's proxy",
            vec![own.clone(), Dhcp { relay: NONE, ..relayed("192.0.2.1".parse().unwrap(), ip(101)) }],
        ),
        (
            "a relay's request for another segment",
            vec![Dhcp { relay: HOME_ROUTER, ..takes(50, HOME_LEASE, HOME_ROUTER) }],
        ),
        ("a PXE offer", vec![own.clone(), offers(mac(6), ip(6), NONE)]),
        ("a laptop that asks for its home address", vec![Dhcp { options: vec![(50, HOME_LEASE)], ..own.clone() }]),
        (
            "a laptop that rebinds with its home server",
            vec![Dhcp { has: HOME_LEASE, ..takes(50, HOME_LEASE, HOME_ROUTER) }],
        ),
        (
            "a laptop that declines or releases",
            [4, 7].map(|kind| Dhcp { kind, ..takes(50, HOME_LEASE, HOME_ROUTER) }).into(),
        ),
        ("a refusal", vec![own.clone(), Dhcp { kind: 6, ..offers(mac(6), ip(6), ip(101)) }]),
        (
            "the gateway's second subnet",
            vec![own.clone(), offers(mac(1), second_subnet, Ipv4Addr::new(198, 18, 9, 50))],
        ),
        ("one server with two addresses", vec![offers(mac(5), ip(5), ip(100)), offers(mac(5), ip(55), ip(101))]),
    ];
    for (case, messages) in cases {
        let mut shop = Shop::new();
        for message in messages {
            assert_eq!(shop.dhcp(message), NO_FAULT, "{case}");
        }
    }
}

#[test]
fn a_server_that_replaces_one_that_has_gone_is_no_second_one() {
    let mut shop = Shop::new();
    shop.dhcp(takes(50, ip(100), ip(5)));
    shop.holders.0.insert(ip(5), vec![(mac(5), State::Offline)]);
    assert_eq!(shop.dhcp(takes(51, ip(101), ip(6))), NO_FAULT);
    shop.pass(86_400);
    assert_eq!(shop.dhcp(takes(52, ip(102), ip(7))), NO_FAULT);
}

#[test]
fn where_the_subnet_is_not_known_a_sole_server_is_no_fault() {
    let mut shop = Shop::with(Terms { inside: None, ..terms() }, mac(1));
    assert_eq!(shop.dhcp(takes(50, HOME_LEASE, HOME_ROUTER)), NO_FAULT);
}

#[test]
fn a_rogue_server_ends_after_twelve_minutes_and_one_that_keeps_coming_back_stops_flapping() {
    let mut shop = Shop::new();
    shop.dhcp(takes(50, HOME_LEASE, HOME_ROUTER));
    assert_eq!(shop.pass(715).len(), 1);
    assert_eq!(shop.pass(5), NO_FAULT);
    for _ in 0..48 {
        shop.dhcp(takes(50, HOME_LEASE, HOME_ROUTER));
        shop.pass(1800);
    }
    assert_eq!(shop.events().iter().filter(|&&kind| kind == "LanFault").count(), 5);
}

#[test]
fn a_rogue_server_lasts_from_probe_to_probe() {
    let mut shop = Shop::with(Terms { dhcp_probe: Some(Duration::from_mins(15)), ..terms() }, mac(1));
    shop.dhcp(offers(mac(77), HOME_ROUTER, HOME_LEASE));
    assert_eq!(shop.pass(1800).len(), 1);
    assert_eq!(shop.pass(600), NO_FAULT);
}

#[test]
fn dhcp_is_silent_once_three_machines_ask_in_vain_on_a_lan_that_has_had_it() {
    let mut shop = Shop::new();
    assert_eq!(shop.ask_in_vain(&[51, 52, 53]), NO_FAULT, "a LAN that never had DHCP");

    let mut shop = Shop::new();
    shop.dhcp(takes(50, ip(100), GATEWAY));
    shop.restart();
    assert_eq!(shop.ask_in_vain(&[51]), NO_FAULT, "a stray");
    assert_eq!(shop.ask_in_vain(&[51, 52]), NO_FAULT);
    assert_eq!(shop.ask_in_vain(&[51, 52, 53]), ["DhcpSilent"]);
    assert_eq!(shop.pass(300), ["DhcpSilent"], "Windows rests for five minutes");
    shop.dhcp(takes(51, ip(101), GATEWAY));
    assert_eq!(shop.pass(120), NO_FAULT);
}

#[test]
fn machines_that_a_working_server_refuses_or_that_ignore_its_offers_are_no_silence() {
    let mut shop = Shop::new();
    shop.ask_in_vain(&[51, 52, 53]);
    shop.dhcp(takes(50, ip(100), GATEWAY));
    assert_eq!(shop.ask_in_vain(&[51, 52, 53]), NO_FAULT);
    for client in [61, 62, 63].repeat(20) {
        shop.dhcp(asks(client));
        assert_eq!(shop.dhcp(Dhcp { client: mac(client), ..offers(mac(1), GATEWAY, ip(client)) }), NO_FAULT);
    }
}
