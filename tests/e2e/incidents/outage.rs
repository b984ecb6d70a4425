//! A switch that loses its link, and what people do about it.

use arpscope_lab::{Alertmanager, Browser, Hook, MailServer, ManagedSwitch, ip};

use super::*;
use crate::{
    console::{Engine, description},
    switches::{machine, manage, write_keys},
};

pub(super) fn trials() -> Vec<libtest_mimic::Trial> {
    trials![a_dead_switch_is_one_message_to_each_receiver_and_names_the_switch]
}

/// A token of someone who has these roles.
fn token(name: &str, roles: &[&str]) -> String {
    CLUSTER.sh(&format!("kubectl create serviceaccount {name}"));
    for role in roles {
        CLUSTER.sh(&format!(
            "kubectl create clusterrolebinding {name}-{role} --clusterrole {role} --serviceaccount arpscope:{name}"
        ));
    }
    CLUSTER.sh(&format!("kubectl create token {name}")).trim().to_owned()
}

fn verify_signature(host: &Host, post: &Post) {
    let file = scratch("post").join("json");
    fs::write(&file, json!({"data": post.body, "headers": post.headers}).to_string()).unwrap();
    host.sh(&format!(
        "webhooks-python -c 'import json, standardwebhooks; standardwebhooks.Webhook(\"{SECRET}\").verify(**json.load(open(\"{}\")))'",
        file.display()
    ));
}

fn a_dead_switch_is_one_message_to_each_receiver_and_names_the_switch() {
    let [core, floor] = [(); 2].map(|()| Lan::empty());
    core.trunk("p8", &floor, "p1");
    let till = machine(&core, "p3", 43);
    let _cameras = [44, 45, 46].map(|n| machine(&floor, &format!("p{}", n - 40), n));
    let _switches = [manage(&core, "core-sw", 2, true), manage(&floor, "floor-sw", 3, true)];
    let agent = open_shop(&core, "shop", json!({"displayName": "<!channel> [Leeds](x)", "timeZone": "Asia/Tokyo"}));
    let secrets = scratch("secrets");
    write_keys(&secrets.join("snmp"), &ManagedSwitch::USER);
    let _poller = agent
        .host
        .start(&format!("arpscope poller --site shop --namespace arpscope --credentials {}", secrets.display()));
    for (name, n) in [("core", 2), ("floor", 3)] {
        CLUSTER.apply(&resource("Switch", name, Some("shop"), json!({"address": ip(n), "interval": "5s"})));
    }
    declare("shop", "till", 43, json!({}));
    for n in [44, 45, 46] {
        declare("shop", &format!("camera-{n}"), n, json!({"owner": "Security", "location": "Aisle <b>4</b>"}));
        CLUSTER.wait_for(&format!("devices/camera-{n}"), "status/attachment/switch", "floor");
    }
    CLUSTER.wait_for("switches/floor", "status/parent/port", "p8");

    let office = Office::new();
    let host = &office.host;
    let (hook, alertmanager, mail) = (Hook::start(host), Alertmanager::start(host), MailServer::start(host));
    hook.answer("/hush-slow", None);
    hook.answer("/hush-gone", Some(404));
    office.write(&format!(
        "receivers:\n{}{}{}
  - {{name: slack, sites: [shop], slack: {{url: 'http://127.0.0.1:8080/slack'}}}}
  - {{name: archived, sites: [shop], slack: {{url: 'http://127.0.0.1:8080/hush-gone'}}}}
  - {{name: teams, sites: [shop], teams: {{url: 'http://127.0.0.1:8080/teams'}}}}
  - {{name: alerts, sites: [shop], alertmanager: {{urls: ['http://127.0.0.1:9093']}}}}
  - name: mail
    sites: [shop]
    email: {{server: 'localhost:1025', from: lan@example.com, to: [desk@example.com], username: lan, password: hush, caFile: {}}}\n",
        webhook("slow", "shop").replace("/slow", "/hush-slow"),
        webhook("desk", "shop"),
        webhook("elsewhere", "no-such-shop"),
        mail.certificate.display()
    ));
    let database = Database::start(Engine::Sqlite, host);
    let console = office.start_console(&database, 9713);
    wait_until_reviewed(&database, "shop");

    core.switch().sh("ip link set p8 down");
    let open = console.wait("incidents?site=shop&state=open", |open| {
        open.iter().any(|it| it.text("cause/port") == "p8" && it.list("devices").len() == 3)
    });
    let [incident] = &open[..] else { panic!("{open:?}") };
    let id = incident.text("id");
    assert_eq!(
        [incident.text("kind"), incident.text("title")],
        ["Outage", "3 Devices missing behind the switch floor"]
    );
    assert!(incident.text("cause/text").contains("JST, and the link to that switch is down, at core port p8"));
    verify_signature(host, &hook.wait("/desk", 1)[0]);
    let slack = &hook.wait("/slack", 1)[0].body;
    assert!(
        slack.contains("&lt;!channel&gt;") && !slack.contains("<!") && slack.contains(&format!("9713/incidents/{id}")),
        "{slack}"
    );
    let card = Json::parse(&hook.wait("/teams", 1)[0].body);
    assert!(card.text("attachments/0/content/body/0/text").contains(r"\[Leeds\](x)"));
    let firing = until(|| alertmanager.firing(), |firing| !firing.is_empty());
    assert_eq!([firing[0].text("labels/incident"), firing[0].text("labels/severity")], [id, "critical"]);

    let plugin = |token: &str, line: &str| {
        host.run(&format!("kubectl arpscope --console http://127.0.0.1:9713 --token {token} {line}"))
    };
    let (viewer, responder) =
        (token("viewer", &["arpscope-viewer"]), token("responder", &["arpscope-viewer", "arpscope-responder"]));
    assert!(plugin(&viewer, "incidents --site shop").ok().contains(id));
    plugin(&viewer, &format!("acknowledge {id}")).fails_with(&["arpscope-responder"]);
    plugin(&viewer, "maintenance --site shop --for 1h --reason x").fails_with(&["arpscope-responder"]);
    plugin(&token("stranger", &["arpscope-responder"]), &format!("acknowledge {id}")).fails_with(&["no incident"]);

    let browser = Browser::start(host);
    browser.resize(390, 800);
    browser.open("http://127.0.0.1:9713/sites/shop");
    browser.fill("[name=token]", &responder);
    browser.click("main button");
    browser.wait_for("#incidents", "behind the switch floor");
    browser.click(&format!("#incident-{id} a"));
    browser.wait_for("#devices", "Aisle <b>4</b>. Owner: Security");
    browser.wait_for("#told", "it answered 404");
    browser.wait_for("#switch", "core");
    browser.fill("#acknowledge input", "On my way <i>");
    browser.click("#acknowledge button");
    browser.wait_for("#acknowledged", "On my way <i>");
    assert_eq!(browser.evaluate("document.documentElement.scrollWidth <= innerWidth").0, true);
    plugin(&responder, &format!("acknowledge {id}")).fails_with(&["has acknowledged it already"]);

    core.switch().sh("ip link set p8 up");
    until(|| types(&hook.posts("/desk")), |types| types.last().is_some_and(|last| last == "incident.closed"));
    assert_eq!(types(&hook.posts("/desk")), ["incident.opened", "incident.acknowledged", "incident.closed"]);
    until(|| alertmanager.firing(), Vec::is_empty);
    let mails = mail.wait(3);
    assert!(mails[2].text("Subject/0").starts_with("Closed: 3 Devices missing behind the switch floor"));
    assert!(mails.iter().all(|mail| mail.text("References/0") == format!("<{id}@example.com>")));

    // Maintenance holds a message back until it ends.
    browser.open("http://127.0.0.1:9713/sites/shop/maintenance?device=arpscope/till");
    browser.fill("#maintain input", "New drawer");
    browser.click("#maintain button");
    browser.wait_for("#windows", "New drawer");
    till.sh("ip link set eth0 down");
    let held = console.wait("incidents?site=shop&state=open", |open| open.len() == 1);
    assert_eq!(
        database.run(&format!("SELECT COUNT(*) FROM outbox WHERE incident = '{}'", held[0].text("id"))).trim(),
        "0"
    );
    description::check_lists(&console, &["/incidents", "/maintenance"], "shop");
    plugin(&responder, "maintenance --site shop --device till --end").ok();
    assert!(Json::parse(&hook.wait("/desk", 4)[3].body).text("data/title").starts_with("till missing"));

    let fleet = console.get("/").1;
    assert!(
        fleet.contains("The receiver archived has been failing") && console.metric("failing_receivers", &[]) >= 1.0
    );
    let page = console.get(&format!("/incidents/{id}")).1;
    assert!(
        [fleet, page, console.process.log()].iter().all(|text| !text.contains("hush") && !text.contains(&SECRET[6..]))
    );
    assert!(hook.posts("/elsewhere").is_empty() && browser.complaints().is_empty());

    hook.answer("/hush-slow", Some(302));
    let over_tls = "  - {name: secure, slack: {url: 'https://127.0.0.1:9093/hush'}}\n";
    office.write(&(fs::read_to_string(&office.file).unwrap() + over_tls));
    let tried = host
        .run(&format!("arpscope-console notify-test --notify-file {}", office.file.display()))
        .fails_with(&["3 of 9"]);
    for line in [
        "secure: FAILED: TLS failed",
        "mail: delivered (SMTP 250)",
        "alerts: delivered (HTTP 200)",
        "slow: FAILED: it answered 302 Found, and redirects are not",
    ] {
        assert!(tried.out.contains(line), "{tried:?}");
    }
}
