//! A shop that says whatever it likes.

use arpscope_lab::{FakeRelay, Json, until};
use serde_json::{Value, json};

use super::{Hub, OfHub};

pub(super) const TESTS: &[(&str, OfHub)] =
    &[("hostile::a_shop_speaks_only_for_itself_and_within_limits", a_shop_speaks_only_for_itself_and_within_limits)];

pub(crate) fn site(name: &str, online: u32) -> (String, Value) {
    (
        format!("sites/{name}"),
        json!({"metadata": {}, "spec": {}, "status": {"summary": {"online": online}, "namespaces": ["arpscope"]}}),
    )
}

/// A node at which 00:40:8c:00:00:50 has this name.
pub(crate) fn node(site: &str, name: &str) -> (String, Value) {
    let binding = json!({"mac": "00:40:8c:00:00:50", "state": "Online", "since": "2026-01-05T09:30:00Z"});
    let coverage = json!({"link": "Up", "mode": "Active", "targets": ["198.18.0.0/24"], "firstSweepDone": true});
    let eth0 = json!({"coverage": coverage, "devices": {"198.18.0.50": binding}, "machines": {"00:40:8c:00:00:50": {"name": name}}});
    let status = json!({"liveness": {"state": "Reporting"}, "summary": {"online": 1}, "interfaces": {"eth0": eth0}});
    ("nodes/store-1".to_owned(), json!({"metadata": {}, "spec": {"site": site}, "status": status}))
}

impl Hub {
    /// Enrolls a cluster that has the Site `store`, and one machine there with this name.
    pub(super) fn add_fake(&self, name: &str, group: &str, machine: &str) -> FakeRelay {
        let relay = FakeRelay::new(name, "127.0.0.1:9713");
        self.own.cluster.apply(&relay.enrolment(group));
        let push = || self.host.inside(|| relay.push([relay.report(), site("store", 1), node("store", machine)]));
        until(push, |(status, _)| *status == 200);
        self.console().wait(&format!("machines?site=store@{name}&q={machine}"), |found| found.len() == 1);
        relay
    }
}

#[track_caller]
fn assert_refused((status, answer): (u16, Json), expected: u16, reason: &str) {
    assert!(status == expected && answer.text("error").contains(reason), "{status} {answer:?}");
}

fn a_shop_speaks_only_for_itself_and_within_limits(hub: Hub) {
    let victim = hub.add_fake("victim", "north", "honest");
    let rogue = hub.add_fake("rogue", "north", "rogue");
    hub.host.inside(|| {
        assert_refused(FakeRelay::new("stranger", "127.0.0.1:9713").push([site("store", 0)]), 401, "no EdgeCluster");
        let mut clone = FakeRelay::new("victim", "127.0.0.1:9713");
        clone.uid = "another".to_owned();
        assert_refused(clone.push([site("store", 0)]), 409, "another cluster is reporting");

        assert_refused(rogue.push([site("store@victim", 0)]), 400, "names no object");
        assert_refused(rogue.push([node("store@victim", "forged")]), 400, "names no Site of its own");
        assert_refused(rogue.post(b"not zlib"), 400, "not compressed");
        assert_refused(rogue.post_json(&" ".repeat(50 << 20)), 413, "once decompressed");
        assert_refused(
            rogue.post_json(&format!("[{}0]", "{},".repeat(500_000))),
            413,
            "more in it than this hub takes",
        );
        assert_refused(
            rogue.push([("sites/store".to_owned(), json!({"spec": {"displayName": "x".repeat(201)}}))]),
            413,
            "spec.displayName",
        );
        assert_refused(
            rogue.push(["a", "b", "c"].map(|name| site(name, 0))),
            413,
            "more than 3 Sites: raise the hub's console.maxSites",
        );
    });
    let oversized = "curl --silent -H 'Authorization: Bearer token-of-rogue' -H 'arpscope-cluster: rogue' --data-binary @- \
        127.0.0.1:9713/relay/v1/objects";
    assert!(hub.host.run(&format!("head -c 2000000 /dev/zero | {oversized}")).out.contains("more than 1 MB"));
    hub.own
        .cluster
        .wait("edgeclusters/rogue", |cluster| cluster.text("status/message").contains("its reports are refused"));
    hub.console().wait("sites?site=store@rogue", |sites| sites[0].at("current") == false);

    // A newer relay's kinds and fields are kept, and an object's own name counts for nothing.
    let faults = ["Loop", "Flood"].map(|kind| json!({"kind": kind, "since": "2026-01-05T09:30:00Z"}));
    let status = json!({"summary": {"online": 7}, "faults": faults});
    let forged = json!({"metadata": {"name": "store@victim"}, "spec": {"hours": ["9-5"]}, "status": status});
    let news = [("sites/store".to_owned(), forged), ("printers/arpscope/front".to_owned(), json!({"spec": {}}))];
    assert_eq!(hub.host.inside(|| rogue.push(news)).0, 200);
    hub.console().wait("sites?site=store@rogue", |sites| sites[0].at("current") == true && sites[0].at("online") == 7);
    let sites = hub.console().items("sites");
    assert!(sites.iter().map(|site| site.text("name")).eq(["store", "store@rogue", "store@victim"]), "{sites:?}");
    assert_eq!(sites[2].at("online"), 1);
    assert_eq!([sites[1].text("faults/0/kind"), sites[1].text("faults/1/kind")], ["Loop", "Other"]);

    // A flood holds up no other shop.
    hub.host.inside(|| {
        let seen = victim.wait("", 0).1.text("seen").to_owned();
        until(|| (0..200).map(|_| rogue.wait("", 0)).find(|(status, _)| *status == 429), Option::is_some);
        assert_eq!(victim.wait(&seen, 0).0, 200);
    });
    held_requests_displace_nobody(&hub);
}

/// More clusters wait for orders than the port has connections for people.
fn held_requests_displace_nobody(hub: &Hub) {
    let relays: Vec<FakeRelay> = (0..530).map(|n| FakeRelay::new(&format!("crowd-{n}"), "127.0.0.1:9713")).collect();
    let enrolments: Vec<Value> = relays.iter().map(|relay| relay.enrolment("crowd")).collect();
    let list = json!({"apiVersion": "v1", "kind": "List", "items": enrolments});
    let path = arpscope_lab::scratch("crowd").join("list.json");
    std::fs::write(&path, list.to_string()).unwrap();
    hub.own.cluster.sh(&format!("kubectl create -f {}", path.display()));
    hub.consoles[0].wait("clusters?group=crowd", |clusters| clusters.len() == relays.len());
    hub.host.inside(|| {
        let seen = FakeRelay::new("crowd-0", "127.0.0.1:9713").wait("", 5).1.text("seen").to_owned();
        // As a real relay does, each asks again when its request has been held to the end.
        let wait_until_refused =
            |relay: &FakeRelay| (0..5).map(|_| relay.wait(&seen, 50).0).find(|status| *status != 200);
        std::thread::scope(|scope| {
            let mut waits = Vec::new();
            // A connection counts as anyone's until its token has been read, so 530 at once would displace each other.
            for batch in relays.chunks(106) {
                waits.extend(batch.iter().map(|relay| scope.spawn(move || wait_until_refused(relay))));
                hub.consoles[0].wait("clusters?group=crowd", |clusters| {
                    assert!(waits.iter().all(|wait| !wait.is_finished()), "a held request was dropped");
                    clusters.iter().filter(|one| one.text("state") == "Connected").count() == waits.len()
                });
            }
            hub.own.cluster.sh("kubectl delete --raw '/apis/edge.arpscope.dev/v1alpha1/edgeclusters'");
            for wait in waits {
                assert_eq!(wait.join().unwrap(), Some(401));
            }
        });
    });
}
