use serde_json::{Value, json};

use super::*;
use crate::MachineView;

fn machines() -> Vec<(&'static str, MachineView)> {
    let till = |site: &'static str, mac: &str, ip: &str, number: u8| {
        let device =
            json!({"namespace": "shop", "name": format!("till-{number}"), "owner": "Zoë", "location": "Lane 4"});
        (site, mac.to_owned(), json!({"addresses": [ip], "model": "OptiPlex 7040", "device": device}))
    };
    let camera = json!({
        "addresses": ["198.18.0.5", "fe80::1:2"], "vendor": "Axis Communications AB", "model": "P3245-V",
        "firmware": "9.80.1",
        "device": {"name": "door", "assetTag": "A-17", "otherMacs": "00:40:8c:ab:99:99 00:11:22:33:66:77", "description": "Behind the sign"},
    });
    let all: [(&str, String, Value); 6] = [
        ("store-12", "00:40:8c:ab:12:00".to_owned(), camera),
        till("store-12", "18:66:da:07:51:43", "198.18.0.41", 1),
        till("store-12", "18:66:da:07:51:44", "198.18.0.50", 3),
        till("store-12", "18:66:da:07:51:45", "198.18.0.44", 30),
        till("store-1", "18:66:da:07:51:46", "198.18.0.43", 3),
        ("store-1", "00:40:8c:00:00:50".to_owned(), json!({"firmware": "9.80.12", "name": "cam-2-01"})),
    ];
    let view = |mac: String, profile: Value| serde_json::from_value(json!({"mac": mac, "profile": profile})).unwrap();
    all.into_iter().map(|(site, mac, profile)| (site, view(mac, profile))).collect()
}

/// The indices of the machines that are found.
fn found(typed: &str) -> Vec<usize> {
    let machines = machines();
    let mut indices: Vec<usize> = (0..machines.len()).collect();
    let search = Search::new(typed, ["store-1", "store-12"]);
    search.narrow(&mut indices, |&index| (machines[index].0, Words::of(&machines[index].1)));
    indices
}

fn assert_finds(expected: &[usize], searches: &[&str]) {
    for typed in searches {
        assert_eq!(found(typed), expected, "{typed}");
    }
}

#[test]
fn every_column_is_searched_in_any_spelling() {
    assert_finds(&[0], &["P3245-V", "p3245v", "axis 3245", "9.80.1", "a-17", "behind the sign", "FE80:0::1:2"]);
    assert_finds(
        &[0],
        &["00-40-8C-AB-12-00", "0:40:8c:ab:12:0", "8cab.1200", "12:00", "0040.8cab.9999", "2233.6677", "00 40 8c ab"],
    );
    assert_finds(&[1, 2, 3, 4], &["zoe", "ZOË", "till", "18:66:da", "lane 4", "optiplex 7040"]);
    assert_finds(&[0, 5], &["9.80", "00:40:8c"]);
    assert_finds(&[5], &["8c00.0050", "cam 2"]);
}

#[test]
fn a_short_number_belongs_to_the_word_before_it() {
    assert_finds(&[], &["till 4", "till 2", "till #4"]);
    assert_finds(
        &[2, 4],
        &["till 3", "TILL3", " till\u{a0}3 ", "till-3", "zoe till 3", "shop/till-3", "device/till-3"],
    );
    assert_finds(&[3], &["till 30"]);
}

#[test]
fn a_sites_name_keeps_the_search_to_that_site() {
    assert_finds(&[2], &["store-12 till 3", "till 3 store 12", "STORE12 till-3"]);
    assert_finds(&[4], &["store-1 till 3", "store 1 till"]);
    assert_finds(&[], &["store-1 till 1", "store-12"]);
}

#[test]
fn a_mac_or_an_address_is_found_as_it_is_pasted_and_only_whole() {
    assert_finds(
        &[1],
        &["MAC: 18-66-DA-07-51-43.", "mac=1866da075143", "MAC address (18:66:da:07:51:43)", "IP: 198.18.0.41,"],
    );
    assert_finds(&[0], &["198.18.0.5", "S/N: a17"]);
    assert_finds(&[], &["198.18.0.4", "18:66:da:07:51:40", "86:6d"]);
    assert_finds(&[1, 3, 4], &[".0.4"]);
    assert_finds(&[0, 1, 2, 3, 4], &["198.18.0."]);
}

#[test]
fn wildcards_and_quotes_are_only_text() {
    assert_finds(&[], &["%", "_", "'", "\\", "\0", ".", "", "MAC:", "axis till"]);
}

#[test]
fn only_a_whole_name_names_a_machine() {
    let machines = machines();
    let named = |typed: &str| Search::new(typed, []).names(&machines[2].1.profile);
    assert_eq!(["Till 3", "shop/till-3", "till", "zoe"].map(named), [true, true, false, false]);
}

/// A database picks candidates by the fragments, so they must never rule out a machine that is found.
#[test]
fn fragments_are_plain_and_are_in_the_line_of_whatever_is_found() {
    let machines = machines();
    let mut random = fastrand::Rng::with_seed(1);
    let pieces = [
        "till", "3", "0", "1", "18", "66", "da", ".", ":", "-", "/", " ", " ", "198.18.0", "store", "é", "%", "_", "北",
    ];
    let mut finds = 0;
    for _ in 0..3000 {
        let typed: String = (0..random.usize(1..6)).map(|_| pieces[random.usize(..pieces.len())]).collect();
        for reading in Search::new(&typed, ["store-1"]).readings() {
            let fragments = reading.fragments();
            assert!(fragments.concat().chars().all(|c| matches!(c, 'a'..='z' | '0'..='9' | '.' | ' ')), "{typed}");
            for (site, machine) in &machines {
                let words = Words::of(machine);
                if reading.finds(site, &words) {
                    finds += 1;
                    assert!(fragments.iter().all(|part| Words::line([&words]).contains(part)), "{typed}");
                }
            }
        }
    }
    assert!(finds > 500, "{finds}");
}
