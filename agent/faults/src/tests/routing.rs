use super::*;

const VRRP: Mac = Mac([0, 0, 0x5e, 0, 1, 1]);

#[test]
fn a_router_that_is_not_the_gateway_is_rogue_for_its_lifetime_or_until_it_resigns() {
    let mut shop = Shop::new();
    assert_eq!(shop.hear(&advert(mac(7), 1800, 255)), ["RogueRouter fe80::7 by 7"]);
    assert_eq!(shop.pass(1900).len(), 1);
    assert_eq!(shop.pass(20), NO_FAULT);
    shop.hear(&advert(mac(8), 1800, 255));
    shop.hear(&advert(mac(8), 0, 255));
    assert_eq!(shop.pass(120), NO_FAULT);
}

#[test]
fn these_are_no_rogue_routers() {
    for (case, frame) in [
        ("the gateway", advert(mac(1), 1800, 255)),
        ("a Thread border router", advert(mac(7), 0, 255)),
        ("an advertisement that hosts discard", advert(mac(7), 1800, 64)),
        ("VRRP", advert(Mac([0, 0, 0x5e, 0, 2, 1]), 1800, 255)),
        ("HSRP", advert(Mac([0, 5, 0x73, 0xa0, 0, 1]), 1800, 255)),
    ] {
        assert_eq!(Shop::new().hear(&frame), NO_FAULT, "{case}");
    }
}

#[test]
fn where_the_gateways_machines_are_unknown_the_first_routers_with_addresses_are_taken_for_them() {
    for (mut shop, own) in
        [(Shop::with(terms(), VRRP), &[2, 3][..]), (Shop::with(Terms { gateways: vec![], ..terms() }, mac(1)), &[2])]
    {
        assert_eq!(shop.hear(&advert(mac(77), 1800, 255)).len(), 1, "it has no address of the LAN");
        for &router in own {
            assert_eq!(shop.hear(&advert(mac(router), 1800, 255)).len(), 1);
        }
        assert_eq!(shop.hear(&advert(mac(4), 1800, 255)).len(), 2);
    }
}

#[test]
fn a_new_mac_at_the_gateway_is_a_fault_until_it_leaves_or_has_been_alone_for_an_hour() {
    let fault = ["GatewayChanged 198.18.0.1 by 66"];
    let mut shop = Shop::new();
    assert_eq!(shop.answer(GATEWAY, &[mac(66), mac(1)]), fault);
    assert_eq!(shop.pass(86_400), fault);
    shop.answer(GATEWAY, &[mac(1)]);
    assert_eq!(shop.pass(120), NO_FAULT);

    assert_eq!(shop.answer(GATEWAY, &[mac(66)]), fault);
    assert_eq!(shop.lookout.faults().next().unwrap().other_mac, Some(mac(1)));
    assert_eq!(shop.pass(3590), fault);
    assert_eq!(shop.pass(250), NO_FAULT);
    assert_eq!(shop.answer(GATEWAY, &[mac(1)]), NO_FAULT, "the former router is not new");
    assert_eq!(shop.answer(GATEWAY, &[mac(1), mac(66)]), fault, "but two are one too many");
}

#[test]
fn a_router_group_that_fails_over_is_no_fault() {
    let glbp = |forwarder| Mac([0, 7, 0xb4, 0, 1, forwarder]);
    let mut shop = Shop::new();
    for macs in
        [&[VRRP][..], &[Mac([0, 0, 0x0c, 7, 0xac, 1])], &[Mac([0, 0, 0x0c, 0x9f, 0xf0, 1])], &[glbp(1), glbp(2)]]
    {
        assert_eq!(shop.answer(GATEWAY, macs), NO_FAULT);
    }
    shop.hear(&vrrp(mac(2), GATEWAY));
    assert_eq!(shop.answer(GATEWAY, &[mac(2)]), NO_FAULT);
    shop.hear(&vrrp(mac(3), ip(200)));
    assert_eq!(shop.answer(GATEWAY, &[mac(3)]).len(), 1, "its group is another address's");
}
