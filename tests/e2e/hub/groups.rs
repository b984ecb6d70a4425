//! What a regional manager sees, on pages, in the API and through the plugin.

use std::collections::BTreeSet;

use arpscope_lab::{Browser, Json, until};
use serde_json::json;

use super::{Hub, OfHub, may_get};
use crate::{cluster::resource, console::history::mac};

pub(super) const TESTS: &[(&str, OfHub)] = &[
    ("groups::a_manager_sees_one_group_everywhere", a_manager_sees_one_group_everywhere),
    ("groups::the_plugin_answers_for_the_chain_as_for_one_shop", the_plugin_answers_for_the_chain_as_for_one_shop),
];

fn a_manager_sees_one_group_everywhere(hub: Hub) {
    let cluster = &hub.own.cluster;
    for (name, group) in [("hull", "north"), ("york", "north"), ("bath", "south"), ("kent", "south"), ("rhyl", "west")]
    {
        hub.add_fake(name, group, &format!("till-of-{name}"));
    }
    cluster.sh("kubectl arpscope enroll unopened --group north; kubectl arpscope enroll secret --group south");
    let manager = hub.account("manager", &json!([may_get("groups", &["north"]), may_get("sites", &["store@rhyl"])]));
    let get =
        |path: &str| hub.host.sh(&format!("curl --silent -H 'Authorization: Bearer {manager}' '127.0.0.1:9713{path}'"));
    let names = |route: &str, field: &str| -> BTreeSet<String> {
        Json::parse(&get(&format!("/api/v1/{route}")))
            .list("items")
            .iter()
            .map(|item| item.text(field).to_owned())
            .collect()
    };
    let reviews = || cluster.requests_for(&["POST"], &["subjectaccessreviews"]);
    let before = reviews();
    let visible = ["store@hull", "store@rhyl", "store@york"];
    assert!(names("sites", "name").iter().eq(visible));
    assert_eq!(reviews() - before, 4.0, "all Sites, all groups, one group and one Site");
    for route in ["machines", "machines?q=till", "changes", "holders?ip=198.18.0.50"] {
        assert!(names(route, "site").iter().eq(visible), "{route}");
    }
    assert!(names("clusters", "name").iter().eq(["hull", "rhyl", "unopened", "york"]));
    assert!(names("changes?group=north", "cluster").iter().eq(["hull", "york"]));
    assert!(names("machines?q=york+till", "site").iter().eq(["store@york"]));
    for path in
        ["/", "/?show=stale", "/search?q=till", "/search?q=store", "/changes", "/api/plugin/devices?question=%7B%7D"]
    {
        let page = get(path);
        assert!(["bath", "kent", "south", "secret"].iter().all(|hidden| !page.contains(hidden)), "{path}: {page}");
    }
    assert!(
        get("/sites/store@bath").contains("You may not see")
            && get("/sites/store@bath/machines.csv").contains("You may not see")
    );
    assert_eq!(get("/api/v1/sites?group=south").replace("south", "none"), get("/api/v1/sites?group=none"));

    // The hub's own Site joins the group, and a shop leaves it.
    cluster.sh("kubectl label sites.edge.arpscope.dev store arpscope.dev/group=north
        kubectl label --overwrite edgecluster hull arpscope.dev/group=south");
    until(|| names("sites", "name"), |names| names.iter().eq(["store", "store@rhyl", "store@york"]));
    cluster.sh("kubectl label sites.edge.arpscope.dev store arpscope.dev/group-");

    let browser = Browser::start(&hub.host);
    browser.open("http://127.0.0.1:9714/");
    browser.wait_for("#group-south summary", "All is well at 3 Sites");
    browser.wait_for("#group-south", "v0.9.9");
    browser.wait_for("#cluster-unopened", "Never connected");
    browser.click("#group-south summary");
    cluster.patch("edgecluster/york", &json!({"spec": {"displayName": "York Minster"}}));
    browser.wait_for("#group-north", "York Minster");
    assert_eq!(browser.evaluate("document.querySelector('#group-south').open").0, false);
    browser.open("http://127.0.0.1:9714/?group=south");
    assert_eq!(browser.evaluate("document.querySelectorAll('#sites tbody tr').length").0, 3);
    assert_eq!(browser.complaints(), []);
}

fn the_plugin_answers_for_the_chain_as_for_one_shop(hub: Hub) {
    let shop = &hub.shop.cluster;
    let spec = json!({"mac": mac(51), "displayName": "Kasse Süd", "ports": [{"name": "web", "port": 80}]});
    let mut device = resource("Device", "kasse", Some("store"), spec);
    device["metadata"]["labels"]["lane"] = json!("3");
    shop.apply(&device);
    shop.wait_for("devices/kasse", "status/state", "Online");
    let _relay = hub.connect(&hub.enrolled_relay());
    hub.add_fake("bath", "south", "kasse-of-bath");
    let token = hub.account("plugin-user", &json!([may_get("groups", &["north"])]));
    let console = format!("--console {} --certificate-authority {}", hub.proxy.url, hub.proxy.ca_file());
    let plugin =
        |arguments: &str| hub.back_office.run(&format!("kubectl arpscope {arguments} {console} --token {token}"));

    for arguments in [
        "devices -o json",
        "devices -l lane=3 -o csv",
        "whohas kasse -o yaml",
        "whohas 198.18.0.52 -o json",
        "export --undeclared",
    ] {
        let both = || [plugin(arguments).ok().replace("@leeds", ""), shop.sh(&format!("kubectl arpscope {arguments}"))];
        until(both, |[from_hub, from_shop]| from_hub == from_shop);
    }
    assert!(plugin("whohas leeds kasse").ok().starts_with("198.18.0.51 at store@leeds is"));
    assert!(plugin("devices --node store-1@leeds").ok().contains("node store-1@leeds"));
    until(|| plugin("history kasse").out, |told| told.contains("Kasse Süd at store@leeds"));
    let everything =
        hub.host.sh("KUBECONFIG=/dev/null kubectl arpscope --console http://127.0.0.1:9714 whohas 198.18.0.50 -o csv");
    assert_eq!(
        everything.lines().skip(1).map(|line| line.split(',').next().unwrap()).collect::<BTreeSet<_>>().len(),
        3
    );

    plugin("devices --site store@bath").fails_with(&["You may not see"]);
    plugin("devices --node store-1").fails_with(&["NODE@CLUSTER"]);
    plugin("devices --watch").fails_with(&["--watch needs the cluster"]);
    plugin("adopt --site store").fails_with(&["--console is only for"]);
    let wrong = format!("kubectl arpscope devices {console} --token wrong");
    hub.back_office.run(&wrong).fails_with(&["takes only a token of its own cluster"]);
    shop.sh("kubectl delete devices.edge.arpscope.dev kasse");
}
