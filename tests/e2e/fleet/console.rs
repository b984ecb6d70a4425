//! The console as the chart installs it, and the plugin's way in.

use arpscope_lab::{Json, Process, until};
use serde_json::json;

use super::FLEET;

pub(super) fn a_viewer_reads_history_that_outlasts_the_pod() {
    let cluster = &FLEET.cluster;
    cluster.sh("kubectl create serviceaccount -n default reader; kubectl create serviceaccount -n default stranger");
    let [viewer, stranger] = ["reader", "stranger"].map(|name| {
        let token = cluster.sh(&format!("kubectl create token -n default {name}"));
        let path = cluster.write_kubeconfig(name, &json!({"token": token.trim()}));
        cluster.sh(&format!("kubectl --kubeconfig {path} config set-context --current --namespace default"));
        format!("env TZ=Asia/Tokyo KUBECONFIG={path} kubectl arpscope")
    });
    let history = |arguments: &str| cluster.run(&format!("{viewer} history {arguments}"));
    let wait_for = |arguments: &str, part: &str| until(|| history(arguments), |run| run.out.contains(part)).out;

    let till = FLEET.lan.plug("198.18.0.43/24", "18:66:da:07:51:43");
    let spec = json!({"mac": "18:66:da:07:51:43", "displayName": "Till 3"});
    cluster.apply(&crate::cluster::resource("Device", "till-3", Some("store-12"), spec));
    wait_for("till 3", "Till 3 at store-12 (18:66:da:07:51:43, 198.18.0.43) is Online");
    FLEET.lan.set_cable(&till, false);
    wait_for("1866.da07.5143", "DeviceOffline");
    cluster.sh("kubectl delete pod arpscope-console-0 --grace-period 1");
    FLEET.lan.set_cable(&till, true);
    let told = wait_for("till-3 --since 1h", "DeviceOnline");
    assert!(told.contains("1 outage since") && told.contains(" JST"), "{told}");

    let outage = history("TILL3 -o json").json().list("outages").remove(0);
    let holders = history(&format!("198.18.0.43 --site store-12 --at {} -o csv", outage.text("from"))).ok();
    assert!(
        holders.starts_with("site,ip,mac,name,from,until\nstore-12,198.18.0.43,18:66:da:07:51:43,Till 3,"),
        "{holders}"
    );
    assert!(
        history("198.18.0.43 --at '2020-01-05 09:30'")
            .ok()
            .contains("That address was not observed at 2020-01-05 09:30:00 JST")
    );
    history("till-99").fails_with(&["nothing like"]);
    cluster.run(&format!("{stranger} history -n arpscope")).fails_with(&["may not forward a port", "viewers"]);
    let refused = cluster.run(&format!("{stranger} adopt --site store-12"));
    assert!(refused.err.contains("is forbidden") && !refused.err.contains("Status {"), "{refused:?}");
    cluster.run("kubectl arpscope history -n default").fails_with(&["no console runs", "console.enabled"]);

    let forwarded = Process::start(&format!("{viewer} console --no-browser"));
    forwarded.wait_for_log("http://127.0.0.1:9714/");
    let url = forwarded.log().split(' ').find(|word| word.starts_with("http://")).unwrap().to_owned();
    let fetch = |flags: &str| cluster.sh(&format!("curl --silent {flags} 127.0.0.1:9714/sites/store-12"));
    for another_user in ["", "-H 'Authorization: Bearer guessed'", "-b arpscope-9714=guessed"] {
        assert_eq!(fetch(another_user), "Open the whole URL that `kubectl arpscope console` printed.\n");
    }
    assert!(cluster.sh(&format!("curl --silent --location -c /run/lab/jar '{url}'")).contains("store-12"));
    let key = url.rsplit('=').next().unwrap();
    for owner in ["-b /run/lab/jar".to_owned(), format!("-H 'Authorization: Bearer {key}'")] {
        assert!(fetch(&owner).contains("Till 3"));
    }
    let endpoints = cluster.get("endpointslices?labelSelector=kubernetes.io/service-name%3Darpscope-console");
    let address =
        format!("{}:{}", endpoints.text("items/0/endpoints/0/addresses/0"), endpoints.at("items/0/ports/0/port"));
    let sites = format!(
        "curl --silent -H \"Authorization: Bearer $(kubectl create token -n default reader)\" {address}/api/v1/sites"
    );
    assert_eq!(Json::parse(&cluster.sh(&sites)).text("items/0/name"), "store-12");
    cluster.sh("kubectl delete devices.edge.arpscope.dev till-3");
    FLEET.lan.set_cable(&till, false);
}

pub(super) fn the_manuals_commands_work_in_the_pod() {
    let cluster = &FLEET.cluster;
    let console = "kubectl exec -i arpscope-console-0 -- arpscope-console";
    until(|| cluster.run("kubectl arpscope report register").out, |register| register.contains("arpscope/door"));
    cluster.run(&format!("{console} notify-test")).fails_with(&["1 of 1"]);
    cluster.sh(&format!("{console} backup - >/run/lab/history.backup"));
    let restore = format!("{console} restore - --database sqlite:/database/restored.db </run/lab/history.backup");
    assert!(cluster.run(&restore).err.contains("rows are restored"));
    cluster.run(&restore).fails_with(&["has data already"]);
}
