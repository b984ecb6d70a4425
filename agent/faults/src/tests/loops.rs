use super::*;

#[test]
fn echoes_of_a_hairpin_or_a_bond_are_no_loop() {
    let mut shop = Shop::new();
    for _ in 0..600 {
        // A fast sweep, and the kernel's asking for a dead neighbour.
        for target in (20..30).cycle().take(200) {
            shop.lookout.on_probe_sent(ip(target));
            shop.copies(1, NODE, target);
        }
        shop.copies(3, NODE, 99);
        shop.copies(500, mac(5), 99);
        assert_eq!(shop.pass(1), NO_FAULT);
    }
}

#[test]
fn a_loop_lasts_while_anyones_copies_go_round_and_hides_its_own_effects() {
    let mut shop = Shop::new();
    shop.dhcp(takes(50, ip(100), GATEWAY));
    shop.copies(12, NODE, 20);
    assert!(shop.lookout.is_storming());
    for client in [51, 52, 53].repeat(200) {
        shop.copies(200, mac(5), 99);
        assert_eq!(shop.dhcp(asks(client)), ["Loop"]);
    }
    shop.pass(10);
    assert!(!shop.lookout.is_storming());
    assert_eq!(shop.pass(120), NO_FAULT);
    assert_eq!(shop.events(), ["LanFault", "LanFaultEnded"]);
}

#[test]
fn a_loop_that_shows_only_when_the_agent_sends_is_one_fault_and_is_tested_ever_more_rarely() {
    let mut shop = Shop::new();
    let mut tests = 0;
    for _ in 0..3600 {
        if !shop.lookout.is_storming() {
            shop.copies(12, NODE, 20);
            tests += 1;
        }
        shop.pass(1);
    }
    assert_eq!((shop.events(), tests), (vec!["LanFault"], 24));
}

#[test]
fn a_machine_that_floods_does_not_keep_the_agent_quiet_for_ever() {
    let mut shop = Shop::new();
    shop.copies(12, NODE, 20);
    for _ in 0..3620 {
        shop.copies(200, mac(5), 99);
        shop.pass(1);
    }
    assert!(!shop.lookout.is_storming());
}
